/* An update over HTTP. A part of an image names its place with Content-Range. */
#include "../../core/compiler.h"
#include <tare/encoding.h>
#include <tare/json.h>
#include <tare/update.h>

typedef struct transfer {
    tare_upload upload;
    uint64_t end; /* Of a part. Zero for a whole image. */
    bool more_follows;
} transfer;

static void write_image(tare_json_writer *json, const char *key, const tare_image *image) {
    uint8_t bytes[2 * TARE_SHA256_SIZE];
    tare_writer text = tare_writer_of(bytes, sizeof bytes);
    tare_json_key(json, tare_text(key));
    if (image->size == 0) {
        tare_json_null(json);
        return;
    }
    tare_json_begin_object(json);
    tare_image_write_version(&text, image->version);
    tare_json_key(json, TARE_TEXT("version"));
    tare_json_string(json, tare_written(&text));
    tare_json_key(json, TARE_TEXT("size"));
    tare_json_unsigned(json, image->size);
    text.size = 0;
    tare_hex_encode(&text, tare_slice_of(image->digest, sizeof image->digest));
    tare_json_key(json, TARE_TEXT("sha256"));
    tare_json_string(json, tare_written(&text));
    tare_json_end(json);
}

static tare_status describe(const tare_update *update, const tare_http_event *event,
                            unsigned code) {
    uint8_t bytes[416];
    tare_writer text = tare_writer_of(bytes, sizeof bytes);
    tare_json_writer json = tare_json_writer_of(&text);
    tare_update_state state;
    tare_status status = tare_update_describe(update, &state);
    if (status != TARE_OK) {
        return status == TARE_AGAIN ? TARE_ERROR_EXHAUSTED : status;
    }
    tare_json_begin_object(&json);
    tare_json_key(&json, TARE_TEXT("slot"));
    tare_json_string(&json, tare_text(state.slot == TARE_SLOT_A ? "A" : "B"));
    tare_json_key(&json, TARE_TEXT("offset"));
    tare_json_unsigned(&json, state.offset);
    tare_json_key(&json, TARE_TEXT("slot_size"));
    tare_json_unsigned(&json, state.slot_size);
    write_image(&json, "active", &state.active);
    write_image(&json, "pending", &state.pending);
    tare_json_key(&json, TARE_TEXT("received"));
    /* Only a request with the last byte ends an upload, and a range cannot be empty. */
    bool has_all = state.received == TARE_IMAGE_HEADER_SIZE + (uint64_t)state.pending.size;
    tare_json_unsigned(&json, state.received - has_all);
    tare_json_key(&json, TARE_TEXT("needs_restart"));
    tare_json_bool(&json, state.needs_restart);
    tare_json_end(&json);
    tare_write_u8(&text, '\n');
    tare_writer_fail(&text,
                     tare_http_add_header(event->exchange, "Cache-Control", TARE_TEXT("no-store")));
    return text.status != TARE_OK
               ? text.status
               : tare_http_reply(event->exchange, code, "application/json", tare_written(&text));
}

static tare_status refuse(const tare_http_event *event, tare_status cause) {
    static const struct {
        uint8_t cause;
        uint16_t code;
        const char *text;
    } rows[] = {
        {TARE_ERROR_FOREIGN, 400, "this is not a signed image\n"},
        {TARE_ERROR_NEWER, 400, "the image is of a newer format\n"},
        {TARE_ERROR_TRUNCATED, 400, "the image is cut short\n"},
        {TARE_ERROR_OVERFLOW, 400, "the image is longer than its header says\n"},
        {TARE_ERROR_CHECKSUM, 400, "the content is not what was signed\n"},
        {TARE_ERROR_SYNTAX, 400, "Content-Range is malformed, or does not match the body\n"},
        {TARE_ERROR_SIGNATURE, 403, "the image is not signed with this device's key\n"},
        {TARE_ERROR_TYPE, 409, "the image is for another product\n"},
        {TARE_ERROR_OLD_IMAGE, 409, "the image is not newer than the installed one\n"},
        {TARE_ERROR_LOCKED, 409, "restart before the next update\n"},
        {TARE_ERROR_CANCELLED, 409, "another upload has taken over\n"},
        {TARE_ERROR_LIMIT, 413, "the image is larger than a slot\n"},
        {TARE_ERROR_RANGE, 416,
         "the upload cannot go on from there; GET shows what was received\n"},
    };
    for (size_t i = 0; i < TARE_COUNT(rows); i++) {
        if (rows[i].cause == cause) {
            return tare_http_reply_borrowed(event->exchange, rows[i].code, "text/plain",
                                            tare_text(rows[i].text));
        }
    }
    return cause;
}

