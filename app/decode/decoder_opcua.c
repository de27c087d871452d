/* OPC UA's binary protocol: a line for each chunk, and the service's part with the last. */
#include "opcua_values.h"

#include <string.h>

#define NO_SECURITY "http://opcfoundation.org/UA/SecurityPolicy#None"

enum { CHUNK_HEADER = 8, SERVICE_FAULT = 397, DATA_CHANGE = 811 };
enum { SECURITY_UNKNOWN, SECURITY_NONE, SECURITY_ON };

typedef void put_members(decoding *line, tare_reader *body);

/* `id` is that of the request's binary encoding. */
typedef struct opcua_service {
    uint16_t id, response_id;
    const char *name;
    put_members *request, *response;
} opcua_service;

static void pass(tare_reader *body, int type) {
    union {
        uint64_t number;
        tare_slice bytes;
    } any;
    tare_opcua_read(body, type, &any);
}

/* A null array is empty. Each element takes a byte or more, so loops end with the input. */
static uint32_t read_length(tare_reader *body) {
    uint32_t length = tare_read_le(body, 4);
    tare_reader_fail(body, length != UINT32_MAX && length > body->rest.size ? TARE_ERROR_TRUNCATED
                                                                            : TARE_OK);
    return length == UINT32_MAX || body->status != TARE_OK ? 0 : length;
}

static void pass_array(tare_reader *body, int type) {
    for (uint32_t left = read_length(body); left && body->status == TARE_OK; left--) {
        pass(body, type);
    }
}

static void put_each(decoding *line, const char *key, tare_reader *body, put_members *members) {
    put_array(line, key);
    for (uint32_t left = read_length(body); left && body->status == TARE_OK; left--) {
        put_object(line, NULL);
        members(line, body);
        put_end(line);
    }
    put_end(line);
}

static void put_number(decoding *line, const char *key, tare_reader *body) {
    put_opcua(line, key, TARE_OPCUA_UINT32, body);
}

static void put_result(decoding *line, tare_reader *body) {
    put_number(line, "status", body);
}

static void put_results(decoding *line, tare_reader *body) {
    put_each(line, "results", body, put_result);
}

static void put_attribute(decoding *line, tare_reader *body) {
    put_opcua(line, "node", TARE_OPCUA_NODE_ID, body);
    put_number(line, "attribute", body);
    if (!tare_read_if(body, TARE_TEXT("\xff\xff\xff\xff"))) {
        put_opcua(line, "range", TARE_OPCUA_STRING, body);
    }
}

static void put_node_to_read(decoding *line, tare_reader *body) {
    put_attribute(line, body);
    pass(body, TARE_OPCUA_QUALIFIED_NAME);
}

static void put_read(decoding *line, tare_reader *body) {
    tare_read_bytes(body, 12); /* The greatest age, and which timestamps. */
    put_each(line, "nodes", body, put_node_to_read);
}

static void put_read_results(decoding *line, tare_reader *body) {
    put_each(line, "results", body, put_data_value);
}

static void put_node_to_write(decoding *line, tare_reader *body) {
    put_attribute(line, body);
    put_data_value(line, body);
}

static void put_write(decoding *line, tare_reader *body) {
    put_each(line, "nodes", body, put_node_to_write);
}

static void put_node_to_browse(decoding *line, tare_reader *body) {
    put_opcua(line, "node", TARE_OPCUA_NODE_ID, body);
    put_number(line, "direction", body);
    put_opcua(line, "reference_type", TARE_OPCUA_NODE_ID, body);
    tare_read_bytes(body, 9); /* Whether subtypes count, and two masks. */
}

static void put_browse(decoding *line, tare_reader *body) {
    pass(body, TARE_OPCUA_NODE_ID);
    tare_read_bytes(body, 16); /* The rest of the view, and the most references. */
    put_each(line, "nodes", body, put_node_to_browse);
}

static void put_reference(decoding *line, tare_reader *body) {
    put_opcua(line, "reference_type", TARE_OPCUA_NODE_ID, body);
    put_opcua(line, "forward", TARE_OPCUA_BOOLEAN, body);
    put_opcua(line, "node", TARE_OPCUA_EXPANDED_NODE_ID, body);
    put_opcua(line, "browse_name", TARE_OPCUA_QUALIFIED_NAME, body);
    put_opcua(line, "display_name", TARE_OPCUA_LOCALIZED_TEXT, body);
    put_number(line, "node_class", body);
    put_opcua(line, "type_definition", TARE_OPCUA_EXPANDED_NODE_ID, body);
}

static void put_browse_result(decoding *line, tare_reader *body) {
    put_result(line, body);
    pass(body, TARE_OPCUA_BYTE_STRING);
    put_each(line, "references", body, put_reference);
}

static void put_browse_results(decoding *line, tare_reader *body) {
    put_each(line, "results", body, put_browse_result);
}

static void put_method(decoding *line, tare_reader *body) {
    put_opcua(line, "node", TARE_OPCUA_NODE_ID, body);
    put_opcua(line, "method", TARE_OPCUA_NODE_ID, body);
    put_each(line, "arguments", body, put_variant);
}

