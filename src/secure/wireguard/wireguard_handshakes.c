/* The two handshake messages (5.4.2, 5.4.3), and the sessions that they make (5.4.5). A handshake
 * changes its peer only once it is authentic. */
#include "wireguard_tunnel.h"

enum { IDLE, INITIATING, CONCLUDING, IDENTIFYING, AUTHENTICATING, RESPONDING };

#define BILLION 1000000000U

wg_peer *tare_wireguard_find(tare_wireguard *self, uint32_t index, wg_session **session) {
    for (wg_peer *peer = self->peers; index && peer < self->peers + self->config.peer_count;
         peer++) {
        *session = peer->current.own_index == index ? &peer->current
                   : peer->other.own_index == index ? &peer->other
                                                    : NULL;
        if (*session || peer->pending_index == index) {
            return peer;
        }
    }
    *session = NULL;
    return NULL;
}

static tare_status draw_index(tare_wireguard *self, uint8_t place[4]) {
    wg_session *session;
    for (int tries = 0; tries < 8; tries++) {
        tare_status status = tare_random_fill(tare_loop_random(self->loop), place, 4);
        uint32_t index = tare_load_le32(place);
        if (status != TARE_OK || (index && !tare_wireguard_find(self, index, &session))) {
            return status;
        }
    }
    return TARE_ERROR_ENTROPY;
}

/* TAI64N. The nanoseconds count our initiations, so they tell nothing of the clock. */
static tare_status make_stamp(tare_wireguard *self) {
    uint64_t seconds = self->config.epoch;
    if (!seconds) {
        int64_t wall;
        tare_status status = tare_loop_wall_clock(self->loop, &wall);
        if (status != TARE_OK || wall < 0) {
            return TARE_ERROR_CLOCK;
        }
        seconds = (uint64_t)wall;
        tare_divide(&seconds, 1000);
        tare_divide(&seconds, 1000);
    }
    if (seconds > self->seconds || ++self->stamps == BILLION) {
        self->seconds = seconds > self->seconds ? seconds : self->seconds + 1;
        self->stamps = 0;
    }
    tare_store_be64(self->stamp, ((uint64_t)1 << 62) + 10 + self->seconds);
    tare_store_be32(self->stamp + 8, self->stamps);
    return TARE_OK;
}

static void run(tare_wireguard *self, uint8_t phase, size_t offset, const char *tokens) {
    tare_noise *noise = &self->noise;
    self->phase = phase;
    noise->random = tare_loop_random(self->loop);
    noise->own_secret = self->config.private_key;
    noise->own_public = self->public_key;
    noise->message = self->work.bytes + offset;
    noise->payload =
        tare_span_of(self->stamp, phase == CONCLUDING || phase == RESPONDING ? 0 : WG_STAMP_SIZE);
    /* Until the peer is known, any key says that the pattern has one. */
    noise->psk = self->subject ? wg_config_of(self, self->subject)->preshared_key : noise->key;
    noise->static_shared = self->subject ? self->subject->static_shared : NULL;
    tare_noise_run(noise, tokens);
}

static void begin(tare_wireguard *self, const uint8_t *responder) {
    tare_noise_begin(&self->noise.state, TARE_TEXT("Noise_IKpsk2_25519_ChaChaPoly_BLAKE2s"),
                     TARE_TEXT("WireGuard v1 zx2c4 Jason@zx2c4.com"), responder);
}

static void end(tare_wireguard *self) {
    tare_wipe(&self->noise, sizeof self->noise);
    self->phase = IDLE;
    self->subject = NULL;
}

void tare_wireguard_initiate(tare_wireguard *self, wg_peer *peer) {
    tare_status status = make_stamp(self);
    if (status != TARE_OK) {
        tare_log(self->loop, TARE_LOG_WARNING, "wireguard", "no epoch to date a handshake", status);
        return;
    }
    self->subject = peer;
    memcpy(self->noise.remote_static, wg_config_of(self, peer)->public_key, TARE_NOISE_SIZE);
    begin(self, self->noise.remote_static);
    run(self, INITIATING, 8,
        TARE_NOISE_WRITE_E TARE_NOISE_E_WITH_S TARE_NOISE_WRITE_S TARE_NOISE_S_WITH_S
            TARE_NOISE_WRITE_PAYLOAD);
}

void tare_wireguard_take_arrival(tare_wireguard *self) {
    wg_session *session;
    self->work = self->arrivals[self->arrival_first];
    self->arrival_first = (self->arrival_first + 1) % self->config.handshakes;
    self->arrival_count--;
    if (self->work.bytes[0] == WG_INITIATION) {
        begin(self, self->public_key);
        run(self, IDENTIFYING, 8, TARE_NOISE_READ_E TARE_NOISE_S_WITH_E TARE_NOISE_READ_S);
        return;
    }
    wg_peer *peer = tare_wireguard_find(self, tare_load_le32(self->work.bytes + 8), &session);
    if (!peer || session) {
        self->counters.unauthenticated++;
        return;
    }
    self->subject = peer;
    self->noise.state = peer->pending;
    self->index = peer->pending_index;
    run(self, CONCLUDING, 12,
        TARE_NOISE_READ_E TARE_NOISE_E_WITH_E TARE_NOISE_S_WITH_E TARE_NOISE_PSK
            TARE_NOISE_READ_PAYLOAD TARE_NOISE_SPLIT);
}

