/* TLS in virtual time: lifetimes, stalls, and peers that break the rules. */
#include "testing.h"

#include "secure/tls/tls_connection.h"
#include "tls_pair.h"

#define PORT 443

/* The server's end of a connection. It echoes. */
typedef struct echo {
    tare_task task;
    tare_stream *stream;
    tare_status outcome;
    tare_tls_info info;
    bool deaf;
} echo;

static world place;
static tare_task acceptor;
static tare_listener *listener;
static echo ends[12];
static size_t accepted;
static sim_client clients[12];

static void run_echo(tare_task *task) {
    echo *self = TARE_CONTAINER(task, echo, task);
    tare_slice input;
    if (tare_tls_describe(self->stream, &self->info) == TARE_OK && self->deaf) {
        self->outcome = tare_stream_peek(self->stream, &input);
        self->outcome = self->outcome == TARE_OK ? TARE_AGAIN : self->outcome;
    } else {
        self->outcome = tare_stream_copy(self->stream, self->stream);
    }
    if (self->outcome != TARE_AGAIN) {
        tare_stream_close(self->stream);
        tare_task_cancel(task);
    }
}

static void accept_all(tare_task *task) {
    tare_layer *layer = tare_tls_layer(pair.server);
    for (echo *end; end = &ends[accepted % COUNT(ends)],
                    tare_listener_accept(listener, &end->task, &end->stream) == TARE_OK;
         accepted++) {
        tare_task_init(&end->task, task->scheduler, run_echo);
        end->outcome = TARE_AGAIN;
        assert_ok(layer->wrap(layer, end->stream, tare_text(NULL), &end->stream));
    }
}

static int prepare(void **state) {
    (void)state;
    world_start(&place, 1, 20000);
    pair_prepare(&place);
    memset(ends, 0, sizeof ends);
    accepted = 0;
    tare_task_init(&acceptor, tare_loop_scheduler(place.loop), accept_all);
    assert_ok(tare_listen(place.loop, &(tare_address){.port = PORT}, &acceptor, &listener));
    return 0;
}

static int conclude(void **state) {
    (void)state;
    world_end(&place);
    return 0;
}

static void pass(unsigned milliseconds) {
    tare_sim_run(place.sim, TARE_MILLISECONDS(milliseconds));
}

static sim_client *dial(size_t index) {
    client_open(&clients[index], &place, PORT, tare_tls_layer(pair.client));
    return &clients[index];
}

static echo *last_end(void) {
    return &ends[(accepted - 1) % COUNT(ends)];
}

/* One connection from start to end. Returns the client's verdict. */
static tare_status visit(void) {
    bool echoed = strcmp(client_ask(dial(0), "ping"), "ping") == 0;
    tare_status outcome = clients[0].outcome;
    client_close(&clients[0], false);
    pass(10);
    assert_true(echoed == (outcome == TARE_AGAIN));
    return echoed ? TARE_OK : outcome;
}

static tare_tls_connection *inside(tare_stream *stream) {
    return TARE_CONTAINER(stream, tare_tls_connection, stream);
}

TEST(the_clock_is_named_when_it_is_the_cause) {
    int64_t *clock = &tare_sim_network(place.sim)->wall_clock;
    pair_start(&place);
    assert_ok(visit());
    assert_status(last_end()->outcome, TARE_END);
    *clock = 0;
    assert_status(visit(), TARE_ERROR_CLOCK);
    assert_status(last_end()->outcome, TARE_ERROR_TLS_REJECTED);
    *clock = 5000000;
    assert_status(visit(), TARE_ERROR_CERTIFICATE_NOT_YET_VALID);
    pair.trust.ignore_dates = true;
    assert_ok(visit());
}

TEST(tickets_outlive_a_key_but_not_their_lifetime) {
    tare_tls_ticket store[2];
    pair_start(&place);
    tare_tls_use_tickets(pair.server, 100);
    tare_tls_use_ticket_store(pair.client, store, 2);
    /* The key is replaced at 100 s. Resuming does not extend the first handshake's 100 s. */
    const struct {
        unsigned wait_s;
        bool resumed;
    } visits[] = {{0, false}, {60, true}, {50, false}, {90, true}, {5, true}, {10, false}};
    for (size_t i = 0; i < COUNT(visits); i++) {
        pass(1000 * visits[i].wait_s);
        assert_ok(visit());
        assert_int_equal(last_end()->info.resumed, visits[i].resumed);
    }
    store[0].bytes[20] ^= 1;
    store[1].bytes[20] ^= 1;
    assert_ok(visit());
    assert_false(last_end()->info.resumed);
}

