#include "../hot.h"

#include "../chacha20.h"
#include "x86_features.h"

#if TARE_X86
#include <immintrin.h>
#include <string.h>

typedef __m256i vector;
#define SETS 3
#define KERNEL __attribute__((target("avx2")))
#define NAME(middle) tare_##middle##_avx2
#define LOAD(address) _mm256_loadu_si256((const vector *)(const void *)(address))
#define BROADCAST(address) \
    _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(const void *)(address)))
#define BLOCK_NUMBERS _mm256_set_epi64x(0, 1, 0, 0)
#define TURN _mm256_shuffle_epi32
#define ROTATE(value, count) rotate(value, count)
#define ROTATE16(value) shuffle(value, 0x0504070601000302, 0x0d0c0f0e09080b0a)
#define ROTATE8(value) shuffle(value, 0x0605040702010003, 0x0e0d0c0f0a09080b)
#define MULTIPLY _mm256_mul_epu32
#define UNPACK_LOW _mm256_unpacklo_epi64
#define UNPACK_HIGH _mm256_unpackhi_epi64

static KERNEL inline vector rotate(vector value, int count) {
    return _mm256_slli_epi32(value, count) | _mm256_srli_epi32(value, 32 - count);
}

static KERNEL inline vector shuffle(vector value, long long low, long long high) {
    return _mm256_shuffle_epi8(value, _mm256_set_epi64x(high, low, high, low));
}

static KERNEL inline void add_stream(const uint8_t *input, uint8_t *output, vector a, vector b,
                                     vector c, vector d) {
    vector *target = (vector *)(void *)output;
    _mm256_storeu_si256(target, LOAD(input) ^ _mm256_permute2x128_si256(a, b, 0x20));
    _mm256_storeu_si256(target + 1, LOAD(input + 32) ^ _mm256_permute2x128_si256(c, d, 0x20));
    _mm256_storeu_si256(target + 2, LOAD(input + 64) ^ _mm256_permute2x128_si256(a, b, 0x31));
    _mm256_storeu_si256(target + 3, LOAD(input + 96) ^ _mm256_permute2x128_si256(c, d, 0x31));
}

#include "chacha20_poly1305_x86.inc"
#endif
