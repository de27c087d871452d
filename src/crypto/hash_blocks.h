/* The buffering and padding that MD4, MD5, SHA-1 and SHA-2 share. */
#ifndef TARE_CRYPTO_HASH_BLOCKS_H
#define TARE_CRYPTO_HASH_BLOCKS_H

#include <tare/hash.h>

/* Folds one or more whole blocks, at any alignment, into the chaining value. */
typedef void tare_compress(void *chain, const uint8_t *data, size_t blocks);

void tare_blocks_start(tare_hash *hash, const void *initial, size_t size, tare_compress *compress);
void tare_blocks_add(tare_hash *hash, const uint8_t *data, size_t size);

/* Ends the message with its size in bits, which is given in the hash's own byte order. */
void tare_blocks_pad(tare_hash *hash, const uint8_t bits[8]);

/* The `finish` of a hash with big-endian 32-bit words. */
tare_status tare_blocks_finish_be32(tare_hash *hash, uint8_t *digest);

/* 2.16.840.1.101.3.4.2.`last`, where NIST keeps its hashes. */
#define TARE_NIST_HASH_OID(last) \
    { (const uint8_t *)"\x60\x86\x48\x01\x65\x03\x04\x02" last, 9 }

tare_compress tare_sha256_portable, tare_sha256_thumb2, tare_sha256_avx2, tare_sha256_shani;

#endif
