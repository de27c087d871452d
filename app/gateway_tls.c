#include "gateway_tls.h"

#include "command.h"
#include "own_certificate.h"
#include <stdio.h>
#include <stdlib.h>

#define MOST_HANDSHAKES 64
#define MOST_HTTP3 16

static int plan_groups(gateway_tls *self, const setting *names) {
    static const struct {
        const char *names;
        const tare_key_exchange *group;
    } known[] = {{"X25519MLKEM768", &tare_x25519_mlkem768_exchange},
                 {"X25519", &tare_x25519_exchange},
                 {"P-256,secp256r1,prime256v1", &tare_p256_exchange},
                 {"P-384,secp384r1", &tare_p384_exchange}};
    size_t count = 0;
    unsigned used = 0;
    tare_slice rest = tare_text(names->text);
    do {
        tare_slice name = tare_slice_trim(tare_slice_split(&rest, ','));
        size_t i = 0;
        while (i < 4 && !tare_list_has(tare_text(known[i].names), name)) {
            i++;
        }
        if (i == 4 || used >> i & 1) {
            return complain(EXIT_USAGE,
                            "%s: tls.groups takes X25519MLKEM768, X25519, P-256 and P-384, each "
                            "once, not \"%.*s\"",
                            names->origin, (int)name.size,
                            name.size ? (const char *)name.data : "");
        }
        used |= 1U << i;
        self->groups[count++] = known[i].group;
    } while (rest.size);
    return EXIT_DONE;
}

int gateway_tls_plan(gateway_tls *self, const settings *all, uint32_t connections,
                     uint32_t exchanges) {
    const setting *of = all->of;
    self->algorithms = tare_tls_default_algorithms;
    self->algorithms.groups = self->groups;
    self->http3_config = (tare_quic_config){
        .connections = connections < MOST_HTTP3 ? connections : MOST_HTTP3,
        .streams = 16,
        .receive_size = 32768,
        .send_size = 131072,
        .idle_timeout_ms = (uint32_t)of[HTTP_IDLE_TIMEOUT].number * 1000,
        .batch = 48,
    };
    self->config = (tare_tls_config){
        .algorithms = &self->algorithms,
        .protocols = "h2,http/1.1",
        .connections = connections + self->http3_config.connections,
        .handshakes = connections < MOST_HANDSHAKES ? connections : MOST_HANDSHAKES,
        .large_buffers = connections < exchanges + 16 ? connections : exchanges + 16,
        .message_limit = 32768,
        .record_size = 16384,
        .handshake_timeout_ms = (uint32_t)of[HTTP_TIMEOUT].number * 1000,
    };
    self->certificate_path = of[TLS_CERT].text;
    self->key_path = of[TLS_KEY].text;
    if (self->key_path && !self->certificate_path) {
        return complain(EXIT_USAGE, "%s: tls.key needs tls.cert", of[TLS_KEY].origin);
    }
    if (self->certificate_path) {
        self->current = credentials_load(self->certificate_path, self->key_path);
    }
    if ((self->certificate_path && !self->current) ||
        (of[TLS_CLIENT_CA].text && !load_certificates(of[TLS_CLIENT_CA].text, &self->anchors))) {
        return EXIT_USAGE;
    }
    return plan_groups(self, &of[TLS_GROUPS]);
}

bool gateway_tls_identify(gateway_tls *self, const settings *all, tare_loop *loop) {
    if (self->current) {
        return true;
    }
    const char *folder = all->of[SERVER_STATE].text;
    self->certificate_path = self->own_certificate.text;
    self->key_path = self->own_key.text;
    if (state_file_path(folder, "tls-cert.pem", &self->own_certificate) &&
        state_file_path(folder, "tls-key.pem", &self->own_key) &&
        own_certificate_prepare(loop, &self->own_key, &self->own_certificate,
                                &all->of[SERVER_BIND].address)) {
        self->current = credentials_load(self->certificate_path, self->key_path);
    }
    return self->current != NULL;
}

int gateway_tls_start(gateway_tls *self, const settings *all, tare_loop *loop,
                      tare_memory *memory) {
    if (!gateway_tls_identify(self, all, loop)) {
        return EXIT_FAILED;
    }
    self->config.identity = &self->current->identity;
    tare_status status = tare_tls_server_start(loop, &self->config, memory, &self->server);
    if (status == TARE_OK) {
        tare_tls_server_use_1_2(self->server);
        tare_tls_use_tickets(self->server, 0);
    }
    if (status == TARE_OK && self->anchors.size) {
        self->trust = (tare_trust){.algorithms = &tare_x509_all_algorithms,
                                   .anchors = {self->anchors.data, self->anchors.size}};
        status = tare_tls_use_trust(self->server, &self->trust, false);
    }
    return status == TARE_OK
               ? EXIT_DONE
               : complain(EXIT_FAILED, "cannot start TLS: %s", tare_status_text(status));
}

void gateway_tls_reload(gateway_tls *self) {
    if (self->former && tare_tls_holds(self->server, &self->former->identity)) {
        complain(EXIT_FAILED, "a handshake still uses the certificate before last; try again");
        return;
    }
    credentials *fresh = credentials_load(self->certificate_path, self->key_path);
    if (!fresh) {
        return;
    }
    tare_status status = tare_tls_replace_identity(self->server, &fresh->identity);
    if (status != TARE_OK) {
        complain(EXIT_FAILED, "%s: %s", self->certificate_path, tare_status_text(status));
        credentials_free(fresh);
        return;
    }
    credentials_free(self->former);
    self->former = self->current;
    self->current = fresh;
    puts("certificate replaced");
    fflush(stdout);
}

void gateway_tls_end(gateway_tls *self) {
    if (self->server) {
        tare_tls_stop(self->server);
    }
    credentials_free(self->current);
    credentials_free(self->former);
    free(self->anchors.data);
}
