/* Links: crypto */
#include "engine_model.h"
#include "known_answers.h"
#include "random_sources.h"

#include <openssl/evp.h>
#include <openssl/rsa.h>
#include <tare/legacy_crypto.h>
#include <tare/rsa.h>
#include <tare/writer.h>

static const struct {
    const tare_hash_algorithm *ours;
    const char *theirs;
} hashes[] = {{&tare_sha256, "SHA256"},
              {&tare_sha1, "SHA1"},
              {&tare_sha384, "SHA384"},
              {&tare_sha512, "SHA512"}};

static seeded_source source = {{seeded_fill}, 1};
static _Alignas(8) uint8_t workspace[TARE_RSA_PRIVATE_WORKSPACE_SIZE(4096)];
static uint8_t der[TARE_RSA_MAX_PRIVATE_KEY_SIZE], text[1000], ours[512], theirs[512];
static size_t der_size;
static tare_rsa_key key;
static EVP_PKEY *peer;

static void load_both(void) {
    const uint8_t *cursor = der;
    EVP_PKEY_free(peer);
    peer = d2i_PrivateKey(EVP_PKEY_RSA, NULL, &cursor, (long)der_size);
    assert_non_null(peer);
    assert_ok(tare_rsa_key_init(&key, tare_slice_of(der, der_size)));
}

static void write_integer(tare_writer *writer, const BIGNUM *value) {
    ASN1_INTEGER *integer = BN_to_ASN1_INTEGER(value, NULL);
    uint8_t *space = tare_write_space(writer, (size_t)i2d_ASN1_INTEGER(integer, NULL));
    assert_true(space && i2d_ASN1_INTEGER(integer, &space) > 0);
    ASN1_INTEGER_free(integer);
}

/* Leaves a SEQUENCE of the numbers in `der`, and frees them. */
static tare_slice write_sequence(BIGNUM **numbers, size_t count) {
    tare_writer writer = tare_writer_of(der, sizeof der);
    tare_write_be(&writer, 0x3082, 2);
    size_t mark = tare_write_open(&writer, 2);
    for (size_t i = 0; i < count; i++) {
        write_integer(&writer, numbers[i]);
        BN_free(numbers[i]);
    }
    tare_write_close(&writer, mark, 2);
    der_size = writer.size;
    return tare_written(&writer);
}

/* The first prime after a seeded start that suits the exponent. */
static BIGNUM *seeded_prime(int bits, uint64_t seed, const BIGNUM *exponent, BN_CTX *context) {
    uint8_t bytes[256];
    BIGNUM *less = BN_new(), *result = BN_new();
    test_fill(&seed, bytes, sizeof bytes);
    BIGNUM *prime = BN_bin2bn(bytes, (bits + 7) / 8, NULL);
    BN_mask_bits(prime, bits);
    assert_true(BN_set_bit(prime, bits - 1) && BN_set_bit(prime, bits - 2) && BN_set_bit(prime, 0));
    do {
        assert_true(BN_add_word(prime, 2) && BN_sub(less, prime, BN_value_one()));
    } while (BN_check_prime(prime, context, NULL) != 1 ||
             !BN_gcd(result, less, exponent, context) || !BN_is_one(result));
    BN_free(less), BN_free(result);
    return prime;
}

static void make_key(int p_bits, int q_bits, uint64_t exponent) {
    enum { VERSION, N, E, D, P, Q, DP, DQ, COEFFICIENT, PARTS };
    BN_CTX *context = BN_CTX_new();
    BIGNUM *n[PARTS];
    for (size_t i = 0; i < PARTS; i++) {
        n[i] =
            i == P || i == Q ? seeded_prime(i == P ? p_bits : q_bits, i, n[E], context) : BN_new();
        assert_true(i != E || BN_set_word(n[E], exponent));
    }
    assert_true(BN_mul(n[N], n[P], n[Q], context) && BN_sub(n[DP], n[P], BN_value_one()) &&
                BN_sub(n[DQ], n[Q], BN_value_one()) &&
                BN_mul(n[COEFFICIENT], n[DP], n[DQ], context) &&
                BN_mod_inverse(n[D], n[E], n[COEFFICIENT], context) &&
                BN_nnmod(n[COEFFICIENT], n[D], n[DP], context) && BN_copy(n[DP], n[COEFFICIENT]) &&
                BN_nnmod(n[COEFFICIENT], n[D], n[DQ], context) && BN_copy(n[DQ], n[COEFFICIENT]) &&
                BN_mod_inverse(n[COEFFICIENT], n[Q], n[P], context));
    write_sequence(n, PARTS);
    BN_CTX_free(context);
}

