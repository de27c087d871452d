/* The objects and their properties. */
#include "bacnet_device.h"

#include "../../core/search.h"
#include "../../points/value_fit.h"

enum {
    APDU_TIMEOUT = 11,
    SOFTWARE_VERSION = 12,
    INCREMENT = 22,
    ADDRESS_BINDING = 30,
    EVENT_STATE = 36,
    FIRMWARE_REVISION = 44,
    APDU_LENGTH = 62,
    MODEL = 70,
    APDU_RETRIES = 73,
    IDENTIFIER = 75,
    OBJECT_LIST = 76,
    NAME = 77,
    TYPE = 79,
    OUT_OF_SERVICE = 81,
    POLARITY = 84,
    PRIORITY_ARRAY = 87,
    TYPES_SUPPORTED = 96,
    SERVICES_SUPPORTED = 97,
    PROTOCOL_VERSION = 98,
    RELIABILITY = 103,
    RELINQUISH_DEFAULT = 104,
    SEGMENTATION = 107,
    SYSTEM_STATUS = 112,
    UNITS = 117,
    VENDOR = 120,
    VENDOR_NAME = 121,
    PROTOCOL_REVISION = 139,
    SUBSCRIPTIONS = 152,
    DATABASE_REVISION = 155,
    PROPERTY_LIST = 371
};

enum { OVER_RANGE = 2, UNRELIABLE = 7, COMMUNICATION_FAILURE = 12 };

/* Every object has these, and its property list leaves them out. */
#define COMMON_PROPERTIES 4

uint32_t tare_bacnet_identify(const tare_bacnet_device *device, uint32_t object) {
    const tare_bacnet_config *config = &device->config;
    return object < config->count
               ? bacnet_identifier(config->objects[object].type, config->objects[object].instance)
               : bacnet_identifier(BACNET_DEVICE_TYPE, config->instance);
}

uint32_t tare_bacnet_find(const tare_bacnet_device *device, uint32_t identifier) {
    if (identifier == bacnet_identifier(BACNET_DEVICE_TYPE, TARE_BACNET_INSTANCE_LIMIT + 1)) {
        return device->config.count;
    }
    uint32_t at;
    TARE_SEARCH(at, device->config.count, tare_bacnet_identify(device, at) < identifier);
    return tare_bacnet_identify(device, at) == identifier ? at : UINT32_MAX;
}

const char *tare_bacnet_name(const tare_bacnet_device *device, uint32_t object) {
    const tare_bacnet_config *config = &device->config;
    return object < config->count
               ? tare_points_definition(config->points, config->objects[object].point)->name
               : config->name;
}

static bacnet_reading reading_of(const tare_bacnet_object *object, tare_value value) {
    bacnet_reading reading = {tare_value_number(value) != 0, 0};
    if (bacnet_is_analog(object)) {
        reading.reliability = tare_value_fit(&value, TARE_TYPE_F32) ? OVER_RANGE : 0;
        reading.word = (uint32_t)tare_value_bits(value);
    }
    return reading;
}

tare_value tare_bacnet_fallback(const tare_bacnet_device *device, uint32_t object,
                                const bacnet_priorities *commands) {
    int type =
        tare_points_definition(device->config.points, device->config.objects[object].point)->type;
    return tare_value_of_bits(commands->fallback, type == TARE_TYPE_I16 ? TARE_TYPE_I32 : type);
}

bacnet_reading tare_bacnet_reading(const tare_bacnet_device *device, uint32_t object) {
    tare_sample sample;
    tare_points_get(device->config.points, device->config.objects[object].point, &sample);
    bacnet_reading reading = reading_of(&device->config.objects[object], sample.value);
    if (sample.quality != TARE_QUALITY_GOOD || !sample.has_value) {
        reading.reliability =
            sample.quality == TARE_QUALITY_BAD ? COMMUNICATION_FAILURE : UNRELIABLE;
    }
    return reading;
}

bacnet_priorities *tare_bacnet_priorities(const tare_bacnet_device *device, uint32_t object) {
    const tare_bacnet_object *mapped = &device->config.objects[object];
    return bacnet_is_input(mapped)
               ? NULL
               : &device->priorities[object - device->analog_inputs -
                                     (bacnet_is_analog(mapped) ? 0 : device->binary_inputs)];
}