/* RFC 9110 section 14.4. */
static tare_status read_range(const tare_http_request *request, transfer *state) {
    tare_slice text;
    if (tare_http_header(request, "content-range", &text) != TARE_OK) {
        return TARE_OK;
    }
    bool of_bytes = tare_slice_equal_caseless(tare_slice_split(&text, ' '), TARE_TEXT("bytes"));
    tare_reader reader = tare_reader_of(text);
    uint64_t start = state->upload.offset = tare_read_decimal(&reader, INT64_MAX);
    tare_read_expect(&reader, TARE_TEXT("-"));
    state->end = tare_read_decimal(&reader, INT64_MAX) + 1;
    tare_read_expect(&reader, TARE_TEXT("/"));
    uint64_t total =
        tare_read_if(&reader, TARE_TEXT("*")) ? UINT64_MAX : tare_read_decimal(&reader, INT64_MAX);
    state->more_follows = state->end < total;
    return of_bytes && tare_reader_finish(&reader) == TARE_OK && start < state->end &&
                   state->end <= total &&
                   (request->length == TARE_HTTP_UNKNOWN_LENGTH ||
                    request->length == state->end - start)
               ? TARE_OK
               : TARE_ERROR_SYNTAX;
}

static tare_status receive(tare_update *update, const tare_http_event *event, transfer *state) {
    tare_slice input = {0};
    /* With nothing to write, this learns how the last piece went, or of a takeover. */
    tare_status status = tare_update_write(update, &state->upload, &input);
    status = status == TARE_ERROR_STATE ? TARE_OK : status;
    while (status == TARE_OK) {
        status = tare_stream_peek(event->body, &input);
        if (status != TARE_OK) {
            return status;
        }
        size_t size = input.size;
        status = tare_update_write(update, &state->upload, &input);
        tare_stream_consume(event->body, size - input.size);
    }
    return status == TARE_AGAIN ? status : refuse(event, status);
}

tare_status tare_update_serve(const tare_http_event *event, void *update) {
    tare_slice method = event->request->method;
    if (!tare_slice_equal(method, TARE_TEXT("PUT")) &&
        !tare_slice_equal(method, TARE_TEXT("POST"))) {
        return event->type == TARE_HTTP_REQUEST ? describe(update, event, 200) : TARE_OK;
    }
    transfer *state = tare_http_state(event, sizeof *state);
    if (!state || event->type == TARE_HTTP_DONE) {
        tare_update_leave(update, state ? &state->upload : NULL);
        return state ? TARE_OK : TARE_ERROR_SPACE;
    }
    if (event->type == TARE_HTTP_REQUEST) {
        state->upload.task = event->body->owner;
        return refuse(event, read_range(event->request, state));
    }
    tare_status status = receive(update, event, state);
    if (status != TARE_END) {
        return status;
    }
    status = state->end && state->end != state->upload.offset
                 ? TARE_ERROR_SYNTAX
                 : tare_update_finish(update, &state->upload);
    if (status == TARE_ERROR_TRUNCATED && state->more_follows &&
        state->end >= TARE_IMAGE_HEADER_SIZE) {
        return describe(update, event, 202);
    }
    return status == TARE_OK ? describe(update, event, 200) : refuse(event, status);
}
