/* Tunnels in virtual time. tests/interop/test_wireguard.py has the independent peer. */
#include "testing.h"

#include "secure/wireguard/wireguard_tunnel.h"
#include "wireguard_rig.h"
#include <tare/hash.h>

#define HUB (&rig.of[0])
#define DEVICE (&rig.of[1])
#define COUNTS(station) tare_wireguard_count((station)->tunnel)

static tare_task idle;
static tare_endpoint *stranger;

static void rest(tare_task *task) {
    (void)task;
}

static void pass(double seconds) {
    tare_sim_run(rig.sim, (tare_time)(seconds * 1e6));
}

static void start_all(void) {
    tare_address address = tare_sim_address(HOSTS, 9);
    for (uint32_t i = 0; i < HOSTS; i++) {
        assert_ok(rig_start(i));
    }
    tare_task_init(&idle, tare_loop_scheduler(tare_sim_loop(rig.sim, HOSTS)), rest);
    assert_ok(tare_endpoint_open(tare_sim_loop(rig.sim, HOSTS), &address, &idle, &stranger));
}

static bool arrives(uint32_t from, uint32_t to) {
    unsigned before = rig.of[to].deliveries;
    rig_offer(from, to, 100);
    pass(0.1);
    return rig.of[to].deliveries == before + 1;
}

static void connect_device(void) {
    assert_true(rig_prepare(1));
    start_all();
    assert_true(arrives(1, 0));
    assert_true(arrives(0, 1));
}

static void inject(uint32_t to, const recorded *message) {
    assert_true(rig_inject(stranger, to, tare_slice_of(message->bytes, message->size)));
    pass(0.01);
}

static unsigned messages_of(const station *self) {
    return self->sent[1] + self->sent[2] + self->sent[3] + self->sent[4];
}

TEST(packets_of_every_size_arrive_whole_and_padded) {
    connect_device();
    for (size_t size = 20; size <= TARE_WIREGUARD_MTU; size += size < 60 || size > 1400 ? 1 : 67) {
        recorded sent;
        record(&sent, tare_slice_of(rig_offer(1, 0, size), size));
        pass(0.001);
        assert_slice(tare_slice_of(HUB->delivered.bytes, HUB->delivered.size),
                     tare_slice_of(sent.bytes, size));
        assert_int_equal(DEVICE->last[WG_DATA].size,
                         32 + (size > 1408 ? 1420 : (size + 15) / 16 * 16));
    }
    rig_offer(1, 0, TARE_WIREGUARD_MTU + 1);
    pass(0.1);
    assert_int_equal(COUNTS(DEVICE)->unroutable, 1);
    assert_int_equal(tare_wireguard_peer_at(HUB->tunnel, 0)->received,
                     tare_wireguard_peer_at(DEVICE->tunnel, 0)->sent);
    assert_null(tare_wireguard_peer_at(HUB->tunnel, 2));
}

TEST(an_idle_tunnel_sends_one_keepalive_and_then_nothing) {
    connect_device();
    pass(9.7);
    assert_int_equal(DEVICE->keepalives, 0);
    pass(0.3);
    assert_int_equal(DEVICE->keepalives, 1);
    unsigned before = messages_of(HUB) + messages_of(DEVICE);
    pass(1000);
    assert_int_equal(messages_of(HUB) + messages_of(DEVICE), before);
    static const wg_session none;
    assert_memory_equal(&HUB->tunnel->peers[0].current, &none, sizeof none);
    assert_true(arrives(0, 1));
}

TEST(only_the_initiator_rekeys_after_two_minutes_and_nothing_is_lost) {
    connect_device();
    for (unsigned second = 1; second < 700; second++) {
        assert_true(arrives(0, 1) && arrives(1, 0));
        pass(0.8);
        if (second % 121 == 115) {
            assert_int_equal(DEVICE->sent[WG_INITIATION], 1 + second / 121);
        }
    }
    assert_int_equal(DEVICE->sent[WG_INITIATION], 6);
    assert_int_equal(HUB->sent[WG_INITIATION], 0);
}

