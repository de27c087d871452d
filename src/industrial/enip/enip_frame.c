/* The encapsulation header, and the common packet format after it. */
#include "enip_wire.h"

#include "../../core/endian.h"
#include <string.h>

tare_status tare_enip_next(tare_slice *input, tare_enip_frame *frame) {
    const uint8_t *header = input->data;
    if (input->size < ENIP_HEADER || input->size - ENIP_HEADER < tare_load_le16(header + 2)) {
        return TARE_AGAIN;
    }
    frame->command = tare_load_le16(header);
    frame->session = tare_load_le32(header + 4);
    frame->status = tare_load_le32(header + 8);
    memcpy(frame->context, header + 12, sizeof frame->context);
    frame->options = tare_load_le32(header + 20);
    frame->data = tare_slice_of(header + ENIP_HEADER, tare_load_le16(header + 2));
    *input = tare_slice_after(*input, ENIP_HEADER + frame->data.size);
    return TARE_OK;
}

void tare_enip_seal(uint8_t *bytes, size_t size, const tare_enip_frame *frame) {
    tare_store_le16(bytes, frame->command);
    tare_store_le16(bytes + 2, (uint16_t)(size - ENIP_HEADER));
    tare_store_le32(bytes + 4, frame->session);
    tare_store_le32(bytes + 8, frame->status);
    memcpy(bytes + 12, frame->context, sizeof frame->context);
    tare_store_le32(bytes + 20, 0);
}

tare_status tare_enip_receive(tare_stream *stream, tare_writer *frame) {
    tare_status status =
        frame->size < ENIP_HEADER ? tare_stream_read(stream, frame, ENIP_HEADER) : TARE_OK;
    if (status != TARE_OK) {
        return status;
    }
    size_t size = ENIP_HEADER + (size_t)tare_load_le16(frame->data + 2);
    return size > ENIP_FRAME ? TARE_ERROR_LIMIT : tare_stream_read(stream, frame, size);
}

static uint32_t read_item(tare_reader *list, tare_reader *content) {
    uint32_t head = tare_read_le(list, 4);
    *content = tare_reader_of(tare_read_bytes(list, head >> 16));
    return head & UINT16_MAX;
}

/* Items after the first two, such as socket addresses, are passed over. */
static tare_status read_pair(tare_reader *list, bool cyclic, tare_enip_items *items) {
    tare_reader address;
    tare_reader data;
    uint32_t count = tare_read_le(list, 2);
    uint32_t address_type = read_item(list, &address);
    uint32_t data_type = read_item(list, &data);
    *items =
        (tare_enip_items){.connected = address_type == (cyclic ? ITEM_SEQUENCED : ITEM_CONNECTION)};
    if (items->connected) {
        items->connection = tare_read_le(&address, 4);
        items->sequence = cyclic ? tare_read_le(&address, 4) : tare_read_le(&data, 2);
    }
    items->message = data.rest;
    return list->status == TARE_OK && count >= 2 && tare_reader_finish(&address) == TARE_OK &&
                   data.status == TARE_OK &&
                   (items->connected ? data_type == ITEM_CONNECTED
                                     : !cyclic && !address_type && data_type == ITEM_UNCONNECTED)
               ? TARE_OK
               : TARE_ERROR_PROTOCOL;
}

tare_status tare_enip_parse_items(tare_slice data, tare_enip_items *items) {
    /* The interface handle and the timeout mean nothing to CIP. */
    tare_reader list = tare_reader_of(tare_slice_after(data, 6));
    return read_pair(&list, false, items);
}

tare_status tare_enip_parse_io(tare_slice datagram, tare_enip_items *items) {
    tare_reader list = tare_reader_of(datagram);
    return read_pair(&list, true, items);
}

void tare_enip_write_items(tare_writer *writer, const tare_enip_items *items) {
    tare_write_le64(writer, (uint64_t)2 << 48);
    if (items->connected) {
        tare_write_le(writer, 4U << 16 | ITEM_CONNECTION, 4);
        tare_write_le(writer, items->connection, 4);
        tare_write_le(writer, (uint32_t)(2 + items->message.size) << 16 | ITEM_CONNECTED, 4);
        tare_write_le(writer, items->sequence, 2);
    } else {
        tare_write_le(writer, 0, 4);
        tare_write_le(writer, (uint32_t)items->message.size << 16 | ITEM_UNCONNECTED, 4);
    }
}

tare_status tare_enip_parse_identity(tare_slice data, tare_enip_identity *identity) {
    tare_reader reader = tare_reader_of(data);
    identity->vendor = (uint16_t)tare_read_le(&reader, 2);
    identity->device_type = (uint16_t)tare_read_le(&reader, 2);
    identity->product_code = (uint16_t)tare_read_le(&reader, 2);
    identity->major = tare_read_u8(&reader);
    identity->minor = tare_read_u8(&reader);
    identity->status = (uint16_t)tare_read_le(&reader, 2);
    identity->serial = tare_read_le(&reader, 4);
    identity->name = tare_read_prefixed(&reader, 1);
    return reader.status == TARE_OK ? TARE_OK : TARE_ERROR_PROTOCOL;
}

tare_status tare_enip_parse_listing(tare_slice data, tare_enip_identity *identity,
                                    tare_address *address) {
    tare_reader list = tare_reader_of(data);
    tare_reader item;
    if (!tare_read_le(&list, 2) || read_item(&list, &item) != ITEM_IDENTITY) {
        return TARE_ERROR_PROTOCOL;
    }
    /* The version, then a sockaddr_in in network order. */
    tare_read_bytes(&item, 4);
    *address = (tare_address){.port = (uint16_t)tare_read_be(&item, 2), .family = TARE_IPV4};
    tare_store_be32(address->bytes, tare_read_be(&item, 4));
    tare_read_bytes(&item, 8);
    return tare_enip_parse_identity(item.rest, identity);
}
