#include "testing.h"

#include <tare/sim.h>
#include <tare/sim_ethernet.h>

static uint8_t buffer[TARE_ETHERNET_FRAME_LIMIT + 1];

TEST(a_frame_is_padded_and_a_cut_header_is_refused) {
    tare_ethernet_frame frame = {{1, 2, 3, 4, 5, 6}, {2}, 0x8892, true, 7, 4095, TARE_TEXT("a")};
    tare_writer whole = tare_writer_of(buffer, sizeof buffer);
    tare_ethernet_write(&whole, &frame);
    assert_int_equal(whole.size, 60);
    assert_slice(tare_slice_of(buffer, 20), test_hex("0102030405060200000000008100efff88926100"));
    for (size_t size = 0; size <= 18; size++) {
        assert_status(tare_ethernet_parse(tare_slice_of(buffer, size), &frame),
                      size < 18 ? TARE_ERROR_TRUNCATED : TARE_OK);
    }
    assert_true(frame.type == 0x8892 && frame.priority == 7 && frame.vlan == 4095);
    frame.priority = 8;
    tare_ethernet_write(&whole, &frame);
    assert_status(whole.status, TARE_ERROR_RANGE);
}

TEST(a_segment_carries_a_frame_to_those_who_hear_it) {
    static uint8_t bytes[TARE_SIM_SIZE(4, 0, 0)];
    static tare_sim_ethernet stations[4];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_span room = tare_span_of(buffer, sizeof buffer);
    tare_sim_segment segment = {0};
    tare_sim *sim;
    assert_ok(tare_sim_start(&(tare_sim_config){.hosts = 4}, &memory, &sim));
    for (uint32_t i = 0; i < 4; i++) {
        tare_sim_ethernet_open(&stations[i], &segment, tare_sim_loop(sim, i),
                               i == 3 ? 0x8892 : 0x88b8);
    }
    tare_sim_network(sim)->latency = 1000;
    tare_ethernet_frame frame = {{2, 0, 0, 0, 0, 2}, .data = TARE_TEXT("one")};
    assert_ok(tare_ethernet_send(&stations[0].link, &frame));
    frame.destination[0] = 1;
    assert_ok(tare_ethernet_send(&stations[0].link, &frame));
    assert_status(tare_ethernet_receive(&stations[1].link, room, &frame), TARE_AGAIN);
    tare_sim_run(sim, 2000);
    for (size_t i = 0; i < 4; i++) {
        size_t heard = 0;
        for (; tare_ethernet_receive(&stations[i].link, room, &frame) == TARE_OK; heard++) {
            assert_true(frame.source[5] == 1 && frame.data.size == 46);
        }
        assert_int_equal(heard, i == 1 ? 2 : i == 2);
    }
    frame.data = tare_slice_of(buffer, TARE_ETHERNET_PAYLOAD_LIMIT + 1);
    assert_status(tare_ethernet_send(&stations[0].link, &frame), TARE_ERROR_LIMIT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_is_padded_and_a_cut_header_is_refused),
        cmocka_unit_test(a_segment_carries_a_frame_to_those_who_hear_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
