/* A request's field blocks, and the rules of section 8 for them. A head is built in the session's
 * buffer from the kept fields alone, so it can wait there for an exchange. */
#include "http2_session.h"

#include "http_scan.h"
#include <tare/reader.h>

/* What a field is. The first four are the pseudo-headers, in the order of `pseudo_names`. */
enum { METHOD, PATH, AUTHORITY, SCHEME, KEPT, SKIPPED, TE };

/* A block that expands to this many times the head limit is not worth decoding to its end. */
#define BOMB_FACTOR 4

static const uint8_t pseudo_names[] = {2, 4, 1, 6}; /* Entries of the static table. */
static const uint8_t pseudo_classes[] = {TARE_HTTP_TOKEN, TARE_HTTP_TARGET, TARE_HTTP_HOST,
                                         TARE_HTTP_TOKEN};

static const tare_http_config *config_of(const tare_http2_session *session) {
    return &session->service->server->config;
}

void tare_http2_block_begin(tare_http2_session *session, tare_http2_stream *stream) {
    tare_http2_block *block = &session->block;
    memset(block, 0, offsetof(tare_http2_block, name));
    block->id = session->frame.id;
    block->ends_stream = session->frame.flags & TARE_H2_END_STREAM;
    block->trailers = stream && stream->has_head;
    block->fields.kept = &config_of(session)->kept;
    block->fields.trailers = block->trailers;
    block->regular_seen = block->trailers;
    block->malformed = block->trailers && !block->ends_stream;
    if (!stream || block->trailers) {
        return;
    }
    size_t most = config_of(session)->exchange_size / 4 * 3;
    size_t room = tare_http2_buffer_free(session);
    size_t overhead = sizeof block->head + (block->ends_stream ? 0 : (size_t)stream->credit);
    if (room <= overhead) {
        tare_http2_reset(session, block->id, TARE_H2_REFUSED_STREAM);
        return;
    }
    block->fields.store.capacity = tare_min(most, room - overhead);
    block->cramped = room - overhead < most && session->buffer_used;
    tare_http2_resize(stream, (uint32_t)(overhead + block->fields.store.capacity));
}

/* Where the block's fields go, or NULL. Trailers of a stream that has no exchange yet go to a
 * store of no size, which shows whether any was wanted. Once one was, the rest of the block follows
 * it there, even if the stream starts meanwhile. */
