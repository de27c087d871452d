/* P-256 and P-384 against RFC 6979 and OpenSSL. */
/* Links: crypto */
#include "curve_testing.h"

#include "carry_operands.h"
#include "curve_values.h"
#include <openssl/ec.h>
#include <openssl/obj_mac.h>

typedef struct curve {
    const tare_key_exchange *exchange;
    const tare_verifier *verifier;
    const tare_modulus *order;
    int identifier, size;
    EC_GROUP *group;
} curve;

static curve curves[] = {
    {&tare_p256_exchange, &tare_p256_verifier, &tare_p256_order, NID_X9_62_prime256v1, 32, NULL},
    {&tare_p256_compact_exchange, &tare_p256_compact_verifier, &tare_p256_order,
     NID_X9_62_prime256v1, 32, NULL},
    {&tare_p384_exchange, &tare_p384_verifier, &tare_p384_order, NID_secp384r1, 48, NULL},
};
#define EACH_CURVE for (const curve *c = curves; c < curves + COUNT(curves); c++)

static BN_CTX *pool;

static BIGNUM *big(const uint8_t *bytes, int size) {
    return BN_bin2bn(bytes, size, BN_CTX_get(pool));
}

/* `offset` modulo the order. */
static BIGNUM *near_zero(const curve *c, int offset) {
    BIGNUM *number = BN_CTX_get(pool);
    BN_set_word(number, (BN_ULONG)abs(offset));
    BN_set_negative(number, offset < 0);
    BN_nnmod(number, number, EC_GROUP_get0_order(c->group), pool);
    return number;
}

static BIGNUM *awkward(const curve *c, uint32_t *seed) {
    uint32_t words[RESIDUE_WORDS];
    uint8_t bytes[48];
    do {
        carry_operand(seed, words, c->order, true);
    } while (tare_words_are_zero(words, c->order->words));
    tare_words_store_be(bytes, words, c->order->words);
    return big(bytes, c->size);
}

static BIGNUM *product(const curve *c, const BIGNUM *a, const BIGNUM *b) {
    BIGNUM *result = BN_CTX_get(pool);
    BN_mod_mul(result, a, b, EC_GROUP_get0_order(c->group), pool);
    return result;
}

static BIGNUM *quotient(const curve *c, const BIGNUM *a, const BIGNUM *b) {
    return product(c, a, BN_mod_inverse(BN_CTX_get(pool), b, EC_GROUP_get0_order(c->group), pool));
}

/* Encodes `of_base` G + `factor` `point`, and frees the point. */
static tare_slice combination(const curve *c, uint8_t bytes[97], const BIGNUM *of_base,
                              EC_POINT *point, const BIGNUM *factor) {
    EC_POINT *sum = EC_POINT_new(c->group);
    assert_true(EC_POINT_mul(c->group, sum, of_base, point, factor, pool));
    size_t size = EC_POINT_point2oct(c->group, sum, POINT_CONVERSION_UNCOMPRESSED, bytes, 97, pool);
    EC_POINT_free(sum);
    EC_POINT_free(point);
    return tare_slice_of(bytes, size);
}

static tare_slice times_base(const curve *c, uint8_t bytes[97], const BIGNUM *scalar) {
    return combination(c, bytes, scalar, NULL, NULL);
}

static void agree(const curve *c, const BIGNUM *ours, const BIGNUM *theirs) {
    uint8_t entropy[48], secret[48], peer[97], expected[97], share[97], shared[48];
    tare_slice peer_share = times_base(c, peer, theirs);
    BN_bn2binpad(ours, entropy, c->size);
    assert_ok(initiate(c->exchange, entropy, secret, share));
    assert_slice(tare_slice_of(share, peer_share.size), times_base(c, expected, ours));
    assert_ok(finish(c->exchange, secret, peer_share, shared));
    times_base(c, expected, product(c, ours, theirs));
    assert_memory_equal(shared, expected + 1, (size_t)c->size);
}

