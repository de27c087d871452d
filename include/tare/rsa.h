/** @file
 * RSA (RFC 8017) with moduli of 2048 to 4096 bits: PKCS #1 v1.5 and PSS signatures through
 * signature.h, OAEP, and key generation. There is no PKCS #1 v1.5 encryption, whose padding check
 * is an oracle however it is written.
 *
 * A public key is a DER `RSAPublicKey` with an odd exponent of 2 to 64 bits, and a private key is a
 * DER `RSAPrivateKey` with two primes of like size. A modulus of another size gives
 * `TARE_ERROR_KEY_SIZE`, and any other fault `TARE_ERROR_PUBLIC_KEY` or `TARE_ERROR_PRIVATE_KEY`.
 *
 * Every `start` call begins a job in `workspace`, by the rules of signature.h.
 * @ingroup crypto
 */
#ifndef TARE_RSA_H
#define TARE_RSA_H

#include <tare/modular.h>
#include <tare/signature.h>

TARE_BEGIN_DECLARATIONS

/** The largest modulus, signature and ciphertext. */
#define TARE_RSA_MAX_SIZE 512
#define TARE_RSA_MAX_PUBLIC_KEY_SIZE 532
#define TARE_RSA_MAX_PRIVATE_KEY_SIZE 2360

/** To verify or encrypt with any key. */
#define TARE_RSA_PUBLIC_WORKSPACE_SIZE 3584
/** To sign or decrypt with a key of `bits`, or to generate one. */
#define TARE_RSA_PRIVATE_WORKSPACE_SIZE(bits) (1024 + ((bits) + 127) / 128 * 136)

extern const tare_verifier tare_rsa_verifier;

/** A parsed private key. Operations use the Chinese remainder theorem on blinded input, and check
 * their result before they release it: a fault, or a key whose parts disagree, gives
 * `TARE_ERROR_PRIVATE_KEY`. */
typedef struct tare_rsa_key {
    tare_signing_key key;
    /** NULL as first set, which means software. */
    const tare_modular_multiplier *multiplier;
    /** @privatesection */
    uint16_t words;
    struct tare_rsa_prime {
        uint32_t value[64], square[64], exponent[64];
    } primes[2];
    uint32_t coefficient[64];
    uint8_t public_key[TARE_RSA_MAX_PUBLIC_KEY_SIZE];
} tare_rsa_key;

/** Copies what it needs from `der`. It does not yield, so call it at start-up. */
TARE_MUST_USE tare_status tare_rsa_key_init(tare_rsa_key *key, tare_slice der);

/** What both sides of OAEP agree on. */
typedef struct tare_rsa_oaep {
    const tare_hash_algorithm *hash; /**< For the label and for MGF1. */
    tare_slice label;                /**< Usually empty. */
} tare_rsa_oaep;

/** `*ciphertext` gives the room, and its size becomes that of the modulus. `multiplier` may be
 * NULL.
 * @return `TARE_ERROR_RANGE` unless the plaintext is shorter than the modulus by two digests and
 * two bytes, and `TARE_ERROR_SPACE` for too little room. */
TARE_MUST_USE tare_status tare_rsa_start_encrypt(void *workspace, tare_random *random,
                                                 const tare_modular_multiplier *multiplier,
                                                 tare_slice public_key, const tare_rsa_oaep *oaep,
                                                 tare_slice plaintext, tare_span *ciphertext);

/** `*plaintext` gives the room, which must fit the longest plaintext and may be the ciphertext's
 * own memory. When the job ends well, it has the true size. Every fault of the ciphertext gives
 * `TARE_ERROR_DECRYPTION`, and every fault of its padding does so after the same work. */
TARE_MUST_USE tare_status tare_rsa_start_decrypt(void *workspace, tare_random *random,
                                                 const tare_rsa_key *key, const tare_rsa_oaep *oaep,
                                                 tare_slice ciphertext, tare_span *plaintext);

/** Makes a key of 2048, 3072 or 4096 `bits` with the exponent 65537. `*der` gives the room, at
 * least `TARE_RSA_MAX_PRIVATE_KEY_SIZE`, and ends with the key's size. The number of steps is
 * random: it shows how many candidates were thrown away, and nothing about the primes kept. */
TARE_MUST_USE tare_status tare_rsa_start_generate(void *workspace, tare_random *random,
                                                  const tare_modular_multiplier *multiplier,
                                                  unsigned bits, tare_span *der);

TARE_END_DECLARATIONS
#endif
