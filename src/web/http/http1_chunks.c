/* The lines between chunks (RFC 9112 section 7.1). Extensions are checked for control characters
 * and ignored. */
#include "http1_codec.h"
#include "http_scan.h"

/* Bounds the framing that a peer can send for each byte of data. */
#define LONGEST_LINE 256

enum { FIRST_DIGIT, DIGITS, SPACE, EXTENSION, LINE_FEED, DATA, DATA_LINE_FEED, LAST, BROKEN };

static unsigned after(tare_http1_chunks *chunks, uint8_t byte) {
    unsigned state = chunks->state;
    if (state <= DIGITS && tare_hex_digit(byte) < 16) {
        bool overflows = chunks->left >> 59 != 0;
        chunks->left = chunks->left << 4 | tare_hex_digit(byte);
        return overflows ? BROKEN : DIGITS;
    }
    if (state == DIGITS || state == SPACE) {
        return byte == ';'                       ? EXTENSION
               : byte == ' ' || byte == '\t'     ? SPACE
               : byte == '\r' && state == DIGITS ? LINE_FEED
                                                 : BROKEN;
    }
    if (state == EXTENSION) {
        return byte == '\r'                                ? LINE_FEED
               : tare_http_classes[byte] & TARE_HTTP_VALUE ? state
                                                           : BROKEN;
    }
    if (state == LINE_FEED && byte == '\n') {
        chunks->line_size = 0;
        return chunks->left ? DATA : LAST;
    }
    if (state == DATA && byte == '\r') {
        return DATA_LINE_FEED;
    }
    return state == DATA_LINE_FEED && byte == '\n' ? FIRST_DIGIT : BROKEN;
}

tare_status tare_http1_read_chunk_size(tare_http1_chunks *chunks, tare_slice *input) {
    for (;; *input = tare_slice_after(*input, 1)) {
        if (chunks->state >= LAST) {
            return chunks->state == LAST ? TARE_END : TARE_ERROR_SYNTAX;
        }
        if (chunks->state == DATA && chunks->left) {
            return TARE_OK;
        }
        if (input->size == 0) {
            return TARE_AGAIN;
        }
        bool too_long = ++chunks->line_size > LONGEST_LINE;
        chunks->state = (uint8_t)(too_long ? BROKEN : after(chunks, input->data[0]));
    }
}
