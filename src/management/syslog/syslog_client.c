#include "../../net/courier.h"
#include <tare/syslog.h>

struct tare_syslog {
    tare_courier courier;
    tare_syslog_sender sender;
    uint16_t message_size;
    uint8_t line[]; /* The queue follows. */
};

_Static_assert(sizeof(tare_syslog) + 2048 <= TARE_DESTINATION_SIZE(0), "the size macro");

size_t tare_syslog_size(const tare_syslog_config *config) {
    return TARE_SYSLOG_SIZE(config->to.queue_size, config->message_size);
}

tare_status tare_syslog_start(tare_loop *loop, const tare_syslog_config *config,
                              tare_memory *memory, tare_syslog **client) {
    size_t size = TARE_DEFAULT(config->message_size, 1024);
    if (!config->to.host.size || size > 65000 ||
        size + 2 > TARE_DEFAULT(config->to.queue_size, 2048)) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_syslog *self = tare_memory_take(memory, tare_syslog_size(config));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    tare_writer trial = tare_writer_of(self->line, size);
    tare_syslog_write(&trial, &config->sender, &(tare_syslog_message){0});
    if (trial.status != TARE_OK) {
        return TARE_ERROR_ARGUMENT;
    }
    self->sender = config->sender;
    self->message_size = (uint16_t)size;
    tare_courier_start(&self->courier, loop, &config->to, config->to.layer ? 6514 : 514,
                       TARE_COURIER_COUNTED, self->line + size);
    *client = self;
    return TARE_OK;
}

tare_status tare_syslog_send(tare_syslog *client, const tare_syslog_message *message) {
    tare_syslog_message timed = *message;
    tare_writer line = tare_writer_of(client->line, client->message_size);
    if (!timed.time && tare_loop_wall_clock(client->courier.loop, &timed.time) != TARE_OK) {
        timed.time = 0;
    }
    tare_syslog_write(&line, &client->sender, &timed);
    if (line.status != TARE_OK) {
        return line.status == TARE_ERROR_SPACE ? TARE_ERROR_LIMIT : line.status;
    }
    return tare_courier_put(&client->courier, tare_written(&line));
}

void tare_syslog_log(const tare_log_event *event, void *client) {
    uint8_t bytes[192];
    tare_writer text = tare_writer_of(bytes, sizeof bytes);
    tare_write_bytes(&text, tare_slice_first(tare_text(event->message), 120));
    if (event->status != TARE_OK) {
        tare_write_text(&text, ": ");
        tare_write_text(&text, tare_status_text(event->status));
    }
    /* A full queue counts the refusal, and there is nobody else to tell. */
    (void)!tare_syslog_send(client, &(tare_syslog_message){(uint8_t)event->level, event->source,
                                                           .text = tare_written(&text)});
}

const tare_delivery *tare_syslog_count(const tare_syslog *client) {
    return &client->courier.delivery;
}

void tare_syslog_stop(tare_syslog *client) {
    tare_courier_stop(&client->courier);
}
