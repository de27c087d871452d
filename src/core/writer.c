#include <string.h>
#include <tare/writer.h>

void tare_writer_fail(tare_writer *writer, tare_status status) {
    if (writer->status == TARE_OK && status != TARE_OK) {
        writer->status = status;
        writer->capacity = writer->size;
    }
}

void tare_write_bytes(tare_writer *writer, tare_slice bytes) {
    uint8_t *space = tare_write_space(writer, bytes.size);
    if (space && bytes.size) {
        memmove(space, bytes.data, bytes.size);
    }
}

void tare_write_text(tare_writer *writer, const char *string) {
    tare_write_bytes(writer, tare_text(string));
}

void tare_write_u8(tare_writer *writer, uint8_t value) {
    uint8_t *space = tare_write_space(writer, 1);
    if (space) {
        *space = value;
    }
}

static uint8_t *integer_space(tare_writer *writer, uint32_t value, size_t width) {
    if (width < 4 && value >> (8 * width)) {
        tare_writer_fail(writer, TARE_ERROR_RANGE);
    }
    return tare_write_space(writer, width);
}

void tare_write_be(tare_writer *writer, uint32_t value, size_t width) {
    uint8_t *space = integer_space(writer, value, width);
    for (size_t i = width; space && i > 0; i--, value >>= 8) {
        space[i - 1] = (uint8_t)value;
    }
}

void tare_write_le(tare_writer *writer, uint32_t value, size_t width) {
    uint8_t *space = integer_space(writer, value, width);
    for (size_t i = 0; space && i < width; i++, value >>= 8) {
        space[i] = (uint8_t)value;
    }
}

void tare_write_be64(tare_writer *writer, uint64_t value) {
    tare_write_be(writer, (uint32_t)(value >> 32), 4);
    tare_write_be(writer, (uint32_t)value, 4);
}

void tare_write_le64(tare_writer *writer, uint64_t value) {
    tare_write_le(writer, (uint32_t)value, 4);
    tare_write_le(writer, (uint32_t)(value >> 32), 4);
}

size_t tare_write_open(tare_writer *writer, size_t width) {
    tare_write_be(writer, 0, width);
    return writer->size;
}

void tare_write_close(tare_writer *writer, size_t mark, size_t width) {
    if (writer->status == TARE_OK) {
        tare_writer prefix = tare_writer_of(writer->data + (mark - width), width);
        tare_write_be(&prefix, (uint32_t)(writer->size - mark), width);
        tare_writer_fail(writer, prefix.status);
    }
}

void tare_write_prefixed(tare_writer *writer, tare_slice bytes, size_t width) {
    tare_write_be(writer, (uint32_t)bytes.size, width);
    tare_write_bytes(writer, bytes);
}