TEST(an_initiator_that_only_receives_rekeys_before_the_keys_expire) {
    connect_device();
    pass(164);
    assert_true(arrives(0, 1));
    assert_int_equal(DEVICE->sent[WG_INITIATION], 1);
    pass(1);
    assert_true(arrives(0, 1));
    assert_int_equal(DEVICE->sent[WG_INITIATION], 2);
}

TEST(a_spent_counter_brings_a_new_session) {
    connect_device();
    pass(6);
    HUB->tunnel->peers[0].current.next = WG_REKEY_AFTER_MESSAGES;
    assert_true(arrives(0, 1));
    assert_int_equal(HUB->sent[WG_INITIATION], 1);
    pass(6);
    HUB->tunnel->peers[0].current.next = WG_REJECT_AFTER_MESSAGES;
    assert_true(arrives(0, 1));
    assert_int_equal(tare_load_le64(HUB->last[WG_DATA].bytes + 8), 0);
}

TEST(a_message_under_an_expired_key_is_dropped) {
    connect_device();
    DEVICE->mute = true;
    assert_false(arrives(1, 0));
    recorded late = DEVICE->last[WG_DATA];
    pass(180);
    inject(0, &late);
    assert_int_equal(HUB->deliveries, 1);
}

TEST(attempts_repeat_every_five_seconds_and_end_after_ninety) {
    assert_true(rig_prepare(2));
    start_all();
    DEVICE->mute = true;
    assert_false(arrives(1, 0));
    pass(4.8);
    assert_int_equal(DEVICE->sent[WG_INITIATION], 1);
    pass(0.5);
    assert_int_equal(DEVICE->sent[WG_INITIATION], 2);
    pass(1000);
    assert_int_equal(DEVICE->sent[WG_INITIATION], 18);
    assert_int_equal(COUNTS(DEVICE)->lost, 1);
    DEVICE->mute = false;
    assert_true(arrives(1, 0));
}

TEST(fifteen_seconds_of_silence_bring_a_handshake_with_a_restarted_peer) {
    connect_device();
    tare_sim_cut_power(rig.sim, 0);
    assert_ok(rig_start(0));
    assert_false(arrives(1, 0));
    pass(14.8);
    assert_int_equal(DEVICE->sent[WG_INITIATION], 1);
    pass(0.2);
    assert_true(arrives(1, 0));
}

TEST(a_persistent_keepalive_calls_first_and_never_gives_up) {
    assert_true(rig_prepare(3));
    DEVICE->peers[0].keep_alive_s = 25;
    start_all();
    pass(110);
    assert_int_equal(DEVICE->keepalives, 5);
    DEVICE->mute = true;
    pass(2000);
    DEVICE->mute = false;
    pass(31);
    assert_true(arrives(0, 1));
}

TEST(the_newest_packets_wait_for_the_handshake) {
    assert_true(rig_prepare(4));
    start_all();
    tare_sim_network(rig.sim)->latency = TARE_MILLISECONDS(100);
    for (size_t size = 21; size <= 25; size++) {
        rig_offer(1, 0, size);
        pass(0.01);
    }
    pass(1);
    assert_int_equal(HUB->deliveries, 2);
    assert_int_equal(HUB->delivered.size, 25);
    assert_int_equal(COUNTS(DEVICE)->lost, 3);
}

TEST(both_sides_may_start_at_once) {
    assert_true(rig_prepare(5));
    HUB->peers[0].host = TARE_TEXT("10.0.0.2");
    start_all();
    tare_sim_network(rig.sim)->latency = TARE_MILLISECONDS(10);
    rig_offer(0, 1, 50);
    assert_true(arrives(1, 0));
    assert_int_equal(DEVICE->deliveries, 1);
    assert_true(arrives(0, 1) && arrives(1, 0));
}

TEST(a_restart_without_a_clock_needs_a_greater_epoch) {
    connect_device();
    tare_sim_cut_power(rig.sim, 1);
    assert_ok(rig_start(1));
    assert_false(arrives(1, 0));
    assert_int_equal(COUNTS(HUB)->replayed, 1);
    tare_sim_cut_power(rig.sim, 1);
    DEVICE->config.epoch++;
    assert_ok(rig_start(1));
    assert_true(arrives(1, 0));
}

