/* The connection: COTP's handshake, the set-up, and then one request at a time. */
#include "../../core/endian.h"
#include "../../core/list.h"
#include "s7_wire.h"
#include <string.h>
#include <tare/iso_transport.h>

enum { LEAST_OFFER = 240, MOST_OFFER = 960, TPDU_SIZE = 1024, COTP_HEADER = 3, PROGRAMMER = 0x100 };
enum { IDLE, DIALLING, CONNECTING, SETTING_UP, READY, ASKING };

struct tare_s7_client {
    tare_task task;
    tare_timer timer;
    tare_dialer dialer;
    tare_link calls;
    tare_s7_call *asking; /* NULL if the call whose request is out has been cancelled. */
    tare_stream *stream;
    tare_slice host, unsent;
    tare_time timeout, deadline;
    tare_s7_client_counters counters;
    uint16_t port, offer, pdu_size, reference;
    uint16_t joined, received; /* The input has the data of earlier segments, then a packet. */
    uint8_t tsaps[4];
    uint8_t step;
    bool has_answered, stopped;
    uint8_t buffers[]; /* The input, then the output. */
};

_Static_assert(TARE_TAKE_SIZE(sizeof(tare_s7_client) +
                              (size_t)2 * (TARE_ISO_DATA_HEADER + MOST_OFFER)) <=
                   TARE_S7_CLIENT_SIZE(0),
               "TARE_S7_CLIENT_SIZE");

static size_t buffer_size(const tare_s7_client *client) {
    return (size_t)TARE_ISO_DATA_HEADER + client->offer;
}

static tare_s7_call *first_call(const tare_s7_client *client) {
    return tare_list_empty(&client->calls) ? NULL
                                           : TARE_CONTAINER(client->calls.next, tare_s7_call, link);
}

static void finish(tare_s7_client *client, tare_s7_call *call, tare_status result) {
    if (client->asking == call) {
        client->asking = NULL;
    }
    tare_list_remove(&call->link);
    call->client = NULL;
    call->result = result;
    tare_task_wake(call->task);
}

static void finish_all(tare_s7_client *client, tare_status result) {
    for (tare_s7_call *call; (call = first_call(client));) {
        finish(client, call, result);
    }
}

static void send_tpdu(tare_s7_client *client, const tare_iso_tpdu *tpdu, uint8_t step) {
    tare_writer packet = tare_writer_of(client->buffers + buffer_size(client), buffer_size(client));
    tare_iso_write(&packet, tpdu);
    client->unsent = tare_written(&packet);
    client->deadline = tare_task_now(&client->task) + client->timeout;
    client->step = step;
}

/* With no call, the set-up. */
static void send_job(tare_s7_client *client, tare_s7_call *call) {
    tare_writer pdu =
        tare_writer_of(client->buffers + buffer_size(client) + TARE_ISO_DATA_HEADER, client->offer);
    client->reference++;
    client->asking = call;
    if (call) {
        tare_s7_write_request(&pdu, client->reference, call, client->pdu_size);
        client->counters.requests++;
    } else {
        tare_s7_write_setup(&pdu, client->reference, client->pdu_size);
    }
    send_tpdu(client,
              &(tare_iso_tpdu){.type = TARE_ISO_DATA, .last = true, .data = tare_written(&pdu)},
              call ? ASKING : SETTING_UP);
}

static void dial(tare_s7_client *client) {
    if (client->step == IDLE) {
        tare_dial(&client->dialer, client->host, client->port, NULL);
        client->step = DIALLING;
    }
    tare_status status = tare_dialer_poll(&client->dialer, &client->stream);
    if (status == TARE_OK) {
        client->joined = client->received = 0;
        client->has_answered = false;
        send_tpdu(client,
                  &(tare_iso_tpdu){.type = TARE_ISO_CONNECT,
                                   .source = 1,
                                   .size = TPDU_SIZE,
                                   .calling = tare_slice_of(client->tsaps, 2),
                                   .called = tare_slice_of(client->tsaps + 2, 2)},
                  CONNECTING);
    } else if (status != TARE_AGAIN) {
        client->step = IDLE;
        finish_all(client, status);
    }
}

static tare_status take_setup(tare_s7_client *client, const tare_s7_message *reply) {
    client->pdu_size = (uint16_t)tare_min(client->pdu_size, tare_s7_read_setup(reply));
    if (reply->error || client->pdu_size < S7_LEAST_PDU) {
        return reply->error ? TARE_ERROR_DENIED : TARE_ERROR_PROTOCOL;
    }
    client->counters.pdu_size = client->pdu_size;
    client->step = READY;
    return TARE_OK;
}

