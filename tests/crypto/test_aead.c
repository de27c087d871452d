/* Links: crypto sodium */
#include "known_answers.h"
#include "random_sources.h"

#include "crypto/aes.h"
#include <openssl/evp.h>
#include <sodium.h>

#define LONGEST 70000

static const tare_aead_algorithm *const algorithms[] = {
    &tare_aes128_gcm,         &tare_aes256_gcm,
    &tare_aes128_ccm,         &tare_aes128_ccm8,
    &tare_aes256_ccm,         &tare_chacha20_poly1305,
    &tare_xchacha20_poly1305, &tare_chacha20_poly1305_openssh};

static uint8_t key[64], nonce[24], plain[LONGEST + 8], ours[LONGEST + 8], theirs[LONGEST];

static unsigned kernels_of(const tare_aead_algorithm *algorithm) {
    return algorithm->kind <= TARE_AEAD_AES_CCM ? tare_aes_best_kernel() + 1 : 1;
}

/* Exactly `context_size` bytes, so that the sanitizer checks that promise. */
static tare_aead *new_key(const tare_aead_algorithm *algorithm, const uint8_t *bytes,
                          unsigned kernel) {
    tare_aead *aead = malloc(algorithm->context_size);
    assert_ok(tare_aead_init(aead, algorithm, tare_slice_of(bytes, algorithm->key_size)));
    if (algorithm->kind == TARE_AEAD_AES_GCM) {
        tare_gcm_set_key(aead, bytes, kernel);
    } else if (algorithm->kind == TARE_AEAD_AES_CCM) {
        tare_aes_expand(&aead->key.aes, bytes, algorithm->key_size, kernel);
    }
    return aead;
}

static void openssh_seal(tare_slice associated, tare_slice text, uint8_t tag[16]) {
    uint8_t block[32];
    crypto_onetimeauth_poly1305_state poly;
    crypto_stream_chacha20(block, sizeof block, nonce, key);
    crypto_stream_chacha20_xor_ic(theirs, text.data, text.size, nonce, 1, key);
    crypto_onetimeauth_poly1305_init(&poly, block);
    crypto_onetimeauth_poly1305_update(&poly, associated.data, associated.size);
    crypto_onetimeauth_poly1305_update(&poly, theirs, text.size);
    crypto_onetimeauth_poly1305_final(&poly, tag);
}

static void peer_seal(const tare_aead_algorithm *algorithm, tare_slice associated, tare_slice text,
                      uint8_t tag[16]) {
    if (algorithm->kind == TARE_AEAD_CHACHA20_POLY1305_OPENSSH) {
        openssh_seal(associated, text, tag);
        return;
    }
    if (algorithm->kind == TARE_AEAD_XCHACHA20_POLY1305) {
        crypto_aead_xchacha20poly1305_ietf_encrypt_detached(theirs, tag, NULL, text.data, text.size,
                                                            associated.data, associated.size, NULL,
                                                            nonce, key);
        return;
    }
    bool ccm = algorithm->kind == TARE_AEAD_AES_CCM;
    const char *name = algorithm == &tare_aes128_ccm8 ? "AES-128-CCM" : algorithm->name;
    EVP_CIPHER_CTX *peer = EVP_CIPHER_CTX_new();
    int size;
    assert_true(
        EVP_EncryptInit_ex(peer, EVP_get_cipherbyname(name), NULL, NULL, NULL) &&
        EVP_CIPHER_CTX_ctrl(peer, EVP_CTRL_AEAD_SET_IVLEN, 12, NULL) &&
        (!ccm || EVP_CIPHER_CTX_ctrl(peer, EVP_CTRL_AEAD_SET_TAG, algorithm->tag_size, NULL)) &&
        EVP_EncryptInit_ex(peer, NULL, NULL, key, nonce) &&
        (!ccm || EVP_EncryptUpdate(peer, NULL, &size, NULL, (int)text.size)) &&
        EVP_EncryptUpdate(peer, NULL, &size, associated.data, (int)associated.size) &&
        EVP_EncryptUpdate(peer, theirs, &size, text.data, (int)text.size) &&
        EVP_EncryptFinal_ex(peer, theirs, &size) &&
        EVP_CIPHER_CTX_ctrl(peer, EVP_CTRL_AEAD_GET_TAG, algorithm->tag_size, tag));
    EVP_CIPHER_CTX_free(peer);
}

