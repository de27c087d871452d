/* GHASH from integer multiplication. With three zeros between the bits of each factor, a column
 * sums at most eight ones, so its carries never reach the next column that is kept. */
#include "hot.h"

#include "../core/endian.h"
#include "aes.h"
#include "multiply.h"

/* Karatsuba's method, twice: the nine words that are multiplied in place of sixteen. */
TARE_INLINE void spread(uint32_t terms[9], const uint32_t x[4]) {
    terms[0] = x[0], terms[1] = x[1], terms[2] = x[0] ^ x[1];
    terms[3] = x[2], terms[4] = x[3], terms[5] = x[2] ^ x[3];
    terms[6] = x[0] ^ x[2], terms[7] = x[1] ^ x[3], terms[8] = terms[2] ^ terms[5];
}

TARE_INLINE uint64_t carryless(uint32_t a, uint32_t b) {
    uint64_t product = 0;
#pragma GCC unroll 4
    for (unsigned column = 0; column < 4; column++) {
        uint64_t sum = 0;
#pragma GCC unroll 4
        for (unsigned i = 0; i < 4; i++) {
            sum ^= tare_multiply(a & 0x11111111U << i, b & 0x11111111U << (column - i) % 4);
        }
        product |= sum & 0x1111111111111111U << column;
    }
    return product;
}

/* One 128-bit product from its three 64-bit ones. */
TARE_INLINE void gather(uint32_t words[4], const uint64_t products[3]) {
    uint64_t middle = products[0] ^ products[1] ^ products[2];
    words[0] = (uint32_t)products[0];
    words[1] = (uint32_t)(products[0] >> 32 ^ middle);
    words[2] = (uint32_t)(products[1] ^ middle >> 32);
    words[3] = (uint32_t)(products[1] >> 32);
}

void tare_ghash_portable(uint32_t sum[4], const uint32_t key[4], const uint8_t *data,
                         size_t blocks) {
    struct {
        uint32_t key[9], terms[9];
        uint64_t products[9];
    } work;
    spread(work.key, key);
    for (; blocks; blocks--, data += 16) {
        uint32_t wide[8], middle[4];
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            middle[i] = sum[i] ^ tare_load_be32(data + 12 - 4 * i);
        }
        spread(work.terms, middle);
        for (size_t i = 0; i < 9; i++) {
            work.products[i] = carryless(work.terms[i], work.key[i]);
        }
        gather(wide, work.products);
        gather(wide + 4, work.products + 3);
        gather(middle, work.products + 6);
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            middle[i] ^= wide[i] ^ wide[i + 4];
        }
        /* Adds the multiple of x^128 + x^127 + x^126 + x^121 + 1 that clears the low half. */
        wide[2] ^= middle[0], wide[3] ^= middle[1], wide[4] ^= middle[2], wide[5] ^= middle[3];
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            wide[i + 3] ^= wide[i] << 31 ^ wide[i] << 30 ^ wide[i] << 25;
            wide[i + 4] ^= wide[i] ^ wide[i] >> 1 ^ wide[i] >> 2 ^ wide[i] >> 7;
        }
        sum[0] = wide[4], sum[1] = wide[5], sum[2] = wide[6], sum[3] = wide[7];
    }
    tare_wipe(&work, sizeof work);
}
