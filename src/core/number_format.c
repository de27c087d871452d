/* Floating point to text. Magnitudes that sensors produce fit a 64-bit fixed-point fraction;
 * the rest take the long division of fraction.h. */
#include "compiler.h"
#include "fraction.h"
#include <string.h>
#include <tare/number.h>

/* The most fraction bits that can be multiplied by ten in 64 bits. */
#define FRACTION_BITS 60

/* Writes the sign, and all of a value that is not finite. Returns whether digits are to follow. */
TARE_INLINE bool write_sign(tare_writer *writer, bool negative, bool finite, bool is_nan) {
    if (negative && !is_nan) {
        tare_write_u8(writer, '-');
    }
    if (!finite) {
        tare_write_text(writer, is_nan ? "nan" : "inf");
    }
    return finite;
}

TARE_INLINE bool unpack(tare_writer *writer, double value, tare_binary *binary) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    *binary = tare_binary_of(bits);
    bool finite = (bits >> 52 & 0x7ff) != 0x7ff;
    return write_sign(writer, bits >> 63, finite, !finite && bits << 12 != 0);
}

/* Adds one in the last place of the number that starts at `start`. */
static void round_up(tare_writer *writer, size_t start) {
    if (writer->status != TARE_OK) {
        return;
    }
    for (size_t i = writer->size; i > start; i--) {
        uint8_t *digit = &writer->data[i - 1];
        if (*digit == '9') {
            *digit = '0';
        } else if (*digit != '.') {
            ++*digit;
            return;
        }
    }
    if (tare_write_space(writer, 1)) {
        memmove(writer->data + start + 1, writer->data + start, writer->size - 1 - start);
        writer->data[start] = '1';
    }
}

/* Both return the sign of what is left over, minus half of the last place. */
TARE_INLINE int write_fixed_narrow(tare_writer *writer, tare_binary value, size_t decimals) {
    unsigned bits = (unsigned)-value.exponent;
    uint64_t one = (uint64_t)1 << bits;
    uint64_t rest = value.mantissa & (one - 1);
    tare_write_decimal(writer, value.mantissa >> bits);
    uint8_t *text =
        decimals ? tare_write_space(writer, tare_min(decimals, SIZE_MAX - 1) + 1) : NULL;
    if (text) {
        text[0] = '.';
        for (size_t i = 1; i <= decimals; i++) {
            rest *= 10;
            text[i] = (uint8_t)('0' + (rest >> bits));
            rest &= one - 1;
        }
    }
    return (2 * rest > one) - (2 * rest < one);
}

TARE_NOINLINE static int write_fixed_wide(tare_writer *writer, tare_binary value, size_t decimals) {
    tare_fraction fraction;
    tare_fraction_init(&fraction, value, NULL);
    if (fraction.point <= 0) {
        tare_write_u8(writer, '0');
    }
    for (; fraction.point > 0; fraction.point--) {
        tare_write_u8(writer, (uint8_t)('0' + tare_fraction_next_digit(&fraction)));
    }
    if (decimals) {
        tare_write_u8(writer, '.');
    }
    for (size_t i = 0; i < decimals && writer->status == TARE_OK; i++) {
        bool leading = fraction.point < 0;
        fraction.point += leading;
        tare_write_u8(writer, (uint8_t)('0' + (leading ? 0 : tare_fraction_next_digit(&fraction))));
    }
    if (fraction.point < 0) {
        return -1;
    }
    return tare_wide_compare(&fraction.numerator, &fraction.numerator, &fraction.denominator);
}

void tare_write_fixed(tare_writer *writer, double value, size_t decimals) {
    tare_binary binary;
    if (!unpack(writer, value, &binary)) {
        return;
    }
    if (binary.mantissa == 0) {
        binary.exponent = 0;
    }
    size_t start = writer->size;
    int excess = binary.exponent <= 0 && binary.exponent >= -FRACTION_BITS
                     ? write_fixed_narrow(writer, binary, decimals)
                     : write_fixed_wide(writer, binary, decimals);
    if (excess > 0 ||
        (excess == 0 && writer->status == TARE_OK && writer->data[writer->size - 1] & 1)) {
        round_up(writer, start);
    }
}

/* Shortest digits, by Steele and White's rule: stop at the first digit where rounding down or up
 * stays nearer to this value than to its neighbours. `lopsided` marks a power of two, whose lower
 * neighbour is half as far away. A tie reads back as the even mantissa. */

