/* BearSSL's constant-time code for cores with a 64-bit product. */
#include "peers/peer.h"

#include <bearssl.h>

typedef struct context {
    uint8_t secret[32];
    br_aes_ct_ctr_keys aes;
    br_gcm_context gcm;
} context;

static void run_x25519(bench_state *state) {
    memcpy(state->output, x25519_peer, 32);
    br_ec_c25519_m31.mul(state->output, 32, ((context *)state->context)->secret, 32,
                         BR_EC_curve25519);
}

static bool prepare_x25519(bench_state *state) {
    memcpy(((context *)state->context)->secret, x25519_secret, 32);
    run_x25519(state);
    return output_is(state, x25519_shared, 32);
}

static void hash(const uint8_t *data, size_t size, uint8_t digest[32]) {
    br_sha256_context state;
    br_sha256_init(&state);
    br_sha256_update(&state, data, size);
    br_sha256_out(&state, digest);
}

static void run_p256_sign(bench_state *state) {
    br_ec_private_key key = {BR_EC_secp256r1, (uint8_t *)p256_secret, 32};
    uint8_t digest[32];
    hash(sample, sizeof sample, digest);
    br_ecdsa_i31_sign_raw(&br_ec_p256_m31, &br_sha256_vtable, digest, &key, state->output);
}

PEER_CHECK(p256_sign, output_is(state, p256_signature, 64))

static void run_p256_verify(bench_state *state) {
    br_ec_public_key key = {BR_EC_secp256r1, (uint8_t *)p256_public, 65};
    hash(sample, sizeof sample, state->output);
    state->output[0] =
        br_ecdsa_i31_vrfy_raw(&br_ec_p256_m31, state->output, 32, &key, p256_signature, 64);
}

PEER_CHECK(p256_verify, state->output[0])

/* It works in place, so the copy of the input stays outside what is counted. */
static void run_chacha20_poly1305(bench_state *state) {
    br_poly1305_ctmul_run(BULK_KEY, BULK_KEY, state->output, state->size, BULK_KEY, ASSOCIATED_SIZE,
                          state->output + state->size, br_chacha20_ct_run, 1);
}

static bool prepare_chacha20_poly1305(bench_state *state) {
    memcpy(state->output, state->input, state->size);
    run_chacha20_poly1305(state);
    return is_sealed(state, &tare_chacha20_poly1305);
}

static void run_aes128_gcm(bench_state *state) {
    br_gcm_context *gcm = &((context *)state->context)->gcm;
    br_gcm_reset(gcm, BULK_KEY, 12);
    br_gcm_aad_inject(gcm, BULK_KEY, ASSOCIATED_SIZE);
    br_gcm_flip(gcm);
    br_gcm_run(gcm, 1, state->output, state->size);
    br_gcm_get_tag(gcm, state->output + state->size);
}

static bool prepare_aes128_gcm(bench_state *state) {
    context *c = state->context;
    br_aes_ct_ctr_init(&c->aes, BULK_KEY, 16);
    br_gcm_init(&c->gcm, &c->aes.vtable, br_ghash_ctmul);
    memcpy(state->output, state->input, state->size);
    run_aes128_gcm(state);
    return is_sealed(state, &tare_aes128_gcm);
}

static void run_sha256(bench_state *state) {
    hash(state->input, state->size, state->output);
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

BENCH_GROUP(bearssl, cases);
