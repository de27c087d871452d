/* The adapter's answers to the commands of the encapsulation layer. */
#include "enip_serving.h"

#include "../../core/endian.h"

/* Outcomes that send nothing, beside the status codes of the header. */
enum { IGNORED = -1, WAITING = -2 };

#define STATE_OPERATIONAL 3
#define CARRIES_CIP_ON_TCP 0x20

bool tare_enip_list(tare_enip_adapter *adapter, uint16_t command, const tare_address *local,
                    tare_writer *reply) {
    if (command == TARE_ENIP_LIST_IDENTITY) {
        tare_write_le(reply, (uint32_t)ITEM_IDENTITY << 16 | 1, 4);
        tare_write_le(reply, 34 + (uint32_t)adapter->config.identity.name.size, 2);
        tare_write_le(reply, ENIP_VERSION, 2);
        /* A sockaddr_in, in network order. */
        tare_write_be(reply, 2U << 16 | adapter->listener->address.port, 4);
        tare_write_be(reply, local->family == TARE_IPV4 ? tare_load_be32(local->bytes) : 0, 4);
        tare_write_le64(reply, 0);
        tare_enip_write_identity(adapter, reply);
        tare_write_u8(reply, STATE_OPERATIONAL);
    } else if (command == TARE_ENIP_LIST_SERVICES) {
        tare_write_le(reply, (uint32_t)ITEM_SERVICE << 16 | 1, 4);
        tare_write_le(reply, (uint32_t)ENIP_VERSION << 16 | 20, 4);
        tare_write_le(reply, CARRIES_CIP_ON_TCP, 2);
        tare_write_bytes(reply, TARE_TEXT("Communications\0\0"));
    } else if (command == TARE_ENIP_LIST_INTERFACES) {
        tare_write_le(reply, 0, 2);
    } else {
        return false;
    }
    return true;
}

/* A handle is good on its own TCP connection alone, so it need not be hard to guess. */
static int register_session(enip_session *session, tare_enip_frame *frame, tare_writer *reply) {
    if (frame->data.size != 4) {
        return BAD_LENGTH;
    }
    tare_write_le(reply, ENIP_VERSION, 4);
    if (tare_load_le32(frame->data.data) != ENIP_VERSION) {
        return BAD_VERSION;
    }
    if (session->handle) {
        return BAD_COMMAND;
    }
    frame->session = session->handle = (uint32_t)(session - session->adapter->sessions) + 1;
    return 0;
}

static int carry_message(enip_session *session, const tare_enip_frame *frame, tare_writer *reply) {
    enip_progress *progress = &session->progress;
    bool connected = frame->command == TARE_ENIP_SEND_UNIT_DATA;
    enip_connection *connection = NULL;
    tare_enip_items items;
    if (!session->handle || frame->session != session->handle) {
        return BAD_SESSION;
    }
    if (tare_enip_parse_items(frame->data, &items) != TARE_OK || items.connected != connected ||
        !items.message.size) {
        return BAD_DATA;
    }
    if (connected && !(connection = tare_enip_find_connection(session, items.connection))) {
        return IGNORED;
    }
    /* An originator keeps its connection alive by sending the last message again. */
    if (connected && connection->heard && connection->sequence == items.sequence) {
        progress->repeated = true;
        progress->store_failed = connection->store_failed;
    }
    tare_writer message =
        tare_writer_of(reply->data + ENIP_HEADER + (connected ? 22 : 16),
                       connected ? connection->reply_limit : TARE_CIP_MESSAGE_LIMIT);
    if (!tare_enip_route(session, items.message, connected, &message)) {
        return WAITING;
    }
    if (connected) {
        connection->heard = true;
        connection->sequence = (uint16_t)items.sequence;
        connection->store_failed = progress->store_failed;
        connection->deadline = tare_task_now(&session->task) + connection->timeout;
        items.connection = connection->peer_id;
    }
    items.message = tare_written(&message);
    tare_enip_write_items(reply, &items);
    reply->size += message.size;
    return 0;
}

static int obey(enip_session *session, tare_enip_frame *frame, tare_writer *reply) {
    tare_stream_info info;
    switch (frame->command) {
    case TARE_ENIP_REGISTER_SESSION:
        return register_session(session, frame, reply);
    case TARE_ENIP_SEND_RR_DATA:
    case TARE_ENIP_SEND_UNIT_DATA:
        return carry_message(session, frame, reply);
    default:
        tare_stream_describe(session->stream, &info);
        return tare_enip_list(session->adapter, frame->command, &info.local, reply) ? 0
                                                                                    : BAD_COMMAND;
    }
}

tare_status tare_enip_answer(enip_session *session, tare_enip_frame *frame) {
    tare_enip_counters *counters = &session->adapter->counters;
    tare_writer reply = tare_writer_of(session->reply, sizeof session->reply);
    if (frame->command == TARE_ENIP_NOP || frame->command == TARE_ENIP_UNREGISTER_SESSION) {
        return frame->command == TARE_ENIP_NOP ? TARE_OK : TARE_END;
    }
    reply.size = ENIP_HEADER;
    int outcome = frame->status || frame->options ? IGNORED : obey(session, frame, &reply);
    if (outcome == WAITING) {
        session->progress.waiting = true;
        return TARE_AGAIN;
    }
    session->progress = (enip_progress){0};
    ++*(outcome ? &counters->malformed : &counters->requests);
    if (outcome != IGNORED) {
        frame->status = (uint32_t)outcome;
        tare_enip_seal(reply.data, reply.size, frame);
        session->unsent = tare_written(&reply);
    }
    return TARE_OK;
}
