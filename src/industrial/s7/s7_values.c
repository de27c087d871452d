/* Addresses as text, and values in a controller's memory, which is big-endian. */
#include "../../points/value_fit.h"
#include "s7_wire.h"

enum { STRING_HEADER = 2, STRING_LIMIT = 254 };

/* Takes the next letter if it is one of `letters`, and returns its position from 1. */
static size_t read_letter(tare_reader *reader, const char *letters) {
    tare_slice choices = tare_text(letters);
    size_t found = tare_slice_find(choices, reader->rest.size ? reader->rest.data[0] | 0x20 : 0);
    if (found == choices.size) {
        return 0;
    }
    tare_read_u8(reader);
    return found + 1;
}

static bool read_db(tare_reader *reader) {
    bool is_there = tare_slice_equal_caseless(tare_slice_first(reader->rest, 2), TARE_TEXT("db"));
    tare_read_bytes(reader, is_there ? 2 : 0);
    return is_there;
}

tare_status tare_s7_parse_place(tare_slice text, tare_s7_place *place) {
    static const uint8_t areas[] = {
        0, TARE_S7_INPUTS, TARE_S7_INPUTS, TARE_S7_OUTPUTS, TARE_S7_OUTPUTS, TARE_S7_MARKERS};
    static const uint8_t sizes[] = {1, 1, 1, 2, 4};
    tare_reader reader = tare_reader_of(text);
    tare_s7_range *range = &place->range;
    *place = (tare_s7_place){0};
    tare_read_if(&reader, TARE_TEXT("%"));
    if (read_db(&reader)) {
        range->block = (uint16_t)tare_read_decimal(&reader, UINT16_MAX);
        tare_read_expect(&reader, TARE_TEXT("."));
        range->area = read_db(&reader) ? TARE_S7_DATA_BLOCK : 0;
    } else {
        range->area = areas[read_letter(&reader, "ieqam")];
    }
    size_t width = read_letter(&reader, "xbwd");
    tare_reader_fail(&reader, range->area ? TARE_OK : TARE_ERROR_SYNTAX);
    range->size = sizes[width];
    range->is_bit = width <= 1;
    range->start = (uint32_t)tare_read_decimal(&reader, TARE_S7_AREA_LIMIT - range->size);
    if (range->is_bit) {
        tare_read_expect(&reader, TARE_TEXT("."));
        range->bit = (uint8_t)tare_read_decimal(&reader, 7);
    }
    place->type = range->is_bit ? TARE_TYPE_BOOL : range->size == 4 ? TARE_TYPE_U32 : TARE_TYPE_U16;
    tare_status status = tare_reader_finish(&reader);
    return status == TARE_ERROR_TRUNCATED ? TARE_ERROR_SYNTAX : status;
}

bool tare_s7_range_is_valid(const tare_s7_range *range) {
    return range->area >= TARE_S7_INPUTS && range->area <= TARE_S7_DATA_BLOCK && range->size &&
           range->start <= (uint32_t)TARE_S7_AREA_LIMIT - range->size &&
           (!range->is_bit || (range->size == 1 && range->bit < 8));
}

static bool is_scaled(const tare_s7_place *place) {
    return place->scale != 0 || place->offset != 0;
}

bool tare_s7_place_is_valid(const tare_s7_place *place) {
    size_t size = place->range.size;
    if (!tare_s7_range_is_valid(&place->range) ||
        place->range.is_bit != (place->type == TARE_TYPE_BOOL)) {
        return false;
    }
    switch (place->type) {
    case TARE_TYPE_BOOL:
        return !is_scaled(place);
    case TARE_TYPE_U16:
    case TARE_TYPE_I16:
        return size <= 2;
    case TARE_TYPE_U32:
    case TARE_TYPE_I32:
    case TARE_TYPE_F32:
        return size == 4;
    case TARE_TYPE_F64:
        return size == 8;
    default:
        return place->type == TARE_TYPE_TEXT && !is_scaled(place) && size > STRING_HEADER &&
               size <= STRING_HEADER + STRING_LIMIT;
    }
}

static double scale_of(const tare_s7_place *place) {
    return place->scale != 0 ? place->scale : 1;
}

tare_status tare_s7_decode(const tare_s7_place *place, const uint8_t *data, tare_value *value) {
    size_t size = place->range.size;
    if (place->type == TARE_TYPE_TEXT) {
        *value = tare_value_text(tare_slice_of(data + STRING_HEADER, data[1]));
        return data[1] <= data[0] && data[1] <= size - STRING_HEADER ? TARE_OK : TARE_ERROR_RANGE;
    }
    uint64_t bits = size == 1 && place->type == TARE_TYPE_I16 && data[0] >> 7 ? 0xff : 0;
    for (size_t i = 0; i < size; i++) {
        bits = bits << 8 | data[i];
    }
    *value = tare_value_of_bits(place->range.is_bit ? bits != 0 : bits, place->type);
    if (is_scaled(place)) {
        *value = tare_value_f64(tare_value_number(*value) * scale_of(place) + place->offset);
    }
    return TARE_OK;
}

static tare_status encode_text(tare_slice text, uint8_t *data, tare_s7_range *written) {
    if (text.size + STRING_HEADER > written->size) {
        return TARE_ERROR_LIMIT;
    }
    tare_writer writer = tare_writer_of(data, written->size);
    tare_write_prefixed(&writer, text, 1);
    written->start++;
    written->size = (uint16_t)writer.size;
    return TARE_OK;
}

tare_status tare_s7_encode(const tare_s7_place *place, tare_value value, uint8_t *data,
                           tare_s7_range *written) {
    size_t size = place->range.size;
    *written = place->range;
    if (is_scaled(place) && value.type != TARE_TYPE_TEXT) {
        value = tare_value_f64((tare_value_number(value) - place->offset) / scale_of(place));
        value = place->type < TARE_TYPE_F32 ? tare_value_round(value) : value;
    }
    tare_status status = tare_value_convert(&value, place->type);
    if (status != TARE_OK || place->type == TARE_TYPE_TEXT) {
        return status == TARE_OK ? encode_text(value.as.text, data, written) : status;
    }
    uint64_t bits = tare_value_bits(value);
    if (size == 1 && bits + (place->type == TARE_TYPE_I16 ? 128 : 0) > UINT8_MAX) {
        return TARE_ERROR_RANGE;
    }
    for (; size--; bits >>= 8) {
        data[size] = (uint8_t)bits;
    }
    return TARE_OK;
}
