/* lwIP as an RTOS has it: its own thread and the socket layer, here over its loopback interface. */
#ifndef LWIPOPTS_H
#define LWIPOPTS_H

#ifndef LWIP_IPV6
#define LWIP_IPV6 1
#endif
#define LWIP_NETIF_LOOPBACK 1
#define LWIP_NETBUF_RECVINFO 1
#define IPV6_FRAG_COPYHEADER 1
#define TCP_LISTEN_BACKLOG 1
#define SO_REUSE 1

#define MEM_ALIGNMENT 8
#define MEM_SIZE 8000000
#define MEMP_NUM_NETCONN 32
#define MEMP_NUM_NETBUF 256
#define MEMP_NUM_TCP_PCB 32
#define MEMP_NUM_TCP_SEG 4096
#define TCP_MSS 1460
#define TCP_WND (16 * TCP_MSS)
/* The tests have both ends of six streams share two of the port's buffers, and count on the system
 * to take a whole message. */
#define LWIP_WND_SCALE 1
#define TCP_RCV_SCALE 0
#define TCP_SND_BUF (160 * TCP_MSS)
#define TCP_SNDLOWAT (4 * TCP_MSS)

#endif
