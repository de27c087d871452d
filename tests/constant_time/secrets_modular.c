#include "harness.h"

#include "../../bench/cases/sample_rsa_key.h"
#include "crypto/arch/x86_features.h"
#include "crypto/modular/big_number.h"
#include <tare/rsa.h>

#if TARE_X86
#include <valgrind/valgrind.h>
#endif

static uint64_t workspace[TARE_DH14_WORKSPACE_SIZE / 8];
static uint8_t input[256], output[TARE_RSA_MAX_PRIVATE_KEY_SIZE];
static tare_rsa_key key;

/* The kernels that valgrind would not otherwise run. It can run ADX, but hides it from CPUID. */
static bool montgomery(void) {
    uint32_t a[32], modulus[32], sum[34] = {0};
    secret_fill(input, 256);
    tare_big_read(a, 32, tare_slice_of(input, 128));
    tare_big_read(modulus, 32, tare_slice_of(input + 128, 128));
    modulus[0] |= 1;
    tare_modular_product product = {a, a, modulus, modulus, tare_big_inverse(modulus[0]), 32};
    tare_montgomery_32(sum, &product, 0, 32);
#if TARE_X86
    if (RUNNING_ON_VALGRIND && tare_x86_has_avx2()) {
        tare_montgomery_adx(memset(sum, 0, sizeof sum), &product, 0, 32);
    }
#endif
    tare_big_write(output, 132, sum);
    secret_publish(output, 132);
    return true;
}

static bool group14(void) {
    bool right =
        !tare_key_exchange_initiate(&tare_dh14_exchange, workspace, &secret_random, input, output);
    secret_publish(output, TARE_DH14_SIZE);
    return right;
}

/* The structure of its DER is public, so the numbers become secret once they are read. */
static bool load_key(void) {
    bool right = !tare_rsa_key_init(&key, tare_slice_of(sample_rsa_key, sizeof sample_rsa_key));
    secret_mark(key.primes, sizeof key.primes);
    secret_mark(key.coefficient, sizeof key.coefficient);
    return right;
}

static bool sign(void) {
    tare_signed_message message = {&tare_sha256, {input, 32}, true, true};
    secret_fill(input, 32);
    bool right = load_key() && !tare_sign(&key.key, workspace, &secret_random, &message, output);
    secret_publish(output, 256);
    return right;
}

static tare_status decrypt(const tare_rsa_oaep *oaep) {
    tare_span plaintext = tare_span_of(output, 256);
    tare_status status = tare_rsa_start_decrypt(workspace, &secret_random, &key, oaep,
                                                tare_slice_of(input, 256), &plaintext);
    return status ? status : tare_job_finish((tare_job *)workspace);
}

/* Comparing the ciphertext with the modulus stops early, which is fine for public values. */
static bool oaep_round_trip(void) {
    tare_rsa_oaep oaep = {&tare_sha256, {0}};
    tare_span ciphertext = tare_span_of(input, sizeof input);
    secret_fill(output, 40);
    bool right = load_key() &&
                 !tare_rsa_start_encrypt(workspace, &secret_random, NULL, key.key.public_key, &oaep,
                                         tare_slice_of(output, 40), &ciphertext) &&
                 !tare_job_finish((tare_job *)workspace);
    secret_publish(input, sizeof input);
    right = right && !decrypt(&oaep);
    secret_publish(output, 40);
    return right;
}

static bool generate(void) {
    tare_span der = tare_span_of(output, sizeof output);
    bool right = !tare_rsa_start_generate(workspace, &secret_random, NULL, 2048, &der) &&
                 !tare_job_finish((tare_job *)workspace);
    secret_publish(output, der.size);
    return right;
}

static const secret_case cases[] = {
    {"montgomery", montgomery, ANY_SECRET},
    {"group14", group14, SLOW},
    {"rsa_sign", sign, SLOW},
    {"rsa_oaep", oaep_round_trip, SLOW | COUNT_VARIES},
    {"rsa_generate", generate, SOAK_ONLY},
};

SECRET_GROUP(modular, cases);
