/* A body of any size in fixed memory, and a reply that comes later.
 *
 *   curl -T big.iso http://localhost:8000/checksum/
 *   curl http://localhost:8000/slow
 */
#include <stdio.h>
#include <tare/encoding.h>
#include <tare/http.h>
#include <tare/json.h>
#include <tare/posix.h>

static tare_status reply_with_checksum(const tare_http_event *event, uint32_t crc) {
    char bytes[256];
    tare_writer text = tare_writer_of(bytes, sizeof bytes);
    tare_json_writer json = tare_json_writer_of(&text);
    tare_json_begin_object(&json);
    tare_json_key(&json, TARE_TEXT("name"));
    tare_json_string(&json, tare_http_parameter(event, "name"));
    tare_json_key(&json, TARE_TEXT("crc32"));
    tare_json_unsigned(&json, crc);
    tare_json_end(&json);
    if (text.status != TARE_OK) {
        return text.status;
    }
    return tare_http_reply(event->exchange, 200, "application/json", tare_written(&text));
}

static tare_status checksum(const tare_http_event *event, void *user) {
    (void)user;
    if (event->type != TARE_HTTP_READY) {
        return TARE_OK;
    }
    uint32_t *crc = tare_http_state(event, sizeof *crc);
    tare_slice input;
    tare_status status = crc ? TARE_OK : TARE_ERROR_SPACE;
    while (status == TARE_OK && (status = tare_stream_peek(event->body, &input)) == TARE_OK) {
        *crc = tare_crc32(*crc, input);
        tare_stream_consume(event->body, input.size);
    }
    return status == TARE_END ? reply_with_checksum(event, *crc) : status;
}

/* The timer wakes the task behind the exchange, which brings a TARE_HTTP_READY. */
static tare_status slow(const tare_http_event *event, void *user) {
    (void)user;
    tare_timer *timer = tare_http_state(event, sizeof *timer);
    if (!timer) {
        return TARE_ERROR_SPACE;
    }
    if (event->type == TARE_HTTP_REQUEST) {
        tare_timer_init(timer, event->body->owner);
        tare_timer_set(timer, tare_task_now(event->body->owner) + TARE_MILLISECONDS(500));
    } else if (event->type == TARE_HTTP_DONE) {
        tare_timer_set(timer, TARE_NEVER);
    } else if (tare_timer_expired(timer)) {
        return tare_http_reply(event->exchange, 200, "text/plain", TARE_TEXT("Worth the wait\n"));
    }
    return TARE_OK;
}

int main(int count, char **words) {
    static const tare_http_route routes[] = {
        {"PUT", "/checksum/:name", checksum, NULL},
        {"GET", "/slow", slow, NULL},
    };
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_HTTP_SIZE(0, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_http_config config = {.routes = routes, .route_count = 2};
    tare_loop *loop;
    tare_http_server *server;
    tare_status status;
    if ((status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_http_start(loop, &config, &memory, &server)) ||
        (status = tare_http_listen(server, count > 1 ? words[1] : "http://localhost:8000", NULL))) {
        fprintf(stderr, "streaming: %s\n", tare_status_text(status));
        return 1;
    }
    tare_loop_run(loop);
}
