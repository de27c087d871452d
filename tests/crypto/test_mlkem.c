#include "known_answers.h"
#include "random_sources.h"

#include "crypto/mlkem_polynomial.h"
#include <tare/mlkem.h>

#define Q TARE_MLKEM_Q

static const tare_key_exchange *const mlkem = &tare_mlkem768_exchange;
static _Alignas(8) uint8_t workspace[TARE_MLKEM768_WORKSPACE_SIZE];
static uint8_t secret[TARE_MLKEM768_SECRET_SIZE], public_key[TARE_MLKEM768_PUBLIC_KEY_SIZE];
static uint8_t ciphertext[TARE_MLKEM768_CIPHERTEXT_SIZE], sent[32], received[32];

static tare_status respond(tare_random *random, tare_slice share) {
    return tare_key_exchange_respond(mlkem, workspace, random, share, ciphertext, sent);
}

static tare_status finish(const uint8_t *key, tare_slice share) {
    return tare_key_exchange_finish(mlkem, workspace, key, share, received);
}

TEST(both_sides_agree_and_a_forgery_gets_the_rejection_secret) {
    seeded_source source = {{seeded_fill}, 1};
    tare_slice share = tare_slice_of(ciphertext, sizeof ciphertext);
    for (size_t round = 0; round < test_rounds(40, 5000); round++) {
        assert_ok(tare_key_exchange_initiate(mlkem, workspace, &source.random, secret, public_key));
        assert_ok(respond(&source.random, tare_slice_of(public_key, sizeof public_key)));
        assert_ok(finish(secret, share));
        assert_memory_equal(sent, received, 32);
        assert_true(all_zero(workspace + sizeof(tare_job), sizeof workspace - sizeof(tare_job)));

        ciphertext[(sizeof ciphertext - 1 + round * 27) % sizeof ciphertext] ^= 1;
        assert_ok(finish(secret, share));
        tare_shake shake;
        tare_shake256_start(&shake);
        tare_shake_add(&shake, tare_slice_of(secret + sizeof secret - 32, 32));
        tare_shake_add(&shake, share);
        tare_shake_read(&shake, tare_span_of(sent, 32));
        assert_memory_equal(sent, received, 32);
    }
}

/* Debian's OpenSSL has no ML-KEM. This digest is of what OpenSSL 4.0.1 gave for the same seeds, by
 * `genpkey -pkeyopt hexseed:`, `pkeyutl -encap -pkeyopt hexikme:` and `pkeyutl -decap`. */
TEST(keys_ciphertexts_and_rejections_match_openssl) {
    uint8_t seeds[96];
    tare_hash hash;
    tare_hash_start(&hash, &tare_sha256);
    for (uint8_t round = 0; round < 40; round++) {
        scripted_source source = {{scripted_fill}, {seeds, sizeof seeds}};
        tare_shake shake;
        tare_shake128_start(&shake);
        tare_shake_add(&shake, tare_slice_of(&round, 1));
        tare_shake_read(&shake, tare_span_of(seeds, sizeof seeds));
        assert_ok(tare_key_exchange_initiate(mlkem, workspace, &source.random, secret, public_key));
        assert_ok(respond(&source.random, tare_slice_of(public_key, sizeof public_key)));
        tare_hash_add(&hash, tare_slice_of(public_key, sizeof public_key));
        tare_hash_add(&hash, tare_slice_of(ciphertext, sizeof ciphertext));
        tare_hash_add(&hash, tare_slice_of(sent, 32));
        ciphertext[0] ^= 1;
        assert_ok(finish(secret, tare_slice_of(ciphertext, sizeof ciphertext)));
        tare_hash_add(&hash, tare_slice_of(received, 32));
    }
    assert_ok(tare_hash_finish(&hash, seeds));
    assert_begins(seeds,
                  test_hex("d9511920a0cb31f645cc2e36b56dd3270f00fcc67a852045c6f015e8feec5d7b"));
}

TEST(malformed_keys_and_failed_entropy_are_refused) {
    seeded_source source = {{seeded_fill}, 2};
    tare_slice share = tare_slice_of(public_key, sizeof public_key);
    assert_status(tare_key_exchange_initiate(mlkem, workspace, NULL, secret, public_key),
                  TARE_ERROR_ENTROPY);
    assert_ok(tare_key_exchange_initiate(mlkem, workspace, &source.random, secret, public_key));
    assert_status(respond(NULL, share), TARE_ERROR_ENTROPY);
    assert_status(respond(&source.random, tare_slice_after(share, 1)), TARE_ERROR_PUBLIC_KEY);
    for (size_t at = 0; at < 1152; at += 383 / 3 * 3) {
        public_key[at] = Q & 0xff;
        public_key[at + 1] = Q >> 8;
        assert_status(respond(&source.random, share), TARE_ERROR_PUBLIC_KEY);
        public_key[at]--;
        assert_ok(respond(&source.random, share));
    }
    assert_status(finish(secret, tare_slice_of(ciphertext, sizeof ciphertext - 1)),
                  TARE_ERROR_PUBLIC_KEY);
    secret[1200] ^= 1;
    assert_status(finish(secret, tare_slice_of(ciphertext, sizeof ciphertext)),
                  TARE_ERROR_PRIVATE_KEY);
}