static EVP_PKEY_CTX *peer_start(int (*start)(EVP_PKEY_CTX *), int padding, const char *hash) {
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(peer, NULL);
    const EVP_MD *digest = EVP_get_digestbyname(hash);
    assert_true(start(context) > 0 && EVP_PKEY_CTX_set_rsa_padding(context, padding) > 0);
    if (padding == RSA_PKCS1_OAEP_PADDING) {
        assert_true(EVP_PKEY_CTX_set_rsa_oaep_md(context, digest) > 0 &&
                    EVP_PKEY_CTX_set0_rsa_oaep_label(context, OPENSSL_strdup("label"), 5) > 0);
    } else if (padding != RSA_NO_PADDING) {
        assert_true(EVP_PKEY_CTX_set_signature_md(context, digest) > 0);
        assert_true(padding == RSA_PKCS1_PADDING ||
                    EVP_PKEY_CTX_set_rsa_pss_saltlen(context, RSA_PSS_SALTLEN_DIGEST) > 0);
    }
    return context;
}

typedef int peer_operation(EVP_PKEY_CTX *, uint8_t *, size_t *, const uint8_t *, size_t);

/* The result is in `theirs`. */
static tare_slice peer_apply(EVP_PKEY_CTX *context, peer_operation *operation, const uint8_t *input,
                             size_t size) {
    size_t written = sizeof theirs;
    assert_true(operation(context, theirs, &written, input, size) > 0);
    EVP_PKEY_CTX_free(context);
    return tare_slice_of(theirs, written);
}

static tare_status verify(const tare_signed_message *message, tare_slice signature) {
    return tare_verify(&tare_rsa_verifier, workspace, key.key.public_key, message, signature);
}

static tare_status sign(const tare_signed_message *message) {
    void *exact = malloc(key.key.workspace_size);
    tare_status status = tare_sign(&key.key, exact, &source.random, message, ours);
    assert_true(status ||
                all_zero((tare_job *)exact + 1, key.key.workspace_size - sizeof(tare_job)));
    free(exact);
    return status;
}

static tare_status decrypt(const tare_rsa_oaep *oaep, tare_slice ciphertext, tare_span *plaintext) {
    *plaintext = tare_span_of(ours, sizeof ours);
    tare_status status =
        tare_rsa_start_decrypt(workspace, &source.random, &key, oaep, ciphertext, plaintext);
    return status ? status : tare_job_finish((tare_job *)workspace);
}

static void compare_signatures(size_t h, bool pss) {
    tare_signed_message message = {
        hashes[h].ours, {text, test_random(&source.seed) % sizeof text}, false, pss};
    int padding = pss ? RSA_PKCS1_PSS_PADDING : RSA_PKCS1_PADDING;
    uint8_t digest[64];
    assert_ok(tare_hash_compute(message.hash, message.bytes, digest));
    assert_ok(sign(&message));
    EVP_PKEY_CTX *context = peer_start(EVP_PKEY_verify_init, padding, hashes[h].theirs);
    assert_int_equal(
        EVP_PKEY_verify(context, ours, key.key.signature_size, digest, message.hash->size), 1);
    EVP_PKEY_CTX_free(context);
    tare_slice signature = peer_apply(peer_start(EVP_PKEY_sign_init, padding, hashes[h].theirs),
                                      EVP_PKEY_sign, digest, message.hash->size);
    assert_ok(verify(&message, signature));
    message = (tare_signed_message){message.hash, {digest, message.hash->size}, true, pss};
    assert_ok(verify(&message, signature));
    digest[3] ^= 1;
    assert_status(verify(&message, signature), TARE_ERROR_SIGNATURE);
}

