#include "iso_link.h"

#include <string.h>

/* RFC 1006 section 5. */
#define DEFAULT_TPDU_SIZE 65531
#define DT_HEADER 3

tare_status tare_iso_receive(tare_iso_link *link, tare_iso_tpdu *tpdu) {
    tare_writer *input = &link->input;
    for (;;) {
        tare_slice held = tare_slice_after(tare_written(input), link->joined);
        tare_status status = tare_iso_next(&held, tpdu);
        if (status == TARE_AGAIN) {
            size_t wanted = link->joined + tare_iso_packet_size(held);
            status = wanted > input->capacity ? TARE_ERROR_LIMIT
                                              : tare_stream_read(link->stream, input, wanted);
        } else if (status == TARE_OK && tpdu->type == TARE_ISO_DATA &&
                   (link->joined || !tpdu->last)) {
            memmove(input->data + link->joined, tpdu->data.data, tpdu->data.size);
            input->size = link->joined += tpdu->data.size;
            tpdu->data = tare_written(input);
            if (tpdu->last) {
                break;
            }
        } else if (status == TARE_OK) {
            break;
        }
        if (status != TARE_OK) {
            return status;
        }
    }
    input->size = link->joined = 0;
    return TARE_OK;
}

tare_status tare_iso_flush(tare_iso_link *link) {
    size_t most = (link->tpdu_size ? link->tpdu_size : DEFAULT_TPDU_SIZE) - (size_t)DT_HEADER;
    tare_status status;
    while ((status = tare_stream_write(link->stream, &link->unsent)) == TARE_OK &&
           link->message.size) {
        /* Each header takes the place of bytes that have gone. */
        tare_span rest = link->message;
        size_t size = rest.size < most ? rest.size : most;
        tare_writer packet =
            tare_writer_of(rest.data - TARE_ISO_DATA_HEADER, TARE_ISO_DATA_HEADER + size);
        tare_iso_write(&packet, &(tare_iso_tpdu){.type = TARE_ISO_DATA,
                                                 .last = size == rest.size,
                                                 .data = {rest.data, size}});
        link->unsent = tare_written(&packet);
        link->message = tare_span_of(rest.data + size, rest.size - size);
    }
    return status;
}
