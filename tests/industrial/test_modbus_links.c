/* Clients, servers and the poller on the simulated network and serial bus. */
#include "testing.h"

#include "sim_client.h"
#include <tare/modbus_points.h>
#include <tare/sim_serial.h>

enum { UNITS = 3, REGISTERS = 30000 };

/* Unit n + 1. All share one server on TCP, like a gateway's. */
typedef struct unit {
    uint16_t holding[REGISTERS];
    uint8_t coils[4];
    tare_modbus_server *server;
    tare_sim_tap tap;
    tare_time delay, last_read, longest_wait;
    tare_timer timer;
    uint16_t hole;
    size_t requests;
} unit;

static world place;
static unit units[UNITS];
static tare_sim_bus bus;
static tare_sim_tap tap;
static tare_modbus_client *client;
static tare_modbus_call calls[3];
static tare_modbus_reply reply;
static tare_points *points;
static tare_modbus_poller *poller;

static int handle(tare_modbus_event *event, void *user) {
    unit *self = &units[event->unit ? event->unit - 1 : (unit *)user - units];
    tare_modbus_arrays arrays = {self->coils, NULL, self->holding, NULL, 32, 0, REGISTERS, 0, true};
    tare_time now = tare_task_now(event->task);
    if (event->type == TARE_MODBUS_GIVE_UP) {
        tare_timer_set(&self->timer, TARE_NEVER);
        return 0;
    }
    if (self->delay && !event->repeated) {
        tare_timer_init(&self->timer, event->task);
        tare_timer_set(&self->timer, now + self->delay);
    }
    if ((self->delay || event->repeated) && !tare_timer_expired(&self->timer)) {
        return TARE_MODBUS_LATER;
    }
    if (self->requests++ && now - self->last_read > self->longest_wait) {
        self->longest_wait = now - self->last_read;
    }
    self->last_read = now;
    if (self->hole && event->address <= self->hole && self->hole < event->address + event->count) {
        return TARE_MODBUS_ILLEGAL_ADDRESS;
    }
    return tare_modbus_serve_arrays(event, &arrays);
}

static void run_ms(uint32_t milliseconds) {
    tare_sim_run(place.sim, TARE_MILLISECONDS(milliseconds));
}

static void begin(void) {
    world_start(&place, 1, 0);
    memset(units, 0, sizeof units);
    memset(calls, 0, sizeof calls);
    for (size_t i = 0; i < UNITS * REGISTERS; i++) {
        units[i / REGISTERS].holding[i % REGISTERS] =
            (uint16_t)(100 * (i / REGISTERS + 1) + i % REGISTERS);
    }
}

static void serve_tcp(uint32_t connections) {
    tare_modbus_server_config config = {.device = {handle, .user = units},
                                        .connections = connections};
    tare_address address = tare_sim_address(0, TARE_MODBUS_PORT);
    assert_ok(
        tare_modbus_server_start_tcp(place.loop, &config, &address, &place.memory, &units->server));
}

static void dial_tcp(void) {
    tare_modbus_client_config config = {.host = TARE_TEXT("10.0.0.1"), .timeout_ms = 200};
    assert_ok(tare_modbus_client_start_tcp(place.client_loop, &config, &place.memory, &client));
}

static void serve_rtu(size_t index, tare_modbus_line_config line) {
    unit *self = &units[index];
    tare_modbus_server_config config = {
        {handle, self, {"a", "b", "c"}}, (uint8_t)(index + 1), .line = line};
    tare_sim_tap_open(&self->tap, &bus, place.loop);
    assert_ok(tare_modbus_server_start_rtu(place.loop, &config, &self->tap.line, &place.memory,
                                           &self->server));
}

static void begin_rtu(tare_sim_bus faults, tare_modbus_line_config line, size_t count) {
    tare_modbus_client_config config = {.timeout_ms = 200, .line = line};
    begin();
    bus = faults;
    for (size_t i = 0; i < count; i++) {
        serve_rtu(i, line);
    }
    tare_sim_tap_open(&tap, &bus, place.client_loop);
    assert_ok(tare_modbus_client_start_rtu(place.client_loop, &config, &tap.line, &place.memory,
                                           &client));
}

