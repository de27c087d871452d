/* What ECDSA's signing and verifying share. */
#ifndef TARE_CRYPTO_ECDSA_H
#define TARE_CRYPTO_ECDSA_H

#include "weierstrass.h"
#include <tare/signature.h>

/* The part of a job that turns the message into a number below the order. */
typedef struct tare_ecdsa_digest {
    tare_hash hash;
    tare_signed_message message;
} tare_ecdsa_digest;

tare_status tare_ecdsa_digest_start(tare_ecdsa_digest *digest, const tare_signed_message *message);

/* Returns TARE_AGAIN until it has written `number`. */
tare_status tare_ecdsa_digest_step(tare_ecdsa_digest *digest, uint32_t *number,
                                   const tare_modulus *order);

/* The `context` of the verifier is its tare_curve. */
tare_status tare_ecdsa_start_verify(const tare_verifier *verifier, void *workspace,
                                    tare_slice public_key, const tare_signed_message *message,
                                    tare_slice signature);

tare_status tare_ecdsa_key_init(tare_p256_key *key, const tare_curve *curve,
                                const uint8_t private_key[TARE_P256_PRIVATE_KEY_SIZE]);

#endif
