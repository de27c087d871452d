/* Key agreement on the curves. A plain name computes a shared secret; _keygen makes a share. */
#include "bench.h"

#include "curve_values.h"
#include <tare/key_exchange.h>

typedef struct values {
    const uint8_t *secret, *share, *peer_share, *shared;
} values;

static const values x25519 = {x25519_secret, x25519_share, x25519_peer, x25519_shared};
static const values p256 = {p256_secret, p256_public, p256_public, p256_shared};
static const values p384 = {p384_secret, p384_public, p384_public, p384_shared};

typedef struct context {
    tare_random random;
    const tare_key_exchange *exchange;
    const values *known;
    bool keygen;
    uint8_t secret[TARE_P384_SECRET_SIZE];
    uint64_t workspace[TARE_ECDH_WORKSPACE_SIZE / 8];
} context;

static tare_status give_secret(tare_random *random, uint8_t *output, size_t size) {
    memcpy(output, ((context *)random)->known->secret, size);
    return TARE_OK;
}

static tare_job *start(bench_state *state) {
    context *c = state->context;
    const tare_key_exchange *exchange = c->exchange;
    tare_slice peer_share = tare_slice_of(c->known->peer_share, exchange->responder_share_size);
    tare_status status =
        c->keygen
            ? exchange->start_initiate(exchange, c->workspace, &c->random, c->secret, state->output)
            : exchange->start_finish(exchange, c->workspace, c->known->secret, peer_share,
                                     state->output);
    return status ? NULL : (tare_job *)c->workspace;
}

static bool succeeds(bench_state *state) {
    tare_job *job = start(state);
    return job && tare_job_finish(job) == TARE_OK;
}

static void run(bench_state *state) {
    succeeds(state);
}

static bool prepare(bench_state *state, const tare_key_exchange *exchange, const values *known,
                    bool keygen) {
    context *c = state->context;
    c->random.fill = give_secret;
    c->exchange = exchange;
    c->known = known;
    c->keygen = keygen;
    return succeeds(state) &&
           (keygen ? memcmp(state->output, known->share, exchange->initiator_share_size)
                   : memcmp(state->output, known->shared, exchange->shared_size)) == 0;
}

static const tare_key_exchange *kernel(const char *name) {
    const tare_key_exchange *found = tare_x25519_kernel(0);
    for (size_t i = 1; found && strcmp(found->name, name) != 0; i++) {
        found = tare_x25519_kernel(i);
    }
    return found;
}

/* The known answer, and then the baseline's bytes for a chain of further secrets and points. */
static bool prepare_kernel(bench_state *state, const tare_key_exchange *exchange) {
    context *c = state->context;
    uint8_t expected[TARE_X25519_SIZE], input[TARE_X25519_SIZE] = {0};
    tare_slice point = tare_slice_of(input, sizeof input);
    bool same = prepare(state, exchange, &x25519, false);
    for (int i = 0; same && i < 2; i++) {
        memcpy(input, state->output, sizeof input);
        same = !tare_key_exchange_finish(tare_x25519_kernel(0), c->workspace, input, point,
                                         expected) &&
               !tare_key_exchange_finish(exchange, c->workspace, input, point, state->output) &&
               memcmp(expected, state->output, sizeof expected) == 0;
    }
    return same;
}

#define EXCHANGE(name, known)                                            \
    static bool prepare_##name(bench_state *state) {                     \
        return prepare(state, &tare_##name##_exchange, &(known), false); \
    }                                                                    \
    static bool prepare_##name##_keygen(bench_state *state) {            \
        return prepare(state, &tare_##name##_exchange, &(known), true);  \
    }

#define KERNEL(name)                                           \
    static bool has_##name(void) {                             \
        return kernel("x25519_" #name) != NULL;                \
    }                                                          \
    static bool prepare_##name(bench_state *state) {           \
        return prepare_kernel(state, kernel("x25519_" #name)); \
    }

EXCHANGE(x25519, x25519)
EXCHANGE(x25519_compact, x25519)
EXCHANGE(p256, p256)
EXCHANGE(p256_compact, p256)
EXCHANGE(p384, p384)
KERNEL(portable32)
KERNEL(portable64)
KERNEL(multiply16)
KERNEL(small)
KERNEL(cortex_m4)
KERNEL(rv32)
KERNEL(x86_64_adx)

#define CASE(name, prepare, available) \
    { name, prepare, run, 0, false, available, start }

static const bench_case cases[] = {
    CASE("x25519_portable32", prepare_portable32, has_portable32),
    CASE("x25519_portable64", prepare_portable64, has_portable64),
    CASE("x25519_multiply16", prepare_multiply16, has_multiply16),
    CASE("x25519_small", prepare_small, has_small),
    CASE("x25519_cortex_m4", prepare_cortex_m4, has_cortex_m4),
    CASE("x25519_rv32", prepare_rv32, has_rv32),
    CASE("x25519_x86_64_adx", prepare_x86_64_adx, has_x86_64_adx),
    CASE("x25519", prepare_x25519, NULL),
    CASE("x25519_keygen", prepare_x25519_keygen, NULL),
    CASE("x25519_compact", prepare_x25519_compact, NULL),
    CASE("x25519_compact_keygen", prepare_x25519_compact_keygen, NULL),
    CASE("p256_ecdh", prepare_p256, NULL),
    CASE("p256_keygen", prepare_p256_keygen, NULL),
    CASE("p256_compact_ecdh", prepare_p256_compact, NULL),
    CASE("p256_compact_keygen", prepare_p256_compact_keygen, NULL),
    CASE("p384_ecdh", prepare_p384, NULL),
    CASE("p384_keygen", prepare_p384_keygen, NULL),
};

BENCH_GROUP(exchange, cases);
