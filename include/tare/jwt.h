/** @file
 * Checks JSON Web Tokens (RFC 7519) that are signed with HS256 or ES256.
 *
 * The key fixes the algorithm, and a token that names another is refused. So is one without `exp`,
 * and every token while the time is unknown.
 * @ingroup secure/jwt
 */
#ifndef TARE_JWT_H
#define TARE_JWT_H

#include <tare/signature.h>

TARE_BEGIN_DECLARATIONS

struct tare_jwt_check;

/** Made by one of the two calls below, after which the public fields may be set. The strings are
 * not copied. Wipe it with `tare_wipe`. */
typedef struct tare_jwt_key {
    const char *id;       /**< If set, a token with another `kid` is not for this key. */
    const char *issuer;   /**< If set, `iss` must be this. */
    const char *audience; /**< `aud` must list this. If it is NULL, there must be no `aud`. */
    uint32_t leeway_s;    /**< Seconds by which the issuer's clock may differ. */
    /** @privatesection */
    tare_status (*start)(struct tare_jwt_check *check);
    const tare_verifier *verifier;
    union {
        tare_hmac keyed;
        uint8_t public_key[TARE_P256_PUBLIC_KEY_SIZE];
    } material;
} tare_jwt_key;

/** A secret of fewer than 32 bytes fails with `TARE_ERROR_KEY_SIZE` (RFC 7518 section 3.2). */
TARE_MUST_USE tare_status tare_jwt_key_hs256(tare_jwt_key *key, tare_slice secret);

/** `verifier` is one for P-256, and `public_key` an uncompressed point, which is copied. Fails with
 * `TARE_ERROR_KEY_TYPE` otherwise. */
TARE_MUST_USE tare_status tare_jwt_key_es256(tare_jwt_key *key, const tare_verifier *verifier,
                                             tare_slice public_key);

/** The longest `sub` and `role`. A token with a longer one fails with `TARE_ERROR_LIMIT`. */
#define TARE_JWT_TEXT_LIMIT 63

/** Zero it, set the first five fields, and call `tare_jwt_start`. All that they point to stays in
 * place until the job ends. To abandon it, just let go: it holds no secret. */
typedef struct tare_jwt_check {
    const tare_jwt_key *key;
    tare_slice token;
    int64_t now; /**< Seconds since 1970, or zero if unknown. */
    /** For the decoded header, and then the decoded claims. It is used only during the start and
     * the last step, so checks may share it. */
    tare_span scratch;
    void *workspace; /**< For ES256: the verifier's `workspace_size` bytes, aligned to 8. */

    tare_job job;
    /* Set by a job that ends with `TARE_OK`. */
    tare_slice claims; /**< The JSON object, in `scratch`. */
    int64_t expires;
    bool has_role;
    char subject[TARE_JWT_TEXT_LIMIT + 1], role[TARE_JWT_TEXT_LIMIT + 1];
    /** @privatesection */
    tare_slice encoded_claims;
    uint8_t signature[TARE_P256_SIGNATURE_SIZE];
} tare_jwt_check;

/** After `TARE_OK`, step `check->job`: the token is good only if that ends with `TARE_OK` too.
 *
 * Failure | Cause
 * ------- | -----
 * `TARE_ERROR_SYNTAX` | Not a signed token; a claim has the wrong type or comes twice
 * `TARE_ERROR_KEY_MISMATCH` | `alg` or `kid` is not the key's. Only the start gives this
 * `TARE_ERROR_UNSUPPORTED` | The header has `crit`
 * `TARE_ERROR_LIMIT` | `scratch` is too small, or a text is too long
 * `TARE_ERROR_SIGNATURE` | Not signed with this key
 * `TARE_ERROR_CLOCK` | The time is unknown
 * `TARE_ERROR_TOKEN_EXPIRED` | `exp` is missing or has come, or `nbf` has not
 * `TARE_ERROR_DENIED` | Another issuer or audience
 */
TARE_MUST_USE static inline tare_status tare_jwt_start(tare_jwt_check *check) {
    return check->key->start(check);
}

TARE_END_DECLARATIONS
#endif
