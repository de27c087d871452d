/* NaCl's box against libsodium. */
/* Links: sodium */
#include "curve_testing.h"

#include "curve_values.h"
#include <sodium.h>
#include <tare/box.h>

#define LONGEST 40000

static uint8_t text[LONGEST], expected[LONGEST + 16], actual[LONGEST + 16];

TEST(boxes_are_those_of_libsodium) {
    uint64_t seed = 1;
    uint8_t secret[32], nonce[24];
    for (size_t round = 0; round < test_rounds(210, 5000); round++) {
        size_t size = round < 200 ? round : test_random(&seed) % LONGEST;
        tare_aead box;
        test_fill(&seed, secret, sizeof secret);
        test_fill(&seed, nonce, sizeof nonce);
        test_fill(&seed, text, size);
        assert_int_equal(crypto_box_easy(expected, text, size, nonce, x25519_peer, secret), 0);
        assert_ok(tare_box_init(&box, secret, x25519_peer));
        assert_ok(
            tare_box_seal(&box, nonce, tare_slice_of(text, size), tare_span_of(actual, size + 16)));
        assert_memory_equal(actual, expected, size + 16);
        assert_ok(tare_box_open(&box, nonce, tare_slice_of(actual, size + 16),
                                tare_span_of(actual + 16, size)));
        assert_slice(tare_slice_of(actual + 16, size), tare_slice_of(text, size));
    }
}

TEST(a_long_box_is_sealed_in_slices) {
    tare_aead box;
    tare_aead_job job;
    tare_box_init_shared(&box, x25519_shared);
    assert_int_equal(
        crypto_box_easy(expected, text, LONGEST, p256_secret, x25519_peer, x25519_secret), 0);
    tare_aead_start_seal(&job, &box, p256_secret, tare_text(NULL), BYTES(text), actual + 16,
                         actual);
    assert_status(tare_job_step(&job.job), TARE_AGAIN);
    assert_ok(tare_job_finish(&job.job));
    assert_slice(BYTES(actual), BYTES(expected));
}

TEST(a_bad_box_releases_nothing) {
    const uint8_t *nonce = p256_secret, zeros[32] = {0};
    uint8_t sealed[21], opened[5] = {0};
    tare_span output = tare_span_of(opened, sizeof opened);
    tare_aead box;
    tare_box_init_shared(&box, x25519_shared);
    assert_status(tare_box_seal(&box, nonce, TARE_TEXT("hello"), tare_span_of(sealed, 20)),
                  TARE_ERROR_SPACE);
    assert_status(tare_box_seal(&box, nonce, tare_text(NULL), tare_span_of(sealed, 15)),
                  TARE_ERROR_SPACE);
    assert_ok(tare_box_seal(&box, nonce, TARE_TEXT("hello"), tare_span_of(sealed, 21)));
    for (size_t i = 0; i < sizeof sealed; i++) {
        sealed[i] ^= 1;
        assert_status(tare_box_open(&box, nonce, BYTES(sealed), output), TARE_ERROR_AUTHENTICATION);
        sealed[i] ^= 1;
    }
    assert_status(tare_box_open(&box, nonce, tare_slice_of(sealed, 15), output),
                  TARE_ERROR_TRUNCATED);
    assert_status(tare_box_open(&box, nonce, BYTES(sealed), tare_span_of(opened, 4)),
                  TARE_ERROR_SPACE);
    assert_status(tare_aead_open(&box, nonce, TARE_TEXT("header"), tare_slice_of(sealed + 16, 5),
                                 opened, sealed),
                  TARE_ERROR_UNSUPPORTED);
    assert_status(tare_box_init(&box, x25519_secret, zeros), TARE_ERROR_PUBLIC_KEY);
    assert_status(tare_box_open(&box, nonce, BYTES(sealed), output), TARE_ERROR_STATE);
    assert_memory_equal(opened, zeros, sizeof opened);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(boxes_are_those_of_libsodium),
        cmocka_unit_test(a_long_box_is_sealed_in_slices),
        cmocka_unit_test(a_bad_box_releases_nothing),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
