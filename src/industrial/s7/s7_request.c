/* Fits a call's items into requests, and matches the replies to them. */
#include "../../core/compiler.h"
#include "s7_wire.h"
#include <string.h>

enum { DATA_HEADER = 4, SPLIT_UNIT = 8, SETUP_SIZE = 8, UNKNOWN_ERROR = 0xffff };

/* What one request holds: whole items, or else a part of one. */
typedef struct batch {
    tare_s7_item *items;
    size_t count;
    size_t skipped, first_size; /* Of the first item. */
    size_t data_size;           /* With headers and padding. */
} batch;

static size_t size_in(const batch *part, size_t i) {
    return i ? part->items[i].range.size : part->first_size;
}

static batch next_batch(const tare_s7_call *call, size_t pdu_size) {
    batch part = {call->items + call->done, 0, call->bytes_done, 0, 0};
    bool writes = call->function == TARE_S7_WRITE;
    size_t most = pdu_size - 2 - DATA_HEADER -
                  (writes ? S7_JOB_HEADER + S7_POINTER_SIZE : (size_t)S7_ACK_HEADER);
    part.first_size = part.items->range.size - part.skipped;
    size_t limit = tare_min(call->count - call->done, S7_MOST_ITEMS);
    if (part.first_size > most) {
        part.first_size = most / SPLIT_UNIT * SPLIT_UNIT;
        limit = 1;
    }
    for (; part.count < limit; part.count++) {
        size_t data =
            part.data_size + part.data_size % 2 + DATA_HEADER + size_in(&part, part.count);
        size_t request = S7_JOB_HEADER + 2 + (part.count + 1) * S7_POINTER_SIZE;
        if (writes ? request + data > pdu_size
                   : request > pdu_size || S7_ACK_HEADER + 2 + data > pdu_size) {
            break;
        }
        part.data_size = data;
    }
    return part;
}

static void write_header(tare_writer *pdu, uint16_t reference, size_t parameters, size_t data) {
    tare_write_be(pdu, (uint32_t)S7_PROTOCOL << 24 | TARE_S7_JOB << 16, 4);
    tare_write_be(pdu, reference, 2);
    tare_write_be(pdu, (uint32_t)parameters, 2);
    tare_write_be(pdu, (uint32_t)data, 2);
}

/* One job at a time, each way. */
void tare_s7_write_setup(tare_writer *pdu, uint16_t reference, uint16_t pdu_size) {
    write_header(pdu, reference, SETUP_SIZE, 0);
    tare_write_bytes(pdu, TARE_TEXT("\xf0\0\0\1\0\1"));
    tare_write_be(pdu, pdu_size, 2);
}

uint16_t tare_s7_read_setup(const tare_s7_message *reply) {
    tare_reader reader = tare_reader_of(reply->parameters);
    bool is_setup = tare_read_u8(&reader) == TARE_S7_SETUP;
    tare_read_bytes(&reader, 5);
    return (uint16_t)(is_setup ? tare_read_be(&reader, 2) : 0);
}

static void write_pointer(tare_writer *pdu, const tare_s7_range *range, size_t skipped,
                          size_t size) {
    const uint8_t start[] = {S7_SPECIFICATION, S7_POINTER_SIZE - 2, S7_ANY_SYNTAX,
                             range->is_bit ? S7_ELEMENT_BIT : S7_ELEMENT_BYTE};
    tare_write_bytes(pdu, tare_slice_of(start, sizeof start));
    tare_write_be(pdu, (uint32_t)size, 2);
    tare_write_be(pdu, range->area == TARE_S7_DATA_BLOCK ? range->block : 0, 2);
    tare_write_u8(pdu, range->area);
    tare_write_be(pdu, (range->start + (uint32_t)skipped) * 8 + (range->is_bit ? range->bit : 0),
                  3);
}

void tare_s7_write_request(tare_writer *pdu, uint16_t reference, const tare_s7_call *call,
                           size_t pdu_size) {
    batch part = next_batch(call, pdu_size);
    bool writes = call->function == TARE_S7_WRITE;
    write_header(pdu, reference, 2 + part.count * S7_POINTER_SIZE, writes ? part.data_size : 0);
    tare_write_u8(pdu, call->function);
    tare_write_u8(pdu, (uint8_t)part.count);
    for (size_t i = 0; i < part.count; i++) {
        write_pointer(pdu, &part.items[i].range, i ? 0 : part.skipped, size_in(&part, i));
    }
    for (size_t i = 0; writes && i < part.count; i++) {
        const tare_s7_item *item = &part.items[i];
        size_t size = size_in(&part, i);
        tare_write_be(pdu, item->range.is_bit ? S7_DATA_BIT : S7_DATA_BYTES, 2);
        tare_write_be(pdu, item->range.is_bit ? 1 : (uint32_t)size * 8, 2);
        tare_write_bytes(pdu, tare_slice_of(item->data + (i ? 0 : part.skipped), size));
        if (size % 2 && i + 1 < part.count) {
            tare_write_u8(pdu, 0);
        }
    }
}

/* Takes one item's answer off `*data`. That of a write is only its code. */
static bool take_item(tare_slice *data, bool writes, tare_span into, uint16_t *error) {
    uint8_t code = data->size ? data->data[0] : 0;
    tare_slice bytes;
    if (!data->size || (!writes && tare_s7_next_data(data, &code, &bytes) != TARE_OK)) {
        return false;
    }
    if (code != TARE_S7_SUCCESS) {
        *error = code ? code : UNKNOWN_ERROR;
    } else if (!writes) {
        if (bytes.size != into.size) {
            return false;
        }
        memcpy(into.data, bytes.data, into.size);
    }
    *data = tare_slice_after(*data, writes);
    return true;
}

tare_status tare_s7_take_reply(const tare_s7_message *reply, tare_s7_call *call, size_t pdu_size,
                               uint32_t *refused) {
    batch part = next_batch(call, pdu_size);
    const uint8_t expected[] = {call->function, (uint8_t)part.count};
    tare_slice data = reply->data;
    if (!reply->error && !tare_slice_equal(reply->parameters, tare_slice_of(expected, 2))) {
        return TARE_ERROR_PROTOCOL;
    }
    for (size_t i = 0; i < part.count; i++) {
        tare_s7_item *item = &part.items[i];
        tare_span into = tare_span_of(item->data + call->bytes_done, size_in(&part, i));
        item->error = reply->error;
        if (!item->error &&
            !take_item(&data, call->function == TARE_S7_WRITE, into, &item->error)) {
            return TARE_ERROR_PROTOCOL;
        }
        call->was_refused |= item->error != 0;
        *refused += item->error != 0;
        call->bytes_done = (uint16_t)(call->bytes_done + into.size);
        if (item->error || call->bytes_done == item->range.size) {
            call->bytes_done = 0;
            call->done++;
        }
    }
    return TARE_OK;
}
