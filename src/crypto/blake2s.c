/* BLAKE2s (RFC 7693). */
#include "hot.h"

#include "../core/endian.h"
#include "constants.h"
#include "rotate.h"
#include <string.h>
#include <tare/hash.h>

TARE_INLINE void mix(uint32_t v[16], size_t a, size_t b, size_t c, size_t d, uint32_t x,
                     uint32_t y) {
    v[d] = tare_rotate_right32(v[d] ^ (v[a] += v[b] + x), 16);
    v[b] = tare_rotate_right32(v[b] ^ (v[c] += v[d]), 12);
    v[d] = tare_rotate_right32(v[d] ^ (v[a] += v[b] + y), 8);
    v[b] = tare_rotate_right32(v[b] ^ (v[c] += v[d]), 7);
}

static void compress(tare_hash *hash, uint32_t last) {
    static const uint8_t orders[10][16] = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
                                           {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
                                           {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
                                           {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
                                           {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
                                           {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
                                           {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
                                           {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
                                           {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
                                           {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0}};
    uint32_t *chain = hash->state.blocks.chain.narrow;
    uint32_t v[16], m[16];
    for (size_t i = 0; i < 16; i++) {
        m[i] = tare_load_le32(hash->state.blocks.buffer + 4 * i);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++) {
        v[i] = chain[i];
        v[i + 8] = tare_sha256_initial[i];
    }
    v[12] ^= (uint32_t)hash->state.blocks.count;
    v[13] ^= (uint32_t)(hash->state.blocks.count >> 32);
    v[14] ^= last;
    for (size_t round = 0; round < 10; round++) {
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++) {
            size_t slant = i / 4;
            mix(v, i % 4, 4 + (i + slant) % 4, 8 + (i + 2 * slant) % 4, 12 + (i + 3 * slant) % 4,
                m[orders[round][2 * i]], m[orders[round][2 * i + 1]]);
        }
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++) {
        chain[i] ^= v[i] ^ v[i + 8];
    }
    tare_wipe(m, sizeof m);
}

static void start(tare_hash *hash) {
    memcpy(hash->state.blocks.chain.narrow, tare_sha256_initial, 32);
    hash->state.blocks.chain.narrow[0] ^= 0x01010000U | hash->algorithm->size;
    hash->state.blocks.count = 0;
}

/* A full block waits in the buffer, since the last one is flagged. */
static size_t held(const tare_hash *hash) {
    return hash->state.blocks.count ? (size_t)(hash->state.blocks.count - 1) % 64 + 1 : 0;
}

static void add(tare_hash *hash, const uint8_t *data, size_t size) {
    while (size) {
        size_t used = held(hash);
        if (used == 64) {
            compress(hash, 0);
            used = 0;
        }
        size_t part = tare_min(size, 64 - used);
        memcpy(hash->state.blocks.buffer + used, data, part);
        hash->state.blocks.count += part;
        data += part;
        size -= part;
    }
}

static tare_status finish(tare_hash *hash, uint8_t *digest) {
    memset(hash->state.blocks.buffer + held(hash), 0, 64 - held(hash));
    compress(hash, UINT32_MAX);
    for (size_t i = 0; i < hash->algorithm->size; i += 4) {
        tare_store_le32(digest + i, hash->state.blocks.chain.narrow[i / 4]);
    }
    return TARE_OK;
}

tare_status tare_blake2s_start_keyed(tare_hash *hash, const tare_hash_algorithm *algorithm,
                                     tare_slice key) {
    if (algorithm->start != start) {
        return TARE_ERROR_ARGUMENT;
    }
    if (key.size > 32) {
        return TARE_ERROR_KEY_SIZE;
    }
    tare_hash_start(hash, algorithm);
    if (key.size) {
        hash->state.blocks.chain.narrow[0] ^= (uint32_t)key.size << 8;
        memset(hash->state.blocks.buffer, 0, 64);
        memcpy(hash->state.blocks.buffer, key.data, key.size);
        hash->state.blocks.count = 64;
    }
    return TARE_OK;
}

const tare_hash_algorithm tare_blake2s_256 = {start, add, finish, {NULL, 0}, 32, 64};
const tare_hash_algorithm tare_blake2s_128 = {start, add, finish, {NULL, 0}, 16, 64};
