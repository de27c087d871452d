#include "testing.h"

#include "grid_site.h"
#include "sim_client.h"

#define LATCH_ON \
    "0c01170100" \
    "03010000000000000000"
/* An event of the speed's, in variation 2. */
#define SPEED_WAS(value) "000001" value "00"

static world place;
static grid_site site;
static sim_client client;

/* Bytes come one at a time. */
static void begin(bool unsolicited) {
    world_end(&place);
    world_start(&place, 1, TARE_PORT_PIECE);
    tare_sim_network(place.sim)->segment = 1;
    site = grid_dnp3(place.loop, &place.memory, tare_sim_address(0, 20000), unsolicited);
    client_open(&client, &place, 20000, NULL);
}

/* Of each frame that has come: the control byte if it has no data, else what follows the transport
 * header. */
static void expect(uint32_t milliseconds, const char *hex) {
    uint8_t bytes[600];
    tare_writer all = tare_writer_of(bytes, sizeof bytes);
    tare_dnp3_frame frame;
    tare_sim_run(place.sim, TARE_MILLISECONDS(milliseconds));
    for (tare_slice input = tare_written(&client.received); input.size;) {
        assert_ok(tare_dnp3_next(&input, &frame));
        tare_write_bytes(&all, frame.size ? tare_slice_of(frame.data + 1, frame.size - 1U)
                                          : tare_slice_of(&frame.control, 1));
    }
    assert_slice(tare_written(&all), test_hex(hex));
    client.received.size = 0;
}

static tare_span frame_of(uint8_t control, uint16_t destination, const char *hex) {
    static uint8_t bytes[TARE_DNP3_FRAME_LIMIT];
    tare_writer output = tare_writer_of(bytes, sizeof bytes);
    tare_slice data = test_hex(hex);
    tare_dnp3_frame frame = {control, (uint8_t)data.size, destination, 1, {0}};
    tare_writer room = tare_writer_of(frame.data, sizeof frame.data);
    tare_write_bytes(&room, data);
    tare_dnp3_write(&output, &frame);
    return tare_span_of(bytes, output.size);
}

static void send_frame(tare_span frame, const char *reply) {
    client_queue(&client, tare_slice_of(frame.data, frame.size));
    expect(10, reply);
}

#define ask(request, reply) send_frame(frame_of(0xc4, 10, "c0" request), reply)

static void set(uint32_t point, int value) {
    assert_ok(tare_points_set(site.points, point, tare_value_integer(value), TARE_QUALITY_GOOD, 0));
}

static int64_t pump(void) {
    tare_sample sample;
    tare_points_get(site.points, PUMP, &sample);
    return sample.value.as.integer;
}

TEST(events_stay_until_confirmed_and_a_loss_is_told) {
    begin(false);
    for (int speed = 1; speed <= 5; speed++) {
        set(SPEED, speed);
    }
    ask("c1012a020702", "e1819408"
                        "2a02280200" SPEED_WAS("02") SPEED_WAS("03"));
    ask("c200", "");
    client_close(&client, true);
    expect(10, "");
    client_open(&client, &place, 20000, NULL);
    ask("c2012a020703", "e2819408"
                        "2a02280300" SPEED_WAS("02") SPEED_WAS("03") SPEED_WAS("04"));
    ask("c200", "");
    ask("c3012a0206", "e3819000"
                      "2a02280100" SPEED_WAS("05"));
    expect(5000, "");
    ask("c300", "");
    ask("c4013c0206", "c4819400");
}

TEST(a_loss_that_leaves_no_event_is_told_only_until_confirmed) {
    begin(false);
    set(SPEED, 99);
    ask("c1012a0206", "e1819000"
                      "2a02280100" SPEED_WAS("63"));
    ask("c100", "");
    for (int speed = 0; speed < 100; speed++) {
        set(SPEED, speed);
    }
    ask("c2013c0306", "e2819008");
    ask("c200", "");
    ask("c3013c0306", "c3819000");
}

TEST(a_broadcast_is_told_once_or_until_confirmed_as_its_address_says) {
    begin(false);
    send_frame(frame_of(0xc4, 0xfffd, "c0c118"), "");
    ask("c118", "c1819100");
    ask("c218", "c2819000");
    send_frame(frame_of(0xc4, 0xfffe, "c0c318"), "");
    ask("c418", "e4819100");
    ask("c5013c0206", "e5819100");
    ask("c500", "");
    ask("c618", "c6819000");
}

