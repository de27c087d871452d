/* The default X25519, which makes its shares on the Edwards curve in a third of the time. */
#include "x25519.h"

/* RFC 7748 section 4.1: u = (1 + y) / (1 - y). */
static tare_status comb_made_share(tare_job *job) {
    tare_x25519_job *work = (tare_x25519_job *)job;
    tare_edwards *point = &work->as.edwards;
    point->field->add(point->x, point->z, point->y);
    point->field->subtract(point->z, point->z, point->y);
    return tare_x25519_share_made(work, point->x, point->z);
}

static void share_by_comb(tare_x25519_job *work) {
    work->as.edwards.field = work->method->field();
    tare_edwards_start_base(&work->as.edwards, work->scalar, comb_made_share);
}

static const tare_x25519_method fastest = {tare_field25519_fastest, share_by_comb};
const tare_key_exchange tare_x25519_exchange = X25519_EXCHANGE("x25519", &fastest);

tare_status tare_x25519(uint8_t shared[TARE_X25519_SIZE], const uint8_t secret[TARE_X25519_SIZE],
                        const uint8_t peer_public_key[TARE_X25519_SIZE]) {
    tare_x25519_job work;
    return tare_key_exchange_finish(&tare_x25519_exchange, &work, secret,
                                    tare_slice_of(peer_public_key, TARE_X25519_SIZE), shared);
}

tare_status tare_x25519_public_key(uint8_t public_key[TARE_X25519_SIZE],
                                   const uint8_t secret[TARE_X25519_SIZE]) {
    tare_x25519_job work;
    if (!tare_x25519_take_secret(&work, &tare_x25519_exchange, secret, public_key)) {
        return TARE_ERROR_PRIVATE_KEY;
    }
    share_by_comb(&work);
    return tare_job_finish(&work.as.edwards.job);
}
