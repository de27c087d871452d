#include "testing.h"

#include "sim_client.h"
#include "substation_site.h"
#include <tare/sim_ethernet.h>

#define BLOCK "D/LLN0$GO$a"

static world place;
static tare_sim_segment segment;
static tare_sim_ethernet own, peer;
static tare_points *points;
static tare_goose_publisher *publisher;
static tare_goose_subscriber *subscriber;
static tare_ethernet_frame frame;
static tare_goose_message message;

static int set_up(void **state) {
    (void)state;
    world_end(&place);
    world_start(&place, 1, 0);
    segment = (tare_sim_segment){0};
    tare_sim_ethernet_open(&own, &segment, place.loop, TARE_GOOSE_ETHERTYPE);
    tare_sim_ethernet_open(&peer, &segment, place.client_loop, TARE_GOOSE_ETHERTYPE);
    points = substation_points(place.loop, &place.memory);
    return 0;
}

static tare_status publish(const tare_mms_attribute *members, uint32_t count) {
    tare_goose_publisher_config config = {.points = points,
                                          .members = members,
                                          .count = count,
                                          .control_block = BLOCK,
                                          .data_set = "D/LLN0$S",
                                          .tagged = true,
                                          .priority = 4,
                                          .vlan = 7,
                                          .max_ms = 20};
    return tare_goose_publisher_start(place.loop, &config, &own.link, &place.memory, &publisher);
}

/* Returns after how many milliseconds it came. */
static uint32_t hear(uint32_t state, uint32_t sequence, const char *data) {
    static uint8_t bytes[TARE_ETHERNET_FRAME_LIMIT];
    uint32_t tenths = 0;
    for (; tare_ethernet_receive(&peer.link, tare_span_of(bytes, sizeof bytes), &frame); tenths++) {
        assert_true(tenths < 1000);
        tare_sim_run(place.sim, 100);
    }
    assert_ok(tare_goose_parse(frame.data, &message));
    assert_int_equal(message.state, state);
    assert_int_equal(message.sequence, sequence);
    assert_slice(message.data, test_hex(data));
    return (tenths + 5) / 10;
}

static void set(uint32_t point, int64_t number) {
    assert_ok(tare_points_set(points, point, tare_value_integer(number), TARE_QUALITY_GOOD, 0));
}

static const tare_mms_attribute members[] = {{.point = BREAKER, .kind = TARE_MMS_POSITION},
                                             {.point = TAP}};

TEST(a_change_is_sent_at_once_and_repeated_ever_more_slowly) {
    assert_ok(publish(members, 2));
    for (uint32_t state = 1; state <= 2; state++) {
        static const uint32_t pauses[] = {0, 4, 8, 16, 20, 20, 20};
        for (uint32_t i = 0; i < 6; i++) {
            assert_int_equal(hear(state, i, state == 1 ? "84020600850100" : "840206808502ff00"),
                             pauses[i]);
            assert_int_equal(message.lifetime_ms, 2 * pauses[i + 1] + 100);
        }
        set(BREAKER, 1);
        set(POWER, 1);
        set(TAP, -256);
    }
    assert_true(frame.tagged && frame.vlan == 7 && frame.priority == 4);
    assert_memory_equal(frame.destination, "\1\x0c\xcd\1\0\0", 6);
    tare_goose_publisher_stop(publisher);
}

TEST(a_pulse_is_not_lost_and_an_overflow_ends_with_the_present_value) {
    assert_ok(publish(members, 1));
    hear(1, 0, "84020600");
    set(BREAKER, 1);
    set(BREAKER, 0);
    hear(2, 0, "84020680");
    assert_int_equal(hear(3, 0, "84020640"), 0);
    for (int i = 0; i < 201; i++) {
        set(i ? TAP : BREAKER, i + 1);
    }
    hear(4, 0, "84020680");
    assert_int_equal(tare_goose_publisher_count(publisher)->overflows, 1);
}

TEST(the_largest_message_that_is_accepted_fits) {
    static tare_mms_attribute many[200];
    uint32_t count = COUNT(many);
    for (size_t i = 0; i < count; i++) {
        many[i].point = POWER;
    }
    while (publish(many, count) == TARE_ERROR_LIMIT) {
        count--;
    }
    assert_int_equal(count, 127);
    tare_sim_run(place.sim, 100);
    uint8_t bytes[TARE_ETHERNET_FRAME_LIMIT];
    assert_ok(tare_ethernet_receive(&peer.link, tare_span_of(bytes, sizeof bytes), &frame));
    assert_ok(tare_goose_parse(frame.data, &message));
    assert_int_equal(message.count, 127);
}

static void subscribe(void) {
    static const tare_goose_input inputs[] = {{TAP, 1, 2, 3}, {BREAKER, 4, 0, 0}};
    static const tare_goose_subscription wanted = {
        BLOCK, inputs, 2, 3, true, 9, {2, 0, 0, 0, 0, 2}};
    assert_ok(tare_goose_subscriber_start(place.loop,
                                          &(tare_goose_subscriber_config){points, &wanted, 1},
                                          &own.link, &place.memory, &subscriber));
    message = (tare_goose_message){.appid = 9,
                                   .control_block = TARE_TEXT(BLOCK),
                                   .lifetime_ms = 100,
                                   .revision = 3,
                                   .time = 5000001,
                                   .count = 2};
}

