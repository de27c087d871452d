/* AES in CBC and CFB mode (SP 800-38A), with the inverse cipher that only CBC needs. */
#include "../aes_planes.h"
#include "../arch/x86_features.h"
#include "../xor.h"
#include <tare/legacy_crypto.h>

/* Undoes the linear part of the S-box's affine map. */
static void unmap(uint32_t planes[8]) {
    uint32_t old[8];
    memcpy(old, planes, sizeof old);

#pragma GCC unroll 8
    for (size_t p = 0; p < 8; p++) {
        planes[p] = old[(p + 2) % 8] ^ old[(p + 5) % 8] ^ old[(p + 7) % 8];
    }
}

/* The inverse is MixColumns after adding 4(a + a'') to each byte a. */
static void unmix_columns(uint32_t planes[8], unsigned round) {
    uint32_t sums[10] = {0};
    for (size_t p = 0; p < 8; p++) {
        sums[p + 2] =
            planes[p] ^ (round % 2 ? neighbour(planes[p], 2, 2) : neighbour(planes[p], 2, 0));
    }
    for (size_t p = 0; p < 2; p++) {
        sums[p] ^= sums[p + 8], sums[p + 1] ^= sums[p + 8];
        sums[p + 3] ^= sums[p + 8], sums[p + 4] ^= sums[p + 8];
    }
    for (size_t p = 0; p < 8; p++) {
        planes[p] ^= sums[p];
    }
    tare_aes_mix_columns(planes, round);
}

static void decrypt_pair(const tare_aes *aes, uint8_t blocks[32]) {
#if TARE_X86
    if (aes->kernel) {
        tare_aes_ni_decrypt_pair(aes, blocks);
        return;
    }
#endif
    uint32_t planes[8];
    for (size_t i = 0; i < 8; i++) {
        planes[i % 4 * 2 + i / 4] = tare_load_le32(blocks + 4 * i);
    }
    shift_rows_twice(planes);
    tare_aes_transpose(planes);
    for (unsigned round = aes->rounds;; round--) {
        add_round_key(planes, aes->keys + 4 * round);
        if (round == 0) {
            break;
        }
        if (round < aes->rounds) {
            unmix_columns(planes, round);
        }
        /* The S-box is an inversion and then the map, and inversion undoes itself. */
        unmap(planes);
        tare_aes_substitute(planes);
        unmap(planes);
    }
    tare_aes_transpose(planes);
    for (size_t i = 0; i < 8; i++) {
        tare_store_le32(blocks + 4 * i, planes[i % 4 * 2 + i / 4]);
    }
    tare_wipe(planes, sizeof planes);
}

tare_status tare_aes_cbc_encrypt(const tare_aes *aes, uint8_t iv[16], tare_slice input,
                                 uint8_t *output) {
    if (input.size % 16) {
        return TARE_ERROR_RANGE;
    }
    for (size_t done = 0; done < input.size; done += 16) {
        tare_xor(iv, iv, input.data + done, 16);
        tare_aes_encrypt(aes, iv, iv);
        memcpy(output + done, iv, 16);
    }
    return TARE_OK;
}

tare_status tare_aes_cbc_decrypt(const tare_aes *aes, uint8_t iv[16], tare_slice input,
                                 uint8_t *output) {
    uint8_t pair[32] = {0};
    if (input.size % 16) {
        return TARE_ERROR_RANGE;
    }
    for (size_t done = 0; done < input.size; done += 32) {
        size_t size = tare_min(32, input.size - done);
        memcpy(pair, input.data + done, size);
        decrypt_pair(aes, pair);
        tare_xor(pair, pair, iv, 16);
        tare_xor(pair + 16, pair + 16, input.data + done, 16);
        memcpy(iv, input.data + done + size - 16, 16);
        memcpy(output + done, pair, size);
    }
    tare_wipe(pair, sizeof pair);
    return TARE_OK;
}

static void cfb(const tare_aes *aes, uint8_t iv[16], tare_slice input, uint8_t *output,
                bool encrypting) {
    for (size_t i = 0; i < input.size; i++) {
        uint8_t byte = input.data[i];
        if (i % 16 == 0) {
            tare_aes_encrypt(aes, iv, iv);
        }
        output[i] = byte ^ iv[i % 16];
        iv[i % 16] = encrypting ? output[i] : byte;
    }
}

void tare_aes_cfb_encrypt(const tare_aes *aes, uint8_t iv[16], tare_slice input, uint8_t *output) {
    cfb(aes, iv, input, output, true);
}

void tare_aes_cfb_decrypt(const tare_aes *aes, uint8_t iv[16], tare_slice input, uint8_t *output) {
    cfb(aes, iv, input, output, false);
}
