/* Loss detection and NewReno. Sections are those of RFC 9002. One table holds the packets of all
 * levels in the order of their sending. */
#include "quic_connection.h"

#define FIRST_RTT 333000U
#define LONGEST_RTT 60000000U
#define GRANULARITY 1000U
#define REORDERING 3U
/* In place of the duration of section 7.6.1, which is as long as this many probes take. */
#define PERSISTENT_TIMEOUTS 3
/* So many in a row suggest that the path has stopped taking large packets. */
#define BLACK_HOLE_TIMEOUTS 2

void tare_quic_recovery_init(tare_quic_connection *connection) {
    connection->window = 10 * TARE_QUIC_PACKET_SIZE;
    connection->threshold = connection->least_rtt = UINT32_MAX;
    connection->smoothed_rtt = FIRST_RTT;
    connection->rtt_variation = FIRST_RTT / 2;
    connection->loss_at = TARE_NEVER;
}

static uint32_t age_of(const tare_quic_connection *connection, const tare_quic_sent *sent) {
    return (uint32_t)tare_quic_now(connection) - sent->time;
}

static bool is_after_recovery(const tare_quic_connection *connection, const tare_quic_sent *sent) {
    return tare_quic_now(connection) - age_of(connection, sent) > connection->recovery_start;
}

static bool is_size_probe(const tare_quic_connection *connection, const tare_quic_sent *sent) {
    return TARE_FAST_PATHS && sent->level == QUIC_APPLICATION &&
           sent->number + 1 == connection->size_probe;
}

void tare_quic_spend(tare_quic_connection *connection, tare_quic_sent *sent) {
    connection->in_flight -= sent->state == QUIC_IN_FLIGHT ? sent->size : 0U;
    connection->lost_count -= sent->state == QUIC_LOST;
    connection->unsettled = true;
    sent->state = QUIC_SPENT;
    if (is_size_probe(connection, sent)) {
        connection->size_probe = 0;
    }
}

/* Bytes stay with the packet until they are sent again. Other frames are made afresh. */
static void lose(tare_quic_connection *connection, tare_quic_sent *sent) {
    size_t kept = 0;
    connection->due |= sent->due;
    for (size_t i = 0; i < sent->piece_count; i++) {
        tare_quic_piece piece = sent->pieces[i];
        if (piece.kind <= QUIC_LAST_BYTES) {
            sent->pieces[kept++] = piece;
        } else {
            connection->streams[piece.stream].due |= piece.kind;
        }
    }
    sent->piece_count = (uint8_t)kept;
    tare_quic_spend(connection, sent);
    if (kept) {
        sent->state = QUIC_LOST;
        connection->lost_count++;
    }
}

/* Sections 6.1 and 7.3.2. */
static void detect_losses(tare_quic_connection *connection) {
    uint32_t rtt = connection->latest_rtt > connection->smoothed_rtt ? connection->latest_rtt
                                                                     : connection->smoothed_rtt;
    uint32_t delay = rtt + rtt / 8 > GRANULARITY ? rtt + rtt / 8 : GRANULARITY;
    connection->loss_at = TARE_NEVER;
    for (size_t i = 0; i < connection->sent_count; i++) {
        tare_quic_sent *sent = &connection->sent[i];
        uint32_t acknowledged = connection->spaces[sent->level].acknowledged;
        if (sent->state != QUIC_IN_FLIGHT || sent->number >= acknowledged) {
            continue;
        }
        uint32_t age = age_of(connection, sent);
        if (age < delay && acknowledged - sent->number <= REORDERING) {
            connection->loss_at =
                tare_quic_least(connection->loss_at, tare_quic_now(connection) + delay - age);
            continue;
        }
        /* RFC 9000 section 14.4: a lost probe of size is no sign of congestion. */
        if (is_after_recovery(connection, sent) && !is_size_probe(connection, sent)) {
            uint32_t least = 2 * tare_quic_packet_size(connection);
            connection->recovery_start = tare_quic_now(connection);
            connection->window = connection->threshold =
                connection->window / 2 > least ? connection->window / 2 : least;
        }
        connection->quic->counters.lost++;
        lose(connection, sent);
    }
}

