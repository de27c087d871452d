/* RSASSA-PKCS1-v1_5 and RSASSA-PSS (RFC 8017 sections 8 and 9). */
#include "../entropy.h"
#include "rsa_work.h"
#include <string.h>

/* Section 9.2. The modulus has room for any digest. */
static void encode_pkcs1(const tare_rsa_work *work, uint8_t *encoded) {
    const tare_hash_algorithm *hash = work->algorithm;
    size_t size = work->public_key.modulus.size;
    size_t info_size = 10 + hash->oid.size + hash->size;
    memset(encoded, 0xff, size);
    encoded[0] = 0;
    encoded[1] = 1;
    encoded[size - info_size - 1] = 0;
    tare_writer writer = tare_writer_of(encoded + size - info_size, info_size);
    size_t info = tare_der_open(&writer, TARE_DER_SEQUENCE);
    size_t algorithm = tare_der_open(&writer, TARE_DER_SEQUENCE);
    tare_der_write(&writer, TARE_DER_OID, hash->oid);
    tare_der_write(&writer, TARE_DER_NULL, TARE_TEXT(""));
    tare_der_close(&writer, algorithm);
    tare_der_write(&writer, TARE_DER_OCTET_STRING, tare_slice_of(work->digest, hash->size));
    tare_der_close(&writer, info);
}

/* The parts of section 9.1's encoding, which has one bit fewer than the modulus. */
typedef struct pss_layout {
    tare_span block; /* Zeros, a one, and the salt. */
    uint8_t *salt, *hash;
    uint8_t top_mask; /* The bits of the block's first byte that count. */
} pss_layout;

static pss_layout layout_of(const tare_rsa_work *work) {
    size_t digest = work->algorithm->size;
    size_t bits = work->public_key.bits - 1;
    uint8_t *hash = work->encoded + work->public_key.modulus.size - 1 - digest;
    size_t block = (bits + 7) / 8 - 1 - digest;
    return (pss_layout){{hash - block, block}, hash - digest, hash, (uint8_t)(0xffU >> -bits % 8)};
}

static tare_status hash_salted(tare_rsa_work *work, uint8_t *result) {
    size_t size = work->algorithm->size;
    tare_hash_start(&work->hash, work->algorithm);
    tare_hash_add(&work->hash, TARE_TEXT("\0\0\0\0\0\0\0\0"));
    tare_hash_add(&work->hash, tare_slice_of(work->digest, size));
    tare_hash_add(&work->hash, tare_slice_of(layout_of(work).salt, size));
    return tare_hash_finish(&work->hash, result);
}

static tare_status mask_block(tare_rsa_work *work, tare_engine_stage *then) {
    pss_layout layout = layout_of(work);
    return tare_rsa_mask(work, tare_slice_of(layout.hash, work->algorithm->size), layout.block,
                         then);
}

/* Goes on to `then` once `digest` is set. */
static tare_status take_message(tare_rsa_work *work, const tare_signed_message *message,
                                tare_engine_stage *then) {
    if (!message->hash || (message->is_digest && message->bytes.size != message->hash->size)) {
        return TARE_ERROR_ARGUMENT;
    }
    if (!message->pss && !message->hash->oid.size) {
        return TARE_ERROR_UNSUPPORTED;
    }
    work->algorithm = message->hash;
    work->pss = message->pss;
    work->message = message->bytes;
    if (message->is_digest) {
        memcpy(work->digest, message->bytes.data, message->bytes.size);
        tare_engine_then(&work->engine, then);
    } else {
        tare_rsa_hash(work, then);
    }
    return TARE_OK;
}

static tare_status check_pss(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    pss_layout layout = layout_of(work);
    unsigned wrong = 0;
    layout.block.data[0] &= layout.top_mask;
    for (const uint8_t *p = work->encoded; p < layout.salt; p++) {
        wrong |= *p ^ (p + 1 == layout.salt);
    }
    tare_status status = hash_salted(work, work->digest);
    if (!status && (wrong || memcmp(work->digest, layout.hash, work->algorithm->size) != 0)) {
        return TARE_ERROR_SIGNATURE;
    }
    return status;
}

static tare_status check_encoding(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    size_t size = work->public_key.modulus.size;
    if (work->pss) {
        pss_layout layout = layout_of(work);
        if (work->encoded[size - 1] != 0xbc || layout.block.data[0] > layout.top_mask) {
            return TARE_ERROR_SIGNATURE;
        }
        return mask_block(work, check_pss);
    }
    /* Comparing whole encodings leaves no parser to fool. The numbers are free by now. */
    uint8_t *expected = (uint8_t *)work->numbers;
    encode_pkcs1(work, expected);
    return memcmp(expected, work->encoded, size) == 0 ? TARE_OK : TARE_ERROR_SIGNATURE;
}

static tare_status open_signature(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    memcpy(work->encoded, work->input.data, work->input.size);
    return tare_rsa_apply_public(work, check_encoding);
}

static tare_status start_verify(const tare_verifier *verifier, void *workspace,
                                tare_slice public_key, const tare_signed_message *message,
                                tare_slice signature) {
    tare_rsa_work *work = workspace;
    tare_status status = tare_rsa_begin_public(workspace, verifier->context, public_key);
    if (status) {
        return status;
    }
    work->input = signature;
    return tare_rsa_in_range(work, signature) ? take_message(work, message, open_signature)
                                              : TARE_ERROR_SIGNATURE;
}

const tare_verifier tare_rsa_verifier = {"RSA", TARE_KEY_RSA, TARE_RSA_PUBLIC_WORKSPACE_SIZE,
                                         start_verify, NULL};

static tare_status release_signature(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    memcpy(work->signature, work->encoded, work->public_key.modulus.size);
    return TARE_OK;
}

static tare_status finish_pss(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    pss_layout layout = layout_of(work);
    layout.block.data[0] &= layout.top_mask;
    return tare_rsa_apply_private(work, release_signature);
}

static tare_status encode(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    if (!work->pss) {
        encode_pkcs1(work, work->encoded);
        return tare_rsa_apply_private(work, release_signature);
    }
    pss_layout layout = layout_of(work);
    if (tare_draw_secret(work->random, layout.salt, work->algorithm->size)) {
        return TARE_ERROR_ENTROPY;
    }
    layout.salt[-1] = 1;
    layout.hash[work->algorithm->size] = 0xbc;
    tare_status status = hash_salted(work, layout.hash);
    return status ? status : mask_block(work, finish_pss);
}

tare_status tare_rsa_start_sign(const tare_signing_key *key, void *workspace, tare_random *random,
                                const tare_signed_message *message, uint8_t *signature) {
    tare_rsa_work *work = workspace;
    tare_status status = tare_rsa_begin_private(workspace, (const tare_rsa_key *)key, random);
    if (status) {
        return status;
    }
    work->signature = signature;
    return take_message(work, message, encode);
}
