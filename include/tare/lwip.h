/** @file
 * The port for lwIP 2.2 without an operating system (`NO_SYS`), on its raw API.
 *
 * The application starts lwIP, adds its interfaces and defines `sys_now`. The port runs lwIP's
 * timers. Compile src/port/lwip/ with lwIP's include paths: without a `lwipopts.h` in reach, its
 * files are empty. docs/porting.md walks through a board.
 * @ingroup port
 */
#ifndef TARE_LWIP_H
#define TARE_LWIP_H

#include <tare/loop.h>
#include <tare/memory.h>
#include <tare/pool.h>

TARE_BEGIN_DECLARATIONS

/** `now` and `wait` are required. Otherwise zero means the default. */
typedef struct tare_lwip_config {
    /** The monotonic clock. */
    tare_time (*now)(void *user);
    /** If no frame has arrived, sleeps until one does, until `interrupt`, or for at most `longest`.
     * Then passes a frame to its interface's `input`. One frame a call keeps the fewest buffers
     * in use. */
    void (*wait)(tare_time longest, void *user);
    /** Needed only for `tare_loop_post` from interrupts. `lock` masks them and returns the former
     * mask for `unlock`; `interrupt` ends the current or the next `wait`. */
    uint32_t (*lock)(void *user);
    void (*unlock)(uint32_t saved, void *user);
    void (*interrupt)(void *user);
    /** Microseconds since 1970, or `TARE_ERROR_CLOCK`. With none, the date is unknown. */
    tare_status (*wall_clock)(int64_t *microseconds, void *user);
    /** The source of entropy. With none, keys cannot be made. */
    tare_random *random;
    /** Told when the first transfer starts and when the last has ended. */
    void (*keep_awake)(bool awake, void *user);
    void *user;
    /** Streams, listeners and endpoints together. Peers that wait to be accepted count. Default 12.
     * A peer that finds none is reset, so have more than `MEMP_NUM_TCP_PCB`. */
    uint32_t sockets;
    /** Output is written into one of these, and copied to lwIP when the task returns. If they or
     * lwIP's pools run out, the stream whose peer has taken nothing for longest, and for at least
     * three seconds, fails. Default 2. */
    uint32_t buffers;
    /** Default 1,460; from 256 to 65,535. */
    uint32_t buffer_size;
    /** The most pbufs that unconsumed input may keep. Further data is dropped, for TCP to send
     * again, so acknowledgements always find a pbuf. Half are for streams that have none, so
     * have twice as many as streams that may go unread. Default: `PBUF_POOL_SIZE` less one frame,
     * or less one window with `TCP_QUEUE_OOSEQ`. Lower it by any that the driver keeps. */
    uint32_t input_pbufs;
    /** Peers that may wait at each listener, if `TCP_LISTEN_BACKLOG` is on. Default 4; to 255. */
    uint32_t backlog;
    /** Datagrams that may wait at each endpoint. Default 4. */
    uint32_t datagrams;
} tare_lwip_config;

/** The memory for a configuration with these fields. lwIP's own pools are apart. */
#define TARE_LWIP_SIZE(sockets, buffers, buffer_size)                       \
    TARE_TAKE_SIZE(208 + 48 * sizeof(void *) +                              \
                   TARE_DEFAULT(sockets, 12) * (56 + 20 * sizeof(void *)) + \
                   TARE_DEFAULT(buffers, 2) * TARE_ALIGN(TARE_DEFAULT(buffer_size, 1460)))
size_t tare_lwip_size(const tare_lwip_config *config);

/** Call it after `lwip_init`. `config` is copied. */
TARE_MUST_USE tare_status tare_lwip_start(const tare_lwip_config *config, tare_memory *memory,
                                          tare_loop **loop);

/** The same for a device that opens no TCP connection of its own, and so need not link the code for
 * that. `tare_connect` gives `TARE_ERROR_UNSUPPORTED`. */
TARE_MUST_USE tare_status tare_lwip_start_passive(const tare_lwip_config *config,
                                                  tare_memory *memory, tare_loop **loop);

/** Live counters of the sockets, the output buffers, and the pbufs that input keeps. The last one's
 * refusals are the times that a stream's input was shut off, and the datagrams dropped. */
const tare_usage *tare_lwip_usage(tare_loop *loop);
const tare_usage *tare_lwip_buffer_usage(tare_loop *loop);
const tare_usage *tare_lwip_input_usage(tare_loop *loop);

TARE_END_DECLARATIONS
#endif
