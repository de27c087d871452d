/* The polynomials of ML-KEM (FIPS 203 section 4). Coefficients are signed and reduced late; each
 * call states its bounds. Nothing divides, and no product needs more than 32 bits. */
#ifndef TARE_CRYPTO_MLKEM_POLYNOMIAL_H
#define TARE_CRYPTO_MLKEM_POLYNOMIAL_H

#include <tare/hash.h>

#define TARE_MLKEM_Q 3329

typedef int16_t tare_polynomial[256];
/* A sum of at most three products in the NTT domain. */
typedef int32_t tare_polynomial_sum[256];

/* Algorithm 7, from a sponge that has its input. The result is in [0, q). */
void tare_mlkem_sample(tare_polynomial result, tare_shake *sponge);

/* Adds the noise of algorithm 8, with eta = 2. */
void tare_mlkem_add_noise(tare_polynomial result, const uint8_t bytes[128]);

/* Algorithm 9, on coefficients within q. The result is within 8q. */
void tare_mlkem_transform(tare_polynomial polynomial);

/* Adds the product (algorithm 11) of `a`, in [0, 4096), and `b`, within 8q. */
void tare_mlkem_accumulate(tare_polynomial_sum sum, const tare_polynomial a,
                           const tare_polynomial b);

/* Adds `sum` to a result within 8q, and zeroes it. The result is within 9q. */
void tare_mlkem_add_sum(tare_polynomial result, tare_polynomial_sum sum);

/* Algorithm 10, which zeroes `sum`. The result is within 3q. */
void tare_mlkem_untransform(tare_polynomial result, tare_polynomial_sum sum);

/* Reduces any coefficients, compresses them to `bits` unless that is 12, and packs them. */
void tare_mlkem_encode(uint8_t *bytes, const tare_polynomial polynomial, unsigned bits);

/* Unpacks, decompresses unless `bits` is 12, and adds to the result. Returns whether every value
 * was below q. */
bool tare_mlkem_add_decoded(tare_polynomial result, const uint8_t *bytes, unsigned bits);

#endif
