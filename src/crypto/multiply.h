/* The 32 by 32 to 64-bit product, in constant time on every core. */
#ifndef TARE_CRYPTO_MULTIPLY_H
#define TARE_CRYPTO_MULTIPLY_H

#include "../core/compiler.h"

/* Cortex-M4, M7 and M33: Thumb-2 with UMAAL, little-endian, and a compiler that takes our assembly.
 * The assembly files repeat this test. */
#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_DSP) && \
    defined(__ARM_FEATURE_UNALIGNED) && defined(__ARMEL__) && defined(__ELF__)
#define TARE_THUMB2 1
#else
#define TARE_THUMB2 0
#endif

/* The Cortex-M0, M23 and lx106 have no wide multiply, and the Cortex-M3's ends early. Other Xtensa
 * cores have one, but on all of them GCC branches on the carry of a 64-bit sum. */
#if (defined(__thumb__) && !defined(__ARM_FEATURE_DSP)) || defined(__XTENSA__)
#define TARE_NARROW_MULTIPLY 1
#else
#define TARE_NARROW_MULTIPLY 0
#endif

/* a * b + c + d from four 16-bit products. No sum overflows, so no carry needs a comparison. */
TARE_INLINE uint64_t tare_multiply_add_narrow(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    uint32_t low = (a & 0xffffU) * (b & 0xffffU) + (c & 0xffffU) + (d & 0xffffU);
    uint32_t first = (a >> 16) * (b & 0xffffU) + (low >> 16) + (c >> 16);
    uint32_t second = (a & 0xffffU) * (b >> 16) + (first & 0xffffU) + (d >> 16);
    uint32_t high = (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16);
    return (uint64_t)high << 32 | second << 16 | (low & 0xffffU);
}

/* a * b + c + d, which always fits. */
TARE_INLINE uint64_t tare_multiply_add(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
#if TARE_THUMB2
    __asm__("umaal %0, %1, %2, %3" : "+r"(c), "+r"(d) : "r"(a), "r"(b));
    return (uint64_t)d << 32 | c;
#elif TARE_NARROW_MULTIPLY
    return tare_multiply_add_narrow(a, b, c, d);
#else
    return (uint64_t)a * b + c + d;
#endif
}

TARE_INLINE uint64_t tare_multiply(uint32_t a, uint32_t b) {
    return TARE_NARROW_MULTIPLY ? tare_multiply_add_narrow(a, b, 0, 0) : (uint64_t)a * b;
}

/* a + b + *carry, where the carry is 0 or 1 both before and after. */
TARE_INLINE uint32_t tare_add_carry(uint32_t a, uint32_t b, uint32_t *carry) {
#ifdef __XTENSA__
    /* This core has neither flags nor a compare that sets a register, so a 64-bit sum branches. */
    uint32_t sum = a + b + *carry;
    *carry = ((a & b) | ((a | b) & ~sum)) >> 31;
    return sum;
#else
    uint64_t sum = (uint64_t)a + b + *carry;
    *carry = (uint32_t)(sum >> 32);
    return (uint32_t)sum;
#endif
}

/* a + b, likewise. */
TARE_INLINE uint64_t tare_add64(uint64_t a, uint64_t b) {
#ifdef __XTENSA__
    uint32_t carry = 0;
    uint32_t low = tare_add_carry((uint32_t)a, (uint32_t)b, &carry);
    return (uint64_t)((uint32_t)(a >> 32) + (uint32_t)(b >> 32) + carry) << 32 | low;
#else
    return a + b;
#endif
}

#ifdef __SIZEOF_INT128__
__extension__ typedef unsigned __int128 tare_uint128;
#endif

#endif
