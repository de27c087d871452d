/** @file
 * AES, ChaCha20 and Poly1305 bare, for protocols that build their own constructions. To encrypt a
 * message, use aead.h. Time depends on sizes alone, and no table is indexed by a secret.
 *
 * Everywhere, `output` is the same memory as the input or does not overlap it. No call here
 * yields: on a Cortex-M4, give one step of the loop about 512 bytes of AES-CTR, 256 bytes of CMAC
 * or 4 KiB of ChaCha20. Wipe keys with `tare_wipe`.
 * @ingroup crypto
 */
#ifndef TARE_CIPHER_H
#define TARE_CIPHER_H

#include <tare/bytes.h>

TARE_BEGIN_DECLARATIONS

#define TARE_AES_BLOCK_SIZE 16

/** An expanded key. Using it does not change it. */
typedef struct tare_aes {
    /** @privatesection */
    uint16_t rounds, kernel;
    uint32_t keys[60];
} tare_aes;

/** @return `TARE_ERROR_KEY_SIZE` unless the key has 16 or 32 bytes. */
TARE_MUST_USE tare_status tare_aes_init(tare_aes *aes, tare_slice key);

/** One block, as QUIC's header protection needs. */
void tare_aes_encrypt(const tare_aes *aes, const uint8_t input[16], uint8_t output[16]);

/** Counter mode (SP 800-38A), either way. The big-endian `counter` advances by one for each block
 * begun, so a stream goes on seamlessly after a multiple of 16 bytes. */
void tare_aes_ctr(const tare_aes *aes, uint8_t counter[16], tare_slice input, uint8_t *output);

/** An AES-CMAC (RFC 4493) in progress. The key must outlive it. */
typedef struct tare_cmac {
    /** @privatesection */
    const tare_aes *aes;
    uint8_t block[16];
    uint8_t used;
} tare_cmac;

void tare_cmac_start(tare_cmac *cmac, const tare_aes *aes);
void tare_cmac_add(tare_cmac *cmac, tare_slice data);
/** Wipes the state. Compare tags with `tare_secret_equal`. */
void tare_cmac_finish(tare_cmac *cmac, uint8_t tag[16]);

/** AES-SIV (RFC 5297), which stays safe when a nonce repeats. */
typedef struct tare_siv {
    /** @privatesection */
    tare_aes mac, cipher;
    uint8_t subkey[16], start[16];
} tare_siv;

#define TARE_SIV_ASSOCIATED_LIMIT 126

/** @return `TARE_ERROR_KEY_SIZE` unless the key has 32 or 64 bytes. */
TARE_MUST_USE tare_status tare_siv_init(tare_siv *siv, tare_slice key);

/** `associated` has `count` items, of which a nonce, if any, is the last. On the wire the tag goes
 * before the ciphertext.
 * @return `TARE_ERROR_RANGE` for more than `TARE_SIV_ASSOCIATED_LIMIT` items. */
TARE_MUST_USE tare_status tare_siv_seal(const tare_siv *siv, const tare_slice *associated,
                                        size_t count, tare_slice plaintext, uint8_t *output,
                                        uint8_t tag[16]);

/** @return `TARE_ERROR_AUTHENTICATION`, with `output` zeroed, if the tag is wrong. */
TARE_MUST_USE tare_status tare_siv_open(const tare_siv *siv, const tare_slice *associated,
                                        size_t count, tare_slice ciphertext, uint8_t *output,
                                        const uint8_t tag[16]);

/** ChaCha20 (RFC 8439), either way, from the block numbered `counter`.
 * @return `TARE_ERROR_RANGE`, with nothing written, if the counter would wrap. */
TARE_MUST_USE tare_status tare_chacha20(const uint8_t key[32], const uint8_t nonce[12],
                                        uint32_t counter, tare_slice input, uint8_t *output);

/** A Poly1305 (RFC 8439) in progress. A key is good for one message only. */
typedef struct tare_poly1305 {
    /** @privatesection */
    uint32_t sum[5], point[4], pad[4];
    uint8_t block[16];
    uint32_t used;
} tare_poly1305;

void tare_poly1305_start(tare_poly1305 *poly, const uint8_t key[32]);
void tare_poly1305_add(tare_poly1305 *poly, tare_slice data);
/** Wipes the state. Compare tags with `tare_secret_equal`. */
void tare_poly1305_finish(tare_poly1305 *poly, uint8_t tag[16]);

TARE_END_DECLARATIONS
#endif
