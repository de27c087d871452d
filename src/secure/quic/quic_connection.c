/* A connection's packets in, its path, its timers and its end. */
#include "quic_connection.h"

#define KEY_PHASE 4U
#define CHALLENGES 5
#define SEEN_BITS 64

void tare_quic_fail(tare_quic_connection *connection, tare_status cause, unsigned code) {
    if (connection->failure != TARE_OK) {
        return;
    }
    connection->failure = cause;
    if (code != QUIC_NO_ERROR) {
        connection->quic->counters.errors++;
        tare_log(connection->quic->loop, TARE_LOG_DEBUG, "quic", "a connection failed", cause);
        tare_quic_send_close(connection, QUIC_CLOSE, code);
    }
    tare_quic_wake_owners(connection);
    tare_task_wake(&connection->task);
}

void tare_quic_destroy(tare_quic_connection *connection) {
    tare_quic *quic = connection->quic;
    if (connection->tls) {
        tare_tls_carried_end(connection->tls);
    }
    for (unsigned level = 0; level < QUIC_LEVELS; level++) {
        tare_quic_drop_level(connection, level);
    }
    tare_aead_discard(&connection->former_key.aead);
    tare_aead_discard(&connection->next_key.aead);
    tare_timer_set(&connection->timer, TARE_NEVER);
    tare_task_cancel(&connection->task);
    tare_wipe(connection, sizeof *connection);
    tare_quota_give(&quic->quota, connection);
    tare_task_wake(quic->drainer);
}

void tare_quic_close(tare_quic_connection *connection, uint32_t code) {
    tare_quic_send(connection);
    if (connection->failure == TARE_OK) {
        tare_quic_send_close(connection, QUIC_APPLICATION_CLOSE, code);
    }
    tare_quic_destroy(connection);
}

void tare_quic_set_idle(tare_quic_connection *connection, bool idle) {
    if (idle != connection->idle) {
        connection->idle = idle;
        connection->useful_at = tare_quic_now(connection);
        tare_task_wake(&connection->task);
    }
}

/* RFC 9001 section 6.2. The next key is always ready, so that the time taken tells nothing. */
static bool follow_key_update(tare_quic_connection *connection, uint64_t number) {
    tare_quic_key *key = &connection->spaces[QUIC_APPLICATION].read.packet;
    tare_aead_discard(&connection->former_key.aead);
    connection->former_key = *key;
    *key = connection->next_key;
    tare_wipe(&connection->next_key, sizeof connection->next_key);
    connection->read_phase = !connection->read_phase;
    connection->read_phase_start = number;
    connection->quic->counters.key_updates++;
    return tare_quic_next_read_key(connection) == TARE_OK &&
           (connection->write_phase == connection->read_phase ||
            tare_quic_next_write_key(connection) == TARE_OK);
}

static bool open_packet(tare_quic_connection *connection, tare_quic_packet *packet,
                        uint64_t *number, tare_slice *payload) {
    const tare_quic_space *space = &connection->spaces[packet->level];
    bool is_short = packet->level == QUIC_APPLICATION;
    if ((is_short && !connection->established) ||
        !tare_quic_unmask(&space->read, packet, space->expected, number)) {
        return false;
    }
    const tare_quic_key *key = &space->read.packet;
    if (is_short && ((packet->data[0] & KEY_PHASE) != 0) != connection->read_phase) {
        key = *number < connection->read_phase_start ? &connection->former_key
                                                     : &connection->next_key;
    }
    if (!tare_quic_open(key, packet, *number, payload)) {
        /* RFC 9001 section 6.6 allows more for both ciphers. */
        if (++connection->forgeries == UINT32_MAX) {
            tare_quic_fail(connection, TARE_ERROR_AUTHENTICATION, QUIC_AEAD_LIMIT_REACHED);
        }
        return false;
    }
    if (key == &connection->next_key && !follow_key_update(connection, *number)) {
        tare_quic_fail(connection, TARE_ERROR_STATE, QUIC_INTERNAL_ERROR);
    }
    return connection->failure == TARE_OK;
}

/* Section 12.3: one that is too old to tell counts as a repeat. */
static bool is_repeat(const tare_quic_space *space, uint64_t number) {
    uint64_t age = space->expected - 1 - number;
    return number < space->expected && (age >= SEEN_BITS || space->seen >> age & 1);
}

static void note_received(tare_quic_space *space, uint64_t number) {
    if (number >= space->expected) {
        uint64_t step = number + 1 - space->expected;
        space->seen = step < SEEN_BITS ? space->seen << step : 0;
        space->expected = number + 1;
    }
    space->seen |= (uint64_t)1 << (space->expected - 1 - number);
}

void tare_quic_challenge(tare_quic_connection *connection, uint32_t allowance) {
    connection->challenge_at = tare_quic_now(connection);
    connection->challenges = 0;
    connection->challenged_briefly = false;
    connection->allowance = allowance;
    if (tare_random_fill(tare_loop_random(connection->quic->loop), connection->challenge,
                         sizeof connection->challenge) != TARE_OK) {
        tare_quic_fail(connection, TARE_ERROR_ENTROPY, QUIC_INTERNAL_ERROR);
    }
}

