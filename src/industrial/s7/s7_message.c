#include "../../core/endian.h"
#include "s7_wire.h"

tare_status tare_s7_parse(tare_slice pdu, tare_s7_message *message) {
    const uint8_t *bytes = pdu.data;
    if (pdu.size < S7_JOB_HEADER || bytes[0] != S7_PROTOCOL) {
        return TARE_ERROR_PROTOCOL;
    }
    unsigned type = bytes[1];
    size_t parameters = tare_load_be16(bytes + 6);
    size_t data = tare_load_be16(bytes + 8);
    size_t header = type >> 1 == TARE_S7_ACK >> 1 ? S7_ACK_HEADER : S7_JOB_HEADER;
    if (header + parameters + data > pdu.size) {
        return TARE_ERROR_PROTOCOL;
    }
    message->type = (uint8_t)type;
    message->reference = tare_load_be16(bytes + 4);
    message->error = header == S7_ACK_HEADER ? tare_load_be16(bytes + S7_JOB_HEADER) : 0;
    message->parameters = tare_slice_of(bytes + header, parameters);
    message->data = tare_slice_of(bytes + header + parameters, data);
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
