#include "../../core/compiler.h"
#include "../../core/endian.h"
#include <tare/dnp3.h>

#define HEADER_SIZE 10
#define BLOCK_SIZE 16

static const uint16_t crc_table[256] = {
#include "dnp3_crc.inc"
};

/* Copies as it goes. */
static uint16_t crc_of(const uint8_t *bytes, size_t size, uint8_t *copy) {
    unsigned crc = 0;
    for (size_t i = 0; i < size; i++) {
        crc = crc >> 8 ^ crc_table[(crc ^ (copy[i] = bytes[i])) & 0xff];
    }
    return (uint16_t)~crc;
}

tare_status tare_dnp3_next(tare_slice *input, tare_dnp3_frame *frame) {
    const uint8_t *bytes = input->data;
    bool begins = (input->size < 1 || bytes[0] == 0x05) && (input->size < 2 || bytes[1] == 0x64);
    if (begins && input->size < HEADER_SIZE) {
        return TARE_AGAIN;
    }
    if (!begins || crc_of(bytes, 8, frame->data) != tare_load_le16(bytes + 8) || bytes[2] < 5) {
        tare_slice rest = tare_slice_after(*input, 1);
        *input = tare_slice_after(rest, tare_slice_find(rest, 0x05));
        return begins ? TARE_ERROR_CHECKSUM : TARE_ERROR_PROTOCOL;
    }
    size_t size = bytes[2] - 5U;
    size_t whole = HEADER_SIZE + size + (size + BLOCK_SIZE - 1) / BLOCK_SIZE * 2;
    if (input->size < whole) {
        return TARE_AGAIN;
    }
    *input = tare_slice_of(bytes + whole, input->size - whole);
    frame->control = bytes[3];
    frame->size = (uint8_t)size;
    frame->destination = tare_load_le16(bytes + 4);
    frame->source = tare_load_le16(bytes + 6);
    bytes += HEADER_SIZE;
    for (size_t at = 0; at < size; at += BLOCK_SIZE, bytes += BLOCK_SIZE + 2) {
        size_t block = tare_min(size - at, BLOCK_SIZE);
        if (crc_of(bytes, block, frame->data + at) != tare_load_le16(bytes + block)) {
            /* If the frame was cut, the next begins within this block. */
            tare_slice rest = tare_slice_of(bytes, (size_t)(input->data - bytes) + input->size);
            *input = tare_slice_after(rest, tare_slice_find(rest, 0x05));
            return TARE_ERROR_CHECKSUM;
        }
        if (block < BLOCK_SIZE) {
            break;
        }
    }
    return TARE_OK;
}

static void write_block(tare_writer *writer, const uint8_t *bytes, size_t size) {
    uint8_t *space = tare_write_space(writer, size);
    tare_write_le(writer, space ? crc_of(bytes, size, space) : 0, 2);
}

void tare_dnp3_write(tare_writer *writer, const tare_dnp3_frame *frame) {
    uint8_t bytes[8] = {0x05, 0x64};
    tare_writer header = tare_writer_of(bytes + 2, sizeof bytes - 2);
    tare_write_le(&header, 5U + frame->size, 1);
    tare_write_u8(&header, frame->control);
    tare_write_le(&header, frame->destination, 2);
    tare_write_le(&header, frame->source, 2);
    tare_writer_fail(writer, header.status);
    write_block(writer, bytes, sizeof bytes);
    for (size_t at = 0; at < frame->size && writer->status == TARE_OK; at += BLOCK_SIZE) {
        write_block(writer, frame->data + at, tare_min(frame->size - at, BLOCK_SIZE));
    }
}
