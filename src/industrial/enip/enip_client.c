/* One session, and the queue of calls on it. */
#include "enip_wire.h"

#include "../../core/compiler.h"
#include "../../core/endian.h"
#include "../../core/list.h"
#include <string.h>
#include <tare/enip_client.h>

struct tare_enip_client {
    tare_task task;
    tare_timer timer;
    tare_dialer dialer;
    tare_link queued;
    tare_slice host, route, unsent;
    tare_stream *stream;
    tare_enip_call *sent; /* NULL also if it has been cancelled. */
    tare_enip_client_counters counters;
    uint32_t timeout_ms, session, context;
    uint16_t port, received;
    uint16_t awaited; /* The command whose reply is due, or zero. */
    bool dialling, registered, stopped;
    uint8_t frame[ENIP_FRAME]; /* The request until it has gone, and then the reply. */
};

_Static_assert(TARE_TAKE_SIZE(sizeof(tare_enip_client)) <= TARE_ENIP_CLIENT_SIZE,
               "TARE_ENIP_CLIENT_SIZE");

static tare_enip_call *oldest(tare_enip_client *self) {
    return tare_list_empty(&self->queued) ? NULL
                                          : TARE_CONTAINER(self->queued.next, tare_enip_call, link);
}

static void finish(tare_enip_client *self, tare_enip_call *call, tare_status result) {
    if (self->sent == call) {
        self->sent = NULL;
    }
    tare_list_remove(&call->link);
    call->client = NULL;
    call->result = result;
    tare_task_wake(call->task);
}

static void finish_all(tare_enip_client *self, tare_status result, uint16_t code) {
    for (tare_enip_call *call; (call = oldest(self));) {
        call->reply.extended = code;
        finish(self, call, result);
    }
}

static void begin(tare_enip_client *self, uint16_t command, size_t size) {
    tare_enip_frame frame = {.command = command, .session = self->session};
    tare_store_le32(frame.context, ++self->context);
    tare_enip_seal(self->frame, size, &frame);
    self->unsent = tare_slice_of(self->frame, size);
    self->awaited = command;
    self->received = 0;
    tare_timer_set(&self->timer, tare_task_now(&self->task) + TARE_MILLISECONDS(self->timeout_ms));
}

/* Routers give up a little sooner than the client, so that they can say why. Their time is a count
 * of ticks, each a power of two of milliseconds. */
static void write_routed(const tare_enip_client *self, tare_slice message, tare_writer *output) {
    uint32_t ticks = self->timeout_ms - self->timeout_ms / 8;
    uint8_t shift = 0;
    for (; ticks > UINT8_MAX && shift < 15; shift++) {
        ticks /= 2;
    }
    tare_cip_write_request(output, &(tare_cip_request){CIP_UNCONNECTED_SEND,
                                                       TARE_CIP_CONNECTION_MANAGER, .instance = 1});
    tare_write_u8(output, shift);
    tare_write_u8(output, (uint8_t)tare_min(ticks, UINT8_MAX));
    tare_write_le(output, (uint32_t)message.size, 2);
    tare_write_bytes(output, message);
    tare_write_bytes(output, tare_slice_of("", message.size % 2));
    tare_write_le(output, (uint32_t)self->route.size / 2, 2);
    tare_write_bytes(output, self->route);
}

static void begin_call(tare_enip_client *self, tare_enip_call *call) {
    tare_writer head = tare_writer_of(self->frame + ENIP_HEADER, 16);
    tare_writer body = tare_writer_of(head.data + 16, ENIP_FRAME - ENIP_HEADER - 16);
    tare_slice message = tare_slice_of(call->message, call->size);
    self->route.size ? write_routed(self, message, &body) : tare_write_bytes(&body, message);
    tare_enip_write_items(&head, &(tare_enip_items){.message = tare_written(&body)});
    self->sent = call;
    self->counters.requests++;
    begin(self, TARE_ENIP_SEND_RR_DATA, ENIP_HEADER + head.size + body.size);
}

