#include "testing.h"

#include "sim_client.h"
#include "websocket_site.h"
#include <tare/deflate.h>

#define COMPRESSED HANDSHAKE("/", EXTENSION("; client_max_window_bits"))

static world place;
static echo_site site;
static sim_client clients[4];

static int start(void **state) {
    (void)state;
    world_start(&place, 1, 0);
    tare_websockets_config config = {.connections = 3, .message_limit = 100000};
    return echo_start(&site, place.loop, &place.memory, &config,
                      &(tare_websocket_deflate_config){.connections = 1});
}

static int stop(void **state) {
    (void)state;
    echo_stop(&site);
    assert_true(echo_at_rest(&site));
    assert_int_equal(tare_sim_open_count(place.sim, 0), 0);
    world_end(&place);
    return 0;
}

static void pass(uint32_t milliseconds) {
    tare_sim_run(place.sim, TARE_MILLISECONDS(milliseconds));
}

static const char *dial(size_t index, const char *request) {
    client_open(&clients[index], &place, 1000, NULL);
    return client_ask(&clients[index], request);
}

static void hang_up(size_t index) {
    client_close(&clients[index], true);
    pass(10);
}

/* What comes back to the first client. */
static tare_slice say(tare_slice bytes) {
    size_t before = clients[0].received.size;
    client_queue(&clients[0], bytes);
    pass(50);
    return tare_slice_after(tare_written(&clients[0].received), before);
}
#define assert_answer(sent, expected) assert_slice(say(TARE_TEXT(sent)), TARE_TEXT(expected))

static void assert_closes(const char *handshake, tare_slice bytes, unsigned code) {
    dial(0, handshake);
    tare_slice answer = say(bytes);
    assert_true(answer.size >= 4 && answer.data[0] == 0x88 && answer.data[1] == answer.size - 2);
    assert_int_equal(answer.data[2] << 8 | answer.data[3], code);
    assert_status(clients[0].outcome, TARE_END);
    assert_int_equal(site.code, code);
    assert_int_equal(site.open, 0);
    hang_up(0);
}
#define assert_refused(sent, code) assert_closes(HANDSHAKE("/", ""), TARE_TEXT(sent), code)

static void assert_reply(const char *request, const char *start) {
    assert_text(tare_slice_first(tare_text(dial(0, request)), strlen(start)), start);
    hang_up(0);
    assert_true(echo_at_rest(&site));
}

TEST(handshakes_are_checked) {
    assert_reply(HANDSHAKE("/", "Sec-WebSocket-Protocol: V2, v1\r\nSec-WebSocket-Protocol: x\r\n"),
                 SWITCHED("Sec-WebSocket-Protocol: v1\r\n"));
    assert_reply(HANDSHAKE("/", "Sec-WebSocket-Protocol: other\r\n"), SWITCHED(""));
    assert_reply("GET / HTTP/1.1\r\nHost: h\r\n\r\n", "HTTP/1.1 426");
    assert_reply(HANDSHAKE("/", "Sec-WebSocket-Version: 8\r\n"), "HTTP/1.1 426");
    assert_non_null(strstr(clients[0].text, "Sec-WebSocket-Version: 13\r\n"));
    assert_reply(HANDSHAKE("/", "Sec-WebSocket-Key: again\r\n"), "HTTP/1.1 400");
    assert_reply(HANDSHAKE("/", "Content-Length: 1\r\n") "x", "HTTP/1.1 400");
    assert_reply(HANDSHAKE("/", "Origin: https://Device.test\r\n"), "HTTP/1.1 101");
    assert_reply(HANDSHAKE("/", "Origin: https://friend.test\r\n"), "HTTP/1.1 101");
    assert_reply(HANDSHAKE("/", "Origin: http://device.test:81\r\n"), "HTTP/1.1 403");
    assert_reply(HANDSHAKE("/", "Origin: http://device.test.other.test\r\n"), "HTTP/1.1 403");
    assert_reply(HANDSHAKE("/", "Origin: null\r\n"), "HTTP/1.1 403");
}

