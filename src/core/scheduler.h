/* What the loop and the ports need of the scheduler. */
#ifndef TARE_CORE_SCHEDULER_H
#define TARE_CORE_SCHEDULER_H

#include <tare/task.h>

void tare_scheduler_init(tare_scheduler *scheduler, tare_time now);

/* When there is next something to do: now, the first timer's deadline, or TARE_NEVER. */
tare_time tare_scheduler_deadline(const tare_scheduler *scheduler);

/* Fires the timers that are due at `now`, then runs each ready task once with `budget` bytes of
 * work. Tasks woken meanwhile wait for the next call. */
void tare_scheduler_run(tare_scheduler *scheduler, tare_time now, size_t budget);

/* Runs `task` straight after the running one. For flushing what that one wrote while it is still
 * in cache; a task that does this to itself would starve the rest. */
void tare_task_wake_next(tare_task *task);

void tare_timers_fire(tare_scheduler *scheduler);

#endif
