/* The resolver and the dialer, against a DNS server whose replies each test writes. */
#include "testing.h"

#include "net/dns_question.h"
#include "sim_client.h"
#include <tare/dialer.h>

/* Records of 60 seconds. `OWN` points at the question's name. */
#define OWN "\xc0\x0c"
#define A(owner, last) owner "\0\1\0\1\0\0\0\x3c\0\4\x0a\0\0" last
#define AAAA(owner) owner "\0\x1c\0\1\0\0\0\x3c\0\x10\xfd\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1"
#define ALIAS(owner, size, target) owner "\0\5\0\1\0\0\0\x3c\0" size target

typedef struct entry {
    const char *name; /* In wire form. */
    uint16_t type, flags, count;
    tare_slice records;
} entry;

static struct {
    world world;
    tare_task server, owner;
    tare_endpoint *endpoint;
    tare_listener *listener;
    tare_address servers[2];
    tare_resolver *resolver;
    const entry *zone;
    size_t zone_size, asked, done;
    uint16_t ports[64], ids[64];
    bool forges;
    tare_lookup lookup;
    tare_dialer dialer;
    tare_stream *stream;
    tare_status outcome;
    tare_time ended, failures[16];
} at;

static void send_forgeries(tare_datagram datagram, uint8_t *bytes, size_t question_size) {
    const size_t places[] = {1, 13, question_size - 3, question_size - 1};
    bytes[datagram.data.size - 1] ^= 64;
    for (size_t i = 0; i < COUNT(places); i++) {
        bytes[places[i]] ^= 2;
        assert_ok(tare_endpoint_send(at.endpoint, &datagram));
        bytes[places[i]] ^= 2;
    }
    tare_endpoint *other;
    tare_address address = tare_sim_address(0, 54);
    datagram.local = address;
    assert_ok(tare_endpoint_open(at.world.loop, &address, &at.server, &other));
    assert_ok(tare_endpoint_send(other, &datagram));
    tare_endpoint_close(other);
    bytes[datagram.data.size - 1] ^= 64;
}

/* A question that the zone lacks has no data. */
static void serve(tare_task *task) {
    (void)task;
    uint8_t bytes[512];
    tare_datagram datagram;
    while (tare_endpoint_receive(at.endpoint, tare_span_of(bytes, sizeof bytes), &datagram) ==
           TARE_OK) {
        size_t size = datagram.data.size;
        entry found = {.flags = 0x8180};
        at.ports[at.asked % 64] = datagram.peer.port;
        at.ids[at.asked++ % 64] = (uint16_t)(bytes[0] << 8 | bytes[1]);
        for (size_t i = 0; i < at.zone_size; i++) {
            if (strcmp((char *)bytes + 12, at.zone[i].name) == 0 &&
                bytes[size - 3] == at.zone[i].type) {
                found = at.zone[i];
            }
        }
        tare_writer reply = tare_writer_of(bytes + 2, sizeof bytes - 2);
        tare_write_be(&reply, found.flags, 2);
        tare_write_be(&reply, 1U << 16 | found.count, 4);
        reply.size = size - 2;
        tare_write_bytes(&reply, found.records);
        datagram.data = tare_slice_of(bytes, reply.size + 2);
        if (at.forges && found.count) {
            send_forgeries(datagram, bytes, size);
        }
        assert_ok(tare_endpoint_send(at.endpoint, &datagram));
    }
}

static void own(tare_task *task) {
    if (at.outcome == TARE_AGAIN) {
        at.outcome = at.dialer.loop ? tare_dialer_poll(&at.dialer, &at.stream)
                                    : tare_lookup_poll(&at.lookup);
        at.ended = tare_task_now(task);
    }
}

static void start(tare_resolver_config config, const entry *zone, size_t zone_size) {
    memset(&at, 0, sizeof at);
    world_start(&at.world, 1, 0);
    at.zone = zone;
    at.zone_size = zone_size;
    at.servers[0] = at.servers[1] = tare_sim_address(0, 0);
    config.servers = at.servers;
    config.server_count = 2;
    tare_task_init(&at.server, tare_loop_scheduler(at.world.loop), serve);
    tare_task_init(&at.owner, tare_loop_scheduler(at.world.client_loop), own);
    tare_address address = tare_sim_address(0, 53);
    assert_ok(tare_endpoint_open(at.world.loop, &address, &at.server, &at.endpoint));
    assert_ok(tare_resolver_start(&config, &at.world.memory, &at.resolver));
}

