#include "compiler.h"
#include <tare/number.h>

#if TARE_FAST_PATHS
static const char digit_pairs[] = "00010203040506070809101112131415161718192021222324"
                                  "25262728293031323334353637383940414243444546474849"
                                  "50515253545556575859606162636465666768697071727374"
                                  "75767778798081828384858687888990919293949596979899";

static inline size_t count_digits(uint32_t value) {
    size_t count = 1;
    if (value >= 100000U) {
        value /= 100000U;
        count = 6;
    }
    if (value >= 100) {
        return count + 2 + (value >= 1000) + (value >= 10000);
    }
    return count + (value >= 10);
}

static inline void write_digits(tare_writer *writer, uint32_t value, size_t count) {
    uint8_t *digits = tare_write_space(writer, count);
    if (!digits) {
        return;
    }
    for (; count >= 2; count -= 2, value /= 100) {
        const char *pair = digit_pairs + value % 100 * 2;
        char tens = pair[0];
        char units = pair[1];
        digits[count - 2] = (uint8_t)tens;
        digits[count - 1] = (uint8_t)units;
    }
    if (count) {
        digits[0] = (uint8_t)('0' + value);
    }
}

TARE_NOINLINE static void write_large(tare_writer *writer, uint64_t value) {
    uint32_t groups[3];
    size_t count = 0;
    while (value > UINT32_MAX) {
        groups[count++] = tare_divide(&value, 10000);
    }
    write_digits(writer, (uint32_t)value, count_digits((uint32_t)value));
    while (count) {
        write_digits(writer, groups[--count], 4);
    }
}

void tare_write_decimal(tare_writer *writer, uint64_t value) {
    if (value > UINT32_MAX) {
        write_large(writer, value);
    } else {
        write_digits(writer, (uint32_t)value, count_digits((uint32_t)value));
    }
}
#else
void tare_write_decimal(tare_writer *writer, uint64_t value) {
    uint8_t digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (uint8_t)('0' + tare_divide(&value, 10));
    } while (value);
    tare_write_bytes(writer, tare_slice_of(digits + start, sizeof digits - start));
}
#endif

void tare_write_signed(tare_writer *writer, int64_t value) {
    if (value < 0) {
        tare_write_u8(writer, '-');
    }
    tare_write_decimal(writer, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

void tare_write_hex_number(tare_writer *writer, uint64_t value, size_t digits) {
    size_t count = digits ? digits : 1;
    while (count < 16 && value >> 4 * count) {
        count++;
    }
    uint8_t *text = tare_write_space(writer, count);
    for (; text && count; count--, value >>= 4) {
        text[count - 1] = (uint8_t) "0123456789abcdef"[value & 15];
    }
}

int64_t tare_read_signed(tare_reader *reader, int64_t minimum, int64_t maximum) {
    bool negative = tare_read_if(reader, TARE_TEXT("-"));
    uint64_t magnitude = tare_read_decimal(reader, (uint64_t)INT64_MAX + negative);
    int64_t value = negative && magnitude ? -(int64_t)(magnitude - 1) - 1 : (int64_t)magnitude;
    if (value < minimum || value > maximum) {
        tare_reader_fail(reader, TARE_ERROR_RANGE);
        return 0;
    }
    return value;
}
