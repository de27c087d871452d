#include "endian.h"
#include <string.h>
#include <tare/writer.h>

void tare_writer_fail(tare_writer *writer, tare_status status) {
    if (writer->status == TARE_OK && status != TARE_OK) {
        writer->status = status;
        writer->capacity = writer->size;
    }
}

/* From the start, so `to` must not lie within what is copied. The last word may overlap others. */
TARE_INLINE void copy_short(uint8_t *to, const uint8_t *from, size_t size) {
#if !defined(__riscv) && !defined(__XTENSA__) /* These load a word byte by byte. */
    if (size >= 4) {
        uint32_t last = tare_load_le32(from + size - 4);
        for (size_t at = 0; at + 4 < size; at += 4) {
            tare_store_le32(to + at, tare_barrier32(tare_load_le32(from + at)));
        }
        tare_store_le32(to + size - 4, last);
        return;
    }
#endif
    for (const uint8_t *end = from + size; from != end;) {
        *to++ = (uint8_t)tare_barrier32(*from++);
    }
}

void tare_write_bytes(tare_writer *writer, tare_slice bytes) {
    uint8_t *space = tare_write_space(writer, bytes.size);
    if (!space || !bytes.size) {
        return;
    }
    if (TARE_SHORT_LOOPS && bytes.size <= 32 &&
        (uintptr_t)space - (uintptr_t)bytes.data >= bytes.size) {
        copy_short(space, bytes.data, bytes.size);
    } else {
        memmove(space, bytes.data, bytes.size);
    }
}

void tare_write_text(tare_writer *writer, const char *string) {
    if (TARE_SHORT_LOOPS && string && writer->data && writer->capacity - writer->size >= 16 &&
        (uintptr_t)string - (uintptr_t)writer->data >= writer->capacity) {
        uint8_t *to = writer->data + writer->size;
        for (size_t at = 0; at < 16; at++) {
            if (!string[at]) {
                writer->size += at;
                return;
            }
            to[at] = (uint8_t)string[at];
        }
    }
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
