#include "contract.h"
#include "testing.h"
#include <tare/relay.h>

#define TARGET_PORT 7
#define CONNECTIONS 32

typedef struct echo {
    tare_task task;
    tare_stream *stream;
    bool ended;
} echo;

static tare_relay *relay;
static tare_relay_config config;
static tare_task acceptor;
static tare_listener *listener;
static echo echoes[CONNECTIONS];

/* Sends back what comes, and ends its side after a full stop. */
static void run_echo(tare_task *task) {
    echo *self = TARE_CONTAINER(task, echo, task);
    tare_slice input;
    tare_status status;
    while ((status = tare_stream_peek(self->stream, &input)) == TARE_OK) {
        tare_slice byte = tare_slice_first(input, 1);
        if (!self->ended && (status = tare_stream_write(self->stream, &byte)) != TARE_OK) {
            break;
        }
        if (input.data[0] == '.') {
            tare_stream_finish(self->stream);
            self->ended = true;
        }
        tare_stream_consume(self->stream, 1);
    }
    if (status != TARE_AGAIN) {
        tare_stream_close(self->stream);
        tare_task_cancel(task);
        self->stream = NULL;
    }
}

static void accept_echoes(tare_task *task) {
    for (echo *each = echoes; each < echoes + CONNECTIONS; each++) {
        if (!each->stream) {
            tare_task_init(&each->task, task->scheduler, run_echo);
            each->ended = false;
            if (tare_listener_accept(listener, &each->task, &each->stream) == TARE_OK) {
                tare_task_wake(&each->task);
            }
        }
    }
}

static tare_layer *start(world *place, bool scarce) {
    tare_address address = tare_sim_address(0, CONTRACT_PORT);
    tare_address target = tare_sim_address(0, TARGET_PORT);
    memset(echoes, 0, sizeof echoes);
    tare_task_init(&acceptor, tare_loop_scheduler(place->loop), accept_echoes);
    assert_ok(tare_listen(place->loop, &target, &acceptor, &listener));
    (void)scarce; /* Its slot is held until the client closes, which the suite does last. */
    assert_ok(tare_relay_start(place->loop, &config, &address, &place->memory, &relay));
    return NULL;
}

static bool at_rest(void) {
    return tare_relay_count(relay)->connections.used == 0;
}

static void stop(void) {
    tare_relay_stop(relay);
    tare_listener_close(listener);
    for (echo *each = echoes; each < echoes + CONNECTIONS; each++) {
        if (each->stream) {
            tare_stream_abort(each->stream);
            tare_task_cancel(&each->task);
        }
    }
}

TEST(a_connection_holds_the_loop_awake_until_it_falls_silent) {
    static sim_client client;
    world place;
    world_start(&place, 1, 0);
    start(&place, false);
    client_open(&client, &place, CONTRACT_PORT, NULL);
    for (size_t i = 0; i < 3; i++) {
        assert_string_equal(client_ask(&client, "ping"), "ping");
        tare_sim_run(place.sim, TARE_SECONDS(150));
        assert_true(tare_sim_awake(place.sim, 0));
    }
    tare_sim_run(place.sim, TARE_SECONDS(51));
    assert_status(client.outcome, TARE_ERROR_RESET);
    assert_false(tare_sim_awake(place.sim, 0));
    world_end(&place);
}

TEST(a_client_beyond_the_limit_waits_its_turn) {
    static sim_client clients[7];
    world place;
    world_start(&place, 1, 0);
    start(&place, false);
    for (size_t i = 0; i < COUNT(clients); i++) {
        client_open(&clients[i], &place, CONTRACT_PORT, NULL);
        assert_string_equal(client_ask(&clients[i], "a"), i < 6 ? "a" : "");
    }
    client_close(&clients[0], false);
    assert_string_equal(client_ask(&clients[6], "b"), "ab");
    world_end(&place);
}

TEST(a_stranger_and_a_dead_target_give_a_reset) {
    static sim_client client;
    for (int stranger = 0; stranger < 2; stranger++) {
        world place;
        config.port = 9;
        config.allowed = stranger ? NULL : "any";
        world_start(&place, 1, 0);
        start(&place, false);
        client_open(&client, &place, CONTRACT_PORT, NULL);
        assert_string_equal(client_ask(&client, "ping"), "");
        assert_status(client.outcome, TARE_ERROR_RESET);
        assert_int_equal(tare_relay_count(relay)->denied, stranger);
        assert_int_equal(tare_relay_count(relay)->failed, !stranger);
        world_end(&place);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_connection_holds_the_loop_awake_until_it_falls_silent),
        cmocka_unit_test(a_client_beyond_the_limit_waits_its_turn),
        cmocka_unit_test(a_stranger_and_a_dead_target_give_a_reset),
    };
    tare_slice text = TARE_TEXT("There, and back again.");
    config = (tare_relay_config){.host = TARE_TEXT("10.0.0.1"),
                                 .port = TARGET_PORT,
                                 .allowed = "10.0.0.0/24",
                                 .connections = 6,
                                 .idle_timeout_ms = 200000};
    int failures = contract_run(&(contract){start, at_rest, stop, text, .reply = text});
    return failures + cmocka_run_group_tests(tests, NULL, NULL);
}
