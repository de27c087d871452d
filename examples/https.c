/* Hello world over TLS, with the same handler.
 *
 *   https FILE_WITH_KEY_AND_CERTIFICATE [URL]
 */
#include <stdio.h>
#include <tare/http.h>
#include <tare/posix.h>
#include <tare/tls.h>
#include <tare/x509_files.h>

static tare_status hello(const tare_http_event *event, void *greeting) {
    bool asked = event->type == TARE_HTTP_REQUEST;
    return asked ? tare_http_reply(event->exchange, 200, "text/plain", tare_text(greeting)) : 0;
}

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_HTTP_SIZE(0, 0, 0) +
                         TARE_TLS_SERVER_SIZE(0, 0, 0, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_http_route routes[] = {{"GET", "/", hello, "Hello, world\n"}};
    tare_http_config config = {.routes = routes, .route_count = 1};
    tare_loop *loop;
    tare_http_server *server;
    tare_status status;

    static uint8_t file[16384], der[16384];
    FILE *opened = count > 1 ? fopen(words[1], "rb") : NULL;
    tare_slice pem = {file, opened ? fread(file, 1, sizeof file, opened) : 0};
    tare_private_key key;
    tare_tls_identity identity;
    tare_tls_config secure = {.algorithms = &tare_tls_default_algorithms, .identity = &identity};
    tare_tls *tls;
    status = tare_tls_identity_load(&identity, &key, pem, pem, tare_span_of(der, sizeof der));
    tare_wipe(file, sizeof file);

    if (status || (status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_tls_server_start(loop, &secure, &memory, &tls)) ||
        (status = tare_http_start(loop, &config, &memory, &server)) ||
        (status = tare_http_listen(server, count > 2 ? words[2] : "https://localhost:8443",
                                   tare_tls_layer(tls)))) {
        return fprintf(stderr, "https: %s\n", tare_status_text(status)), 1;
    }
    tare_loop_run(loop);
}
