/* The lwIP port with the images' small pools, under loss, deaf peers and peers that vanish. Each
 * test ends with every pool full again. */
#include "testing.h"

#include "wire.h"
#include <lwip/opt.h>

#define PAIRS 4

typedef struct peer {
    tare_task task;
    tare_stream *stream;
    size_t to_send, sent, received, piece;
    bool deaf, finishes;
    tare_status input;
} peer;

static uint8_t bytes[TARE_LWIP_SIZE(0, 0, 0)];
static tare_loop *loop;
static tare_listener *listener;
static peer peers[2 * PAIRS];

static uint8_t pattern(size_t index) {
    return (uint8_t)(index * 13 + (index >> 9));
}

static void pump(tare_task *task) {
    peer *self = TARE_CONTAINER(task, peer, task);
    tare_slice input;
    tare_span space;
    while (self->sent < self->to_send &&
           tare_stream_reserve(self->stream, TARE_PORT_PIECE, &space) == TARE_OK) {
        assert_true(space.size >= TARE_PORT_PIECE);
        size_t size = 0;
        for (; size < space.size && size < self->piece && self->sent < self->to_send; size++) {
            space.data[size] = pattern(self->sent++);
        }
        tare_stream_commit(self->stream, size);
    }
    if (self->sent == self->to_send && self->finishes) {
        tare_stream_finish(self->stream);
    }
    while (!self->deaf && (self->input = tare_stream_peek(self->stream, &input)) == TARE_OK) {
        assert_true(input.size > 0);
        input = tare_slice_first(input, self->piece);
        for (size_t i = 0; i < input.size; i++) {
            assert_int_equal(input.data[i], pattern(self->received++));
        }
        tare_stream_consume(self->stream, input.size);
    }
}

#define RUN_UNTIL(condition)                                             \
    for (tare_time end = wire.now + TARE_SECONDS(3000); !(condition);) { \
        assert_true(wire.now < end);                                     \
        tare_loop_poll(loop, TARE_MILLISECONDS(100));                    \
    }

static void run_for(tare_time duration) {
    tare_time stop = wire.now + duration;
    RUN_UNTIL(wire.now >= stop);
}

static tare_address address_of(const char *text, uint16_t port) {
    tare_address address;
    assert_ok(tare_address_parse(tare_text(text), port, &address));
    return address;
}

static void start(tare_lwip_config config) {
    tare_memory memory = TARE_MEMORY(bytes);
    assert_ok(wire_start(config, &memory, &loop));
    for (size_t i = 0; i < COUNT(peers); i++) {
        peers[i] = (peer){.piece = SIZE_MAX, .input = TARE_AGAIN};
        tare_task_init(&peers[i].task, tare_loop_scheduler(loop), pump);
    }
    tare_address address = address_of("127.0.0.1", 7);
    assert_ok(tare_listen(loop, &address, NULL, &listener));
}

static void dial(peer *client) {
    assert_ok(tare_connect(loop, &listener->address, &client->task, &client->stream));
}

/* The client, which is followed by its server. */
static peer *join(size_t pair) {
    peer *client = &peers[2 * pair], *server = client + 1;
    dial(client);
    RUN_UNTIL(tare_listener_accept(listener, &server->task, &server->stream) == TARE_OK);
    return client;
}

static void begin_sending(peer *self, size_t size, bool finishes) {
    self->to_send = size;
    self->finishes = finishes;
    tare_task_wake(&self->task);
}

static void leave(peer *self, bool abort) {
    if (self->stream) {
        (abort ? tare_stream_abort : tare_stream_close)(self->stream);
        self->stream = NULL;
        tare_task_cancel(&self->task);
    }
}

static void stop(void) {
    for (size_t i = 0; i < COUNT(peers); i++) {
        leave(&peers[i], false);
    }
    tare_listener_close(listener);
    wire_finish(loop);
}

TEST(the_window_opens_only_as_input_is_consumed) {
    start((tare_lwip_config){0});
    peer *client = join(0), *server = client + 1;
    server->deaf = true;
    begin_sending(client, SIZE_MAX, false);
    run_for(TARE_SECONDS(20));
    assert_int_equal(client->sent, TCP_WND + TCP_SND_BUF);
    tare_slice input;
    assert_ok(tare_stream_peek(server->stream, &input));
    run_for(TARE_SECONDS(20));
    assert_int_equal(client->sent, TCP_WND + TCP_SND_BUF);
    tare_stream_consume(server->stream, input.size);
    run_for(TARE_SECONDS(20));
    assert_int_equal(client->sent, TCP_WND + TCP_SND_BUF + input.size);
    stop();
}