static void compare_once(const tare_aead_algorithm *algorithm, unsigned kernel, uint64_t *seed,
                         size_t associated_size, size_t size) {
    uint8_t tag[16], expected_tag[16];
    uint8_t *output = ours + test_random(seed) % 8;
    tare_slice associated = tare_slice_of(plain + 1, associated_size);
    tare_slice text = tare_slice_of(plain + test_random(seed) % 8, size);
    tare_aead_job job;
    test_fill(seed, key, sizeof key);
    test_fill(seed, nonce, sizeof nonce);
    tare_aead *aead = new_key(algorithm, key, kernel);
    peer_seal(algorithm, associated, text, expected_tag);
    bool sliced = test_random(seed) % 2;
    tare_aead_start_seal(&job, aead, nonce, associated, text, output, tag);
    assert_ok(sliced ? tare_job_finish(&job.job)
                     : tare_aead_seal(aead, nonce, associated, text, output, tag));
    assert_memory_equal(output, theirs, size);
    assert_memory_equal(tag, expected_tag, algorithm->tag_size);
    tare_aead_start_open(&job, aead, nonce, associated, tare_slice_of(output, size), output, tag);
    assert_ok(
        sliced ? tare_job_finish(&job.job)
               : tare_aead_open(aead, nonce, associated, tare_slice_of(output, size), output, tag));
    assert_memory_equal(output, text.data, size);
    tare_aead_discard(aead);
    assert_true(all_zero(aead, algorithm->context_size));
    free(aead);
}

TEST(every_kernel_matches_openssl_or_libsodium) {
    uint64_t seed = 1;
    test_fill(&seed, plain, sizeof plain);
    for (size_t a = 0; a < COUNT(algorithms); a++) {
        for (unsigned kernel = 0; kernel < kernels_of(algorithms[a]); kernel++) {
            for (size_t size = 0; size < test_rounds(200, 5000); size++) {
                compare_once(algorithms[a], kernel, &seed, size % 5 ? size % 70 : 0,
                             size < 140 ? size : test_random(&seed) % 3000);
            }
            compare_once(algorithms[a], kernel, &seed, 0xff00 - kernel % 2, 16384);
            compare_once(algorithms[a], kernel, &seed, 1100, 40001);
        }
    }
}

TEST(any_changed_bit_is_refused_and_releases_no_plaintext) {
    struct {
        uint8_t text[40], associated[5], nonce[24], tag[16];
    } sent = {.text = {0}}, forged;
    memset(plain, 'p', 40);
    for (size_t a = 0; a < COUNT(algorithms); a++) {
        tare_aead *aead = new_key(algorithms[a], key, kernels_of(algorithms[a]) - 1);
        assert_ok(tare_aead_seal(aead, sent.nonce, tare_slice_of(sent.associated, 5),
                                 tare_slice_of(plain, 40), sent.text, sent.tag));
        for (size_t bit = 0; bit < 8 * sizeof sent; bit++) {
            size_t at = bit / 8;
            bool unused = (at >= 45U + algorithms[a]->nonce_size && at < 69) ||
                          at >= 69U + algorithms[a]->tag_size;
            forged = sent;
            ((uint8_t *)&forged)[at] ^= (uint8_t)(1U << bit % 8);
            memset(ours, 0, 40);
            assert_status(tare_aead_open(aead, forged.nonce, tare_slice_of(forged.associated, 5),
                                         tare_slice_of(forged.text, 40), ours, forged.tag),
                          unused ? TARE_OK : TARE_ERROR_AUTHENTICATION);
            assert_true(all_zero(ours, 40) != unused);
        }
        free(aead);
    }
}