static void compare_encryption(size_t h) {
    tare_rsa_oaep oaep = {hashes[h].ours, TARE_TEXT("label")};
    size_t longest = key.key.signature_size - 2U * oaep.hash->size - 2;
    tare_slice plaintext = tare_slice_of(text, h == 0 ? longest : (h - 1) * 20);
    tare_span span = tare_span_of(ours, sizeof ours);
    assert_status(tare_rsa_start_encrypt(workspace, &source.random, NULL, key.key.public_key, &oaep,
                                         tare_slice_of(text, longest + 1), &span),
                  TARE_ERROR_RANGE);
    assert_ok(tare_rsa_start_encrypt(workspace, &source.random, NULL, key.key.public_key, &oaep,
                                     plaintext, &span));
    assert_ok(tare_job_finish((tare_job *)workspace));
    assert_slice(
        peer_apply(peer_start(EVP_PKEY_decrypt_init, RSA_PKCS1_OAEP_PADDING, hashes[h].theirs),
                   EVP_PKEY_decrypt, ours, span.size),
        plaintext);
    assert_ok(decrypt(
        &oaep,
        peer_apply(peer_start(EVP_PKEY_encrypt_init, RSA_PKCS1_OAEP_PADDING, hashes[h].theirs),
                   EVP_PKEY_encrypt, text, plaintext.size),
        &span));
    assert_slice(tare_slice_of(span.data, span.size), plaintext);
}

TEST(keys_of_every_shape_work_with_openssl) {
    static const struct {
        int p_bits, q_bits;
        uint64_t exponent;
    } shapes[] = {{1024, 1024, 65537},
                  {1023, 1026, 3},
                  {1040, 1015, 0xfffffffffffffffdU},
                  {2048, 2048, 65537}};
    test_fill(&source.seed, text, sizeof text);
    for (size_t i = 0; i < COUNT(shapes); i++) {
        make_key(shapes[i].p_bits, shapes[i].q_bits, shapes[i].exponent);
        load_both();
        for (size_t h = 0; h < (i == 3 ? 1 : COUNT(hashes)); h++) {
            compare_signatures(h, false);
            compare_signatures(h, true);
            compare_encryption(h);
        }
    }
}

static tare_status generate(tare_random *random, unsigned bits) {
    tare_span span = tare_span_of(der, sizeof der);
    tare_status status = tare_rsa_start_generate(workspace, random, NULL, bits, &span);
    status = status ? status : tare_job_finish((tare_job *)workspace);
    der_size = span.size;
    return status;
}

/* The tests after this one use its key. */
TEST(generated_keys_pass_openssl_s_check) {
    assert_status(generate(&source.random, 1024), TARE_ERROR_KEY_SIZE);
    assert_status(generate(NULL, 2048), TARE_ERROR_ENTROPY);
    for (unsigned bits = (unsigned)test_rounds(2048, 4096); bits >= 2048; bits -= 1024) {
        uint8_t *again = NULL;
        source.seed = bits;
        assert_ok(generate(&source.random, bits));
        load_both();
        EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(peer, NULL);
        assert_int_equal(EVP_PKEY_check(context), 1);
        assert_int_equal(EVP_PKEY_get_bits(peer), bits);
        assert_int_equal(i2d_PrivateKey(peer, &again), der_size);
        assert_memory_equal(again, der, der_size);
        OPENSSL_free(again);
        EVP_PKEY_CTX_free(context);
        compare_signatures(0, true);
    }
}

/* OpenSSL applies the bare operation to an encoding with one byte changed. */
TEST(every_byte_of_a_signature_s_padding_is_checked) {
    uint8_t encoded[256];
    for (int pss = 0; pss < 2; pss++) {
        tare_signed_message message = {&tare_sha256, TARE_TEXT("message"), false, pss};
        assert_ok(sign(&message));
        memcpy(encoded,
               peer_apply(peer_start(EVP_PKEY_encrypt_init, RSA_NO_PADDING, ""), EVP_PKEY_encrypt,
                          ours, 256)
                   .data,
               256);
        for (size_t i = 0; i <= 256; i++) {
            encoded[i % 256] ^= i < 256;
            tare_slice forged = peer_apply(peer_start(EVP_PKEY_decrypt_init, RSA_NO_PADDING, ""),
                                           EVP_PKEY_decrypt, encoded, 256);
            assert_status(verify(&message, forged), i < 256 ? TARE_ERROR_SIGNATURE : TARE_OK);
            encoded[i % 256] ^= i < 256;
        }
        assert_status(verify(&message, tare_slice_of(ours, 255)), TARE_ERROR_SIGNATURE);
        assert_status(verify(&message, tare_slice_of(key.key.public_key.data + 9, 256)),
                      TARE_ERROR_SIGNATURE);
    }
}

