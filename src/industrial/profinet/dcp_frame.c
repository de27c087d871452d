/* DCP's header and blocks, and the rules for names and addresses. */
#include "dcp_device.h"

#include "../../core/endian.h"

tare_status tare_dcp_parse(tare_slice data, tare_dcp_frame *frame) {
    tare_reader reader = tare_reader_of(data);
    uint32_t head = tare_read_be(&reader, 4);
    frame->id = (uint16_t)(head >> 16);
    frame->service = (uint8_t)(head >> 8);
    frame->type = (uint8_t)head;
    if (reader.status == TARE_OK && (frame->id < FRAME_HELLO || frame->id > FRAME_IDENTIFIED)) {
        return TARE_ERROR_FOREIGN;
    }
    frame->xid = tare_read_be(&reader, 4);
    frame->delay = (uint16_t)tare_read_be(&reader, 2);
    frame->blocks = tare_read_prefixed(&reader, 2);
    return reader.status;
}

tare_status tare_dcp_next_block(tare_dcp_frame *frame, tare_dcp_block *block) {
    tare_reader reader = tare_reader_of(frame->blocks);
    bool asks = frame->type == TARE_DCP_REQUEST;
    if (!frame->blocks.size) {
        return TARE_END;
    }
    *block = (tare_dcp_block){.option = (uint16_t)tare_read_be(&reader, 2)};
    if (asks && frame->service == TARE_DCP_GET) {
        frame->blocks = reader.rest;
        return reader.status;
    }
    tare_reader value = tare_reader_of(tare_read_prefixed(&reader, 2));
    /* Some senders leave out the last block's padding. */
    frame->blocks = tare_slice_after(reader.rest, value.rest.size % 2);
    if (asks ? frame->service != TARE_DCP_IDENTIFY : block->option != TARE_DCP_RESULT) {
        block->qualifier = (uint16_t)tare_read_be(&value, 2);
    }
    block->value = value.rest;
    return reader.status == TARE_OK ? value.status : reader.status;
}

static bool is_digit(uint8_t byte) {
    return byte >= '0' && byte <= '9';
}

static bool is_number(tare_slice text, size_t least, size_t most) {
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i])) {
            return false;
        }
    }
    return text.size >= least && text.size <= most;
}

static bool is_label(tare_slice label) {
    for (size_t i = 0; i < label.size; i++) {
        uint8_t byte = label.data[i];
        if (byte == '-' ? i == 0 || i + 1 == label.size
                        : !is_digit(byte) && (byte < 'a' || byte > 'z')) {
            return false;
        }
    }
    return label.size >= 1 && label.size <= 63;
}

/* port-xyz and port-xyz-abcde begin the names of ports. */
static bool is_port(tare_slice label) {
    return tare_slice_equal(tare_slice_split(&label, '-'), TARE_TEXT("port")) &&
           is_number(tare_slice_split(&label, '-'), 3, 3) &&
           (!label.size || is_number(label, 5, 5));
}

bool tare_dcp_is_name(tare_slice name) {
    size_t labels = 0;
    size_t numbers = 0;
    if (name.size > TARE_DCP_NAME_LIMIT || (name.size && name.data[name.size - 1] == '.')) {
        return false;
    }
    for (; name.size; labels++) {
        tare_slice label = tare_slice_split(&name, '.');
        if (!is_label(label) || (!labels && is_port(label))) {
            return false;
        }
        numbers += is_number(label, 1, 3);
    }
    return labels != 4 || numbers != 4;
}

/* A gateway of zero, or of the address itself, is none. */
bool tare_dcp_is_address(const tare_dcp_address *address) {
    uint32_t own = tare_load_be32(address->address);
    uint32_t hosts = ~tare_load_be32(address->mask);
    uint32_t gateway = tare_load_be32(address->gateway);
    uint8_t first = address->address[0];
    if (!own) {
        return hosts == UINT32_MAX && !gateway;
    }
    return first && first != 127 && first < 224 && hosts != UINT32_MAX && !(hosts & (hosts + 1)) &&
           (own & hosts) && (own & hosts) != hosts && (!gateway || !((own ^ gateway) & ~hosts));
}
