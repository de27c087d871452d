#include "testing.h"

#include <tare/iso_transport.h>

static tare_iso_tpdu round_trip(const char *hex) {
    tare_slice whole = test_hex(hex), input = whole;
    tare_iso_tpdu tpdu = {0};
    for (size_t size = 0; size < whole.size; size++) {
        tare_slice part = tare_slice_first(whole, size);
        assert_int_equal(tare_iso_next(&part, &tpdu), TARE_AGAIN);
        assert_int_equal(part.size, size);
    }
    assert_ok(tare_iso_next(&input, &tpdu));
    assert_int_equal(input.size, 0);
    uint8_t bytes[64];
    tare_writer writer = tare_writer_of(bytes, sizeof bytes);
    tare_iso_write(&writer, &tpdu);
    assert_slice(tare_written(&writer), whole);
    return tpdu;
}

TEST(each_kind_is_read_and_written) {
    tare_iso_tpdu tpdu = round_trip("0300001611e00000000100c0010ac1020100c2020102");
    assert_true(tpdu.type == TARE_ISO_CONNECT && tpdu.source == 1 && tpdu.size == 1024);
    assert_slice(tpdu.calling, test_hex("0100"));
    assert_slice(tpdu.called, test_hex("0102"));
    tpdu = round_trip("0300000b06d00001000200");
    assert_true(tpdu.type == TARE_ISO_CONFIRM && tpdu.destination == 1 && tpdu.size == 0);
    assert_int_equal(round_trip("0300000b06800001000203").reason, 3);
    assert_int_equal(round_trip("030000090470000102").reason, 2);
    assert_false(round_trip("0300000702f000").last);
    assert_slice(round_trip("0300000902f0803201").data, test_hex("3201"));
}

TEST(bad_packets_are_refused) {
    const char *bad[] = {"04",
                         "03000006",
                         "0300000602f080",
                         "0300000703f080",
                         "0300000700f080",
                         "0300000702e000",
                         "0300000b06100001000200",
                         "0300000b06d00001000240",
                         "0300000e09e00000000100c0010e",
                         "0300000e09e00000000100c10201"};
    for (size_t i = 0; i < COUNT(bad); i++) {
        tare_slice input = test_hex(bad[i]);
        tare_iso_tpdu tpdu;
        assert_int_equal(tare_iso_next(&input, &tpdu), TARE_ERROR_PROTOCOL);
    }
    uint8_t bytes[32];
    tare_writer writer = tare_writer_of(bytes, sizeof bytes);
    tare_iso_write(&writer, &(tare_iso_tpdu){.type = TARE_ISO_CONNECT, .size = 1000});
    assert_int_equal(writer.status, TARE_ERROR_RANGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_is_read_and_written),
        cmocka_unit_test(bad_packets_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
