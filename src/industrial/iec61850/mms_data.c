/* Elements, names and data. */
#include "mms_wire.h"

#include "../../core/endian.h"
#include "../../points/value_fit.h"

#define LONG_TAG 0x1f
#define INDEFINITE 0x80
#define MICROSECONDS 1000000
/* From 1970 to 1984, where a binary time begins. */
#define BINARY_EPOCH_DAYS 5113

/* Gives the length, or SIZE_MAX for one that is indefinite. */
static size_t read_head(tare_reader *reader, tare_mms_element *element) {
    element->tag = tare_read_u8(reader);
    element->number = element->tag & LONG_TAG;
    if (element->number == LONG_TAG) {
        uint8_t part;
        element->number = 0;
        do {
            tare_der_require(reader, element->number >> 21 == 0);
            part = tare_read_u8(reader);
            element->number = element->number << 7 | (part & 0x7fU);
        } while (part & 0x80);
    }
    uint32_t size = tare_read_u8(reader);
    if (size == INDEFINITE) {
        tare_der_require(reader, element->tag & 0x20);
        return SIZE_MAX;
    }
    tare_der_require(reader, size <= INDEFINITE + 4);
    size = size > INDEFINITE && reader->status == TARE_OK ? tare_read_be(reader, size & 7) : size;
    return size < INT32_MAX ? size : INT32_MAX;
}

static tare_slice read_to_end_mark(tare_reader *reader) {
    tare_slice start = reader->rest;
    size_t used = 0;
    for (size_t open = 1; open && reader->status == TARE_OK;) {
        tare_mms_element inner;
        used = start.size - reader->rest.size;
        size_t size = read_head(reader, &inner);
        if (size == SIZE_MAX) {
            open++;
        } else {
            open -= !inner.tag && !size;
            tare_read_bytes(reader, size);
        }
    }
    return tare_slice_first(start, reader->status == TARE_OK ? used : 0);
}

tare_mms_element tare_mms_read_element(tare_reader *reader) {
    tare_mms_element element;
    tare_slice rest = reader->rest;
    if (rest.size >= 2 && (rest.data[0] & LONG_TAG) != LONG_TAG && rest.data[1] != INDEFINITE) {
        element.content = tare_ber_read_any(reader, &element.tag);
        element.number = element.tag & LONG_TAG;
        return element;
    }
    size_t size = read_head(reader, &element);
    element.content = size == SIZE_MAX ? read_to_end_mark(reader) : tare_read_bytes(reader, size);
    return element;
}

tare_reader tare_mms_enter(tare_reader *reader, unsigned tag) {
    if (!tare_der_next_is(reader, tag)) {
        return (tare_reader){.status = TARE_ERROR_SYNTAX};
    }
    tare_slice content = tare_mms_read_element(reader).content;
    return (tare_reader){content, reader->status};
}

tare_slice tare_mms_expect(tare_reader *reader, unsigned tag) {
    if (!tare_der_next_is(reader, tag)) {
        tare_reader_fail(reader, TARE_ERROR_SYNTAX);
    }
    return tare_mms_read_element(reader).content;
}

static uint64_t magnitude(tare_reader *reader, tare_slice content, uint64_t most) {
    uint64_t value = 0;
    tare_status fault = content.size ? TARE_OK : TARE_ERROR_SYNTAX;
    for (size_t i = 0; i < content.size; i++) {
        fault = value > most >> 8 ? TARE_ERROR_RANGE : fault;
        value = value << 8 | content.data[i];
    }
    if (fault != TARE_OK) {
        tare_reader_fail(reader, fault);
        return 0;
    }
    return value;
}

uint32_t tare_mms_number(tare_reader *reader, tare_slice content) {
    return content.size == 1 ? content.data[0] : (uint32_t)magnitude(reader, content, UINT32_MAX);
}

tare_slice tare_mms_read_name(tare_reader *reader, tare_slice *device) {
    tare_mms_element name = tare_mms_read_element(reader);
    *device = tare_slice_of(NULL, 0);
    if (name.tag != MMS_CONSTRUCTED + 1) {
        tare_der_require(reader, name.tag == MMS_PRIMITIVE || name.tag == MMS_PRIMITIVE + 2);
        return name.content;
    }
    tare_reader parts = tare_reader_of(name.content);
    *device = tare_mms_expect(&parts, MMS_IDENTIFIER);
    tare_slice item = tare_mms_expect(&parts, MMS_IDENTIFIER);
    tare_der_leave(reader, &parts);
    return item;
}

