/* Two tunnels, each on its own loop. A handshake's row is one side's whole work: that side is put
 * back as it was before a recorded handshake, and is given the other's message again. */
#include "bench.h"

#include "memory_endpoint.h"
#include <tare/key_exchange.h>
#include <tare/wireguard.h>

typedef struct side {
    memory_port port;
    tare_time now;
    memory_endpoint wire, inside;
    tare_wireguard *tunnel;
    uint8_t bytes[TARE_WIREGUARD_SIZE(1, 0, 1, 2)];
} side;

typedef struct context {
    tare_job job;
    side sides[2], before;
    tare_wireguard_peer peers[2];
    uint8_t secrets[2][32], packet[TARE_WIREGUARD_MTU], message[148];
    size_t measured, message_size;
    bool answered;
} context;

static tare_time side_now(tare_loop *loop) {
    return TARE_CONTAINER(loop, side, port.loop)->now;
}

static tare_status count_up(tare_loop *loop, uint8_t *output, size_t size) {
    (void)loop;
    for (size_t i = 0; i < size; i++) {
        output[i] = (uint8_t)(i + 1);
    }
    return TARE_OK;
}

static bool start_side(context *self, size_t index) {
    static const tare_port port = {.now = side_now, .wait = memory_wait, .entropy = count_up};
    static const tare_network networks[] = {{{{10, 7, 0, 2}, 0, 0, TARE_IPV4}, 32},
                                            {{{10, 7, 0, 1}, 0, 0, TARE_IPV4}, 32}};
    side *own = &self->sides[index];
    tare_memory memory = TARE_MEMORY(own->bytes);
    tare_wireguard_config config = {self->secrets[index], &self->peers[index], 1,
                                    .epoch = 1,           .waiting = 1,        .handshakes = 2};
    self->peers[index] = (tare_wireguard_peer){
        .allowed = &networks[index], .allowed_count = 1, .host = TARE_TEXT("10.0.0.1"), .port = 1};
    tare_loop_init(&own->port.loop, &port, TARE_JOB_SLICE_COST);
    memory_endpoint_init(&own->wire, &self->sides[!index].wire);
    memory_endpoint_init(&own->inside, NULL);
    return tare_x25519_public_key(self->peers[index].public_key, self->secrets[!index]) ==
               TARE_OK &&
           tare_wireguard_start(&own->port.loop, &config, &own->wire.endpoint,
                                &own->inside.endpoint, &memory, &own->tunnel) == TARE_OK;
}

static void offer(context *self, size_t size) {
    self->packet[2] = (uint8_t)(size >> 8);
    self->packet[3] = (uint8_t)size;
    memory_deliver(&self->sides[0].inside, tare_slice_of(self->packet, size));
}

/* Keeps the first message that the measured side receives. */
static void pass(context *self, tare_time duration) {
    for (size_t turn = 0; turn < 1000; turn++) {
        side *own = &self->sides[turn % 2];
        own->now += turn < 2 ? duration : 0;
        if (turn % 2 == self->measured && !self->message_size && own->wire.unread.size) {
            self->message_size = own->wire.unread.size;
            memcpy(self->message, own->wire.unread.data, self->message_size);
        }
        memory_turn(&own->port, 1);
    }
}

static bool connect_sides(context *self) {
    static const uint8_t header[] = {0x45, [9] = 6, [12] = 10, 7, 0, 1, 10, 7, 0, 2};
    memset(self->secrets[0], 1, 32);
    memset(self->secrets[1], 2, 32);
    memcpy(self->packet, header, sizeof header);
    if (!start_side(self, 0) || !start_side(self, 1)) {
        return false;
    }
    offer(self, 20);
    pass(self, 0);
    return self->sides[1].inside.sent_size == 20;
}

static tare_status step(tare_job *job) {
    context *self = TARE_CONTAINER(job, context, job);
    side *own = &self->sides[self->measured];
    if (!self->answered && (self->measured || own->wire.sent_size)) {
        memory_deliver(&own->wire, tare_slice_of(self->message, self->message_size));
        self->answered = true;
    }
    memory_turn(&own->port, 1);
    return own->wire.sent_size == (self->measured ? 92 : 64) ? TARE_OK : TARE_AGAIN;
}

static tare_job *start_handshake(bench_state *state) {
    context *self = state->context;
    side *own = &self->sides[self->measured];
    *own = self->before;
    own->wire.other = NULL;
    own->wire.sent_size = 0;
    self->answered = false;
    self->job.step = step;
    return &self->job;
}

static void run_handshake(bench_state *state) {
    ((context *)state->context)->answered = tare_job_finish(start_handshake(state)) == TARE_OK;
}

/* The first handshake is over and its keys have expired. */
static bool prepare_handshake(context *self, size_t measured) {
    bool connected = connect_sides(self);
    pass(self, TARE_SECONDS(11));
    pass(self, TARE_SECONDS(200));
    offer(self, 20);
    self->before = self->sides[self->measured = measured];
    self->message_size = 0;
    pass(self, 0);
    return connected && self->message_size == (measured ? 148 : 92) &&
           tare_wireguard_count(self->sides[1].tunnel)->handshakes == 2;
}

static bool prepare_initiator(bench_state *state) {
    return prepare_handshake(state->context, 0);
}

static bool prepare_responder(bench_state *state) {
    return prepare_handshake(state->context, 1);
}

static void run_packet(bench_state *state) {
    context *self = state->context;
    offer(self, sizeof self->packet);
    memory_turn(&self->sides[0].port, 1);
}

static void run_both(bench_state *state) {
    run_packet(state);
    memory_turn(&((context *)state->context)->sides[1].port, 1);
}

static bool prepare_packet(bench_state *state) {
    context *self = state->context;
    const memory_endpoint *far = &self->sides[1].inside;
    memcpy(self->packet, state->input, sizeof self->packet);
    if (!connect_sides(self)) {
        return false;
    }
    run_both(state);
    return tare_slice_equal(tare_slice_of(far->sent, far->sent_size),
                            tare_slice_of(self->packet, sizeof self->packet));
}

static const bench_case cases[] = {
    {"wireguard_handshake", prepare_initiator, run_handshake, .start = start_handshake},
    {"wireguard_handshake_response", prepare_responder, run_handshake, .start = start_handshake},
    {"wireguard_packet", prepare_packet, run_packet, .size = TARE_WIREGUARD_MTU},
    {"wireguard_packet_sent_and_received", prepare_packet, run_both, .size = TARE_WIREGUARD_MTU}};
BENCH_GROUP(wireguard, cases);
