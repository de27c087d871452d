/* Everything that draws a secret, against sources that fail or are stuck. */
#include "random_sources.h"

#include "../../bench/cases/sample_rsa_key.h"
#include <tare/drbg.h>
#include <tare/mlkem.h>
#include <tare/rsa.h>

/* Writes its word over and over, and then gives its status. */
typedef struct dead_source {
    tare_random random;
    uint32_t word;
    tare_status status;
    unsigned draws;
} dead_source;

static tare_status dead_fill(tare_random *random, uint8_t *output, size_t size) {
    dead_source *source = (dead_source *)random;
    for (size_t i = 0; i < size; i++) {
        output[i] = (uint8_t)((source->word >> i % 4 * 8) + (source->status ? i : 0));
    }
    source->draws++;
    return source->status;
}

static dead_source sources[] = {{{dead_fill}, 0, TARE_OK, 0},
                                {{dead_fill}, UINT32_MAX, TARE_OK, 0},
                                {{dead_fill}, 0x12345678, TARE_OK, 0},
                                {{dead_fill}, 0x12345678, TARE_ERROR_ENTROPY, 0},
                                {{dead_fill}, 0x12345678, TARE_AGAIN, 0}};

static _Alignas(8) uint8_t workspace[4096];
static uint8_t secret[TARE_MLKEM768_SECRET_SIZE], offer[TARE_MLKEM768_PUBLIC_KEY_SIZE],
    output[TARE_RSA_MAX_PRIVATE_KEY_SIZE], shared[TARE_DH14_SIZE];

static tare_status finish(tare_status started) {
    return started ? started : tare_job_finish((tare_job *)workspace);
}

TEST(no_exchange_takes_a_secret_from_a_dead_source) {
    static const tare_key_exchange *const exchanges[] = {
        &tare_x25519_exchange,       &tare_x25519_compact_exchange, &tare_p256_exchange,
        &tare_p256_compact_exchange, &tare_p384_exchange,           &tare_dh14_exchange,
        &tare_mlkem768_exchange};
    seeded_source good = {{seeded_fill}, 1};
    for (size_t i = 0; i < COUNT(exchanges); i++) {
        const tare_key_exchange *x = exchanges[i];
        tare_slice share = tare_slice_of(offer, x->initiator_share_size);
        assert_ok(tare_key_exchange_initiate(x, workspace, &good.random, secret, offer));
        for (dead_source *dead = sources; dead < sources + COUNT(sources); dead++) {
            memset(secret, 0, sizeof secret);
            assert_status(tare_key_exchange_initiate(x, workspace, &dead->random, secret, output),
                          TARE_ERROR_ENTROPY);
            assert_true(all_zero(secret, sizeof secret));
            assert_status(
                tare_key_exchange_respond(x, workspace, &dead->random, share, output, shared),
                TARE_ERROR_ENTROPY);
        }
    }
}

TEST(no_generator_starts_from_a_dead_source) {
    for (dead_source *dead = sources; dead < sources + COUNT(sources); dead++) {
        tare_span der = tare_span_of(output, sizeof output);
        tare_drbg drbg;
        assert_status(tare_drbg_init(&drbg, &dead->random, TARE_TEXT("")), TARE_ERROR_ENTROPY);
        assert_status(tare_p256_generate(&dead->random, secret), TARE_ERROR_ENTROPY);
        assert_true(all_zero(secret, TARE_P256_PRIVATE_KEY_SIZE));
        dead->draws = 0;
        assert_status(finish(tare_rsa_start_generate(workspace, &dead->random, NULL, 2048, &der)),
                      TARE_ERROR_ENTROPY);
        assert_int_equal(dead->draws, 1);
    }
}

TEST(rsa_blames_a_dead_source_and_not_the_key) {
    static tare_rsa_key key;
    tare_rsa_oaep oaep = {&tare_sha256, {0}};
    tare_slice ciphertext = tare_slice_of(memset(shared, 1, 256), 256);
    assert_ok(tare_rsa_key_init(&key, tare_slice_of(sample_rsa_key, sizeof sample_rsa_key)));
    for (dead_source *dead = sources; dead < sources + COUNT(sources); dead++) {
        tare_span span = tare_span_of(output, sizeof output);
        for (int pss = 0; pss < 2; pss++) {
            tare_signed_message message = {&tare_sha256, TARE_TEXT("message"), false, pss};
            assert_status(tare_sign(&key.key, workspace, &dead->random, &message, output),
                          TARE_ERROR_ENTROPY);
        }
        assert_status(
            finish(tare_rsa_start_encrypt(workspace, &dead->random, NULL, key.key.public_key, &oaep,
                                          TARE_TEXT("message"), &span)),
            TARE_ERROR_ENTROPY);
        assert_status(finish(tare_rsa_start_decrypt(workspace, &dead->random, &key, &oaep,
                                                    ciphertext, &span)),
                      TARE_ERROR_ENTROPY);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_exchange_takes_a_secret_from_a_dead_source),
        cmocka_unit_test(no_generator_starts_from_a_dead_source),
        cmocka_unit_test(rsa_blames_a_dead_source_and_not_the_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
