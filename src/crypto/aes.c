/* AES (FIPS 197): the key schedule, single blocks and counter mode, on the key's own kernel. */
#include "hot.h"

#include "aes.h"
#include "arch/x86_features.h"
#include "rotate.h"
#include "xor.h"

unsigned tare_aes_best_kernel(void) {
#if TARE_X86
    if (tare_x86_has_aes()) {
        return tare_x86_has_vaes() ? TARE_AES_VAES : TARE_AES_NI;
    }
#endif
    return TARE_AES_SLICED;
}

static uint32_t substitute_word(uint32_t word, unsigned kernel) {
#if TARE_X86
    if (kernel) {
        return tare_aes_ni_substitute_word(word);
    }
#endif
    (void)kernel;
    return tare_aes_sliced_substitute_word(word);
}

void tare_aes_expand(tare_aes *aes, const uint8_t *key, size_t size, unsigned kernel) {
    size_t length = size / 4;
    uint32_t constant = 1;
    aes->rounds = (uint16_t)(length + 6);
    aes->kernel = (uint16_t)kernel;
    for (size_t i = 0; i < length; i++) {
        aes->keys[i] = tare_load_le32(key + 4 * i);
    }
    for (size_t i = length; i < 4 * length + 28; i++) {
        uint32_t word = i % 4 ? aes->keys[i - 1] : substitute_word(aes->keys[i - 1], kernel);
        if ((i & (length - 1)) == 0) {
            word = tare_rotate_right32(word, 8) ^ constant;
            constant = constant << 1 ^ (constant >> 7) * 0x11bU;
        }
        aes->keys[i] = aes->keys[i - length] ^ word;
    }
    if (kernel == TARE_AES_SLICED) {
        tare_aes_slice_keys(aes);
    }
}

tare_status tare_aes_init(tare_aes *aes, tare_slice key) {
    if (key.size != 16 && key.size != 32) {
        return TARE_ERROR_KEY_SIZE;
    }
    tare_aes_expand(aes, key.data, key.size, tare_aes_best_kernel());
    return TARE_OK;
}

/* One block or two. */
static void encrypt(const tare_aes *aes, const uint8_t *input, uint8_t *output, size_t blocks) {
#if TARE_X86
    if (aes->kernel) {
        tare_aes_ni_encrypt(aes, input, output, blocks);
        return;
    }
#endif
    uint32_t columns[8];
    size_t second = 16 * (blocks - 1);
    for (size_t c = 0; c < 4; c++) {
        columns[2 * c] = tare_load_le32(input + 4 * c);
        columns[2 * c + 1] = tare_load_le32(input + second + 4 * c);
    }
    tare_aes_sliced_encrypt(aes, columns);
    for (size_t c = 0; c < 4; c++) {
        tare_store_le32(output + 4 * c, columns[2 * c]);
        tare_store_le32(output + second + 4 * c, columns[2 * c + 1]);
    }
    tare_wipe(columns, sizeof columns);
}

void tare_aes_encrypt(const tare_aes *aes, const uint8_t input[16], uint8_t output[16]) {
    encrypt(aes, input, output, 1);
}

void tare_aes_encrypt_pair(const tare_aes *aes, uint8_t blocks[32]) {
    encrypt(aes, blocks, blocks, 2);
}

TARE_INLINE uint32_t reverse_bytes(uint32_t word) {
    return word << 24 | (word & 0xff00U) << 8 | (word >> 8 & 0xff00U) | word >> 24;
}

static void ctr_pairs(const tare_aes *aes, const uint8_t nonce[12], uint32_t counter,
                      const uint8_t *input, uint8_t *output, size_t pairs) {
#if TARE_X86
    if (aes->kernel) {
        size_t wide = aes->kernel == TARE_AES_VAES && pairs >= 4 ? pairs / 2 * 4 : 0;
        if (wide) {
            tare_aes_vaes_ctr(aes, nonce, counter, input, output, wide);
        }
        tare_aes_ni_ctr(aes, nonce, counter + (uint32_t)wide, input + 16 * wide, output + 16 * wide,
                        2 * pairs - wide);
        return;
    }
#endif
    uint32_t columns[8];
    uint32_t first = tare_load_le32(nonce), second = tare_load_le32(nonce + 4);
    uint32_t third = tare_load_le32(nonce + 8);
    for (; pairs; pairs--, input += 32, output += 32) {
        columns[0] = columns[1] = first;
        columns[2] = columns[3] = second;
        columns[4] = columns[5] = third;
        columns[6] = reverse_bytes(counter);
        columns[7] = reverse_bytes(counter + 1);
        /* The counter can be secret, so the compiler must not test it in place of `pairs`. */
        counter = tare_barrier32(counter + 2);
        tare_aes_sliced_encrypt(aes, columns);
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++) {
            tare_xor_word(output + 4 * i, input + 4 * i, columns[i % 4 * 2 + i / 4]);
        }
    }
    tare_wipe(columns, sizeof columns);
}

void tare_aes_ctr32(const tare_aes *aes, const uint8_t nonce[12], uint32_t counter,
                    const uint8_t *input, uint8_t *output, size_t size) {
    size_t whole = size & ~(size_t)31;
    if (whole) {
        ctr_pairs(aes, nonce, counter, input, output, whole / 32);
    }
    if (size > whole) {
        uint8_t last[32] = {0};
        memcpy(last, input + whole, size - whole);
        ctr_pairs(aes, nonce, counter + (uint32_t)(whole / 16), last, last, 1);
        memcpy(output + whole, last, size - whole);
        tare_wipe(last, sizeof last);
    }
}