/* Near zero and the order, the last additions meet equal and opposite points. */
TEST(ecdh_agrees_with_openssl) {
    uint32_t seed = 1;
    EACH_CURVE {
        int reach = (int)test_rounds(c == curves ? 34 : 4, 5000);
        for (int offset = -reach; offset <= reach; offset++) {
            BN_CTX_start(pool);
            agree(c, near_zero(c, offset ? offset : 30), awkward(c, &seed));
            agree(c, awkward(c, &seed), awkward(c, &seed));
            BN_CTX_end(pool);
        }
    }
}

TEST(a_responder_gives_both_results) {
    uint8_t share[97], shared[48];
    assert_ok(respond(&tare_p384_exchange, p384_secret, BYTES(p384_public), share, shared));
    assert_slice(BYTES(share), BYTES(p384_public));
    assert_slice(BYTES(shared), BYTES(p384_shared));
}

static void expect_bad_point(const curve *c, tare_slice point) {
    uint8_t share[97], shared[48];
    assert_status(respond(c->exchange, p384_secret, point, share, shared), TARE_ERROR_PUBLIC_KEY);
    assert_status(finish(c->exchange, p384_secret, point, shared), TARE_ERROR_PUBLIC_KEY);
    assert_status(verify(c->verifier, point, hashed(&tare_sha256, point),
                         tare_slice_of(p384_signature, 2 * (size_t)c->size)),
                  TARE_ERROR_PUBLIC_KEY);
}

/* The first point whose x is above `x`, which is changed to match. */
static EC_POINT *next_point(const curve *c, BIGNUM *x) {
    EC_POINT *point = EC_POINT_new(c->group);
    do {
        BN_add_word(x, 1);
    } while (!EC_POINT_set_compressed_coordinates(c->group, point, x, 0, pool));
    return point;
}

TEST(points_off_the_curve_are_refused) {
    EACH_CURVE {
        uint8_t bytes[98] = {4}, shared[48];
        size_t size = 1 + 2 * (size_t)c->size;
        expect_bad_point(c, tare_slice_of(bytes, size));
        expect_bad_point(c, test_hex("00"));
        expect_bad_point(c, tare_text(NULL));
        BN_CTX_start(pool);
        BIGNUM *x = BN_CTX_get(pool);
        tare_slice point = combination(c, bytes, NULL, next_point(c, x), BN_value_one());
        assert_ok(finish(c->exchange, p384_secret, point, shared));
        expect_bad_point(c, tare_slice_of(bytes, size - 1));
        expect_bad_point(c, tare_slice_of(bytes, size + 1));
        for (size_t i = 0; i < size; i++) {
            bytes[i] ^= 2;
            expect_bad_point(c, point);
            bytes[i] ^= 2;
        }
        BN_add(x, x, EC_GROUP_get0_field(c->group));
        assert_int_equal(BN_bn2binpad(x, bytes + 1, c->size), c->size);
        expect_bad_point(c, point);
        BN_CTX_end(pool);
    }
}

TEST(bad_scalars_and_failed_entropy_are_refused) {
    EACH_CURVE {
        uint8_t bad[3][48] = {{0}}, secret[48], share[97], shared[48];
        tare_slice peer = c->size == 32 ? BYTES(p256_public) : BYTES(p384_public);
        tare_p256_key key;
        tare_words_store_be(bad[1], c->order->value, c->order->words);
        memset(bad[2], 0xff, 48);
        for (size_t i = 0; i < COUNT(bad); i++) {
            assert_status(finish(c->exchange, bad[i], peer, shared), TARE_ERROR_PRIVATE_KEY);
            assert_status(initiate(c->exchange, bad[i], secret, share), TARE_ERROR_ENTROPY);
            assert_status(respond(c->exchange, bad[i], peer, share, shared), TARE_ERROR_ENTROPY);
            assert_status(tare_p256_key_init(&key, bad[i]), TARE_ERROR_PRIVATE_KEY);
            assert_status(tare_p256_generate(STUCK(bad[i]), secret), TARE_ERROR_ENTROPY);
        }
        assert_status(initiate(c->exchange, NULL, secret, share), TARE_ERROR_ENTROPY);
        assert_status(tare_p256_generate(NULL, secret), TARE_ERROR_ENTROPY);
    }
}

