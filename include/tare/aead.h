/** @file
 * Authenticated encryption. An algorithm is a descriptor that the application names, so one that
 * is not named is not linked. A provider is just another descriptor, and may fail.
 *
 * A nonce has `nonce_size` bytes and must never repeat under one key. A tag has `tag_size` bytes
 * and may lie anywhere outside the text. `output` has the size of the input, and is the same
 * memory or does not overlap it.
 * @ingroup crypto
 */
#ifndef TARE_AEAD_H
#define TARE_AEAD_H

#include <tare/cipher.h>
#include <tare/job.h>

TARE_BEGIN_DECLARATIONS

#define TARE_AEAD_MAX_KEY_SIZE 64
#define TARE_AEAD_MAX_NONCE_SIZE 24
#define TARE_AEAD_MAX_TAG_SIZE 16

/** Which construction a descriptor does; the sizes say the rest. */
enum {
    TARE_AEAD_AES_GCM = 1,
    TARE_AEAD_AES_CCM = 2,
    TARE_AEAD_CHACHA20_POLY1305 = 3,
    TARE_AEAD_XCHACHA20_POLY1305 = 4,
    TARE_AEAD_CHACHA20_POLY1305_OPENSSH = 5
};

struct tare_aead;
struct tare_aead_job;

typedef struct tare_aead_algorithm {
    const char *name;
    uint8_t kind, key_size, nonce_size, tag_size;
    /** How many leading bytes of a `tare_aead` it uses. */
    uint16_t context_size;
    /** `aead->algorithm` is already set. */
    tare_status (*set_key)(struct tare_aead *aead, const uint8_t *key);
    /** One slice of a started job, as `tare_job.step`. */
    tare_status (*step)(struct tare_aead_job *job);
    /** Frees what a key refers to. NULL where it refers to nothing. */
    void (*release)(struct tare_aead *aead);
    const void *context; /**< The implementation's own. */
} tare_aead_algorithm;

/** A key, ready for use. Sealing and opening do not change it, and it may be moved.
 *
 * No call touches more than the algorithm's `context_size` bytes. Where memory is short, set aside
 * only that many, aligned like a pointer, and cast. */
typedef struct tare_aead {
    const tare_aead_algorithm *algorithm;
    /** The algorithm's own. A provider has `words`. */
    union {
        /** @privatesection */
        struct {
            uint32_t hash_key[4];
            tare_aes aes;
        } gcm;
        tare_aes aes;
        /** @publicsection */
        uint32_t words[16];
    } key;
} tare_aead;

#define TARE_AES128_GCM_CONTEXT_SIZE (sizeof(void *) + 200)
#define TARE_AES256_GCM_CONTEXT_SIZE sizeof(tare_aead)
#define TARE_AES128_CCM_CONTEXT_SIZE (sizeof(void *) + 184)
#define TARE_AES256_CCM_CONTEXT_SIZE (sizeof(void *) + 248)
/** For XChaCha20-Poly1305 too. */
#define TARE_CHACHA20_POLY1305_CONTEXT_SIZE (sizeof(void *) + 32)
#define TARE_CHACHA20_POLY1305_OPENSSH_CONTEXT_SIZE (sizeof(void *) + 64)

/** SP 800-38D, with a 12-byte nonce and a 16-byte tag. */
extern const tare_aead_algorithm tare_aes128_gcm;
extern const tare_aead_algorithm tare_aes256_gcm;

/** RFC 3610, with a 12-byte nonce and a 16-byte tag; `tare_aes128_ccm8` has an 8-byte tag. For
 * other sizes, copy a descriptor and set `nonce_size` (7 to 13) and `tag_size` (even, 4 to 16). */
extern const tare_aead_algorithm tare_aes128_ccm;
extern const tare_aead_algorithm tare_aes128_ccm8;
extern const tare_aead_algorithm tare_aes256_ccm;

/** RFC 8439. Without AES instructions, it is the fastest and the smallest by far. */
extern const tare_aead_algorithm tare_chacha20_poly1305;

/** The same with a 24-byte nonce, which is long enough to draw at random. */
extern const tare_aead_algorithm tare_xchacha20_poly1305;

/** `chacha20-poly1305@openssh.com`. The key has 64 bytes, the nonce is the sequence number in 8
 * big-endian bytes, and the associated data is the packet length as encrypted by
 * `tare_openssh_crypt_length`. */
extern const tare_aead_algorithm tare_chacha20_poly1305_openssh;

/** Encrypts or decrypts a packet's length under a key of `tare_chacha20_poly1305_openssh`. */
void tare_openssh_crypt_length(const tare_aead *aead, const uint8_t nonce[8],
                               const uint8_t input[4], uint8_t output[4]);

/** @return `TARE_ERROR_KEY_SIZE` unless the key has `key_size` bytes. After any error,
 * `aead->algorithm` is NULL, and using the key gives `TARE_ERROR_STATE`. */
TARE_MUST_USE tare_status tare_aead_init(tare_aead *aead, const tare_aead_algorithm *algorithm,
                                         tare_slice key);

/** Releases and wipes a key. Harmless on one that is zeroed or already discarded. */
void tare_aead_discard(tare_aead *aead);

/** @return `TARE_ERROR_RANGE` if the text is too long for the algorithm. */
TARE_MUST_USE tare_status tare_aead_seal(const tare_aead *aead, const uint8_t *nonce,
                                         tare_slice associated, tare_slice plaintext,
                                         uint8_t *output, uint8_t *tag);

/** @return `TARE_ERROR_AUTHENTICATION` if the tag is wrong. `output` then holds no plaintext: CCM
 * and providers zero it, and the others have not written to it. */
TARE_MUST_USE tare_status tare_aead_open(const tare_aead *aead, const uint8_t *nonce,
                                         tare_slice associated, tare_slice ciphertext,
                                         uint8_t *output, const uint8_t *tag);

/** Sealing or opening in slices, each under 90,000 instructions on a Cortex-M4. A short message
 * takes one. The nonce is copied; all else stays in place until the job ends, and `output` must not
 * be read before then. To abandon a job, call `tare_wipe` on it and on `output`. */
typedef struct tare_aead_job {
    tare_job job;
    /** What a provider's `step` works from. */
    const tare_aead *aead;
    tare_slice associated, input;
    uint8_t *output;
    uint8_t *tag;                /**< Where to write the tag; NULL when opening. */
    const uint8_t *expected_tag; /**< NULL when sealing. */
    uint8_t nonce[TARE_AEAD_MAX_NONCE_SIZE];
    bool whole; /**< The caller waits, so nothing is gained by yielding. */
    /** The algorithm's own, as is `done`. Both begin at zero. */
    uint8_t phase;
    size_t done;
    /** @privatesection */
    union {
        struct {
            uint32_t sum[4];
            uint8_t mask[16];
        } gcm;
        struct {
            uint8_t mac[16];
        } ccm;
        struct {
            tare_poly1305 poly;
            uint32_t key[8], nonce[3];
        } chacha;
    } state;
} tare_aead_job;

/** Errors come from the steps. */
void tare_aead_start_seal(tare_aead_job *job, const tare_aead *aead, const uint8_t *nonce,
                          tare_slice associated, tare_slice plaintext, uint8_t *output,
                          uint8_t *tag);
void tare_aead_start_open(tare_aead_job *job, const tare_aead *aead, const uint8_t *nonce,
                          tare_slice associated, tare_slice ciphertext, uint8_t *output,
                          const uint8_t *tag);

TARE_END_DECLARATIONS
#endif
