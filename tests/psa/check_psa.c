/* The PSA providers on Mbed TLS, against the library's own algorithms. tests/interop/test_psa.py
 * builds and runs it. */
#include "curve_testing.h"

#include "curve_values.h"
#include "port/psa/psa_glue.h"
#include <tare/rsa.h>

#ifdef PSA_IS_PRESENT

static uint64_t seed = 1;
static bool has_entropy = true;

psa_status_t mbedtls_psa_external_get_random(mbedtls_psa_external_random_context_t *context,
                                             uint8_t *output, size_t size, size_t *written) {
    (void)context;
    test_fill(&seed, output, size);
    *written = size;
    return has_entropy ? PSA_SUCCESS : PSA_ERROR_INSUFFICIENT_ENTROPY;
}

static int no_key_is_left(void **state) {
    mbedtls_psa_stats_t statistics;
    (void)state;
    mbedtls_psa_get_stats(&statistics);
    return statistics.MBEDTLS_PRIVATE(volatile_slots) != 0;
}

TEST(the_hash_can_be_copied_and_keyed) {
    uint8_t bytes[300], ours[32], theirs[32];
    tare_hash hash;
    test_fill(&seed, bytes, sizeof bytes);
    tare_hash_start(&hash, &tare_psa_sha256);
    for (size_t size = 1; size <= sizeof bytes; size++) {
        tare_slice text = tare_slice_of(bytes, size);
        tare_hash_add(&hash, tare_slice_of(bytes + size - 1, 1));
        assert_ok(tare_hash_peek(&hash, theirs));
        assert_ok(tare_hash_compute(&tare_sha256, text, ours));
        assert_slice(BYTES(theirs), BYTES(ours));
        assert_ok(tare_hmac_compute(&tare_psa_sha256, text, text, theirs));
        assert_ok(tare_hmac_compute(&tare_sha256, text, text, ours));
        assert_slice(BYTES(theirs), BYTES(ours));
    }
    assert_slice(tare_psa_sha256.oid, tare_sha256.oid);
}

static void compare_aeads(const tare_aead_algorithm *own, const tare_aead_algorithm *provider) {
    uint8_t key[32], text[200], expected[200], actual[200], tags[2][16], zeros[200] = {0};
    tare_aead ours, theirs;
    test_fill(&seed, key, sizeof key);
    test_fill(&seed, text, sizeof text);
    assert_int_equal(provider->kind, own->kind);
    assert_ok(tare_aead_init(&ours, own, tare_slice_of(key, own->key_size)));
    assert_ok(tare_aead_init(&theirs, provider, tare_slice_of(key, own->key_size)));
    for (size_t size = 0; size <= sizeof text; size++) {
        tare_slice header = tare_slice_of(key, size % 19), plain = tare_slice_of(text, size);
        assert_ok(tare_aead_seal(&ours, key, header, plain, expected, tags[0]));
        assert_ok(tare_aead_seal(&theirs, key, header, plain, actual, tags[1]));
        assert_slice(tare_slice_of(actual, size), tare_slice_of(expected, size));
        assert_memory_equal(tags[0], tags[1], own->tag_size);
        assert_ok(
            tare_aead_open(&theirs, key, header, tare_slice_of(actual, size), actual, tags[0]));
        assert_slice(tare_slice_of(actual, size), plain);
        tags[0][size % own->tag_size] ^= 1;
        assert_status(
            tare_aead_open(&theirs, key, header, tare_slice_of(expected, size), actual, tags[0]),
            TARE_ERROR_AUTHENTICATION);
        assert_slice(tare_slice_of(actual, size), tare_slice_of(zeros, size));
    }
    tare_aead_discard(&theirs);
}

TEST(the_aeads_match_and_release_no_forgery) {
    compare_aeads(&tare_aes128_gcm, &tare_psa_aes128_gcm);
    compare_aeads(&tare_aes256_gcm, &tare_psa_aes256_gcm);
    compare_aeads(&tare_aes128_ccm, &tare_psa_aes128_ccm);
    compare_aeads(&tare_aes128_ccm8, &tare_psa_aes128_ccm8);
    compare_aeads(&tare_chacha20_poly1305, &tare_psa_chacha20_poly1305);
}

static const tare_key_exchange *const exchanges[][2] = {
    {&tare_x25519_exchange, &tare_psa_x25519_exchange},
    {&tare_p256_exchange, &tare_psa_p256_exchange},
    {&tare_p384_exchange, &tare_psa_p384_exchange}};

