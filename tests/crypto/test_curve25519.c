/* X25519 and Ed25519 against their RFCs and libsodium. */
/* Links: sodium */
#include "curve_testing.h"

#include "carry_operands.h"
#include "curve_values.h"
#include <sodium.h>

/* The two descriptors, then every kernel. */
static const tare_key_exchange *exchange_at(size_t index) {
    return index == 0   ? &tare_x25519_exchange
           : index == 1 ? &tare_x25519_compact_exchange
                        : tare_x25519_kernel(index - 2);
}

static void awkward_bytes(uint32_t *seed, uint8_t bytes[32]) {
    uint32_t words[8];
    carry_operand(seed, words, &tare_25519_prime, false);
    tare_words_store_le(bytes, words);
}

TEST(x25519_gives_the_values_of_rfc_7748) {
    uint8_t secret[32], share[32], shared[32];
    size_t count = 0;
    for (const tare_key_exchange *exchange; (exchange = exchange_at(count)); count++) {
        assert_ok(initiate(exchange, x25519_secret, secret, share));
        assert_slice(BYTES(share), BYTES(x25519_share));
        assert_ok(finish(exchange, secret, BYTES(x25519_peer), shared));
        assert_slice(BYTES(shared), BYTES(x25519_shared));
        tare_key_exchange_discard(exchange, secret);
        assert_status(finish(exchange, secret, BYTES(x25519_peer), shared), TARE_ERROR_PRIVATE_KEY);
        memset(share, 0, sizeof share);
        memset(shared, 0, sizeof shared);
        assert_ok(respond(exchange, x25519_secret, BYTES(x25519_peer), share, shared));
        assert_slice(BYTES(share), BYTES(x25519_share));
        assert_slice(BYTES(shared), BYTES(x25519_shared));
    }
    assert_true(count >= 5);
    assert_string_equal(tare_x25519_kernel(0)->name, "x25519_portable32");
}

TEST(x25519_survives_a_thousand_iterations) {
    uint8_t k[32] = {9}, u[32] = {9}, old[32];
    for (int i = 0; i < 1000; i++) {
        memcpy(old, k, sizeof k);
        assert_ok(tare_x25519(k, k, u));
        memcpy(u, old, sizeof u);
    }
    assert_slice(BYTES(k),
                 test_hex("684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51"));
}

TEST(x25519_agrees_with_libsodium) {
    uint32_t seed = 1;
    uint8_t secret[32], point[32], expected[32], actual[32];
    for (size_t round = 0; round < test_rounds(40, 20000); round++) {
        awkward_bytes(&seed, secret);
        awkward_bytes(&seed, point);
        secret[0] |= 1;
        bool refused = crypto_scalarmult(expected, secret, point) != 0;
        for (size_t i = 0; exchange_at(i); i++) {
            assert_status(finish(exchange_at(i), secret, BYTES(point), actual),
                          refused ? TARE_ERROR_PUBLIC_KEY : TARE_OK);
            assert_true(refused || memcmp(actual, expected, sizeof actual) == 0);
        }
        crypto_scalarmult_base(expected, secret);
        assert_ok(tare_x25519_public_key(actual, secret));
        assert_slice(BYTES(actual), BYTES(expected));
    }
}

TEST(x25519_refuses_bad_shares_and_failed_entropy) {
    static const char *const low_order[] = {
        "0000000000000000000000000000000000000000000000000000000000000000",
        "0100000000000000000000000000000000000000000000000000000000000080",
        "e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800",
        "5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157",
        "ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        "edffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        "eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        "",
        "09",
        "090000000000000000000000000000000000000000000000000000000000000000"};
    const tare_key_exchange *exchange = &tare_x25519_exchange;
    uint8_t zeros[32] = {0}, secret[32], share[32] = {0}, shared[32] = {0};
    for (size_t i = 0; i < COUNT(low_order); i++) {
        assert_status(respond(exchange, x25519_secret, test_hex(low_order[i]), share, shared),
                      TARE_ERROR_PUBLIC_KEY);
    }
    const uint8_t *dead[] = {NULL, zeros};
    for (size_t i = 0; i < COUNT(dead); i++) {
        assert_status(initiate(exchange, dead[i], secret, share), TARE_ERROR_ENTROPY);
        assert_status(respond(exchange, dead[i], BYTES(x25519_peer), share, shared),
                      TARE_ERROR_ENTROPY);
    }
    assert_status(tare_x25519_public_key(share, zeros), TARE_ERROR_PRIVATE_KEY);
    assert_slice(BYTES(share), BYTES(zeros));
    assert_slice(BYTES(shared), BYTES(zeros));
}

TEST(a_job_takes_slices_and_then_stays_ended) {
    uint64_t workspace[TARE_X25519_WORKSPACE_SIZE / 8];
    uint8_t shared[32];
    const tare_key_exchange *exchange = &tare_x25519_exchange;
    assert_ok(
        exchange->start_finish(exchange, workspace, x25519_secret, BYTES(x25519_peer), shared));
    assert_status(tare_job_step((tare_job *)workspace), TARE_AGAIN);
    assert_ok(tare_job_finish((tare_job *)workspace));
    assert_status(tare_job_step((tare_job *)workspace), TARE_ERROR_STATE);
}

static tare_status ed25519_verify(tare_slice public_key, tare_slice message, tare_slice signature) {
    return verify(&tare_ed25519_verifier, public_key, hashed(NULL, message), signature);
}

