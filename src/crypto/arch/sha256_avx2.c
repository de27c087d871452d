/* SHA-256 for x86-64 without the SHA extensions. AVX2 makes the schedules of two blocks at once,
 * beside the first block's rounds. */
#include "../hot.h"

#include "../constants.h"
#include "../hash_blocks.h"
#include "../sha256_round.h"
#include "x86_features.h"

#if TARE_X86
#include <immintrin.h>

#define KERNEL __attribute__((target("avx2,bmi,bmi2")))
#define INLINE static KERNEL inline __attribute__((always_inline))
#define LOAD(address) _mm_loadu_si128((const __m128i *)(const void *)(address))

typedef uint32_t words __attribute__((vector_size(32)));

/* Sigma 1 of the words that `pairs` holds twice each, so that a 64-bit shift rotates them. */
INLINE __m256i sigma1(__m256i pairs, __m128i placement) {
    __m256i result =
        _mm256_srli_epi64(pairs, 17) ^ _mm256_srli_epi64(pairs, 19) ^ _mm256_srli_epi32(pairs, 10);
    return _mm256_shuffle_epi8(result, _mm256_broadcastsi128_si256(placement));
}

/* The four words that follow these sixteen. */
INLINE __m256i next_words(__m256i oldest, __m256i second, __m256i third, __m256i newest) {
    words early = (words)_mm256_alignr_epi8(second, oldest, 4);
    words sum = (words)oldest + (words)_mm256_alignr_epi8(newest, third, 4) +
                (early >> 7 ^ early << 25 ^ early >> 18 ^ early << 14 ^ early >> 3);
    sum +=
        (words)sigma1(_mm256_shuffle_epi32(newest, 0xfa), _mm_set_epi64x(-1, 0x0b0a090803020100));
    sum += (words)sigma1(_mm256_shuffle_epi32((__m256i)sum, 0x50),
                         _mm_set_epi64x(0x0b0a090803020100, -1));
    return (__m256i)sum;
}

/* Rounds `first` to `first` + 3 of eight. The barriers keep the slow terms last in each sum. */
INLINE void four_rounds(uint32_t v[8], size_t first, const uint32_t inputs[4]) {
#pragma GCC unroll 4
    for (size_t turn = first; turn < first + 4; turn++) {
        uint32_t a = v[(8 - turn) % 8], b = v[(9 - turn) % 8], c = v[(10 - turn) % 8];
        uint32_t e = v[(12 - turn) % 8], f = v[(13 - turn) % 8], g = v[(14 - turn) % 8];
        uint32_t sum = tare_barrier32(v[7 - turn] + inputs[turn - first]);
        sum = tare_barrier32(sum + (((f ^ g) & e) ^ g));
        sum = tare_barrier32(sum + sha256_sum1(e));
        v[(11 - turn) % 8] += sum;
        v[7 - turn] = tare_barrier32(sum + (((a ^ b) & (b ^ c)) ^ b)) + sha256_sum0(a);
    }
}

INLINE void add_to_state(uint32_t state[8], uint32_t v[8]) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++) {
        v[i] = state[i] += v[i];
    }
}

KERNEL void tare_sha256_avx2(void *chain, const uint8_t *data, size_t blocks) {
    const __m256i big_endian =
        _mm256_broadcastsi128_si256(_mm_set_epi64x(0x0c0d0e0f08090a0b, 0x0405060700010203));
    uint32_t *state = chain;
    uint32_t v[8] = {state[0], state[1], state[2], state[3],
                     state[4], state[5], state[6], state[7]};
    /* Schedule plus constants: four words of the first block, and four of the second. */
    _Alignas(32) uint32_t inputs[16][8];
    while (blocks) {
        size_t taken = tare_min(blocks, 2);
        __m256i w[4];
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            w[i] = _mm256_shuffle_epi8(
                _mm256_set_m128i(LOAD(data + 64 * (taken - 1) + 16 * i), LOAD(data + 16 * i)),
                big_endian);
        }
        for (size_t group = 0; group < 16; group += 4) {
#pragma GCC unroll 4
            for (size_t i = 0; i < 4; i++) {
                __m256i constants =
                    _mm256_broadcastsi128_si256(LOAD(tare_sha256_rounds + 4 * (group + i)));
                _mm256_store_si256((__m256i *)(void *)inputs[group + i],
                                   _mm256_add_epi32(w[i], constants));
                /* Reading the words back from memory is cheaper than extracting them. */
                __asm__("" : "+m"(inputs[group + i]));
                if (group < 12) {
                    w[i] = next_words(w[i], w[(i + 1) % 4], w[(i + 2) % 4], w[(i + 3) % 4]);
                }
                four_rounds(v, i % 2 * 4, inputs[group + i]);
            }
        }
        add_to_state(state, v);
        if (taken == 2) {
            for (size_t group = 0; group < 16; group += 2) {
                four_rounds(v, 0, inputs[group] + 4);
                four_rounds(v, 4, inputs[group + 1] + 4);
            }
            add_to_state(state, v);
        }
        blocks -= taken;
        data += 64 * taken;
    }
    tare_wipe(inputs, sizeof inputs);
}
#endif