TEST(a_short_message_takes_one_step_and_a_record_many) {
    tare_aead *aead = new_key(&tare_aes128_gcm, key, TARE_AES_SLICED);
    tare_aead_job job;
    uint8_t tag[16];
    size_t steps = 1;
    tare_aead_start_seal(&job, aead, nonce, TARE_TEXT("header"), TARE_TEXT("text"), ours, tag);
    assert_ok(tare_job_step(&job.job));
    assert_status(tare_job_step(&job.job), TARE_ERROR_STATE);
    assert_true(all_zero(&job.state, sizeof job.state));
    tare_aead_start_seal(&job, aead, nonce, TARE_TEXT(""), tare_slice_of(plain, 16384), ours, tag);
    while (tare_job_step(&job.job) == TARE_AGAIN) {
        steps++;
    }
    assert_in_range(steps, 20, 40);
    free(aead);
}

TEST(discarding_the_key_ends_a_job_and_leaves_no_secret) {
    uint8_t tag[16] = {0};
    for (size_t i = 0; i < COUNT(algorithms); i++) {
        tare_aead *aead = new_key(algorithms[i], key, 0);
        tare_aead_job job;
        memset(ours, 0, LONGEST);
        tare_aead_start_open(&job, aead, nonce, TARE_TEXT(""), tare_slice_of(plain, LONGEST), ours,
                             tag);
        assert_status(tare_job_step(&job.job), TARE_AGAIN);
        tare_aead_discard(aead);
        assert_status(tare_job_step(&job.job), TARE_ERROR_STATE);
        assert_true(all_zero(&job.state, sizeof job.state) && all_zero(ours, LONGEST));
        free(aead);
    }
}

TEST(bad_keys_and_sizes_are_refused) {
    tare_aead aead;
    tare_aead_algorithm ccm = tare_aes128_ccm;
    uint8_t tag[16];
    tare_slice empty = {0};
    assert_status(tare_aead_init(&aead, &tare_aes256_gcm, tare_slice_of(key, 16)),
                  TARE_ERROR_KEY_SIZE);
    assert_status(tare_aead_seal(&aead, nonce, empty, empty, NULL, tag), TARE_ERROR_STATE);
    tare_aead_discard(&aead);
    ccm.tag_size = 5;
    assert_status(tare_aead_init(&aead, &ccm, tare_slice_of(key, 16)), TARE_ERROR_ARGUMENT);
    ccm.tag_size = 4;
    ccm.nonce_size = 13;
    assert_ok(tare_aead_init(&aead, &ccm, tare_slice_of(key, 16)));
    assert_status(tare_aead_seal(&aead, nonce, empty, tare_slice_of(plain, 65536), ours, tag),
                  TARE_ERROR_RANGE);
    for (size_t a = 0; a < COUNT(algorithms); a++) {
        assert_ok(
            tare_aead_init(&aead, algorithms[a], tare_slice_of(key, algorithms[a]->key_size)));
        assert_ok(tare_aead_seal(&aead, nonce, empty, empty, NULL, tag));
        assert_ok(tare_aead_open(&aead, nonce, empty, empty, NULL, tag));
        if (SIZE_MAX > UINT32_MAX) {
            assert_status(
                tare_aead_seal(&aead, nonce, empty, tare_slice_of(plain, SIZE_MAX / 2), ours, tag),
                TARE_ERROR_RANGE);
        }
    }
}

