/* The listener contract over a listening pcb. lwIP hands over a peer as soon as it has connected,
 * so each one waits here as a stream without an owner. */
#include "lwip_port.h"
#ifdef TARE_HAS_LWIP

typedef struct lwip_listener {
    tare_listener listener;
    tare_lwip *port;
    struct tcp_pcb *pcb;
    tare_link queue;
} lwip_listener;

_Static_assert(sizeof(lwip_listener) <= TARE_LWIP_SLOT_SIZE, "a listener fits in a slot");

static lwip_listener *self_of(tare_listener *listener) {
    return TARE_CONTAINER(listener, lwip_listener, listener);
}

static tare_lwip_stream *first_waiting(lwip_listener *self) {
    return TARE_CONTAINER(self->queue.next, tare_lwip_stream, queued);
}

/* Without a pcb, lwIP only says that it dropped a SYN. On an error from here it resets the peer. */
static err_t on_accept(void *argument, struct tcp_pcb *pcb, err_t error) {
    lwip_listener *self = argument;
    (void)error;
    if (!pcb || !tare_lwip_adopt(self->port, pcb, &self->queue)) {
        return ERR_MEM;
    }
    tcp_backlog_delayed(pcb);
    tare_task_wake(self->listener.owner);
    return ERR_OK;
}

static bool pending(tare_listener *listener) {
    return !tare_list_empty(&self_of(listener)->queue);
}

static tare_status accept_stream(tare_listener *listener, tare_task *owner, tare_stream **stream) {
    if (!pending(listener)) {
        return TARE_AGAIN;
    }
    tare_lwip_stream *peer = first_waiting(self_of(listener));
    tare_list_remove(&peer->queued);
    if (peer->pcb) {
        tcp_backlog_accepted(peer->pcb);
    }
    peer->stream.owner = owner;
    tare_task_wake(&peer->task); /* Its window may open now. */
    *stream = &peer->stream;
    return TARE_OK;
}

static void close_listener(tare_listener *listener) {
    lwip_listener *self = self_of(listener);
    while (pending(listener)) {
        tare_lwip_destroy(first_waiting(self));
    }
    tcp_close(self->pcb);
    tare_quota_give(&self->port->slots, self);
}

/* lwIP swaps the bound pcb for a smaller one, and frees the first only if that worked. */
static tare_status open_pcb(lwip_listener *self, const ip_addr_t *ip, uint16_t port) {
    struct tcp_pcb *bound = tcp_new_ip_type(IP_GET_TYPE(ip));
    if (!bound) {
        return TARE_ERROR_EXHAUSTED;
    }
    ip_set_option(bound, SOF_REUSEADDR);
    err_t error = tcp_bind(bound, ip, port);
    if (error == ERR_OK) {
        self->pcb = tcp_listen_with_backlog_and_err(
            bound, (u8_t)TARE_DEFAULT(self->port->config.backlog, 4), &error);
    }
    if (error != ERR_OK) {
        tcp_close(bound);
    }
    return tare_lwip_error(error);
}

tare_status tare_lwip_listen(tare_loop *loop, const tare_address *address, tare_task *owner,
                             tare_listener **listener) {
    static const tare_listener_operations operations = {
        .accept = accept_stream, .pending = pending, .close = close_listener};
    ip_addr_t ip;
    tare_status status = tare_lwip_local_address_from(address, &ip);
    if (status != TARE_OK) {
        return status;
    }
    lwip_listener *self = tare_lwip_take_slot(tare_lwip_of(loop));
    if (!self) {
        return TARE_ERROR_EXHAUSTED;
    }
    self->port = tare_lwip_of(loop);
    status = open_pcb(self, &ip, address->port);
    if (status != TARE_OK) {
        tare_quota_give(&self->port->slots, self);
        return status;
    }
    self->listener = (tare_listener){&operations, owner, *address};
    self->listener.address.port = self->pcb->local_port;
    tare_list_init(&self->queue);
    tcp_arg(self->pcb, self);
    tcp_accept(self->pcb, on_accept);
    *listener = &self->listener;
    return TARE_OK;
}

#endif
