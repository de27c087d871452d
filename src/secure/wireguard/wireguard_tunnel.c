/* A tunnel's start and end. */
#include "wireguard_tunnel.h"

_Static_assert(TARE_ALIGN(sizeof(wg_peer)) <= TARE_WIREGUARD_PEER_SIZE, "the size covers a peer");
_Static_assert(TARE_ALIGN(sizeof(wg_arrival)) <= 200, "the size covers a handshake");
_Static_assert(TARE_ALIGN(sizeof(tare_wireguard)) <= 1792 + 56 * sizeof(void *),
               "the size covers the tunnel");

size_t tare_wireguard_size(const tare_wireguard_config *config) {
    if (config->peer_count > TARE_WIREGUARD_LIMIT || config->waiting > 4096 ||
        config->handshakes > 4096 || (config->mtu && (config->mtu < 576 || config->mtu > 65000))) {
        return SIZE_MAX;
    }
    return TARE_WIREGUARD_SIZE(config->peer_count, config->mtu, config->waiting,
                               config->handshakes);
}

static tare_status check_peers(const tare_wireguard_config *config, const uint8_t *own_key) {
    size_t networks = 0;
    for (size_t i = 0; i < config->peer_count; i++) {
        const tare_wireguard_peer *peer = &config->peers[i];
        networks += tare_min(peer->allowed_count, TARE_WIREGUARD_LIMIT + 1);
        if (networks > TARE_WIREGUARD_LIMIT || (peer->host.size && !peer->port)) {
            return TARE_ERROR_ARGUMENT;
        }
        for (size_t other = 0; other <= i; other++) {
            const uint8_t *key = other < i ? config->peers[other].public_key : own_key;
            if (!memcmp(peer->public_key, key, TARE_NOISE_SIZE)) {
                return TARE_ERROR_EXISTS;
            }
        }
    }
    return TARE_OK;
}

static void start_peer(tare_wireguard *self, wg_peer *peer) {
    memset(peer, 0, sizeof *peer);
    peer->state.handshake = TARE_NEVER;
    for (size_t i = 0; i < WG_TIMERS; i++) {
        peer->due[i] = i == WG_PERSIST && wg_config_of(self, peer)->keep_alive_s ? 0 : TARE_NEVER;
    }
}

tare_status tare_wireguard_start(tare_loop *loop, const tare_wireguard_config *config,
                                 tare_endpoint *wire, tare_endpoint *inside, tare_memory *memory,
                                 tare_wireguard **tunnel) {
    uint8_t public_key[TARE_NOISE_SIZE];
    size_t size = tare_wireguard_size(config);
    if (size == SIZE_MAX || !config->private_key || config->epoch >> 62) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_status status = tare_x25519_public_key(public_key, config->private_key);
    status = status == TARE_OK ? check_peers(config, public_key) : status;
    tare_wireguard *self = status == TARE_OK ? tare_memory_take(memory, size) : NULL;
    if (!self) {
        return status == TARE_OK ? TARE_ERROR_MEMORY : status;
    }
    memset(self, 0, sizeof *self);
    self->config = *config;
    self->config.mtu = (uint32_t)TARE_DEFAULT(config->mtu, TARE_WIREGUARD_MTU);
    self->config.waiting = (uint32_t)TARE_DEFAULT(config->waiting, 2);
    self->config.handshakes = (uint32_t)TARE_DEFAULT(config->handshakes, 4);
    self->loop = loop;
    self->wire = wire;
    self->inside = inside;
    self->peers = (wg_peer *)(void *)((uint8_t *)self + TARE_ALIGN(sizeof *self));
    self->arrivals = (wg_arrival *)(void *)(self->peers + config->peer_count);
    self->buffer = (uint8_t *)(self->arrivals + self->config.handshakes);
    self->held = self->buffer + wg_buffer_size(&self->config);
    memcpy(self->public_key, public_key, sizeof public_key);
    tare_wireguard_mac_key(public_key, self->mac_key);
    for (size_t i = 0; i < config->peer_count; i++) {
        start_peer(self, &self->peers[i]);
    }
    tare_task_init(&self->mover, tare_loop_scheduler(loop), tare_wireguard_move);
    tare_task_init(&self->keeper, tare_loop_scheduler(loop), tare_wireguard_keep);
    tare_timer_init(&self->timer, &self->keeper);
    wire->owner = inside->owner = &self->mover;
    tare_task_wake(&self->mover);
    tare_task_wake(&self->keeper);
    *tunnel = self;
    return TARE_OK;
}

void tare_wireguard_stop(tare_wireguard *tunnel) {
    tare_lookup_cancel(&tunnel->lookup);
    tare_endpoint_close(tunnel->wire);
    tare_endpoint_close(tunnel->inside);
    tare_timer_set(&tunnel->timer, TARE_NEVER);
    tare_task_cancel(&tunnel->mover);
    tare_task_cancel(&tunnel->keeper);
    tare_wipe(tunnel, (size_t)(tunnel->held - (uint8_t *)tunnel) +
                          tunnel->config.waiting * wg_held_size(&tunnel->config));
}

const uint8_t *tare_wireguard_public_key(const tare_wireguard *tunnel) {
    return tunnel->public_key;
}

const tare_wireguard_peer_state *tare_wireguard_peer_at(const tare_wireguard *tunnel,
                                                        uint32_t index) {
    return index < tunnel->config.peer_count ? &tunnel->peers[index].state : NULL;
}

const tare_wireguard_counters *tare_wireguard_count(const tare_wireguard *tunnel) {
    return &tunnel->counters;
}