TEST(the_end_does_not_overtake_data_that_a_small_window_splits) {
    start((tare_lwip_config){0});
    peer *client = join(0), *server = client + 1;
    server->deaf = true;
    begin_sending(client, TCP_WND - 200, false);
    run_for(TARE_SECONDS(1));
    begin_sending(client, TCP_WND + 500, true);
    run_for(TARE_SECONDS(10));
    server->deaf = false;
    tare_task_wake(&server->task);
    RUN_UNTIL(server->input == TARE_END);
    assert_int_equal(server->received, TCP_WND + 500);
    stop();
}

TEST(a_transfer_waits_for_no_timer) {
    start((tare_lwip_config){0});
    peer *client = join(0);
    tare_time began = wire.now;
    begin_sending(client, 1000000, true);
    RUN_UNTIL(client[1].input == TARE_END);
    assert_int_equal(client[1].received, 1000000);
    assert_in_range(wire.now - began, 0, TARE_MILLISECONDS(500));
    stop();
}

TEST(unread_input_leaves_a_pbuf_for_acknowledgements) {
    start((tare_lwip_config){0});
    for (size_t pair = 0; pair < 3; pair++) {
        join(pair)[1].deaf = true;
    }
    for (size_t round = 1; round <= 4; round++) {
        for (size_t pair = 0; pair < 3; pair++) {
            begin_sending(&peers[2 * pair], round, round == 4);
        }
        run_for(TARE_MILLISECONDS(20));
    }
    assert_true(tare_lwip_input_usage(loop)->refusals > 0);
    for (size_t pair = 0; pair < 3; pair++) {
        peer *server = &peers[2 * pair + 1];
        server->deaf = false;
        tare_task_wake(&server->task);
        RUN_UNTIL(server->input != TARE_AGAIN);
        assert_status(server->input, TARE_END);
        assert_int_equal(server->received, 4);
    }
    assert_int_equal(wire.refused, 0);
    stop();
}

TEST(a_reset_is_noticed_after_a_shut_window) {
    start((tare_lwip_config){.input_pbufs = 2});
    peer *client = join(0), *server = client + 1;
    server->deaf = true;
    for (size_t size = 1; size <= 2; size++) {
        begin_sending(client, size, false);
        run_for(TARE_MILLISECONDS(600));
    }
    leave(client, true);
    run_for(TARE_SECONDS(1));
    server->deaf = false;
    tare_task_wake(&server->task);
    run_for(TARE_SECONDS(1));
    assert_status(server->input, TARE_ERROR_RESET);
    stop();
}

TEST(deaf_peers_cannot_keep_all_of_lwips_memory) {
    start((tare_lwip_config){0});
    for (size_t pair = 0; pair < 3; pair++) {
        join(pair)[1].deaf = pair < 2;
    }
    begin_sending(&peers[0], SIZE_MAX, false);
    run_for(TARE_SECONDS(1));
    begin_sending(&peers[2], SIZE_MAX, false);
    run_for(TARE_SECONDS(60));
    /* Nobody is cut off until another needs the memory. */
    assert_status(peers[0].input, TARE_AGAIN);
    begin_sending(&peers[4], 50000, true);
    RUN_UNTIL(peers[5].input == TARE_END);
    assert_int_equal(peers[5].received, 50000);
    assert_status(peers[0].input, TARE_ERROR_TIMEOUT);
    stop();
}

TEST(a_vanished_peer_is_a_timeout) {
    start((tare_lwip_config){0});
    peer *client = join(0);
    wire.loss_percent = 100;
    begin_sending(client, 100, false);
    dial(&peers[2]);
    RUN_UNTIL(client->input != TARE_AGAIN && peers[2].input != TARE_AGAIN);
    assert_status(client->input, TARE_ERROR_TIMEOUT);
    assert_status(peers[2].input, TARE_ERROR_TIMEOUT);
    stop();
}