/* With `text` NULL, opening must fail. */
static void check_answer(const tare_aead_algorithm *algorithm, const uint8_t *bytes,
                         const uint8_t *iv, tare_slice associated, const tare_slice *text,
                         tare_slice sealed, const uint8_t *tag) {
    for (unsigned kernel = 0; kernel < kernels_of(algorithm); kernel++) {
        tare_aead *aead = new_key(algorithm, bytes, kernel);
        assert_status(tare_aead_open(aead, iv, associated, sealed, ours, tag),
                      text ? TARE_OK : TARE_ERROR_AUTHENTICATION);
        if (text) {
            assert_begins(ours, *text);
            assert_ok(tare_aead_seal(aead, iv, associated, *text, ours, theirs));
            assert_begins(ours, sealed);
            assert_memory_equal(theirs, tag, algorithm->tag_size);
        }
        free(aead);
    }
}

TEST(the_examples_of_rfc_8439_and_rfc_3610) {
    tare_slice text = TARE_TEXT("Ladies and Gentlemen of the class of '99: If I could offer you "
                                "only one tip for the future, sunscreen would be it.");
    uint8_t tag[16];
    for (size_t i = 0; i < 32; i++) {
        key[i] = (uint8_t)(0x80 + i);
    }
    tare_aead *aead = new_key(&tare_chacha20_poly1305, key, 0);
    assert_ok(tare_aead_seal(aead, test_hex("070000004041424344454647").data,
                             test_hex("50515253c0c1c2c3c4c5c6c7"), text, ours, tag));
    assert_begins(tag, test_hex("1ae10b594f09e26a7e902ecbd0600691"));
    free(aead);

    tare_aead_algorithm ccm = tare_aes128_ccm8;
    ccm.nonce_size = 13;
    text = test_hex("08090a0b0c0d0e0f101112131415161718191a1b1c1d1e");
    check_answer(&ccm, test_hex("c0c1c2c3c4c5c6c7c8c9cacbcccdcecf").data,
                 test_hex("00000003020100a0a1a2a3a4a5").data, test_hex("0001020304050607"), &text,
                 test_hex("588c979a61c663d2f066d0c2c0f989806d5f6b61dac384"),
                 test_hex("17e8d12cfdf926e0").data);
}

TEST(ring_s_answers) {
    static const struct {
        const tare_aead_algorithm *algorithm;
        const char *path;
    } files[] = {{&tare_aes128_gcm, "ring/aead_aes_128_gcm_tests.txt"},
                 {&tare_aes256_gcm, "ring/aead_aes_256_gcm_tests.txt"},
                 {&tare_chacha20_poly1305, "ring/aead_chacha20_poly1305_tests.txt"}};
    for (size_t i = 0; i < COUNT(files); i++) {
        for (answers file = answers_open(files[i].path); answers_next(&file, "TAG");) {
            tare_slice text = answers_bytes(&file, "IN");
            check_answer(files[i].algorithm, answers_bytes(&file, "KEY").data,
                         answers_bytes(&file, "NONCE").data, answers_bytes(&file, "AD"), &text,
                         answers_bytes(&file, "CT"), answers_bytes(&file, "TAG").data);
        }
    }
}

TEST(ring_s_answers_for_openssh) {
    answers file = answers_open("ring/aead_chacha20_poly1305_openssh_tests.txt");
    while (answers_next(&file, "TAG")) {
        tare_slice packet = answers_bytes(&file, "IN"), sealed = answers_bytes(&file, "CT");
        tare_slice text = tare_slice_after(packet, 4);
        const uint8_t *bytes = answers_bytes(&file, "KEY").data;
        tare_aead *aead = new_key(&tare_chacha20_poly1305_openssh, bytes, 0);
        for (size_t i = 0; i < 8; i++) {
            nonce[i] =
                (uint8_t)((uint64_t)answers_number(&file, "SEQUENCE_NUMBER") >> (56 - 8 * i));
        }
        tare_openssh_crypt_length(aead, nonce, packet.data, ours);
        assert_memory_equal(ours, sealed.data, 4);
        check_answer(aead->algorithm, bytes, nonce, tare_slice_first(sealed, 4), &text,
                     tare_slice_after(sealed, 4), answers_bytes(&file, "TAG").data);
        free(aead);
    }
}

