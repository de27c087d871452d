/* EtherNet/IP and PROFINET DCP, each from a request's bytes to its reply's. */
#include "bench.h"

#include "memory_port.h"
#include <tare/enip_adapter.h>
#include <tare/profinet.h>

#define AFTER_LENGTH "\1\0\0\0\0\0\0\0context!\0\0\0\0"
#define GET_ASSEMBLY                      \
    TARE_TEXT("\x6f\0\x18\0" AFTER_LENGTH \
              "\0\0\0\0\0\0\2\0\0\0\0\0\xb2\0\10\0\x0e\3\x20\4\x24\x64\x30\3")

typedef struct context {
    memory_port port;
    tare_listener listener;
    tare_endpoint endpoint;
    tare_ethernet link;
    bool arrived;
    tare_cip_request request;
    tare_status status;
    tare_point_definition definitions[8];
    tare_enip_member members[8];
    uint8_t bytes[TARE_POINTS_SIZE(8, 0, 0) + TARE_ENIP_SIZE(1, 1) + TARE_DCP_SIZE(0)];
} context;

static void read_request(bench_state *state) {
    context *self = state->context;
    tare_slice input = GET_ASSEMBLY;
    tare_enip_frame frame;
    tare_enip_items items;
    if ((self->status = tare_enip_next(&input, &frame)) == TARE_OK &&
        (self->status = tare_enip_parse_items(frame.data, &items)) == TARE_OK) {
        self->status = tare_cip_parse_request(items.message, &self->request);
    }
}

static bool check_request(bench_state *state) {
    const context *self = state->context;
    read_request(state);
    return self->status == TARE_OK && self->request.instance == 100 && self->request.attribute == 3;
}

static void describe(tare_stream *stream, tare_stream_info *info) {
    (void)stream;
    info->peer = (tare_address){{127, 0, 0, 1}, .family = TARE_IPV4};
}

static tare_status accept_once(tare_listener *listener, tare_task *owner, tare_stream **stream) {
    static const tare_stream_operations operations = {memory_peek, memory_consume, memory_reserve,
                                                      memory_commit, .describe = describe};
    context *self = TARE_CONTAINER(listener, context, listener);
    if (self->port.stream.owner) {
        return TARE_AGAIN;
    }
    self->port.stream = (tare_stream){.operations = &operations, .owner = owner};
    *stream = &self->port.stream;
    return TARE_OK;
}

static tare_status open_listener(tare_loop *loop, const tare_address *address, tare_task *owner,
                                 tare_listener **listener) {
    static const tare_listener_operations operations = {.accept = accept_once};
    *listener = &TARE_CONTAINER(loop, context, port.loop)->listener;
    **listener = (tare_listener){&operations, owner, *address};
    tare_task_wake(owner);
    return TARE_OK;
}

static tare_status no_datagram(tare_endpoint *endpoint, tare_span buffer, tare_datagram *datagram) {
    (void)endpoint, (void)buffer, (void)datagram;
    return TARE_AGAIN;
}

static tare_status open_endpoint(tare_loop *loop, const tare_address *address, tare_task *owner,
                                 tare_endpoint **endpoint) {
    static const tare_endpoint_operations operations = {.receive = no_datagram};
    *endpoint = &TARE_CONTAINER(loop, context, port.loop)->endpoint;
    **endpoint = (tare_endpoint){&operations, owner, *address};
    return TARE_OK;
}

static const tare_port port = {MEMORY_PORT, .listen = open_listener,
                               .open_endpoint = open_endpoint};

static void get_assembly(bench_state *state) {
    context *self = state->context;
    self->port.unread = GET_ASSEMBLY;
    tare_task_wake(self->port.stream.owner);
    memory_turn(&self->port, 1);
}

static bool check_assembly(bench_state *state) {
    static const char names[8][2] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    context *self = state->context;
    tare_memory memory = TARE_MEMORY(self->bytes);
    tare_points_config table = {.definitions = self->definitions, .count = 8};
    tare_enip_config config = {
        .members = self->members, .count = 8, .sessions = 1, .connections = 1};
    tare_address address = {.port = TARE_ENIP_PORT, .family = TARE_IPV4};
    tare_enip_adapter *adapter;
    for (uint16_t i = 0; i < 8; i++) {
        self->definitions[i] = (tare_point_definition){.name = names[i], .type = TARE_TYPE_U16};
        self->members[i] = (tare_enip_member){i, 100, .offset = (uint16_t)(2 * i)};
    }
    tare_loop_init(&self->port.loop, &port, 4096);
    if (tare_points_start(&self->port.loop, &table, &memory, &config.points) ||
        tare_points_set(config.points, 7, tare_value_integer(0x1234), TARE_QUALITY_GOOD, 1) ||
        tare_enip_start(&self->port.loop, &config, &address, &memory, &adapter)) {
        return false;
    }
    self->port.unread = TARE_TEXT("\x65\0\4\0" AFTER_LENGTH "\1\0\0\0");
    memory_turn(&self->port, 2);
    get_assembly(state);
    return self->port.sent_size == 60 && memcmp(self->port.sent + 58, "\x34\x12", 2) == 0;
}

static tare_status receive_frame(tare_ethernet *link, tare_span buffer,
                                 tare_ethernet_frame *frame) {
    context *self = TARE_CONTAINER(link, context, link);
    tare_writer bytes = tare_writer_of(buffer.data, buffer.size);
    if (!self->arrived) {
        return TARE_AGAIN;
    }
    self->arrived = false;
    tare_write_bytes(&bytes, TARE_TEXT("\1\x0e\xcf\0\0\0\2\0\0\0\0\1\x88\x92"
                                       "\xfe\xfe\5\0\0\0\0\1\0\1\0\10\2\2\0\4tank"));
    return tare_ethernet_parse(tare_written(&bytes), frame);
}

static tare_status send_frame(tare_ethernet *link, const tare_ethernet_frame *frame) {
    memory_port *wire = &TARE_CONTAINER(link, context, link)->port;
    tare_writer bytes = tare_writer_of(wire->sent, sizeof wire->sent);
    tare_ethernet_write(&bytes, frame);
    wire->sent_size = bytes.size;
    return bytes.status;
}

static void identify(bench_state *state) {
    context *self = state->context;
    self->arrived = true;
    tare_task_wake(self->link.owner);
    memory_turn(&self->port, 1);
}

static bool check_identify(bench_state *state) {
    static const tare_ethernet_operations operations = {receive_frame, .send = send_frame};
    context *self = state->context;
    tare_memory memory = TARE_MEMORY(self->bytes);
    tare_dcp_config config = {.name = TARE_TEXT("tank"), .model = "Tare"};
    tare_dcp_device *device;
    self->link = (tare_ethernet){&operations, .type = TARE_PROFINET_ETHERTYPE};
    tare_loop_init(&self->port.loop, &port, 4096);
    if (tare_dcp_start(&self->port.loop, &config, &self->link, &memory, &device)) {
        return false;
    }
    identify(state);
    return self->port.sent_size == 112 && memcmp(self->port.sent + 32, "tank", 4) == 0;
}

static const bench_case cases[] = {
    {.name = "enip_request_parse", .prepare = check_request, .run = read_request},
    {.name = "enip_get_8_points", .prepare = check_assembly, .run = get_assembly},
    {.name = "dcp_identify", .prepare = check_identify, .run = identify},
};
BENCH_GROUP(enip, cases);
