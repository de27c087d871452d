#include "packet.h"

#include <string.h>
#include <tare/reader.h>

enum { TYPE_IPV4 = 0x0800, TYPE_IPV6 = 0x86dd, NEXT_TCP = 6, NEXT_UDP = 17, NEXT_FRAGMENT = 44 };

/* The numbers of tcpdump.org's list of link types. */
enum {
    LINK_NULL = 0,
    LINK_ETHERNET = 1,
    LINK_OLD_RAW = 12,
    LINK_OPENBSD_RAW = 14,
    LINK_RAW = 101,
    LINK_LOOP = 108,
    LINK_COOKED = 113,
    LINK_IPV4 = 228,
    LINK_IPV6 = 229,
    LINK_COOKED_2 = 276
};

/* Checksums are not verified: a sender's own capture has them before the hardware fills them in. */
static packet_kind read_transport(tare_reader input, uint8_t protocol, packet *found) {
    found->source.port = (uint16_t)tare_read_be(&input, 2);
    found->destination.port = (uint16_t)tare_read_be(&input, 2);
    if (protocol == NEXT_UDP) {
        size_t size = tare_read_be(&input, 2);
        tare_read_bytes(&input, 2);
        found->data = tare_slice_first(input.rest, size - 8);
        return input.status == TARE_OK && size >= 8 ? PACKET_UDP : PACKET_OTHER;
    }
    found->sequence = tare_read_be(&input, 4);
    found->acknowledged = tare_read_be(&input, 4);
    size_t header = (size_t)(tare_read_u8(&input) >> 4) * 4;
    found->flags = tare_read_u8(&input);
    tare_read_bytes(&input, header - 14);
    found->data = input.rest;
    return protocol == NEXT_TCP && input.status == TARE_OK && header >= 20 ? PACKET_TCP
                                                                           : PACKET_OTHER;
}

static void read_addresses(tare_reader *input, uint8_t family, packet *found) {
    size_t size = family == TARE_IPV4 ? 4 : 16;
    tare_slice both = tare_read_bytes(input, 2 * size);
    if (both.size) {
        memcpy(found->source.bytes, both.data, size);
        memcpy(found->destination.bytes, both.data + size, size);
    }
    found->source.family = found->destination.family = family;
}

/* A length of zero is what segmentation offload leaves. */
static packet_kind read_ipv4(tare_reader input, packet *found) {
    size_t header = (size_t)(tare_read_u8(&input) & 15) * 4;
    tare_read_u8(&input);
    size_t total = tare_read_be(&input, 2);
    bool is_fragment = tare_read_be(&input, 4) & 0x3fff;
    uint8_t protocol = (uint8_t)(tare_read_be(&input, 4) >> 16);
    read_addresses(&input, TARE_IPV4, found);
    tare_read_bytes(&input, header - 20);
    if (input.status != TARE_OK || (total && total < header)) {
        return PACKET_OTHER;
    }
    input.rest = tare_slice_first(input.rest, total ? total - header : SIZE_MAX);
    return is_fragment ? PACKET_FRAGMENT : read_transport(input, protocol, found);
}

static packet_kind read_ipv6(tare_reader input, packet *found) {
    enum { HOP_BY_HOP = 0, ROUTING = 43, AUTHENTICATION = 51, DESTINATION_OPTIONS = 60 };
    tare_read_bytes(&input, 4);
    size_t size = tare_read_be(&input, 2);
    uint8_t next = (uint8_t)(tare_read_be(&input, 2) >> 8);
    read_addresses(&input, TARE_IPV6, found);
    input.rest = tare_slice_first(input.rest, size ? size : SIZE_MAX);
    while (input.status == TARE_OK &&
           (next == HOP_BY_HOP || next == ROUTING || next == NEXT_FRAGMENT ||
            next == AUTHENTICATION || next == DESTINATION_OPTIONS)) {
        uint8_t header = next;
        next = tare_read_u8(&input);
        size_t length = tare_read_u8(&input);
        if (tare_read_be(&input, 2) & 0xfff9 && header == NEXT_FRAGMENT) {
            return PACKET_FRAGMENT;
        }
        tare_read_bytes(&input, 4 + length * (header == AUTHENTICATION ? 4 : 8));
    }
    return read_transport(input, next, found);
}

static packet_kind read_ip(tare_reader input, packet *found) {
    int version = input.rest.size ? input.rest.data[0] >> 4 : 0;
    if (version == 4) {
        return read_ipv4(input, found);
    }
    return version == 6 ? read_ipv6(input, found) : PACKET_OTHER;
}

static packet_kind read_typed(tare_reader input, uint32_t type, packet *found) {
    while (type == 0x8100 || type == 0x88a8 || type == 0x9100) {
        found->is_tagged = true;
        found->vlan = tare_read_be(&input, 2) & 0xfff;
        type = tare_read_be(&input, 2);
    }
    if (type == TYPE_IPV4 || type == TYPE_IPV6) {
        return read_ip(input, found);
    }
    found->ethernet_type = (uint16_t)type;
    found->data = input.rest;
    return type && input.status == TARE_OK ? PACKET_ETHERNET : PACKET_OTHER;
}

static packet_kind read_link(tare_reader input, uint16_t link, packet *found) {
    uint32_t type;
    switch (link) {
    case LINK_ETHERNET:
        found->destination_mac = tare_read_bytes(&input, 6);
        found->source_mac = tare_read_bytes(&input, 6);
        type = tare_read_be(&input, 2);
        return read_typed(input, type, found);
    case LINK_COOKED:
        tare_read_bytes(&input, 6);
        found->source_mac = tare_slice_first(tare_read_bytes(&input, 8), 6);
        type = tare_read_be(&input, 2);
        return read_typed(input, type, found);
    case LINK_COOKED_2:
        type = tare_read_be(&input, 2);
        tare_read_bytes(&input, 10);
        found->source_mac = tare_slice_first(tare_read_bytes(&input, 8), 6);
        return read_typed(input, type, found);
    case LINK_NULL:
    case LINK_LOOP:
        tare_read_bytes(&input, 4); /* The family, whose number and byte order vary by system. */
        return read_ip(input, found);
    case LINK_OLD_RAW:
    case LINK_OPENBSD_RAW:
    case LINK_RAW:
    case LINK_IPV4:
    case LINK_IPV6:
        return read_ip(input, found);
    default:
        return PACKET_UNKNOWN_LINK;
    }
}

packet packet_of(const captured *frame) {
    packet found = {.when = frame->when};
    found.kind = read_link(tare_reader_of(frame->bytes), frame->link, &found);
    return found;
}
