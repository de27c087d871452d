#include "iso_link.h"
#include "mms_wire.h"

#include <string.h>
#include <tare/mms_client.h>

/* What is awaited. */
enum { CLOSED, STREAM, CONFIRMATION, ACCEPTANCE, NOTHING, RESPONSE, DISCONNECTION };
enum { ACSE_CONTEXT = 1, MMS_CONTEXT = 3 };

#define TPDU_SIZE 8192
#define INPUT_MARGIN 256
#define OUTPUT_MARGIN (TARE_ISO_DATA_HEADER + MMS_TRANSFER_HEADER)

struct tare_mms_client {
    tare_task task;
    tare_timer timer;
    tare_dialer dialer;
    tare_mms_client_config config;
    tare_iso_link link;
    tare_task *asker;
    tare_mms_reply reply;
    tare_status result;
    uint32_t invoke;
    uint8_t awaited, what, device_size, name_size;
    uint8_t device[TARE_MMS_NAME_LIMIT], name[TARE_MMS_NAME_LIMIT];
    uint8_t output[OUTPUT_MARGIN + MMS_LEAST_PDU];
};

_Static_assert(sizeof(tare_mms_client) + INPUT_MARGIN + MMS_LEAST_PDU + TARE_ALIGNMENT <=
                   TARE_MMS_CLIENT_SIZE(MMS_LEAST_PDU),
               "TARE_MMS_CLIENT_SIZE");

static uint32_t service_of(uint8_t what) {
    return what <= TARE_MMS_ASK_DATA_SET ? TARE_MMS_READ
           : what == TARE_MMS_ASK_TYPE   ? TARE_MMS_GET_TYPE
                                         : TARE_MMS_GET_NAME_LIST;
}

static void write_request(const tare_mms_client *self, tare_writer *pdu) {
    /* The tags around the name. */
    static const char *const paths[] = {"\xa1\xa0\x30\xa0", "\xa1\xa1", "\xa0"};
    static const uint8_t classes[] = {MMS_DEVICES, MMS_VARIABLES, MMS_DATA_SETS};
    tare_slice device = {self->device, self->device_size}, name = {self->name, self->name_size};
    size_t marks[6], depth = 0;
    marks[depth++] = tare_der_open(pdu, MMS_CONSTRUCTED + TARE_MMS_REQUEST);
    tare_ber_write_integer(pdu, TARE_DER_INTEGER, self->invoke);
    marks[depth++] = tare_der_open(pdu, MMS_CONSTRUCTED + service_of(self->what));
    if (self->what <= TARE_MMS_ASK_TYPE) {
        for (const char *tag = paths[self->what]; *tag; tag++) {
            marks[depth++] = tare_der_open(pdu, (uint8_t)*tag);
        }
        tare_mms_write_name(pdu, device, name);
    } else {
        bool within = self->what != TARE_MMS_ASK_DEVICES;
        tare_write_be(pdu, 0xa0038001, 4);
        tare_write_u8(pdu, classes[self->what - TARE_MMS_ASK_DEVICES]);
        size_t scope = tare_der_open(pdu, MMS_CONSTRUCTED + 1);
        tare_der_write(pdu, within ? MMS_PRIMITIVE + 1 : MMS_PRIMITIVE,
                       within ? device : TARE_TEXT(""));
        tare_der_close(pdu, scope);
        if (name.size) {
            tare_der_write(pdu, MMS_PRIMITIVE + 2, name);
        }
    }
    while (depth) {
        tare_der_close(pdu, marks[--depth]);
    }
}

/* Queues what goes before the wait for `awaited`. */
static void send_for(tare_mms_client *self, uint8_t awaited) {
    const tare_mms_client_config *config = &self->config;
    tare_writer output = tare_writer_of(self->output + OUTPUT_MARGIN, MMS_LEAST_PDU);
    self->awaited = awaited;
    tare_timer_set(&self->timer,
                   tare_task_now(&self->task) + TARE_MILLISECONDS(config->timeout_ms));
    if (awaited == CONFIRMATION) {
        tare_iso_write(&output, &(tare_iso_tpdu){.type = TARE_ISO_CONNECT,
                                                 .source = 1,
                                                 .size = TPDU_SIZE,
                                                 .calling = TARE_TEXT("\0\1"),
                                                 .called = config->transport_selector});
        self->link.unsent = tare_written(&output);
        return;
    }
    if (awaited == ACCEPTANCE) {
        tare_mms_write_connect(&output, config->session_selector, config->presentation_selector,
                               config->pdu_size);
    } else if (awaited == DISCONNECTION) {
        tare_mms_write_release(&output, TARE_MMS_FINISH, ACSE_CONTEXT);
    } else if (self->what == TARE_MMS_ASK_RELEASE) {
        tare_der_write(&output, MMS_PRIMITIVE + TARE_MMS_CONCLUDE, TARE_TEXT(""));
    } else {
        self->invoke = self->invoke % INT32_MAX + 1;
        write_request(self, &output);
    }
    tare_span message = tare_span_of(output.data, output.size);
    self->link.message = awaited == RESPONSE ? tare_mms_wrap(message, MMS_CONTEXT) : message;
}

