/* A web server on an ESP32. Name the network under "Example Connection Configuration" in
 * `idf.py menuconfig`. */
#include <esp_event.h>
#include <esp_netif.h>
#include <esp_random.h>
#include <nvs_flash.h>
#include <protocol_examples_common.h>
#include <stdio.h>
#include <tare/http.h>
#include <tare/sockets.h>

#ifndef SERVER_URL
#define SERVER_URL "http://0.0.0.0:80"
#endif

enum { SOCKETS = 12, BUFFERS = 4, BUFFER_SIZE = 2048, CONNECTIONS = 8, EXCHANGES = 4 };

/* The generator is only unpredictable while the radio is on. */
static tare_status fill(tare_random *random, uint8_t *output, size_t size) {
    (void)random;
    esp_fill_random(output, size);
    return TARE_OK;
}

static tare_status hello(const tare_http_event *event, void *greeting) {
    bool asked = event->type == TARE_HTTP_REQUEST;
    return asked ? tare_http_reply(event->exchange, 200, "text/plain", tare_text(greeting)) : 0;
}

void app_main(void) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(SOCKETS, BUFFERS, BUFFER_SIZE) +
                         TARE_HTTP_SIZE(CONNECTIONS, EXCHANGES, 0)];
    static tare_random entropy = {fill};
    static const tare_http_route route = {"GET", "/", hello, "Hello, world\n"};
    tare_memory memory = TARE_MEMORY(bytes);
    tare_sockets_config port = {
        .sockets = SOCKETS, .buffers = BUFFERS, .buffer_size = BUFFER_SIZE, .random = &entropy};
    tare_http_config web = {
        .routes = &route, .route_count = 1, .connections = CONNECTIONS, .exchanges = EXCHANGES};
    tare_loop *loop;
    tare_http_server *server;
    tare_status status;
    ESP_ERROR_CHECK(nvs_flash_init());
    ESP_ERROR_CHECK(esp_netif_init());
    ESP_ERROR_CHECK(esp_event_loop_create_default());
    ESP_ERROR_CHECK(example_connect());
    if ((status = tare_sockets_start(&port, &memory, &loop)) ||
        (status = tare_http_start(loop, &web, &memory, &server)) ||
        (status = tare_http_listen(server, SERVER_URL, NULL))) {
        printf("tare: %s\n", tare_status_text(status));
        return;
    }
    tare_loop_run(loop);
}
