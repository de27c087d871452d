/** @file
 * Raw Ethernet beside lwIP, on one of its interfaces. A link takes one of the port's sockets.
 * @ingroup port
 */
#ifndef TARE_LWIP_ETHERNET_H
#define TARE_LWIP_ETHERNET_H

#include <tare/ethernet.h>
#include <tare/loop.h>

TARE_BEGIN_DECLARATIONS

struct netif;
struct pbuf;

/** The link lives until it is closed. The driver must let the groups in that its protocol uses.
 * Fails with `TARE_ERROR_FOREIGN` for an interface that is not Ethernet. */
TARE_MUST_USE tare_status tare_lwip_ethernet_open(tare_loop *loop, struct netif *interface,
                                                  uint16_t type, tare_ethernet **link);

/** Call it with each frame that arrives, before the interface's `input`. The link copies what it
 * hears, and the frame stays the caller's. At most `tare_lwip_config.datagrams` wait, and 12. */
void tare_lwip_ethernet_offer(tare_ethernet *link, const struct pbuf *frame);

TARE_END_DECLARATIONS
#endif
