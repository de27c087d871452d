// A web server on an ESP32. Fill in the network's name and password.
#include <Tare.h>
#include <WiFi.h>

#ifndef SERVER_URL
#define SERVER_URL "http://0.0.0.0:80"
#endif

static tare_status hello(const tare_http_event *event, void *) {
  if (event->type != TARE_HTTP_REQUEST) {
    return TARE_OK;
  }
  return tare_http_reply(event->exchange, 200, "text/plain", TARE_TEXT("Hello, world\n"));
}

static uint8_t bytes[TARE_SOCKETS_SIZE(10, 4, 2048) + TARE_HTTP_SIZE(6, 4, 0)];
static const tare_http_route route = {"GET", "/", hello, nullptr};
static tare_loop *network;

void setup() {
  Serial.begin(115200);
  WiFi.begin("name", "password");
  while (WiFi.status() != WL_CONNECTED) {
    delay(100);
  }
  tare_memory memory = TARE_MEMORY(bytes);
  tare_sockets_config port = {};
  port.sockets = 10;
  port.buffers = 4;
  port.buffer_size = 2048;
  tare_http_config web = {};
  web.routes = &route;
  web.route_count = 1;
  web.connections = 6;
  web.exchanges = 4;
  tare_http_server *server;
  tare_status status;
  if ((status = tare_sockets_start(&port, &memory, &network)) ||
      (status = tare_http_start(network, &web, &memory, &server)) ||
      (status = tare_http_listen(server, SERVER_URL, nullptr))) {
    Serial.println(tare_status_text(status));
  }
}

void loop() {
  if (network) {
    tare_loop_poll(network, TARE_MILLISECONDS(10));
  }
}
