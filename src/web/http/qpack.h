/* QPACK (RFC 9204) with no dynamic table, so no stream ever waits for another. As in hpack.h, names
 * and values come and go in pieces. */
#ifndef TARE_QPACK_H
#define TARE_QPACK_H

#include "hpack.h"
#include "http_common_fields.h"

#define TARE_QPACK_STATIC_ENTRIES 99U

/* Entries of the static table. */
enum {
    TARE_QPACK_CONTENT_LENGTH = 4,
    TARE_QPACK_DATE = 6,
    TARE_QPACK_STATUS_200 = 25,
    TARE_QPACK_CONTENT_TYPE = 44,
    TARE_QPACK_STATUS_100 = 63
};

extern const char tare_qpack_static_text[];
extern const uint16_t tare_qpack_static_offsets[2 * TARE_QPACK_STATIC_ENTRIES + 1];

/* Zero it for each section. */
typedef struct tare_qpack_decoder {
    uint64_t bits;
    uint32_t number;
    uint8_t state, first, shift, bit_count;
    bool continues, in_value, huffman;
} tare_qpack_decoder;

/* As `tare_hpack_next`. */
TARE_MUST_USE tare_status tare_qpack_next(tare_qpack_decoder *decoder, tare_slice *input,
                                          tare_hpack_piece *piece);

/* Whether the section may end here. */
bool tare_qpack_is_whole(const tare_qpack_decoder *decoder);

/* A field whose name is in the static table. */
void tare_qpack_write_known(tare_writer *writer, size_t index, tare_slice value);

/* Writes as much of a field as fits, from its byte `done` on. Returns the size of the whole. */
size_t tare_qpack_write_field(tare_writer *writer, tare_slice name, tare_slice value, size_t done);

/* The same for a line that `field` is the entry of. */
size_t tare_qpack_write_common(tare_writer *writer, const tare_http_common_field *field,
                               tare_slice line, size_t done);

#endif
