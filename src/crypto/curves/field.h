/* A kernel is the arithmetic of one prime field. The curve code above it is written once.
 *
 * Modulo 2^255 - 19, an element is any 256-bit number. For P-256 and P-384 it is reduced, and in
 * Montgomery's form. A result may share memory with an operand, except in `select`. */
#ifndef TARE_CRYPTO_FIELD_H
#define TARE_CRYPTO_FIELD_H

#include "residue.h"

typedef void tare_field_binary(uint32_t *r, const uint32_t *a, const uint32_t *b);
typedef void tare_field_unary(uint32_t *r, const uint32_t *a);
/* a + factor b, for a factor below 2^24. */
typedef void tare_field_scaled(uint32_t *r, const uint32_t *a, const uint32_t *b, uint32_t factor);
/* Copies one of `count` elements, reading them all. The count is even. */
typedef void tare_field_select(uint32_t *r, const uint32_t *table, uint32_t count, uint32_t index);

typedef struct tare_field {
    tare_field_binary *multiply;
    tare_field_unary *square;
    tare_field_binary *add;
    tare_field_binary *subtract;
    tare_field_select *select;
    tare_field_scaled *add_scaled; /* Modulo 2^255 - 19 alone. */
    /* The products that fit in one slice of a job, with the sums that go with them. */
    int slice;
} tare_field;

/* Gives a kernel, or NULL if this build or this processor cannot run it. */
typedef const tare_field *tare_field_source(void);

tare_field_source tare_field25519_portable32, tare_field25519_portable64, tare_field25519_narrow,
    tare_field25519_small, tare_field25519_assembly, tare_field25519_fastest,
    tare_field25519_compact;
tare_field_source tare_field_p256_portable, tare_field_p256_small, tare_field_p256_fastest;
tare_field_source tare_field_p384_portable;

#endif
