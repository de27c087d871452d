/* FIPS 186-5 section 6.4.1 on P-256, with the nonce of RFC 6979 section 3.2. */
#include "ecdsa.h"

#include "../declassify.h"
#include <string.h>

#define WORDS 8
#define SIZE 32

/* The generator does one HMAC a slice, in this order. A nonce that is refused goes on to RETRY. */
enum { FIRST_KEY, FIRST_VALUE, SECOND_KEY, SECOND_VALUE, OUTPUT, RETRY };

typedef struct signing {
    tare_weierstrass point;
    const tare_p256_key *key;
    uint8_t *signature;
    unsigned stage, made;
    uint32_t number[WORDS], nonce[WORDS];
    /* The byte that tells the keys apart, the private key and the digest. */
    uint8_t seed[1 + 2 * SIZE];
    uint8_t hmac_key[TARE_HASH_MAX_SIZE], value[TARE_HASH_MAX_SIZE];
    uint8_t output[SIZE + TARE_HASH_MAX_SIZE];
    tare_ecdsa_digest digest;
} signing;

_Static_assert(sizeof(signing) <= TARE_P256_SIGN_WORKSPACE_SIZE, "the workspace is too small");

static tare_job_phase generate;

static tare_status answer(tare_job *job) {
    signing *work = (signing *)job;
    const tare_modulus *order = work->point.curve->order;
    uint32_t *r = work->point.sum.x, *s = work->point.sum.y;
    tare_words_load_be(s, work->key->private_key, WORDS);
    tare_residue_multiply(s, s, order->r_squared, order);
    tare_residue_multiply(s, s, r, order);
    tare_residue_add(s, s, work->number, order);
    tare_residue_divide(s, s, work->nonce, order);
    if (tare_reveal(tare_words_are_zero(r, WORDS) | tare_words_are_zero(s, WORDS))) {
        job->step = generate;
        return TARE_AGAIN;
    }
    tare_words_store_be(work->signature, r, WORDS);
    tare_words_store_be(work->signature + SIZE, s, WORDS);
    tare_declassify(work->signature, 2 * SIZE);
    return tare_job_end(job, sizeof *work, TARE_OK);
}

static tare_status commit(tare_job *job) {
    tare_weierstrass *point = (tare_weierstrass *)job;
    tare_residue_divide(point->sum.x, point->sum.x, point->sum.z, point->curve->prime);
    tare_residue_reduce(point->sum.x, point->curve->order);
    job->step = answer;
    return TARE_AGAIN;
}

static tare_status generate(tare_job *job) {
    static const uint8_t seed_sizes[] = {[FIRST_KEY] = 65, [SECOND_KEY] = 65, [RETRY] = 1};
    signing *work = (signing *)job;
    const tare_hash_algorithm *algorithm = work->digest.message.hash;
    unsigned stage = work->stage;
    tare_hmac hmac;
    work->seed[0] = stage == SECOND_KEY;
    tare_hmac_start(&hmac, algorithm, tare_slice_of(work->hmac_key, algorithm->size));
    tare_hmac_add(&hmac, tare_slice_of(work->value, algorithm->size));
    tare_hmac_add(&hmac, tare_slice_of(work->seed, seed_sizes[stage]));
    tare_status status = tare_hmac_finish(&hmac, seed_sizes[stage] ? work->hmac_key : work->value);
    if (status) {
        return tare_job_end(job, sizeof *work, status);
    }
    if (stage != OUTPUT) {
        work->stage = stage == RETRY ? SECOND_VALUE : stage + 1;
        work->made = 0;
        return TARE_AGAIN;
    }
    memcpy(work->output + work->made, work->value, algorithm->size);
    work->made += algorithm->size;
    if (work->made >= SIZE) {
        work->stage = RETRY;
        if (tare_weierstrass_scalar(work->nonce, work->output, work->point.curve->order)) {
            tare_weierstrass_start_base(&work->point, work->nonce, commit);
        }
    }
    return TARE_AGAIN;
}

static tare_status hash_message(tare_job *job) {
    signing *work = (signing *)job;
    tare_status status =
        tare_ecdsa_digest_step(&work->digest, work->number, work->point.curve->order);
    if (status) {
        return status == TARE_AGAIN ? status : tare_job_end(job, sizeof *work, status);
    }
    memcpy(work->seed + 1, work->key->private_key, SIZE);
    tare_words_store_be(work->seed + 1 + SIZE, work->number, WORDS);
    memset(work->hmac_key, 0, sizeof work->hmac_key);
    memset(work->value, 1, sizeof work->value);
    work->stage = FIRST_KEY;
    job->step = generate;
    return TARE_AGAIN;
}

static tare_status start(const tare_signing_key *key, void *workspace, tare_random *random,
                         const tare_signed_message *message, uint8_t *signature) {
    signing *work = workspace;
    (void)random;
    work->key = (const tare_p256_key *)key;
    work->signature = signature;
    tare_weierstrass_open(&work->point, work->key->curve);
    work->point.job.step = hash_message;
    return tare_ecdsa_digest_start(&work->digest, message);
}

static tare_status stop(tare_job *job) {
    (void)job;
    return TARE_OK;
}

tare_status tare_ecdsa_key_init(tare_p256_key *key, const tare_curve *curve,
                                const uint8_t private_key[TARE_P256_PRIVATE_KEY_SIZE]) {
    tare_weierstrass point;
    tare_status status = TARE_ERROR_PRIVATE_KEY;
    tare_weierstrass_open(&point, curve);
    if (tare_weierstrass_scalar(point.entry.z, private_key, curve->order)) {
        tare_weierstrass_start_base(&point, point.entry.z, stop);
        status = tare_job_finish(&point.job);
        memmove(key->private_key, private_key, SIZE);
        tare_weierstrass_encode(&point, key->public_key);
        key->curve = curve;
        key->key = (tare_signing_key){
            TARE_KEY_P256, TARE_P256_SIGNATURE_SIZE, TARE_P256_SIGN_WORKSPACE_SIZE,
            tare_slice_of(key->public_key, sizeof key->public_key), start};
    }
    return tare_job_end(&point.job, sizeof point, status);
}

tare_status tare_p256_generate(tare_random *random,
                               uint8_t private_key[TARE_P256_PRIVATE_KEY_SIZE]) {
    uint32_t scalar[WORDS];
    tare_status status = tare_weierstrass_draw(scalar, private_key, &tare_p256_order, random);
    tare_wipe(scalar, sizeof scalar);
    return status;
}
