#include "harness.h"

#include "../../bench/cases/known_value.h"
#include <tare/mlkem.h>

static const tare_key_exchange *const mlkem = &tare_mlkem768_exchange;
static uint64_t workspace[TARE_MLKEM768_WORKSPACE_SIZE / 8];
static uint8_t secret[TARE_MLKEM768_SECRET_SIZE], public_key[TARE_MLKEM768_PUBLIC_KEY_SIZE];
static uint8_t ciphertext[TARE_MLKEM768_CIPHERTEXT_SIZE], shared[32];

/* Sampling the matrix rejects values by the public seed. */
static bool generate(void) {
    bool right = !tare_key_exchange_initiate(mlkem, workspace, &secret_random, secret, public_key);
    secret_publish(secret, sizeof secret);
    return right;
}

/* One public key, with a new message and a new s each time, and a ciphertext that is sometimes
 * honest and sometimes not. */
static bool exchange(void) {
    tare_random fixed = {counting_fill};
    tare_slice reply = tare_slice_of(ciphertext, sizeof ciphertext);
    uint8_t forgery;
    bool right = !tare_key_exchange_initiate(mlkem, workspace, &fixed, secret, public_key) &&
                 !tare_key_exchange_respond(mlkem, workspace, &secret_random,
                                            tare_slice_of(public_key, sizeof public_key),
                                            ciphertext, shared);
    secret_fill(&forgery, 1);
    ciphertext[5] ^= forgery;
    secret_publish(ciphertext, sizeof ciphertext);
    secret_mark(secret, sizeof secret);
    right &= !tare_key_exchange_finish(mlkem, workspace, secret, reply, shared);
    secret_publish(shared, sizeof shared);
    secret_fill(secret, 1152);
    right &= !tare_key_exchange_finish(mlkem, workspace, secret, reply, shared);
    secret_publish(shared, sizeof shared);
    return right;
}

static const secret_case cases[] = {
    {"mlkem_generate", generate, ANY_SECRET | COUNT_VARIES},
    {"mlkem_exchange", exchange, ANY_SECRET},
};

SECRET_GROUP(mlkem, cases);