TEST(ecdsa_gives_the_values_of_rfc_6979) {
    const struct {
        const tare_hash_algorithm *hash;
        const char *message, *signature;
    } cases[] = {
        {&tare_sha1, "sample",
         "61340C88C3AAEBEB4F6D667F672CA9759A6CCAA9FA8811313039EE4A35471D32"
         "6D7F147DAC089441BB2E2FE8F7A3FA264B9C475098FDCF6E00D7C996E1B8B7EB"},
        {&tare_sha256, "sample",
         "EFD48B2AACB6A8FD1140DD9CD45E81D69D2C877B56AAF991C34D0EA84EAF3716"
         "F7CB1C942D657C41D436C7A1B6E29F65F3E900DBB9AFF4064DC4AB2F843ACDA8"},
        {&tare_sha512, "sample",
         "8496A60B5E9B47C825488827E0495B0E3FA109EC4568FD3F8D1097678EB97F00"
         "2362AB1ADBE2B8ADF9CB9EDAB740EA6049C028114F2460F96554F61FAE3302FE"},
    };
    tare_p256_key keys[2];
    uint8_t signature[64], digest[64];
    assert_ok(tare_p256_key_init(&keys[0], p256_secret));
    assert_ok(tare_p256_compact_key_init(&keys[1], p256_secret));
    for (size_t i = 0; i < 4 * COUNT(cases); i++) {
        const tare_signing_key *key = &keys[i % 2].key;
        tare_signed_message message = hashed(cases[i / 4].hash, tare_text(cases[i / 4].message));
        if (i & 2) {
            assert_ok(tare_hash_compute(message.hash, message.bytes, digest));
            message.bytes = tare_slice_of(digest, message.hash->size);
            message.is_digest = true;
        }
        assert_slice(key->public_key, BYTES(p256_public));
        assert_ok(sign(key, message, signature));
        assert_slice(BYTES(signature), test_hex(cases[i / 4].signature));
        assert_ok(verify(curves[i % 2].verifier, key->public_key, message, BYTES(signature)));
    }
    assert_status(sign(&keys[0].key, hashed(NULL, BYTES(digest)), signature), TARE_ERROR_ARGUMENT);
    assert_status(sign(&keys[0].key,
                       (tare_signed_message){&tare_sha256, BYTES(digest), true, false}, signature),
                  TARE_ERROR_ARGUMENT);
}

/* SHA-256, except that it is all ones but for its last byte where that is a multiple of three. */
static tare_status finish_badly(tare_hash *hash, uint8_t *digest) {
    tare_status status = tare_sha256.finish(hash, digest);
    if (digest[31] % 3 == 0) {
        memset(digest, 0xff, 31);
    }
    return status;
}

/* RFC 6979 section 3.2, for a 32-byte hash. Returns how many candidates it refused. */
static int reference_nonce(const tare_hash_algorithm *hash, const uint8_t *digest, uint8_t *nonce) {
    uint8_t key[32] = {0}, input[97];
    memset(input, 1, 32);
    memcpy(input + 33, p256_secret, 32);
    memcpy(input + 65, digest, 32);
    for (int round = 0;; round++) {
        input[32] = round == 1;
        assert_ok(
            tare_hmac_compute(hash, BYTES(key), tare_slice_of(input, round < 2 ? 97 : 33), key));
        for (int i = 0; i < (round ? 2 : 1); i++) {
            assert_ok(tare_hmac_compute(hash, BYTES(key), tare_slice_of(input, 32), input));
        }
        if (round && memcmp(input, "\xff\xff\xff\xff", 4) != 0) {
            memcpy(nonce, input, 32);
            return round - 1;
        }
    }
}

