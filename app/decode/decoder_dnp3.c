/* DNP3, on TCP and UDP: a line for each link frame, and the application's part with the last. */
#include "decoder.h"

#include <tare/dnp3.h>

enum { LINK_HEADER = 10, FIRST_SEGMENT = 0x40, LAST_SEGMENT = 0x80, SEGMENT_NUMBER = 0x3f };
enum { RESPONSE = 129, ALL_POINTS = 6, FIRST_SIZE_PREFIX = 4 };

static const char *const dnp3_functions[] = {"confirm",
                                             "read",
                                             "write",
                                             "select",
                                             "operate",
                                             "direct_operate",
                                             "direct_operate_no_ack",
                                             "freeze",
                                             "freeze_no_ack",
                                             "freeze_clear",
                                             "freeze_clear_no_ack",
                                             "freeze_at_time",
                                             "freeze_at_time_no_ack",
                                             "cold_restart",
                                             "warm_restart",
                                             "initialize_data",
                                             "initialize_application",
                                             "start_application",
                                             "stop_application",
                                             "save_configuration",
                                             "enable_unsolicited",
                                             "disable_unsolicited",
                                             "assign_class",
                                             "delay_measure",
                                             "record_current_time",
                                             "open_file",
                                             "close_file",
                                             "delete_file",
                                             "get_file_info",
                                             "authenticate_file",
                                             "abort_file",
                                             "activate_configuration",
                                             "authenticate",
                                             "authenticate_no_ack",
                                             [RESPONSE] = "response",
                                             "unsolicited_response",
                                             "authenticate_response"};

/* The parts of each variation, from 1, as letters:
 *   1, 2  packed bits            b, d  flags that hold one or two bits     f  flags
 *   u, U  16 or 32 bits          i, I  the same with a sign                r, R  a float or a
 * double t     a time                 o     milliseconds from a common time     s  a command's
 * status c     a relay's control code, count, and times */
typedef struct object_group {
    uint8_t number;
    const char *variations;
} object_group;

#define ANALOG_EVENTS "fI,fi,fIt,fit,fr,fR,frt,fRt"
#define COUNTER_EVENTS "fU,fu,fU,fu,fUt,fut,fUt,fut"

static const object_group object_groups[] = {{1, "1,b"},
                                             {2, "b,bt,bo"},
                                             {3, "2,d"},
                                             {4, "d,dt,do"},
                                             {10, "1,b"},
                                             {11, "b,bt"},
                                             {12, "cs,cs,1"},
                                             {20, "fU,fu,fU,fu,U,u,U,u"},
                                             {21, COUNTER_EVENTS ",U,u,U,u"},
                                             {22, COUNTER_EVENTS},
                                             {23, COUNTER_EVENTS},
                                             {30, "fI,fi,I,i,fr,fR"},
                                             {31, "fI,fi,fIt,fit,I,i,fr,fR"},
                                             {32, ANALOG_EVENTS},
                                             {33, ANALOG_EVENTS},
                                             {34, "u,U,r"},
                                             {40, "fI,fi,fr,fR"},
                                             {41, "Is,is,rs,Rs"},
                                             {42, ANALOG_EVENTS},
                                             {43, "sI,si,sIt,sit,sr,sR,srt,sRt"},
                                             {50, "t,tU,t"},
                                             {51, "t,t"},
                                             {52, "u,u"},
                                             {80, "1"}};

typedef struct object_header {
    uint8_t group, variation, prefix;
    bool is_ranged;
    uint32_t first;
    uint64_t count;
    tare_slice parts; /* Empty if they are not known. */
} object_header;

/* What the transport function expects next, in each direction. */
typedef struct segments {
    uint8_t next;
    uint16_t source;
} segments;

static size_t measure_dnp3(tare_slice start) {
    tare_dnp3_frame frame;
    tare_slice header = tare_slice_first(start, LINK_HEADER);
    if (tare_dnp3_next(&header, &frame) > TARE_AGAIN) {
        return NO_MESSAGE;
    }
    size_t size = start.size < LINK_HEADER ? 0 : start.data[2] - 5U;
    return start.size < LINK_HEADER ? 0 : LINK_HEADER + size + (size + 15) / 16 * 2;
}

