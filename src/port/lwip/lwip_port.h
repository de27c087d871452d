/* What the files of the lwIP port share. lwIP's callbacks note what happened and wake a task.
 * They never run the owner's code, so the stack of one does not add to the other's. */
#ifndef TARE_PORT_LWIP_PORT_H
#define TARE_PORT_LWIP_PORT_H

#include "../../core/compiler.h"
#include "../../core/list.h"
#include <tare/lwip.h>
#include <tare/port.h>

#ifdef __has_include
#if __has_include(<lwipopts.h>)
#include <lwip/opt.h>
#if NO_SYS
#define TARE_HAS_LWIP
#endif
#endif
#endif

#ifdef TARE_HAS_LWIP

#include <lwip/tcp.h>
#include <string.h>

typedef struct tare_lwip {
    tare_loop loop;
    tare_lwip_config config;
    tare_pool slot_pool, buffer_pool;
    tare_quota slots, buffers;
    tare_usage input;
    tare_link streams; /* All of them, oldest first. */
    tare_link starved; /* Those that wait for a buffer or for lwIP's memory. */
    tare_task reclaim;
    tare_timer reclaim_timer;
    bool windows_shut;
} tare_lwip;

typedef struct tare_lwip_stream {
    tare_stream stream;
    tare_lwip *port;
    struct tcp_pcb *pcb; /* NULL once lwIP has freed it, or may do so without saying. */
    tare_link link, starved, queued;
    tare_task task;
    tare_timer timer;
    tare_time progress; /* When the peer last took output, or had none to take. */
    struct pbuf *input;
    uint8_t *output;
    uint32_t window_owed; /* Receive window that lwIP has yet to get back. */
    uint16_t input_start, output_start, output_end;
    tare_status failure;
    bool connecting, ended, finishing, finished, released, lingering, wants_space;
} tare_lwip_stream;

/* A listener or an endpoint must fit in one too. */
#define TARE_LWIP_SLOT_SIZE TARE_ALIGN(sizeof(tare_lwip_stream))

static inline tare_lwip *tare_lwip_of(tare_loop *loop) {
    return TARE_CONTAINER(loop, tare_lwip, loop);
}

/* lwip_address.c */
tare_status tare_lwip_error(err_t error);
tare_address tare_lwip_address_to(const ip_addr_t *ip, uint16_t port);
tare_status tare_lwip_address_from(const tare_address *address, ip_addr_t *ip);
/* Also checks that the address is this machine's, which lwIP's bind calls do not. */
tare_status tare_lwip_local_address_from(const tare_address *address, ip_addr_t *ip);

/* lwip_stream.c */
/* A zeroed slot, taken from a stream that only lingers if need be; or NULL. */
void *tare_lwip_take_slot(tare_lwip *port);
/* An incoming peer joins its listener's `queue`; with none, the pcb is about to connect. */
tare_lwip_stream *tare_lwip_adopt(tare_lwip *port, struct tcp_pcb *pcb, tare_link *queue);
void tare_lwip_destroy(tare_lwip_stream *self);
void tare_lwip_reclaim(tare_task *task);
tare_status tare_lwip_connect(tare_loop *loop, const tare_address *peer, tare_task *owner,
                              tare_stream **stream);

/* lwip_listener.c */
tare_status tare_lwip_listen(tare_loop *loop, const tare_address *address, tare_task *owner,
                             tare_listener **listener);

/* lwip_datagram.c */
tare_status tare_lwip_open_endpoint(tare_loop *loop, const tare_address *address, tare_task *owner,
                                    tare_endpoint **endpoint);

#endif
#endif
