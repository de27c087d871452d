#include "mms_values.h"

#include "mms_text.h"

static void put_value(decoding *line, const char *key, const tare_mms_data *data) {
    tare_value value = data->value;
    if (data->type == TARE_MMS_FAILURE) {
        put_name(line, "reason", tare_mms_failure_text(value.as.integer));
    }
    if (data->type == TARE_MMS_BITS) {
        put_text(line, key, mms_bits_text(data));
    } else if (data->type == TARE_MMS_UTC_TIME) {
        put_time(line, key, data->time);
        put_unsigned(line, "time_quality", data->bytes.data[7]);
    } else if (data->type == TARE_MMS_BINARY_TIME) {
        put_time(line, key, data->time);
    } else if (value.type == TARE_TYPE_BOOL) {
        put_bool(line, key, value.as.integer);
    } else if (value.type == TARE_TYPE_F32) {
        put_float(line, key, value.as.f32);
    } else if (value.type == TARE_TYPE_F64) {
        put_double(line, key, value.as.f64);
    } else if (value.type == TARE_TYPE_TEXT) {
        put_text(line, key, value.as.text);
    } else if (value.type) {
        put_signed(line, key, value.as.integer);
    } else {
        put_hex(line, key, data->bytes);
    }
}

bool put_mms_values(decoding *line, const char *key, tare_slice values) {
    static const char *const types[] = {
        "failure",     "array", "structure", "boolean",   "bits",    "integer",
        "unsigned",    "float", "real",      "octets",    "string",  "generalized_time",
        "binary_time", "bcd",   "booleans",  "object_id", "unicode", "utc_time"};
    tare_reader levels[MMS_DEEPEST + 1] = {tare_reader_of(values)};
    put_array(line, key);
    for (size_t depth = 0; depth || levels[0].rest.size;) {
        tare_mms_data data;
        if (!levels[depth].rest.size) {
            put_end(line);
            put_end(line);
            depth--;
            continue;
        }
        tare_mms_read_data(&levels[depth], &data);
        bool nests = data.type == TARE_MMS_ARRAY || data.type == TARE_MMS_STRUCTURE;
        if (levels[depth].status != TARE_OK || (nests && depth == MMS_DEEPEST)) {
            put_error(line, levels[depth].status ? "malformed data" : "data nested too deep");
            return false;
        }
        const char *type = NAME_IN(types, data.type);
        put_object(line, NULL);
        if (nests) {
            put_array(line, type);
            levels[++depth] = tare_reader_of(data.bytes);
        } else {
            put_value(line, type ? type : "unknown", &data);
            put_end(line);
        }
    }
    put_end(line);
    return true;
}
