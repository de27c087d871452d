#include "testing.h"

#include "dtls_rig.h"

static world place;
static party server, client, other;
static tare_address there;
static int version;
static const tare_tls_suite *const suites[] = {&tare_tls_chacha20_poly1305, NULL};
static const tare_key_exchange *const groups[] = {&tare_x25519_exchange, &tare_p256_exchange, NULL};
static const tare_tls_algorithms classic = {suites, groups, &tare_sha256};

static void run(unsigned milliseconds) {
    tare_sim_run(place.sim, TARE_MILLISECONDS(milliseconds));
}

static const tare_dtls_counters *count(party *self) {
    return tare_dtls_count(self->dtls);
}

static tare_status state_of(party *self) {
    tare_dtls_info info;
    return tare_dtls_describe(self->dtls, &there, &info);
}

static void begin(uint64_t seed, tare_dtls_config config) {
    world_start(&place, seed, 2048);
    pair_prepare(&place);
    there = tare_sim_address(0, 5684);
    config.identity = &pair.identity;
    party_start(&server, &place, 5684, config);
    tare_dtls_use_key_lookup(server.dtls, rig_key);
    if (version == 12) {
        party_force_1_2(&server);
    }
    tare_sim_network(place.sim)->latency = TARE_MILLISECONDS(10);
}

static void dial(party *self, uint16_t port, const char *key, tare_dtls_config config) {
    party_start(self, &place, port, config);
    if (version == 12) {
        party_force_1_2(self);
    }
    assert_ok(key ? tare_dtls_use_key(self->dtls, TARE_TEXT("sensor"), tare_text(key))
                  : tare_dtls_use_trust(self->dtls, &pair.trust, false));
    assert_ok(tare_dtls_connect(self->dtls, &there, TARE_TEXT("device.test")));
}

static void dial_with_key(party *self, uint16_t port) {
    dial(self, port, "0123456789abcdef",
         (tare_dtls_config){.algorithms = &tare_tls_compact_algorithms});
}

static void assert_echo(party *self) {
    size_t before = self->received;
    assert_ok(party_say(self, TARE_TEXT("ping")));
    run(100);
    assert_int_equal(self->received, before + 1);
}

static void end(void) {
    party_stop(&client);
    party_stop(&server);
    for (uint32_t host = 0; host < 2; host++) {
        const tare_dtls_counters *counters = count(host ? &client : &server);
        assert_int_equal(counters->peers.used + counters->handshakes.used, 0);
        assert_int_equal(tare_sim_open_count(place.sim, host), 0);
        assert_false(tare_sim_awake(place.sim, host));
    }
    run(100000);
    world_end(&place);
}

/* From the party's address, behind its back. */
static void inject(party *from, const uint8_t *bytes, size_t size) {
    tare_address to = from == &server ? client.port->address : there;
    assert_ok(tare_endpoint_send(from->port, &(tare_datagram){.data = {bytes, size}, .peer = to}));
    run(11);
}

TEST(data_that_follows_the_last_flight_at_once_arrives_with_its_sender) {
    begin(1, (tare_dtls_config){.protocols = "coap"});
    assert_ok(tare_dtls_use_trust(server.dtls, &pair.trust, false));
    dial(&client, 1000, NULL,
         (tare_dtls_config){.identity = &pair.identity, .protocols = "x,coap"});
    while (state_of(&client) == TARE_AGAIN) {
        assert_status(party_say(&client, TARE_TEXT("early")), TARE_AGAIN);
        run(1);
    }
    assert_echo(&client);
    assert_string_equal(server.sender, "device");
    tare_dtls_info info;
    assert_ok(tare_dtls_describe(client.dtls, &there, &info));
    assert_text(info.protocol, "coap");
    assert_int_equal(info.tls.group, TARE_GROUP_X25519_MLKEM768);
    static const uint8_t large[1200];
    assert_int_equal(info.send_limit, sizeof large - TARE_DTLS_OVERHEAD);
    assert_status(party_say(&client, tare_slice_of(large, info.send_limit + 1U)), TARE_ERROR_SPACE);
    assert_ok(party_say(&client, tare_slice_of(large, info.send_limit)));
    assert_ok(party_say(&client, tare_text(NULL)));
    run(100);
    assert_int_equal(client.received, 3);
    assert_int_equal(count(&client)->retransmissions + count(&server)->retransmissions, 0);
    tare_dtls_disconnect(server.dtls, &client.port->address);
    run(100);
    assert_status(state_of(&client), TARE_END);
    assert_status(party_say(&client, TARE_TEXT("late")), TARE_ERROR_RESET);
    end();
}