static tare_status await(tare_modbus_call *call) {
    for (int waited = 0; waited < 5000 && tare_modbus_result(call, &reply) == TARE_AGAIN;
         waited++) {
        run_ms(1);
    }
    return tare_modbus_result(call, &reply);
}

static tare_status ask(uint8_t id, tare_modbus_request request) {
    assert_ok(tare_modbus_send(client, calls, id, &request, NULL));
    return await(calls);
}

/* Whatever comes back is the register that was asked for. */
static tare_status read_one(uint8_t id, uint16_t address) {
    tare_status status = ask(id, (tare_modbus_request){TARE_MODBUS_HOLDING, address, .count = 1});
    if (status == TARE_OK) {
        assert_int_equal(reply.data.data[0] << 8 | reply.data.data[1],
                         units[id - 1].holding[address]);
    }
    return status;
}

TEST(a_late_tcp_reply_is_discarded) {
    begin();
    serve_tcp(0);
    dial_tcp();
    units[0].delay = TARE_MILLISECONDS(300);
    assert_status(read_one(1, 1), TARE_ERROR_TIMEOUT);
    units[0].delay = 0;
    assert_ok(read_one(1, 2));
    assert_int_equal(tare_modbus_client_count(client)->stale, 1);
    assert_int_equal(tare_modbus_server_count(units->server)->connections.peak, 1);
    world_end(&place);
}

TEST(a_tcp_client_outlasts_its_peer) {
    begin();
    dial_tcp();
    assert_status(read_one(1, 0), TARE_ERROR_REFUSED);
    serve_tcp(0);
    *tare_sim_network(place.sim) = (tare_sim_faults){.segment = 1, .latency = 100};
    assert_ok(read_one(1, 0));
    run_ms(700000);
    assert_int_equal(tare_sim_open_count(place.sim, 1), 0);
    assert_ok(read_one(2, 7));
    tare_sim_cut_power(place.sim, 0);
    serve_tcp(0);
    assert_ok(read_one(1, 0));
    tare_sim_cut_power(place.sim, 0);
    serve_tcp(0);
    assert_status(ask(1, (tare_modbus_request){TARE_MODBUS_WRITE_REGISTER, .count = 1,
                                               .data = TARE_TEXT("ab")}),
                  TARE_ERROR_RESET);
    assert_ok(read_one(1, 0));
    assert_status(ask(1, (tare_modbus_request){TARE_MODBUS_INPUT, .count = 1}),
                  TARE_ERROR_REJECTED);
    assert_int_equal(reply.exception, TARE_MODBUS_ILLEGAL_ADDRESS);

    units[0].delay = TARE_SECONDS(100);
    for (int i = 0; i < 3; i++) {
        assert_status(read_one(1, 0), TARE_ERROR_TIMEOUT);
    }
    assert_int_equal(tare_sim_open_count(place.sim, 1), 0);
    assert_ok(read_one(2, 0));
    assert_ok(tare_modbus_send(client, calls, 1, &(tare_modbus_request){3, .count = 1}, NULL));
    tare_modbus_client_stop(client);
    assert_status(await(calls), TARE_ERROR_CANCELLED);
    assert_int_equal(tare_sim_open_count(place.sim, 1), 0);
    world_end(&place);
}

TEST(an_idle_peer_makes_way) {
    static sim_client idle;
    begin();
    serve_tcp(1);
    client_open(&idle, &place, TARE_MODBUS_PORT, NULL);
    run_ms(900);
    dial_tcp();
    assert_ok(read_one(1, 0));
    assert_status(idle.outcome, TARE_ERROR_RESET);
    assert_int_equal(tare_modbus_server_count(units->server)->connections.refusals, 1);
    world_end(&place);
}

