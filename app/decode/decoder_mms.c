#include "mms_values.h"

#include "mms_text.h"

enum { PRIMITIVE = 0x80, CONSTRUCTED = 0xa0, SEQUENCE = 0x30 };
enum { DEFINE_LIST = 11, DELETE_LIST = 13 };

extern const decoder mms_decoder;

/* A field that must be there. A fault goes to the body, which ends the line with an error. */
static tare_reader need(tare_reader *body, unsigned tag) {
    tare_reader field = tare_mms_enter(body, tag);
    tare_reader_fail(body, field.status);
    return field;
}

static void put_optional_number(decoding *line, const char *key, tare_reader *body, unsigned tag) {
    tare_reader field = tare_mms_enter(body, tag);
    int64_t number = field.rest.size && field.rest.data[0] & 0x80 ? -1 : 0;
    if (field.rest.size - 1 >= 7) {
        tare_reader_fail(body, field.status == TARE_OK ? TARE_ERROR_RANGE : TARE_OK);
        return;
    }
    while (field.rest.size) {
        number = number * 256 + tare_read_u8(&field);
    }
    put_signed(line, key, number);
}

static void put_flag(decoding *line, const char *key, tare_reader *body, unsigned tag) {
    tare_reader field = tare_mms_enter(body, tag);
    if (field.status == TARE_OK) {
        put_bool(line, key, tare_read_u8(&field));
    }
}

static void put_object_name(decoding *line, const char *key, tare_reader *from) {
    tare_slice device, name = tare_mms_read_name(from, &device);
    put_object(line, key);
    if (device.size) {
        put_text(line, "device", device);
    }
    put_text(line, "name", name);
    put_end(line);
}

/* One that is not given by its name is null. */
static void put_variables(decoding *line, tare_reader *body, tare_reader list) {
    put_array(line, "variables");
    while (list.rest.size) {
        tare_reader item = need(&list, SEQUENCE), name = tare_mms_enter(&item, CONSTRUCTED);
        if (name.status == TARE_OK) {
            put_object_name(line, NULL, &name);
            tare_reader_fail(&list, name.status);
        } else {
            put_null(line, NULL);
        }
    }
    put_end(line);
    tare_reader_fail(body, list.status);
}

static void put_access(decoding *line, tare_reader *body, tare_reader *choice) {
    tare_reader name = tare_mms_enter(choice, CONSTRUCTED + 1);
    if (name.status == TARE_OK) {
        put_object_name(line, "data_set", &name);
        tare_reader_fail(body, name.status);
    } else {
        put_variables(line, body, need(choice, CONSTRUCTED));
    }
}

/* Each component in order, with how deep it is. The whole has no name and the depth zero. */
static void put_type(decoding *line, tare_reader *body, tare_reader type) {
    tare_reader levels[MMS_DEEPEST];
    tare_reader name = {.status = TARE_ERROR_SYNTAX};
    put_array(line, "type");
    for (size_t depth = 0; body->status == TARE_OK;) {
        tare_reader sized = type;
        tare_mms_element kind = tare_mms_read_element(&type);
        tare_reader fields = tare_reader_of(kind.content);
        put_object(line, NULL);
        if (name.status == TARE_OK) {
            put_text(line, "name", name.rest);
        }
        put_unsigned(line, "depth", depth);
        put_unsigned(line, "kind", kind.number);
        if (kind.tag == CONSTRUCTED + TARE_MMS_FLOAT) {
            put_optional_number(line, "size", &fields, 2);
        } else if (kind.tag < CONSTRUCTED && kind.content.size) {
            put_optional_number(line, "size", &sized, kind.tag);
        }
        put_end(line);
        if (kind.tag == CONSTRUCTED + TARE_MMS_STRUCTURE && depth < MMS_DEEPEST) {
            tare_mms_enter(&fields, PRIMITIVE);
            levels[depth++] = need(&fields, CONSTRUCTED + 1);
        } else if (kind.tag == CONSTRUCTED + TARE_MMS_STRUCTURE) {
            tare_reader_fail(body, TARE_ERROR_LIMIT);
        }
        tare_reader_fail(body, type.status ? type.status : fields.status);
        while (depth && !levels[depth - 1].rest.size) {
            depth--;
        }
        if (!depth) {
            break;
        }
        tare_reader component = need(&levels[depth - 1], SEQUENCE);
        name = tare_mms_enter(&component, PRIMITIVE);
        type = need(&component, CONSTRUCTED + 1);
        tare_reader_fail(body, type.status);
    }
    put_end(line);
}

static void put_values(decoding *line, tare_reader *body, unsigned tag) {
    tare_reader values = need(body, tag);
    if (values.status == TARE_OK) {
        put_mms_values(line, "values", values.rest);
    }
}