static void put_dnp3_part(decoding *line, uint8_t part, tare_reader *body) {
    uint64_t number;
    switch (part) {
    case 'b':
    case 'd':
    case 'f':
        put_unsigned(line, "flags", number = tare_read_u8(body));
        if (part != 'f') {
            put_unsigned(line, "value", number >> (part == 'b' ? 7 : 6));
        }
        break;
    case 'u':
    case 'U':
    case 'o':
        put_unsigned(line, part == 'o' ? "offset_ms" : "value",
                     tare_read_le(body, part == 'U' ? 4 : 2));
        break;
    case 'i':
        put_signed(line, "value", (int16_t)tare_read_le(body, 2));
        break;
    case 'I':
        put_signed(line, "value", (int32_t)tare_read_le(body, 4));
        break;
    case 'r':
        put_real(line, "value", tare_read_le(body, 4), 4);
        break;
    case 'R':
        put_real(line, "value", tare_read_le64(body), 8);
        break;
    case 't':
        number = tare_read_le(body, 4);
        put_time(line, "time", (int64_t)(number | (uint64_t)tare_read_le(body, 2) << 32) * 1000);
        break;
    case 'c':
        put_unsigned(line, "code", tare_read_u8(body));
        put_unsigned(line, "count", tare_read_u8(body));
        put_unsigned(line, "on_ms", tare_read_le(body, 4));
        put_unsigned(line, "off_ms", tare_read_le(body, 4));
        break;
    default:
        put_unsigned(line, "status", tare_read_u8(body) & 0x7fU);
    }
}

static size_t size_of_object(tare_slice parts) {
    static const uint8_t more[128] = {['u'] = 1, ['i'] = 1, ['o'] = 1, ['U'] = 3, ['I'] = 3,
                                      ['r'] = 3, ['t'] = 5, ['R'] = 7, ['c'] = 9};
    size_t size = parts.size;
    for (size_t i = 0; i < parts.size; i++) {
        size += more[parts.data[i]];
    }
    return size;
}

static tare_slice parts_of(uint8_t group, uint8_t variation) {
    tare_slice parts = {0};
    for (size_t i = 0; i < sizeof object_groups / sizeof *object_groups; i++) {
        tare_slice rest = tare_text(object_groups[i].variations);
        for (size_t n = 0; object_groups[i].number == group && n < variation; n++) {
            parts = tare_slice_split(&rest, ',');
        }
    }
    return parts;
}

static object_header put_object_header(decoding *line, tare_reader *body) {
    object_header header = {.group = tare_read_u8(body)};
    header.variation = tare_read_u8(body);
    unsigned qualifier = tare_read_u8(body);
    unsigned range = qualifier & 15;
    header.prefix = qualifier >> 4 & 7;
    header.parts = parts_of(header.group, header.variation);
    header.is_ranged = range < ALL_POINTS;
    put_unsigned(line, "group", header.group);
    put_unsigned(line, "variation", header.variation);
    put_unsigned(line, "qualifier", qualifier);
    if (header.is_ranged) {
        put_unsigned(line, "start", header.first = tare_read_le(body, 1U << range % 3));
        uint32_t last = tare_read_le(body, 1U << range % 3);
        put_unsigned(line, "stop", last);
        header.count = (uint64_t)last - header.first + 1;
        tare_reader_fail(body, last < header.first ? TARE_ERROR_RANGE : TARE_OK);
    } else if (range == 11 || (range > ALL_POINTS && range <= 9)) {
        header.count = tare_read_le(body, range == 11 ? 1 : 1U << (range - 7));
        put_unsigned(line, "count", header.count);
    } else if (range != ALL_POINTS) {
        tare_reader_fail(body, TARE_ERROR_SYNTAX);
    }
    tare_reader_fail(body, header.prefix == 7 ? TARE_ERROR_SYNTAX : TARE_OK);
    return header;
}

static void put_packed_points(decoding *line, const object_header *header, tare_reader *body) {
    unsigned width = header->parts.data[0] - (unsigned)'0';
    tare_slice bits = tare_read_bytes(body, (size_t)((header->count * width + 7) / 8));
    for (size_t i = 0; bits.size && i < header->count; i++) {
        put_object(line, NULL);
        put_unsigned(line, "index", header->first + i);
        put_unsigned(line, "value",
                     (unsigned)bits.data[i * width / 8] >> i * width % 8 & (2 * width - 1));
        put_end(line);
    }
}

