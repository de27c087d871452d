/* AES-GCM (SP 800-38D) with 96-bit nonces. */
#include "aead_stream.h"
#include "aes.h"
#include "arch/x86_features.h"
#include "multiply.h"
#include "xor.h"

#define LONGEST_TEXT (((uint64_t)1 << 36) - 32)

static const uint8_t zeros[16] = {0};

void tare_gcm_set_key(tare_aead *aead, const uint8_t *key, unsigned kernel) {
    uint32_t *words = aead->key.gcm.hash_key;
    uint8_t block[16];
    tare_aes_expand(&aead->key.gcm.aes, key, aead->algorithm->key_size, kernel);
    tare_aes_encrypt(&aead->key.gcm.aes, zeros, block);
    uint32_t carry = block[0] >> 7;
    uint32_t overflow = tare_barrier32(0 - carry);
    for (size_t i = 0; i < 4; i++) {
        uint32_t word = tare_load_be32(block + 12 - 4 * i);
        words[i] = word << 1 | carry;
        carry = word >> 31;
    }
    words[3] ^= overflow & 0xc2000000U;
    tare_wipe(block, sizeof block);
}

static tare_status set_key(tare_aead *aead, const uint8_t *key) {
    tare_gcm_set_key(aead, key, tare_aes_best_kernel());
    return TARE_OK;
}

static void hash_blocks(tare_aead_job *job, const uint8_t *data, size_t blocks) {
    const uint32_t *key = job->aead->key.gcm.hash_key;
    uint32_t *sum = job->state.gcm.sum;
#if TARE_X86
    unsigned kernel = job->aead->key.gcm.aes.kernel;
    if (kernel) {
        size_t wide = kernel == TARE_AES_VAES && blocks >= 8 ? blocks / 4 * 4 : 0;
        if (wide) {
            tare_aes_vaes_ghash(sum, key, data, wide);
        }
        tare_aes_ni_ghash(sum, key, data + 16 * wide, blocks - wide);
        return;
    }
#endif
#if TARE_THUMB2
    tare_ghash_thumb2(sum, key, data, blocks);
#else
    tare_ghash_portable(sum, key, data, blocks);
#endif
}

static void begin(tare_aead_job *job) {
    memset(job->state.gcm.sum, 0, sizeof job->state.gcm.sum);
    memcpy(job->state.gcm.mask, job->nonce, 12);
    tare_store_be32(job->state.gcm.mask + 12, 1);
    tare_aes_encrypt(&job->aead->key.gcm.aes, job->state.gcm.mask, job->state.gcm.mask);
}

static void absorb(tare_aead_job *job, const uint8_t *data, size_t size) {
    if (size >= 16) {
        hash_blocks(job, data, size / 16);
    }
    if (size % 16) {
        uint8_t last[16] = {0};
        memcpy(last, data + size / 16 * 16, size % 16);
        hash_blocks(job, last, 1);
    }
}

static void crypt_at(tare_aead_job *job, size_t start, size_t size) {
    tare_aes_ctr32(&job->aead->key.gcm.aes, job->nonce, 2 + (uint32_t)(start / 16),
                   job->input.data + start, job->output + start, size);
}

static void crypt(tare_aead_job *job, size_t size) {
    crypt_at(job, job->done, size);
}

static void end(tare_aead_job *job, uint8_t tag[16]) {
    uint8_t sizes[16];
    tare_store_be64(sizes, (uint64_t)job->associated.size << 3);
    tare_store_be64(sizes + 8, (uint64_t)job->input.size << 3);
    hash_blocks(job, sizes, 1);
    for (size_t i = 0; i < 16; i += 4) {
        tare_store_be32(tag + i,
                        job->state.gcm.sum[3 - i / 4] ^ tare_load_be32(job->state.gcm.mask + i));
    }
}

#if TARE_X86
/* Hashes as it encrypts, which leaves the driver's second pass only the associated data. */
static void crypt_and_absorb(tare_aead_job *job, size_t size) {
    size_t joint = size < 256 ? 0 : size / 128 * 128, start = job->done + joint;
    if (joint) {
        tare_aes_ni_seal(job, 2 + (uint32_t)(job->done / 16), joint / 128);
    }
    crypt_at(job, start, size - joint);
    absorb(job, job->output + start, size - joint);
}

static void absorb_associated(tare_aead_job *job, const uint8_t *data, size_t size) {
    if (job->phase == TARE_PHASE_ASSOCIATED) {
        absorb(job, data, size);
    }
}
#endif

static tare_status step(tare_aead_job *job) {
    static const tare_stream_mode mode = {begin, absorb, crypt, end, LONGEST_TEXT};
    const tare_aes *aes = &job->aead->key.gcm.aes;
#if TARE_X86
    static const tare_stream_mode joint = {begin, absorb_associated, crypt_and_absorb, end,
                                           LONGEST_TEXT};
    if (aes->kernel) {
        return tare_stream_step(job, job->tag && aes->kernel == TARE_AES_NI ? &joint : &mode,
                                2 * TARE_AEAD_LONG_SLICE + 1024);
    }
#endif
    /* A Cortex-M4 spends about 8 instructions a byte on each round. */
    return tare_stream_step(job, &mode, aes->rounds == 10 ? 1024 : 768);
}

const tare_aead_algorithm tare_aes128_gcm = {
    "AES-128-GCM", TARE_AEAD_AES_GCM, 16, 12, 16, TARE_AES128_GCM_CONTEXT_SIZE, set_key, step, NULL,
    NULL};
const tare_aead_algorithm tare_aes256_gcm = {
    "AES-256-GCM", TARE_AEAD_AES_GCM, 32, 12, 16, TARE_AES256_GCM_CONTEXT_SIZE, set_key, step, NULL,
    NULL};
