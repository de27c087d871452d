/* Links: crypto sodium */
#include "known_answers.h"
#include "random_sources.h"

#include "crypto/aes.h"
#include "crypto/arch/x86_features.h"
#include "crypto/chacha20.h"
#include "crypto/multiply.h"
#include <openssl/evp.h>
#include <sodium.h>
#include <tare/legacy_crypto.h>

static uint8_t key[64], iv[16], plain[4096], ours[4096], theirs[4096];

static void peer_encrypt(const char *mode, size_t key_size, size_t size) {
    char name[32];
    int written;
    snprintf(name, sizeof name, "AES-%zu-%s", 8 * key_size, mode);
    EVP_CIPHER_CTX *peer = EVP_CIPHER_CTX_new();
    assert_true(EVP_EncryptInit(peer, EVP_get_cipherbyname(name), key, iv) &&
                EVP_EncryptUpdate(peer, theirs, &written, plain, (int)size));
    EVP_CIPHER_CTX_free(peer);
}

static void compare_modes(const tare_aes *aes, size_t key_size, size_t size) {
    uint8_t chain[16];
    size_t split = size / 48 * 16, whole = size / 16 * 16;
    peer_encrypt("CTR", key_size, size);
    tare_aes_ctr(aes, memcpy(chain, iv, 16), tare_slice_of(plain, split), ours);
    tare_aes_ctr(aes, chain, tare_slice_of(plain + split, size - split), ours + split);
    assert_memory_equal(ours, theirs, size);

    peer_encrypt("CFB", key_size, size);
    tare_aes_cfb_encrypt(aes, memcpy(chain, iv, 16), tare_slice_of(plain, size), ours);
    assert_memory_equal(ours, theirs, size);
    tare_aes_cfb_decrypt(aes, memcpy(chain, iv, 16), tare_slice_of(ours, split), ours);
    tare_aes_cfb_decrypt(aes, chain, tare_slice_of(ours + split, size - split), ours + split);
    assert_memory_equal(ours, plain, size);

    peer_encrypt("CBC", key_size, whole);
    assert_ok(tare_aes_cbc_encrypt(aes, memcpy(chain, iv, 16), tare_slice_of(plain, whole), ours));
    assert_memory_equal(ours, theirs, whole);
    assert_ok(tare_aes_cbc_decrypt(aes, memcpy(chain, iv, 16), tare_slice_of(ours, split), ours));
    assert_ok(
        tare_aes_cbc_decrypt(aes, chain, tare_slice_of(ours + split, whole - split), ours + split));
    assert_memory_equal(ours, plain, whole);

    tare_cmac cmac;
    tare_cmac_start(&cmac, aes);
    tare_cmac_add(&cmac, tare_slice_of(plain, size / 3));
    tare_cmac_add(&cmac, tare_slice_of(plain + size / 3, size - size / 3));
    tare_cmac_finish(&cmac, ours);
    assert_non_null(EVP_Q_mac(NULL, "CMAC", NULL, key_size == 16 ? "AES-128-CBC" : "AES-256-CBC",
                              NULL, key, key_size, plain, size, theirs, 16, NULL));
    assert_memory_equal(ours, theirs, 16);
}

TEST(aes_modes_match_openssl_on_every_kernel) {
    uint64_t seed = 1;
    for (size_t round = 0; round < test_rounds(150, 10000); round++) {
        size_t key_size = test_random(&seed) % 2 ? 16 : 32;
        test_fill(&seed, key, sizeof key);
        test_fill(&seed, iv, sizeof iv);
        test_fill(&seed, plain, sizeof plain);
        /* Counters that are about to carry, through one word or all. */
        memset(iv + 15 - round % 16, 0xff, round % 16);
        iv[15] |= 0xe0;
        for (unsigned kernel = 0; kernel <= tare_aes_best_kernel(); kernel++) {
            tare_aes aes;
            tare_aes_expand(&aes, key, key_size, kernel);
            compare_modes(&aes, key_size, round < 70 ? round : test_random(&seed) % 1500);
        }
    }
}

