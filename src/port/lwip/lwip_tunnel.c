/* lwIP's output only queues a packet, so the tunnel's own sending never runs inside lwIP's. */
#include "lwip_queue.h"
#if defined(TARE_HAS_LWIP) && LWIP_IPV4 && !LWIP_SINGLE_NETIF

#include <lwip/ip.h>
#include <tare/lwip_tunnel.h>

typedef struct lwip_tunnel {
    tare_endpoint endpoint;
    struct netif *interface;
    tare_lwip_queue queue;
    u16_t mtu;
} lwip_tunnel;

_Static_assert(sizeof(lwip_tunnel) <= TARE_LWIP_SLOT_SIZE, "a tunnel fits in a slot");

static lwip_tunnel *self_of(tare_endpoint *endpoint) {
    return TARE_CONTAINER(endpoint, lwip_tunnel, endpoint);
}

/* TCP leaves a segment alone while it is referred to. Other senders may use their pbuf again. */
static err_t queue_packet(struct netif *interface, struct pbuf *packet) {
    lwip_tunnel *self = interface->state;
    bool is_ipv4 = pbuf_get_at(packet, 0) >> 4 == 4;
    if (self->queue.count == TARE_LWIP_QUEUE) {
        packet = NULL;
    } else if (pbuf_get_at(packet, is_ipv4 ? 9 : 6) == IP_PROTO_TCP) {
        pbuf_ref(packet);
    } else {
        packet = pbuf_clone(PBUF_RAW, PBUF_RAM, packet);
    }
    return tare_lwip_enqueue(&self->queue, packet, self->endpoint.owner) ? ERR_OK : ERR_MEM;
}

static err_t output_ipv4(struct netif *interface, struct pbuf *packet, const ip4_addr_t *next) {
    (void)next;
    return queue_packet(interface, packet);
}

#if LWIP_IPV6
static err_t output_ipv6(struct netif *interface, struct pbuf *packet, const ip6_addr_t *next) {
    (void)next;
    return queue_packet(interface, packet);
}
#endif

static tare_status receive(tare_endpoint *endpoint, tare_span buffer, tare_datagram *datagram) {
    tare_lwip_queue *queue = &self_of(endpoint)->queue;
    if (!queue->count || tare_task_yields(endpoint->owner)) {
        return TARE_AGAIN;
    }
    *datagram = (tare_datagram){.received = tare_task_now(endpoint->owner)};
    tare_status status = tare_lwip_dequeue(queue, buffer, &datagram->data);
    tare_task_spend(endpoint->owner, datagram->data.size);
    return status;
}

/* In the driver's pool, as the port's limit on unconsumed input expects. */
static tare_status send_packet(tare_endpoint *endpoint, const tare_datagram *datagram) {
    u16_t size = (u16_t)datagram->data.size;
    if (size == 0 || size != datagram->data.size) {
        return TARE_ERROR_LIMIT;
    }
    struct pbuf *packet = pbuf_alloc(PBUF_RAW, size, PBUF_POOL);
    if (!packet) {
        return TARE_ERROR_EXHAUSTED;
    }
    pbuf_take(packet, datagram->data.data, size);
    tare_task_spend(&self_of(endpoint)->queue.port->reclaim, size);
    struct netif *interface = self_of(endpoint)->interface;
    err_t error = interface->input(packet, interface);
    if (error != ERR_OK) {
        pbuf_free(packet);
    }
    return tare_lwip_error(error);
}

static void close_tunnel(tare_endpoint *endpoint) {
    lwip_tunnel *self = self_of(endpoint);
    netif_remove(self->interface);
    tare_lwip_empty_queue(&self->queue);
    tare_quota_give(&self->queue.port->slots, self);
}

struct netif *tare_lwip_interface_of(const ip4_addr_t *address) {
    struct netif *interface;
    NETIF_FOREACH(interface) {
        if (!ip4_addr_isany(address) && ip4_addr_eq(address, netif_ip4_addr(interface))) {
            return interface;
        }
    }
    return NULL;
}

int tare_lwip_drop_misdirected(struct pbuf *packet, struct netif *arrival) {
    ip4_addr_t destination = {0};
    pbuf_copy_partial(packet, &destination, sizeof destination, offsetof(struct ip_hdr, dest));
    const struct netif *meant = tare_lwip_interface_of(&destination);
    if (!meant || meant == arrival ||
        (meant->output != output_ipv4 && arrival->output != output_ipv4)) {
        return 0;
    }
    pbuf_free(packet);
    return 1;
}

static err_t start_tunnel(struct netif *interface) {
    interface->name[0] = 't';
    interface->name[1] = 'n';
    interface->output = output_ipv4;
#if LWIP_IPV6
    interface->output_ip6 = output_ipv6;
#endif
    interface->mtu = ((lwip_tunnel *)interface->state)->mtu;
    interface->flags = NETIF_FLAG_LINK_UP;
    return ERR_OK;
}

tare_status tare_lwip_tunnel_open(tare_loop *loop, struct netif *interface,
                                  const tare_network *address, uint32_t mtu,
                                  tare_endpoint **inside) {
    static const tare_endpoint_operations operations = {
        .receive = receive, .send = send_packet, .close = close_tunnel};
    if (address->address.family != TARE_IPV4 || address->bits > 32 || mtu < 576 ||
        mtu > UINT16_MAX) {
        return TARE_ERROR_ARGUMENT;
    }
    lwip_tunnel *self = tare_lwip_take_slot(tare_lwip_of(loop));
    if (!self) {
        return TARE_ERROR_EXHAUSTED;
    }
    ip4_addr_t own, mask = {address->bits ? lwip_htonl(UINT32_MAX << (32 - address->bits)) : 0};
    memcpy(&own, address->address.bytes, 4);
    self->endpoint = (tare_endpoint){&operations, NULL, address->address};
    self->mtu = (u16_t)mtu;
    self->interface = interface;
    self->queue.port = tare_lwip_of(loop);
    if (!netif_add(interface, &own, &mask, IP4_ADDR_ANY4, self, start_tunnel, ip_input)) {
        tare_quota_give(&self->queue.port->slots, self);
        return TARE_ERROR_EXHAUSTED;
    }
    netif_set_up(interface);
    *inside = &self->endpoint;
    return TARE_OK;
}

#endif