static tare_status refuse(tare_slice chain, void *user) {
    (void)user;
    assert_slice(chain, pair.identity.chain);
    return TARE_ERROR_DENIED;
}

TEST(a_client_certificate_may_be_optional_or_refused) {
    pair.server_config.check_peer = refuse;
    pair_start(&place);
    assert_ok(tare_tls_use_trust(pair.server, &pair.trust, true));
    assert_ok(visit());
    assert_false(last_end()->info.authenticated);
    assert_ok(tare_tls_replace_identity(pair.client, &pair.identity));
    assert_status(visit(), TARE_ERROR_TLS_REJECTED);
    assert_status(last_end()->outcome, TARE_ERROR_DENIED);
}

static const tare_tls_identity *by_name(tare_slice name, void *user) {
    assert_text(name, "device.test");
    return user;
}

TEST(a_signature_by_another_key_is_refused) {
    tare_p256_key other;
    assert_ok(tare_p256_key_init(&other, (const uint8_t[32]){9}));
    tare_tls_identity stolen = {pair.identity.chain, &other.key};
    pair.server_config.identity_for = by_name;
    pair.server_config.user = &stolen;
    pair_start(&place);
    assert_status(tare_tls_replace_identity(pair.server, &stolen), TARE_ERROR_KEY_MISMATCH);
    assert_status(visit(), TARE_ERROR_SIGNATURE);
}

static tare_status excuse;

static tare_status fill_nothing(tare_random *random, uint8_t *output, size_t size) {
    (void)random;
    memset(output, 0, size);
    return excuse;
}

TEST(a_provider_that_is_not_ready_never_ends_a_handshake_well) {
    pair_start(&place);
    tare_loop_random(place.client_loop)->fill = fill_nothing;
    for (int round = 0; round < 2; round++) {
        excuse = round ? TARE_AGAIN : TARE_END;
        assert_status(visit(), TARE_ERROR_STATE);
        assert_int_equal(tare_tls_count(pair.client)->completed, 0);
    }
}

TEST(a_ticket_is_good_only_for_the_name_that_it_was_given_under) {
    tare_tls_ticket store;
    pair_start(&place);
    tare_tls_use_tickets(pair.server, 0);
    tare_tls_use_ticket_store(pair.client, &store, 1);
    assert_ok(visit());
    store.host[0] = 'r';
    inside(dial(0)->stream)->session.host = TARE_TEXT("revice.test");
    assert_string_equal(client_ask(&clients[0], "ping"), "");
    assert_status(clients[0].outcome, TARE_ERROR_CERTIFICATE_NAME);
}

TEST(a_forced_downgrade_is_noticed) {
    pair_start(&place);
    pair_force_1_2();
    assert_status(visit(), TARE_ERROR_TLS_DOWNGRADE);
}

TEST(records_keep_to_the_peers_limit) {
    pair.server_config.record_limit = 64;
    pair_start(&place);
    sim_client *client = dial(0);
    pass(10);
    tare_span space;
    assert_ok(tare_stream_reserve(client->stream, TARE_STREAM_PIECE, &space));
    memset(space.data, 'x', TARE_STREAM_PIECE);
    tare_stream_commit(client->stream, TARE_STREAM_PIECE);
    assert_int_equal(strlen(client_ask(client, "y")), TARE_STREAM_PIECE + 1);
    assert_int_equal(inside(last_end()->stream)->keys[TARE_TLS_READ].sequence, 3);
}

TEST(keys_change_before_they_wear_out) {
    pair_start(&place);
    sim_client *client = dial(0);
    pass(10);
    inside(client->stream)->keys[TARE_TLS_WRITE].sequence = 1U << 24;
    inside(last_end()->stream)->keys[TARE_TLS_READ].sequence = 1U << 24;
    assert_string_equal(client_ask(client, "ping"), "ping");
    assert_int_equal(inside(last_end()->stream)->keys[TARE_TLS_READ].sequence, 1);
}

TEST(an_end_without_close_notify_is_a_failure) {
    pair_start(&place);
    client_ask(dial(0), "ping");
    tare_stream_finish(inside(clients[0].stream)->below);
    pass(10);
    assert_status(last_end()->outcome, TARE_ERROR_TRUNCATED);
}

TEST(plaintext_that_came_early_stops_a_client_from_starting) {
    pair_start(&place);
    client_open(&clients[0], &place, PORT, NULL);
    client_read_up_to(&clients[0], 0);
    client_ask(&clients[0], "GET / HTTP/1.1\r\n");
    assert_status(last_end()->outcome, TARE_ERROR_NOT_TLS);
    tare_layer *layer = tare_tls_layer(pair.client);
    tare_stream *secure;
    assert_status(layer->wrap(layer, clients[0].stream, TARE_TEXT("h"), &secure),
                  TARE_ERROR_PROTOCOL);
}

