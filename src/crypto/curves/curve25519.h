/* The Edwards form of Curve25519, which serves Ed25519 and the making of X25519 shares. */
#ifndef TARE_CRYPTO_CURVE25519_H
#define TARE_CRYPTO_CURVE25519_H

#include "scalar.h"

#define EDWARDS_TABLES 4
#define EDWARDS_TEETH 5
#define EDWARDS_SPACING 13
#define EDWARDS_ENTRIES (1U << (EDWARDS_TEETH - 1))

extern const tare_modulus tare_25519_prime, tare_25519_order;
extern const uint32_t tare_25519_d[8], tare_25519_root_of_minus_one[8];
/* The y coordinates of the eight points of low order. */
extern const uint32_t tare_25519_low_order[5][8];
/* A comb of the base point, as y + x, y - x and 2 d t, with a z of one half. */
extern const uint32_t tare_25519_comb[EDWARDS_TABLES][3][EDWARDS_ENTRIES][8];

void tare_field25519_reduce(uint32_t a[8]);

/* RFC 7748 section 5 and RFC 8032 section 5.1.5. */
static inline void tare_25519_clamp(uint32_t scalar[8]) {
    scalar[0] &= ~7U;
    scalar[7] = (scalar[7] & 0x7fffffffU) | 0x40000000U;
}

/* A point in extended coordinates, and the room to work on it. */
typedef struct tare_edwards {
    tare_job job;
    tare_job_phase *then;
    const tare_field *field;
    unsigned position;
    uint32_t x[8], y[8], z[8], t[8];
    uint32_t scratch[4 * 8];
    uint32_t entry[3][8];
    tare_signed_bits bits;
} tare_edwards;

void tare_edwards_clear(tare_edwards *point);

/* Only an addition reads `t`, so whatever comes before anything else need not make it. */
void tare_edwards_double(tare_edwards *point, bool with_t);

/* Adds, or subtracts, the point (y + x, y - x, 2 d t, 2 z), where NULL stands for a 2 z of 1. The
 * time depends on `negative`. */
void tare_edwards_add(tare_edwards *point, const uint32_t *sum, const uint32_t *difference,
                      const uint32_t *product, const uint32_t *z, bool negative, bool with_t);

/* Makes the job compute `scalar` times the base point in constant time, and go on with `then`. */
void tare_edwards_start_base(tare_edwards *point, const uint32_t scalar[8], tare_job_phase *then);

/* RFC 8032 section 5.1.2. Spoils the point. */
void tare_edwards_encode(tare_edwards *point, uint8_t bytes[32]);

/* Ends a SHA-512, and reduces the digest modulo the order. */
tare_status tare_ed25519_finish_hash(tare_hash *hash, uint32_t scalar[8]);

#endif