TEST(compression_is_negotiated_within_the_windows) {
    assert_reply(COMPRESSED,
                 SWITCHED(EXTENSION("; server_max_window_bits=10; client_max_window_bits=10")));
    assert_reply(
        HANDSHAKE("/", "Sec-WebSocket-Extensions: x-other, permessage-deflate; y\r\n" EXTENSION(
                           ";client_max_window_bits=\"9\"; server_max_window_bits = 8"
                           "; server_no_context_takeover; client_no_context_takeover")),
        SWITCHED(EXTENSION("; server_max_window_bits=8; client_max_window_bits=9"
                           "; server_no_context_takeover")));
    static const char *const declined[] = {
        HANDSHAKE("/", EXTENSION("")),
        HANDSHAKE("/", EXTENSION("; client_max_window_bits=7")),
        HANDSHAKE("/", EXTENSION("; client_max_window_bits=16")),
        HANDSHAKE("/", EXTENSION("; client_max_window_bits=09")),
        HANDSHAKE("/", EXTENSION("; client_max_window_bits; client_max_window_bits")),
        HANDSHAKE("/", EXTENSION("; client_max_window_bits; server_max_window_bits")),
        HANDSHAKE("/", EXTENSION("; client_max_window_bits; server_no_context_takeover=1"))};
    for (size_t i = 0; i < COUNT(declined); i++) {
        assert_reply(declined[i], SWITCHED(""));
    }
}

TEST(past_the_pools_peers_go_uncompressed_and_then_are_refused) {
    assert_non_null(strstr(dial(0, COMPRESSED), "permessage-deflate"));
    assert_string_equal(dial(1, COMPRESSED), SWITCHED(""));
    assert_string_equal(dial(2, COMPRESSED), SWITCHED(""));
    assert_non_null(strstr(dial(3, COMPRESSED), "503"));
    assert_int_equal(tare_websockets_count(site.sockets)->connections.refusals, 1);
    assert_int_equal(tare_websockets_count(site.sockets)->compressed.refusals, 2);
}

TEST(faults_close_with_their_code) {
    assert_refused("\x81\x01x", 1002);
    assert_refused("\xc1\x80" BARE, 1002);
    assert_refused("\xa1\x80" BARE, 1002);
    assert_refused("\x91\x80" BARE, 1002);
    for (unsigned opcode = 3; opcode < 16; opcode += opcode == 7 ? 4 : 1) {
        uint8_t frame[6] = {(uint8_t)(0x80 | opcode), 0x80};
        assert_closes(HANDSHAKE("/", ""), tare_slice_of(frame, sizeof frame), 1002);
    }
    assert_refused("\x09\x80" BARE, 1002);
    assert_refused("\x89\xfe\0\x7e" BARE, 1002);
    assert_refused("\x80\x80" BARE, 1002);
    assert_refused("\x01\x80" BARE "\x81\x80" BARE, 1002);
    assert_refused("\x82\xfe\0\x7d" BARE, 1002);
    assert_refused("\x82\xff\0\0\0\0\0\0\xff\xff" BARE, 1002);
    assert_refused("\x82\xff\x80\0\0\0\0\0\0\0" BARE, 1002);
    assert_refused("\x88\x81" BARE "\x03", 1002);
    assert_refused("\x88\x83" BARE "\x03\xe8\xff", 1007);
    assert_refused("\x81\x82" BARE "\xe2\x82", 1007);
    assert_string_equal(clients[0].text + clients[0].received.size - strlen("UTF-8"), "UTF-8");
    assert_refused("\x82\xff\0\0\0\0\0\x01\x86\xa1" BARE, 1009);
    assert_refused("\x02\x81" BARE "x\x80\xff\0\0\0\0\0\x01\x86\xa0" BARE, 1009);
    assert_int_equal(tare_websockets_count(site.sockets)->too_large, 2);
    static const uint16_t codes[][2] = {{999, 1002},  {1000, 1000}, {1003, 1003}, {1004, 1002},
                                        {1005, 1002}, {1006, 1002}, {1007, 1007}, {1014, 1014},
                                        {1015, 1002}, {2999, 1002}, {4999, 4999}, {5000, 1002}};
    for (size_t i = 0; i < COUNT(codes); i++) {
        uint8_t frame[8] = {0x88, 0x82, [6] = (uint8_t)(codes[i][0] >> 8), (uint8_t)codes[i][0]};
        assert_closes(HANDSHAKE("/", ""), tare_slice_of(frame, sizeof frame), codes[i][1]);
    }
    site.verdict = TARE_ERROR_UNSUPPORTED;
    assert_refused("\x82\x80" BARE, 1003);
    site.verdict = TARE_ERROR_IO;
    assert_refused("\x82\x80" BARE, 1011);
    assert_status(site.status, TARE_ERROR_IO);
}

