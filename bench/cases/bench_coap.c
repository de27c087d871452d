/* A whole GET: a turn of the loop that receives it, finds its handler, and sends the reply. */
#include "bench.h"

#include "memory_endpoint.h"
#include <tare/coap.h>

typedef struct context {
    memory_port port;
    memory_endpoint wire;
    uint8_t bytes[TARE_COAP_SIZE(0, 0, 0, 0, 0)];
} context;

static uint8_t tell(const tare_coap_request *request, tare_coap_reply *reply) {
    (void)request;
    tare_write_bytes(&reply->body, TARE_TEXT("21.5"));
    reply->format = TARE_COAP_TEXT;
    return TARE_COAP_CONTENT;
}

static void run(bench_state *state) {
    context *self = state->context;
    memory_deliver(&self->wire, TARE_TEXT("\x42\x01\x12\x34to\xb7sensors\x04temp"));
    memory_turn(&self->port, 1);
}

static bool prepare(bench_state *state) {
    static const tare_port port = {MEMORY_PORT};
    static const tare_coap_route route = {.path = "/sensors/temp", .handler = tell};
    context *self = state->context;
    tare_memory memory = TARE_MEMORY(self->bytes);
    tare_coap_server *server;
    tare_loop_init(&self->port.loop, &port, 4096);
    memory_endpoint_init(&self->wire, NULL);
    if (tare_coap_start(&self->port.loop, &(tare_coap_config){.routes = &route, .route_count = 1},
                        &self->wire.endpoint, &memory, &server) != TARE_OK) {
        return false;
    }
    run(state);
    return tare_slice_equal(tare_slice_of(self->wire.sent, self->wire.sent_size),
                            TARE_TEXT("\x62\x45\x12\x34to\xc0\xff"
                                      "21.5"));
}

static const bench_case cases[] = {{.name = "coap_get", .prepare = prepare, .run = run}};
BENCH_GROUP(coap, cases);
