#include "modbus_calling.h"
#include <string.h>

/* Modbus over Serial Line, section 2.4.1. */
#define TURNAROUND TARE_MILLISECONDS(100)

/* The call may have been cancelled, but the line is taken all the same. */
static void conclude(tare_modbus_client *client, tare_status result) {
    client->by.rtu.deadline = 0;
    client->by.rtu.line.unsent.size = 0;
    tare_modbus_finish_all(&client->sent, result);
}

static tare_status receive(tare_modbus_client *client) {
    tare_slice frame;
    tare_status status;
    while ((status = tare_modbus_line_receive(&client->by.rtu.line, &frame)) == TARE_OK ||
           status == TARE_ERROR_CHECKSUM) {
        if (status != TARE_OK) {
            client->counters.malformed++;
            client->by.rtu.garbled = true;
            /* Unless it starts like the reply, it may be noise with the reply still to come. */
            if (client->output[0] && frame.size >= 5 &&
                memcmp(frame.data, client->output, 2) == 0) {
                conclude(client, status);
            }
        } else if (!client->by.rtu.deadline || !client->output[0] ||
                   frame.data[0] != client->output[0]) {
            client->counters.stale++;
        } else {
            if (!tare_list_empty(&client->sent)) {
                tare_modbus_deliver(modbus_call_at(client->sent.next), tare_slice_after(frame, 1));
            }
            conclude(client, TARE_OK);
        }
    }
    return status;
}

/* A reply that has begun in time may take as long as the longest frame. */
static tare_time reply_deadline(const tare_modbus_client *client) {
    const modbus_line *line = &client->by.rtu.line;
    bool begun = tare_modbus_line_deadline(line) != TARE_NEVER;
    return client->by.rtu.deadline +
           (begun ? (tare_time)MODBUS_FRAME * line->serial->character_us + line->serial->latency_us
                  : 0);
}

static void expire(tare_modbus_client *client) {
    uint8_t unit = client->output[0];
    if (unit) {
        client->by.rtu.suspect = unit;
        client->by.rtu.suspect_until = tare_task_now(&client->task) + client->timeout;
    }
    conclude(client, !unit                    ? TARE_OK
                     : client->by.rtu.garbled ? TARE_ERROR_CHECKSUM
                                              : TARE_ERROR_TIMEOUT);
}

static void begin(tare_modbus_client *client, tare_modbus_call *call) {
    modbus_line *line = &client->by.rtu.line;
    client->output[0] = call->unit;
    memcpy(client->output + 1, call->pdu, call->size);
    tare_modbus_line_begin(line, client->output, 1U + call->size);
    client->by.rtu.deadline = tare_task_now(&client->task) +
                              (call->unit ? client->timeout : TURNAROUND) +
                              (tare_time)line->unsent.size * line->serial->character_us;
    client->by.rtu.garbled = false;
    client->counters.requests++;
    tare_list_remove(&call->link);
    tare_list_append(&client->sent, &call->link);
}

/* RTU has no ids, so a late reply would pass for the answer to the unit's next request. That one
 * waits for another timeout, and those for other units go first. Returns when to look again. */
static tare_time start_next(tare_modbus_client *client) {
    tare_time now = tare_task_now(&client->task);
    const modbus_line *line = &client->by.rtu.line;
    tare_time held = client->by.rtu.suspect_until > now ? client->by.rtu.suspect_until : TARE_NEVER;
    tare_link *link = client->queued.next;
    while (link != &client->queued && held != TARE_NEVER &&
           modbus_call_at(link)->unit == client->by.rtu.suspect) {
        link = link->next;
    }
    if (link == &client->queued) {
        return held;
    }
    tare_modbus_call *call = modbus_call_at(link);
    bool receiving = tare_modbus_line_deadline(line) != TARE_NEVER;
    if (!receiving && tare_modbus_line_free(line) <= now) {
        begin(client, call);
        return client->by.rtu.deadline;
    }
    if (call->deadline == TARE_NEVER) {
        call->deadline =
            now + client->timeout + (tare_time)MODBUS_FRAME * line->serial->character_us;
    } else if (call->deadline <= now) {
        tare_modbus_finish(call, TARE_ERROR_TIMEOUT); /* The line is never silent. */
        return now;
    }
    return receiving ? call->deadline : tare_modbus_line_free(line);
}

static void run(tare_task *task) {
    tare_modbus_client *client = TARE_CONTAINER(task, tare_modbus_client, task);
    modbus_line *line = &client->by.rtu.line;
    if (client->stopped) {
        line->serial->owner = NULL;
        return;
    }
    tare_status status = receive(client);
    tare_time next = TARE_NEVER;
    if (status == TARE_AGAIN) {
        if (client->by.rtu.deadline && reply_deadline(client) <= tare_task_now(task)) {
            expire(client);
        }
        next = client->by.rtu.deadline ? reply_deadline(client) : start_next(client);
        status = tare_modbus_line_flush(line);
    }
    if (status > TARE_END) {
        conclude(client, status);
        tare_modbus_finish_all(&client->queued, status);
    }
    tare_time silence = tare_modbus_line_deadline(line);
    tare_timer_set(&client->timer, silence < next ? silence : next);
}

tare_status tare_modbus_client_start_rtu(tare_loop *loop, const tare_modbus_client_config *config,
                                         tare_serial *line, tare_memory *memory,
                                         tare_modbus_client **client) {
    tare_status status = tare_modbus_client_make(loop, config, run, memory, client);
    if (status == TARE_OK) {
        tare_modbus_client *self = *client;
        self->is_serial = true;
        tare_modbus_line_init(&self->by.rtu.line, line, &config->line, self->input, &self->task);
    }
    return status;
}
