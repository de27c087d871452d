#include "../hot.h"

#include "../../core/endian.h"

#define ROUTINE TARE_NOINLINE static
#define WORDS(modulus) ((modulus)->words)
#define EACH_LIMB
#include "residue_template.h"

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

uint32_t tare_words_add_if(uint32_t *r, const uint32_t *a, const uint32_t *b, uint32_t bit,
                           size_t words) {
    return add_if(r, a, b, bit, words);
}

uint32_t tare_words_subtract(uint32_t *r, const uint32_t *a, const uint32_t *b, size_t words) {
    return difference(r, a, b, words);
}

void tare_words_select(uint32_t *r, const uint32_t *table, uint32_t count, uint32_t index,
                       size_t words) {
    select_entry(r, table, count, index, words);
}

void tare_residue_add(uint32_t *r, const uint32_t *a, const uint32_t *b,
                      const tare_modulus *modulus) {
    modular_sum(r, a, b, modulus);
}

void tare_residue_subtract(uint32_t *r, const uint32_t *a, const uint32_t *b,
                           const tare_modulus *modulus) {
    modular_difference(r, a, b, modulus);
}

void tare_residue_multiply(uint32_t *r, const uint32_t *a, const uint32_t *b,
                           const tare_modulus *modulus) {
    modular_product(r, a, b, modulus);
}
