/* Links: crypto */
#include "testing.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <tare/hash.h>

static const struct {
    const tare_hash_algorithm *ours;
    const char *theirs;
} hashes[] = {
    {&tare_sha1, "SHA1"},     {&tare_sha256, "SHA256"}, {&tare_sha256_compact, "SHA256"},
    {&tare_sha384, "SHA384"}, {&tare_sha512, "SHA512"},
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hashes_and_hmacs_match_openssl_at_every_size_and_split),
        cmocka_unit_test(hkdf_gives_rfc_5869_case_1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
