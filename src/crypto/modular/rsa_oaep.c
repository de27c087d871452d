/* RSAES-OAEP (RFC 8017 section 7.1). The encoding is a zero, a seed, and a block that holds the
 * label's hash, zeros, a one and the plaintext. */
#include "../../core/compiler.h"
#include "../declassify.h"
#include "../entropy.h"
#include "rsa_work.h"
#include <string.h>

static tare_span seed_of(const tare_rsa_work *work) {
    return tare_span_of(work->encoded + 1, work->algorithm->size);
}

static tare_span block_of(const tare_rsa_work *work) {
    size_t start = 1U + work->algorithm->size;
    return tare_span_of(work->encoded + start, work->public_key.modulus.size - start);
}

static size_t longest_plaintext(const tare_rsa_work *work) {
    return block_of(work).size - work->algorithm->size - 1;
}

static tare_status mask(tare_rsa_work *work, tare_span by, tare_span target,
                        tare_engine_stage *then) {
    return tare_rsa_mask(work, tare_slice_of(by.data, by.size), target, then);
}

static void hash_label(tare_rsa_work *work, const tare_rsa_oaep *oaep, tare_engine_stage *then) {
    work->algorithm = oaep->hash;
    work->message = oaep->label;
    tare_rsa_hash(work, then);
}

/* Hands over the last `size` bytes of the encoding. */
static tare_status release(tare_rsa_work *work, size_t size) {
    memcpy(work->result->data, work->encoded + work->public_key.modulus.size - size, size);
    work->result->size = size;
    return TARE_OK;
}

static tare_status release_ciphertext(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    return release(work, work->public_key.modulus.size);
}

static tare_status encrypt(tare_engine *engine) {
    return tare_rsa_apply_public((tare_rsa_work *)engine, release_ciphertext);
}

static tare_status mask_seed(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    return mask(work, block_of(work), seed_of(work), encrypt);
}

static tare_status encode(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    tare_span seed = seed_of(work), block = block_of(work);
    if (tare_draw_secret(work->random, seed.data, seed.size)) {
        return TARE_ERROR_ENTROPY;
    }
    uint8_t *text = block.data + block.size - work->input.size;
    memcpy(block.data, work->digest, seed.size);
    text[-1] = 1;
    if (work->input.size) {
        memcpy(text, work->input.data, work->input.size);
    }
    return mask(work, seed, block, mask_seed);
}

tare_status tare_rsa_start_encrypt(void *workspace, tare_random *random,
                                   const tare_modular_multiplier *multiplier, tare_slice public_key,
                                   const tare_rsa_oaep *oaep, tare_slice plaintext,
                                   tare_span *ciphertext) {
    tare_rsa_work *work = workspace;
    tare_status status =
        oaep->hash ? tare_rsa_begin_public(workspace, multiplier, public_key) : TARE_ERROR_ARGUMENT;
    if (status) {
        return status;
    }
    work->random = random;
    work->input = plaintext;
    work->result = ciphertext;
    hash_label(work, oaep, encode);
    if (plaintext.size > longest_plaintext(work)) {
        status = TARE_ERROR_RANGE;
    } else if (ciphertext->size < work->public_key.modulus.size) {
        status = TARE_ERROR_SPACE;
    }
    return tare_engine_started(work, status);
}

/* All ones if the byte is zero. */
static uint32_t zero_mask(uint32_t byte) {
    return tare_barrier32(0 - ((byte - 1) >> 31));
}

/* Which check failed must not show, or the ciphertext can be decrypted by asking (Manger, 2001). */
static tare_status decode(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    tare_span block = block_of(work);
    uint32_t wrong = work->encoded[0] |
                     (uint32_t)!tare_secret_equal(block.data, work->digest, work->algorithm->size);
    uint32_t searching = UINT32_MAX, size = 0;
    for (size_t i = work->algorithm->size; i < block.size; i++) {
        uint32_t zero = zero_mask(block.data[i]);
        size += ~searching & 1;
        wrong |= searching & ~zero & (block.data[i] ^ 1U);
        searching &= zero;
    }
    if (tare_reveal((wrong | searching) != 0)) {
        return TARE_ERROR_DECRYPTION;
    }
    tare_declassify(&size, sizeof size);
    return release(work, size);
}

static tare_status unmask_block(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    return mask(work, seed_of(work), block_of(work), decode);
}

static tare_status unmask_seed(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    return mask(work, block_of(work), seed_of(work), unmask_block);
}

static tare_status decrypt(tare_engine *engine) {
    return tare_rsa_apply_private((tare_rsa_work *)engine, unmask_seed);
}

tare_status tare_rsa_start_decrypt(void *workspace, tare_random *random, const tare_rsa_key *key,
                                   const tare_rsa_oaep *oaep, tare_slice ciphertext,
                                   tare_span *plaintext) {
    tare_rsa_work *work = workspace;
    tare_status status =
        oaep->hash ? tare_rsa_begin_private(workspace, key, random) : TARE_ERROR_ARGUMENT;
    if (status) {
        return status;
    }
    if (!tare_rsa_in_range(work, ciphertext)) {
        return TARE_ERROR_DECRYPTION;
    }
    memcpy(work->encoded, ciphertext.data, ciphertext.size);
    work->result = plaintext;
    hash_label(work, oaep, decrypt);
    return tare_engine_started(work, plaintext->size < longest_plaintext(work) ? TARE_ERROR_SPACE
                                                                               : TARE_OK);
}
