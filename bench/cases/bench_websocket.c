/* DEFLATE, a server-sent event, and a WebSocket message through a whole client. */
#include "bench.h"

#include "memory_port.h"
#include <tare/deflate.h>
#include <tare/sse.h>
#include <tare/websocket.h>

#define MESSAGE \
    "{\"name\":\"tank.level\",\"value\":42.5,\"unit\":\"cm\",\"quality\":\"good\",\"n\":17}"
#define MESSAGE_SIZE (sizeof MESSAGE - 1)

/* The message as zlib compresses and flushes it. */
static const uint8_t packed[] = {
    0xaa, 0x56, 0xca, 0x4b, 0xcc, 0x4d, 0x55, 0xb2, 0x52, 0x2a, 0x49, 0xcc, 0xcb, 0xd6,
    0xcb, 0x49, 0x2d, 0x4b, 0xcd, 0x51, 0xd2, 0x51, 0x2a, 0x4b, 0xcc, 0x29, 0x05, 0x0a,
    0x9a, 0x18, 0xe9, 0x99, 0xea, 0x28, 0x95, 0xe6, 0x65, 0x96, 0x00, 0x15, 0x24, 0xe7,
    0x02, 0x25, 0x0a, 0x4b, 0x13, 0x73, 0x32, 0x4b, 0x2a, 0x81, 0xdc, 0xf4, 0xfc, 0xfc,
    0x14, 0xa0, 0x40, 0x9e, 0x92, 0x95, 0xa1, 0x79, 0x2d, 0x00, 0x00, 0x00, 0xff, 0xff};

typedef struct context {
    memory_port port;
    tare_inflater inflater;
    tare_deflater deflater;
    tare_websocket_client client;
    tare_websocket socket;
    tare_slice result;
    uint8_t window[1024];
    uint8_t memory[TARE_DEFLATER_SIZE(10) + TARE_WEBSOCKETS_SIZE(1, 0, 0)];
} context;

static void unpack(context *self, tare_slice input) {
    tare_inflater_init(&self->inflater, tare_span_of(self->window, sizeof self->window));
    if (tare_inflate(&self->inflater, &input, &self->result) != TARE_OK) {
        self->result.size = 0;
    }
}

static void run_inflate(bench_state *state) {
    unpack(state->context, tare_slice_of(packed, sizeof packed));
}

static bool has_message(const context *self) {
    return tare_slice_equal(self->result, TARE_TEXT(MESSAGE));
}

static bool prepare_inflate(bench_state *state) {
    run_inflate(state);
    return has_message(state->context);
}

static void run_deflate(bench_state *state) {
    context *self = state->context;
    tare_slice input = TARE_TEXT(MESSAGE);
    tare_writer output = tare_writer_of(state->output, BENCH_OUTPUT_MARGIN);
    tare_deflater_forget(&self->deflater);
    tare_deflate(&self->deflater, &input, &output);
    tare_deflate_flush(&self->deflater, false, &output);
    self->result = tare_written(&output);
}

static bool prepare_deflate(bench_state *state) {
    context *self = state->context;
    tare_deflater_init(&self->deflater, self->memory, 10);
    run_deflate(state);
    unpack(self, self->result);
    return has_message(self);
}

static void run_record(bench_state *state) {
    tare_writer output = tare_writer_of(state->output, BENCH_OUTPUT_MARGIN);
    tare_sse_write(&output, TARE_TEXT("point"), TARE_TEXT("1234"), TARE_TEXT(MESSAGE));
    ((context *)state->context)->result = tare_written(&output);
}

static bool prepare_record(bench_state *state) {
    run_record(state);
    return tare_slice_equal(((context *)state->context)->result,
                            TARE_TEXT("event: point\nid: 1234\ndata: " MESSAGE "\n\n"));
}

static tare_status listen_in(const tare_websocket_event *event, void *user) {
    context *self = user;
    self->socket = event->socket;
    self->result = event->type == TARE_WEBSOCKET_MESSAGE ? event->data : self->result;
    return TARE_OK;
}

static void run_round_trip(bench_state *state) {
    context *self = state->context;
    if (tare_websocket_send(self->socket, TARE_TEXT(MESSAGE), TARE_WEBSOCKET_TEXT) == TARE_OK) {
        tare_task_wake(self->port.stream.owner);
        memory_turn(&self->port, 1);
    }
}

static bool prepare_round_trip(bench_state *state) {
    static const tare_port port = {MEMORY_PORT};
    context *self = state->context;
    tare_memory memory = TARE_MEMORY(self->memory);
    tare_websockets *sockets;
    tare_websocket_client_config config = {
        .target.url = TARE_TEXT("ws://192.0.2.1/"), .handler = listen_in, .user = self};
    tare_loop_init(&self->port.loop, &port, 4096);
    self->port.answer = TARE_TEXT("HTTP/1.1 101 \r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                                  "Sec-WebSocket-Accept: CdXSYUsvsaMthlEXWDNURGWA/1o=\r\n\r\n");
    if (tare_websockets_start(&self->port.loop, &(tare_websockets_config){.connections = 1},
                              &memory, &sockets) != TARE_OK ||
        tare_websocket_dial(&self->client, sockets, &config) != TARE_OK) {
        return false;
    }
    memory_turn(&self->port, 4);
    self->port.answer = TARE_TEXT("\x81\x46" MESSAGE);
    run_round_trip(state);
    return has_message(self) && self->port.sent_size == 6 + MESSAGE_SIZE &&
           self->port.sent[6] == ('{' ^ 7);
}

static const bench_case cases[] = {
    {"inflate_message", prepare_inflate, run_inflate, .size = MESSAGE_SIZE},
    {"deflate_message", prepare_deflate, run_deflate, .size = MESSAGE_SIZE},
    {"sse_record", prepare_record, run_record, .size = 0},
    {"websocket_round_trip", prepare_round_trip, run_round_trip, .size = 0},
};

BENCH_GROUP(websocket, cases);
