/* Links: crypto */
#include "engine_model.h"
#include "random_sources.h"

#include "crypto/arch/x86_features.h"
#include "crypto/modular/big_number.h"

static _Alignas(8) uint8_t workspace[TARE_DH14_WORKSPACE_SIZE];
static uint8_t secret[TARE_DH14_SECRET_SIZE], share[257], reply[256], ours[256], theirs[256];

static void fill_for_carries(uint64_t *seed, uint32_t *number, size_t words) {
    uint64_t odds = test_random(seed) % 5;
    for (size_t i = 0; i < words; i++) {
        uint64_t choice = test_random(seed);
        number[i] = choice % 4 < odds ? UINT32_MAX : choice / 4 % 2 ? 0 : (uint32_t)(choice >> 32);
    }
}

TEST(every_kernel_matches_openssl_on_carries) {
    tare_montgomery_kernel *kernels[] = {
        tare_montgomery_32,
#if TARE_MONTGOMERY_64
        tare_montgomery_64,
#endif
#if TARE_X86
        tare_x86_has_adx() ? tare_montgomery_adx : NULL,
#endif
    };
    uint64_t seed = 1;
    uint32_t a[128], b[128], modulus[128], expected[128], result[128], sum[130];
    for (size_t round = 0; round < test_rounds(400, 100000); round++) {
        size_t words = 32 + (round % 2 ? round % 49 * 2 : round % 7 * 16),
               split = test_random(&seed) % words / 2 * 2;
        fill_for_carries(&seed, a, words);
        fill_for_carries(&seed, b, words);
        fill_for_carries(&seed, modulus, words);
        modulus[0] |= 1;
        for (size_t i = 0; i < words; i++) {
            b[i] = round % 3 ? b[i] & modulus[i] : modulus[i];
        }
        b[0] &= ~1U;
        tare_modular_product product = {expected,       a, b, modulus, tare_big_inverse(modulus[0]),
                                        (uint16_t)words};
        model_product(&product);
        for (size_t k = 0; k < COUNT(kernels) && kernels[k] && (k < 2 || words % 16 == 0); k++) {
            tare_big_set(sum, words + 2, 0);
            kernels[k](sum, &product, 0, split);
            kernels[k](sum, &product, split, words);
            tare_big_reduce_once(result, sum, sum[words], modulus, words);
            assert_memory_equal(result, expected, 4 * words);
        }
    }
}

static void peer_power(tare_slice base, const uint8_t *exponent, size_t size) {
    BN_CTX *context = BN_CTX_new();
    BIGNUM *prime = BN_get_rfc3526_prime_2048(NULL), *x = BN_bin2bn(exponent, (int)size, NULL);
    BIGNUM *y = BN_bin2bn(base.data, (int)base.size, NULL);
    assert_true(BN_mod_exp(y, y, x, prime, context) && BN_bn2binpad(y, theirs, 256) == 256);
    BN_free(prime), BN_free(x), BN_free(y);
    BN_CTX_free(context);
}

TEST(group_14_matches_openssl_in_software_and_through_the_hook) {
    seeded_source source = {{seeded_fill}, 2};
    engine_model model = {0};
    tare_modular_multiplier multiplier = {model_multiply, &model};
    for (size_t round = 0; round < test_rounds(4, 200); round++) {
        tare_key_exchange exchange = tare_dh14_exchange;
        exchange.context = round == 1 ? &multiplier : NULL;
        assert_ok(
            tare_key_exchange_initiate(&exchange, workspace, &source.random, secret, share + 1));
        peer_power(TARE_TEXT("\2"), secret, sizeof secret);
        assert_memory_equal(share + 1, theirs, 256);
        assert_ok(tare_key_exchange_respond(&exchange, workspace, &source.random,
                                            tare_slice_of(share, 257), reply, ours));
        peer_power(tare_slice_of(reply, 256), secret, sizeof secret);
        assert_memory_equal(ours, theirs, 256);
        assert_ok(tare_key_exchange_finish(&exchange, workspace, secret, tare_slice_of(reply, 256),
                                           memset(ours, 0, 256)));
        assert_memory_equal(ours, theirs, 256);
        assert_true(all_zero(workspace + sizeof(tare_job), sizeof workspace - sizeof(tare_job)));
    }
    assert_in_range(model.products, 4 * 320, 4 * 460);
}

static tare_status finish(const uint8_t *bytes, size_t size) {
    return tare_key_exchange_finish(&tare_dh14_exchange, workspace, secret,
                                    tare_slice_of(bytes, size), ours);
}

TEST(shares_of_low_order_or_out_of_range_are_refused) {
    BIGNUM *prime = BN_get_rfc3526_prime_2048(NULL);
    memset(secret, 0xff, sizeof secret);
    assert_int_equal(BN_bn2binpad(prime, share, 257), 257);
    BN_free(prime);
    assert_status(finish(share, 257), TARE_ERROR_PUBLIC_KEY);
    share[256]--;
    assert_status(finish(share, 257), TARE_ERROR_PUBLIC_KEY);
    share[256]--;
    assert_ok(finish(share, 257));
    peer_power(tare_slice_of(share, 257), secret, sizeof secret);
    assert_memory_equal(ours, theirs, 256);
    share[0] = 1;
    assert_status(finish(share, 257), TARE_ERROR_PUBLIC_KEY);
    assert_status(tare_job_step((tare_job *)workspace), TARE_ERROR_STATE);
    assert_status(finish(memset(share, 0xff, 256), 256), TARE_ERROR_PUBLIC_KEY);
    assert_status(finish(NULL, 0), TARE_ERROR_PUBLIC_KEY);
    assert_status(finish((const uint8_t *)"\1", 1), TARE_ERROR_PUBLIC_KEY);
    assert_ok(finish((const uint8_t *)"\2", 1));
    memset(secret, 0, sizeof secret);
    assert_status(finish((const uint8_t *)"\2", 1), TARE_ERROR_PRIVATE_KEY);
    assert_status(tare_key_exchange_initiate(&tare_dh14_exchange, workspace, NULL, secret, share),
                  TARE_ERROR_ENTROPY);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kernel_matches_openssl_on_carries),
        cmocka_unit_test(group_14_matches_openssl_in_software_and_through_the_hook),
        cmocka_unit_test(shares_of_low_order_or_out_of_range_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
