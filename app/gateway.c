#include "gateway.h"

#include "command.h"
#include "diagnostics.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <tare/url.h>

/* Listeners, and connections that are still closing. */
#define SPARE_SOCKETS 32

/* Browsers send only a scheme, a host and a port, so anything else would silently never match. */
static int check_origins(const setting *origins) {
    tare_slice rest = tare_text(origins->text);
    if (tare_slice_equal(rest, TARE_TEXT("*"))) {
        return EXIT_DONE;
    }
    while (rest.size) {
        tare_slice origin = tare_slice_trim(tare_slice_split(&rest, ','));
        tare_url url;
        if (tare_url_parse(origin, &url) != TARE_OK || url.host.size == 0 ||
            url.scheme.size + strlen("://") + url.authority.size != origin.size) {
            return complain(EXIT_USAGE,
                            "%s: http.cors takes * or origins such as https://app.example, "
                            "not \"%.*s\"",
                            origins->origin, (int)origin.size, (const char *)origin.data);
        }
    }
    return EXIT_DONE;
}

/* RFC 6797 section 7.2: only over a secure transport. */
static tare_status insist_on_tls(const tare_http_event *event, void *seconds) {
    tare_stream_info link = {0};
    char value[32];
    if (event->type == TARE_HTTP_REQUEST) {
        tare_stream_describe(event->body, &link);
    }
    if (!link.secure) {
        return TARE_OK;
    }
    snprintf(value, sizeof value, "max-age=%lu", (unsigned long)((setting *)seconds)->number);
    return tare_http_add_header(event->exchange, "Strict-Transport-Security", tare_text(value));
}

static int plan_routes(gateway *self) {
    setting *of = self->settings.of;
    if (of[HTTP_DIAGNOSTICS].number) {
        gateway_add_route(self, (tare_http_route){"GET", "/hello", diagnostics_hello, NULL});
        gateway_add_route(self, (tare_http_route){"POST", "/api/echo", diagnostics_echo, NULL});
        gateway_add_route(self, (tare_http_route){"POST", "/api/parts", diagnostics_parts, NULL});
    }
    gateway_add_private_route(
        self, (tare_http_route){"GET", "/api/bench_x25519", diagnostics_x25519, NULL});
    self->cors.origins = of[HTTP_CORS].text;
    if (self->cors.origins) {
        gateway_add_middleware(self, (tare_http_route){NULL, NULL, tare_http_cors, &self->cors});
    }
    if (of[HTTPS_HSTS].number) {
        gateway_add_middleware(self, (tare_http_route){NULL, NULL, insist_on_tls, &of[HTTPS_HSTS]});
    }
    if (self->https_address.family) {
        gateway_add_middleware(
            self, (tare_http_route){NULL, NULL, tare_http3_advertise, &self->tls.http3});
    }
    return check_origins(&of[HTTP_CORS]);
}

/* Each exchange may hold a file open. */
static int claim_descriptors(const gateway *self) {
    rlim_t needed = (rlim_t)self->port_config.sockets + self->http_config.exchanges + 16;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= needed) {
        return EXIT_DONE;
    }
    limit.rlim_cur = needed;
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0) {
        return complain(
            EXIT_USAGE,
            "http.connections %u needs %lu open files, and the limit is %lu (ulimit -Hn)",
            self->http_config.connections, (unsigned long)needed, (unsigned long)limit.rlim_max);
    }
    return EXIT_DONE;
}

static void budget_own(gateway *self) {
    const tare_sockets_config *port = &self->port_config;
    const tare_http_config *http = &self->http_config;
    const tare_http2_config *http2 = &self->http2_config;
    const tare_tls_config *tls = &self->tls.config;
    gateway_budget(self, "network", tare_sockets_size(port), "%u sockets, %u buffers of %u",
                   port->sockets, port->buffers, port->buffer_size);
    gateway_budget(self, "http", tare_http_size(http), "%u connections, %u exchanges of %u",
                   http->connections, http->exchanges, http->exchange_size);
    gateway_budget(self, "http2", tare_http2_size(http2),
                   "%u connections, each with %u streams and a buffer of %u", http2->connections,
                   http2->streams, http2->buffer_size);
    if (self->https_address.family) {
        gateway_budget(self, "tls", tare_tls_server_size(tls),
                       "%u connections, %u handshakes, %u large buffers", tls->connections,
                       tls->handshakes, tls->large_buffers);
        const tare_quic_config *quic = &self->tls.http3_config;
        gateway_budget(self, "http3", tare_http3_size(quic), "%u connections, each with %u streams",
                       quic->connections, quic->streams);
    }
}