static void put_request(decoding *line, uint32_t service, tare_reader *body) {
    tare_reader part = {0};
    switch (service) {
    case TARE_MMS_STATUS:
        put_bool(line, "extended", tare_read_u8(body));
        break;
    case TARE_MMS_GET_NAME_LIST:
        part = need(body, CONSTRUCTED);
        put_optional_number(line, "object_class", &part, PRIMITIVE);
        part = need(body, CONSTRUCTED + 1);
        for (int i = 0; i < 2; i++) {
            tare_reader text = tare_mms_enter(i ? body : &part, i ? PRIMITIVE + 2 : PRIMITIVE + 1);
            if (text.status == TARE_OK) {
                put_text(line, i ? "after" : "device", text.rest);
            }
        }
        break;
    case TARE_MMS_READ:
        put_flag(line, "with_names", body, PRIMITIVE);
        part = need(body, CONSTRUCTED + 1);
        put_access(line, body, &part);
        break;
    case TARE_MMS_WRITE:
        put_access(line, body, body);
        put_values(line, body, CONSTRUCTED);
        break;
    case TARE_MMS_GET_TYPE:
        if (body->rest.size && body->rest.data[0] == CONSTRUCTED) {
            part = need(body, CONSTRUCTED);
            put_object_name(line, "variable", &part);
        }
        break;
    case DEFINE_LIST:
        put_object_name(line, "data_set", body);
        put_variables(line, body, need(body, CONSTRUCTED));
        break;
    case TARE_MMS_GET_MEMBERS:
        put_object_name(line, "data_set", body);
        break;
    case DELETE_LIST:
        put_optional_number(line, "scope", body, PRIMITIVE);
        put_array(line, "data_sets");
        for (part.rest = tare_mms_enter(body, CONSTRUCTED + 1).rest; part.rest.size;) {
            put_object_name(line, NULL, &part);
        }
        put_end(line);
        break;
    default:
        put_hex(line, "body", body->rest);
        break;
    }
    tare_reader_fail(body, part.status);
}

static void put_write_results(decoding *line, tare_reader *body) {
    put_array(line, "results");
    while (body->rest.size) {
        tare_mms_data result;
        if (tare_mms_enter(body, PRIMITIVE + 1).status == TARE_OK) {
            put_name(line, NULL, "success");
        } else if (tare_mms_read_data(body, &result), result.type == TARE_MMS_FAILURE) {
            put_name(line, NULL, tare_mms_failure_text(result.value.as.integer));
        } else {
            tare_reader_fail(body, TARE_ERROR_SYNTAX);
        }
    }
    put_end(line);
}

static void put_response(decoding *line, uint32_t service, tare_reader *body) {
    static const char *const identity[] = {"vendor", "model", "revision"};
    tare_reader part = {0};
    switch (service) {
    case TARE_MMS_STATUS:
        put_optional_number(line, "logical_status", body, PRIMITIVE);
        put_optional_number(line, "physical_status", body, PRIMITIVE + 1);
        break;
    case TARE_MMS_GET_NAME_LIST:
        put_array(line, "names");
        for (part = need(body, CONSTRUCTED); part.rest.size;) {
            put_text(line, NULL, tare_mms_read_element(&part).content);
        }
        put_end(line);
        put_flag(line, "more", body, PRIMITIVE + 1);
        break;
    case TARE_MMS_IDENTIFY:
        for (unsigned i = 0; i < 3; i++) {
            put_text(line, identity[i], need(body, PRIMITIVE + i).rest);
        }
        break;
    case TARE_MMS_READ:
        if (body->rest.size && body->rest.data[0] == CONSTRUCTED) {
            part = need(body, CONSTRUCTED);
            put_access(line, body, &part);
        }
        put_values(line, body, CONSTRUCTED + 1);
        break;
    case TARE_MMS_WRITE:
        put_write_results(line, body);
        break;
    case TARE_MMS_GET_TYPE:
        put_flag(line, "deletable", body, PRIMITIVE);
        tare_mms_enter(body, CONSTRUCTED + 1);
        put_type(line, body, need(body, CONSTRUCTED + 2));
        break;
    case TARE_MMS_GET_MEMBERS:
        put_flag(line, "deletable", body, PRIMITIVE);
        put_variables(line, body, need(body, CONSTRUCTED + 1));
        break;
    case DELETE_LIST:
        put_optional_number(line, "matched", body, PRIMITIVE);
        put_optional_number(line, "deleted", body, PRIMITIVE + 1);
        break;
    default:
        put_hex(line, "body", body->rest);
        break;
    }
    tare_reader_fail(body, part.status);
}

