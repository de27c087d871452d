/* Arithmetic on one limb: the widest unit that the core multiplies in constant time. Numbers are
 * always stored as 32-bit words, least significant first, so that all kernels share the tables.
 * A file may set LIMB_BITS or LIMB_NARROW first, to build a kernel meant for another core. */
#ifndef TARE_CRYPTO_LIMB_H
#define TARE_CRYPTO_LIMB_H

#include "../multiply.h"
#include <string.h>

#ifndef LIMB_NARROW
#define LIMB_NARROW TARE_NARROW_MULTIPLY
#endif

#if defined(__SIZEOF_INT128__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define LIMB_WIDEST 64
#else
#define LIMB_WIDEST 32
#endif
#ifndef LIMB_BITS
#define LIMB_BITS LIMB_WIDEST
#endif

#if LIMB_BITS == 64
typedef uint64_t limb;
typedef tare_uint128 double_limb;
#else
typedef uint32_t limb;
typedef uint64_t double_limb;
#endif

#define LIMB_WORDS (LIMB_BITS / 32)

#ifdef __GNUC__
#define UNROLLED _Pragma("GCC unroll 12")
#else
#define UNROLLED
#endif

TARE_INLINE limb limb_load(const uint32_t *words, size_t index) {
#if LIMB_BITS == 64
    limb value;
    memcpy(&value, words + 2 * index, sizeof value);
    return value;
#else
    return words[index];
#endif
}

TARE_INLINE void limb_store(uint32_t *words, size_t index, limb value) {
#if LIMB_BITS == 64
    memcpy(words + 2 * index, &value, sizeof value);
#else
    words[index] = value;
#endif
}

/* All ones if `bit` is 1, and zero if it is 0. */
TARE_INLINE limb limb_mask(limb bit) {
    return 0 - (limb)tare_barrier32((uint32_t)bit);
}

/* The low half of a * b + c + *carry, which always fits; the high half replaces *carry. */
TARE_INLINE limb limb_multiply_add(limb a, limb b, limb c, limb *carry) {
#if LIMB_BITS == 64
    double_limb sum = (double_limb)a * b + c + *carry;
#elif LIMB_NARROW
    double_limb sum = tare_multiply_add_narrow(a, b, c, *carry);
#else
    double_limb sum = tare_multiply_add(a, b, c, *carry);
#endif
    *carry = (limb)(sum >> LIMB_BITS);
    return (limb)sum;
}

/* In both of these, the carry or borrow is 0 or 1. */
TARE_INLINE limb limb_add(limb a, limb b, limb *carry) {
#if LIMB_NARROW
    limb sum = a + b + *carry;
    *carry = ((a & b) | ((a | b) & ~sum)) >> 31;
    return sum;
#elif TARE_THUMB2
    return limb_multiply_add(a, 1, b, carry);
#else
    double_limb sum = (double_limb)a + b + *carry;
    *carry = (limb)(sum >> LIMB_BITS);
    return (limb)sum;
#endif
}

TARE_INLINE limb limb_subtract(limb a, limb b, limb *borrow) {
#if LIMB_NARROW
    limb difference = a - b - *borrow;
    *borrow = ((~a & b) | ((~a | b) & difference)) >> 31;
    return difference;
#else
    double_limb difference = (double_limb)a - b - *borrow;
    *borrow = (limb)(difference >> LIMB_BITS) & 1;
    return (limb)difference;
#endif
}

#endif
