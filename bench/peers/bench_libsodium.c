#include "peer.h"

#include <sodium.h>

static void run_x25519(bench_state *state) {
    state->output[32] = crypto_scalarmult(state->output, x25519_secret, x25519_peer) == 0;
}

static bool prepare_x25519(bench_state *state) {
    return sodium_init() >= 0 && (run_x25519(state), output_is(state, x25519_shared, 32));
}

static void run_ed25519_sign(bench_state *state) {
    crypto_sign_detached(state->output, NULL, ed25519_public, 32, state->context);
}

static bool prepare_ed25519_sign(bench_state *state) {
    crypto_sign_seed_keypair(state->output, state->context, ed25519_seed);
    return sodium_init() >= 0 && (run_ed25519_sign(state), output_is(state, ed25519_signature, 64));
}

static void run_ed25519_verify(bench_state *state) {
    state->output[0] =
        crypto_sign_verify_detached(ed25519_signature, ed25519_public, 32, ed25519_public) == 0;
}

static bool prepare_ed25519_verify(bench_state *state) {
    return sodium_init() >= 0 && (run_ed25519_verify(state), state->output[0]);
}

static void run_chacha20_poly1305(bench_state *state) {
    crypto_aead_chacha20poly1305_ietf_encrypt(state->output, NULL, state->input, state->size,
                                              BULK_KEY, ASSOCIATED_SIZE, NULL, BULK_KEY, BULK_KEY);
}

static bool prepare_chacha20_poly1305(bench_state *state) {
    return sodium_init() >= 0 &&
           (run_chacha20_poly1305(state), is_sealed(state, &tare_chacha20_poly1305));
}

static const bench_case cases[] = {
    PEER_CASE(x25519, 0),
    PEER_CASE(ed25519_sign, 0),
    PEER_CASE(ed25519_verify, 0),
    PEER_CASE(chacha20_poly1305, BULK_SIZE),
};

BENCH_GROUP(libsodium, cases);
