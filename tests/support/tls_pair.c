#include "tls_pair.h"

#include "secure/tls/tls_connection.h"
#include <stdlib.h>
#include <tare/x509_files.h>

tls_pair pair;

static void must(tare_status status) {
    if (status != TARE_OK) {
        abort();
    }
}

void pair_prepare(world *place) {
    static const uint8_t scalar[32] = {7, 7, 7};
    static _Alignas(8) uint8_t workspace[TARE_P256_SIGN_WORKSPACE_SIZE];
    static uint8_t bytes[600];
    static tare_p256_key key;
    static tare_writer der;
    if (!der.size) {
        der = tare_writer_of(bytes, sizeof bytes);
        must(tare_p256_key_init(&key, scalar));
        tare_x509_write_self_signed(&der, &(tare_certificate_plan){"device", "device.test",
                                                                   1577836800, 2208988800, &key.key,
                                                                   &tare_sha256, workspace,
                                                                   tare_loop_random(place->loop)});
        must(der.status);
    }
    tare_sim_network(place->sim)->wall_clock = 1800000000000000;
    pair = (tls_pair){
        .server_config = {.algorithms = &tare_tls_default_algorithms, .identity = &pair.identity},
        .client_config = {.algorithms = &tare_tls_default_algorithms,
                          .connections = 12,
                          .handshakes = 12,
                          .large_buffers = 12},
        .trust = {.algorithms = &tare_x509_all_algorithms, .anchors = tare_written(&der)},
        .identity = {tare_written(&der), &key.key}};
}

void pair_start(world *place) {
    must(tare_tls_server_start(place->loop, &pair.server_config, &place->memory, &pair.server));
    must(tare_tls_client_start(place->client_loop, &pair.client_config, &place->memory,
                               &pair.client));
    must(tare_tls_use_trust(pair.client, &pair.trust, false));
}

/* Runs the stages that build the hello, and changes it before it is sent. */
static tare_status first_1_2(tare_tls_handshake *handshake) {
    tare_status status = tare_tls_client_first(handshake);
    while (status == TARE_OK && handshake->output.size == 0) {
        tare_tls_stage *stage = handshake->next;
        status = handshake->job ? tare_job_finish(handshake->job) : TARE_OK;
        handshake->job = NULL;
        status = status != TARE_OK ? status : stage(handshake);
    }
    ((uint8_t *)memmem(handshake->out.data, handshake->out.size, "\0\x2b\0\5\4\3\4", 7))[6] = 3;
    return status;
}

void pair_force_1_2(void) {
    tare_tls_server_use_1_2(pair.server);
    tare_tls_client_use_1_2(pair.client);
    pair.client->context.first = first_1_2;
}