TEST(both_ends_tell_a_key_from_a_certificate) {
    for (int keyed = 0; keyed < 2; keyed++) {
        begin(1, (tare_dtls_config){0});
        assert_ok(tare_dtls_use_trust(server.dtls, &pair.trust, false));
        dial(&client, 1000, keyed ? "0123456789abcdef" : NULL,
             (tare_dtls_config){.identity = &pair.identity});
        run(1000);
        tare_dtls_info ends[2];
        assert_ok(tare_dtls_describe(client.dtls, &there, &ends[0]));
        assert_ok(tare_dtls_describe(server.dtls, &client.port->address, &ends[1]));
        for (size_t i = 0; i < 2; i++) {
            assert_true(ends[i].tls.authenticated);
            assert_text(ends[i].tls.peer, keyed ? "sensor" : "device");
            assert_int_equal(ends[i].tls.pre_shared, keyed);
        }
        end();
    }
}

TEST(handshakes_and_key_updates_survive_a_bad_link) {
    uint32_t resent = 0;
    for (uint64_t seed = 1; seed <= test_rounds(24, 2000); seed++) {
        tare_dtls_config config = {.algorithms = seed % 3 ? &classic : NULL,
                                   .identity = &pair.identity,
                                   .send_size = seed % 2 ? 256 : 0,
                                   .handshake_timeout_ms = 3600000};
        begin(seed, config);
        tare_sim_faults *network = tare_sim_network(place.sim);
        network->loss = 200;
        network->duplicates = 100;
        network->jitter = TARE_MILLISECONDS(30);
        assert_ok(seed % 4 < 2 ? tare_dtls_use_trust(server.dtls, &pair.trust, false) : TARE_OK);
        dial(&client, 1000, seed % 5 ? NULL : "0123456789abcdef", config);
        run(3600000);
        assert_ok(state_of(&client));
        assert_int_equal(count(&client)->completed + count(&server)->completed, 2);
        assert_int_equal(count(&client)->handshakes.used + count(&server)->handshakes.used, 0);
        for (int round = 0; round < 5; round++) {
            assert_status(tare_dtls_update_keys(client.dtls, &there),
                          version == 12 ? TARE_ERROR_UNSUPPORTED : TARE_OK);
            run(1800000);
        }
        assert_int_equal(count(&client)->key_updates, version == 12 ? 0 : 10);
        assert_int_equal(count(&server)->key_updates, version == 12 ? 0 : 10);
        network->loss = 0;
        assert_echo(&client);
        resent += count(&server)->retransmissions;
        end();
    }
    assert_true(resent > 0);
}

static tare_status lose_all(party *self, tare_datagram *datagram) {
    (void)self;
    (void)datagram;
    return TARE_OK;
}

TEST(forged_replayed_and_cut_datagrams_change_nothing) {
    begin(2, (tare_dtls_config){0});
    dial_with_key(&client, 1000);
    run(25);
    uint8_t hello[1536], record[1536];
    size_t hello_size = client.last_size;
    memcpy(hello, client.last, hello_size);
    run(500);
    assert_echo(&client);
    assert_string_equal(server.sender, "sensor");
    inject(&client, client.last, client.last_size);
    inject(&client, hello, hello_size);
    assert_int_equal(count(&server)->cookies, 1);
    tare_slice alert = test_hex("15fefd000000000000006300020228");
    inject(&client, alert.data, alert.size);
    inject(&server, alert.data, alert.size);
    client.watch = lose_all;
    assert_ok(party_say(&client, TARE_TEXT("held back")));
    size_t size = client.last_size;
    memcpy(record, client.last, size);
    for (size_t i = 1; i <= size; i++) {
        inject(&client, record, i - (i == size));
        record[i - 1] ^= 1;
        inject(&client, record, size);
        record[i - 1] ^= 1;
    }
    assert_int_equal(server.received, 1);
    assert_true(count(&server)->dropped >= 2 * size);
    client.watch = NULL;
    for (int i = 0; i < 63; i++) {
        assert_echo(&client);
    }
    inject(&client, record, size);
    run(100);
    assert_int_equal(server.received, 65);
    assert_echo(&client);
    inject(&client, record, size);
    assert_int_equal(server.received, 66);
    assert_int_equal(count(&server)->completed, 1);
    end();
}

