/* BACnet/IP. */
#include "decoder.h"

#include <stdio.h>
#include <string.h>
#include <tare/bacnet.h>

enum { CONFIRMED, UNCONFIRMED, SIMPLE_ACK, COMPLEX_ACK, SEGMENT_ACK, ERROR_PDU, REJECT, ABORT };
enum { SEGMENTED = 8, MORE_FOLLOWS = 4, NETWORK_MESSAGE = 0x80, MOST_NESTING = 16 };
enum {
    COV_NOTIFICATION = 1,
    SUBSCRIBE_COV = 5,
    READ_PROPERTY = 12,
    READ_MULTIPLE = 14,
    WRITE_PROPERTY,
    WRITE_MULTIPLE
};
enum { I_AM = 0, UNCONFIRMED_COV_NOTIFICATION = 2, WHO_IS = 8 };
enum {
    TAG_NULL,
    TAG_BOOLEAN,
    TAG_UNSIGNED,
    TAG_SIGNED,
    TAG_REAL,
    TAG_DOUBLE,
    TAG_OCTETS,
    TAG_TEXT,
    TAG_BITS,
    TAG_ENUMERATED,
    TAG_DATE,
    TAG_TIME,
    TAG_OBJECT
};

static const char *const pdu_types[] = {"confirmed",   "unconfirmed", "simple_ack", "complex_ack",
                                        "segment_ack", "error",       "reject",     "abort"};

static const char *const confirmed_services[] = {"acknowledgeAlarm",
                                                 "confirmedCOVNotification",
                                                 "confirmedEventNotification",
                                                 "getAlarmSummary",
                                                 "getEnrollmentSummary",
                                                 "subscribeCOV",
                                                 "atomicReadFile",
                                                 "atomicWriteFile",
                                                 "addListElement",
                                                 "removeListElement",
                                                 "createObject",
                                                 "deleteObject",
                                                 "readProperty",
                                                 "readPropertyConditional",
                                                 "readPropertyMultiple",
                                                 "writeProperty",
                                                 "writePropertyMultiple",
                                                 "deviceCommunicationControl",
                                                 "confirmedPrivateTransfer",
                                                 "confirmedTextMessage",
                                                 "reinitializeDevice",
                                                 "vtOpen",
                                                 "vtClose",
                                                 "vtData",
                                                 "authenticate",
                                                 "requestKey",
                                                 "readRange",
                                                 "lifeSafetyOperation",
                                                 "subscribeCOVProperty",
                                                 "getEventInformation"};

static const char *const unconfirmed_services[] = {"i-Am",
                                                   "i-Have",
                                                   "unconfirmedCOVNotification",
                                                   "unconfirmedEventNotification",
                                                   "unconfirmedPrivateTransfer",
                                                   "unconfirmedTextMessage",
                                                   "timeSynchronization",
                                                   "who-Has",
                                                   "who-Is",
                                                   "utcTimeSynchronization",
                                                   "writeGroup"};

static const char *const tag_types[] = {"null",   "boolean", "unsigned", "signed", "real",
                                        "double", "octets",  "text",     "bits",   "enumerated",
                                        "date",   "time",    "object"};

/* The segment that is expected next, in each direction. */
typedef struct transfer {
    uint8_t invoke_id, next;
} transfer;

static uint64_t number_in(tare_slice content, bool is_signed) {
    uint64_t number = is_signed && content.size && content.data[0] >> 7 ? UINT64_MAX : 0;
    for (size_t i = 0; i < content.size; i++) {
        number = number << 8 | content.data[i];
    }
    return number;
}

static void put_identifier(decoding *line, tare_slice content) {
    put_unsigned(line, "object_type", number_in(content, false) >> 22);
    put_unsigned(line, "instance", number_in(content, false) & 0x3fffff);
}

