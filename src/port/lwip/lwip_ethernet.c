/* A frame that waits is copied to lwIP's memory, so that it keeps no pbuf from the driver. */
#include "lwip_queue.h"
#if defined(TARE_HAS_LWIP) && LWIP_ETHERNET

#include "../../net/ethernet_frame.h"
#include <tare/lwip_ethernet.h>

typedef struct lwip_link {
    tare_ethernet link;
    struct netif *interface;
    tare_lwip_queue queue;
} lwip_link;

_Static_assert(sizeof(lwip_link) <= TARE_LWIP_SLOT_SIZE, "a link fits in a slot");

static lwip_link *self_of(tare_ethernet *link) {
    return TARE_CONTAINER(link, lwip_link, link);
}

void tare_lwip_ethernet_offer(tare_ethernet *link, const struct pbuf *frame) {
    tare_lwip_queue *queue = &self_of(link)->queue;
    uint8_t header[18];
    tare_ethernet_frame parsed;
    size_t size = pbuf_copy_partial(frame, header, sizeof header, ETH_PAD_SIZE);
    if (tare_ethernet_parse(tare_slice_of(header, size), &parsed) != TARE_OK ||
        !tare_ethernet_hears(link, &parsed)) {
        return;
    }
    size_t most = tare_min(TARE_DEFAULT(queue->port->config.datagrams, 4), TARE_LWIP_QUEUE);
    struct pbuf *copy = queue->count < most
                            ? pbuf_alloc(PBUF_RAW, (u16_t)(frame->tot_len - ETH_PAD_SIZE), PBUF_RAM)
                            : NULL;
    if (copy) {
        pbuf_copy_partial(frame, copy->payload, copy->len, ETH_PAD_SIZE);
    }
    tare_lwip_enqueue(queue, copy, link->owner);
}

static tare_status receive(tare_ethernet *link, tare_span buffer, tare_ethernet_frame *frame) {
    tare_slice bytes;
    tare_status status = tare_lwip_dequeue(&self_of(link)->queue, buffer, &bytes);
    return status == TARE_OK ? tare_ethernet_parse(bytes, frame) : status;
}

static tare_status send_frame(tare_ethernet *link, const tare_ethernet_frame *frame) {
    struct netif *interface = self_of(link)->interface;
    size_t size = tare_ethernet_size(frame);
    struct pbuf *packet = pbuf_alloc(PBUF_RAW_TX, (u16_t)(ETH_PAD_SIZE + size), PBUF_RAM);
    if (!packet) {
        return TARE_ERROR_EXHAUSTED;
    }
    tare_writer whole = tare_writer_of((uint8_t *)packet->payload + ETH_PAD_SIZE, size);
    tare_ethernet_write(&whole, frame);
    if (whole.status == TARE_OK) {
        whole.status = tare_lwip_error(interface->linkoutput(interface, packet));
    }
    pbuf_free(packet);
    return whole.status;
}

static void close_link(tare_ethernet *link) {
    lwip_link *self = self_of(link);
    tare_lwip_empty_queue(&self->queue);
    tare_quota_give(&self->queue.port->slots, self);
}

tare_status tare_lwip_ethernet_open(tare_loop *loop, struct netif *interface, uint16_t type,
                                    tare_ethernet **link) {
    static const tare_ethernet_operations operations = {receive, send_frame, close_link};
    if (interface->hwaddr_len != 6 || !interface->linkoutput) {
        return TARE_ERROR_FOREIGN;
    }
    lwip_link *self = tare_lwip_take_slot(tare_lwip_of(loop));
    if (!self) {
        return TARE_ERROR_EXHAUSTED;
    }
    self->link = (tare_ethernet){.operations = &operations, .type = type};
    memcpy(self->link.address, interface->hwaddr, 6);
    self->interface = interface;
    self->queue.port = tare_lwip_of(loop);
    *link = &self->link;
    return TARE_OK;
}

#endif
