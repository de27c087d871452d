/* What the HTTP and HTTPS images serve. */
#ifndef SITE_H
#define SITE_H

#include <tare/http.h>
#include <tare/reader.h>

#define CONNECTIONS 8
#define EXCHANGES 4
#define EXCHANGE_SIZE 1024
/* A peer whose segments found no room while it waited sends them again only after TCP's backoff. */
#define GRACE_MS 5000

static const char home[] =
    "<!doctype html><title>Tare</title><h1>Tare</h1><a href=/hello>hello</a>";

static tare_status page(const tare_http_event *event, void *text) {
    if (event->type != TARE_HTTP_REQUEST) {
        return TARE_OK;
    }
    const char *type = text == home ? "text/html" : "text/plain";
    return tare_http_reply_borrowed(event->exchange, 200, type, tare_text(text));
}

static tare_status echo(const tare_http_event *event, void *user) {
    (void)user;
    if (event->type == TARE_HTTP_REQUEST) {
        return tare_http_begin(event->exchange, 200, "application/octet-stream",
                               TARE_HTTP_UNKNOWN_LENGTH);
    }
    if (event->type == TARE_HTTP_READY && tare_stream_copy(event->body, event->body) == TARE_END) {
        tare_stream_finish(event->body);
    }
    return TARE_OK;
}

/* The bytes are the 32-bit little-endian numbers from zero up, so a lost or repeated piece shows.
 */
static tare_status count_up(const tare_http_event *event, void *user) {
    struct {
        uint32_t sent, size;
    } *state = tare_http_state(event, sizeof *state);
    (void)user;
    if (!state) {
        return TARE_ERROR_EXHAUSTED;
    }
    if (event->type == TARE_HTTP_REQUEST) {
        tare_reader count = tare_reader_of(tare_http_parameter(event, "count"));
        uint64_t size = tare_read_decimal(&count, UINT32_MAX);
        if (tare_reader_finish(&count) != TARE_OK) {
            return TARE_ERROR_SYNTAX;
        }
        state->size = (uint32_t)size;
        return tare_http_begin(event->exchange, 200, "application/octet-stream", size);
    }
    tare_span space;
    while (event->type == TARE_HTTP_READY && state->sent < state->size) {
        tare_status status = tare_stream_reserve(event->body, 1, &space);
        if (status != TARE_OK) {
            return status;
        }
        for (uint32_t i = 0, at = state->sent; i < space.size; i++, at++) {
            space.data[i] = (uint8_t)(at / 4 >> at % 4 * 8);
        }
        state->sent += space.size;
        tare_stream_commit(event->body, space.size);
    }
    if (event->type == TARE_HTTP_READY) {
        tare_stream_finish(event->body);
    }
    return TARE_OK;
}

static const tare_http_route routes[] = {{"GET", "/", page, (void *)home},
                                         {"GET", "/hello", page, "Hello, world\n"},
                                         {"GET", "/bytes/:count", count_up, NULL},
                                         {"POST", "/api/echo", echo, NULL}};
static const tare_http_config config = {.routes = routes,
                                        .route_count = sizeof routes / sizeof routes[0],
                                        .connections = CONNECTIONS,
                                        .exchanges = EXCHANGES,
                                        .exchange_size = EXCHANGE_SIZE,
                                        .grace_ms = GRACE_MS};

#endif
