#include "../core/endian.h"
#include <tare/encoding.h>

/* A CRC is linear, so each entry is the sum of the entries for its bits. */
#define BIT(i, bit, entry) ((i) >> (bit)&1 ? (entry) : 0)
#define ENTRY(i)                                                                \
    (BIT(i, 0, 0x77073096U) ^ BIT(i, 1, 0xee0e612cU) ^ BIT(i, 2, 0x076dc419U) ^ \
     BIT(i, 3, 0x0edb8832U) ^ BIT(i, 4, 0x1db71064U) ^ BIT(i, 5, 0x3b6e20c8U) ^ \
     BIT(i, 6, 0x76dc4190U) ^ BIT(i, 7, 0xedb88320U))

static const uint32_t table[256] = {TARE_FOR_EACH_BYTE(ENTRY)};

TARE_INLINE uint32_t shift_byte(uint32_t crc) {
    return table[crc & 0xff] ^ crc >> 8;
}

uint32_t tare_crc32(uint32_t crc, tare_slice bytes) {
    const uint8_t *at = bytes.data;
    crc = ~crc;
    for (size_t words = bytes.size / 4; words; words--, at += 4) {
        crc = shift_byte(shift_byte(shift_byte(shift_byte(crc ^ tare_load_le32(at)))));
    }
    for (size_t rest = bytes.size % 4; rest; rest--) {
        crc = shift_byte(crc ^ *at++);
    }
    return ~crc;
}
