/* The attributes of nodes (OPC 10000-3 section 5), and the Read service. */
#include "opcua_serving.h"

enum { ARGUMENT_ENCODING = 298, RANGE_ENCODING = 886, EU_INFORMATION_ENCODING = 889 };
enum { RANK_ANY = -2, RANK_SCALAR = -1, RANK_ARRAY = 1 };

enum {
    NODE_ID = 1,
    NODE_CLASS,
    BROWSE_NAME,
    DISPLAY_NAME,
    DESCRIPTION,
    WRITE_MASK,
    USER_WRITE_MASK,
    ABSTRACT,
    SYMMETRIC,
    EVENT_NOTIFIER = 12,
    VALUE_TYPE = 14,
    VALUE_RANK,
    ARRAY_DIMENSIONS,
    ACCESS_LEVEL,
    USER_ACCESS_LEVEL,
    LEAST_SAMPLING,
    HISTORIZING,
    EXECUTABLE,
    USER_EXECUTABLE,
    ATTRIBUTE_END
};

#define EVERY 0xff
#define TYPES (OBJECT_TYPE | VARIABLE_TYPE | REFERENCE_TYPE | DATA_TYPE)
#define VALUED (TARE_OPCUA_VARIABLE | VARIABLE_TYPE)

/* Which classes have each attribute, and its type. */
static const struct {
    uint8_t classes, type;
} attributes[ATTRIBUTE_END] = {[NODE_ID] = {EVERY, TARE_OPCUA_NODE_ID},
                               [NODE_CLASS] = {EVERY, TARE_OPCUA_INT32},
                               [BROWSE_NAME] = {EVERY, TARE_OPCUA_QUALIFIED_NAME},
                               [DISPLAY_NAME] = {EVERY, TARE_OPCUA_LOCALIZED_TEXT},
                               [DESCRIPTION] = {EVERY, TARE_OPCUA_LOCALIZED_TEXT},
                               [WRITE_MASK] = {EVERY, TARE_OPCUA_UINT32},
                               [USER_WRITE_MASK] = {EVERY, TARE_OPCUA_UINT32},
                               [ABSTRACT] = {TYPES, TARE_OPCUA_BOOLEAN},
                               [SYMMETRIC] = {REFERENCE_TYPE, TARE_OPCUA_BOOLEAN},
                               [EVENT_NOTIFIER] = {TARE_OPCUA_OBJECT, TARE_OPCUA_BYTE},
                               [ATTRIBUTE_VALUE] = {TARE_OPCUA_VARIABLE, 0},
                               [VALUE_TYPE] = {VALUED, TARE_OPCUA_NODE_ID},
                               [VALUE_RANK] = {VALUED, TARE_OPCUA_INT32},
                               [ARRAY_DIMENSIONS] = {VALUED, TARE_OPCUA_UINT32 | VARIANT_ARRAY},
                               [ACCESS_LEVEL] = {TARE_OPCUA_VARIABLE, TARE_OPCUA_BYTE},
                               [USER_ACCESS_LEVEL] = {TARE_OPCUA_VARIABLE, TARE_OPCUA_BYTE},
                               [LEAST_SAMPLING] = {TARE_OPCUA_VARIABLE, TARE_OPCUA_DOUBLE},
                               [HISTORIZING] = {TARE_OPCUA_VARIABLE, TARE_OPCUA_BOOLEAN},
                               [EXECUTABLE] = {TARE_OPCUA_METHOD, TARE_OPCUA_BOOLEAN},
                               [USER_EXECUTABLE] = {TARE_OPCUA_METHOD, TARE_OPCUA_BOOLEAN}};

/* "2" or "2:5". More dimensions are well formed, but no value here has them. */
static tare_opcua_status parse_range(tare_slice text, opcua_target *target) {
    tare_reader reader = tare_reader_of(text);
    size_t dimensions = 0;
    for (; text.size && (!dimensions || tare_read_if(&reader, TARE_TEXT(","))); dimensions++) {
        uint32_t last = target->first = (uint32_t)tare_read_decimal(&reader, UINT32_MAX - 1);
        if (tare_read_if(&reader, TARE_TEXT(":")) &&
            (last = (uint32_t)tare_read_decimal(&reader, UINT32_MAX - 1)) <= target->first) {
            return BAD(INDEX_RANGE_INVALID);
        }
        target->count = last - target->first + 1;
    }
    return tare_reader_finish(&reader) != TARE_OK ? BAD(INDEX_RANGE_INVALID)
           : dimensions > 1                       ? BAD(INDEX_RANGE_NO_DATA)
                                                  : GOOD;
}

