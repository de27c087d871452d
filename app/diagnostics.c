#include "diagnostics.h"

#include <tare/encoding.h>
#include <tare/json.h>
#include <tare/multipart.h>

tare_status diagnostics_hello(const tare_http_event *event, void *user) {
    (void)user;
    if (event->type != TARE_HTTP_REQUEST) {
        return TARE_OK;
    }
    return tare_http_reply_borrowed(event->exchange, 200, "text/plain",
                                    TARE_TEXT("Hello, world\n"));
}

/* The reply begins only with the first byte of the body, so a body that is malformed from the
 * start still gets its 400. Its type is fixed, so nobody can make it a page of this origin. */
tare_status diagnostics_echo(const tare_http_event *event, void *user) {
    (void)user;
    if (event->type != TARE_HTTP_READY) {
        return TARE_OK;
    }
    tare_slice input;
    tare_status status = tare_stream_peek(event->body, &input);
    if ((status == TARE_OK || status == TARE_END) && event->code == 0) {
        status = tare_http_begin(event->exchange, 200, "application/octet-stream",
                                 event->request->length);
    }
    if (status == TARE_OK) {
        status = tare_stream_copy(event->body, event->body);
    }
    if (status == TARE_END) {
        tare_stream_finish(event->body);
    }
    return status;
}

typedef struct parts {
    tare_multipart parser;
    tare_multipart_event part;
    tare_json_writer json;
    tare_writer list;
    tare_slice unsent;
    uint64_t size;
    uint32_t crc;
    bool part_ended, begun, closed;
    uint8_t headers[1024];
    uint8_t text[8192]; /* One entry fits even if all its text needs escapes. */
} parts;

static tare_status start_parts(const tare_http_event *event) {
    parts *state = tare_http_state(event, sizeof *state);
    tare_slice type;
    if (!state) {
        return TARE_ERROR_LIMIT;
    }
    state->list = tare_writer_of(state->text, sizeof state->text - 2);
    state->json = tare_json_writer_of(&state->list);
    tare_json_begin_array(&state->json);
    if (tare_http_header(event->request, "Content-Type", &type) != TARE_OK) {
        return TARE_ERROR_UNSUPPORTED;
    }
    return tare_multipart_start(&state->parser, type,
                                tare_span_of(state->headers, sizeof state->headers));
}

/* If the entry does not fit, marks what came before it to be sent first. */
static void list_part(parts *state) {
    tare_json_writer json = state->json;
    tare_slice before = tare_written(&state->list);
    tare_json_begin_object(&json);
    tare_json_key(&json, TARE_TEXT("name"));
    tare_json_string(&json, state->part.name);
    tare_json_key(&json, TARE_TEXT("filename"));
    if (state->part.has_file_name) {
        tare_json_string(&json, state->part.file_name);
    } else {
        tare_json_null(&json);
    }
    tare_json_key(&json, TARE_TEXT("size"));
    tare_json_unsigned(&json, state->size);
    tare_json_key(&json, TARE_TEXT("crc32"));
    tare_json_unsigned(&json, state->crc);
    tare_json_end(&json);
    if (state->list.status == TARE_OK) {
        state->json = json;
        state->part_ended = false;
        state->size = 0;
        state->crc = 0;
    } else {
        state->unsent = before;
        state->list = tare_writer_of(state->text, sizeof state->text - 2);
    }
}

static tare_status read_parts(const tare_http_event *event, parts *state) {
    tare_slice input;
    tare_status status = tare_stream_peek(event->body, &input);
    if (status != TARE_OK) {
        return status == TARE_END ? TARE_ERROR_TRUNCATED : status;
    }
    size_t size = input.size;
    status = tare_multipart_next(&state->parser, &input, &state->part);
    if (status == TARE_OK) {
        state->size += state->part.data.size;
        state->crc = tare_crc32(state->crc, state->part.data);
        state->part_ended = state->part.type == TARE_MULTIPART_END;
    }
    tare_stream_consume(event->body, size - input.size);
    if (status == TARE_END) {
        state->list.capacity = sizeof state->text;
        tare_json_end(&state->json);
        tare_write_u8(&state->list, '\n');
        state->unsent = tare_written(&state->list);
        state->closed = true;
    }
    return status == TARE_AGAIN || status == TARE_END ? TARE_OK : status;
}

/* The list is held back for as long as it fits, so that a late fault still gets its 400. */
tare_status diagnostics_parts(const tare_http_event *event, void *user) {
    (void)user;
    if (event->type != TARE_HTTP_READY) {
        return event->type == TARE_HTTP_REQUEST ? start_parts(event) : TARE_OK;
    }
    parts *state = tare_http_state(event, 0);
    tare_status status = TARE_OK;
    while (status == TARE_OK) {
        if (state->unsent.size && !state->begun) {
            state->begun = true;
            status = tare_http_begin(event->exchange, 200, "application/json",
                                     state->closed ? state->unsent.size : TARE_HTTP_UNKNOWN_LENGTH);
        } else if (state->unsent.size) {
            status = tare_stream_write(event->body, &state->unsent);
        } else if (state->closed) {
            tare_stream_finish(event->body);
            status = TARE_END;
        } else if (state->part_ended) {
            list_part(state);
        } else {
            status = read_parts(event, state);
        }
    }
    return status;
}
