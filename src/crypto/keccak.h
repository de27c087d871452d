/* The Keccak permutation and sponge (FIPS 202). */
#ifndef TARE_CRYPTO_KECCAK_H
#define TARE_CRYPTO_KECCAK_H

#include <tare/hash.h>

/* The rate in bytes, and the suffix with the first bit of padding. */
#define TARE_SHAKE128 168, 0x1f
#define TARE_SHAKE256 136, 0x1f
#define TARE_SHA3_256 136, 0x06
#define TARE_SHA3_512 72, 0x06

void tare_sponge_start(tare_shake *sponge, uint8_t rate, uint8_t suffix);

void tare_keccak_portable(uint64_t lanes[25]);
void tare_keccak_thumb2(uint64_t lanes[25]);

#endif
