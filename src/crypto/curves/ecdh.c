/* SEC 1 section 3.3.1, by a window of four signed bits. */
#include "ecdh.h"

#include "weierstrass.h"
#include <string.h>

#define MULTIPLES 8

typedef struct agreement {
    tare_weierstrass point;
    uint8_t *share; /* NULL where there is none to make. */
    uint8_t *shared;
    uint32_t scalar[RESIDUE_WORDS];
    /* The peer's point P, 3 P and so on: all the x, then the y, then the z. */
    uint32_t multiples[3 * MULTIPLES * RESIDUE_WORDS];
} agreement;

_Static_assert(sizeof(agreement) <= TARE_ECDH_WORKSPACE_SIZE, "the workspace is too small");

static tare_status share_made(tare_job *job) {
    agreement *work = (agreement *)job;
    tare_weierstrass_encode(&work->point, work->share);
    return tare_job_end(job, sizeof *work, TARE_OK);
}

static tare_status agreed(tare_job *job) {
    agreement *work = (agreement *)job;
    const tare_modulus *prime = work->point.curve->prime;
    tare_point *sum = &work->point.sum;
    tare_residue_divide(sum->x, sum->x, sum->z, prime);
    tare_words_store_be(work->shared, sum->x, prime->words);
    if (!work->share) {
        return tare_job_end(job, sizeof *work, TARE_OK);
    }
    tare_weierstrass_start_base(&work->point, work->scalar, share_made);
    return TARE_AGAIN;
}

/* Jacobian doubling takes half the time, but these conversions would lose the point at infinity.
 * The sum is never that here: it is P times an odd number below the order. */
static void multiply_by_sixteen(tare_weierstrass *point) {
    const tare_field *field = point->field;
    tare_point *sum = &point->sum;
    uint32_t *square = point->scratch[0];
    field->square(square, sum->z);
    field->multiply(sum->x, sum->x, sum->z);
    field->multiply(sum->y, sum->y, square);
    for (int i = 0; i < 4; i++) {
        tare_jacobian_double(point);
    }
    field->square(square, sum->z);
    field->multiply(sum->x, sum->x, sum->z);
    field->multiply(sum->z, sum->z, square);
}

static void add_digit(agreement *work, unsigned first_bit) {
    tare_weierstrass *point = &work->point;
    const uint32_t *z = work->multiples + 2 * MULTIPLES * point->curve->prime->words;
    tare_digit digit = tare_scalar_digit(&point->bits, first_bit, 4, 1);
    tare_weierstrass_select(point, work->multiples, MULTIPLES, digit);
    point->field->select(point->entry.z, z, MULTIPLES, digit.index);
    tare_weierstrass_add(point, point->entry.x, point->entry.y, point->entry.z);
}

static tare_status step_window(tare_job *job) {
    agreement *work = (agreement *)job;
    tare_weierstrass *point = &work->point;
    for (int left = point->field->slice; left >= WEIERSTRASS_STEP && point->position; left -= 29) {
        if (--point->position % 2) {
            multiply_by_sixteen(point);
        } else {
            add_digit(work, 2 * point->position);
        }
    }
    if (!point->position) {
        job->step = agreed;
    }
    return TARE_AGAIN;
}

/* One multiple a slice. The sum starts as P, and the entry is 2 P. */
static tare_status make_multiple(tare_job *job) {
    agreement *work = (agreement *)job;
    tare_weierstrass *point = &work->point;
    size_t words = point->curve->prime->words;
    uint32_t *x = work->multiples + point->table * words;
    memcpy(x, point->sum.x, 4 * words);
    memcpy(x + MULTIPLES * words, point->sum.y, 4 * words);
    memcpy(x + 2 * MULTIPLES * words, point->sum.z, 4 * words);
    if (point->table == 0) {
        tare_weierstrass_add(point, point->sum.x, point->sum.y, point->sum.z);
        point->entry = point->sum;
        tare_weierstrass_add(point, x, x + MULTIPLES * words, NULL);
    } else if (point->table < MULTIPLES - 1) {
        tare_weierstrass_add(point, point->entry.x, point->entry.y, point->entry.z);
    } else {
        tare_scalar_recode(&point->bits, work->scalar, point->curve->order);
        point->sum = (tare_point){.y = {1}};
        point->position = 16 * (unsigned)words + 1;
        job->step = step_window;
    }
    point->table++;
    return TARE_AGAIN;
}

static tare_status take_peer(agreement *work, const tare_curve *curve, tare_slice peer_share,
                             uint8_t *share, uint8_t *shared) {
    tare_weierstrass_open(&work->point, curve);
    work->point.job.step = make_multiple;
    work->share = share;
    work->shared = shared;
    return tare_weierstrass_decode(&work->point, peer_share) ? TARE_OK : TARE_ERROR_PUBLIC_KEY;
}

tare_status tare_ecdh_start_initiate(const tare_key_exchange *exchange, void *workspace,
                                     tare_random *random, uint8_t *secret, uint8_t *share) {
    agreement *work = workspace;
    const tare_curve *curve = exchange->context;
    tare_status status = tare_weierstrass_draw(work->scalar, secret, curve->order, random);
    if (!status) {
        tare_weierstrass_open(&work->point, curve);
        work->share = share;
        tare_weierstrass_start_base(&work->point, work->scalar, share_made);
    }
    return status;
}

tare_status tare_ecdh_start_respond(const tare_key_exchange *exchange, void *workspace,
                                    tare_random *random, tare_slice peer_share, uint8_t *share,
                                    uint8_t *shared) {
    agreement *work = workspace;
    const tare_curve *curve = exchange->context;
    tare_status status = take_peer(work, curve, peer_share, share, shared);
    return status ? status
                  : tare_weierstrass_draw(work->scalar, (uint8_t *)work->multiples, curve->order,
                                          random);
}

tare_status tare_ecdh_start_finish(const tare_key_exchange *exchange, void *workspace,
                                   const uint8_t *secret, tare_slice peer_share, uint8_t *shared) {
    agreement *work = workspace;
    const tare_curve *curve = exchange->context;
    tare_status status = take_peer(work, curve, peer_share, NULL, shared);
    if (!status && !tare_weierstrass_scalar(work->scalar, secret, curve->order)) {
        return tare_job_end(workspace, sizeof *work, TARE_ERROR_PRIVATE_KEY);
    }
    return status;
}
