#include "modbus_calling.h"
#include <string.h>

/* A peer that lost power never resets the connection, so silence has to end it. */
#define MOST_SILENCES 3

/* Some devices close after each reply, and one that has restarted resets its old connection. A read
 * does no harm twice, so it gets one new connection. */
static void repeat_reads(tare_modbus_client *client) {
    for (tare_link *link = client->sent.previous, *before; link != &client->sent; link = before) {
        uint8_t function = modbus_call_at(link)->pdu[0];
        before = link->previous;
        if (function <= TARE_MODBUS_INPUT || function == TARE_MODBUS_IDENTIFY) {
            tare_list_remove(link);
            tare_list_append(client->queued.next, link);
        }
    }
}

static void hang_up(tare_modbus_client *client, tare_status cause) {
    if (client->by.tcp.answered && (cause == TARE_END || cause == TARE_ERROR_RESET)) {
        repeat_reads(client);
    }
    client->by.tcp.answered = false;
    if (cause == TARE_END) {
        tare_stream_close(client->by.tcp.stream);
    } else {
        tare_stream_abort(client->by.tcp.stream);
    }
    client->by.tcp.stream = NULL;
    client->counters.malformed += cause == TARE_ERROR_PROTOCOL;
    tare_modbus_finish_all(&client->sent, cause == TARE_END ? TARE_ERROR_RESET : cause);
    tare_task_wake(&client->task);
}

static void dial(tare_modbus_client *client) {
    if (!client->by.tcp.dialling) {
        tare_dial(&client->by.tcp.dialer, client->by.tcp.host, client->by.tcp.port,
                  client->by.tcp.layer);
    }
    tare_stream *stream;
    tare_status status = tare_dialer_poll(&client->by.tcp.dialer, &stream);
    client->by.tcp.dialling = status == TARE_AGAIN;
    if (status == TARE_OK) {
        client->by.tcp.stream = stream;
        client->by.tcp.unsent.size = client->by.tcp.received = client->by.tcp.silences = 0;
    } else if (status != TARE_AGAIN) {
        tare_modbus_finish_all(&client->queued, status);
    }
}

/* The unit is not compared, since some devices answer with their own. */
static void match(tare_modbus_client *client, tare_slice frame) {
    for (tare_link *link = client->sent.next; link != &client->sent; link = link->next) {
        if (modbus_call_at(link)->id == tare_load_be16(frame.data)) {
            client->by.tcp.silences = 0;
            client->by.tcp.answered = true;
            tare_modbus_deliver(modbus_call_at(link), tare_slice_after(frame, MODBUS_HEADER));
            return;
        }
    }
    client->counters.stale++;
}

static tare_status receive(tare_modbus_client *client) {
    tare_writer frame = tare_writer_of(client->input, MODBUS_FRAME);
    tare_status status;
    frame.size = client->by.tcp.received;
    while ((status = tare_modbus_read_frame(client->by.tcp.stream, &frame)) == TARE_OK) {
        match(client, tare_written(&frame));
        frame.size = 0;
    }
    client->by.tcp.received = (uint16_t)frame.size;
    return status;
}

/* Many devices take one request at a time. Only one that is unlikely to be answered, a try of a
 * dead unit behind a gateway, does not hold up the next. */
static bool may_send(const tare_modbus_client *client) {
    return !tare_list_empty(&client->queued) &&
           (tare_list_empty(&client->sent) || modbus_call_at(client->sent.previous)->doubtful);
}

static tare_status transmit(tare_modbus_client *client) {
    tare_status status;
    while ((status = tare_stream_write(client->by.tcp.stream, &client->by.tcp.unsent)) == TARE_OK &&
           may_send(client)) {
        tare_modbus_call *call = modbus_call_at(client->queued.next);
        call->id = ++client->by.tcp.last_id;
        /* A gateway may keep it waiting behind the other, so its time starts after that one's. */
        call->deadline = client->timeout + (tare_list_empty(&client->sent)
                                                ? tare_task_now(&client->task)
                                                : modbus_call_at(client->sent.previous)->deadline);
        memcpy(client->output + MODBUS_HEADER, call->pdu, call->size);
        client->by.tcp.unsent =
            tare_modbus_seal_frame(client->output, call->id, call->unit, call->size);
        client->by.tcp.deadline = call->deadline;
        client->counters.requests++;
        tare_list_remove(&call->link);
        tare_list_append(&client->sent, &call->link);
    }
    return status == TARE_OK ? TARE_AGAIN : status;
}

static tare_status expire(tare_modbus_client *client) {
    tare_time now = tare_task_now(&client->task);
    while (!tare_list_empty(&client->sent) && modbus_call_at(client->sent.next)->deadline <= now) {
        tare_modbus_finish(modbus_call_at(client->sent.next), TARE_ERROR_TIMEOUT);
        client->by.tcp.silences++;
    }
    bool stuck = client->by.tcp.unsent.size && client->by.tcp.deadline <= now;
    bool silent = client->by.tcp.silences >= MOST_SILENCES && tare_list_empty(&client->sent);
    return stuck || silent ? TARE_ERROR_TIMEOUT : TARE_AGAIN;
}

static void run(tare_task *task) {
    tare_modbus_client *client = TARE_CONTAINER(task, tare_modbus_client, task);
    tare_status status = TARE_END;
    if (client->stopped) {
        tare_dialer_cancel(&client->by.tcp.dialer);
    } else if (!client->by.tcp.stream &&
               (client->by.tcp.dialling || !tare_list_empty(&client->queued))) {
        dial(client);
    }
    if (!client->by.tcp.stream) {
        return;
    }
    if (client->stopped || (status = receive(client)) != TARE_AGAIN ||
        (status = expire(client)) != TARE_AGAIN || (status = transmit(client)) != TARE_AGAIN) {
        /* A peer that hangs up at once is not dialled over and over for the same calls. */
        if (client->by.tcp.last_id == client->by.tcp.first_id) {
            tare_modbus_finish_all(&client->queued, status == TARE_END ? TARE_ERROR_RESET : status);
        }
        client->by.tcp.first_id = client->by.tcp.last_id;
        hang_up(client, status);
    }
    tare_timer_set(&client->timer,
                   !tare_list_empty(&client->sent) ? modbus_call_at(client->sent.next)->deadline
                   : client->by.tcp.stream && client->by.tcp.unsent.size ? client->by.tcp.deadline
                                                                         : TARE_NEVER);
}

tare_status tare_modbus_client_start_tcp(tare_loop *loop, const tare_modbus_client_config *config,
                                         tare_memory *memory, tare_modbus_client **client) {
    tare_status status = config->host.size
                             ? tare_modbus_client_make(loop, config, run, memory, client)
                             : TARE_ERROR_ARGUMENT;
    if (status == TARE_OK) {
        tare_modbus_client *self = *client;
        tare_dialer_config dialer = config->dialer;
        dialer.timeout_ms = (uint32_t)TARE_DEFAULT(dialer.timeout_ms, 3 * self->timeout_ms);
        dialer.address_timeout_ms =
            (uint32_t)TARE_DEFAULT(dialer.address_timeout_ms, self->timeout_ms);
        tare_dialer_init(&self->by.tcp.dialer, loop, &dialer, &self->task);
        self->by.tcp.host = config->host;
        self->by.tcp.port = config->port ? config->port : TARE_MODBUS_PORT;
        self->by.tcp.layer = config->layer;
    }
    return status;
}
