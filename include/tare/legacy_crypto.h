/** @file
 * Broken or unauthenticated algorithms, for the protocols that demand them: MD4 and HMAC-MD5 for
 * NTLMv2, AES-CBC for OPC UA and AES-CFB for SNMPv3. Use them for nothing else.
 *
 * `output` is the same memory as the input or does not overlap it. `iv` is updated, so that a
 * long message can go in pieces of whole blocks: about 256 bytes a loop step on a Cortex-M4.
 * @ingroup crypto
 */
#ifndef TARE_LEGACY_CRYPTO_H
#define TARE_LEGACY_CRYPTO_H

#include <tare/cipher.h>
#include <tare/hash.h>

TARE_BEGIN_DECLARATIONS

/** RFC 1320 and RFC 1321. Both digests have 16 bytes. */
extern const tare_hash_algorithm tare_md4;
extern const tare_hash_algorithm tare_md5;

/** Padding is the protocol's business.
 * @return `TARE_ERROR_RANGE`, with nothing written, unless the input is whole blocks. */
TARE_MUST_USE tare_status tare_aes_cbc_encrypt(const tare_aes *aes, uint8_t iv[16],
                                               tare_slice input, uint8_t *output);
TARE_MUST_USE tare_status tare_aes_cbc_decrypt(const tare_aes *aes, uint8_t iv[16],
                                               tare_slice input, uint8_t *output);

/** CFB with 128-bit feedback, on any number of bytes. */
void tare_aes_cfb_encrypt(const tare_aes *aes, uint8_t iv[16], tare_slice input, uint8_t *output);
void tare_aes_cfb_decrypt(const tare_aes *aes, uint8_t iv[16], tare_slice input, uint8_t *output);

TARE_END_DECLARATIONS
#endif
