/** @file
 * The port for any system with BSD sockets, `poll` and POSIX threads.
 * On Linux, tare/posix.h does the same with epoll.
 * @ingroup port
 */
#ifndef TARE_SOCKETS_H
#define TARE_SOCKETS_H

#include <tare/loop.h>
#include <tare/memory.h>
#include <tare/pool.h>

TARE_BEGIN_DECLARATIONS

/** Zero means the default. */
typedef struct tare_sockets_config {
    /** Streams, listeners and endpoints together. Default 64. */
    uint32_t sockets;
    /** Streams lease one for input and one for output while bytes are waiting. Input takes at most
     * half of them, and goes on without. If output runs out, the stream whose peer has taken
     * nothing for longest, and for at least a second, fails. Default 16; at least 2. */
    uint32_t buffers;
    /** Default 4,096; at least 256. */
    uint32_t buffer_size;
    /** The source of entropy. With none, keys cannot be made; tare/posix.h has its own. */
    tare_random *random;
    /** Told when the first transfer starts and when the last has ended. */
    void (*keep_awake)(bool awake, void *user);
    void *user;
} tare_sockets_config;

/** The memory for a configuration with these fields. */
#define TARE_SOCKETS_SIZE(sockets, buffers, buffer_size)                     \
    TARE_TAKE_SIZE(256 + 64 * sizeof(void *) +                               \
                   TARE_DEFAULT(sockets, 64) * (104 + 22 * sizeof(void *)) + \
                   (TARE_DEFAULT(buffers, 16) + 1) * TARE_ALIGN(TARE_DEFAULT(buffer_size, 4096)))
size_t tare_sockets_size(const tare_sockets_config *config);

/** `config` may be NULL, and is copied. */
TARE_MUST_USE tare_status tare_sockets_start(const tare_sockets_config *config, tare_memory *memory,
                                             tare_loop **loop);

/** Closes every socket, after which the memory is the caller's again. Stop the services first. */
void tare_sockets_stop(tare_loop *loop);

/** Live counters. */
const tare_usage *tare_sockets_usage(tare_loop *loop);
const tare_usage *tare_sockets_buffer_usage(tare_loop *loop);

TARE_END_DECLARATIONS
#endif
