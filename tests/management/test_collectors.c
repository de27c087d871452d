#include "sim_client.h"
#include "testing.h"

#include <math.h>
#include <tare/statsd.h>
#include <tare/syslog.h>

static uint8_t bytes[1 << 17];
static tare_writer out;
static world place;
static tare_task idle;

static tare_writer *fresh(void) {
    out = tare_writer_of(bytes, sizeof bytes);
    return &out;
}

static void begin(void) {
    world_start(&place, 3, 300);
    *tare_sim_network(place.sim) = (tare_sim_faults){.segment = 7};
    tare_task_init(&idle, tare_loop_scheduler(place.loop), tare_task_cancel);
}

/* The header and the data are those of example 3 in RFC 5424 section 6.5. */
TEST(syslog_lines) {
    tare_syslog_sender sender = {"mymachine.example.com", "evntslog", 20};
    tare_syslog_parameter data[] = {{"exampleSDID@32473", "iut", TARE_TEXT("3")},
                                    {"exampleSDID@32473", "eventID", TARE_TEXT("1011")},
                                    {"b@1", "c", TARE_TEXT("\"]\\\n")}};
    tare_syslog_message message = {5,    "ID47", TARE_TEXT("\0]\xff\xc2\x85\xc3\xa9\r"),
                                   data, 3,      1065910455003000};
    tare_syslog_write(fresh(), &sender, &message);
    assert_text(tare_written(&out),
                "<165>1 2003-10-11T22:14:15.003000Z mymachine.example.com evntslog - ID47 "
                "[exampleSDID@32473 iut=\"3\" eventID=\"1011\"][b@1 c=\"\\\"\\]\\\\#012\"] "
                "\xef\xbb\xbf#000]#377#302#205\xc3\xa9#015");
    static const char *const names[] = {
        "a b", "a\n", "a=", "a]", "", NULL, "123456789012345678901234567890123"};
    for (size_t i = 0; i < COUNT(names); i++) {
        data[0].name = names[i];
        tare_syslog_write(fresh(), &sender, &message);
        assert_status(out.status, TARE_ERROR_ARGUMENT);
    }
}

TEST(statsd_lines) {
    tare_statsd_write(
        fresh(), "p|",
        &(tare_statsd_metric){"a:1\nb", TARE_STATSD_TIMER, tare_value_f32(0.1F), 5, "k:v|c\n,x"});
    assert_text(tare_written(&out), "p_.a_1_b:0.1|ms|@0.005|#k:v_c_,x");
    tare_statsd_write(fresh(), NULL, &(tare_statsd_metric){"a", .value = tare_value_f64(-0.0)});
    assert_text(tare_written(&out), "a:0|g");
    const tare_statsd_metric bad[] = {{"a", .value = tare_value_f64(NAN)},
                                      {"a", .value = tare_value_f32(INFINITY)},
                                      {"a", .value = tare_value_text(TARE_TEXT("1"))},
                                      {"a", .value = tare_value_integer(1), .per_thousand = 5},
                                      {"", .value = tare_value_integer(1)}};
    for (size_t i = 0; i < COUNT(bad); i++) {
        tare_statsd_write(fresh(), NULL, &bad[i]);
        assert_status(out.status, TARE_ERROR_ARGUMENT);
    }
}

static tare_status send_number(tare_syslog *client, unsigned number) {
    char text[16];
    snprintf(text, sizeof text, "%04u", number);
    return tare_syslog_send(client, &(tare_syslog_message){6, .text = tare_text(text)});
}

