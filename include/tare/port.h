/** @file
 * What a port gives the loop. Only writers of ports need this header.
 *
 * A port embeds a `tare_loop` in its own struct and finds that again with `TARE_CONTAINER`.
 * Its streams, listeners and endpoints only ever wake their owners; they never call them.
 * They count the bytes that they move with `tare_task_spend`, and ask `tare_task_yields` before
 * they fetch more input or make more room.
 * @ingroup net
 */
#ifndef TARE_PORT_H
#define TARE_PORT_H

#include <tare/loop.h>

TARE_BEGIN_DECLARATIONS

/** What one slice of a job counts for, in bytes of the work budget. */
#define TARE_JOB_SLICE_COST 4096

/** `now` and `wait` are required. Any other may be NULL, and its feature is then refused. */
typedef struct tare_port {
    tare_time (*now)(tare_loop *loop);
    /** Takes in what has happened and wakes its owners. If nothing has, sleeps until something
     * does, until `interrupt`, or for `longest` (0, a duration or `TARE_NEVER`). */
    void (*wait)(tare_loop *loop, tare_time longest);
    /** Guard the list of posts. `unlock` gets what `lock` returned, such as an interrupt mask. */
    uint32_t (*lock)(tare_loop *loop);
    void (*unlock)(tare_loop *loop, uint32_t saved);
    /** Ends the current or the next `wait`. Called from other threads. */
    void (*interrupt)(tare_loop *loop);
    tare_status (*wall_clock)(tare_loop *loop, int64_t *microseconds);
    tare_status (*entropy)(tare_loop *loop, uint8_t *output, size_t size);
    void (*keep_awake)(tare_loop *loop, bool awake);
    tare_status (*listen)(tare_loop *loop, const tare_address *address, tare_task *owner,
                          tare_listener **listener);
    tare_status (*connect)(tare_loop *loop, const tare_address *peer, tare_task *owner,
                           tare_stream **stream);
    tare_status (*open_endpoint)(tare_loop *loop, const tare_address *address, tare_task *owner,
                                 tare_endpoint **endpoint);
} tare_port;

/** Ports may use `scheduler` and `uninterrupted`. The other fields are private. */
struct tare_loop {
    tare_scheduler scheduler;
    /** @privatesection */
    const tare_port *port;
    size_t budget;
    tare_post *posts;
    tare_random random;
    void (*log)(const tare_log_event *event, void *user);
    void *log_user;
    uint32_t awake;
    bool stopping;
    /** @publicsection */
    /** A `wait` that knows that `interrupt` was not called may set this, which spares the lock. */
    bool uninterrupted;
};

/** `budget` is the bytes of work that a task may do before it yields; not zero. Up to
 * `TARE_JOB_SLICE_COST`, a task does one slice of a job a turn. Calls `port->now`. */
void tare_loop_init(tare_loop *loop, const tare_port *port, size_t budget);

TARE_END_DECLARATIONS
#endif
