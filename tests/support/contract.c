#include "contract.h"

#include "testing.h"

#define CLIENTS 6
/* Longer than any service's timeouts. */
#define ETERNITY TARE_SECONDS(3600)

static const contract *subject;
static world place;
static tare_layer *layer;
static sim_client clients[CLIENTS];

static void begin(uint64_t seed, uint32_t window, bool scarce) {
    world_start(&place, seed, window);
    layer = subject->start(&place, scarce);
}

static sim_client *dial(size_t index, tare_slice bytes) {
    client_open(&clients[index], &place, CONTRACT_PORT, layer);
    client_queue(&clients[index], bytes);
    clients[index].finishes = subject->sole_peer && bytes.size == subject->request.size;
    return &clients[index];
}

static void expect_reply(sim_client *client) {
    size_t size = client->received.size;
    size = subject->normalise ? subject->normalise(client->text, size) : size;
    assert_slice(tare_slice_of(client->text, size), subject->reply);
    assert_status(client->outcome, TARE_END);
    client_close(client, false);
}

static void expect_rest(void) {
    tare_sim_run(place.sim, ETERNITY);
    assert_true(subject->at_rest());
    assert_false(tare_sim_awake(place.sim, 0));
}

static void end(void) {
    expect_rest();
    subject->stop();
    assert_int_equal(tare_sim_open_count(place.sim, 0), 0);
    world_end(&place);
}

static size_t stride(void) {
    return subject->stride ? subject->stride : 1;
}

TEST(input_is_coalesced_or_split_at_any_byte) {
    begin(1, 16384, false);
    for (size_t split = 0; split < subject->request.size; split += stride()) {
        sim_client *client = dial(0, tare_slice_first(subject->request, split));
        tare_sim_run(place.sim, TARE_MILLISECONDS(100));
        client_queue(client, tare_slice_after(subject->request, split));
        client->finishes = subject->sole_peer;
        tare_sim_run(place.sim, TARE_MILLISECONDS(100));
        expect_reply(client);
        expect_rest();
    }
    end();
}

TEST(input_comes_a_byte_at_a_time) {
    begin(2, 0, false);
    *tare_sim_network(place.sim) = (tare_sim_faults){.segment = 1, .latency = 10};
    dial(0, subject->request);
    tare_sim_run(place.sim, TARE_SECONDS(5));
    expect_reply(&clients[0]);
    end();
}

TEST(output_is_starved) {
    begin(3, TARE_PORT_PIECE, false);
    sim_client *client = dial(0, subject->request);
    for (size_t limit = 0; limit < sizeof client->text && client->outcome == TARE_AGAIN; limit++) {
        client_read_up_to(client, limit);
        tare_sim_run(place.sim, TARE_MILLISECONDS(1));
    }
    expect_reply(client);
    end();
}

TEST(clients_share_the_smallest_pools_on_a_bad_network) {
    for (uint64_t seed = 0; seed < test_rounds(40, 2000); seed += stride()) {
        begin(seed, TARE_PORT_PIECE + (uint32_t)seed % 7 * 100, true);
        *tare_sim_network(place.sim) = (tare_sim_faults){
            .jitter = 200, .segment = 40 + (uint32_t)seed % 300, .stalls = 20, .stall = 5000};
        for (size_t i = 0; i < CLIENTS; i++) {
            dial(i, subject->request);
        }
        tare_sim_run(place.sim, TARE_SECONDS(60));
        for (size_t i = 0; i < CLIENTS; i++) {
            if (subject->sole_peer && clients[i].outcome == TARE_ERROR_RESET) {
                assert_int_equal(clients[i].received.size, 0);
                client_close(&clients[i], true);
                dial(i, subject->request);
                tare_sim_run(place.sim, TARE_SECONDS(60));
            }
            expect_reply(&clients[i]);
        }
        end();
    }
}

/* By an abort, a close, or a loss of power; then someone else is served. */
static void vanish(sim_client *client, size_t way) {
    tare_sim_run(place.sim, TARE_MILLISECONDS(10));
    if (way == 2 && !layer) {
        tare_sim_cut_power(place.sim, 1);
    } else {
        client_close(client, way == 0);
    }
    expect_rest();
}

static void end_with_a_whole_conversation(void) {
    dial(0, subject->request);
    tare_sim_run(place.sim, TARE_SECONDS(1));
    expect_reply(&clients[0]);
    end();
}

TEST(the_peer_goes_at_any_byte_of_its_input) {
    begin(4, 0, true);
    for (size_t sent = 0; sent <= subject->request.size; sent += stride()) {
        for (size_t way = 0; way < 3; way++) {
            vanish(dial(0, tare_slice_first(subject->request, sent)), way);
        }
    }
    end_with_a_whole_conversation();
}

TEST(the_peer_goes_at_any_byte_of_the_output) {
    begin(5, TARE_PORT_PIECE, true);
    for (size_t read = 0; read <= subject->reply.size; read += stride()) {
        client_read_up_to(dial(0, subject->request), read);
        vanish(&clients[0], read / stride() % 3);
    }
    end_with_a_whole_conversation();
}

TEST(the_service_stops_at_any_byte) {
    for (size_t sent = 0; sent <= subject->request.size; sent += 5 * stride()) {
        begin(6, TARE_PORT_PIECE, true);
        for (size_t i = 0; i < 3; i++) {
            client_read_up_to(dial(i, tare_slice_first(subject->request, sent)), sent);
        }
        tare_sim_run(place.sim, TARE_MILLISECONDS(10));
        subject->stop();
        assert_true(subject->at_rest());
        assert_int_equal(tare_sim_open_count(place.sim, 0), 0);
        tare_sim_run(place.sim, ETERNITY);
        world_end(&place);
    }
}

int contract_run(const contract *chosen) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(input_is_coalesced_or_split_at_any_byte),
        cmocka_unit_test(input_comes_a_byte_at_a_time),
        cmocka_unit_test(output_is_starved),
        cmocka_unit_test(clients_share_the_smallest_pools_on_a_bad_network),
        cmocka_unit_test(the_peer_goes_at_any_byte_of_its_input),
        cmocka_unit_test(the_peer_goes_at_any_byte_of_the_output),
        cmocka_unit_test(the_service_stops_at_any_byte),
    };
    subject = chosen;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
