#include "../hot.h"

#include "../../core/endian.h"
#include "limb.h"
#include "residue.h"

const uint32_t tare_words_zero[RESIDUE_WORDS] = {0};
const uint32_t tare_words_one[RESIDUE_WORDS] = {1};

void tare_words_load_be(uint32_t *r, const uint8_t *bytes, size_t words) {
    for (; words--; bytes += 4) {
        r[words] = tare_load_be32(bytes);
    }
}

void tare_words_store_be(uint8_t *bytes, const uint32_t *a, size_t words) {
    for (; words--; bytes += 4) {
        tare_store_be32(bytes, a[words]);
    }
}

void tare_words_load_le(uint32_t r[8], const uint8_t bytes[32]) {
    for (size_t i = 0; i < 8; i++) {
        r[i] = tare_load_le32(bytes + 4 * i);
    }
}

void tare_words_store_le(uint8_t bytes[32], const uint32_t a[8]) {
    for (size_t i = 0; i < 8; i++) {
        tare_store_le32(bytes + 4 * i, a[i]);
    }
}

TARE_NOINLINE uint32_t tare_words_add_if(uint32_t *r, const uint32_t *a, const uint32_t *b,
                                         uint32_t bit, size_t words) {
    limb mask = limb_mask(bit), carry = 0;
    for (size_t i = 0; i < words / LIMB_WORDS; i++) {
        limb_store(r, i, limb_add(limb_load(a, i), limb_load(b, i) & mask, &carry));
    }
    return (uint32_t)carry;
}

TARE_NOINLINE uint32_t tare_words_subtract(uint32_t *r, const uint32_t *a, const uint32_t *b,
                                           size_t words) {
    limb carry = 1;
    for (size_t i = 0; i < words / LIMB_WORDS; i++) {
        limb_store(r, i, limb_add(limb_load(a, i), ~limb_load(b, i), &carry));
    }
    return (uint32_t)carry ^ 1;
}

uint32_t tare_words_are_zero(const uint32_t *a, size_t words) {
    uint32_t any = 0;
    while (words--) {
        any |= a[words];
    }
    return (~any & (any - 1)) >> 31;
}

uint32_t tare_residue_is_reduced(const uint32_t *a, const tare_modulus *modulus) {
    uint32_t difference[RESIDUE_WORDS];
    uint32_t borrow = tare_words_subtract(difference, a, modulus->value, modulus->words);
    tare_wipe(difference, sizeof difference);
    return borrow;
}

void tare_words_select(uint32_t *r, const uint32_t *table, uint32_t count, uint32_t index,
                       size_t words) {
    memset(r, 0, words * sizeof *r);
    for (uint32_t entry = 0; entry < count; entry++, table += words) {
        limb mask = limb_mask(((entry ^ index) - 1) >> 31);
        for (size_t i = 0; i < words / LIMB_WORDS; i++) {
            limb_store(r, i, limb_load(r, i) | (limb_load(table, i) & mask));
        }
    }
}

/* Reduces a number below twice the modulus, whose top bit is `carry`. */
TARE_NOINLINE static void settle(uint32_t *r, const uint32_t *a, uint32_t carry,
                                 const tare_modulus *modulus) {
    uint32_t borrow = tare_words_subtract(r, a, modulus->value, modulus->words);
    tare_words_add_if(r, r, modulus->value, borrow ^ carry, modulus->words);
}

void tare_residue_add(uint32_t *r, const uint32_t *a, const uint32_t *b,
                      const tare_modulus *modulus) {
    settle(r, r, tare_words_add_if(r, a, b, 1, modulus->words), modulus);
}

void tare_residue_subtract(uint32_t *r, const uint32_t *a, const uint32_t *b,
                           const tare_modulus *modulus) {
    uint32_t borrow = tare_words_subtract(r, a, b, modulus->words);
    tare_words_add_if(r, r, modulus->value, borrow, modulus->words);
}

/* Each row adds a limb of `a` times `b`, and the multiple of the modulus that clears a limb. */
void tare_residue_multiply(uint32_t *r, const uint32_t *a, const uint32_t *b,
                           const tare_modulus *modulus) {
    const uint32_t *m = modulus->value;
    size_t count = modulus->words / LIMB_WORDS;
    uint32_t row[LIMB_WORDS + RESIDUE_WORDS] = {0};
    uint32_t *sum = row + LIMB_WORDS;
    limb top = 0;
    for (size_t i = 0; i < count; i++) {
        limb factor = limb_load(a, i), carry = 0, second_carry = 0;
        limb clearing =
            (limb_load(sum, 0) + factor * limb_load(b, 0)) * (limb)modulus->negative_inverse;
        for (size_t j = 0; j < count; j++) {
            limb value = limb_multiply_add(factor, limb_load(b, j), limb_load(sum, j), &carry);
            limb_store(row, j, limb_multiply_add(clearing, limb_load(m, j), value, &second_carry));
        }
        limb_store(row, count, limb_add(carry, second_carry, &top));
    }
    settle(r, sum, (uint32_t)top, modulus);
}
