#include "../hot.h"

#include "../multiply.h"
#include "big_number.h"
#include <string.h>

void tare_big_set(uint32_t *number, size_t words, uint32_t value) {
    memset(number, 0, 4 * words);
    number[0] = value;
}

void tare_big_read(uint32_t *number, size_t words, tare_slice bytes) {
    tare_big_set(number, words, 0);
    for (size_t i = 0; i < bytes.size; i++) {
        number[i / 4] |= (uint32_t)bytes.data[bytes.size - 1 - i] << i % 4 * 8;
    }
}

void tare_big_write(uint8_t *bytes, size_t size, const uint32_t *number) {
    for (size_t i = 0; i < size; i++) {
        bytes[size - 1 - i] = (uint8_t)(number[i / 4] >> i % 4 * 8);
    }
}

#if TARE_MONTGOMERY_64
TARE_INLINE uint64_t load(const uint32_t *pair) {
    uint64_t value;
    memcpy(&value, pair, sizeof value);
    return value;
}

TARE_INLINE void store(uint32_t *pair, uint64_t value) {
    memcpy(pair, &value, sizeof value);
}

#endif

/* a + ((b & mask) ^ flip), and one more if `flip` is all ones. */
TARE_INLINE uint32_t add(uint32_t *result, const uint32_t *a, const uint32_t *b, uint32_t mask,
                         uint32_t flip, size_t words) {
    uint32_t carry = flip & 1;
    mask = tare_barrier32(mask);
#if TARE_MONTGOMERY_64
    /* A load of 64 bits stalls on two recent stores of 32. */
    for (size_t i = 0; i < words; i += 2) {
        uint64_t term = (load(b + i) & mask * 0x100000001U) ^ flip * 0x100000001U;
        tare_uint128 sum = (tare_uint128)load(a + i) + term + carry;
        store(result + i, (uint64_t)sum);
        carry = (uint32_t)(sum >> 64);
    }
#else
    for (size_t i = 0; i < words; i++) {
        result[i] = tare_add_carry(a[i], (b[i] & mask) ^ flip, &carry);
    }
#endif
    return carry;
}

uint32_t tare_big_add(uint32_t *result, const uint32_t *a, const uint32_t *b, uint32_t mask,
                      size_t words) {
    return add(result, a, b, mask, 0, words);
}

uint32_t tare_big_subtract(uint32_t *result, const uint32_t *a, const uint32_t *b, uint32_t mask,
                           size_t words) {
    return add(result, a, b, mask, UINT32_MAX, words) ^ 1;
}

void tare_big_reduce_once(uint32_t *result, const uint32_t *number, uint32_t top,
                          const uint32_t *modulus, size_t words) {
    uint32_t borrow = tare_big_subtract(result, number, modulus, UINT32_MAX, words);
    tare_big_add(result, result, modulus, top - borrow, words);
}

void tare_big_multiply_add(uint32_t *result, const uint32_t *a, const uint32_t *b, size_t words) {
    for (size_t i = 0; i < words; i++) {
        uint64_t sum = 0;
        for (size_t j = 0; j < words; j++) {
            sum = tare_multiply_add(a[j], b[i], result[i + j], (uint32_t)(sum >> 32));
            result[i + j] = (uint32_t)sum;
        }
        result[i + words] = (uint32_t)(sum >> 32);
    }
}

/* Each of Newton's steps doubles the bits that are right, and three are at first. */
uint32_t tare_big_inverse(uint32_t odd) {
    uint32_t inverse = odd;
    for (unsigned i = 0; i < 4; i++) {
        inverse *= 2 - inverse * odd;
    }
    return 0 - inverse;
}

/* A row adds a times one word of b, and the multiple of the modulus that clears the lowest word. */
void tare_montgomery_32(uint32_t *sum, const tare_modular_product *product, size_t first,
                        size_t end) {
    const uint32_t *a = product->a, *modulus = product->modulus;
    size_t words = product->words;
    for (size_t row = first; row < end; row++) {
        uint32_t digit = product->b[row];
#if TARE_THUMB2
        tare_montgomery_row_thumb2(sum, a, modulus,
                                   (const uint32_t[]){digit, product->inverse, (uint32_t)words});
#else
        uint64_t x = tare_multiply_add(a[0], digit, sum[0], 0);
        uint32_t factor = (uint32_t)x * product->inverse;
        uint32_t x_carry = (uint32_t)(x >> 32);
        uint32_t y_carry = (uint32_t)(tare_multiply_add(modulus[0], factor, (uint32_t)x, 0) >> 32);
#pragma GCC unroll 2
        for (size_t j = 1; j < words; j++) {
            x = tare_multiply_add(a[j], digit, sum[j], x_carry);
            uint64_t y = tare_multiply_add(modulus[j], factor, (uint32_t)x, y_carry);
            sum[j - 1] = (uint32_t)y;
            x_carry = (uint32_t)(x >> 32);
            y_carry = (uint32_t)(y >> 32);
        }
        sum[words - 1] = tare_add_carry(x_carry, y_carry, &sum[words]);
#endif
    }
}

#if TARE_MONTGOMERY_64
/* The low half of a * b + c + *carry; the high half becomes the carry. */
TARE_INLINE uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c, uint64_t *carry) {
    tare_uint128 sum = (tare_uint128)a * b + c + *carry;
    *carry = (uint64_t)(sum >> 64);
    return (uint64_t)sum;
}

void tare_montgomery_64(uint32_t *sum, const tare_modular_product *product, size_t first,
                        size_t end) {
    const uint32_t *a = product->a, *modulus = product->modulus;
    size_t words = product->words;
    uint64_t inverse = product->inverse * (2 + product->inverse * load(modulus));
    for (size_t row = first; row < end; row += 2) {
        uint64_t digit = load(product->b + row);
        uint64_t x_carry = 0, y_carry = 0;
        uint64_t x = multiply_add(load(a), digit, load(sum), &x_carry);
        uint64_t factor = x * inverse;
        multiply_add(load(modulus), factor, x, &y_carry);
        for (size_t j = 2; j < words; j += 2) {
            x = multiply_add(load(a + j), digit, load(sum + j), &x_carry);
            store(sum + j - 2, multiply_add(load(modulus + j), factor, x, &y_carry));
        }
        store(sum + words - 2, multiply_add(sum[words], 1, x_carry, &y_carry));
        sum[words] = (uint32_t)y_carry;
    }
}
#endif
