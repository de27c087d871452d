/* Takes a captured packet apart, down to its TCP, UDP or Ethernet payload. */
#ifndef APP_PACKET_H
#define APP_PACKET_H

#include "capture.h"

#include <tare/address.h>

typedef enum packet_kind {
    PACKET_OTHER,
    PACKET_UNKNOWN_LINK,
    PACKET_FRAGMENT,
    PACKET_ETHERNET,
    PACKET_UDP,
    PACKET_TCP
} packet_kind;

enum { SEGMENT_FIN = 0x01, SEGMENT_SYN = 2, SEGMENT_RESET = 4, SEGMENT_ACK = 16 };

typedef struct packet {
    stamp when;
    packet_kind kind;
    tare_slice source_mac, destination_mac; /* Empty where the link has none. */
    uint16_t ethernet_type, vlan;
    bool is_tagged;
    tare_address source, destination;
    uint32_t sequence, acknowledged;
    uint8_t flags;
    tare_slice data;
} packet;

packet packet_of(const captured *frame);

#endif
