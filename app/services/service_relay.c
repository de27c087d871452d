/* Forwards relay.port to relay.to. */
#include "../service.h"

#include "../reach.h"
#include "../remote_url.h"
#include <tare/relay.h>

typedef struct relay_state {
    tare_address address;
    remote_url target;
    tare_relay_config config;
    reach network;
    tare_relay *relay;
} relay_state;

static const setting_rule rules[] = {
    {"relay.port", KIND_PORT, NULL, 0, 65535, "TCP port to forward; it has no login"},
    {"relay.to", KIND_TEXT, NULL, 0, 0, "Where to, as HOST:PORT"},
    {"relay.allow", KIND_TEXT, NULL, 0, 0, "The clients' addresses and networks; else loopback"},
    {"relay.connections", KIND_NUMBER, "16", 1, 10000, "Forwarded connections at once"},
    {"relay.idle_timeout", KIND_NUMBER, "600", 1, 604800, "Seconds of silence that end one"},
    {0},
};

static int plan(gateway *all, void *state) {
    relay_state *self = state;
    const char *target = gateway_setting(all, "relay.to")->text;
    self->address = gateway_address(all, "relay.port");
    if (!self->address.family) {
        return target ? gateway_refuse(all, "relay.to", "needs relay.port") : EXIT_DONE;
    }
    if (!target) {
        return gateway_refuse(all, "relay.port", "needs relay.to");
    }
    if (remote_place_read(&self->target, target) || !self->target.port) {
        return gateway_refuse(all, "relay.to", "takes HOST:PORT");
    }
    tare_address literal;
    if (tare_address_parse(tare_text(self->target.host), self->target.port, &literal) == TARE_OK &&
        tare_address_equal(&literal, &self->address)) {
        return gateway_refuse(all, "relay.to", "is the relay itself");
    }
    self->config = (tare_relay_config){
        .host = tare_text(self->target.host),
        .port = self->target.port,
        .allowed = gateway_setting(all, "relay.allow")->text,
        .connections = (uint32_t)gateway_setting(all, "relay.connections")->number,
        .idle_timeout_ms = 1000 * (uint32_t)gateway_setting(all, "relay.idle_timeout")->number};
    if (gateway_check_allow_list(all, "relay.allow") || !reach_load(&self->network)) {
        return EXIT_USAGE;
    }
    gateway_budget(all, "relay",
                   TARE_RELAY_SIZE(self->config.connections) + reach_size(&self->network),
                   "%u connections and a resolver", self->config.connections);
    gateway_budget_sockets(all, 2 * self->config.connections + 1);
    gateway_budget_buffers(all, 2 * self->config.connections);
    return EXIT_DONE;
}

static int start(gateway *all, void *state) {
    relay_state *self = state;
    if (!self->address.family) {
        return EXIT_DONE;
    }
    tare_status status = reach_join(&self->network, gateway_loop(all), gateway_memory(all));
    self->config.dialer = self->network.dialer;
    if (status || (status = tare_relay_start(gateway_loop(all), &self->config, &self->address,
                                             gateway_memory(all), &self->relay))) {
        return gateway_listened("relay.port", &self->address, status);
    }
    return EXIT_DONE;
}

static void describe(gateway *all, void *state, bool checking) {
    const relay_state *self = state;
    (void)all;
    (void)checking;
    if (self->address.family) {
        gateway_print_url("relay", &self->address);
    }
}

static void measure(void *state, usage_report *report, void *user) {
    const relay_state *self = state;
    if (self->relay) {
        report("connections", &tare_relay_count(self->relay)->connections, user);
    }
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    const relay_state *self = state;
    if (self->relay) {
        const tare_relay_counters *seen = tare_relay_count(self->relay);
        counters[0] = (service_counter){"tare_relay_denied_total", seen->denied};
        counters[1] = (service_counter){"tare_relay_failed_total", seen->failed};
    }
}

static void end(gateway *all, void *state) {
    relay_state *self = state;
    (void)all;
    if (self->relay) {
        tare_relay_stop(self->relay);
    }
    reach_stop(&self->network);
}

extern const service relay_service;
const service relay_service = {.name = "relay",
                               .order = ORDER_PROTOCOL,
                               .rules = rules,
                               .state_size = sizeof(relay_state),
                               .plan = plan,
                               .start = start,
                               .describe = describe,
                               .measure = measure,
                               .count = count,
                               .end = end};