TEST(a_nonce_above_the_order_is_drawn_again) {
    tare_hash_algorithm hash = tare_sha256;
    tare_p256_key key;
    int refused = 0;
    hash.finish = finish_badly;
    assert_ok(tare_p256_key_init(&key, p256_secret));
    for (uint8_t i = 0; i < 12; i++) {
        uint8_t digest[32] = {i}, nonce[32], point[97], signature[64];
        refused += reference_nonce(&hash, digest, nonce);
        assert_ok(
            sign(&key.key, (tare_signed_message){&hash, BYTES(digest), true, false}, signature));
        BN_CTX_start(pool);
        times_base(curves, point, big(nonce, 32));
        BN_CTX_end(pool);
        assert_memory_equal(signature, point + 1, 32);
    }
    assert_true(refused > 1);
}

static tare_status verify_numbers(const curve *c, tare_slice public_key, const BIGNUM *digest,
                                  const BIGNUM *r, const BIGNUM *s) {
    uint8_t bytes[48], signature[96];
    tare_signed_message message = {c->size == 32 ? &tare_sha256 : &tare_sha384,
                                   tare_slice_of(bytes, (size_t)c->size), true, false};
    assert_int_equal(BN_bn2binpad(digest, bytes, c->size), c->size);
    assert_int_equal(BN_bn2binpad(r, signature, c->size), c->size);
    assert_int_equal(BN_bn2binpad(s, signature + c->size, c->size), c->size);
    return verify(c->verifier, public_key, message, tare_slice_of(signature, 2 * (size_t)c->size));
}

/* Makes the signature for which a verifier computes u1 G + u2 Q, where Q is `secret` G. */
static void verify_chosen(const curve *c, const BIGNUM *secret, const BIGNUM *u1,
                          const BIGNUM *u2) {
    uint8_t key[97], point[97];
    tare_slice public_key = times_base(c, key, secret);
    BIGNUM *nonce = product(c, u2, secret);
    BN_add(nonce, nonce, u1);
    bool infinite = times_base(c, point, product(c, nonce, BN_value_one())).size == 1;
    BIGNUM *r = infinite ? near_zero(c, 1) : product(c, big(point + 1, c->size), BN_value_one());
    BIGNUM *s = quotient(c, r, u2), *digest = product(c, u1, s);
    assert_status(verify_numbers(c, public_key, digest, r, s),
                  infinite ? TARE_ERROR_SIGNATURE : TARE_OK);
    if (!infinite && BN_num_bits(nonce) > 16) {
        BN_add_word(digest, 1);
        assert_status(verify_numbers(c, public_key, digest, r, s), TARE_ERROR_SIGNATURE);
    }
}

/* What the comb adds last for u1 = 1: every term of that digit is negative. */
static BIGNUM *last_term(const curve *c) {
    const tare_comb *comb = ((const tare_curve *)c->verifier->context)->comb;
    BIGNUM *term = BN_CTX_get(pool);
    for (int i = 0; i < comb->teeth; i++) {
        BN_set_bit(term, i * comb->spacing);
    }
    return product(c, term, near_zero(c, -1));
}

TEST(verification_survives_equal_and_opposite_points) {
    uint32_t seed = 2;
    EACH_CURVE {
        BN_CTX_start(pool);
        BIGNUM *one = near_zero(c, 1), *doubling = product(c, last_term(c), near_zero(c, 2));
        BN_sub_word(doubling, 1);
        verify_chosen(c, one, one, doubling);
        verify_chosen(c, one, one, near_zero(c, -1));
        verify_chosen(c, one, near_zero(c, 0), one);
        verify_chosen(c, near_zero(c, -1), near_zero(c, 7), near_zero(c, 7));
        for (size_t round = 0; round < test_rounds(c == curves ? 40 : 6, 5000); round++) {
            verify_chosen(c, awkward(c, &seed), awkward(c, &seed), awkward(c, &seed));
        }
        BN_CTX_end(pool);
    }
}

