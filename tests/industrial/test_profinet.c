#include "testing.h"

#include "dcp_site.h"

#define ALL "ffff0000"
#define OPTIONS "020202050201020302040102010105010502050305050506"
#define ADDRESS "c0000207ffffff00c0000201"

static tare_dcp_event last;
static int events;
static bool accepts;

static bool set(const tare_dcp_event *event, void *user) {
    (void)user;
    last = *event;
    events++;
    return accepts;
}

static void begin(void) {
    events = 0;
    accepts = true;
    site_start(set);
}

static void send_blocks(const char *to, const char *head, unsigned delay, const char *blocks) {
    char hex[3000];
    snprintf(hex, sizeof hex, "%s%04x%04zx%s", head, delay, strlen(blocks) / 2, blocks);
    site_send(to, 0, test_hex(hex));
}

static tare_dcp_frame answer(uint32_t milliseconds) {
    tare_dcp_frame frame;
    assert_ok(tare_dcp_parse(site_await(milliseconds), &frame));
    assert_memory_equal(heard.destination, tool.link.address, 6);
    return frame;
}

static bool is_found(const char *filter) {
    send_blocks(TO_ALL, "fefe050000000001", 1, filter);
    return site_await(1).size;
}

static void expect(int service, const char *blocks, const char *expected) {
    send_blocks(TO_DEVICE, service == TARE_DCP_GET ? "fefd030000000009" : "fefd040000000009", 0,
                blocks);
    tare_dcp_frame frame = answer(1);
    assert_true(frame.id == 0xfefd && frame.service == service && frame.xid == 9);
    assert_int_equal(frame.type, TARE_DCP_RESPONSE);
    assert_slice(frame.blocks, test_hex(expected));
}

TEST(identify_gives_every_block_on_the_askers_vlan) {
    begin();
    site_send(TO_ALL, 7, test_hex("fefe05000102030400010004" ALL));
    assert_slice(site_await(1),
                 test_hex("feff0501010203040000005802020006000074616e6b"
                          "0205001a0000" OPTIONS "02010007000054617265310002030006"
                          "00001234000702040004000001000102000e0000000000000000000000000000"));
    assert_true(heard.tagged && heard.vlan == 7);
}

TEST(every_filter_must_match) {
    begin();
    assert_true(is_found("0202000454414e4b"));
    assert_true(is_found("020100055461726531000203000412340007"));
    assert_true(is_found("020100055461726531"));
    assert_false(is_found("020100055461726531000203000412340008"));
    assert_false(is_found("0202000374616e00"));
    assert_false(is_found("02020000"));
    assert_false(is_found("0206000474616e6b"));
    assert_false(is_found(""));
    expect(TARE_DCP_SET, "020200020001", "0504000302020000");
    assert_true(is_found("02020000"));
    send_blocks("\x01\x0e\xcf\0\0\1", "fefe050000000001", 1, ALL);
    assert_int_equal(site_await(1).size, 0);
}

TEST(an_answer_waits_for_its_share_of_the_delay) {
    begin();
    send_blocks(TO_ALL, "fefe050000000001", 100, ALL);
    send_blocks(TO_ALL, "fefe050000000001", 100, ALL);
    assert_int_equal(site_await(29).size, 0);
    send_blocks(TO_ALL, "fefe050000000002", 100, ALL);
    tare_sim_run(sim, 100);
    assert_int_equal(answer(0).xid, 2);
    assert_int_equal(answer(2).xid, 1);
    assert_int_equal(site_await(2000).size, 0);
    send_blocks(TO_ALL, "fefe050000000003", 2, ALL);
    assert_int_equal(site_await(9).size, 0);
    assert_int_equal(answer(2).xid, 3);
    const tare_usage *usage = &tare_dcp_count(device)->delayed;
    assert_true(usage->used == 0 && usage->refusals == 1);
}

TEST(a_set_is_checked_then_asked_then_reported) {
    begin();
    expect(TARE_DCP_SET, "050100020000020200050001612d62000102000e0000" ADDRESS "050200020000",
           "0504000305010000050400030202000005040003010200000504000305020000");
    assert_true(events == 2 && last.type == TARE_DCP_ADDRESS && !last.permanent);
    assert_memory_equal(last.source, tool.link.address, 6);
    expect(TARE_DCP_GET, "02020102010102990301",
           "020200050000612d62000102000e0001" ADDRESS "010100080000020000000003"
           "05040003029902000504000303010100");
    accepts = false;
    expect(TARE_DCP_SET, "02020003000178000503000400000100050600020004",
           "050400030202050005040003050305000504000305060500");
    assert_true(events == 5 && is_found("02020003612d6200") && is_found("0102000c" ADDRESS));
    accepts = true;
    expect(TARE_DCP_SET, "0202000300015800050300040000020005060002000202030006000000000000",
           "0504000302020300050400030503030005040003050602000504000302030200");
    assert_int_equal(events, 5);
    expect(TARE_DCP_SET, "050600020004", "0504000305060000");
    expect(TARE_DCP_GET, "02020102", "0202000200000102000e0000000000000000000000000000");
    assert_int_equal(tare_dcp_count(device)->denied, 7);
    site_start(NULL);
    expect(TARE_DCP_SET, "0202000300017800", "0504000302020500");
}

