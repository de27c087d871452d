/** @file
 * Providers that hand whole operations to the PSA Crypto API, which is how vendors expose their
 * accelerators and secure elements. Name one of these wherever a descriptor or a key is asked for.
 *
 * They are built when `<psa/crypto.h>` is on the library's include path. The application calls
 * `psa_crypto_init` first. A PSA call does not yield, so it takes one slice of a job however long
 * it is, and PSA may allocate. It draws its own entropy: a `tare_random` given here is not used.
 *
 * PSA's refusals become `TARE_ERROR_DENIED` (the key's policy), `TARE_ERROR_UNSUPPORTED`,
 * `TARE_ERROR_EXHAUSTED`, `TARE_ERROR_ENTROPY`, `TARE_ERROR_NOT_FOUND` (no such key), the
 * operation's own errors, or `TARE_ERROR_PROVIDER`.
 * @ingroup port
 */
#ifndef TARE_PSA_H
#define TARE_PSA_H

#include <tare/aead.h>
#include <tare/key_exchange.h>
#include <tare/signature.h>

TARE_BEGIN_DECLARATIONS

/** A `tare_hash` is copied by assignment and has room for about 190 bytes. So this needs a PSA
 * whose SHA-256 state is plain data of that size, as Mbed TLS has; a larger one fails in `finish`.
 */
extern const tare_hash_algorithm tare_psa_sha256;

/** Each key takes a slot in PSA until `tare_aead_discard`. They need multi-part AEAD. */
extern const tare_aead_algorithm tare_psa_aes128_gcm;
extern const tare_aead_algorithm tare_psa_aes256_gcm;
extern const tare_aead_algorithm tare_psa_aes128_ccm;
extern const tare_aead_algorithm tare_psa_aes128_ccm8;
extern const tare_aead_algorithm tare_psa_chacha20_poly1305;

/** The secret is a `psa_key_id_t`, whose key lasts until `tare_key_exchange_discard`. To finish
 * with a stored key, pass the address of its identifier, and do not discard it. */
#define TARE_PSA_SECRET_SIZE 4
#define TARE_PSA_WORKSPACE_SIZE 384
extern const tare_key_exchange tare_psa_x25519_exchange;
extern const tare_key_exchange tare_psa_p256_exchange;
extern const tare_key_exchange tare_psa_p384_exchange;

/** The message is hashed in slices, by its own `hash`: SHA-1, SHA-256, SHA-384 or SHA-512. */
extern const tare_verifier tare_psa_p256_verifier;
extern const tare_verifier tare_psa_p384_verifier;
extern const tare_verifier tare_psa_rsa_verifier;

/** A key that stays inside PSA. */
typedef struct tare_psa_key {
    tare_signing_key key;
    /** @privatesection */
    uint32_t identifier;
    bool deterministic;
} tare_psa_key;

/** Takes a P-256, P-384 or RSA key pair that may sign hashes; it need not be exportable, and stays
 * the application's to destroy. `public_key` must outlive `key`, and needs 65 or 97 bytes, or for
 * RSA the size of the modulus and 16 more; less gives `TARE_ERROR_SPACE`. */
TARE_MUST_USE tare_status tare_psa_key_init(tare_psa_key *key, uint32_t identifier,
                                            tare_span public_key);

TARE_END_DECLARATIONS
#endif