TEST(nist_s_and_botan_s_answers_for_gcm) {
    const char *paths[] = {"nist-cavp/gcmEncryptExtIV128.rsp", "nist-cavp/gcmDecrypt128.rsp"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        for (answers file = answers_open(paths[i]); answers_next(&file, "Tag");) {
            tare_slice text = answers_optional(&file, "PT");
            check_answer(&tare_aes128_gcm, answers_bytes(&file, "Key").data,
                         answers_bytes(&file, "IV").data, answers_bytes(&file, "AAD"),
                         answers_has(&file, "FAIL") ? NULL : &text, answers_bytes(&file, "CT"),
                         answers_bytes(&file, "Tag").data);
        }
    }
    for (answers file = answers_open("nist-acvp/ACVP-AES-GCM-1.0.json");
         answers_next(&file, "tag");) {
        tare_slice text = answers_optional(&file, "pt");
        if (answers_number(&file, "ivLen") == 96 && answers_number(&file, "tagLen") == 128) {
            check_answer(&tare_aes128_gcm, answers_bytes(&file, "key").data,
                         answers_bytes(&file, "iv").data, answers_bytes(&file, "aad"),
                         answers_is(&file, "testPassed", "true") ? &text : NULL,
                         answers_bytes(&file, "ct"), answers_bytes(&file, "tag").data);
        }
    }
    for (answers file = answers_open("botan/gcm.vec"); answers_next(&file, "Out");) {
        tare_slice text = answers_bytes(&file, "In"), out = answers_bytes(&file, "Out");
        tare_slice bytes = answers_bytes(&file, "Key"), iv = answers_bytes(&file, "Nonce");
        if (iv.size == 12 && out.size == text.size + 16) {
            check_answer(bytes.size == 16 ? &tare_aes128_gcm : &tare_aes256_gcm, bytes.data,
                         iv.data, answers_optional(&file, "AD"), &text,
                         tare_slice_first(out, text.size), out.data + text.size);
        }
    }
}

TEST(nist_s_answers_for_ccm) {
    for (answers file = answers_open("nist-acvp/ACVP-AES-CCM-1.0.json");
         answers_next(&file, "ct");) {
        tare_aead_algorithm ccm =
            answers_number(&file, "keyLen") == 128 ? tare_aes128_ccm : tare_aes256_ccm;
        tare_slice text = answers_optional(&file, "pt"), sealed = answers_bytes(&file, "ct");
        ccm.nonce_size = (uint8_t)(answers_number(&file, "ivLen") / 8);
        ccm.tag_size = (uint8_t)(answers_number(&file, "tagLen") / 8);
        sealed.size -= ccm.tag_size;
        check_answer(&ccm, answers_bytes(&file, "key").data, answers_bytes(&file, "iv").data,
                     answers_bytes(&file, "aad"),
                     answers_is(&file, "testPassed", "true") ? &text : NULL, sealed,
                     sealed.data + sealed.size);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kernel_matches_openssl_or_libsodium),
        cmocka_unit_test(any_changed_bit_is_refused_and_releases_no_plaintext),
        cmocka_unit_test(a_short_message_takes_one_step_and_a_record_many),
        cmocka_unit_test(discarding_the_key_ends_a_job_and_leaves_no_secret),
        cmocka_unit_test(bad_keys_and_sizes_are_refused),
        cmocka_unit_test(the_examples_of_rfc_8439_and_rfc_3610),
        cmocka_unit_test(ring_s_answers),
        cmocka_unit_test(ring_s_answers_for_openssh),
        cmocka_unit_test(nist_s_and_botan_s_answers_for_gcm),
        cmocka_unit_test(nist_s_answers_for_ccm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
