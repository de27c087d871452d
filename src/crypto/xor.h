/* Adding key stream to text. `output` may be the same memory as an input. */
#ifndef TARE_CRYPTO_XOR_H
#define TARE_CRYPTO_XOR_H

#include "../core/endian.h"
#include <string.h>

static inline void tare_xor(uint8_t *output, const uint8_t *a, const uint8_t *b, size_t size) {
    for (size_t i = 0; i < size; i++) {
        output[i] = a[i] ^ b[i];
    }
}

/* The same, for one little-endian word. GCC 12 does not always merge the four stores itself. */
TARE_INLINE void tare_xor_word(uint8_t *output, const uint8_t *input, uint32_t stream) {
    uint32_t word = tare_load_le32(input) ^ stream;
#if (defined(__ARMEL__) && defined(__ARM_FEATURE_UNALIGNED)) || defined(__x86_64__)
    memcpy(output, &word, sizeof word);
#else
    tare_store_le32(output, word);
#endif
}

/* The same, with a stream of little-endian words. */
TARE_INLINE void tare_xor_words(uint8_t *output, const uint8_t *input, const uint32_t *stream,
                                size_t count) {
#if defined(__GNUC__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    /* Cores without unaligned access would otherwise go byte by byte. */
    if ((((uintptr_t)input | (uintptr_t)output) & 3U) == 0) {
        typedef uint32_t __attribute__((may_alias)) word;
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) {
            ((word *)(void *)output)[i] = ((const word *)(const void *)input)[i] ^ stream[i];
        }
        return;
    }
#endif
    for (size_t i = 0; i < count; i++) {
        tare_xor_word(output + 4 * i, input + 4 * i, stream[i]);
    }
}

#endif