TEST(either_side_of_an_exchange_may_be_the_provider) {
    for (size_t i = 0; i < 2 * COUNT(exchanges); i++) {
        const tare_key_exchange *first = exchanges[i / 2][i % 2],
                                *second = exchanges[i / 2][1 - i % 2];
        uint8_t secret[48], offer[97], answer[97], shared[2][48];
        size_t size = first->initiator_share_size;
        assert_int_equal(first->group, second->group);
        assert_ok(initiate(first, p384_secret, secret, offer));
        assert_ok(respond(second, p384_secret, tare_slice_of(offer, size), answer, shared[0]));
        assert_ok(finish(first, secret, tare_slice_of(answer, size), shared[1]));
        assert_memory_equal(shared[0], shared[1], first->shared_size);
        tare_key_exchange_discard(first, secret);
    }
}

TEST(a_failed_exchange_names_its_cause) {
    for (size_t i = 0; i < COUNT(exchanges); i++) {
        const tare_key_exchange *provider = exchanges[i][1];
        uint8_t secret[4], bad[97] = {i ? 4 : 1}, share[97], shared[48];
        tare_slice point = tare_slice_of(bad, provider->initiator_share_size);
        assert_status(respond(provider, NULL, point, share, shared), TARE_ERROR_PUBLIC_KEY);
        assert_status(respond(provider, NULL, tare_slice_after(point, 1), share, shared),
                      TARE_ERROR_PUBLIC_KEY);
        has_entropy = false;
        assert_status(initiate(provider, NULL, secret, share), TARE_ERROR_ENTROPY);
        has_entropy = true;
        tare_key_exchange_discard(provider, secret);
        assert_status(finish(provider, secret, point, shared), TARE_ERROR_NOT_FOUND);
    }
}

static psa_key_id_t stored_key(tare_slice secret, psa_key_usage_t usage,
                               psa_algorithm_t algorithm) {
    psa_key_attributes_t attributes =
        volatile_key(PSA_KEY_TYPE_ECC_KEY_PAIR(PSA_ECC_FAMILY_SECP_R1), usage, algorithm);
    psa_key_id_t identifier;
    assert_int_equal(psa_import_key(&attributes, secret.data, secret.size, &identifier), 0);
    return identifier;
}

TEST(a_key_that_cannot_be_exported_signs) {
    tare_signed_message message = hashed(&tare_psa_sha256, TARE_TEXT("sample"));
    psa_key_id_t identifier = stored_key(BYTES(p256_secret), PSA_KEY_USAGE_SIGN_HASH,
                                         PSA_ALG_DETERMINISTIC_ECDSA(PSA_ALG_SHA_256));
    uint8_t public_key[65], signature[64];
    size_t size;
    tare_psa_key key;
    assert_int_equal(psa_export_key(identifier, signature, 64, &size), PSA_ERROR_NOT_PERMITTED);
    assert_status(tare_psa_key_init(&key, identifier, tare_span_of(public_key, 64)),
                  TARE_ERROR_SPACE);
    assert_ok(tare_psa_key_init(&key, identifier, tare_span_of(public_key, 65)));
    assert_slice(key.key.public_key, BYTES(p256_public));
    assert_ok(sign(&key.key, message, signature));
    assert_slice(BYTES(signature), BYTES(p256_signature));
    assert_status(sign(&key.key, hashed(&tare_sha384, message.bytes), signature),
                  TARE_ERROR_DENIED);
    psa_destroy_key(identifier);
    assert_status(sign(&key.key, message, signature), TARE_ERROR_NOT_FOUND);
    identifier = stored_key(BYTES(p256_secret), PSA_KEY_USAGE_DERIVE, PSA_ALG_ECDH);
    assert_status(tare_psa_key_init(&key, identifier, tare_span_of(public_key, 65)),
                  TARE_ERROR_DENIED);
    assert_ok(
        finish(&tare_psa_p256_exchange, (uint8_t *)&identifier, BYTES(p256_public), signature));
    assert_memory_equal(signature, p256_shared, 32);
    psa_destroy_key(identifier);
}

