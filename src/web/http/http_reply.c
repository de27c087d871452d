/* The reply, and the body stream, as handlers see them over any HTTP version. */
#include "http_server.h"

#include <string.h>

static tare_writer *store_of(tare_http_slot *slot) {
    return &slot->parser.head.fields.store;
}

/* While the carrier's own task runs the handler, it needs no wake-up to see the result. */
static void notify(tare_http_slot *slot) {
    if (!slot->in_handler) {
        tare_task_wake(slot->body.owner);
    }
}

static tare_status open_slot(tare_http_exchange exchange, bool begun, tare_http_slot **slot) {
    *slot = tare_http_slot_of(exchange);
    if (!*slot || (*slot)->failure != TARE_OK) {
        return *slot ? (*slot)->failure : TARE_ERROR_STALE;
    }
    const tare_http_reply_state *reply = &(*slot)->reply;
    return (reply->code != 0) == begun && (!reply->finished || reply->bodiless) ? TARE_OK
                                                                                : TARE_ERROR_STATE;
}

/* Writes go to a copy of the store, so one that fails leaves no trace. */
static tare_status keep(tare_http_slot *slot, const tare_writer *copy) {
    if (copy->status == TARE_OK) {
        store_of(slot)->size = copy->size;
    }
    return copy->status;
}

static bool is_ours(tare_slice name) {
    const char *own = name.size == 4    ? "date"
                      : name.size == 10 ? "connection"
                      : name.size == 14 ? "content-length"
                                        : "transfer-encoding";
    return tare_slice_equal_caseless(name, tare_text(own));
}

static tare_status add_field(tare_http_exchange exchange, bool trailer, const char *name,
                             tare_slice value) {
    tare_http_slot *slot;
    tare_status status = open_slot(exchange, trailer, &slot);
    if (status != TARE_OK) {
        return status;
    }
    if (is_ours(tare_text(name))) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_writer copy = *store_of(slot);
    tare_http_write_field(&copy, tare_text(name), tare_slice_trim(value));
    return keep(slot, &copy);
}

tare_status tare_http_add_header(tare_http_exchange exchange, const char *name, tare_slice value) {
    return add_field(exchange, false, name, value);
}

tare_status tare_http_add_trailer(tare_http_exchange exchange, const char *name, tare_slice value) {
    return add_field(exchange, true, name, value);
}

tare_status tare_http_add_own_lines(tare_http_exchange exchange, const char *lines) {
    tare_http_slot *slot;
    tare_status status = open_slot(exchange, false, &slot);
    if (status != TARE_OK) {
        return status;
    }
    tare_writer copy = *store_of(slot);
    tare_write_text(&copy, lines);
    return keep(slot, &copy);
}

static bool is_bodiless(const tare_http_slot *slot, unsigned code) {
    tare_slice method = slot->parser.head.request.method;
    return code < 200 || code == 204 || code == 304 ||
           (method.size == 4 && memcmp(method.data, "HEAD", 4) == 0);
}

/* `whole` is the body, or NULL if that is to be streamed. */
static void begin(tare_http_slot *slot, unsigned code, uint64_t length, const tare_slice *whole) {
    tare_http_reply_state *reply = &slot->reply;
    reply->code = (uint16_t)code;
    reply->trailers = (uint16_t)store_of(slot)->size;
    reply->bodiless = is_bodiless(slot, code);
    /* RFC 9110 section 8.6. */
    reply->length = code < 200 || code == 204 || code == 304 ? TARE_HTTP_UNKNOWN_LENGTH : length;
    reply->finished = whole || reply->bodiless;
    reply->rest = whole && !reply->bodiless ? *whole : tare_slice_of(NULL, 0);
    notify(slot);
}

static tare_status begin_typed(tare_http_exchange exchange, unsigned code, const char *type,
                               uint64_t length, tare_slice *whole, bool copied) {
    tare_http_slot *slot;
    tare_status status = open_slot(exchange, false, &slot);
    if (status != TARE_OK || code < 200 || code > 599) {
        return status != TARE_OK ? status : TARE_ERROR_ARGUMENT;
    }
    tare_writer copy = *store_of(slot);
    tare_http_write_type(&copy, tare_text(type));
    if (copied && whole->size) {
        /* A finished reply adds no trailers, so the copy can take the back of the free space. */
        if (whole->size > copy.capacity - copy.size) {
            tare_writer_fail(&copy, TARE_ERROR_SPACE);
        } else {
            store_of(slot)->capacity -= whole->size;
            whole->data = memcpy(copy.data + store_of(slot)->capacity, whole->data, whole->size);
        }
    }
    status = keep(slot, &copy);
    if (status == TARE_OK) {
        begin(slot, code, length, whole);
    }
    return status;
}

tare_status tare_http_reply(tare_http_exchange exchange, unsigned code, const char *type,
                            tare_slice body) {
    return begin_typed(exchange, code, type, body.size, &body, true);
}

