/** @file
 * The hook for a big-number engine, and Diffie-Hellman group 14. RSA is in rsa.h.
 * @ingroup crypto
 */
#ifndef TARE_MODULAR_H
#define TARE_MODULAR_H

#include <tare/key_exchange.h>

TARE_BEGIN_DECLARATIONS

/** One Montgomery multiplication: result = a * b / 2^(32 * words), modulo `modulus` and below it.
 * Numbers have `words` words, from the least significant. */
typedef struct tare_modular_product {
    uint32_t *result;        /**< May be the same memory as `a` or `b`. */
    const uint32_t *a;       /**< Any value. */
    const uint32_t *b;       /**< Below the modulus. */
    const uint32_t *modulus; /**< Odd. Its top words may be zero. */
    uint32_t inverse;        /**< -1 / modulus, modulo 2^32. */
    uint16_t words;          /**< Even, and from 32 to 128. */
} tare_modular_product;

/** Replaces every multiplication of RSA and Diffie-Hellman, which is nearly all their work. To use
 * it, make it the `context` of a copy of `tare_rsa_verifier` or `tare_dh14_exchange`, or the
 * `multiplier` of an RSA key or request. */
typedef struct tare_modular_multiplier {
    /** Must take a time that does not depend on the numbers. It may return `TARE_AGAIN` while the
     * engine is busy, and is then called with the same product in the job's next step. Any other
     * status but `TARE_OK` ends the job. */
    tare_status (*multiply)(void *user, const tare_modular_product *product);
    void *user;
} tare_modular_multiplier;

#define TARE_DH14_SECRET_SIZE 40
/** Shares and the shared secret are big-endian, with leading zeros kept. */
#define TARE_DH14_SIZE 256
#define TARE_DH14_WORKSPACE_SIZE 3648

/** The 2048-bit group of RFC 3526, with a 320-bit exponent. A peer's share may be shorter than
 * `TARE_DH14_SIZE` or have one zero byte more, as an SSH `mpint` does. It must lie between 2 and
 * the prime less 2. */
extern const tare_key_exchange tare_dh14_exchange;

TARE_END_DECLARATIONS
#endif
