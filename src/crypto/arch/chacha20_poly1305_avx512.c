#include "../hot.h"

#include "../chacha20.h"
#include "x86_features.h"

#if TARE_X86
#include <immintrin.h>
#include <string.h>

typedef __m512i vector;
#define SETS 4
#define KERNEL __attribute__((target("avx512f")))
#define NAME(middle) tare_##middle##_avx512
#define LOAD _mm512_loadu_si512
#define BROADCAST(address) \
    _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)(const void *)(address)))
#define BLOCK_NUMBERS _mm512_set_epi64(0, 3, 0, 2, 0, 1, 0, 0)
#define TURN(value, order) _mm512_shuffle_epi32(value, (_MM_PERM_ENUM)(order))
#define ROTATE _mm512_rol_epi32
#define ROTATE16(value) ROTATE(value, 16)
#define ROTATE8(value) ROTATE(value, 8)
#define MULTIPLY _mm512_mul_epu32
#define UNPACK_LOW _mm512_unpacklo_epi64
#define UNPACK_HIGH _mm512_unpackhi_epi64

static KERNEL inline void add_stream(const uint8_t *input, uint8_t *output, vector a, vector b,
                                     vector c, vector d) {
    vector ab_low = _mm512_shuffle_i32x4(a, b, 0x44), ab_high = _mm512_shuffle_i32x4(a, b, 0xee);
    vector cd_low = _mm512_shuffle_i32x4(c, d, 0x44), cd_high = _mm512_shuffle_i32x4(c, d, 0xee);
    _mm512_storeu_si512(output, LOAD(input) ^ _mm512_shuffle_i32x4(ab_low, cd_low, 0x88));
    _mm512_storeu_si512(output + 64, LOAD(input + 64) ^ _mm512_shuffle_i32x4(ab_low, cd_low, 0xdd));
    _mm512_storeu_si512(output + 128,
                        LOAD(input + 128) ^ _mm512_shuffle_i32x4(ab_high, cd_high, 0x88));
    _mm512_storeu_si512(output + 192,
                        LOAD(input + 192) ^ _mm512_shuffle_i32x4(ab_high, cd_high, 0xdd));
}

#include "chacha20_poly1305_x86.inc"
#endif
