/* Calls, whatever carries them. */
#include "modbus_calling.h"
#include <string.h>

_Static_assert(TARE_TAKE_SIZE(sizeof(tare_modbus_client)) <= TARE_MODBUS_CLIENT_SIZE,
               "TARE_MODBUS_CLIENT_SIZE");

tare_status tare_modbus_client_make(tare_loop *loop, const tare_modbus_client_config *config,
                                    void (*run)(tare_task *task), tare_memory *memory,
                                    tare_modbus_client **client) {
    tare_modbus_client *self = tare_memory_take(memory, TARE_MODBUS_CLIENT_SIZE);
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    self->timeout_ms = (uint32_t)tare_min(TARE_DEFAULT(config->timeout_ms, 1000), UINT32_MAX / 10);
    self->timeout = TARE_MILLISECONDS(self->timeout_ms);
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    tare_list_init(&self->queued);
    tare_list_init(&self->sent);
    *client = self;
    return TARE_OK;
}

tare_status tare_modbus_send(tare_modbus_client *client, tare_modbus_call *call, uint8_t unit,
                             const tare_modbus_request *request, tare_task *task) {
    if (call->client || client->stopped) {
        return TARE_ERROR_STATE;
    }
    tare_writer pdu = tare_writer_of(call->pdu, sizeof call->pdu);
    tare_modbus_write_request(&pdu, request);
    if (client->is_serial && unit == 0 && !modbus_only_writes(request->function)) {
        tare_writer_fail(&pdu, TARE_ERROR_ARGUMENT);
    }
    call->reply = (tare_modbus_reply){0};
    if (pdu.status != TARE_OK) {
        return call->result = pdu.status;
    }
    call->client = client;
    call->task = task;
    call->deadline = TARE_NEVER;
    call->result = TARE_AGAIN;
    call->unit = unit;
    call->size = (uint8_t)pdu.size;
    call->doubtful = false;
    tare_list_append(&client->queued, &call->link);
    tare_task_wake(&client->task);
    return TARE_OK;
}

tare_status tare_modbus_result(const tare_modbus_call *call, tare_modbus_reply *reply) {
    *reply = call->reply;
    return call->result;
}

void tare_modbus_finish(tare_modbus_call *call, tare_status result) {
    tare_modbus_client_counters *counters = &call->client->counters;
    counters->exceptions += result == TARE_ERROR_REJECTED;
    counters->timeouts += result == TARE_ERROR_TIMEOUT;
    tare_list_remove(&call->link);
    call->client = NULL;
    call->result = result;
    tare_task_wake(call->task);
}

void tare_modbus_finish_all(tare_link *calls, tare_status result) {
    for (tare_link *link = calls->next, *next; link != calls; link = next) {
        next = link->next;
        tare_modbus_finish(modbus_call_at(link), result);
    }
}

void tare_modbus_deliver(tare_modbus_call *call, tare_slice pdu) {
    tare_slice *data = &call->reply.data;
    tare_status result =
        tare_modbus_parse_reply(tare_slice_of(call->pdu, call->size), pdu, &call->reply);
    if (data->size) {
        memcpy(call->pdu, data->data, data->size);
    }
    data->data = call->pdu;
    call->client->counters.malformed += result == TARE_ERROR_PROTOCOL;
    tare_modbus_finish(call, result);
}

void tare_modbus_cancel(tare_modbus_call *call) {
    if (call->client) {
        tare_task_wake(&call->client->task);
        call->task = NULL;
        tare_modbus_finish(call, TARE_ERROR_CANCELLED);
    }
}

void tare_modbus_client_stop(tare_modbus_client *client) {
    tare_modbus_finish_all(&client->sent, TARE_ERROR_CANCELLED);
    tare_modbus_finish_all(&client->queued, TARE_ERROR_CANCELLED);
    /* A stopped client's task lets go of its transport, which so is linked only if it is used. */
    client->stopped = true;
    client->task.run(&client->task);
    tare_timer_set(&client->timer, TARE_NEVER);
    tare_task_cancel(&client->task);
}

const tare_modbus_client_counters *tare_modbus_client_count(const tare_modbus_client *client) {
    return &client->counters;
}
