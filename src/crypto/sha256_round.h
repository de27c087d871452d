/* The functions of FIPS 180-4 section 4.1.2, for the fast and the compact kernel. */
#ifndef TARE_CRYPTO_SHA256_ROUND_H
#define TARE_CRYPTO_SHA256_ROUND_H

#include "rotate.h"

TARE_INLINE uint32_t sha256_sum0(uint32_t a) {
    return tare_rotate_right32(a, 2) ^ tare_rotate_right32(a, 13) ^ tare_rotate_right32(a, 22);
}

TARE_INLINE uint32_t sha256_sum1(uint32_t e) {
    return tare_rotate_right32(e, 6) ^ tare_rotate_right32(e, 11) ^ tare_rotate_right32(e, 25);
}

/* Word `i` of the schedule, given the sixteen before it in a ring. */
TARE_INLINE uint32_t sha256_schedule(const uint32_t w[16], unsigned i) {
    uint32_t early = w[(i + 1) % 16];
    uint32_t late = w[(i + 14) % 16];
    return w[i % 16] + w[(i + 9) % 16] +
           (tare_rotate_right32(early, 7) ^ tare_rotate_right32(early, 18) ^ early >> 3) +
           (tare_rotate_right32(late, 17) ^ tare_rotate_right32(late, 19) ^ late >> 10);
}

#endif
