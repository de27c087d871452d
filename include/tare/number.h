/** @file
 * Numbers as text, without printf, locale or heap. Floating-point results are exact.
 * @ingroup core
 */
#ifndef TARE_NUMBER_H
#define TARE_NUMBER_H

#include <tare/reader.h>
#include <tare/writer.h>

TARE_BEGIN_DECLARATIONS

/** Values below 2^32 use no 64-bit division. */
void tare_write_decimal(tare_writer *writer, uint64_t value);
void tare_write_signed(tare_writer *writer, int64_t value);

/** Lower case, padded with zeros to at least `digits`. */
void tare_write_hex_number(tare_writer *writer, uint64_t value, size_t digits);

/** The same bytes as the f conversion of printf, with `decimals` as its precision. */
void tare_write_fixed(tare_writer *writer, double value, size_t decimals);

/** The fewest digits that read back as `value`, laid out as JavaScript does: `0.1`, `1e+21`,
 * `5e-324`. Also `-0`, `inf`, `-inf` and `nan`. At most 25 bytes. */
void tare_write_double(tare_writer *writer, double value);
void tare_write_float(tare_writer *writer, float value);

/** An optional minus and digits. Fails as `tare_read_decimal` does. */
int64_t tare_read_signed(tare_reader *reader, int64_t minimum, int64_t maximum);

/** A decimal number with optional sign, fraction and exponent, of any length, rounded to nearest.
 * Fails with `TARE_ERROR_SYNTAX`, or with `TARE_ERROR_RANGE` beyond the largest double. */
double tare_read_double(tare_reader *reader);

TARE_END_DECLARATIONS
#endif