TEST(ed25519_gives_the_value_of_rfc_8032) {
    tare_ed25519_key key;
    uint8_t signature[64];
    tare_ed25519_key_init(&key, ed25519_seed);
    assert_slice(key.key.public_key, BYTES(ed25519_public));
    assert_ok(sign(&key.key, hashed(NULL, tare_text(NULL)), signature));
    assert_slice(BYTES(signature),
                 test_hex("e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155"
                          "5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b"));
    assert_ok(ed25519_verify(key.key.public_key, tare_text(NULL), BYTES(signature)));
    tare_signed_message digest = {&tare_sha256, BYTES(ed25519_seed), true, false};
    assert_status(sign(&key.key, digest, signature), TARE_ERROR_UNSUPPORTED);
    assert_status(verify(&tare_ed25519_verifier, key.key.public_key, digest, BYTES(signature)),
                  TARE_ERROR_UNSUPPORTED);
}

TEST(ed25519_agrees_with_libsodium) {
    uint64_t seed = 2;
    uint8_t key_seed[32], secret[64], expected[64];
    struct {
        uint8_t public_key[32], signature[64], message[1200];
    } all;
    for (size_t round = 0; round < test_rounds(150, 50000); round++) {
        tare_slice message = tare_slice_of(all.message, round * 8 % sizeof all.message);
        tare_ed25519_key key;
        test_fill(&seed, key_seed, sizeof key_seed);
        test_fill(&seed, all.message, message.size);
        crypto_sign_seed_keypair(all.public_key, secret, key_seed);
        crypto_sign_detached(expected, NULL, message.data, message.size, secret);
        tare_ed25519_key_init(&key, key_seed);
        assert_slice(key.key.public_key, BYTES(all.public_key));
        assert_ok(sign(&key.key, hashed(NULL, message), all.signature));
        assert_slice(BYTES(all.signature), BYTES(expected));
        assert_ok(ed25519_verify(BYTES(all.public_key), message, BYTES(all.signature)));
        ((uint8_t *)&all)[test_random(&seed) % (96 + message.size)] ^= (uint8_t)(1U << round % 8);
        assert_int_not_equal(ed25519_verify(BYTES(all.public_key), message, BYTES(all.signature)),
                             TARE_OK);
    }
}

/* Each signature here satisfies the equation, so only a check of its own can refuse it. */
TEST(ed25519_refuses_what_is_not_canonical_or_of_low_order) {
    tare_slice message = BYTES(ed25519_public);
    uint8_t signature[64], identity[32] = {1}, secret[64], challenge[64];
    uint32_t s[8];

    memcpy(signature, ed25519_signature, 64);
    tare_words_load_le(s, signature + 32);
    tare_words_add_if(s, s, tare_25519_order.value, 1, 8);
    tare_words_store_le(signature + 32, s);
    assert_status(ed25519_verify(BYTES(ed25519_public), message, BYTES(signature)),
                  TARE_ERROR_SIGNATURE);

    /* R = B and S = 1, for the identity as the key, and for the same with p added. */
    memset(signature, 0x66, 32);
    signature[0] = 0x58;
    memcpy(signature + 32, identity, 32);
    assert_status(ed25519_verify(BYTES(identity), message, BYTES(signature)),
                  TARE_ERROR_PUBLIC_KEY);
    assert_status(
        ed25519_verify(test_hex("eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f"),
                       message, BYTES(signature)),
        TARE_ERROR_PUBLIC_KEY);

    /* R is the identity and S = k a. */
    uint8_t hashed_bytes[96] = {1};
    memcpy(hashed_bytes + 32, ed25519_public, 32);
    memcpy(hashed_bytes + 64, ed25519_public, 32);
    crypto_hash_sha512(challenge, hashed_bytes, sizeof hashed_bytes);
    crypto_core_ed25519_scalar_reduce(challenge, challenge);
    crypto_hash_sha512(secret, ed25519_seed, 32);
    secret[0] &= 248;
    secret[31] = (secret[31] & 127) | 64;
    memcpy(signature, identity, 32);
    crypto_core_ed25519_scalar_mul(signature + 32, challenge, secret);
    assert_status(ed25519_verify(BYTES(ed25519_public), message, BYTES(signature)),
                  TARE_ERROR_SIGNATURE);
}

TEST(ed25519_refuses_keys_off_the_curve_and_wrong_sizes) {
    static const char *const keys[] = {
        "0200000000000000000000000000000000000000000000000000000000000000",
        "0000000000000000000000000000000000000000000000000000000000000080",
        "ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
        "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac03fa",
        "",
        "03"};
    tare_slice key = BYTES(ed25519_public), signature = BYTES(ed25519_signature);
    for (size_t i = 0; i < COUNT(keys); i++) {
        assert_status(ed25519_verify(test_hex(keys[i]), key, signature), TARE_ERROR_PUBLIC_KEY);
    }
    assert_status(ed25519_verify(key, key, tare_slice_first(signature, 63)), TARE_ERROR_SIGNATURE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x25519_gives_the_values_of_rfc_7748),
        cmocka_unit_test(x25519_survives_a_thousand_iterations),
        cmocka_unit_test(x25519_agrees_with_libsodium),
        cmocka_unit_test(x25519_refuses_bad_shares_and_failed_entropy),
        cmocka_unit_test(a_job_takes_slices_and_then_stays_ended),
        cmocka_unit_test(ed25519_gives_the_value_of_rfc_8032),
        cmocka_unit_test(ed25519_agrees_with_libsodium),
        cmocka_unit_test(ed25519_refuses_what_is_not_canonical_or_of_low_order),
        cmocka_unit_test(ed25519_refuses_keys_off_the_curve_and_wrong_sizes),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