TEST(hellos_take_no_memory_without_the_address_s_own_cookie) {
    begin(3, (tare_dtls_config){0});
    dial_with_key(&client, 1000);
    party_start(&other, &place, 1001, (tare_dtls_config){0});
    run(5);
    client.watch = lose_all;
    run(20);
    for (int i = 0; i < 50; i++) {
        inject(&other, client.last, client.last_size);
    }
    /* The hello with a cookie is refused in DTLS 1.3, and gets another cookie in 1.2. */
    assert_int_equal(count(&server)->cookies + count(&server)->dropped, 51);
    assert_int_equal(count(&server)->cookies, version == 12 ? 51 : 1);
    run(60000);
    assert_status(state_of(&client), TARE_ERROR_TIMEOUT);
    inject(&client, client.last, client.last_size);
    assert_int_equal(count(&server)->handshakes.peak + count(&server)->peers.peak, 0);
    party_stop(&other);
    end();
}

TEST(a_stalled_handshake_and_the_quietest_peer_give_way) {
    begin(4, (tare_dtls_config){.peers = 1});
    dial_with_key(&other, 1001);
    run(25);
    other.watch = lose_all;
    dial_with_key(&client, 1000);
    run(4000);
    assert_status(state_of(&client), TARE_AGAIN);
    run(4000);
    assert_echo(&client);
    party_stop(&other);
    dial_with_key(&other, 1002);
    run(200);
    assert_echo(&other);
    assert_status(state_of(&client), TARE_END);
    assert_int_equal(count(&server)->evictions, 2);
    party_stop(&other);
    end();
}

TEST(a_client_that_restarts_gets_a_new_association) {
    begin(5, (tare_dtls_config){0});
    tare_dtls_info info;
    for (uint32_t serial = 1; serial <= 3; serial++) {
        dial_with_key(&client, 1000);
        run(200);
        assert_echo(&client);
        assert_ok(tare_dtls_describe(server.dtls, &client.port->address, &info));
        assert_int_equal(info.serial, serial);
        assert_int_equal(count(&server)->peers.used, 1);
        client.watch = lose_all;
        if (serial < 3) {
            party_stop(&client);
        }
    }
    end();
}

TEST(failures_name_their_cause) {
    begin(6, (tare_dtls_config){0});
    dial(&client, 1000, "0123456789abcdeF", (tare_dtls_config){0});
    assert_status(tare_dtls_connect(client.dtls, &there, TARE_TEXT("a")), TARE_ERROR_EXISTS);
    run(200);
    assert_status(state_of(&client), TARE_ERROR_TLS_FINISHED);
    party_stop(&client);
    dial(&client, 1000, NULL,
         (tare_dtls_config){.algorithms = &tare_tls_compact_algorithms, .message_limit = 256});
    run(200);
    assert_status(state_of(&client), TARE_ERROR_TLS_MESSAGE_LIMIT);
    party_stop(&client);
    assert_ok(tare_dtls_use_trust(server.dtls, &pair.trust, false));
    dial(&client, 1000, NULL, (tare_dtls_config){0});
    run(200);
    assert_status(state_of(&client), TARE_ERROR_TLS_REJECTED);
    assert_ok(tare_dtls_connect(client.dtls, &there, TARE_TEXT("other.test")));
    run(200);
    assert_status(state_of(&client), TARE_ERROR_CERTIFICATE_NAME);
    assert_int_equal(count(&server)->failed, 4);
    assert_int_equal(count(&server)->peers.used, 0);
    end();
}

static tare_status starve(party *self, tare_datagram *datagram) {
    (void)datagram;
    tare_task_wake(self->tap.owner);
    return self->sent % 2 ? TARE_END : TARE_AGAIN;
}

TEST(a_full_endpoint_below_only_delays_a_flight) {
    tare_dtls_config config = {.algorithms = &classic, .send_size = 256};
    begin(7, config);
    dial(&client, 1000, NULL, config);
    server.watch = starve;
    client.watch = starve;
    run(200);
    assert_int_equal(count(&client)->completed, 1);
    end();
}

