/* The listener, and each connection's way from the transport's handshake to its release. */
#include "mms_serving.h"

#include <string.h>
#include <tare/allow_list.h>

enum { FRESH, CONNECTED, ASSOCIATED, CONCLUDED, CLOSING };

#define DEFAULT_CONNECTIONS 2
#define DEFAULT_PDU 4096
#define MOST_CONNECTIONS 1000
#define ASSOCIATION_TIME TARE_SECONDS(10)
#define EVICTION_IDLE TARE_SECONDS(30)
/* Beyond a PDU. The input's also lets an association of 700 bytes into the smallest. */
#define INPUT_MARGIN 448
#define OUTPUT_MARGIN (TARE_ISO_DATA_HEADER + MMS_TRANSFER_HEADER)

_Static_assert(TARE_ALIGN(sizeof(tare_mms_server)) <= 88 + 28 * sizeof(void *) &&
                   sizeof(mms_connection) + INPUT_MARGIN + OUTPUT_MARGIN <=
                       640 + 40 * sizeof(void *),
               "TARE_MMS_SERVER_SIZE");

static tare_writer room(const mms_connection *connection, size_t size) {
    return tare_writer_of(connection->output + OUTPUT_MARGIN, size);
}

static void send_reply(mms_connection *connection) {
    const tare_writer *reply = &connection->exchange.reply;
    if (!connection->exchange.waiting && reply->size) {
        connection->link.message =
            tare_mms_wrap(tare_span_of(reply->data, reply->size), connection->terms.mms);
    }
}

static tare_status confirm(mms_connection *connection, const tare_iso_tpdu *request) {
    tare_writer output = room(connection, MMS_LEAST_PDU);
    tare_iso_tpdu answer = *request;
    answer.type = TARE_ISO_CONFIRM;
    answer.destination = request->source;
    answer.source = 1;
    answer.data.size = 0;
    tare_iso_write(&output, &answer);
    connection->link.unsent = tare_written(&output);
    connection->link.tpdu_size = request->size;
    connection->phase = CONNECTED;
    return output.status;
}

static tare_status take_message(mms_connection *connection, tare_slice bytes) {
    tare_mms_message message;
    tare_status parsed = tare_mms_parse(bytes, &message);
    tare_writer output = room(connection, MMS_LEAST_PDU);
    uint8_t phase = connection->phase;
    if (parsed == TARE_ERROR_PROTOCOL || message.session == TARE_MMS_ABORT) {
        return parsed == TARE_OK ? TARE_END : parsed;
    }
    if (message.session == TARE_MMS_TRANSFER && phase == ASSOCIATED &&
        message.context == connection->terms.mms) {
        connection->exchange.reply = room(connection, connection->terms.pdu_size);
        tare_mms_answer(connection, &message, parsed);
        send_reply(connection);
        connection->phase = message.pdu == TARE_MMS_CONCLUDE ? CONCLUDED : ASSOCIATED;
        return TARE_OK;
    }
    if (message.session == TARE_MMS_CONNECT && phase == CONNECTED) {
        bool accepted = tare_mms_answer_connect(&output, &message, &connection->terms);
        connection->server->counters.malformed += !accepted;
        connection->phase = accepted ? ASSOCIATED : CLOSING;
    } else if (message.session == TARE_MMS_FINISH && phase >= ASSOCIATED) {
        tare_mms_write_release(&output, TARE_MMS_DISCONNECT, connection->terms.acse);
        connection->phase = CLOSING;
    } else {
        return TARE_ERROR_PROTOCOL;
    }
    connection->link.message = tare_span_of(output.data, output.size);
    return output.status;
}

static bool is_malformed(tare_status status) {
    return status == TARE_ERROR_PROTOCOL || status == TARE_ERROR_LIMIT;
}

