/* What the cases for cryptography share. */
#ifndef KNOWN_VALUE_H
#define KNOWN_VALUE_H

#include <tare/random.h>

/* Whether `bytes` begins with these eight. */
static inline bool begins_with(const uint8_t *bytes, uint64_t expected) {
    uint64_t actual = 0;
    for (size_t i = 0; i < 8; i++) {
        actual = actual << 8 | bytes[i];
    }
    return actual == expected;
}

/* Gives 0, 1, 2 and so on for every request, so that results and counts repeat. */
static inline tare_status counting_fill(tare_random *random, uint8_t *output, size_t size) {
    (void)random;
    for (size_t i = 0; i < size; i++) {
        output[i] = (uint8_t)i;
    }
    return TARE_OK;
}

#endif