static void finish(tare_mms_client *self, tare_status result) {
    self->result = result;
    tare_timer_set(&self->timer, TARE_NEVER);
    tare_task_wake(self->asker);
}

static void hang_up(tare_mms_client *self) {
    tare_dialer_cancel(&self->dialer);
    if (self->link.stream) {
        tare_stream_close(self->link.stream);
    }
    self->link =
        (tare_iso_link){.input = tare_writer_of(self + 1, INPUT_MARGIN + self->config.pdu_size)};
    self->awaited = CLOSED;
}

static bool read_response(tare_mms_client *self, tare_slice body) {
    tare_reader reader = tare_reader_of(body);
    uint32_t service = service_of(self->what);
    if (service == TARE_MMS_READ) {
        tare_mms_enter(&reader, MMS_CONSTRUCTED);
        self->reply.body = tare_mms_expect(&reader, MMS_CONSTRUCTED + 1);
    } else if (service == TARE_MMS_GET_TYPE) {
        tare_mms_expect(&reader, MMS_PRIMITIVE);
        tare_mms_enter(&reader, MMS_CONSTRUCTED + 1);
        self->reply.body = tare_mms_expect(&reader, MMS_CONSTRUCTED + 2);
    } else {
        self->reply.body = tare_mms_expect(&reader, MMS_CONSTRUCTED);
        /* More follow unless it says otherwise. */
        tare_slice more = tare_mms_enter(&reader, MMS_PRIMITIVE + 1).rest;
        self->reply.more = !more.size || more.data[0];
    }
    return reader.status == TARE_OK;
}

static tare_status take_pdu(tare_mms_client *self, const tare_mms_message *message) {
    uint8_t pdu = message->pdu;
    if (pdu == TARE_MMS_UNCONFIRMED) {
        return TARE_OK;
    }
    if (self->what == TARE_MMS_ASK_RELEASE) {
        send_for(self, DISCONNECTION);
        return TARE_OK;
    }
    bool refused = pdu == TARE_MMS_ERROR || pdu == TARE_MMS_REJECT;
    if ((message->has_invoke && message->invoke != self->invoke) ||
        !(refused || (pdu == TARE_MMS_RESPONSE && message->service == service_of(self->what) &&
                      read_response(self, message->body)))) {
        return TARE_ERROR_PROTOCOL;
    }
    if (refused) {
        self->reply =
            (tare_mms_reply){.pdu = pdu, .cause = message->service, .code = message->code};
    }
    self->awaited = NOTHING;
    finish(self, refused ? TARE_ERROR_REJECTED : TARE_OK);
    return TARE_OK;
}

static tare_status take(tare_mms_client *self, const tare_iso_tpdu *tpdu) {
    tare_mms_message message;
    if (self->awaited == CONFIRMATION) {
        if (tpdu->type != TARE_ISO_CONFIRM) {
            return tpdu->type == TARE_ISO_DISCONNECT ? TARE_ERROR_DENIED : TARE_ERROR_PROTOCOL;
        }
        self->link.tpdu_size = tpdu->size;
        send_for(self, ACCEPTANCE);
        return TARE_OK;
    }
    if (tpdu->type != TARE_ISO_DATA || tare_mms_parse(tpdu->data, &message) != TARE_OK) {
        return tpdu->type == TARE_ISO_DISCONNECT ? TARE_END : TARE_ERROR_PROTOCOL;
    }
    if (self->awaited == ACCEPTANCE) {
        if (message.session != TARE_MMS_ACCEPT || message.result ||
            message.pdu != TARE_MMS_INITIATED) {
            return message.session >= TARE_MMS_REFUSE ? TARE_ERROR_DENIED : TARE_ERROR_PROTOCOL;
        }
        self->awaited = NOTHING;
        return TARE_OK;
    }
    return message.session != TARE_MMS_TRANSFER ? TARE_END
           : self->awaited == RESPONSE          ? take_pdu(self, &message)
                                                : TARE_OK;
}