static tare_http_fields *fields_for(tare_http2_session *session, tare_http2_stream *stream) {
    tare_http2_block *block = &session->block;
    if (!stream) {
        return NULL;
    }
    if (!block->trailers) {
        block->fields.store.data = tare_http2_region(stream) + sizeof block->head;
    }
    tare_http_slot *slot = tare_http2_slot(stream);
    if (slot && slot->reply.finished) {
        return NULL;
    }
    return slot && block->fields.store.status == TARE_OK ? tare_http_slot_trailers(slot)
                                                         : &block->fields;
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

static void end_pseudo_headers(tare_http2_block *block) {
    if (!block->regular_seen) {
        block->regular_seen = true;
        block->fields.first = block->fields.end = (uint16_t)block->fields.store.size;
    }
}

/* Sections 8.2.1 and 8.2.2. */
static void read_name(tare_http2_block *block, tare_http_fields *fields,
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
    end_pseudo_headers(block);
    block->malformed = name.size == 0 || tare_http2_is_connection_field(name);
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

static void read_value(tare_http2_block *block, tare_http_fields *fields,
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

void tare_http2_block_read(tare_http2_session *session, tare_slice input) {
    tare_http2_block *block = &session->block;
    tare_http_fields *fields = fields_for(session, tare_http2_find(session, block->id));
    uint32_t limit = config_of(session)->head_limit;
    tare_hpack_piece piece;
    tare_status status;
    while ((status = tare_hpack_next(&session->decoder, &input, &piece)) == TARE_OK) {
        /* Section 6.5.2. */
        block->size += (uint32_t)piece.bytes.size + piece.is_last * TARE_HPACK_ENTRY_OVERHEAD / 2;
        if (block->size > limit) {
            if (block->size / BOMB_FACTOR > limit) {
                tare_http2_fail(session, TARE_H2_ENHANCE_YOUR_CALM, "header block far too long");
                return;
            }
        } else if (fields && !block->malformed && piece.is_value) {
            read_value(block, fields, &piece);
        } else if (fields && !block->malformed) {
            read_name(block, fields, &piece);
        }
    }
    if (status != TARE_AGAIN) {
        tare_http2_fail(session, TARE_H2_COMPRESSION_ERROR, "bad header compression");
    }
}

static tare_slice text_of(const uint8_t *store, tare_http2_range range) {
    return tare_slice_of(store + range.start, range.size);
}

/* Sections 8.1.1, 8.3.1 and 8.5. The authority becomes the Host field. */
static bool is_whole_request(tare_http2_block *block, tare_http2_stream *stream) {
    tare_http_fields *fields = &block->fields;
    if (tare_http_has(fields, TARE_FIELD_CONTENT_LENGTH)) {
        tare_reader reader = tare_reader_of(tare_http_field(fields, TARE_FIELD_CONTENT_LENGTH));
        stream->length = tare_read_decimal(&reader, INT64_MAX);
        if (tare_reader_finish(&reader) != TARE_OK) {
            return false;
        }
    }
    tare_slice authority = text_of(fields->store.data, block->authority);
    if (!tare_http_has(fields, TARE_FIELD_HOST)) {
        tare_http_field_put(fields, TARE_TEXT("host"), authority);
    } else if (authority.size &&
               !tare_slice_equal_caseless(authority, tare_http_field(fields, TARE_FIELD_HOST))) {
        return false;
    }
    tare_slice method = text_of(fields->store.data, block->head.method);
    if (tare_slice_equal(method, TARE_TEXT("CONNECT"))) {
        return block->pseudo_seen == (1U << METHOD | 1U << AUTHORITY);
    }
    tare_slice path = text_of(fields->store.data, block->head.path);
    return (block->pseudo_seen | 1U << AUTHORITY) == (1U << KEPT) - 1 &&
           (path.data[0] == '/' || (tare_slice_equal(path, TARE_TEXT("*")) &&
                                    tare_slice_equal(method, TARE_TEXT("OPTIONS"))));
}

/* Returns the code to reset the stream with, or zero. */
static unsigned end_head(tare_http2_block *block, tare_http2_stream *stream, bool too_long) {
    const tare_http_fields *fields = &block->fields;
    tare_http2_head *head = &block->head;
    end_pseudo_headers(block);
    if (!too_long && fields->store.status == TARE_OK && !is_whole_request(block, stream)) {
        return TARE_H2_PROTOCOL_ERROR;
    }
    if (fields->store.status != TARE_OK && block->cramped) {
        return TARE_H2_REFUSED_STREAM;
    }
    if (too_long || fields->store.status != TARE_OK) {
        *head = (tare_http2_head){.refusal = head->refusal ? head->refusal : 431};
    } else {
        head->seen = fields->seen;
        head->repeated = fields->repeated;
        head->first = fields->first;
        head->end = fields->end;
        head->size = (uint16_t)fields->store.size;
    }
    memcpy(tare_http2_region(stream), head, sizeof *head);
    stream->start = stream->end = (uint32_t)sizeof *head + head->size;
    tare_http2_resize(stream, stream->end + (block->ends_stream ? 0 : (uint32_t)stream->credit));
    stream->has_head = true;
    stream->wait.since = tare_task_now(&stream->session->connection->task);
    return 0;
}

static unsigned end_trailers(const tare_http_fields *fields, tare_http2_stream *stream,
                             bool too_long) {
    if (fields && (too_long || fields->store.status != TARE_OK)) {
        if (!stream->started) {
            return TARE_H2_REFUSED_STREAM;
        }
        tare_http_slot_fail(tare_http2_slot(stream), TARE_ERROR_LIMIT, 431, "no room for trailers");
    }
    return 0;
}

void tare_http2_block_end(tare_http2_session *session) {
    tare_http2_block *block = &session->block;
    uint32_t id = block->id;
    block->id = 0;
    tare_task_spend(&session->connection->task, block->size / 4);
    if (!tare_hpack_end(&session->decoder)) {
        tare_http2_fail(session, TARE_H2_COMPRESSION_ERROR, "header block ends within a field");
        return;
    }
    bool too_long = block->size > config_of(session)->head_limit;
    tare_http2_stream *stream = tare_http2_find(session, id);
    tare_http2_waste(session, too_long ? 16 : !stream);
    if (!stream) {
        return;
    }
    const tare_http_fields *fields = fields_for(session, stream);
    unsigned code = block->malformed  ? TARE_H2_PROTOCOL_ERROR
                    : block->trailers ? end_trailers(fields, stream, too_long)
                                      : end_head(block, stream, too_long);
    if (code) {
        tare_http2_reset(session, id, code);
    } else if (block->ends_stream) {
        tare_http2_end_input(stream);
    } else if (!session->congested) {
        tare_http2_serve(stream);
    }
}

void tare_http2_unpack_head(tare_http2_stream *stream, tare_http_head *head) {
    tare_http2_head packed;
    memcpy(&packed, tare_http2_region(stream), sizeof packed);
    tare_http_fields *fields = &head->fields;
    tare_write_bytes(&fields->store,
                     tare_slice_of(tare_http2_region(stream) + sizeof packed, packed.size));
    fields->seen = packed.seen;
    fields->repeated = packed.repeated;
    fields->first = packed.first;
    fields->end = packed.end;
    head->request.version = 20;
    head->request.method = text_of(fields->store.data, packed.method);
    head->request.path = text_of(fields->store.data, packed.path);
    if (packed.refusal) {
        tare_http_refuse(head, packed.refusal,
                         packed.refusal == 414 ? "target too long" : "the headers do not fit");
    } else if (tare_http_head_finish(head) == TARE_OK) {
        head->request.length = stream->length;
        stream->expects = tare_http_has(fields, TARE_FIELD_EXPECT);
    }
}
