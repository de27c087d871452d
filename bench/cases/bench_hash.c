#include "bench.h"

#include "known_value.h"

#include <tare/drbg.h>
#include <tare/hash.h>

typedef struct context {
    const tare_hash_algorithm *algorithm;
    tare_status status;
    uint8_t key[32];
    tare_hmac keyed;
    tare_pbkdf2 pbkdf2;
    tare_random entropy;
    tare_drbg drbg;
} context;

/* Runs the operation on "abc". */
static bool check(bench_state *state, void (*run)(bench_state *), uint64_t expected) {
    context *c = state->context;
    bench_state sample = {3, (const uint8_t *)"abc", state->output, c};
    counting_fill(NULL, c->key, sizeof c->key);
    tare_hmac_start(&c->keyed, &tare_sha256, tare_slice_of(c->key, 32));
    run(&sample);
    return !c->status && begins_with(state->output, expected);
}

static void run_hash(bench_state *state) {
    context *c = state->context;
    c->status =
        tare_hash_compute(c->algorithm, tare_slice_of(state->input, state->size), state->output);
}

#define PREPARE_HASH(name, expected)                           \
    static bool prepare_##name(bench_state *state) {           \
        ((context *)state->context)->algorithm = &tare_##name; \
        return check(state, run_hash, expected);               \
    }

PREPARE_HASH(sha1, 0xa9993e364706816a)
PREPARE_HASH(sha256, 0xba7816bf8f01cfea)
PREPARE_HASH(sha256_compact, 0xba7816bf8f01cfea)
PREPARE_HASH(sha512, 0xddaf35a193617aba)
PREPARE_HASH(sha3_256, 0x3a985da74fe225b2)
PREPARE_HASH(blake2s_256, 0x508c5e8c327c14e2)

static void run_hmac(bench_state *state) {
    context *c = state->context;
    tare_hmac hmac = c->keyed;
    tare_hmac_add(&hmac, tare_slice_of(state->input, state->size));
    c->status = tare_hmac_finish(&hmac, state->output);
}

static bool prepare_hmac(bench_state *state) {
    return check(state, run_hmac, 0xf0133729c4163ded);
}

static void run_hkdf(bench_state *state) {
    context *c = state->context;
    c->status = tare_hkdf_expand(&tare_sha256, tare_slice_of(c->key, 32), tare_slice_of(c->key, 13),
                                 tare_span_of(state->output, 32));
}

static bool prepare_hkdf(bench_state *state) {
    return check(state, run_hkdf, 0xf418bb287339b49d);
}

static tare_job *start_pbkdf2(bench_state *state) {
    context *c = state->context;
    c->status = tare_pbkdf2_start(&c->pbkdf2, &tare_sha256, tare_slice_of(c->key, 16),
                                  tare_slice_of(c->key, 13), 1000, tare_span_of(state->output, 32));
    return &c->pbkdf2.job;
}

static void run_pbkdf2(bench_state *state) {
    ((context *)state->context)->status = tare_job_finish(start_pbkdf2(state));
}

static bool prepare_pbkdf2(bench_state *state) {
    return check(state, run_pbkdf2, 0x473ca0f913a1feef);
}

static void run_drbg(bench_state *state) {
    context *c = state->context;
    c->status = tare_random_fill(&c->drbg.random, state->output, state->size);
}

static bool prepare_drbg(bench_state *state) {
    context *c = state->context;
    c->entropy.fill = counting_fill;
    return !tare_drbg_init(&c->drbg, &c->entropy, TARE_TEXT("")) &&
           !tare_random_fill(&c->drbg.random, state->output, 8) &&
           begins_with(state->output, 0x7ad7f0612b3eef3e);
}

static const bench_case cases[] = {
    {"sha1", prepare_sha1, run_hash, 1024, true, NULL, NULL},
    {"sha256", prepare_sha256, run_hash, 1024, true, NULL, NULL},
    {"sha256_compact", prepare_sha256_compact, run_hash, 1024, true, NULL, NULL},
    {"sha512", prepare_sha512, run_hash, 1024, true, NULL, NULL},
    {"sha3_256", prepare_sha3_256, run_hash, 1024, true, NULL, NULL},
    {"blake2s", prepare_blake2s_256, run_hash, 1024, true, NULL, NULL},
    {"hmac_sha256", prepare_hmac, run_hmac, 1024, true, NULL, NULL},
    {"hkdf_sha256_expand", prepare_hkdf, run_hkdf, 0, false, NULL, NULL},
    {"pbkdf2_sha256_1000", prepare_pbkdf2, run_pbkdf2, 0, false, NULL, start_pbkdf2},
    {"drbg", prepare_drbg, run_drbg, 1024, true, NULL, NULL},
    {"drbg_32", prepare_drbg, run_drbg, 32, false, NULL, NULL},
};

BENCH_GROUP(hash, cases);
