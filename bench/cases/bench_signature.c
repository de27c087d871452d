/* Signatures on the curves, with the hashing of a short message and without making the key. */
#include "bench.h"

#include "curve_values.h"
#include <tare/signature.h>

typedef struct context {
    union {
        tare_signing_key any;
        tare_ed25519_key ed25519;
        tare_p256_key p256;
    } key;
    const tare_verifier *verifier; /* NULL when signing. */
    tare_signed_message message;
    tare_slice public_key, signature;
    uint64_t workspace[TARE_ECDSA_VERIFY_WORKSPACE_SIZE / 8];
} context;

#define BYTES(array) tare_slice_of(array, sizeof(array))

static tare_job *start(bench_state *state) {
    context *c = state->context;
    tare_status status =
        c->verifier ? c->verifier->start(c->verifier, c->workspace, c->public_key, &c->message,
                                         c->signature)
                    : c->key.any.start(&c->key.any, c->workspace, NULL, &c->message, state->output);
    return status ? NULL : (tare_job *)c->workspace;
}

static bool is_right(bench_state *state) {
    const context *c = state->context;
    tare_job *job = start(state);
    return job && tare_job_finish(job) == TARE_OK &&
           (c->verifier || memcmp(state->output, c->signature.data, c->signature.size) == 0);
}

static void run(bench_state *state) {
    tare_job *job = start(state);
    state->output[BENCH_OUTPUT_MARGIN - 1] = job && tare_job_finish(job) == TARE_OK;
}

static bool prepare(bench_state *state, const tare_verifier *verifier,
                    const tare_hash_algorithm *hash, tare_slice public_key, tare_slice signature) {
    context *c = state->context;
    c->verifier = verifier;
    c->message =
        (tare_signed_message){.hash = hash, .bytes = hash ? TARE_TEXT("sample") : public_key};
    c->public_key = public_key;
    c->signature = signature;
    return is_right(state);
}

static bool prepare_ed25519(bench_state *state, const tare_verifier *verifier) {
    return prepare(state, verifier, NULL, BYTES(ed25519_public), BYTES(ed25519_signature));
}

static bool prepare_p256(bench_state *state, const tare_verifier *verifier) {
    return prepare(state, verifier, &tare_sha256, BYTES(p256_public), BYTES(p256_signature));
}

static bool ed25519_sign(bench_state *state) {
    tare_ed25519_key_init(state->context, ed25519_seed);
    return prepare_ed25519(state, NULL);
}

static bool ed25519_verify(bench_state *state) {
    return prepare_ed25519(state, &tare_ed25519_verifier);
}

static bool p256_sign(bench_state *state) {
    return !tare_p256_key_init(state->context, p256_secret) && prepare_p256(state, NULL);
}

static bool p256_verify(bench_state *state) {
    return prepare_p256(state, &tare_p256_verifier);
}

static bool p256_compact_sign(bench_state *state) {
    return !tare_p256_compact_key_init(state->context, p256_secret) && prepare_p256(state, NULL);
}

static bool p256_compact_verify(bench_state *state) {
    return prepare_p256(state, &tare_p256_compact_verifier);
}

static bool p384_verify(bench_state *state) {
    return prepare(state, &tare_p384_verifier, &tare_sha384, BYTES(p384_public),
                   BYTES(p384_signature));
}

#define CASE(name) \
    { #name, name, run, 0, false, NULL, start }

static const bench_case cases[] = {
    CASE(ed25519_sign),      CASE(ed25519_verify),      CASE(p256_sign),   CASE(p256_verify),
    CASE(p256_compact_sign), CASE(p256_compact_verify), CASE(p384_verify),
};

BENCH_GROUP(signature, cases);
