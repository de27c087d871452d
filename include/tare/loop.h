/** @file
 * The loop: it waits on a port, then runs the tasks that were woken.
 *
 * A port's start call makes it. Everything on one loop runs on one thread; `tare_loop_post` and
 * `tare_loop_interrupt` are the only calls for other threads and interrupts. Tasks must not run the
 * loop.
 * @ingroup net
 */
#ifndef TARE_LOOP_H
#define TARE_LOOP_H

#include <tare/datagram.h>
#include <tare/job.h>
#include <tare/random.h>
#include <tare/stream.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_loop tare_loop;

/** For `tare_task_init`. */
tare_scheduler *tare_loop_scheduler(tare_loop *loop);

/** One turn: sleeps until there is work, but for at most `longest` (which may be 0 or
 * `TARE_NEVER`), and runs each ready task once. */
void tare_loop_poll(tare_loop *loop, tare_time longest);

/** Turns until a task calls `tare_loop_stop`. */
void tare_loop_run(tare_loop *loop);
void tare_loop_stop(tare_loop *loop);

/** A wake-up that can cross threads. Set `task` and zero the rest. */
typedef struct tare_post {
    tare_task *task;
    /** @privatesection */
    struct tare_post *next;
    bool queued;
} tare_post;

/** Wakes the item's task from any thread; on bare metal, from an interrupt too. Not for POSIX
 * signal handlers. The task sees all that was written before the call. Posts of one item may merge.
 * The item must live until its task has run, or until it is withdrawn. */
void tare_loop_post(tare_loop *loop, tare_post *item);

/** Takes back a post that the loop has not seen yet. On the loop's thread. */
void tare_loop_withdraw(tare_loop *loop, tare_post *item);

/** Ends the current or the next wait of `tare_loop_poll`, and does nothing else. It is safe in a
 * signal handler, which can so have a flag of its own looked at. */
void tare_loop_interrupt(tare_loop *loop);

/** Slices of `job` for as long as the work budget lasts. On `TARE_AGAIN`, `task` is woken. */
TARE_MUST_USE tare_status tare_task_run_job(tare_task *task, tare_job *job);

/** Microseconds since 1970 in UTC, or `TARE_ERROR_CLOCK` where the time is not known. */
TARE_MUST_USE tare_status tare_loop_wall_clock(tare_loop *loop, int64_t *microseconds);

/** The port's entropy. It lives as long as the loop. */
tare_random *tare_loop_random(tare_loop *loop);

/** Holds are counted, and the port is told at the first and after the last, so that a radio can
 * sleep between transfers. */
void tare_loop_hold_awake(tare_loop *loop);
void tare_loop_release_awake(tare_loop *loop);

/** `owner` is woken for each peer or datagram, and must be set up already. These fail with
 * `TARE_ERROR_ADDRESS_IN_USE`, `TARE_ERROR_ADDRESS_FOREIGN`, `TARE_ERROR_DENIED`,
 * `TARE_ERROR_EXHAUSTED` or `TARE_ERROR_UNSUPPORTED`. The IPv6 address `::` takes IPv4 too. */
TARE_MUST_USE tare_status tare_listen(tare_loop *loop, const tare_address *address,
                                      tare_task *owner, tare_listener **listener);
TARE_MUST_USE tare_status tare_endpoint_open(tare_loop *loop, const tare_address *address,
                                             tare_task *owner, tare_endpoint **endpoint);

/** Starts to connect. The stream gives `TARE_AGAIN` until it is up, or the cause if it fails. */
TARE_MUST_USE tare_status tare_connect(tare_loop *loop, const tare_address *peer, tare_task *owner,
                                       tare_stream **stream);

enum { TARE_LOG_ERROR = 3, TARE_LOG_WARNING = 4, TARE_LOG_INFO = 6, TARE_LOG_DEBUG = 7 };

typedef struct tare_log_event {
    int level;           /**< As in syslog. */
    const char *source;  /**< Such as "http". */
    const char *message; /**< Fixed text, with nothing from a peer. */
    tare_status status;  /**< The cause, or `TARE_OK`. */
} tare_log_event;

/** Replaces the log callback. There is none at first. The event lasts for the call. */
void tare_loop_set_log(tare_loop *loop, void (*log)(const tare_log_event *event, void *user),
                       void *user);
void tare_log(tare_loop *loop, int level, const char *source, const char *message,
              tare_status status);

TARE_END_DECLARATIONS
#endif