tare_status tare_http_reply_borrowed(tare_http_exchange exchange, unsigned code, const char *type,
                                     tare_slice body) {
    return begin_typed(exchange, code, type, body.size, &body, false);
}

tare_status tare_http_begin(tare_http_exchange exchange, unsigned code, const char *type,
                            uint64_t length) {
    return begin_typed(exchange, code, type, length, NULL, false);
}

/* Headers that middleware added stay, so that a script may read a cross-origin error. */
void tare_http_answer(tare_http_slot *slot, unsigned code, const char *text) {
    tare_writer *store = store_of(slot);
    store->size = slot->middleware_headers;
    tare_writer copy = *store;
    tare_http_write_type(&copy, TARE_TEXT("text/plain"));
    tare_slice body = tare_text(text);
    tare_slice line = tare_slice_of(NULL, 0);
    if (keep(slot, &copy) == TARE_OK) {
        uint8_t *bytes = tare_http_slot_claim(slot, body.size + 1);
        if (bytes) {
            memcpy(bytes, body.data, body.size);
            bytes[body.size] = '\n';
            line = tare_slice_of(bytes, body.size + 1);
        }
    }
    begin(slot, code, line.size, &line);
}

tare_status tare_http_upgrade(tare_http_exchange exchange, const char *protocol) {
    tare_http_slot *slot;
    tare_status status = open_slot(exchange, false, &slot);
    if (status != TARE_OK) {
        return status;
    }
    /* RFC 9110 section 7.8. */
    const tare_http_head *head = &slot->parser.head;
    if (head->request.version != 11 || head->request.length != 0 ||
        !tare_list_has(tare_http_field(&head->fields, TARE_FIELD_CONNECTION),
                       TARE_TEXT("upgrade")) ||
        !tare_list_has(tare_http_field(&head->fields, TARE_FIELD_UPGRADE), tare_text(protocol))) {
        return TARE_ERROR_UNSUPPORTED;
    }
    status = tare_http_add_header(exchange, "Upgrade", tare_text(protocol));
    if (status == TARE_OK) {
        begin(slot, 101, 0, NULL);
    }
    return status;
}

static tare_http_slot *slot_of(tare_stream *stream) {
    return TARE_CONTAINER(stream, tare_http_slot, body);
}

static tare_status body_peek(tare_stream *stream, tare_slice *input) {
    tare_http_slot *slot = slot_of(stream);
    tare_status status =
        slot->failure != TARE_OK ? slot->failure : slot->carrier->peek(slot, input);
    if (status == TARE_OK) {
        uint64_t allowed = slot->server->config.body_limit - slot->received;
        if (allowed == 0) {
            return tare_http_slot_fail(slot, TARE_ERROR_LIMIT, 413, "body too long");
        }
        input->size = input->size < allowed ? input->size : (size_t)allowed;
    }
    return status;
}

static void body_consume(tare_stream *stream, size_t size) {
    tare_http_slot *slot = slot_of(stream);
    slot->received += size;
    slot->carrier->consume(slot, size);
}

static tare_status body_reserve(tare_stream *stream, size_t minimum, tare_span *space) {
    tare_http_slot *slot = slot_of(stream);
    const tare_http_reply_state *reply = &slot->reply;
    if (slot->failure != TARE_OK) {
        return slot->failure;
    }
    if (reply->code == 0 || reply->finished) {
        return reply->bodiless ? TARE_END : TARE_ERROR_STATE;
    }
    uint64_t left = reply->length - reply->written;
    if (left < minimum || left == 0) {
        return TARE_ERROR_SPACE;
    }
    tare_status status = slot->carrier->reserve(slot, minimum ? minimum : 1, space);
    if (status == TARE_OK && space->size > left) {
        space->size = (size_t)left;
    }
    return status;
}

static void body_commit(tare_stream *stream, size_t size) {
    tare_http_slot *slot = slot_of(stream);
    slot->reply.written += size;
    slot->carrier->commit(slot, size);
}

static void body_finish(tare_stream *stream) {
    tare_http_slot *slot = slot_of(stream);
    tare_http_reply_state *reply = &slot->reply;
    if (reply->finished) {
        return;
    }
    if (reply->code == 0 ||
        (reply->length != TARE_HTTP_UNKNOWN_LENGTH && reply->written != reply->length)) {
        tare_http_slot_fail(slot, TARE_ERROR_STATE, 500, "the reply ended early");
        return;
    }
    reply->finished = true;
    notify(slot);
}

static void body_close(tare_stream *stream, bool abort) {
    if (abort) {
        tare_http_slot_fail(slot_of(stream), TARE_ERROR_CANCELLED, 0, NULL);
    } else {
        body_finish(stream);
    }
}

static void body_describe(tare_stream *stream, tare_stream_info *info) {
    tare_stream *transport = slot_of(stream)->transport;
    if (transport) {
        transport->operations->describe(transport, info);
    }
}

const tare_stream_operations tare_http_body_operations = {
    body_peek, body_consume, body_reserve, body_commit, body_finish, body_close, body_describe};
