/* What HTTP/2 does when time passes or memory is short, in virtual time. */
#include "testing.h"

#include "../../src/web/http/hpack.h"
#include "http_site.h"
#include "sim_client.h"
#include <tare/http2.h>
#include <tare/reader.h>

enum { DATA, HEADERS, RESET = 3, SETTINGS, PING = 6, GOAWAY, UPDATE, CONTINUATION };
enum { END = 1, WHOLE = 4 };

static world place;
static tare_http_server *server;
static tare_http2_config config;
static sim_client clients[3];
static uint8_t script_bytes[65536];
static tare_writer script;

static int prepare(void **state) {
    (void)state;
    world_start(&place, 1, 512);
    site_reset();
    config = (tare_http2_config){0};
    script = tare_writer_of(script_bytes, sizeof script_bytes);
    server = NULL;
    return 0;
}

static int conclude(void **state) {
    (void)state;
    tare_http_stop(server);
    assert_int_equal(site.open, 0);
    assert_int_equal(tare_http2_count(server)->connections.used, 0);
    assert_int_equal(tare_sim_open_count(place.sim, 0), 0);
    world_end(&place);
    return 0;
}

static void pass_ms(unsigned count) {
    tare_sim_run(place.sim, TARE_MILLISECONDS(count));
}

static void frame(unsigned type, unsigned flags, uint32_t id, tare_slice payload) {
    tare_write_be(&script, (uint32_t)payload.size << 8 | type, 4);
    tare_write_u8(&script, (uint8_t)flags);
    tare_write_be(&script, id, 4);
    tare_write_bytes(&script, payload);
}

static void request(uint32_t id, const char *path, unsigned flags) {
    static uint8_t bytes[4096];
    tare_writer block = tare_writer_of(bytes, sizeof bytes);
    tare_write_text(&block, flags & END ? "\x82\x86" : "\x83\x86");
    tare_hpack_write_known(&block, 4, tare_text(path));
    frame(HEADERS, flags | WHOLE, id, tare_written(&block));
}

static void send(sim_client *client) {
    client_queue(client, tare_written(&script));
    script = tare_writer_of(script.data + script.size, script.capacity - script.size);
    pass_ms(50);
}

