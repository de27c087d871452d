/* A whole request and its reply on an open connection. The simulator's share is counted too. */
#include "bench.h"

#include <tare/http2.h>
#include <tare/sim.h>

/* GET https://device.local/api/points/tank.level with four of a browser's fields: first in Huffman
 * code, for the table, and then from the table. */
static const char first_block[] =
    "\x82\x41\x89\x90\xbd\xcc\x42\xaf\x41\xc8\x3a\x3f\x87\x44\x90\x60\x75\x99\x8a\xce\x6a\x92\x86"
    "\x12\x3a\xba\xaf\x41\x7b\x96\x8f\x7a\x99\xd0\x7f\x66\xa2\x81\xb0\xda\xe0\x53\xfa\xfc\x08\x7e"
    "\xd4\xce\x6a\xad\xf2\xa7\x97\x9c\x89\xc6\xbf\xbf\x53\x8b\x1d\x75\xd0\x62\x0d\x26\x3d\x4c\x74"
    "\x41\xea\x50\x83\x9b\xd9\xab\x51\x8b\x2d\x4b\x62\xbb\xf4\x5a\xbe\xfb\x40\x05\xdf";
static const char later_block[] = "\x82\xc3\x87\xc2\xc1\xc0\xbf\xbe";

typedef struct context {
    tare_sim *sim;
    tare_task task;
    tare_stream *stream;
    uint32_t id, replies;
    uint8_t bytes[TARE_SIM_SIZE(0, 2, 0) + TARE_HTTP_SIZE(1, 1, 0) + TARE_HTTP2_SIZE(1, 0, 0)];
} context;
_Static_assert(sizeof(context) <= BENCH_CONTEXT_SIZE, "the context fits");

static tare_status level(const tare_http_event *event, void *user) {
    (void)user;
    return event->type == TARE_HTTP_REQUEST
               ? tare_http_reply(event->exchange, 200, "application/json", TARE_TEXT("71.5"))
               : TARE_OK;
}

static void receive(tare_task *task) {
    context *self = TARE_CONTAINER(task, context, task);
    tare_slice input;
    while (tare_stream_peek(self->stream, &input) == TARE_OK) {
        self->replies += input.size > 4 && memcmp(input.data + input.size - 4, "71.5", 4) == 0;
        tare_stream_consume(self->stream, input.size);
    }
}

static void send(context *self, tare_slice bytes) {
    if (tare_stream_write(self->stream, &bytes) == TARE_OK) {
        tare_sim_run(self->sim, TARE_MILLISECONDS(10));
    }
}

/* It first gives back the window that the reply will take. */
static void ask(bench_state *state, const char *block, size_t size) {
    context *self = state->context;
    tare_writer frames = tare_writer_of(state->output, BENCH_OUTPUT_MARGIN);
    tare_write_bytes(&frames, TARE_TEXT("\0\0\4\x08\0\0\0\0\0\0\0\0\4"));
    tare_write_be(&frames, (uint32_t)size, 3);
    tare_write_be(&frames, 0x0105, 2);
    tare_write_be(&frames, self->id, 4);
    tare_write_bytes(&frames, tare_slice_of(block, size));
    self->id += 2;
    send(self, tare_written(&frames));
}

static void http2_request_huffman(bench_state *state) {
    ask(state, first_block, sizeof first_block - 1);
}

static void http2_request_indexed(bench_state *state) {
    ask(state, later_block, sizeof later_block - 1);
}

static bool prepare(bench_state *state) {
    static const tare_http_route route = {"GET", "/api/points/tank.level", level, NULL};
    context *self = state->context;
    tare_memory memory = TARE_MEMORY(self->bytes);
    tare_http_config config = {
        .routes = &route, .route_count = 1, .connections = 1, .exchanges = 1};
    tare_address address = tare_sim_address(0, 80);
    tare_http_server *server;
    if (tare_sim_start(&(tare_sim_config){.connections = 2}, &memory, &self->sim) != TARE_OK) {
        return false;
    }
    tare_loop *client = tare_sim_loop(self->sim, 1);
    tare_task_init(&self->task, tare_loop_scheduler(client), receive);
    if (tare_http_start(tare_sim_loop(self->sim, 0), &config, &memory, &server) != TARE_OK ||
        tare_http2_start(server, &(tare_http2_config){.connections = 1}, &memory) != TARE_OK ||
        tare_http_listen_at(server, &address, NULL) != TARE_OK ||
        tare_connect(client, &address, &self->task, &self->stream) != TARE_OK) {
        return false;
    }
    tare_sim_run(self->sim, TARE_MILLISECONDS(10));
    send(self, TARE_TEXT("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0\0\0\0\4\1\0\0\0\0"));
    self->id = 1;
    http2_request_huffman(state);
    http2_request_indexed(state);
    return self->replies == 2;
}

static const bench_case cases[] = {
    {.name = "http2_request_huffman", .prepare = prepare, .run = http2_request_huffman},
    {.name = "http2_request_indexed", .prepare = prepare, .run = http2_request_indexed},
};
BENCH_GROUP(http2, cases);
