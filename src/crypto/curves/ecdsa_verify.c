/* FIPS 186-5 section 6.4.2, in Jacobian coordinates. Nothing here is secret. */
#include "../hot.h"

#include "ecdsa.h"
#include <string.h>

#define MULTIPLES 8

typedef struct verifying {
    tare_weierstrass point;
    uint32_t r[RESIDUE_WORDS], s[RESIDUE_WORDS], number[RESIDUE_WORDS];
    int8_t digits[32 * RESIDUE_WORDS + 1];
    union {
        tare_ecdsa_digest digest;
        tare_point multiples[MULTIPLES]; /* The public key Q, 3 Q, and so on. */
    } as;
} verifying;

_Static_assert(sizeof(verifying) <= TARE_ECDSA_VERIFY_WORKSPACE_SIZE, "the workspace is too small");

/* Adds a point that is not at infinity. NULL stands for a z of 1. */
static void add_point(tare_weierstrass *point, const uint32_t *x, const uint32_t *y,
                      const uint32_t *z, bool negative) {
    const tare_field *field = point->field;
    size_t words = point->curve->prime->words;
    tare_point *sum = &point->sum;
    uint32_t *run = point->scratch[0], *rise = point->scratch[1], *t = point->scratch[2],
             *cube = point->scratch[3];
    if (negative) {
        field->subtract(point->scratch[4], tare_words_zero, y);
        y = point->scratch[4];
    }
    if (tare_words_are_zero(sum->z, words)) {
        memcpy(sum->x, x, 4 * words);
        memcpy(sum->y, y, 4 * words);
        memcpy(sum->z, z ? z : point->curve->one, 4 * words);
        return;
    }
    /* Both points are brought to the same z. */
    field->square(t, sum->z);
    field->multiply(rise, y, sum->z);
    field->multiply(run, x, t);
    field->multiply(rise, rise, t);
    if (z) {
        field->square(t, z);
        field->multiply(sum->y, sum->y, z);
        field->multiply(sum->z, sum->z, z);
        field->multiply(sum->x, sum->x, t);
        field->multiply(sum->y, sum->y, t);
    }
    field->subtract(run, run, sum->x);
    field->subtract(rise, rise, sum->y);
    if (tare_words_are_zero(run, words) && tare_words_are_zero(rise, words)) {
        tare_jacobian_double(point);
        return;
    }
    /* Opposite points have no run, which makes z zero. */
    field->square(t, run);
    field->multiply(sum->z, sum->z, run);
    field->multiply(cube, t, run);
    field->multiply(t, t, sum->x);
    field->square(sum->x, rise);
    field->multiply(sum->y, sum->y, cube);
    field->subtract(sum->x, sum->x, cube);
    field->add(cube, t, t);
    field->subtract(sum->x, sum->x, cube);
    field->subtract(t, t, sum->x);
    field->multiply(t, t, rise);
    field->subtract(sum->y, t, sum->y);
}

/* Whether x / z^2 is r, or r plus the order, without a division. */
static tare_status compare(tare_job *job) {
    verifying *work = (verifying *)job;
    const tare_curve *curve = work->point.curve;
    const tare_field *field = work->point.field;
    size_t words = curve->prime->words;
    tare_point *sum = &work->point.sum;
    bool same = false, in_field = !tare_words_are_zero(sum->z, words);
    field->square(sum->z, sum->z);
    field->multiply(sum->z, sum->z, curve->prime->r_squared);
    while (in_field && !same) {
        field->multiply(sum->y, sum->z, work->r);
        same = memcmp(sum->x, sum->y, 4 * words) == 0;
        in_field = !tare_words_add_if(work->r, work->r, curve->order->value, 1, words) &&
                   tare_residue_is_reduced(work->r, curve->prime);
    }
    return tare_job_end(job, sizeof *job, same ? TARE_OK : TARE_ERROR_SIGNATURE);
}

