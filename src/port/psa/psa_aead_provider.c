#include "psa_glue.h"

#ifdef PSA_IS_PRESENT

typedef struct cipher {
    psa_key_type_t type;
    psa_algorithm_t algorithm;
} cipher;

static psa_algorithm_t algorithm_of(const tare_aead *aead) {
    const cipher *chosen = aead->algorithm->context;
    return PSA_ALG_AEAD_WITH_SHORTENED_TAG(chosen->algorithm, (unsigned)aead->algorithm->tag_size);
}

static tare_status set_key(tare_aead *aead, const uint8_t *key) {
    const cipher *chosen = aead->algorithm->context;
    psa_key_attributes_t attributes = volatile_key(
        chosen->type, PSA_KEY_USAGE_ENCRYPT | PSA_KEY_USAGE_DECRYPT, algorithm_of(aead));
    psa_key_id_t identifier = PSA_KEY_ID_NULL;
    psa_status_t status = psa_import_key(&attributes, key, aead->algorithm->key_size, &identifier);
    aead->key.words[0] = identifier;
    return status_from_psa(status, TARE_ERROR_ARGUMENT);
}

static void release(tare_aead *aead) {
    psa_destroy_key(aead->key.words[0]);
}

/* The one-call functions want the tag next to the text, and a job has it anywhere. */
static psa_status_t run(const tare_aead_job *job, psa_aead_operation_t *operation) {
    const tare_aead_algorithm *algorithm = job->aead->algorithm;
    size_t size = job->input.size, written = 0, last = 0, tag_size = 0;
    psa_status_t status = (job->tag ? psa_aead_encrypt_setup : psa_aead_decrypt_setup)(
        operation, job->aead->key.words[0], algorithm_of(job->aead));
    if (!status) {
        status = psa_aead_set_lengths(operation, job->associated.size, size);
    }
    if (!status) {
        status = psa_aead_set_nonce(operation, job->nonce, algorithm->nonce_size);
    }
    if (!status && job->associated.size) {
        status = psa_aead_update_ad(operation, job->associated.data, job->associated.size);
    }
    if (!status && size) {
        status = psa_aead_update(operation, job->input.data, size, job->output, size, &written);
    }
    if (status) {
        return status;
    }
    uint8_t *rest = written < size ? job->output + written : NULL;
    return job->tag ? psa_aead_finish(operation, rest, size - written, &last, job->tag,
                                      algorithm->tag_size, &tag_size)
                    : psa_aead_verify(operation, rest, size - written, &last, job->expected_tag,
                                      algorithm->tag_size);
}

static tare_status step(tare_aead_job *job) {
    psa_aead_operation_t operation = psa_aead_operation_init();
    psa_status_t status = run(job, &operation);
    psa_aead_abort(&operation);
    if (status) {
        tare_wipe(job->output, job->input.size);
    }
    return status_from_psa(status, status == PSA_ERROR_INVALID_ARGUMENT
                                       ? TARE_ERROR_RANGE
                                       : TARE_ERROR_AUTHENTICATION);
}

static const cipher gcm = {PSA_KEY_TYPE_AES, PSA_ALG_GCM};
static const cipher ccm = {PSA_KEY_TYPE_AES, PSA_ALG_CCM};
static const cipher chacha = {PSA_KEY_TYPE_CHACHA20, PSA_ALG_CHACHA20_POLY1305};

#define PROVIDER(name, kind, key_size, tag_size, cipher)                                         \
    {                                                                                            \
        name " (PSA)", kind, key_size, 12, tag_size, sizeof(void *) + 4, set_key, step, release, \
            &(cipher)                                                                            \
    }

const tare_aead_algorithm tare_psa_aes128_gcm =
    PROVIDER("AES-128-GCM", TARE_AEAD_AES_GCM, 16, 16, gcm);
const tare_aead_algorithm tare_psa_aes256_gcm =
    PROVIDER("AES-256-GCM", TARE_AEAD_AES_GCM, 32, 16, gcm);
const tare_aead_algorithm tare_psa_aes128_ccm =
    PROVIDER("AES-128-CCM", TARE_AEAD_AES_CCM, 16, 16, ccm);
const tare_aead_algorithm tare_psa_aes128_ccm8 =
    PROVIDER("AES-128-CCM-8", TARE_AEAD_AES_CCM, 16, 8, ccm);
const tare_aead_algorithm tare_psa_chacha20_poly1305 =
    PROVIDER("ChaCha20-Poly1305", TARE_AEAD_CHACHA20_POLY1305, 32, 16, chacha);

#endif
