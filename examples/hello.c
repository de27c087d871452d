#include <stdio.h>
#include <tare/http.h>
#include <tare/posix.h>

static tare_status hello(const tare_http_event *event, void *greeting) {
    bool asked = event->type == TARE_HTTP_REQUEST;
    return asked ? tare_http_reply(event->exchange, 200, "text/plain", tare_text(greeting)) : 0;
}

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_HTTP_SIZE(0, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_http_route routes[] = {{"GET", "/", hello, "Hello, world\n"}};
    tare_http_config config = {.routes = routes, .route_count = 1};
    tare_loop *loop;
    tare_http_server *server;
    tare_status status;
    if ((status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_http_start(loop, &config, &memory, &server)) ||
        (status = tare_http_listen(server, count > 1 ? words[1] : "http://localhost:8000", NULL))) {
        return fprintf(stderr, "hello: %s\n", tare_status_text(status)), 1;
    }
    tare_loop_run(loop);
}