TEST(with_no_epoch_the_date_is_needed_and_may_step_back) {
    assert_true(rig_prepare(6));
    DEVICE->config.epoch = 0;
    start_all();
    assert_false(arrives(1, 0));
    assert_int_equal(messages_of(DEVICE), 0);
    tare_sim_network(rig.sim)->wall_clock = 1800000000000000;
    pass(6);
    assert_int_equal(HUB->deliveries, 1);
    tare_sim_network(rig.sim)->wall_clock -= 86400000000;
    pass(300);
    assert_true(arrives(1, 0));
}

TEST(a_peer_is_followed_to_a_new_port_but_a_replay_moves_nothing) {
    connect_device();
    assert_ok(rig_move(1, 4000));
    assert_false(arrives(0, 1));
    assert_true(arrives(1, 0) && arrives(0, 1));
    unsigned before = messages_of(HUB);
    inject(0, &DEVICE->last[WG_DATA]);
    inject(0, &DEVICE->last[WG_INITIATION]);
    inject(1, &HUB->last[WG_RESPONSE]);
    assert_int_equal(COUNTS(HUB)->replayed, 2);
    assert_int_equal(COUNTS(DEVICE)->unauthenticated, 1);
    assert_int_equal(messages_of(HUB), before);
    assert_int_equal(tare_wireguard_peer_at(HUB->tunnel, 0)->address.port, 4000);
    assert_true(arrives(1, 0) && arrives(0, 1));
}

TEST(the_replay_window_matches_a_model) {
    enum { TOTAL = 4000 };
    static uint8_t messages[TOTAL][64];
    static bool seen[TOTAL];
    uint64_t seed = 7;
    connect_device();
    DEVICE->mute = true;
    for (size_t i = 0; i < TOTAL; i++) {
        rig_offer(1, 0, 20);
        pass(0.0001);
        memcpy(messages[i], DEVICE->last[WG_DATA].bytes, 64);
    }
    for (size_t round = 0, newest = 0; round < 6000; round++) {
        size_t ahead = newest + (round == 3000 ? 1500 : 2),
               back = test_random(&seed) % 3 ? (size_t)(test_random(&seed) % 1100) : 0;
        size_t i = tare_min(ahead > back ? ahead - back : 0, TOTAL - 1);
        unsigned before = HUB->deliveries;
        assert_true(rig_inject(stranger, 0, tare_slice_of(messages[i], 64)));
        pass(0.0001);
        bool taken = HUB->deliveries != before;
        assert_true(seen[i] || i + 1024 <= newest ? !taken : taken || i + 992 < newest);
        seen[i] |= taken;
        newest = i > newest ? i : newest;
    }
}

TEST(no_changed_or_cut_message_gets_a_reply_or_changes_a_peer) {
    connect_device();
    pass(20);
    DEVICE->mute = true;
    assert_false(arrives(1, 0));
    pass(16);
    wg_peer before = HUB->tunnel->peers[0];
    unsigned replies = messages_of(HUB), tries = 0;
    for (size_t type = WG_INITIATION; type <= WG_DATA; type += 3) {
        /* The second MAC counts only under load. */
        for (size_t i = 0; i < DEVICE->last[type].size - (type == WG_DATA ? 0 : 16);
             i++, tries += 2) {
            recorded changed = DEVICE->last[type];
            changed.bytes[i] ^= 0x10;
            inject(0, &changed);
            changed = DEVICE->last[type];
            changed.size = i;
            inject(0, &changed);
        }
    }
    assert_int_equal(COUNTS(HUB)->unauthenticated, tries);
    assert_int_equal(messages_of(HUB), replies);
    assert_memory_equal(&before, &HUB->tunnel->peers[0], sizeof before);
}

TEST(a_stranger_or_a_wrong_preshared_key_gets_no_session) {
    assert_true(rig_prepare(8));
    DEVICE->secret[5] ^= 1;
    rig.of[2].peers[0].preshared_key[0] = 1;
    start_all();
    assert_false(arrives(1, 0));
    assert_int_equal(messages_of(HUB), 0);
    assert_false(arrives(2, 0) || arrives(0, 2));
    assert_int_equal(COUNTS(HUB)->handshakes + HUB->sent[WG_DATA], 0);
    HUB->peers[1].preshared_key[0] = 1;
    pass(6);
    assert_true(arrives(2, 0));
}

