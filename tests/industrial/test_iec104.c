#include "testing.h"

#include "grid_site.h"
#include "sim_client.h"

#define START "680407000000"
#define STARTED "68040b000000"
#define TEST_FRAME "680443000000"
/* After its control field: the speed, with a time that is not valid. */
#define CHANGE(value)                 \
    "230103000100020000" value "0000" \
    "00008000010100"

static world place;
static grid_site site;
static sim_client client, other;

static void expect(uint32_t milliseconds, const char *hex) {
    tare_sim_run(place.sim, TARE_MILLISECONDS(milliseconds));
    assert_slice(tare_written(&client.received), test_hex(hex));
    client.received.size = 0;
}

static void ask(const char *request, const char *reply) {
    client_queue(&client, test_hex(request));
    expect(10, reply);
}

static void set_speed(int speed) {
    assert_ok(tare_points_set(site.points, SPEED, tare_value_integer(speed), TARE_QUALITY_GOOD, 0));
}

/* Bytes come one at a time. */
static int set_up(void **state) {
    (void)state;
    world_end(&place);
    world_start(&place, 1, TARE_PORT_PIECE);
    tare_sim_network(place.sim)->segment = 1;
    site = grid_iec104(place.loop, &place.memory, tare_sim_address(0, 2404));
    client_open(&client, &place, 2404, NULL);
    ask(START, STARTED "680e00000000"
                       "46010400010000000000");
    ask("680401000200", "");
    return 0;
}

TEST(the_window_holds_changes_back_and_a_new_connection_gets_the_unconfirmed) {
    set_speed(1);
    expect(10, "681702000000" CHANGE("01"));
    set_speed(2);
    expect(10, "681704000000" CHANGE("02"));
    set_speed(3);
    expect(10, "");
    ask("680401000400", "681706000000" CHANGE("03"));
    expect(14900, "");
    assert_status(client.outcome, TARE_AGAIN);
    expect(200, "");
    assert_status(client.outcome, TARE_ERROR_RESET);
    client_open(&client, &place, 2404, NULL);
    ask(START, STARTED "682400000000"
                       "230203000100"
                       "02000002000000008000010100"
                       "02000003000000008000010100");
}

TEST(after_an_overflow_every_value_comes_until_that_is_confirmed) {
    for (int round = 0; round < 2; round++) {
        client_close(&client, true);
        expect(10, "");
        for (int speed = 0; !round && speed < 100; speed++) {
            set_speed(speed);
        }
        expect(10, "");
        client_open(&client, &place, 2404, NULL);
        ask(START, STARTED "681500000000"
                           "1e0103000100010000"
                           "80"
                           "00008000010100"
                           "681702000000" CHANGE("63"));
        ask("680401000200", "");
    }
    assert_int_equal(tare_iec104_count(site.station)->overflows, 2);
}

TEST(a_silent_link_is_tested_and_a_newcomer_hastens_that) {
    expect(19900, "");
    expect(200, TEST_FRAME);
    ask("680483000000", "");
    client_open(&other, &place, 2404, NULL);
    expect(10, TEST_FRAME);
    assert_status(other.outcome, TARE_ERROR_RESET);
    expect(15000, "");
    assert_status(client.outcome, TARE_ERROR_RESET);
    tare_iec104_stop(site.station);
    assert_int_equal(tare_sim_open_count(place.sim, 0), 0);
}

TEST(a_command_waits_for_its_device_and_is_confirmed_within_t2) {
    tare_point_driver driver;
    uint32_t point;
    tare_value value;
    tare_point_driver_init(&driver, &client.task);
    assert_ok(tare_points_drive(site.points, PUMP, &driver));
    ask("680e00000200"
        "2d010600010001000001",
        "");
    expect(10000, "680401000200");
    assert_ok(tare_point_driver_take(&driver, &point, &value));
    tare_point_driver_finish(&driver, TARE_ERROR_TIMEOUT);
    expect(10, "680e02000200"
               "2d014700010001000001");
    ask("680413000000", "");
    ask("680401000400", "680423000000");
    set_speed(1);
    expect(10, "");
}

