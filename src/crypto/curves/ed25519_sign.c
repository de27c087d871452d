/* RFC 8032 sections 5.1.5 and 5.1.6. */
#include "curve25519.h"

#include <string.h>
#include <tare/signature.h>

typedef struct signing {
    tare_edwards point;
    const tare_ed25519_key *key;
    tare_slice message, rest;
    uint8_t *signature;
    uint32_t nonce[8];
    uint8_t commitment[32];
    tare_hash hash;
} signing;

_Static_assert(sizeof(signing) <= TARE_ED25519_SIGN_WORKSPACE_SIZE, "the workspace is too small");

static tare_status answer(tare_job *job) {
    signing *work = (signing *)job;
    const tare_modulus *order = &tare_25519_order;
    uint32_t *s = work->point.x, *secret = work->point.y;
    if (!tare_job_hash(&work->hash, &work->rest)) {
        return TARE_AGAIN;
    }
    tare_status status = tare_ed25519_finish_hash(&work->hash, s);
    tare_words_load_le(secret, work->key->expanded);
    tare_residue_multiply(s, secret, s, order);
    tare_residue_add(s, s, work->nonce, order);
    if (!status) {
        memcpy(work->signature, work->commitment, 32);
        tare_words_store_le(work->signature + 32, s);
    }
    return tare_job_end(job, sizeof *work, status);
}

static tare_status commit(tare_job *job) {
    signing *work = (signing *)job;
    tare_edwards_encode(&work->point, work->commitment);
    tare_hash_start(&work->hash, &tare_sha512);
    tare_hash_add(&work->hash, tare_slice_of(work->commitment, 32));
    tare_hash_add(&work->hash, work->key->key.public_key);
    work->rest = work->message;
    job->step = answer;
    return TARE_AGAIN;
}

static tare_status derive_nonce(tare_job *job) {
    signing *work = (signing *)job;
    if (tare_job_hash(&work->hash, &work->rest)) {
        tare_status status = tare_ed25519_finish_hash(&work->hash, work->nonce);
        if (status) {
            return tare_job_end(job, sizeof *work, status);
        }
        tare_edwards_start_base(&work->point, work->nonce, commit);
    }
    return TARE_AGAIN;
}

static tare_status start(const tare_signing_key *key, void *workspace, tare_random *random,
                         const tare_signed_message *message, uint8_t *signature) {
    signing *work = workspace;
    (void)random;
    if (message->is_digest) {
        return TARE_ERROR_UNSUPPORTED;
    }
    work->key = (const tare_ed25519_key *)key;
    work->point.field = work->key->kernel;
    work->message = work->rest = message->bytes;
    work->signature = signature;
    tare_hash_start(&work->hash, &tare_sha512);
    tare_hash_add(&work->hash, tare_slice_of(work->key->expanded + 32, 32));
    work->point.job.step = derive_nonce;
    return TARE_OK;
}

static tare_status stop(tare_job *job) {
    (void)job;
    return TARE_OK;
}

void tare_ed25519_key_init(tare_ed25519_key *key, const uint8_t seed[TARE_ED25519_SEED_SIZE]) {
    tare_edwards point = {.field = tare_field25519_fastest()};
    uint32_t *secret = point.entry[0];
    /* The library's own hash cannot fail, and neither can the comb. */
    (void)!tare_hash_compute(&tare_sha512, tare_slice_of(seed, 32), key->expanded);
    tare_words_load_le(secret, key->expanded);
    tare_25519_clamp(secret);
    tare_edwards_start_base(&point, secret, stop);
    /* Kept times R, which the Montgomery product in `answer` takes off. */
    tare_residue_multiply(secret, secret, tare_25519_order.r_squared, &tare_25519_order);
    tare_words_store_le(key->expanded, secret);
    (void)!tare_job_finish(&point.job);
    tare_edwards_encode(&point, key->public_key);
    key->kernel = point.field;
    key->key = (tare_signing_key){TARE_KEY_ED25519, TARE_ED25519_SIGNATURE_SIZE,
                                  TARE_ED25519_SIGN_WORKSPACE_SIZE,
                                  tare_slice_of(key->public_key, sizeof key->public_key), start};
    tare_job_end(&point.job, sizeof point, TARE_OK);
}
