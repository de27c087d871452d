/* Store and forward on simulated flash, and a fleet that returns to one broker. */
#include "sim_broker.h"

#include <tare/mqtt_outbox.h>
#include <tare/number.h>
#include <tare/sim.h>
#include <tare/sim_device.h>

#define FLEET 100
#define MOST 4000

static uint8_t world_bytes[1 << 21], device_bytes[8192 + TARE_QUEUE_SIZE(0, 0)];
static tare_memory memory;
static tare_sim *sim;

static sim_broker server;

/* What the broker has had: the number that starts each payload. */
static struct {
    unsigned got[4 * MOST], count;
    unsigned refused; /* This message is answered with */
    uint8_t refusal;  /* this reason, */
    bool hangs_up;    /* or by a reset, which also loses the answers before it. */
} broker;

static tare_status take(const tare_mqtt_message *message, uint8_t *reason) {
    assert_int_equal(message->retain, !server.retains_nothing);
    assert_text(message->topic, "plant/level");
    assert_text(message->properties, "\1\1");
    tare_reader payload = tare_reader_of(message->payload);
    unsigned number = (unsigned)tare_read_decimal(&payload, UINT32_MAX);
    if (number == broker.refused && broker.hangs_up) {
        return TARE_ERROR_RESET;
    }
    *reason = number == broker.refused ? broker.refusal : 0;
    assert_true(broker.count < COUNT(broker.got));
    broker.got[broker.count] = number;
    broker.count += !*reason;
    return TARE_OK;
}

static void start_broker(void) {
    sim_broker_start(&server, tare_sim_loop(sim, 0), tare_sim_address(0, 1883));
}

static void stop_broker(void) {
    sim_broker_stop(&server);
}

static void begin(uint64_t seed, uint32_t hosts) {
    memset(&broker, 0, sizeof broker);
    server = (sim_broker){.take = take};
    memory = (tare_memory)TARE_MEMORY(world_bytes);
    assert_ok(tare_sim_start(&(tare_sim_config){seed, hosts, hosts + 60, 512}, &memory, &sim));
    tare_sim_network(sim)->latency = 2000;
}

static void pass(uint32_t milliseconds) {
    tare_sim_run(sim, TARE_MILLISECONDS(milliseconds));
}

static tare_sim_device *flash;
static tare_mqtt_outbox *outbox;
static tare_queue *queue;
static tare_waiter waiter;
static tare_task idle;

static unsigned held, dropped;

static tare_status count_undelivered(const tare_mqtt_event *event, void *user) {
    (void)user;
    if (event->type == TARE_MQTT_UNDELIVERED) {
        assert_text(event->message.topic, "plant/level");
        assert_int_equal(event->reason, broker.refusal);
        ++*(event->final ? &dropped : &held);
    }
    return TARE_OK;
}

static void boot(bool drop_oldest) {
    tare_loop *loop = tare_sim_loop(sim, 1);
    tare_memory ram = TARE_MEMORY(device_bytes);
    tare_mqtt *client;
    memset(device_bytes, 0xa5, sizeof device_bytes);
    tare_queue_config stored = {.wal.device = tare_sim_device_block(flash),
                                .drop_oldest = drop_oldest};
    tare_mqtt_config config = {TARE_TEXT("mqtt://10.0.0.1"), .version = TARE_MQTT_5,
                               .queue_size = 512, .handler = count_undelivered};
    held = dropped = 0;
    tare_task_init(&idle, tare_loop_scheduler(loop), tare_task_cancel);
    waiter = (tare_waiter){.task = &idle};
    assert_ok(tare_queue_start(loop, &stored, &ram, &queue));
    assert_ok(tare_mqtt_start(loop, &config, &ram, &client));
    assert_ok(
        tare_mqtt_outbox_start(client, &(tare_mqtt_outbox_config){.queue = queue}, &ram, &outbox));
}

static void begin_device(uint64_t seed, bool drop_oldest) {
    begin(seed, 2);
    tare_sim_device_config device = {seed, seed % 2 ? TARE_SIM_NOR : TARE_SIM_SD, .size = 1 << 17};
    assert_ok(tare_sim_device_start(tare_sim_loop(sim, 1), &device, &memory, &flash));
    boot(drop_oldest);
}

static void reboot(void) {
    tare_sim_cut_power(sim, 1);
    tare_sim_device_restart(flash);
    boot(false);
}

