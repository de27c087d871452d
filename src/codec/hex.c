#include "../core/compiler.h"
#include <tare/encoding.h>

/* All ones if `value`, a byte, is from `low` to `high`. */
TARE_INLINE uint32_t within(uint32_t value, uint32_t low, uint32_t high) {
    return tare_barrier32((((value - low) | (high - value)) >> 31) - 1);
}

TARE_INLINE uint8_t digit_of(uint32_t nibble) {
    return (uint8_t)('0' + nibble + (within(nibble, 10, 15) & ('a' - '0' - 10)));
}

TARE_INLINE uint32_t nibble_of(uint32_t digit, uint32_t *valid) {
    uint32_t letter = within(digit | 0x20, 'a', 'f');
    *valid &= letter | within(digit, '0', '9');
    return (digit + (letter & 9)) & 15;
}

void tare_hex_encode(tare_writer *writer, tare_slice bytes) {
    uint8_t *text = tare_write_space(writer, 2 * bytes.size);
    for (size_t i = 0; text && i < bytes.size; i++) {
        uint32_t byte = bytes.data[i];
        text[2 * i] = digit_of(byte >> 4);
        text[2 * i + 1] = digit_of(byte & 15);
    }
}

void tare_hex_decode(tare_writer *writer, tare_slice text) {
    size_t size = text.size / 2;
    uint32_t valid = text.size % 2 == 0;
    uint8_t *bytes = tare_write_space(writer, size);
    for (size_t i = 0; bytes && i < size; i++) {
        uint32_t high = nibble_of(text.data[2 * i], &valid);
        bytes[i] = (uint8_t)(high << 4 | nibble_of(text.data[2 * i + 1], &valid));
    }
    if (!valid && writer->status == TARE_OK) {
        tare_wipe(bytes, size);
        writer->size -= size;
        tare_writer_fail(writer, TARE_ERROR_SYNTAX);
    }
}
