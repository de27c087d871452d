/* Text to floating point. One exact multiplication or division serves short numbers. Otherwise a
 * rough result is nudged until the text lies between the midpoints to its neighbours. */
#include "compiler.h"
#include "fraction.h"
#include <float.h>
#include <string.h>
#include <tare/number.h>

#define INFINITY_BITS ((uint64_t)0x7ff << 52)
#define LARGEST_EXACT_POWER 22

/* 0.DIGITS x 10^point. The text starts at the first digit that is not zero; it may hold a dot. */
typedef struct decimal {
    tare_slice text;
    int64_t point;
    uint64_t leading; /* The first `count` digits. */
    int count;
} decimal;

static bool next_is_digit(const tare_reader *reader) {
    return reader->rest.size && (unsigned)reader->rest.data[0] - '0' < 10U;
}

static bool read_if_byte(tare_reader *reader, uint8_t byte) {
    return reader->rest.size && reader->rest.data[0] == byte && tare_read_u8(reader);
}

static bool read_is_negative(tare_reader *reader) {
    return !read_if_byte(reader, '+') && read_if_byte(reader, '-');
}

static decimal read_digits(tare_reader *reader) {
    decimal number = {0};
    bool any = false;
    for (bool dot = false;;) {
        if (!dot && read_if_byte(reader, '.')) {
            dot = true;
        }
        if (!next_is_digit(reader)) {
            break;
        }
        if (number.count == 0) {
            number.text = reader->rest;
        }
        unsigned digit = (unsigned)tare_read_u8(reader) - '0';
        any = true;
        if (number.count == 0 && digit == 0) {
            number.point -= dot;
            continue;
        }
        number.point += !dot;
        if (number.count < 19) {
            number.leading = number.leading * 10 + digit;
            number.count++;
        }
    }
    number.text.size -= number.count ? reader->rest.size : 0;
    tare_reader_fail(reader, any ? TARE_OK : TARE_ERROR_SYNTAX);
    return number;
}

static int64_t read_exponent(tare_reader *reader) {
    if (!read_if_byte(reader, 'e') && !read_if_byte(reader, 'E')) {
        return 0;
    }
    bool negative = read_is_negative(reader);
    tare_reader_fail(reader, next_is_digit(reader) ? TARE_OK : TARE_ERROR_SYNTAX);
    int64_t exponent = 0;
    while (next_is_digit(reader)) {
        int digit = tare_read_u8(reader) - '0';
        exponent = exponent < INT64_MAX / 100 ? exponent * 10 + digit : exponent;
    }
    return negative ? -exponent : exponent;
}

/* Whether the text rounds to something above the double with these bits. */
static bool rounds_above(const decimal *number, uint64_t bits) {
    tare_binary value = tare_binary_of(bits);
    tare_fraction midpoint;
    tare_fraction_init(&midpoint, (tare_binary){2 * value.mantissa + 1, value.exponent - 1}, NULL);
    if (number->point != midpoint.point) {
        return number->point > midpoint.point;
    }
    for (size_t i = 0; i < number->text.size; i++) {
        unsigned digit = (unsigned)number->text.data[i] - '0';
        unsigned other = digit < 10 ? tare_fraction_next_digit(&midpoint) : digit;
        if (digit != other) {
            return digit > other;
        }
    }
    return midpoint.numerator.count == 0 && (bits & 1) != 0;
}

static double scale(double value, int power) {
    while (power != 0) {
        int step = power < 0 ? -power : power;
        step = step < LARGEST_EXACT_POWER ? step : LARGEST_EXACT_POWER;
        double factor = step ? 10 : 1;
        for (int i = 1; i < step; i++) {
            factor *= 10;
        }
        value = power < 0 ? value / factor : value * factor;
        power += power < 0 ? step : -step;
    }
    return value;
}

static uint64_t nearest_bits(const decimal *number) {
    if (number->count == 0 || number->point < -330) {
        return 0;
    }
    if (number->point > 310) {
        return INFINITY_BITS;
    }
    int power = (int)number->point - number->count;
    double rough = scale((double)number->leading, power);
    uint64_t bits;
    memcpy(&bits, &rough, sizeof bits);
    if (FLT_EVAL_METHOD == 0 && number->leading <= (uint64_t)1 << 53 &&
        power >= -LARGEST_EXACT_POWER && power <= LARGEST_EXACT_POWER) {
        return bits;
    }
    while (bits > 0 && !rounds_above(number, bits - 1)) {
        bits--;
    }
    while (bits < INFINITY_BITS && rounds_above(number, bits)) {
        bits++;
    }
    return bits;
}

double tare_read_double(tare_reader *reader) {
    bool negative = read_is_negative(reader);
    decimal number = read_digits(reader);
    number.point += read_exponent(reader);
    uint64_t bits = nearest_bits(&number);
    tare_reader_fail(reader, bits == INFINITY_BITS ? TARE_ERROR_RANGE : TARE_OK);
    bits = reader->status == TARE_OK ? bits | (uint64_t)negative << 63 : 0;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
