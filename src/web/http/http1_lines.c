/* Field lines. Space before the colon, or at the start of a line (folding), is refused: RFC 9112
 * sections 5.1 and 5.2. */
#include "../../core/endian.h"
#include "http1_codec.h"
#include "http_scan.h"

#define CRLF 0x0d0a

enum { NAME, SPACE, VALUE, LINE_FEED, LAST_LINE_FEED };

/* Takes the good lines that are whole in the input, which is nearly all of them. */
static void read_whole_lines(tare_http_fields *fields, tare_slice *input) {
    tare_slice rest = *input;
    while (rest.size > 2) {
        size_t end = tare_http_scan_value(rest);
        size_t colon = tare_http_scan_name(rest);
        if (rest.size - end < 2 || tare_load_be16(rest.data + end) != CRLF ||
            rest.data[colon] != ':' || colon == 0) {
            break;
        }
        tare_http_field_put(fields, tare_slice_of(rest.data, colon),
                            tare_slice_of(rest.data + colon + 1, end - colon - 1));
        rest = tare_slice_of(rest.data + end + 2, rest.size - end - 2);
    }
    *input = rest;
}

/* Takes the run of bytes that the state allows. */
static size_t read_run(tare_http1_lines *lines, tare_http_fields *fields, tare_slice input) {
    if (lines->state == NAME) {
        size_t size = tare_http_scan(input, TARE_HTTP_TOKEN);
        size_t stored = tare_min(size, sizeof lines->name - lines->name_size);
        memcpy(lines->name + lines->name_size, input.data, stored);
        lines->name_size = (uint8_t)(lines->name_size + stored);
        return size;
    }
    size_t start = 0;
    while (lines->state == SPACE && start < input.size) {
        bool blank = input.data[start] == ' ' || input.data[start] == '\t';
        lines->state = blank ? SPACE : VALUE;
        start += blank;
    }
    if (lines->state != VALUE) {
        return start;
    }
    size_t end = tare_http_scan_value_from(input, start);
    if (lines->kept) {
        tare_http_field_append(fields, tare_slice_of(input.data + start, end - start));
    }
    return end;
}

/* Takes the byte that ends a run. */
static tare_status read_mark(tare_http1_lines *lines, tare_http_fields *fields, uint8_t byte) {
    unsigned state = lines->state;
    if (byte != (state >= LINE_FEED ? '\n' : state == NAME && lines->name_size ? ':' : '\r')) {
        return TARE_ERROR_SYNTAX;
    }
    if (byte == ':') {
        lines->kept = tare_http_field_begin(fields, tare_slice_of(lines->name, lines->name_size));
        lines->name_size = 0;
    } else if (state == VALUE && lines->kept) {
        tare_http_field_end(fields);
    }
    lines->state = byte == ':'     ? SPACE
                   : byte == '\n'  ? NAME
                   : state == NAME ? LAST_LINE_FEED
                                   : LINE_FEED;
    return state == LAST_LINE_FEED ? TARE_OK : TARE_AGAIN;
}

tare_status tare_http1_read_lines(tare_http1_lines *lines, tare_http_fields *fields,
                                  tare_slice *input) {
    tare_status status = TARE_AGAIN;
    while (status == TARE_AGAIN && input->size) {
        if (TARE_FAST_PATHS && lines->state == NAME && lines->name_size == 0) {
            read_whole_lines(fields, input);
            if (input->size >= 2 && tare_load_be16(input->data) == CRLF) {
                *input = tare_slice_after(*input, 2);
                return TARE_OK;
            }
        }
        size_t size = read_run(lines, fields, *input);
        if (size < input->size) {
            status = read_mark(lines, fields, input->data[size++]);
        }
        *input = tare_slice_after(*input, size);
    }
    return status;
}