tare_opcua_status tare_opcua_read_target(const tare_opcua_server *server, tare_reader *reader,
                                         opcua_target *target) {
    *target = (opcua_target){.node = tare_opcua_read_node(server, reader)};
    uint32_t attribute = opcua_read_u32(reader);
    tare_slice range = tare_opcua_read_string(reader);
    tare_read_bytes(reader, 2);
    tare_slice encoding = tare_opcua_read_string(reader);
    target->attribute = (uint8_t)attribute;
    if (!target->node) {
        return BAD(NODE_ID_UNKNOWN);
    }
    if (attribute >= ATTRIBUTE_END ||
        !(attributes[attribute].classes &
          (FAMILY(target->node) == POINT ? TARE_OPCUA_VARIABLE
                                         : tare_opcua_describe(server, target->node).node_class))) {
        return BAD(ATTRIBUTE_ID_INVALID);
    }
    if (encoding.size && attribute != ATTRIBUTE_VALUE) {
        return BAD(DATA_ENCODING_INVALID);
    }
    if (encoding.size && !tare_slice_equal(encoding, TARE_TEXT("Default Binary"))) {
        return BAD(DATA_ENCODING_UNSUPPORTED);
    }
    return range.size ? parse_range(range, target) : GOOD;
}

tare_opcua_status tare_opcua_write_sample(const tare_sample *sample, tare_writer *out) {
    const tare_value *value = &sample->value;
    if (sample->quality == TARE_QUALITY_BAD || !sample->has_value) {
        return sample->quality == TARE_QUALITY_BAD ? TARE_OPCUA_BAD : BAD(WAITING_FOR_INITIAL_DATA);
    }
    if (value->type == TARE_TYPE_TEXT) {
        tare_slice text = value->as.text.size ? value->as.text : TARE_TEXT("");
        tare_opcua_write_scalar(out, TARE_OPCUA_STRING, &text);
    } else if (value->type >= TARE_TYPE_F32) {
        tare_opcua_write_scalar(out, opcua_type_of(value->type), &value->as);
    } else {
        size_t width = tare_opcua_width(opcua_type_of(value->type));
        tare_write_u8(out, opcua_type_of(value->type));
        tare_write_le(out, (uint32_t)value->as.integer & UINT32_MAX >> (32 - 8 * width), width);
    }
    return sample->quality == TARE_QUALITY_GOOD ? GOOD : TARE_OPCUA_UNCERTAIN;
}

/* The common code of UNECE Recommendation 20 as a number (OPC 10000-8 section 5.6.3), or -1. */
static uint32_t unit_id(tare_slice unit) {
    tare_slice list = TARE_TEXT("m=MTR mm=MMT s=SEC kg=KGM K=KEL \xc2\xb0"
                                "C=CEL degC=CEL %=P1 "
                                "V=VLT A=AMP W=WTT kW=KWT kWh=KWH Hz=HTZ Pa=PAL bar=BAR l=LTR");
    while (list.size) {
        tare_reader code = tare_reader_of(tare_slice_split(&list, ' '));
        if (tare_slice_equal(tare_slice_split(&code.rest, '='), unit)) {
            return tare_read_be(&code, code.rest.size);
        }
    }
    return UINT32_MAX;
}

static void write_point_property(const tare_point_definition *point, bool is_unit,
                                 tare_writer *out) {
    tare_write_u8(out, TARE_OPCUA_EXTENSION_OBJECT);
    size_t mark = tare_opcua_open_object(out, is_unit ? EU_INFORMATION_ENCODING : RANGE_ENCODING);
    if (is_unit) {
        tare_opcua_write_text(out, "http://www.opcfoundation.org/UA/units/un/cefact");
        opcua_write_u32(out, unit_id(tare_text(point->unit)));
        tare_opcua_write_localized(out, tare_text(point->unit));
        tare_opcua_write_localized(out, tare_text(point->unit));
    } else {
        tare_opcua_write_double(out, point->minimum);
        tare_opcua_write_double(out, point->maximum);
    }
    tare_opcua_close_object(out, mark);
}

static uint32_t rank_of(uint32_t type, bool is_array) {
    return (uint32_t)(is_array ? RANK_ARRAY : type == TARE_OPCUA_VARIANT ? RANK_ANY : RANK_SCALAR);
}

