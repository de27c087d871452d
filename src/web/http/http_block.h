/* A request's block of fields as HTTP/2 and HTTP/3 read it, from the pieces that a decoder gives.
 */
#ifndef TARE_HTTP_BLOCK_H
#define TARE_HTTP_BLOCK_H

#include "hpack.h"
#include "http_fields.h"

typedef struct tare_http2_range {
    uint16_t start, size;
} tare_http2_range;

/* Starts the region of a stream that has yet to start. The store of its fields follows. */
typedef struct tare_http2_head {
    uint32_t seen, repeated;
    tare_http2_range method, path;
    uint16_t first, end, size, refusal;
} tare_http2_head;

/* The field block that is being read. */
typedef struct tare_http2_block {
    tare_http_fields fields;
    tare_http2_head head;
    tare_http2_range authority;
    uint32_t id; /* Zero between blocks. */
    uint32_t size, value_size;
    uint8_t kind, pseudo_seen, name_size, last_byte;
    bool trailers, ends_stream, regular_seen, malformed, cramped;
    uint8_t name[TARE_HTTP_LONGEST_NAME + 1];
} tare_http2_block;

static inline tare_slice tare_http_block_text(const uint8_t *store, tare_http2_range range) {
    return tare_slice_of(store + range.start, range.size);
}

/* RFC 9113 section 8.2.2: a field that only HTTP/1 allows. */
bool tare_http_is_connection_field(tare_slice name);

/* These set `malformed`, and are not called once it is set. */
void tare_http_block_read_name(tare_http2_block *block, tare_http_fields *fields,
                               const tare_hpack_piece *piece);
void tare_http_block_read_value(tare_http2_block *block, tare_http_fields *fields,
                                const tare_hpack_piece *piece);

/* The first ends every head, and the second judges one that fitted. */
void tare_http_block_end_pseudo(tare_http2_block *block);
bool tare_http_block_is_request(tare_http2_block *block, uint64_t *length);

#endif
