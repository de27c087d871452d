/* Links: crypto */
#include "known_answers.h"

#include "crypto/arch/x86_features.h"
#include "crypto/constants.h"
#include "crypto/hash_blocks.h"
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/objects.h>
#include <tare/legacy_crypto.h>

static const struct {
    const tare_hash_algorithm *ours;
    const char *theirs;
} hashes[] = {
    {&tare_sha1, "SHA1"},
    {&tare_sha256, "SHA256"},
    {&tare_sha256_compact, "SHA256"},
    {&tare_sha384, "SHA384"},
    {&tare_sha512, "SHA512"},
    {&tare_sha3_256, "SHA3-256"},
    {&tare_sha3_512, "SHA3-512"},
    {&tare_blake2s_256, "BLAKE2s256"},
    {&tare_md5, "MD5"},
};

TEST(hashes_and_hmacs_match_openssl_at_every_size_and_split) {
    uint64_t seed = 1;
    uint8_t data[700], ours[64], theirs[64];
    for (size_t h = 0; h < COUNT(hashes); h++) {
        const tare_hash_algorithm *algorithm = hashes[h].ours;
        const EVP_MD *peer = EVP_get_digestbyname(hashes[h].theirs);
        for (size_t size = 0; size < 600; size++) {
            test_fill(&seed, data, sizeof data);
            tare_slice message = tare_slice_of(data + size % 8, size);
            size_t split = test_random(&seed) % (size + 1);
            tare_hash hash;
            tare_hash_start(&hash, algorithm);
            tare_hash_add(&hash, tare_slice_first(message, split));
            assert_ok(tare_hash_peek(&hash, ours));
            assert_true(EVP_Digest(message.data, split, theirs, NULL, peer, NULL));
            assert_memory_equal(ours, theirs, algorithm->size);
            tare_hash_add(&hash, tare_slice_after(message, split));
            assert_ok(tare_hash_finish(&hash, ours));
            assert_true(EVP_Digest(message.data, size, theirs, NULL, peer, NULL));
            assert_memory_equal(ours, theirs, algorithm->size);

            tare_slice key = tare_slice_of(data + 300, size / 2);
            assert_ok(tare_hmac_compute(algorithm, key, message, ours));
            assert_non_null(HMAC(peer, key.data, (int)key.size, message.data, size, theirs, NULL));
            assert_memory_equal(ours, theirs, algorithm->size);
        }
    }
}

TEST(hkdf_gives_rfc_5869_case_1) {
    uint8_t key[32], output[42];
    assert_ok(tare_hkdf_extract(&tare_sha256, test_hex("000102030405060708090a0b0c"),
                                test_hex("0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b"), key));
    assert_ok(tare_hkdf_expand(&tare_sha256, tare_slice_of(key, 32),
                               test_hex("f0f1f2f3f4f5f6f7f8f9"), tare_span_of(output, 42)));
    assert_slice(tare_slice_of(output, 42), test_hex("3cb25f25faacd57a90434f64d0362f2a2d2d0a90cf1a"
                                                     "5a4c5db02d56ecc4c5bf34007208d5b887185865"));
    assert_status(tare_hkdf_expand(&tare_sha256, tare_slice_of(key, 32), TARE_TEXT(""),
                                   tare_span_of(output, 255 * 32 + 1)),
                  TARE_ERROR_RANGE);
}

TEST(identifiers_match_openssl) {
    for (size_t h = 0; h < COUNT(hashes); h++) {
        const ASN1_OBJECT *oid =
            OBJ_nid2obj(EVP_MD_get_type(EVP_get_digestbyname(hashes[h].theirs)));
        if (hashes[h].ours->oid.size) {
            assert_slice(hashes[h].ours->oid, tare_slice_of(OBJ_get0_data(oid), OBJ_length(oid)));
        }
    }
}

static void compare_sha256_kernel(tare_compress *kernel) {
    uint64_t seed = 2;
    uint8_t data[1000], ours[32], theirs[32];
    for (size_t size = 0; size < sizeof data; size += 37) {
        tare_hash hash = {.algorithm = &tare_sha256};
        test_fill(&seed, data, sizeof data);
        tare_blocks_start(&hash, tare_sha256_initial, 32, kernel);
        tare_hash_add(&hash, tare_slice_of(data + 1, size));
        assert_ok(tare_hash_finish(&hash, ours));
        assert_true(EVP_Digest(data + 1, size, theirs, NULL, EVP_sha256(), NULL));
        assert_memory_equal(ours, theirs, 32);
    }
}

