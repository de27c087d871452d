#include <tare/encoding.h>

static bool is_scalar(uint32_t code_point) {
    return code_point <= 0x10ffff && (code_point < 0xd800 || code_point > 0xdfff);
}

static size_t size_of(uint32_t code_point) {
    return code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
}

size_t tare_utf8_size(tare_slice text) {
    if (text.size == 0 || text.data[0] < 0xc0 || text.data[0] > 0xf7) {
        return text.size && text.data[0] < 0x80;
    }
    size_t size = text.data[0] < 0xe0 ? 2 : text.data[0] < 0xf0 ? 3 : 4;
    uint32_t code_point = text.data[0] & 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if (i == text.size || (text.data[i] & 0xc0) != 0x80) {
            return 0;
        }
        code_point = code_point << 6 | (text.data[i] & 0x3fU);
    }
    return is_scalar(code_point) && size_of(code_point) == size ? size : 0;
}

void tare_write_utf8(tare_writer *writer, uint32_t code_point) {
    tare_writer_fail(writer, is_scalar(code_point) ? TARE_OK : TARE_ERROR_ENCODING);
    size_t size = size_of(code_point);
    uint8_t *bytes = tare_write_space(writer, size);
    if (bytes) {
        for (size_t i = size - 1; i > 0; i--, code_point >>= 6) {
            bytes[i] = (uint8_t)(0x80 | (code_point & 0x3f));
        }
        bytes[0] = (uint8_t)(size == 1 ? code_point : 0xf00U >> size | code_point);
    }
}
