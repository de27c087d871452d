/* Sealing in steps agrees with sealing at once, opening undoes it, and any change is refused. */
#include "fuzzing.h"

#include "crypto/aes.h"
#include <tare/reader.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const tare_aead_algorithm *const algorithms[] = {
        &tare_aes128_gcm,         &tare_aes256_gcm,
        &tare_aes128_ccm,         &tare_aes256_ccm,
        &tare_aes128_ccm8,        &tare_chacha20_poly1305,
        &tare_xchacha20_poly1305, &tare_chacha20_poly1305_openssh};
    tare_reader reader = tare_reader_of(tare_slice_of(data, size));
    const tare_aead_algorithm *algorithm = algorithms[tare_read_u8(&reader) % 8];
    size_t changed = tare_read_be(&reader, 2);
    tare_slice key = tare_read_bytes(&reader, algorithm->key_size);
    const uint8_t *nonce = tare_read_bytes(&reader, algorithm->nonce_size).data;
    tare_slice associated = tare_read_prefixed(&reader, 1), text = reader.rest;
    tare_aead aead, other;
    tare_aead_job job;
    if (reader.status) {
        return 0;
    }
    size_t total = text.size + algorithm->tag_size;
    uint8_t *sealed = malloc(total), *again = malloc(total);
    require(!tare_aead_init(&aead, algorithm, key));
    other = aead;
    if (algorithm->kind == TARE_AEAD_AES_GCM) {
        tare_gcm_set_key(&other, key.data, TARE_AES_SLICED);
    }
    require(!tare_aead_seal(&aead, nonce, associated, text, sealed, sealed + text.size));
    tare_aead_start_seal(&job, &other, nonce, associated, text, again, again + text.size);
    require(!tare_job_finish(&job.job) && memcmp(sealed, again, total) == 0);
    require(!tare_aead_open(&other, nonce, associated, tare_slice_of(again, text.size), again,
                            again + text.size));
    require(tare_slice_equal(tare_slice_of(again, text.size), text));
    sealed[changed / 8 % total] ^= (uint8_t)(1U << changed % 8);
    memset(again, 0, total);
    require(tare_aead_open(&aead, nonce, associated, tare_slice_of(sealed, text.size), again,
                           sealed + text.size) == TARE_ERROR_AUTHENTICATION);
    require(again[0] == 0 && memcmp(again, again + 1, total - 1) == 0);
    free(sealed);
    free(again);
    return 0;
}
