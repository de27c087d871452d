#include "modbus_serving.h"
#include <string.h>

/* Keeps a copy of a frame that is for this unit. Any later frame means that the client has moved
 * on, and a reply now would collide with it. */
static void listen_in(tare_modbus_server *server) {
    modbus_connection *connection = server->connections;
    tare_slice frame;
    tare_status status;
    while ((status = tare_modbus_line_receive(&server->line, &frame)) == TARE_OK ||
           status == TARE_ERROR_CHECKSUM) {
        if (status != TARE_OK) {
            server->counters.malformed++;
            continue;
        }
        tare_modbus_give_up(&server->config.device, &connection->exchange);
        server->reply_size = server->request_size = 0;
        if (frame.data[0]
                ? frame.data[0] == server->line.unit && frame.data[1] < MODBUS_EXCEPTION_FLAG
                : modbus_only_writes(frame.data[1])) {
            memcpy(server->request, frame.data, server->request_size = frame.size);
            tare_task_wake(&server->task);
            return;
        }
    }
}

static void answer(tare_modbus_server *server) {
    modbus_connection *connection = server->connections;
    uint8_t unit = connection->reply[0] = server->request[0];
    size_t size;
    if (tare_modbus_server_answer(connection, unit,
                                  tare_slice_of(server->request + 1, server->request_size - 1),
                                  connection->reply + 1, &size) == TARE_OK) {
        server->request_size = 0;
        server->reply_size = unit ? 1 + size : 0;
    }
}

static void run(tare_task *task) {
    tare_modbus_server *server = TARE_CONTAINER(task, tare_modbus_server, task);
    modbus_line *line = &server->line;
    listen_in(server);
    if (server->request_size) {
        answer(server);
    }
    tare_time deadline = tare_modbus_line_deadline(line);
    if (server->reply_size && deadline == TARE_NEVER) {
        if (tare_modbus_line_free(line) <= tare_task_now(task)) {
            tare_modbus_line_begin(line, server->connections->reply, server->reply_size);
            server->reply_size = 0;
        } else {
            deadline = tare_modbus_line_free(line);
        }
    }
    /* If the line has failed, the client will ask again. */
    (void)!tare_modbus_line_flush(line);
    tare_timer_set(&server->timer, deadline);
}

tare_status tare_modbus_server_start_rtu(tare_loop *loop, const tare_modbus_server_config *config,
                                         tare_serial *line, tare_memory *memory,
                                         tare_modbus_server **server) {
    tare_modbus_server_config full = *config;
    full.connections = 1;
    tare_status status = config->unit > 247
                             ? TARE_ERROR_ARGUMENT
                             : tare_modbus_server_make(loop, &full, run, memory, server);
    if (status == TARE_OK) {
        tare_modbus_server *self = *server;
        tare_modbus_line_init(&self->line, line, &config->line, self->connections->request,
                              &self->task);
        self->line.unit = config->unit ? config->unit : 1;
        self->connections->exchange.event.task = &self->task;
    }
    return status;
}