TEST(waiting_peers_are_bounded_and_let_go) {
    start((tare_lwip_config){.backlog = 2});
    for (size_t i = 0; i < 3; i++) {
        dial(&peers[i]);
        begin_sending(&peers[i], 10, false);
    }
    run_for(TARE_SECONDS(1));
    assert_int_equal(peers[0].sent + peers[1].sent, 20);
    assert_int_equal(peers[2].sent, 0);
    assert_int_equal(tare_lwip_usage(loop)->used, 6);
    leave(&peers[0], true);
    RUN_UNTIL(peers[2].sent == 10);
    run_for(TARE_SECONDS(1));
    assert_int_equal(tare_lwip_usage(loop)->used, 5);
    stop();
}

TEST(a_newcomer_takes_the_slot_of_one_that_lingers) {
    start((tare_lwip_config){.sockets = 4});
    leave(join(0) + 1, false);
    run_for(TARE_SECONDS(1));
    join(1);
    assert_int_equal(tare_lwip_usage(loop)->refusals, 0);
    tare_stream *stream;
    assert_status(tare_connect(loop, &listener->address, NULL, &stream), TARE_ERROR_EXHAUSTED);
    stop();
}

/* Whatever ends as an end is whole, and whatever happens, nothing is lost from a pool. */
TEST(seeded_faults_lose_no_byte_and_no_block) {
    size_t whole = 0;
    for (uint64_t round = 0; round < test_rounds(300, 20000); round++) {
        uint64_t seed = wire.seed = round;
        bool closed_early[COUNT(peers)] = {false};
        start((tare_lwip_config){.buffers = 1 + (uint32_t)(round % 2)});
        for (size_t pair = 0; pair < PAIRS; pair++) {
            join(pair);
        }
        wire.loss_percent = (unsigned)(round % 5 * 3);
        for (size_t i = 0; i < COUNT(peers); i++) {
            peers[i].piece = (size_t)1 << test_random(&seed) % 13;
            begin_sending(&peers[i], (size_t)(test_random(&seed) % 9000), true);
        }
        for (size_t step = 0; step < 400; step++) {
            size_t chosen = (size_t)(test_random(&seed) % COUNT(peers));
            uint64_t action = test_random(&seed) % 400;
            if (action < 3) {
                closed_early[chosen] = true;
                leave(&peers[chosen], action == 0);
            } else if (action == 3) {
                wire.loss_percent = round % 7 ? wire.loss_percent : 100;
            } else if (action < 60 && peers[chosen].stream) {
                peers[chosen].deaf = action < 20;
                tare_task_wake(&peers[chosen].task);
            }
            tare_loop_poll(loop, TARE_MILLISECONDS(100));
        }
        for (size_t i = 0; i < COUNT(peers); i++) {
            if (peers[i].input == TARE_END) {
                assert_int_equal(peers[i].received, peers[i ^ 1].sent);
                assert_true(closed_early[i ^ 1] || peers[i].received == peers[i ^ 1].to_send);
                whole++;
            }
        }
        stop();
    }
    assert_true(whole > 200);
}

TEST(datagrams_wait_in_order_up_to_the_limit) {
    start((tare_lwip_config){.datagrams = 3});
    static uint8_t large[1473];
    tare_task idle;
    tare_task_init(&idle, tare_loop_scheduler(loop), NULL);
    tare_address address = address_of("127.0.0.1", 9);
    tare_endpoint *endpoint, *second;
    assert_ok(tare_endpoint_open(loop, &address, NULL, &endpoint));
    assert_status(tare_endpoint_open(loop, &address, NULL, &second), TARE_ERROR_ADDRESS_IN_USE);
    tare_datagram datagram = {.data = {large, sizeof large}, .peer = address};
    assert_status(tare_endpoint_send(endpoint, &datagram), TARE_ERROR_LIMIT);
    const size_t sizes[] = {1472, 0, 5, 6};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        datagram.data.size = sizes[i];
        assert_ok(tare_endpoint_send(endpoint, &datagram));
    }
    run_for(TARE_SECONDS(1));
    assert_int_equal(tare_lwip_input_usage(loop)->refusals, 1);
    endpoint->owner = &idle;
    for (size_t i = 0; i < 2; i++) {
        assert_ok(tare_endpoint_receive(endpoint, tare_span_of(large, sizeof large), &datagram));
        assert_int_equal(datagram.data.size, sizes[i]);
    }
    tare_endpoint_close(endpoint);
    stop();
}

