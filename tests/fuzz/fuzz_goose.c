/* Records, each of a length byte and a payload, go to a subscriber, whose points a publisher sends
 * on. What parses is written and parsed again, and all that the publisher sends must parse. */
#include "one_peer.h"

#include "substation_site.h"
#include <tare/sim_ethernet.h>

static void check_codec(tare_slice payload) {
    uint8_t bytes[TARE_ETHERNET_PAYLOAD_LIMIT];
    tare_writer writer = tare_writer_of(bytes, sizeof bytes);
    tare_goose_message first, second;
    if (tare_goose_parse(payload, &first) == TARE_OK) {
        tare_goose_write(&writer, &first);
        require(tare_goose_parse(tare_written(&writer), &second) == TARE_OK &&
                first.state == second.state && first.sequence == second.sequence &&
                first.time == second.time && first.simulated == second.simulated &&
                tare_slice_equal(first.control_block, second.control_block) &&
                tare_slice_equal(first.data, second.data));
    }
}

static void check_published(tare_ethernet *link, size_t most) {
    uint8_t bytes[TARE_ETHERNET_FRAME_LIMIT];
    tare_ethernet_frame frame;
    tare_goose_message message;
    while (tare_ethernet_receive(link, tare_span_of(bytes, sizeof bytes), &frame) == TARE_OK) {
        require(frame.data.size <= most && tare_goose_parse(frame.data, &message) == TARE_OK &&
                message.count == 5);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const tare_goose_input inputs[] = {
        {TAP, 1, 2, 3}, {BREAKER, 4, 0, 0}, {POWER, 5, 2, 0}, {NOTE, 6, 0, 0}};
    static const tare_goose_subscription wanted = {"A", inputs, .count = 4};
    static const tare_mms_attribute members[] = {{TAP, TARE_MMS_POSITION, 0},
                                                 {TAP, TARE_MMS_TIME, 0},
                                                 {POWER, TARE_MMS_VALUE, TARE_TYPE_I16},
                                                 {POWER, TARE_MMS_QUALITY, TARE_TYPE_I16},
                                                 {NOTE, TARE_MMS_VALUE, 0}};
    static uint8_t bytes[ONE_PEER_SIZE + SUBSTATION_SIZE + TARE_GOOSE_PUBLISHER_SIZE +
                         TARE_GOOSE_SUBSCRIBER_SIZE(1)];
    static tare_sim_ethernet in, out, peer;
    tare_memory memory = TARE_MEMORY(bytes);
    tare_sim *sim = one_peer_world(&memory, size);
    tare_loop *loop = tare_sim_loop(sim, 0);
    tare_sim_segment segment = {0};
    tare_points *points = substation_points(loop, &memory);
    tare_goose_publisher_config config = {points, members, 5, "B", .data_set = "S"};
    tare_goose_publisher *publisher;
    tare_goose_subscriber *subscriber;
    tare_sim_ethernet_open(&in, &segment, loop, TARE_GOOSE_ETHERTYPE);
    tare_sim_ethernet_open(&out, &segment, loop, TARE_GOOSE_ETHERTYPE);
    tare_sim_ethernet_open(&peer, &segment, tare_sim_loop(sim, 1), TARE_GOOSE_ETHERTYPE);
    require(!tare_goose_publisher_start(loop, &config, &out.link, &memory, &publisher));
    require(!tare_goose_subscriber_start(loop, &(tare_goose_subscriber_config){points, &wanted, 1},
                                         &in.link, &memory, &subscriber));
    size_t most = tare_goose_payload_size(&config, tare_points_definition(points, 0));
    for (tare_slice input = tare_slice_of(data, size); input.size;) {
        tare_ethernet_frame frame = {
            .destination = {1},
            .data = tare_slice_first(tare_slice_after(input, 1), input.data[0])};
        check_codec(frame.data);
        require(tare_ethernet_send(&peer.link, &frame) == TARE_OK);
        tare_sim_run(sim, TARE_MILLISECONDS(5));
        check_published(&peer.link, most);
        input = tare_slice_after(input, 1 + frame.data.size);
    }
    tare_goose_subscriber_stop(subscriber);
    tare_goose_publisher_stop(publisher);
    return 0;
}
