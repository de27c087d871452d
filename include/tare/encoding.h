/** @file
 * Base64, hex, UTF-8 and CRC-32. Errors are recorded in the writer.
 * @ingroup codec
 */
#ifndef TARE_ENCODING_H
#define TARE_ENCODING_H

#include <tare/writer.h>

TARE_BEGIN_DECLARATIONS

/** The length of `size` bytes in padded base64. */
#define TARE_BASE64_SIZE(size) (((size) + 2) / 3 * 4)

/** RFC 4648. The URL alphabet is written without padding. The time depends on lengths alone, so
 * these suit keys and passwords. */
void tare_base64_encode(tare_writer *writer, tare_slice bytes);
void tare_base64url_encode(tare_writer *writer, tare_slice bytes);

/** Padding is optional. White space, the other alphabet and set bits after the last byte fail with
 * `TARE_ERROR_SYNTAX` and leave zeros. `text` may start where the output does. */
void tare_base64_decode(tare_writer *writer, tare_slice text);
void tare_base64url_decode(tare_writer *writer, tare_slice text);

/** Writes lower case and reads either, also in constant time. */
void tare_hex_encode(tare_writer *writer, tare_slice bytes);
void tare_hex_decode(tare_writer *writer, tare_slice text);

/** The length of the UTF-8 character that starts `text`, or zero if it is malformed or cut. */
size_t tare_utf8_size(tare_slice text);

/** A surrogate or a value above 0x10ffff fails with `TARE_ERROR_ENCODING`. */
void tare_write_utf8(tare_writer *writer, uint32_t code_point);

/** The CRC-32 of zlib and Ethernet. Start with zero, and pass the result on with the next piece. */
uint32_t tare_crc32(uint32_t crc, tare_slice bytes);

TARE_END_DECLARATIONS
#endif