TEST(every_sha256_kernel_matches_openssl) {
    compare_sha256_kernel(tare_sha256_portable);
#if TARE_X86
    if (tare_x86_has_avx2()) {
        compare_sha256_kernel(tare_sha256_avx2);
    }
#endif
}

TEST(md4_gives_the_values_of_rfc_1320) {
    static const char *const cases[][2] = {
        {"", "31d6cfe0d16ae931b73c59d7e0c089c0"},
        {"message digest", "d9130a8164549fe818874806e1c7014b"},
        {"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789",
         "043f8582f241db351ce627e153e7f0e4"},
        {"12345678901234567890123456789012345678901234567890123456789012345678901234567890",
         "e33b4ddc9c38f2199c3e7b164fcc0536"}};
    uint8_t digest[16];
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_ok(tare_hash_compute(&tare_md4, tare_text(cases[i][0]), digest));
        assert_begins(digest, test_hex(cases[i][1]));
    }
}

TEST(shake_matches_openssl_however_it_is_read) {
    uint64_t seed = 3;
    uint8_t data[400], ours[500], theirs[500];
    EVP_MD_CTX *peer = EVP_MD_CTX_new();
    for (size_t size = 0; size < 2 * sizeof data; size++) {
        tare_shake shake;
        size_t split = test_random(&seed) % sizeof ours;
        test_fill(&seed, data, sizeof data);
        (size % 2 ? tare_shake128_start : tare_shake256_start)(&shake);
        tare_shake_add(&shake, tare_slice_of(data, size / 2));
        tare_shake_read(&shake, tare_span_of(ours, split));
        tare_shake_read(&shake, tare_span_of(ours + split, sizeof ours - split));
        assert_true(EVP_DigestInit(peer, size % 2 ? EVP_shake128() : EVP_shake256()) &&
                    EVP_DigestUpdate(peer, data, size / 2) &&
                    EVP_DigestFinalXOF(peer, theirs, sizeof theirs));
        assert_memory_equal(ours, theirs, sizeof ours);
    }
    EVP_MD_CTX_free(peer);
}

TEST(keyed_blake2s_matches_openssl) {
    uint64_t seed = 4;
    uint8_t data[200], ours[32], theirs[32];
    tare_hash hash;
    for (size_t size = 0; size < sizeof data; size++) {
        const tare_hash_algorithm *algorithm = size % 3 ? &tare_blake2s_128 : &tare_blake2s_256;
        size_t digest_size = algorithm->size;
        OSSL_PARAM settings[] = {OSSL_PARAM_size_t("size", &digest_size), OSSL_PARAM_END};
        test_fill(&seed, data, sizeof data);
        assert_ok(
            tare_blake2s_start_keyed(&hash, algorithm, tare_slice_of(data + 9, 1 + size % 32)));
        tare_hash_add(&hash, tare_slice_of(data, size));
        assert_ok(tare_hash_finish(&hash, ours));
        assert_non_null(EVP_Q_mac(NULL, "BLAKE2SMAC", NULL, NULL, settings, data + 9, 1 + size % 32,
                                  data, size, theirs, 32, NULL));
        assert_memory_equal(ours, theirs, algorithm->size);
    }
    assert_status(tare_blake2s_start_keyed(&hash, &tare_blake2s_256, tare_slice_of(data, 33)),
                  TARE_ERROR_KEY_SIZE);
    assert_status(tare_blake2s_start_keyed(&hash, &tare_sha256, tare_slice_of(data, 32)),
                  TARE_ERROR_ARGUMENT);
}

TEST(hmac_verification_refuses_wrong_short_and_long_tags) {
    uint8_t tag[33] = {0};
    tare_hmac keyed;
    tare_hmac_start(&keyed, &tare_sha256, TARE_TEXT("key"));
    assert_ok(tare_hmac_compute(&tare_sha256, TARE_TEXT("key"), TARE_TEXT(""), tag));
    for (size_t size = 0; size <= sizeof tag; size++) {
        tare_hmac hmac = keyed;
        assert_status(tare_hmac_verify(&hmac, tare_slice_of(tag, size)),
                      size >= 10 && size <= 32 ? TARE_OK : TARE_ERROR_AUTHENTICATION);
    }
    tag[31] ^= 1;
    assert_status(tare_hmac_verify(&keyed, tare_slice_of(tag, 32)), TARE_ERROR_AUTHENTICATION);
}

static tare_status broken_finish(tare_hash *hash, uint8_t *digest) {
    memset(digest, 0, hash->algorithm->size);
    return TARE_ERROR_PROVIDER;
}

