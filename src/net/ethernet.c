#include "ethernet_frame.h"

#include <string.h>
#include <tare/reader.h>

/* What a frame counts for in the work budget, beyond its bytes. */
#define FRAME_COST 256

tare_status tare_ethernet_parse(tare_slice bytes, tare_ethernet_frame *frame) {
    tare_reader reader = tare_reader_of(bytes);
    tare_slice addresses = tare_read_bytes(&reader, 12);
    *frame = (tare_ethernet_frame){.type = (uint16_t)tare_read_be(&reader, 2)};
    if (frame->type == TARE_ETHERNET_TAG) {
        tare_ethernet_set_tag(frame, (uint16_t)tare_read_be(&reader, 2));
        frame->type = (uint16_t)tare_read_be(&reader, 2);
    }
    if (reader.status == TARE_OK) {
        memcpy(frame->destination, addresses.data, 6);
        memcpy(frame->source, addresses.data + 6, 6);
        frame->data = reader.rest;
    }
    return reader.status;
}

void tare_ethernet_write(tare_writer *writer, const tare_ethernet_frame *frame) {
    static const uint8_t padding[TARE_ETHERNET_SHORTEST] = {0};
    size_t start = writer->size;
    tare_write_bytes(writer, tare_slice_of(frame->destination, 6));
    tare_write_bytes(writer, tare_slice_of(frame->source, 6));
    if (frame->tagged) {
        tare_writer_fail(writer, frame->vlan > 0xfff ? TARE_ERROR_RANGE : TARE_OK);
        tare_write_be(writer, TARE_ETHERNET_TAG, 2);
        tare_write_be(writer, (uint32_t)frame->priority << 13 | frame->vlan, 2);
    }
    tare_write_be(writer, frame->type, 2);
    tare_write_bytes(writer, frame->data);
    tare_write_bytes(
        writer, tare_slice_after(tare_slice_of(padding, sizeof padding), writer->size - start));
}

bool tare_ethernet_hears(const tare_ethernet *link, const tare_ethernet_frame *frame) {
    return frame->type == link->type &&
           (frame->destination[0] & 1 || !memcmp(frame->destination, link->address, 6));
}

tare_status tare_ethernet_receive(tare_ethernet *link, tare_span buffer,
                                  tare_ethernet_frame *frame) {
    while (!link->owner || !tare_task_yields(link->owner)) {
        tare_status status = link->operations->receive(link, buffer, frame);
        if (link->owner && status != TARE_AGAIN) {
            tare_task_spend(link->owner, FRAME_COST + (status == TARE_OK ? frame->data.size : 0));
        }
        if (status != TARE_OK || tare_ethernet_hears(link, frame)) {
            return status;
        }
    }
    return TARE_AGAIN;
}

tare_status tare_ethernet_send(tare_ethernet *link, const tare_ethernet_frame *frame) {
    if (frame->data.size > TARE_ETHERNET_PAYLOAD_LIMIT) {
        return TARE_ERROR_LIMIT;
    }
    tare_ethernet_frame own = *frame;
    memcpy(own.source, link->address, 6);
    own.type = link->type;
    if (link->owner) {
        tare_task_spend(link->owner, FRAME_COST + frame->data.size);
    }
    return (link->operations->send)(link, &own);
}
