#include "testing.h"

#include "bacnet_site.h"

#define I_AM "1000c4020000072205c491032203e7"
#define WRITE_PUMP(value, priority) \
    "01040005010f0c010000011955"    \
    "3e" value "3f49" priority
#define SUBSCRIBE(process, more) "01040005010509" process "1c00800001" more
#define TOLD(left, real, flags) \
    "09011c020000072c0080000139" left "4e09552e44" real "2f096f2e8204" flags "2f4f"

static int set_up(void **state) {
    (void)state;
    site_start();
    return 0;
}

/* From the NPDU on. */
static void expect(uint32_t milliseconds, const char *hex) {
    assert_slice(tare_slice_after(site_await(milliseconds), 4), test_hex(hex));
}

static void ask(const char *request, const char *reply) {
    site_send(0x0a, test_hex(request));
    expect(1, reply);
}

static void set_speed(int speed) {
    assert_ok(tare_points_set(points, SPEED, tare_value_integer(speed), TARE_QUALITY_GOOD, 0));
}

TEST(a_reply_goes_back_the_way_its_request_came) {
    ask("0128ffff00"
        "0005012a"
        "fe"
        "1008",
        "01200005012aff" I_AM);
    ask("01200009012aff1008", "");
    ask("0100100809081909", "");
    site_send(4, test_hex("0a000002bac0"
                          "01001008"));
    expect(1, "0100" I_AM);
    site_send(4, test_hex("0a000009bac0"
                          "01001008"));
    expect(1, "");
    assert_int_equal(tare_bacnet_count(device)->denied, 1);
    site_send(5, test_hex("003c"));
    expect(1, "0030");
}

TEST(a_reply_has_the_network_priority_of_its_request) {
    ask("010700050114", "0103600109");
    ask("010a0005012a1008", "01220005012aff" I_AM);
    ask("01070005010509011c008000012900", "0103200105");
    expect(1, "01001002" TOLD("00", "00000000", "40"));
}

TEST(a_confirmed_request_to_everybody_is_ignored) {
    site_send(0x0b, test_hex(WRITE_PUMP("9101", "08")));
    expect(1, "");
    ask("0124ffff00ff0005010f0c0100000119553e91013f", "");
    tare_sample pump;
    tare_points_get(points, PUMP, &pump);
    assert_false(pump.has_value);
}

static int64_t speed_after_a_command(void) {
    tare_sample speed;
    ask("01040005010f0c0080000119553e44410000003f4908", "010020010f");
    ask("01040005010f0c0080000119553e003f4908", "010020010f");
    tare_points_get(points, SPEED, &speed);
    return speed.value.as.integer;
}

TEST(a_release_goes_back_only_to_a_value_that_the_point_had) {
    assert_int_equal(speed_after_a_command(), 8);
    set_speed(-3);
    assert_int_equal(speed_after_a_command(), -3);
}

TEST(what_is_cut_unknown_or_too_long_is_refused_by_name) {
    tare_slice whole = test_hex(WRITE_PUMP("9101", "08"));
    for (size_t size = 5; size < whole.size - 2; size++) {
        site_send(0x0a, tare_slice_first(whole, size));
        expect(1, "0100600105");
    }
    ask(WRITE_PUMP("9101", "11"), "0100600106");
    ask(WRITE_PUMP("9101", "0800"), "0100600107");
    ask(WRITE_PUMP("9102", "08"), "010050010f91029125");
    ask(WRITE_PUMP("0e0e210f0f0f", "08"), "010050010f91029109");
    ask("010400050114", "0100600109");
    ask("01040c0501000a0c", "0100710104");
    ask("01040000010e0c023fffff1e09081f", "0100710104");
    tare_sample pump;
    tare_points_get(points, PUMP, &pump);
    assert_false(pump.has_value);
}

TEST(a_priority_is_kept_only_if_the_device_takes_the_value) {
    tare_point_driver driver;
    uint32_t point;
    tare_value value;
    tare_point_driver_init(&driver, &client_task);
    assert_ok(tare_points_drive(points, PUMP, &driver));
    for (int good = 0; good < 2; good++) {
        ask(WRITE_PUMP("9101", "08"), "");
        assert_ok(tare_point_driver_take(&driver, &point, &value));
        tare_point_driver_finish(&driver, good ? TARE_OK : TARE_ERROR_TIMEOUT);
        expect(1, good ? "010020010f" : "010050010f91009119");
        ask("01040005020c0c0100000119572908", good ? "010030020c0c0100000119572908"
                                                     "3e91013f"
                                                   : "010030020c0c0100000119572908"
                                                     "3e003f");
    }
    ask(WRITE_PUMP("9100", "09"), "010020010f");
    assert_status(tare_point_driver_take(&driver, &point, &value), TARE_AGAIN);
    ask(WRITE_PUMP("00", "08"), "");
    tare_bacnet_stop(device);
    assert_status(tare_point_driver_take(&driver, &point, &value), TARE_AGAIN);
    assert_int_equal(tare_sim_open_count(sim, 0), 0);
}

TEST(a_subscription_heeds_its_increment_is_repeated_and_expires) {
    set_speed(0);
    ask(SUBSCRIBE("01", "2901393c"), "0100200105");
    expect(1, "010400050001" TOLD("3c", "00000000", "00"));
    set_speed(8);
    expect(3000, "010400050001" TOLD("39", "00000000", "00"));
    ask("0100200001", "010400050101" TOLD("39", "41000000", "00"));
    ask("0100200101", "");
    set_speed(12);
    expect(10000, "");
    ask(SUBSCRIBE("02", "2900"), "0100200105");
    assert_true(site_await(1).size);
    ask(SUBSCRIBE("03", "2900"), "010050010591039113");
    ask(SUBSCRIBE("02", ""), "0100200105");
    expect(50000, "");
    assert_int_equal(tare_bacnet_count(device)->subscriptions.used, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_reply_goes_back_the_way_its_request_came, set_up),
        cmocka_unit_test_setup(a_reply_has_the_network_priority_of_its_request, set_up),
        cmocka_unit_test_setup(a_confirmed_request_to_everybody_is_ignored, set_up),
        cmocka_unit_test_setup(a_release_goes_back_only_to_a_value_that_the_point_had, set_up),
        cmocka_unit_test_setup(what_is_cut_unknown_or_too_long_is_refused_by_name, set_up),
        cmocka_unit_test_setup(a_priority_is_kept_only_if_the_device_takes_the_value, set_up),
        cmocka_unit_test_setup(a_subscription_heeds_its_increment_is_repeated_and_expires, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
