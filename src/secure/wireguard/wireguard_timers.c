/* When to shake hands and when to send a keepalive (6). */
#include "wireguard_tunnel.h"

static void set_timer(tare_wireguard *self, wg_peer *peer, size_t timer, tare_time deadline) {
    peer->due[timer] = deadline;
    if (deadline < self->soonest) {
        tare_timer_set(&self->timer, self->soonest = deadline);
    }
}

static void persist(tare_wireguard *self, wg_peer *peer) {
    uint16_t interval = wg_config_of(self, peer)->keep_alive_s;
    if (interval) {
        set_timer(self, peer, WG_PERSIST, wg_now(self) + TARE_SECONDS(interval));
    }
}

void tare_wireguard_want_session(tare_wireguard *self, wg_peer *peer) {
    if (!peer->give_up) {
        peer->give_up = wg_now(self) + WG_REKEY_ATTEMPT_TIME;
        set_timer(self, peer, WG_RETRY, peer->quiet_until);
    }
}

void tare_wireguard_sent(tare_wireguard *self, wg_peer *peer, bool data) {
    peer->due[WG_KEEPALIVE] = TARE_NEVER;
    if (data && peer->due[WG_SILENCE] == TARE_NEVER) {
        set_timer(self, peer, WG_SILENCE, wg_now(self) + WG_KEEPALIVE_TIMEOUT + WG_REKEY_TIMEOUT);
    }
    persist(self, peer);
}

void tare_wireguard_heard(tare_wireguard *self, wg_peer *peer, const tare_address *from,
                          const tare_address *local, bool data) {
    peer->state.address = *from;
    peer->local = *local;
    peer->located = true;
    peer->due[WG_SILENCE] = TARE_NEVER;
    if (data && peer->due[WG_KEEPALIVE] == TARE_NEVER) {
        set_timer(self, peer, WG_KEEPALIVE, wg_now(self) + WG_KEEPALIVE_TIMEOUT);
    }
    persist(self, peer);
}

static void end_attempts(wg_peer *peer) {
    peer->give_up = 0;
    peer->due[WG_RETRY] = TARE_NEVER;
    peer->pending_index = 0;
    tare_wipe(&peer->pending, sizeof peer->pending);
}

void tare_wireguard_established(tare_wireguard *self, wg_peer *peer) {
    end_attempts(peer);
    peer->state.handshake = wg_now(self);
    self->counters.handshakes++;
    self->releasing = true;
    tare_task_wake(&self->mover);
}

/* Up to a quarter of a second more, so that two peers do not stay in step. */
static void retry_later(tare_wireguard *self, wg_peer *peer) {
    uint8_t jitter = 0;
    bool drawn = tare_random_fill(tare_loop_random(self->loop), &jitter, 1) == TARE_OK;
    peer->due[WG_RETRY] = wg_now(self) + WG_REKEY_TIMEOUT + TARE_MILLISECONDS(drawn ? jitter : 0);
}

static void seek(tare_wireguard *self) {
    wg_peer *peer = self->sought;
    tare_status status = tare_lookup_poll(&self->lookup);
    if (status == TARE_AGAIN) {
        return;
    }
    tare_address address;
    for (size_t i = 0; status == TARE_OK && !peer->located; i++) {
        if (!tare_lookup_address(&self->lookup, i, wg_config_of(self, peer)->port, &address)) {
            status = TARE_ERROR_UNREACHABLE;
        } else if (address.family == TARE_IPV4 || self->wire->address.family == TARE_IPV6) {
            peer->state.address = address;
            peer->located = true;
        }
    }
    self->sought = NULL;
    if (status != TARE_OK) {
        tare_log(self->loop, TARE_LOG_WARNING, "wireguard", "cannot find a peer", status);
        /* An address that was known is still worth a try. */
        peer->located = peer->state.address.family != 0;
    }
    if (!peer->located && peer->give_up) {
        retry_later(self, peer);
    }
}

/* Leaves the retry due while it has to wait for the lookup or for the workspace. */
static void attempt(tare_wireguard *self, wg_peer *peer) {
    tare_slice host = wg_config_of(self, peer)->host;
    if (wg_now(self) >= peer->give_up) {
        end_attempts(peer);
        tare_wireguard_holds(self, peer, true);
        peer->located = false;
    } else if (wg_now(self) < peer->quiet_until) {
        peer->due[WG_RETRY] = peer->quiet_until;
    } else if (host.size && !peer->located) {
        if (!self->sought) {
            self->sought = peer;
            tare_lookup_start(&self->lookup, self->loop, self->config.resolver, host,
                              &self->keeper);
            tare_task_wake(&self->keeper);
        }
    } else if (!peer->state.address.family) {
        retry_later(self, peer);
    } else if (!self->phase) {
        retry_later(self, peer);
        peer->local = (tare_address){0};
        tare_wireguard_initiate(self, peer);
    }
}

static bool fires(const tare_wireguard *self, wg_peer *peer, size_t timer) {
    bool due = peer->due[timer] <= wg_now(self);
    peer->due[timer] = due ? TARE_NEVER : peer->due[timer];
    return due;
}

static void look_ahead(tare_wireguard *self, tare_time deadline) {
    if (deadline > wg_now(self) && deadline < self->soonest) {
        self->soonest = deadline;
    }
}

static void expire(tare_wireguard *self, wg_session *session) {
    if (session->own_index && session->expiry <= wg_now(self)) {
        tare_wipe(session, sizeof *session);
    }
    look_ahead(self, session->expiry);
}

static void tend(tare_wireguard *self, wg_peer *peer) {
    expire(self, &peer->current);
    expire(self, &peer->other);
    if (fires(self, peer, WG_SILENCE)) {
        tare_wireguard_want_session(self, peer);
    }
    bool owed = fires(self, peer, WG_KEEPALIVE);
    if (fires(self, peer, WG_PERSIST) || owed) {
        persist(self, peer);
        tare_wireguard_send_keepalive(self, peer);
    }
    if (peer->due[WG_RETRY] <= wg_now(self)) {
        attempt(self, peer);
    }
    for (size_t i = 0; i < WG_TIMERS; i++) {
        look_ahead(self, peer->due[i]);
    }
}

/* Our own handshakes go first, since each peer has but one in five seconds. */
void tare_wireguard_keep(tare_task *task) {
    tare_wireguard *self = TARE_CONTAINER(task, tare_wireguard, keeper);
    if (self->sought) {
        seek(self);
    }
    if (self->phase) {
        tare_wireguard_work(self);
        tare_task_wake(task);
        return;
    }
    self->soonest = TARE_NEVER;
    for (size_t i = 0; i < self->config.peer_count && !tare_task_yields(task); i++) {
        tend(self, &self->peers[i]);
    }
    tare_timer_set(&self->timer, self->soonest);
    if (!self->phase && self->arrival_count) {
        tare_wireguard_take_arrival(self);
    }
    if (self->phase || self->arrival_count) {
        tare_task_wake(task);
    }
}