/* One dimension of any length, or none. */
static void write_dimensions(tare_writer *out, bool is_array) {
    tare_write_bytes(out, is_array ? TARE_TEXT("\1\0\0\0\0\0\0\0") : TARE_TEXT("\0\0\0\0"));
}

static void write_arguments(const tare_opcua_argument *list, tare_writer *out) {
    tare_write_u8(out, TARE_OPCUA_EXTENSION_OBJECT | VARIANT_ARRAY);
    opcua_write_u32(out, tare_opcua_argument_count(list));
    for (; list->name; list++) {
        size_t mark = tare_opcua_open_object(out, ARGUMENT_ENCODING);
        tare_opcua_write_text(out, list->name);
        tare_opcua_write_standard_id(out, list->type);
        opcua_write_u32(out, rank_of(list->type, list->is_array));
        write_dimensions(out, list->is_array);
        tare_write_u8(out, 0);
        tare_opcua_close_object(out, mark);
    }
}

static tare_opcua_status write_own_value(const tare_opcua_config *config, uint32_t index,
                                         tare_writer *out, int64_t *time) {
    const tare_opcua_node *own = &config->nodes[index];
    if (own->handler) {
        tare_opcua_event event = {.type = TARE_OPCUA_READ, .node = own, .output = out};
        tare_opcua_status status = own->handler(&event, config->user);
        *time = event.time;
        return status;
    }
    if (own->count) {
        tare_opcua_write_array(out, own->type, own->value, own->count);
    } else {
        tare_opcua_write_scalar(out, own->type, own->value);
    }
    return GOOD;
}

static tare_opcua_status write_value(tare_opcua_server *server, opcua_node node, tare_writer *out,
                                     int64_t *time) {
    const tare_opcua_config *config = &server->config;
    tare_sample sample;
    switch (FAMILY(node)) {
    case POINT:
        tare_points_get(config->points, INDEX(node), &sample);
        *time = sample.time;
        return tare_opcua_write_sample(&sample, out);
    case OWN:
        return write_own_value(config, INDEX(node), out, time);
    case STANDARD:
        tare_opcua_standard_value(server, node, out);
        break;
    case OWN_INPUTS:
        write_arguments(config->nodes[INDEX(node)].inputs, out);
        break;
    case OWN_OUTPUTS:
        write_arguments(config->nodes[INDEX(node)].outputs, out);
        break;
    default:
        write_point_property(tare_points_definition(config->points, INDEX(node)),
                             FAMILY(node) == POINT_UNIT, out);
    }
    return GOOD;
}

static uint32_t number_of(const opcua_target *target, const opcua_description *about,
                          bool may_write) {
    switch (target->attribute) {
    case NODE_CLASS:
        return about->node_class;
    case ABSTRACT:
        return (about->flags & IS_ABSTRACT) != 0;
    case SYMMETRIC:
        return target->node == ID_REFERENCES || target->node == ID_REFERENCES + 1;
    case VALUE_RANK:
        return rank_of(about->data_type, about->flags & IS_ARRAY);
    case ACCESS_LEVEL:
    case USER_ACCESS_LEVEL:
        return about->flags & IS_WRITABLE && (may_write || target->attribute == ACCESS_LEVEL) ? 3
                                                                                              : 1;
    case EXECUTABLE:
        return true;
    case USER_EXECUTABLE:
        return may_write;
    default:
        return 0;
    }
}

static void write_other(const tare_opcua_server *server, const opcua_target *target, bool may_write,
                        tare_writer *out) {
    opcua_description about = tare_opcua_describe(server, target->node);
    uint8_t type = attributes[target->attribute].type;
    tare_write_u8(out, type);
    switch (target->attribute) {
    case NODE_ID:
    case VALUE_TYPE:
        tare_opcua_write_node(server, out,
                              target->attribute == NODE_ID ? target->node : about.data_type);
        break;
    case BROWSE_NAME:
        tare_write_le(out, about.name_space, 2);
        tare_opcua_write_string(out, about.name);
        break;
    case DISPLAY_NAME:
        tare_opcua_write_localized(out, about.name);
        break;
    case DESCRIPTION:
        tare_opcua_write_localized(
            out, tare_text(FAMILY(target->node) == OWN
                               ? server->config.nodes[INDEX(target->node)].description
                               : NULL));
        break;
    case ARRAY_DIMENSIONS:
        write_dimensions(out, about.flags & IS_ARRAY);
        break;
    case LEAST_SAMPLING:
        tare_opcua_write_double(out, FAMILY(target->node) == POINT ? 0 : SAMPLING_STEP_MS);
        break;
    default:
        tare_write_le(out, number_of(target, &about, may_write), tare_opcua_width(type));
    }
}