TEST(sizes_that_cannot_work_are_refused) {
    tare_aes aes;
    tare_siv siv;
    assert_status(tare_aes_init(&aes, tare_slice_of(key, 24)), TARE_ERROR_KEY_SIZE);
    assert_ok(tare_aes_init(&aes, tare_slice_of(key, 16)));
    assert_status(tare_aes_cbc_encrypt(&aes, iv, tare_slice_of(plain, 17), ours), TARE_ERROR_RANGE);
    assert_status(tare_aes_cbc_decrypt(&aes, iv, tare_slice_of(plain, 15), ours), TARE_ERROR_RANGE);
    assert_status(tare_siv_init(&siv, tare_slice_of(key, 16)), TARE_ERROR_KEY_SIZE);
    assert_ok(tare_siv_init(&siv, tare_slice_of(key, 32)));
    assert_status(tare_siv_seal(&siv, NULL, 127, TARE_TEXT(""), ours, iv), TARE_ERROR_RANGE);
    assert_status(tare_siv_open(&siv, NULL, 127, TARE_TEXT(""), ours, iv), TARE_ERROR_RANGE);
    assert_ok(tare_chacha20(key, iv, UINT32_MAX, tare_slice_of(plain, 64), ours));
    assert_status(tare_chacha20(key, iv, UINT32_MAX, tare_slice_of(plain, 65), ours),
                  TARE_ERROR_RANGE);
}

static void check_siv(tare_slice bytes, const tare_slice *associated, size_t count, tare_slice text,
                      tare_slice sealed) {
    tare_siv siv;
    tare_slice ciphertext = tare_slice_after(sealed, 16);
    assert_ok(tare_siv_init(&siv, bytes));
    assert_ok(tare_siv_seal(&siv, associated, count, text, ours + 16, ours));
    assert_begins(ours, sealed);
    assert_ok(tare_siv_open(&siv, associated, count, tare_slice_of(ours + 16, text.size), ours + 16,
                            ours));
    assert_begins(ours + 16, text);
    ours[8] ^= 0x80;
    assert_status(tare_siv_open(&siv, associated, count, ciphertext, ours + 16, ours),
                  TARE_ERROR_AUTHENTICATION);
    assert_true(all_zero(ours + 16, text.size));
}

TEST(siv_matches_rfc_5297_and_openssl) {
    uint64_t seed = 2;
    tare_slice header = test_hex("101112131415161718191a1b1c1d1e1f2021222324252627");
    check_siv(test_hex("fffefdfcfbfaf9f8f7f6f5f4f3f2f1f0f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff"), &header,
              1, test_hex("112233445566778899aabbccddee"),
              test_hex("85632d07c6e8f37f950acd320a2ecc9340c02b9690c4dc04daef7f6afe5c"));
    for (size_t size = 1; size < 100; size++) {
        EVP_CIPHER *cipher = EVP_CIPHER_fetch(NULL, size % 2 ? "AES-128-SIV" : "AES-256-SIV", NULL);
        EVP_CIPHER_CTX *peer = EVP_CIPHER_CTX_new();
        tare_slice associated[3] = {{plain + 100, size}, {plain + 200, 16}, {plain + 300, 5}};
        int written;
        test_fill(&seed, key, sizeof key);
        test_fill(&seed, plain, 400);
        assert_true(EVP_EncryptInit(peer, cipher, key, NULL));
        for (size_t i = 0; i < size % 4; i++) {
            assert_true(EVP_EncryptUpdate(peer, NULL, &written, associated[i].data,
                                          (int)associated[i].size));
        }
        assert_true(EVP_EncryptUpdate(peer, theirs + 16, &written, plain, (int)size) &&
                    EVP_EncryptFinal_ex(peer, theirs, &written) &&
                    EVP_CIPHER_CTX_ctrl(peer, EVP_CTRL_AEAD_GET_TAG, 16, theirs));
        check_siv(tare_slice_of(key, size % 2 ? 32 : 64), associated, size % 4,
                  tare_slice_of(plain, size), tare_slice_of(theirs, 16 + size));
        EVP_CIPHER_CTX_free(peer);
        EVP_CIPHER_free(cipher);
    }
}