static tare_status receive(mms_connection *connection) {
    tare_iso_tpdu tpdu;
    tare_status status = tare_iso_receive(&connection->link, &tpdu);
    bool fresh = connection->phase == FRESH;
    if (status == TARE_OK) {
        connection->active = tare_task_now(&connection->task);
        status = tpdu.type == TARE_ISO_DATA && !fresh     ? take_message(connection, tpdu.data)
                 : tpdu.type == TARE_ISO_CONNECT && fresh ? confirm(connection, &tpdu)
                 : tpdu.type == TARE_ISO_DISCONNECT       ? TARE_END
                                                          : TARE_ERROR_PROTOCOL;
    }
    if (!fresh && is_malformed(status)) {
        /* The session's abort, for a protocol error, with the transport released. */
        connection->link.unsent = TARE_TEXT("\3\0\0\x0c\2\xf0\x80\x19\3\x11\1\5");
        connection->server->counters.malformed++;
        connection->phase = CLOSING;
        return TARE_OK;
    }
    return status;
}

static tare_status converse(mms_connection *connection) {
    tare_status status;
    do {
        if (connection->exchange.waiting) {
            tare_mms_resume(connection);
            send_reply(connection);
        }
        if (connection->exchange.waiting) {
            /* A peer that has only finished its output still gets the reply. */
            tare_slice more;
            status = tare_stream_peek(connection->link.stream, &more);
            return status > TARE_END ? status : TARE_AGAIN;
        }
        if ((status = tare_iso_flush(&connection->link)) != TARE_OK) {
            return status;
        }
        status = connection->phase == CLOSING          ? TARE_END
                 : tare_task_yields(&connection->task) ? TARE_AGAIN
                                                       : receive(connection);
    } while (status == TARE_OK);
    return status;
}

static void drop(mms_connection *connection, bool abort) {
    (connection->link.stream->operations->close)(connection->link.stream, abort);
    connection->link.stream = NULL;
    connection->server->counters.connections.used--;
    tare_point_command_cancel(&connection->exchange.command);
    tare_timer_set(&connection->timer, TARE_NEVER);
    tare_task_cancel(&connection->task);
    tare_task_wake(&connection->server->task);
}

static void run_connection(tare_task *task) {
    mms_connection *connection = TARE_CONTAINER(task, mms_connection, task);
    tare_mms_server *server = connection->server;
    tare_status status = converse(connection);
    tare_time deadline =
        connection->active + (connection->phase == ASSOCIATED
                                  ? TARE_MILLISECONDS(server->model.config.idle_timeout_ms)
                                  : ASSOCIATION_TIME);
    if (status != TARE_AGAIN || deadline <= tare_task_now(task)) {
        server->counters.malformed += is_malformed(status);
        server->counters.dropped += status == TARE_AGAIN;
        drop(connection, status != TARE_END);
    } else if (deadline < connection->timer.deadline || tare_timer_expired(&connection->timer)) {
        tare_timer_set(&connection->timer, deadline);
    }
}

/* A free slot, or NULL with the timer set for when one can be taken. */
static mms_connection *make_room(tare_mms_server *server) {
    mms_connection *idlest = server->connections;
    for (uint32_t i = 0; i < server->model.config.connections; i++) {
        mms_connection *slot = &server->connections[i];
        if (!slot->link.stream) {
            return slot;
        }
        idlest = slot->active < idlest->active ? slot : idlest;
    }
    if (idlest->active + EVICTION_IDLE > tare_task_now(&server->task)) {
        tare_timer_set(&server->timer, idlest->active + EVICTION_IDLE);
        return NULL;
    }
    server->counters.dropped++;
    drop(idlest, true);
    return idlest;
}

static void seat(tare_mms_server *server, mms_connection *slot) {
    tare_usage *usage = &server->counters.connections;
    uint32_t pdu_size = server->model.config.pdu_size;
    uint8_t *output = slot->output;
    *slot = (mms_connection){.active = tare_task_now(&server->task),
                             .server = server,
                             .link = {.stream = server->waiting,
                                      .input = tare_writer_of(output + OUTPUT_MARGIN + pdu_size,
                                                              INPUT_MARGIN + pdu_size)},
                             .output = output,
                             .terms = {.pdu_size = pdu_size}};
    tare_task_init(&slot->task, server->task.scheduler, run_connection);
    tare_timer_init(&slot->timer, &slot->task);
    server->waiting->owner = &slot->task;
    server->waiting = NULL;
    usage->peak = ++usage->used > usage->peak ? usage->used : usage->peak;
    tare_task_wake(&slot->task);
}

