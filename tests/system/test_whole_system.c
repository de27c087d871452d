/* A gateway, its users, a controller and a broker, through loss, stalls, empty pools and power
 * cuts. `test_whole_system FIRST COUNT` runs those seeds. */
#include "sim_broker.h"
#include "sim_gateway.h"
#include "sim_user.h"
#include <tare/coap_client.h>

enum { USERS = 5, SECURE_USERS = 2, STEPS = 12, LAST_READING = 54321 };

static uint64_t first_seed, seeds, running;
static world place;
static tare_sim_device *flash;
static sim_user users[USERS];
static struct { size_t cuts, torn, waits, writes, reads, records; } total;

static struct {
    tare_loop *loop;
    sim_broker broker;
    bool broker_up;
    uint16_t registers[POINTS];
    bool arrived[MOST_RECORDS], has_last_reading;
    unsigned newest;
} plant;

static struct {
    tare_task task;
    tare_coap_client *client;
    bool has_last_reading;
} observer;

static tare_status take(const tare_mqtt_message *message, uint8_t *reason) {
    *reason = 0;
    if (tare_slice_equal(message->topic, TARE_TEXT("record"))) {
        tare_reader payload = tare_reader_of(message->payload);
        unsigned number = (unsigned)tare_read_decimal(&payload, records.next - 1);
        assert_ok(tare_reader_finish(&payload));
        assert_true(plant.arrived[number] || number >= plant.newest);
        plant.arrived[number] = true;
        plant.newest = number > plant.newest ? number : plant.newest;
    } else if (tare_slice_equal(message->topic, TARE_TEXT("plant/reading"))) {
        plant.has_last_reading = tare_slice_starts_with(
            message->payload, TARE_TEXT("{\"name\":\"reading\",\"value\":54321,"));
    }
    return TARE_OK;
}

static void switch_broker(bool up) {
    if (up && !plant.broker_up) {
        sim_broker_start(&plant.broker, plant.loop, tare_sim_address(PLANT_HOST, 1883));
    } else if (!up && plant.broker_up) {
        sim_broker_stop(&plant.broker);
    }
    plant.broker_up = up;
}

static void start_plant(void) {
    static tare_modbus_arrays arrays = {
        .holding = plant.registers, .holding_count = POINTS, .writable = true};
    tare_modbus_server *controller;
    tare_address address = tare_sim_address(PLANT_HOST, 502);
    memset(&plant, 0, sizeof plant);
    plant.loop = tare_sim_loop(place.sim, PLANT_HOST);
    plant.broker.take = take;
    plant.broker.one_client = true;
    tare_modbus_server_config config = {.device = {tare_modbus_serve_arrays, &arrays, {0}}};
    assert_ok(
        tare_modbus_server_start_tcp(plant.loop, &config, &address, &place.memory, &controller));
    switch_broker(true);
}

static void ask_to_observe(void) {
    tare_coap_ask ask = {tare_sim_address(GATEWAY_HOST, 5683), .path = TARE_TEXT("/points/reading"),
                         .observe = true};
    assert_ok(tare_coap_client_ask(observer.client, &ask));
    tare_task_wake(&observer.task);
}

static void observe(tare_task *task) {
    (void)task;
    tare_coap_part part;
    while (tare_coap_client_next(observer.client, &part) == TARE_OK) {
        observer.has_last_reading = tare_slice_equal(part.message.payload, TARE_TEXT("54321"));
    }
}

static tare_status wrap_by_name(tare_layer *layer, tare_stream *below, tare_slice host,
                                tare_stream **above) {
    (void)host;
    layer = tare_tls_layer(pair.client);
    return layer->wrap(layer, below, TARE_TEXT("device.test"), above);
}

static void start_users(uint64_t *seed) {
    static tare_layer secure = {.wrap = wrap_by_name};
    tare_loop *loop = place.client_loop;
    pair.client_config.handshakes = pair.client_config.large_buffers = SECURE_USERS;
    assert_ok(tare_tls_client_start(loop, &pair.client_config, &place.memory, &pair.client));
    assert_ok(tare_tls_use_trust(pair.client, &pair.trust, false));
    for (unsigned i = 0; i < USERS; i++) {
        user_start(&users[i], i, test_random(seed), loop, i < SECURE_USERS ? &secure : NULL,
                   &place.memory);
    }
    tare_endpoint *endpoint;
    tare_address address = tare_sim_address(USERS_HOST, 0);
    tare_task_init(&observer.task, tare_loop_scheduler(loop), observe);
    assert_ok(tare_endpoint_open(loop, &address, &observer.task, &endpoint));
    assert_ok(tare_coap_client_start(loop, NULL, endpoint, &place.memory, &observer.client));
    ask_to_observe();
}

static void begin(uint64_t *seed) {
    static uint8_t bytes[1 << 21];
    tare_sim_config network = {running, HOSTS, 64, 512 + (uint32_t)(test_random(seed) % 2048)};
    place.memory = (tare_memory)TARE_MEMORY(bytes);
    assert_ok(tare_sim_start(&network, &place.memory, &place.sim));
    place.loop = tare_sim_loop(place.sim, GATEWAY_HOST);
    place.client_loop = tare_sim_loop(place.sim, USERS_HOST);
    tare_sim_device_config device = {running, test_random(seed) % 2 ? TARE_SIM_NOR : TARE_SIM_SD,
                                     2 * PART_SIZE, .stalls = 50};
    assert_ok(tare_sim_device_start(place.loop, &device, &place.memory, &flash));
    memset(&records, 0, sizeof records);
    records.end = MOST_RECORDS;
    pair_prepare(&place);
    start_plant();
    start_users(seed);
    gateway_boot(place.loop, tare_sim_device_block(flash), (uint32_t)running);
}

