/* SHA-256 with sixteen rounds unrolled, so that the working variables never move. */
#include "hot.h"

#include "../core/endian.h"
#include "constants.h"
#include "hash_blocks.h"
#include "sha256_round.h"

/* This round's a ^ b is the next one's b ^ c, which saves an operation in the majority. */
#define ROUND(i, a, b, c, d, e, f, g, h)                               \
    (h) += sha256_sum1(e) + ((((f) ^ (g)) & (e)) ^ (g)) + k[i] + w[i]; \
    (d) += (h);                                                        \
    (h) += sha256_sum0(a) + ((((a) ^ (b)) & carried) ^ (b));           \
    carried = (a) ^ (b)

#define EIGHT_ROUNDS(i)                     \
    ROUND((i), a, b, c, d, e, f, g, h);     \
    ROUND((i) + 1, h, a, b, c, d, e, f, g); \
    ROUND((i) + 2, g, h, a, b, c, d, e, f); \
    ROUND((i) + 3, f, g, h, a, b, c, d, e); \
    ROUND((i) + 4, e, f, g, h, a, b, c, d); \
    ROUND((i) + 5, d, e, f, g, h, a, b, c); \
    ROUND((i) + 6, c, d, e, f, g, h, a, b); \
    ROUND((i) + 7, b, c, d, e, f, g, h, a)

void tare_sha256_portable(void *chain, const uint8_t *data, size_t blocks) {
    uint32_t *state = chain;
    uint32_t w[16];
    for (; blocks; blocks--, data += 64) {
        uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
        uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
        uint32_t carried = b ^ c;
        for (size_t i = 0; i < 16; i++) {
            w[i] = tare_load_be32(data + 4 * i);
        }
        for (const uint32_t *k = tare_sha256_rounds;; k += 16) {
            EIGHT_ROUNDS(0);
            EIGHT_ROUNDS(8);
            if (k == tare_sha256_rounds + 48) {
                break;
            }
#pragma GCC unroll 16
            for (unsigned i = 0; i < 16; i++) {
                w[i] = sha256_schedule(w, i);
            }
        }
        state[0] += a, state[1] += b, state[2] += c, state[3] += d;
        state[4] += e, state[5] += f, state[6] += g, state[7] += h;
    }
    tare_wipe(w, sizeof w);
}
