/* Which cores have their field arithmetic in assembly. Each core's files define the same names. */
#ifndef TARE_CRYPTO_FIELD_ASSEMBLY_H
#define TARE_CRYPTO_FIELD_ASSEMBLY_H

#if defined(__GNUC__) && defined(__ELF__)
#if defined(__x86_64__) && defined(__LP64__) && defined(__SSE2__)
#define FIELD_ASSEMBLY_X86_64
#define FIELD_ASSEMBLY "x86_64_adx"
#define FIELD_25519_SLICE 1000
#define FIELD_P256_SLICE 1000
#elif defined(__thumb2__) && defined(__ARM_FEATURE_DSP) && defined(__ARMEL__)
#define FIELD_ASSEMBLY_CORTEX_M4
#define FIELD_ASSEMBLY "cortex_m4"
#define FIELD_ASSEMBLY_IS_SMALL
#define FIELD_25519_SLICE 400
#define FIELD_P256_SLICE 250
#elif defined(__riscv) && defined(__riscv_mul) && !defined(__riscv_32e)
#if __riscv_xlen == 32
#define FIELD_ASSEMBLY_RV32
#define FIELD_ASSEMBLY "rv32"
#define FIELD_25519_SLICE 100
#define FIELD_P256_SLICE 80
#endif
#endif
#endif

#if defined(FIELD_ASSEMBLY) && !defined(__ASSEMBLER__)
#include "../curves/field.h"
#include "x86_features.h"

tare_field_binary tare_f25519_multiply, tare_f25519_add, tare_f25519_subtract, tare_fp256_multiply,
    tare_fp256_add, tare_fp256_subtract;
tare_field_unary tare_f25519_square, tare_fp256_square;
tare_field_scaled tare_f25519_add_scaled;
tare_field_select tare_field_select8;

static inline bool field_assembly_runs(void) {
#ifdef FIELD_ASSEMBLY_X86_64
    return tare_x86_has_avx2() && TARE_X86_SUPPORTS_RECENT("adx");
#else
    return true;
#endif
}
#endif

#endif