TEST(bad_addresses_and_settings_are_named) {
    start((tare_lwip_config){0});
    tare_listener *second;
    tare_address foreign = address_of("192.0.2.1", 80);
    assert_status(tare_listen(loop, &foreign, NULL, &second), TARE_ERROR_ADDRESS_FOREIGN);
    assert_status(tare_listen(loop, &(tare_address){0}, NULL, &second), TARE_ERROR_ADDRESS);
    assert_ok(tare_connect(loop, &foreign, &peers[0].task, &peers[0].stream));
    RUN_UNTIL(peers[0].input != TARE_AGAIN);
    assert_status(peers[0].input, TARE_ERROR_UNREACHABLE);
    int64_t date;
    assert_status(tare_loop_wall_clock(loop, &date), TARE_ERROR_CLOCK);
    assert_status(tare_random_fill(tare_loop_random(loop), &date, 8), TARE_ERROR_ENTROPY);
    stop();
    tare_memory memory = TARE_MEMORY(bytes);
    assert_status(tare_lwip_start(&(tare_lwip_config){0}, &memory, &loop), TARE_ERROR_ARGUMENT);
    assert_status(wire_start((tare_lwip_config){.buffer_size = 255}, &memory, &loop),
                  TARE_ERROR_ARGUMENT);
    assert_status(wire_start((tare_lwip_config){.sockets = 13}, &memory, &loop), TARE_ERROR_MEMORY);
    assert_in_range(memory.needed, sizeof bytes + 1, TARE_LWIP_SIZE(13, 0, 0));
}

static tare_time stopped_clock(void *user) {
    (void)user;
    return 0;
}

static void no_wait(tare_time longest, void *user) {
    (void)longest;
    (void)user;
}

TEST(a_passive_port_does_not_connect) {
    tare_memory memory = TARE_MEMORY(bytes);
    tare_address address = address_of("127.0.0.1", 7);
    tare_lwip_config config = {.now = stopped_clock, .wait = no_wait};
    assert_ok(tare_lwip_start_passive(&config, &memory, &loop));
    assert_status(tare_connect(loop, &address, NULL, &peers[0].stream), TARE_ERROR_UNSUPPORTED);
}

TEST(the_any_address_of_ipv6_takes_both_families) {
    start((tare_lwip_config){0});
    tare_listener_close(listener);
    tare_address any = address_of("::", 7);
    assert_ok(tare_listen(loop, &any, NULL, &listener));
    for (size_t pair = 0; pair < 2; pair++) {
        tare_stream_info info;
        listener->address = address_of(pair ? "::1" : "127.0.0.1", 7);
        tare_stream_describe(join(pair)[1].stream, &info);
        assert_true(tare_address_equal(&info.local, &listener->address));
    }
    stop();
}

static void note_radio(bool awake, void *changes) {
    *(int *)changes = *(int *)changes * 10 + (awake ? 1 : 2);
}

TEST(the_radio_hears_of_the_first_hold_and_the_last_release) {
    int changes = 0;
    start((tare_lwip_config){.keep_awake = note_radio, .user = &changes});
    tare_loop_hold_awake(loop);
    tare_loop_hold_awake(loop);
    tare_loop_release_awake(loop);
    assert_int_equal(changes, 1);
    tare_loop_release_awake(loop);
    assert_int_equal(changes, 12);
    stop();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_window_opens_only_as_input_is_consumed),
        cmocka_unit_test(the_end_does_not_overtake_data_that_a_small_window_splits),
        cmocka_unit_test(a_transfer_waits_for_no_timer),
        cmocka_unit_test(unread_input_leaves_a_pbuf_for_acknowledgements),
        cmocka_unit_test(a_reset_is_noticed_after_a_shut_window),
        cmocka_unit_test(deaf_peers_cannot_keep_all_of_lwips_memory),
        cmocka_unit_test(a_vanished_peer_is_a_timeout),
        cmocka_unit_test(waiting_peers_are_bounded_and_let_go),
        cmocka_unit_test(a_newcomer_takes_the_slot_of_one_that_lingers),
        cmocka_unit_test(seeded_faults_lose_no_byte_and_no_block),
        cmocka_unit_test(datagrams_wait_in_order_up_to_the_limit),
        cmocka_unit_test(bad_addresses_and_settings_are_named),
        cmocka_unit_test(a_passive_port_does_not_connect),
        cmocka_unit_test(the_any_address_of_ipv6_takes_both_families),
        cmocka_unit_test(the_radio_hears_of_the_first_hold_and_the_last_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