/* The master keeps to its window of 32 frames, and sends as soon as that lets it. */
TEST(a_long_burst_of_commands_is_slowed_down_and_all_confirmed) {
    uint8_t bytes[32 * 20 + 6];
    uint32_t sent = 0, confirmed = 0, heard = 1, activated = 0, terminated = 0;
    for (int round = 0; round < 1000 && terminated < 200; round++) {
        tare_writer burst = tare_writer_of(bytes, sizeof bytes);
        for (; sent < 200 && sent - confirmed < 32; sent++) {
            tare_write_be(&burst, 0x6812, 2);
            tare_write_le(&burst, heard << 17 | sent << 1, 4);
            tare_write_bytes(&burst, TARE_TEXT("\x32\1\6\0\1\0\2\0\0\0\0\x80\x3f\0"));
        }
        tare_write_be(&burst, 0x68040100, 4);
        tare_write_le(&burst, heard << 1, 2);
        client_queue(&client, tare_written(&burst));
        tare_sim_run(place.sim, TARE_MILLISECONDS(10));
        assert_status(client.outcome, TARE_AGAIN);
        for (tare_slice input = tare_written(&client.received); input.size;) {
            tare_iec104_frame frame;
            assert_ok(tare_iec104_next(&input, &frame));
            confirmed = frame.received;
            heard += frame.format == TARE_IEC104_I;
            activated += frame.asdu.size && frame.asdu.data[2] == 7;
            terminated += frame.asdu.size && frame.asdu.data[2] == 10;
            assert_in_range(activated - terminated, 0, 1);
        }
        client.received.size = 0;
    }
    assert_true(activated == 200 && terminated == 200 && confirmed == 200);
}

TEST(what_breaks_the_protocol_ends_the_connection) {
    const char *const wrong[] = {"6904",
                                 "6803",
                                 "68fe",
                                 "680401000400",
                                 "680403000000",
                                 "680400000000",
                                 "680e02000200"
                                 "64010600010000000014",
                                 "680d00000200"
                                 "640106000100000000"};
    for (size_t i = 0; i < COUNT(wrong); i++) {
        ask(wrong[i], "");
        assert_status(client.outcome, TARE_ERROR_RESET);
        client_close(&client, true);
        client_open(&client, &place, 2404, NULL);
        ask(START, STARTED);
    }
}

TEST(ft12_frames_are_found_among_damage) {
    tare_slice input = test_hex("6805"
                                "1049014a16"
                                "1049014b16"
                                "e5"
                                "68040468"
                                "7301"
                                "6401"
                                "d916"
                                "680404");
    uint8_t bytes[32];
    tare_writer again = tare_writer_of(bytes, sizeof bytes);
    tare_ft12_frame frame;
    size_t checksums = 0;
    for (tare_status status; (status = tare_ft12_next(&input, 1, &frame)) != TARE_AGAIN;) {
        checksums += status == TARE_ERROR_CHECKSUM;
        if (status == TARE_OK) {
            tare_ft12_write(&again, 1, &frame);
        }
    }
    assert_slice(tare_written(&again), test_hex("1049014a16e56804046873016401d916"));
    assert_true(checksums == 1 && input.size == 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(
            the_window_holds_changes_back_and_a_new_connection_gets_the_unconfirmed, set_up),
        cmocka_unit_test_setup(after_an_overflow_every_value_comes_until_that_is_confirmed, set_up),
        cmocka_unit_test_setup(a_silent_link_is_tested_and_a_newcomer_hastens_that, set_up),
        cmocka_unit_test_setup(a_command_waits_for_its_device_and_is_confirmed_within_t2, set_up),
        cmocka_unit_test_setup(a_long_burst_of_commands_is_slowed_down_and_all_confirmed, set_up),
        cmocka_unit_test_setup(what_breaks_the_protocol_ends_the_connection, set_up),
        cmocka_unit_test_setup(ft12_frames_are_found_among_damage, set_up),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    world_end(&place);
    return failures;
}
