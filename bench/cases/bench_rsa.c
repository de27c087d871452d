#include "bench.h"

#include "known_value.h"
#include "sample_rsa_key.h"

#include <tare/rsa.h>

typedef struct context {
    union {
        tare_job job;
        uint64_t verify[TARE_RSA_PUBLIC_WORKSPACE_SIZE / 8],
            sign[TARE_RSA_PRIVATE_WORKSPACE_SIZE(2048) / 8];
    } workspace;
    tare_rsa_key key;
    tare_signed_message message;
    tare_random random;
    tare_status status;
} context;

static tare_job *start_sign(bench_state *state) {
    context *c = state->context;
    c->status |=
        c->key.key.start(&c->key.key, &c->workspace, &c->random, &c->message, state->output);
    return &c->workspace.job;
}

static tare_job *start_verify(bench_state *state) {
    context *c = state->context;
    c->status |= tare_rsa_verifier.start(&tare_rsa_verifier, &c->workspace, c->key.key.public_key,
                                         &c->message, tare_slice_of(state->output, 256));
    return &c->workspace.job;
}

static void run_sign(bench_state *state) {
    tare_status status = tare_job_finish(start_sign(state));
    ((context *)state->context)->status |= status;
}

static void run_verify(bench_state *state) {
    tare_status status = tare_job_finish(start_verify(state));
    ((context *)state->context)->status |= status;
}

static bool prepare(bench_state *state) {
    context *c = state->context;
    c->random.fill = counting_fill;
    c->message = (tare_signed_message){.hash = &tare_sha256, .bytes = TARE_TEXT("abc")};
    if (tare_rsa_key_init(&c->key, tare_slice_of(sample_rsa_key, sizeof sample_rsa_key))) {
        return false;
    }
    run_sign(state);
    run_verify(state);
    return !c->status && begins_with(state->output, 0xc057474e9be626a8);
}

static const bench_case cases[] = {
    {"rsa2048_sign", prepare, run_sign, 0, false, NULL, start_sign},
    {"rsa2048_verify", prepare, run_verify, 0, false, NULL, start_verify},
};

BENCH_GROUP(rsa, cases);