/* Each takes a byte or more, so no count makes more work than the message has bytes. */
static void put_points(decoding *line, const object_header *header, size_t size,
                       tare_reader *body) {
    bool is_sized = header->prefix >= FIRST_SIZE_PREFIX;
    for (size_t i = 0; i < header->count; i++) {
        size_t prefix = header->prefix ? tare_read_le(body, 1U << (header->prefix - 1) % 3) : 0;
        tare_reader object = tare_reader_of(tare_read_bytes(body, is_sized ? prefix : size));
        if (body->status != TARE_OK) {
            return;
        }
        put_object(line, NULL);
        if (header->is_ranged || (header->prefix && !is_sized)) {
            put_unsigned(line, "index", header->is_ranged ? header->first + i : prefix);
        }
        for (size_t part = 0; size && !is_sized && part < header->parts.size; part++) {
            put_dnp3_part(line, header->parts.data[part], &object);
        }
        put_any_hex(line, "data", object.rest);
        put_end(line);
    }
}

static void put_dnp3_objects(decoding *line, unsigned function, tare_reader *body) {
    bool only_names =
        function == 1 || (function >= 7 && function <= 10) || (function >= 20 && function <= 22);
    put_array(line, "objects");
    while (body->rest.size) {
        put_object(line, NULL);
        object_header header = put_object_header(line, body);
        bool is_string = header.group >= 110 && header.group <= 113;
        size_t size = only_names ? 0 : is_string ? header.variation : size_of_object(header.parts);
        if (header.count && !only_names && !size && header.variation &&
            header.prefix < FIRST_SIZE_PREFIX) {
            /* With its size unknown, nothing after it can be found. */
            put_any_hex(line, "data", tare_read_bytes(body, body->rest.size));
        } else if (header.count && (size || header.prefix)) {
            put_array(line, "points");
            if (size && !is_string && header.parts.data[0] <= '2' && !header.prefix) {
                put_packed_points(line, &header, body);
            } else {
                header.parts.size =
                    size && !is_string && header.parts.data[0] > '2' ? header.parts.size : 0;
                put_points(line, &header, size, body);
            }
            put_end(line);
        }
        put_end(line);
    }
}

static void put_application(decoding *line, tare_slice fragment) {
    if (fragment.size < 2 || (fragment.data[1] >= RESPONSE && fragment.size < 4)) {
        put_error(line, "the application's header is cut short");
        return;
    }
    tare_reader body = tare_reader_of(fragment);
    unsigned control = tare_read_u8(&body);
    unsigned function = tare_read_u8(&body);
    put_unsigned(line, "application_control", control);
    put_unsigned(line, "sequence", control & 15);
    put_unsigned(line, "function", function);
    put_name(line, "service", NAME_IN(dnp3_functions, function));
    if (function >= RESPONSE) {
        put_unsigned(line, "iin", tare_read_be(&body, 2));
    }
    put_dnp3_objects(line, function, &body);
    put_status(line, body.status);
}

static void put_segment(decoding *line, const tare_dnp3_frame *frame) {
    segments *expected = (segments *)line->notes + line->to_server;
    unsigned transport = frame->data[0];
    tare_slice fragment;
    put_unsigned(line, "transport", transport);
    if (transport & FIRST_SEGMENT) {
        join_drop(line);
    } else if (!join_has_begun(line) || (transport & SEGMENT_NUMBER) != expected->next ||
               frame->source != expected->source) {
        put_error(line, "the segment before this one is missing");
        return;
    }
    *expected = (segments){(transport + 1) & SEGMENT_NUMBER, frame->source};
    if (join_piece(line, tare_slice_of(frame->data + 1, frame->size - 1U), transport & LAST_SEGMENT,
                   &fragment)) {
        put_application(line, fragment);
    }
}

extern const decoder dnp3_decoder;

static void decode_dnp3(decoding *line, tare_slice message) {
    for (tare_status status = TARE_OK; message.size && status == TARE_OK;) {
        tare_dnp3_frame frame;
        status = tare_dnp3_next(&message, &frame);
        if (status == TARE_ERROR_PROTOCOL) {
            return;
        }
        put_line(line, &dnp3_decoder);
        if (put_status(line, status == TARE_AGAIN ? TARE_ERROR_TRUNCATED : status)) {
            put_unsigned(line, "link_control", frame.control);
            put_unsigned(line, "link_destination", frame.destination);
            put_unsigned(line, "link_source", frame.source);
        }
        if (status == TARE_OK && frame.size) {
            put_segment(line, &frame);
        }
    }
}

const decoder dnp3_decoder = {.name = "dnp3",
                              .tcp_port = 20000,
                              .udp_ports = {20000},
                              .measure = measure_dnp3,
                              .is_unmistakable = true,
                              .decode = decode_dnp3};
