/* VAES and VPCLMULQDQ on 512-bit vectors. */
#include "../hot.h"

#include "../../core/endian.h"
#include "../aes.h"
#include "x86_features.h"

#if TARE_X86
#include <immintrin.h>

typedef __m512i vector;
#define LANES 4
#define KERNEL __attribute__((target("avx512f,avx512bw,avx512vl,vaes,vpclmulqdq")))
#define NAME(suffix) tare_aes_vaes_##suffix
#define LOAD _mm512_loadu_si512
#define STORE _mm512_storeu_si512
#define SHUFFLE _mm512_shuffle_epi8
#define ADD32 _mm512_add_epi32
#define AES_ROUND _mm512_aesenc_epi128
#define AES_LAST _mm512_aesenclast_epi128
#define CARRYLESS _mm512_clmulepi64_epi128
#define SWAP_HALVES(value) _mm512_shuffle_epi32(value, _MM_PERM_BADC)
#define LANE_NUMBERS _mm512_set_epi64(0, 3, 0, 2, 0, 1, 0, 0)
#define broadcast _mm512_broadcast_i32x4
#define widen _mm512_zextsi128_si512
#define first_lane _mm512_castsi512_si128

static KERNEL inline __m128i fold(vector value) {
    __m256i half = _mm512_castsi512_si256(value) ^ _mm512_extracti64x4_epi64(value, 1);
    return _mm256_castsi256_si128(half) ^ _mm256_extracti128_si256(half, 1);
}

#include "gcm_x86.inc"
#endif
