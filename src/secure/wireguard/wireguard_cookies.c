/* The MACs that end a handshake message (5.4.4), and cookies under load (5.3, 5.4.7). */
#include "wireguard_tunnel.h"

#include <tare/hash.h>

#define COOKIE_LIFE TARE_SECONDS(120)
#define NONCE_SIZE 24
/* The hashing for one message, in bytes of the work budget. */
#define MESSAGE_COST 1024

static void make_mac(tare_slice key, tare_slice data, uint8_t mac[WG_MAC_SIZE]) {
    tare_hash hash;
    tare_status status = tare_blake2s_start_keyed(&hash, &tare_blake2s_128, key);
    tare_hash_add(&hash, data);
    if (status != TARE_OK || tare_hash_finish(&hash, mac) != TARE_OK) {
        memset(mac, 0xff, WG_MAC_SIZE);
    }
}

/* Whether `signed_part` is followed by its MAC. */
static bool has_mac(tare_slice key, tare_slice signed_part) {
    uint8_t mac[WG_MAC_SIZE];
    make_mac(key, signed_part, mac);
    return tare_secret_equal(mac, signed_part.data + signed_part.size, sizeof mac);
}

void tare_wireguard_mac_key(const uint8_t *public_key, uint8_t key[TARE_NOISE_SIZE]) {
    tare_noise_hash(TARE_TEXT("mac1----"), tare_slice_of(public_key, TARE_NOISE_SIZE), key);
}

static tare_status start_cookie_cipher(tare_aead *aead, const uint8_t *public_key) {
    uint8_t key[TARE_NOISE_SIZE];
    tare_noise_hash(TARE_TEXT("cookie--"), tare_slice_of(public_key, TARE_NOISE_SIZE), key);
    return tare_aead_init(aead, &tare_xchacha20_poly1305, tare_slice_of(key, sizeof key));
}

void tare_wireguard_sign(tare_wireguard *self, wg_peer *peer, tare_span message) {
    uint8_t key[TARE_NOISE_SIZE];
    uint8_t *second = message.data + message.size - WG_MAC_SIZE, *first = second - WG_MAC_SIZE;
    tare_wireguard_mac_key(wg_config_of(self, peer)->public_key, key);
    make_mac(tare_slice_of(key, sizeof key),
             tare_slice_of(message.data, (size_t)(first - message.data)), first);
    memcpy(peer->last_mac, first, WG_MAC_SIZE);
    peer->awaits_cookie = true;
    memset(second, 0, WG_MAC_SIZE);
    if (wg_now(self) < peer->cookie_expiry) {
        make_mac(tare_slice_of(peer->cookie, WG_MAC_SIZE),
                 tare_slice_of(message.data, (size_t)(second - message.data)), second);
    }
}

void tare_wireguard_take_cookie(tare_wireguard *self, const uint8_t *message) {
    wg_session *session;
    wg_peer *peer = tare_wireguard_find(self, tare_load_le32(message + 4), &session);
    const uint8_t *nonce = message + 8, *sealed = nonce + NONCE_SIZE;
    tare_aead aead;
    tare_task_spend(&self->mover, MESSAGE_COST);
    if (peer && peer->awaits_cookie &&
        start_cookie_cipher(&aead, wg_config_of(self, peer)->public_key) == TARE_OK &&
        tare_aead_open(&aead, nonce, tare_slice_of(peer->last_mac, WG_MAC_SIZE),
                       tare_slice_of(sealed, WG_MAC_SIZE), peer->cookie,
                       sealed + WG_MAC_SIZE) == TARE_OK) {
        /* It must still be good when the peer comes to it. */
        peer->cookie_expiry = wg_now(self) + COOKIE_LIFE - WG_REKEY_TIMEOUT;
        peer->awaits_cookie = false;
    } else {
        self->counters.unauthenticated++;
    }
}

static bool make_cookie(tare_wireguard *self, const tare_address *peer, uint8_t *cookie) {
    uint8_t place[sizeof peer->bytes + 2];
    if (wg_now(self) >= self->secret_expiry) {
        if (tare_random_fill(tare_loop_random(self->loop), self->secret, sizeof self->secret) !=
            TARE_OK) {
            return false;
        }
        self->secret_expiry = wg_now(self) + COOKIE_LIFE;
    }
    tare_store_be16(place, peer->port);
    memcpy(place + 2, peer->bytes, sizeof peer->bytes);
    make_mac(tare_slice_of(self->secret, sizeof self->secret), tare_slice_of(place, sizeof place),
             cookie);
    return true;
}

static void send_cookie(tare_wireguard *self, const tare_datagram *request, const uint8_t *cookie) {
    uint8_t message[WG_COOKIE_SIZE] = {WG_COOKIE};
    uint8_t *nonce = message + 8, *sealed = nonce + NONCE_SIZE;
    tare_slice macs = tare_slice_after(request->data, request->data.size - WG_MACS_SIZE);
    tare_datagram reply = *request;
    tare_aead aead;
    reply.data = tare_slice_of(message, sizeof message);
    memcpy(message + 4, request->data.data + 4, 4);
    self->counters.cookies +=
        tare_random_fill(tare_loop_random(self->loop), nonce, NONCE_SIZE) == TARE_OK &&
        start_cookie_cipher(&aead, self->public_key) == TARE_OK &&
        tare_aead_seal(&aead, nonce, tare_slice_first(macs, WG_MAC_SIZE),
                       tare_slice_of(cookie, WG_MAC_SIZE), sealed,
                       sealed + WG_MAC_SIZE) == TARE_OK &&
        tare_endpoint_send(self->wire, &reply) == TARE_OK;
}

static wg_arrival *arrival_at(const tare_wireguard *self, size_t index) {
    return &self->arrivals[(self->arrival_first + index) % self->config.handshakes];
}

/* A cookie proves the address, and one host, or one IPv6 /64, gets half the queue at most. */
static bool has_room(const tare_wireguard *self, const tare_address *peer) {
    size_t same = 0;
    for (size_t i = 0; i < self->arrival_count; i++) {
        same += !memcmp(arrival_at(self, i)->peer.bytes, peer->bytes, 8);
    }
    return self->arrival_count < self->config.handshakes && 2 * same < self->config.handshakes;
}

void tare_wireguard_admit(tare_wireguard *self, const tare_datagram *datagram) {
    tare_slice message = datagram->data;
    uint8_t cookie[WG_MAC_SIZE];
    tare_task_spend(&self->mover, MESSAGE_COST);
    if (!has_mac(tare_slice_of(self->mac_key, sizeof self->mac_key),
                 tare_slice_first(message, message.size - WG_MACS_SIZE))) {
        self->counters.unauthenticated++;
        return;
    }
    if (2 * self->arrival_count >= self->config.handshakes) {
        self->loaded_until = wg_now(self) + TARE_SECONDS(1);
    }
    if (wg_now(self) < self->loaded_until) {
        if (!make_cookie(self, &datagram->peer, cookie)) {
            self->counters.lost++;
            return;
        }
        if (!has_mac(tare_slice_of(cookie, sizeof cookie),
                     tare_slice_first(message, message.size - WG_MAC_SIZE))) {
            send_cookie(self, datagram, cookie);
            return;
        }
    }
    if (!has_room(self, &datagram->peer)) {
        self->counters.lost++;
        return;
    }
    wg_arrival *arrival = arrival_at(self, self->arrival_count++);
    arrival->peer = datagram->peer;
    arrival->local = datagram->local;
    memcpy(arrival->bytes, message.data, message.size);
    tare_task_wake(&self->keeper);
}