TEST(every_chacha20_kernel_matches_libsodium) {
    tare_chacha20_kernel *kernels[] = {
        tare_chacha20_portable,
#if TARE_X86
        tare_x86_has_avx2() ? tare_chacha20_avx2 : NULL,
        tare_x86_has_avx512() ? tare_chacha20_avx512 : NULL,
#endif
    };
    uint64_t seed = 3;
    for (size_t blocks = 1; blocks < 60; blocks++) {
        uint32_t counter = (uint32_t)test_random(&seed) >> 1;
        const uint8_t *input = plain + blocks % 4;
        test_fill(&seed, key, sizeof key);
        test_fill(&seed, plain, sizeof plain);
        crypto_stream_chacha20_ietf_xor_ic(theirs, input, 64 * blocks, key + 32, counter, key);
        assert_ok(tare_chacha20(key, key + 32, counter, tare_slice_of(input, 63 * blocks), ours));
        assert_memory_equal(ours, theirs, 63 * blocks);
        for (size_t k = 0; k < COUNT(kernels) && kernels[k]; k++) {
            uint32_t state[16] = {[12] = counter};
            memcpy(state, tare_chacha20_constants, 16);
            tare_load_words(state + 4, key, 8);
            tare_load_words(state + 13, key + 32, 3);
            kernels[k](state, input, memset(ours, 0, sizeof ours), blocks);
            assert_memory_equal(ours, theirs, 64 * blocks);
            assert_int_equal(state[12], counter + blocks);
            assert_true(all_zero(ours + 64 * blocks, sizeof ours - 64 * blocks));
        }
    }
}

/* Mostly runs of zeros and of ones, which drive carries through whole limbs. */
static void fill_with_extremes(uint64_t *seed, uint8_t *bytes, size_t size) {
    unsigned odds = (unsigned)(test_random(seed) % 5);
    for (size_t i = 0; i < size; i += 4) {
        uint64_t choice = test_random(seed);
        memset(bytes + i, choice % 4 < odds ? 0xff : 0, 4);
        if (choice / 4 % 8 == 0) {
            bytes[i] ^= (uint8_t)(choice >> 32) % 8;
        }
    }
}

/* Kernel 0 is the library's choice. Returns how many blocks went through the kernel. */
static size_t absorb_with(unsigned kernel, tare_poly1305 *poly, const uint8_t *data,
                          size_t blocks) {
    if (kernel == 1) {
        tare_poly1305_32(poly, data, blocks, 1);
        return blocks;
    }
#if TARE_X86
    if (kernel == 2 && blocks >= 4 && tare_x86_has_avx2()) {
        tare_poly1305_avx2(poly, data, blocks / 4 * 4);
        return blocks / 4 * 4;
    }
    if (kernel == 3 && blocks >= 8 && tare_x86_has_avx512()) {
        tare_poly1305_avx512(poly, data, blocks / 8 * 8);
        return blocks / 8 * 8;
    }
#endif
    return 0;
}

static void check_poly1305(const uint8_t *bytes, tare_slice message, const uint8_t *tag) {
    for (unsigned kernel = 0; kernel < 4; kernel++) {
        tare_poly1305 poly;
        size_t done = message.size > 64 ? 16 : 0;
        tare_poly1305_start(&poly, bytes);
        tare_poly1305_add(&poly, tare_slice_first(message, done / 2));
        tare_poly1305_add(&poly, tare_slice_of(message.data + done / 2, done / 2));
        done += 16 * absorb_with(kernel, &poly, message.data + done, (message.size - done) / 16);
        tare_poly1305_add(&poly, tare_slice_after(message, done));
        tare_poly1305_finish(&poly, ours);
        assert_memory_equal(ours, tag, 16);
    }
}

TEST(every_poly1305_kernel_matches_libsodium_on_carries) {
    uint64_t seed = 4;
    for (size_t round = 0; round < test_rounds(6000, 1000000); round++) {
        size_t size = round % 2 ? round / 2 % 5 * 16 : test_random(&seed) % 1200;
        fill_with_extremes(&seed, key, 32);
        fill_with_extremes(&seed, plain, size);
        if (round % 7 == 0) {
            test_fill(&seed, key, 32);
        }
        crypto_onetimeauth_poly1305(theirs, plain, size, key);
        check_poly1305(key, tare_slice_of(plain, size), theirs);
    }
}

TEST(the_narrow_multiply_is_exact) {
    uint64_t seed = 5;
    for (size_t round = 0; round < 20000; round++) {
        uint32_t x[4];
        fill_with_extremes(&seed, (uint8_t *)x, sizeof x);
        test_fill(&seed, x, round % 17);
        assert_int_equal(tare_multiply_add_narrow(x[0], x[1], x[2], x[3]),
                         (uint64_t)x[0] * x[1] + x[2] + x[3]);
    }
}

