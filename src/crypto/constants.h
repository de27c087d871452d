/* The tables that tools/generate_crypto_constants.py derives from their definitions. */
#ifndef TARE_CRYPTO_CONSTANTS_H
#define TARE_CRYPTO_CONSTANTS_H

#include <stdint.h>

extern const uint32_t tare_sha256_initial[8];
extern const uint32_t tare_sha256_rounds[64];
extern const uint64_t tare_sha384_initial[8];
extern const uint64_t tare_sha512_initial[8];
extern const uint64_t tare_sha512_rounds[80];
extern const uint32_t tare_md5_sines[64];
extern const uint64_t tare_keccak_rounds[24];
/* 17 to the power of each bit-reversed index, times 2^16, modulo 3329 and centred. */
extern const int16_t tare_mlkem_roots[128];
/* Least significant word first. */
extern const uint32_t tare_group14_prime[64];

#endif