static tare_status take_message(tare_s7_client *client, const tare_s7_message *reply) {
    tare_s7_call *call = client->asking;
    if ((reply->type != TARE_S7_ACK && reply->type != TARE_S7_ACK_DATA) || client->step == READY ||
        reply->reference != client->reference || client->unsent.size) {
        client->counters.stale++;
        return TARE_OK;
    }
    if (client->step == SETTING_UP) {
        return take_setup(client, reply);
    }
    client->counters.stale += !call;
    if (call && tare_s7_take_reply(reply, call, client->pdu_size,
                                   &client->counters.refused_items) != TARE_OK) {
        return TARE_ERROR_PROTOCOL;
    }
    if (call && call->done == call->count) {
        finish(client, call, call->was_refused ? TARE_ERROR_REJECTED : TARE_OK);
    }
    client->asking = NULL;
    client->has_answered = true;
    client->step = READY;
    return TARE_OK;
}

static tare_status take_packet(tare_s7_client *client, tare_slice packet) {
    tare_iso_tpdu tpdu;
    tare_s7_message reply;
    if (client->step != CONNECTING && !client->joined && tare_s7_next(&packet, &reply) == TARE_OK) {
        return take_message(client, &reply);
    }
    if (tare_iso_next(&packet, &tpdu) != TARE_OK) {
        return TARE_ERROR_PROTOCOL;
    }
    if (tpdu.type == TARE_ISO_DISCONNECT) {
        return TARE_END;
    }
    if (tpdu.type == TARE_ISO_CONFIRM && client->step == CONNECTING && !client->unsent.size) {
        /* A PDU that fits one TPDU never has to be sent in segments. */
        client->pdu_size =
            (uint16_t)tare_min(client->offer, TARE_DEFAULT(tpdu.size, TPDU_SIZE) - COTP_HEADER);
        send_job(client, NULL);
        return TARE_OK;
    }
    if (tpdu.type != TARE_ISO_DATA || client->step == CONNECTING) {
        return TARE_ERROR_PROTOCOL;
    }
    memmove(client->buffers + client->joined, tpdu.data.data, tpdu.data.size);
    size_t size = client->joined + tpdu.data.size;
    client->joined = (uint16_t)(tpdu.last ? 0 : size);
    if (!tpdu.last || !size) {
        return TARE_OK;
    }
    tare_status status = tare_s7_parse(tare_slice_of(client->buffers, size), &reply);
    return status == TARE_OK ? take_message(client, &reply) : status;
}

static tare_status receive_packet(tare_s7_client *client) {
    tare_writer packet =
        tare_writer_of(client->buffers + client->joined, buffer_size(client) - client->joined);
    tare_status status = TARE_OK;
    packet.size = client->received;
    for (size_t size;
         status == TARE_OK && packet.size < (size = tare_iso_packet_size(tare_written(&packet)));) {
        status = tare_stream_read(client->stream, &packet, size);
    }
    client->received = (uint16_t)(status == TARE_OK ? 0 : packet.size);
    if (status != TARE_OK) {
        return status == TARE_ERROR_SPACE ? TARE_ERROR_PROTOCOL : status;
    }
    return take_packet(client, tare_written(&packet));
}

/* Gives `TARE_AGAIN` while the connection lasts. */
static tare_status converse(tare_s7_client *client) {
    tare_status status = TARE_OK;
    while (status == TARE_OK) {
        if (client->unsent.size) {
            status = tare_stream_write(client->stream, &client->unsent);
        }
        if (status == TARE_OK) {
            status = receive_packet(client);
        }
        if (status == TARE_AGAIN && client->step == READY && first_call(client)) {
            send_job(client, first_call(client));
            status = TARE_OK;
        }
    }
    bool is_late = client->step != READY && client->deadline <= tare_task_now(&client->task);
    return status == TARE_AGAIN && is_late ? TARE_ERROR_TIMEOUT : status;
}

/* A controller that has restarted resets its old connection. A read does no harm twice. */
static void hang_up(tare_s7_client *client, tare_status cause) {
    tare_s7_call *call = client->asking;
    bool was_closed = cause == TARE_END || cause == TARE_ERROR_RESET;
    tare_stream_abort(client->stream);
    client->counters.timeouts += cause == TARE_ERROR_TIMEOUT;
    client->counters.malformed += cause == TARE_ERROR_PROTOCOL;
    if (client->step < READY) {
        finish_all(client, was_closed ? TARE_ERROR_DENIED : cause);
    } else if (!client->has_answered) {
        finish_all(client, was_closed ? TARE_ERROR_RESET : cause);
    } else if (call && was_closed && call->function == TARE_S7_READ && !call->was_repeated) {
        call->was_repeated = true;
    } else if (call) {
        finish(client, call, was_closed ? TARE_ERROR_RESET : cause);
    }
    client->asking = NULL;
    client->step = IDLE;
    tare_task_wake(&client->task);
}

