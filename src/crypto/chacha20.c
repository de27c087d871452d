#include "chacha20.h"

#include "../core/endian.h"
#include "arch/x86_features.h"
#include "multiply.h"
#include <string.h>

const uint32_t tare_chacha20_constants[4] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};

static void run_kernel(uint32_t state[16], const uint8_t *input, uint8_t *output, size_t blocks) {
#if TARE_THUMB2
    tare_chacha20_thumb2(state, input, output, blocks);
#else
#if TARE_X86
    if (blocks > 1 && tare_x86_has_avx2()) {
        (tare_x86_has_avx512() ? tare_chacha20_avx512 : tare_chacha20_avx2)(state, input, output,
                                                                            blocks);
        return;
    }
#endif
    tare_chacha20_portable(state, input, output, blocks);
#endif
}

void tare_chacha20_words(const uint32_t key[8], const uint32_t nonce[3], uint32_t counter,
                         const uint8_t *input, uint8_t *output, size_t size) {
    uint32_t state[16];
    size_t whole = size & ~(size_t)63;
    memcpy(state, tare_chacha20_constants, 16);
    memcpy(state + 4, key, 32);
    state[12] = counter;
    memcpy(state + 13, nonce, 12);
    if (whole) {
        run_kernel(state, input, output, whole / 64);
    }
    if (size > whole) {
        _Alignas(4) uint8_t last[64] = {0};
        memcpy(last, input + whole, size - whole);
        run_kernel(state, last, last, 1);
        memcpy(output + whole, last, size - whole);
        tare_wipe(last, sizeof last);
    }
    tare_wipe(state + 4, 32);
}

void tare_load_words(uint32_t *words, const uint8_t *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        words[i] = tare_load_le32(bytes + 4 * i);
    }
}

tare_status tare_chacha20(const uint8_t key[32], const uint8_t nonce[12], uint32_t counter,
                          tare_slice input, uint8_t *output) {
    uint32_t words[11];
    if (input.size && (input.size - 1) / 64 > UINT32_MAX - counter) {
        return TARE_ERROR_RANGE;
    }
    tare_load_words(words, key, 8);
    tare_load_words(words + 8, nonce, 3);
    tare_chacha20_words(words, words + 8, counter, input.data, output, input.size);
    tare_wipe(words, sizeof words);
    return TARE_OK;
}
