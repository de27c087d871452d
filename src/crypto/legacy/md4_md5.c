/* MD4 (RFC 1320) and MD5 (RFC 1321). */
#include "../../core/endian.h"
#include "../constants.h"
#include "../hash_blocks.h"
#include "../rotate.h"
#include <tare/legacy_crypto.h>

static const uint32_t initial[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};

static void compress_md4(void *chain, const uint8_t *data, size_t blocks) {
    static const uint8_t shifts[3][4] = {{3, 7, 11, 19}, {3, 5, 9, 13}, {3, 9, 11, 15}};
    static const uint8_t reversed[4] = {0, 2, 1, 3};
    uint32_t *state = chain;
    for (; blocks; blocks--, data += 64) {
        uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
        for (size_t i = 0; i < 48; i++) {
            size_t index = i;
            if (i < 16) {
                a += ((c ^ d) & b) ^ d;
            } else if (i < 32) {
                a += (((b ^ c) & (c ^ d)) ^ c) + 0x5a827999U;
                index = i % 4 * 4 + i / 4 % 4;
            } else {
                a += (b ^ c ^ d) + 0x6ed9eba1U;
                index = reversed[i % 4] * 4U + reversed[i / 4 % 4];
            }
            uint32_t next =
                tare_rotate_left32(a + tare_load_le32(data + 4 * index), shifts[i / 16][i % 4]);
            a = d, d = c, c = b, b = next;
        }
        state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    }
}

static void compress_md5(void *chain, const uint8_t *data, size_t blocks) {
    static const uint8_t shifts[4][4] = {
        {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    static const uint8_t strides[4] = {1, 5, 3, 7}, firsts[4] = {0, 1, 5, 0};
    uint32_t *state = chain;
    for (; blocks; blocks--, data += 64) {
        uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
        for (size_t i = 0; i < 64; i++) {
            size_t round = i / 16;
            const uint32_t mixed[4] = {((c ^ d) & b) ^ d, ((b ^ c) & d) ^ c, b ^ c ^ d,
                                       c ^ (b | ~d)};
            a += mixed[round] + tare_md5_sines[i] +
                 tare_load_le32(data + (firsts[round] + strides[round] * i) % 16 * 4);
            uint32_t next = b + tare_rotate_left32(a, shifts[round][i % 4]);
            a = d, d = c, c = b, b = next;
        }
        state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    }
}

static void start_md4(tare_hash *hash) {
    tare_blocks_start(hash, initial, sizeof initial, compress_md4);
}

static void start_md5(tare_hash *hash) {
    tare_blocks_start(hash, initial, sizeof initial, compress_md5);
}

static tare_status finish(tare_hash *hash, uint8_t *digest) {
    uint8_t bits[8];
    tare_store_le64(bits, hash->state.blocks.count << 3);
    tare_blocks_pad(hash, bits);
    for (size_t i = 0; i < 4; i++) {
        tare_store_le32(digest + 4 * i, hash->state.blocks.chain.narrow[i]);
    }
    return TARE_OK;
}

/* With no object identifier, neither can be used in a PKCS #1 signature. */
const tare_hash_algorithm tare_md4 = {start_md4, tare_blocks_add, finish, {NULL, 0}, 16, 64};
const tare_hash_algorithm tare_md5 = {start_md5, tare_blocks_add, finish, {NULL, 0}, 16, 64};