TEST(every_function_crosses_every_kind_of_line) {
    static uint8_t data[246] = {0x12, 0x34, 0x56, 0x78};
    for (int kind = 0; kind < 8; kind++) {
        tare_modbus_line_config line = {.echo = kind & 1, .leading_zero = kind & 2};
        begin_rtu((tare_sim_bus){{.baud = kind & 4 ? 115200 : 2400},
                                 .echo = line.echo,
                                 .leading_zero = line.leading_zero},
                  line, UNITS);
        for (uint8_t id = 1; id <= (uint8_t)UNITS; id++) {
            assert_ok(ask(id, (tare_modbus_request){16, 0, 123, 0, {data, 246}}));
            assert_ok(ask(id, (tare_modbus_request){6, 2, 1, 0, {data, 2}}));
            assert_ok(ask(id, (tare_modbus_request){22, 2, 1, 0, {data, 4}}));
            assert_ok(ask(id, (tare_modbus_request){23, 1, 3, 3, {data, 2}}));
            assert_slice(reply.data, test_hex("5678567c1234"));
            assert_ok(ask(id, (tare_modbus_request){3, .count = 125}));
            assert_ok(ask(id, (tare_modbus_request){15, 0, 9, 0, {data, 2}}));
            assert_ok(ask(id, (tare_modbus_request){5, 1, 1, 0, {data, 1}}));
            assert_ok(ask(id, (tare_modbus_request){1, .count = 24}));
            assert_slice(reply.data, test_hex("100000"));
            assert_status(ask(id, (tare_modbus_request){2, .count = 1}), TARE_ERROR_REJECTED);
            assert_ok(ask(id, (tare_modbus_request){43, .count = 1}));
            assert_slice(reply.data, test_hex("000161010162020163"));
        }
        assert_ok(ask(0, (tare_modbus_request){6, 500, 1, 0, {data, 2}}));
        for (size_t i = 0; i < UNITS; i++) {
            assert_int_equal(units[i].holding[500], 0x1234);
            assert_int_equal(tare_modbus_server_count(units[i].server)->requests, 11);
            assert_int_equal(tare_modbus_server_count(units[i].server)->malformed, 0);
        }
        assert_int_equal(bus.collisions + tare_modbus_client_count(client)->stale, 0);
        world_end(&place);
    }
}

TEST(stripping_is_optional_and_the_crc_is_still_checked) {
    begin_rtu((tare_sim_bus){.leading_zero = true}, (tare_modbus_line_config){0}, 1);
    assert_status(read_one(1, 0), TARE_ERROR_TIMEOUT);
    assert_int_equal(tare_modbus_server_count(units->server)->malformed, 1);
    world_end(&place);
    for (int faulty = 0; faulty < 2; faulty++) {
        size_t results[2] = {0};
        uint64_t seed = 1;
        tare_modbus_line_config line = {.echo = faulty, .leading_zero = faulty};
        begin_rtu((tare_sim_bus){.echo = faulty, .leading_zero = faulty}, line, 2);
        for (uint16_t i = 0; i < 200; i++) {
            bus.damage = 40 + (uint32_t)(test_random(&seed) % 40);
            tare_status status = read_one(1 + i % 2, i);
            results[0] += status == TARE_OK;
            results[1] += status == TARE_ERROR_CHECKSUM;
        }
        assert_true(results[0] > 120 && results[1] > 15);
        world_end(&place);
    }
}

TEST(a_late_rtu_reply_is_not_taken_for_the_next) {
    begin_rtu((tare_sim_bus){0}, (tare_modbus_line_config){0}, 1);
    units[0].delay = TARE_MILLISECONDS(300);
    assert_status(read_one(1, 1), TARE_ERROR_TIMEOUT);
    units[0].delay = 0;
    assert_ok(read_one(1, 2));
    assert_int_equal(tare_modbus_client_count(client)->stale, 1);
    world_end(&place);
}

static void put_on_bus(tare_sim_tap *from, const char *hex) {
    tare_slice bytes = test_hex(hex);
    assert_ok(tare_serial_send(&from->line, &bytes));
}