/* Text in another character set than UTF-8, and a size that the type cannot have, go in hex. */
static void put_application_value(decoding *line, const tare_bacnet_tag *tag) {
    tare_slice content = tag->content;
    unsigned type = tag->number;
    bool is_number = content.size - 1 < 8;
    put_name(line, "type", NAME_IN(tag_types, type));
    if (type == TAG_BOOLEAN) {
        put_bool(line, "value", tag->truth);
    } else if ((type == TAG_UNSIGNED || type == TAG_ENUMERATED) && is_number) {
        put_unsigned(line, "value", number_in(content, false));
    } else if (type == TAG_SIGNED && is_number) {
        put_signed(line, "value", (int64_t)number_in(content, true));
    } else if ((type == TAG_REAL && content.size == 4) ||
               (type == TAG_DOUBLE && content.size == 8)) {
        put_real(line, "value", number_in(content, false), content.size);
    } else if (type == TAG_TEXT && content.size && content.data[0] == 0) {
        put_text(line, "value", tare_slice_after(content, 1));
    } else if (type == TAG_OBJECT && content.size == 4) {
        put_identifier(line, content);
    } else if (type == TAG_BITS && content.size > 1 && content.data[0] < 8) {
        put_array(line, "value");
        for (size_t i = 8; i < 8 * content.size - content.data[0]; i++) {
            put_unsigned(line, NULL, (unsigned)content.data[i / 8] >> (7 - i % 8) & 1U);
        }
        put_end(line);
    } else if ((type == TAG_DATE || type == TAG_TIME) && content.size == 4) {
        put_array(line, "value");
        for (size_t i = 0; i < 4; i++) {
            bool is_year = type == TAG_DATE && i == 0 && content.data[0] != 255;
            put_unsigned(line, NULL, content.data[i] + (is_year ? 1900U : 0));
        }
        put_end(line);
    } else {
        put_any_hex(line, "data", content);
    }
}

static bool take_tag(tare_reader *body, int kind, unsigned number, tare_slice *content) {
    tare_reader ahead = *body;
    tare_bacnet_tag tag = tare_bacnet_read_tag(&ahead);
    if (ahead.status != TARE_OK || tag.kind != kind || tag.number != number) {
        return false;
    }
    *body = ahead;
    *content = tag.content;
    return true;
}

static bool take_bracket(tare_reader *body, int kind, unsigned number) {
    tare_slice content;
    return take_tag(body, kind, number, &content);
}

/* Any values, to the end or to a closing tag that they did not open. */
static void put_tags(decoding *line, const char *key, tare_reader *body) {
    size_t depth = 0;
    put_array(line, key);
    while (body->rest.size && (depth || (body->rest.data[0] & 7) != 7)) {
        tare_bacnet_tag tag = tare_bacnet_read_tag(body);
        tare_reader_fail(body, depth == MOST_NESTING ? TARE_ERROR_LIMIT : TARE_OK);
        if (body->status != TARE_OK) {
            return;
        }
        if (tag.kind == TARE_BACNET_CLOSING) {
            depth--;
            put_end(line);
            put_end(line);
            continue;
        }
        put_object(line, NULL);
        if (tag.kind == TARE_BACNET_APPLICATION) {
            put_application_value(line, &tag);
        } else {
            put_unsigned(line, "context", tag.number);
            put_any_hex(line, "data", tag.content);
        }
        if (tag.kind == TARE_BACNET_OPENING) {
            depth++;
            put_array(line, "values");
        } else {
            put_end(line);
        }
    }
    tare_reader_fail(body, depth ? TARE_ERROR_TRUNCATED : TARE_OK);
    put_end(line);
}

/* Each of these prints a parameter if it is next, and returns whether it was. */

static bool put_tagged(decoding *line, const char *key, tare_reader *body, int kind,
                       unsigned number) {
    tare_slice content;
    bool is_there = take_tag(body, kind, number, &content);
    if (is_there && key) {
        put_unsigned(line, key, number_in(content, false));
    } else if (is_there) {
        put_identifier(line, content);
    }
    return is_there;
}

/* With no key, it is an object's identifier. */
static bool put_context(decoding *line, const char *key, tare_reader *body, unsigned number) {
    return put_tagged(line, key, body, TARE_BACNET_CONTEXT, number);
}

static void close_bracket(tare_reader *body, unsigned number) {
    tare_reader_fail(body,
                     take_bracket(body, TARE_BACNET_CLOSING, number) ? TARE_OK : TARE_ERROR_SYNTAX);
}

static void put_error_pair(decoding *line, tare_reader *body) {
    put_tagged(line, "error_class", body, TARE_BACNET_APPLICATION, TAG_ENUMERATED);
    put_tagged(line, "error_code", body, TARE_BACNET_APPLICATION, TAG_ENUMERATED);
}