static void add_from_comb(tare_weierstrass *point, unsigned table) {
    const tare_comb *comb = point->curve->comb;
    size_t words = point->curve->prime->words, count = 1U << (comb->teeth - 1);
    tare_digit digit =
        tare_scalar_digit(&point->bits, table * comb->teeth * comb->spacing + point->position,
                          comb->teeth, comb->spacing);
    const uint32_t *x = comb->entries + (table * 2 * count + digit.index) * words;
    add_point(point, x, x + count * words, NULL, digit.negative);
}

/* The comb of u1 G shares the last doublings of u2 Q. `table` counts its terms still to add. */
static tare_status step_sum(tare_job *job) {
    verifying *work = (verifying *)job;
    tare_weierstrass *point = &work->point;
    const tare_comb *comb = point->curve->comb;
    for (int left = point->field->slice; left >= WEIERSTRASS_STEP; left -= 10) {
        if (point->table) {
            add_from_comb(point, --point->table);
            continue;
        }
        if (!point->position) {
            job->step = compare;
            break;
        }
        int digit = (int)work->digits[--point->position];
        point->table = point->position < comb->spacing ? comb->tables : 0;
        tare_jacobian_double(point);
        if (digit) {
            const tare_point *multiple = &work->as.multiples[(digit < 0 ? -digit : digit) / 2];
            add_point(point, multiple->x, multiple->y, multiple->z, digit < 0);
            left -= 16;
        }
    }
    return TARE_AGAIN;
}

/* One multiple a slice. The sum starts as Q, and the entry is 2 Q. */
static tare_status make_multiple(tare_job *job) {
    verifying *work = (verifying *)job;
    tare_weierstrass *point = &work->point;
    tare_point *multiples = work->as.multiples;
    unsigned index = point->table++;
    multiples[index] = point->sum;
    if (index == 0) {
        tare_jacobian_double(point);
        point->entry = point->sum;
        add_point(point, multiples->x, multiples->y, NULL, false);
    } else if (index < MULTIPLES - 1) {
        add_point(point, point->entry.x, point->entry.y, point->entry.z, false);
    } else {
        memset(point->sum.z, 0, sizeof point->sum.z);
        point->position = 32 * (unsigned)point->curve->prime->words + 1;
        point->table = 0;
        job->step = step_sum;
    }
    return TARE_AGAIN;
}

static tare_status make_scalars(tare_job *job) {
    verifying *work = (verifying *)job;
    const tare_modulus *order = work->point.curve->order;
    uint32_t *u = work->point.scratch[0];
    tare_residue_multiply(u, order->r_squared, tare_words_one, order);
    tare_residue_divide(work->s, u, work->s, order);
    tare_residue_multiply(u, work->number, work->s, order);
    tare_scalar_recode(&work->point.bits, u, order);
    tare_residue_multiply(u, work->r, work->s, order);
    tare_scalar_sparse_digits(work->digits, u, order->words);
    job->step = make_multiple;
    return TARE_AGAIN;
}

static tare_status hash_message(tare_job *job) {
    verifying *work = (verifying *)job;
    tare_status status =
        tare_ecdsa_digest_step(&work->as.digest, work->number, work->point.curve->order);
    if (status) {
        return status == TARE_AGAIN ? status : tare_job_end(job, sizeof *job, status);
    }
    job->step = make_scalars;
    return TARE_AGAIN;
}

tare_status tare_ecdsa_start_verify(const tare_verifier *verifier, void *workspace,
                                    tare_slice public_key, const tare_signed_message *message,
                                    tare_slice signature) {
    verifying *work = workspace;
    const tare_curve *curve = verifier->context;
    size_t size = 4 * curve->order->words;
    tare_weierstrass_open(&work->point, curve);
    if (!tare_weierstrass_decode(&work->point, public_key)) {
        return TARE_ERROR_PUBLIC_KEY;
    }
    if (signature.size != 2 * size ||
        !tare_weierstrass_scalar(work->r, signature.data, curve->order) ||
        !tare_weierstrass_scalar(work->s, signature.data + size, curve->order)) {
        return TARE_ERROR_SIGNATURE;
    }
    work->point.job.step = hash_message;
    return tare_ecdsa_digest_start(&work->as.digest, message);
}
