#include <string.h>
#include <tare/aead.h>

tare_status tare_aead_init(tare_aead *aead, const tare_aead_algorithm *algorithm, tare_slice key) {
    aead->algorithm = algorithm;
    tare_status status =
        key.size == algorithm->key_size ? algorithm->set_key(aead, key.data) : TARE_ERROR_KEY_SIZE;
    if (status) {
        aead->algorithm = NULL;
    }
    return status;
}

void tare_aead_discard(tare_aead *aead) {
    const tare_aead_algorithm *algorithm = aead->algorithm;
    if (algorithm) {
        if (algorithm->release) {
            algorithm->release(aead);
        }
        tare_wipe(aead, algorithm->context_size);
    }
}

static tare_status step(tare_job *base) {
    tare_aead_job *job = (tare_aead_job *)base;
    if (!job->aead) {
        return TARE_ERROR_STATE;
    }
    const tare_aead_algorithm *algorithm = job->aead->algorithm;
    tare_status status = algorithm ? algorithm->step(job) : TARE_ERROR_STATE;
    /* The key was discarded midway, and CCM has written plaintext that no tag vouches for. */
    if (!algorithm && job->phase && job->expected_tag) {
        tare_wipe(job->output, job->input.size);
    }
    if (status != TARE_AGAIN) {
        job->aead = NULL;
        tare_wipe(&job->state, sizeof job->state);
    }
    return status;
}

void tare_aead_start_seal(tare_aead_job *job, const tare_aead *aead, const uint8_t *nonce,
                          tare_slice associated, tare_slice plaintext, uint8_t *output,
                          uint8_t *tag) {
    job->job.step = step;
    job->aead = aead;
    job->associated = associated;
    job->input = plaintext;
    job->output = output;
    job->tag = tag;
    job->expected_tag = NULL;
    job->whole = false;
    job->phase = 0;
    job->done = 0;
    if (aead->algorithm) {
        memcpy(job->nonce, nonce, aead->algorithm->nonce_size);
    }
}

void tare_aead_start_open(tare_aead_job *job, const tare_aead *aead, const uint8_t *nonce,
                          tare_slice associated, tare_slice ciphertext, uint8_t *output,
                          const uint8_t *tag) {
    tare_aead_start_seal(job, aead, nonce, associated, ciphertext, output, NULL);
    job->expected_tag = tag;
}

tare_status tare_aead_seal(const tare_aead *aead, const uint8_t *nonce, tare_slice associated,
                           tare_slice plaintext, uint8_t *output, uint8_t *tag) {
    tare_aead_job job;
    tare_aead_start_seal(&job, aead, nonce, associated, plaintext, output, tag);
    job.whole = true;
    return tare_job_finish(&job.job);
}

tare_status tare_aead_open(const tare_aead *aead, const uint8_t *nonce, tare_slice associated,
                           tare_slice ciphertext, uint8_t *output, const uint8_t *tag) {
    tare_aead_job job;
    tare_aead_start_open(&job, aead, nonce, associated, ciphertext, output, tag);
    job.whole = true;
    return tare_job_finish(&job.job);
}
