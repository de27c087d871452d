/* lwIP for the images: IPv4 over Ethernet, no operating system, and fixed pools in place of a
 * heap. An image may set the options that are guarded here. */
#ifndef LWIPOPTS_H
#define LWIPOPTS_H

#include <stdint.h>

#define NO_SYS 1
#define SYS_LIGHTWEIGHT_PROT 0
#define LWIP_NETCONN 0
#define LWIP_SOCKET 0
#define LWIP_STATS 0
#define IP_REASSEMBLY 0
#define IP_FRAG 0
#define ARP_TABLE_SIZE 4
/* Needed only to listen again on a port that has had connections. */
#ifndef SO_REUSE
#define SO_REUSE 1
#endif
#ifndef LWIP_SINGLE_NETIF
#define LWIP_SINGLE_NETIF 1
#endif

#define MEM_ALIGNMENT __SIZEOF_POINTER__
#define MEM_USE_POOLS 1
#define MEMP_USE_CUSTOM_POOLS 1
#define MEMP_NUM_PBUF 0
#ifndef PBUF_POOL_SIZE
#define PBUF_POOL_SIZE 10
#endif
#ifndef MEMP_NUM_TCP_PCB
#define MEMP_NUM_TCP_PCB 10
#endif
#define MEMP_NUM_TCP_PCB_LISTEN 4

#define TCP_MSS 1460
/* Four uploads at once then fit in the pbuf pool, and nearly in the LAN9118's FIFO. */
#ifndef TCP_WND
#define TCP_WND (2 * TCP_MSS)
#endif
#define TCP_SND_BUF (4 * TCP_MSS)
#define TCP_SND_QUEUELEN 10
#define TCP_LISTEN_BACKLOG 1
#ifndef TCP_QUEUE_OOSEQ
#define TCP_QUEUE_OOSEQ 0
#endif
/* The drivers then get each frame in one piece. */
#define LWIP_NETIF_TX_SINGLE_PBUF 1

/* With a tunnel, a reply leaves through the interface that has its source address, and a packet for
 * one interface's address is not taken from another. */
#ifdef NETWORK_TUNNEL
#define LWIP_HOOK_FILENAME "tare/lwip_tunnel.h"
#define LWIP_HOOK_IP4_ROUTE_SRC(source, destination) tare_lwip_interface_of(source)
#define LWIP_HOOK_IP4_INPUT tare_lwip_drop_misdirected
#endif

/* lwIP's own first sequence numbers and ports can be guessed (RFC 6528, RFC 6056). */
uint32_t network_random(void);
#define LWIP_RAND() network_random()
#define LWIP_HOOK_TCP_ISN(local, local_port, remote, remote_port) network_random()

#endif