TEST(addresses_that_cannot_work_are_refused) {
    static const char *const bad[] = {
        "c0000200ffffff0000000000", "c00002ffffffff0000000000", "c0000207ff00ff0000000000",
        "c00002070000000000000000", "7f000001ff00000000000000", "e0000001ff00000000000000",
        "c0000207ffffff00c0000301", "00000000ffffff0000000000", "00000001ff00000000000000"};
    begin();
    for (size_t i = 0; i < COUNT(bad); i++) {
        char block[64];
        snprintf(block, sizeof block, "0102000e0001%s", bad[i]);
        expect(TARE_DCP_SET, block, "0504000301020300");
    }
    expect(TARE_DCP_SET, "010200060001c0000207", "0504000301020300");
    assert_int_equal(events, 0);
    expect(TARE_DCP_SET, "0102000e0001000000000000000000000000", "0504000301020000");
}

TEST(names_follow_the_rules) {
    static const char *const good[] = {"",           "a",          "line-1.tank",
                                       "1.2.3",      "1.2.3.4444", "port-01",
                                       "port-001-1", "a.port-001", "xn--mhle-0ra"};
    static const char *const bad[] = {"A",
                                      "-a",
                                      "a-",
                                      "a..b",
                                      ".a",
                                      "a.",
                                      "a_b",
                                      "a b",
                                      "1.2.3.4",
                                      "port-001",
                                      "port-001-00002.a"};
    char name[241];
    for (size_t i = 0; i < COUNT(good); i++) {
        assert_true(tare_dcp_is_name(tare_text(good[i])));
    }
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_false(tare_dcp_is_name(tare_text(bad[i])));
    }
    memset(name, 'a', sizeof name);
    assert_false(tare_dcp_is_name(tare_slice_of(name, 64)));
    name[63] = name[127] = name[191] = '.';
    assert_true(tare_dcp_is_name(tare_slice_of(name, 240)));
    assert_false(tare_dcp_is_name(tare_slice_of(name, 241)));
}

TEST(a_get_that_is_too_long_says_so) {
    char blocks[600] = "020200f20001";
    begin();
    for (size_t i = 0; i < 240; i++) {
        memcpy(blocks + 12 + 2 * i, i % 64 == 63 ? "2e" : "61", 3);
    }
    expect(TARE_DCP_SET, blocks, "0504000302020000");
    for (size_t i = 0; i < 33; i++) {
        memcpy(blocks + 4 * i, "0202", 5);
    }
    send_blocks(TO_DEVICE, "fefd030000000001", 0, blocks);
    assert_int_equal(answer(1).type, TARE_DCP_NOT_SUPPORTED);
    send_blocks(TO_DEVICE, "fefd030000000001", 0, blocks + 4);
    tare_dcp_frame frame = answer(1);
    tare_dcp_block block;
    for (size_t i = 0; i < 32; i++) {
        assert_ok(tare_dcp_next_block(&frame, &block));
        assert_int_equal(block.value.size, i < 3 ? 240 : 3);
    }
    assert_slice(block.value, test_hex("020204"));
}

TEST(what_is_cut_or_not_for_it_changes_nothing) {
    begin();
    send_blocks(TO_DEVICE, "fefd040000000001", 0, "02020003000178000202000900017800");
    send_blocks(TO_DEVICE, "fefd040000000001", 0, "0202000100");
    site_send(TO_DEVICE, 0, test_hex("fefd04000000000100000400020200030001780000"));
    send_blocks(TO_ALL, "fefd040000000001", 0, "0202000300017800");
    send_blocks(TO_DEVICE, "fefd040100000001", 0, "0504000302020000");
    send_blocks(TO_DEVICE, "8000040000000001", 0, "0202000300017800");
    assert_int_equal(site_await(10).size, 0);
    assert_true(events == 0 && tare_dcp_count(device)->malformed == 3);
    send_blocks(TO_DEVICE, "fefd090000000001", 0, "");
    assert_int_equal(answer(1).type, TARE_DCP_NOT_SUPPORTED);
    tare_dcp_stop(device);
    assert_false(is_found(ALL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(identify_gives_every_block_on_the_askers_vlan),
        cmocka_unit_test(every_filter_must_match),
        cmocka_unit_test(an_answer_waits_for_its_share_of_the_delay),
        cmocka_unit_test(a_set_is_checked_then_asked_then_reported),
        cmocka_unit_test(addresses_that_cannot_work_are_refused),
        cmocka_unit_test(names_follow_the_rules),
        cmocka_unit_test(a_get_that_is_too_long_says_so),
        cmocka_unit_test(what_is_cut_or_not_for_it_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
