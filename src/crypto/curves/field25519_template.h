/* The portable arithmetic modulo 2^255 - 19, for a file to include after choosing its limb.
 * That file defines EACH_ROW and EACH_LIMB, which stand before loops, as UNROLLED or as nothing. */
#include "field.h"
#include "limb.h"

#define LIMBS (256 / LIMB_BITS)

/* r = a + factor b. The top limbs go first: what passes 2^255 there comes back as 19 times as
 * much in the first carry, so one pass is enough. */
TARE_INLINE void fold(uint32_t *r, const uint32_t *a, const uint32_t *b, limb factor) {
    limb carry = 0;
    limb top = limb_multiply_add(factor, limb_load(b, LIMBS - 1), limb_load(a, LIMBS - 1), &carry);
    carry = 19 * (carry << 1 | top >> (LIMB_BITS - 1));
    EACH_LIMB
    for (size_t i = 0; i < LIMBS - 1; i++) {
        limb_store(r, i, limb_multiply_add(factor, limb_load(b, i), limb_load(a, i), &carry));
    }
    limb_store(r, LIMBS - 1, (top << 1 >> 1) + carry);
}

static void multiply(uint32_t *r, const uint32_t *a, const uint32_t *b) {
    uint32_t product[16];
    EACH_LIMB
    for (size_t i = 0; i < LIMBS; i++) {
        limb_store(product, i, 0);
    }
    EACH_ROW
    for (size_t i = 0; i < LIMBS; i++) {
        limb factor = limb_load(a, i), carry = 0;
        uint32_t *row = product + i * LIMB_WORDS;
        EACH_LIMB
        for (size_t j = 0; j < LIMBS; j++) {
            limb_store(row, j,
                       limb_multiply_add(factor, limb_load(b, j), limb_load(row, j), &carry));
        }
        limb_store(row, LIMBS, carry);
    }
    fold(r, product, product + 8, 38);
}

#ifdef DEDICATED_SQUARE
/* Each product off the diagonal is made once, then doubled. */
static void square(uint32_t *r, const uint32_t *a) {
    uint32_t product[16] = {0};
    UNROLLED
    for (size_t i = 0; i < LIMBS - 1; i++) {
        limb factor = limb_load(a, i), carry = 0;
        uint32_t *row = product + i * LIMB_WORDS;
        UNROLLED
        for (size_t j = i + 1; j < LIMBS; j++) {
            limb_store(row, j,
                       limb_multiply_add(factor, limb_load(a, j), limb_load(row, j), &carry));
        }
        limb_store(row, LIMBS, carry);
    }
    limb shifted = 0, carry = 0;
    UNROLLED
    for (size_t i = 0; i < LIMBS; i++) {
        limb low = limb_load(product, 2 * i), high = limb_load(product, 2 * i + 1);
        limb factor = limb_load(a, i), upper = carry;
        limb_store(product, 2 * i, limb_multiply_add(factor, factor, low << 1 | shifted, &upper));
        carry = 0;
        limb_store(product, 2 * i + 1, limb_add(upper, high << 1 | low >> (LIMB_BITS - 1), &carry));
        shifted = high >> (LIMB_BITS - 1);
    }
    fold(r, product, product + 8, 38);
}
#else
static void square(uint32_t *r, const uint32_t *a) {
    multiply(r, a, a);
}
#endif

static void add(uint32_t *r, const uint32_t *a, const uint32_t *b) {
    fold(r, a, b, 1);
}

static void add_scaled(uint32_t *r, const uint32_t *a, const uint32_t *b, uint32_t factor) {
    fold(r, a, b, factor);
}

/* A borrow lends 2^256, which is 38. Paying that back can borrow once more, but no further. */
static void subtract(uint32_t *r, const uint32_t *a, const uint32_t *b) {
    limb difference[LIMBS], borrow = 0;
    EACH_LIMB
    for (size_t i = 0; i < LIMBS; i++) {
        difference[i] = limb_subtract(limb_load(a, i), limb_load(b, i), &borrow);
    }
    limb debt = limb_mask(borrow) & 38;
    borrow = 0;
    EACH_LIMB
    for (size_t i = 0; i < LIMBS; i++) {
        limb_store(r, i, limb_subtract(difference[i], debt, &borrow));
        debt = 0;
    }
    limb_store(r, 0, limb_load(r, 0) - (limb_mask(borrow) & 38));
}

static void select_element(uint32_t *r, const uint32_t *table, uint32_t count, uint32_t index) {
    limb chosen[LIMBS] = {0};
    for (uint32_t entry = 0; entry < count; entry++, table += 8) {
        limb mask = limb_mask(((entry ^ index) - 1) >> 31);
        EACH_LIMB
        for (size_t i = 0; i < LIMBS; i++) {
            chosen[i] |= limb_load(table, i) & mask;
        }
    }
    EACH_LIMB
    for (size_t i = 0; i < LIMBS; i++) {
        limb_store(r, i, chosen[i]);
    }
}

#define FIELD25519(slice) \
    { multiply, square, add, subtract, select_element, add_scaled, slice }
