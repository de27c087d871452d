/* SHA-384 and SHA-512 (FIPS 180-4). */
#include "hot.h"

#include "../core/endian.h"
#include "constants.h"
#include "hash_blocks.h"
#include "multiply.h"
#include "rotate.h"

TARE_INLINE uint64_t mix(uint64_t word, unsigned first, unsigned second) {
    return tare_rotate_right64(word, first) ^ tare_rotate_right64(word, second);
}

TARE_INLINE uint64_t add4(uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
    return tare_add64(tare_add64(tare_add64(a, b), c), d);
}

TARE_INLINE void round_step(uint64_t v[8], unsigned turn, uint64_t input) {
    uint64_t a = v[(8 - turn) % 8], b = v[(9 - turn) % 8], c = v[(10 - turn) % 8];
    uint64_t e = v[(12 - turn) % 8], f = v[(13 - turn) % 8], g = v[(14 - turn) % 8];
    uint64_t sum =
        add4(v[7 - turn], input, ((f ^ g) & e) ^ g, mix(e, 14, 18) ^ tare_rotate_right64(e, 41));
    v[(11 - turn) % 8] = tare_add64(v[(11 - turn) % 8], sum);
    v[7 - turn] =
        add4(sum, ((a ^ b) & (b ^ c)) ^ b, mix(a, 28, 34) ^ tare_rotate_right64(a, 39), 0);
}

static void compress(void *chain, const uint8_t *data, size_t blocks) {
    uint64_t *state = chain;
    /* Each word is kept twice, sixteen apart, so that the schedule needs no wrapping index. */
    uint64_t w[32];
    for (; blocks; blocks--, data += 128) {
        uint64_t v[8] = {state[0], state[1], state[2], state[3],
                         state[4], state[5], state[6], state[7]};
        for (size_t i = 0; i < 16; i++) {
            w[i] = tare_load_be64(data + 8 * i);
        }
        for (size_t round = 0; round < 80; round += 8) {
            uint64_t *ring = w + round % 16;
#pragma GCC unroll 8
            for (unsigned turn = 0; turn < 8; turn++) {
                round_step(v, turn, tare_add64(tare_sha512_rounds[round + turn], ring[turn]));
            }
            for (uint64_t *p = ring; round < 64 && p < ring + 8; p++) {
                p[0] = p[16] =
                    add4(p[0], p[9], mix(p[1], 1, 8) ^ p[1] >> 7, mix(p[14], 19, 61) ^ p[14] >> 6);
            }
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++) {
            state[i] = tare_add64(state[i], v[i]);
        }
    }
    tare_wipe(w, sizeof w);
}

static void start384(tare_hash *hash) {
    tare_blocks_start(hash, tare_sha384_initial, 64, compress);
}

static void start512(tare_hash *hash) {
    tare_blocks_start(hash, tare_sha512_initial, 64, compress);
}

static tare_status finish(tare_hash *hash, uint8_t *digest) {
    uint8_t bits[8];
    tare_store_be64(bits, hash->state.blocks.count << 3);
    tare_blocks_pad(hash, bits);
    for (size_t i = 0; i < hash->algorithm->size / 8U; i++) {
        tare_store_be64(digest + 8 * i, hash->state.blocks.chain.wide[i]);
    }
    return TARE_OK;
}

const tare_hash_algorithm tare_sha384 = {
    start384, tare_blocks_add, finish, TARE_NIST_HASH_OID("\x02"), 48, 128};
const tare_hash_algorithm tare_sha512 = {
    start512, tare_blocks_add, finish, TARE_NIST_HASH_OID("\x03"), 64, 128};
