#include "harness.h"

#include <tare/drbg.h>
#include <tare/legacy_crypto.h>

static uint8_t data[400], output[200];

static bool hash_with(const tare_hash_algorithm *algorithm) {
    bool right = true;
    for (size_t size = 0; size < 390; size += 37) {
        tare_hmac hmac;
        secret_fill(data, sizeof data);
        tare_hmac_start(&hmac, algorithm, tare_slice_of(data + 1, size / 2));
        tare_hmac_add(&hmac, tare_slice_of(data + size % 4, size));
        right &= !tare_hmac_finish(&hmac, output);
        secret_publish(output, algorithm->size);
    }
    return right;
}

#define HASH(name)                      \
    static bool name(void) {            \
        return hash_with(&tare_##name); \
    }

HASH(sha1)
HASH(sha256)
HASH(sha256_compact)
HASH(sha512)
HASH(sha3_256)
HASH(blake2s_256)
HASH(md4)
HASH(md5)

static bool derivation(void) {
    tare_pbkdf2 pbkdf2;
    tare_hmac hmac;
    tare_slice secret = tare_slice_of(data, 32);
    secret_fill(data, 32);
    bool right = !tare_hkdf_expand(&tare_sha256, secret, secret, tare_span_of(output, 70)) &&
                 !tare_pbkdf2_start(&pbkdf2, &tare_sha256, secret, secret, 3,
                                    tare_span_of(output + 70, 40)) &&
                 !tare_job_finish(&pbkdf2.job);
    secret_publish(output, 110);
    tare_hmac_start(&hmac, &tare_sha256, secret);
    return right && tare_hmac_verify(&hmac, secret) == TARE_ERROR_AUTHENTICATION;
}

static bool drbg(void) {
    tare_drbg generator;
    secret_fill(data, 20);
    bool right =
        !tare_drbg_init(&generator, &secret_random, tare_slice_of(data, 20)) &&
        !tare_drbg_generate(&generator, tare_slice_of(data, 9), tare_span_of(output, 100)) &&
        !tare_drbg_reseed(&generator, TARE_TEXT("")) &&
        !tare_random_fill(&generator.random, output + 100, 33);
    secret_publish(output, 133);
    return right;
}

static const secret_case cases[] = {
    {"sha1", sha1, ANY_SECRET},
    {"sha256", sha256, ANY_SECRET},
    {"sha256_compact", sha256_compact, ANY_SECRET},
    {"sha512", sha512, ANY_SECRET},
    {"sha3", sha3_256, ANY_SECRET},
    {"blake2s", blake2s_256, ANY_SECRET},
    {"md4", md4, ANY_SECRET},
    {"md5", md5, ANY_SECRET},
    {"derivation", derivation, ANY_SECRET},
    {"drbg", drbg, 0},
};

SECRET_GROUP(hash, cases);
