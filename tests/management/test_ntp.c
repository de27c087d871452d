#include "management/ntp/ntp_packet.h"
#include "testing.h"
#include "tls_pair.h"

#include <tare/nts.h>

#define START 1900000000000000

static world place;
static tare_ntp_client *client;
static const tare_ntp_report *report;

/* A server on host 0 with a clock of its own. */
static struct {
    tare_task task;
    tare_endpoint *endpoint;
    tare_ntp_quality quality;
    int64_t ahead, parts_per_million;
    bool zero_times;
    uint32_t asked;
} script;

static int64_t true_time(void) {
    int64_t now = (int64_t)tare_task_now(&script.task);
    return START + now + script.ahead + now * script.parts_per_million / 1000000;
}

static void run_script(tare_task *task) {
    uint8_t in[48], out[48];
    tare_datagram datagram;
    (void)task;
    while (tare_endpoint_receive(script.endpoint, tare_span_of(in, 48), &datagram) == TARE_OK) {
        tare_writer reply = tare_writer_of(out, 48);
        assert_ok(
            tare_ntp_respond(&script.quality, datagram.data, true_time(), true_time(), &reply));
        memset(out + NTP_RECEIVED, 0, script.zero_times ? 16 : 0);
        datagram.data = tare_written(&reply);
        assert_ok(tare_endpoint_send(script.endpoint, &datagram));
        script.asked++;
    }
}

static void start_client(tare_ntp_client_config config) {
    assert_ok(tare_ntp_client_start(place.client_loop, &config, &place.memory, &client));
    report = tare_ntp_client_report(client);
}

static void begin(uint8_t stratum, uint32_t code) {
    tare_address address = tare_sim_address(0, 123);
    world_start(&place, 1, 0);
    *tare_sim_network(place.sim) = (tare_sim_faults){.latency = 5000};
    memset(&script, 0, sizeof script);
    script.quality = (tare_ntp_quality){stratum, .reference_id = code, .set_at = START / 1000000};
    tare_task_init(&script.task, tare_loop_scheduler(place.loop), run_script);
    assert_ok(tare_endpoint_open(place.loop, &address, &script.task, &script.endpoint));
    start_client((tare_ntp_client_config){.host = TARE_TEXT("10.0.0.1")});
}

static void run(uint32_t seconds) {
    tare_sim_run(place.sim, TARE_SECONDS(seconds));
}

static int64_t wall(void) {
    int64_t now;
    assert_ok(tare_loop_wall_clock(place.client_loop, &now));
    return now;
}

static int64_t error_now(void) {
    tare_task_wake(&script.task);
    tare_sim_run(place.sim, 2);
    return llabs(wall() - true_time());
}

static void finish(void) {
    tare_ntp_client_stop(client);
    run(30);
    assert_int_equal(tare_sim_open_count(place.sim, 1), 0);
    world_end(&place);
}

TEST(times_are_exact_across_the_era) {
    uint64_t seed = 1;
    for (size_t i = 0; i < 100000; i++) {
        uint8_t bytes[8];
        int64_t time = 1577836800000000 + (int64_t)(test_random(&seed) % 4294967296000000);
        tare_ntp_store_time(bytes, time);
        assert_int_equal(tare_load_be32(bytes), (uint32_t)(time / 1000000 + NTP_EPOCH));
        assert_true(tare_ntp_load_time(bytes) == time);
    }
}

TEST(it_follows_a_drifting_server_and_never_runs_back) {
    for (int64_t drift = -200; drift <= 200; drift += 400) {
        begin(1, 0);
        script.parts_per_million = drift;
        run(1);
        assert_in_range(error_now(), 0, 300);
        *tare_sim_network(place.sim) =
            (tare_sim_faults){5000, 2000, .loss = 100, .duplicates = 100};
        for (int64_t i = 0, before = 0; i < 100000; i++, before = wall()) {
            tare_sim_run(place.sim, 50000);
            assert_true(wall() > before + 49900);
        }
        assert_in_range(error_now(), 0, 2000);
        /* Without the drift that it has learnt, it would be 200 ms out after this. */
        tare_sim_network(place.sim)->loss = 1000;
        run(1000);
        assert_in_range(error_now(), 0, 10000);
        assert_int_equal(report->steps, 1);
        assert_int_equal(tare_ntp_client_quality(client).stratum, 2);
        run(100000);
        assert_int_equal(tare_ntp_client_quality(client).stratum, 0);
        finish();
    }
}

static void await_question(void) {
    for (uint32_t before = script.asked; script.asked == before;) {
        run(1);
    }
    run(1);
}

TEST(a_step_needs_two_replies) {
    begin(1, 0);
    run(20);
    script.ahead = 60000000;
    await_question();
    script.ahead = 0;
    assert_in_range(error_now(), 0, 100);
    await_question();
    script.ahead = -60000000;
    await_question();
    assert_int_equal(report->steps, 1);
    await_question();
    assert_in_range(error_now(), 0, 100);
    finish();
}

TEST(bad_replies_are_rejected_with_backoff) {
    static const struct {
        uint8_t stratum;
        uint32_t code, least, most;
        tare_status status;
    } cases[] = {{0, 0, 11, 12, TARE_ERROR_CLOCK},
                 {1, 0, 11, 12, TARE_ERROR_PROTOCOL},
                 {0, 0x52415445, 5, 6, TARE_ERROR_REJECTED},
                 {0, 0x44454e59, 1, 1, TARE_ERROR_DENIED}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        int64_t now;
        begin(cases[i].stratum, cases[i].code);
        script.zero_times = cases[i].stratum;
        run(3600);
        assert_status(report->status, cases[i].status);
        assert_in_range(script.asked, cases[i].least, cases[i].most);
        assert_status(tare_loop_wall_clock(place.client_loop, &now), TARE_ERROR_CLOCK);
        finish();
    }
}

