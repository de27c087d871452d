/* opcua.*: the points as an OPC UA server. */
#include "login.h"
#include "service_points.h"

#include "../credentials.h"
#include "../opcua_credentials.h"
#include "../own_certificate.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/opcua_security.h>

#define REFUSAL_PAUSE TARE_SECONDS(1)

typedef struct opcua_state {
    tare_address address;
    tare_opcua_config config;
    tare_opcua_security_config security;
    credentials *own;
    tare_span trusted;
    state_path certificate, refused;
    tare_loop *loop;
    tare_time next_refusal;
    tare_opcua_server *server;
} opcua_state;

static const setting_rule rules[] = {
    {"opcua.port", KIND_PORT, NULL, 0, 65535, "OPC UA server for the points; usually 4840"},
    {"opcua.security", KIND_TEXT, "basic256sha256", 0, 0, "With none, clients need no certificate"},
    {"opcua.anonymous", KIND_TEXT, "read", 0, 0, "Without a user, a client may read, write or off"},
    {"opcua.trust", KIND_PATH, NULL, 0, 0, "A file or folder of trusted clients' certificates"},
    {"opcua.cert", KIND_PATH, NULL, 0, 0, "Without one, the first run makes one"},
    {"opcua.key", KIND_PATH, NULL, 0, 0, "The certificate's RSA key, if it is in another file"},
    {"opcua.sessions", KIND_NUMBER, "8", 1, 1000, "OPC UA clients at once"},
    {"opcua.items", KIND_NUMBER, "1000", 1, 30000, "Monitored items in each session"},
    {"opcua.message_size", KIND_NUMBER, "131072", 12288, 1 << 24, "Bytes in a request or response"},
    {0},
};

/* The index of the setting's value among `choices`, or -1. */
static int choice_of(const gateway *all, const char *name, const char *choices) {
    tare_slice value = tare_text(gateway_setting(all, name)->text);
    tare_slice rest = tare_text(choices);
    for (int index = 0; rest.size; index++) {
        if (tare_slice_equal_caseless(tare_slice_split(&rest, ' '), value)) {
            return index;
        }
    }
    return -1;
}

static bool load_identity(opcua_state *self, const char *certificate, const char *key) {
    tare_certificate own;
    if (!(self->own = credentials_load(certificate, key))) {
        return false;
    }
    tare_slice chain = tare_slice_of(self->own->chain.data, self->own->chain.size);
    self->security.certificate = chain;
    self->security.key = &self->own->key.rsa;
    return (tare_certificate_next(&chain, &own) == TARE_OK && own.key_kind == TARE_KEY_RSA &&
            tare_certificate_uri(&own).size) ||
           !complain(EXIT_USAGE,
                     "%s: OPC UA needs an RSA key, and a URI among the alternative names",
                     certificate);
}

static int plan(gateway *all, void *state) {
    opcua_state *self = state;
    int security = choice_of(all, "opcua.security", "basic256sha256 none");
    int anonymous = choice_of(all, "opcua.anonymous", "read write off");
    const char *trust = gateway_setting(all, "opcua.trust")->text;
    const char *certificate = gateway_setting(all, "opcua.cert")->text;
    const char *key = gateway_setting(all, "opcua.key")->text;
    if (security < 0 || anonymous < 0) {
        return security < 0 ? gateway_refuse(all, "opcua.security", "is not basic256sha256 or none")
                            : gateway_refuse(all, "opcua.anonymous", "is not read, write or off");
    }
    if (key && !certificate) {
        return gateway_refuse(all, "opcua.key", "needs opcua.cert");
    }
    if (!(self->address = gateway_address(all, "opcua.port")).family) {
        return EXIT_DONE;
    }
    if ((trust && !opcua_trust_load(trust, &self->trusted)) ||
        (certificate && !load_identity(self, certificate, key))) {
        return EXIT_USAGE;
    }
    self->config = (tare_opcua_config){
        .allow_none = security,
        .anonymous = (uint8_t)anonymous,
        .name = "Tare gateway",
        .version = TARE_VERSION,
        .sessions = (uint32_t)gateway_setting(all, "opcua.sessions")->number,
        .message_size = (uint32_t)gateway_setting(all, "opcua.message_size")->number,
        .items = (uint32_t)gateway_setting(all, "opcua.items")->number};
    self->security.sessions = self->config.sessions;
    gateway_budget(all, "opcua",
                   tare_opcua_size(&self->config) + tare_opcua_security_size(&self->security),
                   "%u sessions of %u monitored items", self->config.sessions, self->config.items);
    gateway_budget_sockets(all, self->config.sessions + 2);
    return EXIT_DONE;
}