TEST(botan_s_answers) {
    tare_aes aes;
    for (answers file = answers_open("botan/poly1305.vec"); answers_next(&file, "Out");) {
        check_poly1305(answers_bytes(&file, "Key").data, answers_bytes(&file, "In"),
                       answers_bytes(&file, "Out").data);
    }
    for (answers file = answers_open("botan/cmac.vec"); answers_next(&file, "Out");) {
        tare_cmac cmac;
        assert_ok(tare_aes_init(&aes, answers_bytes(&file, "Key")));
        tare_cmac_start(&cmac, &aes);
        tare_cmac_add(&cmac, answers_bytes(&file, "In"));
        tare_cmac_finish(&cmac, ours);
        assert_begins(ours, answers_bytes(&file, "Out"));
    }
    for (answers file = answers_open("botan/ctr.vec"); answers_next(&file, "Out");) {
        static uint8_t stream[1 << 16];
        tare_slice nonce = answers_optional(&file, "Nonce"), text = answers_optional(&file, "In");
        tare_slice expected = answers_bytes(&file, "Out");
        size_t skip = answers_has(&file, "Seek") ? answers_number(&file, "Seek") : 0;

        memcpy(memset(iv, 0, 16), nonce.data, nonce.size);
        for (size_t i = 16, carry = skip / 16; i--; carry >>= 8) {
            carry += iv[i];
            iv[i] = (uint8_t)carry;
        }
        skip %= 16;
        assert_true(skip + expected.size <= sizeof stream);
        memcpy(memset(stream + skip, 0, expected.size), text.data, text.size);
        assert_ok(tare_aes_init(&aes, answers_bytes(&file, "Key")));
        tare_aes_ctr(&aes, iv, tare_slice_of(stream, skip + expected.size), stream);
        assert_begins(stream + skip, expected);
    }
}

TEST(botan_s_answers_for_siv) {
    tare_slice associated[TARE_SIV_ASSOCIATED_LIMIT];
    for (answers file = answers_open("botan/siv.vec"); answers_next(&file, "Out");) {
        associated[0] = answers_optional(&file, "AD");
        associated[1] = answers_optional(&file, "Nonce");
        check_siv(answers_bytes(&file, "Key"), associated, associated[1].size ? 2 : 1,
                  answers_bytes(&file, "In"), answers_bytes(&file, "Out"));
    }
    for (answers file = answers_open("botan/siv_ad.vec"); answers_next(&file, "Out");) {
        size_t count = 0;
        for (tare_slice list = answers_text(&file, "ADs"); list.size;) {
            associated[count++] = answers_decode(tare_slice_split(&list, ','));
        }
        if (!tare_slice_equal(file.section, TARE_TEXT("[AES-192]"))) {
            check_siv(answers_bytes(&file, "Key"), associated, count, answers_bytes(&file, "In"),
                      answers_bytes(&file, "Out"));
        }
    }
}

TEST(nist_s_answers_for_ctr_and_ring_s_for_quic_masks) {
    tare_aes aes;
    for (answers file = answers_open("nist-acvp/ACVP-AES-CTR-1.0.json");
         answers_next(&file, "ct");) {
        assert_ok(tare_aes_init(&aes, answers_bytes(&file, "key")));
        tare_aes_ctr(&aes, memcpy(iv, answers_bytes(&file, "iv").data, 16),
                     answers_bytes(&file, "pt"), ours);
        assert_begins(ours, answers_bytes(&file, "ct"));
    }
    const char *paths[] = {"ring/quic_aes_128_tests.txt", "ring/quic_aes_256_tests.txt",
                           "ring/quic_chacha20_tests.txt"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        for (answers file = answers_open(paths[i]); answers_next(&file, "MASK");) {
            const uint8_t *sample = answers_bytes(&file, "SAMPLE").data;
            uint32_t counter;
            if (i < 2) {
                assert_ok(tare_aes_init(&aes, answers_bytes(&file, "KEY")));
                tare_aes_encrypt(&aes, sample, ours);
            } else {
                tare_load_words(&counter, sample, 1);
                assert_ok(tare_chacha20(answers_bytes(&file, "KEY").data, sample + 4, counter,
                                        TARE_TEXT("\0\0\0\0\0"), ours));
            }
            assert_begins(ours, answers_bytes(&file, "MASK"));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aes_modes_match_openssl_on_every_kernel),
        cmocka_unit_test(sizes_that_cannot_work_are_refused),
        cmocka_unit_test(siv_matches_rfc_5297_and_openssl),
        cmocka_unit_test(every_chacha20_kernel_matches_libsodium),
        cmocka_unit_test(every_poly1305_kernel_matches_libsodium_on_carries),
        cmocka_unit_test(the_narrow_multiply_is_exact),
        cmocka_unit_test(botan_s_answers),
        cmocka_unit_test(botan_s_answers_for_siv),
        cmocka_unit_test(nist_s_answers_for_ctr_and_ring_s_for_quic_masks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
