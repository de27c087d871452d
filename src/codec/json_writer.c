#include <float.h>
#include <tare/encoding.h>
#include <tare/json.h>
#include <tare/number.h>

static bool in_object(const tare_json_writer *json) {
    return json->objects & 1;
}

static tare_writer *begin_value(tare_json_writer *json) {
    if (in_object(json) != json->has_key || (json->follows && json->depth == 0)) {
        tare_writer_fail(json->output, TARE_ERROR_STATE);
    } else if (json->follows && !json->has_key) {
        tare_write_u8(json->output, ',');
    }
    json->follows = true;
    json->has_key = false;
    return json->output;
}

static void begin(tare_json_writer *json, bool object) {
    tare_write_u8(begin_value(json), object ? '{' : '[');
    if (json->depth == TARE_JSON_DEPTH) {
        tare_writer_fail(json->output, TARE_ERROR_LIMIT);
        return;
    }
    json->objects = json->objects << 1 | object;
    json->depth++;
    json->follows = false;
}

void tare_json_begin_object(tare_json_writer *json) {
    begin(json, true);
}

void tare_json_begin_array(tare_json_writer *json) {
    begin(json, false);
}

void tare_json_end(tare_json_writer *json) {
    if (json->depth == 0 || json->has_key) {
        tare_writer_fail(json->output, TARE_ERROR_STATE);
        return;
    }
    tare_write_u8(json->output, in_object(json) ? '}' : ']');
    json->objects >>= 1;
    json->depth--;
    json->follows = true;
}

static void write_escape(tare_writer *output, uint8_t byte) {
    tare_slice named = TARE_TEXT("\"\\\n\r\t");
    size_t index = tare_slice_find(named, byte);
    tare_write_u8(output, '\\');
    tare_write_u8(output, (uint8_t) "\"\\nrtu"[index]);
    if (index == named.size) {
        tare_write_hex_number(output, byte < 0x80 ? byte : 0xfffd, 4);
    }
}

static void write_quoted(tare_writer *output, tare_slice text) {
    tare_write_u8(output, '"');
    size_t plain = 0;
    while (plain < text.size) {
        uint8_t byte = text.data[plain];
        size_t size = byte < 0x80 ? byte >= 0x20 && byte != '"' && byte != '\\'
                                  : tare_utf8_size(tare_slice_after(text, plain));
        plain += size;
        if (size == 0) {
            tare_write_bytes(output, tare_slice_first(text, plain));
            write_escape(output, byte);
            text = tare_slice_after(text, plain + 1);
            plain = 0;
        }
    }
    tare_write_bytes(output, text);
    tare_write_u8(output, '"');
}

void tare_json_key(tare_json_writer *json, tare_slice key) {
    if (!in_object(json) || json->has_key) {
        tare_writer_fail(json->output, TARE_ERROR_STATE);
    } else if (json->follows) {
        tare_write_u8(json->output, ',');
    }
    write_quoted(json->output, key);
    tare_write_u8(json->output, ':');
    json->has_key = true;
}

void tare_json_string(tare_json_writer *json, tare_slice text) {
    write_quoted(begin_value(json), text);
}

void tare_json_signed(tare_json_writer *json, int64_t value) {
    tare_write_signed(begin_value(json), value);
}

void tare_json_unsigned(tare_json_writer *json, uint64_t value) {
    tare_write_decimal(begin_value(json), value);
}

void tare_json_double(tare_json_writer *json, double value) {
    if (value >= -DBL_MAX && value <= DBL_MAX) {
        tare_write_double(begin_value(json), value);
    } else {
        tare_json_null(json);
    }
}

void tare_json_float(tare_json_writer *json, float value) {
    if (value >= -FLT_MAX && value <= FLT_MAX) {
        tare_write_float(begin_value(json), value);
    } else {
        tare_json_null(json);
    }
}

void tare_json_bool(tare_json_writer *json, bool value) {
    tare_write_bytes(begin_value(json), value ? TARE_TEXT("true") : TARE_TEXT("false"));
}

void tare_json_null(tare_json_writer *json) {
    tare_write_bytes(begin_value(json), TARE_TEXT("null"));
}
