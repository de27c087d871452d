/* NaCl's box under a shared key that is already made; making it costs one x25519. */
#include "bench.h"

#include "curve_values.h"
#include <tare/box.h>

typedef struct context {
    tare_aead box;
    tare_aead_job job;
} context;

static tare_job *start(bench_state *state) {
    context *c = state->context;
    tare_aead_start_seal(&c->job, &c->box, x25519_peer, tare_slice_of(NULL, 0),
                         tare_slice_of(state->input, state->size),
                         state->output + TARE_BOX_TAG_SIZE, state->output);
    return &c->job.job;
}

static void run(bench_state *state) {
    state->output[state->size + TARE_BOX_TAG_SIZE] = tare_job_finish(start(state)) == TARE_OK;
}

static bool prepare(bench_state *state) {
    /* From libsodium, with the peer's public key as both nonce and message. */
    static const uint8_t tag[] = {0xf2, 0x44, 0xc3, 0x00, 0x2a, 0x36, 0xa7, 0xbc,
                                  0x79, 0xec, 0xdb, 0xf7, 0x5b, 0xbc, 0x9d, 0x32};
    context *c = state->context;
    return !tare_box_init(&c->box, x25519_secret, x25519_peer) &&
           !tare_box_seal(&c->box, x25519_peer, tare_slice_of(x25519_peer, 32),
                          tare_span_of(state->output, 48)) &&
           memcmp(state->output, tag, sizeof tag) == 0;
}

static const bench_case cases[] = {{"box_seal", prepare, run, 1024, true, NULL, start}};

BENCH_GROUP(box, cases);
