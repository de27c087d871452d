/* Signatures of long messages by the slowest hash, and a long box, for the length of their steps.
 */
#include "bench.h"

#include "curve_values.h"
#include <tare/box.h>
#include <tare/signature.h>

typedef struct context {
    tare_ed25519_key ed25519;
    tare_p256_key p256;
    tare_aead box;
    uint64_t workspace[TARE_ECDSA_VERIFY_WORKSPACE_SIZE / 8];
} context;

static tare_signed_message message_of(const bench_state *state) {
    return (tare_signed_message){.hash = &tare_sha512, .bytes = {state->input, state->size}};
}

static tare_job *start_signing(bench_state *state, const tare_signing_key *key) {
    context *c = state->context;
    tare_signed_message message = message_of(state);
    return key->start(key, c->workspace, NULL, &message, state->output) ? NULL
                                                                        : (tare_job *)c->workspace;
}

static tare_job *ed25519_sign(bench_state *state) {
    return start_signing(state, &((context *)state->context)->ed25519.key);
}

static tare_job *p256_sign(bench_state *state) {
    return start_signing(state, &((context *)state->context)->p256.key);
}

static tare_job *ed25519_verify(bench_state *state) {
    context *c = state->context;
    tare_signed_message message = message_of(state);
    return tare_ed25519_verifier.start(&tare_ed25519_verifier, c->workspace,
                                       c->ed25519.key.public_key, &message,
                                       tare_slice_of(state->output, 64))
               ? NULL
               : (tare_job *)c->workspace;
}

static tare_job *box_seal(bench_state *state) {
    context *c = state->context;
    tare_aead_start_seal((tare_aead_job *)c->workspace, &c->box, x25519_peer,
                         tare_slice_of(NULL, 0), tare_slice_of(state->input + 1, state->size),
                         state->output + 16, state->output);
    return (tare_job *)c->workspace;
}

/* Leaves a signature where the verifier finds it. */
static bool prepare(bench_state *state) {
    context *c = state->context;
    tare_ed25519_key_init(&c->ed25519, ed25519_seed);
    tare_box_init_shared(&c->box, x25519_shared);
    return !tare_p256_key_init(&c->p256, p256_secret) && !tare_job_finish(ed25519_sign(state));
}

static bool prepare_box(bench_state *state) {
    return prepare(state) && !tare_job_finish(box_seal(state));
}

static tare_job *box_open(bench_state *state) {
    context *c = state->context;
    tare_aead_start_open((tare_aead_job *)c->workspace, &c->box, x25519_peer,
                         tare_slice_of(NULL, 0), tare_slice_of(state->output + 16, state->size),
                         state->output + 17 + state->size, state->output);
    return (tare_job *)c->workspace;
}

static void nothing(bench_state *state) {
    (void)state;
}

#define CASE(name, prepare, size) \
    { "long_" #name, prepare, nothing, size, false, NULL, name }

static const bench_case cases[] = {
    CASE(ed25519_sign, prepare, 3840), CASE(ed25519_verify, prepare, 3840),
    CASE(p256_sign, prepare, 3840),    CASE(box_seal, prepare_box, 9000),
    CASE(box_open, prepare_box, 9000),
};

BENCH_GROUP(long_messages, cases);