TEST(silence_ends_what_no_length_does) {
    static tare_sim_tap other;
    uint8_t buffer[16];
    tare_writer heard = tare_writer_of(buffer, sizeof buffer);
    tare_time time = 0;
    begin_rtu((tare_sim_bus){0}, (tare_modbus_line_config){0}, 1);
    tare_sim_tap_open(&other, &bus, place.client_loop);
    put_on_bus(&other, "01030000");
    run_ms(10);
    put_on_bus(&other, "010741e2");
    run_ms(20);
    while (tare_serial_receive(&other.line, &heard, &time) == TARE_OK) {
    }
    assert_slice(tare_written(&heard), test_hex("0187018230"));
    assert_true(time >= 10000 + (4 + 5) * 573 + 2005);

    /* A line that is never silent fails the call, and then recovers. */
    assert_ok(tare_modbus_send(client, calls, 1, &(tare_modbus_request){3, .count = 1}, NULL));
    for (int i = 0; i < 1000; i++) {
        put_on_bus(&other, "5555");
        run_ms(1);
        if (i == 0) {
            assert_ok(tare_modbus_send(client, &calls[1], 2, &(tare_modbus_request){3, .count = 1},
                                       NULL));
        }
    }
    assert_true(tare_modbus_result(&calls[0], &reply) > TARE_END);
    assert_status(tare_modbus_result(&calls[1], &reply), TARE_ERROR_TIMEOUT);
    run_ms(200);
    assert_ok(read_one(1, 3));
    world_end(&place);
}

static tare_point_definition definitions[10000];
static tare_modbus_source sources[10000];

static void start_polling(uint32_t count, uint16_t gap) {
    static char names[10000][8];
    static uint8_t bytes[TARE_POINTS_SIZE(10000, 0, 0) + TARE_MODBUS_POLLER_SIZE(10000)];
    tare_memory memory = TARE_MEMORY(bytes);
    for (uint32_t i = 0; i < count; i++) {
        snprintf(names[i], sizeof names[i], "p%u", (uint16_t)i);
        definitions[i] = (tare_point_definition){names[i], TARE_TYPE_F64, .writable = true};
        sources[i].point = i;
    }
    assert_ok(tare_points_start(
        place.client_loop, &(tare_points_config){definitions, .count = count}, &memory, &points));
    tare_modbus_poller_config config = {client, points, sources, count, .gap = gap};
    assert_ok(tare_modbus_poller_start(place.client_loop, &config, &memory, &poller));
}

static tare_modbus_source source_at(uint8_t id, uint16_t address, uint32_t period_ms) {
    return (tare_modbus_source){
        .unit = id, .place = {TARE_MODBUS_HOLDING, .address = address}, .period_ms = period_ms};
}

static void point_is(uint32_t point, int quality, double number) {
    tare_sample sample;
    tare_points_get(points, point, &sample);
    assert_string_equal(tare_quality_name(sample.quality), tare_quality_name(quality));
    assert_true(tare_value_number(sample.value) == number);
}

TEST(neighbours_are_merged_and_a_refused_read_is_split) {
    for (uint16_t gap = 0; gap < 2; gap++) {
        begin();
        serve_tcp(0);
        dial_tcp();
        for (uint16_t i = 0; i < 10000; i++) {
            sources[i] = source_at(1, (uint16_t)((i * 7919 % 10000) * (gap + 1)), 0);
        }
        start_polling(10000, gap);
        run_ms(2500);
        assert_int_equal(units[0].requests, 3 * (gap ? 159 : 80));
        units[0].hole = sources[1].place.address;
        run_ms(1000);
        for (uint32_t i = 0; i < 10000; i++) {
            point_is(i, i == 1 ? TARE_QUALITY_BAD : TARE_QUALITY_GOOD,
                     100 + sources[i].place.address);
        }
        assert_true(tare_modbus_poller_count(poller)->groups <= (gap ? 159U : 80U) + 7);
        assert_int_equal(tare_modbus_poller_count(poller)->bad_sources, 1);
        world_end(&place);
    }
}

/* A gateway that takes requests for several units at once, and has none for unit 2. */
static struct {
    tare_task task;
    tare_listener *listener;
    tare_stream *stream;
    uint8_t frame[12];
    tare_writer input;
    bool has_second;
} relay;

