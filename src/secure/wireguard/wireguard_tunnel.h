/* What the files of a tunnel share. Sections are those of the WireGuard paper.
 *
 * Two tasks do the work. `mover` carries packets, and only queues the handshakes that it meets.
 * `keeper` runs the timers and one handshake at a time. Each has its own budget in every turn, so
 * no number of handshakes stops the packets. */
#ifndef TARE_WIREGUARD_TUNNEL_H
#define TARE_WIREGUARD_TUNNEL_H

#include "../../core/endian.h"
#include "noise_handshake.h"
#include <string.h>
#include <tare/wireguard.h>

enum { WG_INITIATION = 1, WG_RESPONSE = 2, WG_COOKIE = 3, WG_DATA = 4 };
enum { WG_INITIATION_SIZE = 148, WG_RESPONSE_SIZE = 92, WG_COOKIE_SIZE = 64, WG_HEADER_SIZE = 16 };
enum { WG_MAC_SIZE = 16, WG_MACS_SIZE = 32, WG_STAMP_SIZE = 12, WG_WINDOW_WORDS = 32 };

/* 6.1 */
#define WG_REKEY_AFTER_MESSAGES ((uint64_t)1 << 60)
#define WG_REJECT_AFTER_MESSAGES (UINT64_MAX - 8192)
#define WG_REKEY_AFTER_TIME TARE_SECONDS(120)
#define WG_REJECT_AFTER_TIME TARE_SECONDS(180)
#define WG_REKEY_ATTEMPT_TIME TARE_SECONDS(90)
#define WG_REKEY_TIMEOUT TARE_SECONDS(5)
#define WG_KEEPALIVE_TIMEOUT TARE_SECONDS(10)

/* All zeros when there is none. */
typedef struct wg_session {
    uint8_t sending[TARE_NOISE_SIZE], receiving[TARE_NOISE_SIZE];
    tare_time expiry;
    uint64_t next, newest;          /* Counters: ours, and the peer's greatest. */
    uint32_t seen[WG_WINDOW_WORDS]; /* Bit n modulo its size is counter n. */
    uint32_t own_index, peer_index;
    bool initiator;
    bool unconfirmed; /* 5.1: a responder may not send until it has received. */
} wg_session;

enum { WG_RETRY, WG_SILENCE, WG_KEEPALIVE, WG_PERSIST, WG_TIMERS };

typedef struct wg_peer {
    tare_wireguard_peer_state state;
    wg_session current;
    wg_session other; /* The previous one, or the next while that is unconfirmed. */
    tare_time due[WG_TIMERS];
    tare_time give_up;     /* When the attempts at a handshake end; zero with none. */
    tare_time quiet_until; /* No initiation goes out before then. */
    tare_time cookie_expiry;
    tare_address local;       /* Where its last packet arrived. */
    tare_noise_state pending; /* Our initiation that has no answer yet. */
    uint32_t pending_index;   /* Zero with none. */
    uint8_t static_shared[TARE_NOISE_SIZE], stamp[WG_STAMP_SIZE];
    uint8_t cookie[WG_MAC_SIZE], last_mac[WG_MAC_SIZE];
    bool located;       /* Its name need not be looked up. */
    bool awaits_cookie; /* `last_mac` has had none. */
} wg_peer;

/* A handshake message with a right MAC. */
typedef struct wg_arrival {
    tare_address peer, local;
    uint8_t bytes[WG_INITIATION_SIZE];
} wg_arrival;

/* Heads a packet that waits. */
typedef struct wg_held {
    uint16_t peer, size;
} wg_held;

struct tare_wireguard {
    tare_wireguard_config config;
    tare_wireguard_counters counters;
    tare_loop *loop;
    tare_endpoint *wire, *inside;
    tare_task mover, keeper;
    tare_timer timer;
    tare_time soonest; /* No peer's timer is due before then. */
    wg_peer *peers;

