/* The steps of an X25519 key exchange (RFC 7748 section 6.1), for any kernel. */
#include "x25519.h"

#include "../declassify.h"
#include "../entropy.h"

_Static_assert(sizeof(tare_x25519_job) <= TARE_X25519_WORKSPACE_SIZE, "the workspace is too small");

static void divide(uint32_t x[8], uint32_t z[8]) {
    tare_field25519_reduce(x);
    tare_field25519_reduce(z);
    tare_residue_divide(x, x, z, &tare_25519_prime);
}

tare_status tare_x25519_share_made(tare_x25519_job *work, uint32_t x[8], uint32_t z[8]) {
    divide(x, z);
    tare_words_store_le(work->share, x);
    tare_declassify(work->share, TARE_X25519_SIZE);
    return tare_job_end(&work->as.ladder.job, sizeof *work, TARE_OK);
}

static tare_status ladder_made_share(tare_job *job) {
    tare_x25519_job *work = (tare_x25519_job *)job;
    return tare_x25519_share_made(work, work->as.ladder.x[0], work->as.ladder.z[0]);
}

void tare_x25519_share_by_ladder(tare_x25519_job *work) {
    static const uint8_t base[32] = {9};
    tare_x25519_start_ladder(work, work->method->field(), base, ladder_made_share);
}

/* A responder comes here before it makes its share, so a bad peer costs it less. */
static tare_status agreed(tare_job *job) {
    tare_x25519_job *work = (tare_x25519_job *)job;
    uint32_t *x = work->as.ladder.x[0];
    divide(x, work->as.ladder.z[0]);
    if (tare_reveal(tare_words_are_zero(x, 8))) {
        return tare_job_end(job, sizeof *work, TARE_ERROR_PUBLIC_KEY);
    }
    tare_words_store_le(work->shared, x);
    if (!work->share) {
        return tare_job_end(job, sizeof *work, TARE_OK);
    }
    work->method->start_share(work);
    return TARE_AGAIN;
}

/* Clamping would make a working key of zeros, but they mean a wiped key. */
bool tare_x25519_take_secret(tare_x25519_job *work, const tare_key_exchange *exchange,
                             const uint8_t *secret, uint8_t *share) {
    tare_words_load_le(work->scalar, secret);
    bool zero = tare_reveal(tare_words_are_zero(work->scalar, 8));
    tare_25519_clamp(work->scalar);
    work->method = exchange->context;
    work->share = share;
    return !zero;
}

tare_status tare_x25519_start_initiate(const tare_key_exchange *exchange, void *workspace,
                                       tare_random *random, uint8_t *secret, uint8_t *share) {
    tare_x25519_job *work = workspace;
    if (tare_draw_secret(random, secret, 32) ||
        !tare_x25519_take_secret(work, exchange, secret, share)) {
        return TARE_ERROR_ENTROPY;
    }
    work->method->start_share(work);
    return TARE_OK;
}

tare_status tare_x25519_start_finish(const tare_key_exchange *exchange, void *workspace,
                                     const uint8_t *secret, tare_slice peer_share,
                                     uint8_t *shared) {
    tare_x25519_job *work = workspace;
    if (peer_share.size != TARE_X25519_SIZE) {
        return TARE_ERROR_PUBLIC_KEY;
    }
    if (!tare_x25519_take_secret(work, exchange, secret, NULL)) {
        return TARE_ERROR_PRIVATE_KEY;
    }
    work->shared = shared;
    tare_x25519_start_ladder(work, work->method->field(), peer_share.data, agreed);
    return TARE_OK;
}

tare_status tare_x25519_start_respond(const tare_key_exchange *exchange, void *workspace,
                                      tare_random *random, tare_slice peer_share, uint8_t *share,
                                      uint8_t *shared) {
    uint8_t secret[TARE_X25519_SIZE];
    tare_status status = tare_draw_secret(random, secret, sizeof secret);
    if (!status) {
        status = tare_x25519_start_finish(exchange, workspace, secret, peer_share, shared);
        ((tare_x25519_job *)workspace)->share = share;
    }
    tare_wipe(secret, sizeof secret);
    return status;
}

static const tare_x25519_method compact = {tare_field25519_compact, tare_x25519_share_by_ladder};
const tare_key_exchange tare_x25519_compact_exchange = X25519_EXCHANGE("x25519_compact", &compact);
