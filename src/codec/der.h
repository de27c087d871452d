/* The Distinguished Encoding Rules (X.690), with one-byte tags. Faults go to the cursor. */
#ifndef TARE_CODEC_DER_H
#define TARE_CODEC_DER_H

#include <tare/reader.h>
#include <tare/writer.h>

enum {
    TARE_DER_BOOLEAN = 0x01,
    TARE_DER_INTEGER = 0x02,
    TARE_DER_BIT_STRING = 0x03,
    TARE_DER_OCTET_STRING = 0x04,
    TARE_DER_NULL = 0x05,
    TARE_DER_OID = 0x06,
    TARE_DER_UTF8_STRING = 0x0c,
    TARE_DER_PRINTABLE_STRING = 0x13,
    TARE_DER_IA5_STRING = 0x16,
    TARE_DER_UTC_TIME = 0x17,
    TARE_DER_GENERALIZED_TIME = 0x18,
    TARE_DER_SEQUENCE = 0x30,
    TARE_DER_SET = 0x31,
    TARE_DER_IMPLICIT = 0x80, /* Add the number. */
    TARE_DER_EXPLICIT = 0xa0
};

static inline bool tare_der_next_is(const tare_reader *reader, unsigned tag) {
    return reader->rest.size && reader->rest.data[0] == tag;
}

/* The kinds of string whose bytes are UTF-8. */
static inline bool tare_der_is_text(uint8_t tag) {
    return tag == TARE_DER_UTF8_STRING || tag == TARE_DER_PRINTABLE_STRING ||
           tag == TARE_DER_IA5_STRING;
}

static inline void tare_der_require(tare_reader *reader, bool condition) {
    tare_reader_fail(reader, condition ? TARE_OK : TARE_ERROR_SYNTAX);
}

/* The content of the next value, whatever its tag. */
tare_slice tare_der_read_any(tare_reader *reader, uint8_t *tag);
tare_slice tare_der_read(tare_reader *reader, unsigned tag);
/* The same with its tag and length. */
tare_slice tare_der_read_whole(tare_reader *reader, unsigned tag);

/* A cursor on the next value's content. Leaving it passes on its failure, or left-over input. */
tare_reader tare_der_enter(tare_reader *reader, unsigned tag);
void tare_der_leave(tare_reader *reader, const tare_reader *inner);

/* An integer that is not negative, without the zero byte that may lead it. */
tare_slice tare_der_read_unsigned(tare_reader *reader);
/* A bit string of whole bytes. */
tare_slice tare_der_read_bits(tare_reader *reader);

/* Closing moves the content up if its length needs more than a byte. */
size_t tare_der_open(tare_writer *writer, unsigned tag);
void tare_der_close(tare_writer *writer, size_t mark);
void tare_der_write(tare_writer *writer, unsigned tag, tare_slice content);
/* A big-endian magnitude, in the fewest bytes. */
void tare_der_write_unsigned(tare_writer *writer, tare_slice magnitude);

/* ECDSA signatures, between r and s side by side and their SEQUENCE (RFC 3279 section 2.2.3). */
void tare_der_write_pair(tare_writer *writer, tare_slice pair);
TARE_MUST_USE tare_status tare_der_read_pair(tare_slice der, tare_span pair);

#endif