    uint8_t *buffer; /* One message. */
    uint8_t *held;   /* A ring of `config.waiting` packets. */
    uint32_t held_first, held_count;
    bool outwards;  /* The direction that had the last turn. */
    bool releasing; /* One of them may have got its session. */

    wg_arrival *arrivals; /* A ring of `config.handshakes`. */
    uint32_t arrival_first, arrival_count;
    tare_time loaded_until, secret_expiry;
    uint8_t public_key[TARE_NOISE_SIZE], mac_key[TARE_NOISE_SIZE], secret[TARE_NOISE_SIZE];

    uint8_t phase;
    wg_peer *subject; /* Whose handshake is being worked on, once that is known. */
    wg_arrival work;
    uint32_t index;   /* Ours, in that handshake. */
    uint64_t seconds; /* With `stamps`, the date of our last initiation. */
    uint32_t stamps;
    uint8_t stamp[WG_STAMP_SIZE];
    tare_noise noise;

    wg_peer *sought; /* Whose name is being looked up. */
    tare_lookup lookup;
};

static inline tare_time wg_now(const tare_wireguard *self) {
    return tare_task_now(&self->mover);
}

static inline const tare_wireguard_peer *wg_config_of(const tare_wireguard *self,
                                                      const wg_peer *peer) {
    return &self->config.peers[peer - self->peers];
}

/* A peer may have the MTU of Ethernet, whatever ours is. */
static inline size_t wg_buffer_size(const tare_wireguard_config *config) {
    return TARE_ALIGN((config->mtu > 1500 ? config->mtu : 1500) + 32);
}

static inline size_t wg_held_size(const tare_wireguard_config *config) {
    return TARE_ALIGN(sizeof(wg_held) + config->mtu);
}

/* wireguard_packets.c */
void tare_wireguard_move(tare_task *task);
bool tare_wireguard_can_send(const tare_wireguard *self, const wg_peer *peer);
/* Sends a message to where the peer was last heard. */
void tare_wireguard_transmit(tare_wireguard *self, wg_peer *peer, tare_slice message);
void tare_wireguard_send_keepalive(tare_wireguard *self, wg_peer *peer);
/* Whether any packet waits for the peer; with `drop`, none does afterwards. */
bool tare_wireguard_holds(tare_wireguard *self, const wg_peer *peer, bool drop);

/* wireguard_cookies.c */
void tare_wireguard_mac_key(const uint8_t *public_key, uint8_t key[TARE_NOISE_SIZE]);
/* Fills in both MACs, which end the message. */
void tare_wireguard_sign(tare_wireguard *self, wg_peer *peer, tare_span message);
/* Queues an initiation or a response, answers it with a cookie, or drops it. */
void tare_wireguard_admit(tare_wireguard *self, const tare_datagram *datagram);
void tare_wireguard_take_cookie(tare_wireguard *self, const uint8_t *message);

/* wireguard_handshakes.c */
/* The peer that has `index` for a session, which is given too, or for its pending initiation. */
wg_peer *tare_wireguard_find(tare_wireguard *self, uint32_t index, wg_session **session);
/* Only while `phase` is zero. */
void tare_wireguard_initiate(tare_wireguard *self, wg_peer *peer);
void tare_wireguard_take_arrival(tare_wireguard *self);
/* Only while it is not. */
void tare_wireguard_work(tare_wireguard *self);

/* wireguard_timers.c */
void tare_wireguard_keep(tare_task *task);
/* Starts the attempts at a handshake, unless they are going on. */
void tare_wireguard_want_session(tare_wireguard *self, wg_peer *peer);
/* After any authenticated message. `data` is whether it held a packet. */
void tare_wireguard_sent(tare_wireguard *self, wg_peer *peer, bool data);
void tare_wireguard_heard(tare_wireguard *self, wg_peer *peer, const tare_address *from,
                          const tare_address *local, bool data);
void tare_wireguard_established(tare_wireguard *self, wg_peer *peer);

#endif
