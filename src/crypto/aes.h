/* The AES and GHASH kernels. */
#ifndef TARE_CRYPTO_AES_H
#define TARE_CRYPTO_AES_H

#include <tare/aead.h>

/* The values of tare_aes.kernel. A processor that runs one runs those before it. */
enum { TARE_AES_SLICED, TARE_AES_NI, TARE_AES_VAES };

unsigned tare_aes_best_kernel(void);

/* `size` is 16 or 32. A 16-byte key leaves the last 64 bytes of `aes` alone. */
void tare_aes_expand(tare_aes *aes, const uint8_t *key, size_t size, unsigned kernel);

/* Two blocks in place, which costs the sliced kernel no more than one. */
void tare_aes_encrypt_pair(const tare_aes *aes, uint8_t blocks[32]);

/* Counter mode in which only the last four bytes count, as in GCM. */
void tare_aes_ctr32(const tare_aes *aes, const uint8_t nonce[12], uint32_t counter,
                    const uint8_t *input, uint8_t *output, size_t size);

void tare_gcm_set_key(tare_aead *aead, const uint8_t *key, unsigned kernel);

/* Two blocks in place, as little-endian columns: column c of block b is word 2c + b. */
void tare_aes_sliced_encrypt(const tare_aes *aes, uint32_t columns[8]);
/* Takes the round keys of FIPS 197 to the form that the sliced kernel reads. */
void tare_aes_slice_keys(tare_aes *aes);
/* The S-box on eight bit planes, less its constant 0x63, which the round keys carry. */
void tare_aes_substitute(uint32_t planes[8]);
uint32_t tare_aes_sliced_substitute_word(uint32_t word);

uint32_t tare_aes_ni_substitute_word(uint32_t word);
void tare_aes_ni_encrypt(const tare_aes *aes, const uint8_t *input, uint8_t *output, size_t blocks);
void tare_aes_ni_decrypt_pair(const tare_aes *aes, uint8_t blocks[32]);

/* Whole blocks; for VAES, a multiple of four. */
typedef void tare_ctr_kernel(const tare_aes *aes, const uint8_t nonce[12], uint32_t counter,
                             const uint8_t *input, uint8_t *output, size_t blocks);
tare_ctr_kernel tare_aes_ni_ctr, tare_aes_vaes_ctr;

/* GHASH done as POLYVAL (RFC 8452 appendix A): a block is a big-endian number, kept as four words
 * from the least significant, and `key` is H times x. Blocks are counted as for the above. */
typedef void tare_ghash_kernel(uint32_t sum[4], const uint32_t key[4], const uint8_t *data,
                               size_t blocks);
tare_ghash_kernel tare_ghash_portable, tare_ghash_thumb2, tare_aes_ni_ghash, tare_aes_vaes_ghash;

/* Encrypts and hashes one or more groups of 128 bytes, from `job->done`. */
void tare_aes_ni_seal(tare_aead_job *job, uint32_t counter, size_t groups);

/* Multiplies by x in CMAC's field (RFC 4493 section 2.3). */
void tare_cmac_double(uint8_t block[16]);
/* Finishes with the first subkey already made. */
void tare_cmac_finish_with(tare_cmac *cmac, const uint8_t subkey[16], uint8_t tag[16]);
void tare_cmac_subkey(const tare_aes *aes, uint8_t subkey[16]);

#endif
