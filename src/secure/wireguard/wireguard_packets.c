/* Transport data messages (5.4.6), and routing by key (2). */
#include "wireguard_tunnel.h"

#include <tare/reader.h>

/* The cipher's work on a packet, in bytes of the work budget beyond what the endpoints count. */
#define PACKET_COST 512
#define UDP 17

typedef struct ip_packet {
    tare_address source, destination; /* The second has its port, if the packet is UDP. */
    size_t size;
} ip_packet;

static void read_address(tare_reader *reader, uint8_t family, tare_address *address) {
    tare_slice bytes = tare_read_bytes(reader, family == TARE_IPV4 ? 4 : 16);
    *address = (tare_address){.family = family};
    if (bytes.size) {
        memcpy(address->bytes, bytes.data, bytes.size);
    }
}

static bool read_packet(tare_slice bytes, ip_packet *packet) {
    tare_reader reader = tare_reader_of(bytes);
    uint32_t first = tare_read_be(&reader, 4), second = tare_read_be(&reader, 4);
    uint8_t family = (uint8_t)(first >> 28);
    bool is_ipv4 = family == TARE_IPV4;
    uint32_t protocol = (is_ipv4 ? tare_read_be(&reader, 4) >> 16 : second >> 8) & 0xff;
    packet->size = is_ipv4 ? first & 0xffff : 40 + (second >> 16);
    read_address(&reader, family, &packet->source);
    read_address(&reader, family, &packet->destination);
    bool good = reader.status == TARE_OK && (is_ipv4 || family == TARE_IPV6) &&
                packet->size >= 20 && packet->size <= bytes.size;
    packet->destination.port = protocol == UDP ? (uint16_t)tare_read_be(&reader, 4) : 0;
    return good;
}

static wg_peer *route(tare_wireguard *self, const tare_address *address) {
    wg_peer *found = NULL;
    uint8_t longest = 0;
    for (size_t i = 0; i < self->config.peer_count; i++) {
        const tare_wireguard_peer *peer = &self->config.peers[i];
        for (size_t n = 0; n < peer->allowed_count; n++) {
            if (peer->allowed[n].bits >= longest && tare_network_has(&peer->allowed[n], address)) {
                found = &self->peers[i];
                longest = peer->allowed[n].bits;
            }
        }
    }
    return found;
}

/* Seals or opens `size` bytes of the buffer in place. */
static tare_status crypt_message(tare_wireguard *self, const uint8_t *key, size_t size, bool seal) {
    uint8_t nonce[12] = {0}, *text = self->buffer + WG_HEADER_SIZE;
    tare_slice none = {0}, input = tare_slice_of(text, size);
    tare_aead aead;
    memcpy(nonce + 4, self->buffer + 8, 8);
    tare_task_spend(&self->mover, PACKET_COST);
    tare_status status =
        tare_aead_init(&aead, &tare_chacha20_poly1305, tare_slice_of(key, TARE_NOISE_SIZE));
    if (status == TARE_OK) {
        status = seal ? tare_aead_seal(&aead, nonce, none, input, text, text + size)
                      : tare_aead_open(&aead, nonce, none, input, text, text + size);
    }
    tare_aead_discard(&aead);
    return status;
}

static bool is_as_old(const tare_wireguard *self, const wg_session *session, tare_time age) {
    return wg_now(self) + (WG_REJECT_AFTER_TIME - age) >= session->expiry;
}

bool tare_wireguard_can_send(const tare_wireguard *self, const wg_peer *peer) {
    return wg_now(self) < peer->current.expiry && peer->current.next < WG_REJECT_AFTER_MESSAGES;
}

void tare_wireguard_transmit(tare_wireguard *self, wg_peer *peer, tare_slice message) {
    tare_datagram datagram = {message, peer->state.address, peer->local, 0};
    tare_status status = tare_endpoint_send(self->wire, &datagram);
    if (status != TARE_OK && status != TARE_AGAIN && datagram.local.family) {
        /* The host may have lost that address. */
        peer->local = datagram.local = (tare_address){0};
        status = tare_endpoint_send(self->wire, &datagram);
    }
    self->counters.lost += status != TARE_OK;
}