static tare_status step(tare_mms_client *self) {
    tare_iso_tpdu tpdu;
    tare_status status = TARE_OK;
    switch (self->awaited) {
    case CLOSED:
        if (self->what == TARE_MMS_ASK_RELEASE) {
            return TARE_END;
        }
        tare_dial(&self->dialer, self->config.host, self->config.port, NULL);
        self->awaited = STREAM;
        break;
    case STREAM:
        if ((status = tare_dialer_poll(&self->dialer, &self->link.stream)) == TARE_OK) {
            send_for(self, CONFIRMATION);
        }
        break;
    case NOTHING:
        send_for(self, RESPONSE);
        break;
    default:
        if ((status = tare_iso_flush(&self->link)) == TARE_OK &&
            (status = tare_iso_receive(&self->link, &tpdu)) == TARE_OK) {
            status = take(self, &tpdu);
        }
        break;
    }
    return status;
}

static void run(tare_task *task) {
    tare_mms_client *self = TARE_CONTAINER(task, tare_mms_client, task);
    tare_slice unasked;
    /* Input between requests stays in the stream, so that the last reply lasts. */
    if (self->awaited == NOTHING && tare_stream_peek(self->link.stream, &unasked) >= TARE_END) {
        hang_up(self);
    }
    tare_status status = TARE_OK;
    while (status == TARE_OK && self->result == TARE_AGAIN) {
        status = step(self);
    }
    if (status == TARE_AGAIN && tare_timer_expired(&self->timer)) {
        status = TARE_ERROR_TIMEOUT;
    }
    if (status >= TARE_END) {
        hang_up(self);
        finish(self, status != TARE_END                   ? status
                     : self->what == TARE_MMS_ASK_RELEASE ? TARE_OK
                                                          : TARE_ERROR_RESET);
    }
}

static bool choose_selector(tare_slice *selector, tare_slice usual) {
    *selector = selector->size ? *selector : usual;
    return selector->size <= MMS_SELECTOR_LIMIT;
}

size_t tare_mms_client_size(const tare_mms_client_config *config) {
    return TARE_MMS_CLIENT_SIZE(config->pdu_size);
}

tare_status tare_mms_client_start(tare_loop *loop, const tare_mms_client_config *config,
                                  tare_memory *memory, tare_mms_client **client) {
    tare_mms_client_config full = *config;
    full.port = (uint16_t)TARE_DEFAULT(full.port, TARE_ISO_PORT);
    full.timeout_ms = (uint32_t)TARE_DEFAULT(full.timeout_ms, 10000);
    full.pdu_size = (uint32_t)TARE_DEFAULT(full.pdu_size, 4096);
    full.dialer.timeout_ms = (uint32_t)TARE_DEFAULT(full.dialer.timeout_ms, full.timeout_ms);
    if (!full.host.size || full.pdu_size < MMS_LEAST_PDU || full.pdu_size > MMS_MOST_PDU ||
        !choose_selector(&full.transport_selector, TARE_TEXT("\0\1")) ||
        !choose_selector(&full.session_selector, TARE_TEXT("\0\1")) ||
        !choose_selector(&full.presentation_selector, TARE_TEXT("\0\0\0\1"))) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_mms_client *self = tare_memory_take(memory, tare_mms_client_size(&full));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    self->config = full;
    self->result = TARE_ERROR_STATE;
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    tare_dialer_init(&self->dialer, loop, &full.dialer, &self->task);
    hang_up(self);
    *client = self;
    return TARE_OK;
}

void tare_mms_client_stop(tare_mms_client *client) {
    hang_up(client);
    if (client->result == TARE_AGAIN) {
        finish(client, TARE_ERROR_CANCELLED);
    }
    tare_task_cancel(&client->task);
}

static uint8_t keep(uint8_t room[TARE_MMS_NAME_LIMIT], tare_slice name) {
    tare_writer writer = tare_writer_of(room, TARE_MMS_NAME_LIMIT);
    tare_write_bytes(&writer, name);
    return (uint8_t)writer.size;
}

tare_status tare_mms_ask(tare_mms_client *client, int what, tare_slice device, tare_slice name,
                         tare_task *task) {
    if (client->result == TARE_AGAIN || what < 0 || what > TARE_MMS_ASK_RELEASE) {
        return client->result == TARE_AGAIN ? TARE_ERROR_STATE : TARE_ERROR_ARGUMENT;
    }
    if (device.size > TARE_MMS_NAME_LIMIT || name.size > TARE_MMS_NAME_LIMIT) {
        return TARE_ERROR_LIMIT;
    }
    client->what = (uint8_t)what;
    client->device_size = keep(client->device, device);
    client->name_size = keep(client->name, name);
    client->asker = task;
    client->reply = (tare_mms_reply){0};
    client->result = TARE_AGAIN;
    tare_task_wake(&client->task);
    return TARE_OK;
}

tare_status tare_mms_result(const tare_mms_client *client, tare_mms_reply *reply) {
    *reply = client->reply;
    return client->result;
}