TEST(a_cut_frame_does_not_swallow_those_after_it) {
    for (size_t kept = 10; kept < 34; kept++) {
        begin(false);
        tare_span cut = frame_of(0xc4, 10, "c0c1013c02063c03063c04063c01061e00060106");
        send_frame(tare_span_of(cut.data, kept), "");
        for (size_t i = 0; i < 3; i++) {
            tare_span status = frame_of(0xc9, 10, "");
            client_queue(&client, tare_slice_of(status.data, status.size));
            tare_sim_run(place.sim, TARE_MILLISECONDS(10));
        }
        expect(10, "0b0b0b");
    }
}

TEST(only_what_was_just_selected_is_operated_and_only_once) {
    begin(false);
    ask("c103" LATCH_ON "00", "c1819000" LATCH_ON "00");
    ask("c304" LATCH_ON "00", "c3819000" LATCH_ON "02");
    ask("c403" LATCH_ON "00", "c4819000" LATCH_ON "00");
    expect(5001, "");
    ask("c504" LATCH_ON "00", "c5819000" LATCH_ON "01");
    ask("c605" LATCH_ON "00"
        "0c011701",
        "c6819004");
    assert_int_equal(pump(), 0);
    ask("c703" LATCH_ON "00", "c7819000" LATCH_ON "00");
    ask("c804" LATCH_ON "00", "c8819200" LATCH_ON "00");
    assert_int_equal(pump(), 1);
    set(PUMP, 0);
    ask("c804" LATCH_ON "00", "c8819200" LATCH_ON "00");
    ask("c904" LATCH_ON "00", "c9819200" LATCH_ON "02");
    assert_int_equal(pump(), 0);
}

TEST(a_command_waits_for_its_device) {
    tare_point_driver driver;
    uint32_t point;
    tare_value value;
    begin(false);
    tare_point_driver_init(&driver, &client.task);
    assert_ok(tare_points_drive(site.points, PUMP, &driver));
    ask("c105" LATCH_ON "00", "");
    assert_ok(tare_point_driver_take(&driver, &point, &value));
    tare_point_driver_finish(&driver, TARE_ERROR_TIMEOUT);
    expect(10, "c1819000" LATCH_ON "06");
    ask("c205" LATCH_ON "00", "");
    tare_dnp3_stop(site.outstation);
    assert_status(tare_point_driver_take(&driver, &point, &value), TARE_AGAIN);
    assert_int_equal(tare_sim_open_count(place.sim, 0), 0);
}

TEST(unsolicited_responses_are_repeated_and_a_read_waits_for_them) {
    begin(true);
    expect(10, "f0829000");
    expect(5000, "f1829000");
    ask("d100", "");
    set(SPEED, 1);
    ask("c1143c0206", "c1819400");
    set(PUMP, 1);
    expect(10, "f2829400"
               "0b02280100000081000000000000");
    ask("c2013c0206", "");
    ask("d200", "c2819400");
}

TEST(the_link_is_reset_repeated_resynchronised_and_tested) {
    begin(false);
    send_frame(frame_of(0xf3, 10, "c0c117"), "01");
    send_frame(frame_of(0xc0, 10, ""), "00");
    send_frame(frame_of(0xf3, 10, "40c1"), "00");
    send_frame(frame_of(0xf3, 10, "40c1"), "00");
    send_frame(frame_of(0xd3, 10, "8118"), "00"
                                           "c1819000");
    send_frame(frame_of(0xc9, 11, ""), "");
    send_frame(frame_of(0xc4, 0xffff,
                        "c0c202"
                        "32030701"
                        "e80300000000"),
               "");
    assert_in_range(tare_points_now(site.points), 1000000, 1100000);
    ask("c318", "c3818100");
    for (size_t at = 0; at < 15; at++) {
        tare_span frame = frame_of(0xc4, 10, "c0c418");
        frame.data[at] ^= 4;
        send_frame(frame, "");
        send_frame(frame_of(0xc9, 10, ""), "0b");
    }
    expect(60000, "49");
    send_frame(frame_of(0x8b, 10, ""), "");
    expect(66000, "49");
    assert_status(client.outcome, TARE_ERROR_RESET);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_stay_until_confirmed_and_a_loss_is_told),
        cmocka_unit_test(a_loss_that_leaves_no_event_is_told_only_until_confirmed),
        cmocka_unit_test(a_broadcast_is_told_once_or_until_confirmed_as_its_address_says),
        cmocka_unit_test(a_cut_frame_does_not_swallow_those_after_it),
        cmocka_unit_test(only_what_was_just_selected_is_operated_and_only_once),
        cmocka_unit_test(a_command_waits_for_its_device),
        cmocka_unit_test(unsolicited_responses_are_repeated_and_a_read_waits_for_them),
        cmocka_unit_test(the_link_is_reset_repeated_resynchronised_and_tested),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    world_end(&place);
    return failures;
}
