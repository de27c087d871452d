/* The formulas are those of RFC 8032 section 5.1.4, which hold for all points. */
#include "../hot.h"

#include "../../core/compiler.h"
#include "curve25519.h"
#include <string.h>

void tare_edwards_clear(tare_edwards *point) {
    memset(point->x, 0, sizeof point->x);
    memset(point->t, 0, sizeof point->t);
    memcpy(point->y, tare_words_one, sizeof point->y);
    memcpy(point->z, tare_words_one, sizeof point->z);
}

/* Both formulas end here, with E, F, G and H in the scratch. */
TARE_INLINE void complete(tare_edwards *point, bool with_t) {
    tare_field_binary *multiply = point->field->multiply;
    uint32_t *e = point->scratch, *f = e + 8, *g = f + 8, *h = g + 8;
    multiply(point->x, e, f);
    multiply(point->y, g, h);
    multiply(point->z, f, g);
    if (with_t) {
        multiply(point->t, e, h);
    }
}

void tare_edwards_double(tare_edwards *point, bool with_t) {
    const tare_field *field = point->field;
    uint32_t *e = point->scratch, *f = e + 8, *g = f + 8, *h = g + 8;
    field->add(e, point->x, point->y);
    field->square(point->x, point->x);
    field->square(point->y, point->y);
    field->square(f, point->z);
    field->square(e, e);
    field->add(h, point->x, point->y);
    field->subtract(g, point->x, point->y);
    field->subtract(e, h, e);
    field->add_scaled(f, g, f, 2);
    complete(point, with_t);
}

void tare_edwards_add(tare_edwards *point, const uint32_t *sum, const uint32_t *difference,
                      const uint32_t *product, const uint32_t *z, bool negative, bool with_t) {
    const tare_field *field = point->field;
    uint32_t *e = point->scratch, *f = e + 8, *g = f + 8, *h = g + 8;
    field->subtract(e, point->y, point->x);
    field->add(h, point->y, point->x);
    field->multiply(point->t, point->t, product);
    field->multiply(point->x, e, negative ? sum : difference);
    field->multiply(point->y, h, negative ? difference : sum);
    if (z) {
        field->multiply(point->z, point->z, z);
    }
    field->subtract(negative ? g : f, point->z, point->t);
    field->add(negative ? f : g, point->z, point->t);
    field->subtract(e, point->y, point->x);
    field->add(h, point->y, point->x);
    complete(point, with_t);
}

static void add_from_comb(tare_edwards *point, unsigned table, unsigned column) {
    tare_field_select *select = point->field->select;
    uint32_t *pair = point->scratch;
    tare_digit digit =
        tare_scalar_digit(&point->bits, table * EDWARDS_TEETH * EDWARDS_SPACING + column,
                          EDWARDS_TEETH, EDWARDS_SPACING);
    /* Negating a point swaps its first two coordinates and negates the third. */
    select(pair, tare_25519_comb[table][0][0], EDWARDS_ENTRIES, digit.index);
    select(pair + 8, tare_25519_comb[table][1][0], EDWARDS_ENTRIES, digit.index);
    select(point->entry[0], pair, 2, digit.negative);
    select(point->entry[1], pair, 2, digit.negative ^ 1);
    select(pair, tare_25519_comb[table][2][0], EDWARDS_ENTRIES, digit.index);
    point->field->subtract(pair + 8, tare_words_zero, pair);
    select(point->entry[2], pair, 2, digit.negative);
    tare_edwards_add(point, point->entry[0], point->entry[1], point->entry[2], NULL, false,
                     table != 0);
}

static tare_status step_comb(tare_job *job) {
    tare_edwards *point = (tare_edwards *)job;
    /* With its share of the doublings and the reading of a table, a step costs 14 products. */
    for (int left = point->field->slice; left > 0 && point->position; left -= 14) {
        unsigned position = --point->position;
        add_from_comb(point, position % EDWARDS_TABLES, position / EDWARDS_TABLES);
        if (position && position % EDWARDS_TABLES == 0) {
            tare_edwards_double(point, true);
        }
    }
    if (!point->position) {
        job->step = point->then;
    }
    return TARE_AGAIN;
}

void tare_edwards_start_base(tare_edwards *point, const uint32_t scalar[8], tare_job_phase *then) {
    tare_scalar_recode(&point->bits, scalar, &tare_25519_order);
    tare_edwards_clear(point);
    point->position = EDWARDS_TABLES * EDWARDS_SPACING;
    point->then = then;
    point->job.step = step_comb;
}

void tare_edwards_encode(tare_edwards *point, uint8_t bytes[32]) {
    tare_field25519_reduce(point->z);
    tare_residue_divide(point->z, tare_words_one, point->z, &tare_25519_prime);
    point->field->multiply(point->x, point->x, point->z);
    point->field->multiply(point->y, point->y, point->z);
    tare_field25519_reduce(point->x);
    tare_field25519_reduce(point->y);
    point->y[7] |= point->x[0] << 31;
    tare_words_store_le(bytes, point->y);
}

tare_status tare_ed25519_finish_hash(tare_hash *hash, uint32_t scalar[8]) {
    const tare_modulus *order = &tare_25519_order;
    struct {
        uint8_t digest[TARE_SHA512_SIZE];
        uint32_t high[8];
    } secret;
    tare_status status = tare_hash_finish(hash, secret.digest);
    tare_words_load_le(scalar, secret.digest);
    tare_words_load_le(secret.high, secret.digest + 32);
    /* The digest is low + high R. Dividing the low half by R, and back, reduces it. */
    tare_residue_multiply(scalar, scalar, tare_words_one, order);
    tare_residue_multiply(scalar, scalar, order->r_squared, order);
    tare_residue_multiply(secret.high, secret.high, order->r_squared, order);
    tare_residue_add(scalar, scalar, secret.high, order);
    tare_wipe(&secret, sizeof secret);
    return status;
}
