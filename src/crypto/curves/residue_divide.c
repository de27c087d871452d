/* Modular division by the division steps of Bernstein and Yang, "Fast constant-time gcd computation
 * and modular inversion", thirty at a time. With delta starting at one half, 590 steps are enough
 * for 256 bits and 885 for 384: (45907 bits + 26313) / 19929.
 *
 * Numbers have limbs of 30 bits; the top limb is signed. Right shifts of negative numbers are
 * taken to be arithmetic, as in every compiler for these cores. */
#include "../hot.h"

#define LIMB_BITS 32
#include "limb.h"
#include "residue.h"

#define PIECES 13
#define PIECE_MASK 0x3fffffff

/* Thirty steps take (f, g) to (u f + v g, q f + r g) / 2^30. These are (u, v), or (q, r). */
typedef struct factors {
    int32_t first, second;
} factors;

typedef struct stepping {
    uint32_t zeta; /* -(delta + 1/2). */
    uint32_t f, g; /* Their low bits. */
} stepping;

/* After fifteen steps each factor is above -2^15 and at most 2^15, so a word holds a pair. */
TARE_INLINE factors unpack(uint32_t pair) {
    pair += 0x7fff7fffU;
    return (factors){(int32_t)(pair & 0xffff) - 0x7fff, (int32_t)(pair >> 16) - 0x7fff};
}

TARE_NOINLINE static void take_fifteen_steps(stepping *state, factors rows[2]) {
    uint32_t zeta = state->zeta, f = state->f, g = state->g, for_f = 1, for_g = 1U << 16;
    for (int i = 0; i < 15; i++) {
#if LIMB_WIDEST == 64
        /* These cores wait for the longest chain, where the small ones pay for each instruction. */
        uint32_t odd = tare_barrier32(0 - (g & 1)), sign = tare_barrier32(0 - (zeta >> 31));
        uint32_t swap = sign & odd, old_f = f;
        f ^= (f ^ g) & swap;
        g += ((old_f ^ sign) - sign) & odd;
        for_g += ((for_f ^ sign) - sign) & odd;
        for_f += for_g & swap;
#else
        uint32_t odd = tare_barrier32(g & 1), swap = tare_barrier32(odd & zeta >> 31);
        g += f * (odd - 2 * swap);
        for_g += for_f * (odd - 2 * swap);
        f += g * swap;
        for_f += for_g * swap;
        swap = 0 - swap;
#endif
        for_f <<= 1;
        g >>= 1;
        zeta = (zeta ^ swap) - 1;
    }
    *state = (stepping){zeta, f, g};
    rows[0] = unpack(for_f);
    rows[1] = unpack(for_g);
}

TARE_INLINE int64_t accumulate(int64_t sum, int32_t a, int32_t b) {
#if LIMB_NARROW
    limb carry = 0;
    limb low = limb_multiply_add((limb)a, (limb)b, (limb)sum, &carry);
    carry += (limb)(sum >> 32) - (limb)(a >> 31 & b) - (limb)(b >> 31 & a);
    return (int64_t)((uint64_t)carry << 32 | low);
#elif TARE_THUMB2
    __asm__("smlal %Q0, %R0, %1, %2" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
#else
    return sum + (int64_t)a * b;
#endif
}

/* A number has its limbs from index 1 on, so that a quotient's lowest, zero, has a place to go. */
typedef int32_t number[1 + PIECES];

typedef struct division {
    number pairs[2][2][2]; /* The old and the new (f, g) and (d, e). */
    number modulus;
    size_t top;
    uint32_t inverse;
    stepping steps;
    factors early[2], late[2];
} division;

/* r = (first a + second b + k m) / 2^30. If `modular`, k makes that exact, and keeps r between -2
 * and 1 times the modulus when a and b are. If not, k is zero. */
TARE_NOINLINE static void combine(const division *s, int32_t *r, const int32_t *a, factors by,
                                  bool modular) {
    const int32_t *b = a + 1 + PIECES, *m = s->modulus, *end = a + s->top;
    int32_t k = 0;
    int64_t sum = 0;
    if (modular) {
        uint32_t low = (uint32_t)by.first * (uint32_t)a[1] + (uint32_t)by.second * (uint32_t)b[1];
        k = (by.first & a[s->top] >> 31) + (by.second & b[s->top] >> 31);
        k -= (int32_t)((s->inverse * low + (uint32_t)k) & PIECE_MASK);
    }
    do {
        sum = accumulate(accumulate(accumulate(sum, by.first, *++a), by.second, *++b), k, *++m);
        *r++ = (int32_t)(sum & PIECE_MASK);
        sum >>= 30;
    } while (a != end);
    *r = (int32_t)sum;
}

TARE_NOINLINE static void split(int32_t *r, const uint32_t *a, size_t words) {
    uint32_t rest = 0;
    for (size_t i = 0; i < words; i++) {
        *++r = (int32_t)((rest | a[i] << 2 * i) & PIECE_MASK);
        rest = a[i] >> (30 - 2 * i);
    }
    r[1] = (int32_t)rest;
}

void tare_residue_divide(uint32_t *r, const uint32_t *a, const uint32_t *b,
                         const tare_modulus *modulus) {
    /* Throughout, d b = f a and e b = g a. At the end g is 0, and f is 1 or -1. */
    size_t words = modulus->words;
    division s = {.top = words + 1,
                  .inverse = 0 - (uint32_t)modulus->negative_inverse,
                  .steps.zeta = UINT32_MAX};
    int32_t *f = s.pairs[0][0][0], *g = s.pairs[0][0][1], *d = s.pairs[0][1][0];
    split(s.modulus, modulus->value, words);
    split(f, modulus->value, words);
    split(g, b, words);
    split(s.pairs[0][1][1], a, words);
    for (size_t round = 0; round < words * 5 / 2; round++) {
        number(*old)[2] = s.pairs[round % 2], (*next)[2] = s.pairs[1 - round % 2];
        s.steps.f = (uint32_t)old[0][0][1];
        s.steps.g = (uint32_t)old[0][1][1];
        take_fifteen_steps(&s.steps, s.early);
        take_fifteen_steps(&s.steps, s.late);
        for (size_t row = 0; row < 2; row++) {
            factors late = s.late[row];
            factors by = {late.first * s.early[0].first + late.second * s.early[1].first,
                          late.first * s.early[0].second + late.second * s.early[1].second};
            combine(&s, next[0][row], old[0][0], by, false);
            combine(&s, next[1][row], old[1][0], by, true);
        }
    }
    /* A factor of 2^30 adds the modulus to a negative d. The first also gives it f's sign. */
    combine(&s, d, d, (factors){(int32_t)(((uint32_t)f[s.top] & 1U << 31) | 1U << 30), 0}, true);
    combine(&s, d, d, (factors){1 << 30, 0}, true);
    for (size_t i = 0; i < words; i++) {
        r[i] = (uint32_t)d[i + 1] >> 2 * i | (uint32_t)d[i + 2] << (30 - 2 * i);
    }
    tare_wipe(&s, sizeof s);
}
