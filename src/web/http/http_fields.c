#include "http_fields.h"

#include "../../core/endian.h"
#include <string.h>

#define KNOWN 0x80U
#define RECORD_HEAD 3

enum { WHOLE, COOKIE_NAME, COOKIE_KEPT, COOKIE_SKIPPED };

static const char *const names[TARE_FIELD_OTHER] = {"host",
                                                    "range",
                                                    "cookie",
                                                    "expect",
                                                    "origin",
                                                    "upgrade",
                                                    "if-match",
                                                    "if-range",
                                                    "connection",
                                                    "content-type",
                                                    "authorization",
                                                    "content-range",
                                                    "if-none-match",
                                                    "content-length",
                                                    "accept-encoding",
                                                    "content-encoding",
                                                    "if-modified-since",
                                                    "transfer-encoding",
                                                    "if-unmodified-since",
                                                    "access-control-request-method",
                                                    "access-control-request-headers"};

/* The first of the names that are at least so long. */
static const uint8_t first_of_size[32] = {0,  0,  0,  0,  0,  1,  2,  5,  6,  8,  8,
                                          9,  9,  10, 13, 14, 15, 16, 18, 18, 19, 19,
                                          19, 19, 19, 19, 19, 19, 19, 19, 20, 21};

/* Setting bit 5 turns no other token character into a letter or a dash. Names have four bytes or
 * more, and are compared a word at a time from the end. */
TARE_INLINE_FOR_SPEED bool same_word(const uint8_t *name, const char *known, size_t at) {
    return (tare_load_le32(name + at) | 0x20202020U) == tare_load_le32((const uint8_t *)known + at);
}

TARE_INLINE_FOR_SPEED unsigned identify(tare_slice name) {
    if (name.size >= sizeof first_of_size - 1) {
        return TARE_FIELD_OTHER;
    }
    for (size_t i = first_of_size[name.size]; i < first_of_size[name.size + 1]; i++) {
        for (size_t at = name.size - 4; same_word(name.data, names[i], at); at = (at - 1) / 4 * 4) {
            if (at == 0) {
                return (unsigned)i;
            }
        }
    }
    return TARE_FIELD_OTHER;
}

static bool is_everything(const char *list) {
    return list && list[0] == '*' && list[1] == '\0';
}

static bool is_listed(const tare_http_kept *kept, tare_slice name) {
    return kept->headers &&
           (is_everything(kept->headers) || tare_list_has(tare_text(kept->headers), name));
}

bool tare_http_keeps_cookie(const tare_http_kept *kept, tare_slice name) {
    return is_everything(kept->cookies) || tare_list_has(tare_text(kept->cookies), name);
}

TARE_INLINE_FOR_SPEED bool is_kept(const tare_http_fields *fields, unsigned field,
                                   tare_slice name) {
    if (field == TARE_FIELD_OTHER || fields->trailers) {
        return fields->kept->headers && is_listed(fields->kept, name);
    }
    return field != TARE_FIELD_COOKIE || fields->kept->cookies || is_listed(fields->kept, name);
}

/* The offset of the last record of this field, or SIZE_MAX. */
static size_t find(const tare_http_fields *fields, unsigned field, tare_slice name,
                   tare_slice *value) {
    size_t found = SIZE_MAX;
    *value = tare_slice_of(NULL, 0);
    for (size_t at = fields->first; at < fields->end;) {
        const uint8_t *record = fields->store.data + at;
        tare_slice own_name =
            tare_slice_of(record + RECORD_HEAD, record[0] & KNOWN ? 0 : record[0]);
        size_t size = tare_load_le16(record + 1);
        if (field == TARE_FIELD_OTHER ? own_name.size && tare_slice_equal_caseless(own_name, name)
                                      : record[0] == (KNOWN | field)) {
            *value = tare_slice_of(own_name.data + own_name.size, size);
            found = at;
        }
        at += RECORD_HEAD + own_name.size + size;
    }
    return found;
}