static void run(tare_task *task) {
    tare_s7_client *client = TARE_CONTAINER(task, tare_s7_client, task);
    if (client->step == DIALLING || (client->step == IDLE && first_call(client))) {
        dial(client);
    }
    tare_status status = client->step >= CONNECTING ? converse(client) : TARE_AGAIN;
    if (status != TARE_AGAIN) {
        hang_up(client, status);
    }
    bool waits = client->step >= CONNECTING && client->step != READY;
    tare_timer_set(&client->timer, waits ? client->deadline : TARE_NEVER);
}

size_t tare_s7_client_size(const tare_s7_client_config *config) {
    return TARE_S7_CLIENT_SIZE(config->pdu_size);
}

tare_status tare_s7_client_start(tare_loop *loop, const tare_s7_client_config *config,
                                 tare_memory *memory, tare_s7_client **client) {
    size_t offer = TARE_DEFAULT(config->pdu_size, MOST_OFFER);
    if (!config->host.size || config->rack > 7 || config->slot > 31 || offer < LEAST_OFFER ||
        offer > MOST_OFFER) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_s7_client *self = tare_memory_take(memory, tare_s7_client_size(config));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    uint32_t timeout_ms =
        (uint32_t)tare_min(TARE_DEFAULT(config->timeout_ms, 2000), UINT32_MAX / 3);
    tare_dialer_config dialer = config->dialer;
    dialer.timeout_ms = (uint32_t)TARE_DEFAULT(dialer.timeout_ms, 3 * timeout_ms);
    dialer.address_timeout_ms = (uint32_t)TARE_DEFAULT(dialer.address_timeout_ms, timeout_ms);
    memset(self, 0, sizeof *self);
    self->host = config->host;
    self->port = config->port ? config->port : TARE_ISO_PORT;
    self->offer = (uint16_t)offer;
    self->timeout = TARE_MILLISECONDS(timeout_ms);
    tare_store_be16(self->tsaps, config->local_tsap ? config->local_tsap : PROGRAMMER);
    unsigned cpu = PROGRAMMER | (unsigned)config->rack << 5 | config->slot;
    tare_store_be16(self->tsaps + 2, (uint16_t)TARE_DEFAULT(config->remote_tsap, cpu));
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    tare_dialer_init(&self->dialer, loop, &dialer, &self->task);
    tare_list_init(&self->calls);
    *client = self;
    return TARE_OK;
}

void tare_s7_client_stop(tare_s7_client *client) {
    finish_all(client, TARE_ERROR_CANCELLED);
    tare_dialer_cancel(&client->dialer);
    if (client->step >= CONNECTING) {
        tare_stream_close(client->stream);
    }
    client->step = IDLE;
    client->stopped = true;
    tare_timer_set(&client->timer, TARE_NEVER);
    tare_task_cancel(&client->task);
}

tare_status tare_s7_send(tare_s7_client *client, tare_s7_call *call, int function,
                         tare_s7_item *items, size_t count, tare_task *task) {
    if (call->client || client->stopped) {
        return TARE_ERROR_STATE;
    }
    bool is_valid = count && (function == TARE_S7_READ || function == TARE_S7_WRITE);
    for (size_t i = 0; i < count; i++) {
        is_valid = is_valid && items[i].data && tare_s7_range_is_valid(&items[i].range);
        items[i].error = 0;
    }
    if (!is_valid) {
        return call->result = TARE_ERROR_ARGUMENT;
    }
    *call = (tare_s7_call){.client = client,
                           .task = task,
                           .items = items,
                           .count = count,
                           .result = TARE_AGAIN,
                           .function = (uint8_t)function};
    tare_list_append(&client->calls, &call->link);
    tare_task_wake(&client->task);
    return TARE_OK;
}

void tare_s7_cancel(tare_s7_call *call) {
    if (call->client) {
        call->task = NULL;
        finish(call->client, call, TARE_ERROR_CANCELLED);
    }
}

const tare_s7_client_counters *tare_s7_client_count(const tare_s7_client *client) {
    return &client->counters;
}
