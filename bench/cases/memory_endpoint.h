/* An endpoint that keeps the last datagram that it sent, and may pass it to another. */
#ifndef MEMORY_ENDPOINT_H
#define MEMORY_ENDPOINT_H

#include "memory_port.h"

typedef struct memory_endpoint {
    tare_endpoint endpoint;
    struct memory_endpoint *other;
    tare_slice unread;
    size_t sent_size;
    uint8_t sent[1472];
} memory_endpoint;

static inline tare_status memory_receive(tare_endpoint *endpoint, tare_span buffer,
                                         tare_datagram *datagram) {
    memory_endpoint *self = TARE_CONTAINER(endpoint, memory_endpoint, endpoint);
    if (self->unread.size == 0) {
        return TARE_AGAIN;
    }
    memcpy(buffer.data, self->unread.data, self->unread.size);
    *datagram = (tare_datagram){.data = {buffer.data, self->unread.size},
                                .peer = {{10, 0, 0, 1}, 0, 5684, TARE_IPV4}};
    self->unread.size = 0;
    return TARE_OK;
}

static inline void memory_deliver(memory_endpoint *self, tare_slice data) {
    self->unread = data;
    tare_task_wake(self->endpoint.owner);
}

static inline tare_status memory_send(tare_endpoint *endpoint, const tare_datagram *datagram) {
    memory_endpoint *self = TARE_CONTAINER(endpoint, memory_endpoint, endpoint);
    self->sent_size = datagram->data.size;
    memcpy(self->sent, datagram->data.data, self->sent_size);
    if (self->other) {
        memory_deliver(self->other, tare_slice_of(self->sent, self->sent_size));
    }
    return TARE_OK;
}

static inline void memory_endpoint_init(memory_endpoint *self, memory_endpoint *other) {
    static const tare_endpoint_operations operations = {.receive = memory_receive,
                                                        .send = memory_send};
    self->endpoint.operations = &operations;
    self->other = other;
}

#endif