static tare_status record(unsigned number) {
    char text[40];
    snprintf(text, sizeof text, "%u and some more", number);
    tare_mqtt_message message = {TARE_TEXT("plant/level"), tare_text(text), 0, true,
                                 TARE_TEXT("\1\1")};
    tare_status status;
    while ((status = tare_mqtt_outbox_publish(outbox, &message, &waiter)) == TARE_AGAIN) {
        pass(1);
    }
    return status;
}

static void make_durable(void) {
    tare_wal *wal = tare_queue_wal(queue);
    tare_wal_position position = tare_wal_accepted(wal);
    tare_status status;
    while ((status = tare_wal_sync(wal, position, &waiter)) == TARE_AGAIN) {
        pass(1);
    }
    assert_ok(status);
}

static void assert_got(unsigned first, unsigned end) {
    assert_int_equal(broker.count, end - first);
    for (unsigned i = 0; i < broker.count; i++) {
        assert_int_equal(broker.got[i], first + i);
    }
}

TEST(the_broker_is_down_for_hours_and_the_device_reboots) {
    for (uint64_t seed = 0; seed < 2; seed++) {
        begin_device(seed, false);
        for (unsigned number = 0; number < 60; number++) {
            assert_ok(record(number));
            pass(300000);
            if (number % 25 == 24) {
                reboot();
            }
        }
        start_broker();
        pass(65000);
        assert_got(0, 60);
        reboot();
        pass(65000);
        assert_got(0, 60);
    }
}

TEST(every_durable_message_arrives_in_order_through_cuts_and_outages) {
    static bool durable[MOST];
    for (uint64_t round = 0; round < test_rounds(12, 2000); round++) {
        uint64_t seed = round;
        unsigned next = 0, since_boot = 0;
        bool up = false;
        memset(durable, 0, sizeof durable);
        begin_device(round, false);
        for (size_t step = 0; step < 30; step++) {
            for (uint64_t count = test_random(&seed) % 30; count; count--) {
                assert_ok(record(next++));
            }
            uint64_t choice = test_random(&seed);
            if (choice & 1) {
                make_durable();
                memset(durable + since_boot, true, next - since_boot);
            }
            pass((uint32_t)(test_random(&seed) % (choice & 2 ? 20 : 5000)));
            if (choice % 12 < 3) {
                reboot();
                since_boot = next;
            } else if (choice % 12 < 6) {
                (up ? stop_broker : start_broker)();
                up = !up;
            }
        }
        if (!up) {
            start_broker();
        }
        pass(100000);
        /* A message may come again, but none comes for the first time after a later one. */
        static bool seen[MOST];
        memset(seen, 0, sizeof seen);
        for (unsigned i = 0, newest = 0; i < broker.count; i++) {
            assert_true(seen[broker.got[i]] || broker.got[i] >= newest);
            newest = broker.got[i] > newest ? broker.got[i] : newest;
            seen[broker.got[i]] = true;
        }
        for (unsigned number = 0; number < next; number++) {
            assert_true(seen[number] || (!durable[number] && number < since_boot));
        }
    }
}

TEST(a_full_outbox_refuses_the_newest_or_drops_the_oldest) {
    begin_device(1, false);
    unsigned taken = 0;
    while (record(taken) == TARE_OK) {
        taken++;
    }
    assert_status(record(taken), TARE_ERROR_FULL);
    assert_in_range(taken, 2000, MOST - 1);
    start_broker();
    pass(100000);
    assert_got(0, taken);
    assert_ok(record(taken));

    begin_device(1, true);
    for (unsigned number = 0; number < MOST; number++) {
        assert_ok(record(number));
    }
    start_broker();
    pass(100000);
    /* The first few were already with the client. */
    unsigned kept = 0;
    while (broker.got[kept] == kept) {
        kept++;
    }
    assert_in_range(kept, 0, 10);
    broker.count -= kept;
    memmove(broker.got, broker.got + kept, broker.count * sizeof broker.got[0]);
    assert_in_range(broker.count, 2000, taken);
    assert_got(MOST - broker.count, MOST);
    assert_int_equal(tare_mqtt_outbox_count(outbox)->gaps, 1);
}

