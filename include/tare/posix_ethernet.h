/** @file
 * Raw Ethernet on a loop of tare/posix.h. A link takes one of the loop's sockets.
 * @ingroup port
 */
#ifndef TARE_POSIX_ETHERNET_H
#define TARE_POSIX_ETHERNET_H

#include <tare/ethernet.h>
#include <tare/loop.h>

TARE_BEGIN_DECLARATIONS

/** Opens the interface of this name for the frames of `type`. The link lives until it is closed.
 * Fails with `TARE_ERROR_NOT_FOUND`, with `TARE_ERROR_DENIED` without CAP_NET_RAW, with
 * `TARE_ERROR_FOREIGN` for an interface that is not Ethernet, and with `TARE_ERROR_UNSUPPORTED` off
 * Linux. */
TARE_MUST_USE tare_status tare_posix_ethernet_open(tare_loop *loop, const char *interface,
                                                   uint16_t type, tare_ethernet **link);

TARE_END_DECLARATIONS
#endif
