/* From Bernstein, "Cryptography in NaCl", sections 7 to 9. */
#include "../hot.h"

#include "../aead_stream.h"
#include "../rotate.h"
#include "../xor.h"
#include "residue.h"
#include <tare/box.h>

/* A Cortex-M4 spends about 25 instructions a byte on the slower pass. */
#define BUDGET (sizeof(size_t) > 4 ? TARE_AEAD_LONG_SLICE : 2560)

TARE_INLINE void quarter_round(uint32_t *a, uint32_t *b, uint32_t *c, uint32_t *d) {
    *b ^= tare_rotate_left32(*a + *d, 7);
    *c ^= tare_rotate_left32(*b + *a, 9);
    *d ^= tare_rotate_left32(*c + *b, 13);
    *a ^= tare_rotate_left32(*d + *c, 18);
}

/* Salsa20's block. HSalsa20 is the same without the final addition. */
static void make_block(uint32_t block[16], const uint32_t key[8], const uint32_t input[4],
                       bool added) {
    uint32_t x[16] = {0x61707865, key[0],   key[1],   key[2],    key[3],     0x3320646e,
                      input[0],   input[1], input[2], input[3],  0x79622d32, key[4],
                      key[5],     key[6],   key[7],   0x6b206574};
    uint32_t mask = added ? UINT32_MAX : 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < 16; i++) {
        block[i] = x[i] & mask;
    }
    for (int round = 0; round < 20; round += 2) {
        quarter_round(&x[0], &x[4], &x[8], &x[12]);
        quarter_round(&x[5], &x[9], &x[13], &x[1]);
        quarter_round(&x[10], &x[14], &x[2], &x[6]);
        quarter_round(&x[15], &x[3], &x[7], &x[11]);
        quarter_round(&x[0], &x[1], &x[2], &x[3]);
        quarter_round(&x[5], &x[6], &x[7], &x[4]);
        quarter_round(&x[10], &x[11], &x[8], &x[9]);
        quarter_round(&x[15], &x[12], &x[13], &x[14]);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < 16; i++) {
        block[i] += x[i];
    }
}

static void derive(uint32_t derived[8], const uint32_t key[8], const uint32_t input[4]) {
    uint32_t block[16];
    make_block(block, key, input, false);
    for (size_t i = 0; i < 4; i++) {
        derived[i] = block[5 * i];
        derived[4 + i] = block[6 + i];
    }
    tare_wipe(block, sizeof block);
}

static void stream_block(const tare_aead_job *job, uint64_t counter, uint32_t block[16]) {
    const uint32_t input[4] = {tare_load_le32(job->nonce + 16), tare_load_le32(job->nonce + 20),
                               (uint32_t)counter, (uint32_t)(counter >> 32)};
    make_block(block, job->state.chacha.key, input, true);
}

/* The first half of the first block keys Poly1305. */
static void begin(tare_aead_job *job) {
    uint32_t block[16];
    for (size_t i = 0; i < 4; i++) {
        block[i] = tare_load_le32(job->nonce + 4 * i);
    }
    derive(job->state.chacha.key, job->aead->key.words, block);
    stream_block(job, 0, block);
    tare_words_store_le((uint8_t *)(block + 8), block);
    tare_poly1305_start(&job->state.chacha.poly, (const uint8_t *)(block + 8));
    tare_wipe(block, sizeof block);
}

static void absorb(tare_aead_job *job, const uint8_t *data, size_t size) {
    tare_poly1305_add(&job->state.chacha.poly, tare_slice_of(data, size));
}

/* A piece of text starts on a multiple of 64 bytes, so in the middle of a block. */
static void crypt(tare_aead_job *job, size_t size) {
    const uint8_t *input = job->input.data + job->done;
    uint8_t *output = job->output + job->done;
    uint32_t block[16];
    uint64_t counter = job->done / 64;
    for (size_t skipped = 8; size; skipped = 0) {
        size_t count = tare_min(size, 64 - 4 * skipped);
        stream_block(job, counter++, block);
        tare_xor_words(output, input, block + skipped, count / 4);
        for (size_t i = count / 4 * 4; i < count; i++) {
            output[i] = (uint8_t)(input[i] ^ block[skipped + i / 4] >> i % 4 * 8);
        }
        input += count;
        output += count;
        size -= count;
    }
    tare_wipe(block, sizeof block);
}

static void end(tare_aead_job *job, uint8_t tag[16]) {
    tare_poly1305_finish(&job->state.chacha.poly, tag);
}

static tare_status step(tare_aead_job *job) {
    static const tare_stream_mode mode = {begin, absorb, crypt, end, UINT64_MAX};
    return job->associated.size ? TARE_ERROR_UNSUPPORTED : tare_stream_step(job, &mode, BUDGET);
}

static tare_status set_key(tare_aead *aead, const uint8_t *key) {
    tare_words_load_le(aead->key.words, key);
    return TARE_OK;
}

const tare_aead_algorithm tare_xsalsa20_poly1305 = {.name = "XSalsa20-Poly1305",
                                                    .kind = TARE_AEAD_XSALSA20_POLY1305,
                                                    .key_size = 32,
                                                    .nonce_size = TARE_BOX_NONCE_SIZE,
                                                    .tag_size = TARE_BOX_TAG_SIZE,
                                                    .context_size = sizeof(void *) + 32,
                                                    .set_key = set_key,
                                                    .step = step};

void tare_box_init_shared(tare_aead *box, const uint8_t shared[TARE_X25519_SIZE]) {
    box->algorithm = &tare_xsalsa20_poly1305;
    set_key(box, shared);
    derive(box->key.words, box->key.words, tare_words_zero);
}

tare_status tare_box_init(tare_aead *box, const uint8_t secret[TARE_X25519_SIZE],
                          const uint8_t peer_public_key[TARE_X25519_SIZE]) {
    uint8_t shared[TARE_X25519_SIZE];
    tare_status status = tare_x25519(shared, secret, peer_public_key);
    box->algorithm = NULL;
    if (!status) {
        tare_box_init_shared(box, shared);
    }
    tare_wipe(shared, sizeof shared);
    return status;
}

tare_status tare_box_seal(const tare_aead *box, const uint8_t nonce[TARE_BOX_NONCE_SIZE],
                          tare_slice plaintext, tare_span output) {
    if (output.size < TARE_BOX_TAG_SIZE || output.size - TARE_BOX_TAG_SIZE < plaintext.size) {
        return TARE_ERROR_SPACE;
    }
    return tare_aead_seal(box, nonce, tare_slice_of(NULL, 0), plaintext,
                          output.data + TARE_BOX_TAG_SIZE, output.data);
}

tare_status tare_box_open(const tare_aead *box, const uint8_t nonce[TARE_BOX_NONCE_SIZE],
                          tare_slice sealed, tare_span output) {
    tare_slice text = tare_slice_after(sealed, TARE_BOX_TAG_SIZE);
    if (sealed.size < TARE_BOX_TAG_SIZE) {
        return TARE_ERROR_TRUNCATED;
    }
    if (output.size < text.size) {
        return TARE_ERROR_SPACE;
    }
    return tare_aead_open(box, nonce, tare_slice_of(NULL, 0), text, output.data, sealed.data);
}
