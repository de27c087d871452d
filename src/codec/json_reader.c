#include "../core/compiler.h"
#include <tare/encoding.h>
#include <tare/json.h>
#include <tare/number.h>

enum { VALUE, FIRST_MEMBER, NEXT_MEMBER };

#define NOTHING (-1)

tare_json_reader tare_json_reader_of(tare_slice input) {
    bool marked = input.size && input.data[0] == 0xef &&
                  tare_slice_starts_with(input, TARE_TEXT("\xef\xbb\xbf"));
    return (tare_json_reader){.input = input, .offset = marked ? 3 : 0, .expects = VALUE};
}

/* The one place that looks at the input. */
TARE_INLINE int byte_at(tare_slice input, size_t offset) {
    return offset < input.size ? input.data[offset] : NOTHING;
}

TARE_INLINE int next_visible(tare_json_reader *json) {
    for (;; json->offset++) {
        int byte = byte_at(json->input, json->offset);
        if (byte > ' ' || (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t')) {
            return byte;
        }
    }
}

static tare_status fail_at(tare_json_reader *json, size_t offset, tare_status status) {
    json->offset = tare_min(offset, json->input.size);
    return json->status = offset < json->input.size ? status : TARE_ERROR_TRUNCATED;
}

static tare_status emit(tare_json_reader *json, tare_json_token *token, int type, size_t end) {
    *token = (tare_json_token){type, {json->input.data + json->offset, end - json->offset}};
    json->offset = end;
    return TARE_OK;
}

/* Takes an escape that follows its backslash. Returns its UTF-16 unit. */
static uint32_t read_escape(tare_reader *reader) {
    tare_slice letters = TARE_TEXT("\"\\/bfnrtu");
    size_t index = tare_slice_find(letters, tare_read_u8(reader));
    if (index < letters.size - 1) {
        return (uint8_t) "\"\\/\b\f\n\r\t"[index];
    }
    uint32_t unit = 0;
    for (int i = 0; i < 4; i++) {
        unsigned digit = index < letters.size ? tare_hex_digit(tare_read_u8(reader)) : 16;
        tare_reader_fail(reader, digit < 16 ? TARE_OK : TARE_ERROR_SYNTAX);
        unit = unit << 4 | digit;
    }
    return unit;
}

static tare_status read_string(tare_json_reader *json, tare_json_token *token, int type) {
    tare_slice input = json->input;
    size_t at = ++json->offset;
    for (int byte; (byte = byte_at(input, at)) != '"';) {
        if (byte == '\\') {
            tare_reader escape = tare_reader_of(tare_slice_after(input, at + 1));
            read_escape(&escape);
            if (escape.status != TARE_OK) {
                return fail_at(json, at, escape.status);
            }
            at = input.size - escape.rest.size;
        } else if ((unsigned)byte - 0x20 < 0x60) {
            at++;
        } else {
            size_t size = byte >= 0x80 ? tare_utf8_size(tare_slice_after(input, at)) : 0;
            if (size == 0) {
                return fail_at(json, at, byte >= 0x80 ? TARE_ERROR_ENCODING : TARE_ERROR_SYNTAX);
            }
            at += size;
        }
    }
    emit(json, token, type, at);
    json->offset++;
    return TARE_OK;
}

/* Passes one or more digits. */
TARE_INLINE bool pass_digits(tare_slice input, size_t *at) {
    size_t start = *at;
    while ((unsigned)byte_at(input, *at) - '0' < 10) {
        ++*at;
    }
    return *at > start;
}

static tare_status read_number(tare_json_reader *json, tare_json_token *token) {
    tare_slice input = json->input;
    size_t at = json->offset;
    at += byte_at(input, at) == '-';
    bool good = true;
    if (byte_at(input, at) == '0') {
        at++;
    } else {
        good = pass_digits(input, &at);
    }
    if (good && byte_at(input, at) == '.') {
        at++;
        good = pass_digits(input, &at);
    }
    if (good && (byte_at(input, at) | 0x20) == 'e') {
        at++;
        at += byte_at(input, at) == '+' || byte_at(input, at) == '-';
        good = pass_digits(input, &at);
    }
    return good ? emit(json, token, TARE_JSON_NUMBER, at) : fail_at(json, at, TARE_ERROR_SYNTAX);
}

static tare_status read_word(tare_json_reader *json, tare_json_token *token, int type,
                             const char *word) {
    size_t at = json->offset;
    for (; *word; word++, at++) {
        if (byte_at(json->input, at) != *word) {
            return fail_at(json, at, TARE_ERROR_SYNTAX);
        }
    }
    return emit(json, token, type, at);
}

static tare_status read_value(tare_json_reader *json, tare_json_token *token, int byte) {
    json->expects = NEXT_MEMBER;
    switch (byte) {
    case '{':
    case '[':
        if (json->depth == TARE_JSON_DEPTH) {
            return fail_at(json, json->offset, TARE_ERROR_LIMIT);
        }
        json->depth++;
        json->objects = json->objects << 1 | (byte == '{');
        json->expects = FIRST_MEMBER;
        return emit(json, token, byte == '{' ? TARE_JSON_OBJECT : TARE_JSON_ARRAY,
                    json->offset + 1);
    case '"':
        return read_string(json, token, TARE_JSON_STRING);
    case 't':
        return read_word(json, token, TARE_JSON_TRUE, "true");
    case 'f':
        return read_word(json, token, TARE_JSON_FALSE, "false");
    case 'n':
        return read_word(json, token, TARE_JSON_NULL, "null");
    default:
        return read_number(json, token);
    }
}

static tare_status read_key(tare_json_reader *json, tare_json_token *token, int byte) {
    if (byte == '"' && read_string(json, token, TARE_JSON_KEY) != TARE_OK) {
        return json->status;
    }
    if (byte != '"' || next_visible(json) != ':') {
        return fail_at(json, json->offset, TARE_ERROR_SYNTAX);
    }
    json->offset++;
    json->expects = VALUE;
    return TARE_OK;
}

tare_status tare_json_next(tare_json_reader *json, tare_json_token *token) {
    if (json->status != TARE_OK) {
        return json->status;
    }
    int byte = next_visible(json);
    if (json->expects == VALUE) {
        return read_value(json, token, byte);
    }
    if (json->depth == 0) {
        return byte == NOTHING ? TARE_END : fail_at(json, json->offset, TARE_ERROR_SYNTAX);
    }
    bool in_object = json->objects & 1;
    if (byte == (in_object ? '}' : ']')) {
        json->depth--;
        json->objects >>= 1;
        json->expects = NEXT_MEMBER;
        return emit(json, token, TARE_JSON_END, json->offset + 1);
    }
    if (json->expects == NEXT_MEMBER) {
        if (byte != ',') {
            return fail_at(json, json->offset, TARE_ERROR_SYNTAX);
        }
        json->offset++;
        byte = next_visible(json);
    }
    return in_object ? read_key(json, token, byte) : read_value(json, token, byte);
}

tare_status tare_json_skip(tare_json_reader *json, const tare_json_token *token) {
    bool opened = token->type == TARE_JSON_OBJECT || token->type == TARE_JSON_ARRAY;
    int depth = json->depth - opened;
    tare_json_token inner;
    tare_status status = token->type == TARE_JSON_KEY ? tare_json_next(json, &inner) : json->status;
    while (status == TARE_OK && json->depth > depth) {
        status = tare_json_next(json, &inner);
    }
    return status;
}

/* Writes the escape, or the pair of them, that follows a backslash. */
static void unescape(tare_reader *reader, tare_writer *text) {
    uint32_t code_point = read_escape(reader);
    if (code_point >> 10 == 0x36 && tare_read_if(reader, TARE_TEXT("\\"))) {
        uint32_t low = read_escape(reader);
        if (low >> 10 == 0x37) {
            code_point = 0x10000 + ((code_point & 0x3ff) << 10 | (low & 0x3ff));
        }
    }
    tare_write_utf8(text, code_point);
}

static bool is_text(const tare_json_token *token) {
    return token->type == TARE_JSON_KEY || token->type == TARE_JSON_STRING;
}

bool tare_json_is(const tare_json_token *token, tare_slice text) {
    /* An escape is always longer than what it stands for. */
    if (!is_text(token) || token->text.size < text.size ||
        (text.size && token->text.data[0] != text.data[0] && token->text.data[0] != '\\')) {
        return false;
    }
    size_t same = 0;
    while (same < text.size && token->text.data[same] == text.data[same] &&
           text.data[same] != '\\') {
        same++;
    }
    if (same == text.size) {
        return same == token->text.size;
    }
    tare_reader reader = tare_reader_of(tare_slice_after(token->text, same));
    tare_reader expected = tare_reader_of(tare_slice_after(text, same));
    while (reader.rest.size && expected.status == TARE_OK) {
        uint8_t bytes[4] = {tare_read_u8(&reader)};
        tare_writer character = tare_writer_of(bytes, sizeof bytes);
        if (bytes[0] == '\\') {
            unescape(&reader, &character);
        } else {
            character.size = 1;
        }
        tare_reader_fail(&expected, character.status);
        tare_read_expect(&expected, tare_written(&character));
    }
    return tare_reader_finish(&expected) == TARE_OK;
}

tare_status tare_json_to_text(const tare_json_token *token, tare_writer *text) {
    if (!is_text(token)) {
        return TARE_ERROR_SYNTAX;
    }
    for (tare_slice rest = token->text; rest.size;) {
        tare_write_bytes(text, tare_slice_split(&rest, '\\'));
        tare_reader reader = tare_reader_of(rest);
        if (rest.size) {
            unescape(&reader, text);
        }
        rest = reader.rest;
    }
    return text->status;
}

tare_status tare_json_to_integer(const tare_json_token *token, int64_t minimum, int64_t maximum,
                                 int64_t *value) {
    tare_reader reader = tare_reader_of(token->text);
    *value = tare_read_signed(&reader, minimum, maximum);
    return token->type == TARE_JSON_NUMBER ? tare_reader_finish(&reader) : TARE_ERROR_SYNTAX;
}

tare_status tare_json_to_double(const tare_json_token *token, double *value) {
    tare_reader reader = tare_reader_of(token->text);
    *value = tare_read_double(&reader);
    return token->type == TARE_JSON_NUMBER ? tare_reader_finish(&reader) : TARE_ERROR_SYNTAX;
}
