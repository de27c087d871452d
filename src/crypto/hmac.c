/* HMAC (RFC 2104) and HKDF (RFC 5869). */
#include "../core/compiler.h"
#include "declassify.h"
#include <string.h>
#include <tare/hash.h>

static void start_padded(tare_hash *hash, const tare_hash_algorithm *algorithm, uint32_t *key,
                         uint32_t pad) {
    for (size_t i = 0; i < algorithm->block_size / 4U; i++) {
        key[i] ^= pad;
    }
    tare_hash_start(hash, algorithm);
    tare_hash_add(hash, tare_slice_of(key, algorithm->block_size));
}

void tare_hmac_start(tare_hmac *hmac, const tare_hash_algorithm *algorithm, tare_slice key) {
    uint32_t block[TARE_HASH_MAX_BLOCK_SIZE / 4] = {0};
    hmac->status = TARE_OK;
    if (key.size > algorithm->block_size) {
        tare_hash_start(&hmac->inner, algorithm);
        tare_hash_add(&hmac->inner, key);
        hmac->status = tare_hash_finish(&hmac->inner, (uint8_t *)block);
    } else if (key.size) {
        memcpy(block, key.data, key.size);
    }
    start_padded(&hmac->inner, algorithm, block, 0x36363636U);
    start_padded(&hmac->outer, algorithm, block, 0x36363636U ^ 0x5c5c5c5cU);
    tare_wipe(block, sizeof block);
}

void tare_hmac_add(tare_hmac *hmac, tare_slice data) {
    tare_hash_add(&hmac->inner, data);
}

tare_status tare_hmac_finish(tare_hmac *hmac, uint8_t *tag) {
    tare_status inner = tare_hash_finish(&hmac->inner, tag);
    tare_hash_add(&hmac->outer, tare_slice_of(tag, hmac->outer.algorithm->size));
    tare_status outer = tare_hash_finish(&hmac->outer, tag);
    if (hmac->status) {
        return hmac->status;
    }
    return inner ? inner : outer;
}

tare_status tare_hmac_verify(tare_hmac *hmac, tare_slice tag) {
    uint8_t expected[TARE_HASH_MAX_SIZE];
    tare_status status = tare_hmac_finish(hmac, expected);
    /* RFC 2104 section 5: no fewer than 80 bits. */
    if (!status && (tag.size < 10 || tag.size > hmac->outer.algorithm->size ||
                    !tare_reveal(tare_secret_equal(expected, tag.data, tag.size)))) {
        status = TARE_ERROR_AUTHENTICATION;
    }
    tare_wipe(expected, sizeof expected);
    return status;
}

tare_status tare_hmac_compute(const tare_hash_algorithm *algorithm, tare_slice key, tare_slice data,
                              uint8_t *tag) {
    tare_hmac hmac;
    tare_hmac_start(&hmac, algorithm, key);
    tare_hmac_add(&hmac, data);
    return tare_hmac_finish(&hmac, tag);
}

tare_status tare_hkdf_extract(const tare_hash_algorithm *algorithm, tare_slice salt,
                              tare_slice secret, uint8_t *key) {
    return tare_hmac_compute(algorithm, salt, secret, key);
}

tare_status tare_hkdf_expand(const tare_hash_algorithm *algorithm, tare_slice key, tare_slice info,
                             tare_span output) {
    uint8_t block[TARE_HASH_MAX_SIZE];
    size_t size = algorithm->size;
    uint8_t counter = 0;
    tare_status status = output.size > 255 * size ? TARE_ERROR_RANGE : TARE_OK;
    for (size_t done = 0; !status && done < output.size; done += size) {
        tare_hmac hmac;
        counter++;
        tare_hmac_start(&hmac, algorithm, key);
        tare_hmac_add(&hmac, tare_slice_of(block, done ? size : 0));
        tare_hmac_add(&hmac, info);
        tare_hmac_add(&hmac, tare_slice_of(&counter, 1));
        status = tare_hmac_finish(&hmac, block);
        memcpy(output.data + done, block, tare_min(size, output.size - done));
    }
    tare_wipe(block, sizeof block);
    return status;
}