/* Its tags count from `first`. In an answer, the last is an error, and otherwise a priority. */
static bool put_property(decoding *line, tare_reader *body, unsigned first) {
    if (!put_context(line, "property", body, first)) {
        return false;
    }
    put_context(line, "index", body, first + 1);
    if (take_bracket(body, TARE_BACNET_OPENING, first + 2)) {
        put_tags(line, "values", body);
        close_bracket(body, first + 2);
    }
    if (take_bracket(body, TARE_BACNET_OPENING, first + 3)) {
        put_error_pair(line, body);
        close_bracket(body, first + 3);
    }
    put_context(line, "priority", body, first + 3);
    return true;
}

static void put_properties(decoding *line, tare_reader *body, unsigned bracket, unsigned first) {
    tare_reader_fail(body, take_bracket(body, TARE_BACNET_OPENING, bracket) ? TARE_OK
                                                                            : TARE_ERROR_SYNTAX);
    put_array(line, "properties");
    while (body->status == TARE_OK && !take_bracket(body, TARE_BACNET_CLOSING, bracket)) {
        put_object(line, NULL);
        tare_reader_fail(body, put_property(line, body, first) ? TARE_OK : TARE_ERROR_SYNTAX);
        put_end(line);
    }
    put_end(line);
}

static void put_notification(decoding *line, tare_reader *body) {
    tare_slice device;
    put_context(line, "process", body, 0);
    if (take_tag(body, TARE_BACNET_CONTEXT, 1, &device)) {
        put_unsigned(line, "device", number_in(device, false) & 0x3fffff);
    }
    put_context(line, NULL, body, 2);
    put_context(line, "lifetime", body, 3);
    put_properties(line, body, 4, 0);
}

static void put_unconfirmed(decoding *line, unsigned service, tare_reader *body) {
    if (service == I_AM) {
        put_tagged(line, NULL, body, TARE_BACNET_APPLICATION, TAG_OBJECT);
        put_tagged(line, "max_apdu", body, TARE_BACNET_APPLICATION, TAG_UNSIGNED);
        put_tagged(line, "segmentation", body, TARE_BACNET_APPLICATION, TAG_ENUMERATED);
        put_tagged(line, "vendor", body, TARE_BACNET_APPLICATION, TAG_UNSIGNED);
    } else if (service == WHO_IS) {
        put_context(line, "low", body, 0);
        put_context(line, "high", body, 1);
    } else if (service == UNCONFIRMED_COV_NOTIFICATION) {
        put_notification(line, body);
    }
}

static void put_confirmed(decoding *line, unsigned service, bool is_answer, tare_reader *body) {
    if (service == READ_PROPERTY || service == WRITE_PROPERTY) {
        bool is_whole = put_context(line, NULL, body, 0) && put_property(line, body, 1);
        tare_reader_fail(body, is_whole ? TARE_OK : TARE_ERROR_SYNTAX);
    } else if (service == READ_MULTIPLE || service == WRITE_MULTIPLE) {
        put_array(line, "objects");
        while (body->rest.size) {
            put_object(line, NULL);
            put_context(line, NULL, body, 0);
            put_properties(line, body, 1, is_answer ? 2 : 0);
            put_end(line);
        }
        put_end(line);
    } else if (service == SUBSCRIBE_COV) {
        put_context(line, "process", body, 0);
        put_context(line, NULL, body, 1);
        put_context(line, "confirmed", body, 2);
        put_context(line, "lifetime", body, 3);
    } else if (service == COV_NOTIFICATION) {
        put_notification(line, body);
    }
}

/* A segment that is repeated, or follows a lost one, is left out: its sender will try again. */
static bool join_segment(decoding *line, unsigned first, transfer this_one, tare_slice *data) {
    transfer *expected = (transfer *)line->notes + line->to_server;
    bool continues = join_has_begun(line) && expected->invoke_id == this_one.invoke_id &&
                     expected->next == this_one.next;
    if (!continues && this_one.next) {
        return false;
    }
    if (!continues) {
        join_drop(line);
    }
    *expected = (transfer){this_one.invoke_id, (uint8_t)(this_one.next + 1)};
    return join_piece(line, *data, !(first & MORE_FOLLOWS), data);
}

