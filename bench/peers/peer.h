/* What the peers' benchmark cases share. Each case does the same work as Tare's case of the same
 * name, and must give the same bytes. */
#ifndef PEER_H
#define PEER_H

#include "bench.h"

#include "curve_values.h"
#include <tare/aead.h>
#include <tare/signature.h>

#define BULK_SIZE 1024
#define ASSOCIATED_SIZE 13

/* For the AEADs, the key, the nonce and the associated data are all the start of this. */
#define BULK_KEY x25519_secret

static const uint8_t sample[6] = {'s', 'a', 'm', 'p', 'l', 'e'};

static inline bool output_is(const bench_state *state, const uint8_t *expected, size_t size) {
    return memcmp(state->output, expected, size) == 0;
}

static inline bool is_sha256(const bench_state *state) {
    uint8_t digest[TARE_SHA256_SIZE];
    return !tare_hash_compute(&tare_sha256, tare_slice_of(state->input, state->size), digest) &&
           output_is(state, digest, sizeof digest);
}

/* The output is the ciphertext and then the tag. */
static inline bool is_sealed(const bench_state *state, const tare_aead_algorithm *algorithm) {
    tare_aead aead;
    uint8_t *text = state->output;
    return !tare_aead_init(&aead, algorithm, tare_slice_of(BULK_KEY, algorithm->key_size)) &&
           !tare_aead_open(&aead, BULK_KEY, tare_slice_of(BULK_KEY, ASSOCIATED_SIZE),
                           tare_slice_of(text, state->size), text, text + state->size) &&
           output_is(state, state->input, state->size);
}

/* The output is r and s. */
static inline bool is_p256_signature(const bench_state *state) {
    uint64_t workspace[TARE_ECDSA_VERIFY_WORKSPACE_SIZE / 8];
    tare_signed_message message = {&tare_sha256, {sample, sizeof sample}, false, false};
    return !tare_verify(&tare_p256_verifier, workspace, tare_slice_of(p256_public, 65), &message,
                        tare_slice_of(state->output, 64));
}

/* The signature of curve_values.h in DER. Both of its numbers have the top bit set. */
static inline void p256_signature_in_der(uint8_t der[72]) {
    static const uint8_t head[] = {0x30, 70, 2, 33, 0};
    memcpy(der, head, 5);
    memcpy(der + 5, p256_signature, 32);
    memcpy(der + 37, head + 2, 3);
    memcpy(der + 40, p256_signature + 32, 32);
}

/* Entropy for a peer's blinding and nonces, at next to no cost. */
static inline int peer_fill(void *unused, unsigned char *output, size_t size) {
    static uint32_t seed = 1;
    (void)unused;
    while (size--) {
        seed = seed * 1664525 + 1013904223;
        *output++ = (unsigned char)(seed >> 24);
    }
    return 0;
}

/* The preparation of a case that has nothing to set up. */
#define PEER_CHECK(name, verdict)                    \
    static bool prepare_##name(bench_state *state) { \
        run_##name(state);                           \
        return verdict;                              \
    }

/* `run_NAME` does the work; one that verifies leaves its verdict in the output's first byte. */
#define PEER_CASE(name, size) \
    { #name, prepare_##name, run_##name, size, (size)> 0, NULL, NULL }

#endif
