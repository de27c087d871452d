/* Every field kernel, and the arithmetic of scalars, against OpenSSL's big numbers. */
/* Links: crypto */
#include "testing.h"

#include "carry_operands.h"
#include <openssl/bn.h>

static BN_CTX *pool;

static BIGNUM *big(const uint32_t *words, size_t count) {
    uint8_t bytes[4 * RESIDUE_WORDS + 4];
    tare_words_store_be(bytes, words, count);
    return BN_bin2bn(bytes, (int)(4 * count), BN_CTX_get(pool));
}

/* Two operands, as both kinds of number. */
typedef struct trial {
    const tare_modulus *modulus;
    bool reduced;
    uint32_t a[RESIDUE_WORDS], b[RESIDUE_WORDS], r[RESIDUE_WORDS];
    BIGNUM *big_a, *big_b, *big_modulus, *expected;
} trial;

static void begin(trial *t, uint32_t *seed) {
    size_t words = t->modulus->words;
    carry_operand(seed, t->a, t->modulus, t->reduced);
    carry_operand(seed, t->b, t->modulus, t->reduced);
    BN_CTX_start(pool);
    t->big_a = big(t->a, words);
    t->big_b = big(t->b, words);
    t->big_modulus = big(t->modulus->value, words);
    t->expected = BN_CTX_get(pool);
}

/* `r`, times `factor` if there is one, must be `expected` modulo the modulus. */
static void compare(trial *t, const char *operation, const BIGNUM *factor) {
    BIGNUM *actual = big(t->r, t->modulus->words);
    bool in_range = !t->reduced || BN_cmp(actual, t->big_modulus) < 0;
    BN_mod_mul(actual, actual, factor ? factor : BN_value_one(), t->big_modulus, pool);
    BN_nnmod(t->expected, t->expected, t->big_modulus, pool);
    if (!in_range || BN_cmp(actual, t->expected) != 0) {
        fail_msg("%s is wrong for %s and %s modulo %s", operation, BN_bn2hex(t->big_a),
                 BN_bn2hex(t->big_b), BN_bn2hex(t->big_modulus));
    }
}

static BIGNUM *montgomery_factor(const trial *t) {
    BIGNUM *factor = BN_CTX_get(pool);
    BN_lshift(factor, BN_value_one(), t->reduced ? 32 * (int)t->modulus->words : 0);
    return factor;
}

/* The result shares memory with the first operand, the second or neither. */
static void apply(trial *t, tare_field_binary *operation, size_t round) {
    memcpy(t->r, round % 3 == 1 ? t->a : t->b, sizeof t->r);
    operation(t->r, round % 3 == 1 ? t->r : t->a, round % 3 == 2 ? t->r : t->b);
}

static void try_kernel(const tare_field *field, const tare_modulus *prime) {
    uint32_t seed = 1;
    trial t = {.modulus = prime, .reduced = prime != &tare_25519_prime};
    for (size_t round = 0; round < test_rounds(6000, 2000000); round++) {
        begin(&t, &seed);
        apply(&t, field->add, round);
        BN_add(t.expected, t.big_a, t.big_b);
        compare(&t, "add", NULL);
        apply(&t, field->subtract, round);
        BN_sub(t.expected, t.big_a, t.big_b);
        compare(&t, "subtract", NULL);
        apply(&t, field->multiply, round);
        BN_mul(t.expected, t.big_a, t.big_b, pool);
        compare(&t, "multiply", montgomery_factor(&t));
        memcpy(t.r, t.a, sizeof t.r);
        field->square(t.r, t.r);
        BN_sqr(t.expected, t.big_a, pool);
        compare(&t, "square", montgomery_factor(&t));
        if (field->add_scaled) {
            uint32_t factor = round % 2 ? 121665 : round % 4 ? 2 : 0xffffff;
            memcpy(t.r, t.b, sizeof t.r);
            field->add_scaled(t.r, t.a, t.r, factor);
            BN_mul_word(BN_copy(t.expected, t.big_b), factor);
            BN_add(t.expected, t.expected, t.big_a);
            compare(&t, "add_scaled", NULL);
        }
        BN_CTX_end(pool);
    }
}

static void try_select(const tare_field *field, size_t words) {
    uint32_t table[16 * RESIDUE_WORDS], chosen[RESIDUE_WORDS];
    uint64_t seed = 2;
    test_fill(&seed, table, sizeof table);
    for (uint32_t count = 2; count <= 16; count *= 2) {
        for (uint32_t index = 0; index < count; index++) {
            field->select(chosen, table, count, index);
            assert_memory_equal(chosen, table + index * words, 4 * words);
        }
    }
}

TEST(every_kernel_agrees_with_openssl) {
    for (size_t i = 0; i < COUNT(kernels_under_test); i++) {
        const kernel_under_test *kernel = &kernels_under_test[i];
        if (kernel->source()) {
            try_kernel(kernel->source(), kernel->prime);
            try_select(kernel->source(), kernel->prime->words);
        }
    }
}

TEST(division_and_products_agree_with_openssl) {
    uint32_t seed = 3;
    for (size_t round = 0; round < test_rounds(6000, 2000000); round++) {
        trial t = {.modulus = moduli_under_test[round % COUNT(moduli_under_test)], .reduced = true};
        begin(&t, &seed);
        tare_residue_divide(t.r, t.a, t.b, t.modulus);
        BN_copy(t.expected, BN_is_zero(t.big_b) ? t.big_b : t.big_a);
        compare(&t, "divide", BN_is_zero(t.big_b) ? NULL : t.big_b);
        carry_operand(&seed, t.a, t.modulus, false);
        t.big_a = big(t.a, t.modulus->words);
        tare_residue_multiply(t.r, t.a, t.b, t.modulus);
        BN_mul(t.expected, t.big_a, t.big_b, pool);
        compare(&t, "multiply", montgomery_factor(&t));
        BN_CTX_end(pool);
    }
}

TEST(any_256_bits_are_reduced_fully) {
    uint32_t seed = 5;
    for (size_t round = 0; round < 1000; round++) {
        trial t = {.modulus = &tare_25519_prime};
        begin(&t, &seed);
        memcpy(t.r, t.a, sizeof t.r);
        tare_field25519_reduce(t.r);
        BN_copy(t.expected, t.big_a);
        t.reduced = true;
        compare(&t, "reduce", NULL);
        BN_CTX_end(pool);
    }
}

TEST(sparse_digits_add_up_to_their_scalar) {
    uint32_t seed = 4;
    for (size_t round = 0; round < test_rounds(600, 60000); round++) {
        trial t = {.modulus = moduli_under_test[round % COUNT(moduli_under_test)]};
        int8_t digits[32 * RESIDUE_WORDS + 1];
        begin(&t, &seed);
        tare_scalar_sparse_digits(digits, t.a, t.modulus->words);
        for (size_t i = 32 * t.modulus->words + 1; i--;) {
            assert_true(digits[i] == 0 || (digits[i] % 2 && abs(digits[i]) < 16));
            BN_lshift1(t.expected, t.expected);
            (digits[i] < 0 ? BN_sub_word : BN_add_word)(t.expected, (BN_ULONG)abs(digits[i]));
        }
        assert_int_equal(BN_cmp(t.expected, t.big_a), 0);
        BN_CTX_end(pool);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kernel_agrees_with_openssl),
        cmocka_unit_test(division_and_products_agree_with_openssl),
        cmocka_unit_test(any_256_bits_are_reduced_fully),
        cmocka_unit_test(sparse_digits_add_up_to_their_scalar),
    };
    pool = BN_CTX_new();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    BN_CTX_free(pool);
    return failures;
}
