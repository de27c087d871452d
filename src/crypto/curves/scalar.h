/* What the curves share above the field: recoding scalars, and the ends of a job. */
#ifndef TARE_CRYPTO_SCALAR_H
#define TARE_CRYPTO_SCALAR_H

#include "field.h"
#include <tare/hash.h>
#include <tare/job.h>

typedef tare_status tare_job_phase(tare_job *job);

/* A scalar as a sum of one term, +2^i or -2^i, for every i below some count. No digit made from
 * such terms is zero, so every step of a multiplication does the same work. */
typedef struct tare_signed_bits {
    uint32_t words[RESIDUE_WORDS + 1];
} tare_signed_bits;

/* A comb: table j has the sums of `teeth` terms that lie `spacing` apart, from the bit
 * j * teeth * spacing on, with the highest term positive. Within a table, each coordinate of all
 * the entries lies together. */
typedef struct tare_comb {
    const uint32_t *entries;
    uint8_t tables, teeth, spacing;
} tare_comb;

typedef struct tare_digit {
    uint32_t index;    /* Of the table entry. */
    uint32_t negative; /* 1 or 0. */
} tare_digit;

/* Recodes the scalar, plus the order if it is even, as 4 more terms than the order's words have
 * bits. Every comb covers exactly that many. */
void tare_scalar_recode(tare_signed_bits *bits, const uint32_t *scalar, const tare_modulus *order);

tare_digit tare_scalar_digit(const tare_signed_bits *bits, unsigned first, unsigned teeth,
                             unsigned spacing);

/* For public scalars only: 32 `words` + 1 digits, each zero or odd and below 16 in size, of which
 * about one in six is not zero. */
void tare_scalar_sparse_digits(int8_t *digits, const uint32_t *scalar, size_t words);

/* Hashes as much of `*rest` as fits in a slice. True once nothing is left. */
bool tare_job_hash(tare_hash *hash, tare_slice *rest);

/* Wipes the job's `size` bytes and the stack below the caller, then returns `status`. */
tare_status tare_job_end(tare_job *job, size_t size, tare_status status);

#endif
