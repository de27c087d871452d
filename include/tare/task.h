/** @file
 * Tasks and timers: how anything gets to run.
 *
 * A task is a function that the loop calls after something has woken it. It is not told why. It
 * looks at all that it waits for, does what it can, and returns; a needless wake is harmless.
 * Lower layers never call upper ones, they only wake them, which keeps the stack bounded.
 *
 * The caller owns every struct here. Their fields are private. All calls are for the loop's thread.
 * @ingroup core
 */
#ifndef TARE_TASK_H
#define TARE_TASK_H

#include <tare/bytes.h>

TARE_BEGIN_DECLARATIONS

/** Microseconds on a clock that never steps back, from an arbitrary start. */
typedef uint64_t tare_time;
#define TARE_NEVER UINT64_MAX
#define TARE_MILLISECONDS(count) ((tare_time)(count)*1000U)
#define TARE_SECONDS(count) ((tare_time)(count)*1000000U)

typedef struct tare_link {
    /** @privatesection */
    struct tare_link *next, *previous;
} tare_link;

/** The tasks that are ready and the timers that are set. Every loop has one. */
typedef struct tare_scheduler {
    tare_time now;
    /** @privatesection */
    tare_link ready;
    struct tare_timer *timers;
    size_t budget;
    uint32_t runs;
} tare_scheduler;

typedef struct tare_task {
    /** @privatesection */
    tare_link link;
    tare_scheduler *scheduler;
    void (*run)(struct tare_task *task);
} tare_task;

typedef struct tare_timer {
    /** @privatesection */
    tare_time deadline;
    struct tare_timer *child, *sibling, *before;
    tare_task *task;
} tare_timer;

/** `run` finds its own data with `TARE_CONTAINER`. It does not run until it is woken. */
void tare_task_init(tare_task *task, tare_scheduler *scheduler, void (*run)(tare_task *task));

/** Queues the task unless it is queued already. NULL is ignored. */
void tare_task_wake(tare_task *task);

/** Takes the task off the queue. Do this before its memory goes. */
void tare_task_cancel(tare_task *task);

/** The time at the start of this turn of the loop. */
static inline tare_time tare_task_now(const tare_task *task) {
    return task->scheduler->now;
}

/** Counts `bytes` of work against the running task's budget. */
static inline void tare_task_spend(tare_task *task, size_t bytes) {
    tare_scheduler *scheduler = task->scheduler;
    scheduler->budget = bytes < scheduler->budget ? scheduler->budget - bytes : 0;
}

/** If the budget is spent, wakes `task` for the next turn and returns true: time to return. */
static inline bool tare_task_yields(tare_task *task) {
    if (task->scheduler->budget) {
        return false;
    }
    tare_task_wake(task);
    return true;
}

/** It starts stopped. A task may have several. */
void tare_timer_init(tare_timer *timer, tare_task *task);

/** Wakes the task once at `deadline`, which is a time as of `tare_task_now` and no duration. It
 * replaces any earlier setting. `TARE_NEVER` stops the timer; do that before its memory goes.
 * Costs O(log n), amortised. */
void tare_timer_set(tare_timer *timer, tare_time deadline);

/** True from the deadline until the timer is set again. */
static inline bool tare_timer_expired(const tare_timer *timer) {
    return timer->deadline <= timer->task->scheduler->now;
}

TARE_END_DECLARATIONS
#endif
