/* AES-NI and PCLMULQDQ on 128-bit vectors. */
#include "../hot.h"

#include "../../core/endian.h"
#include "../aes.h"
#include "x86_features.h"

#if TARE_X86
#include <immintrin.h>

typedef __m128i vector;
#define LANES 1
#define KERNEL __attribute__((target("aes,pclmul,sse4.1")))
#define NAME(suffix) tare_aes_ni_##suffix
#define LOAD(address) _mm_loadu_si128((const vector *)(const void *)(address))
#define STORE(address, value) _mm_storeu_si128((vector *)(void *)(address), value)
#define SHUFFLE _mm_shuffle_epi8
#define ADD32 _mm_add_epi32
#define AES_ROUND _mm_aesenc_si128
#define AES_LAST _mm_aesenclast_si128
#define CARRYLESS _mm_clmulepi64_si128
#define SWAP_HALVES(value) _mm_shuffle_epi32(value, 0x4e)
#define LANE_NUMBERS _mm_setzero_si128()
#define broadcast(block) (block)
#define widen(block) (block)
#define first_lane(value) (value)
#define fold(value) (value)

#include "gcm_x86.inc"

/* Each group is hashed while the next is encrypted, since the two use different units. */
KERNEL void tare_aes_ni_seal(tare_aead_job *job, uint32_t counter, size_t groups) {
    const tare_aes *aes = &job->aead->key.gcm.aes;
    const uint8_t *input = job->input.data + job->done;
    uint8_t *output = job->output + job->done;
    vector counters = first_counters(job->nonce, counter);
    vector hash = LOAD(job->state.gcm.sum);
    vector powers[8];
    make_powers(powers, LOAD(job->aead->key.gcm.hash_key));
    ctr_group(aes, &counters, input, output, 8);
    for (; groups > 1; groups--, input += 128, output += 128) {
        hash = hash_group(hash, powers, output, 8);
        ctr_group(aes, &counters, input + 128, output + 128, 8);
    }
    STORE(job->state.gcm.sum, hash_group(hash, powers, output, 8));
    tare_wipe(powers, sizeof powers);
}

/* With four equal columns, ShiftRows changes nothing. */
KERNEL uint32_t tare_aes_ni_substitute_word(uint32_t word) {
    return (uint32_t)_mm_cvtsi128_si32(AES_LAST(_mm_set1_epi32((int)word), _mm_setzero_si128()));
}

KERNEL void tare_aes_ni_encrypt(const tare_aes *aes, const uint8_t *input, uint8_t *output,
                                size_t blocks) {
    for (; blocks; blocks--, input += 16, output += 16) {
        vector state = LOAD(input) ^ LOAD(aes->keys);
        for (size_t round = 1; round < aes->rounds; round++) {
            state = AES_ROUND(state, LOAD(aes->keys + 4 * round));
        }
        STORE(output, AES_LAST(state, LOAD(aes->keys + 4 * aes->rounds)));
    }
}

KERNEL void tare_aes_ni_decrypt_pair(const tare_aes *aes, uint8_t blocks[32]) {
    vector key = LOAD(aes->keys + 4 * aes->rounds);
    vector first = LOAD(blocks) ^ key, second = LOAD(blocks + 16) ^ key;
    for (size_t round = aes->rounds - 1U; round; round--) {
        key = _mm_aesimc_si128(LOAD(aes->keys + 4 * round));
        first = _mm_aesdec_si128(first, key);
        second = _mm_aesdec_si128(second, key);
    }
    STORE(blocks, _mm_aesdeclast_si128(first, LOAD(aes->keys)));
    STORE(blocks + 16, _mm_aesdeclast_si128(second, LOAD(aes->keys)));
}
#endif
