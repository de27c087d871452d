/* The datagram contract over a UDP pcb. A datagram that waits is copied to lwIP's memory, so that
 * it keeps no pbuf from the driver. */
#include "lwip_port.h"
#if defined(TARE_HAS_LWIP) && LWIP_UDP

#include <lwip/udp.h>

/* What a datagram counts for in the work budget, beyond its bytes. */
#define DATAGRAM_COST 256
#define ETHERNET_MTU 1500

/* The bytes follow. lwIP's memory may be aligned to less than this, so it is only ever copied. */
typedef struct arrival {
    uint8_t *next;
    tare_time received;
    ip_addr_t peer, local;
    uint16_t peer_port, size;
} arrival;

typedef struct lwip_endpoint {
    tare_endpoint endpoint;
    tare_lwip *port;
    struct udp_pcb *pcb;
    uint8_t *first, *last;
    uint32_t count;
} lwip_endpoint;

_Static_assert(sizeof(lwip_endpoint) <= TARE_LWIP_SLOT_SIZE, "an endpoint fits in a slot");

static lwip_endpoint *self_of(tare_endpoint *endpoint) {
    return TARE_CONTAINER(endpoint, lwip_endpoint, endpoint);
}

/* A reply to a broadcast or a multicast has to come from the interface's own address. */
static const ip_addr_t *arrived_at(void) {
    const ip_addr_t *destination = ip_current_dest_addr();
    struct netif *interface = ip_current_netif();
    if (ip_addr_ismulticast(destination) || ip_addr_isbroadcast(destination, interface)) {
        const ip_addr_t *own = ip_netif_get_local_ip(interface, ip_current_src_addr());
        return own ? own : destination;
    }
    return destination;
}

static void on_datagram(void *argument, struct udp_pcb *pcb, struct pbuf *data,
                        const ip_addr_t *peer, u16_t port) {
    lwip_endpoint *self = argument;
    const tare_lwip_config *config = &self->port->config;
    (void)pcb;
    size_t size = sizeof(arrival) + data->tot_len;
    bool fits = self->count < TARE_DEFAULT(config->datagrams, 4) && (mem_size_t)size == size;
    uint8_t *block = fits ? mem_malloc((mem_size_t)size) : NULL;
    if (block) {
        arrival head = {NULL, config->now(config->user), *peer, *arrived_at(), port, data->tot_len};
        memcpy(block, &head, sizeof head);
        pbuf_copy_partial(data, block + sizeof head, data->tot_len, 0);
        memcpy(self->count++ ? (void *)self->last : (void *)&self->first, &block, sizeof block);
        self->last = block;
        tare_task_wake(self->endpoint.owner);
    } else {
        self->port->input.refusals++;
    }
    pbuf_free(data);
}

static void drop_first(lwip_endpoint *self) {
    uint8_t *block = self->first;
    memcpy(&self->first, block, sizeof block);
    self->count--;
    mem_free(block);
}

static tare_status receive(tare_endpoint *endpoint, tare_span buffer, tare_datagram *datagram) {
    lwip_endpoint *self = self_of(endpoint);
    if (!self->count || tare_task_yields(endpoint->owner)) {
        return TARE_AGAIN;
    }
    arrival head;
    memcpy(&head, self->first, sizeof head);
    if (head.size && head.size <= buffer.size) {
        memcpy(buffer.data, self->first + sizeof head, head.size);
    }
    drop_first(self);
    tare_task_spend(endpoint->owner, DATAGRAM_COST + (size_t)head.size);
    if (head.size > buffer.size) {
        return TARE_ERROR_SPACE;
    }
    datagram->data = tare_slice_of(buffer.data, head.size);
    datagram->peer = tare_lwip_address_to(&head.peer, head.peer_port);
    datagram->local = tare_lwip_address_to(&head.local, endpoint->address.port);
    datagram->received = head.received;
    return TARE_OK;
}

/* Nothing is sent in fragments: a datagram must fit in one packet. */
static tare_status send_datagram(tare_endpoint *endpoint, const tare_datagram *datagram) {
    struct udp_pcb *pcb = self_of(endpoint)->pcb;
    ip_addr_t peer, source = pcb->local_ip;
    tare_status status = tare_lwip_address_from(&datagram->peer, &peer);
    if (status == TARE_OK && datagram->local.family) {
        status = tare_lwip_address_from(&datagram->local, &source);
    }
    if (status != TARE_OK) {
        return status;
    }
    struct netif *interface = ip_route(&source, &peer);
    if (!interface) {
        return TARE_ERROR_UNREACHABLE;
    }
    size_t size = datagram->data.size, headers = IP_IS_V6_VAL(peer) ? 48 : 28;
    if (size > TARE_DEFAULT(interface->mtu, ETHERNET_MTU) - headers) {
        return TARE_ERROR_LIMIT;
    }
    struct pbuf *packet = pbuf_alloc(PBUF_TRANSPORT, (u16_t)size, PBUF_RAM);
    if (!packet) {
        return TARE_ERROR_EXHAUSTED;
    }
    if (size) {
        memcpy(packet->payload, datagram->data.data, size);
    }
    uint16_t port = datagram->peer.port;
    err_t error = ip_addr_isany_val(source)
                      ? udp_sendto_if(pcb, packet, &peer, port, interface)
                      : udp_sendto_if_src(pcb, packet, &peer, port, interface, &source);
    pbuf_free(packet);
    tare_task_spend(&self_of(endpoint)->port->reclaim, DATAGRAM_COST + size);
    return tare_lwip_error(error);
}

static void close_endpoint(tare_endpoint *endpoint) {
    lwip_endpoint *self = self_of(endpoint);
    while (self->count) {
        drop_first(self);
    }
    if (self->pcb) {
        udp_remove(self->pcb);
    }
    tare_quota_give(&self->port->slots, self);
}

tare_status tare_lwip_open_endpoint(tare_loop *loop, const tare_address *address, tare_task *owner,
                                    tare_endpoint **endpoint) {
    static const tare_endpoint_operations operations = {
        .receive = receive, .send = send_datagram, .close = close_endpoint};
    ip_addr_t ip;
    tare_status status = tare_lwip_local_address_from(address, &ip);
    if (status != TARE_OK) {
        return status;
    }
    lwip_endpoint *self = tare_lwip_take_slot(tare_lwip_of(loop));
    if (!self) {
        return TARE_ERROR_EXHAUSTED;
    }
    self->port = tare_lwip_of(loop);
    self->pcb = udp_new_ip_type(IP_GET_TYPE(&ip));
    status =
        self->pcb ? tare_lwip_error(udp_bind(self->pcb, &ip, address->port)) : TARE_ERROR_EXHAUSTED;
    if (status != TARE_OK) {
        close_endpoint(&self->endpoint);
        return status;
    }
    self->endpoint = (tare_endpoint){&operations, owner, *address};
    self->endpoint.address.port = self->pcb->local_port;
    udp_recv(self->pcb, on_datagram, self);
    *endpoint = &self->endpoint;
    return TARE_OK;
}

#endif
