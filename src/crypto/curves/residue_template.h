/* The loops behind residue.h. The file that includes this defines EACH_LIMB, which stands before
 * them, as UNROLLED or as nothing; WORDS(modulus) as the size; and ROUTINE as the storage class
 * of the two that all the others share. */
#include "limb.h"
#include "residue.h"

ROUTINE uint32_t add_if(uint32_t *r, const uint32_t *a, const uint32_t *b, uint32_t bit,
                        size_t words) {
    limb mask = limb_mask(bit), carry = 0;
    EACH_LIMB
    for (size_t i = 0; i < words / LIMB_WORDS; i++) {
        limb_store(r, i, limb_add(limb_load(a, i), limb_load(b, i) & mask, &carry));
    }
    return (uint32_t)carry;
}

ROUTINE uint32_t difference(uint32_t *r, const uint32_t *a, const uint32_t *b, size_t words) {
    limb carry = 1;
    EACH_LIMB
    for (size_t i = 0; i < words / LIMB_WORDS; i++) {
        limb_store(r, i, limb_add(limb_load(a, i), ~limb_load(b, i), &carry));
    }
    return (uint32_t)carry ^ 1;
}

TARE_INLINE void select_entry(uint32_t *r, const uint32_t *table, uint32_t count, uint32_t index,
                              size_t words) {
    memset(r, 0, words * sizeof *r);
    for (uint32_t entry = 0; entry < count; entry++, table += words) {
        limb mask = limb_mask(((entry ^ index) - 1) >> 31);
        EACH_LIMB
        for (size_t i = 0; i < words / LIMB_WORDS; i++) {
            limb_store(r, i, limb_load(r, i) | (limb_load(table, i) & mask));
        }
    }
}

/* Reduces a number below twice the modulus, whose top bit is `carry`. */
TARE_NOINLINE static void settle(uint32_t *r, const uint32_t *a, uint32_t carry,
                                 const tare_modulus *modulus) {
    add_if(r, r, modulus->value, carry ^ difference(r, a, modulus->value, WORDS(modulus)),
           WORDS(modulus));
}

TARE_INLINE void modular_sum(uint32_t *r, const uint32_t *a, const uint32_t *b,
                             const tare_modulus *modulus) {
    settle(r, r, add_if(r, a, b, 1, WORDS(modulus)), modulus);
}

TARE_INLINE void modular_difference(uint32_t *r, const uint32_t *a, const uint32_t *b,
                                    const tare_modulus *modulus) {
    add_if(r, r, modulus->value, difference(r, a, b, WORDS(modulus)), WORDS(modulus));
}

/* Each row adds a limb of `a` times `b`, and the multiple of the modulus that clears a limb. */
TARE_INLINE void modular_product(uint32_t *r, const uint32_t *a, const uint32_t *b,
                                 const tare_modulus *modulus) {
    const uint32_t *m = modulus->value;
    size_t count = WORDS(modulus) / LIMB_WORDS;
    uint32_t row[LIMB_WORDS + RESIDUE_WORDS] = {0};
    uint32_t *sum = row + LIMB_WORDS;
    limb top = 0;
    for (size_t i = 0; i < count; i++) {
        limb factor = limb_load(a, i), carry = 0, second_carry = 0;
        limb clearing =
            (limb_load(sum, 0) + factor * limb_load(b, 0)) * (limb)modulus->negative_inverse;
        EACH_LIMB
        for (size_t j = 0; j < count; j++) {
            limb value = limb_multiply_add(factor, limb_load(b, j), limb_load(sum, j), &carry);
            limb_store(row, j, limb_multiply_add(clearing, limb_load(m, j), value, &second_carry));
        }
        limb_store(row, count, limb_add(carry, second_carry, &top));
    }
    settle(r, sum, (uint32_t)top, modulus);
}