TEST(a_provider_s_failure_reaches_the_caller) {
    tare_hash_algorithm broken = tare_sha256;
    uint8_t output[40];
    tare_span span = tare_span_of(output, sizeof output);
    tare_pbkdf2 job;
    broken.finish = broken_finish;
    assert_status(tare_hkdf_extract(&broken, TARE_TEXT(""), TARE_TEXT("a"), output),
                  TARE_ERROR_PROVIDER);
    assert_status(tare_hkdf_expand(&broken, TARE_TEXT("a"), TARE_TEXT(""), span),
                  TARE_ERROR_PROVIDER);
    assert_ok(tare_pbkdf2_start(&job, &broken, TARE_TEXT("a"), TARE_TEXT("b"), 9, span));
    assert_status(tare_job_finish(&job.job), TARE_ERROR_PROVIDER);
}

TEST(pbkdf2_matches_openssl_and_yields) {
    uint8_t ours[150], theirs[150];
    tare_pbkdf2 job;
    for (size_t h = 0; h < COUNT(hashes); h++) {
        for (uint32_t iterations = 1; iterations < 300; iterations *= 4) {
            size_t size = 1 + (h * 31 + iterations) % sizeof ours, steps = 1;
            assert_ok(tare_pbkdf2_start(&job, hashes[h].ours, TARE_TEXT("password"),
                                        TARE_TEXT("salt"), iterations, tare_span_of(ours, size)));
            job.iterations_per_step = 3;
            for (tare_status status; (status = tare_job_step(&job.job)) != TARE_OK; steps++) {
                assert_status(status, TARE_AGAIN);
            }
            assert_int_equal(steps, (iterations + 2) / 3 * ((size - 1) / hashes[h].ours->size + 1));
            assert_true(PKCS5_PBKDF2_HMAC("password", 8, (const uint8_t *)"salt", 4,
                                          (int)iterations, EVP_get_digestbyname(hashes[h].theirs),
                                          (int)size, theirs));
            assert_memory_equal(ours, theirs, size);
            assert_status(tare_job_step(&job.job), TARE_ERROR_STATE);
        }
    }
    assert_status(tare_pbkdf2_start(&job, &tare_sha256, TARE_TEXT(""), TARE_TEXT(""), 0,
                                    tare_span_of(ours, 32)),
                  TARE_ERROR_ARGUMENT);
}

typedef struct hash_file {
    const tare_hash_algorithm *algorithm;
    const char *path;
} hash_file;

TEST(hashes_give_nist_s_answers) {
    static const hash_file files[] = {{&tare_sha1, "nist-cavp/SHA1ShortMsg.rsp"},
                                      {&tare_sha1, "nist-cavp/SHA1LongMsg.rsp"},
                                      {&tare_sha256, "nist-cavp/SHA256ShortMsg.rsp"},
                                      {&tare_sha256, "nist-cavp/SHA256LongMsg.rsp"},
                                      {&tare_sha256_compact, "nist-cavp/SHA256ShortMsg.rsp"},
                                      {&tare_sha384, "nist-cavp/SHA384ShortMsg.rsp"},
                                      {&tare_sha384, "nist-cavp/SHA384LongMsg.rsp"},
                                      {&tare_sha512, "nist-cavp/SHA512ShortMsg.rsp"},
                                      {&tare_sha512, "nist-cavp/SHA512LongMsg.rsp"},
                                      {&tare_sha3_256, "nist-acvp/SHA3-256-2.0.json"},
                                      {&tare_sha3_512, "nist-acvp/SHA3-512-2.0.json"}};
    uint8_t digest[64];
    for (size_t i = 0; i < COUNT(files); i++) {
        bool json = strstr(files[i].path, "json");
        for (answers file = answers_open(files[i].path); answers_next(&file, json ? "md" : "MD");) {
            tare_slice message = answers_bytes(&file, json ? "msg" : "Msg");
            message.size = answers_number(&file, json ? "len" : "Len") / 8;
            assert_ok(tare_hash_compute(files[i].algorithm, message, digest));
            assert_begins(digest, answers_bytes(&file, json ? "md" : "MD"));
        }
    }
}

