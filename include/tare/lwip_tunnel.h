/** @file
 * An lwIP interface as an endpoint whose datagrams are IP packets and have no addresses. Whatever
 * listens on every address is reachable through it. It takes one of the port's sockets, and needs
 * `LWIP_SINGLE_NETIF` off.
 * @ingroup port
 */
#ifndef TARE_LWIP_TUNNEL_H
#define TARE_LWIP_TUNNEL_H

#include <tare/loop.h>

TARE_BEGIN_DECLARATIONS

struct ip4_addr;
struct netif;
struct pbuf;

/** Adds `interface` with an IPv4 address, and brings it up. Closing the endpoint removes it. Add
 * any IPv6 address with lwIP's own calls.
 *
 * By itself, lwIP routes into it only what is for `address`'s network and sends the rest in the
 * clear, and it takes packets for `address` from any interface. The two hooks below mend that for
 * IPv4. */
TARE_MUST_USE tare_status tare_lwip_tunnel_open(tare_loop *loop, struct netif *interface,
                                                const tare_network *address, uint32_t mtu,
                                                tare_endpoint **inside);

/** For `LWIP_HOOK_IP4_ROUTE_SRC`: the interface that has this address, or NULL. */
struct netif *tare_lwip_interface_of(const struct ip4_addr *address);

/** For `LWIP_HOOK_IP4_INPUT`: frees a packet that is for the address of a tunnel that it did not
 * come through, or that came through a tunnel for another interface's, and then returns 1. */
int tare_lwip_drop_misdirected(struct pbuf *packet, struct netif *arrival);

TARE_END_DECLARATIONS
#endif
