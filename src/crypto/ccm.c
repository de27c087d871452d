/* AES-CCM (RFC 3610). The MAC is serial, so each of its blocks shares one call with a block of key
 * stream. `mac` is therefore always one encryption behind. */
#include "aes.h"
#include "declassify.h"
#include "xor.h"

enum { BEGIN, ASSOCIATED, TEXT };

static tare_status set_key(tare_aead *aead, const uint8_t *key) {
    const tare_aead_algorithm *algorithm = aead->algorithm;
    if (algorithm->nonce_size < 7 || algorithm->nonce_size > 13 || algorithm->tag_size < 4 ||
        algorithm->tag_size > 16 || algorithm->tag_size % 2) {
        return TARE_ERROR_ARGUMENT;
    }
    return tare_aes_init(&aead->key.aes, tare_slice_of(key, algorithm->key_size));
}

/* A block of section 2.2 or 2.3: flags, the nonce, and a number in the bytes that remain. */
static void format(const tare_aead_job *job, uint8_t block[16], unsigned flags, uint64_t number) {
    size_t nonce_size = job->aead->algorithm->nonce_size;
    tare_store_be64(block + 8, number);
    block[0] = (uint8_t)(flags | (14 - nonce_size));
    memcpy(block + 1, job->nonce, nonce_size);
}

/* Brings the MAC up to date, and gives block `number` of the key stream in `pair` + 16. */
static void advance(tare_aead_job *job, uint8_t pair[32], size_t number) {
    memcpy(pair, job->state.ccm.mac, 16);
    format(job, pair + 16, 0, number);
    tare_aes_encrypt_pair(&job->aead->key.aes, pair);
    memcpy(job->state.ccm.mac, pair, 16);
}

static void absorb_associated(tare_aead_job *job) {
    uint8_t *mac = job->state.ccm.mac;
    uint8_t prefix[6] = {0xff, 0xfe};
    size_t used = 0;
    tare_aes_encrypt(&job->aead->key.aes, mac, mac);
    if (job->done == 0) {
        tare_store_be32(prefix + 2, (uint32_t)job->associated.size);
        used = job->associated.size < 0xff00 ? 2 : 6;
        tare_xor(mac, mac, used == 2 ? prefix + 4 : prefix, used);
    }
    size_t size = tare_min(16 - used, job->associated.size - job->done);
    tare_xor(mac + used, mac + used, job->associated.data + job->done, size);
    job->done += size;
}

static void crypt_block(tare_aead_job *job, uint8_t pair[32]) {
    const uint8_t *input = job->input.data + job->done;
    uint8_t *output = job->output + job->done;
    uint8_t *mac = job->state.ccm.mac;
    size_t size = tare_min(16, job->input.size - job->done);
    advance(job, pair, 1 + job->done / 16);
    for (size_t i = 0; i < size; i++) {
        uint8_t result = input[i] ^ pair[16 + i];
        mac[i] ^= job->tag ? input[i] : result;
        output[i] = result;
    }
    job->done += size;
}

static tare_status conclude(tare_aead_job *job, uint8_t pair[32]) {
    size_t size = job->aead->algorithm->tag_size;
    advance(job, pair, 0);
    tare_xor(job->tag ? job->tag : pair, pair, pair + 16, size);
    if (job->tag || tare_reveal(tare_secret_equal(pair, job->expected_tag, size))) {
        return TARE_OK;
    }
    tare_wipe(job->output, job->input.size);
    return TARE_ERROR_AUTHENTICATION;
}

static tare_status step(tare_aead_job *job) {
    const tare_aead_algorithm *algorithm = job->aead->algorithm;
    tare_status status = TARE_AGAIN;
    uint8_t pair[32];
    if (job->phase == BEGIN) {
        /* Two shifts, since the size field may have all 64 bits. */
        if ((uint64_t)job->input.size >> 8 >> 8 * (14 - algorithm->nonce_size) ||
            (uint64_t)job->associated.size >> 32) {
            return TARE_ERROR_RANGE;
        }
        format(job, job->state.ccm.mac,
               (job->associated.size ? 0x40U : 0) | (algorithm->tag_size - 2U) << 2,
               job->input.size);
        job->phase = ASSOCIATED;
    }
    for (size_t left = job->aead->key.aes.kernel ? 1024 : 20; left && status == TARE_AGAIN;
         left--) {
        if (job->phase == ASSOCIATED && job->done == job->associated.size) {
            job->phase = TEXT;
            job->done = 0;
        }
        if (job->phase == ASSOCIATED) {
            absorb_associated(job);
        } else if (job->done < job->input.size) {
            crypt_block(job, pair);
        } else {
            status = conclude(job, pair);
        }
    }
    tare_wipe(pair, sizeof pair);
    return status;
}

#define DESCRIPTOR(name, key_size, tag_size, context_size) \
    { name, TARE_AEAD_AES_CCM, key_size, 12, tag_size, context_size, set_key, step, NULL, NULL }

const tare_aead_algorithm tare_aes128_ccm =
    DESCRIPTOR("AES-128-CCM", 16, 16, TARE_AES128_CCM_CONTEXT_SIZE);
const tare_aead_algorithm tare_aes128_ccm8 =
    DESCRIPTOR("AES-128-CCM-8", 16, 8, TARE_AES128_CCM_CONTEXT_SIZE);
const tare_aead_algorithm tare_aes256_ccm =
    DESCRIPTOR("AES-256-CCM", 32, 16, TARE_AES256_CCM_CONTEXT_SIZE);
