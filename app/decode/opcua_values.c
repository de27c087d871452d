#include "opcua_values.h"

#include <stdlib.h>
#include <tare/encoding.h>
#include <tare/number.h>

#define MICROSECONDS_FROM_1601 11644473600000000

enum { ID_NUMBER = 2, ID_STRING, ID_GUID, ID_OPAQUE, HAS_SERVER = 0x40, HAS_URI = 0x80 };

typedef union element {
    bool truth;
    int8_t i8;
    uint8_t u8;
    int16_t i16;
    uint16_t u16;
    int32_t i32;
    uint32_t u32;
    int64_t i64;
    uint64_t u64;
    float f32;
    double f64;
    tare_slice bytes;
} element;

typedef struct node_id {
    unsigned kind;
    uint32_t space, number, server;
    tare_slice bytes, uri;
} node_id;

static const char *const opcua_types[] = {
    "Null",          "Boolean",       "SByte",           "Byte",           "Int16",
    "UInt16",        "Int32",         "UInt32",          "Int64",          "UInt64",
    "Float",         "Double",        "String",          "DateTime",       "Guid",
    "ByteString",    "XmlElement",    "NodeId",          "ExpandedNodeId", "StatusCode",
    "QualifiedName", "LocalizedText", "ExtensionObject", "DataValue",      "Variant",
    "DiagnosticInfo"};

static tare_slice read_slice(tare_reader *body, int type) {
    tare_slice bytes;
    tare_opcua_read(body, type, &bytes);
    return bytes;
}

/* The library has checked the encoding. */
static node_id node_id_of(tare_slice encoded) {
    tare_reader parts = tare_reader_of(encoded);
    unsigned mask = tare_read_u8(&parts);
    node_id id = {.kind = mask & 0x3f};
    id.space = id.kind ? tare_read_le(&parts, id.kind == 1 ? 1 : 2) : 0;
    if (id.kind <= ID_NUMBER) {
        id.number = tare_read_le(&parts, 1U << id.kind);
    } else {
        id.bytes = read_slice(&parts, id.kind == ID_GUID ? TARE_OPCUA_GUID : TARE_OPCUA_STRING);
    }
    if (mask & HAS_URI) {
        id.uri = read_slice(&parts, TARE_OPCUA_STRING);
    }
    id.server = mask & HAS_SERVER ? tare_read_le(&parts, 4) : 0;
    return id;
}

uint32_t read_standard_id(tare_reader *body) {
    node_id id = node_id_of(read_slice(body, TARE_OPCUA_NODE_ID));
    return body->status == TARE_OK && id.kind <= ID_NUMBER && !id.space ? id.number : UINT32_MAX;
}

static void write_guid(tare_writer *text, tare_slice guid) {
    static const uint8_t order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t i = 0; i < guid.size; i++) {
        tare_write_text(text, i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "");
        tare_hex_encode(text, tare_slice_of(guid.data + order[i], 1));
    }
}

static void write_labelled(tare_writer *text, const char *before, uint32_t number,
                           const char *after) {
    tare_write_text(text, before);
    tare_write_signed(text, number);
    tare_write_text(text, after);
}

/* OPC 10000-6 section 5.3.1.10. */
static void write_node_id(tare_writer *text, node_id id) {
    if (id.server) {
        write_labelled(text, "svr=", id.server, ";");
    }
    if (id.uri.size) {
        tare_write_text(text, "nsu=");
        tare_write_bytes(text, id.uri);
        tare_write_text(text, ";");
    } else if (id.space) {
        write_labelled(text, "ns=", id.space, ";");
    }
    if (id.kind <= ID_NUMBER) {
        write_labelled(text, "i=", id.number, "");
    } else if (id.kind == ID_GUID) {
        tare_write_text(text, "g=");
        write_guid(text, id.bytes);
    } else {
        tare_write_text(text, id.kind == ID_STRING ? "s=" : "b=");
        (id.kind == ID_STRING ? tare_write_bytes : tare_base64_encode)(text, id.bytes);
    }
}

/* The types whose text is made from several parts. */
static void put_composed(decoding *line, const char *key, int type, tare_slice encoded) {
    size_t size = 64 + TARE_BASE64_SIZE(encoded.size);
    tare_writer text = tare_writer_of(malloc(size), size);
    tare_reader parts = tare_reader_of(encoded);
    if (type == TARE_OPCUA_GUID) {
        write_guid(&text, encoded);
    } else if (type == TARE_OPCUA_QUALIFIED_NAME) {
        write_labelled(&text, "", tare_read_le(&parts, 2), ":");
        tare_write_bytes(&text, read_slice(&parts, TARE_OPCUA_STRING));
    } else if (type == TARE_OPCUA_LOCALIZED_TEXT) {
        if (tare_read_u8(&parts) & 1) {
            read_slice(&parts, TARE_OPCUA_STRING);
        }
        tare_write_bytes(&text, read_slice(&parts, TARE_OPCUA_STRING));
    } else {
        write_node_id(&text, node_id_of(encoded));
    }
    put_text(line, key, tare_written(&text));
    free(text.data);
}

