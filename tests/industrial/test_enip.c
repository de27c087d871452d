/* The adapter, with frames that are written out here, and the client on a bad network. */
#include "testing.h"

#include "enip_site.h"
#include "sim_client.h"
#include <tare/encoding.h>
#include <tare/enip_client.h>

#define IDENTITY "34122b000700020330000d0c0b0a0454616e6b"
#define GET_INPUTS "0e03200424643003"
#define SET_OUTPUTS "1003200424963003"
#define TRIAD(serial) serial "00010078563412"
/* Its requests are due every 100 ms, and it times out after 400. */
#define OPEN(serial, size, rest) \
    "5402200624010a0e00000000aabbccdd" TRIAD(serial) "00000000a0860100" size "a0860100" size rest
#define TO_ROUTER "a30220022401"

static world place;
static enip_site site;
static sim_client peers[3];
static sim_client *peer;
static uint32_t handle;

static void pause_ms(uint32_t milliseconds) {
    tare_sim_run(place.sim, TARE_MILLISECONDS(milliseconds));
}

static tare_enip_frame await(void) {
    tare_enip_frame frame = {.command = UINT16_MAX};
    pause_ms(10);
    tare_slice input = tare_written(&peer->received);
    if (input.size) {
        assert_ok(tare_enip_next(&input, &frame));
        assert_int_equal(input.size, 0);
        assert_memory_equal(frame.context, "context!", 8);
    }
    peer->received.size = 0;
    return frame;
}

static tare_enip_frame ask(uint16_t command, const char *hex) {
    static uint8_t bytes[4096];
    tare_writer frame = tare_writer_of(bytes, sizeof bytes);
    tare_write_le(&frame, (uint32_t)strlen(hex) / 2 << 16 | command, 4);
    tare_write_le64(&frame, handle);
    tare_write_bytes(&frame, TARE_TEXT("context!\0\0\0\0"));
    tare_hex_decode(&frame, tare_text(hex));
    assert_ok(frame.status);
    client_queue(peer, tare_written(&frame));
    return await();
}

static void join(size_t index) {
    client_open(peer = &peers[index], &place, TARE_ENIP_PORT, NULL);
    handle = 0;
    handle = ask(TARE_ENIP_REGISTER_SESSION, "01000000").session;
}

static int begin(void **state) {
    (void)state;
    world_start(&place, 1, 0);
    site = enip_site_start(place.loop, &place.memory, tare_sim_address(0, TARE_ENIP_PORT), 2);
    join(0);
    return 0;
}

static int end(void **state) {
    (void)state;
    tare_enip_stop(site.adapter);
    assert_int_equal(tare_sim_open_count(place.sim, 0), 0);
    world_end(&place);
    return 0;
}

/* With no connection, `sequence` is zero. */
static tare_enip_frame send_message(uint8_t connection, uint8_t sequence, const char *message) {
    char hex[2048];
    size_t size = strlen(message) / 2 + (connection ? 2 : 0);
    if (connection) {
        snprintf(hex, sizeof hex, "0000000000000200a1000400%02x000000b100%02zx%02zx%02x00%s",
                 connection, size % 256, size / 256, sequence, message);
    } else {
        snprintf(hex, sizeof hex, "000000000000020000000000b200%02zx%02zx%s", size % 256,
                 size / 256, message);
    }
    return ask(connection ? TARE_ENIP_SEND_UNIT_DATA : TARE_ENIP_SEND_RR_DATA, hex);
}

static tare_slice message_of(tare_enip_frame frame) {
    tare_enip_items items;
    assert_int_equal(frame.status, 0);
    assert_ok(tare_enip_parse_items(frame.data, &items));
    assert_true(!items.connected || items.connection == 0xddccbbaa);
    return items.message;
}

#define expect(message, reply) \
    assert_slice(message_of(send_message(0, 0, message)), test_hex(reply))

static int64_t integer(uint32_t point) {
    tare_sample sample;
    tare_points_get(site.points, point, &sample);
    return sample.value.as.integer;
}