void tare_http_fields_init(tare_http_fields *fields, tare_span memory, const tare_http_kept *kept) {
    *fields = (tare_http_fields){.store = tare_writer_of(memory.data, memory.size), .kept = kept};
}

TARE_INLINE_FOR_SPEED void open_record(tare_http_fields *fields, unsigned field, tare_slice name) {
    fields->record = (uint16_t)fields->store.size;
    uint8_t *head = tare_write_space(&fields->store, RECORD_HEAD);
    if (head) {
        head[0] = (uint8_t)(field == TARE_FIELD_OTHER ? name.size : KNOWN | field);
    }
    if (field == TARE_FIELD_OTHER) {
        tare_writer_fail(&fields->store,
                         name.size > TARE_HTTP_LONGEST_NAME ? TARE_ERROR_LIMIT : TARE_OK);
        tare_write_bytes(&fields->store, name);
    }
    fields->value = (uint16_t)fields->store.size;
}

/* A repeated field continues its earlier record if that is the last, and otherwise a copy. */
TARE_NOINLINE static void reopen_record(tare_http_fields *fields, unsigned field, tare_slice name) {
    tare_slice earlier;
    size_t found = find(fields, field, name, &earlier);
    if (found != SIZE_MAX) {
        fields->repeated |= 1U << field;
    }
    if (found == SIZE_MAX || found != fields->record) {
        open_record(fields, field, name);
        tare_write_bytes(&fields->store, earlier);
    } else {
        /* A record that was put whole has not noted where its value starts. */
        fields->value = (uint16_t)(earlier.data - fields->store.data);
    }
    if (earlier.size) {
        tare_write_text(&fields->store, field == TARE_FIELD_COOKIE ? ";" : ", ");
    }
}

TARE_NOINLINE static void begin_kept(tare_http_fields *fields, unsigned field, tare_slice name) {
    if (tare_http_has(fields, field)) {
        reopen_record(fields, field, name);
    } else {
        open_record(fields, field, name);
    }
    fields->seen |= 1U << field;
    fields->pair = (uint16_t)fields->store.size;
    fields->mode = field == TARE_FIELD_COOKIE && !is_listed(fields->kept, name) &&
                           !is_everything(fields->kept->cookies)
                       ? COOKIE_NAME
                       : WHOLE;
}

bool tare_http_field_begin(tare_http_fields *fields, tare_slice name) {
    unsigned field = identify(name);
    if (!is_kept(fields, field, name)) {
        return false;
    }
    begin_kept(fields, field, name);
    return true;
}

/* A cookie's name is stored until its "=" shows whether it is wanted. */
static void take_cookie_name(tare_http_fields *fields, tare_slice *text) {
    tare_writer *store = &fields->store;
    size_t equals = tare_slice_find(*text, '=');
    size_t room = TARE_HTTP_LONGEST_NAME + 1 - (store->size - fields->pair);
    tare_write_bytes(store, tare_slice_first(*text, tare_min(equals, room)));
    if (equals < text->size || equals >= room) {
        tare_slice name = tare_slice_trim(tare_slice_after(tare_written(store), fields->pair));
        bool wanted = equals < room && tare_http_keeps_cookie(fields->kept, name);
        fields->mode = wanted ? COOKIE_KEPT : COOKIE_SKIPPED;
    }
    *text = tare_slice_after(*text, equals);
}

static void end_cookie(tare_http_fields *fields) {
    if (fields->mode == COOKIE_KEPT) {
        tare_write_u8(&fields->store, ';');
    } else if (fields->store.status == TARE_OK) {
        fields->store.size = fields->pair;
    }
    fields->pair = (uint16_t)fields->store.size;
    fields->mode = COOKIE_NAME;
}

