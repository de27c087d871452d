/* Seeded operands that aim at the carries between limbs, and the list of all that takes them. The
 * host's test and the boards' use both. */
#ifndef CARRY_OPERANDS_H
#define CARRY_OPERANDS_H

#include "../../src/crypto/curves/curve25519.h"
#include "../../src/crypto/curves/weierstrass.h"

typedef struct kernel_under_test {
    const char *name;
    tare_field_source *source;
    const tare_modulus *prime;
} kernel_under_test;

static const kernel_under_test kernels_under_test[] = {
    {"portable32", tare_field25519_portable32, &tare_25519_prime},
    {"portable64", tare_field25519_portable64, &tare_25519_prime},
    {"multiply16", tare_field25519_narrow, &tare_25519_prime},
    {"small", tare_field25519_small, &tare_25519_prime},
    {"assembly", tare_field25519_assembly, &tare_25519_prime},
    {"p256_portable", tare_field_p256_portable, &tare_p256_prime},
    {"p256_small", tare_field_p256_small, &tare_p256_prime},
    {"p256_fastest", tare_field_p256_fastest, &tare_p256_prime},
    {"p384", tare_field_p384_portable, &tare_p384_prime},
};

static const tare_modulus *const moduli_under_test[] = {&tare_25519_prime, &tare_25519_order,
                                                        &tare_p256_prime,  &tare_p256_order,
                                                        &tare_p384_prime,  &tare_p384_order};

static inline uint32_t next_word(uint32_t *seed) {
    *seed ^= *seed << 13;
    *seed ^= *seed >> 17;
    *seed ^= *seed << 5;
    return *seed;
}

/* Most words follow one pattern, and the rest are values at which a carry begins or ends. */
static inline void carry_operand(uint32_t *seed, uint32_t *a, const tare_modulus *modulus,
                                 bool reduced) {
    uint32_t pattern = next_word(seed) % 6;
    for (size_t i = 0; i < modulus->words; i++) {
        uint32_t any = next_word(seed), word = modulus->value[i];
        const uint32_t choices[] = {0,          UINT32_MAX, word,        any,
                                    1,          any % 40,   ~(any % 40), word - 1,
                                    0x7fffffff, 0x80000000, 0xffff,      0xffff0000};
        uint32_t choice = next_word(seed) >> 8;
        bool strays = pattern > 3 || choice % (i ? 16 : 2) == 0;
        a[i] = choices[strays ? choice / 16 % 12 : pattern];
    }
    while (reduced && !tare_residue_is_reduced(a, modulus)) {
        tare_words_subtract(a, a, modulus->value, modulus->words);
    }
}

#endif
