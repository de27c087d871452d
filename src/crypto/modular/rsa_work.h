/* What the RSA jobs share. */
#ifndef TARE_CRYPTO_RSA_WORK_H
#define TARE_CRYPTO_RSA_WORK_H

#include "../../codec/der.h"
#include "engine.h"
#include <tare/rsa.h>

typedef struct tare_rsa_public {
    tare_slice modulus; /* Without a leading zero. */
    uint32_t exponent[2];
    size_t bits;
} tare_rsa_public;

TARE_MUST_USE tare_status tare_rsa_parse_public(tare_rsa_public *key, tare_slice der);

typedef struct tare_rsa_work {
    tare_engine engine;
    tare_engine_stage *then; /* Where the subroutine under way returns to. */
    tare_rsa_public public_key;
    const tare_rsa_key *key;
    tare_random *random;
    const tare_hash_algorithm *algorithm;
    tare_slice message, input; /* What is hashed, and the signature or text given. */
    tare_span *result;
    uint8_t *signature;
    uint8_t *encoded; /* As long as the modulus. The RSA operation replaces it in place. */
    tare_span masked;
    uint32_t exponent_less_one[2];
    uint8_t counter, prime;
    bool pss;
    tare_hash hash;
    uint8_t digest[TARE_HASH_MAX_SIZE];
    uint32_t numbers[];
} tare_rsa_work;

/* These begin a job, which has no stage yet. */
TARE_MUST_USE tare_status tare_rsa_begin_public(void *workspace,
                                                const tare_modular_multiplier *multiplier,
                                                tare_slice public_key);
TARE_MUST_USE tare_status tare_rsa_begin_private(void *workspace, const tare_rsa_key *key,
                                                 tare_random *random);

/* Whether `bytes` is as long as the modulus and below it. */
bool tare_rsa_in_range(const tare_rsa_work *work, tare_slice bytes);

/* The subroutines. Each is what a stage returns, and goes on to `then`. */
tare_status tare_rsa_apply_public(tare_rsa_work *work, tare_engine_stage *then);
tare_status tare_rsa_apply_private(tare_rsa_work *work, tare_engine_stage *then);
/* Hashes `message` into `digest`. */
tare_status tare_rsa_hash(tare_rsa_work *work, tare_engine_stage *then);
/* Adds MGF1 of `seed` to `target` (RFC 8017 appendix B.2.1). It overwrites `message`. */
tare_status tare_rsa_mask(tare_rsa_work *work, tare_slice seed, tare_span target,
                          tare_engine_stage *then);

tare_status tare_rsa_start_sign(const tare_signing_key *key, void *workspace, tare_random *random,
                                const tare_signed_message *message, uint8_t *signature);

#endif