TARE_NOINLINE static void append_cookies(tare_http_fields *fields, tare_slice piece) {
    while (piece.size && fields->store.status == TARE_OK) {
        size_t size = piece.size;
        tare_slice text = tare_slice_split(&piece, ';');
        bool ended = text.size < size;
        if (fields->mode == COOKIE_NAME) {
            take_cookie_name(fields, &text);
        }
        if (fields->mode == COOKIE_KEPT) {
            tare_write_bytes(&fields->store, text);
        }
        if (ended) {
            end_cookie(fields);
        }
    }
}

void tare_http_field_append(tare_http_fields *fields, tare_slice piece) {
    if (fields->mode == WHOLE) {
        tare_write_bytes(&fields->store, piece);
    } else {
        append_cookies(fields, piece);
    }
}

void tare_http_field_end(tare_http_fields *fields) {
    tare_writer *store = &fields->store;
    if (TARE_UNLIKELY(fields->mode != WHOLE)) {
        end_cookie(fields);
    }
    if (store->status != TARE_OK) {
        return;
    }
    size_t size = store->size;
    for (; size > fields->value; size--) {
        uint8_t last = store->data[size - 1];
        if (last > ' ' && (last != ';' || fields->mode == WHOLE)) {
            break;
        }
    }
    store->size = size;
    fields->end = (uint16_t)size;
    tare_store_le16(store->data + fields->record + 1, (uint16_t)(size - fields->value));
}

TARE_NOINLINE static void put_in_steps(tare_http_fields *fields, tare_slice name,
                                       tare_slice value) {
    if (tare_http_field_begin(fields, name)) {
        tare_http_field_append(fields, value);
        tare_http_field_end(fields);
    }
}

void tare_http_field_put(tare_http_fields *fields, tare_slice name, tare_slice value) {
    unsigned field = identify(name);
    if (field == TARE_FIELD_OTHER && !fields->kept->headers) {
        return;
    }
    for (; value.size && value.data[0] <= ' '; value.size--) {
        value.data++;
    }
    tare_writer *store = &fields->store;
    size_t start = store->size;
    /* The usual kept field: known, seen for the first time, tidy, and with room to spare. */
    if ((fields->seen | 1U << TARE_FIELD_OTHER | 1U << TARE_FIELD_COOKIE) >> field & 1 ||
        fields->trailers || value.size == 0 || value.data[value.size - 1] <= ' ' ||
        RECORD_HEAD + value.size > store->capacity - start) {
        put_in_steps(fields, name, value);
        return;
    }
    uint8_t *record = store->data + start;
    store->size += RECORD_HEAD + value.size;
    fields->seen |= 1U << field;
    fields->record = (uint16_t)start;
    fields->value = (uint16_t)(start + RECORD_HEAD);
    fields->end = (uint16_t)store->size;
    record[0] = (uint8_t)(KNOWN | field);
    tare_store_le16(record + 1, (uint16_t)value.size);
    memcpy(record + RECORD_HEAD, value.data, value.size);
}

tare_slice tare_http_field(const tare_http_fields *fields, unsigned field) {
    tare_slice value = {0};
    if (!TARE_FAST_PATHS || fields->repeated >> field & 1) {
        find(fields, field, value, &value);
    } else if (tare_http_has(fields, field)) {
        const uint8_t *record = fields->store.data + fields->first;
        while (record[0] != (KNOWN | field)) {
            record +=
                RECORD_HEAD + (record[0] & KNOWN ? 0 : record[0]) + tare_load_le16(record + 1);
        }
        value = tare_slice_of(record + RECORD_HEAD, tare_load_le16(record + 1));
    }
    return value;
}

tare_status tare_http_field_named(const tare_http_fields *fields, tare_slice name,
                                  tare_slice *value) {
    unsigned field = identify(name);
    if (find(fields, field, name, value) != SIZE_MAX) {
        return TARE_OK;
    }
    return is_kept(fields, field, name) ? TARE_ERROR_NOT_FOUND : TARE_ERROR_NOT_KEPT;
}
