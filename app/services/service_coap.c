/* The points over CoAP, on coap.port and coaps.port. */
#include "service_points.h"

#include "../gateway.h"
#include "../key_file.h"
#include <stdio.h>
#include <stdlib.h>
#include <tare/coap_points.h>
#include <tare/dtls.h>

typedef struct coap_listener {
    tare_address address;
    tare_coap_points binding;
    tare_coap_route route;
    tare_coap_server *server;
} coap_listener;

typedef struct coap_state {
    coap_listener listeners[2]; /* The second is the secure one. */
    tare_coap_config config;
    tare_dtls_config dtls_config;
    tare_dtls *dtls;
    gateway_tls tls; /* For the certificate alone. */
    key_file keys;
    bool certified;
} coap_state;

static const char *const schemes[] = {"coap", "coaps"};
static const char *const ports[] = {"coap.port", "coaps.port"};

static const setting_rule rules[] = {
    {"coap.port", KIND_UDP_PORT, NULL, 0, 65535, "CoAP server for the points; it has no login"},
    {"coap.read_only", KIND_SWITCH, "on", 0, 0,
     "Take no writes from clients without a key or certificate"},
    {"coap.observers", KIND_NUMBER, "64", 1, 10000, "Observations at once, on each CoAP port"},
    {"coap.amplification", KIND_NUMBER, "3", 3, 1000,
     "A request on coap.port draws at most this many times its size"},
    {"coaps.port", KIND_UDP_PORT, NULL, 0, 65535, "CoAP over DTLS 1.3 and 1.2"},
    {"coaps.keys", KIND_PATH, NULL, 0, 0,
     "Admit clients by these pre-shared keys, lines of IDENTITY:KEY"},
    {"coaps.client_ca", KIND_PATH, NULL, 0, 0,
     "Admit clients with certificates from these authorities"},
    {"coaps.peers", KIND_NUMBER, "32", 1, 10000, "DTLS clients at once"},
    {0},
};

static tare_slice find_key(tare_slice identity, void *user) {
    return key_file_find(user, identity);
}

static int plan_dtls(gateway *all, coap_state *self) {
    const setting *keys = gateway_setting(all, "coaps.keys");
    const setting *authorities = gateway_setting(all, "coaps.client_ca");
    uint32_t peers = (uint32_t)gateway_setting(all, "coaps.peers")->number;
    if (!self->listeners[1].address.family) {
        const setting *named = keys->text ? keys : authorities;
        return named->text ? complain(EXIT_USAGE, "%s: %s needs coaps.port", named->origin,
                                      keys->text ? "coaps.keys" : "coaps.client_ca")
                           : EXIT_DONE;
    }
    int exit_status = gateway_tls_plan(&self->tls, &all->settings, 1, 1);
    /* Otherwise this port would quietly serve those whom HTTPS refuses. */
    if (exit_status == EXIT_DONE && self->tls.anchors.size && !keys->text && !authorities->text) {
        return complain(EXIT_USAGE,
                        "with tls.client_ca, coaps.port needs coaps.client_ca or coaps.keys");
    }
    free(self->tls.anchors.data);
    self->tls.anchors = (tare_span){0};
    if (exit_status != EXIT_DONE || (keys->text && !key_file_load(&self->keys, keys->text)) ||
        (authorities->text && !load_certificates(authorities->text, &self->tls.anchors))) {
        return EXIT_USAGE;
    }
    /* With a certificate but no authorities, a client could do without a key. */
    self->certified = authorities->text || !keys->text;
    self->listeners[1].binding.writes =
        keys->text || authorities->text || self->listeners[0].binding.writes;
    self->dtls_config = (tare_dtls_config){.algorithms = &self->tls.algorithms,
                                           .user = &self->keys,
                                           .peers = peers,
                                           .handshakes = peers < 4 ? peers : 4,
                                           .message_limit = 16384};
    gateway_budget(all, "dtls", tare_dtls_server_size(&self->dtls_config),
                   "%u clients, %u handshakes", peers, self->dtls_config.handshakes);
    return EXIT_DONE;
}

static int plan(gateway *all, void *state) {
    coap_state *self = state;
    self->config = (tare_coap_config){
        .route_count = 1,
        .exchanges = 64,
        .transfers = 4,
        .observers = (uint32_t)gateway_setting(all, "coap.observers")->number,
        .body_size = TARE_POINT_JSON_SIZE(TARE_POINT_TEXT_LIMIT),
        .amplification = (uint32_t)gateway_setting(all, "coap.amplification")->number};
    self->listeners[0].binding.writes = !gateway_setting(all, "coap.read_only")->number;
    for (size_t i = 0; i < 2; i++) {
        self->listeners[i].address = gateway_address(all, ports[i]);
        if (self->listeners[i].address.family) {
            gateway_budget(all, schemes[i], tare_coap_size(&self->config),
                           "%u exchanges, %u observers", self->config.exchanges,
                           self->config.observers);
            gateway_budget_sockets(all, 1);
        }
    }
    return plan_dtls(all, self);
}

