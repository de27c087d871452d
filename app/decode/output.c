#include "output.h"

#include <inttypes.h>
#include <tare/date.h>
#include <tare/encoding.h>

static void flush_text(output *out) {
    fwrite(out->bytes, 1, out->text.size, out->file);
    out->text = tare_writer_of(out->bytes, sizeof out->bytes);
}

static tare_json_writer *member(decoding *line, const char *key) {
    output *out = line->output;
    if (out->text.size > OUTPUT_FLUSH_SIZE) {
        flush_text(out);
    }
    if (key) {
        tare_json_key(&out->json, tare_text(key));
    }
    return &out->json;
}

void put_unsigned(decoding *line, const char *key, uint64_t value) {
    tare_json_unsigned(member(line, key), value);
}

void put_signed(decoding *line, const char *key, int64_t value) {
    tare_json_signed(member(line, key), value);
}

void put_float(decoding *line, const char *key, float value) {
    tare_json_float(member(line, key), value);
}

void put_double(decoding *line, const char *key, double value) {
    tare_json_double(member(line, key), value);
}

void put_bool(decoding *line, const char *key, bool value) {
    tare_json_bool(member(line, key), value);
}

void put_null(decoding *line, const char *key) {
    tare_json_null(member(line, key));
}

void put_text(decoding *line, const char *key, tare_slice text) {
    tare_json_string(member(line, key), text);
}

void put_name(decoding *line, const char *key, const char *name) {
    if (name) {
        put_text(line, key, tare_text(name));
    }
}

/* The digits need no escapes, so they go between the quotes of an empty string. */
void put_hex(decoding *line, const char *key, tare_slice bytes) {
    tare_writer *text = &line->output->text;
    put_text(line, key, TARE_TEXT(""));
    if (text->status == TARE_OK) {
        text->size--;
        tare_hex_encode(text, bytes);
        tare_write_u8(text, '"');
    }
}

void put_any_hex(decoding *line, const char *key, tare_slice bytes) {
    if (bytes.size) {
        put_hex(line, key, bytes);
    }
}

void put_real(decoding *line, const char *key, uint64_t bits, size_t size) {
    union {
        uint32_t narrow_bits;
        uint64_t wide_bits;
        float narrow;
        double wide;
    } number;
    if (size == 4) {
        number.narrow_bits = (uint32_t)bits;
        put_float(line, key, number.narrow);
    } else {
        number.wide_bits = bits;
        put_double(line, key, number.wide);
    }
}

void put_time(decoding *line, const char *key, int64_t microseconds) {
    int64_t fraction = microseconds % 1000000;
    tare_date date;
    if (tare_date_from_seconds(microseconds / 1000000 - (fraction < 0), &date) != TARE_OK) {
        put_null(line, key);
        return;
    }
    char text[48];
    snprintf(text, sizeof text, "%04u-%02u-%02uT%02u:%02u:%02u.%06" PRId64 "Z", date.year,
             date.month, date.day, date.hour, date.minute, date.second,
             fraction < 0 ? fraction + 1000000 : fraction);
    put_name(line, key, text);
}

void put_object(decoding *line, const char *key) {
    tare_json_begin_object(member(line, key));
    line->output->depth++;
}

void put_array(decoding *line, const char *key) {
    tare_json_begin_array(member(line, key));
    line->output->depth++;
}

static void close_to(output *out, size_t depth) {
    for (; out->depth > depth; out->depth--) {
        tare_json_end(&out->json);
    }
}

void put_end(decoding *line) {
    if (line->output->depth > 1) {
        close_to(line->output, line->output->depth - 1);
    }
}

void put_error(decoding *line, const char *cause) {
    close_to(line->output, 1);
    if (!line->output->has_error) {
        put_name(line, "error", cause);
    }
    line->output->has_error = true;
}

bool put_status(decoding *line, tare_status status) {
    if (status != TARE_OK) {
        put_error(line, tare_status_text(status));
    }
    return status == TARE_OK;
}

static void end_line(output *out) {
    if (out->depth) {
        close_to(out, 0);
        flush_text(out);
        putc('\n', out->file);
    }
}

static void put_end_point(decoding *line, const char *key, const tare_address *address,
                          tare_slice mac) {
    char buffer[TARE_ADDRESS_TEXT_SIZE];
    tare_writer text = tare_writer_of(buffer, sizeof buffer);
    if (address->family) {
        tare_write_address(&text, address);
    }
    for (size_t i = 0; !address->family && i < mac.size; i++) {
        tare_write_text(&text, i ? ":" : "");
        tare_hex_encode(&text, tare_slice_of(mac.data + i, 1));
    }
    if (text.size) {
        put_text(line, key, tare_written(&text));
    }
}

void put_line(decoding *line, const decoder *protocol) {
    output *out = line->output;
    const packet *origin = out->origin;
    end_line(out);
    out->text = tare_writer_of(out->bytes, sizeof out->bytes);
    out->json = tare_json_writer_of(&out->text);
    out->has_error = false;
    put_object(line, NULL);
    put_unsigned(line, "frame", origin->when.frame);
    put_time(line, "time", origin->when.microseconds);
    put_name(line, "protocol", protocol->name);
    put_end_point(line, "source", &origin->source, origin->source_mac);
    put_end_point(line, "destination", &origin->destination, origin->destination_mac);
    if (origin->is_tagged) {
        put_unsigned(line, "vlan", origin->vlan);
    }
}

void output_message(decoding *line, const decoder *protocol, const packet *origin,
                    tare_slice message) {
    line->output->origin = origin;
    protocol->decode(line, tare_slice_first(message, DECODE_MESSAGE_LIMIT));
    end_line(line->output);
}
