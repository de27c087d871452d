/* Any bytes as a file, a key, a chain, and their own anchors. */
#include "fuzzing.h"

#include <tare/x509_files.h>

static tare_status succeed(tare_job *job) {
    (void)job;
    return TARE_OK;
}

/* Every signature passes, so that the search goes deep. */
static tare_status accept_any(const tare_verifier *verifier, void *workspace, tare_slice public_key,
                              const tare_signed_message *message, tare_slice signature) {
    (void)verifier;
    (void)public_key;
    (void)message;
    (void)signature;
    ((tare_job *)workspace)->step = succeed;
    return TARE_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const tare_verifier curve = {"any", TARE_KEY_P256, 64, accept_any, NULL};
    static const tare_verifier rsa = {"any", TARE_KEY_RSA, 64, accept_any, NULL};
    static const tare_verifier *const verifiers[] = {&curve, &rsa, NULL};
    static _Alignas(8) uint8_t workspace[TARE_X509_WORKSPACE_SIZE];
    static tare_private_key key;
    tare_slice file = tare_slice_of(data, size);
    uint8_t *scratch = malloc(size + 1);
    tare_writer list = tare_writer_of(scratch, size);
    require(tare_certificates_load(&list, file) != TARE_ERROR_SPACE);
    require(tare_private_key_load(&key, file, tare_span_of(scratch, size)) != TARE_ERROR_SPACE);
    free(scratch);
    tare_x509_algorithms algorithms = {verifiers, tare_x509_all_algorithms.hashes};
    tare_trust trust = {.algorithms = &algorithms, .anchors = file, .ignore_dates = true};
    tare_certificate skipped;
    for (int i = 0; i < 2; i++) {
        require(tare_certificate_next(&trust.anchors, &skipped) != TARE_AGAIN);
    }
    tare_x509_question question = {file, size % 2 ? TARE_TEXT("a.site.test") : tare_text(NULL), 0,
                                   TARE_PURPOSE_SERVER};
    tare_job *job = tare_x509_start_check(workspace, &trust, &question);
    for (size_t steps = 0; tare_job_step(job) == TARE_AGAIN; steps++) {
        require(steps < (TARE_X509_ATTEMPTS + 1) * (size + 16));
    }
    return 0;
}