TEST(addresses_are_bound_to_keys) {
    static const tare_network all = {{{10}, 0, 0, TARE_IPV4}, 8};
    assert_true(rig_prepare(9));
    HUB->peers[1].allowed = &all;
    HUB->peers[1].allowed_count = 1;
    start_all();
    assert_true(arrives(1, 0) && arrives(2, 0) && arrives(0, 1) && arrives(0, 2));
    rig_offer(2, 0, 40)[15] = 2;
    rig_offer(1, 0, 40)[15] = 9;
    rig_offer(0, 0, 40)[16] = 11;
    pass(0.1);
    assert_int_equal(COUNTS(HUB)->denied, 2);
    assert_int_equal(COUNTS(HUB)->unroutable, 1);
    const uint8_t ipv6[] = {0x60, [5] = 4, 6, [8] = 0xfd, 7, 1, [24] = 0xfd, 7, 0};
    memcpy(rig_offer(1, 0, 44), ipv6, sizeof ipv6);
    pass(0.1);
    assert_int_equal(HUB->delivered.size, 44);
}

TEST(the_tunnels_own_messages_do_not_enter_it) {
    assert_true(rig_prepare(10));
    HUB->networks[0].bits = 8;
    start_all();
    assert_true(arrives(1, 0));
    uint8_t *packet = rig_offer(1, 0, 60);
    packet[9] = 17;
    packet[17] = 0;
    tare_store_be16(packet + 22, WIRE_PORT);
    pass(0.1);
    assert_int_equal(COUNTS(DEVICE)->unroutable, 1);
}

static void sign_for_hub(recorded *message, size_t at, tare_slice key) {
    tare_hash hash;
    assert_ok(tare_blake2s_start_keyed(&hash, &tare_blake2s_128, key));
    tare_hash_add(&hash, tare_slice_of(message->bytes, at));
    assert_ok(tare_hash_finish(&hash, message->bytes + at));
}

/* A turn of the loop takes a microsecond, and each brings two initiations. */
static void flood(const recorded *message, size_t turns) {
    while (turns--) {
        for (size_t i = 0; i < 2; i++) {
            assert_true(rig_inject(stranger, 0, tare_slice_of(message->bytes, message->size)));
        }
        tare_sim_run(rig.sim, 1);
        uint8_t bytes[64];
        tare_datagram reply;
        idle.scheduler->budget = SIZE_MAX;
        while (tare_endpoint_receive(stranger, tare_span_of(bytes, sizeof bytes), &reply) ==
               TARE_OK) {
            assert_int_equal(bytes[0], WG_COOKIE);
        }
    }
}

TEST(a_flood_meets_cookies_and_stops_neither_traffic_nor_a_peer) {
    connect_device();
    recorded forged = DEVICE->last[WG_INITIATION];
    forged.bytes[10] ^= 1;
    sign_for_hub(&forged, 116, tare_slice_of(HUB->tunnel->mac_key, 32));
    flood(&forged, 50);
    rig_offer(2, 0, 77);
    for (unsigned round = 0; round < 60; round++) {
        unsigned before = HUB->deliveries;
        rig_offer(1, 0, 50);
        flood(&forged, 8);
        assert_true(HUB->deliveries > before);
        pass(0.1);
    }
    assert_true(COUNTS(HUB)->cookies > 900);
    assert_true(COUNTS(HUB)->unauthenticated < 25);
    assert_int_equal(rig.of[2].sent[WG_INITIATION], 2);
    assert_int_equal(tare_wireguard_peer_at(HUB->tunnel, 1)->received, 77);
}

