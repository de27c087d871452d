/* Hello world over HTTP/1.1, 2 and 3, with the same handler.
 *
 *     hello_http3 FILE_WITH_KEY_AND_CERTIFICATE [PORT]
 *     gtlsclient --exit-on-all-streams-close 127.0.0.1 8443 https://localhost:8443/ */
#include <stdio.h>
#include <stdlib.h>
#include <tare/http2.h>
#include <tare/http3.h>
#include <tare/posix.h>
#include <tare/x509_files.h>

static tare_status hello(const tare_http_event *event, void *greeting) {
    bool asked = event->type == TARE_HTTP_REQUEST;
    return asked ? tare_http_reply(event->exchange, 200, "text/plain", tare_text(greeting)) : 0;
}

int main(int count, char **words) {
    static uint8_t file[16384], der[16384],
        bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_TLS_SERVER_SIZE(0, 0, 0, 0, 0) +
              TARE_HTTP_SIZE(6, 0, 0) + TARE_HTTP2_SIZE(0, 0, 0) + TARE_HTTP3_SIZE(0, 0, 0, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_loop *loop;
    tare_tls *tls;
    tare_http_server *server;
    tare_http3 *http3 = NULL;
    tare_private_key key;
    tare_tls_identity identity;
    tare_tls_config secure = {&tare_tls_default_algorithms, &identity, .protocols = "h2,http/1.1"};
    tare_http_route route = {"GET", "/", hello, "Hello, world\n"};
    tare_http_route advertise = {NULL, NULL, tare_http3_advertise, &http3};
    tare_http_config config = {&route, 1, &advertise, 1, .connections = 6};
    tare_address address = {{127, 0, 0, 1}, 0, 8443, TARE_IPV4};
    address.port = count > 2 ? (uint16_t)strtoul(words[2], NULL, 10) : address.port;

    FILE *opened = count > 1 ? fopen(words[1], "rb") : NULL;
    tare_slice pem = {file, opened ? fread(file, 1, sizeof file, opened) : 0};
    tare_status status =
        tare_tls_identity_load(&identity, &key, pem, pem, tare_span_of(der, sizeof der));
    tare_wipe(file, sizeof file);

    if (status || (status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_tls_server_start(loop, &secure, &memory, &tls)) ||
        (status = tare_http_start(loop, &config, &memory, &server)) ||
        (status = tare_http2_start(server, NULL, &memory)) ||
        (status = tare_http3_start(server, tls, NULL, &address, &memory, &http3)) ||
        (status = tare_http_listen_at(server, &address, tare_tls_layer(tls)))) {
        return fprintf(stderr, "hello_http3: %s\n", tare_status_text(status)), 1;
    }
    tare_loop_run(loop);
}
