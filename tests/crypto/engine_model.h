/* A software model of a big-number engine, on OpenSSL's arithmetic. It checks the hook's contract,
 * and is busy on every third call. */
#ifndef ENGINE_MODEL_H
#define ENGINE_MODEL_H

#include "testing.h"

#include <openssl/bn.h>
#include <tare/modular.h>

typedef struct engine_model {
    size_t calls, products;
    size_t corrupt_at, fail_at; /* The product that goes wrong, counted from one. */
} engine_model;

static inline BIGNUM *number_of(const uint32_t *words, size_t count) {
    uint8_t bytes[4 * 130];
    for (size_t i = 0; i < 4 * count; i++) {
        bytes[i] = (uint8_t)(words[i / 4] >> i % 4 * 8);
    }
    return BN_lebin2bn(bytes, (int)(4 * count), NULL);
}

static inline void model_product(const tare_modular_product *product) {
    BN_CTX *context = BN_CTX_new();
    BIGNUM *a = number_of(product->a, product->words), *b = number_of(product->b, product->words);
    BIGNUM *modulus = number_of(product->modulus, product->words), *multiple = BN_new();
    uint8_t bytes[512];
    assert_true(product->words % 2 == 0 && product->words >= 32 && product->words <= 128);
    assert_true(BN_cmp(b, modulus) < 0 && product->modulus[0] * product->inverse == UINT32_MAX);
    assert_true(BN_mul(a, a, b, context));
    for (size_t i = 0; i < product->words; i++) {
        assert_true(BN_copy(b, a));
        BN_mask_bits(b, 32);
        assert_true(BN_copy(multiple, modulus) &&
                    BN_mul_word(multiple, (uint32_t)(BN_get_word(b) * product->inverse)) &&
                    BN_add(a, a, multiple) && BN_rshift(a, a, 32));
    }
    assert_true(BN_nnmod(a, a, modulus, context) && BN_bn2lebinpad(a, bytes, sizeof bytes) > 0);
    memset(product->result, 0, 4U * product->words);
    for (size_t i = 0; i < 4U * product->words; i++) {
        product->result[i / 4] |= (uint32_t)bytes[i] << i % 4 * 8;
    }
    BN_free(a), BN_free(b), BN_free(modulus), BN_free(multiple);
    BN_CTX_free(context);
}

static inline tare_status model_multiply(void *user, const tare_modular_product *product) {
    engine_model *model = user;
    if (++model->calls % 3 == 0) {
        return TARE_AGAIN;
    }
    if (++model->products == model->fail_at) {
        return TARE_ERROR_PROVIDER;
    }
    model_product(product);
    product->result[0] ^= model->products == model->corrupt_at;
    return TARE_OK;
}

#endif