TEST(a_name_is_looked_up_again_after_the_attempts_fail) {
    static uint8_t bytes[TARE_RESOLVER_SIZE(0, 0)];
    char hosts[] = "10.0.0.9 hub.example\n";
    tare_memory memory = TARE_MEMORY(bytes);
    assert_true(rig_prepare(11));
    assert_ok(tare_resolver_start(&(tare_resolver_config){.hosts = tare_text(hosts)}, &memory,
                                  &DEVICE->config.resolver));
    DEVICE->peers[0].host = TARE_TEXT("hub.example");
    DEVICE->peers[0].keep_alive_s = 25;
    DEVICE->peers[1].host = TARE_TEXT("nobody.example");
    DEVICE->peers[1].keep_alive_s = 25;
    start_all();
    pass(50);
    assert_false(arrives(0, 1));
    hosts[7] = '1';
    pass(75);
    assert_true(arrives(0, 1));
}

TEST(traffic_survives_a_bad_network) {
    for (uint64_t seed = 0; seed < test_rounds(4, 300); seed++) {
        assert_true(rig_prepare(seed));
        start_all();
        *tare_sim_network(rig.sim) =
            (tare_sim_faults){.jitter = 90000, .loss = 200, .duplicates = 200};
        for (uint32_t second = 0; second < 600; second++) {
            rig_offer(1 + second % 2, 0, 60);
            rig_offer(0, 1 + second % 2, 60);
            pass(1);
        }
        assert_in_range(HUB->deliveries, 400, 540);
        *tare_sim_network(rig.sim) = (tare_sim_faults){0};
        pass(20);
        assert_true(arrives(1, 0) && arrives(0, 1));
    }
}

TEST(bad_configurations_are_refused_and_stopping_wipes) {
    connect_device();
    tare_wireguard_stop(DEVICE->tunnel);
    assert_int_equal(tare_sim_open_count(rig.sim, 1), 0);
    for (size_t i = 0; i < sizeof DEVICE->bytes; i++) {
        assert_int_equal(DEVICE->bytes[i], 0);
    }
    pass(100);
    DEVICE->config.waiting = 4;
    assert_status(rig_start(1), TARE_ERROR_MEMORY);
    DEVICE->peers[1] = DEVICE->peers[0];
    assert_status(rig_start(1), TARE_ERROR_EXISTS);
    memset(DEVICE->secret, 0, 32);
    assert_status(rig_start(1), TARE_ERROR_PRIVATE_KEY);
    DEVICE->config.mtu = 100;
    assert_status(rig_start(1), TARE_ERROR_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packets_of_every_size_arrive_whole_and_padded),
        cmocka_unit_test(an_idle_tunnel_sends_one_keepalive_and_then_nothing),
        cmocka_unit_test(only_the_initiator_rekeys_after_two_minutes_and_nothing_is_lost),
        cmocka_unit_test(an_initiator_that_only_receives_rekeys_before_the_keys_expire),
        cmocka_unit_test(a_spent_counter_brings_a_new_session),
        cmocka_unit_test(a_message_under_an_expired_key_is_dropped),
        cmocka_unit_test(attempts_repeat_every_five_seconds_and_end_after_ninety),
        cmocka_unit_test(fifteen_seconds_of_silence_bring_a_handshake_with_a_restarted_peer),
        cmocka_unit_test(a_persistent_keepalive_calls_first_and_never_gives_up),
        cmocka_unit_test(the_newest_packets_wait_for_the_handshake),
        cmocka_unit_test(both_sides_may_start_at_once),
        cmocka_unit_test(a_restart_without_a_clock_needs_a_greater_epoch),
        cmocka_unit_test(with_no_epoch_the_date_is_needed_and_may_step_back),
        cmocka_unit_test(a_peer_is_followed_to_a_new_port_but_a_replay_moves_nothing),
        cmocka_unit_test(the_replay_window_matches_a_model),
        cmocka_unit_test(no_changed_or_cut_message_gets_a_reply_or_changes_a_peer),
        cmocka_unit_test(a_stranger_or_a_wrong_preshared_key_gets_no_session),
        cmocka_unit_test(addresses_are_bound_to_keys),
        cmocka_unit_test(the_tunnels_own_messages_do_not_enter_it),
        cmocka_unit_test(a_flood_meets_cookies_and_stops_neither_traffic_nor_a_peer),
        cmocka_unit_test(a_name_is_looked_up_again_after_the_attempts_fail),
        cmocka_unit_test(traffic_survives_a_bad_network),
        cmocka_unit_test(bad_configurations_are_refused_and_stopping_wipes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
