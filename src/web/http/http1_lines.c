/* Field lines. A line that is whole in the input passes through all of its states in one go. */
#include "http1_codec.h"
#include "http_scan.h"

enum { NAME, SPACE, VALUE, LINE_FEED, LAST_LINE_FEED };

TARE_INLINE void advance(tare_slice *input, size_t size) {
    input->data += size;
    input->size -= size;
}

TARE_NOINLINE static tare_slice gather_name(tare_http1_lines *lines, tare_slice piece) {
    tare_writer name = {lines->name, lines->name_size, sizeof lines->name, TARE_OK};
    tare_write_bytes(&name, tare_slice_first(piece, name.capacity - name.size));
    lines->name_size = (uint8_t)name.size;
    return tare_written(&name);
}

/* Space before the colon, or at the start of a line (folding), is refused: sections 5.1, 5.2. */
TARE_INLINE tare_status read_lines(tare_http1_lines *lines, tare_http_fields *fields,
                                   tare_slice *rest, unsigned *state) {
    while (rest->size) {
        if (*state == NAME) {
            tare_slice name = tare_slice_of(rest->data, tare_http_scan_name(*rest));
            advance(rest, name.size);
            if (TARE_UNLIKELY(lines->name_size || rest->size == 0)) {
                name = gather_name(lines, name);
                if (rest->size == 0) {
                    break;
                }
                lines->name_size = 0;
            }
            if (rest->data[0] != (name.size ? ':' : '\r')) {
                return TARE_ERROR_SYNTAX;
            }
            advance(rest, 1);
            if (name.size == 0) {
                *state = LAST_LINE_FEED;
                continue;
            }
            lines->kept = tare_http_field_begin(fields, name);
            *state = lines->kept ? SPACE : VALUE;
        }
        if (*state == SPACE) {
            while (rest->size && (rest->data[0] == ' ' || rest->data[0] == '\t')) {
                advance(rest, 1);
            }
            if (rest->size == 0) {
                break;
            }
            *state = VALUE;
        }
        if (*state == VALUE) {
            size_t size = tare_http_scan_value(*rest);
            if (lines->kept) {
                tare_http_field_append(fields, tare_slice_of(rest->data, size));
            }
            advance(rest, size);
            if (rest->size == 0) {
                break;
            }
            if (rest->data[0] != '\r') {
                return TARE_ERROR_SYNTAX;
            }
            if (lines->kept) {
                tare_http_field_end(fields);
            }
            advance(rest, 1);
            *state = LINE_FEED;
            if (rest->size == 0) {
                break;
            }
        }
        if (rest->data[0] != '\n') {
            return TARE_ERROR_SYNTAX;
        }
        advance(rest, 1);
        bool last = *state == LAST_LINE_FEED;
        *state = NAME;
        if (last) {
            return TARE_OK;
        }
    }
    return TARE_AGAIN;
}

tare_status tare_http1_read_lines(tare_http1_lines *lines, tare_http_fields *fields,
                                  tare_slice *input) {
    /* Copies that the compiler can keep in registers. */
    tare_slice rest = *input;
    unsigned state = lines->state;
    tare_status status = read_lines(lines, fields, &rest, &state);
    lines->state = (uint8_t)state;
    *input = rest;
    return status;
}
