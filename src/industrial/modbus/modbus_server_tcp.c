#include "modbus_serving.h"

#define EVICTION_IDLE TARE_SECONDS(1)

static tare_status answer(modbus_connection *connection) {
    const uint8_t *request = connection->request;
    uint8_t *reply = connection->reply + MODBUS_HEADER;
    uint8_t own = connection->server->config.unit;
    uint8_t unit = request[MODBUS_HEADER - 1];
    tare_slice pdu =
        tare_slice_of(request + MODBUS_HEADER, connection->received - (size_t)MODBUS_HEADER);
    size_t size = 2;
    if (own && unit != own && unit != 0 && unit != 255) {
        reply[0] = pdu.data[0] | MODBUS_EXCEPTION_FLAG;
        reply[1] = TARE_MODBUS_NO_PATH;
    } else if (tare_modbus_server_answer(connection, unit, pdu, reply, &size) != TARE_OK) {
        return TARE_AGAIN;
    }
    connection->unsent =
        tare_modbus_seal_frame(connection->reply, tare_load_be16(request), unit, size);
    connection->received = 0;
    connection->active = tare_task_now(&connection->task);
    return TARE_OK;
}

static tare_status converse(modbus_connection *connection) {
    tare_status status;
    do {
        tare_writer frame = tare_writer_of(connection->request, MODBUS_FRAME);
        frame.size = connection->received;
        if ((status = tare_stream_write(connection->stream, &connection->unsent)) != TARE_OK) {
            return status;
        }
        status = tare_task_yields(&connection->task)
                     ? TARE_AGAIN
                     : tare_modbus_read_frame(connection->stream, &frame);
        connection->received = (uint16_t)frame.size;
    } while (status == TARE_OK && (status = answer(connection)) == TARE_OK);
    tare_slice more;
    if (status == TARE_AGAIN && connection->exchange.event.repeated) {
        /* A peer that has only finished its output still gets the reply. */
        status = tare_stream_peek(connection->stream, &more);
        return status > TARE_END ? status : TARE_AGAIN;
    }
    return status;
}

static void run_connection(tare_task *task) {
    modbus_connection *connection = TARE_CONTAINER(task, modbus_connection, task);
    tare_modbus_server *server = connection->server;
    tare_status status = converse(connection);
    tare_time deadline = connection->active + TARE_MILLISECONDS(server->config.idle_timeout_ms);
    server->counters.malformed += status == TARE_ERROR_PROTOCOL;
    if (status != TARE_AGAIN || deadline <= tare_task_now(task)) {
        tare_modbus_server_drop(connection, status != TARE_END && status != TARE_ERROR_PROTOCOL);
    } else if (connection->timer.deadline == TARE_NEVER || tare_timer_expired(&connection->timer)) {
        tare_timer_set(&connection->timer, deadline);
    }
}

/* A free slot, or the one that has gone longest without a whole request. */
static modbus_connection *choose_slot(tare_modbus_server *server) {
    modbus_connection *idlest = NULL;
    for (uint32_t i = 0; i < server->config.connections; i++) {
        modbus_connection *slot = &server->connections[i];
        if (!slot->stream) {
            return slot;
        }
        if (!slot->exchange.event.repeated && (!idlest || slot->active < idlest->active)) {
            idlest = slot;
        }
    }
    return idlest;
}

static void run_listener(tare_task *task) {
    tare_modbus_server *server = TARE_CONTAINER(task, tare_modbus_server, task);
    tare_usage *usage = &server->counters.connections;
    tare_time now = tare_task_now(task);
    for (;;) {
        modbus_connection *slot = choose_slot(server);
        if (!slot || slot->stream) {
            if (!tare_listener_pending(server->listener)) {
                return;
            }
            usage->refusals += !server->crowded;
            server->crowded = true;
            if (!slot || slot->active + EVICTION_IDLE > now) {
                tare_timer_set(&server->timer, (slot ? slot->active : now) + EVICTION_IDLE);
                return;
            }
            tare_modbus_server_drop(slot, true);
        }
        tare_task_init(&slot->task, task->scheduler, run_connection);
        tare_timer_init(&slot->timer, &slot->task);
        tare_stream *stream;
        if (tare_listener_accept(server->listener, &slot->task, &stream) != TARE_OK) {
            return;
        }
        slot->stream = stream;
        slot->exchange.event.task = &slot->task;
        slot->active = now;
        slot->unsent.size = slot->received = 0;
        server->crowded = false;
        usage->peak = ++usage->used > usage->peak ? usage->used : usage->peak;
        tare_task_wake(&slot->task);
    }
}

tare_status tare_modbus_server_start_tcp(tare_loop *loop, const tare_modbus_server_config *config,
                                         tare_address *address, tare_memory *memory,
                                         tare_modbus_server **server) {
    tare_modbus_server_config full = *config;
    tare_modbus_server *self;
    full.connections = (uint32_t)TARE_DEFAULT(full.connections, 4);
    full.idle_timeout_ms = (uint32_t)TARE_DEFAULT(full.idle_timeout_ms, 600000);
    tare_status status = tare_modbus_server_make(loop, &full, run_listener, memory, &self);
    if (status == TARE_OK &&
        (status = tare_listen(loop, address, &self->task, &self->listener)) == TARE_OK) {
        address->port = self->listener->address.port;
        *server = self;
    }
    return status;
}