static void put_parameters(decoding *line, unsigned type, unsigned service, tare_reader *body) {
    if (type == UNCONFIRMED) {
        put_unconfirmed(line, service, body);
    } else if (type == CONFIRMED || type == COMPLEX_ACK) {
        put_confirmed(line, service, type == COMPLEX_ACK, body);
    } else if (type == ERROR_PDU) {
        put_error_pair(line, body);
    }
    if (body->rest.size) {
        put_tags(line, "parameters", body);
    }
    put_status(line, tare_reader_finish(body));
}

static void put_apdu(decoding *line, tare_reader body) {
    static const uint8_t header_sizes[] = {4, 2, 3, 3, 4, 3, 3, 3};
    unsigned first = tare_read_u8(&body);
    unsigned type = first >> 4;
    bool is_segment = (type == CONFIRMED || type == COMPLEX_ACK) && first & SEGMENTED;
    if (type > ABORT || body.rest.size + 1 < header_sizes[type] + 2U * is_segment) {
        put_error(line, type > ABORT ? "no APDU has this type" : "the APDU's header is cut short");
        return;
    }
    transfer segment = {0};
    put_name(line, "type", pdu_types[type]);
    tare_read_bytes(&body, type == CONFIRMED);
    if (type != UNCONFIRMED) {
        put_unsigned(line, "invoke_id", segment.invoke_id = tare_read_u8(&body));
    }
    if (is_segment || type == SEGMENT_ACK) {
        put_unsigned(line, "segment", segment.next = tare_read_u8(&body));
        put_unsigned(line, "window", tare_read_u8(&body));
    }
    if (type == SEGMENT_ACK) {
        return;
    }
    unsigned service = tare_read_u8(&body);
    put_unsigned(line, type >= REJECT ? "reason" : "service_id", service);
    if (type < REJECT) {
        put_name(line, "service",
                 type == UNCONFIRMED ? NAME_IN(unconfirmed_services, service)
                                     : NAME_IN(confirmed_services, service));
    }
    if (!is_segment || join_segment(line, first, segment, &body.rest)) {
        put_parameters(line, type, service, &body);
    }
}

static void put_network(decoding *line, const tare_bacnet_frame *frame) {
    tare_reader payload = tare_reader_of(frame->payload);
    put_any_hex(line, "origin", frame->origin);
    put_unsigned(line, "control", frame->control);
    if (frame->destination_network) {
        put_unsigned(line, "destination_network", frame->destination_network);
        put_any_hex(line, "destination_address", frame->destination);
    }
    if (frame->source_network) {
        put_unsigned(line, "source_network", frame->source_network);
        put_any_hex(line, "source_address", frame->source);
    }
    if (frame->control & NETWORK_MESSAGE) {
        put_unsigned(line, "network_message", tare_read_u8(&payload));
        put_any_hex(line, "data", payload.rest);
    } else {
        put_apdu(line, payload);
    }
}

extern const decoder bacnet_decoder;

/* A device drops a datagram whose BVLC length is wrong. It is still worth reading. */
static void decode_bacnet(decoding *line, tare_slice datagram) {
    uint8_t mended[UINT16_MAX];
    tare_bacnet_frame frame;
    if (datagram.size < 4 || datagram.size > sizeof mended || datagram.data[0] != 0x81) {
        return;
    }
    size_t stated = (size_t)datagram.data[2] << 8 | datagram.data[3];
    put_line(line, &bacnet_decoder);
    put_unsigned(line, "bvlc_function", datagram.data[1]);
    if (stated != datagram.size) {
        char warning[80];
        snprintf(warning, sizeof warning, "the BVLC length is %zu, but there are %zu bytes", stated,
                 datagram.size);
        put_name(line, "warning", warning);
        memcpy(mended, datagram.data, datagram.size);
        mended[2] = (uint8_t)(datagram.size >> 8);
        mended[3] = (uint8_t)datagram.size;
        datagram.data = mended;
    }
    if (tare_bacnet_parse(datagram, &frame) != TARE_OK) {
        put_error(line, "the NPDU's header is wrong or cut short");
    } else if (frame.payload.size) {
        put_network(line, &frame);
    } else {
        put_any_hex(line, "data", tare_slice_after(datagram, 4));
    }
}

const decoder bacnet_decoder = {
    .name = "bacnet", .udp_ports = {47808, 47809}, .decode = decode_bacnet};
