/** @file
 * The checked cursor that parsers read with.
 *
 * The first failure sticks: later reads give zero or an empty view, so a parser reads a whole
 * structure and looks at `status` once.
 * @ingroup core
 */
#ifndef TARE_READER_H
#define TARE_READER_H

#include <tare/bytes.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_reader {
    tare_slice rest;    /**< Not read yet. Empty after a failure. */
    tare_status status; /**< The first failure, or `TARE_OK`. */
} tare_reader;

static inline tare_reader tare_reader_of(tare_slice input) {
    tare_reader reader = {input, TARE_OK};
    return reader;
}

/** Records `status` unless it is `TARE_OK` or a failure is recorded already. */
void tare_reader_fail(tare_reader *reader, tare_status status);

/** The reader's status, or `TARE_ERROR_SYNTAX` if input is left over. */
TARE_MUST_USE tare_status tare_reader_finish(const tare_reader *reader);

/** Reading past the end fails with `TARE_ERROR_TRUNCATED`. */
tare_slice tare_read_bytes(tare_reader *reader, size_t size);
uint8_t tare_read_u8(tare_reader *reader);

/** An unsigned integer of `width` bytes, 1 to 4, big-endian or little-endian. */
uint32_t tare_read_be(tare_reader *reader, size_t width);
uint32_t tare_read_le(tare_reader *reader, size_t width);
uint64_t tare_read_be64(tare_reader *reader);
uint64_t tare_read_le64(tare_reader *reader);

/** Bytes that follow their own big-endian length of `width` bytes. */
tare_slice tare_read_prefixed(tare_reader *reader, size_t width);

/** Takes `text` if the input continues with it. Never fails the reader. */
bool tare_read_if(tare_reader *reader, tare_slice text);

/** Takes `text`, or fails with `TARE_ERROR_SYNTAX`. */
void tare_read_expect(tare_reader *reader, tare_slice text);

/** One or more decimal digits. Fails with `TARE_ERROR_SYNTAX` on none and with
 * `TARE_ERROR_RANGE` above `maximum`. */
uint64_t tare_read_decimal(tare_reader *reader, uint64_t maximum);

TARE_END_DECLARATIONS
#endif
