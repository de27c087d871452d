/* ChaCha20-Poly1305 (RFC 8439 section 2.8), and its XChaCha20 and OpenSSH forms. */
#include "../core/endian.h"
#include "aead_stream.h"
#include "arch/x86_features.h"
#include "chacha20.h"
#include <string.h>

/* A Cortex-M4 spends about 13 instructions a byte on the slower pass. */
#define BUDGET (TARE_X86 ? 2 * TARE_AEAD_LONG_SLICE + 1024 : 5 * 1024)
#define LONGEST_TEXT (64 * (uint64_t)UINT32_MAX)

static const uint8_t zeros[64] = {0};

static tare_status set_key(tare_aead *aead, const uint8_t *key) {
    tare_load_words(aead->key.words, key, aead->algorithm->key_size / 4U);
    return TARE_OK;
}

static void first_block(const tare_aead_job *job, uint32_t counter, uint8_t block[64]) {
    tare_chacha20_words(job->state.chacha.key, job->state.chacha.nonce, counter, zeros, block, 64);
}

/* The last `words` of the state's three nonce words come from `nonce`; any before are zero. */
static void start_poly1305(tare_aead_job *job, const uint8_t *nonce, size_t words) {
    _Alignas(4) uint8_t block[64];
    job->state.chacha.nonce[0] = 0;
    tare_load_words(job->state.chacha.nonce + 3 - words, nonce, words);
    first_block(job, 0, block);
    tare_poly1305_start(&job->state.chacha.poly, block);
    tare_wipe(block, sizeof block);
}

static void begin(tare_aead_job *job) {
    memcpy(job->state.chacha.key, job->aead->key.words, 32);
    start_poly1305(job, job->nonce, job->aead->algorithm->nonce_size / 4U);
}

/* HChaCha20 is the first and last row of a block, without the final addition. */
static void begin_extended(tare_aead_job *job) {
    uint32_t *key = job->state.chacha.key;
    uint8_t block[64];
    memcpy(key, job->aead->key.words, 32);
    tare_load_words(job->state.chacha.nonce, job->nonce + 4, 3);
    first_block(job, tare_load_le32(job->nonce), block);
    for (size_t i = 0; i < 4; i++) {
        key[i] = tare_load_le32(block + 4 * i) - tare_chacha20_constants[i];
        key[4 + i] = tare_load_le32(block + 48 + 4 * i) - tare_load_le32(job->nonce + 4 * i);
    }
    tare_wipe(block, sizeof block);
    start_poly1305(job, job->nonce + 16, 2);
}

static void absorb_bare(tare_aead_job *job, const uint8_t *data, size_t size) {
    tare_poly1305_add(&job->state.chacha.poly, tare_slice_of(data, size));
}

static void absorb_padded(tare_aead_job *job, const uint8_t *data, size_t size) {
    absorb_bare(job, data, size);
    absorb_bare(job, zeros, -size % 16);
}

static void crypt(tare_aead_job *job, size_t size) {
    tare_chacha20_words(job->state.chacha.key, job->state.chacha.nonce,
                        1 + (uint32_t)(job->done / 64), job->input.data + job->done,
                        job->output + job->done, size);
}

static void end_bare(tare_aead_job *job, uint8_t tag[16]) {
    tare_poly1305_finish(&job->state.chacha.poly, tag);
}

static void end_with_sizes(tare_aead_job *job, uint8_t tag[16]) {
    uint8_t sizes[16];
    tare_store_le64(sizes, job->associated.size);
    tare_store_le64(sizes + 8, job->input.size);
    absorb_bare(job, sizes, sizeof sizes);
    end_bare(job, tag);
}

static tare_status step(tare_aead_job *job) {
    return tare_stream_step(job, job->aead->algorithm->context, BUDGET);
}

void tare_openssh_crypt_length(const tare_aead *aead, const uint8_t nonce[8],
                               const uint8_t input[4], uint8_t output[4]) {
    uint32_t words[3] = {0, tare_load_le32(nonce), tare_load_le32(nonce + 4)};
    tare_chacha20_words(aead->key.words + 8, words, 0, input, output, 4);
}

static const tare_stream_mode standard = {begin, absorb_padded, crypt, end_with_sizes,
                                          LONGEST_TEXT};
static const tare_stream_mode extended = {begin_extended, absorb_padded, crypt, end_with_sizes,
                                          LONGEST_TEXT};
static const tare_stream_mode openssh = {begin, absorb_bare, crypt, end_bare, LONGEST_TEXT};

#define DESCRIPTOR(name, kind, key_size, nonce_size, mode)                                      \
    {                                                                                           \
        name, kind, key_size, nonce_size, 16, sizeof(void *) + (key_size), set_key, step, NULL, \
            &(mode)                                                                             \
    }

const tare_aead_algorithm tare_chacha20_poly1305 =
    DESCRIPTOR("ChaCha20-Poly1305", TARE_AEAD_CHACHA20_POLY1305, 32, 12, standard);
const tare_aead_algorithm tare_xchacha20_poly1305 =
    DESCRIPTOR("XChaCha20-Poly1305", TARE_AEAD_XCHACHA20_POLY1305, 32, 24, extended);
const tare_aead_algorithm tare_chacha20_poly1305_openssh = DESCRIPTOR(
    "chacha20-poly1305@openssh.com", TARE_AEAD_CHACHA20_POLY1305_OPENSSH, 64, 8, openssh);
