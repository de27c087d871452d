/* The ChaCha20 and Poly1305 kernels. */
#ifndef TARE_CRYPTO_CHACHA20_H
#define TARE_CRYPTO_CHACHA20_H

#include <tare/cipher.h>

/* Adds one or more blocks of key stream to the input, and advances word 12 of the state. */
typedef void tare_chacha20_kernel(uint32_t state[16], const uint8_t *input, uint8_t *output,
                                  size_t blocks);
tare_chacha20_kernel tare_chacha20_portable, tare_chacha20_thumb2, tare_chacha20_avx2,
    tare_chacha20_avx512;

/* Any number of bytes, on the best kernel. */
void tare_chacha20_words(const uint32_t key[8], const uint32_t nonce[3], uint32_t counter,
                         const uint8_t *input, uint8_t *output, size_t size);

/* The state's first row: "expand 32-byte k". */
extern const uint32_t tare_chacha20_constants[4];

void tare_load_words(uint32_t *words, const uint8_t *bytes, size_t count);

/* Absorbs one or more blocks, each with `top` as its bit 128. Word 4 of the sum stays below 8. */
typedef void tare_poly1305_kernel(tare_poly1305 *poly, const uint8_t *data, size_t blocks,
                                  uint32_t top);
tare_poly1305_kernel tare_poly1305_32, tare_poly1305_64, tare_poly1305_thumb2;

/* These take whole blocks with the top bit set, in multiples of 4 and of 8. */
void tare_poly1305_avx2(tare_poly1305 *poly, const uint8_t *data, size_t blocks);
void tare_poly1305_avx512(tare_poly1305 *poly, const uint8_t *data, size_t blocks);

#endif
