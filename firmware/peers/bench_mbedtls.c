#include "peers/peer.h"

#include <mbedtls/chachapoly.h>
#include <mbedtls/ecdh.h>
#include <mbedtls/ecdsa.h>
#include <mbedtls/gcm.h>
#include <mbedtls/sha256.h>

typedef struct context {
    mbedtls_ecp_keypair key;
    mbedtls_ecp_group group;
    mbedtls_ecp_point point;
    mbedtls_mpi secret, r, s;
    mbedtls_gcm_context gcm;
    mbedtls_chachapoly_context chacha;
} context;

static context *load(bench_state *state, mbedtls_ecp_group_id curve, const uint8_t *secret,
                     const uint8_t *point, size_t size) {
    context *c = state->context;
    mbedtls_ecp_keypair_init(&c->key);
    mbedtls_ecp_group_init(&c->group);
    mbedtls_ecp_point_init(&c->point);
    mbedtls_mpi_init(&c->secret);
    mbedtls_mpi_init(&c->r);
    mbedtls_mpi_init(&c->s);
    mbedtls_ecp_read_key(curve, &c->key, secret, 32);
    mbedtls_ecp_export(&c->key, &c->group, &c->secret, NULL);
    mbedtls_ecp_point_read_binary(&c->group, &c->point, point, size);
    return c;
}

static void run_x25519(bench_state *state) {
    context *c = state->context;
    mbedtls_ecdh_compute_shared(&c->group, &c->r, &c->point, &c->secret, peer_fill, NULL);
    mbedtls_mpi_write_binary_le(&c->r, state->output, 32);
}

static bool prepare_x25519(bench_state *state) {
    load(state, MBEDTLS_ECP_DP_CURVE25519, x25519_secret, x25519_peer, 32);
    run_x25519(state);
    return output_is(state, x25519_shared, 32);
}

static void run_p256_sign(bench_state *state) {
    context *c = state->context;
    mbedtls_sha256(sample, sizeof sample, state->output, 0);
    mbedtls_ecdsa_sign_det_ext(&c->group, &c->r, &c->s, &c->secret, state->output, 32,
                               MBEDTLS_MD_SHA256, peer_fill, NULL);
    mbedtls_mpi_write_binary(&c->r, state->output, 32);
    mbedtls_mpi_write_binary(&c->s, state->output + 32, 32);
}

static bool prepare_p256_sign(bench_state *state) {
    load(state, MBEDTLS_ECP_DP_SECP256R1, p256_secret, p256_public, 65);
    run_p256_sign(state);
    return output_is(state, p256_signature, 64);
}

static void run_p256_verify(bench_state *state) {
    context *c = state->context;
    mbedtls_sha256(sample, sizeof sample, state->output, 0);
    state->output[0] = !mbedtls_ecdsa_verify(&c->group, state->output, 32, &c->point, &c->r, &c->s);
}

static bool prepare_p256_verify(bench_state *state) {
    return prepare_p256_sign(state) && (run_p256_verify(state), state->output[0]);
}

static void run_chacha20_poly1305(bench_state *state) {
    mbedtls_chachapoly_encrypt_and_tag(&((context *)state->context)->chacha, state->size, BULK_KEY,
                                       BULK_KEY, ASSOCIATED_SIZE, state->input, state->output,
                                       state->output + state->size);
}

static bool prepare_chacha20_poly1305(bench_state *state) {
    context *c = state->context;
    mbedtls_chachapoly_init(&c->chacha);
    mbedtls_chachapoly_setkey(&c->chacha, BULK_KEY);
    run_chacha20_poly1305(state);
    return is_sealed(state, &tare_chacha20_poly1305);
}

static void run_aes128_gcm(bench_state *state) {
    mbedtls_gcm_crypt_and_tag(&((context *)state->context)->gcm, MBEDTLS_GCM_ENCRYPT, state->size,
                              BULK_KEY, 12, BULK_KEY, ASSOCIATED_SIZE, state->input, state->output,
                              16, state->output + state->size);
}

static bool prepare_aes128_gcm(bench_state *state) {
    context *c = state->context;
    mbedtls_gcm_init(&c->gcm);
    mbedtls_gcm_setkey(&c->gcm, MBEDTLS_CIPHER_ID_AES, BULK_KEY, 128);
    run_aes128_gcm(state);
    return is_sealed(state, &tare_aes128_gcm);
}

static void run_sha256(bench_state *state) {
    mbedtls_sha256(state->input, state->size, state->output, 0);
}

PEER_CHECK(sha256, is_sha256(state))

static const bench_case cases[] = {
    PEER_CASE(x25519, 0),
    PEER_CASE(p256_sign, 0),
    PEER_CASE(p256_verify, 0),
    PEER_CASE(chacha20_poly1305, BULK_SIZE),
    PEER_CASE(aes128_gcm, BULK_SIZE),
    PEER_CASE(sha256, BULK_SIZE),
};

BENCH_GROUP(mbedtls, cases);
