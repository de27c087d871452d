/** @file
 * The contract for whole messages that may be lost, repeated or reordered.
 *
 * As with streams, `TARE_AGAIN` changes nothing and the owner is woken later. No failure is final.
 * @ingroup net
 */
#ifndef TARE_DATAGRAM_H
#define TARE_DATAGRAM_H

#include <tare/address.h>
#include <tare/task.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_datagram {
    tare_slice data;
    tare_address peer;
    /** Where it arrived. On sending, the source address, or zero for the port to choose. So a
     * received datagram with new `data` is its own reply. */
    tare_address local;
    tare_time received;
} tare_datagram;

typedef struct tare_endpoint tare_endpoint;

typedef struct tare_endpoint_operations {
    tare_status (*receive)(tare_endpoint *endpoint, tare_span buffer, tare_datagram *datagram);
    tare_status (*send)(tare_endpoint *endpoint, const tare_datagram *datagram);
    void (*close)(tare_endpoint *endpoint);
    /** Optional. `TARE_ERROR_UNSUPPORTED` has the segments sent one by one. It is also the answer
     * to a `size` that this host would have to fragment. */
    tare_status (*send_segments)(tare_endpoint *endpoint, const tare_datagram *datagram,
                                 uint16_t size);
    /** Optional. */
    tare_status (*receive_batch)(tare_endpoint *endpoint, tare_span first, tare_datagram *datagrams,
                                 size_t *count);
} tare_endpoint_operations;

struct tare_endpoint {
    const tare_endpoint_operations *operations;
    tare_task *owner;
    tare_address address; /**< With the real port, if zero was asked for. */
};

/** Takes the next datagram into `buffer`. One that is too large is dropped, with
 * `TARE_ERROR_SPACE`. Call until `TARE_AGAIN`. */
TARE_MUST_USE static inline tare_status
tare_endpoint_receive(tare_endpoint *endpoint, tare_span buffer, tare_datagram *datagram) {
    return endpoint->operations->receive(endpoint, buffer, datagram);
}

/** Takes up to `*count` datagrams, in one call to the system where the port can, and says how many.
 * `first` is the first of that many equal buffers in a row. One that is too large may come empty.
 */
TARE_MUST_USE static inline tare_status tare_endpoint_receive_batch(tare_endpoint *endpoint,
                                                                    tare_span first,
                                                                    tare_datagram *datagrams,
                                                                    size_t *count) {
    if (endpoint->operations->receive_batch && *count > 1) {
        return endpoint->operations->receive_batch(endpoint, first, datagrams, count);
    }
    *count = 1;
    return tare_endpoint_receive(endpoint, first, datagrams);
}

/** Copies the datagram out. `TARE_OK` does not mean that it arrived. */
TARE_MUST_USE static inline tare_status tare_endpoint_send(tare_endpoint *endpoint,
                                                           const tare_datagram *datagram) {
    return (endpoint->operations->send)(endpoint, datagram);
}

/** Sends the data as datagrams of `size` bytes each, but for the last, and in one call to the
 * system where the port can. After a failure, some may have gone. */
TARE_MUST_USE static inline tare_status
tare_endpoint_send_segments(tare_endpoint *endpoint, const tare_datagram *datagram, uint16_t size) {
    if (endpoint->operations->send_segments && size && datagram->data.size > size) {
        tare_status status = endpoint->operations->send_segments(endpoint, datagram, size);
        if (status != TARE_ERROR_UNSUPPORTED) {
            return status;
        }
    }
    tare_status status = size ? TARE_OK : TARE_ERROR_ARGUMENT;
    tare_datagram segment = *datagram;
    for (size_t at = 0; status == TARE_OK && at < datagram->data.size; at += size) {
        segment.data = tare_slice_first(tare_slice_after(datagram->data, at), size);
        status = tare_endpoint_send(endpoint, &segment);
    }
    return status;
}

static inline void tare_endpoint_close(tare_endpoint *endpoint) {
    (endpoint->operations->close)(endpoint);
}

TARE_END_DECLARATIONS
#endif