/* The packet is in the buffer, after the header. */
static void send_packet(tare_wireguard *self, wg_peer *peer, size_t size) {
    wg_session *session = &peer->current;
    size_t padded = tare_min((size + 15) / 16 * 16, self->config.mtu);
    memset(self->buffer + WG_HEADER_SIZE + size, 0, padded - size);
    tare_store_le32(self->buffer, WG_DATA);
    tare_store_le32(self->buffer + 4, session->peer_index);
    tare_store_le64(self->buffer + 8, session->next++);
    if (crypt_message(self, session->sending, padded, true) == TARE_OK) {
        tare_wireguard_transmit(
            self, peer, tare_slice_of(self->buffer, WG_HEADER_SIZE + padded + TARE_NOISE_TAG));
    }
    peer->state.sent += size;
    tare_wireguard_sent(self, peer, size != 0);
    if (session->next >= WG_REKEY_AFTER_MESSAGES ||
        (session->initiator && is_as_old(self, session, WG_REKEY_AFTER_TIME))) {
        tare_wireguard_want_session(self, peer);
    }
}

void tare_wireguard_send_keepalive(tare_wireguard *self, wg_peer *peer) {
    if (tare_wireguard_can_send(self, peer)) {
        send_packet(self, peer, 0);
    } else {
        tare_wireguard_want_session(self, peer);
    }
}

static wg_held *held_at(const tare_wireguard *self, size_t index) {
    size_t slot = (self->held_first + index) % self->config.waiting;
    return (wg_held *)(void *)(self->held + slot * wg_held_size(&self->config));
}

static void drop_oldest(tare_wireguard *self) {
    self->held_first = (self->held_first + 1) % self->config.waiting;
    self->held_count--;
}

static void hold(tare_wireguard *self, const wg_peer *peer, tare_slice packet) {
    if (self->held_count == self->config.waiting) {
        self->counters.lost += held_at(self, 0)->size != 0;
        drop_oldest(self);
    }
    wg_held *slot = held_at(self, self->held_count++);
    *slot = (wg_held){(uint16_t)(peer - self->peers), (uint16_t)packet.size};
    memcpy(slot + 1, packet.data, packet.size);
}

bool tare_wireguard_holds(tare_wireguard *self, const wg_peer *peer, bool drop) {
    bool any = false;
    for (size_t i = 0; i < self->held_count; i++) {
        wg_held *slot = held_at(self, i);
        if (slot->size && &self->peers[slot->peer] == peer) {
            any = true;
            self->counters.lost += drop;
            slot->size = drop ? 0 : slot->size;
        }
    }
    return any;
}

/* Sends the oldest waiting packet that has a session by now. */
static bool release_one(tare_wireguard *self) {
    while (self->held_count && !held_at(self, 0)->size) {
        drop_oldest(self);
    }
    for (size_t i = 0; i < self->held_count; i++) {
        wg_held *slot = held_at(self, i);
        if (slot->size && tare_wireguard_can_send(self, &self->peers[slot->peer])) {
            memcpy(self->buffer + WG_HEADER_SIZE, slot + 1, slot->size);
            send_packet(self, &self->peers[slot->peer], slot->size);
            slot->size = 0;
            return true;
        }
    }
    return false;
}

/* False once the inside has no more. */
static bool carry_out(tare_wireguard *self) {
    if (self->releasing && (self->releasing = release_one(self))) {
        return true;
    }
    tare_datagram datagram;
    ip_packet packet;
    tare_status status = tare_endpoint_receive(
        self->inside, tare_span_of(self->buffer + WG_HEADER_SIZE, self->config.mtu), &datagram);
    if (status != TARE_OK && status != TARE_ERROR_SPACE) {
        return false;
    }
    wg_peer *peer = status == TARE_OK && read_packet(datagram.data, &packet)
                        ? route(self, &packet.destination)
                        : NULL;
    /* A route that leads the tunnel's own messages into it would have them go round for ever. */
    if (!peer || tare_address_equal(&packet.destination, &peer->state.address)) {
        self->counters.unroutable++;
    } else if (tare_wireguard_can_send(self, peer)) {
        send_packet(self, peer, packet.size);
    } else {
        hold(self, peer, tare_slice_first(datagram.data, packet.size));
        tare_wireguard_want_session(self, peer);
    }
    return true;
}