static void send_data(uint32_t state, uint32_t sequence, const char *data) {
    uint8_t bytes[200];
    tare_writer payload = tare_writer_of(bytes, sizeof bytes);
    message.state = state;
    message.sequence = sequence;
    message.data = test_hex(data);
    tare_goose_write(&payload, &message);
    frame = (tare_ethernet_frame){.destination = {1}, .data = tare_written(&payload)};
    assert_ok(tare_ethernet_send(&peer.link, &frame));
    tare_sim_run(place.sim, TARE_MILLISECONDS(1));
}

#define DATA(tap, quality, position) \
    "a2128501" tap "840303" quality "9108000000020000000a840206" position

static int64_t expect(uint32_t point, int64_t number, int quality) {
    tare_sample sample;
    tare_points_get(points, point, &sample);
    assert_int_equal(sample.value.as.integer, number);
    assert_int_equal(sample.quality, quality);
    return sample.time;
}

TEST(order_and_lifetime_are_checked) {
    set(TAP, 7);
    subscribe();
    expect(TAP, 7, TARE_QUALITY_BAD);
    send_data(UINT32_MAX, 5, DATA("01", "0000", "80"));
    assert_int_equal(expect(TAP, 1, TARE_QUALITY_GOOD), 2000000);
    assert_int_equal(expect(BREAKER, 1, TARE_QUALITY_GOOD), 5000001);
    send_data(1, 0, DATA("02", "0000", "40"));
    send_data(1, 2, DATA("02", "0000", "40"));
    tare_sim_run(place.sim, TARE_MILLISECONDS(90));
    send_data(1, 2, DATA("03", "0000", "40"));
    send_data(UINT32_MAX, 6, DATA("03", "0000", "40"));
    expect(TAP, 2, TARE_QUALITY_GOOD);
    tare_sim_run(place.sim, TARE_MILLISECONDS(10));
    expect(TAP, 2, TARE_QUALITY_BAD);
    send_data(8, 1, DATA("04", "0000", "40"));
    expect(TAP, 4, TARE_QUALITY_GOOD);
    message.time++;
    send_data(1, 0, DATA("05", "0000", "40"));
    expect(TAP, 5, TARE_QUALITY_GOOD);
    tare_goose_subscriber_counters counted = {.accepted = 5, .stale = 2, .gaps = 1, .expired = 1};
    assert_memory_equal(tare_goose_subscriber_count(subscriber), &counted, sizeof counted);
    tare_goose_subscriber_stop(subscriber);
}

TEST(what_cannot_be_trusted_is_ignored_or_makes_the_points_bad) {
    subscribe();
    send_data(1, 0, DATA("01", "c000", "80"));
    expect(TAP, 1, TARE_QUALITY_UNCERTAIN);
    send_data(2, 0, DATA("02", "0010", "00"));
    expect(TAP, 2, TARE_QUALITY_BAD);
    expect(BREAKER, 1, TARE_QUALITY_UNCERTAIN);
    send_data(3, 0, DATA("03", "0000", "c0"));
    expect(BREAKER, 1, TARE_QUALITY_BAD);
    tare_goose_message usual = message;
    for (int way = 0; way < 5; way++) {
        message.simulated = way == 0;
        message.appid = way == 1 ? 8 : 9;
        message.count = way == 2 ? 3 : 2;
        peer.link.address[5] = way == 3 ? 7 : 2;
        send_data(4, 0, way == 4 ? "a203850201830101" : DATA("09", "0000", "40"));
        expect(TAP, 3, TARE_QUALITY_GOOD);
    }
    for (uint32_t way = 0; way < 3; way++) {
        message = usual;
        send_data(4 + way, 0, DATA("04", "0000", "40"));
        expect(TAP, 4, TARE_QUALITY_GOOD);
        message.revision += way == 0;
        message.needs_commissioning = way == 1;
        send_data(4 + way, 1, way == 2 ? "850109830101" : DATA("09", "0000", "40"));
        expect(TAP, 4, TARE_QUALITY_BAD);
    }
    tare_goose_subscriber_counters counted = {9, .malformed = 2, .denied = 3, .mismatched = 3};
    assert_memory_equal(tare_goose_subscriber_count(subscriber), &counted, sizeof counted);
}

TEST(a_link_of_another_type_is_refused) {
    own.link.type++;
    assert_status(publish(&(tare_mms_attribute){.point = BREAKER}, 1), TARE_ERROR_ARGUMENT);
    assert_status(tare_goose_subscriber_start(place.loop,
                                              &(tare_goose_subscriber_config){.points = points},
                                              &own.link, &place.memory, &subscriber),
                  TARE_ERROR_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_link_of_another_type_is_refused, set_up),
        cmocka_unit_test_setup(a_change_is_sent_at_once_and_repeated_ever_more_slowly, set_up),
        cmocka_unit_test_setup(a_pulse_is_not_lost_and_an_overflow_ends_with_the_present_value,
                               set_up),
        cmocka_unit_test_setup(the_largest_message_that_is_accepted_fits, set_up),
        cmocka_unit_test_setup(order_and_lifetime_are_checked, set_up),
        cmocka_unit_test_setup(what_cannot_be_trusted_is_ignored_or_makes_the_points_bad, set_up),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    world_end(&place);
    return failures;
}
