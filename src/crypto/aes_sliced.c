/* The constant-time AES of cores without AES instructions; aes_planes.h has the layout. */
#include "hot.h"

#include "aes_planes.h"
#include "multiply.h"

TARE_INLINE void substitute(uint32_t planes[8]) {
#include "aes_substitute.inc"
}

void tare_aes_substitute(uint32_t planes[8]) {
    substitute(planes);
}

void tare_aes_transpose(uint32_t words[8]) {
#pragma GCC unroll 3
    for (unsigned level = 0; level < 3; level++) {
        unsigned apart = 1U << level;
#pragma GCC unroll 8
        for (unsigned i = 0; i < 8; i++) {
            if (!(i & apart)) {
                swap_bits(&words[i], &words[i + apart], UINT32_MAX / ((1U << apart) + 1), apart);
            }
        }
    }
}

/* With a' the next byte of the column and t = a + a', the result is 2t + a' + t''. */
TARE_INLINE void mix_columns(uint32_t planes[8], unsigned drift) {
    uint32_t top_next = neighbour(planes[7], 1, drift);
    uint32_t top = planes[7] ^ top_next;
    uint32_t below = 0;
#pragma GCC unroll 8
    for (unsigned p = 0; p < 8; p++) {
        uint32_t next = p == 7 ? top_next : neighbour(planes[p], 1, drift);
        uint32_t sum = planes[p] ^ next;
        planes[p] = below ^ (0x1bU >> p & 1U ? top : 0) ^ next ^ neighbour(sum, 2, 2 * drift);
        below = sum;
    }
}

TARE_INLINE void mix_round(uint32_t planes[8], unsigned round) {
    switch (round % 4) {
    case 0:
        mix_columns(planes, 0);
        break;
    case 1:
        mix_columns(planes, 1);
        break;
    case 2:
        mix_columns(planes, 2);
        break;
    default:
        mix_columns(planes, 3);
    }
}

void tare_aes_mix_columns(uint32_t planes[8], unsigned round) {
    mix_round(planes, round);
}

#if !TARE_THUMB2
void tare_aes_sliced_encrypt(const tare_aes *aes, uint32_t columns[8]) {
    tare_aes_transpose(columns);
    uint32_t planes[8] = {columns[0], columns[1], columns[2], columns[3],
                          columns[4], columns[5], columns[6], columns[7]};
    for (unsigned round = 1;; round++) {
        add_round_key(planes, aes->keys + 4 * (round - 1));
        substitute(planes);
        if (round == aes->rounds) {
            break;
        }
        mix_round(planes, round);
    }
    add_round_key(planes, aes->keys + 4 * aes->rounds);
#pragma GCC unroll 8
    for (size_t p = 0; p < 8; p++) {
        columns[p] = planes[p];
    }
    tare_aes_transpose(columns);
    shift_rows_twice(columns);
}
#endif

uint32_t tare_aes_sliced_substitute_word(uint32_t word) {
    uint32_t planes[8];
    uint32_t result = 0x63636363U;
    for (unsigned p = 0; p < 8; p++) {
        planes[p] = word >> p;
    }
    tare_aes_substitute(planes);
    for (unsigned p = 0; p < 8; p++) {
        result ^= (planes[p] & 0x01010101U) << p;
    }
    tare_wipe(planes, sizeof planes);
    return result;
}

void tare_aes_slice_keys(tare_aes *aes) {
    for (unsigned round = 0; round <= aes->rounds; round++) {
        uint32_t *key = aes->keys + 4 * round;
        uint32_t words[4];
        for (unsigned c = 0; c < 4; c++) {
            /* MixColumns leaves a column of equal bytes as it is, so 0x63 can wait until here. */
            words[c] = (round ? 0x63636363U : 0) ^ (key[c] & 0xffU) ^
                       (key[(c - round) % 4] & 0xff00U) ^ (key[(c - 2 * round) % 4] & 0xff0000U) ^
                       (key[(c - 3 * round) % 4] & 0xff000000U);
        }
        swap_bits(&words[0], &words[1], 0x33333333U, 2);
        swap_bits(&words[2], &words[3], 0x33333333U, 2);
        swap_bits(&words[0], &words[2], 0x0f0f0f0fU, 4);
        swap_bits(&words[1], &words[3], 0x0f0f0f0fU, 4);
        key[0] = words[0], key[1] = words[1], key[2] = words[2], key[3] = words[3];
        tare_wipe(words, sizeof words);
    }
}