static tare_nts_server *keys;
static tare_nts_client *secure;

static void begin_secure(const char *client_protocol) {
    tare_ntp_server *server;
    world_start(&place, 2, 0);
    pair_prepare(&place);
    pair.server_config.protocols = TARE_NTS_PROTOCOL;
    pair.client_config.protocols = client_protocol;
    pair_start(&place);
    tare_address key_address = tare_sim_address(0, 4460), address = tare_sim_address(0, 1230);
    tare_nts_server_config config = {tare_tls_layer(pair.server), .rotation_s = 3600};
    assert_ok(tare_nts_server_start(place.loop, &config, &key_address, &place.memory, &keys));
    assert_ok(tare_ntp_server_start(place.loop,
                                    &(tare_ntp_server_config){.stratum = 3, .nts = keys}, &address,
                                    &place.memory, &server));
    tare_nts_client_config own = {TARE_TEXT("device.test"), .secure = tare_tls_layer(pair.client)};
    assert_ok(
        tare_resolver_start(&(tare_resolver_config){.hosts = TARE_TEXT("10.0.0.1 device.test")},
                            &place.memory, &own.dialer.resolver));
    assert_ok(tare_nts_client_start(place.client_loop, &own, &place.memory, &secure));
    start_client((tare_ntp_client_config){.nts = secure});
    run(20);
}

TEST(cookies_outlast_losses_and_new_keys) {
    begin_secure(TARE_NTS_PROTOCOL);
    tare_sim_network(place.sim)->loss = 100;
    run(20000);
    assert_true(report->replies > 250 && report->failures > 20);
    assert_int_equal(tare_nts_server_count(keys)->granted, 1);
    tare_sim_network(place.sim)->loss = 1000;
    run(3000);
    tare_sim_network(place.sim)->loss = 0;
    run(1300);
    assert_ok(report->status);
    assert_int_equal(tare_nts_server_count(keys)->granted, 2);
    finish();
}

TEST(there_is_no_falling_back) {
    begin_secure(NULL);
    assert_status(report->status, TARE_ERROR_TLS_APPLICATION);
    assert_int_equal(report->replies, 0);
    assert_int_equal(report->failures, 2); /* At once, and 10 s later. */
    finish();
}

static tare_status answer(tare_slice request, tare_writer *reply) {
    static uint8_t bytes[NTP_ROOM];
    ntp_server_guard *guard = (void *)keys;
    *reply = tare_writer_of(bytes, request.size);
    tare_status status = tare_ntp_respond(&(tare_ntp_quality){0}, request, START, START, reply);
    return status != TARE_OK ? status : guard->protect(guard, request, reply);
}

TEST(every_byte_is_authentic_and_cookies_expire) {
    uint8_t bytes[NTP_ROOM] = {0x23}, copy[NTP_ROOM];
    tare_writer request = {bytes, 48, sizeof bytes, TARE_OK}, reply;
    begin_secure(TARE_NTS_PROTOCOL);
    ntp_client_guard *guard = (void *)secure;
    for (size_t lost = 0; lost < 7; lost++) {
        request.size = 48;
        guard->seal(guard, &request);
    }
    for (size_t i = 0; i < request.size; i++) {
        bytes[i] ^= 0x40;
        assert_true(answer(tare_written(&request), &reply) != TARE_OK || reply.size == 48);
        bytes[i] ^= 0x40;
    }
    assert_ok(answer(tare_written(&request), &reply));
    assert_int_equal(reply.size, request.size);
    for (size_t i = 0; i <= reply.size; i++) {
        memcpy(copy, reply.data, reply.size);
        copy[i] ^= 0x40;
        assert_int_equal(guard->open_reply(guard, tare_span_of(copy, reply.size)), i == reply.size);
    }
    assert_false(guard->open_reply(guard, tare_span_of(reply.data, 48)));
    run(3600);
    assert_false(guard->open_reply(guard, tare_span_of(reply.data, reply.size)));
    assert_ok(answer(tare_written(&request), &reply));
    run(3600);
    assert_status(answer(tare_written(&request), &reply), TARE_ERROR_AUTHENTICATION);
    finish();
}

TEST(a_refusal_brings_new_keys) {
    begin_secure(TARE_NTS_PROTOCOL);
    tare_ntp_client_stop(client);
    start_client((tare_ntp_client_config){.nts = secure, .interval_s = 8000});
    run(9500);
    assert_ok(report->status);
    assert_int_equal(report->failures, 1);
    assert_int_equal(tare_nts_server_count(keys)->granted, 3);
    finish();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_exact_across_the_era),
        cmocka_unit_test(it_follows_a_drifting_server_and_never_runs_back),
        cmocka_unit_test(a_step_needs_two_replies),
        cmocka_unit_test(bad_replies_are_rejected_with_backoff),
        cmocka_unit_test(cookies_outlast_losses_and_new_keys),
        cmocka_unit_test(there_is_no_falling_back),
        cmocka_unit_test(every_byte_is_authentic_and_cookies_expire),
        cmocka_unit_test(a_refusal_brings_new_keys)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