TEST(commands_have_their_replies_and_refusals) {
    assert_slice(ask(TARE_ENIP_LIST_IDENTITY, "").data,
                 test_hex("01000c00260001000002af120a0000010000000000000000" IDENTITY "03"));
    assert_slice(ask(TARE_ENIP_LIST_SERVICES, "").data,
                 TARE_TEXT("\1\0\0\1\x14\0\1\0\x20\0Communications\0\0"));
    assert_int_equal(ask(TARE_ENIP_NOP, "1234").command, UINT16_MAX);
    assert_int_equal(ask(0x99, "").status, 1);
    assert_int_equal(ask(TARE_ENIP_REGISTER_SESSION, "01000000").status, 1);
    assert_int_equal(ask(TARE_ENIP_REGISTER_SESSION, "02000000").status, 0x69);
    assert_int_equal(ask(TARE_ENIP_REGISTER_SESSION, "0100").status, 0x65);
    assert_int_equal(ask(TARE_ENIP_SEND_RR_DATA, "000000000000020000000000b20009000e").status, 3);
    char large[4001] = {0};
    memset(large, '6', 4000);
    assert_int_equal(ask(TARE_ENIP_SEND_RR_DATA, large).status, 0x65);
    expect("010220012401", "81000000" IDENTITY);
    uint32_t first = handle;
    join(1);
    handle = first;
    assert_int_equal(send_message(0, 0, GET_INPUTS).status, 0x64);
    ask(TARE_ENIP_UNREGISTER_SESSION, "");
    assert_status(peer->outcome, TARE_END);
}

