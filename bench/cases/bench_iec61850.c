/* MMS and GOOSE. Each operation on an engine includes a turn of the loop. */
#include "bench.h"
#include "memory_port.h"

#include <tare/encoding.h>
#include <tare/goose.h>
#include <tare/mms_server.h>

#define ASSOCIATION                                                                              \
    "0300000b06e00000000100"                                                                     \
    "0300008902f0800d80050613010016010214020002c1723170a003800101a269a423300f020101060452010001" \
    "3004060251013010020103060528ca22020130040602510161423040020101a03b6039a107060528ca220203be" \
    "2e282c020103a027a8258002020081010582010583010aa416800101810305f100820c03ee1c00000408000079" \
    "ef18"
#define READ                                                                             \
    TARE_TEXT("\3\0\0\x39\2\xf0\x80\1\0\1\0\x61\x2c\x30\x2a\2\1\3\xa0\x25\xa0\x23\2\1\7" \
              "\xa4\x1e\xa1\x1c\xa0\x1a\x30\x18\xa0\x16\xa1\x14\x1a\3Bay\x1a\x0dMMXU1$MX$TotW")
#define MEASURED \
    TARE_TEXT("\xa2\x18\xa2\7\x87\5\x08\x3f\xc0\0\0\x84\3\3\0\0\x91\x08\0\0\0\1\0\0\0\x1f")
#define BLOCK "Bay/LLN0$GO$gcb1"

enum { POWER, TRIP, POINTS };

typedef struct context {
    memory_port port;
    tare_listener listener;
    bool accepted, tripped;
    tare_memory memory;
    tare_points *points;
    tare_status status;
    tare_mms_message mms;
    tare_goose_message goose;
    tare_ethernet link;
    tare_writer payload;
    uint8_t bytes[TARE_POINTS_SIZE(POINTS, 0, 0) + TARE_MMS_SERVER_SIZE(6, 1, 512) +
                  TARE_GOOSE_PUBLISHER_SIZE];
} context;

static void describe(tare_stream *stream, tare_stream_info *info) {
    (void)stream;
    info->peer = (tare_address){{127, 0, 0, 1}, .family = TARE_IPV4};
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

static tare_status listen_once(tare_loop *loop, const tare_address *address, tare_task *owner,
                               tare_listener **listener) {
    static const tare_listener_operations operations = {.accept = accept_once};
    *listener = &TARE_CONTAINER(loop, context, port.loop)->listener;
    **listener = (tare_listener){&operations, owner, *address};
    tare_task_wake(owner);
    return TARE_OK;
}

static tare_status receive_frame(tare_ethernet *link, tare_span buffer,
                                 tare_ethernet_frame *frame) {
    (void)link, (void)buffer, (void)frame;
    return TARE_AGAIN;
}

static tare_status send_frame(tare_ethernet *link, const tare_ethernet_frame *frame) {
    context *self = TARE_CONTAINER(link, context, link);
    self->payload.size = 0;
    tare_write_bytes(&self->payload, frame->data);
    return TARE_OK;
}

static bool set_up(bench_state *state) {
    static const tare_port port = {MEMORY_PORT, .listen = listen_once};
    static const tare_ethernet_operations operations = {receive_frame, send_frame, NULL};
    static const tare_point_definition definitions[] = {{.name = "power", .type = TARE_TYPE_F32},
                                                        {.name = "trip", .type = TARE_TYPE_BOOL}};
    context *self = state->context;
    self->memory = (tare_memory)TARE_MEMORY(self->bytes);
    self->link = (tare_ethernet){&operations, .type = TARE_GOOSE_ETHERTYPE};
    self->payload = tare_writer_of(state->output, BENCH_OUTPUT_MARGIN);
    tare_loop_init(&self->port.loop, &port, 4096);
    return !tare_points_start(&self->port.loop, &(tare_points_config){definitions, .count = POINTS},
                              &self->memory, &self->points) &&
           !tare_points_set(self->points, POWER, tare_value_f32(1.5F), TARE_QUALITY_GOOD, 1000000);
}

/* Every layer above the transport. */
static void parse_mms(bench_state *state) {
    context *self = state->context;
    self->status = tare_mms_parse(tare_slice_after(READ, 7), &self->mms);
}

static bool check_mms(bench_state *state) {
    const context *self = state->context;
    parse_mms(state);
    return self->status == TARE_OK && self->mms.invoke == 7 && self->mms.service == TARE_MMS_READ;
}

/* A value with its quality and time, from the request's packet to the response's. */
static void read_object(bench_state *state) {
    context *self = state->context;
    self->port.unread = READ;
    tare_task_wake(self->port.stream.owner);
    memory_turn(&self->port, 1);
}

static bool check_read(bench_state *state) {
    static const tare_mms_variable model[] = {TARE_MMS_STATUS_OBJECT("Bay/PTRC1$ST$Tr", TRIP),
                                              TARE_MMS_MEASURED_OBJECT("Bay/MMXU1$MX$TotW", POWER)};
    context *self = state->context;
    tare_mms_server *server;
    bool good = set_up(state);
    tare_mms_server_config config = {self->points, model, 6, .connections = 1, .pdu_size = 512};
    tare_hex_decode(&self->payload, TARE_TEXT(ASSOCIATION));
    self->port.unread = tare_written(&self->payload);
    if (!good || tare_mms_server_start(&self->port.loop, &config, &(tare_address){0}, &self->memory,
                                       &server)) {
        return false;
    }
    memory_turn(&self->port, 4);
    read_object(state);
    return tare_slice_equal(
        tare_slice_after(tare_slice_of(self->port.sent, self->port.sent_size), 29), MEASURED);
}

/* From the setting of a point to the frame, with four members. */
static void publish(bench_state *state) {
    context *self = state->context;
    self->tripped = !self->tripped;
    self->status =
        tare_points_set(self->points, TRIP, tare_value_bool(self->tripped), TARE_QUALITY_GOOD, 1);
    memory_turn(&self->port, 1);
}

static void parse_goose(bench_state *state) {
    context *self = state->context;
    self->status = tare_goose_parse(tare_written(&self->payload), &self->goose);
}

static bool check_publish(bench_state *state) {
    static const tare_mms_attribute members[] = {{.point = TRIP},
                                                 {.point = TRIP, .kind = TARE_MMS_QUALITY},
                                                 {.point = POWER},
                                                 {.point = POWER, .kind = TARE_MMS_QUALITY}};
    context *self = state->context;
    tare_goose_publisher *publisher;
    bool good = set_up(state);
    tare_goose_publisher_config config = {self->points, members, 4, BLOCK,
                                          .data_set = "Bay/LLN0$Events"};
    if (!good || tare_goose_publisher_start(&self->port.loop, &config, &self->link, &self->memory,
                                            &publisher)) {
        return false;
    }
    memory_turn(&self->port, 2);
    publish(state);
    parse_goose(state);
    return self->status == TARE_OK && self->goose.state == 2 &&
           tare_slice_equal(self->goose.data,
                            TARE_TEXT("\x83\1\1\x84\3\3\0\0\x87\5\x08\x3f\xc0\0\0\x84\3\3\0\0"));
}

static const bench_case cases[] = {
    {.name = "goose_parse", .prepare = check_publish, .run = parse_goose},
    {.name = "goose_publish_change", .prepare = check_publish, .run = publish},
    {.name = "mms_parse", .prepare = check_mms, .run = parse_mms},
    {.name = "mms_read_object", .prepare = check_read, .run = read_object},
};
BENCH_GROUP(iec61850, cases);
