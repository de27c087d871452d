/* Keccak-f[1600] (FIPS 202 section 3), one round at a time between two copies of the state. */
#include "hot.h"

#include "constants.h"
#include "keccak.h"
#include "rotate.h"

static TARE_NOINLINE void round_step(const uint64_t *restrict from, uint64_t *restrict to) {
    static const uint8_t offsets[25] = {0,  1,  62, 28, 27, 36, 44, 6,  55, 20, 3,  10, 43,
                                        25, 39, 41, 45, 15, 21, 8,  18, 2,  61, 56, 14};
    uint64_t parity[5], effect[5], row[5];
#pragma GCC unroll 5
    for (size_t x = 0; x < 5; x++) {
        parity[x] = from[x] ^ from[x + 5] ^ from[x + 10] ^ from[x + 15] ^ from[x + 20];
    }
#pragma GCC unroll 5
    for (size_t x = 0; x < 5; x++) {
        effect[x] = parity[(x + 4) % 5] ^ tare_rotate_left64(parity[(x + 1) % 5], 1);
    }
#pragma GCC unroll 5
    for (size_t y = 0; y < 5; y++) {
#ifdef __GNUC__
        /* Loading a lane again is cheaper than the spill that would keep it. */
        __asm__ volatile("" : : "r"(from), "r"(to) : "memory");
#endif
#pragma GCC unroll 5
        for (size_t x = 0; x < 5; x++) {
            size_t column = (x + 3 * y) % 5;
            row[x] =
                tare_rotate_left64(from[column + 5 * x] ^ effect[column], offsets[column + 5 * x]);
        }
#pragma GCC unroll 5
        for (size_t x = 0; x < 5; x++) {
            to[x + 5 * y] = row[x] ^ (~row[(x + 1) % 5] & row[(x + 2) % 5]);
        }
    }
}

void tare_keccak_portable(uint64_t lanes[25]) {
    uint64_t other[25];
    for (size_t round = 0; round < 24; round += 2) {
        round_step(lanes, other);
        other[0] ^= tare_keccak_rounds[round];
        round_step(other, lanes);
        lanes[0] ^= tare_keccak_rounds[round + 1];
    }
    tare_wipe(other, sizeof other);
}
