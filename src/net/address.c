#include "../core/endian.h"
#include <string.h>
#include <tare/address.h>
#include <tare/number.h>

/* Leading zeros are refused, since other programs read them as octal. */
static bool parse_ipv4(tare_slice text, uint8_t bytes[4]) {
    tare_reader reader = tare_reader_of(text);
    for (size_t i = 0; i < 4; i++) {
        if (i && tare_read_u8(&reader) != '.') {
            return false;
        }
        tare_slice start = reader.rest;
        bytes[i] = (uint8_t)tare_read_decimal(&reader, 255);
        if (start.size - reader.rest.size > 1 && start.data[0] == '0') {
            return false;
        }
    }
    return tare_reader_finish(&reader) == TARE_OK;
}

/* RFC 4291 section 2.2. */
static bool parse_ipv6(tare_slice text, uint8_t bytes[16]) {
    tare_reader reader = tare_reader_of(text);
    size_t size = 0;
    size_t gap = tare_read_if(&reader, TARE_TEXT("::")) ? 0 : SIZE_MAX;
    while (reader.rest.size) {
        if (size <= 12 && parse_ipv4(reader.rest, bytes + size)) {
            size += 4;
            break;
        }
        unsigned group = 0;
        size_t digits = 0;
        for (; reader.rest.size && tare_hex_digit(reader.rest.data[0]) < 16; digits++) {
            group = group << 4 | tare_hex_digit(tare_read_u8(&reader));
        }
        if (digits == 0 || digits > 4 || size == 16) {
            return false;
        }
        tare_store_be16(bytes + size, (uint16_t)group);
        size += 2;
        if (gap == SIZE_MAX && tare_read_if(&reader, TARE_TEXT("::"))) {
            gap = size;
        } else if (reader.rest.size && (tare_read_u8(&reader) != ':' || !reader.rest.size)) {
            return false;
        }
    }
    if (gap == SIZE_MAX || size == 16) {
        return gap == SIZE_MAX && size == 16;
    }
    memmove(bytes + gap + (16 - size), bytes + gap, size - gap);
    memset(bytes + gap, 0, 16 - size);
    return true;
}

tare_status tare_address_parse(tare_slice host, uint16_t port, tare_address *address) {
    *address = (tare_address){.port = port};
    if (tare_slice_equal_caseless(host, TARE_TEXT("localhost"))) {
        host = TARE_TEXT("127.0.0.1");
    }
    if (parse_ipv4(host, address->bytes)) {
        address->family = TARE_IPV4;
        return TARE_OK;
    }
    if (host.size > 2 && host.data[0] == '[' && host.data[host.size - 1] == ']') {
        host = tare_slice_of(host.data + 1, host.size - 2);
    }
    if (parse_ipv6(host, address->bytes)) {
        address->family = TARE_IPV6;
        return TARE_OK;
    }
    return TARE_ERROR_ADDRESS;
}

/* RFC 5952 section 4.2: the first longest run of two or more zero groups becomes "::". */
static void write_ipv6(tare_writer *writer, const uint8_t bytes[16]) {
    size_t gap_end = 0;
    size_t gap_size = 0;
    for (size_t i = 0, run = 0; i < 8; i++) {
        run = tare_load_be16(bytes + 2 * i) ? 0 : run + 1;
        if (run > gap_size && run > 1) {
            gap_size = run;
            gap_end = i + 1;
        }
    }
    for (size_t i = 0; i < 8; i++) {
        if (gap_size && i == gap_end - gap_size) {
            tare_write_text(writer, "::");
            i = gap_end - 1;
            continue;
        }
        if (i != 0 && i != gap_end) {
            tare_write_u8(writer, ':');
        }
        tare_write_hex_number(writer, tare_load_be16(bytes + 2 * i), 1);
    }
}

void tare_write_address(tare_writer *writer, const tare_address *address) {
    if (address->family == TARE_IPV6) {
        tare_write_u8(writer, '[');
        write_ipv6(writer, address->bytes);
        tare_write_u8(writer, ']');
    } else {
        for (size_t i = 0; i < 4; i++) {
            tare_write_text(writer, i ? "." : "");
            tare_write_decimal(writer, address->bytes[i]);
        }
    }
    if (address->port) {
        tare_write_u8(writer, ':');
        tare_write_decimal(writer, address->port);
    }
}

bool tare_address_equal(const tare_address *a, const tare_address *b) {
    return a->family == b->family && a->port == b->port && a->scope == b->scope &&
           memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool tare_address_is_loopback(const tare_address *address) {
    static const uint8_t ipv6_loopback[16] = {[15] = 1};
    if (address->family == TARE_IPV4) {
        return address->bytes[0] == 127;
    }
    return address->family == TARE_IPV6 && memcmp(address->bytes, ipv6_loopback, 16) == 0;
}