TEST(messages_out_of_place_get_their_alerts) {
    static const struct {
        const char *sent;
        uint8_t alert;
    } cases[] = {{"16030100041400000c", 10},   {"140303000101", 10}, {"170303000100", 10},
                 {"1603010000", 10},           {"1603014001", 22},   {"160301000401010000", 47},
                 {"16030100050100000100", 50}, {"150303000102", 50}};
    pair_start(&place);
    for (size_t i = 0; i < COUNT(cases); i++) {
        client_open(&clients[0], &place, PORT, NULL);
        client_queue(&clients[0], test_hex(cases[i].sent));
        pass(10);
        assert_memory_equal(clients[0].text, ((uint8_t[]){21, 3, 3, 0, 2, 2, cases[i].alert}), 7);
        client_close(&clients[0], false);
    }
}

TEST(sealed_records_out_of_place_end_the_connection) {
    static const struct {
        unsigned type;
        const char *text;
        size_t repeats;
        tare_status cause;
    } cases[] = {{TLS_RECORD_HANDSHAKE, "01000000", 1, TARE_ERROR_TLS_UNEXPECTED},
                 {TLS_RECORD_HANDSHAKE, "04000000", 1, TARE_ERROR_TLS_UNEXPECTED},
                 {TLS_RECORD_HANDSHAKE, "1800000102", 1, TARE_ERROR_TLS_PARAMETER},
                 {TLS_RECORD_HANDSHAKE, "18000001001800000100", 1, TARE_ERROR_TLS_UNEXPECTED},
                 {TLS_RECORD_HANDSHAKE, "1800", 1, TARE_ERROR_TLS_UNEXPECTED},
                 {TLS_RECORD_CHANGE_CIPHER, "01", 1, TARE_ERROR_TLS_UNEXPECTED},
                 {0, "00", 1, TARE_ERROR_TLS_UNEXPECTED},
                 {TLS_RECORD_DATA, "", 100, TARE_ERROR_TLS_UNEXPECTED},
                 {TLS_RECORD_ALERT, "0150", 1, TARE_ERROR_TLS_ALERT}};
    pair_start(&place);
    for (size_t i = 0; i < COUNT(cases); i++) {
        sim_client *client = dial(0);
        pass(10);
        for (size_t sent = 0; sent < cases[i].repeats; sent++) {
            tare_slice text = test_hex(cases[i].text);
            assert_ok(
                tare_tls_write_record(inside(client->stream), cases[i].type, &text, SIZE_MAX));
        }
        assert_string_equal(client_ask(client, "ping"), "");
        assert_status(last_end()->outcome, cases[i].cause);
        client_close(client, true);
    }
}

/* Relays between a client and the server, and flips one bit on the way. */
static struct {
    tare_task task;
    tare_listener *listener;
    tare_stream *sides[2];
    size_t passed, target;
    bool was_version;
    uint8_t recent[2];
} relay;

static void run_relay(tare_task *task) {
    tare_address server = tare_sim_address(0, PORT);
    if (!relay.sides[0] && tare_listener_accept(relay.listener, task, &relay.sides[0]) == TARE_OK) {
        assert_ok(tare_connect(place.loop, &server, task, &relay.sides[1]));
    }
    for (size_t from = 0; relay.sides[0] && from < 2; from++) {
        tare_slice input;
        tare_span space;
        while (tare_stream_peek(relay.sides[from], &input) == TARE_OK &&
               tare_stream_reserve(relay.sides[!from], 1, &space) == TARE_OK) {
            bool hit = relay.passed++ == relay.target;
            space.data[0] = (uint8_t)(input.data[0] ^ hit);
            /* Nothing covers the version in the header of a record in the clear. */
            relay.was_version |=
                hit && relay.recent[1] == 3 && (relay.recent[0] == 22 || relay.recent[0] == 20);
            relay.recent[0] = relay.recent[1];
            relay.recent[1] = input.data[0];
            tare_stream_commit(relay.sides[!from], 1);
            tare_stream_consume(relay.sides[from], 1);
        }
    }
}