static void end(void) {
    assert_int_equal(tare_sim_open_count(at.world.sim, 1), 0);
    world_end(&at.world);
}

/* Returns the milliseconds until the outcome. */
static tare_time wait_for_outcome(void) {
    tare_time began = tare_task_now(&at.owner);
    at.outcome = TARE_AGAIN;
    tare_task_wake(&at.owner);
    for (size_t i = 0; i < 1000 && at.outcome == TARE_AGAIN; i++) {
        tare_sim_run(at.world.sim, TARE_MILLISECONDS(100));
    }
    return (at.ended - began) / 1000;
}

/* The addresses, or the cause. */
static const char *resolve(const char *host) {
    static char text[200];
    tare_lookup_start(&at.lookup, at.world.client_loop, at.resolver, tare_text(host), &at.owner);
    at.done = (size_t)wait_for_outcome();
    tare_writer writer = tare_writer_of(memset(text, 0, sizeof text), sizeof text - 1);
    tare_address address;
    for (size_t i = 0; tare_lookup_address(&at.lookup, i, 0, &address); i++) {
        tare_write_text(&writer, i ? " " : "");
        tare_write_address(&writer, &address);
    }
    return at.outcome == TARE_OK ? text : tare_status_text(at.outcome);
}

#define ENTRY(name, type, flags, count, records)            \
    {                                                       \
        name, type, flags, count, {                         \
            (const uint8_t *)(records), sizeof(records) - 1 \
        }                                                   \
    }
#define NO_ANSWER "DNS server gave no answer"

static const entry zone[] = {
    ENTRY("\4both", 1, 0x8180, 3, A(OWN, "\1") A(OWN, "\3") A("\5other\0", "\4")),
    ENTRY("\4both", 28, 0x8180, 1, AAAA(OWN)),
    ENTRY("\3six", 28, 0x8180, 1, AAAA(OWN)),
    ENTRY("\3one\5plant", 1, 0x8180, 1, A(OWN, "\1")),
    ENTRY("\5chain", 1, 0x8180, 2, A("\1X\0", "\5") ALIAS(OWN, "\3", "\1x\0")),
    ENTRY("\4open", 1, 0x8180, 1, ALIAS(OWN, "\6", "\4both\0")),
    ENTRY("\4ring", 1, 0x8180, 1, ALIAS(OWN, "\2", OWN)),
    ENTRY("\4loop", 1, 0x8180, 1, A("\xc0\x16", "\1")),
    ENTRY("\4knot", 1, 0x8180, 1, ALIAS(OWN, "\4", "\1a\xc0\x22")),
    ENTRY("\5short", 1, 0x8180, 2, A(OWN, "\1")),
    ENTRY("\4gone", 1, 0x8183, 0, ""),
    ENTRY("\4fail", 1, 0x8182, 0, ""),
    ENTRY("\5refer", 1, 0x8100, 0, ""),
    ENTRY("\3cut", 1, 0x8380, 1, A(OWN, "\1")),
    ENTRY("\4deaf", 1, 0x8180, 1, A(OWN, "\1")),
    ENTRY("\4deaf", 28, 0, 0, ""),
};

