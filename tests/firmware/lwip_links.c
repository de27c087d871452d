/* The lwIP port's raw Ethernet and its tunnel interface. Each test ends with every pool full. */
#include "testing.h"

#include "wire.h"
#include <lwip/netif.h>
#include <tare/lwip_ethernet.h>
#include <tare/lwip_tunnel.h>

static tare_loop *loop;
static tare_task owner;
static uint8_t buffer[TARE_ETHERNET_FRAME_LIMIT], sent[TARE_ETHERNET_FRAME_LIMIT];
static size_t sent_size, wakes;

static void count_wake(tare_task *task) {
    (void)task;
    wakes++;
}

static void start(void) {
    static uint8_t bytes[TARE_LWIP_SIZE(0, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    assert_ok(wire_start((tare_lwip_config){0}, &memory, &loop));
    tare_task_init(&owner, tare_loop_scheduler(loop), count_wake);
    wakes = 0;
}

/* Also leaves the owner a budget. */
static void turn(void) {
    tare_loop_poll(loop, 0);
    owner.scheduler->budget = SIZE_MAX;
}

static err_t keep_frame(struct netif *interface, struct pbuf *frame) {
    (void)interface;
    sent_size = pbuf_copy_partial(frame, sent, sizeof sent, 0);
    return ERR_OK;
}

static void offer(tare_ethernet *link, const char *hex) {
    tare_slice bytes = test_hex(hex);
    struct pbuf *frame = pbuf_alloc(PBUF_RAW, (u16_t)bytes.size, PBUF_POOL);
    pbuf_take(frame, bytes.data, frame->tot_len);
    tare_lwip_ethernet_offer(link, frame);
    pbuf_free(frame);
}

TEST(a_link_hears_its_type_and_sends_padded_frames) {
    struct netif card = {.hwaddr = {2, 0, 0, 0, 0, 1}, .hwaddr_len = 6};
    tare_span room = tare_span_of(buffer, sizeof buffer);
    tare_ethernet_frame frame;
    tare_ethernet *link;
    start();
    assert_status(tare_lwip_ethernet_open(loop, &card, 0x88b8, &link), TARE_ERROR_FOREIGN);
    card.linkoutput = keep_frame;
    assert_ok(tare_lwip_ethernet_open(loop, &card, 0x88b8, &link));
    link->owner = &owner;
    offer(link, "020000000007"
                "020000000002"
                "88b8"
                "01");
    offer(link, "020000000001"
                "020000000002"
                "0800"
                "02");
    offer(link, "020000000001"
                "020000000002"
                "81");
    offer(link, "010ccd010001"
                "020000000002"
                "8100800588b8"
                "6869");
    turn();
    assert_int_equal(wakes, 1);
    assert_ok(tare_ethernet_receive(link, room, &frame));
    assert_true(frame.tagged && frame.priority == 4 && frame.vlan == 5);
    assert_text(frame.data, "hi");
    assert_ok(tare_ethernet_send(link, &frame));
    assert_int_equal(sent_size, 60);
    assert_slice(tare_slice_of(sent, 22), test_hex("010ccd010001"
                                                   "020000000001"
                                                   "8100800588b8"
                                                   "68690000"));
    assert_status(tare_ethernet_receive(link, room, &frame), TARE_AGAIN);
    for (int i = 0; i < 6; i++) {
        offer(link, "020000000001"
                    "020000000002"
                    "88b8"
                    "03");
    }
    assert_int_equal(tare_lwip_input_usage(loop)->refusals, 2);
    assert_status(tare_ethernet_receive(link, tare_span_of(buffer, 14), &frame), TARE_ERROR_SPACE);
    tare_ethernet_close(link);
    turn();
    wire_finish(loop);
}

TEST(a_datagram_goes_out_through_a_tunnel_and_its_reply_comes_in) {
    static struct netif interface;
    tare_network own = {{{10, 7, 0, 2}, 0, 0, TARE_IPV4}, 24};
    tare_datagram datagram = {TARE_TEXT("ping"), .peer = {{10, 7, 0, 1}, 0, 7, TARE_IPV4}}, packet;
    tare_endpoint *inside, *udp;
    start();
    assert_ok(tare_lwip_tunnel_open(loop, &interface, &own, 1420, &inside));
    inside->owner = &owner;
    own.address.port = 7;
    assert_ok(tare_endpoint_open(loop, &own.address, &owner, &udp));
    assert_ok(tare_endpoint_send(udp, &datagram));
    turn();
    assert_int_equal(wakes, 1);
    assert_ok(tare_endpoint_receive(inside, tare_span_of(sent, sizeof sent), &packet));
    assert_slice(tare_slice_after(tare_slice_first(packet.data, 26), 12),
                 test_hex("0a0700020a07000100070007000c"));
    /* Swapping the addresses leaves both checksums right. */
    sent[15] = 1;
    sent[19] = 2;
    assert_ok(tare_endpoint_send(inside, &packet));
    assert_ok(tare_endpoint_receive(udp, tare_span_of(buffer, sizeof buffer), &datagram));
    assert_text(datagram.data, "ping");
    for (int i = 0; i < 12; i++) {
        assert_ok(tare_endpoint_send(udp, &datagram));
    }
    assert_status(tare_endpoint_send(udp, &datagram), TARE_ERROR_EXHAUSTED);
    tare_endpoint_close(udp);
    tare_endpoint_close(inside);
    turn();
    wire_finish(loop);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_link_hears_its_type_and_sends_padded_frames),
        cmocka_unit_test(a_datagram_goes_out_through_a_tunnel_and_its_reply_comes_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
