/** @file
 * A random generator: CTR_DRBG (SP 800-90A) on AES-256, with the derivation function. It stretches
 * a slow entropy source, and what it gave earlier stays secret if its state later leaks.
 *
 * A copy of the state repeats its output, so a forked process reseeds before use.
 * @ingroup crypto
 */
#ifndef TARE_DRBG_H
#define TARE_DRBG_H

#include <tare/cipher.h>
#include <tare/random.h>

TARE_BEGIN_DECLARATIONS

/** What each seeding draws. These bytes must hold at least 256 bits of entropy. A source that gives
 * one 32-bit word throughout counts as failed. */
#define TARE_DRBG_ENTROPY_SIZE 48
/** The most personalization or additional input. */
#define TARE_DRBG_INPUT_LIMIT 256

/** Wipe it with `tare_wipe`. */
typedef struct tare_drbg {
    /** Pass `&drbg.random` wherever random bytes are needed. */
    tare_random random;
    /** Requests between reseedings. Zero, as first set, means 4,096. */
    uint32_t reseed_interval;
    /** @privatesection */
    uint32_t requests;
    tare_random *entropy;
    uint8_t counter[16];
    tare_aes key;
} tare_drbg;

/** Seeds from `entropy`, which must outlive the generator. `personalization`, such as a serial
 * number, may be empty.
 * @return `TARE_ERROR_ENTROPY`, or `TARE_ERROR_RANGE` for too much input. The generator then
 * refuses every request. */
TARE_MUST_USE tare_status tare_drbg_init(tare_drbg *drbg, tare_random *entropy,
                                         tare_slice personalization);

/** Mixes in new entropy now. If there is none, requests fail until there is. */
TARE_MUST_USE tare_status tare_drbg_reseed(tare_drbg *drbg, tare_slice additional);

/** `tare_random_fill` with additional input. After an error, `output` is zeroed. */
TARE_MUST_USE tare_status tare_drbg_generate(tare_drbg *drbg, tare_slice additional,
                                             tare_span output);

TARE_END_DECLARATIONS
#endif
