/* Tunnels on the hosts of a simulated network. Host i is 10.7.0.(i + 1) inside, and the test stands
 * in for its applications. What it sends on the wire is recorded, and may be held back. */
#ifndef WIREGUARD_RIG_H
#define WIREGUARD_RIG_H

#include <string.h>
#include <tare/key_exchange.h>
#include <tare/sim.h>
#include <tare/wireguard.h>

enum { HOSTS = 3, WIRE_PORT = 51820, MESSAGE_TYPES = 5 };

typedef struct recorded {
    size_t size;
    uint8_t bytes[1500];
} recorded;

typedef struct station {
    tare_endpoint wire, inside, *real;
    tare_wireguard *tunnel;
    tare_wireguard_config config;
    tare_wireguard_peer peers[HOSTS];
    uint8_t secret[32], public_key[32];
    tare_network networks[2];
    recorded outgoing, delivered, last[MESSAGE_TYPES];
    unsigned deliveries, sent[MESSAGE_TYPES], keepalives;
    bool mute;
    uint8_t bytes[TARE_WIREGUARD_SIZE(HOSTS, 0, 0, 0)];
} station;

static struct {
    tare_sim *sim;
    station of[HOSTS];
    uint8_t bytes[TARE_SIM_SIZE(HOSTS + 1, 64, 0)];
} rig;

static inline void record(recorded *place, tare_slice data) {
    place->size = data.size;
    memcpy(place->bytes, data.data, data.size);
}

static inline tare_status wire_receive(tare_endpoint *wire, tare_span buffer,
                                       tare_datagram *datagram) {
    return tare_endpoint_receive(TARE_CONTAINER(wire, station, wire)->real, buffer, datagram);
}

static inline tare_status wire_send(tare_endpoint *wire, const tare_datagram *datagram) {
    station *self = TARE_CONTAINER(wire, station, wire);
    size_t type = datagram->data.data[0];
    self->keepalives += datagram->data.size == 32;
    self->sent[type]++;
    record(&self->last[type], datagram->data);
    return self->mute ? TARE_OK : tare_endpoint_send(self->real, datagram);
}

static inline void wire_close(tare_endpoint *wire) {
    tare_endpoint_close(TARE_CONTAINER(wire, station, wire)->real);
}

static inline tare_status inside_receive(tare_endpoint *inside, tare_span buffer,
                                         tare_datagram *datagram) {
    recorded *packet = &TARE_CONTAINER(inside, station, inside)->outgoing;
    tare_writer copy = tare_writer_of(buffer.data, buffer.size);
    if (!packet->size) {
        return TARE_AGAIN;
    }
    tare_write_bytes(&copy, tare_slice_of(packet->bytes, packet->size));
    *datagram = (tare_datagram){.data = tare_written(&copy)};
    packet->size = 0;
    return copy.status;
}

static inline tare_status inside_send(tare_endpoint *inside, const tare_datagram *datagram) {
    station *self = TARE_CONTAINER(inside, station, inside);
    self->deliveries++;
    record(&self->delivered, datagram->data);
    return TARE_OK;
}

static inline void inside_close(tare_endpoint *inside) {
    (void)inside;
}

/* Everyone is everyone's peer, but only host 0 has a known address. */
static inline bool rig_prepare(uint64_t seed) {
    tare_memory memory = TARE_MEMORY(rig.bytes);
    bool good = true;
    memset(rig.of, 0, sizeof rig.of);
    for (int i = 0; i < HOSTS; i++) {
        station *self = &rig.of[i];
        memset(self->secret, 0x11 * (i + 1), 32);
        good &= tare_x25519_public_key(self->public_key, self->secret) == TARE_OK;
        self->networks[0] = (tare_network){{{10, 7, 0, (uint8_t)(i + 1)}, 0, 0, TARE_IPV4}, 32};
        self->networks[1] = (tare_network){{{0xfd, 7, (uint8_t)i}, 0, 0, TARE_IPV6}, 24};
        self->config = (tare_wireguard_config){self->secret, self->peers, .epoch = 1};
    }
    for (size_t i = 0; i < (size_t)HOSTS * HOSTS; i++) {
        station *self = &rig.of[i / HOSTS], *other = &rig.of[i % HOSTS];
        if (self != other) {
            tare_wireguard_peer *peer = &self->peers[self->config.peer_count++];
            *peer = (tare_wireguard_peer){.allowed = other->networks,
                                          .allowed_count = 2,
                                          .host = tare_text(other == rig.of ? "10.0.0.1" : ""),
                                          .port = WIRE_PORT};
            memcpy(peer->public_key, other->public_key, 32);
        }
    }
    return good &&
           tare_sim_start(&(tare_sim_config){seed, HOSTS + 1, 64, 0}, &memory, &rig.sim) == TARE_OK;
}

static inline tare_status rig_move(uint32_t host, uint16_t port) {
    station *self = &rig.of[host];
    tare_address address = tare_sim_address(host, port);
    if (self->real) {
        tare_endpoint_close(self->real);
    }
    return tare_endpoint_open(tare_sim_loop(rig.sim, host), &address, self->wire.owner,
                              &self->real);
}

/* Also after a power cut. */
static inline tare_status rig_start(uint32_t host) {
    static const tare_endpoint_operations wire = {wire_receive, wire_send, wire_close, NULL, NULL};
    static const tare_endpoint_operations inside = {inside_receive, inside_send, inside_close, NULL,
                                                    NULL};
    station *self = &rig.of[host];
    tare_memory memory = TARE_MEMORY(self->bytes);
    self->wire.operations = &wire;
    self->inside.operations = &inside;
    self->real = NULL;
    tare_status status = tare_wireguard_start(tare_sim_loop(rig.sim, host), &self->config,
                                              &self->wire, &self->inside, &memory, &self->tunnel);
    return status == TARE_OK ? rig_move(host, WIRE_PORT) : status;
}

/* Leaves an IPv4 packet for `host`'s tunnel, which the caller may still change. */
static inline uint8_t *rig_offer(uint32_t host, uint32_t to, size_t size) {
    recorded *packet = &rig.of[host].outgoing;
    const uint8_t header[] = {0x45,
                              0,
                              (uint8_t)(size >> 8),
                              (uint8_t)size,
                              [9] = 6,
                              [12] = 10,
                              7,
                              0,
                              (uint8_t)(host + 1),
                              10,
                              7,
                              0,
                              (uint8_t)(to + 1)};
    packet->size = size;
    memset(packet->bytes, 0xa5, size);
    memcpy(packet->bytes, header, sizeof header);
    tare_task_wake(rig.of[host].inside.owner);
    return packet->bytes;
}

/* From a host with no tunnel, whose replies wait at `stranger`. */
static inline bool rig_inject(tare_endpoint *stranger, uint32_t to, tare_slice message) {
    tare_datagram datagram = {.data = message, .peer = rig.of[to].real->address};
    return tare_endpoint_send(stranger, &datagram) == TARE_OK;
}

#endif
