#include "../../core/endian.h"
#include <tare/iec104.h>
#include <tare/reader.h>

#define START 0x68
#define FIXED_START 0x10
#define SINGLE 0xe5
#define END 0x16

tare_status tare_iec104_next(tare_slice *input, tare_iec104_frame *frame) {
    const uint8_t *bytes = input->data;
    if (input->size < 2) {
        return input->size && bytes[0] != START ? TARE_ERROR_PROTOCOL : TARE_AGAIN;
    }
    size_t size = 2U + bytes[1];
    if (bytes[0] != START || size < 6 || size > 255) {
        return TARE_ERROR_PROTOCOL;
    }
    if (input->size < size) {
        return TARE_AGAIN;
    }
    frame->format = bytes[2] & 1 ? (bytes[2] & 2 ? TARE_IEC104_U : TARE_IEC104_S) : TARE_IEC104_I;
    frame->function = bytes[2];
    frame->sent = (uint16_t)(tare_load_le16(bytes + 2) >> 1);
    frame->received = (uint16_t)(tare_load_le16(bytes + 4) >> 1);
    frame->asdu = tare_slice_of(bytes + 6, size - 6);
    *input = tare_slice_of(bytes + size, input->size - size);
    return (size > 6) == (frame->format == TARE_IEC104_I) ? TARE_OK : TARE_ERROR_PROTOCOL;
}

static uint8_t sum_of(tare_slice bytes) {
    unsigned sum = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        sum += bytes.data[i];
    }
    return (uint8_t)sum;
}

static void expect(tare_reader *reader, size_t byte, tare_status otherwise) {
    if (tare_read_u8(reader) != byte) {
        tare_reader_fail(reader, otherwise);
    }
}

tare_status tare_ft12_next(tare_slice *input, size_t address_size, tare_ft12_frame *frame) {
    tare_reader reader = tare_reader_of(*input);
    uint8_t start = tare_read_u8(&reader);
    size_t size = 1 + address_size;
    *frame = (tare_ft12_frame){.single = start == SINGLE};
    if (start == START) {
        size = tare_read_u8(&reader);
        expect(&reader, size, TARE_ERROR_PROTOCOL);
        expect(&reader, START, TARE_ERROR_PROTOCOL);
    }
    if ((start != START && start != FIXED_START && start != SINGLE) || size <= address_size) {
        tare_reader_fail(&reader, TARE_ERROR_PROTOCOL);
    }
    if (!frame->single) {
        tare_reader body = tare_reader_of(tare_read_bytes(&reader, size));
        expect(&reader, sum_of(body.rest), TARE_ERROR_CHECKSUM);
        expect(&reader, END, TARE_ERROR_PROTOCOL);
        frame->control = tare_read_u8(&body);
        frame->address = (uint16_t)(address_size ? tare_read_le(&body, address_size) : 0);
        frame->asdu = body.rest;
    }
    if (reader.status == TARE_ERROR_TRUNCATED) {
        return TARE_AGAIN;
    }
    *input = reader.status == TARE_OK ? reader.rest : tare_slice_after(*input, 1);
    return reader.status;
}

void tare_ft12_write(tare_writer *writer, size_t address_size, const tare_ft12_frame *frame) {
    tare_write_u8(writer, frame->single ? SINGLE : frame->asdu.size ? START : FIXED_START);
    if (frame->single) {
        return;
    }
    for (size_t i = 0; frame->asdu.size && i < 3; i++) {
        tare_write_be(writer, i < 2 ? (uint32_t)(1 + address_size + frame->asdu.size) : START, 1);
    }
    size_t start = writer->size;
    tare_write_u8(writer, frame->control);
    if (address_size) {
        tare_write_le(writer, frame->address, address_size);
    }
    tare_write_bytes(writer, frame->asdu);
    tare_write_u8(writer, sum_of(tare_slice_after(tare_written(writer), start)));
    tare_write_u8(writer, END);
}
