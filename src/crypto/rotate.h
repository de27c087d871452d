/* Rotations by any count below the word's size. */
#ifndef TARE_CRYPTO_ROTATE_H
#define TARE_CRYPTO_ROTATE_H

#include "../core/compiler.h"

TARE_INLINE uint32_t tare_rotate_right32(uint32_t word, unsigned count) {
    return word >> count | word << (-count & 31U);
}

TARE_INLINE uint32_t tare_rotate_left32(uint32_t word, unsigned count) {
    return word << count | word >> (-count & 31U);
}

TARE_INLINE uint64_t tare_rotate_right64(uint64_t word, unsigned count) {
    return word >> count | word << (-count & 63U);
}

TARE_INLINE uint64_t tare_rotate_left64(uint64_t word, unsigned count) {
    return word << count | word >> (-count & 63U);
}

#endif