static void run_listener(tare_task *task) {
    tare_mms_server *server = TARE_CONTAINER(task, tare_mms_server, task);
    tare_usage *usage = &server->counters.connections;
    while (!tare_task_yields(task)) {
        tare_stream *stream;
        tare_stream_info info;
        if (server->waiting) {
            mms_connection *slot = make_room(server);
            if (!slot) {
                return;
            }
            seat(server, slot);
        }
        if (tare_listener_accept(server->listener, task, &stream) != TARE_OK) {
            return;
        }
        tare_task_spend(task, TARE_STREAM_PIECE);
        tare_stream_describe(stream, &info);
        if (tare_allow_list_has(server->model.config.allowed, &info.peer)) {
            usage->refusals += usage->used == usage->limit;
            server->waiting = stream;
        } else {
            server->counters.denied++;
            tare_stream_abort(stream);
        }
    }
}

size_t tare_mms_server_size(const tare_mms_server_config *config) {
    return TARE_MMS_SERVER_SIZE(config->count, config->connections, config->pdu_size);
}

static bool is_valid(const tare_mms_server_config *config) {
    return config->points && config->pdu_size >= MMS_LEAST_PDU &&
           config->pdu_size <= MMS_MOST_PDU && config->connections <= MOST_CONNECTIONS &&
           tare_mms_is_visible(config->vendor, TARE_MMS_NAME_LIMIT) &&
           tare_mms_is_visible(config->model, TARE_MMS_NAME_LIMIT) &&
           tare_mms_is_visible(config->revision, TARE_MMS_NAME_LIMIT);
}

tare_status tare_mms_server_start(tare_loop *loop, const tare_mms_server_config *config,
                                  tare_address *address, tare_memory *memory,
                                  tare_mms_server **server) {
    tare_mms_server_config full = *config;
    full.connections = (uint32_t)TARE_DEFAULT(full.connections, DEFAULT_CONNECTIONS);
    full.pdu_size = (uint32_t)TARE_DEFAULT(full.pdu_size, DEFAULT_PDU);
    full.idle_timeout_ms = (uint32_t)TARE_DEFAULT(full.idle_timeout_ms, 600000);
    tare_status status =
        is_valid(&full) ? tare_allow_list_check(full.allowed, NULL) : TARE_ERROR_ARGUMENT;
    if (status != TARE_OK) {
        return status;
    }
    uint8_t *bytes = tare_memory_take(memory, tare_mms_server_size(&full));
    if (!bytes) {
        return TARE_ERROR_MEMORY;
    }
    tare_mms_server *self = (void *)bytes;
    mms_connection *slots = (void *)(bytes + TARE_ALIGN(sizeof *self));
    *self = (tare_mms_server){.model = {full, (void *)(slots + full.connections)},
                              .counters = {.connections = {.limit = full.connections}},
                              .connections = slots};
    bytes = (uint8_t *)(self->model.sorted + full.count);
    for (uint32_t i = 0; i < full.connections; i++) {
        slots[i] = (mms_connection){.output = bytes};
        bytes += OUTPUT_MARGIN + INPUT_MARGIN + 2 * (size_t)full.pdu_size;
    }
    tare_task_init(&self->task, tare_loop_scheduler(loop), run_listener);
    tare_timer_init(&self->timer, &self->task);
    if ((status = tare_mms_model_prepare(&self->model)) == TARE_OK &&
        (status = tare_listen(loop, address, &self->task, &self->listener)) == TARE_OK) {
        address->port = self->listener->address.port;
        *server = self;
    }
    return status;
}

void tare_mms_server_stop(tare_mms_server *server) {
    for (uint32_t i = 0; i < server->model.config.connections; i++) {
        if (server->connections[i].link.stream) {
            drop(&server->connections[i], false);
        }
    }
    if (server->waiting) {
        tare_stream_abort(server->waiting);
    }
    tare_listener_close(server->listener);
    tare_timer_set(&server->timer, TARE_NEVER);
    tare_task_cancel(&server->task);
}

const tare_mms_server_counters *tare_mms_server_count(const tare_mms_server *server) {
    return &server->counters;
}
