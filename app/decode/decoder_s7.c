/* S7 communication. */
#include "decoder.h"

#include <stdio.h>
#include <tare/s7.h>

enum { COUNTERS = 0x1c, TIMERS = 0x1d };

static const char *const s7_types[] = {[TARE_S7_JOB] = "job",
                                       [TARE_S7_ACK] = "ack",
                                       [TARE_S7_ACK_DATA] = "ack_data",
                                       [TARE_S7_USER_DATA] = "user_data"};

static const char *const s7_functions[] = {[TARE_S7_READ] = "read",
                                           [TARE_S7_WRITE] = "write",
                                           [0x1a] = "request_download",
                                           "download_block",
                                           "download_ended",
                                           "start_upload",
                                           "upload",
                                           "end_upload",
                                           [0x28] = "program_invocation",
                                           "stop",
                                           [TARE_S7_SETUP] = "setup"};

static const char *const s7_groups[] = {"mode_transition", "programmer", "cyclic", "block", "cpu",
                                        "security",        "block_send", "time"};

static bool claims_s7(tare_slice data) {
    return data.data[0] == 0x32;
}

/* As `tare read` takes it, with the width of one element. */
static void put_s7_address(decoding *line, const tare_s7_pointer *pointer) {
    static const uint8_t widths[] = "BXBBWWDDD";
    char text[32];
    int width = widths[pointer->element_type < sizeof widths - 1 ? pointer->element_type : 0];
    int size = pointer->area == TARE_S7_DATA_BLOCK
                   ? snprintf(text, sizeof text, "DB%u.DB", pointer->block)
                   : snprintf(text, sizeof text, "%c", "IQM"[pointer->area - TARE_S7_INPUTS]);
    snprintf(text + size, sizeof text - (size_t)size, width == 'X' ? "%c%u.%u" : "%c%u", width,
             (unsigned)(pointer->position / 8), (unsigned)(pointer->position % 8));
    put_name(line, "address", text);
}

static tare_status put_s7_pointer(decoding *line, tare_slice *parameters) {
    tare_slice start = *parameters;
    tare_s7_pointer pointer;
    tare_status status = tare_s7_next_pointer(parameters, &pointer);
    if (status != TARE_OK) {
        put_hex(line, "specification", tare_slice_first(start, start.size - parameters->size));
        return status == TARE_ERROR_UNSUPPORTED ? TARE_OK : status;
    }
    if (pointer.area >= TARE_S7_INPUTS && pointer.area <= TARE_S7_DATA_BLOCK) {
        put_s7_address(line, &pointer);
    }
    put_unsigned(line, "area", pointer.area);
    put_unsigned(line, "block", pointer.block);
    if (pointer.area == COUNTERS || pointer.area == TIMERS) {
        put_unsigned(line, "number", pointer.position);
    } else {
        put_unsigned(line, "byte", pointer.position / 8);
        put_unsigned(line, "bit", pointer.position % 8);
    }
    put_unsigned(line, "element_type", pointer.element_type);
    put_unsigned(line, "count", pointer.count);
    return TARE_OK;
}

static tare_status put_s7_data(decoding *line, tare_slice *data, bool has_code, bool has_bytes) {
    uint8_t code = data->size ? data->data[0] : 0;
    tare_slice bytes = {0};
    if (!data->size || (has_bytes && tare_s7_next_data(data, &code, &bytes) != TARE_OK)) {
        return TARE_ERROR_TRUNCATED;
    }
    *data = tare_slice_after(*data, !has_bytes);
    if (has_code) {
        put_unsigned(line, "code", code);
    }
    put_any_hex(line, "data", bytes);
    return TARE_OK;
}

static tare_status put_s7_items(decoding *line, tare_s7_message *message) {
    bool is_job = message->type == TARE_S7_JOB;
    bool writes = message->parameters.data[0] == TARE_S7_WRITE;
    tare_slice pointers = tare_slice_after(message->parameters, 2);
    tare_status status = TARE_OK;
    put_array(line, "items");
    for (size_t i = 0; i < message->parameters.data[1] && status == TARE_OK; i++) {
        put_object(line, NULL);
        status = is_job ? put_s7_pointer(line, &pointers) : TARE_OK;
        if (status == TARE_OK && (writes || !is_job)) {
            status = put_s7_data(line, &message->data, !is_job, is_job == writes);
        }
        put_end(line);
    }
    return status;
}

static tare_status put_s7_parameters(decoding *line, tare_s7_message *message) {
    const uint8_t *bytes = message->parameters.data;
    size_t size = message->parameters.size;
    tare_reader setup = tare_reader_of(tare_slice_after(message->parameters, 2));
    if (message->type == TARE_S7_USER_DATA && size >= 8) {
        put_unsigned(line, "user_type", bytes[5] >> 4);
        put_unsigned(line, "group", bytes[5] & 15);
        put_name(line, "service", NAME_IN(s7_groups, bytes[5] & 15));
        put_unsigned(line, "subfunction", bytes[6]);
        put_unsigned(line, "sequence", bytes[7]);
        return message->data.size ? put_s7_data(line, &message->data, true, true) : TARE_OK;
    }
    if (size) {
        put_unsigned(line, "function", bytes[0]);
        put_name(line, "service", NAME_IN(s7_functions, bytes[0]));
    }
    if (size >= 2 && (bytes[0] == TARE_S7_READ || bytes[0] == TARE_S7_WRITE)) {
        return put_s7_items(line, message);
    }
    if (size >= 8 && bytes[0] == TARE_S7_SETUP) {
        put_unsigned(line, "calling_jobs", tare_read_be(&setup, 2));
        put_unsigned(line, "called_jobs", tare_read_be(&setup, 2));
        put_unsigned(line, "pdu_size", tare_read_be(&setup, 2));
    } else {
        put_any_hex(line, "parameters", tare_slice_after(message->parameters, 1));
        put_any_hex(line, "data", message->data);
    }
    return TARE_OK;
}

extern const decoder s7_decoder;

static void decode_s7(decoding *line, tare_slice pdu) {
    tare_s7_message message;
    put_line(line, &s7_decoder);
    if (tare_s7_parse(pdu, &message) != TARE_OK) {
        put_error(line, "the message is shorter than its header says");
        return;
    }
    const char *type = NAME_IN(s7_types, message.type);
    put_name(line, "type", type ? type : "unknown");
    put_unsigned(line, "reference", message.reference);
    if (message.type == TARE_S7_ACK || message.type == TARE_S7_ACK_DATA) {
        put_unsigned(line, "error_class", message.error >> 8);
        put_unsigned(line, "error_code", message.error & 0xff);
    }
    put_status(line, put_s7_parameters(line, &message));
}

const decoder s7_decoder = {.name = "s7", .claims_iso = claims_s7, .decode = decode_s7};