static void put_call(decoding *line, tare_reader *body) {
    put_each(line, "nodes", body, put_method);
}

static void put_call_result(decoding *line, tare_reader *body) {
    put_result(line, body);
    pass_array(body, TARE_OPCUA_STATUS_CODE);
    pass_array(body, TARE_OPCUA_DIAGNOSTIC_INFO);
    put_each(line, "arguments", body, put_variant);
}

static void put_call_results(decoding *line, tare_reader *body) {
    put_each(line, "results", body, put_call_result);
}

static void put_node_to_monitor(decoding *line, tare_reader *body) {
    put_node_to_read(line, body);
    tare_read_bytes(body, 4); /* The mode. */
    put_number(line, "client_handle", body);
    put_opcua(line, "sampling_ms", TARE_OPCUA_DOUBLE, body);
    pass(body, TARE_OPCUA_EXTENSION_OBJECT);
    tare_read_bytes(body, 5); /* The queue's size, and which end it drops. */
}

static void put_monitor(decoding *line, tare_reader *body) {
    put_number(line, "subscription", body);
    tare_read_bytes(body, 4);
    put_each(line, "nodes", body, put_node_to_monitor);
}

static void put_change(decoding *line, tare_reader *body) {
    put_number(line, "client_handle", body);
    put_data_value(line, body);
}

static void put_notice(decoding *line, tare_reader *body) {
    uint32_t type = read_standard_id(body);
    tare_reader content = {0};
    if (tare_read_u8(body)) {
        tare_opcua_read(body, TARE_OPCUA_BYTE_STRING, &content.rest);
    }
    put_unsigned(line, "type_id", type);
    if (type == DATA_CHANGE) {
        put_each(line, "changes", &content, put_change);
        tare_reader_fail(body, content.status);
    } else {
        put_any_hex(line, "data", content.rest);
    }
}

static void put_published(decoding *line, tare_reader *body) {
    put_number(line, "subscription", body);
    pass_array(body, TARE_OPCUA_UINT32);
    tare_read_bytes(body, 13); /* Whether there is more, the message's number, and its time. */
    put_each(line, "notifications", body, put_notice);
}

static const opcua_service opcua_services[] = {
    {SERVICE_FAULT, SERVICE_FAULT, "ServiceFault", NULL, NULL},
    {422, 425, "FindServers", NULL, NULL},
    {428, 431, "GetEndpoints", NULL, NULL},
    {437, 440, "RegisterServer", NULL, NULL},
    {446, 449, "OpenSecureChannel", NULL, NULL},
    {452, 455, "CloseSecureChannel", NULL, NULL},
    {461, 464, "CreateSession", NULL, NULL},
    {467, 470, "ActivateSession", NULL, NULL},
    {473, 476, "CloseSession", NULL, NULL},
    {479, 482, "Cancel", NULL, NULL},
    {488, 491, "AddNodes", NULL, NULL},
    {494, 497, "AddReferences", NULL, put_results},
    {500, 503, "DeleteNodes", NULL, put_results},
    {506, 509, "DeleteReferences", NULL, put_results},
    {527, 530, "Browse", put_browse, put_browse_results},
    {533, 536, "BrowseNext", NULL, put_browse_results},
    {554, 557, "TranslateBrowsePathsToNodeIds", NULL, NULL},
    {560, 563, "RegisterNodes", NULL, NULL},
    {566, 569, "UnregisterNodes", NULL, NULL},
    {615, 618, "QueryFirst", NULL, NULL},
    {621, 624, "QueryNext", NULL, NULL},
    {631, 634, "Read", put_read, put_read_results},
    {664, 667, "HistoryRead", NULL, NULL},
    {673, 676, "Write", put_write, put_results},
    {700, 703, "HistoryUpdate", NULL, NULL},
    {712, 715, "Call", put_call, put_call_results},
    {751, 754, "CreateMonitoredItems", put_monitor, NULL},
    {763, 766, "ModifyMonitoredItems", NULL, NULL},
    {769, 772, "SetMonitoringMode", NULL, put_results},
    {775, 778, "SetTriggering", NULL, NULL},
    {781, 784, "DeleteMonitoredItems", NULL, put_results},
    {787, 790, "CreateSubscription", NULL, NULL},
    {793, 796, "ModifySubscription", NULL, NULL},
    {799, 802, "SetPublishingMode", NULL, put_results},
    {826, 829, "Publish", NULL, put_published},
    {832, 835, "Republish", NULL, NULL},
    {841, 844, "TransferSubscriptions", NULL, NULL},
    {847, 850, "DeleteSubscriptions", NULL, put_results},
    {12208, 12209, "FindServersOnNetwork", NULL, NULL},
    {12211, 12212, "RegisterServer2", NULL, NULL}};

static const opcua_service *service_of(uint32_t id) {
    for (size_t i = 0; i < sizeof opcua_services / sizeof *opcua_services; i++) {
        if (opcua_services[i].id == id || opcua_services[i].response_id == id) {
            return &opcua_services[i];
        }
    }
    return NULL;
}

