/* For the ports of raw Ethernet. */
#ifndef TARE_NET_ETHERNET_FRAME_H
#define TARE_NET_ETHERNET_FRAME_H

#include <tare/ethernet.h>

#define TARE_ETHERNET_TAG 0x8100
#define TARE_ETHERNET_SHORTEST 60

static inline size_t tare_ethernet_size(const tare_ethernet_frame *frame) {
    size_t size = (frame->tagged ? 18 : 14) + frame->data.size;
    return size < TARE_ETHERNET_SHORTEST ? TARE_ETHERNET_SHORTEST : size;
}

static inline void tare_ethernet_set_tag(tare_ethernet_frame *frame, uint16_t tag) {
    frame->tagged = true;
    frame->priority = (uint8_t)(tag >> 13);
    frame->vlan = tag & 0xfff;
}

bool tare_ethernet_hears(const tare_ethernet *link, const tare_ethernet_frame *frame);

#endif