static void reboot(void) {
    total.cuts++;
    total.torn += tare_sim_device_count(flash)->failed;
    total.waits += tare_http_count(gateway.http)->exchanges.refusals;
    tare_sim_cut_power(place.sim, GATEWAY_HOST);
    tare_sim_device_restart(flash);
    gateway_boot(place.loop, tare_sim_device_block(flash), (uint32_t)running);
}

static void set_weather(uint64_t *seed) {
    tare_sim_faults *faults = tare_sim_network(place.sim);
    bool foul = seed && test_random(seed) % 3;
    *faults = (tare_sim_faults){.latency = 1000, .wall_clock = faults->wall_clock};
    if (foul) {
        faults->jitter = test_random(seed) % TARE_MILLISECONDS(40);
        faults->stall = test_random(seed) % TARE_SECONDS(4);
        faults->stalls = (uint32_t)(test_random(seed) % 20);
        faults->loss = (uint32_t)(test_random(seed) % 150);
        faults->duplicates = (uint32_t)(test_random(seed) % 100);
        faults->segment = 40 + (uint32_t)(test_random(seed) % 1400);
    }
}

static void suffer(uint64_t *seed) {
    set_weather(seed);
    switch_broker(test_random(seed) % 4);
    uint64_t fate = test_random(seed) % 6;
    if (fate == 0) {
        tare_sim_device_fail_after(flash, (uint32_t)(test_random(seed) % 40));
    }
    for (uint64_t left = test_random(seed) % 40; left && !tare_sim_device_count(flash)->failed;
         left--) {
        plant.registers[READING] = (uint16_t)(test_random(seed) % 1000);
        tare_sim_run(place.sim, test_random(seed) % TARE_MILLISECONDS(600));
    }
    if (fate < 2) {
        reboot();
    }
}

static void errand_succeeds(sim_user *user, unsigned errand) {
    user_begin_errand(user, errand, TARE_SECONDS(5));
    tare_sim_run(place.sim, TARE_SECONDS(6));
    assert_int_equal(user->code / 100, errand == READ_FILE && user->code == 404 ? 4 : 2);
}

static void recover(void) {
    set_weather(NULL);
    switch_broker(true);
    records.end = records.next;
    plant.registers[READING] = LAST_READING;
    for (size_t i = 0; i < USERS; i++) {
        users[i].busy = false;
    }
    tare_sim_run(place.sim, TARE_SECONDS(150));
    for (unsigned i = 0; i < records.next; i++) {
        assert_true(plant.arrived[i] || !records.durable[i]);
        total.records += records.durable[i];
    }
    assert_true(plant.has_last_reading);
    for (sim_user *user = users; user < users + USERS; user++) {
        total.writes += user->writes;
        total.reads += user->reads;
        errand_succeeds(user, READ_FILE);
        errand_succeeds(user, WRITE_FILE);
        tare_http_client_stop(user->client);
    }
}

static void finish(void) {
    assert_ok(
        tare_http_client_start(place.client_loop, NULL, &place.memory, &users[USERS - 1].client));
    errand_succeeds(&users[USERS - 1], WRITE_SETPOINT);
    assert_int_equal(plant.registers[SETPOINT], 42);
    observer.has_last_reading = false;
    ask_to_observe();
    tare_sim_run(place.sim, TARE_SECONDS(1));
    assert_true(observer.has_last_reading);
    tare_coap_client_cancel(observer.client);
    tare_sim_run(place.sim, TARE_SECONDS(160));
    gateway_assert_at_rest();
    gateway_stop(place.sim);
    assert_int_equal(tare_sim_open_count(place.sim, GATEWAY_HOST), 0);
    assert_false(tare_sim_awake(place.sim, GATEWAY_HOST));
    assert_int_equal(tare_sim_device_count(flash)->overwrites, 0);
}

static int name_the_seed(void **state) {
    (void)state;
    printf("Up to seed %llu: %zu power cuts, %zu of them in a write; %zu waits for an exchange; "
           "%zu files written, %zu read; %zu durable records\n",
           (unsigned long long)running, total.cuts, total.torn, total.waits, total.writes,
           total.reads, total.records);
    return 0;
}

TEST(nothing_durable_is_lost_and_every_pool_fills_again) {
    /* The first world pays for the certificate with its entropy. */
    begin(&(uint64_t){0});
    for (uint64_t round = 0; round < seeds; round++) {
        uint64_t seed = running = first_seed + round;
        begin(&seed);
        for (size_t step = 0; step < STEPS; step++) {
            suffer(&seed);
        }
        recover();
        finish();
    }
    assert_true(seeds < 10 ||
                (total.torn && total.waits && total.writes && total.reads && total.records));
}

int main(int count, char **words) {
    first_seed = count == 3 ? strtoull(words[1], NULL, 10) : 0;
    seeds = count == 3 ? strtoull(words[2], NULL, 10) : test_rounds(30, 10000);
    const struct CMUnitTest tests[] = {cmocka_unit_test_teardown(
        nothing_durable_is_lost_and_every_pool_fills_again, name_the_seed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