uint32_t tare_bacnet_property_at(const tare_bacnet_device *device, uint32_t object, size_t rank) {
    static const uint16_t common[COMMON_PROPERTIES] = {IDENTIFIER, NAME, TYPE, PROPERTY_LIST};
    static const uint8_t of_device[] = {SYSTEM_STATUS,
                                        VENDOR_NAME,
                                        VENDOR,
                                        MODEL,
                                        FIRMWARE_REVISION,
                                        SOFTWARE_VERSION,
                                        PROTOCOL_VERSION,
                                        PROTOCOL_REVISION,
                                        SERVICES_SUPPORTED,
                                        TYPES_SUPPORTED,
                                        OBJECT_LIST,
                                        APDU_LENGTH,
                                        SEGMENTATION,
                                        APDU_TIMEOUT,
                                        APDU_RETRIES,
                                        ADDRESS_BINDING,
                                        DATABASE_REVISION,
                                        SUBSCRIPTIONS,
                                        0};
    static const uint8_t of_point[] = {BACNET_PRESENT_VALUE, BACNET_STATUS_FLAGS, EVENT_STATE,
                                       OUT_OF_SERVICE, RELIABILITY};
    static const uint8_t of_type[][5] = {{UNITS, INCREMENT},
                                         {UNITS, INCREMENT, PRIORITY_ARRAY, RELINQUISH_DEFAULT},
                                         {UNITS, INCREMENT, PRIORITY_ARRAY, RELINQUISH_DEFAULT},
                                         {POLARITY},
                                         {POLARITY, PRIORITY_ARRAY, RELINQUISH_DEFAULT},
                                         {PRIORITY_ARRAY, RELINQUISH_DEFAULT}};
    if (rank < COMMON_PROPERTIES) {
        return common[rank];
    }
    rank -= COMMON_PROPERTIES;
    return object == device->config.count ? of_device[rank]
           : rank < sizeof of_point
               ? of_point[rank]
               : of_type[device->config.objects[object].type][rank - sizeof of_point];
}

static void write_value(tare_writer *writer, const tare_bacnet_object *object, uint32_t word) {
    bacnet_is_analog(object) ? tare_bacnet_write_word(writer, BACNET_REAL, word)
                             : tare_bacnet_write_number(writer, BACNET_ENUMERATED, word);
}

/* The first byte counts the bits that the last one leaves unused. */
static void write_bits(tare_writer *writer, tare_slice bits) {
    tare_bacnet_write_head(writer, BACNET_BITS, bits.size);
    tare_write_bytes(writer, bits);
}

void tare_bacnet_write_reading(tare_writer *writer, const tare_bacnet_object *object,
                               bacnet_reading reading, uint32_t property) {
    const uint8_t flags[] = {4, reading.reliability ? 0x40 : 0};
    property == BACNET_PRESENT_VALUE ? write_value(writer, object, reading.word)
                                     : write_bits(writer, tare_slice_of(flags, sizeof flags));
}

static void write_of_point(const tare_bacnet_device *device, tare_writer *writer, uint32_t object,
                           uint32_t property) {
    const tare_bacnet_object *mapped = &device->config.objects[object];
    const bacnet_priorities *commands = tare_bacnet_priorities(device, object);
    bacnet_reading reading = tare_bacnet_reading(device, object);
    switch (property) {
    case BACNET_PRESENT_VALUE:
    case BACNET_STATUS_FLAGS:
        tare_bacnet_write_reading(writer, mapped, reading, property);
        break;
    case OUT_OF_SERVICE:
        tare_write_u8(writer, BACNET_BOOLEAN);
        break;
    case INCREMENT:
        write_value(writer, mapped, (uint32_t)tare_value_bits(tare_value_f32(mapped->increment)));
        break;
    case RELINQUISH_DEFAULT:
        if (commands && commands->used && commands->has_fallback) {
            reading = reading_of(mapped, tare_bacnet_fallback(device, object, commands));
        }
        write_value(writer, mapped, reading.word);
        break;
    default:
        tare_bacnet_write_number(writer, BACNET_ENUMERATED,
                                 property == UNITS         ? mapped->units
                                 : property == RELIABILITY ? reading.reliability
                                                           : 0);
    }
}

