#include "../../core/compiler.h"
#include "../../core/endian.h"
#include "bacnet_wire.h"

TARE_INLINE bool is_direct(unsigned function) {
    return function - BVLC_DISTRIBUTE <= BVLC_BROADCAST - BVLC_DISTRIBUTE;
}

/* A network's number, and an address after its length. */
static uint16_t read_station(tare_reader *reader, tare_slice *address) {
    uint16_t network = (uint16_t)tare_read_be(reader, 2);
    *address = tare_read_prefixed(reader, 1);
    tare_reader_fail(reader, network ? TARE_OK : TARE_ERROR_PROTOCOL);
    return network;
}

TARE_INLINE void clear_route(tare_bacnet_frame *frame) {
    frame->destination_network = frame->source_network = 0;
    frame->origin.data = NULL;
    frame->origin.size = 0;
    frame->destination.data = NULL;
    frame->destination.size = 0;
    frame->source.data = NULL;
    frame->source.size = 0;
}

TARE_NOINLINE static tare_status read_any(const uint8_t *bytes, size_t size,
                                          tare_bacnet_frame *frame) {
    if (size < 4 || bytes[0] != BVLC_TYPE || tare_load_be16(bytes + 2) != size) {
        return TARE_ERROR_PROTOCOL;
    }
    *frame = (tare_bacnet_frame){.function = bytes[1]};
    if (!is_direct(frame->function) && frame->function != BVLC_FORWARDED) {
        return TARE_OK;
    }
    tare_reader reader = tare_reader_of(tare_slice_of(bytes + 4, size - 4));
    frame->origin = tare_read_bytes(&reader, frame->function == BVLC_FORWARDED ? 6 : 0);
    bool good = tare_read_u8(&reader) == NPDU_VERSION;
    frame->control = tare_read_u8(&reader);
    if (frame->control & NPDU_DESTINATION) {
        frame->destination_network = read_station(&reader, &frame->destination);
    }
    if (frame->control & NPDU_SOURCE) {
        frame->source_network = read_station(&reader, &frame->source);
        good = good && frame->source.size && frame->source_network != BACNET_EVERY_NETWORK;
    }
    tare_read_bytes(&reader, frame->control & NPDU_DESTINATION ? 1 : 0);
    frame->payload = reader.rest;
    return good && reader.rest.size ? TARE_OK : TARE_ERROR_PROTOCOL;
}

/* The usual datagram has a message with no route. */
tare_status tare_bacnet_parse(tare_slice datagram, tare_bacnet_frame *frame) {
    const uint8_t *bytes = datagram.data;
    size_t size = datagram.size;
    if (!TARE_FAST_PATHS || size <= 6 || bytes[0] != BVLC_TYPE || !is_direct(bytes[1]) ||
        tare_load_be16(bytes + 2) != size ||
        (tare_load_le16(bytes + 4) & ((NPDU_DESTINATION | NPDU_SOURCE) << 8 | 0xff)) !=
            NPDU_VERSION) {
        return read_any(bytes, size, frame);
    }
    frame->function = bytes[1];
    frame->control = bytes[5];
    frame->payload = tare_slice_of(bytes + 6, size - 6);
    clear_route(frame);
    return TARE_OK;
}
