/* GET /current with 20 observations, from the request's first byte to the reply's last. */
#include "bench.h"
#include "memory_port.h"

#include <tare/mtconnect.h>

/* The device's availability is the twentieth. */
#define ITEMS 19

typedef struct context {
    memory_port port;
    tare_listener listener;
    bool accepted;
    tare_mtconnect *agent;
    tare_http_route route;
    tare_point_definition definitions[ITEMS];
    tare_mtconnect_item items[ITEMS];
    char names[ITEMS][4];
    uint8_t bytes[TARE_POINTS_SIZE(ITEMS, 0, 0) + TARE_MTCONNECT_SIZE(ITEMS, 0, 0) +
                  TARE_HTTP_SIZE(1, 1, 3072)];
} context;

static void describe(tare_stream *stream, tare_stream_info *info) {
    (void)stream;
    (void)info;
}

static tare_status accept_once(tare_listener *listener, tare_task *owner, tare_stream **stream) {
    static const tare_stream_operations operations = {
        memory_peek, memory_consume, memory_reserve, memory_commit, NULL, memory_close, describe};
    context *self = TARE_CONTAINER(listener, context, listener);
    if (self->accepted) {
        return TARE_AGAIN;
    }
    self->accepted = true;
    *stream = &self->port.stream;
    **stream = (tare_stream){.operations = &operations, .owner = owner};
    return TARE_OK;
}

static bool is_pending(tare_listener *listener) {
    return !TARE_CONTAINER(listener, context, listener)->accepted;
}

static tare_status listen_in_memory(tare_loop *loop, const tare_address *address, tare_task *owner,
                                    tare_listener **listener) {
    static const tare_listener_operations operations = {accept_once, is_pending, NULL};
    *listener = &TARE_CONTAINER(loop, context, port.loop)->listener;
    **listener = (tare_listener){&operations, owner, *address};
    tare_task_wake(owner);
    return TARE_OK;
}

static void run(bench_state *state) {
    context *self = state->context;
    self->port.unread = TARE_TEXT("GET /current HTTP/1.1\r\nHost: mill\r\n\r\n");
    tare_task_wake(self->port.stream.owner);
    memory_turn(&self->port, 2);
}

static bool prepare(bench_state *state) {
    static const tare_port port = {MEMORY_PORT, .listen = listen_in_memory};
    static const tare_mtconnect_type load = {"LOAD", "Load", NULL, TARE_MTCONNECT_SAMPLE};
    context *self = state->context;
    tare_loop *loop = &self->port.loop;
    tare_memory memory = TARE_MEMORY(self->bytes);
    tare_points_config table = {.definitions = self->definitions, .count = ITEMS};
    tare_mtconnect_config config = {
        .name = "mill", .uuid = "mill-1", .items = self->items, .item_count = ITEMS};
    tare_http_config web = {.routes = &self->route,
                            .route_count = 1,
                            .connections = 1,
                            .exchanges = 1,
                            .exchange_size = 3072};
    tare_http_server *server;
    self->route = (tare_http_route){"GET", "/current", tare_mtconnect_serve, NULL};
    for (uint32_t i = 0; i < ITEMS; i++) {
        memcpy(self->names[i], (char[]){'l', 'd', (char)('a' + i)}, 3);
        self->definitions[i] =
            (tare_point_definition){.name = self->names[i], .type = TARE_TYPE_I16};
        self->items[i] = (tare_mtconnect_item){.point = i, .type = &load};
    }
    tare_loop_init(loop, &port, 65536);
    tare_status status = tare_points_start(loop, &table, &memory, &config.points);
    for (uint32_t i = 0; i < ITEMS && status == TARE_OK; i++) {
        status = tare_points_set(config.points, i, tare_value_integer(40 + i), TARE_QUALITY_GOOD,
                                 1893553445678000);
    }
    if (status || tare_mtconnect_start(loop, &config, &memory, &self->agent) ||
        tare_http_start(loop, &web, &memory, &server) ||
        tare_http_listen(server, "http://127.0.0.1:80", NULL)) {
        return false;
    }
    self->route.user = self->agent;
    memory_turn(&self->port, 2);
    run(state);
    const tare_http_counters *counters = tare_http_count(server);
    return counters->requests == 1 && counters->exchanges.used == 0 &&
           tare_slice_equal(tare_slice_after(tare_slice_of(self->port.sent, self->port.sent_size),
                                             self->port.sent_size - 5),
                            TARE_TEXT("0\r\n\r\n"));
}

static const bench_case cases[] = {
    {.name = "mtconnect_current_20", .prepare = prepare, .run = run}};
BENCH_GROUP(mtconnect, cases);