static tare_status deliver(tare_enip_call *call, tare_slice data) {
    tare_enip_items items;
    tare_cip_reply reply;
    if (tare_enip_parse_items(data, &items) != TARE_OK || items.connected ||
        tare_cip_parse_reply(items.message, &reply) != TARE_OK ||
        (reply.service != call->message[0] &&
         (reply.service != CIP_UNCONNECTED_SEND || !reply.status))) {
        return TARE_ERROR_PROTOCOL;
    }
    if (reply.data.size > sizeof call->message) {
        return TARE_ERROR_LIMIT;
    }
    memcpy(call->message, reply.data.data, reply.data.size);
    reply.data.data = call->message;
    call->reply = reply;
    finish(call->client, call, reply.status ? TARE_ERROR_REJECTED : TARE_OK);
    return TARE_OK;
}

static tare_status take_frame(tare_enip_client *self, tare_slice bytes) {
    tare_enip_frame frame;
    if (tare_enip_next(&bytes, &frame) != TARE_OK || frame.command == TARE_ENIP_NOP) {
        return TARE_OK;
    }
    if (frame.command != self->awaited || tare_load_le32(frame.context) != self->context) {
        return TARE_ERROR_PROTOCOL;
    }
    if (frame.status) {
        if (!self->registered) {
            finish_all(self, TARE_ERROR_REJECTED, (uint16_t)frame.status);
        } else if (self->sent) {
            self->sent->reply.extended = (uint16_t)frame.status;
        }
        return TARE_ERROR_REJECTED;
    }
    self->awaited = 0;
    tare_timer_set(&self->timer, TARE_NEVER);
    if (!self->registered) {
        self->registered = true;
        self->session = frame.session;
        /* At once, so that a peer that hangs up now is not dialled over and over. */
        if (oldest(self)) {
            begin_call(self, oldest(self));
        }
    } else if (self->sent) {
        return deliver(self->sent, frame.data);
    }
    return TARE_OK;
}

/* Input comes first, so that a call is not sent on a connection that is known to be lost. */
static tare_status step(tare_enip_client *self) {
    tare_writer input = tare_writer_of(self->frame, sizeof self->frame);
    tare_status status = tare_stream_write(self->stream, &self->unsent);
    if (status != TARE_OK) {
        return status;
    }
    input.size = self->received;
    status = tare_enip_receive(self->stream, &input);
    self->received = status == TARE_OK ? 0 : (uint16_t)input.size;
    if (status == TARE_OK) {
        return take_frame(self, tare_written(&input));
    }
    if (status != TARE_AGAIN || self->awaited || !oldest(self)) {
        return status;
    }
    if (input.size) {
        /* Half of a frame that nobody asked for is in the way, and has no deadline. */
        return TARE_ERROR_PROTOCOL;
    }
    begin_call(self, oldest(self));
    return TARE_OK;
}

static void hang_up(tare_enip_client *self, tare_status cause) {
    cause == TARE_END ? tare_stream_close(self->stream) : tare_stream_abort(self->stream);
    cause = cause == TARE_END ? TARE_ERROR_RESET : cause;
    self->counters.timeouts += cause == TARE_ERROR_TIMEOUT;
    self->counters.malformed += cause == TARE_ERROR_PROTOCOL;
    if (self->sent) {
        finish(self, self->sent, cause);
    } else if (!self->registered) {
        finish_all(self, cause, 0);
    }
    self->stream = NULL;
    self->registered = false;
    tare_timer_set(&self->timer, TARE_NEVER);
    tare_task_wake(&self->task);
}

static void dial(tare_enip_client *self) {
    tare_stream *stream;
    if (!self->dialling) {
        tare_dial(&self->dialer, self->host, self->port, NULL);
    }
    tare_status status = tare_dialer_poll(&self->dialer, &stream);
    self->dialling = status == TARE_AGAIN;
    if (status == TARE_OK) {
        self->stream = stream;
        self->session = 0;
        tare_store_le32(self->frame + ENIP_HEADER, ENIP_VERSION);
        begin(self, TARE_ENIP_REGISTER_SESSION, ENIP_HEADER + 4);
    } else if (status != TARE_AGAIN) {
        finish_all(self, status, 0);
    }
}

