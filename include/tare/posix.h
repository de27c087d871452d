/** @file
 * The port for desktop and server systems. On Linux it waits with epoll, so idle connections cost
 * no time. Its configuration, size, counters and stop call are those of tare/sockets.h.
 * @ingroup port
 */
#ifndef TARE_POSIX_H
#define TARE_POSIX_H

#include <tare/sockets.h>

TARE_BEGIN_DECLARATIONS

/** `config` may be NULL, and is copied. Entropy is the system's unless `config->random` is set. */
TARE_MUST_USE tare_status tare_posix_start(const tare_sockets_config *config, tare_memory *memory,
                                           tare_loop **loop);

TARE_END_DECLARATIONS
#endif