TEST(answers) {
    static const char *const cases[][2] = {{"both", "10.0.0.1 [fd00::1] 10.0.0.3"},
                                           {"six.", "[fd00::1]"},
                                           {"chain", "10.0.0.5"},
                                           {"open", "10.0.0.1 [fd00::1] 10.0.0.3"},
                                           {"ring", NO_ANSWER},
                                           {"loop", NO_ANSWER},
                                           {"knot", NO_ANSWER},
                                           {"short", NO_ANSWER},
                                           {"fail", NO_ANSWER},
                                           {"refer", NO_ANSWER},
                                           {"cut", NO_ANSWER},
                                           {"gone", "no such host"},
                                           {"empty", "no such host"},
                                           {"deaf", "10.0.0.1"},
                                           {"localhost", "127.0.0.1 [::1]"},
                                           {"[::2]", "[::2]"}};
    start((tare_resolver_config){0}, zone, COUNT(zone));
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_string_equal(resolve(cases[i][0]), cases[i][1]);
        assert_in_range(at.done, 0, 400);
    }
    char too_long[300];
    snprintf(too_long, sizeof too_long, "%060d.%060d.%060d.%060d.%010d", 0, 0, 0, 0, 0);
    const char *bad[] = {"", ".", "a..b", "a b", too_long};
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_string_equal(resolve(bad[i]), tare_status_text(TARE_ERROR_ADDRESS));
    }
    end();
}

TEST(replies_must_match_the_question_and_the_server) {
    start((tare_resolver_config){0}, zone, COUNT(zone));
    at.forges = true;
    assert_string_equal(resolve("one.plant"), "10.0.0.1");
    assert_int_equal(at.asked, 2);
    end();
}

TEST(ids_and_ports_are_random) {
    start((tare_resolver_config){0}, NULL, 0);
    while (at.asked < 64) {
        resolve("empty");
    }
    size_t rising_ids = 0;
    size_t rising_ports = 0;
    for (size_t i = 1; i < 64; i++) {
        rising_ids += at.ids[i] > at.ids[i - 1];
        rising_ports += at.ports[i] > at.ports[i - 1];
    }
    assert_in_range(rising_ids, 20, 44);
    assert_in_range(rising_ports, 20, 44);
    end();
}

TEST(cache_hosts_and_search) {
    start(
        (tare_resolver_config){.hosts = TARE_TEXT("\xef\xbb\xbf"
                                                  "10.0.0.9 a\tBOTH # six\r\n\nbad both\n::9 both"),
                               .search = TARE_TEXT("office bad..name  plant")},
        zone, COUNT(zone));
    assert_string_equal(resolve("both."), "10.0.0.9 [::9]");
    assert_int_equal(at.asked, 0);
    assert_string_equal(resolve("six"), "[fd00::1]");
    assert_string_equal(resolve("one."), "no such host");
    assert_string_equal(resolve("one"), "10.0.0.1");
    at.asked = 0;
    tare_sim_run(at.world.sim, TARE_SECONDS(59));
    assert_string_equal(resolve("ONE"), "10.0.0.1");
    assert_int_equal(at.asked, 0);
    tare_sim_run(at.world.sim, TARE_SECONDS(1));
    assert_string_equal(resolve("one"), "10.0.0.1");
    tare_resolver_forget(at.resolver);
    assert_string_equal(resolve("one"), "10.0.0.1");
    assert_int_equal(at.asked, 8);
    end();
}

TEST(servers_are_tried_in_turn_and_the_good_one_is_remembered) {
    start((tare_resolver_config){0}, zone, COUNT(zone));
    at.servers[0].port = 99;
    assert_string_equal(resolve("six"), "[fd00::1]");
    assert_in_range(at.done, 2000, 2010);
    assert_string_equal(resolve("chain"), "10.0.0.5");
    assert_in_range(at.done, 0, 10);
    at.servers[1].port = 99;
    assert_string_equal(resolve("both"), NO_ANSWER);
    assert_in_range(at.done, 12000, 12010);
    at.servers[0].family = at.servers[1].family = 0;
    assert_string_equal(resolve("both"), tare_status_text(TARE_ERROR_NO_RESOLVER));
    at.resolver = NULL;
    assert_string_equal(resolve("both"), tare_status_text(TARE_ERROR_NO_RESOLVER));
    end();
}

TEST(the_start_of_a_long_answer_is_enough) {
    tare_slice message = TARE_TEXT("\0\7\x81\x80\0\1\0\2\0\0\0\0\1a\0\0\1\0\1" A(OWN, "\1") OWN);
    tare_dns_question question = {TARE_TEXT("\1a\0"), 7, TARE_DNS_A};
    assert_int_equal(tare_dns_read_answer(message, false, &question, &(tare_dns_answer){0}),
                     TARE_DNS_FOUND);
    assert_int_equal(tare_dns_read_answer(message, true, &question, &(tare_dns_answer){0}),
                     TARE_DNS_FAILED);
}

