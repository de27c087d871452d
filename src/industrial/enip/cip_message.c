/* The requests and replies of the message router. */
#include "enip_wire.h"

#include "../../core/compiler.h"

/* The low two bits of a logical segment say whether its number has 8, 16 or 32 bits. */
enum { SEGMENT_CLASS = 0x20, SEGMENT_INSTANCE = 0x24, SEGMENT_ATTRIBUTE = 0x30 };

static uint32_t read_segment(tare_reader *path, unsigned kind, unsigned formats) {
    unsigned format = path->rest.size ? path->rest.data[0] - kind : formats;
    if (format >= formats) {
        return 0;
    }
    tare_read_bytes(path, format ? 2 : 1);
    return tare_read_le(path, (size_t)1 << format);
}

bool tare_cip_read_path(tare_reader *path, tare_cip_request *request) {
    request->class_id = (uint16_t)read_segment(path, SEGMENT_CLASS, 2);
    request->instance = read_segment(path, SEGMENT_INSTANCE, 3);
    request->attribute = (uint16_t)read_segment(path, SEGMENT_ATTRIBUTE, 2);
    return tare_reader_finish(path) == TARE_OK;
}

tare_status tare_cip_parse_request(tare_slice message, tare_cip_request *request) {
    tare_reader reader = tare_reader_of(message);
    request->service = tare_read_u8(&reader);
    size_t words = tare_read_u8(&reader);
    tare_reader path = tare_reader_of(tare_read_bytes(&reader, 2 * words));
    bool known = tare_cip_read_path(&path, request);
    request->data = reader.rest;
    return reader.status != TARE_OK || (request->service & CIP_REPLY) ? TARE_ERROR_PROTOCOL
           : known                                                    ? TARE_OK
                                                                      : TARE_ERROR_UNSUPPORTED;
}

tare_status tare_cip_parse_reply(tare_slice message, tare_cip_reply *reply) {
    tare_reader reader = tare_reader_of(message);
    uint32_t head = tare_read_be(&reader, 4);
    tare_reader more = tare_reader_of(tare_read_bytes(&reader, 2 * (size_t)(head & 0xff)));
    *reply = (tare_cip_reply){(uint8_t)(head >> 24 & 0x7f), (uint8_t)(head >> 8),
                              (uint16_t)tare_read_le(&more, 2), reader.rest};
    return reader.status == TARE_OK && (head >> 24 & CIP_REPLY) ? TARE_OK : TARE_ERROR_PROTOCOL;
}

static void write_segment(tare_writer *writer, unsigned kind, uint32_t number) {
    unsigned format = number > UINT16_MAX ? 2 : number > UINT8_MAX;
    tare_write_le(writer, kind + format, format ? 2 : 1);
    tare_write_le(writer, number, (size_t)1 << format);
}

void tare_cip_write_request(tare_writer *writer, const tare_cip_request *request) {
    uint8_t bytes[14];
    tare_writer path = tare_writer_of(bytes, sizeof bytes);
    write_segment(&path, SEGMENT_CLASS, request->class_id);
    write_segment(&path, SEGMENT_INSTANCE, request->instance);
    if (request->attribute) {
        write_segment(&path, SEGMENT_ATTRIBUTE, request->attribute);
    }
    tare_writer_fail(writer, request->service & CIP_REPLY ? TARE_ERROR_RANGE : TARE_OK);
    tare_write_u8(writer, request->service);
    tare_write_u8(writer, (uint8_t)(path.size / 2));
    tare_write_bytes(writer, tare_written(&path));
    tare_write_bytes(writer, request->data);
}

tare_status tare_cip_parse_part(tare_slice data, size_t index, tare_slice *message) {
    tare_reader reader = tare_reader_of(data);
    size_t count = tare_read_le(&reader, 2);
    if (index >= count) {
        return reader.status == TARE_OK ? TARE_END : TARE_ERROR_PROTOCOL;
    }
    tare_read_bytes(&reader, 2 * index);
    size_t start = tare_read_le(&reader, 2);
    size_t end = index + 1 < count ? tare_read_le(&reader, 2) : data.size;
    *message = tare_slice_after(tare_slice_first(data, end), start);
    return reader.status == TARE_OK && start >= 2 + 2 * count && start < end && end <= data.size
               ? TARE_OK
               : TARE_ERROR_PROTOCOL;
}

const char *tare_cip_status_text(int status) {
    static const char *const texts[] = {[0] = "success",
                                        [1] = "connection failure",
                                        [2] = "resource unavailable",
                                        [3] = "invalid parameter value",
                                        [4] = "path segment error",
                                        [5] = "no such object",
                                        [6] = "partial transfer",
                                        [7] = "connection lost",
                                        [8] = "service not supported",
                                        [9] = "invalid attribute value",
                                        [0x0a] = "attribute list error",
                                        [0x0b] = "already in that state",
                                        [0x0c] = "object state conflict",
                                        [0x0d] = "object already exists",
                                        [0x0e] = "attribute not settable",
                                        [0x0f] = "privilege violation",
                                        [0x10] = "device state conflict",
                                        [0x11] = "reply too large",
                                        [0x13] = "not enough data",
                                        [0x14] = "attribute not supported",
                                        [0x15] = "too much data",
                                        [0x16] = "object does not exist",
                                        [0x19] = "store operation failure",
                                        [0x1e] = "embedded service error",
                                        [0x1f] = "vendor-specific error",
                                        [0x20] = "invalid parameter",
                                        [0x26] = "path size invalid"};
    return (size_t)status < TARE_COUNT(texts) && texts[status] ? texts[status] : "another error";
}