TEST(no_changed_bit_goes_unnoticed) {
    pair.client_config.algorithms = &tare_tls_compact_algorithms;
    pair_start(&place);
    tare_task_init(&relay.task, tare_loop_scheduler(place.loop), run_relay);
    assert_ok(tare_listen(place.loop, &(tare_address){.port = 1}, &relay.task, &relay.listener));
    for (relay.target = 0;; relay.target += test_rounds(7, 1)) {
        relay.passed = 0;
        relay.was_version = false;
        client_open(&clients[0], &place, 1, tare_tls_layer(pair.client));
        bool echoed = strcmp(client_ask(&clients[0], "ping"), "ping") == 0;
        bool changed = relay.passed > relay.target;
        assert_true(echoed == (!changed || relay.was_version));
        client_close(&clients[0], true);
        tare_stream_abort(relay.sides[0]);
        tare_stream_abort(relay.sides[1]);
        relay.sides[0] = NULL;
        pass(10);
        if (!changed) {
            break;
        }
    }
    assert_true(relay.target > 900);
    assert_int_equal(tare_tls_count(pair.server)->connections.used, 0);
}

TEST(stalled_hellos_delay_a_newcomer_only_once) {
    pair_start(&place);
    for (size_t i = 1; i < 7; i++) {
        client_open(&clients[i], &place, PORT, NULL);
        client_queue(&clients[i], test_hex("16030102000100010003"));
    }
    pass(10);
    client_ask(dial(0), "ping");
    pass(2500);
    assert_string_equal(clients[0].text, "ping");
    assert_int_equal(tare_tls_count(pair.server)->evictions, 6);
}

TEST(a_borrower_shares_memory_and_gives_it_up_to_any_other_user) {
    tare_tls *lender;
    assert_ok(tare_tls_server_start(place.loop, &pair.server_config, &place.memory, &lender));
    pair.client_config.lender = lender;
    assert_status(
        tare_tls_client_start(place.loop, &pair.client_config, &place.memory, &pair.client),
        TARE_ERROR_SPACE);
    pair.client_config.lender = NULL;
    pair.server_config.lender = lender;
    assert_int_equal(tare_tls_server_size(&pair.server_config), TARE_TLS_BORROWER_SIZE(0, 0));
    pair_start(&place);
    client_open(&clients[1], &place, PORT, NULL);
    client_queue(&clients[1], test_hex("16030102000100010003"));
    pass(100);
    tare_lease outsider;
    tare_lease_init(&outsider, NULL);
    assert_null(tare_lease_take(&outsider, lender->workspaces));
    pass(1600);
    assert_non_null(outsider.block);
    client_ask(dial(0), "ping");
    assert_string_equal(clients[0].text, "");
    tare_lease_end(&outsider, lender->workspaces);
    pass(100);
    assert_string_equal(clients[0].text, "ping");
}

TEST(a_client_that_never_finishes_holds_no_workspace) {
    pair_start(&place);
    tare_sim_network(place.sim)->latency = TARE_SECONDS(1);
    dial(0);
    pass(1500);
    tare_sim_cut_power(place.sim, 1);
    assert_int_equal(tare_tls_count(pair.server)->handshakes.peak, 1);
    assert_int_equal(tare_tls_count(pair.server)->handshakes.used, 0);
    pass(10000);
    assert_int_equal(tare_tls_count(pair.server)->connections.used, 0);
}

TEST(full_records_share_one_buffer_and_a_deaf_holder_loses_it) {
    static char text[16385];
    memset(text, 'x', sizeof text - 1);
    pair.client_config.record_size = 16384;
    ends[0].deaf = true;
    pair_start(&place);
    client_ask(dial(0), text);
    for (size_t i = 1; i < 8; i++) {
        client_queue(dial(i), tare_text(text));
    }
    pass(5000);
    assert_status(ends[0].outcome, TARE_ERROR_TIMEOUT);
    for (size_t i = 1; i < 8; i++) {
        assert_string_equal(clients[i].text, text);
    }
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, prepare, conclude)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_clock_is_named_when_it_is_the_cause),
        CASE(tickets_outlive_a_key_but_not_their_lifetime),
        CASE(a_client_certificate_may_be_optional_or_refused),
        CASE(a_signature_by_another_key_is_refused),
        CASE(a_provider_that_is_not_ready_never_ends_a_handshake_well),
        CASE(a_ticket_is_good_only_for_the_name_that_it_was_given_under),
        CASE(a_forced_downgrade_is_noticed),
        CASE(records_keep_to_the_peers_limit),
        CASE(keys_change_before_they_wear_out),
        CASE(an_end_without_close_notify_is_a_failure),
        CASE(plaintext_that_came_early_stops_a_client_from_starting),
        CASE(messages_out_of_place_get_their_alerts),
        CASE(sealed_records_out_of_place_end_the_connection),
        CASE(no_changed_bit_goes_unnoticed),
        CASE(stalled_hellos_delay_a_newcomer_only_once),
        CASE(a_borrower_shares_memory_and_gives_it_up_to_any_other_user),
        CASE(a_client_that_never_finishes_holds_no_workspace),
        CASE(full_records_share_one_buffer_and_a_deaf_holder_loses_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