TEST(messages_wait_for_the_server_and_outlast_its_restart) {
    tare_syslog *client;
    tare_listener *listener;
    tare_address address = tare_sim_address(0, 514);
    unsigned sent = 0, seen = 0;
    begin();
    tare_syslog_config config = {{TARE_TEXT("10.0.0.1"), .over_tcp = true, .queue_size = 1000},
                                 .message_size = 100};
    assert_ok(tare_syslog_start(place.client_loop, &config, &place.memory, &client));
    assert_status(tare_syslog_send(client, &(tare_syslog_message){.text = {bytes, 100}}),
                  TARE_ERROR_LIMIT);
    tare_sim_run(place.sim, TARE_SECONDS(600));
    assert_status(tare_syslog_count(client)->failure, TARE_ERROR_REFUSED);
    assert_in_range(tare_syslog_count(client)->failures, 10, 30);
    assert_ok(tare_listen(place.loop, &address, &idle, &listener));
    for (unsigned goal = 300; goal <= 600; goal += 300) {
        tare_stream *stream = NULL;
        fresh();
        for (size_t turn = 0; turn < 20000; turn++) {
            while (sent < goal && send_number(client, sent) == TARE_OK) {
                sent++;
            }
            tare_sim_run(place.sim, TARE_MILLISECONDS(10));
            if (stream || tare_listener_accept(listener, &idle, &stream) == TARE_OK) {
                (void)!tare_stream_read(stream, &out, out.size + 50);
            }
        }
        assert_int_equal(out.size, 300 * 25);
        for (size_t at = 0; at < out.size; at += 25) {
            char expected[40];
            snprintf(expected, sizeof expected, "22 <14>1 - - - - - - %04u", seen++);
            assert_text(tare_slice_of(bytes + at, 25), expected);
        }
        tare_stream_close(stream);
        tare_sim_run(place.sim, TARE_MILLISECONDS(10));
    }
    assert_true(tare_syslog_count(client)->queue.refusals > 0);
    tare_syslog_stop(client);
    tare_sim_run(place.sim, TARE_SECONDS(60));
    assert_int_equal(tare_sim_open_count(place.sim, 1), 0);
    world_end(&place);
}

TEST(a_datagram_too_long_for_the_port_holds_nothing_up) {
    tare_syslog *client;
    begin();
    tare_syslog_config config = {.to.host = TARE_TEXT("10.0.0.1")};
    assert_ok(tare_syslog_start(place.client_loop, &config, &place.memory, &client));
    memset(bytes, 'a', 400);
    assert_ok(tare_syslog_send(client, &(tare_syslog_message){.text = {bytes, 400}}));
    assert_ok(send_number(client, 1));
    tare_sim_run(place.sim, TARE_SECONDS(1));
    assert_int_equal(tare_syslog_count(client)->sent, 1);
    assert_int_equal(tare_syslog_count(client)->failures, 1);
    world_end(&place);
}

TEST(statsd_samples_and_batches) {
    tare_statsd *client;
    tare_endpoint *endpoint;
    tare_datagram packet;
    tare_address address = tare_sim_address(0, 8125);
    tare_statsd_metric hit = {"a", TARE_STATSD_COUNTER, tare_value_integer(1), .per_thousand = 100};
    size_t lines = 0, packets = 0;
    begin();
    assert_ok(tare_endpoint_open(place.loop, &address, &idle, &endpoint));
    tare_statsd_config config = {.to.host = TARE_TEXT("10.0.0.1"), .packet_size = 109};
    assert_ok(tare_statsd_start(place.client_loop, &config, &place.memory, &client));
    for (size_t i = 0; i < 12000; i++) {
        assert_ok(i < 10000 ? tare_statsd_send(client, &hit) : TARE_OK);
        tare_sim_run(place.sim, 1000);
        if (tare_endpoint_receive(endpoint, tare_span_of(bytes, 300), &packet) == TARE_OK) {
            for (packets++; packet.data.size; lines++) {
                assert_text(tare_slice_split(&packet.data, '\n'), "a:1|c|@0.1");
            }
        }
    }
    assert_in_range(lines, 900, 1100);
    assert_int_equal(packets, (lines + 9) / 10);
    tare_statsd_stop(client);
    assert_int_equal(tare_sim_open_count(place.sim, 1), 0);
    world_end(&place);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(syslog_lines), cmocka_unit_test(statsd_lines),
        cmocka_unit_test(messages_wait_for_the_server_and_outlast_its_restart),
        cmocka_unit_test(a_datagram_too_long_for_the_port_holds_nothing_up),
        cmocka_unit_test(statsd_samples_and_batches)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
