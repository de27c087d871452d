/* AES-SIV (RFC 5297). */
#include "aes.h"
#include "declassify.h"
#include "xor.h"

static void mac(const tare_siv *siv, tare_slice first, tare_slice second, uint8_t tag[16]) {
    tare_cmac cmac;
    tare_cmac_start(&cmac, &siv->mac);
    tare_cmac_add(&cmac, first);
    tare_cmac_add(&cmac, second);
    tare_cmac_finish_with(&cmac, siv->subkey, tag);
}

tare_status tare_siv_init(tare_siv *siv, tare_slice key) {
    if (key.size != 32 && key.size != 64) {
        return TARE_ERROR_KEY_SIZE;
    }
    tare_aes_expand(&siv->mac, key.data, key.size / 2, tare_aes_best_kernel());
    tare_aes_expand(&siv->cipher, key.data + key.size / 2, key.size / 2, siv->mac.kernel);
    tare_cmac_subkey(&siv->mac, siv->subkey);
    memset(siv->start, 0, 16);
    mac(siv, tare_slice_of(siv->start, 16), TARE_TEXT(""), siv->start);
    return TARE_OK;
}

/* S2V, section 2.4. */
static void make_tag(const tare_siv *siv, const tare_slice *associated, size_t count,
                     tare_slice plaintext, uint8_t tag[16]) {
    uint8_t sum[16];
    memcpy(sum, siv->start, 16);
    for (size_t i = 0; i < count; i++) {
        mac(siv, associated[i], TARE_TEXT(""), tag);
        tare_cmac_double(sum);
        tare_xor(sum, sum, tag, 16);
    }
    size_t head = plaintext.size < 16 ? 0 : plaintext.size - 16;
    if (plaintext.size < 16) {
        tare_cmac_double(sum);
        sum[plaintext.size] ^= 0x80;
    }
    tare_xor(sum, sum, tare_slice_after(plaintext, head).data, plaintext.size - head);
    mac(siv, tare_slice_first(plaintext, head), tare_slice_of(sum, 16), tag);
    tare_wipe(sum, sizeof sum);
}

static void crypt(const tare_siv *siv, const uint8_t tag[16], tare_slice input, uint8_t *output) {
    uint8_t counter[16];
    memcpy(counter, tag, 16);
    counter[8] &= 0x7f;
    counter[12] &= 0x7f;
    tare_aes_ctr(&siv->cipher, counter, input, output);
}

tare_status tare_siv_seal(const tare_siv *siv, const tare_slice *associated, size_t count,
                          tare_slice plaintext, uint8_t *output, uint8_t tag[16]) {
    if (count > TARE_SIV_ASSOCIATED_LIMIT) {
        return TARE_ERROR_RANGE;
    }
    make_tag(siv, associated, count, plaintext, tag);
    crypt(siv, tag, plaintext, output);
    return TARE_OK;
}

tare_status tare_siv_open(const tare_siv *siv, const tare_slice *associated, size_t count,
                          tare_slice ciphertext, uint8_t *output, const uint8_t tag[16]) {
    uint8_t expected[16];
    if (count > TARE_SIV_ASSOCIATED_LIMIT) {
        return TARE_ERROR_RANGE;
    }
    crypt(siv, tag, ciphertext, output);
    make_tag(siv, associated, count, tare_slice_of(output, ciphertext.size), expected);
    bool good = tare_reveal(tare_secret_equal(expected, tag, 16));
    tare_wipe(expected, sizeof expected);
    tare_wipe(output, good ? 0 : ciphertext.size);
    return good ? TARE_OK : TARE_ERROR_AUTHENTICATION;
}
