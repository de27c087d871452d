/** @file
 * Signing and verifying, in the one shape that fits Ed25519, ECDSA and RSA.
 *
 * A verifier is a constant descriptor and a signing key is an object, so a program links only the
 * algorithms, and the halves of them, that it names. A provider is just another verifier or key:
 * it may fail, and its private key need not be in memory.
 *
 * Kind | Public key | Signature
 * ---- | ---------- | ---------
 * Ed25519 | 32 bytes | 64 bytes
 * P-256, P-384 | An uncompressed point | r then s, big-endian and of fixed width; not DER
 * RSA | A DER `RSAPublicKey` | As long as the modulus
 *
 * Each operation is a job. `workspace` is `workspace_size` bytes, aligned to 8, and begins with
 * the `tare_job`: once `start` has returned `TARE_OK`, step `(tare_job *)workspace`. The
 * `tare_signed_message` is copied; the workspace, the key and all bytes stay in place until the
 * job ends. A job that ends wipes its secrets; to abandon one, call `tare_wipe` on the workspace.
 * @ingroup crypto
 */
#ifndef TARE_SIGNATURE_H
#define TARE_SIGNATURE_H

#include <tare/hash.h>
#include <tare/job.h>
#include <tare/random.h>

TARE_BEGIN_DECLARATIONS

/** The kinds of key. */
enum { TARE_KEY_ED25519 = 1, TARE_KEY_P256 = 2, TARE_KEY_P384 = 3, TARE_KEY_RSA = 4 };

/** What a signature covers, and how. */
typedef struct tare_signed_message {
    const tare_hash_algorithm *hash; /**< Ed25519 has its own, and ignores this. */
    tare_slice bytes;
    bool is_digest; /**< `bytes` is already the output of `hash`. Ed25519 refuses this. */
    bool pss;       /**< RSA alone: PSS with a salt as long as the digest, not PKCS #1 v1.5. */
} tare_signed_message;

typedef struct tare_verifier tare_verifier;

struct tare_verifier {
    const char *name;
    uint8_t kind;
    uint32_t workspace_size;
    /** The start or the job fails with `TARE_ERROR_PUBLIC_KEY` or `TARE_ERROR_SIGNATURE`. */
    tare_status (*start)(const tare_verifier *verifier, void *workspace, tare_slice public_key,
                         const tare_signed_message *message, tare_slice signature);
    const void *context; /**< The implementation's own. */
};

typedef struct tare_signing_key tare_signing_key;

/** The first field of each kind of key. It points into that key, which therefore must not move.
 * Signing does not change a key, so many jobs may share one. Wipe a key with `tare_wipe`. */
struct tare_signing_key {
    uint8_t kind;
    uint16_t signature_size;
    uint32_t workspace_size;
    tare_slice public_key;
    /** RSA needs `random`. Ed25519 and ECDSA are deterministic, and take NULL too. */
    tare_status (*start)(const tare_signing_key *key, void *workspace, tare_random *random,
                         const tare_signed_message *message, uint8_t *signature);
};

/** Verifies in one call. `TARE_OK` alone means that the signature is good. */
TARE_MUST_USE tare_status tare_verify(const tare_verifier *verifier, void *workspace,
                                      tare_slice public_key, const tare_signed_message *message,
                                      tare_slice signature);

/** Signs in one call, writing `key->signature_size` bytes. */
TARE_MUST_USE tare_status tare_sign(const tare_signing_key *key, void *workspace,
                                    tare_random *random, const tare_signed_message *message,
                                    uint8_t *signature);

#define TARE_ED25519_SEED_SIZE 32
#define TARE_ED25519_PUBLIC_KEY_SIZE 32
#define TARE_ED25519_SIGNATURE_SIZE 64
#define TARE_ED25519_SIGN_WORKSPACE_SIZE 896
#define TARE_ED25519_VERIFY_WORKSPACE_SIZE 1920

/** RFC 8032, without the cofactor. Refuses encodings that are not canonical, and a public key or
 * an R of low order. */
extern const tare_verifier tare_ed25519_verifier;

typedef struct tare_ed25519_key {
    tare_signing_key key;
    /** @privatesection */
    const void *kernel;
    uint8_t expanded[64];
    uint8_t public_key[TARE_ED25519_PUBLIC_KEY_SIZE];
} tare_ed25519_key;

/** Makes a key from its seed, which is any 32 secret bytes. It costs about one signature and does
 * not yield, so call it at start-up. */
void tare_ed25519_key_init(tare_ed25519_key *key, const uint8_t seed[TARE_ED25519_SEED_SIZE]);

#define TARE_P256_PRIVATE_KEY_SIZE 32
#define TARE_P256_PUBLIC_KEY_SIZE 65
#define TARE_P256_SIGNATURE_SIZE 64
#define TARE_P384_PUBLIC_KEY_SIZE 97
#define TARE_P384_SIGNATURE_SIZE 96
#define TARE_P256_SIGN_WORKSPACE_SIZE 1344
#define TARE_ECDSA_VERIFY_WORKSPACE_SIZE 2432

/** ECDSA (FIPS 186-5), with any hash. */
extern const tare_verifier tare_p256_verifier;
extern const tare_verifier tare_p256_compact_verifier;
extern const tare_verifier tare_p384_verifier;

/** Signs with the nonces of RFC 6979. */
typedef struct tare_p256_key {
    tare_signing_key key;
    /** @privatesection */
    const void *curve;
    uint8_t private_key[TARE_P256_PRIVATE_KEY_SIZE];
    uint8_t public_key[TARE_P256_PUBLIC_KEY_SIZE];
} tare_p256_key;

/** Makes a key from a big-endian scalar. It costs about one signature and does not yield, so call
 * it at start-up. Zero, or a scalar not below the order, gives `TARE_ERROR_PRIVATE_KEY`. */
TARE_MUST_USE tare_status tare_p256_key_init(tare_p256_key *key,
                                             const uint8_t private_key[TARE_P256_PRIVATE_KEY_SIZE]);

/** The same, for the least flash. */
TARE_MUST_USE tare_status tare_p256_compact_key_init(
    tare_p256_key *key, const uint8_t private_key[TARE_P256_PRIVATE_KEY_SIZE]);

/** Draws a new scalar for `tare_p256_key_init`. */
TARE_MUST_USE tare_status tare_p256_generate(tare_random *random,
                                             uint8_t private_key[TARE_P256_PRIVATE_KEY_SIZE]);

TARE_END_DECLARATIONS
#endif
