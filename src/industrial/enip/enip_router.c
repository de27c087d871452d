/* The message router: from a request to its object, also out of another request. */
#include "enip_serving.h"

#include "../../core/endian.h"

#define REPLY_HEAD 4

static int read_request(tare_slice message, tare_cip_request *request) {
    tare_status status = tare_cip_parse_request(message, request);
    return status == TARE_OK                  ? CIP_SUCCESS
           : status == TARE_ERROR_UNSUPPORTED ? CIP_BAD_SEGMENT
           : request->service & CIP_REPLY     ? CIP_NO_SERVICE
                                              : CIP_BAD_PATH_SIZE;
}

static void begin_reply(tare_writer *reply, const tare_cip_request *request) {
    reply->size = 0;
    tare_write_le(reply, request->service | CIP_REPLY, REPLY_HEAD);
}

static void end_reply(tare_writer *reply, int status) {
    if (reply->status != TARE_OK) {
        reply->size = REPLY_HEAD;
        reply->data[3] = 0;
        status = CIP_REPLY_TOO_LARGE;
    }
    reply->data[2] = (uint8_t)status;
}

/* Every part has room at least for its status, so none is carried out unanswered. */
static int serve_parts(enip_session *session, tare_slice data, tare_writer *reply) {
    enip_progress *progress = &session->progress;
    tare_slice message;
    tare_status status;
    size_t count = 0;
    while ((status = tare_cip_parse_part(data, count, &message)) == TARE_OK) {
        count++;
    }
    if (status != TARE_END || !count) {
        return CIP_BAD_PARAMETER;
    }
    if (REPLY_HEAD + 2 + count * (2 + REPLY_HEAD) > reply->capacity) {
        return CIP_REPLY_TOO_LARGE;
    }
    uint8_t *table = reply->data + REPLY_HEAD;
    tare_store_le16(table, (uint16_t)count);
    reply->size = progress->parts ? progress->reply_size : REPLY_HEAD + 2 + 2 * count;
    while (tare_cip_parse_part(data, progress->parts, &message) == TARE_OK) {
        size_t reserved = (count - progress->parts - 1) * REPLY_HEAD;
        tare_writer part =
            tare_writer_of(reply->data + reply->size, reply->capacity - reply->size - reserved);
        tare_cip_request request;
        int outcome = read_request(message, &request);
        begin_reply(&part, &request);
        outcome = outcome ? outcome : tare_enip_serve_object(session, &request, &part);
        if (outcome == CIP_LATER) {
            return outcome;
        }
        end_reply(&part, outcome);
        progress->part_failed |= part.data[2] != CIP_SUCCESS;
        tare_store_le16(table + 2 * (size_t)++progress->parts,
                        (uint16_t)(reply->size - REPLY_HEAD));
        reply->size += part.size;
        progress->reply_size = (uint16_t)reply->size;
    }
    return progress->part_failed ? CIP_EMBEDDED_ERROR : CIP_SUCCESS;
}

static bool names(const tare_cip_request *request, unsigned class_id) {
    return request->class_id == class_id && request->instance == 1;
}

bool tare_enip_route(enip_session *session, tare_slice message, bool connected,
                     tare_writer *reply) {
    tare_cip_request request;
    int status = read_request(message, &request);
    begin_reply(reply, &request);
    if (!status && names(&request, TARE_CIP_CONNECTION_MANAGER) &&
        request.service == CIP_UNCONNECTED_SEND &&
        !(status = tare_enip_unwrap(&request, &message, reply))) {
        status = read_request(message, &request);
        begin_reply(reply, &request);
    }
    if (!status) {
        status = names(&request, TARE_CIP_ROUTER) && request.service == TARE_CIP_MULTIPLE
                     ? serve_parts(session, request.data, reply)
                 : names(&request, TARE_CIP_CONNECTION_MANAGER) && !connected
                     ? tare_enip_serve_manager(session, &request, reply)
                     : tare_enip_serve_object(session, &request, reply);
    }
    if (status != CIP_LATER) {
        end_reply(reply, status);
    }
    return status != CIP_LATER;
}