static void put_initiation(decoding *line, tare_reader *body) {
    static const char *const keys[] = {"pdu_size", "calling_requests", "called_requests",
                                       "nesting"};
    for (unsigned i = 0; i < 4; i++) {
        put_optional_number(line, keys[i], body, PRIMITIVE + i);
    }
    tare_reader detail = need(body, CONSTRUCTED + 4);
    put_optional_number(line, "version", &detail, PRIMITIVE);
    put_hex(line, "parameters", tare_slice_after(need(&detail, PRIMITIVE + 1).rest, 1));
    put_hex(line, "services", tare_slice_after(need(&detail, PRIMITIVE + 2).rest, 1));
    tare_reader_fail(body, detail.status);
}

static void put_service(decoding *line, const tare_mms_message *message, tare_reader *body) {
    static const char *const services[] = {"status",
                                           "get_name_list",
                                           "identify",
                                           "rename",
                                           "read",
                                           "write",
                                           "get_variable_access_attributes",
                                           [DEFINE_LIST] = "define_named_variable_list",
                                           "get_named_variable_list_attributes",
                                           "delete_named_variable_list",
                                           [37] = "get_domain_attributes",
                                           [46] = "obtain_file",
                                           [65] = "read_journal",
                                           [72] = "file_open",
                                           "file_read",
                                           "file_close",
                                           "file_rename",
                                           "file_delete",
                                           "file_directory"};
    put_unsigned(line, "service_id", message->service);
    if (message->pdu != TARE_MMS_UNCONFIRMED) {
        put_name(line, "service", NAME_IN(services, message->service));
        (message->pdu == TARE_MMS_REQUEST ? put_request : put_response)(line, message->service,
                                                                        body);
    } else if (message->service == 0) {
        put_name(line, "service", "information_report");
        put_request(line, TARE_MMS_WRITE, body); /* The two have the same fields. */
    } else {
        put_hex(line, "body", body->rest);
    }
}

static void put_pdu(decoding *line, const tare_mms_message *message) {
    tare_reader body = tare_reader_of(message->body);
    switch (message->pdu) {
    case TARE_MMS_REQUEST:
    case TARE_MMS_RESPONSE:
    case TARE_MMS_UNCONFIRMED:
        put_service(line, message, &body);
        break;
    case TARE_MMS_INITIATE:
    case TARE_MMS_INITIATED:
        put_initiation(line, &body);
        break;
    case TARE_MMS_ERROR:
    case TARE_MMS_REJECT:
    case TARE_MMS_CANCEL_ERROR:
    case TARE_MMS_INITIATE_ERROR:
    case TARE_MMS_CONCLUDE_ERROR:
        put_name(line, "cause", mms_cause_name(message->pdu, message->service));
        put_unsigned(line, "code", message->code);
        put_name(line, "reason", mms_code_name(message->pdu, message->service, message->code));
        break;
    default:
        break;
    }
    put_status(line, body.status);
}

static const char *session_name(uint8_t code) {
    static const char *const names[] = {[TARE_MMS_TRANSFER] = "data",
                                        [TARE_MMS_FINISH] = "finish",
                                        [TARE_MMS_DISCONNECT] = "disconnect",
                                        [TARE_MMS_REFUSE] = "refuse",
                                        [TARE_MMS_CONNECT] = "connect",
                                        [TARE_MMS_ACCEPT] = "accept",
                                        [TARE_MMS_ABORT] = "abort"};
    return NAME_IN(names, code);
}

/* No message of S7 begins with a code of the session layer. */
static bool claims(tare_slice data) {
    return data.size >= 2 && session_name(data.data[0]);
}

static void decode_message(decoding *line, tare_slice bytes) {
    static const char *const pdus[] = {
        "request",        "response",  "error",        "unconfirmed",   "reject",
        "cancel",         "cancelled", "cancel_error", "initiate",      "initiated",
        "initiate_error", "conclude",  "concluded",    "conclude_error"};
    tare_mms_message message;
    tare_status status = tare_mms_parse(bytes, &message);
    put_line(line, &mms_decoder);
    put_name(line, "session", session_name(message.session));
    if (message.context) {
        put_unsigned(line, "context", message.context);
    }
    if (status == TARE_OK && message.application.size && message.session != TARE_MMS_CONNECT) {
        put_unsigned(line, "result", message.result);
    }
    put_name(line, "pdu", NAME_IN(pdus, message.pdu));
    if (message.has_invoke) {
        put_unsigned(line, "invoke", message.invoke);
    }
    if (status == TARE_OK) {
        put_pdu(line, &message);
    } else {
        put_error(line, status == TARE_ERROR_SYNTAX ? "a malformed PDU"
                                                    : "a malformed session or presentation layer");
    }
}

const decoder mms_decoder = {.name = "mms", .claims_iso = claims, .decode = decode_message};