static void run(tare_task *task) {
    tare_enip_client *self = TARE_CONTAINER(task, tare_enip_client, task);
    if (!self->stream && (self->dialling || oldest(self))) {
        dial(self);
    }
    if (!self->stream) {
        return;
    }
    tare_status status;
    while ((status = step(self)) == TARE_OK) {
    }
    if (status != TARE_AGAIN || tare_timer_expired(&self->timer)) {
        hang_up(self, status == TARE_AGAIN ? TARE_ERROR_TIMEOUT : status);
    }
}

size_t tare_enip_client_size(const tare_enip_client_config *config) {
    (void)config;
    return TARE_ENIP_CLIENT_SIZE;
}

tare_status tare_enip_client_start(tare_loop *loop, const tare_enip_client_config *config,
                                   tare_memory *memory, tare_enip_client **client) {
    if (!config->host.size || config->route.size % 2 ||
        config->route.size > TARE_ENIP_ROUTE_LIMIT) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_enip_client *self = tare_memory_take(memory, tare_enip_client_size(config));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    self->host = config->host;
    self->route = config->route;
    self->port = (uint16_t)TARE_DEFAULT(config->port, TARE_ENIP_PORT);
    self->timeout_ms = (uint32_t)TARE_DEFAULT(config->timeout_ms, 5000);
    tare_dialer_config dialer = config->dialer;
    dialer.timeout_ms = (uint32_t)TARE_DEFAULT(dialer.timeout_ms, self->timeout_ms);
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    tare_dialer_init(&self->dialer, loop, &dialer, &self->task);
    tare_list_init(&self->queued);
    *client = self;
    return TARE_OK;
}

void tare_enip_client_stop(tare_enip_client *client) {
    finish_all(client, TARE_ERROR_CANCELLED, 0);
    if (client->registered && !client->unsent.size) {
        begin(client, TARE_ENIP_UNREGISTER_SESSION, ENIP_HEADER);
        (void)!tare_stream_write(client->stream, &client->unsent);
    }
    if (client->stream) {
        hang_up(client, TARE_END);
    }
    client->stopped = true;
    tare_dialer_cancel(&client->dialer);
    tare_task_cancel(&client->task);
}

tare_status tare_enip_send(tare_enip_client *client, tare_enip_call *call,
                           const tare_cip_request *request, tare_task *task) {
    if (call->client || client->stopped) {
        return TARE_ERROR_STATE;
    }
    uint8_t bytes[16];
    tare_writer head = tare_writer_of(bytes, sizeof bytes);
    tare_cip_request bare = *request;
    bare.data.size = 0;
    tare_cip_write_request(&head, &bare);
    /* The data goes first, since it may be that of this call's last reply. */
    tare_writer data = tare_writer_of(call->message + head.size, sizeof call->message - head.size);
    tare_writer_fail(&data, head.status);
    tare_write_bytes(&data, request->data);
    call->reply = (tare_cip_reply){0};
    if (data.status != TARE_OK) {
        return call->result = data.status == TARE_ERROR_SPACE ? TARE_ERROR_LIMIT : data.status;
    }
    memcpy(call->message, bytes, head.size);
    call->client = client;
    call->task = task;
    call->result = TARE_AGAIN;
    call->size = (uint16_t)(head.size + data.size);
    tare_list_append(&client->queued, &call->link);
    tare_task_wake(&client->task);
    return TARE_OK;
}

tare_status tare_enip_result(const tare_enip_call *call, tare_cip_reply *reply) {
    *reply = call->reply;
    return call->result;
}

const tare_enip_client_counters *tare_enip_client_count(const tare_enip_client *client) {
    return &client->counters;
}

void tare_enip_cancel(tare_enip_call *call) {
    if (call->client) {
        call->task = NULL;
        finish(call->client, call, TARE_ERROR_CANCELLED);
    }
}
