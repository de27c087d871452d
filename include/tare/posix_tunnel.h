/** @file
 * A tun interface on a loop of tare/posix.h, as an endpoint whose datagrams are IP packets and have
 * no addresses. It takes one of the loop's sockets. Closing it removes the interface, with its
 * addresses and routes.
 * @ingroup port
 */
#ifndef TARE_POSIX_TUNNEL_H
#define TARE_POSIX_TUNNEL_H

#include <tare/loop.h>

TARE_BEGIN_DECLARATIONS

/** Makes the interface and brings it up. Fails with `TARE_ERROR_EXISTS` if the name is taken, with
 * `TARE_ERROR_DENIED` without CAP_NET_ADMIN, with `TARE_ERROR_ARGUMENT` for a bad name or MTU, and
 * with `TARE_ERROR_UNSUPPORTED` off Linux or without /dev/net/tun. */
TARE_MUST_USE tare_status tare_posix_tunnel_open(tare_loop *loop, const char *name, uint32_t mtu,
                                                 tare_endpoint **inside);

/** What the loop binds to this address from now on takes nothing from other interfaces. An address
 * brings the route to its own network, and may so fail as the next call does. */
TARE_MUST_USE tare_status tare_posix_tunnel_add_address(tare_endpoint *inside,
                                                        const tare_network *address);

/** No route is replaced or outranked: if another interface has one to exactly this network, it
 * fails with `TARE_ERROR_EXISTS`. */
TARE_MUST_USE tare_status tare_posix_tunnel_add_route(tare_endpoint *inside,
                                                      const tare_network *network);

TARE_END_DECLARATIONS
#endif