/* Both verifiers accept what the key signs, and refuse it for another message. */
static void sign_and_verify(psa_key_id_t identifier, tare_signed_message message,
                            const tare_verifier *own, const tare_verifier *provider) {
    uint8_t public_key[256 + 16], bytes[256];
    tare_psa_key key;
    assert_ok(tare_psa_key_init(&key, identifier, tare_span_of(public_key, sizeof public_key)));
    assert_int_equal(key.key.kind, own->kind);
    assert_ok(sign(&key.key, message, bytes));
    tare_slice signature = tare_slice_of(bytes, key.key.signature_size);
    for (int i = 0; i < 4; i++) {
        message.bytes.size -= i == 2;
        assert_status(verify(i % 2 ? own : provider, key.key.public_key, message, signature),
                      i < 2 ? TARE_OK : TARE_ERROR_SIGNATURE);
    }
}

TEST(ecdsa_works_both_ways) {
    static const uint8_t text[1000];
    psa_algorithm_t any = PSA_ALG_ECDSA(PSA_ALG_ANY_HASH);
    psa_key_id_t p256 = stored_key(BYTES(p256_secret), PSA_KEY_USAGE_SIGN_HASH, any);
    psa_key_id_t p384 = stored_key(BYTES(p384_secret), PSA_KEY_USAGE_SIGN_HASH, any);
    sign_and_verify(p256, hashed(&tare_sha512, BYTES(text)), &tare_p256_verifier,
                    &tare_psa_p256_verifier);
    sign_and_verify(p384, hashed(&tare_sha256, BYTES(text)), &tare_p384_verifier,
                    &tare_psa_p384_verifier);
    tare_signed_message message = hashed(&tare_sha384, TARE_TEXT("sample"));
    assert_ok(verify(&tare_psa_p384_verifier, BYTES(p384_public), message, BYTES(p384_signature)));
    assert_status(
        verify(&tare_psa_p256_verifier, BYTES(p384_public), message, BYTES(p384_signature)),
        TARE_ERROR_PUBLIC_KEY);
    assert_status(verify(&tare_psa_p256_verifier, tare_slice_of(p384_public, 65), message,
                         BYTES(p256_signature)),
                  TARE_ERROR_PUBLIC_KEY);
    psa_destroy_key(p256);
    psa_destroy_key(p384);
}

TEST(rsa_works_with_both_paddings) {
    psa_key_attributes_t attributes = volatile_key(
        PSA_KEY_TYPE_RSA_KEY_PAIR, PSA_KEY_USAGE_SIGN_HASH, PSA_ALG_RSA_PSS(PSA_ALG_ANY_HASH));
    tare_signed_message message = hashed(&tare_sha256, TARE_TEXT("sample"));
    psa_key_id_t identifier;
    psa_set_key_enrollment_algorithm(&attributes, PSA_ALG_RSA_PKCS1V15_SIGN(PSA_ALG_ANY_HASH));
    psa_set_key_bits(&attributes, 2048);
    assert_int_equal(psa_generate_key(&attributes, &identifier), 0);
    sign_and_verify(identifier, message, &tare_rsa_verifier, &tare_psa_rsa_verifier);
    message.pss = true;
    sign_and_verify(identifier, message, &tare_rsa_verifier, &tare_psa_rsa_verifier);
    psa_destroy_key(identifier);

    uint8_t public_key[160];
    size_t size;
    tare_psa_key key;
    psa_set_key_bits(&attributes, 1024);
    assert_int_equal(psa_generate_key(&attributes, &identifier), 0);
    assert_status(tare_psa_key_init(&key, identifier, tare_span_of(public_key, 160)),
                  TARE_ERROR_KEY_SIZE);
    assert_int_equal(psa_export_public_key(identifier, public_key, sizeof public_key, &size), 0);
    assert_status(verify(&tare_psa_rsa_verifier, tare_slice_of(public_key, size), message,
                         tare_slice_of(public_key, 128)),
                  TARE_ERROR_KEY_SIZE);
    psa_destroy_key(identifier);
}

#define CHECK(name) cmocka_unit_test_teardown(name, no_key_is_left)

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECK(the_hash_can_be_copied_and_keyed),
        CHECK(the_aeads_match_and_release_no_forgery),
        CHECK(either_side_of_an_exchange_may_be_the_provider),
        CHECK(a_failed_exchange_names_its_cause),
        CHECK(a_key_that_cannot_be_exported_signs),
        CHECK(ecdsa_works_both_ways),
        CHECK(rsa_works_with_both_paddings),
    };
    return psa_crypto_init() || cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