static void write_of_device(const tare_bacnet_device *device, tare_writer *writer,
                            uint32_t property) {
    static const uint16_t numbers[][3] = {{SYSTEM_STATUS, BACNET_ENUMERATED, 0},
                                          {SEGMENTATION, BACNET_ENUMERATED, 3},
                                          {PROTOCOL_VERSION, BACNET_UNSIGNED, 1},
                                          {PROTOCOL_REVISION, BACNET_UNSIGNED, 14},
                                          {APDU_LENGTH, BACNET_UNSIGNED, BACNET_APDU_LIMIT},
                                          {APDU_TIMEOUT, BACNET_UNSIGNED, BACNET_TIMEOUT_MS},
                                          {APDU_RETRIES, BACNET_UNSIGNED, BACNET_RETRIES}};
    const tare_bacnet_config *config = &device->config;
    switch (property) {
    case VENDOR:
        tare_bacnet_write_number(writer, BACNET_UNSIGNED, config->vendor);
        break;
    case DATABASE_REVISION:
        tare_bacnet_write_number(writer, BACNET_UNSIGNED, device->revision);
        break;
    case VENDOR_NAME:
        tare_bacnet_write_text(writer, config->vendor_name);
        break;
    case MODEL:
        tare_bacnet_write_text(writer, config->model);
        break;
    case FIRMWARE_REVISION:
    case SOFTWARE_VERSION:
        tare_bacnet_write_text(writer, config->version);
        break;
    /* Bits 5, 12, 14, 15, 33 and 34 of 41. */
    case SERVICES_SUPPORTED:
        write_bits(writer, TARE_TEXT("\7\x04\x0b\0\0\x60\0"));
        break;
    /* Bits 0 to 5 and 8 of 55. */
    case TYPES_SUPPORTED:
        write_bits(writer, TARE_TEXT("\1\xfc\x80\0\0\0\0\0"));
        break;
    case SUBSCRIPTIONS:
        tare_bacnet_write_subscriptions(device, writer);
        break;
    default:
        for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
            if (numbers[i][0] == property) {
                tare_bacnet_write_number(writer, numbers[i][1], numbers[i][2]);
            }
        }
    }
}

/* `place` counts from zero. */
static void write_element(const tare_bacnet_device *device, tare_writer *writer, uint32_t object,
                          uint32_t property, uint32_t place) {
    const bacnet_priorities *commands =
        property == PRIORITY_ARRAY ? tare_bacnet_priorities(device, object) : NULL;
    if (property == OBJECT_LIST) {
        tare_bacnet_write_word(writer, BACNET_IDENTIFIER,
                               tare_bacnet_identify(device, place ? place - 1 : object));
    } else if (!commands) {
        tare_bacnet_write_number(
            writer, BACNET_ENUMERATED,
            tare_bacnet_property_at(device, object, COMMON_PROPERTIES + place));
    } else if (commands->used >> place & 1) {
        write_value(writer, &device->config.objects[object], commands->words[place]);
    } else {
        tare_write_u8(writer, BACNET_NULL);
    }
}

unsigned tare_bacnet_write_property(const tare_bacnet_device *device, tare_writer *writer,
                                    uint32_t object, uint32_t property, uint32_t index) {
    bool known = false;
    uint32_t count = 0;
    if (object == UINT32_MAX) {
        return BACNET_UNKNOWN_OBJECT;
    }
    for (uint32_t each; (each = tare_bacnet_property_at(device, object, count)); count++) {
        known = known || each == property;
    }
    uint32_t size = property == OBJECT_LIST      ? device->config.count + 1
                    : property == PRIORITY_ARRAY ? 16
                    : property == PROPERTY_LIST  ? count - COMMON_PROPERTIES
                                                 : 0;
    if (!known || (index != BACNET_WHOLE && (!size || index > size))) {
        return !known ? BACNET_UNKNOWN_PROPERTY : size ? BACNET_INVALID_INDEX : BACNET_NO_ARRAY;
    }
    if (index == 0) {
        tare_bacnet_write_number(writer, BACNET_UNSIGNED, size);
    } else if (size) {
        uint32_t end = index == BACNET_WHOLE ? size : index;
        for (uint32_t place = index == BACNET_WHOLE ? 0 : index - 1;
             place < end && writer->status == TARE_OK; place++) {
            write_element(device, writer, object, property, place);
        }
    } else if (property == IDENTIFIER) {
        tare_bacnet_write_word(writer, BACNET_IDENTIFIER, tare_bacnet_identify(device, object));
    } else if (property == TYPE) {
        tare_bacnet_write_number(writer, BACNET_ENUMERATED,
                                 tare_bacnet_identify(device, object) >> 22);
    } else if (property == NAME) {
        tare_bacnet_write_text(writer, tare_bacnet_name(device, object));
    } else {
        object < device->config.count ? write_of_point(device, writer, object, property)
                                      : write_of_device(device, writer, property);
    }
    return 0;
}