static sim_client *dial(size_t index, bool acknowledge) {
    if (!server) {
        assert_ok(tare_http_start(place.loop, &site.config, &place.memory, &server));
        assert_ok(tare_http2_start(server, &config, &place.memory));
        assert_ok(tare_http_listen(server, "http://0.0.0.0", NULL));
    }
    client_open(&clients[index], &place, 80, NULL);
    tare_write_text(&script, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    frame(SETTINGS, 0, 0, tare_text(NULL));
    if (acknowledge) {
        frame(SETTINGS, 1, 0, tare_text(NULL));
    }
    send(&clients[index]);
    return &clients[index];
}

/* The payloads of all frames of a type on a stream. Checks that no field block is broken up. */
static tare_slice got(const sim_client *client, unsigned type, uint32_t id) {
    static uint8_t bytes[32768];
    tare_writer all = tare_writer_of(bytes, sizeof bytes);
    tare_reader frames = tare_reader_of(tare_written(&client->received));
    bool in_block = false;
    for (size_t at = 0; at < client->received.size;) {
        uint32_t head = tare_read_be(&frames, 4);
        unsigned flags = tare_read_u8(&frames);
        uint32_t stream = tare_read_be(&frames, 4);
        tare_slice payload = tare_read_bytes(&frames, head >> 8);
        assert_int_equal((head & 255) == CONTINUATION, in_block);
        unsigned kind = in_block ? HEADERS : head & 255;
        in_block = kind == HEADERS && !(flags & WHOLE);
        if (kind == type && stream == id) {
            tare_write_bytes(&all, payload);
        }
        at += 9 + payload.size;
    }
    return tare_written(&all);
}

#define assert_reset(client, id, code) \
    assert_slice(got(client, RESET, id), TARE_TEXT("\0\0\0" code))

static void reply_later(const char *text) {
    assert_ok(tare_http_reply(site.deferred, 200, NULL, tare_text(text)));
    pass_ms(50);
}

TEST(start_checks_its_limits_and_memory) {
    dial(0, true);
    tare_http_server *other;
    uint8_t bytes[64];
    tare_memory little = TARE_MEMORY(bytes);
    assert_status(tare_http2_start(server, NULL, &place.memory), TARE_ERROR_STATE);
    assert_ok(tare_http_start(place.loop, &site.config, &place.memory, &other));
    assert_null(tare_http2_count(other));
    assert_status(tare_http2_start(other, &(tare_http2_config){.streams = 65}, &place.memory),
                  TARE_ERROR_ARGUMENT);
    assert_status(tare_http2_start(other, NULL, &little), TARE_ERROR_MEMORY);
    assert_int_equal(little.needed, TARE_HTTP2_SIZE(0, 0, 0));
    tare_http_stop(other);
}

TEST(sixteen_streams_wait_their_turn_at_one_exchange) {
    site.config.exchanges = 1;
    sim_client *client = dial(0, true);
    for (uint32_t id = 1; id <= 33; id += 2) {
        request(id, "/later", END);
    }
    send(client);
    assert_reset(client, 33, "\7");
    for (uint32_t id = 1; id < 33; id += 2) {
        pass_ms(100000);
        assert_text(got(client, DATA, id), "");
        reply_later("done");
        assert_text(got(client, DATA, id), "done");
    }
}

TEST(a_head_that_does_not_fit_is_refused_only_if_it_could_later) {
    char path[1700] = "/later?";
    memset(path + 7, 'x', 1200);
    site.config.exchanges = 1;
    config.buffer_size = 2048;
    sim_client *client = dial(0, true);
    request(1, path, END);
    request(3, path, END);
    request(5, path, END);
    send(client);
    assert_reset(client, 5, "\7");
    assert_int_equal(tare_http2_count(server)->refused, 1);
    reply_later("one");
    reply_later("three");
    assert_text(got(client, DATA, 3), "three");
    memset(path + 7, 'x', 1600);
    request(7, path, END);
    send(client);
    assert_text(got(client, DATA, 7), "target too long\n");
}

TEST(another_task_reads_and_writes_a_body) {
    sim_client *client = dial(0, true);
    request(1, "/later", 0);
    frame(DATA, END, 1, TARE_TEXT("upload"));
    send(client);
    tare_stream *body;
    assert_ok(tare_http_begin(site.deferred, 200, NULL, TARE_HTTP_UNKNOWN_LENGTH));
    assert_ok(tare_http_body(site.deferred, &body));
    assert_status(tare_stream_copy(body, body), TARE_END);
    pass_ms(50);
    assert_text(got(client, DATA, 1), "upload");
    tare_stream_abort(body);
    pass_ms(50);
    assert_reset(client, 1, "\2");
}

TEST(a_demand_above_the_window_is_met) {
    sim_client *client = dial(0, true);
    frame(SETTINGS, 0, 0, TARE_TEXT("\0\4\0\0\0\2"));
    request(1, "/chunk", END);
    send(client);
    assert_text(got(client, DATA, 1), "pi");
    frame(UPDATE, 0, 1, TARE_TEXT("\0\0\0\3"));
    send(client);
    assert_text(got(client, DATA, 1), "piece");
    assert_slice(got(client, HEADERS, 1), TARE_TEXT("\x88\0\5x-sum\00242"));
}

TEST(a_long_reply_head_is_sent_whole_even_after_a_reset) {
    static char value[1501];
    memset(value, 'v', sizeof value - 1);
    sim_client *client = dial(0, true);
    request(1, "/later", END);
    send(client);
    client_read_up_to(client, client->received.size);
    assert_ok(tare_http_add_header(site.deferred, "Keep-Alive", TARE_TEXT("dropped")));
    assert_ok(tare_http_add_header(site.deferred, "X-Long", tare_text(value)));
    reply_later("unsent");
    frame(RESET, 0, 1, TARE_TEXT("\0\0\0\x08"));
    frame(PING, 0, 0, TARE_TEXT("8 bytes!"));
    request(3, "/", END);
    send(client);
    client_read_up_to(client, SIZE_MAX);
    pass_ms(50);
    assert_text(tare_slice_after(got(client, HEADERS, 1), 16), value);
    assert_text(got(client, DATA, 1), "");
    assert_text(got(client, PING, 0), "8 bytes!");
    assert_text(got(client, DATA, 3), "root");
}

TEST(kept_trailers_reach_the_handler_or_the_stream_is_refused) {
    site.config.exchanges = 1;
    sim_client *client = dial(0, true);
    request(1, "/trailer?name=x-sum", 0);
    request(3, "/trailer?name=x-sum", 0);
    frame(HEADERS, END | WHOLE, 3, TARE_TEXT("\0\5x-sum\1b"));
    frame(HEADERS, END | WHOLE, 1, TARE_TEXT("\0\5x-sum\1a"));
    send(client);
    assert_text(got(client, DATA, 1), "a");
    assert_reset(client, 3, "\7");
}

TEST(a_stream_that_starts_within_its_trailers_loses_none_of_them) {
    site.config.exchanges = 1;
    sim_client *client = dial(0, true);
    const tare_slice block = TARE_TEXT("\0\5x-sum\4abcd");
    for (uint32_t cut = 0; cut <= block.size; cut++) {
        uint32_t id = 4 * cut + 3;
        request(id - 2, "/later", END);
        request(id, "/trailer?name=x-sum", 0);
        frame(HEADERS, END, id, tare_slice_first(block, cut));
        send(client);
        reply_later("done");
        frame(CONTINUATION, WHOLE, id, tare_slice_after(block, cut));
        send(client);
        bool named = cut >= sizeof "\0\5x-sum" - 1;
        assert_text(got(client, DATA, id), named ? "no room for trailers\n" : "abcd");
    }
}

TEST(early_data_that_does_not_fit_holds_the_others_for_a_second) {
    static const uint8_t zeros[9000];
    sim_client *client = dial(0, false);
    request(1, "/later", 0);
    frame(DATA, 0, 1, tare_slice_of(zeros, sizeof zeros));
    request(3, "/", END);
    send(client);
    pass_ms(900);
    assert_text(got(client, RESET, 1), "");
    pass_ms(200);
    assert_reset(client, 1, "\3");
    assert_text(got(client, DATA, 3), "root");
}

TEST(a_stalled_stream_times_out_alone_and_then_the_idle_connection) {
    sim_client *client = dial(0, true);
    request(1, "/whole", 0);
    send(client);
    pass_ms(29000);
    assert_text(got(client, DATA, 1), "");
    pass_ms(1100);
    assert_text(got(client, DATA, 1), "timed out\n");
    assert_reset(client, 1, "\0");
    pass_ms(59000);
    frame(PING, 0, 0, TARE_TEXT("8 bytes!"));
    send(client);
    assert_status(client->outcome, TARE_AGAIN);
    pass_ms(1000);
    assert_slice(got(client, GOAWAY, 0), TARE_TEXT("\0\0\0\1\0\0\0\0timed out"));
    assert_status(client->outcome, TARE_END);
}

TEST(only_an_unfinished_head_has_the_head_timeout) {
    for (size_t i = 0; i < 2; i++) {
        dial(i, true);
        frame(HEADERS, END, 1, TARE_TEXT("\x82\x86"));
        send(&clients[i]);
    }
    frame(CONTINUATION, WHOLE, 1, TARE_TEXT("\x84"));
    send(&clients[1]);
    pass_ms(11000);
    assert_status(clients[0].outcome, TARE_END);
    assert_status(clients[1].outcome, TARE_AGAIN);
    assert_int_equal(tare_http_count(server)->timeouts, 1);
}

TEST(many_stalled_streams_hold_the_only_exchange_for_one_grace_period) {
    site.config.exchanges = 1;
    dial(0, true);
    dial(1, true);
    for (uint32_t id = 1; id < 33; id += 2) {
        request(id, "/whole", 0);
    }
    send(&clients[0]);
    request(1, "/", END);
    send(&clients[1]);
    pass_ms(1100);
    assert_text(got(&clients[1], DATA, 1), "root");
    assert_int_equal(tare_http_count(server)->evictions, 16);
}

TEST(an_idle_or_stalled_connection_makes_room_but_a_busy_one_does_not) {
    config.connections = 1;
    dial(0, true);
    dial(1, true);
    request(1, "/later", END);
    send(&clients[1]);
    pass_ms(300);
    assert_status(clients[0].outcome, TARE_END);
    dial(2, true);
    request(1, "/", END);
    send(&clients[2]);
    pass_ms(5000);
    request(3, "/whole", 0);
    send(&clients[1]);
    reply_later("late");
    assert_text(got(&clients[1], DATA, 1), "late");
    assert_text(got(&clients[2], DATA, 1), "");
    pass_ms(1000);
    assert_text(got(&clients[2], DATA, 1), "root");
}

TEST(a_flood_is_counted_over_ten_seconds) {
    config.flood_limit = 10;
    sim_client *client = dial(0, true);
    for (unsigned pings = 8; pings <= 11; pings++) {
        assert_status(client->outcome, TARE_AGAIN);
        for (unsigned i = 0; i < pings; i++) {
            frame(PING, 0, 0, TARE_TEXT("8 bytes!"));
        }
        send(client);
        pass_ms(10000);
    }
    assert_int_equal(got(client, GOAWAY, 0).data[7], 11);
    assert_int_equal(tare_http2_count(server)->floods, 1);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, prepare, conclude)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(start_checks_its_limits_and_memory),
        CASE(sixteen_streams_wait_their_turn_at_one_exchange),
        CASE(a_head_that_does_not_fit_is_refused_only_if_it_could_later),
        CASE(another_task_reads_and_writes_a_body),
        CASE(a_demand_above_the_window_is_met),
        CASE(a_long_reply_head_is_sent_whole_even_after_a_reset),
        CASE(kept_trailers_reach_the_handler_or_the_stream_is_refused),
        CASE(a_stream_that_starts_within_its_trailers_loses_none_of_them),
        CASE(early_data_that_does_not_fit_holds_the_others_for_a_second),
        CASE(a_stalled_stream_times_out_alone_and_then_the_idle_connection),
        CASE(only_an_unfinished_head_has_the_head_timeout),
        CASE(many_stalled_streams_hold_the_only_exchange_for_one_grace_period),
        CASE(an_idle_or_stalled_connection_makes_room_but_a_busy_one_does_not),
        CASE(a_flood_is_counted_over_ten_seconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