/* RFC 6479. Marks the counter as seen. */
static bool is_new(wg_session *session, uint64_t counter) {
    uint64_t word = counter / 32, newest = session->newest / 32;
    if (counter >= WG_REJECT_AFTER_MESSAGES || word + WG_WINDOW_WORDS <= newest) {
        return false;
    }
    for (size_t i = 1; i <= WG_WINDOW_WORDS && newest + i <= word; i++) {
        session->seen[(newest + i) % WG_WINDOW_WORDS] = 0;
    }
    session->newest = counter > session->newest ? counter : session->newest;
    uint32_t *seen = &session->seen[word % WG_WINDOW_WORDS], bit = (uint32_t)1 << counter % 32;
    bool fresh = !(*seen & bit);
    *seen |= bit;
    return fresh;
}

static void confirm(tare_wireguard *self, wg_peer *peer) {
    wg_session next = peer->other;
    peer->other = peer->current;
    peer->current = next;
    peer->current.unconfirmed = false;
    tare_wipe(&next, sizeof next);
    tare_wireguard_established(self, peer);
}

static void deliver(tare_wireguard *self, wg_peer *peer, tare_slice bytes) {
    ip_packet packet;
    if (!read_packet(bytes, &packet) || route(self, &packet.source) != peer) {
        self->counters.denied++;
        return;
    }
    tare_datagram datagram = {.data = tare_slice_first(bytes, packet.size)};
    peer->state.received += packet.size;
    self->counters.lost += tare_endpoint_send(self->inside, &datagram) != TARE_OK;
}

static void take_data(tare_wireguard *self, const tare_datagram *datagram) {
    wg_session *session;
    wg_peer *peer = tare_wireguard_find(self, tare_load_le32(self->buffer + 4), &session);
    size_t size = datagram->data.size - WG_HEADER_SIZE - TARE_NOISE_TAG;
    if (!session || wg_now(self) >= session->expiry ||
        crypt_message(self, session->receiving, size, false) != TARE_OK) {
        self->counters.unauthenticated++;
        return;
    }
    if (!is_new(session, tare_load_le64(self->buffer + 8))) {
        self->counters.replayed++;
        return;
    }
    if (session->unconfirmed) {
        confirm(self, peer);
    }
    tare_wireguard_heard(self, peer, &datagram->peer, &datagram->local, size != 0);
    /* 6.2: an initiator that only receives must also rekey in time. */
    if (peer->current.initiator &&
        is_as_old(self, &peer->current,
                  WG_REJECT_AFTER_TIME - WG_KEEPALIVE_TIMEOUT - WG_REKEY_TIMEOUT)) {
        tare_wireguard_want_session(self, peer);
    }
    if (size) {
        deliver(self, peer, tare_slice_of(self->buffer + WG_HEADER_SIZE, size));
    }
}

/* False once the wire has no more. */
static bool carry_in(tare_wireguard *self) {
    tare_datagram datagram;
    tare_status status = tare_endpoint_receive(
        self->wire, tare_span_of(self->buffer, wg_buffer_size(&self->config)), &datagram);
    if (status == TARE_AGAIN) {
        return false;
    }
    size_t size = status == TARE_OK ? datagram.data.size : 0;
    uint32_t type = size >= WG_HEADER_SIZE + TARE_NOISE_TAG ? tare_load_le32(self->buffer) : 0;
    if (type == WG_DATA) {
        take_data(self, &datagram);
    } else if (type == WG_COOKIE && size == WG_COOKIE_SIZE) {
        tare_wireguard_take_cookie(self, self->buffer);
    } else if ((type == WG_INITIATION && size == WG_INITIATION_SIZE) ||
               (type == WG_RESPONSE && size == WG_RESPONSE_SIZE)) {
        tare_wireguard_admit(self, &datagram);
    } else {
        self->counters.unauthenticated++;
    }
    return true;
}

/* The directions take turns, also across runs, so that neither starves the other. */
void tare_wireguard_move(tare_task *task) {
    tare_wireguard *self = TARE_CONTAINER(task, tare_wireguard, mover);
    for (int idle = 0; idle < 2 && !tare_task_yields(task);) {
        self->outwards = !self->outwards;
        idle = (self->outwards ? carry_out(self) : carry_in(self)) ? 0 : idle + 1;
    }
}