/* Section 5.3. */
static void sample_rtt(tare_quic_connection *connection, uint32_t rtt, uint32_t delay) {
    bool first = connection->least_rtt == UINT32_MAX;
    connection->latest_rtt = rtt = (uint32_t)tare_min(rtt, LONGEST_RTT);
    connection->least_rtt = (uint32_t)tare_min(connection->least_rtt, rtt);
    rtt -= rtt >= connection->least_rtt + delay ? delay : 0;
    uint32_t smoothed = connection->smoothed_rtt;
    uint32_t change = smoothed > rtt ? smoothed - rtt : rtt - smoothed;
    connection->rtt_variation = first ? rtt / 2 : (3 * connection->rtt_variation + change) / 4;
    connection->smoothed_rtt = first ? rtt : (7 * smoothed + rtt) / 8;
}

/* Sections 7.3.1 and 7.3.3. */
static void grow(tare_quic_connection *connection, uint32_t size) {
    if (connection->window < connection->threshold) {
        connection->window += size;
    } else if ((connection->growth += size) >= connection->window) {
        connection->growth = 0;
        connection->window += tare_quic_packet_size(connection);
    }
}

/* RFC 9000 section 19.3. The ranges go down, so one pass down the table serves them all. */
unsigned tare_quic_read_ack(tare_quic_connection *connection, unsigned level, tare_reader *reader) {
    tare_quic_space *space = &connection->spaces[level];
    uint64_t largest = tare_quic_read_number(reader);
    uint64_t delay = tare_quic_least(tare_quic_read_number(reader), UINT32_MAX);
    uint64_t ranges = tare_quic_read_number(reader);
    if (largest >= space->next_number) {
        return QUIC_PROTOCOL_VIOLATION;
    }
    delay = tare_quic_least(delay << connection->peer_ack_exponent, connection->peer_ack_delay);
    /* Section 7.8: a window that is not being used does not grow. */
    bool may_grow = 2 * connection->in_flight >= connection->window;
    size_t index = connection->sent_count;
    for (uint64_t high = largest;;) {
        uint64_t length = tare_quic_read_number(reader);
        if (length > high || reader->status != TARE_OK) {
            return QUIC_FRAME_ENCODING_ERROR;
        }
        for (; index; index--) {
            tare_quic_sent *sent = &connection->sent[index - 1];
            if (sent->level == level && sent->number < high - length) {
                break;
            }
            if (sent->level != level || sent->number > high || sent->state == QUIC_SPENT) {
                continue;
            }
            if (sent->number == largest) {
                sample_rtt(connection, age_of(connection, sent),
                           level == QUIC_APPLICATION ? (uint32_t)delay : 0);
            }
            if (may_grow && sent->state == QUIC_IN_FLIGHT && is_after_recovery(connection, sent)) {
                grow(connection, sent->size);
            }
            if (is_size_probe(connection, sent)) {
                connection->found_size = sent->size;
                connection->was_large = true;
            }
            connection->timeouts = 0;
            tare_quic_spend(connection, sent);
        }
        if (ranges-- == 0) {
            break;
        }
        uint64_t gap = tare_quic_read_number(reader) + 2;
        if (gap > high - length) {
            return QUIC_FRAME_ENCODING_ERROR;
        }
        high -= length + gap;
    }
    if (largest >= space->acknowledged) {
        space->acknowledged = (uint32_t)largest + 1;
    }
    detect_losses(connection);
    return QUIC_NO_ERROR;
}

void tare_quic_note_sent(tare_quic_connection *connection, const tare_quic_sent *sent) {
    size_t limit = tare_quic_sent_limit(&connection->quic->config);
    size_t spent = connection->sent_count == limit ? 0 : limit;
    /* A full table only lets a lost packet be sent again, which leaves that one spent. */
    while (spent < limit && connection->sent[spent].state != QUIC_SPENT) {
        spent++;
    }
    if (spent < limit) {
        memmove(&connection->sent[spent], &connection->sent[spent + 1],
                (--connection->sent_count - spent) * sizeof *sent);
    }
    if (connection->sent_count == limit) {
        tare_quic_fail(connection, TARE_ERROR_EXHAUSTED, QUIC_INTERNAL_ERROR);
        return;
    }
    tare_time now = tare_quic_now(connection);
    connection->sent[connection->sent_count++] = *sent;
    connection->in_flight += sent->size;
    connection->last_sent_at = now;
    /* Section 7.7: a window and a quarter in each round trip, with bursts of ten packets. */
    uint32_t full = tare_quic_packet_size(connection);
    uint32_t interval = connection->smoothed_rtt * 4 / (connection->window / (full / 5));
    tare_time earliest = now - tare_quic_least(now, (tare_time)10 * interval);
    connection->pace_at = (connection->pace_at > earliest ? connection->pace_at : earliest) +
                          interval / (sent->size < full ? full / sent->size : 1);
}