TEST(a_refused_message_is_tried_again_unless_the_fault_is_its_own) {
    begin_device(1, false);
    start_broker();
    broker.refused = 2;
    broker.refusal = 0x97;
    for (unsigned number = 0; number < 3; number++) {
        assert_ok(record(number));
    }
    pass(4000);
    assert_ok(record(3));
    pass(500);
    assert_got(0, 2);
    broker.refusal = 0;
    pass(2000);
    assert_got(0, 4);
    broker.count = 0;
    broker.refused = 4;
    broker.refusal = 0x90;
    assert_ok(record(4));
    assert_ok(record(5));
    pass(10000);
    assert_got(5, 6);
    assert_int_equal(tare_mqtt_outbox_count(outbox)->refused, 1);
    assert_int_equal(tare_mqtt_outbox_count(outbox)->delivered, 5);
    assert_true(held == 1 && dropped == 1);
}

TEST(a_message_that_is_denied_or_hung_up_on_is_named_kept_and_tried_alone) {
    for (int hangs_up = 0; hangs_up < 2; hangs_up++) {
        begin_device(1, false);
        broker.refused = 2;
        broker.refusal = hangs_up ? 0 : 0x87;
        broker.hangs_up = hangs_up;
        for (unsigned number = 0; number < 40; number++) {
            assert_ok(record(number));
        }
        start_broker();
        pass(300000);
        const tare_mqtt_outbox_counters *counters = tare_mqtt_outbox_count(outbox);
        assert_true(counters->held && counters->delivered == 2 && held == 1);
        broker.count = 0;
        pass(300000);
        assert_true(broker.count == 0 && held == 1 && counters->holds == 1);
        broker.refused = MOST;
        pass(70000);
        assert_got(2, 40);
        assert_true(!counters->held && counters->refused == 0);
    }
}

TEST(a_broker_that_retains_nothing_still_gets_every_message) {
    begin_device(1, false);
    server.retains_nothing = true;
    broker.refused = MOST;
    broker.refusal = 0x9a; /* The client says so for those that it had before the connection. */
    for (unsigned number = 0; number < 40; number++) {
        assert_ok(record(number));
    }
    pass(1000);
    start_broker();
    pass(70000);
    assert_got(0, 40);
}

/* The most that arrive within a tenth of a second. */
static size_t crowd(void) {
    size_t most = 0;
    assert_int_equal(server.arrived, FLEET);
    for (size_t first = 0, last = 0; last < FLEET; last++) {
        while (server.arrivals[last] - server.arrivals[first] >= TARE_MILLISECONDS(100)) {
            first++;
        }
        most = last - first + 1 > most ? last - first + 1 : most;
    }
    server.arrived = 0;
    return most;
}

TEST(a_hundred_devices_return_without_a_stampede) {
    begin(1, FLEET + 1);
    start_broker();
    for (uint32_t host = 1; host <= FLEET; host++) {
        tare_mqtt *client;
        tare_mqtt_config config = {TARE_TEXT("mqtt://10.0.0.1"), .version = TARE_MQTT_5,
                                   .staggered = true};
        assert_ok(tare_mqtt_start(tare_sim_loop(sim, host), &config, &memory, &client));
    }
    pass(70000);
    assert_in_range(crowd(), 1, 15);
    static const uint32_t outages[][2] = {{100, 15}, {600000, 4}, {100, 15}};
    for (size_t i = 0; i < COUNT(outages); i++) {
        stop_broker();
        pass(outages[i][0]);
        start_broker();
        /* The pauses start afresh after a good connection, so a short outage is soon over. */
        pass(5000);
        assert_true(server.arrived == FLEET || outages[i][0] > 100);
        pass(120000);
        size_t most = crowd();
        print_message("after %u ms, at most %zu in 100 ms\n", outages[i][0], most);
        assert_in_range(most, 1, outages[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_broker_is_down_for_hours_and_the_device_reboots),
        cmocka_unit_test(every_durable_message_arrives_in_order_through_cuts_and_outages),
        cmocka_unit_test(a_full_outbox_refuses_the_newest_or_drops_the_oldest),
        cmocka_unit_test(a_refused_message_is_tried_again_unless_the_fault_is_its_own),
        cmocka_unit_test(a_message_that_is_denied_or_hung_up_on_is_named_kept_and_tried_alone),
        cmocka_unit_test(a_broker_that_retains_nothing_still_gets_every_message),
        cmocka_unit_test(a_hundred_devices_return_without_a_stampede),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
