#include <tare/reader.h>

void tare_reader_fail(tare_reader *reader, tare_status status) {
    if (reader->status == TARE_OK && status != TARE_OK) {
        reader->status = status;
        reader->rest.size = 0;
    }
}

tare_status tare_reader_finish(const tare_reader *reader) {
    return reader->rest.size ? TARE_ERROR_SYNTAX : reader->status;
}

tare_slice tare_read_bytes(tare_reader *reader, size_t size) {
    if (size > reader->rest.size) {
        tare_reader_fail(reader, TARE_ERROR_TRUNCATED);
        size = 0;
    }
    tare_slice taken = tare_slice_of(reader->rest.data, size);
    reader->rest = tare_slice_after(reader->rest, size);
    return taken;
}

uint8_t tare_read_u8(tare_reader *reader) {
    if (reader->rest.size == 0) {
        tare_reader_fail(reader, TARE_ERROR_TRUNCATED);
        return 0;
    }
    reader->rest.size--;
    return *reader->rest.data++;
}

uint32_t tare_read_be(tare_reader *reader, size_t width) {
    tare_slice bytes = tare_read_bytes(reader, width);
    uint32_t value = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        value = value << 8 | bytes.data[i];
    }
    return value;
}

uint32_t tare_read_le(tare_reader *reader, size_t width) {
    tare_slice bytes = tare_read_bytes(reader, width);
    uint32_t value = 0;
    for (size_t i = bytes.size; i > 0; i--) {
        value = value << 8 | bytes.data[i - 1];
    }
    return value;
}

uint64_t tare_read_be64(tare_reader *reader) {
    uint64_t high = tare_read_be(reader, 4);
    uint64_t low = tare_read_be(reader, 4);
    return reader->status == TARE_OK ? high << 32 | low : 0;
}

uint64_t tare_read_le64(tare_reader *reader) {
    uint64_t low = tare_read_le(reader, 4);
    uint64_t high = tare_read_le(reader, 4);
    return reader->status == TARE_OK ? high << 32 | low : 0;
}

tare_slice tare_read_prefixed(tare_reader *reader, size_t width) {
    return tare_read_bytes(reader, tare_read_be(reader, width));
}

bool tare_read_if(tare_reader *reader, tare_slice text) {
    if (!tare_slice_starts_with(reader->rest, text)) {
        return false;
    }
    reader->rest = tare_slice_after(reader->rest, text.size);
    return true;
}

void tare_read_expect(tare_reader *reader, tare_slice text) {
    if (!tare_read_if(reader, text)) {
        tare_reader_fail(reader, TARE_ERROR_SYNTAX);
    }
}

uint64_t tare_read_decimal(tare_reader *reader, uint64_t maximum) {
    uint64_t value = 0;
    size_t count = 0;
    for (; count < reader->rest.size; count++) {
        unsigned digit = (unsigned)reader->rest.data[count] - '0';
        if (digit > 9) {
            break;
        }
        if (value > UINT64_MAX / 10 || value * 10 > UINT64_MAX - digit) {
            tare_reader_fail(reader, TARE_ERROR_RANGE);
            return 0;
        }
        value = value * 10 + digit;
    }
    if (count == 0 || value > maximum) {
        tare_reader_fail(reader, count ? TARE_ERROR_RANGE : TARE_ERROR_SYNTAX);
        return 0;
    }
    reader->rest = tare_slice_after(reader->rest, count);
    return value;
}
