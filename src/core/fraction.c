#include "fraction.h"

static void set(tare_wide *wide, uint64_t value) {
    for (wide->count = 0; value; value >>= 32) {
        wide->limbs[wide->count++] = (uint32_t)value;
    }
}

static uint32_t limb(const tare_wide *wide, size_t index) {
    return wide && index < wide->count ? wide->limbs[index] : 0;
}

void tare_wide_multiply(tare_wide *wide, uint32_t factor) {
    uint64_t carry = 0;
    for (size_t i = 0; i < wide->count; i++, carry >>= 32) {
        carry += (uint64_t)wide->limbs[i] * factor;
        wide->limbs[i] = (uint32_t)carry;
    }
    if (carry) {
        wide->limbs[wide->count++] = (uint32_t)carry;
    }
}

/* Multiplies by base^power, for a base up to 10. A power below zero does nothing. */
static void scale(tare_wide *wide, uint32_t base, int power) {
    while (wide && power > 0) {
        uint32_t factor = 1;
        for (; power > 0 && factor <= UINT32_MAX / 10; power--) {
            factor *= base;
        }
        tare_wide_multiply(wide, factor);
    }
}

int tare_wide_compare(const tare_wide *a, const tare_wide *b, const tare_wide *c) {
    size_t count = a->count > c->count ? a->count : c->count;
    count = b && b->count > count ? b->count : count;
    int64_t lead = 0;
    /* Lower limbs move the total by less than two units of this one. */
    while (count-- && lead >= -1 && lead <= 1) {
        lead = lead * ((int64_t)1 << 32) + limb(a, count) + limb(b, count) - limb(c, count);
    }
    return (lead > 0) - (lead < 0);
}

static void subtract(tare_wide *a, const tare_wide *b) {
    uint32_t borrow = 0;
    for (size_t i = 0; i < a->count; i++) {
        uint64_t difference = (uint64_t)a->limbs[i] - limb(b, i) - borrow;
        a->limbs[i] = (uint32_t)difference;
        borrow = (uint32_t)(difference >> 63);
    }
    while (a->count && a->limbs[a->count - 1] == 0) {
        a->count--;
    }
}

void tare_fraction_init(tare_fraction *fraction, tare_binary value, tare_wide *unit) {
    int top = value.exponent - 1;
    for (uint64_t rest = value.mantissa; rest; rest >>= 1) {
        top++;
    }
    /* 1233/4096 is log10(2) to within 0.005 over the whole range, so this never overshoots. */
    int point = (int)(((int32_t)top * 1233 + 400 * 4096) / 4096) - 400;
    set(&fraction->numerator, value.mantissa);
    set(&fraction->denominator, 1);
    if (unit) {
        set(unit, 1);
    }
    scale(&fraction->numerator, 2, value.exponent);
    scale(&fraction->numerator, 10, -point);
    scale(unit, 2, value.exponent);
    scale(unit, 10, -point);
    scale(&fraction->denominator, 2, -value.exponent);
    scale(&fraction->denominator, 10, point);
    for (; tare_wide_compare(&fraction->numerator, NULL, &fraction->denominator) >= 0; point++) {
        tare_wide_multiply(&fraction->denominator, 10);
    }
    fraction->point = point;
}

unsigned tare_fraction_next_digit(tare_fraction *fraction) {
    unsigned digit = 0;
    tare_wide_multiply(&fraction->numerator, 10);
    for (; tare_wide_compare(&fraction->numerator, NULL, &fraction->denominator) >= 0; digit++) {
        subtract(&fraction->numerator, &fraction->denominator);
    }
    return digit;
}