TEST(bad_text_fails_at_its_first_byte) {
    assert_refused("\x81\x81" BARE "\xc3", 1007);
    assert_refused("\x01\x81" BARE "\xed\x00\x85" BARE "\xa0", 1007);
    assert_refused("\x81\xa0" BARE "0123456789abcdefg\xc0", 1007);
    dial(0, HANDSHAKE("/", ""));
    assert_status(tare_websocket_send(site.newest, TARE_TEXT("\xc3"), 0), TARE_ERROR_ENCODING);
    assert_ok(tare_websocket_send(site.newest, TARE_TEXT("\xc3"), TARE_WEBSOCKET_MORE));
    assert_status(tare_websocket_send(site.newest, TARE_TEXT("x"), 0), TARE_ERROR_ENCODING);
    assert_ok(tare_websocket_send(site.newest, TARE_TEXT("\xa9"), 0));
    assert_answer("", "\x01\x01\xc3\x80\x01\xa9");
}

TEST(a_message_of_the_buffers_size_is_whole_however_it_is_cut) {
    static uint8_t frames[8 + 512 + 6] = {0x02, 0xfe, 2, 0, [520] = 0x80, 0x80};
    dial(0, HANDSHAKE("/", ""));
    assert_int_equal(say(tare_slice_of(frames, sizeof frames)).size, 4 + 512);
    assert_int_equal(site.pieces, 1);
    assert_status(tare_websocket_send(site.newest, tare_slice_of(frames, 513), 1),
                  TARE_ERROR_LIMIT);
}

TEST(the_examples_of_rfc_7692_are_read) {
    static const char *const messages[] = {"f248cdc9c90700",
                                           "f200110000",
                                           "000500faff48656c6c6f00",
                                           "f348cdc9c9070000",
                                           "f24805000000ffffcac9c90700",
                                           "f348cdc9c90700"};
    dial(0, COMPRESSED);
    for (size_t i = 0; i < COUNT(messages); i++) {
        tare_slice payload = test_hex(messages[i]);
        uint8_t frame[32] = {0xc1, (uint8_t)(0x80 | payload.size)};
        memcpy(frame + 6, payload.data, payload.size);
        assert_slice(say(tare_slice_of(frame, 6 + payload.size)),
                     test_hex(i ? "c10402130000" : "c107f248cdc9c90700"));
    }
    assert_answer("\xc1\x81" BARE "\0", "\xc1\x01\0");
    assert_ok(tare_websocket_send(site.newest, TARE_TEXT("Hello"), TARE_WEBSOCKET_UNCOMPRESSED));
    assert_answer("", "\x81\x05Hello");
    hang_up(0);
    assert_closes(COMPRESSED, TARE_TEXT("\xc1\x81" BARE "\x07"), 1007);
    assert_closes(COMPRESSED, TARE_TEXT("\xc1\x85" BARE "\xf2\x00\x11\x00\x00"), 1007);
    assert_closes(COMPRESSED, TARE_TEXT("\xc2\x86" BARE "\0\x20\0\xdf\xffx"), 1007);
    assert_closes(COMPRESSED, TARE_TEXT("\x41\x80" BARE "\xc0\x80" BARE), 1002);
    assert_closes(COMPRESSED, TARE_TEXT("\xc9\x80" BARE), 1002);
}

TEST(a_compression_bomb_stops_at_the_limit) {
    static uint8_t zeros[1 << 20], frame[1 << 16] = {0xc2, 0xfe}, memory[TARE_DEFLATER_SIZE(10)];
    tare_deflater deflater;
    tare_writer packed = tare_writer_of(frame + 8, sizeof frame - 8);
    tare_slice input = tare_slice_of(zeros, sizeof zeros);
    tare_deflater_init(&deflater, memory, 10);
    tare_deflate(&deflater, &input, &packed);
    frame[2] = (uint8_t)(packed.size >> 8);
    frame[3] = (uint8_t)packed.size;
    dial(0, COMPRESSED);
    say(tare_slice_of(frame, 8 + packed.size));
    assert_int_equal(site.code, 1009);
    assert_int_equal(site.pieces, 100000 / 512);
}

TEST(closing_goes_both_ways) {
    dial(0, HANDSHAKE("/", ""));
    assert_answer("\x88\x80" BARE, "\x88\0");
    assert_true(site.code == 1005 && site.status == TARE_OK);
    assert_status(tare_websocket_send(site.newest, TARE_TEXT(""), 0), TARE_ERROR_STALE);
    hang_up(0);
    dial(0, HANDSHAKE("/", ""));
    assert_status(tare_websocket_close(site.newest, 1006, NULL), TARE_ERROR_ARGUMENT);
    assert_ok(tare_websocket_close(site.newest, 4000, "done"));
    assert_status(tare_websocket_send(site.newest, TARE_TEXT(""), 0), TARE_ERROR_STATE);
    assert_answer("\x81\x80" BARE, "\x88\x06\x0f\xa0"
                                   "done");
    assert_answer("\x88\x84" BARE "\x03\xe8ok", "");
    assert_true(site.code == 1000 && site.status == TARE_OK);
    assert_string_equal(site.reason, "ok");
    hang_up(0);
    dial(0, HANDSHAKE("/", ""));
    client_close(&clients[0], false);
    pass(10);
    assert_true(site.code == 1006 && site.status == TARE_ERROR_TRUNCATED);
    dial(0, HANDSHAKE("/", ""));
    echo_stop(&site);
    assert_answer("", "\x88\x0c\x03\xe9going away");
}

