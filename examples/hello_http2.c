/* HTTP/2 on the memory of a small device: 16 streams take turns at two exchanges.
 *
 *     curl --http2-prior-knowledge http://localhost:8000/
 *     curl --http2-prior-knowledge --data-binary @FILE http://localhost:8000/echo */
#include <stdio.h>
#include <tare/http2.h>
#include <tare/posix.h>

static tare_status hello(const tare_http_event *event, void *user) {
    (void)user;
    if (event->type != TARE_HTTP_REQUEST) {
        return TARE_OK;
    }
    const char *text = event->request->version == 20 ? "Hello, HTTP/2\n" : "Hello, HTTP/1\n";
    return tare_http_reply(event->exchange, 200, "text/plain", tare_text(text));
}

static tare_status echo(const tare_http_event *event, void *user) {
    (void)user;
    if (event->type == TARE_HTTP_REQUEST) {
        return tare_http_begin(event->exchange, 200, "application/octet-stream",
                               event->request->length);
    }
    tare_status status =
        event->type == TARE_HTTP_READY ? tare_stream_copy(event->body, event->body) : TARE_OK;
    if (status == TARE_END) {
        tare_stream_finish(event->body);
    }
    return status;
}

int main(int count, char **words) {
    static uint8_t
        bytes[TARE_SOCKETS_SIZE(0, 4, 1024) + TARE_HTTP_SIZE(8, 2, 0) + TARE_HTTP2_SIZE(2, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_http_route routes[] = {{"GET", "/", hello, NULL}, {"POST", "/echo", echo, NULL}};
    tare_sockets_config port = {.buffers = 4, .buffer_size = 1024};
    tare_http_config http = {.routes = routes, .route_count = 2, .connections = 8, .exchanges = 2};
    tare_http2_config http2 = {.connections = 2};
    tare_loop *loop;
    tare_http_server *server;
    tare_status status;
    if ((status = tare_posix_start(&port, &memory, &loop)) ||
        (status = tare_http_start(loop, &http, &memory, &server)) ||
        (status = tare_http2_start(server, &http2, &memory)) ||
        (status = tare_http_listen(server, count > 1 ? words[1] : "http://localhost:8000", NULL))) {
        return fprintf(stderr, "hello_http2: %s\n", tare_status_text(status)), 1;
    }
    tare_loop_run(loop);
}
