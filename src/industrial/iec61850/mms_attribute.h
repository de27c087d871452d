/* Points as the attributes of IEC 61850. */
#ifndef TARE_MMS_ATTRIBUTE_H
#define TARE_MMS_ATTRIBUTE_H

#include "mms_wire.h"
#include <tare/points.h>

/* The first two bits of a quality are its validity. */
enum {
    MMS_INVALID = 0x4000,
    MMS_QUESTIONABLE = 0xc000,
    MMS_OVERFLOW = 0x2000,
    MMS_TESTED = 0x0010
};

/* A type, with its size in bits or bytes. A negative size is the most that it may vary to. */
typedef struct mms_shape {
    uint8_t type;
    int16_t size;
} mms_shape;

static inline bool mms_has_point(const tare_mms_attribute *attribute) {
    return attribute->kind <= TARE_MMS_POINT_NAME && attribute->point != TARE_MMS_NO_POINT;
}

bool tare_mms_attribute_is_valid(const tare_points *points, const tare_mms_attribute *attribute);

/* `point` is read only for a value or a setting. */
mms_shape tare_mms_shape(const tare_mms_attribute *attribute, const tare_point_definition *point);

/* For the kinds up to a setting. `sample` is the point's. */
void tare_mms_write_sample(tare_writer *writer, const tare_mms_attribute *attribute,
                           const tare_sample *sample);

#endif