static int modulo_q(int64_t value) {
    return (int)((value % Q + Q) % Q);
}

TEST(compression_rounds_every_value_as_the_standard_says) {
    static const unsigned widths[] = {1, 4, 10, 12};
    uint8_t bytes[384];
    for (size_t w = 0; w < COUNT(widths); w++) {
        for (int first = -32768; first < 32768; first += 256) {
            tare_polynomial values, back = {0};
            int scale = 1 << widths[w];
            for (int i = 0; i < 256; i++) {
                values[i] = (int16_t)(first + i);
            }
            tare_mlkem_encode(bytes, values, widths[w]);
            assert_true(tare_mlkem_add_decoded(back, bytes, widths[w]));
            for (int i = 0; i < 256; i++) {
                int value = modulo_q(first + i);
                int packed = (2 * scale * value + Q) / (2 * Q) % scale;
                assert_int_equal(back[i],
                                 scale > Q ? value : (2 * Q * packed + scale) / (2 * scale));
            }
        }
    }
}

/* Extreme coefficients are what would overflow the late reductions. */
TEST(products_match_the_schoolbook_at_the_extremes) {
    uint64_t seed = 3;
    uint8_t bytes[384];
    for (size_t round = 0; round < test_rounds(30, 2000); round++) {
        tare_polynomial a, b, reduced = {0};
        tare_polynomial_sum sum = {0};
        int64_t expected[256] = {0};
        for (size_t i = 0; i < 256; i++) {
            a[i] = (int16_t)(round % 3 && test_random(&seed) % 2 ? 1 - Q : Q - 1);
            b[i] = (int16_t)(round % 2 ? Q / 2 : test_random(&seed) % Q);
        }
        for (size_t i = 0; i < 256 * 256; i++) {
            expected[(i / 256 + i) % 256] +=
                (i / 256 + i % 256 < 256 ? 3 : -3) * a[i / 256] * b[i % 256];
        }
        tare_mlkem_transform(a);
        tare_mlkem_transform(b);
        tare_mlkem_encode(bytes, a, 12);
        tare_mlkem_add_decoded(reduced, bytes, 12);
        for (int i = 0; i < 3; i++) {
            tare_mlkem_accumulate(sum, reduced, b);
        }
        tare_mlkem_untransform(a, sum);
        for (size_t i = 0; i < 256; i++) {
            assert_int_equal(modulo_q(a[i]), modulo_q(expected[i]));
        }
    }
}

static void generate_from(const answers *file) {
    uint8_t seeds[64];
    scripted_source source = {{scripted_fill}, {seeds, 64}};
    memcpy(seeds, answers_bytes(file, "d").data, 32);
    memcpy(seeds + 32, answers_bytes(file, "z").data, 32);
    assert_ok(tare_key_exchange_initiate(mlkem, workspace, &source.random, secret, public_key));
    assert_begins(public_key, answers_bytes(file, "ek"));
    assert_begins(secret, answers_bytes(file, "dk"));
}

TEST(nist_s_answers) {
    for (answers file = answers_open("nist-acvp/ML-KEM-keyGen-FIPS203.json");
         answers_next(&file, "dk");) {
        generate_from(&file);
    }
    for (answers file = answers_open("nist-acvp/ML-KEM-encapDecap-FIPS203.json");
         answers_next(&file, "dk");) {
        scripted_source source = {{scripted_fill},
                                  answers_has(&file, "m") ? answers_bytes(&file, "m")
                                                          : tare_slice_of(received, 32)};
        const uint8_t *key = answers_bytes(&file, "dk").data;
        if (answers_is(&file, "function", "encapsulationKeyCheck")) {
            assert_status(respond(&source.random, answers_bytes(&file, "ek")),
                          answers_is(&file, "testPassed", "true") ? TARE_OK
                                                                  : TARE_ERROR_PUBLIC_KEY);
        } else if (answers_is(&file, "function", "decapsulationKeyCheck")) {
            assert_status(finish(key, tare_slice_of(ciphertext, sizeof ciphertext)),
                          answers_is(&file, "testPassed", "true") ? TARE_OK
                                                                  : TARE_ERROR_PRIVATE_KEY);
        } else {
            if (answers_has(&file, "m")) {
                assert_ok(respond(&source.random, answers_bytes(&file, "ek")));
                assert_begins(ciphertext, answers_bytes(&file, "c"));
                assert_begins(sent, answers_bytes(&file, "k"));
            }
            assert_ok(finish(key, answers_bytes(&file, "c")));
            assert_begins(received, answers_bytes(&file, "k"));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_sides_agree_and_a_forgery_gets_the_rejection_secret),
        cmocka_unit_test(keys_ciphertexts_and_rejections_match_openssl),
        cmocka_unit_test(malformed_keys_and_failed_entropy_are_refused),
        cmocka_unit_test(compression_rounds_every_value_as_the_standard_says),
        cmocka_unit_test(products_match_the_schoolbook_at_the_extremes),
        cmocka_unit_test(nist_s_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