static void hold(tare_quic_connection *connection, const tare_quic_sent *sent) {
    for (size_t i = 0; i < sent->piece_count; i++) {
        const tare_quic_piece *piece = &sent->pieces[i];
        tare_quic_sender *sender = &connection->spaces[sent->level].crypto;
        if (piece->stream != QUIC_CRYPTO_STREAM) {
            connection->streams[piece->stream].held = true;
            sender = &connection->streams[piece->stream].output;
        }
        if (piece->kind <= QUIC_LAST_BYTES) {
            sender->unheld =
                (uint32_t)tare_min(sender->unheld, piece->offset - (uint32_t)sender->settled);
        }
    }
}

void tare_quic_settle(tare_quic_connection *connection) {
    size_t stream_count = tare_quic_stream_count(connection);
    connection->unsettled = false;
    for (size_t i = 0; i < stream_count; i++) {
        tare_quic_stream *stream = &connection->streams[i];
        stream->held = false;
        stream->output.unheld = (uint32_t)(stream->output.sent - stream->output.settled);
    }
    for (size_t level = 0; level < QUIC_LEVELS; level++) {
        tare_quic_sender *crypto = &connection->spaces[level].crypto;
        crypto->unheld = (uint32_t)(crypto->sent - crypto->settled);
    }
    uint32_t kept = 0;
    for (size_t i = 0; i < connection->sent_count; i++) {
        if (connection->sent[i].state != QUIC_SPENT) {
            hold(connection, &connection->sent[i]);
            memmove(&connection->sent[kept++], &connection->sent[i], sizeof *connection->sent);
        }
    }
    connection->sent_count = kept;
    for (size_t level = 0; level < QUIC_LEVELS; level++) {
        connection->spaces[level].crypto.settled += connection->spaces[level].crypto.unheld;
    }
    for (size_t i = 0; i < stream_count; i++) {
        tare_quic_stream *stream = &connection->streams[i];
        if (stream->connection && stream->output.unheld) {
            stream->output.settled += stream->output.unheld;
            connection->useful_at = tare_quic_now(connection);
            tare_task_wake(stream->stream.owner);
        }
        if (stream->connection) {
            tare_quic_retire_stream(stream);
        }
    }
}

/* Section 6.4. */
void tare_quic_drop_level(tare_quic_connection *connection, unsigned level) {
    for (size_t i = 0; i < connection->sent_count; i++) {
        if (connection->sent[i].level == level) {
            tare_quic_spend(connection, &connection->sent[i]);
        }
    }
    tare_quic_drop_keys(&connection->spaces[level].read);
    tare_quic_drop_keys(&connection->spaces[level].write);
    connection->timeouts = connection->probes = 0;
}

/* Section 6.2.1. */
tare_time tare_quic_probe_timeout(const tare_quic_connection *connection) {
    uint32_t variation = 4 * connection->rtt_variation;
    return (tare_time)connection->smoothed_rtt +
           (variation > GRANULARITY ? variation : GRANULARITY) +
           (connection->established ? connection->peer_ack_delay : 0);
}

tare_time tare_quic_recovery_deadline(const tare_quic_connection *connection) {
    if (connection->loss_at != TARE_NEVER || !connection->in_flight) {
        return connection->loss_at;
    }
    return connection->last_sent_at +
           tare_quic_probe_timeout(connection) * (1U << tare_min(connection->timeouts, 16));
}

/* Section 6.2.4. The probes carry what the oldest packets did, and in the handshake all of it. */
void tare_quic_recover(tare_quic_connection *connection) {
    if (connection->loss_at != TARE_NEVER) {
        detect_losses(connection);
        return;
    }
    connection->probes = 2;
    for (size_t i = 0, count = 0; i < connection->sent_count && count < 2; i++) {
        tare_quic_sent *sent = &connection->sent[i];
        if (sent->state == QUIC_IN_FLIGHT) {
            connection->probe_level = sent->level;
            count += connection->established;
            lose(connection, sent);
        }
    }
    connection->last_sent_at = tare_quic_now(connection);
    connection->timeouts = (uint8_t)tare_min(connection->timeouts + 1U, UINT8_MAX);
    if (connection->timeouts == BLACK_HOLE_TIMEOUTS) {
        tare_quic_forget_size(connection);
    }
    if (connection->timeouts == PERSISTENT_TIMEOUTS) {
        connection->window = 2 * TARE_QUIC_PACKET_SIZE;
    }
}
