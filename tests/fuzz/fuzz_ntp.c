/* Any bytes as a request, as a reply, and as the records of key establishment. */
#include "one_peer.h"

#include "../../src/management/ntp/nts_wire.h"

static tare_status without_tls(tare_layer *layer, tare_stream *below, tare_slice host,
                               tare_stream **above) {
    (void)layer, (void)host;
    *above = below;
    return TARE_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t bytes[TARE_SIM_SIZE(0, 4, 300) + TARE_NTS_SERVER_SIZE(0) + TARE_NTP_SERVER_SIZE +
                         TARE_NTP_CLIENT_SIZE];
    static tare_layer layer = {.wrap = without_tls};
    uint8_t packet[300];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_sim *sim;
    require(!tare_sim_start(&(tare_sim_config){size, 0, 4, 300}, &memory, &sim));
    *tare_sim_network(sim) =
        (tare_sim_faults){.segment = (uint32_t)size % 64, .wall_clock = 1800000000000000};
    tare_loop *loop = tare_sim_loop(sim, 0), *far = tare_sim_loop(sim, 1);
    tare_address own = tare_sim_address(0, 123), other = tare_sim_address(1, 123);
    tare_slice input = tare_slice_first(tare_slice_of(data, size), sizeof packet);
    tare_datagram datagram = {input, .peer = own};
    tare_ntp_server_config config = {.stratum = 1};
    tare_ntp_server *server;
    tare_ntp_client *client;
    tare_endpoint *peer;
    tare_task idle;
    one_peer caller = {0};
    tare_task_init(&idle, tare_loop_scheduler(far), tare_task_cancel);
    require(!tare_nts_server_start(loop, &(tare_nts_server_config){.secure = &layer}, &own, &memory,
                                   &config.nts));
    require(!tare_ntp_server_start(loop, &config, &own, &memory, &server));
    require(!tare_endpoint_open(far, &other, &idle, &peer));
    require(!tare_endpoint_send(peer, &datagram));
    one_peer_send(&caller, sim, 123, tare_slice_of(data, size));
    require(tare_nts_server_count(config.nts)->connections.used == 0);
    require(tare_endpoint_receive(peer, tare_span_of(packet, sizeof packet), &datagram) ||
            datagram.data.size <= size);
    tare_ntp_server_stop(server);

    tare_ntp_client_config source = {TARE_TEXT("10.0.0.2"), .timeout_ms = 60000};
    require(!tare_ntp_client_start(loop, &source, &memory, &client));
    for (tare_slice rest = tare_slice_first(tare_slice_of(data, size), 480); rest.size >= 48;
         rest = tare_slice_after(rest, 48)) {
        tare_sim_run(sim, TARE_SECONDS(40));
        if (tare_endpoint_receive(peer, tare_span_of(packet + 48, 48), &datagram) == TARE_OK) {
            memcpy(packet, rest.data, 48);
            memcpy(packet + NTP_ORIGIN, packet + 48 + NTP_SENT, 8);
            datagram.data = tare_slice_of(packet, 48);
            require(!tare_endpoint_send(peer, &datagram));
        }
    }
    tare_sim_run(sim, TARE_SECONDS(1));
    int64_t now;
    require(!tare_loop_wall_clock(loop, &now) && now > 1570000000000000);
    return 0;
}
