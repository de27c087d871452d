/* The store of kept fields, which every HTTP version feeds: a name, its value in pieces, an end. */
#ifndef TARE_HTTP_FIELDS_H
#define TARE_HTTP_FIELDS_H

#include <tare/http_message.h>

/* Longer names are never kept. */
#define TARE_HTTP_LONGEST_NAME 64

/* The fields that are always kept, by the length of their names. */
enum {
    TARE_FIELD_HOST,
    TARE_FIELD_RANGE,
    TARE_FIELD_COOKIE,
    TARE_FIELD_EXPECT,
    TARE_FIELD_ORIGIN,
    TARE_FIELD_UPGRADE,
    TARE_FIELD_IF_MATCH,
    TARE_FIELD_IF_RANGE,
    TARE_FIELD_CONNECTION,
    TARE_FIELD_CONTENT_TYPE,
    TARE_FIELD_AUTHORIZATION,
    TARE_FIELD_CONTENT_RANGE,
    TARE_FIELD_IF_NONE_MATCH,
    TARE_FIELD_CONTENT_LENGTH,
    TARE_FIELD_ACCEPT_ENCODING,
    TARE_FIELD_CONTENT_ENCODING,
    TARE_FIELD_IF_MODIFIED_SINCE,
    TARE_FIELD_TRANSFER_ENCODING,
    TARE_FIELD_IF_UNMODIFIED_SINCE,
    TARE_FIELD_REQUEST_METHOD,
    TARE_FIELD_REQUEST_HEADERS,
    TARE_FIELD_OTHER
};

/* Records follow each other in `store` from `first` to `end`: a tag, the value's size in two bytes,
 * the name unless the tag stands for it, and the value. A failure of `store` means that they did
 * not fit. */
typedef struct tare_http_fields {
    tare_writer store;
    const tare_http_kept *kept;
    uint32_t seen, repeated; /* A bit for each of the fields above. */
    uint16_t first, end;
    uint16_t record, value, pair; /* Where the open record, its value and its last cookie start. */
    uint8_t mode;
    bool trailers;
} tare_http_fields;

/* `kept` is not NULL. `memory` is at most 65,535 bytes. */
void tare_http_fields_init(tare_http_fields *fields, tare_span memory, const tare_http_kept *kept);

/* `name` is a token. Returns whether the field is kept; only then do the other two follow.
 * The pieces hold no control characters, and the value no leading space. */
bool tare_http_field_begin(tare_http_fields *fields, tare_slice name);
void tare_http_field_append(tare_http_fields *fields, tare_slice piece);
void tare_http_field_end(tare_http_fields *fields);

/* All three for a whole field, whose value may still have space around it. */
void tare_http_field_put(tare_http_fields *fields, tare_slice name, tare_slice value);

static inline bool tare_http_has(const tare_http_fields *fields, unsigned field) {
    return fields->seen >> field & 1;
}

/* Empty if it is absent. The store has not failed. */
tare_slice tare_http_field(const tare_http_fields *fields, unsigned field);

TARE_MUST_USE tare_status tare_http_field_named(const tare_http_fields *fields, tare_slice name,
                                                tare_slice *value);

bool tare_http_keeps_cookie(const tare_http_kept *kept, tare_slice name);

#endif
