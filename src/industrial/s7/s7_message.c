#include "../../core/endian.h"
#include "s7_wire.h"
#include <tare/iso_transport.h>

/* COTP's header of a DT that ends a message, and that message's first byte, as little-endian. */
#define WHOLE_S7_DATA (2U | TARE_ISO_DATA << 8 | 0x80U << 16 | (uint32_t)S7_PROTOCOL << 24)

/* The message is from `start` to `end`. A job's header at `start` must be readable. */
TARE_INLINE bool read_header(const uint8_t *bytes, size_t start, size_t end,
                             tare_s7_message *message) {
    uint8_t type = bytes[start + 1];
    bool is_ack = type >> 1 == TARE_S7_ACK >> 1;
    uint32_t sizes = tare_load_be32(bytes + start + 6);
    size_t parameters = start + (is_ack ? S7_ACK_HEADER : S7_JOB_HEADER);
    size_t data = parameters + (sizes >> 16);
    if (data + (sizes & 0xffff) > end) {
        return false;
    }
    message->type = type;
    message->reference = tare_load_be16(bytes + start + 4);
    message->error = is_ack ? tare_load_be16(bytes + start + S7_JOB_HEADER) : 0;
    message->parameters = tare_slice_of(bytes + parameters, sizes >> 16);
    message->data = tare_slice_of(bytes + data, sizes & 0xffff);
    return true;
}

tare_status tare_s7_parse(tare_slice pdu, tare_s7_message *message) {
    bool is_sound = pdu.size >= S7_JOB_HEADER && pdu.data[0] == S7_PROTOCOL &&
                    read_header(pdu.data, 0, pdu.size, message);
    return is_sound ? TARE_OK : TARE_ERROR_PROTOCOL;
}

tare_status tare_s7_next(tare_slice *input, tare_s7_message *message) {
    const uint8_t *bytes = input->data;
    size_t available = input->size;
    if (available < TARE_ISO_DATA_HEADER + S7_JOB_HEADER) {
        return TARE_ERROR_UNSUPPORTED;
    }
    size_t size = tare_load_be16(bytes + 2);
    if (bytes[0] != 3 || tare_load_le32(bytes + 4) != WHOLE_S7_DATA || size > available ||
        !read_header(bytes, TARE_ISO_DATA_HEADER, size, message)) {
        return TARE_ERROR_UNSUPPORTED;
    }
    *input = tare_slice_of(bytes + size, available - size);
    return TARE_OK;
}

tare_status tare_s7_next_pointer(tare_slice *parameters, tare_s7_pointer *pointer) {
    tare_reader reader = tare_reader_of(*parameters);
    bool is_known = tare_read_u8(&reader) == S7_SPECIFICATION;
    tare_reader body = tare_reader_of(tare_read_prefixed(&reader, 1));
    /* Each starts at an even offset. */
    *parameters = tare_slice_after(reader.rest, body.rest.size % 2);
    is_known = tare_read_u8(&body) == S7_ANY_SYNTAX && is_known;
    pointer->element_type = tare_read_u8(&body);
    pointer->count = (uint16_t)tare_read_be(&body, 2);
    pointer->block = (uint16_t)tare_read_be(&body, 2);
    pointer->area = tare_read_u8(&body);
    pointer->position = tare_read_be(&body, 3);
    if (!is_known || tare_reader_finish(&body) != TARE_OK) {
        tare_reader_fail(&reader, TARE_ERROR_UNSUPPORTED);
    }
    return reader.status;
}

/* An item that failed has no bytes, whatever its length says. */
tare_status tare_s7_next_data(tare_slice *data, uint8_t *code, tare_slice *bytes) {
    tare_reader reader = tare_reader_of(*data);
    *code = tare_read_u8(&reader);
    uint8_t kind = tare_read_u8(&reader);
    size_t size = tare_read_be(&reader, 2);
    if (*code && *code != TARE_S7_SUCCESS) {
        size = 0;
    } else if (kind >= S7_DATA_BIT && kind <= S7_DATA_INTEGER) {
        size = (size + 7) / 8;
    }
    *bytes = tare_read_bytes(&reader, size);
    *data = tare_slice_after(reader.rest, size % 2);
    return reader.status;
}

const char *tare_s7_error_text(int error) {
    switch (error) {
    case 0x01:
        return "hardware fault";
    case 0x03:
        return "access is not allowed";
    case 0x05:
        return "the address is out of range, or the block is optimized";
    case 0x06:
        return "the data type is not supported";
    case 0x07:
        return "the data type is inconsistent";
    case 0x0a:
        return "the block or area does not exist";
    case 0x8104:
        return "the service is not allowed; permit PUT/GET access in the CPU";
    case 0x8500:
        return "the PDU size is wrong";
    default:
        return "unknown error";
    }
}