/* With u1 = 0 and u2 = 1 the sum is the key itself, whose x can be chosen. */
TEST(r_is_compared_modulo_the_order_and_must_be_reduced) {
    EACH_CURVE {
        uint8_t bytes[97];
        BN_CTX_start(pool);
        BIGNUM *x = BN_copy(BN_CTX_get(pool), EC_GROUP_get0_order(c->group)),
               *zero = near_zero(c, 0);
        tare_slice key = combination(c, bytes, NULL, next_point(c, x), BN_value_one());
        BIGNUM *r = product(c, x, BN_value_one());
        assert_ok(verify_numbers(c, key, zero, r, r));
        assert_ok(verify_numbers(c, key, EC_GROUP_get0_order(c->group), r, r));
        assert_status(verify_numbers(c, key, zero, x, r), TARE_ERROR_SIGNATURE);
        assert_status(verify_numbers(c, key, zero, r, x), TARE_ERROR_SIGNATURE);
        assert_status(verify_numbers(c, key, zero, zero, r), TARE_ERROR_SIGNATURE);
        assert_status(verify_numbers(c, key, zero, r, zero), TARE_ERROR_SIGNATURE);
        assert_status(verify(c->verifier, key, hashed(&tare_sha256, key), key),
                      TARE_ERROR_SIGNATURE);
        BN_CTX_end(pool);
    }
}

TEST(openssl_accepts_signatures_of_long_messages) {
    uint64_t seed = 3;
    uint8_t bytes[1500], secret[32], digest[32], signature[64], point[97];
    for (size_t round = 0; round < test_rounds(50, 20000); round++) {
        tare_slice message = tare_slice_of(bytes, round * 32 % sizeof bytes);
        tare_p256_key key;
        test_fill(&seed, bytes, sizeof bytes);
        assert_ok(tare_p256_generate(STUCK(bytes), secret));
        assert_ok(tare_p256_key_init(&key, secret));
        assert_ok(sign(&key.key, hashed(&tare_sha256, message), signature));
        assert_ok(verify(&tare_p256_verifier, key.key.public_key, hashed(&tare_sha256, message),
                         BYTES(signature)));
        assert_ok(tare_hash_compute(&tare_sha256, message, digest));
        BN_CTX_start(pool);
        BIGNUM *r = big(signature, 32), *s = big(signature + 32, 32);
        EC_POINT *public_key = EC_POINT_new(curves->group);
        assert_true(EC_POINT_oct2point(curves->group, public_key, key.public_key, 65, pool));
        combination(curves, point, quotient(curves, big(digest, 32), s), public_key,
                    quotient(curves, r, s));
        assert_memory_equal(point + 1, signature, 32);
        BN_CTX_end(pool);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ecdh_agrees_with_openssl),
        cmocka_unit_test(a_responder_gives_both_results),
        cmocka_unit_test(points_off_the_curve_are_refused),
        cmocka_unit_test(bad_scalars_and_failed_entropy_are_refused),
        cmocka_unit_test(ecdsa_gives_the_values_of_rfc_6979),
        cmocka_unit_test(a_nonce_above_the_order_is_drawn_again),
        cmocka_unit_test(verification_survives_equal_and_opposite_points),
        cmocka_unit_test(r_is_compared_modulo_the_order_and_must_be_reduced),
        cmocka_unit_test(openssl_accepts_signatures_of_long_messages),
    };
    pool = BN_CTX_new();
    for (size_t i = 0; i < COUNT(curves); i++) {
        curves[i].group = EC_GROUP_new_by_curve_name(curves[i].identifier);
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
