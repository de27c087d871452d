/* ML-KEM-768, and group 14, which has the same three steps. */
#include "bench.h"

#include "known_value.h"

#include <tare/mlkem.h>
#include <tare/modular.h>

typedef struct context {
    union {
        tare_job job;
        uint64_t mlkem[TARE_MLKEM768_WORKSPACE_SIZE / 8], group14[TARE_DH14_WORKSPACE_SIZE / 8];
    } workspace;
    const tare_key_exchange *exchange;
    tare_random random;
    tare_status status;
    uint8_t secret[TARE_MLKEM768_SECRET_SIZE], offer[TARE_MLKEM768_PUBLIC_KEY_SIZE];
    uint8_t reply[TARE_MLKEM768_CIPHERTEXT_SIZE], shared[TARE_DH14_SIZE];
} context;

static tare_job *start_initiate(bench_state *state) {
    context *c = state->context;
    c->status |=
        c->exchange->start_initiate(c->exchange, &c->workspace, &c->random, c->secret, c->offer);
    return &c->workspace.job;
}

static tare_job *start_respond(bench_state *state) {
    context *c = state->context;
    tare_slice offer = tare_slice_of(c->offer, c->exchange->initiator_share_size);
    c->status |= c->exchange->start_respond(c->exchange, &c->workspace, &c->random, offer, c->reply,
                                            c->shared);
    return &c->workspace.job;
}

static tare_job *start_finish(bench_state *state) {
    context *c = state->context;
    tare_slice reply = tare_slice_of(c->reply, c->exchange->responder_share_size);
    c->status |=
        c->exchange->start_finish(c->exchange, &c->workspace, c->secret, reply, state->output);
    return &c->workspace.job;
}

static void finish(bench_state *state, tare_job *job) {
    ((context *)state->context)->status |= tare_job_finish(job);
}

static void run_initiate(bench_state *state) {
    finish(state, start_initiate(state));
}

static void run_respond(bench_state *state) {
    finish(state, start_respond(state));
}

static void run_finish(bench_state *state) {
    finish(state, start_finish(state));
}

static bool prepare(bench_state *state, const tare_key_exchange *exchange, uint64_t expected) {
    context *c = state->context;
    c->exchange = exchange;
    c->random.fill = counting_fill;
    run_initiate(state);
    run_respond(state);
    run_finish(state);
    return !c->status && begins_with(c->shared, expected) && begins_with(state->output, expected);
}

static bool prepare_mlkem(bench_state *state) {
    return prepare(state, &tare_mlkem768_exchange, 0x42f558b0bc5d700a);
}

static bool prepare_group14(bench_state *state) {
    return prepare(state, &tare_dh14_exchange, 0x1d6dd00b9abf4755);
}

static const bench_case cases[] = {
    {"mlkem768_keygen", prepare_mlkem, run_initiate, 0, false, NULL, start_initiate},
    {"mlkem768_encaps", prepare_mlkem, run_respond, 0, false, NULL, start_respond},
    {"mlkem768_decaps", prepare_mlkem, run_finish, 0, false, NULL, start_finish},
    {"dh14", prepare_group14, run_finish, 0, false, NULL, start_finish},
};

BENCH_GROUP(mlkem, cases);
