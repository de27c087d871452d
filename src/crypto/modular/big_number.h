/* Numbers as 32-bit words from the least significant. Time depends on the word count alone,
 * and arithmetic needs that count even. */
#ifndef TARE_CRYPTO_BIG_NUMBER_H
#define TARE_CRYPTO_BIG_NUMBER_H

#include <tare/modular.h>

/* `bytes` is big-endian and fits. */
void tare_big_read(uint32_t *number, size_t words, tare_slice bytes);
/* The low `size` bytes, big-endian. */
void tare_big_write(uint8_t *bytes, size_t size, const uint32_t *number);
void tare_big_set(uint32_t *number, size_t words, uint32_t value);

/* These add or subtract `b & mask`, and return the carry or borrow. The result may be an input. */
uint32_t tare_big_add(uint32_t *result, const uint32_t *a, const uint32_t *b, uint32_t mask,
                      size_t words);
uint32_t tare_big_subtract(uint32_t *result, const uint32_t *a, const uint32_t *b, uint32_t mask,
                           size_t words);

/* Takes a number below twice the modulus, with `top` as its next bit, to below the modulus. */
void tare_big_reduce_once(uint32_t *result, const uint32_t *number, uint32_t top,
                          const uint32_t *modulus, size_t words);

/* result = a * b + the low half of result, which has twice the words and is neither input. */
void tare_big_multiply_add(uint32_t *result, const uint32_t *a, const uint32_t *b, size_t words);

/* -1 / odd, modulo 2^32. */
uint32_t tare_big_inverse(uint32_t odd);

/* Rows `first` to `end` of a product, both even, into `sum`: words + 2 words, zeroed at first. */
typedef void tare_montgomery_kernel(uint32_t *sum, const tare_modular_product *product,
                                    size_t first, size_t end);
tare_montgomery_kernel tare_montgomery_32, tare_montgomery_64;
/* For a multiple of 16 words. */
tare_montgomery_kernel tare_montgomery_adx;

/* One row. `row` holds the word of b, the inverse and the word count. */
void tare_montgomery_row_thumb2(uint32_t *sum, const uint32_t *a, const uint32_t *modulus,
                                const uint32_t row[3]);

#if defined(__SIZEOF_INT128__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define TARE_MONTGOMERY_64 1
#else
#define TARE_MONTGOMERY_64 0
#endif

#endif
