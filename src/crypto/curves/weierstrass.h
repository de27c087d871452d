/* The curves y^2 = x^3 - 3 x + b of prime order: P-256 and P-384. */
#ifndef TARE_CRYPTO_WEIERSTRASS_H
#define TARE_CRYPTO_WEIERSTRASS_H

#include "scalar.h"
#include <tare/random.h>

typedef struct tare_curve {
    tare_field_source *field;
    const tare_modulus *prime, *order;
    const uint32_t *one, *b; /* In Montgomery's form. */
    const tare_comb *comb;   /* Of the base point, as x and y. */
} tare_curve;

extern const tare_modulus tare_p256_prime, tare_p256_order, tare_p384_prime, tare_p384_order;
extern const uint32_t tare_p256_one[8], tare_p256_b[8], tare_p384_one[12], tare_p384_b[12];
extern const tare_comb tare_p256_comb, tare_p256_compact_comb, tare_p384_comb;
extern const tare_curve tare_p256_curve, tare_p256_compact_curve, tare_p384_curve;

/* Homogeneous, for (x / z, y / z), or Jacobian, for (x / z^2, y / z^3). */
typedef struct tare_point {
    uint32_t x[RESIDUE_WORDS], y[RESIDUE_WORDS], z[RESIDUE_WORDS];
} tare_point;

/* A point, and the room to work on it. */
typedef struct tare_weierstrass {
    tare_job job;
    tare_job_phase *then;
    const tare_curve *curve;
    const tare_field *field;
    unsigned position, table;
    tare_point sum, entry;
    uint32_t scratch[6][RESIDUE_WORDS];
    tare_signed_bits bits;
} tare_weierstrass;

/* The most products that any loop does between two looks at its slice. */
#define WEIERSTRASS_STEP 30

void tare_weierstrass_open(tare_weierstrass *work, const tare_curve *curve);

/* Adds a homogeneous point to the homogeneous sum, whatever the two are. NULL stands for a z of 1.
 * The point may be the sum itself. */
void tare_weierstrass_add(tare_weierstrass *work, const uint32_t *x, const uint32_t *y,
                          const uint32_t *z);

/* Doubles the Jacobian sum. */
void tare_jacobian_double(tare_weierstrass *work);

/* Copies entry `digit` of a table, as tare_comb lays one out, into `work->entry`. */
void tare_weierstrass_select(tare_weierstrass *work, const uint32_t *table, uint32_t count,
                             tare_digit digit);

/* Makes the job compute `scalar` times the base point in constant time, as a homogeneous sum, and
 * go on with `then`. */
void tare_weierstrass_start_base(tare_weierstrass *work, const uint32_t *scalar,
                                 tare_job_phase *then);

/* Writes the homogeneous sum uncompressed (SEC 1 section 2.3.3), and spoils it. */
void tare_weierstrass_encode(tare_weierstrass *work, uint8_t *bytes);

/* Reads an uncompressed point into the sum. False unless it is on the curve. */
bool tare_weierstrass_decode(tare_weierstrass *work, tare_slice bytes);

/* Reads a big-endian scalar. False unless it is above zero and below the order. */
bool tare_weierstrass_scalar(uint32_t *scalar, const uint8_t *bytes, const tare_modulus *order);

/* Draws such a scalar, and gives it in both forms. */
tare_status tare_weierstrass_draw(uint32_t *scalar, uint8_t *bytes, const tare_modulus *order,
                                  tare_random *random);

#endif
