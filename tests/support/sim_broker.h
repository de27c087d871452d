/* A broker for the simulator, which takes MQTT 5 messages of QoS 1 and delivers none. */
#ifndef SIM_BROKER_H
#define SIM_BROKER_H

#include "messaging/mqtt/mqtt_codec.h"
#include "testing.h"
#include <tare/loop.h>

typedef struct sim_broker {
    /* Sets the reason that the message is answered with. A failure resets the connection. */
    tare_status (*take)(const tare_mqtt_message *message, uint8_t *reason);
    bool retains_nothing;
    bool one_client;         /* A connection ends those before it, as one with the same id would. */
    tare_time arrivals[200]; /* Of the last connections. */
    size_t arrived;
    tare_task task;
    tare_listener *listener;
    struct sim_broker_peer {
        tare_stream *stream;
        tare_writer input;
        uint8_t bytes[256];
    } peers[120];
} sim_broker;

/* Leaves `*body` after the length of a whole packet. */
static tare_status sim_broker_read(struct sim_broker_peer *peer, tare_reader *body) {
    for (size_t wanted = 2;;) {
        tare_status status = tare_stream_read(peer->stream, &peer->input, wanted);
        if (status != TARE_OK) {
            return status;
        }
        *body = tare_reader_of(tare_slice_after(tare_written(&peer->input), 1));
        size_t length = tare_mqtt_read_number(body);
        if (body->status == TARE_OK && length == body->rest.size) {
            return TARE_OK;
        }
        wanted = peer->input.size + (body->status ? 1 : length - body->rest.size);
        assert_true(wanted <= sizeof peer->bytes);
    }
}

static tare_status sim_broker_answer(sim_broker *self, uint8_t first, tare_reader *body,
                                     tare_writer *output) {
    if (first == 0x10) {
        self->arrivals[self->arrived++ % COUNT(self->arrivals)] = tare_task_now(&self->task);
        tare_write_bytes(output, self->retains_nothing ? TARE_TEXT("\x20\5\0\0\2\x25\0")
                                                       : TARE_TEXT("\x20\3\0\0\0"));
        return TARE_OK;
    }
    if (first == 0xc0) {
        tare_write_bytes(output, TARE_TEXT("\xd0\0"));
        return TARE_OK;
    }
    assert_int_equal(first & ~9, 0x32);
    tare_mqtt_message message = {tare_read_prefixed(body, 2), .qos = 1, .retain = first & 1};
    tare_write_bytes(output, TARE_TEXT("\x40\3"));
    tare_write_bytes(output, tare_read_bytes(body, 2));
    message.properties = tare_read_prefixed(body, 1);
    message.payload = body->rest;
    assert_ok(body->status);
    uint8_t reason = 0;
    tare_status status = self->take(&message, &reason);
    tare_write_u8(output, reason);
    return status;
}

static void sim_broker_hang_up(sim_broker *self, const struct sim_broker_peer *spared) {
    for (size_t i = 0; i < COUNT(self->peers); i++) {
        if (self->peers[i].stream && &self->peers[i] != spared) {
            tare_stream_abort(self->peers[i].stream);
            self->peers[i].stream = NULL;
        }
    }
}

static void sim_broker_run(tare_task *task) {
    sim_broker *self = TARE_CONTAINER(task, sim_broker, task);
    for (struct sim_broker_peer *peer = self->peers; peer < self->peers + COUNT(self->peers);
         peer++) {
        if (!peer->stream && tare_listener_accept(self->listener, task, &peer->stream) == TARE_OK) {
            peer->input = tare_writer_of(peer->bytes, sizeof peer->bytes);
        }
        tare_span space;
        tare_reader body;
        tare_status status = peer->stream ? TARE_OK : TARE_AGAIN;
        while (status == TARE_OK && (status = sim_broker_read(peer, &body)) == TARE_OK &&
               (status = tare_stream_reserve(peer->stream, 8, &space)) == TARE_OK) {
            tare_writer output = tare_writer_of(space.data, space.size);
            status = sim_broker_answer(self, peer->bytes[0], &body, &output);
            tare_stream_commit(peer->stream, status == TARE_OK ? output.size : 0);
            peer->input.size = 0;
            if (self->one_client && peer->bytes[0] == 0x10) {
                sim_broker_hang_up(self, peer);
            }
        }
        if (status != TARE_AGAIN) {
            tare_stream_abort(peer->stream);
            peer->stream = NULL;
        }
    }
}

static void sim_broker_start(sim_broker *self, tare_loop *loop, tare_address address) {
    tare_task_init(&self->task, tare_loop_scheduler(loop), sim_broker_run);
    assert_ok(tare_listen(loop, &address, &self->task, &self->listener));
}

static void sim_broker_stop(sim_broker *self) {
    sim_broker_hang_up(self, NULL);
    tare_listener_close(self->listener);
    tare_task_cancel(&self->task);
}

#endif
