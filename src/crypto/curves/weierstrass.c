/* The constant-time core of P-256 and P-384: all that signing needs. */
#include "../hot.h"

#include "../declassify.h"
#include "../entropy.h"
#include "weierstrass.h"
#include <string.h>

void tare_weierstrass_open(tare_weierstrass *work, const tare_curve *curve) {
    memset(work, 0, sizeof *work);
    work->curve = curve;
    work->field = curve->field();
}

/* The complete formulas of Renes, Costello and Batina (2016), algorithms 4 and 5. */
void tare_weierstrass_add(tare_weierstrass *work, const uint32_t *x, const uint32_t *y,
                          const uint32_t *z) {
    tare_field_binary *multiply = work->field->multiply, *add = work->field->add,
                      *subtract = work->field->subtract;
    uint32_t *sx = work->sum.x, *sy = work->sum.y, *sz = work->sum.z;
    uint32_t *xx = work->scratch[0], *yy = work->scratch[1], *xy = work->scratch[2];
    uint32_t *yz = work->scratch[3], *xz = work->scratch[4], *t = work->scratch[5];
    /* xy is x1 y2 + x2 y1, and yz and xz likewise; sz becomes z1 z2. */
    add(xy, sx, sy);
    add(t, x, y);
    multiply(xx, sx, x);
    multiply(yy, sy, y);
    multiply(xy, xy, t);
    if (z) {
        add(yz, sy, sz);
        add(t, y, z);
        multiply(yz, yz, t);
        add(xz, sx, sz);
        add(t, x, z);
        multiply(sz, sz, z);
        multiply(xz, xz, t);
        subtract(yz, yz, yy);
        subtract(xz, xz, xx);
        subtract(yz, yz, sz);
        subtract(xz, xz, sz);
    } else {
        multiply(yz, y, sz);
        multiply(xz, x, sz);
        add(yz, yz, sy);
        add(xz, xz, sx);
    }
    subtract(xy, xy, xx);
    subtract(xy, xy, yy);
    /* With u = 3 (xz - b zz): sy = yy + u and yy = yy - u. */
    multiply(sx, work->curve->b, sz);
    multiply(t, work->curve->b, xz);
    subtract(xz, xz, sx);
    add(sx, xz, xz);
    add(xz, xz, sx);
    add(sy, yy, xz);
    subtract(yy, yy, xz);
    /* xz = 3 (b xz - 3 zz - xx) and xx = 3 (xx - zz). */
    subtract(t, t, xx);
    add(sx, sz, sz);
    subtract(xx, xx, sz);
    add(sz, sz, sx);
    subtract(t, t, sz);
    add(sx, xx, xx);
    add(xz, t, t);
    add(xx, xx, sx);
    add(xz, xz, t);

    multiply(sx, xy, sy);
    multiply(t, yz, xz);
    multiply(sy, sy, yy);
    multiply(xz, xz, xx);
    multiply(sz, yz, yy);
    multiply(xy, xy, xx);
    subtract(sx, sx, t);
    add(sy, sy, xz);
    add(sz, sz, xy);
}

void tare_weierstrass_select(tare_weierstrass *work, const uint32_t *table, uint32_t count,
                             tare_digit digit) {
    const tare_field *field = work->field;
    size_t words = work->curve->prime->words;
    uint32_t *pair = (uint32_t *)work->scratch;
    field->select(work->entry.x, table, count, digit.index);
    field->select(pair, table + count * words, count, digit.index);
    field->subtract(pair + words, tare_words_zero, pair);
    field->select(work->entry.y, pair, 2, digit.negative);
}

static tare_status step_comb(tare_job *job) {
    tare_weierstrass *work = (tare_weierstrass *)job;
    const tare_comb *comb = work->curve->comb;
    uint32_t count = 1U << (comb->teeth - 1);
    for (int left = work->field->slice; left >= WEIERSTRASS_STEP; left -= 17) {
        if (work->table == comb->tables) {
            if (work->position == 0) {
                job->step = work->then;
                break;
            }
            work->position--;
            work->table = 0;
            tare_weierstrass_add(work, work->sum.x, work->sum.y, work->sum.z);
            continue;
        }
        unsigned table = work->table++;
        tare_weierstrass_select(
            work, comb->entries + table * 2 * count * work->curve->prime->words, count,
            tare_scalar_digit(&work->bits, table * comb->teeth * comb->spacing + work->position,
                              comb->teeth, comb->spacing));
        tare_weierstrass_add(work, work->entry.x, work->entry.y, NULL);
    }
    return TARE_AGAIN;
}

void tare_weierstrass_start_base(tare_weierstrass *work, const uint32_t *scalar,
                                 tare_job_phase *then) {
    tare_scalar_recode(&work->bits, scalar, work->curve->order);
    memset(&work->sum, 0, sizeof work->sum);
    work->sum.y[0] = 1;
    work->position = work->curve->comb->spacing - 1U;
    work->table = 0;
    work->then = then;
    work->job.step = step_comb;
}

void tare_weierstrass_encode(tare_weierstrass *work, uint8_t *bytes) {
    const tare_modulus *prime = work->curve->prime;
    tare_point *sum = &work->sum;
    /* R / (z R) is plain 1 / z, so its products leave Montgomery's form. */
    tare_residue_divide(sum->z, work->curve->one, sum->z, prime);
    work->field->multiply(sum->x, sum->x, sum->z);
    work->field->multiply(sum->y, sum->y, sum->z);
    bytes[0] = 4;
    tare_words_store_be(bytes + 1, sum->x, prime->words);
    tare_words_store_be(bytes + 1 + 4 * prime->words, sum->y, prime->words);
    tare_declassify(bytes, 1 + 8 * prime->words);
}

bool tare_weierstrass_scalar(uint32_t *scalar, const uint8_t *bytes, const tare_modulus *order) {
    tare_words_load_be(scalar, bytes, order->words);
    return tare_reveal(tare_residue_is_reduced(scalar, order) &
                       ~tare_words_are_zero(scalar, order->words));
}

/* FIPS 186-5 appendix A.2.2. A working generator misses four times running once in 2^128. */
tare_status tare_weierstrass_draw(uint32_t *scalar, uint8_t *bytes, const tare_modulus *order,
                                  tare_random *random) {
    for (int tries = 0; tries < 4 && !tare_draw_secret(random, bytes, 4 * order->words); tries++) {
        if (tare_weierstrass_scalar(scalar, bytes, order)) {
            return TARE_OK;
        }
    }
    tare_wipe(bytes, 4 * order->words);
    return TARE_ERROR_ENTROPY;
}