/* Here the bounds have more decimals than are ever written, so they cannot tie. */
static void write_shortest_narrow(tare_writer *writer, tare_binary value, bool lopsided) {
    unsigned bits = (unsigned)(2 - value.exponent);
    uint64_t one = (uint64_t)1 << bits;
    uint64_t rest = value.mantissa << 2 & (one - 1);
    tare_write_decimal(writer, value.mantissa << 2 >> bits);
    if (rest == 0) {
        return;
    }
    uint8_t text[24] = {'.'};
    size_t size = 1;
    bool down = false;
    bool up = false;
    for (uint64_t above = 20; !down && !up; above *= 10) {
        rest *= 10;
        text[size++] = (uint8_t)('0' + (rest >> bits));
        rest &= one - 1;
        down = rest < above >> lopsided;
        up = rest + above > one;
    }
    if (up && (!down || 2 * rest + (text[size - 1] & 1) > one)) {
        text[size - 1]++;
    }
    tare_write_bytes(writer, tare_slice_of(text, size));
}

static size_t shortest_digits(tare_binary value, bool lopsided, uint8_t digits[18], int *point) {
    tare_fraction fraction;
    tare_wide below;
    int tie = (value.mantissa & 1) == 0;
    int shift = 1 + lopsided;
    tare_fraction_init(&fraction, (tare_binary){value.mantissa << shift, value.exponent - shift},
                       &below);
    tare_wide above = below;
    tare_wide_multiply(&above, (uint32_t)shift);
    size_t count = 0;
    bool down = false;
    bool up = false;
    while (!down && !up) {
        digits[count++] = (uint8_t)('0' + tare_fraction_next_digit(&fraction));
        tare_wide_multiply(&below, 10);
        tare_wide_multiply(&above, 10);
        down = tare_wide_compare(&fraction.numerator, NULL, &below) < tie;
        up = tare_wide_compare(&fraction.numerator, &above, &fraction.denominator) > -tie;
    }
    int half = tare_wide_compare(&fraction.numerator, &fraction.numerator, &fraction.denominator);
    *point = fraction.point;
    /* Only a first digit can be a 9 that rounds up: any later one would have stopped sooner. */
    if (up && (!down || half + (digits[count - 1] & 1) > 0) && ++digits[count - 1] > '9') {
        digits[0] = '1';
        ++*point;
    }
    return count;
}

static void write_zeros(tare_writer *writer, int count) {
    for (; count > 0; count--) {
        tare_write_u8(writer, '0');
    }
}

TARE_NOINLINE static void write_shortest_wide(tare_writer *writer, tare_binary value,
                                              bool lopsided) {
    uint8_t bytes[18];
    int point;
    tare_slice digits = tare_slice_of(bytes, shortest_digits(value, lopsided, bytes, &point));
    bool scientific = point > 21 || point <= -6;
    int whole = scientific ? 1 : point;
    size_t before = whole > 0 ? (size_t)whole : 0;
    tare_write_bytes(writer, before ? tare_slice_first(digits, before) : TARE_TEXT("0"));
    write_zeros(writer, whole - (int)digits.size);
    if (before < digits.size) {
        tare_write_u8(writer, '.');
        write_zeros(writer, -whole);
        tare_write_bytes(writer, tare_slice_after(digits, before));
    }
    if (scientific) {
        tare_write_text(writer, point > 0 ? "e+" : "e");
        tare_write_signed(writer, point - 1);
    }
}

static void write_shortest(tare_writer *writer, tare_binary value, bool lopsided) {
    /* From 2^-17 up, JavaScript's layout has no exponent. */
    bool plain = value.exponent > -17 || value.mantissa >> (-17 - value.exponent) % 64 != 0;
    if (value.mantissa == 0) {
        tare_write_u8(writer, '0');
    } else if (value.exponent <= 0 && 2 - value.exponent <= FRACTION_BITS && plain) {
        write_shortest_narrow(writer, value, lopsided);
    } else {
        write_shortest_wide(writer, value, lopsided);
    }
}

void tare_write_double(tare_writer *writer, double value) {
    tare_binary binary;
    if (unpack(writer, value, &binary)) {
        write_shortest(writer, binary,
                       binary.mantissa == (uint64_t)1 << 52 && binary.exponent > -1074);
    }
}

void tare_write_float(tare_writer *writer, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    int biased = (int)(bits >> 23 & 0xff);
    uint32_t stored = bits & 0x7fffffU;
    if (write_sign(writer, bits >> 31, biased != 0xff, biased == 0xff && stored)) {
        tare_binary binary = {stored | (biased ? 0x800000U : 0), (biased ? biased : 1) - 150};
        write_shortest(writer, binary, stored == 0 && biased > 1);
    }
}