static void mask(const uint8_t *seed, size_t seed_size, uint8_t *target, size_t size) {
    uint8_t input[260] = {0}, block[32];
    memcpy(input, seed, seed_size);
    for (size_t i = 0; i < size; i++) {
        input[seed_size + 3] = (uint8_t)(i / 32);
        assert_true(EVP_Digest(input, seed_size + 4, block, NULL, EVP_sha256(), NULL));
        target[i] ^= block[i % 32];
    }
}

TEST(every_fault_of_oaep_padding_gives_one_error) {
    /* The first byte, the label's hash, the zeros, the separator, no separator, and nothing. */
    static const struct {
        size_t place;
        uint8_t change;
    } faults[] = {{0, 1}, {33, 1}, {64, 0x80}, {65, 2}, {254, 0x80}, {255, 2}, {255, 1}, {0, 0}};
    tare_rsa_oaep oaep = {&tare_sha256, {0}};
    tare_span span;
    for (size_t i = 0; i < COUNT(faults); i++) {
        uint8_t encoded[256] = {[255] = 1};
        assert_ok(tare_hash_compute(&tare_sha256, oaep.label, encoded + 33));
        encoded[faults[i].place] ^= faults[i].change;
        mask(encoded + 1, 32, encoded + 33, 223);
        mask(encoded + 33, 223, encoded + 1, 32);
        tare_slice ciphertext = peer_apply(peer_start(EVP_PKEY_encrypt_init, RSA_NO_PADDING, ""),
                                           EVP_PKEY_encrypt, encoded, 256);
        memset(ours, 0, sizeof ours);
        assert_status(decrypt(&oaep, ciphertext, &span),
                      faults[i].change ? TARE_ERROR_DECRYPTION : TARE_OK);
        assert_true(all_zero(ours, sizeof ours));
    }
    assert_int_equal(span.size, 0);
    assert_status(decrypt(&oaep, tare_slice_of(memset(theirs, 0xff, 256), 256), &span),
                  TARE_ERROR_DECRYPTION);
    span.size = 189;
    assert_status(tare_rsa_start_decrypt(workspace, &source.random, &key, &oaep,
                                         tare_slice_of(ours, 256), &span),
                  TARE_ERROR_SPACE);
}

TEST(the_hook_does_the_work_and_its_faults_release_nothing) {
    engine_model model = {0};
    tare_modular_multiplier multiplier = {model_multiply, &model};
    tare_signed_message message = {&tare_sha256, TARE_TEXT("message"), false, false};
    tare_verifier verifier = tare_rsa_verifier;
    verifier.context = key.multiplier = &multiplier;
    compare_signatures(0, false);
    assert_in_range(model.products, 2 * 1024, 3 * 1024);
    assert_ok(sign(&message));
    model = (engine_model){0};
    assert_ok(
        tare_verify(&verifier, workspace, key.key.public_key, &message, tare_slice_of(ours, 256)));
    assert_in_range(model.products, 17, 30);
    memset(ours, 0, sizeof ours);
    model = (engine_model){.corrupt_at = 500};
    assert_status(sign(&message), TARE_ERROR_PRIVATE_KEY);
    model = (engine_model){.corrupt_at = 2000};
    assert_status(sign(&message), TARE_ERROR_PRIVATE_KEY);
    model = (engine_model){.fail_at = 9};
    assert_status(sign(&message), TARE_ERROR_PROVIDER);
    assert_true(all_zero(ours, sizeof ours));
    key.multiplier = NULL;
}

TEST(bad_requests_and_damaged_keys_are_refused) {
    tare_signed_message message = {&tare_md5, TARE_TEXT("message"), false, false};
    assert_status(sign(&message), TARE_ERROR_UNSUPPORTED);
    message.hash = &tare_sha256;
    assert_status(tare_sign(&key.key, workspace, NULL, &message, ours), TARE_ERROR_ENTROPY);
    message.is_digest = true;
    assert_status(sign(&message), TARE_ERROR_ARGUMENT);
    message.is_digest = false;
    for (size_t size = 0; size < der_size; size += 7) {
        assert_status(tare_rsa_key_init(&key, tare_slice_of(der, size)), TARE_ERROR_PRIVATE_KEY);
    }
    assert_status(tare_sign(&key.key, workspace, &source.random, &message, ours),
                  TARE_ERROR_PRIVATE_KEY);
    der[100] ^= 1;
    assert_status(tare_rsa_key_init(&key, tare_slice_of(der, der_size)), TARE_ERROR_PRIVATE_KEY);
    der[100] ^= 1;
    der[der_size - 1] ^= 1;
    assert_ok(tare_rsa_key_init(&key, tare_slice_of(der, der_size)));
    assert_status(sign(&message), TARE_ERROR_PRIVATE_KEY);
    make_key(512, 512, 65537);
    assert_status(tare_rsa_key_init(&key, tare_slice_of(der, der_size)), TARE_ERROR_KEY_SIZE);
}