/* Keeps the last one for the operator to look at. Strangers cause this, so it is paced. */
static void keep_refused(tare_slice certificate, tare_status cause, void *user) {
    opcua_state *self = user;
    tare_time now = tare_loop_scheduler(self->loop)->now;
    uint8_t bytes[2560];
    tare_writer der = tare_writer_of(bytes, sizeof bytes);
    tare_write_bytes(&der, certificate);
    if (now >= self->next_refusal && der.status == TARE_OK &&
        own_credential_save(&self->refused, "CERTIFICATE", &der)) {
        bool is_unknown = cause == TARE_ERROR_UNKNOWN_ISSUER;
        complain(0, "opcua: refused a client: %s; %s %s%s", tare_status_text(cause),
                 is_unknown ? "to trust it, copy" : "its certificate is in", self->refused.text,
                 is_unknown ? " into opcua.trust and restart" : "");
        self->next_refusal = now + REFUSAL_PAUSE;
    }
}

static int start(gateway *all, void *state) {
    opcua_state *self = state;
    state_path key;
    if (!self->address.family) {
        return EXIT_DONE;
    }
    self->loop = gateway_loop(all);
    if (!gateway_state_path(all, "opcua-refused.pem", &self->refused) ||
        (!self->own &&
         !(gateway_state_path(all, "opcua-key.pem", &key) &&
           gateway_state_path(all, "opcua-cert.pem", &self->certificate) &&
           opcua_identity_prepare(self->loop, &key, &self->certificate, &self->address) &&
           load_identity(self, self->certificate.text, key.text)))) {
        return EXIT_FAILED;
    }
    self->security.trust = (tare_trust){.algorithms = &tare_x509_all_algorithms,
                                        .anchors = {self->trusted.data, self->trusted.size}};
    self->security.login = gateway_login(all);
    self->security.refused = keep_refused;
    self->security.user = self;
    self->config.points = gateway_points(all);
    tare_memory *memory = gateway_memory(all);
    tare_status status;
    if ((status = tare_opcua_security_start(&self->security, memory, &self->config.security)) ||
        (status =
             tare_opcua_start(self->loop, &self->config, &self->address, memory, &self->server))) {
        return status == TARE_ERROR_LIMIT
                   ? gateway_refuse(all, "opcua.message_size", "is too small for the certificate")
                   : gateway_listened("opcua.port", &self->address, status);
    }
    return EXIT_DONE;
}

static void describe(gateway *all, void *state, bool checking) {
    const opcua_state *self = state;
    (void)all, (void)checking;
    if (!self->address.family) {
        return;
    }
    gateway_print_url("opc.tcp", &self->address);
    if (*self->certificate.text) {
        printf("  Its certificate is %s\n", self->certificate.text);
    }
    if (!self->trusted.size && !self->config.allow_none) {
        printf("  It lets no client in until opcua.trust has one, or opcua.security is none.\n");
    }
}

static void measure(void *state, usage_report *report, void *user) {
    const opcua_state *self = state;
    if (self->server) {
        const tare_opcua_counters *counters = tare_opcua_count(self->server);
        report("connections", &counters->connections, user);
        report("sessions", &counters->sessions, user);
        report("items", &counters->items, user);
    }
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    const opcua_state *self = state;
    if (self->server) {
        const tare_opcua_counters *own = tare_opcua_count(self->server);
        counters[0] = (service_counter){"tare_opcua_requests_total", own->requests};
        counters[1] = (service_counter){"tare_opcua_faults_total", own->faults};
        counters[2] = (service_counter){"tare_opcua_errors_total", own->errors};
        counters[3] = (service_counter){"tare_opcua_renewals_total", own->renewals};
        counters[4] = (service_counter){"tare_opcua_overflows_total", own->overflows};
    }
}

static void end(gateway *all, void *state) {
    opcua_state *self = state;
    (void)all;
    if (self->server) {
        tare_opcua_stop(self->server);
    }
    credentials_free(self->own);
    free(self->trusted.data);
}

extern const service opcua_service;
const service opcua_service = {.name = "opcua",
                               .order = ORDER_GUARD + 1,
                               .rules = rules,
                               .state_size = sizeof(opcua_state),
                               .plan = plan,
                               .start = start,
                               .describe = describe,
                               .measure = measure,
                               .count = count,
                               .end = end};