/* The session's token is a secret, and is left out. */
static void put_service(decoding *line, tare_reader *body, bool is_whole) {
    uint32_t id = read_standard_id(body);
    const opcua_service *service = service_of(id);
    if (body->status != TARE_OK) {
        return;
    }
    put_unsigned(line, "service_id", id);
    if (!service) {
        return;
    }
    bool is_response = id == service->response_id;
    put_name(line, "service", service->name);
    put_bool(line, "response", is_response);
    if (!is_response) {
        pass(body, TARE_OPCUA_NODE_ID);
    }
    put_opcua(line, "timestamp", TARE_OPCUA_DATE_TIME, body);
    put_number(line, "handle", body);
    if (is_response) {
        put_result(line, body);
        pass(body, TARE_OPCUA_DIAGNOSTIC_INFO);
        pass_array(body, TARE_OPCUA_STRING);
    } else {
        tare_read_bytes(body, 4);
        pass(body, TARE_OPCUA_STRING);
        tare_read_bytes(body, 4);
    }
    pass(body, TARE_OPCUA_EXTENSION_OBJECT);
    put_members *members = is_response ? service->response : service->request;
    if (members && is_whole) {
        members(line, body);
    }
}

static void put_abort(decoding *line, tare_reader *body) {
    put_result(line, body);
    put_opcua(line, "reason", TARE_OPCUA_STRING, body);
}

/* Whether a secured channel only signs is itself secret, so a known service is the sign of it. Its
 * chunks end in signatures of unknown size, and are not joined. */
static void put_chunk_body(decoding *line, uint8_t chunk, tare_reader *body) {
    uint8_t security = *(uint8_t *)line->notes;
    tare_reader ahead = tare_reader_of(tare_slice_after(body->rest, 8));
    if (security != SECURITY_NONE && !join_has_begun(line) &&
        !service_of(read_standard_id(&ahead))) {
        put_bool(line, "encrypted", true);
        return;
    }
    put_number(line, "sequence", body);
    put_number(line, "request_id", body);
    if (chunk == 'A') {
        join_drop(line);
        put_abort(line, body);
    } else if (security == SECURITY_ON) {
        put_service(line, body, chunk == 'F');
    } else if (join_piece(line, body->rest, chunk == 'F', &body->rest)) {
        put_service(line, body, true);
    }
}

static void put_security(decoding *line, tare_reader *body) {
    tare_slice policy;
    tare_opcua_read(body, TARE_OPCUA_STRING, &policy);
    put_text(line, "policy", policy);
    *(uint8_t *)line->notes =
        tare_slice_equal(policy, TARE_TEXT(NO_SECURITY)) ? SECURITY_NONE : SECURITY_ON;
    pass(body, TARE_OPCUA_BYTE_STRING);
    pass(body, TARE_OPCUA_BYTE_STRING);
}

static size_t measure_opcua(tare_slice start) {
    static const char kinds[][5] = {"MSGF", "MSGC", "MSGA", "OPNF", "OPNC",
                                    "CLOF", "HELF", "ACKF", "ERRF", "RHEF"};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (memcmp(start.data, kinds[i], start.size < 4 ? start.size : 4) == 0) {
            tare_reader header = tare_reader_of(tare_slice_after(start, 4));
            size_t size = tare_read_le(&header, 4);
            return start.size >= CHUNK_HEADER && size < CHUNK_HEADER + 8 ? NO_MESSAGE : size;
        }
    }
    return NO_MESSAGE;
}

extern const decoder opcua_decoder;

static void decode_opcua(decoding *line, tare_slice message) {
    static const char *const terms[] = {"version", "receive_buffer", "send_buffer", "max_message",
                                        "max_chunks"};
    tare_reader body = tare_reader_of(tare_slice_after(message, CHUNK_HEADER));
    uint8_t kind = message.data[0];
    put_line(line, &opcua_decoder);
    put_text(line, "type", tare_slice_first(message, 3));
    put_text(line, "chunk", tare_slice_of(message.data + 3, 1));
    put_unsigned(line, "size", message.size);
    for (size_t i = 0; (kind == 'H' || kind == 'A') && i < sizeof terms / sizeof *terms; i++) {
        put_number(line, terms[i], &body);
    }
    if (kind == 'R') {
        put_opcua(line, "server", TARE_OPCUA_STRING, &body);
    }
    if (kind == 'H' || kind == 'R') {
        put_opcua(line, "endpoint", TARE_OPCUA_STRING, &body);
    } else if (kind == 'E') {
        put_abort(line, &body);
    } else if (kind != 'A') {
        put_number(line, "channel", &body);
        if (kind == 'O') {
            put_security(line, &body);
        } else {
            put_number(line, "token", &body);
        }
        put_chunk_body(line, message.data[3], &body);
    }
    put_status(line, body.status);
}

const decoder opcua_decoder = {.name = "opcua",
                               .tcp_port = 4840,
                               .measure = measure_opcua,
                               .is_unmistakable = true,
                               .decode = decode_opcua};
