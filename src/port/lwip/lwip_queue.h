/* Packets that wait for a task, in the order of their coming. */
#ifndef TARE_PORT_LWIP_QUEUE_H
#define TARE_PORT_LWIP_QUEUE_H

#include "lwip_port.h"
#ifdef TARE_HAS_LWIP

#define TARE_LWIP_QUEUE 12

typedef struct tare_lwip_queue {
    tare_lwip *port;
    struct pbuf *packets[TARE_LWIP_QUEUE];
    uint8_t first, count;
} tare_lwip_queue;

/* Takes over the packet. NULL stands for one that found no room. */
static inline bool tare_lwip_enqueue(tare_lwip_queue *queue, struct pbuf *packet,
                                     tare_task *owner) {
    if (packet) {
        queue->packets[(queue->first + queue->count++) % TARE_LWIP_QUEUE] = packet;
        tare_task_wake(owner);
    } else {
        queue->port->input.refusals++;
    }
    return packet != NULL;
}

/* Copies the oldest packet out and frees it. */
static inline tare_status tare_lwip_dequeue(tare_lwip_queue *queue, tare_span buffer,
                                            tare_slice *bytes) {
    if (!queue->count) {
        return TARE_AGAIN;
    }
    struct pbuf *packet = queue->packets[queue->first];
    bool fits = packet->tot_len <= buffer.size;
    queue->first = (uint8_t)((queue->first + 1) % TARE_LWIP_QUEUE);
    queue->count--;
    *bytes = tare_slice_of(buffer.data,
                           fits ? pbuf_copy_partial(packet, buffer.data, packet->tot_len, 0) : 0);
    pbuf_free(packet);
    return fits ? TARE_OK : TARE_ERROR_SPACE;
}

static inline void tare_lwip_empty_queue(tare_lwip_queue *queue) {
    for (; queue->count; queue->count--) {
        pbuf_free(queue->packets[(queue->first + queue->count - 1) % TARE_LWIP_QUEUE]);
    }
}

#endif
#endif
