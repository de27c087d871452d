/* A device named "tank" at 02:00:00:00:00:03, with room for one delayed answer, and a tool. */
#ifndef DCP_SITE_H
#define DCP_SITE_H

#include <stdlib.h>
#include <string.h>
#include <tare/profinet.h>
#include <tare/sim.h>
#include <tare/sim_ethernet.h>

#define TO_DEVICE "\2\0\0\0\0\3"
#define TO_ALL "\x01\x0e\xcf\0\0\0"

static tare_sim *sim;
static tare_dcp_device *device;
static tare_sim_ethernet station, tool;
static tare_ethernet_frame heard;

static void site_start(bool (*set)(const tare_dcp_event *event, void *user)) {
    static uint8_t bytes[TARE_SIM_SIZE(3, 1, 0) + TARE_DCP_SIZE(1)];
    static tare_sim_segment segment;
    tare_memory memory = TARE_MEMORY(bytes);
    tare_dcp_config config = {TARE_TEXT("tank"), .vendor = 0x1234, .device = 7,
                              .model = "Tare1",  .set = set,       .delayed = 1};
    segment = (tare_sim_segment){0};
    if (tare_sim_start(&(tare_sim_config){.hosts = 3, .connections = 1}, &memory, &sim)) {
        abort();
    }
    tare_sim_ethernet_open(&tool, &segment, tare_sim_loop(sim, 0), TARE_PROFINET_ETHERTYPE);
    tare_sim_ethernet_open(&station, &segment, tare_sim_loop(sim, 2), TARE_PROFINET_ETHERTYPE);
    if (tare_dcp_start(tare_sim_loop(sim, 2), &config, &station.link, &memory, &device)) {
        abort();
    }
}

static void site_send(const char *destination, uint16_t vlan, tare_slice data) {
    tare_ethernet_frame frame = {.tagged = vlan, .vlan = vlan, .data = data};
    memcpy(frame.destination, destination, 6);
    if (tare_ethernet_send(&tool.link, &frame)) {
        abort();
    }
}

/* The data of the next frame to the tool, or nothing. The whole frame is in `heard`. */
static tare_slice site_await(uint32_t milliseconds) {
    static uint8_t bytes[TARE_ETHERNET_FRAME_LIMIT];
    tare_sim_run(sim, TARE_MILLISECONDS(milliseconds));
    return tare_ethernet_receive(&tool.link, tare_span_of(bytes, sizeof bytes), &heard) == TARE_OK
               ? heard.data
               : TARE_TEXT("");
}

#endif
