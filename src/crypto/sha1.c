/* SHA-1 (FIPS 180-4 section 6.1). */
#include "hot.h"

#include "../core/endian.h"
#include "hash_blocks.h"
#include "rotate.h"

static void compress(void *chain, const uint8_t *data, size_t blocks) {
    uint32_t *state = chain;
    uint32_t w[16];
    for (; blocks; blocks--, data += 64) {
        uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
        for (unsigned i = 0; i < 80; i++) {
            uint32_t sum =
                i < 16 ? tare_load_be32(data + 4 * i)
                       : tare_rotate_left32(
                             w[(i + 13) % 16] ^ w[(i + 8) % 16] ^ w[(i + 2) % 16] ^ w[i % 16], 1);
            w[i % 16] = sum;
            if (i < 20) {
                sum += 0x5a827999U + (((c ^ d) & b) ^ d);
            } else if (i < 40) {
                sum += 0x6ed9eba1U + (b ^ c ^ d);
            } else if (i < 60) {
                sum += 0x8f1bbcdcU + (((b ^ c) & (c ^ d)) ^ c);
            } else {
                sum += 0xca62c1d6U + (b ^ c ^ d);
            }
            sum += tare_rotate_left32(a, 5) + e;
            e = d, d = c, c = tare_rotate_left32(b, 30), b = a, a = sum;
        }
        state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
    }
    tare_wipe(w, sizeof w);
}

static void start(tare_hash *hash) {
    static const uint32_t initial[] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    tare_blocks_start(hash, initial, sizeof initial, compress);
}

static const uint8_t oid[] = {0x2b, 0x0e, 0x03, 0x02, 0x1a};

const tare_hash_algorithm tare_sha1 = {
    start, tare_blocks_add, tare_blocks_finish_be32, {oid, sizeof oid}, 20, 64};
