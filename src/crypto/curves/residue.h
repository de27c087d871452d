/* Numbers of 8 or 12 words, and arithmetic modulo a curve's prime or order. All of it takes
 * constant time, and a result may share memory with an operand. R is 2 to the size in bits. */
#ifndef TARE_CRYPTO_RESIDUE_H
#define TARE_CRYPTO_RESIDUE_H

#include <tare/bytes.h>

#define RESIDUE_WORDS 12

typedef struct tare_modulus {
    uint64_t negative_inverse; /* -1 / value, modulo 2^64. */
    const uint32_t *value;
    const uint32_t *r_squared;
    size_t words;
} tare_modulus;

extern const uint32_t tare_words_zero[RESIDUE_WORDS], tare_words_one[RESIDUE_WORDS];

void tare_words_load_be(uint32_t *r, const uint8_t *bytes, size_t words);
void tare_words_store_be(uint8_t *bytes, const uint32_t *a, size_t words);
void tare_words_load_le(uint32_t r[8], const uint8_t bytes[32]);
void tare_words_store_le(uint8_t bytes[32], const uint32_t a[8]);

/* r = a + b if `bit` is 1, else a. Returns the carry. */
uint32_t tare_words_add_if(uint32_t *r, const uint32_t *a, const uint32_t *b, uint32_t bit,
                           size_t words);
/* Returns the borrow. */
uint32_t tare_words_subtract(uint32_t *r, const uint32_t *a, const uint32_t *b, size_t words);
/* These two return 1 or 0. */
uint32_t tare_words_are_zero(const uint32_t *a, size_t words);
uint32_t tare_residue_is_reduced(const uint32_t *a, const tare_modulus *modulus);

/* Copies one of `count` entries, reading them all. `r` lies outside the table. */
void tare_words_select(uint32_t *r, const uint32_t *table, uint32_t count, uint32_t index,
                       size_t words);

/* Operands are reduced, except that `a` of `add` may be up to twice the modulus less `b`, and `a`
 * of `multiply` may be anything. */
void tare_residue_add(uint32_t *r, const uint32_t *a, const uint32_t *b,
                      const tare_modulus *modulus);
void tare_residue_subtract(uint32_t *r, const uint32_t *a, const uint32_t *b,
                           const tare_modulus *modulus);
/* Montgomery's product, a * b / R. */
void tare_residue_multiply(uint32_t *r, const uint32_t *a, const uint32_t *b,
                           const tare_modulus *modulus);
/* a / b, or zero if b is zero. */
void tare_residue_divide(uint32_t *r, const uint32_t *a, const uint32_t *b,
                         const tare_modulus *modulus);

/* Subtracts the modulus once, if that leaves no debt. */
static inline void tare_residue_reduce(uint32_t *a, const tare_modulus *modulus) {
    tare_residue_add(a, a, tare_words_zero, modulus);
}

#endif
