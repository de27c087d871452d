/* What the library asks of the compiler beyond C11, each with a plain fallback. */
#ifndef TARE_CORE_COMPILER_H
#define TARE_CORE_COMPILER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __GNUC__
#define TARE_INLINE static inline __attribute__((always_inline))
#define TARE_NOINLINE __attribute__((noinline))
#define TARE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define TARE_ASSUME_ALIGNED(pointer, alignment) __builtin_assume_aligned(pointer, alignment)
#else
#define TARE_INLINE static inline
#define TARE_NOINLINE
#define TARE_UNLIKELY(condition) (condition)
#define TARE_ASSUME_ALIGNED(pointer, alignment) (pointer)
#endif

/* A build for size leaves out the fast paths that a general path also covers, and lets the compiler
 * choose what to inline of the functions that are marked for speed. */
#ifdef __OPTIMIZE_SIZE__
#define TARE_FAST_PATHS 0
#define TARE_INLINE_FOR_SPEED static inline
#else
#define TARE_FAST_PATHS 1
#define TARE_INLINE_FOR_SPEED TARE_INLINE
#endif

/* A small core's C library takes longer to set out than a plain loop takes over a few bytes. */
#define TARE_SHORT_LOOPS (TARE_FAST_PATHS && SIZE_MAX <= UINT32_MAX)

#define TARE_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* The initialiser of a table: entry(0) to entry(255). */
#define TARE_FOR_4(f, i) f(i), f((i) + 1), f((i) + 2), f((i) + 3)
#define TARE_FOR_16(f, i) \
    TARE_FOR_4(f, i), TARE_FOR_4(f, (i) + 4), TARE_FOR_4(f, (i) + 8), TARE_FOR_4(f, (i) + 12)
#define TARE_FOR_64(f, i) \
    TARE_FOR_16(f, i), TARE_FOR_16(f, (i) + 16), TARE_FOR_16(f, (i) + 32), TARE_FOR_16(f, (i) + 48)
#define TARE_FOR_EACH_BYTE(entry) \
    TARE_FOR_64(entry, 0), TARE_FOR_64(entry, 64), TARE_FOR_64(entry, 128), TARE_FOR_64(entry, 192)

/* Hides a value from the optimiser, so that a mask made from a secret cannot become a branch. */
TARE_INLINE uint32_t tare_barrier32(uint32_t value) {
#ifdef __GNUC__
    __asm__("" : "+r"(value));
    return value;
#else
    volatile uint32_t hidden = value;
    return hidden;
#endif
}

TARE_INLINE size_t tare_min(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Divides `*value` and returns the remainder. A small core goes sixteen bits at a time, which
 * spares it a 64-bit division routine of 700 bytes. */
TARE_INLINE uint32_t tare_divide(uint64_t *value, uint16_t divisor) {
#if SIZE_MAX > UINT32_MAX
    uint32_t rest = (uint32_t)(*value % divisor);
    *value /= divisor;
#else
    uint32_t high = (uint32_t)(*value >> 32);
    uint32_t middle = high % divisor << 16 | (uint32_t)*value >> 16;
    uint32_t low = middle % divisor << 16 | ((uint32_t)*value & 0xffffU);
    uint32_t rest = low % divisor;
    *value = (uint64_t)(high / divisor) << 32 | middle / divisor << 16 | low / divisor;
#endif
    return rest;
}

/* For size functions: whether a few such products could overflow a size_t when added. */
TARE_INLINE int tare_too_large(size_t count, size_t each) {
    return each != 0 && count > SIZE_MAX / 8 / each;
}

TARE_INLINE uint8_t tare_lower(uint8_t byte) {
    return (uint8_t)((unsigned)byte - 'A' < 26U ? byte | 0x20U : byte);
}

/* The value of a hex digit, or 16 and above. It branches, so it is not for secrets. */
TARE_INLINE unsigned tare_hex_digit(uint8_t byte) {
    unsigned letter = (byte | 0x20U) - 'a';
    if ((unsigned)byte - '0' < 10U) {
        return (unsigned)byte - '0';
    }
    return letter < 6U ? letter + 10U : 16U;
}

#endif
