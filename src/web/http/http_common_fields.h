/* The reply fields that a build for speed encodes from a table. */
#ifndef TARE_HTTP_COMMON_FIELDS_H
#define TARE_HTTP_COMMON_FIELDS_H

#include <tare/bytes.h>

/* So many come first in the table, and have a constant value. None of those is a secret, and
 * together they fill under a quarter of HPACK's dynamic table. */
#define TARE_HTTP_CONSTANT_FIELDS 12U

typedef struct tare_http_common_field {
    const char *start; /* The whole line, or all before a value that varies. */
    uint8_t start_size, name_size;
    /* Static entries with the name, or zero. QPACK's has the value too if `qpack_is_whole`. */
    uint8_t hpack, qpack;
    bool qpack_is_whole;
} tare_http_common_field;

extern const tare_http_common_field tare_http_common_fields[];

/* The entry for a field line without its end, or NULL. Only the usual spelling is known. */
const tare_http_common_field *tare_http_find_common_field(tare_slice line);

static inline tare_slice tare_http_common_value(const tare_http_common_field *field,
                                                tare_slice line) {
    return tare_slice_after(line, field->name_size + 2U);
}

#endif
