/* Diffie-Hellman in group 14 (RFC 3526 section 3). */
#include "../constants.h"
#include "../declassify.h"
#include "../entropy.h"
#include "engine.h"

#define WORDS 64
#define EXPONENT_WORDS (TARE_DH14_SECRET_SIZE / 4)

typedef struct work {
    tare_engine engine;
    tare_slice peer;
    uint8_t *share, *shared; /* What is still to be made. */
    uint32_t exponent[EXPONENT_WORDS];
    uint32_t square[WORDS], base[WORDS], power[WORDS], sum[WORDS + 2];
    uint32_t table[TARE_ENGINE_TABLE_ENTRIES * WORDS];
} work;

_Static_assert(sizeof(work) <= TARE_DH14_WORKSPACE_SIZE, "the workspace is too small");

static tare_engine_stage raise_base;

static tare_status deliver(tare_engine *engine) {
    work *w = (work *)engine;
    uint8_t **output = w->share ? &w->share : &w->shared;
    tare_big_write(*output, TARE_DH14_SIZE, w->base);
    *output = NULL;
    return w->shared ? tare_engine_then(engine, raise_base) : TARE_OK;
}

static tare_status raise_base(tare_engine *engine) {
    work *w = (work *)engine;
    tare_big_read(w->base, WORDS, w->share ? TARE_TEXT("\2") : w->peer);
    tare_engine_multiply(engine, w->base, w->base, w->square);
    tare_engine_secret_power(engine, w->power, w->base, w->exponent, EXPONENT_WORDS);
    tare_engine_leave(engine, w->base, w->power);
    return tare_engine_then(engine, deliver);
}

static work *begin(const tare_key_exchange *exchange, void *workspace) {
    work *w = tare_engine_start(workspace, sizeof(work), exchange->context, raise_base);
    w->engine.sum = w->sum;
    w->engine.table = w->table;
    tare_engine_use(&w->engine, tare_group14_prime, w->square, WORDS);
    tare_engine_make_square(&w->engine, w->square, 32 * WORDS - 1);
    return w;
}

/* RFC 8268 section 4. In a safe prime's group, only 1 and p - 1 have a low order. */
static bool accept_peer(work *w, tare_slice peer) {
    w->peer = tare_slice_after(peer, peer.size == TARE_DH14_SIZE + 1 && peer.data[0] == 0);
    if (w->peer.size > TARE_DH14_SIZE) {
        return false;
    }
    tare_big_read(w->base, WORDS, w->peer);
    tare_big_set(w->power, WORDS, 2);
    return !tare_big_subtract(w->sum, w->base, w->power, UINT32_MAX, WORDS) &&
           !tare_big_subtract(w->sum, tare_group14_prime, w->base, UINT32_MAX, WORDS) &&
           !tare_big_subtract(w->sum, w->sum, w->power, UINT32_MAX, WORDS);
}

static bool set_exponent(work *w, const uint8_t *secret) {
    uint32_t any = 0;
    tare_big_read(w->exponent, EXPONENT_WORDS, tare_slice_of(secret, TARE_DH14_SECRET_SIZE));
    for (size_t i = 0; i < EXPONENT_WORDS; i++) {
        any |= w->exponent[i];
    }
    return tare_reveal(any != 0);
}

static tare_status draw_exponent(work *w, tare_random *random, uint8_t *secret) {
    tare_status status = tare_draw_secret(random, secret, TARE_DH14_SECRET_SIZE);
    set_exponent(w, secret);
    return status;
}

static tare_status start_initiate(const tare_key_exchange *exchange, void *workspace,
                                  tare_random *random, uint8_t *secret, uint8_t *share) {
    work *w = begin(exchange, workspace);
    w->share = share;
    return tare_engine_started(w, draw_exponent(w, random, secret));
}

static tare_status start_respond(const tare_key_exchange *exchange, void *workspace,
                                 tare_random *random, tare_slice peer_share, uint8_t *share,
                                 uint8_t *shared) {
    work *w = begin(exchange, workspace);
    w->share = share;
    w->shared = shared;
    return tare_engine_started(w, accept_peer(w, peer_share)
                                      ? draw_exponent(w, random, (uint8_t *)w->table)
                                      : TARE_ERROR_PUBLIC_KEY);
}

static tare_status start_finish(const tare_key_exchange *exchange, void *workspace,
                                const uint8_t *secret, tare_slice peer_share, uint8_t *shared) {
    work *w = begin(exchange, workspace);
    w->shared = shared;
    if (!accept_peer(w, peer_share)) {
        return tare_engine_started(w, TARE_ERROR_PUBLIC_KEY);
    }
    return tare_engine_started(w, set_exponent(w, secret) ? TARE_OK : TARE_ERROR_PRIVATE_KEY);
}

const tare_key_exchange tare_dh14_exchange = {
    .name = "group14",
    .group = TARE_GROUP_DH14,
    .secret_size = TARE_DH14_SECRET_SIZE,
    .initiator_share_size = TARE_DH14_SIZE,
    .responder_share_size = TARE_DH14_SIZE,
    .shared_size = TARE_DH14_SIZE,
    .workspace_size = TARE_DH14_WORKSPACE_SIZE,
    .start_initiate = start_initiate,
    .start_respond = start_respond,
    .start_finish = start_finish,
};
