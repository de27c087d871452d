#include "http_site.h"

#include <stdlib.h>
#include <string.h>
#include <tare/url.h>

http_site site;

static bool asked(const tare_http_event *event) {
    return event->type == TARE_HTTP_REQUEST;
}

static tare_status say(const tare_http_event *event, tare_slice text) {
    return tare_http_reply(event->exchange, 200, NULL, text);
}

/* Aborts unless each exchange has exactly one final event. */
static tare_status count(const tare_http_event *event, void *user) {
    (void)user;
    bool *open = tare_http_state(event, sizeof *open);
    if (open && *open == asked(event)) {
        abort();
    }
    if (open) {
        *open = asked(event);
    }
    site.open += asked(event) ? 1 : -1;
    site.last_status = event->status;
    site.last_code = event->code;
    return TARE_OK;
}

static tare_status gate(const tare_http_event *event, void *user) {
    (void)user;
    site.deferred = event->exchange;
    return site.gate_open ? TARE_OK : TARE_AGAIN;
}

static tare_status text(const tare_http_event *event, void *user) {
    return asked(event) ? say(event, tare_text(user)) : TARE_OK;
}

static tare_status parameters(const tare_http_event *event, void *user) {
    (void)user;
    char bytes[128];
    tare_writer line = tare_writer_of(bytes, sizeof bytes);
    tare_write_bytes(&line, tare_http_parameter(event, "id"));
    tare_write_u8(&line, '|');
    tare_write_bytes(&line, tare_http_parameter(event, "rest"));
    return asked(event) ? say(event, tare_written(&line)) : TARE_OK;
}

/* Replies with the header, cookie or trailer that the query names, or why there is none. */
static tare_status show(const tare_http_event *event, void *user) {
    char name[80] = {0};
    tare_writer writer = tare_writer_of(name, sizeof name - 1);
    tare_slice value;
    tare_status status =
        event->type == TARE_HTTP_READY ? tare_http_read_body(event->exchange, &value) : TARE_AGAIN;
    if (status != TARE_OK || (status = tare_form_value(event->request->query, "name", &writer))) {
        return status;
    }
    char kind = *(const char *)user;
    status = kind == 'h'   ? tare_http_header(event->request, name, &value)
             : kind == 'c' ? tare_http_cookie(event->request, name, &value)
                           : tare_http_trailer(event->request, name, &value);
    return say(event, status == TARE_OK
                          ? value
                          : tare_text(status == TARE_ERROR_NOT_KEPT ? "unkept" : "absent"));
}

static tare_status whole(const tare_http_event *event, void *user) {
    (void)user;
    tare_slice body;
    tare_status status =
        event->type == TARE_HTTP_READY ? tare_http_read_body(event->exchange, &body) : TARE_AGAIN;
    return status != TARE_OK ? status : tare_http_reply_borrowed(event->exchange, 200, NULL, body);
}

static tare_status echo(const tare_http_event *event, void *user) {
    (void)user;
    if (event->type != TARE_HTTP_READY) {
        return asked(event) ? tare_http_begin(event->exchange, 200, NULL, event->request->length)
                            : TARE_OK;
    }
    tare_status status = tare_stream_copy(event->body, event->body);
    if (status == TARE_END) {
        tare_stream_finish(event->body);
    }
    return status;
}

/* One chunk of a fixed size, and a trailer. With `user`, it promises more than it gives. */
static tare_status chunk(const tare_http_event *event, void *user) {
    if (event->type != TARE_HTTP_READY) {
        return asked(event) ? tare_http_begin(event->exchange, 200, NULL,
                                              user ? 99 : TARE_HTTP_UNKNOWN_LENGTH)
                            : TARE_OK;
    }
    tare_span space;
    tare_status status = tare_stream_reserve(event->body, 5, &space);
    if (status == TARE_OK) {
        memcpy(space.data, "piece", 5);
        tare_stream_commit(event->body, 5);
        status = tare_http_add_trailer(event->exchange, "X-Sum", TARE_TEXT("42"));
        tare_stream_finish(event->body);
    }
    return status;
}

static tare_status later(const tare_http_event *event, void *user) {
    (void)user;
    site.deferred = event->exchange;
    return TARE_OK;
}

static tare_status reflect(const tare_http_event *event, void *user) {
    (void)user;
    char bytes[64];
    tare_writer value = tare_writer_of(bytes, sizeof bytes);
    tare_status status =
        asked(event) ? tare_form_value(event->request->query, "v", &value) : TARE_AGAIN;
    status = status != TARE_OK ? status
                               : tare_http_add_header(event->exchange, "X-V", tare_written(&value));
    return status != TARE_OK ? status : say(event, TARE_TEXT(""));
}

static tare_status upgrade(const tare_http_event *event, void *user) {
    (void)user;
    /* A stream can be taken only while it is on offer, so the other tries must fail. */
    if (event->type == TARE_HTTP_UPGRADED && event->request->query.size) {
        tare_stream_abort(event->body);
    }
    for (int i = 0; site.upgrade_owner && i < 2; i++) {
        site.taken +=
            tare_http_take_stream(event->exchange, site.upgrade_owner, &site.upgraded) == TARE_OK;
    }
    return asked(event) ? tare_http_upgrade(event->exchange, "shout") : TARE_OK;
}

tare_http_config *site_reset(void) {
    static char large[3000];
    static const tare_rom_entry entries[] = {{"index.html", "home", 4},
                                             {"a.txt", "0123456789", 10},
                                             {"app.js", "plain", 5},
                                             {"app.js.gz", "packed", 6},
                                             {"only.css.gz", "packed", 6},
                                             {"dir/index.html", "inner", 5},
                                             {"a b/x", "", 0},
                                             {".secret", "key", 3},
                                             {"large", large, sizeof large},
                                             {NULL, NULL, 0}};
    static const tare_http_route middleware[] = {{NULL, NULL, count, NULL},
                                                 {NULL, "/gate/*", gate, NULL},
                                                 {NULL, "/shared/*", tare_http_cors, &site.cors}};
    static const tare_http_route routes[] = {{"GET", "/", text, "root"},
                                             {"PUT, POST", "/", text, "ignored"},
                                             {"GET", "/items/:id", parameters, NULL},
                                             {"GET", "/items/:id/*rest", parameters, NULL},
                                             {NULL, "/header", show, "h"},
                                             {NULL, "/cookie", show, "c"},
                                             {NULL, "/trailer", show, "t"},
                                             {"POST", "/whole", whole, NULL},
                                             {"POST", "/echo", echo, NULL},
                                             {"GET", "/chunk", chunk, NULL},
                                             {"GET", "/short", chunk, "short"},
                                             {NULL, "/later", later, NULL},
                                             {"GET", "/reflect", reflect, NULL},
                                             {"GET", "/upgrade", upgrade, NULL},
                                             {"GET", "/gate/*", text, "through"},
                                             {"GET", "/shared/data", text, "data"},
                                             {"GET", "/files/*", tare_http_files, &site.files}};
    memset(large, 'x', sizeof large);
    site = (http_site){.config = {.routes = routes,
                                  .route_count = sizeof routes / sizeof routes[0],
                                  .middleware = middleware,
                                  .middleware_count = 3,
                                  .kept = {"X-Key, X-Sum", "login"}},
                       .cors = {.origins = "https://a.test, https://b.test", .max_age_s = 600}};
    site.files.files = tare_rom_files(&site.rom, entries);
    return &site.config;
}
