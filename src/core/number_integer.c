#include "compiler.h"
#include <tare/number.h>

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

/* Divides by 10,000 sixteen bits at a time, so small cores need no 64-bit division routine. */
static uint32_t divide_by_10000(uint64_t *value) {
#if SIZE_MAX > UINT32_MAX
    uint32_t rest = (uint32_t)(*value % 10000);
    *value /= 10000;
#else
    uint32_t high = (uint32_t)(*value >> 32);
    uint32_t middle = high % 10000 << 16 | (uint32_t)*value >> 16;
    uint32_t low = middle % 10000 << 16 | ((uint32_t)*value & 0xffffU);
    uint32_t rest = low % 10000;
    *value = (uint64_t)(high / 10000) << 32 | middle / 10000 << 16 | low / 10000;
#endif
    return rest;
}

TARE_NOINLINE static void write_large(tare_writer *writer, uint64_t value) {
    uint32_t groups[3];
    size_t count = 0;
    while (value > UINT32_MAX) {
        groups[count++] = divide_by_10000(&value);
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