static void start_dialer(tare_dialer_config config) {
    start((tare_resolver_config){.hosts = TARE_TEXT("10.0.0.77 far\n10.0.0.2 far\n10.0.0.1 far")},
          NULL, 0);
    config.resolver = at.resolver;
    tare_dialer_init(&at.dialer, at.world.client_loop, &config, &at.owner);
    tare_address address = tare_sim_address(0, 80);
    assert_ok(tare_listen(at.world.loop, &address, &at.server, &at.listener));
}

static tare_status wrap(tare_layer *layer, tare_stream *below, tare_slice host,
                        tare_stream **above) {
    (void)layer;
    assert_text(host, "far");
    *above = below;
    return at.done++ ? TARE_ERROR_EXHAUSTED : TARE_OK;
}

TEST(each_address_is_tried_and_then_the_layer) {
    tare_layer layer = {.wrap = wrap};
    tare_stream_info info;
    start_dialer((tare_dialer_config){0});
    tare_dial(&at.dialer, TARE_TEXT("far."), 80, &layer);
    wait_for_outcome();
    assert_ok(at.outcome);
    assert_int_equal(at.done, 1);
    tare_stream_describe(at.stream, &info);
    assert_int_equal(info.peer.bytes[3], 1);
    tare_stream_abort(at.stream);
    assert_status(tare_dialer_poll(&at.dialer, &at.stream), TARE_ERROR_STATE);
    tare_dial_again(&at.dialer);
    wait_for_outcome();
    assert_status(at.outcome, TARE_ERROR_EXHAUSTED);
    end();
}

TEST(the_deadline_covers_lookup_and_connection) {
    const char *hosts[] = {"far", "asked"};
    start_dialer((tare_dialer_config){.timeout_ms = 5000});
    tare_sim_network(at.world.sim)->latency = TARE_SECONDS(20);
    for (size_t i = 0; i < COUNT(hosts); i++) {
        tare_dial(&at.dialer, tare_text(hosts[i]), 80, NULL);
        assert_in_range(wait_for_outcome(), 5000, 5010);
        assert_status(at.outcome, TARE_ERROR_TIMEOUT);
        tare_dial(&at.dialer, tare_text(hosts[i]), 80, NULL);
        assert_status(tare_dialer_poll(&at.dialer, &at.stream), TARE_AGAIN);
        tare_dialer_cancel(&at.dialer);
    }
    end();
}

static void note_failure(const tare_log_event *event, void *user) {
    (void)user;
    assert_status(event->status, TARE_ERROR_REFUSED);
    at.failures[at.done++] = tare_task_now(&at.owner) / 1000;
}

TEST(pauses_double_with_jitter_up_to_the_limit) {
    start_dialer((tare_dialer_config){.retries = 8, .backoff_limit_ms = 8000});
    tare_loop_set_log(at.world.client_loop, note_failure, NULL);
    tare_dial(&at.dialer, TARE_TEXT("10.0.0.1"), 81, NULL);
    wait_for_outcome();
    assert_status(at.outcome, TARE_ERROR_REFUSED);
    assert_int_equal(at.done, 8);
    for (size_t i = 0; i < 7; i++) {
        tare_time full = i < 3 ? 1000U << i : 8000;
        assert_in_range(at.failures[i + 1] - at.failures[i], full / 2, full + 1);
    }
    assert_true(at.failures[7] - at.failures[3] < 4 * 7900);
    end();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers),
        cmocka_unit_test(replies_must_match_the_question_and_the_server),
        cmocka_unit_test(ids_and_ports_are_random),
        cmocka_unit_test(cache_hosts_and_search),
        cmocka_unit_test(servers_are_tried_in_turn_and_the_good_one_is_remembered),
        cmocka_unit_test(the_start_of_a_long_answer_is_enough),
        cmocka_unit_test(each_address_is_tried_and_then_the_layer),
        cmocka_unit_test(the_deadline_covers_lookup_and_connection),
        cmocka_unit_test(pauses_double_with_jitter_up_to_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
