/* AES on bit planes, two blocks at a time. Bit 8r + 2c + b of plane p is bit p of the byte in row r
 * and column c of block b.
 *
 * ShiftRows is never done ("fixslicing", Adomnicai and Peyrin, 2020). After n rounds, the byte that
 * belongs in column c sits in column c + nr, and MixColumns and the round keys allow for that. */
#ifndef TARE_CRYPTO_AES_PLANES_H
#define TARE_CRYPTO_AES_PLANES_H

#include "aes.h"
#include "rotate.h"

/* Exchanges the bits of `high` under `mask` with the bits of `low` that lie `shift` above them. */
TARE_INLINE void swap_bits(uint32_t *low, uint32_t *high, uint32_t mask, unsigned shift) {
    uint32_t difference = (*low >> shift ^ *high) & mask;
    *high ^= difference;
    *low ^= difference << shift;
}

/* Brings to each byte the one that is `rows` below it and `columns` to its right. */
TARE_INLINE uint32_t neighbour(uint32_t plane, unsigned rows, unsigned columns) {
    if (columns % 4 == 0) {
        return tare_rotate_right32(plane, 8 * rows);
    }
    unsigned shift = 2 * (columns % 4);
    uint32_t wrapping = plane & ((1U << shift) - 1) * 0x01010101U;
    return tare_rotate_right32((plane ^ wrapping) >> shift | wrapping << (8 - shift), 8 * rows);
}

/* Both blocks share a key, so one word holds two of its planes, in its even and its odd bits. */
TARE_INLINE void add_round_key(uint32_t planes[8], const uint32_t key[4]) {
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        uint32_t difference = (key[i] ^ key[i] >> 1) & 0x55555555U;
        planes[2 * i] ^= key[i] ^ difference << 1;
        planes[2 * i + 1] ^= key[i] ^ difference;
    }
}

/* The two ShiftRows that 10 or 14 rounds leave over, on columns. It is its own inverse. */
TARE_INLINE void shift_rows_twice(uint32_t columns[8]) {
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        swap_bits(&columns[i], &columns[i + 4], 0xff00ff00U, 0);
    }
}

/* Columns to planes, and back. */
void tare_aes_transpose(uint32_t words[8]);
void tare_aes_mix_columns(uint32_t planes[8], unsigned round);

#endif
