#include "../core/compiler.h"
#include <tare/reader.h>
#include <tare/url.h>

static bool is_alphanumeric(uint8_t byte) {
    return (byte | 0x20U) - 'a' < 26U || (unsigned)byte - '0' < 10U;
}

static bool is_one_of(uint8_t byte, const char *set) {
    tare_slice members = tare_text(set);
    return tare_slice_find(members, byte) < members.size;
}

static tare_status parse_authority(tare_slice text, tare_url *url) {
    size_t host = text.size;
    while (host && text.data[host - 1] != '@') {
        host--;
    }
    url->password = tare_slice_first(text, host ? host - 1 : 0);
    url->user = tare_slice_split(&url->password, ':');
    url->authority = tare_slice_after(text, host);
    tare_reader reader = tare_reader_of(url->authority);
    bool bracketed = tare_slice_starts_with(reader.rest, TARE_TEXT("["));
    url->host =
        tare_read_bytes(&reader, tare_slice_find(reader.rest, bracketed ? ']' : ':') + bracketed);
    if (tare_read_if(&reader, TARE_TEXT(":")) && reader.rest.size) {
        url->port = (uint16_t)tare_read_decimal(&reader, UINT16_MAX);
        url->has_port = true;
    }
    return reader.status == TARE_ERROR_TRUNCATED ? TARE_ERROR_SYNTAX : tare_reader_finish(&reader);
}

tare_status tare_url_parse(tare_slice text, tare_url *url) {
    *url = (tare_url){0};
    size_t scheme = tare_slice_find(text, ':');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte <= ' ' || byte == 0x7f ||
            (i < scheme && !is_alphanumeric(byte) && !is_one_of(byte, "+-."))) {
            return TARE_ERROR_SYNTAX;
        }
    }
    tare_reader reader = tare_reader_of(tare_slice_split(&text, '#'));
    url->scheme = tare_read_bytes(&reader, scheme);
    if (scheme == 0 || !tare_read_if(&reader, TARE_TEXT("://"))) {
        return TARE_ERROR_SYNTAX;
    }
    url->query = reader.rest;
    tare_slice place = tare_slice_split(&url->query, '?');
    size_t slash = tare_slice_find(place, '/');
    url->path = tare_slice_after(place, slash);
    return parse_authority(tare_slice_first(place, slash), url);
}

/* Takes one decoded byte off `*text`, or returns -1 for a bad escape. */
static int next_byte(tare_slice *text, bool form) {
    const uint8_t *at = text->data;
    if (at[0] != '%') {
        *text = tare_slice_of(at + 1, text->size - 1);
        return form && at[0] == '+' ? ' ' : at[0];
    }
    unsigned byte = 0;
    for (size_t i = 1; i < 3; i++) {
        unsigned digit = i < text->size ? tare_hex_digit(at[i]) : 16;
        if (digit > 15) {
            return -1;
        }
        byte = byte << 4 | digit;
    }
    *text = tare_slice_of(at + 3, text->size - 3);
    return (int)byte;
}

static void decode(tare_writer *writer, tare_slice text, bool form) {
    while (text.size && writer->status == TARE_OK) {
        int byte = next_byte(&text, form);
        tare_writer_fail(writer, byte < 0 ? TARE_ERROR_SYNTAX : TARE_OK);
        tare_write_u8(writer, (uint8_t)byte);
    }
}

void tare_url_decode(tare_writer *writer, tare_slice text) {
    decode(writer, text, false);
}

void tare_url_encode(tare_writer *writer, tare_slice text, const char *kept) {
    static const char digits[] = "0123456789ABCDEF";
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        char escape[3] = {'%', digits[byte >> 4], digits[byte & 15]};
        bool plain = is_alphanumeric(byte) || is_one_of(byte, "-._~") || is_one_of(byte, kept);
        tare_write_bytes(writer, plain ? tare_slice_of(&byte, 1) : tare_slice_of(escape, 3));
    }
}

static bool decodes_to(tare_slice text, const char *name) {
    while (text.size && *name) {
        if (next_byte(&text, true) != (uint8_t)*name++) {
            return false;
        }
    }
    return text.size == 0 && *name == '\0';
}

tare_status tare_form_value(tare_slice form, const char *name, tare_writer *value) {
    while (form.size) {
        tare_slice field = tare_slice_split(&form, '&');
        if (decodes_to(tare_slice_split(&field, '='), name)) {
            decode(value, field, true);
            return value->status;
        }
    }
    return TARE_ERROR_NOT_FOUND;
}

tare_status tare_form_next(tare_slice *form, tare_writer *name, tare_writer *value) {
    while (form->size) {
        tare_slice field = tare_slice_split(form, '&');
        if (field.size) {
            decode(name, tare_slice_split(&field, '='), true);
            decode(value, field, true);
            return name->status != TARE_OK ? name->status : value->status;
        }
    }
    return TARE_END;
}
