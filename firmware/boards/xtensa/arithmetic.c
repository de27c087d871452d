/* The integer helpers that Debian's libgcc leaves out, because the ESP8266 has them in ROM. The
 * core multiplies 32 by 32 bits to a low half only, and does not divide. */
#include "board.h"

uint64_t __umulsidi3(uint32_t a, uint32_t b);
uint64_t __muldi3(uint64_t a, uint64_t b);
uint32_t __udivsi3(uint32_t a, uint32_t b);
uint32_t __umodsi3(uint32_t a, uint32_t b);
int32_t __divsi3(int32_t a, int32_t b);
uint64_t __udivdi3(uint64_t a, uint64_t b);
uint64_t __umoddi3(uint64_t a, uint64_t b);
int64_t __divdi3(int64_t a, int64_t b);

static inline __attribute__((always_inline)) uint64_t widening_product(uint32_t a, uint32_t b) {
    uint32_t low = (a & 0xffff) * (b & 0xffff);
    uint32_t first = (a >> 16) * (b & 0xffff) + (low >> 16);
    uint32_t second = (a & 0xffff) * (b >> 16) + (first & 0xffff);
    uint32_t high = (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16);
    return (uint64_t)high << 32 | a * b;
}

uint64_t __umulsidi3(uint32_t a, uint32_t b) {
    return widening_product(a, b);
}

uint64_t __muldi3(uint64_t a, uint64_t b) {
    uint64_t product = widening_product((uint32_t)a, (uint32_t)b);
    uint32_t high = (uint32_t)(product >> 32) + (uint32_t)a * (uint32_t)(b >> 32) +
                    (uint32_t)(a >> 32) * (uint32_t)b;
    return (uint64_t)high << 32 | (uint32_t)product;
}

#define LONG_DIVISION(name, type)           \
    type name(type a, type b) {             \
        type quotient = 0, bit = 1;         \
        for (; b && b <= a >> 1; b <<= 1) { \
            bit <<= 1;                      \
        }                                   \
        for (; bit; bit >>= 1, b >>= 1) {   \
            if (a >= b) {                   \
                a -= b;                     \
                quotient |= bit;            \
            }                               \
        }                                   \
        return quotient;                    \
    }

LONG_DIVISION(__udivsi3, uint32_t)
LONG_DIVISION(__udivdi3, uint64_t)

uint32_t __umodsi3(uint32_t a, uint32_t b) {
    return a - __udivsi3(a, b) * b;
}

uint64_t __umoddi3(uint64_t a, uint64_t b) {
    return a - __udivdi3(a, b) * b;
}

static uint64_t magnitude(int64_t value) {
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

int32_t __divsi3(int32_t a, int32_t b) {
    uint32_t quotient = __udivsi3((uint32_t)magnitude(a), (uint32_t)magnitude(b));
    return (int32_t)((a ^ b) < 0 ? -quotient : quotient);
}

int64_t __divdi3(int64_t a, int64_t b) {
    uint64_t quotient = __udivdi3(magnitude(a), magnitude(b));
    return (int64_t)((a ^ b) < 0 ? -quotient : quotient);
}

/* The floating-point helpers are in that ROM too. These only note that one was wanted, so that a
 * benchmark case that needs them is left out and the rest of its file still runs. */
uint64_t board_missing_helper(void);

uint64_t board_missing_helper(void) {
    board_lacked_helper = true;
    return 0;
}

__asm__(".irp name, adddf3, subdf3, muldf3, divdf3, addsf3, subsf3, mulsf3, eqdf2, nedf2, ltdf2, "
        "ledf2, gtdf2, gedf2, unorddf2, eqsf2, nesf2, ltsf2, lesf2, gtsf2, gesf2, unordsf2, "
        "extendsfdf2, truncdfsf2, floatsidf, floatunsidf, floatdidf, floatundidf, floatsisf, "
        "floatunsisf, floatdisf, floatundisf, fixdfsi, fixunsdfsi, fixdfdi, fixunsdfdi, fixsfsi, "
        "fixunssfsi, fixsfdi, fixunssfdi\n"
        ".weak __\\name\n"
        ".set __\\name, board_missing_helper\n"
        ".endr");