int gateway_plan(gateway *self, char **arguments) {
    *self = (gateway){0};
    if (!settings_read(&self->settings, arguments)) {
        return EXIT_USAGE;
    }
    const setting *of = self->settings.of;
    /* Otherwise the plain port would quietly serve everybody. */
    if (of[TLS_CLIENT_CA].text && !of[HTTPS_PORT].origin) {
        return complain(EXIT_USAGE, "%s: tls.client_ca needs https.port", of[TLS_CLIENT_CA].origin);
    }
    uint32_t connections = (uint32_t)of[HTTP_CONNECTIONS].number;
    uint32_t exchanges = (uint32_t)of[HTTP_EXCHANGES].number;
    exchanges = exchanges < connections ? exchanges : connections;
    self->http_config = (tare_http_config){
        .routes = self->routes,
        .middleware = self->middleware,
        .explain = tare_status_text,
        .connections = connections,
        .exchanges = exchanges,
        .exchange_size = 16384,
        .body_limit = of[HTTP_BODY_LIMIT].number,
        .head_timeout_ms = (uint32_t)of[HTTP_TIMEOUT].number * 1000,
        .stall_timeout_ms = (uint32_t)of[HTTP_TIMEOUT].number * 3000,
        .idle_timeout_ms = (uint32_t)of[HTTP_IDLE_TIMEOUT].number * 1000,
    };
    self->port_config = (tare_sockets_config){.sockets = connections + SPARE_SOCKETS,
                                              .buffers = exchanges + exchanges / 4 + 8,
                                              .buffer_size = 65536};
    self->http_address = gateway_address(self, "http.port");
    self->https_address = gateway_address(self, "https.port");
    /* Enough for all that a client may send before it has seen the settings. */
    self->http2_config = (tare_http2_config){.connections = connections < 128 ? connections : 128,
                                             .streams = 100,
                                             .buffer_size = 131072};
    int exit_status = plan_routes(self);
    if (exit_status == EXIT_DONE && self->https_address.family) {
        exit_status = gateway_tls_plan(&self->tls, &self->settings, connections, exchanges);
    }
    exit_status = exit_status ? exit_status : services_plan(self);
    if (exit_status != EXIT_DONE) {
        return exit_status;
    }
    budget_own(self);
    return claim_descriptors(self);
}

typedef struct address_text {
    char text[TARE_ADDRESS_TEXT_SIZE + 1];
} address_text;

static address_text text_of(const tare_address *address) {
    address_text result = {{0}};
    tare_writer writer = tare_writer_of(result.text, sizeof result.text - 1);
    tare_write_address(&writer, address);
    return result;
}

void gateway_print_log(const tare_log_event *event, void *user) {
    (void)user;
    if (event->level <= TARE_LOG_WARNING) {
        complain(EXIT_FAILED, "%s: %s: %s", event->source, event->message,
                 tare_status_text(event->status));
    }
}

static int listen_at(gateway *self, tare_address *address, const char *key, tare_layer *layer) {
    tare_status status =
        address->family ? tare_http_listen_at(self->http, address, layer) : TARE_OK;
    return status == TARE_OK ? EXIT_DONE
                             : complain(EXIT_FAILED, "cannot listen on %s (%s): %s",
                                        text_of(address).text, key, tare_status_text(status));
}

/* A port that the system chose for TCP may be taken on UDP. Alt-Svc names whichever is got. */
static int listen_for_http3(gateway *self) {
    gateway_tls *tls = &self->tls;
    tare_address address = self->https_address;
    tare_memory before = self->memory;
    tare_status status = tare_http3_start(self->http, tls->server, &tls->http3_config, &address,
                                          &self->memory, &tls->http3);
    if (status == TARE_ERROR_ADDRESS_IN_USE && gateway_address(self, "https.port").port == 0) {
        address.port = 0;
        self->memory = before;
        status = tare_http3_start(self->http, tls->server, &tls->http3_config, &address,
                                  &self->memory, &tls->http3);
    }
    return status == TARE_OK ? EXIT_DONE
                             : complain(EXIT_FAILED, "cannot listen on UDP %s (https.port): %s",
                                        text_of(&address).text, tare_status_text(status));
}

int gateway_start(gateway *self) {
    self->memory.data = malloc(self->memory.size);
    if (!self->memory.data) {
        return complain(EXIT_FAILED, "cannot get %zu bytes of memory", self->memory.size);
    }
    tare_status status = tare_posix_start(&self->port_config, &self->memory, &self->loop);
    if (status == TARE_OK) {
        tare_loop_set_log(self->loop, gateway_print_log, NULL);
        status = tare_http_start(self->loop, &self->http_config, &self->memory, &self->http);
    }
    if (status == TARE_OK) {
        status = tare_http2_start(self->http, &self->http2_config, &self->memory);
    }
    if (status != TARE_OK) {
        return complain(EXIT_FAILED, "cannot start: %s", tare_status_text(status));
    }
    int exit_status = services_start(self, true);
    exit_status =
        exit_status ? exit_status : listen_at(self, &self->http_address, "http.port", NULL);
    if (exit_status == EXIT_DONE && self->https_address.family) {
        exit_status = gateway_tls_start(&self->tls, &self->settings, self->loop, &self->memory);
        exit_status = exit_status ? exit_status
                                  : listen_at(self, &self->https_address, "https.port",
                                              tare_tls_layer(self->tls.server));
        exit_status = exit_status ? exit_status : listen_for_http3(self);
    }
    return exit_status ? exit_status : services_start(self, false);
}

void gateway_end(gateway *self) {
    if (self->tls.http3) {
        tare_http3_stop(self->tls.http3);
    }
    if (self->http) {
        tare_http_stop(self->http);
    }
    services_end(self);
    gateway_tls_end(&self->tls);
    if (self->loop) {
        /* One more turn sends the last words. */
        tare_loop_poll(self->loop, 0);
        tare_sockets_stop(self->loop);
    }
    services_free(self);
    free(self->memory.data);
    settings_free(&self->settings);
}

void gateway_print_urls(gateway *self) {
    if (self->http_address.family) {
        gateway_print_url("http", &self->http_address);
    }
    if (self->https_address.family) {
        gateway_print_url("https", &self->https_address);
    }
    if (self->tls.certificate_path) {
        printf("certificate: %s\n", self->tls.certificate_path);
    }
    services_describe(self);
}

void gateway_print_budget(const gateway *self) {
    printf("memory: %zu bytes, all taken at start-up\n", self->memory.size);
    for (const budget_line *line = self->budget; line < self->budget + self->budget_count; line++) {
        printf("  %-9s %10zu  %s\n", line->name, line->bytes, line->holds);
    }
}
