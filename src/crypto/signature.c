#include <tare/signature.h>

tare_status tare_verify(const tare_verifier *verifier, void *workspace, tare_slice public_key,
                        const tare_signed_message *message, tare_slice signature) {
    tare_status status = verifier->start(verifier, workspace, public_key, message, signature);
    return status ? status : tare_job_finish(workspace);
}

tare_status tare_sign(const tare_signing_key *key, void *workspace, tare_random *random,
                      const tare_signed_message *message, uint8_t *signature) {
    tare_status status = key->start(key, workspace, random, message, signature);
    return status ? status : tare_job_finish(workspace);
}
