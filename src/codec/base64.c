/* Four characters at a time, one in each byte of a word, with arithmetic in place of a table. */
#include "../core/endian.h"
#include <tare/encoding.h>

#define EACH(byte) ((uint32_t)(byte)*0x01010101U)

/* The top bit of each byte that is at least `bound`. The bytes are below 0x80. */
TARE_INLINE uint32_t at_least(uint32_t word, uint32_t bound) {
    return (word + EACH(0x80U - bound)) & EACH(0x80);
}

TARE_INLINE uint32_t between(uint32_t word, uint32_t low, uint32_t high) {
    return at_least(word, low) ^ at_least(word, high + 1);
}

/* `value` in each byte whose top bit is set. */
TARE_INLINE uint32_t where(uint32_t tops, uint32_t value) {
    return (tops - (tops >> 7)) & EACH(value);
}

TARE_INLINE uint32_t encode_group(uint32_t bits, bool url) {
    uint32_t word = (bits << 6 & 0x3f000000U) | (bits << 4 & 0x3f0000U) | (bits << 2 & 0x3f00U) |
                    (bits & 0x3fU);
    return word + EACH('A') + where(at_least(word, 26), 6) +
           where(at_least(word, 63), url ? 49 : 3) - where(at_least(word, 52), 75) -
           where(at_least(word, 62), url ? 13 : 15);
}

static void encode(tare_writer *writer, tare_slice bytes, bool url) {
    size_t groups = bytes.size / 3;
    size_t rest = bytes.size % 3;
    size_t last = rest == 0 ? 0 : url ? rest + 1 : 4;
    uint8_t *text = tare_write_space(writer, groups * 4 + last);
    if (!text) {
        return;
    }
    const uint8_t *in = bytes.data;
    for (; groups; groups--, in += 3, text += 4) {
        tare_store_be32(text, encode_group((uint32_t)tare_load_be16(in) << 8 | in[2], url));
    }
    if (rest) {
        uint32_t word =
            encode_group((uint32_t)in[0] << 16 | (rest == 2 ? (uint32_t)in[1] << 8 : 0), url);
        for (size_t i = 0; i < last; i++, word <<= 8) {
            text[i] = i <= rest ? (uint8_t)(word >> 24) : '=';
        }
    }
}

/* Clears a top bit of `*valid` for any character outside the alphabet. */
TARE_INLINE uint32_t decode_group(uint32_t raw, uint32_t of_62, uint32_t of_63, uint32_t *valid) {
    uint32_t word = raw & EACH(0x7f);
    uint32_t upper = between(word, 'A', 'Z');
    uint32_t lower = between(word, 'a', 'z');
    uint32_t digit = between(word, '0', '9');
    uint32_t is_62 = between(word, of_62, of_62);
    uint32_t is_63 = between(word, of_63, of_63);
    *valid &= (upper | lower | digit | is_62 | is_63) & ~raw;
    word += where(upper, (0U - 'A') & 63) | where(lower, (26U - 'a') & 63) |
            where(digit, 52 - '0') | where(is_62, (62 - of_62) & 63) |
            where(is_63, (63 - of_63) & 63);
    word = (word >> 2 & 0x0fc00fc0U) | (word & 0x003f003fU);
    return (word >> 4 & 0xfff000U) | (word & 0xfffU);
}

TARE_INLINE void decode(tare_writer *writer, tare_slice text, uint32_t of_62, uint32_t of_63) {
    size_t size = text.size;
    if (size && size % 4 == 0 && text.data[size - 1] == '=') {
        size -= text.data[size - 2] == '=' ? 2 : 1;
    }
    size_t rest = size % 4;
    size_t total = size / 4 * 3 + (rest ? rest - 1 : 0);
    uint8_t *bytes = tare_write_space(writer, total);
    if (!bytes) {
        tare_writer_fail(writer, size ? TARE_ERROR_SYNTAX : TARE_OK);
        return;
    }
    uint32_t valid = rest == 1 ? 0 : EACH(0x80);
    const uint8_t *in = text.data;
    uint8_t *out = bytes;
    for (size_t groups = size / 4; groups; groups--, in += 4, out += 3) {
        uint32_t bits = decode_group(tare_load_be32(in), of_62, of_63, &valid);
        tare_store_be16(out, (uint16_t)(bits >> 8));
        out[2] = (uint8_t)bits;
    }
    uint32_t unused = 0;
    if (rest) {
        uint32_t word = 0;
        for (size_t i = 0; i < 4; i++) {
            word = word << 8 | (i < rest ? in[i] : 'A');
        }
        unused = decode_group(word, of_62, of_63, &valid) << 8;
        for (size_t i = 1; i < rest; i++, unused <<= 8) {
            *out++ = (uint8_t)(unused >> 24);
        }
    }
    if (tare_barrier32((valid ^ EACH(0x80)) | unused) != 0) {
        tare_wipe(bytes, total);
        writer->size -= total;
        tare_writer_fail(writer, TARE_ERROR_SYNTAX);
    }
}

void tare_base64_encode(tare_writer *writer, tare_slice bytes) {
    encode(writer, bytes, false);
}

void tare_base64url_encode(tare_writer *writer, tare_slice bytes) {
    encode(writer, bytes, true);
}

void tare_base64_decode(tare_writer *writer, tare_slice text) {
    decode(writer, text, '+', '/');
}

void tare_base64url_decode(tare_writer *writer, tare_slice text) {
    decode(writer, text, '-', '_');
}