TEST(shake_gives_nist_s_answers) {
    uint8_t output[8192];
    for (int wide = 0; wide < 2; wide++) {
        answers file =
            answers_open(wide ? "nist-acvp/SHAKE-256-1.0.json" : "nist-acvp/SHAKE-128-1.0.json");
        while (answers_next(&file, "md")) {
            tare_shake shake;
            (wide ? tare_shake256_start : tare_shake128_start)(&shake);
            tare_shake_add(&shake, tare_slice_first(answers_bytes(&file, "msg"),
                                                    answers_number(&file, "len") / 8));
            tare_shake_read(&shake, tare_span_of(output, answers_number(&file, "outLen") / 8));
            assert_begins(output, answers_bytes(&file, "md"));
        }
    }
}

TEST(hmac_gives_nist_s_answers) {
    static const hash_file files[] = {{&tare_sha1, "nist-acvp/HMAC-SHA-1-2.0.json"},
                                      {&tare_sha256, "nist-acvp/HMAC-SHA2-256-2.0.json"},
                                      {&tare_sha384, "nist-acvp/HMAC-SHA2-384-2.0.json"},
                                      {&tare_sha512, "nist-acvp/HMAC-SHA2-512-2.0.json"}};
    uint8_t tag[64];
    for (size_t i = 0; i < COUNT(files); i++) {
        for (answers file = answers_open(files[i].path); answers_next(&file, "mac");) {
            assert_ok(tare_hmac_compute(files[i].algorithm, answers_bytes(&file, "key"),
                                        answers_bytes(&file, "msg"), tag));
            assert_begins(tag, answers_bytes(&file, "mac"));
        }
    }
}

TEST(hkdf_gives_botan_s_answers) {
    uint8_t key[64], output[255 * 64];
    for (answers file = answers_open("botan/hkdf.vec"); answers_next(&file, "Output");) {
        const tare_hash_algorithm *algorithm =
            file.section.data[file.section.size - 4] == '1'   ? &tare_sha1
            : file.section.data[file.section.size - 4] == '6' ? &tare_sha256
                                                              : &tare_sha512;
        tare_slice secret = answers_bytes(&file, "Secret"), salt = answers_optional(&file, "Salt");
        tare_slice expected = answers_bytes(&file, "Output");
        tare_span span = tare_span_of(output, expected.size);
        assert_true(span.size <= sizeof output);
        if (tare_slice_starts_with(file.section, TARE_TEXT("[HKDF-Expand"))) {
            assert_ok(tare_hkdf_expand(algorithm, secret, salt, span));
        } else if (tare_slice_starts_with(file.section, TARE_TEXT("[HKDF-Extract"))) {
            assert_ok(tare_hkdf_extract(algorithm, salt, secret, output));
        } else {
            assert_ok(tare_hkdf_extract(algorithm, salt, secret, key));
            assert_ok(tare_hkdf_expand(algorithm, tare_slice_of(key, algorithm->size),
                                       answers_optional(&file, "Label"), span));
        }
        assert_begins(output, expected);
    }
}

TEST(blake2s_gives_its_authors_answers) {
    uint8_t digest[32];
    for (int keyed = 0; keyed < 2; keyed++) {
        answers file =
            answers_open(keyed ? "blake2/blake2s-kat.txt" : "blake2/blake2s-unkeyed-kat.json");
        while (answers_next(&file, "in")) {
            tare_hash hash;
            assert_ok(
                tare_blake2s_start_keyed(&hash, &tare_blake2s_256, answers_bytes(&file, "key")));
            tare_hash_add(&hash, answers_bytes(&file, "in"));
            assert_ok(tare_hash_finish(&hash, digest));
            assert_begins(digest, answers_bytes(&file, keyed ? "hash" : "out"));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hashes_and_hmacs_match_openssl_at_every_size_and_split),
        cmocka_unit_test(hkdf_gives_rfc_5869_case_1),
        cmocka_unit_test(identifiers_match_openssl),
        cmocka_unit_test(every_sha256_kernel_matches_openssl),
        cmocka_unit_test(md4_gives_the_values_of_rfc_1320),
        cmocka_unit_test(shake_matches_openssl_however_it_is_read),
        cmocka_unit_test(keyed_blake2s_matches_openssl),
        cmocka_unit_test(hmac_verification_refuses_wrong_short_and_long_tags),
        cmocka_unit_test(a_provider_s_failure_reaches_the_caller),
        cmocka_unit_test(pbkdf2_matches_openssl_and_yields),
        cmocka_unit_test(hashes_give_nist_s_answers),
        cmocka_unit_test(shake_gives_nist_s_answers),
        cmocka_unit_test(hmac_gives_nist_s_answers),
        cmocka_unit_test(hkdf_gives_botan_s_answers),
        cmocka_unit_test(blake2s_gives_its_authors_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