/* `*endpoint` becomes the one to close after a failure. */
static tare_status start_secure(gateway *all, coap_state *self, tare_endpoint **endpoint) {
    tare_status status = tare_dtls_server_start(gateway_loop(all), &self->dtls_config, *endpoint,
                                                gateway_memory(all), &self->dtls);
    if (status != TARE_OK) {
        return status;
    }
    *endpoint = tare_dtls_endpoint(self->dtls);
    tare_dtls_server_use_1_2(self->dtls);
    if (self->keys.count) {
        tare_dtls_use_key_lookup(self->dtls, find_key);
    }
    self->tls.trust = (tare_trust){.algorithms = &tare_x509_all_algorithms,
                                   .anchors = {self->tls.anchors.data, self->tls.anchors.size}};
    status =
        self->tls.anchors.size ? tare_dtls_use_trust(self->dtls, &self->tls.trust, false) : TARE_OK;
    return status != TARE_OK
               ? status
               : tare_coap_start_secure(gateway_loop(all), &self->config, self->dtls,
                                        gateway_memory(all), &self->listeners[1].server);
}

static int start_listener(gateway *all, coap_state *self, bool secure) {
    coap_listener *listener = &self->listeners[secure];
    tare_endpoint *endpoint = NULL;
    listener->binding.points = gateway_points(all);
    listener->route = tare_coap_points_route(&listener->binding);
    self->config.routes = &listener->route;
    tare_status status = tare_endpoint_open(gateway_loop(all), &listener->address, NULL, &endpoint);
    if (status == TARE_OK) {
        listener->address = endpoint->address;
        status = secure ? start_secure(all, self, &endpoint)
                        : tare_coap_start(gateway_loop(all), &self->config, endpoint,
                                          gateway_memory(all), &listener->server);
        if (status != TARE_OK) {
            tare_endpoint_close(endpoint);
        }
    }
    if (status != TARE_OK) {
        return gateway_listened(ports[secure], &listener->address, status);
    }
    tare_coap_points_follow(&listener->binding, gateway_loop(all), listener->server);
    return EXIT_DONE;
}

static int start(gateway *all, void *state) {
    coap_state *self = state;
    int exit_status = EXIT_DONE;
    if (self->certified) {
        if (!gateway_tls_identify(&self->tls, &all->settings, gateway_loop(all))) {
            return EXIT_FAILED;
        }
        self->dtls_config.identity = &self->tls.current->identity;
    }
    for (size_t i = 0; i < 2 && exit_status == EXIT_DONE; i++) {
        exit_status = self->listeners[i].address.family ? start_listener(all, self, i) : EXIT_DONE;
    }
    return exit_status;
}

static void describe(gateway *all, void *state, bool checking) {
    const coap_state *self = state;
    for (size_t i = 0; i < 2; i++) {
        if (self->listeners[i].address.family) {
            gateway_print_url(schemes[i], &self->listeners[i].address);
        }
    }
    if (self->certified && !checking && !all->https_address.family) {
        printf("certificate: %s\n", self->tls.certificate_path);
    }
}

static void measure(void *state, usage_report *report, void *user) {
    static const char *const names[][3] = {
        {"exchanges", "observers", "transfers"},
        {"secure_exchanges", "secure_observers", "secure_transfers"}};
    const coap_state *self = state;
    for (size_t i = 0; i < 2; i++) {
        if (self->listeners[i].server) {
            const tare_coap_counters *counters = tare_coap_count(self->listeners[i].server);
            report(names[i][0], &counters->exchanges, user);
            report(names[i][1], &counters->observers, user);
            report(names[i][2], &counters->transfers, user);
        }
    }
    if (self->listeners[1].server) {
        report("peers", &tare_dtls_count(self->dtls)->peers, user);
        report("handshakes", &tare_dtls_count(self->dtls)->handshakes, user);
    }
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    static const char *const names[][2] = {
        {"tare_coap_requests_total", "tare_coap_malformed_total"},
        {"tare_coaps_requests_total", "tare_coaps_malformed_total"}};
    const coap_state *self = state;
    for (size_t i = 0; i < 2; i++) {
        if (self->listeners[i].server) {
            const tare_coap_counters *seen = tare_coap_count(self->listeners[i].server);
            *counters++ = (service_counter){names[i][0], seen->requests};
            *counters++ = (service_counter){names[i][1], seen->malformed};
        }
    }
    if (self->listeners[1].server) {
        const tare_dtls_counters *seen = tare_dtls_count(self->dtls);
        *counters++ = (service_counter){"tare_dtls_dropped_total", seen->dropped};
        *counters = (service_counter){"tare_dtls_failed_handshakes_total", seen->failed};
    }
}

static void end(gateway *all, void *state) {
    coap_state *self = state;
    (void)all;
    for (size_t i = 0; i < 2; i++) {
        tare_coap_points_unfollow(&self->listeners[i].binding);
        if (self->listeners[i].server) {
            tare_coap_stop(self->listeners[i].server);
        }
    }
    gateway_tls_end(&self->tls);
    key_file_free(&self->keys);
}

extern const service coap_service;
const service coap_service = {.name = "coap",
                              .order = ORDER_PROTOCOL,
                              .rules = rules,
                              .state_size = sizeof(coap_state),
                              .plan = plan,
                              .start = start,
                              .describe = describe,
                              .measure = measure,
                              .count = count,
                              .end = end};
