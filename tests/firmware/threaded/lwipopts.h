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
#define TCP_MSS 4000
/* The tests have both ends of six streams share two of the port's buffers, and count on the system
 * to take a whole message. So does the window: two ends of lwIP whose windows are both zero
 * acknowledge each other without end, and over loopback its thread then never lets go. */
#define LWIP_WND_SCALE 1
#define TCP_RCV_SCALE 3
#define TCP_WND (64 * TCP_MSS)
#define TCP_SND_BUF (64 * TCP_MSS)
#define PBUF_POOL_SIZE 80
#define TCP_SNDLOWAT (4 * TCP_MSS)

#endif