static tare_status send_message(tare_wireguard *self, uint32_t type, size_t size) {
    tare_store_le32(self->work.bytes, type);
    tare_status status = draw_index(self, self->work.bytes + 4);
    if (status == TARE_OK) {
        self->index = tare_load_le32(self->work.bytes + 4);
        tare_wireguard_sign(self, self->subject, tare_span_of(self->work.bytes, size));
        tare_wireguard_transmit(self, self->subject, tare_slice_of(self->work.bytes, size));
        tare_wireguard_sent(self, self->subject, false);
        self->subject->quiet_until = wg_now(self) + WG_REKEY_TIMEOUT;
    }
    return status;
}

static void make_session(tare_wireguard *self, wg_session *session, uint32_t peer_index) {
    bool initiator = self->phase == CONCLUDING;
    *session = (wg_session){.expiry = wg_now(self) + WG_REJECT_AFTER_TIME,
                            .own_index = self->index,
                            .peer_index = peer_index,
                            .initiator = initiator,
                            .unconfirmed = !initiator};
    memcpy(initiator ? session->sending : session->receiving, self->noise.state.chain,
           TARE_NOISE_SIZE);
    memcpy(initiator ? session->receiving : session->sending, self->noise.key, TARE_NOISE_SIZE);
}

static tare_status initiated(tare_wireguard *self) {
    if (!self->subject->give_up) {
        return TARE_OK; /* The peer's own handshake has come first. */
    }
    tare_status status = send_message(self, WG_INITIATION, WG_INITIATION_SIZE);
    if (status == TARE_OK) {
        self->subject->pending = self->noise.state;
        self->subject->pending_index = self->index;
    }
    return status;
}

static tare_status concluded(tare_wireguard *self) {
    wg_peer *peer = self->subject;
    /* If both sides began at once, the peer may be about to send under the one that it began. */
    if (!peer->other.unconfirmed) {
        peer->other = peer->current;
    }
    peer->other.unconfirmed = false;
    make_session(self, &peer->current, tare_load_le32(self->work.bytes + 4));
    tare_wireguard_heard(self, peer, &self->work.peer, &self->work.local, false);
    tare_wireguard_established(self, peer);
    if (!tare_wireguard_holds(self, peer, false)) {
        tare_wireguard_send_keepalive(self, peer);
    }
    return TARE_OK;
}

static tare_status identified(tare_wireguard *self) {
    for (size_t i = 0; i < self->config.peer_count; i++) {
        if (tare_secret_equal(self->config.peers[i].public_key, self->noise.remote_static,
                              TARE_NOISE_SIZE)) {
            self->subject = &self->peers[i];
        }
    }
    if (!self->subject) {
        return TARE_ERROR_AUTHENTICATION;
    }
    run(self, AUTHENTICATING, 88, TARE_NOISE_S_WITH_S TARE_NOISE_READ_PAYLOAD);
    return TARE_AGAIN;
}

static tare_status authenticated(tare_wireguard *self) {
    if (memcmp(self->stamp, self->subject->stamp, WG_STAMP_SIZE) <= 0) {
        self->counters.replayed++;
        return TARE_OK;
    }
    memcpy(self->subject->stamp, self->stamp, WG_STAMP_SIZE);
    memcpy(self->work.bytes + 8, self->work.bytes + 4, 4);
    run(self, RESPONDING, 12,
        TARE_NOISE_WRITE_E TARE_NOISE_E_WITH_E TARE_NOISE_E_WITH_S TARE_NOISE_PSK
            TARE_NOISE_WRITE_PAYLOAD TARE_NOISE_SPLIT);
    return TARE_AGAIN;
}

static tare_status responded(tare_wireguard *self) {
    tare_wireguard_heard(self, self->subject, &self->work.peer, &self->work.local, false);
    tare_status status = send_message(self, WG_RESPONSE, WG_RESPONSE_SIZE);
    if (status == TARE_OK) {
        make_session(self, &self->subject->other, tare_load_le32(self->work.bytes + 8));
    }
    return status;
}

void tare_wireguard_work(tare_wireguard *self) {
    tare_status status = tare_task_run_job(&self->keeper, &self->noise.job);
    if (status == TARE_OK) {
        status = self->phase == INITIATING       ? initiated(self)
                 : self->phase == CONCLUDING     ? concluded(self)
                 : self->phase == IDENTIFYING    ? identified(self)
                 : self->phase == AUTHENTICATING ? authenticated(self)
                                                 : responded(self);
    }
    if (status == TARE_AGAIN) {
        return;
    }
    if (status != TARE_OK && (self->phase == INITIATING || self->phase == RESPONDING)) {
        tare_log(self->loop, TARE_LOG_WARNING, "wireguard", "cannot make a handshake", status);
    } else {
        self->counters.unauthenticated += status != TARE_OK;
    }
    end(self);
}
