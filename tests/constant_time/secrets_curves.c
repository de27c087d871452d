#include "harness.h"

#include "crypto/arch/field_assembly.h"
#include "crypto/curves/curve25519.h"
#include "crypto/curves/weierstrass.h"
#include "crypto/declassify.h"
#include "curve_values.h"
#include <tare/box.h>
#include <tare/signature.h>

#ifdef FIELD_ASSEMBLY_X86_64
#include <valgrind/valgrind.h>
#endif

static uint64_t workspace[TARE_ECDH_WORKSPACE_SIZE / 8];

static bool exchange_with(const tare_key_exchange *exchange, const uint8_t *peer) {
    uint8_t secret[TARE_P384_SECRET_SIZE], share[TARE_P384_SHARE_SIZE],
        shared[TARE_P384_SHARED_SIZE];
    size_t size = exchange->initiator_share_size;
    bool right =
        !tare_key_exchange_initiate(exchange, workspace, &secret_random, secret, share) &&
        !tare_key_exchange_finish(exchange, workspace, secret, tare_slice_of(peer, size), shared);
    secret_publish(share, size);
    secret_publish(shared, exchange->shared_size);
    return right;
}

static bool x25519(void) {
    return exchange_with(&tare_x25519_exchange, x25519_peer) &&
           exchange_with(&tare_x25519_compact_exchange, x25519_peer);
}

/* Each core has its own list, so only the verdict on their agreement is published. */
static bool x25519_kernels(void) {
    uint8_t secret[32], shared[2][32];
    secret_fill(secret, sizeof secret);
    bool right = !tare_x25519(shared[0], secret, x25519_peer);
    secret_publish(shared[0], 32);
    for (size_t i = 0; tare_x25519_kernel(i); i++) {
        right &= !tare_key_exchange_finish(tare_x25519_kernel(i), workspace, secret,
                                           tare_slice_of(x25519_peer, 32), shared[1]);
        right &= tare_reveal(tare_secret_equal(shared[0], shared[1], 32));
    }
    return right;
}

static bool p256_ecdh(void) {
    return exchange_with(&tare_p256_exchange, p256_public) &&
           exchange_with(&tare_p256_compact_exchange, p256_public);
}

static bool p384_ecdh(void) {
    return exchange_with(&tare_p384_exchange, p384_public);
}

static bool sign_with(const tare_signing_key *key) {
    uint8_t bytes[40], signature[64];
    tare_signed_message message = {.hash = &tare_sha256, .bytes = {bytes, sizeof bytes}};
    secret_fill(bytes, sizeof bytes);
    bool right = !tare_sign(key, workspace, NULL, &message, signature);
    secret_publish(key->public_key.data, key->public_key.size);
    secret_publish(signature, sizeof signature);
    return right;
}

static bool ed25519_sign(void) {
    uint8_t seed[TARE_ED25519_SEED_SIZE];
    tare_ed25519_key key;
    secret_fill(seed, sizeof seed);
    tare_ed25519_key_init(&key, seed);
    return sign_with(&key.key);
}

static bool p256_sign(void) {
    uint8_t secret[TARE_P256_PRIVATE_KEY_SIZE];
    tare_p256_key key;
    return !tare_p256_generate(&secret_random, secret) && !tare_p256_key_init(&key, secret) &&
           sign_with(&key.key) && !tare_p256_compact_key_init(&key, secret) && sign_with(&key.key);
}

static bool box(void) {
    uint8_t shared[32], text[TARE_BOX_TAG_SIZE + 131], *body = text + TARE_BOX_TAG_SIZE;
    tare_aead key;
    secret_fill(shared, sizeof shared);
    secret_fill(text, sizeof text);
    tare_box_init_shared(&key, shared);
    bool right = !tare_box_seal(&key, x25519_peer, tare_slice_of(body, 131),
                                tare_span_of(text, sizeof text)) &&
                 !tare_box_open(&key, x25519_peer, tare_slice_of(text, sizeof text),
                                tare_span_of(body, 131));
    secret_publish(text, sizeof text);
    return right;
}

/* Valgrind runs ADX but hides it from CPUID, so the cases above never reach the x86-64 kernels. */
static bool fastest_fields(void) {
    tare_field fields[] = {*tare_field25519_fastest(), *tare_field_p256_fastest()};
#ifdef FIELD_ASSEMBLY_X86_64
    if (RUNNING_ON_VALGRIND && tare_x86_has_avx2()) {
        fields[0] = (tare_field){tare_f25519_multiply,
                                 tare_f25519_square,
                                 tare_f25519_add,
                                 tare_f25519_subtract,
                                 tare_field_select8,
                                 tare_f25519_add_scaled,
                                 0};
        fields[1] = (tare_field){tare_fp256_multiply,
                                 tare_fp256_square,
                                 tare_fp256_add,
                                 tare_fp256_subtract,
                                 tare_field_select8,
                                 NULL,
                                 0};
    }
#endif
    for (const tare_field *field = fields; field < fields + 2; field++) {
        uint32_t table[16 * 8], a[8], b[8];
        uint8_t bytes[32];
        for (size_t i = 0; i < 16; i++) {
            secret_fill(bytes, sizeof bytes);
            tare_words_load_le(table + 8 * i, bytes);
            tare_residue_reduce(table + 8 * i, &tare_p256_prime);
        }
        field->select(a, table, 16, bytes[0] % 16U);
        field->select(b, table, 2, bytes[1] % 2U);
        field->multiply(a, a, b);
        field->add(a, a, b);
        field->square(a, a);
        field->subtract(a, a, b);
        if (field->add_scaled) {
            field->add_scaled(a, a, b, 121665);
            tare_field25519_reduce(a);
        }
        tare_words_store_le(bytes, a);
        secret_publish(bytes, sizeof bytes);
    }
    return true;
}

static const secret_case cases[] = {
    {"x25519", x25519, 0},
    {"x25519_kernels", x25519_kernels, 0},
    {"p256_ecdh", p256_ecdh, 0},
    {"p384_ecdh", p384_ecdh, 0},
    {"ed25519_sign", ed25519_sign, ANY_SECRET},
    {"p256_sign", p256_sign, 0},
    {"box", box, ANY_SECRET},
    {"curve_fields", fastest_fields, ANY_SECRET},
};

SECRET_GROUP(curves, cases);