void tare_mms_write_name(tare_writer *writer, tare_slice device, tare_slice name) {
    size_t mark = tare_der_open(writer, MMS_CONSTRUCTED + 1);
    tare_der_write(writer, MMS_IDENTIFIER, device);
    tare_der_write(writer, MMS_IDENTIFIER, name);
    tare_der_close(writer, mark);
}

bool tare_mms_is_visible(const char *text, size_t limit) {
    size_t size = 0;
    while (text && text[size] >= ' ' && text[size] <= '~') {
        size++;
    }
    return size <= limit && !(text && text[size]);
}

void tare_mms_write_time(tare_writer *writer, unsigned tag, int64_t time, uint8_t quality) {
    uint64_t since = time > 0 ? (uint64_t)time : 0;
    /* Rounded up, so that it reads back as the same microsecond. */
    uint64_t fraction = ((since % MICROSECONDS << 24) + MICROSECONDS - 1) / MICROSECONDS;
    tare_write_be(writer, tag << 8 | 8, 2);
    tare_write_be64(writer, since / MICROSECONDS << 32 | fraction << 8 | quality);
}

int64_t tare_mms_time(tare_reader *reader, tare_slice content) {
    if (content.size != 8) {
        tare_reader_fail(reader, TARE_ERROR_SYNTAX);
        return 0;
    }
    int64_t fraction = tare_load_be32(content.data + 4) >> 8;
    return (int64_t)tare_load_be32(content.data) * MICROSECONDS + (fraction * MICROSECONDS >> 24);
}

/* The first byte is the width of the exponent. */
static tare_value read_float(tare_reader *reader, tare_slice content) {
    bool narrow = content.size == 5 && content.data[0] == 8;
    tare_der_require(reader, narrow || (content.size == 9 && content.data[0] == 11));
    return tare_value_of_bits(magnitude(reader, tare_slice_after(content, 1), UINT64_MAX),
                              narrow ? TARE_TYPE_F32 : TARE_TYPE_F64);
}

static int64_t read_binary_time(tare_reader *reader, tare_slice content) {
    tare_reader parts = tare_reader_of(content);
    int64_t milliseconds = tare_read_be(&parts, 4) & 0xfffffff;
    int64_t days = parts.rest.size ? BINARY_EPOCH_DAYS + tare_read_be(&parts, 2) : 0;
    tare_der_leave(reader, &parts);
    return (days * 86400000 + milliseconds) * 1000;
}

void tare_mms_read_data(tare_reader *reader, tare_mms_data *data) {
    tare_mms_element element = tare_mms_read_element(reader);
    tare_slice bytes = element.content;
    bool nests = element.number == TARE_MMS_ARRAY || element.number == TARE_MMS_STRUCTURE;
    *data = (tare_mms_data){.type = element.number, .bytes = bytes};
    tare_der_require(reader, (element.tag & 0xe0) == (nests ? MMS_CONSTRUCTED : MMS_PRIMITIVE));
    switch (element.number) {
    case TARE_MMS_BOOLEAN:
        tare_der_require(reader, bytes.size == 1);
        data->value = tare_value_bool(bytes.size && bytes.data[0]);
        break;
    case TARE_MMS_BITS:
        if (!bytes.size || bytes.data[0] > (bytes.size > 1 ? 7 : 0)) {
            tare_reader_fail(reader, TARE_ERROR_SYNTAX);
        } else {
            data->bytes = tare_slice_after(bytes, 1);
            data->bits = (uint32_t)data->bytes.size * 8 - bytes.data[0];
        }
        break;
    case TARE_MMS_FAILURE:
    case TARE_MMS_INTEGER:
        data->value = tare_value_integer(tare_ber_integer(reader, bytes));
        break;
    case TARE_MMS_UNSIGNED:
        data->value = tare_value_integer((int64_t)magnitude(reader, bytes, INT64_MAX));
        break;
    case TARE_MMS_FLOAT:
        data->value = read_float(reader, bytes);
        break;
    case TARE_MMS_VISIBLE:
    case TARE_MMS_UNICODE:
        data->value = tare_value_text(bytes);
        break;
    case TARE_MMS_BINARY_TIME:
        data->time = read_binary_time(reader, bytes);
        break;
    case TARE_MMS_UTC_TIME:
        data->time = tare_mms_time(reader, bytes);
        break;
    default:
        break;
    }
}

const char *tare_mms_failure_text(int64_t failure) {
    static const char *const names[] = {
        "object-invalidated",        "hardware-fault",      "temporarily-unavailable",
        "object-access-denied",      "object-undefined",    "invalid-address",
        "type-unsupported",          "type-inconsistent",   "object-attribute-inconsistent",
        "object-access-unsupported", "object-non-existent", "object-value-invalid"};
    return (uint64_t)failure < sizeof names / sizeof *names ? names[failure] : "unknown";
}
