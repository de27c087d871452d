#include "list.h"
#include "scheduler.h"

void tare_task_init(tare_task *task, tare_scheduler *scheduler, void (*run)(tare_task *task)) {
    tare_list_init(&task->link);
    task->scheduler = scheduler;
    task->run = run;
}

void tare_task_wake(tare_task *task) {
    if (task && !tare_list_linked(&task->link)) {
        tare_list_append(&task->scheduler->ready, &task->link);
    }
}

void tare_task_wake_next(tare_task *task) {
    tare_list_remove(&task->link);
    tare_list_append(task->scheduler->ready.next, &task->link);
}

void tare_task_cancel(tare_task *task) {
    tare_list_remove(&task->link);
}

void tare_scheduler_init(tare_scheduler *scheduler, tare_time now) {
    *scheduler = (tare_scheduler){.now = now, .budget = SIZE_MAX};
    tare_list_init(&scheduler->ready);
}

tare_time tare_scheduler_deadline(const tare_scheduler *scheduler) {
    if (!tare_list_empty(&scheduler->ready)) {
        return scheduler->now;
    }
    return scheduler->timers ? scheduler->timers->deadline : TARE_NEVER;
}

void tare_scheduler_run(tare_scheduler *scheduler, tare_time now, size_t budget) {
    scheduler->now = now;
    tare_timers_fire(scheduler);
    tare_link end;
    tare_list_append(&scheduler->ready, &end);
    while (scheduler->ready.next != &end) {
        tare_task *task = TARE_CONTAINER(scheduler->ready.next, tare_task, link);
        tare_list_remove(&task->link);
        scheduler->budget = budget;
        scheduler->runs++;
        task->run(task);
    }
    tare_list_remove(&end);
    scheduler->budget = budget;
    scheduler->runs++;
}