static void run_relay(tare_task *task) {
    tare_modbus_device device = {handle, units, {0}};
    if (!relay.stream && tare_listener_accept(relay.listener, task, &relay.stream) != TARE_OK) {
        return;
    }
    for (; tare_stream_read(relay.stream, &relay.input, 12) == TARE_OK; relay.input.size = 0) {
        tare_modbus_exchange exchange = {.event = {.unit = relay.frame[6], .task = task}};
        uint8_t bytes[260];
        size_t size;
        if (relay.frame[6] != 2 || relay.has_second) {
            memcpy(bytes, relay.frame, 7);
            assert_ok(tare_modbus_answer(&device, &exchange, tare_slice_of(relay.frame + 7, 5),
                                         bytes + 7, &size));
            bytes[5] = (uint8_t)(size + 1);
            assert_ok(tare_stream_write(relay.stream, &(tare_slice){bytes, 7 + size}));
        }
    }
}

TEST(the_others_keep_their_schedule_while_a_unit_is_dead) {
    for (int serial = 0; serial < 2; serial++) {
        uint32_t period_ms = serial ? 300 : 50;
        tare_address address = tare_sim_address(0, TARE_MODBUS_PORT);
        tare_point_command command = {0};
        if (serial) {
            begin_rtu((tare_sim_bus){0}, (tare_modbus_line_config){0}, 1);
        } else {
            begin();
            relay.input = tare_writer_of(relay.frame, sizeof relay.frame);
            tare_task_init(&relay.task, tare_loop_scheduler(place.loop), run_relay);
            assert_ok(tare_listen(place.loop, &address, &relay.task, &relay.listener));
            dial_tcp();
        }
        sources[0] = source_at(1, 0, period_ms);
        for (uint16_t i = 1; i < 6; i++) {
            sources[i] = source_at(2, 10 * i, i == 5 ? 3600000 : period_ms);
        }
        start_polling(6, 0);
        run_ms(1000);
        units[0].longest_wait = units[0].requests = 0;
        run_ms(60000);
        assert_int_equal(units[0].requests, 60000 / period_ms);
        assert_true(units[0].longest_wait <= TARE_MILLISECONDS(period_ms + 1));
        assert_true(tare_modbus_client_count(client)->timeouts > 20);
        point_is(0, TARE_QUALITY_GOOD, 100);
        point_is(5, TARE_QUALITY_BAD, 0);
        assert_status(tare_points_write(points, &command, 1, tare_value_f64(1), NULL), TARE_AGAIN);
        run_ms(50);
        assert_status(tare_point_command_result(&command), TARE_ERROR_UNREACHABLE);
        relay.has_second = true;
        if (serial) {
            serve_rtu(1, (tare_modbus_line_config){0});
        }
        run_ms(3000);
        point_is(5, TARE_QUALITY_GOOD, 250);
        assert_int_equal(tare_modbus_poller_count(poller)->bad_sources, 0);
        world_end(&place);
    }
}

TEST(a_gateway_that_queues_does_not_make_the_living_look_dead) {
    tare_points_cursor cursor = {0};
    tare_sample change;
    begin();
    serve_tcp(0);
    dial_tcp();
    units[1].delay = TARE_MILLISECONDS(300);
    sources[0] = source_at(1, 0, 20);
    sources[1] = source_at(2, 0, 20);
    start_polling(2, 0);
    run_ms(500);
    tare_points_follow(points, &cursor, TARE_POINTS_NEW, NULL);
    run_ms(20000);
    assert_true(units[1].requests > 5);
    point_is(0, TARE_QUALITY_GOOD, 100);
    assert_status(tare_points_peek(&cursor, &change), TARE_AGAIN);
    world_end(&place);
}

TEST(a_busy_line_still_finds_a_unit_that_has_returned) {
    begin_rtu((tare_sim_bus){0}, (tare_modbus_line_config){0}, 1);
    sources[0] = source_at(1, 0, 1);
    sources[1] = source_at(2, 0, 1);
    start_polling(2, 0);
    run_ms(20000);
    assert_in_range(tare_modbus_client_count(client)->timeouts, 3, 11);
    serve_rtu(1, (tare_modbus_line_config){0});
    run_ms(5000);
    point_is(1, TARE_QUALITY_GOOD, 200);
    world_end(&place);
}