TEST(a_silent_peer_is_pinged_and_then_dropped) {
    dial(0, HANDSHAKE("/", ""));
    pass(29960);
    assert_answer("", "\x89\0");
    pass(29000);
    assert_answer("\x8a\x80" BARE, "");
    pass(59000);
    assert_int_equal(site.open, 1);
    pass(1000);
    assert_status(site.status, TARE_ERROR_TIMEOUT);
    assert_status(clients[0].outcome, TARE_ERROR_RESET);
}

TEST(a_held_message_waits_without_blaming_the_peer) {
    dial(0, HANDSHAKE("/", ""));
    site.verdict = TARE_AGAIN;
    assert_answer("\x81\x81" BARE "1\x81\x81" BARE "2", "");
    pass(100000);
    site.verdict = TARE_OK;
    assert_answer("\x8a\x80" BARE, "\x81\x01"
                                   "1\x81\x01"
                                   "2");
}

static size_t published;

static void publish(tare_task *task) {
    (void)task;
    char text[99];
    for (; published < 300; published++) {
        memset(text, '0' + (int)(published % 10), sizeof text);
        tare_broadcast_message message = {.data = tare_slice_of(text, sizeof text)};
        if (tare_broadcast_send(site.news, &message) != TARE_OK) {
            return;
        }
    }
}

TEST(a_subscriber_that_stops_reading_is_dropped_and_others_get_all) {
    tare_task sender;
    tare_task_init(&sender, tare_loop_scheduler(place.loop), publish);
    assert_ok(tare_broadcast_start(place.loop, &(tare_broadcast_config){.sender = &sender},
                                   &place.memory, &site.news));
    size_t head = strlen(dial(0, HANDSHAKE("/feed", "")));
    tare_websocket reader = site.newest;
    dial(1, HANDSHAKE("/feed", ""));
    client_read_up_to(&clients[1], head);
    tare_task_wake(&sender);
    pass(990);
    assert_in_range(published, 40, 60);
    assert_int_equal(clients[0].received.size, head + 101 * published);
    pass(20);
    assert_int_equal(clients[0].received.size, head + 101 * 300);
    for (size_t i = 0; i < 300; i++) {
        const uint8_t *frame = clients[0].received.data + head + 101 * i;
        assert_true(frame[0] == 0x81 && frame[2] == '0' + i % 10 && frame[100] == frame[2]);
    }
    assert_true(site.open == 1 && site.status == TARE_ERROR_OVERFLOW);
    assert_int_equal(tare_broadcast_count(site.news)->dropped, 1);
    assert_int_equal(tare_websockets_count(site.sockets)->dropped, 1);

    assert_ok(tare_websocket_send(reader, TARE_TEXT("a"), TARE_WEBSOCKET_MORE));
    assert_ok(tare_broadcast_send(site.news,
                                  &(tare_broadcast_message){TARE_TEXT("\xff"), .binary = true}));
    assert_answer("", "\x01\x01"
                      "a");
    assert_ok(tare_websocket_send(reader, TARE_TEXT("z"), 0));
    assert_answer("", "\x80\x01z\x82\x01\xff");
}

int main(void) {
#define CASE(name) cmocka_unit_test_setup_teardown(name, start, stop)
    const struct CMUnitTest tests[] = {
        CASE(handshakes_are_checked),
        CASE(compression_is_negotiated_within_the_windows),
        CASE(past_the_pools_peers_go_uncompressed_and_then_are_refused),
        CASE(faults_close_with_their_code),
        CASE(bad_text_fails_at_its_first_byte),
        CASE(a_message_of_the_buffers_size_is_whole_however_it_is_cut),
        CASE(the_examples_of_rfc_7692_are_read),
        CASE(a_compression_bomb_stops_at_the_limit),
        CASE(closing_goes_both_ways),
        CASE(a_silent_peer_is_pinged_and_then_dropped),
        CASE(a_held_message_waits_without_blaming_the_peer),
        CASE(a_subscriber_that_stops_reading_is_dropped_and_others_get_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
