/* The syntax of HTTP/1.1 (RFC 9112). Each reader takes bytes off `*input`, split anywhere, and
 * returns TARE_AGAIN once it has taken all without reaching its end. Lines end in CRLF alone. */
#ifndef TARE_HTTP1_CODEC_H
#define TARE_HTTP1_CODEC_H

#include "http_head.h"

/* Zero is its start. */
typedef struct tare_http1_lines {
    uint8_t state, name_size;
    bool kept;
    uint8_t name[TARE_HTTP_LONGEST_NAME + 1]; /* Only for a name that is split. */
} tare_http1_lines;

/* Field lines and the empty one after them. Fails with TARE_ERROR_SYNTAX. */
TARE_MUST_USE tare_status tare_http1_read_lines(tare_http1_lines *lines, tare_http_fields *fields,
                                                tare_slice *input);

struct tare_http_parser {
    tare_http_head head;
    uint32_t allowance; /* The bytes that the head may still take. */
    uint8_t state, matched;
    tare_http1_lines lines;
};

void tare_http1_parser_init(tare_http_parser *parser, tare_span store, const tare_http_kept *kept,
                            uint32_t limit);

/* Zero is its start. */
typedef struct tare_http1_chunks {
    uint64_t left; /* Of the current chunk. Subtract the data that is taken. */
    uint16_t line_size;
    uint8_t state;
} tare_http1_chunks;

/* Takes framing only. Returns TARE_OK when `left` bytes of data follow, and TARE_END when the
 * trailer section does. Fails with TARE_ERROR_SYNTAX. */
TARE_MUST_USE tare_status tare_http1_read_chunk_size(tare_http1_chunks *chunks, tare_slice *input);

/* Empty for a code that has none. */
tare_slice tare_http_reason(unsigned code);

/* tare_http_write_field for Content-Type, whose name needs no check. */
void tare_http_write_type(tare_writer *writer, tare_slice type);

#endif