TEST(objects_answer_or_say_why_not) {
    static const char *const cases[][2] = {
        {"0e03200124013007", "8e0000000454616e6b"},
        {"0e072100010026000100000031000600", "8e0000000d0c0b0a"},
        {"0e03200424003001", "8e0000000200"},
        {"0e03200424973004", "8e000000f401"},
        {GET_INPUTS, "8e0000000000c03f0000"},
        {"0302200124010300010063000400", "83000a00030001000000341263001400040000000203"},
        {"03022001240103000100", "83001300"},
        {"03022004249701000300", "83001100"},
        {"0e03200124013063", "8e001400"},
        {"0e03200124023001", "8e000500"},
        {"0e03200424653003", "8e000500"},
        {"0e03206b24013001", "8e000500"},
        {"4c03910374616700", "cc000400"},
        {"0e09200124", "8e002600"},
        {"050220012401", "85000800"},
        {"8e000000", "8e000800"},
        {"10032001240130010000", "90000e00"},
        {"10032001240130630000", "90001400"},
        {"1003200424643003000000000008", "90000e00"},
        {SET_OUTPUTS "0500", "90001300"},
        {SET_OUTPUTS "05000100", "90001500"},
        {SET_OUTPUTS "850301", "90000900"},
        {"0a0220022401020006000400" GET_INPUTS, "8a002000"},
        {"5202200624010a0e0800" GET_INPUTS "01000100", "8e0000000000c03f0000"},
        {"5202200624010a0e0800" GET_INPUTS "01000103", "d200010112030100"},
        {"5202200624010a0e0800" GET_INPUTS "01000203", "d200010111030100"},
        {"5202200624010a0e0900" GET_INPUTS, "d2001300"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        expect(cases[i][0], cases[i][1]);
    }
    assert_true(integer(SPEED) == 0 && integer(PUMP) == 0);
    expect(SET_OUTPUTS "f9ff80", "90000000");
    assert_true(integer(SPEED) == -7 && integer(PUMP) == 1);
    expect(GET_INPUTS, "8e0000000000c03f0008");
    expect("0e03200424963003", "8e000000f9ff01");
    assert_int_equal(message_of(send_message(0, 0, "0e03200424973003")).size, 504);
    tare_points_mark(site.points, LEVEL, TARE_QUALITY_BAD);
    expect(GET_INPUTS, "8e000c00");
}

static void rest(tare_task *task) {
    (void)task;
}

TEST(writes_wait_for_their_driver_and_happen_once) {
    static tare_task task;
    static tare_point_driver driver;
    uint32_t point;
    tare_value value;
    tare_task_init(&task, tare_loop_scheduler(place.loop), rest);
    tare_point_driver_init(&driver, &task);
    assert_ok(tare_points_drive(site.points, SPEED, &driver));
    send_message(0, 0, OPEN("01", "f443", TO_ROUTER));
    const char *four = "0a022002240104000a0015001d002800" SET_OUTPUTS "050001"
                       "0e03200424973003" SET_OUTPUTS "060000" GET_INPUTS;
    const char *replies =
        "8a001e0004000a000e0012001600900000008e001100900019008e0000000000c03f0008";
    assert_int_equal(send_message(1, 1, four).command, UINT16_MAX);
    for (int64_t speed = 5; speed <= 6; speed++) {
        pause_ms(200000);
        assert_ok(tare_point_driver_take(&driver, &point, &value));
        assert_true(value.as.integer == speed);
        tare_point_driver_finish(&driver, speed == 5 ? TARE_OK : TARE_ERROR_TIMEOUT);
    }
    assert_slice(message_of(await()), test_hex(replies));
    send_message(1, 2, SET_OUTPUTS "070000");
    assert_ok(tare_point_driver_take(&driver, &point, &value));
    tare_point_driver_finish(&driver, TARE_ERROR_TIMEOUT);
    assert_slice(message_of(await()), test_hex("90001900"));
    assert_slice(message_of(send_message(1, 2, SET_OUTPUTS "070000")), test_hex("90001900"));
    assert_status(tare_point_driver_take(&driver, &point, &value), TARE_AGAIN);
    send_message(1, 3, SET_OUTPUTS "080000");
    client_close(peer, true);
    pause_ms(10);
    assert_status(tare_point_driver_take(&driver, &point, &value), TARE_AGAIN);
    assert_int_equal(tare_enip_count(site.adapter)->connections.used, 0);
}

TEST(connections_open_close_and_time_out) {
    static const char *const refusals[][2] = {
        {OPEN("01", "f443", TO_ROUTER), "d40001010001" TRIAD("01") "0000"},
        {OPEN("02", "f443", "010220022401"), "d40001010301" TRIAD("02") "0000"},
        {OPEN("02", "0542", TO_ROUTER), "d40001020901ff01" TRIAD("02") "0000"},
        {OPEN("02", "f443", "a30220042464"), "d40001011503" TRIAD("02") "0000"},
        {OPEN("02", "f443", "a3073404351200000000000020022401"), "d40001011401" TRIAD("02") "0000"},
        {OPEN("02", "f443", "a3073404341200000000820420022401"), "d40001011601" TRIAD("02") "0000"},
        {"4e02200624010a0e" TRIAD("02") "020020022401", "ce0001010701" TRIAD("02") "0000"}};
    expect(OPEN("01", "0c42", "a3080100340434122b000700820120022401"),
           "d400000001000000aabbccdd" TRIAD("01") "a0860100a08601000000");
    for (size_t i = 0; i < COUNT(refusals); i++) {
        expect(refusals[i][0], refusals[i][1]);
    }
    send_message(0, 0, OPEN("02", "f443", TO_ROUTER));
    expect(OPEN("03", "f443", TO_ROUTER), "d40001011301" TRIAD("03") "0000");
    expect("4e02200624010a0e" TRIAD("02") "020020022401", "ce000000" TRIAD("02") "0000");
    assert_int_equal(send_message(2, 1, GET_INPUTS).command, UINT16_MAX);
    pause_ms(9000);
    assert_slice(message_of(send_message(1, 1, "010220012401")), test_hex("81001100"));
    pause_ms(350);
    assert_slice(message_of(send_message(1, 2, GET_INPUTS)), test_hex("8e0000000000c03f0000"));
    pause_ms(400);
    assert_int_equal(tare_enip_count(site.adapter)->connections.used, 0);
    pause_ms(119000);
    assert_status(peer->outcome, TARE_AGAIN);
    pause_ms(1000);
    assert_status(peer->outcome, TARE_ERROR_RESET);
}

TEST(a_newcomer_takes_the_slot_of_an_idle_peer_without_a_connection) {
    send_message(0, 0, OPEN("01", "f443", TO_ROUTER));
    join(1);
    join(2);
    assert_int_equal(handle, 0);
    pause_ms(2000);
    assert_int_equal(await().session, 2);
    assert_status(peers[0].outcome, TARE_AGAIN);
    assert_status(peers[1].outcome, TARE_ERROR_RESET);
}

TEST(members_are_checked) {
    static const tare_enip_member bad[][2] = {{{SPEED, 1, .offset = 0}, {PUMP, 1, .offset = 1}},
                                              {{PUMP, 1, 0, .mask = 2}, {PUMP, 1, 0, .mask = 2}},
                                              {{PUMP, 1, .offset = 0}, {PUMP, 1, 0, .mask = 2}},
                                              {{PUMP, 2, .offset = 0}, {PUMP, 1, .offset = 0}},
                                              {{PUMP, 0, .offset = 0}, {PUMP, 1, .offset = 0}},
                                              {{PUMP, 1, .offset = 0}, {LEVEL, 1, .offset = 497}},
                                              {{PUMP, 1, .offset = 0}, {SPEED, 2, .mask = 1}},
                                              {{PUMP, 1, .offset = 0}, {PUMP, 2, .mask = 3}},
                                              {{PUMP, 1, .offset = 0}, {3, 2, .offset = 0}}};
    for (size_t i = 0; i < COUNT(bad); i++) {
        tare_address address = tare_sim_address(0, 1);
        tare_enip_adapter *adapter;
        assert_status(tare_enip_start(place.loop,
                                      &(tare_enip_config){site.points, bad[i], .count = 2},
                                      &address, &place.memory, &adapter),
                      TARE_ERROR_ARGUMENT);
    }
}

static tare_enip_client *start_client(tare_loop *loop, tare_slice route) {
    tare_enip_client *client;
    tare_enip_client_config config = {.host = TARE_TEXT("10.0.0.1"), .route = route};
    assert_ok(tare_enip_client_start(loop, &config, &place.memory, &client));
    return client;
}

TEST(the_client_queues_cancels_and_comes_back) {
    static tare_enip_call calls[3];
    static const uint8_t much[497];
    tare_cip_request get = {TARE_CIP_GET, TARE_CIP_ASSEMBLY, 151, .attribute = 3};
    tare_cip_request set = {TARE_CIP_SET, TARE_CIP_ASSEMBLY, 150, 3, TARE_TEXT("\5\0\1")};
    tare_cip_reply reply;
    tare_enip_client *client = start_client(place.client_loop, TARE_TEXT("\1\0"));
    *tare_sim_network(place.sim) = (tare_sim_faults){.segment = 7, .latency = 1000};
    assert_ok(tare_enip_send(client, &calls[0], &get, NULL));
    assert_status(tare_enip_send(client, &calls[0], &get, NULL), TARE_ERROR_STATE);
    assert_ok(tare_enip_send(client, &calls[1], &set, NULL));
    assert_ok(tare_enip_send(client, &calls[2], &get, NULL));
    for (uint32_t before = tare_enip_count(site.adapter)->requests;
         tare_enip_count(site.adapter)->requests < before + 2;) {
        tare_sim_run(place.sim, 100);
    }
    assert_status(tare_enip_result(&calls[0], &reply), TARE_AGAIN);
    tare_enip_cancel(&calls[0]);
    pause_ms(3000);
    assert_ok(tare_enip_result(&calls[1], &reply));
    assert_true(reply.data.size == 0 && integer(SPEED) == 5);
    assert_ok(tare_enip_result(&calls[2], &reply));
    assert_slice(tare_slice_after(reply.data, 496), test_hex("0000c03f"));
    pause_ms(200000);
    set.data = tare_slice_of(much, sizeof much);
    assert_status(tare_enip_send(client, &calls[0], &set, NULL), TARE_ERROR_LIMIT);
    set.data.size--;
    assert_ok(tare_enip_send(client, &calls[0], &set, NULL));
    pause_ms(3000);
    assert_status(tare_enip_result(&calls[0], &reply), TARE_ERROR_REJECTED);
    assert_string_equal(tare_cip_status_text(reply.status), "too much data");
    tare_sim_network(place.sim)->latency = TARE_SECONDS(6);
    assert_ok(tare_enip_send(client, &calls[0], &get, NULL));
    assert_ok(tare_enip_send(client, &calls[1], &get, NULL));
    pause_ms(5100);
    assert_status(tare_enip_result(&calls[0], &reply), TARE_ERROR_TIMEOUT);
    tare_enip_client_stop(client);
    assert_status(tare_enip_result(&calls[1], &reply), TARE_ERROR_CANCELLED);
    assert_int_equal(tare_sim_open_count(place.sim, 1), 1);
}

TEST(a_peer_that_is_not_allowed_is_reset) {
    static tare_enip_call call;
    tare_cip_reply reply;
    tare_enip_client *client = start_client(place.loop, TARE_TEXT(""));
    assert_ok(tare_enip_send(client, &call, &(tare_cip_request){.service = 1}, NULL));
    pause_ms(100);
    assert_status(tare_enip_result(&call, &reply), TARE_ERROR_RESET);
    assert_int_equal(tare_enip_count(site.adapter)->denied, 1);
    tare_enip_client_stop(client);
}

int main(void) {
    struct CMUnitTest tests[] = {
        cmocka_unit_test(commands_have_their_replies_and_refusals),
        cmocka_unit_test(objects_answer_or_say_why_not),
        cmocka_unit_test(writes_wait_for_their_driver_and_happen_once),
        cmocka_unit_test(connections_open_close_and_time_out),
        cmocka_unit_test(a_newcomer_takes_the_slot_of_an_idle_peer_without_a_connection),
        cmocka_unit_test(members_are_checked),
        cmocka_unit_test(the_client_queues_cancels_and_comes_back),
        cmocka_unit_test(a_peer_that_is_not_allowed_is_reset),
    };
    for (size_t i = 0; i < COUNT(tests); i++) {
        tests[i].setup_func = begin;
        tests[i].teardown_func = end;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