static void put_not_number(decoding *line, const char *key, int type, tare_slice bytes) {
    if (!bytes.data) {
        put_null(line, key);
    } else if (type == TARE_OPCUA_STRING || type == TARE_OPCUA_XML_ELEMENT) {
        put_text(line, key, bytes);
    } else if (type == TARE_OPCUA_BYTE_STRING || type >= TARE_OPCUA_EXTENSION_OBJECT) {
        put_hex(line, key, bytes);
    } else {
        put_composed(line, key, type, bytes);
    }
}

void put_opcua(decoding *line, const char *key, int type, tare_reader *body) {
    element value = {.bytes = {0}};
    tare_opcua_read(body, type, &value);
    switch (body->status == TARE_OK ? type : 0) {
    case 0:
        break;
    case TARE_OPCUA_BOOLEAN:
        put_bool(line, key, value.truth);
        break;
    case TARE_OPCUA_SBYTE:
    case TARE_OPCUA_BYTE:
        put_signed(line, key, type == TARE_OPCUA_BYTE ? value.u8 : value.i8);
        break;
    case TARE_OPCUA_INT16:
    case TARE_OPCUA_UINT16:
        put_signed(line, key, type == TARE_OPCUA_UINT16 ? value.u16 : value.i16);
        break;
    case TARE_OPCUA_INT32:
    case TARE_OPCUA_INT64:
        put_signed(line, key, type == TARE_OPCUA_INT64 ? value.i64 : value.i32);
        break;
    case TARE_OPCUA_UINT32:
    case TARE_OPCUA_UINT64:
    case TARE_OPCUA_STATUS_CODE:
        put_unsigned(line, key, type == TARE_OPCUA_UINT64 ? value.u64 : value.u32);
        break;
    case TARE_OPCUA_FLOAT:
        put_float(line, key, value.f32);
        break;
    case TARE_OPCUA_DOUBLE:
        put_double(line, key, value.f64);
        break;
    case TARE_OPCUA_DATE_TIME:
        put_time(line, key, value.i64 > 0 ? value.i64 / 10 - MICROSECONDS_FROM_1601 : INT64_MIN);
        break;
    default:
        put_not_number(line, key, type, value.bytes);
    }
}

static void put_dimensions(decoding *line, tare_slice encoded) {
    tare_reader sizes = tare_reader_of(tare_slice_after(encoded, 4));
    put_array(line, "dimensions");
    while (sizes.rest.size >= 4) {
        put_opcua(line, NULL, TARE_OPCUA_INT32, &sizes);
    }
    put_end(line);
}

/* NOLINTBEGIN(misc-no-recursion): the library has refused nesting past TARE_OPCUA_DEPTH. */
static void put_element(decoding *line, const char *key, int type, tare_reader *elements) {
    if (type != TARE_OPCUA_DATA_VALUE && type != TARE_OPCUA_VARIANT) {
        put_opcua(line, key, type, elements);
        return;
    }
    put_object(line, key);
    (type == TARE_OPCUA_VARIANT ? put_variant : put_data_value)(line, elements);
    put_end(line);
}

void put_variant(decoding *line, tare_reader *body) {
    tare_opcua_variant variant = tare_opcua_read_variant(body);
    if (body->status != TARE_OK) {
        return;
    }
    put_name(line, "type", NAME_IN(opcua_types, variant.type));
    if (variant.is_array) {
        put_array(line, "value");
    }
    for (uint32_t i = 0; variant.type && i < variant.count; i++) {
        put_element(line, variant.is_array ? NULL : "value", variant.type, &variant.elements);
    }
    if (variant.is_array) {
        put_end(line);
    }
    if (variant.type && variant.elements.rest.size) {
        put_dimensions(line, variant.elements.rest);
    }
}

void put_data_value(decoding *line, tare_reader *body) {
    tare_reader parts = tare_reader_of(read_slice(body, TARE_OPCUA_DATA_VALUE));
    unsigned mask = tare_read_u8(&parts);
    if (mask & 1) {
        put_variant(line, &parts);
    }
    if (mask & 2) {
        put_opcua(line, "status", TARE_OPCUA_STATUS_CODE, &parts);
    }
    if (mask & 4) {
        put_opcua(line, "source_time", TARE_OPCUA_DATE_TIME, &parts);
    }
    tare_read_bytes(&parts, mask & 0x10 ? 2 : 0);
    if (mask & 8) {
        put_opcua(line, "server_time", TARE_OPCUA_DATE_TIME, &parts);
    }
}
/* NOLINTEND(misc-no-recursion) */
