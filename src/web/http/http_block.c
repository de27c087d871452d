/* The rules for a request's fields, which HTTP/3 has from HTTP/2. Sections are of RFC 9113. */
#include "http_block.h"

#include "../../core/compiler.h"
#include "http_scan.h"
#include <tare/reader.h>

/* What a field is. The first four are the pseudo-headers, in the order of `pseudo_names`. */
enum { METHOD, PATH, AUTHORITY, SCHEME, KEPT, SKIPPED, TE };

static const uint8_t pseudo_names[] = {2, 4, 1, 6}; /* Entries of the static table. */
static const uint8_t pseudo_classes[] = {TARE_HTTP_TOKEN, TARE_HTTP_TARGET, TARE_HTTP_HOST,
                                         TARE_HTTP_TOKEN};

bool tare_http_is_connection_field(tare_slice name) {
    const char *known = name.size == 7 ? "upgrade"
                        : name.size == 10
                            ? tare_lower(name.data[0]) == 'k' ? "keep-alive" : "connection"
                        : name.size == 16 ? "proxy-connection"
                        : name.size == 17 ? "transfer-encoding"
                                          : NULL;
    return known && tare_slice_equal_caseless(tare_slice_of(known, name.size), name);
}

static tare_http2_range *range_of(tare_http2_block *block) {
    return block->kind == METHOD ? &block->head.method
           : block->kind == PATH ? &block->head.path
                                 : &block->authority;
}

/* Section 8.3. */
static void begin_pseudo(tare_http2_block *block, tare_slice name) {
    unsigned kind = METHOD;
    while (kind < KEPT && !tare_slice_equal(name, tare_hpack_static(pseudo_names[kind], false))) {
        kind++;
    }
    block->malformed |= kind == KEPT || block->regular_seen || block->pseudo_seen >> kind & 1;
    block->pseudo_seen |= (uint8_t)(1U << kind);
    block->kind = (uint8_t)kind;
    if (kind < SCHEME) {
        range_of(block)->start = (uint16_t)block->fields.store.size;
    }
}

void tare_http_block_end_pseudo(tare_http2_block *block) {
    if (!block->regular_seen) {
        block->regular_seen = true;
        block->fields.first = block->fields.end = (uint16_t)block->fields.store.size;
    }
}

/* Sections 8.2.1 and 8.2.2. */
void tare_http_block_read_name(tare_http2_block *block, tare_http_fields *fields,
                               const tare_hpack_piece *piece) {
    tare_slice name = piece->bytes;
    bool pseudo = block->name_size ? block->name[0] == ':' : name.size && name.data[0] == ':';
    for (size_t i = 0; !pseudo && i < name.size; i++) {
        block->malformed |= !(tare_http_classes[name.data[i]] & TARE_HTTP_TOKEN) ||
                            tare_lower(name.data[i]) != name.data[i];
    }
    if (block->name_size || !piece->is_last) {
        tare_writer whole = {block->name, block->name_size, sizeof block->name, TARE_OK};
        tare_write_bytes(&whole, tare_slice_first(name, whole.capacity - whole.size));
        name = tare_written(&whole);
        block->name_size = piece->is_last ? 0 : (uint8_t)whole.size;
    }
    if (!piece->is_last || block->malformed) {
        return;
    }
    block->value_size = 0;
    if (pseudo) {
        begin_pseudo(block, name);
        return;
    }
    tare_http_block_end_pseudo(block);
    block->malformed = name.size == 0 || tare_http_is_connection_field(name);
    block->kind = tare_slice_equal(name, TARE_TEXT("te"))                    ? TE
                  : !block->malformed && tare_http_field_begin(fields, name) ? KEPT
                                                                             : SKIPPED;
}

static bool is_blank(uint8_t byte) {
    return byte == ' ' || byte == '\t';
}

static bool is_good_value(const tare_http2_block *block, const tare_hpack_piece *piece) {
    tare_slice bytes = piece->bytes;
    size_t size = block->value_size + bytes.size;
    if (block->kind < KEPT) {
        return tare_http_scan(bytes, pseudo_classes[block->kind]) == bytes.size &&
               (size || !piece->is_last || block->kind == AUTHORITY);
    }
    if (block->kind == TE) {
        tare_slice rest = tare_slice_after(TARE_TEXT("trailers"), block->value_size);
        return tare_slice_equal_caseless(
            bytes, piece->is_last ? rest : tare_slice_first(rest, bytes.size));
    }
    return tare_http_scan_value(bytes) == bytes.size &&
           !(bytes.size && block->value_size == 0 && is_blank(bytes.data[0])) &&
           !(piece->is_last && size && is_blank(block->last_byte));
}

void tare_http_block_read_value(tare_http2_block *block, tare_http_fields *fields,
                                const tare_hpack_piece *piece) {
    tare_slice bytes = piece->bytes;
    block->last_byte = bytes.size ? bytes.data[bytes.size - 1] : block->last_byte;
    block->malformed = !is_good_value(block, piece);
    block->value_size += (uint32_t)bytes.size;
    if (block->kind < SCHEME) {
        tare_write_bytes(&fields->store, bytes);
        range_of(block)->size = (uint16_t)block->value_size;
        if (fields->store.status != TARE_OK && !block->head.refusal) {
            block->head.refusal = block->kind == PATH ? 414 : 431;
        }
    } else if (block->kind == KEPT) {
        tare_http_field_append(fields, bytes);
        if (piece->is_last) {
            tare_http_field_end(fields);
        }
    }
}

/* Sections 8.1.1, 8.3.1 and 8.5. The authority becomes the Host field. */
bool tare_http_block_is_request(tare_http2_block *block, uint64_t *length) {
    tare_http_fields *fields = &block->fields;
    if (tare_http_has(fields, TARE_FIELD_CONTENT_LENGTH)) {
        tare_reader reader = tare_reader_of(tare_http_field(fields, TARE_FIELD_CONTENT_LENGTH));
        *length = tare_read_decimal(&reader, INT64_MAX);
        if (tare_reader_finish(&reader) != TARE_OK) {
            return false;
        }
    }
    tare_slice authority = tare_http_block_text(fields->store.data, block->authority);
    if (!tare_http_has(fields, TARE_FIELD_HOST)) {
        tare_http_field_put(fields, TARE_TEXT("host"), authority);
    } else if (authority.size &&
               !tare_slice_equal_caseless(authority, tare_http_field(fields, TARE_FIELD_HOST))) {
        return false;
    }
    tare_slice method = tare_http_block_text(fields->store.data, block->head.method);
    if (tare_slice_equal(method, TARE_TEXT("CONNECT"))) {
        return block->pseudo_seen == (1U << METHOD | 1U << AUTHORITY);
    }
    tare_slice path = tare_http_block_text(fields->store.data, block->head.path);
    return (block->pseudo_seen | 1U << AUTHORITY) == (1U << KEPT) - 1 &&
           (path.data[0] == '/' || (tare_slice_equal(path, TARE_TEXT("*")) &&
                                    tare_slice_equal(method, TARE_TEXT("OPTIONS"))));
}
