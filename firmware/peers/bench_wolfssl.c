#include "peers/peer.h"

#include <wolfssl/wolfcrypt/settings.h>

#include <wolfssl/wolfcrypt/aes.h>
#include <wolfssl/wolfcrypt/chacha20_poly1305.h>
#include <wolfssl/wolfcrypt/curve25519.h>
#include <wolfssl/wolfcrypt/ecc.h>
#include <wolfssl/wolfcrypt/ed25519.h>
#include <wolfssl/wolfcrypt/sha256.h>

typedef struct context {
    uint8_t secret[32], der[80];
    word32 size;
    WC_RNG random;
    ecc_key p256;
    ed25519_key ed25519;
    Aes aes;
} context;

int peer_entropy(unsigned char *output, unsigned size) {
    return peer_fill(NULL, output, size);
}

static void run_x25519(bench_state *state) {
    wc_curve25519_generic(32, state->output, 32, ((context *)state->context)->secret, 32,
                          x25519_peer);
}

static bool prepare_x25519(bench_state *state) {
    uint8_t *secret = memcpy(((context *)state->context)->secret, x25519_secret, 32);
    secret[0] &= 248;
    secret[31] = (secret[31] & 127) | 64;
    run_x25519(state);
    return output_is(state, x25519_shared, 32);
}

static void hash(const uint8_t *data, size_t size, uint8_t digest[32]) {
    wc_Sha256 state;
    wc_InitSha256(&state);
    wc_Sha256Update(&state, data, size);
    wc_Sha256Final(&state, digest);
}

static context *load_keys(bench_state *state) {
    context *c = state->context;
    wc_InitRng(&c->random);
    wc_ecc_init(&c->p256);
    wc_ecc_import_private_key(p256_secret, 32, p256_public, 65, &c->p256);
    wc_ed25519_init(&c->ed25519);
    wc_ed25519_import_private_key(ed25519_seed, 32, ed25519_public, 32, &c->ed25519);
    return c;
}

static void run_p256_sign(bench_state *state) {
    context *c = state->context;
    hash(sample, sizeof sample, state->output);
    c->size = sizeof c->der;
    wc_ecc_sign_hash(state->output, 32, c->der, &c->size, &c->random, &c->p256);
}

static bool prepare_p256_sign(bench_state *state) {
    context *c = load_keys(state);
    word32 r_size = 32, s_size = 32;
    run_p256_sign(state);
    wc_ecc_sig_to_rs(c->der, c->size, state->output, &r_size, state->output + 32, &s_size);
    return is_p256_signature(state);
}

static void run_p256_verify(bench_state *state) {
    context *c = state->context;
    int good = 0;
    hash(sample, sizeof sample, state->output);
    wc_ecc_verify_hash(c->der, 72, state->output, 32, &good, &c->p256);
    state->output[0] = good == 1;
}

static bool prepare_p256_verify(bench_state *state) {
    p256_signature_in_der(load_keys(state)->der);
    run_p256_verify(state);
    return state->output[0];
}

static void run_ed25519_sign(bench_state *state) {
    word32 size = 64;
    wc_ed25519_sign_msg(ed25519_public, 32, state->output, &size,
                        &((context *)state->context)->ed25519);
}

static bool prepare_ed25519_sign(bench_state *state) {
    load_keys(state);
    run_ed25519_sign(state);
    return output_is(state, ed25519_signature, 64);
}

static void run_ed25519_verify(bench_state *state) {
    int good = 0;
    wc_ed25519_verify_msg(ed25519_signature, 64, ed25519_public, 32, &good,
                          &((context *)state->context)->ed25519);
    state->output[0] = good == 1;
}

static bool prepare_ed25519_verify(bench_state *state) {
    load_keys(state);
    run_ed25519_verify(state);
    return state->output[0];
}

static void run_chacha20_poly1305(bench_state *state) {
    wc_ChaCha20Poly1305_Encrypt(BULK_KEY, BULK_KEY, BULK_KEY, ASSOCIATED_SIZE, state->input,
                                state->size, state->output, state->output + state->size);
}

PEER_CHECK(chacha20_poly1305, is_sealed(state, &tare_chacha20_poly1305))

static void run_aes128_gcm(bench_state *state) {
    wc_AesGcmEncrypt(&((context *)state->context)->aes, state->output, state->input, state->size,
                     BULK_KEY, 12, state->output + state->size, 16, BULK_KEY, ASSOCIATED_SIZE);
}

static bool prepare_aes128_gcm(bench_state *state) {
    context *c = state->context;
    wc_AesInit(&c->aes, NULL, INVALID_DEVID);
    wc_AesGcmSetKey(&c->aes, BULK_KEY, 16);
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
    PEER_CASE(ed25519_sign, 0),
    PEER_CASE(ed25519_verify, 0),
    PEER_CASE(chacha20_poly1305, BULK_SIZE),
    PEER_CASE(aes128_gcm, BULK_SIZE),
    PEER_CASE(sha256, BULK_SIZE),
};

BENCH_GROUP(wolfssl, cases);
