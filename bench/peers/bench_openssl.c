/* OpenSSL 3, with every key and context made beforehand, as `openssl speed` has them. */
#include "peer.h"

#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/params.h>

typedef struct context {
    EVP_PKEY *key;
    EVP_PKEY_CTX *operation;
    EVP_MD_CTX *hash;
    EVP_MD *sha256;
    EVP_CIPHER_CTX *cipher;
    uint8_t der[72];
    size_t size;
} context;

static void run_x25519(bench_state *state) {
    size_t size = 32;
    EVP_PKEY_derive(((context *)state->context)->operation, state->output, &size);
}

static bool prepare_x25519(bench_state *state) {
    context *c = state->context;
    c->key = EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, x25519_secret, 32);
    c->operation = EVP_PKEY_CTX_new(c->key, NULL);
    EVP_PKEY_derive_init(c->operation);
    EVP_PKEY_derive_set_peer(c->operation,
                             EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, x25519_peer, 32));
    run_x25519(state);
    return output_is(state, x25519_shared, 32);
}

static void hash(context *c, const uint8_t *data, size_t size, uint8_t digest[32]) {
    EVP_DigestInit_ex2(c->hash, c->sha256, NULL);
    EVP_DigestUpdate(c->hash, data, size);
    EVP_DigestFinal_ex(c->hash, digest, NULL);
}

static void run_sha256(bench_state *state) {
    hash(state->context, state->input, state->size, state->output);
}

static bool prepare_sha256(bench_state *state) {
    context *c = state->context;
    c->hash = EVP_MD_CTX_new();
    c->sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
    run_sha256(state);
    return is_sha256(state);
}

static context *load_p256(bench_state *state) {
    context *c = state->context;
    uint8_t secret[32], point[65];
    char group[] = "P-256";
    BIGNUM *number = BN_bin2bn(p256_secret, 32, NULL);
    BN_bn2nativepad(number, secret, 32);
    BN_free(number);
    memcpy(point, p256_public, 65);
    OSSL_PARAM fields[] = {OSSL_PARAM_utf8_string("group", group, 5),
                           OSSL_PARAM_BN("priv", secret, 32),
                           OSSL_PARAM_octet_string("pub", point, 65), OSSL_PARAM_END};
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_from_name(NULL, "EC", NULL);
    EVP_PKEY_fromdata_init(maker);
    EVP_PKEY_fromdata(maker, &c->key, EVP_PKEY_KEYPAIR, fields);
    EVP_PKEY_CTX_free(maker);
    c->operation = EVP_PKEY_CTX_new(c->key, NULL);
    prepare_sha256(state);
    return c;
}

static void run_p256_sign(bench_state *state) {
    context *c = state->context;
    hash(c, sample, sizeof sample, state->output);
    c->size = sizeof c->der;
    EVP_PKEY_sign(c->operation, c->der, &c->size, state->output, 32);
}

static bool prepare_p256_sign(bench_state *state) {
    context *c = load_p256(state);
    const uint8_t *der = c->der;
    EVP_PKEY_sign_init(c->operation);
    run_p256_sign(state);
    ECDSA_SIG *signature = d2i_ECDSA_SIG(NULL, &der, (long)c->size);
    if (signature) {
        BN_bn2binpad(ECDSA_SIG_get0_r(signature), state->output, 32);
        BN_bn2binpad(ECDSA_SIG_get0_s(signature), state->output + 32, 32);
    }
    ECDSA_SIG_free(signature);
    return is_p256_signature(state);
}

static void run_p256_verify(bench_state *state) {
    context *c = state->context;
    hash(c, sample, sizeof sample, state->output);
    state->output[0] = EVP_PKEY_verify(c->operation, c->der, 72, state->output, 32) == 1;
}

static bool prepare_p256_verify(bench_state *state) {
    context *c = load_p256(state);
    p256_signature_in_der(c->der);
    EVP_PKEY_verify_init(c->operation);
    run_p256_verify(state);
    return state->output[0];
}

static void seal(bench_state *state) {
    EVP_CIPHER_CTX *cipher = ((context *)state->context)->cipher;
    int size;
    EVP_EncryptInit_ex(cipher, NULL, NULL, NULL, BULK_KEY);
    EVP_EncryptUpdate(cipher, NULL, &size, BULK_KEY, ASSOCIATED_SIZE);
    EVP_EncryptUpdate(cipher, state->output, &size, state->input, (int)state->size);
    EVP_EncryptFinal_ex(cipher, state->output + size, &size);
    EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, 16, state->output + state->size);
}

static bool prepare_aead(bench_state *state, const EVP_CIPHER *theirs,
                         const tare_aead_algorithm *ours) {
    context *c = state->context;
    c->cipher = EVP_CIPHER_CTX_new();
    EVP_EncryptInit_ex(c->cipher, theirs, NULL, BULK_KEY, NULL);
    seal(state);
    return is_sealed(state, ours);
}

static bool prepare_aes128_gcm(bench_state *state) {
    return prepare_aead(state, EVP_aes_128_gcm(), &tare_aes128_gcm);
}

static bool prepare_chacha20_poly1305(bench_state *state) {
    return prepare_aead(state, EVP_chacha20_poly1305(), &tare_chacha20_poly1305);
}

#define run_aes128_gcm seal
#define run_chacha20_poly1305 seal

static const bench_case cases[] = {
    PEER_CASE(x25519, 0),
    PEER_CASE(p256_sign, 0),
    PEER_CASE(p256_verify, 0),
    PEER_CASE(sha256, BULK_SIZE),
    PEER_CASE(aes128_gcm, BULK_SIZE),
    PEER_CASE(chacha20_poly1305, BULK_SIZE),
};

BENCH_GROUP(openssl, cases);
