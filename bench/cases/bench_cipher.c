/* Sealing has 13 bytes of associated data, as a TLS 1.2 record does, and leaves out key set-up. */
#include "bench.h"

#include "known_value.h"

#include <tare/aead.h>

typedef struct context {
    tare_status status;
    uint8_t key[32], counter[16], tag[16];
    tare_slice associated;
    tare_aead aead;
    tare_aead_job job;
    tare_aes aes;
    tare_siv siv;
} context;

static context *context_of(bench_state *state) {
    context *c = state->context;
    counting_fill(NULL, c->key, sizeof c->key);
    c->associated = tare_slice_of(c->key, 13);
    return c;
}

static void run_seal(bench_state *state) {
    context *c = state->context;
    c->status = tare_aead_seal(&c->aead, c->key, c->associated,
                               tare_slice_of(state->input, state->size), state->output, c->tag);
}

static tare_job *start_seal(bench_state *state) {
    context *c = state->context;
    tare_aead_start_seal(&c->job, &c->aead, c->key, c->associated,
                         tare_slice_of(state->input, state->size), state->output, c->tag);
    return &c->job.job;
}

static tare_job *start_open(bench_state *state) {
    context *c = state->context;
    tare_aead_start_open(&c->job, &c->aead, c->key, c->associated,
                         tare_slice_of(state->output, state->size), state->output + state->size,
                         c->tag);
    return &c->job.job;
}

static void run_open(bench_state *state) {
    ((context *)state->context)->status = tare_job_finish(start_open(state));
}

static bool prepare(bench_state *state, const tare_aead_algorithm *algorithm, uint64_t expected) {
    context *c = context_of(state);
    if (tare_aead_init(&c->aead, algorithm, tare_slice_of(c->key, algorithm->key_size)) ||
        tare_aead_seal(&c->aead, c->key, c->associated, TARE_TEXT("abc"), state->output, c->tag) ||
        !begins_with(c->tag, expected)) {
        return false;
    }
    run_seal(state);
    run_open(state);
    return !c->status && memcmp(state->output + state->size, state->input, state->size) == 0;
}

static bool prepare_chacha(bench_state *state) {
    return prepare(state, &tare_chacha20_poly1305, 0xc79df91ec549d5aa);
}

static bool prepare_gcm128(bench_state *state) {
    return prepare(state, &tare_aes128_gcm, 0x96e400e8636b325e);
}

static bool prepare_gcm256(bench_state *state) {
    return prepare(state, &tare_aes256_gcm, 0x85c1915ef160d9af);
}

static bool prepare_ccm(bench_state *state) {
    return prepare(state, &tare_aes128_ccm, 0x294ea54a0cf771d9);
}

static void run_key(bench_state *state) {
    context *c = state->context;
    c->status = tare_aead_init(&c->aead, &tare_aes128_gcm, tare_slice_of(c->key, 16));
}

static void run_ctr(bench_state *state) {
    context *c = state->context;
    tare_aes_ctr(&c->aes, c->counter, tare_slice_of(state->input, state->size), state->output);
}

static bool prepare_ctr(bench_state *state) {
    context *c = context_of(state);
    if (tare_aes_init(&c->aes, tare_slice_of(c->key, 16))) {
        return false;
    }
    tare_aes_ctr(&c->aes, c->counter, tare_slice_of(c->key, 16), state->output);
    return begins_with(state->output, 0xc6a03934838a5d85);
}

static void run_siv(bench_state *state) {
    context *c = state->context;
    c->status = tare_siv_seal(&c->siv, &c->associated, 1, tare_slice_of(state->input, state->size),
                              state->output, c->tag);
}

static bool prepare_siv(bench_state *state) {
    context *c = context_of(state);
    return !tare_siv_init(&c->siv, tare_slice_of(c->key, 32)) &&
           !tare_siv_seal(&c->siv, &c->associated, 1, TARE_TEXT("abc"), state->output, c->tag) &&
           begins_with(c->tag, 0x6958179b00fc5f2d);
}

static const bench_case cases[] = {
    {"chacha20_poly1305", prepare_chacha, run_seal, 1024, true, NULL, start_seal},
    {"chacha20_poly1305_open_record", prepare_chacha, run_open, 16384, false, NULL, start_open},
    {"aes128_gcm", prepare_gcm128, run_seal, 1024, true, NULL, start_seal},
    {"aes128_gcm_open_record", prepare_gcm128, run_open, 16384, false, NULL, start_open},
    {"aes128_gcm_key", prepare_gcm128, run_key, 0, false, NULL, NULL},
    {"aes256_gcm", prepare_gcm256, run_seal, 1024, true, NULL, start_seal},
    {"aes256_gcm_open_record", prepare_gcm256, run_open, 16384, false, NULL, start_open},
    {"aes128_ccm", prepare_ccm, run_seal, 1024, true, NULL, start_seal},
    {"aes128_ctr", prepare_ctr, run_ctr, 1024, true, NULL, NULL},
    {"aes128_siv", prepare_siv, run_siv, 256, true, NULL, NULL},
};

BENCH_GROUP(cipher, cases);
