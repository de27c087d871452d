#include <tare/rsa.h>
#include <tare/x509.h>

static const tare_verifier *const verifiers[] = {&tare_p256_verifier, &tare_ed25519_verifier,
                                                 &tare_p384_verifier, &tare_rsa_verifier, NULL};
static const tare_hash_algorithm *const hashes[] = {&tare_sha256, &tare_sha384, &tare_sha512, NULL};

const tare_x509_algorithms tare_x509_all_algorithms = {verifiers, hashes};