/* Cuts the variant at `mark` down to part of its array or its string. */
static tare_opcua_status apply_range(const opcua_target *target, tare_writer *out, size_t mark) {
    tare_reader whole = tare_reader_of(tare_slice_after(tare_written(out), mark));
    tare_opcua_variant value = tare_opcua_read_variant(&whole);
    int type = value.type;
    if (!value.is_array) {
        bool is_text = type == TARE_OPCUA_STRING || type == TARE_OPCUA_BYTE_STRING;
        value.count = is_text ? tare_opcua_read_count(&value.elements) : 0;
        type = TARE_OPCUA_BYTE;
    }
    if (target->first >= value.count || value.encoded.data[0] & VARIANT_DIMENSIONS) {
        return BAD(INDEX_RANGE_NO_DATA);
    }
    uint32_t count = value.count - target->first;
    count = target->count < count ? target->count : count;
    tare_opcua_skip(&value.elements, type, target->first);
    tare_slice part = value.elements.rest;
    tare_opcua_skip(&value.elements, type, count);
    out->size = mark + 1;
    opcua_write_u32(out, count);
    tare_write_bytes(out, tare_slice_first(part, part.size - value.elements.rest.size));
    return GOOD;
}

tare_opcua_status tare_opcua_write_attribute(tare_opcua_server *server, bool may_write,
                                             const opcua_target *target, tare_writer *out,
                                             int64_t *time) {
    tare_writer before = *out;
    tare_opcua_status status = GOOD;
    *time = 0;
    if (target->attribute == ATTRIBUTE_VALUE) {
        status = write_value(server, target->node, out, time);
    } else {
        write_other(server, target, may_write, out);
    }
    if (target->count && !opcua_is_bad(status) && out->status == TARE_OK) {
        tare_opcua_status cut = apply_range(target, out, before.size);
        status = cut != GOOD ? cut : status;
    }
    if (opcua_is_bad(status)) {
        *out = before;
    }
    return status;
}

void tare_opcua_end_data_value(tare_writer *out, size_t mark, tare_opcua_status status,
                               int64_t source_time, int64_t server_time) {
    unsigned mask = out->size > mark + 1 ? HAS_VALUE : 0;
    if (status != GOOD) {
        mask |= HAS_STATUS;
        opcua_write_u32(out, status);
    }
    if (source_time) {
        mask |= HAS_SOURCE_TIME;
        tare_write_le64(out, (uint64_t)tare_opcua_time(source_time));
    }
    if (server_time) {
        mask |= HAS_SERVER_TIME;
        tare_write_le64(out, (uint64_t)tare_opcua_time(server_time));
    }
    if (out->status == TARE_OK) {
        out->data[mark] = (uint8_t)mask;
    }
}

tare_opcua_status tare_opcua_read_service(opcua_request *request) {
    tare_opcua_server *server = request->server;
    tare_writer *out = &request->out;
    double age = tare_opcua_read_double(&request->in);
    uint32_t stamps = opcua_read_u32(&request->in);
    uint32_t count;
    int64_t now = tare_opcua_now(server);
    tare_opcua_status status = age < 0 ? BAD(MAX_AGE_INVALID)
                               : stamps > STAMP_NEITHER
                                   ? BAD(TIMESTAMPS_TO_RETURN_INVALID)
                                   : tare_opcua_begin_operations(request, "", 3, &count);
    while (status == GOOD && count-- && request->in.status == TARE_OK && out->status == TARE_OK) {
        opcua_target target;
        int64_t time = 0;
        size_t mark = out->size;
        tare_write_u8(out, 0);
        tare_opcua_status result = tare_opcua_read_target(server, &request->in, &target);
        if (result == GOOD) {
            result = tare_opcua_write_attribute(server, opcua_may_write(request->session), &target,
                                                out, &time);
            time = opcua_source_time(&target, time, now);
        }
        tare_opcua_end_data_value(out, mark, result, opcua_stamps_source(stamps) ? time : 0,
                                  opcua_stamps_server(stamps) ? now : 0);
    }
    return status;
}