TEST(keys_change_by_themselves_and_sequence_numbers_widen) {
    begin(8, (tare_dtls_config){0});
    dial_with_key(&client, 1000);
    run(200);
    while (client.dtls->peers->write.epoch == DTLS_DATA_EPOCH) {
        client.dtls->peers->write.next += 30000;
        assert_echo(&client);
    }
    assert_int_equal(client.received, 140);
    assert_echo(&client);
    end();
}

TEST(overlapping_fragments_make_one_message) {
    uint8_t bytes[12], seen[1];
    tare_writer message = tare_writer_of(bytes, sizeof bytes);
    tare_dtls_assembly assembly = {seen, 0};
    tare_dtls_fragment pieces[] = {{TARE_TEXT("XX"), 7, 0, 0, 1},
                                   {TARE_TEXT("fgh"), 8, 5, 0, 1},
                                   {TARE_TEXT("abcd"), 8, 0, 0, 1},
                                   {TARE_TEXT("bcd"), 8, 1, 0, 1},
                                   {TARE_TEXT("def"), 8, 3, 0, 1}};
    for (size_t i = 0; i < COUNT(pieces); i++) {
        assert_status(tare_dtls_assemble(&assembly, &message, &pieces[i]),
                      i < 4 ? TARE_AGAIN : TARE_OK);
    }
    assert_slice(tare_written(&message), TARE_TEXT("\1\0\0\10abcdefgh"));
}

TEST(a_client_that_could_have_had_1_3_refuses_1_2) {
    begin(9, (tare_dtls_config){0});
    tare_dtls_server_use_1_2(server.dtls);
    dial_with_key(&client, 1000);
    run(200);
    assert_status(state_of(&client), TARE_ERROR_TLS_DOWNGRADE);
    end();
}

TEST(an_association_of_1_2_ends_before_its_keys_wear_out) {
    begin(10, (tare_dtls_config){0});
    dial_with_key(&client, 1000);
    run(200);
    client.dtls->peers->write.next = (1U << 23) - 1;
    assert_echo(&client);
    assert_status(party_say(&client, TARE_TEXT("more")), TARE_ERROR_RESET);
    run(100);
    assert_int_equal(count(&server)->peers.used, 0);
    end();
}

/* It waits among the held fragments, since it might be for DTLS 1.2. */
TEST(a_message_in_the_clear_does_not_pass_for_a_sealed_one) {
    begin(11, (tare_dtls_config){0});
    dial_with_key(&client, 1000);
    tare_dtls_client_use_1_2(client.dtls);
    server.watch = lose_all;
    run(50);
    tare_slice extensions = test_hex("16fefd0000000000000063000e0800000200020000000000020001");
    inject(&server, extensions.data, extensions.size);
    assert_int_equal(client.dtls->peers->workspace->held_count, 1);
    server.watch = NULL;
    run(1200);
    assert_echo(&client);
    end();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(data_that_follows_the_last_flight_at_once_arrives_with_its_sender),
        cmocka_unit_test(a_message_in_the_clear_does_not_pass_for_a_sealed_one),
        cmocka_unit_test(failures_name_their_cause),

        cmocka_unit_test(keys_change_by_themselves_and_sequence_numbers_widen),
        cmocka_unit_test(overlapping_fragments_make_one_message),
    };
    const struct CMUnitTest both[] = {
        cmocka_unit_test(both_ends_tell_a_key_from_a_certificate),
        cmocka_unit_test(handshakes_and_key_updates_survive_a_bad_link),
        cmocka_unit_test(forged_replayed_and_cut_datagrams_change_nothing),
        cmocka_unit_test(hellos_take_no_memory_without_the_address_s_own_cookie),
        cmocka_unit_test(a_stalled_handshake_and_the_quietest_peer_give_way),
        cmocka_unit_test(a_client_that_restarts_gets_a_new_association),
        cmocka_unit_test(a_full_endpoint_below_only_delays_a_flight),
    };
    const struct CMUnitTest legacy[] = {
        cmocka_unit_test(a_client_that_could_have_had_1_3_refuses_1_2),
        cmocka_unit_test(an_association_of_1_2_ends_before_its_keys_wear_out),
    };
    int failures =
        cmocka_run_group_tests(tests, NULL, NULL) + cmocka_run_group_tests(both, NULL, NULL);
    version = 12;
    return failures + cmocka_run_group_tests(both, NULL, NULL) +
           cmocka_run_group_tests(legacy, NULL, NULL);
}
