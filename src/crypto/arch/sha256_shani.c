/* SHA-256 on the x86 SHA extensions. */
#include "../hot.h"

#include "../constants.h"
#include "../hash_blocks.h"
#include "x86_features.h"

#if TARE_X86
#include <immintrin.h>

#define LOAD(address) _mm_loadu_si128((const __m128i *)(const void *)(address))

__attribute__((target("sha,sse4.1"))) void tare_sha256_shani(void *chain, const uint8_t *data,
                                                             size_t blocks) {
    const __m128i big_endian = _mm_set_epi8(12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3);
    __m128i *state = chain;
    /* The instructions want a, b, e, f and c, d, g, h, each from the top lane down. */
    __m128i abef = _mm_shuffle_epi32(_mm_unpacklo_epi64(LOAD(state), LOAD(state + 1)), 0x1b);
    __m128i cdgh = _mm_shuffle_epi32(_mm_unpackhi_epi64(LOAD(state), LOAD(state + 1)), 0x1b);
    for (; blocks; blocks--, data += 64) {
        __m128i old_abef = abef, old_cdgh = cdgh;
        __m128i w[4];
#pragma GCC unroll 16
        for (size_t i = 0; i < 16; i++) {
            if (i < 4) {
                w[i] = _mm_shuffle_epi8(LOAD(data + 16 * i), big_endian);
            } else {
                __m128i part = _mm_add_epi32(_mm_sha256msg1_epu32(w[i % 4], w[(i + 1) % 4]),
                                             _mm_alignr_epi8(w[(i + 3) % 4], w[(i + 2) % 4], 4));
                w[i % 4] = _mm_sha256msg2_epu32(part, w[(i + 3) % 4]);
            }
            __m128i input = _mm_add_epi32(w[i % 4], LOAD(tare_sha256_rounds + 4 * i));
            cdgh = _mm_sha256rnds2_epu32(cdgh, abef, input);
            abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_shuffle_epi32(input, 0x0e));
        }
        abef = _mm_add_epi32(abef, old_abef);
        cdgh = _mm_add_epi32(cdgh, old_cdgh);
    }
    abef = _mm_shuffle_epi32(abef, 0x1b);
    cdgh = _mm_shuffle_epi32(cdgh, 0x1b);
    _mm_storeu_si128(state, _mm_unpacklo_epi64(abef, cdgh));
    _mm_storeu_si128(state + 1, _mm_unpackhi_epi64(abef, cdgh));
}
#endif