static tare_status verify_with(tare_slice modulus, tare_slice exponent,
                               const tare_signed_message *message, tare_slice signature) {
    BIGNUM *numbers[] = {BN_bin2bn(modulus.data, (int)modulus.size, NULL),
                         BN_bin2bn(exponent.data, (int)exponent.size, NULL)};
    return tare_verify(&tare_rsa_verifier, workspace, write_sequence(numbers, 2), message,
                       signature);
}

TEST(public_keys_outside_the_limits_are_refused) {
    tare_signed_message message = {&tare_sha256, TARE_TEXT(""), false, false};
    tare_slice modulus = tare_slice_of(memset(text, 0xff, 513), 256),
               signature = tare_slice_of(memset(ours, 1, 256), 256);
    static const char *const exponents[] = {"00", "01", "010000", "010000000000000001"};
    for (size_t i = 0; i < COUNT(exponents); i++) {
        assert_status(verify_with(modulus, test_hex(exponents[i]), &message, signature),
                      TARE_ERROR_PUBLIC_KEY);
    }
    assert_status(verify_with(modulus, TARE_TEXT("\3"), &message, signature), TARE_ERROR_SIGNATURE);
    assert_status(tare_verify(&tare_rsa_verifier, workspace, test_hex("3006020100020103"), &message,
                              signature),
                  TARE_ERROR_PUBLIC_KEY);
    assert_status(tare_verify(&tare_rsa_verifier, workspace, tare_slice_of(der, der_size + 1),
                              &message, signature),
                  TARE_ERROR_PUBLIC_KEY);
    assert_status(verify_with(tare_slice_of(text, 513), TARE_TEXT("\3"), &message, signature),
                  TARE_ERROR_KEY_SIZE);
    text[255] = 0xfe;
    assert_status(verify_with(modulus, TARE_TEXT("\3"), &message, signature),
                  TARE_ERROR_PUBLIC_KEY);
    text[0] = 0x7f;
    assert_status(verify_with(modulus, TARE_TEXT("\3"), &message, signature), TARE_ERROR_KEY_SIZE);
}

TEST(nist_s_answers) {
    for (int pss = 0; pss < 2; pss++) {
        answers file = answers_open(pss ? "nist-cavp/RSA_SigVerPSS_186-3.rsp"
                                        : "nist-cavp/RSA_SigVer15_186-3.rsp");
        while (answers_next(&file, "S")) {
            size_t h = 0;
            while (!answers_is(&file, "SHAAlg", hashes[h].theirs)) {
                h++;
            }
            tare_signed_message message = {hashes[h].ours, answers_bytes(&file, "Msg"), false, pss};
            assert_status(verify_with(answers_bytes(&file, "n"), answers_bytes(&file, "e"),
                                      &message, answers_bytes(&file, "S")),
                          answers_is(&file, "Result", "P") ? TARE_OK : TARE_ERROR_SIGNATURE);
        }
    }
    for (answers file = answers_open("nist-acvp/RSA-SigVer-FIPS186-5.json");
         answers_next(&file, "signature");) {
        tare_signed_message message = {&tare_sha256, answers_bytes(&file, "message"), false, false};
        tare_status status = verify_with(answers_bytes(&file, "n"), answers_bytes(&file, "e"),
                                         &message, answers_bytes(&file, "signature"));
        assert_status(status,
                      answers_is(&file, "testPassed", "true") ? TARE_OK : TARE_ERROR_SIGNATURE);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_of_every_shape_work_with_openssl),
        cmocka_unit_test(generated_keys_pass_openssl_s_check),
        cmocka_unit_test(every_byte_of_a_signature_s_padding_is_checked),
        cmocka_unit_test(every_fault_of_oaep_padding_gives_one_error),
        cmocka_unit_test(the_hook_does_the_work_and_its_faults_release_nothing),
        cmocka_unit_test(bad_requests_and_damaged_keys_are_refused),
        cmocka_unit_test(public_keys_outside_the_limits_are_refused),
        cmocka_unit_test(nist_s_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
