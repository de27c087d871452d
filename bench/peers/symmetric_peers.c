/* Times Tare, OpenSSL and libsodium on the same bytes, in interleaved rounds, for
 * bench/compare_symmetric.py. Prints "NAME SIZE LIBRARY NANOSECONDS" with the fastest round. */
#include <openssl/evp.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/aead.h>
#include <tare/hash.h>
#include <time.h>

#define LONGEST 16384
#define ROUNDS 300
#define CALLS 20

typedef struct subject subject;
typedef bool operation(const subject *what, size_t size);

struct subject {
    const char *name, *openssl_name;
    const tare_hash_algorithm *hash;
    const tare_aead_algorithm *cipher;
    operation *sodium;
};

/* Contexts are keyed, and algorithms fetched, outside the timing. */
static tare_aead aead;
static EVP_MD *digest;
static EVP_MD_CTX *digest_context;
static EVP_CIPHER_CTX *cipher_context;
static _Alignas(16) crypto_aead_aes256gcm_state sodium_gcm;
static _Alignas(64) uint8_t input[LONGEST], output[LONGEST + 64];
static const uint8_t key[32] = {1, 2, 3}, nonce[12] = {4, 5}, header[13] = {6};

static bool with_tare(const subject *what, size_t size) {
    tare_slice text = tare_slice_of(input, size);
    return !(what->hash ? tare_hash_compute(what->hash, text, output)
                        : tare_aead_seal(&aead, nonce, tare_slice_of(header, 13), text, output,
                                         output + size));
}

static bool with_openssl(const subject *what, size_t size) {
    int written;
    if (what->hash) {
        return EVP_DigestInit_ex(digest_context, digest, NULL) &&
               EVP_DigestUpdate(digest_context, input, size) &&
               EVP_DigestFinal_ex(digest_context, output, NULL);
    }
    return EVP_EncryptInit_ex(cipher_context, NULL, NULL, NULL, nonce) &&
           EVP_EncryptUpdate(cipher_context, NULL, &written, header, 13) &&
           EVP_EncryptUpdate(cipher_context, output, &written, input, (int)size) &&
           EVP_EncryptFinal_ex(cipher_context, output, &written) &&
           EVP_CIPHER_CTX_ctrl(cipher_context, EVP_CTRL_AEAD_GET_TAG, 16, output + size);
}

static bool sodium_hash(const subject *what, size_t size) {
    return !(what->hash->size == 32 ? crypto_hash_sha256 : crypto_hash_sha512)(output, input, size);
}

static bool sodium_seal(const subject *what, size_t size) {
    return !(what->cipher->kind == TARE_AEAD_AES_GCM
                 ? crypto_aead_aes256gcm_encrypt_afternm(output, NULL, input, size, header, 13,
                                                         NULL, nonce, &sodium_gcm)
                 : crypto_aead_chacha20poly1305_ietf_encrypt(output, NULL, input, size, header, 13,
                                                             NULL, nonce, key));
}

static void require(bool success, const subject *what, const char *complaint) {
    if (!success) {
        fprintf(stderr, "%s: %s\n", what->name, complaint);
        exit(1);
    }
}

static double time_calls(operation *run, const subject *what, size_t size) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < CALLS; i++) {
        require(run(what, size), what, "a call failed");
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
           CALLS;
}

static void compare(const subject *what, size_t size) {
    static const char *const names[] = {"Tare", "OpenSSL", "libsodium"};
    static uint8_t expected[sizeof output];
    operation *runs[] = {with_tare, with_openssl, what->sodium};
    double best[] = {1e18, 1e18, 1e18};
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < 3 && runs[i]; i++) {
            memset(output, 0, sizeof output);
            double time = time_calls(runs[i], what, size);
            best[i] = time < best[i] ? time : best[i];
            if (i == 0) {
                memcpy(expected, output, sizeof output);
            }
            require(memcmp(expected, output, sizeof output) == 0, what, "the libraries disagree");
        }
    }
    for (size_t i = 0; i < 3 && runs[i]; i++) {
        printf("%s %zu %s %.1f\n", what->name, size, names[i], best[i]);
    }
}

/* Clears flags in the compiler's record of CPUID, as if this were a processor of 2013. */
static void keep_only_avx2(void) {
#ifdef __x86_64__
    extern unsigned __cpu_model[4], __cpu_features2[2];
    __cpu_model[3] &= ~(1U << 15);               /* AVX-512 */
    __cpu_features2[0] = __cpu_features2[1] = 0; /* All that is newer, with SHA and VAES. */
#endif
}

int main(int count, char **arguments) {
    if (count > 1 && strcmp(arguments[1], "avx2") == 0) {
        keep_only_avx2();
    }
    bool sodium_has_gcm = sodium_init() >= 0 && crypto_aead_aes256gcm_is_available() &&
                          !crypto_aead_aes256gcm_beforenm(&sodium_gcm, key);
    const subject subjects[] = {
        {"sha256", "SHA256", &tare_sha256, NULL, sodium_hash},
        {"sha512", "SHA512", &tare_sha512, NULL, sodium_hash},
        {"sha3_256", "SHA3-256", &tare_sha3_256, NULL, NULL},
        {"aes128_gcm", "AES-128-GCM", NULL, &tare_aes128_gcm, NULL},
        {"aes256_gcm", "AES-256-GCM", NULL, &tare_aes256_gcm, sodium_has_gcm ? sodium_seal : NULL},
        {"chacha20_poly1305", "ChaCha20-Poly1305", NULL, &tare_chacha20_poly1305, sodium_seal},
    };
    digest_context = EVP_MD_CTX_new();
    cipher_context = EVP_CIPHER_CTX_new();
    for (size_t i = 0; i < sizeof input; i++) {
        input[i] = (uint8_t)i;
    }
    for (const subject *what = subjects; what < subjects + sizeof subjects / sizeof *what; what++) {
        if (what->hash) {
            EVP_MD_free(digest);
            digest = EVP_MD_fetch(NULL, what->openssl_name, NULL);
        } else {
            require(
                !tare_aead_init(&aead, what->cipher, tare_slice_of(key, what->cipher->key_size)) &&
                    EVP_EncryptInit(cipher_context, EVP_get_cipherbyname(what->openssl_name), key,
                                    NULL),
                what, "the key was refused");
        }
        compare(what, 64);
        compare(what, 1400);
        compare(what, LONGEST);
    }
    return 0;
}
