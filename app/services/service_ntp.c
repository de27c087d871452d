/* ntp.source: the gateway's own clock. ntp.port and nts.port: the time for others. */
#include "../service.h"
#include "../time_source.h"
#include <stdio.h>

#define KEY_CONNECTIONS 16

typedef struct ntp_state {
    time_source source;
    tare_address address, key_address;
    tare_ntp_server_config config;
    tare_ntp_server *server;
    credentials *identity;
    tare_tls_config tls_config;
    tare_tls *tls;
} ntp_state;

static const setting_rule rules[] = {
    {"ntp.source", KIND_TEXT, NULL, 0, 0, "Sets the gateway's own clock: ntp://HOST or nts://HOST"},
    {"ntp.ca", KIND_PATH, NULL, 0, 0, "For nts://: trust these, not the system's roots"},
    {"ntp.interval", KIND_NUMBER, "64", 1, 86400, "Seconds between questions to the source"},
    {"ntp.port", KIND_UDP_PORT, NULL, 0, 65535, "NTP server"},
    {"ntp.stratum", KIND_NUMBER, NULL, 1, 15, "Without a source, vouch for the clock at this one"},
    {"nts.port", KIND_PORT, NULL, 0, 65535, "NTS key establishment, with tls.cert and tls.key"},
    {0},
};

static int plan_source(gateway *all, time_source *self) {
    const setting *url = gateway_setting(all, "ntp.source");
    reach *network = &self->network;
    if (!url->text) {
        return EXIT_DONE;
    }
    network->ca = gateway_setting(all, "ntp.ca")->text;
    self->config.interval_s = (uint32_t)gateway_setting(all, "ntp.interval")->number;
    const char *fault = time_source_read(self, url->text);
    if (fault) {
        return gateway_refuse(all, "ntp.source", fault);
    }
    if (!reach_load(network) ||
        (self->secure && !network->ca && !load_anchors(NULL, &network->anchors))) {
        return EXIT_USAGE;
    }
    gateway_budget(all, "clock", reach_size(network) + TIME_SOURCE_SIZE,
                   "an NTP client, its resolver and TLS");
    gateway_budget_sockets(all, 3);
    return EXIT_DONE;
}

static int plan_keys(gateway *all, ntp_state *self) {
    const char *certificate = gateway_setting(all, "tls.cert")->text;
    if (!self->address.family || !certificate) {
        return gateway_refuse(all, "nts.port", "needs ntp.port and tls.cert");
    }
    if (!(self->identity = credentials_load(certificate, gateway_setting(all, "tls.key")->text))) {
        return EXIT_USAGE;
    }
    self->tls_config =
        (tare_tls_config){&tare_tls_default_algorithms, &self->identity->identity,
                          TARE_NTS_PROTOCOL, .connections = 2 * KEY_CONNECTIONS, .handshakes = 4};
    gateway_budget(all, "nts",
                   tare_tls_server_size(&self->tls_config) + TARE_NTS_SERVER_SIZE(KEY_CONNECTIONS),
                   "%d connections with their TLS", KEY_CONNECTIONS);
    gateway_budget_sockets(all, KEY_CONNECTIONS + 1);
    return EXIT_DONE;
}

static int plan(gateway *all, void *state) {
    ntp_state *self = state;
    self->address = gateway_address(all, "ntp.port");
    self->key_address = gateway_address(all, "nts.port");
    self->config.stratum = (uint8_t)gateway_setting(all, "ntp.stratum")->number;
    if (self->address.family) {
        gateway_budget(all, "ntp", TARE_NTP_SERVER_SIZE, "a server and its two packets");
        gateway_budget_sockets(all, 1);
    }
    int exit_status = plan_source(all, &self->source);
    return exit_status == EXIT_DONE && self->key_address.family ? plan_keys(all, self)
                                                                : exit_status;
}

static tare_status serve_keys(ntp_state *self, tare_loop *loop, tare_memory *memory) {
    tare_status status = tare_tls_server_start(loop, &self->tls_config, memory, &self->tls);
    if (status != TARE_OK) {
        return status;
    }
    tare_nts_server_config config = {tare_tls_layer(self->tls), .connections = KEY_CONNECTIONS};
    return tare_nts_server_start(loop, &config, &self->key_address, memory, &self->config.nts);
}

static int start(gateway *all, void *state) {
    ntp_state *self = state;
    tare_loop *loop = gateway_loop(all);
    tare_memory *memory = gateway_memory(all);
    tare_status status;
    if (*self->source.url && ((status = reach_join(&self->source.network, loop, memory)) ||
                              (status = time_source_start(&self->source, memory)))) {
        return complain(EXIT_FAILED, "cannot start NTP: %s", tare_status_text(status));
    }
    self->config.source = self->source.client;
    if (self->key_address.family && (status = serve_keys(self, loop, memory))) {
        return gateway_listened("nts.port", &self->key_address, status);
    }
    if (self->address.family && (status = tare_ntp_server_start(loop, &self->config, &self->address,
                                                                memory, &self->server))) {
        return gateway_listened("ntp.port", &self->address, status);
    }
    return EXIT_DONE;
}

static void describe(gateway *all, void *state, bool checking) {
    const ntp_state *self = state;
    (void)all, (void)checking;
    if (self->address.family) {
        gateway_print_url("ntp", &self->address);
    }
    if (self->key_address.family) {
        gateway_print_url("nts", &self->key_address);
    }
    if (*self->source.url) {
        printf("clock: follows %s\n", self->source.url);
    } else if (self->address.family && !self->config.stratum) {
        puts("clock: served as not synchronised, for want of ntp.source or ntp.stratum");
    }
}

static void measure(void *state, usage_report *report, void *user) {
    const ntp_state *self = state;
    if (self->source.client) {
        const tare_ntp_report *clock = tare_ntp_client_report(self->source.client);
        report("source",
               &(tare_usage){1, clock->status == TARE_OK, clock->replies != 0, clock->failures},
               user);
    }
    if (self->config.nts) {
        report("key_connections", &tare_nts_server_count(self->config.nts)->connections, user);
    }
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    const ntp_state *self = state;
    if (self->source.client) {
        const tare_ntp_report *clock = tare_ntp_client_report(self->source.client);
        *counters++ = (service_counter){"tare_clock_steps_total", clock->steps};
        *counters++ = (service_counter){"tare_clock_ignored_replies_total", clock->ignored};
    }
    if (self->server) {
        const tare_ntp_server_counters *served = tare_ntp_server_count(self->server);
        *counters++ = (service_counter){"tare_ntp_answered_total", served->answered};
        *counters++ = (service_counter){"tare_ntp_malformed_total", served->malformed};
        *counters = (service_counter){"tare_ntp_not_authentic_total", served->refused};
    }
}

static void end(gateway *all, void *state) {
    ntp_state *self = state;
    (void)all;
    if (self->server) {
        tare_ntp_server_stop(self->server);
    }
    if (self->config.nts) {
        tare_nts_server_stop(self->config.nts);
    }
    if (self->tls) {
        tare_tls_stop(self->tls);
    }
    credentials_free(self->identity);
    time_source_stop(&self->source);
}

/* It turns the loop to end, which is safe only while all the others are up. */
extern const service ntp_service;
const service ntp_service = {.name = "ntp",
                             .order = ORDER_GUARD + 8,
                             .rules = rules,
                             .state_size = sizeof(ntp_state),
                             .plan = plan,
                             .start = start,
                             .describe = describe,
                             .measure = measure,
                             .count = count,
                             .end = end};