/* Client, TCP, the gateway's map, its points, the poller, the serial line, the device. */
TEST(writes_pass_through_a_gateway) {
    static const tare_modbus_mapping mappings[] = {
        {0, {TARE_MODBUS_HOLDING, 10, .type = TARE_TYPE_F32}, true},
        {1, {TARE_MODBUS_HOLDING, 12, .type = TARE_TYPE_I16}, true},
        {2, {TARE_MODBUS_HOLDING, 14, .type = TARE_TYPE_U16}, true}};
    tare_modbus_server *front;
    tare_address address = tare_sim_address(1, TARE_MODBUS_PORT);
    uint32_t culprit;
    begin_rtu((tare_sim_bus){0}, (tare_modbus_line_config){0}, 1);
    sources[0] = source_at(1, 0, 0);
    sources[0].place.scale = 0.1;
    sources[1] = source_at(1, 1, 0);
    sources[2] = source_at(2, 0, 0);
    start_polling(3, 0);
    tare_modbus_map map = {points, mappings, 3, false};
    tare_modbus_server_config config = {.device = {tare_modbus_serve_points, .user = &map}};
    assert_ok(tare_modbus_map_check(mappings, 3, &culprit));
    assert_ok(
        tare_modbus_server_start_tcp(place.client_loop, &config, &address, &place.memory, &front));
    assert_ok(tare_modbus_client_start_tcp(
        place.loop, &(tare_modbus_client_config){.host = TARE_TEXT("10.0.0.2")}, &place.memory,
        &client));
    run_ms(500);
    assert_ok(ask(1, (tare_modbus_request){23, 10, 3, 10, test_hex("41aa147b0007")}));
    assert_slice(reply.data, test_hex("41aa66660007"));
    assert_true(units[0].holding[0] == 213 && units[0].holding[1] == 7);
    assert_ok(ask(1, (tare_modbus_request){3, 11, .count = 1}));
    assert_slice(reply.data, test_hex("6666"));
    static const struct {
        uint8_t function;
        uint16_t address, count;
        const char *data;
        int exception;
    } refused[] = {{3, 9, 2, "", 2},      {3, 12, 3, "", 2},      {4, 10, 1, "", 2},
                   {3, 14, 1, "", 11},    {6, 10, 1, "0000", 2},  {6, 11, 1, "0000", 2},
                   {6, 12, 1, "ffff", 3}, {6, 14, 1, "0000", 11}, {16, 10, 3, "7fc000000001", 3}};
    for (size_t i = 0; i < COUNT(refused); i++) {
        assert_status(ask(1, (tare_modbus_request){refused[i].function, refused[i].address,
                                                   refused[i].count, 0, test_hex(refused[i].data)}),
                      TARE_ERROR_REJECTED);
        assert_int_equal(reply.exception, refused[i].exception);
    }
    assert_true(units[0].holding[0] == 213 && units[0].holding[1] == 7);

    /* The gateway stops while a write is on the line. */
    assert_ok(tare_modbus_send(client, calls, 1,
                               &(tare_modbus_request){6, 12, 1, 0, test_hex("0001")}, NULL));
    run_ms(2);
    tare_modbus_server_stop(front);
    tare_modbus_poller_stop(poller);
    assert_status(await(calls), TARE_ERROR_RESET);
    run_ms(1000);
    world_end(&place);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_tcp_reply_is_discarded),
        cmocka_unit_test(a_tcp_client_outlasts_its_peer),
        cmocka_unit_test(an_idle_peer_makes_way),
        cmocka_unit_test(every_function_crosses_every_kind_of_line),
        cmocka_unit_test(stripping_is_optional_and_the_crc_is_still_checked),
        cmocka_unit_test(a_late_rtu_reply_is_not_taken_for_the_next),
        cmocka_unit_test(silence_ends_what_no_length_does),
        cmocka_unit_test(neighbours_are_merged_and_a_refused_read_is_split),
        cmocka_unit_test(the_others_keep_their_schedule_while_a_unit_is_dead),
        cmocka_unit_test(a_gateway_that_queues_does_not_make_the_living_look_dead),
        cmocka_unit_test(a_busy_line_still_finds_a_unit_that_has_returned),
        cmocka_unit_test(writes_pass_through_a_gateway),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
