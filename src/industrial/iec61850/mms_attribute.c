#include "mms_attribute.h"

#include "../../points/value_fit.h"

#define DEFAULT_TEXT_SIZE 64

bool tare_mms_attribute_is_valid(const tare_points *points, const tare_mms_attribute *attribute) {
    uint8_t kind = attribute->kind;
    if (!mms_has_point(attribute)) {
        return kind == TARE_MMS_ENUMERATED ? attribute->point <= INT8_MAX
                                           : kind == TARE_MMS_QUALITY || kind == TARE_MMS_TIME ||
                                                 (kind >= TARE_MMS_LABEL && kind <= TARE_MMS_CHECK);
    }
    if (attribute->point >= tare_points_total(points)) {
        return false;
    }
    return tare_points_definition(points, attribute->point)->type == TARE_TYPE_TEXT
               ? !attribute->type && kind != TARE_MMS_POSITION
               : attribute->type < TARE_TYPE_TEXT;
}

mms_shape tare_mms_shape(const tare_mms_attribute *attribute, const tare_point_definition *point) {
    static const mms_shape of_types[] = {{TARE_MMS_BOOLEAN, 0},  {TARE_MMS_UNSIGNED, 16},
                                         {TARE_MMS_INTEGER, 16}, {TARE_MMS_UNSIGNED, 32},
                                         {TARE_MMS_INTEGER, 32}, {TARE_MMS_FLOAT, 32},
                                         {TARE_MMS_FLOAT, 64}};
    static const mms_shape of_kinds[] = {[TARE_MMS_POSITION] = {TARE_MMS_BITS, 2},
                                         [TARE_MMS_QUALITY] = {TARE_MMS_BITS, -13},
                                         [TARE_MMS_TIME] = {TARE_MMS_UTC_TIME, 0},
                                         [TARE_MMS_POINT_NAME] = {TARE_MMS_UNICODE, -255},
                                         [TARE_MMS_LABEL] = {TARE_MMS_VISIBLE, -255},
                                         [TARE_MMS_ENUMERATED] = {TARE_MMS_INTEGER, 8},
                                         [TARE_MMS_OR_CAT] = {TARE_MMS_INTEGER, 8},
                                         [TARE_MMS_OR_IDENT] = {TARE_MMS_OCTETS, -64},
                                         [TARE_MMS_CTL_NUM] = {TARE_MMS_UNSIGNED, 8},
                                         [TARE_MMS_CTL_TIME] = {TARE_MMS_UTC_TIME, 0},
                                         [TARE_MMS_TEST] = {TARE_MMS_BOOLEAN, 0},
                                         [TARE_MMS_CHECK] = {TARE_MMS_BITS, -2}};
    if (attribute->kind != TARE_MMS_VALUE && attribute->kind != TARE_MMS_SETTING) {
        return of_kinds[attribute->kind];
    }
    if (point->type == TARE_TYPE_TEXT) {
        return (mms_shape){TARE_MMS_UNICODE,
                           (int16_t) - (point->text_size ? point->text_size : DEFAULT_TEXT_SIZE)};
    }
    return of_types[(attribute->type ? attribute->type : point->type) - TARE_TYPE_BOOL];
}

static void write_value(tare_writer *writer, tare_value value) {
    switch (value.type) {
    case TARE_TYPE_BOOL:
        tare_write_be(writer, 0x830100U | (value.as.integer != 0), 3);
        break;
    case TARE_TYPE_F32:
        tare_write_be(writer, 0x870508, 3);
        tare_write_be(writer, (uint32_t)tare_value_bits(value), 4);
        break;
    case TARE_TYPE_F64:
        tare_write_be(writer, 0x87090b, 3);
        tare_write_be64(writer, tare_value_bits(value));
        break;
    case TARE_TYPE_TEXT:
        tare_der_write(writer, MMS_PRIMITIVE + TARE_MMS_UNICODE, value.as.text);
        break;
    default:
        tare_ber_write_integer(writer,
                               value.type == TARE_TYPE_U16 || value.type == TARE_TYPE_U32
                                   ? MMS_PRIMITIVE + TARE_MMS_UNSIGNED
                                   : MMS_PRIMITIVE + TARE_MMS_INTEGER,
                               value.as.integer);
        break;
    }
}

/* 0 is between the positions, 1 off, 2 on and 3 a fault. */
static uint32_t position_of(const tare_sample *sample) {
    tare_value value = sample->value;
    if (value.type == TARE_TYPE_BOOL) {
        return sample->has_value ? 1 + (uint32_t)value.as.integer : 0;
    }
    return tare_value_fit(&value, TARE_TYPE_U16) || value.as.integer > 3
               ? 3
               : (uint32_t)value.as.integer;
}

void tare_mms_write_sample(tare_writer *writer, const tare_mms_attribute *attribute,
                           const tare_sample *sample) {
    tare_value value = sample->value;
    bool beyond = attribute->type && value.type && attribute->type != value.type &&
                  tare_value_fit(&value, attribute->type);
    switch (attribute->kind) {
    case TARE_MMS_POSITION:
        tare_write_be(writer, 0x84020600U | position_of(sample) << 6, 4);
        break;
    case TARE_MMS_QUALITY:
        tare_write_be(writer, 0x840303, 3);
        tare_write_be(writer,
                      beyond ? MMS_INVALID | MMS_OVERFLOW
                      : sample->quality == TARE_QUALITY_BAD || !sample->has_value ? MMS_INVALID
                      : sample->quality == TARE_QUALITY_GOOD                      ? 0
                                                             : MMS_QUESTIONABLE,
                      2);
        break;
    case TARE_MMS_TIME:
        tare_mms_write_time(writer, MMS_PRIMITIVE + TARE_MMS_UTC_TIME, sample->time,
                            mms_time_quality(sample->time));
        break;
    default:
        write_value(writer, value);
        break;
    }
}