/* Sections 9.3 and 9.5. */
static void move(tare_quic_connection *connection, const tare_datagram *datagram, bool new_id) {
    bool was_valid = connection->challenge_at == TARE_NEVER;
    connection->former_path = was_valid ? connection->path : connection->former_path;
    connection->path = (tare_quic_path){datagram->peer, datagram->local};
    tare_quic_forget_size(connection);
    if (tare_address_equal(&datagram->peer, &connection->former_path.peer)) {
        connection->challenge_at = TARE_NEVER;
        return;
    }
    /* Section 9.3.3: if the packet was only a copy, the answer to this brings the path back. */
    if (was_valid) {
        tare_quic_send_path_frame(connection, &connection->former_path, QUIC_PATH_CHALLENGE,
                                  connection->challenge, TARE_QUIC_PACKET_SIZE);
    }
    if (new_id && connection->peer_id_count > 1) {
        tare_quic_retire_peer_id(connection, 0);
    }
    tare_quic_challenge(connection, 0);
}

bool tare_quic_take_packet(tare_quic_connection *connection, tare_quic_packet *packet) {
    const tare_datagram *datagram = &connection->quic->datagram;
    unsigned level = packet->level;
    bool on_path = tare_address_equal(&datagram->peer, &connection->path.peer);
    uint64_t number;
    tare_slice payload;
    /* Section 9: the address is fixed for the handshake. */
    if (connection->failure != TARE_OK || (!on_path && level != QUIC_APPLICATION) ||
        !open_packet(connection, packet, &number, &payload) ||
        is_repeat(&connection->spaces[level], number)) {
        return false;
    }
    tare_quic_space *space = &connection->spaces[level];
    bool elicits = false;
    bool moves = false;
    bool has_reserved_bits = packet->data[0] & (level == QUIC_APPLICATION ? 0x18 : 0x0c);
    uint8_t id = memcmp(packet->destination.data, connection->ids[0], QUIC_ID_SIZE) != 0;
    unsigned error = has_reserved_bits
                         ? QUIC_PROTOCOL_VIOLATION
                         : tare_quic_read_frames(connection, level, payload, &elicits, &moves);
    tare_task_wake(&connection->task);
    if (error) {
        if (error != QUIC_NOT_NOW) {
            tare_quic_fail(connection, TARE_ERROR_PROTOCOL, error);
        }
        return true;
    }
    if (moves && number >= space->expected) {
        if (!on_path) {
            move(connection, datagram, id != connection->id_in_use);
            on_path = true;
        }
        connection->id_in_use = id;
    }
    /* Section 8. */
    if (on_path && connection->allowance < UINT16_MAX) {
        connection->allowance += 3 * (uint32_t)packet->size;
    }
    note_received(space, number);
    space->owes_ack |= elicits;
    connection->heard_at = tare_quic_now(connection);
    if (level == QUIC_HANDSHAKE) {
        /* RFC 9001 section 4.9.1. The first request may be in this very datagram. */
        if (connection->spaces[QUIC_INITIAL].read.packet.aead.algorithm) {
            tare_quic_drop_level(connection, QUIC_INITIAL);
        }
        tare_quic_shake(connection);
    }
    return true;
}

/* Sections 8.2.1 and 9.3.2. */
static void validate_path(tare_quic_connection *connection) {
    if (connection->challenges == CHALLENGES) {
        connection->path = connection->former_path;
        connection->challenge_at = TARE_NEVER;
        return;
    }
    connection->challenged_briefly |= connection->allowance < TARE_QUIC_PACKET_SIZE;
    connection->allowance -=
        (uint32_t)tare_quic_send_path_frame(connection, &connection->path, QUIC_PATH_CHALLENGE,
                                            connection->challenge, connection->allowance);
    connection->challenge_at = tare_quic_now(connection) + tare_quic_probe_timeout(connection) *
                                                               (1U << connection->challenges++);
}

/* Section 10.1. Returns when to look again. */
static tare_time watch_silence(tare_quic_connection *connection) {
    tare_time now = tare_quic_now(connection);
    tare_time least = 3 * tare_quic_probe_timeout(connection);
    tare_time timeout = connection->idle_timeout > least ? connection->idle_timeout : least;
    tare_time end = connection->heard_at + timeout;
    if (now >= end) {
        tare_quic_fail(connection, TARE_ERROR_TIMEOUT, QUIC_NO_ERROR);
    }
    if (connection->idle || !connection->established ||
        connection->pinged_at > connection->heard_at) {
        return end;
    }
    if (now < end - timeout / 2) {
        return end - timeout / 2;
    }
    connection->pinged_at = now;
    connection->probes = 1;
    connection->probe_level = QUIC_APPLICATION;
    return end;
}

void tare_quic_run(tare_task *task) {
    tare_quic_connection *connection = TARE_CONTAINER(task, tare_quic_connection, task);
    tare_time now = tare_task_now(task);
    tare_time deadline = watch_silence(connection);
    if (connection->failure == TARE_OK) {
        if (connection->challenge_at <= now) {
            validate_path(connection);
        }
        if (connection->challenge_at == TARE_NEVER &&
            tare_quic_recovery_deadline(connection) <= now) {
            tare_quic_recover(connection);
        }
        if (connection->unsettled) {
            tare_quic_settle(connection);
        }
        if (!connection->established) {
            tare_quic_shake(connection);
        }
        /* A handshake that is still at work fills its packets first. */
        if (connection->established || !tare_task_yields(task)) {
            deadline = tare_quic_least(deadline, tare_quic_send(connection));
        }
    }
    if (connection->failure != TARE_OK && !connection->owner) {
        tare_quic_destroy(connection);
        return;
    }
    deadline = tare_quic_least(deadline, connection->challenge_at != TARE_NEVER
                                             ? connection->challenge_at
                                             : tare_quic_recovery_deadline(connection));
    tare_timer_set(&connection->timer, connection->failure == TARE_OK ? deadline : TARE_NEVER);
    tare_task_wake(connection->unsettled && connection->failure == TARE_OK ? task : NULL);
}
