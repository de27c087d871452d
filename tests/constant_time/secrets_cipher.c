/* Every kernel that the machine has runs, and the results of the last are published. */
#include "harness.h"

#include "crypto/aes.h"
#include "crypto/chacha20.h"
#include <tare/legacy_crypto.h>

static _Alignas(4) uint8_t key[64], text[1400], output[1400], opened[1400], tag[16];
static const uint8_t nonce[24] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13};

static bool seal_and_open(const tare_aead *aead, tare_slice plaintext, uint8_t *sealed) {
    tare_slice associated = tare_slice_of(text, plaintext.size % 41);
    tare_slice ciphertext = tare_slice_of(sealed, plaintext.size);
    return !tare_aead_seal(aead, nonce, associated, plaintext, sealed, tag) &&
           !tare_aead_open(aead, nonce, associated, ciphertext, opened, tag) &&
           tare_aead_open(aead, nonce + 1, associated, ciphertext, text + 700, tag) ==
               TARE_ERROR_AUTHENTICATION;
}

static bool aead_with(const tare_aead_algorithm *algorithm) {
    static const uint16_t sizes[] = {0, 1, 16, 31, 64, 130, 255, 693};
    bool right = true;
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
        tare_aead aead;
        secret_fill(key, sizeof key);
        secret_fill(text, 700);
        right &= !tare_aead_init(&aead, algorithm, tare_slice_of(key, algorithm->key_size));
        for (unsigned kernel = 0; kernel <= tare_aes_best_kernel(); kernel++) {
            if (algorithm->kind == TARE_AEAD_AES_GCM) {
                tare_gcm_set_key(&aead, key, kernel);
            }
            right &= seal_and_open(&aead, tare_slice_of(text + i % 3, sizes[i]), output + i % 2);
        }
        secret_publish(output + i % 2, sizes[i]);
        secret_publish(opened, sizes[i]);
        secret_publish(tag, algorithm->tag_size);
    }
    return right;
}

#define AEAD(name)                      \
    static bool name(void) {            \
        return aead_with(&tare_##name); \
    }

AEAD(aes128_gcm)
AEAD(aes256_gcm)
AEAD(aes128_ccm8)
AEAD(chacha20_poly1305)
AEAD(xchacha20_poly1305)
AEAD(chacha20_poly1305_openssh)

/* With secrets of all ones, every carry is taken. */
static bool poly1305(void) {
    tare_poly1305 poly;
    secret_fill(key, 32);
    secret_fill(text, 1024);
    tare_poly1305_start(&poly, key);
    tare_poly1305_32(&poly, text, 20, 1);
    tare_poly1305_add(&poly, tare_slice_of(text, 1021));
    tare_poly1305_finish(&poly, tag);
    secret_publish(tag, 16);
    return true;
}

static bool aes_modes(void) {
    tare_slice input = tare_slice_of(text, 80);
    bool right = true;
    secret_fill(key, sizeof key);
    secret_fill(text, 96);
    for (unsigned kernel = 0; kernel <= tare_aes_best_kernel(); kernel++) {
        tare_aes aes;
        tare_cmac cmac;
        tare_aes_expand(&aes, key, 32, kernel);
        memcpy(tag, text + 80, 16);
        right &= !tare_aes_cbc_encrypt(&aes, tag, input, output) &&
                 !tare_aes_cbc_decrypt(&aes, tag, input, output + 80);
        tare_aes_cfb_encrypt(&aes, tag, input, output + 160);
        tare_cmac_start(&cmac, &aes);
        tare_cmac_add(&cmac, tare_slice_of(text, 37));
        tare_cmac_finish(&cmac, output + 240);
        tare_aes_ctr(&aes, output + 240, input, output + 256);
    }
    secret_publish(output, 336);
    return right;
}

static bool siv(void) {
    tare_siv context;
    tare_slice header = tare_slice_of(text, 20);
    secret_fill(key, 32);
    secret_fill(text, 50);
    bool right = !tare_siv_init(&context, tare_slice_of(key, 32)) &&
                 !tare_siv_seal(&context, &header, 1, tare_slice_of(text, 50), output, tag) &&
                 !tare_siv_open(&context, &header, 1, tare_slice_of(output, 50), opened, tag);
    secret_publish(output, 50);
    return right;
}

static const secret_case cases[] = {
    {"aes128_gcm", aes128_gcm, ANY_SECRET},
    {"aes256_gcm", aes256_gcm, ANY_SECRET},
    {"aes128_ccm8", aes128_ccm8, ANY_SECRET},
    {"chacha20_poly1305", chacha20_poly1305, ANY_SECRET},
    {"xchacha20_poly1305", xchacha20_poly1305, ANY_SECRET},
    {"chacha20_poly1305_openssh", chacha20_poly1305_openssh, ANY_SECRET},
    {"poly1305", poly1305, ANY_SECRET},
    {"aes_modes", aes_modes, ANY_SECRET},
    {"siv", siv, ANY_SECRET},
};

SECRET_GROUP(cipher, cases);
