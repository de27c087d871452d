/* The first byte says what the rest is: a private key, a public key, a signature or a ciphertext.
 */
#include "fuzzing.h"

#include "../../bench/cases/known_value.h"
#include "../../bench/cases/sample_rsa_key.h"
#include <tare/rsa.h>

static uint64_t workspace[TARE_RSA_PRIVATE_WORKSPACE_SIZE(4096) / 8];
static uint8_t output[TARE_RSA_MAX_SIZE];
static tare_random source = {counting_fill};
static tare_rsa_key sample, key;

/* Whatever a key that is accepted signs, its public half verifies. */
static void try_private_key(tare_slice der, const tare_signed_message *message) {
    if (!tare_rsa_key_init(&key, der) &&
        !tare_sign(&key.key, workspace, &source, message, output)) {
        require(!tare_verify(&tare_rsa_verifier, workspace, key.key.public_key, message,
                             tare_slice_of(output, key.key.signature_size)));
    }
}

static void try_public_key(tare_slice der, const tare_rsa_oaep *oaep,
                           const tare_signed_message *message) {
    tare_span span = tare_span_of(output, sizeof output);
    if (!tare_rsa_start_encrypt(workspace, &source, NULL, der, oaep, message->bytes, &span)) {
        require(!tare_job_finish((tare_job *)workspace));
        require(tare_verify(&tare_rsa_verifier, workspace, der, message,
                            tare_slice_of(output, span.size)) == TARE_ERROR_SIGNATURE);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tare_slice input = tare_slice_after(tare_slice_of(data, size), 1);
    unsigned choice = size ? data[0] : 0;
    tare_rsa_oaep oaep = {choice & 4 ? &tare_sha512 : &tare_sha256, {0}};
    tare_signed_message message = {oaep.hash, TARE_TEXT("message"), false, choice & 8};
    tare_span span = tare_span_of(output, sizeof output);
    require(sample.words ||
            !tare_rsa_key_init(&sample, tare_slice_of(sample_rsa_key, sizeof sample_rsa_key)));
    if (choice % 4 == 0) {
        try_private_key(input, &message);
    } else if (choice % 4 == 1) {
        try_public_key(input, &oaep, &message);
    } else if (choice % 4 == 2) {
        require(tare_verify(&tare_rsa_verifier, workspace, sample.key.public_key, &message,
                            input) == TARE_ERROR_SIGNATURE);
    } else {
        tare_status status =
            tare_rsa_start_decrypt(workspace, &source, &sample, &oaep, input, &span);
        require((status ? status : tare_job_finish((tare_job *)workspace)) ==
                TARE_ERROR_DECRYPTION);
    }
    return 0;
}
