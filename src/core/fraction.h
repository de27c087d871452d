/* The exact decimal digits of a binary floating-point number, by long division. This is the slow
 * path behind formatting and parsing; it needs no tables. */
#ifndef TARE_CORE_FRACTION_H
#define TARE_CORE_FRACTION_H

#include <tare/bytes.h>

/* 2^1077, the largest denominator, with room for a factor of 100. */
#define TARE_WIDE_LIMBS 36

typedef struct tare_wide {
    size_t count; /* The top limb is not zero. */
    uint32_t limbs[TARE_WIDE_LIMBS];
} tare_wide;

/* mantissa x 2^exponent */
typedef struct tare_binary {
    uint64_t mantissa;
    int exponent;
} tare_binary;

/* numerator / denominator x 10^point, where the fraction is below one. */
typedef struct tare_fraction {
    tare_wide numerator, denominator;
    int point;
} tare_fraction;

void tare_wide_multiply(tare_wide *wide, uint32_t factor);

/* The sign of a + b - c, where b may be NULL. */
int tare_wide_compare(const tare_wide *a, const tare_wide *b, const tare_wide *c);

/* Makes the first digit non-zero; the mantissa must not be zero. If `unit` is given, it is set to
 * 2^exponent on the numerator's scale. */
void tare_fraction_init(tare_fraction *fraction, tare_binary value, tare_wide *unit);

unsigned tare_fraction_next_digit(tare_fraction *fraction);

/* The magnitude of a finite double, from its bits. */
static inline tare_binary tare_binary_of(uint64_t bits) {
    int biased = (int)(bits >> 52 & 0x7ff);
    uint64_t hidden = (uint64_t)1 << 52;
    return (tare_binary){(bits & (hidden - 1)) | (biased ? hidden : 0),
                         (biased ? biased : 1) - 1075};
}

#endif
