/** @file
 * The checked cursor that encoders write with.
 *
 * The first failure sticks and later writes do nothing, so an encoder writes a whole structure
 * and looks at `status` once. A write that does not fit fails with `TARE_ERROR_SPACE`.
 * @ingroup core
 */
#ifndef TARE_WRITER_H
#define TARE_WRITER_H

#include <tare/bytes.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_writer {
    uint8_t *data;
    size_t size;        /**< Written so far. */
    size_t capacity;    /**< Drops to `size` on a failure. */
    tare_status status; /**< The first failure, or `TARE_OK`. */
} tare_writer;

static inline tare_writer tare_writer_of(void *data, size_t capacity) {
    tare_writer writer = {(uint8_t *)data, 0, capacity, TARE_OK};
    return writer;
}

static inline tare_slice tare_written(const tare_writer *writer) {
    return tare_slice_of(writer->data, writer->size);
}

/** Records `status` unless it is `TARE_OK` or a failure is recorded already. */
void tare_writer_fail(tare_writer *writer, tare_status status);

/** Counts `size` bytes as written and returns them to be filled, or NULL if they do not fit. */
static inline uint8_t *tare_write_space(tare_writer *writer, size_t size) {
    if (size > writer->capacity - writer->size || !writer->data) {
        tare_writer_fail(writer, size ? TARE_ERROR_SPACE : TARE_OK);
        return NULL;
    }
    writer->size += size;
    return writer->data + (writer->size - size);
}

/** `bytes` may overlap the writer's memory. */
void tare_write_bytes(tare_writer *writer, tare_slice bytes);
void tare_write_text(tare_writer *writer, const char *string);
void tare_write_u8(tare_writer *writer, uint8_t value);

/** An unsigned integer of `width` bytes, 1 to 4. A wider value fails with `TARE_ERROR_RANGE`. */
void tare_write_be(tare_writer *writer, uint32_t value, size_t width);
void tare_write_le(tare_writer *writer, uint32_t value, size_t width);
void tare_write_be64(tare_writer *writer, uint64_t value);
void tare_write_le64(tare_writer *writer, uint64_t value);

/** Leaves room for a big-endian length of `width` bytes. Hand the result and the same `width` to
 * `tare_write_close`, which fills in the number of bytes written in between. */
size_t tare_write_open(tare_writer *writer, size_t width);
void tare_write_close(tare_writer *writer, size_t mark, size_t width);

/** `bytes` after their own big-endian length of `width` bytes. */
void tare_write_prefixed(tare_writer *writer, tare_slice bytes, size_t width);

TARE_END_DECLARATIONS
#endif
