/* Builds packets from what is due. Each goes in a datagram of its own. */
#include "quic_connection.h"

/* The most that each takes. */
#define ACK_ROOM 96
#define CONNECTION_FRAMES_ROOM 160
#define STREAM_FRAME_ROOM 28
#define LAST_WORDS_ROOM 64
/* Entries of the table that new frames leave to probes. */
#define SPARE_ENTRIES 2
/* Timers are no finer than this, so the pacer lets as much time's worth go early. */
#define PACING_SLACK TARE_MILLISECONDS(1)
/* RFC 9001 section 6.6 allows twice as many under one AES-GCM key. */
#define PACKETS_PER_KEY (1U << 22)
/* A connection that has sent fewer bytes has little to gain from larger packets. */
#define SIZE_SEARCH_START 16384

typedef struct draft {
    tare_quic_connection *connection;
    tare_writer packet;
    size_t header_size;
    tare_quic_sent sent;
} draft;

static size_t room_of(const draft *self) {
    return self->packet.capacity - self->packet.size;
}

static void begin(draft *self, tare_quic_connection *connection, unsigned level, uint8_t *output) {
    *self = (draft){.connection = connection, .sent.level = (uint8_t)level};
    self->packet =
        tare_quic_begin(output, level, tare_quic_id_bytes(&connection->peer_ids[0]),
                        tare_slice_of(connection->ids[0], QUIC_ID_SIZE), connection->write_phase);
    self->header_size = self->packet.size;
}

static size_t seal(draft *self, size_t least) {
    tare_quic_space *space = &self->connection->spaces[self->sent.level];
    tare_task_spend(&self->connection->task, TARE_JOB_SLICE_COST);
    if (space->next_number == UINT32_MAX) {
        return 0;
    }
    self->sent.number = space->next_number++;
    return tare_quic_seal(&space->write, &self->packet, self->header_size, self->sent.number,
                          least);
}

static void note_sent(draft *self, size_t size) {
    self->sent.time = (uint32_t)tare_quic_now(self->connection);
    self->sent.size = (uint16_t)size;
    self->sent.state = QUIC_IN_FLIGHT;
    tare_quic_note_sent(self->connection, &self->sent);
}

/* A datagram that the port does not take is one more lost packet. */
static void send_batch(tare_quic *quic, const tare_quic_path *path, tare_slice bytes, size_t each) {
    tare_datagram datagram = {.data = bytes, .peer = path->peer, .local = path->local};
    if (bytes.size &&
        tare_endpoint_send_segments(quic->endpoint, &datagram, (uint16_t)each) != TARE_OK) {
        quic->counters.dropped++;
    }
}

void tare_quic_send_to(tare_quic *quic, const tare_quic_path *path, tare_slice bytes) {
    send_batch(quic, path, bytes, TARE_QUIC_PACKET_SIZE);
}

static unsigned take_run(uint64_t *bits, unsigned value) {
    unsigned count = 0;
    for (; *bits && (*bits & 1) == value; *bits >>= 1) {
        count++;
    }
    return count;
}

/* Section 19.3. It is sent in the turn after the packet came, so it reports no delay. */
static void write_ack(tare_quic_space *space, tare_writer *packet) {
    uint64_t bits = space->seen;
    tare_write_u8(packet, QUIC_ACK);
    tare_quic_write_number(packet, space->expected - 1);
    tare_write_be(packet, 0, 2);
    uint8_t *range_count = packet->data + packet->size - 1;
    tare_write_u8(packet, (uint8_t)(take_run(&bits, 1) - 1));
    for (; bits; ++*range_count) {
        tare_write_u8(packet, (uint8_t)(take_run(&bits, 0) - 1));
        tare_write_u8(packet, (uint8_t)(take_run(&bits, 1) - 1));
    }
    space->owes_ack = false;
}

/* Writes as much of `*piece` as fits, and leaves the rest in it. Returns whether that was all. */
static bool write_bytes(draft *self, tare_quic_piece *piece) {
    tare_quic_connection *connection = self->connection;
    tare_quic_stream *stream =
        piece->stream == QUIC_CRYPTO_STREAM ? NULL : &connection->streams[piece->stream];
    tare_quic_sender *sender =
        stream ? &stream->output : &connection->spaces[self->sent.level].crypto;
    uint64_t offset = sender->settled + (piece->offset - (uint32_t)sender->settled);
    uint8_t bytes[STREAM_FRAME_ROOM];
    tare_writer head = tare_writer_of(bytes, sizeof bytes);
    tare_write_u8(&head, stream ? QUIC_STREAM | 6 : QUIC_CRYPTO);
    if (stream) {
        tare_quic_write_number(&head, stream->id);
    }
    tare_quic_write_number(&head, offset);
    if (self->sent.piece_count == QUIC_PIECES ||
        room_of(self) < head.size + 2 + (piece->size != 0)) {
        return false;
    }
    size_t size = tare_min(piece->size, room_of(self) - head.size - 2);
    bool whole = size == piece->size;
    bytes[0] |= whole && piece->kind == QUIC_LAST_BYTES;
    tare_write_be(&head, (uint32_t)size | 1U << 14, 2);
    tare_write_bytes(&self->packet, tare_written(&head));
    tare_quic_copy_out(sender, offset, size, &self->packet);
    self->sent.pieces[self->sent.piece_count++] = (tare_quic_piece){
        piece->offset, (uint16_t)size, piece->stream, whole ? piece->kind : (uint8_t)QUIC_BYTES};
    piece->offset += (uint32_t)size;
    piece->size = (uint16_t)(piece->size - size);
    return whole;
}

/* These go first, so a lost packet's bytes fit in the next one, unless packets have shrunk. */
static void write_lost(draft *self) {
    tare_quic_connection *connection = self->connection;
    for (size_t i = 0; connection->lost_count && i < connection->sent_count; i++) {
        tare_quic_sent *lost = &connection->sent[i];
        if (lost->state != QUIC_LOST || lost->level != self->sent.level) {
            continue;
        }
        for (; lost->piece_count; lost->piece_count--) {
            tare_quic_piece *piece = &lost->pieces[lost->piece_count - 1];
            bool is_moot = piece->stream != QUIC_CRYPTO_STREAM &&
                           connection->streams[piece->stream].output_reset;
            if (!is_moot && !write_bytes(self, piece)) {
                return;
            }
        }
        tare_quic_spend(connection, lost);
    }
}

/* Sends new bytes up to the offset `limit`. Returns whether the end of the stream went. */
static bool write_new(draft *self, tare_quic_sender *sender, size_t index, uint64_t limit,
                      bool finished) {
    size_t size = (size_t)(tare_quic_least(sender->written, limit) - sender->sent);
    size = tare_min(size, tare_quic_packet_size(self->connection));
    bool is_last = finished && sender->sent + size == sender->written;
    tare_quic_piece piece = {(uint32_t)sender->sent, (uint16_t)size, (uint8_t)index,
                             is_last ? QUIC_LAST_BYTES : QUIC_BYTES};
    bool whole = (size || is_last) && write_bytes(self, &piece);
    sender->sent += size - piece.size;
    return whole && is_last;
}

static void write_frame(tare_writer *packet, unsigned type, uint64_t number) {
    tare_write_u8(packet, (uint8_t)type);
    tare_quic_write_number(packet, number);
}

static void write_connection_frames(draft *self) {
    tare_quic_connection *connection = self->connection;
    tare_writer *packet = &self->packet;
    unsigned due = self->sent.due = connection->due;
    connection->due = 0;
    if (due & QUIC_DUE_DONE) {
        tare_write_u8(packet, QUIC_HANDSHAKE_DONE);
    }
    if (due & QUIC_DUE_STREAMS) {
        write_frame(packet, QUIC_MAX_STREAMS, connection->allowed[0]);
        write_frame(packet, QUIC_MAX_ONE_WAY_STREAMS, connection->allowed[1]);
    }
    for (size_t i = 0; due & QUIC_DUE_IDS && i < QUIC_IDS; i++) {
        if (connection->id_numbers[i]) {
            write_frame(packet, QUIC_NEW_CONNECTION_ID, connection->id_numbers[i]);
            tare_write_u8(packet, 0);
            tare_write_prefixed(packet, tare_slice_of(connection->ids[i], QUIC_ID_SIZE), 1);
            tare_writer_fail(packet,
                             tare_quic_reset_token(connection->quic, connection->ids[i], packet));
        }
    }
    for (size_t i = 0; due & QUIC_DUE_RETIRED && i < connection->retired_count; i++) {
        write_frame(packet, QUIC_RETIRE_CONNECTION_ID, connection->retired[i]);
    }
}

static void write_stream_frames(draft *self, size_t index) {
    tare_quic_stream *stream = &self->connection->streams[index];
    tare_writer *packet = &self->packet;
    while (stream->due && self->sent.piece_count < QUIC_PIECES &&
           room_of(self) >= STREAM_FRAME_ROOM) {
        uint8_t kind = stream->due & (uint8_t)(~stream->due + 1);
        stream->due ^= kind;
        write_frame(packet,
                    kind == QUIC_CREDIT  ? QUIC_MAX_STREAM_DATA
                    : kind == QUIC_RESET ? QUIC_RESET_STREAM
                                         : QUIC_STOP_SENDING,
                    stream->id);
        tare_quic_write_number(packet, kind == QUIC_CREDIT ? stream->credit : stream->code);
        if (kind == QUIC_RESET) {
            tare_quic_write_number(packet, stream->output.sent);
        }
        self->sent.pieces[self->sent.piece_count++] =
            (tare_quic_piece){.stream = (uint8_t)index, .kind = kind};
    }
}

/* The offset up to which the peer lets it send. */
static uint64_t credit_of(const tare_quic_stream *stream) {
    const tare_quic_connection *connection = stream->connection;
    return tare_quic_least(stream->peer_credit,
                           stream->output.sent +
                               (connection->peer_data_credit - connection->data_sent));
}

/* Streams take turns by the packet. */
static void write_streams(draft *self) {
    tare_quic_connection *connection = self->connection;
    size_t count = tare_quic_stream_count(connection);
    size_t index = connection->turn;
    for (size_t i = 0; i < count && room_of(self) && self->sent.piece_count < QUIC_PIECES; i++) {
        index = index + 1 < count ? index + 1 : 0;
        tare_quic_stream *stream = &connection->streams[index];
        if (!stream->connection) {
            continue;
        }
        size_t pieces = self->sent.piece_count;
        if (!stream->end_sent && !stream->output_reset) {
            uint64_t sent = stream->output.sent;
            uint64_t limit = credit_of(stream);
            /* Credit must not wait behind a long reply. */
            if (stream->due & QUIC_CREDIT) {
                write_stream_frames(self, index);
            }
            stream->end_sent = write_new(self, &stream->output, index, limit, stream->finished);
            connection->data_sent += stream->output.sent - sent;
        }
        write_stream_frames(self, index);
        connection->turn = self->sent.piece_count != pieces ? (uint8_t)index : connection->turn;
    }
}

/* The entries of the table that only probes may take. A large packet that is lost may have to go
 * again as two small ones, so half of the table is kept for that. */
static size_t spare_entries(const tare_quic_connection *connection, bool large) {
    return SPARE_ENTRIES + (large ? tare_quic_sent_limit(&connection->quic->config) / 2 : 0);
}

/* Returns the packet's size, or zero if nothing is due at this level. */
static size_t build(tare_quic_connection *connection, unsigned level, bool may_send,
                    uint8_t *output) {
    tare_quic_space *space = &connection->spaces[level];
    size_t entries = tare_quic_sent_limit(&connection->quic->config) - connection->sent_count;
    bool probing = connection->probes && connection->probe_level == level;
    bool large = TARE_FAST_PATHS && (connection->was_large || connection->size_probe);
    draft self;
    begin(&self, connection, level, output);
    self.packet.capacity += tare_quic_packet_size(connection) - TARE_QUIC_PACKET_SIZE;
    if (may_send || probing) {
        write_lost(&self);
    }
    size_t ack_size = 0;
    if (space->owes_ack && room_of(&self) >= ACK_ROOM) {
        ack_size = self.packet.size;
        write_ack(space, &self.packet);
        ack_size = self.packet.size - ack_size;
    }
    if ((may_send || probing) && entries > (probing ? 0 : spare_entries(connection, large))) {
        if (level == QUIC_APPLICATION && connection->due &&
            room_of(&self) >= CONNECTION_FRAMES_ROOM) {
            write_connection_frames(&self);
        }
        write_new(&self, &space->crypto, QUIC_CRYPTO_STREAM, UINT64_MAX, false);
        if (level == QUIC_APPLICATION) {
            write_streams(&self);
        }
        if (probing && self.packet.size == self.header_size + ack_size) {
            tare_write_u8(&self.packet, QUIC_PING);
        }
    }
    if (self.packet.size == self.header_size) {
        return 0;
    }
    bool elicits = self.packet.size > self.header_size + ack_size;
    /* Section 14.1. */
    size_t size = seal(&self, elicits && level == QUIC_INITIAL ? TARE_QUIC_PACKET_SIZE : 0);
    if (!size) {
        tare_quic_fail(connection, TARE_ERROR_STATE, QUIC_INTERNAL_ERROR);
    } else if (elicits) {
        connection->probes = (uint8_t)(connection->probes - probing);
        note_sent(&self, size);
    }
    return size;
}

static bool can_send_at(const tare_quic_connection *connection, unsigned level) {
    return connection->spaces[level].write.packet.aead.algorithm &&
           (level != QUIC_APPLICATION || connection->established);
}

/* RFC 9001 section 6.1: the next update waits until the peer has followed the last. */
static void age_keys(tare_quic_connection *connection) {
    const tare_quic_space *space = &connection->spaces[QUIC_APPLICATION];
    uint32_t used = space->next_number - connection->write_phase_start;
    if (used >= 2 * PACKETS_PER_KEY - 1024) {
        tare_quic_fail(connection, TARE_ERROR_LIMIT, QUIC_AEAD_LIMIT_REACHED);
    } else if (used >= PACKETS_PER_KEY && connection->write_phase == connection->read_phase &&
               space->acknowledged > connection->write_phase_start &&
               tare_quic_next_write_key(connection) != TARE_OK) {
        tare_quic_fail(connection, TARE_ERROR_STATE, QUIC_INTERNAL_ERROR);
    }
}

/* Section 14.4. The sizes are those of Ethernet under IPv4 and IPv6, and of a WireGuard tunnel. A
 * probe goes as a segment, since a port refuses one of those rather than have it fragmented. */
static void probe_size(tare_quic_connection *connection, uint8_t *output) {
    static const uint16_t sizes[] = {1472, 1452, 1372};
    const tare_quic *quic = connection->quic;
    const tare_endpoint_operations *operations = quic->endpoint->operations;
    if (connection->found_size || connection->size_probe || connection->timeouts ||
        connection->data_sent < SIZE_SEARCH_START || connection->failure != TARE_OK ||
        connection->challenge_at != TARE_NEVER || !operations->send_segments ||
        quic->config.batch < 2 || connection->in_flight + sizes[0] > connection->window ||
        connection->sent_count + spare_entries(connection, true) >=
            tare_quic_sent_limit(&quic->config)) {
        return;
    }
    while (connection->sizes_tried < TARE_COUNT(sizes)) {
        uint16_t size = sizes[connection->sizes_tried++];
        size = connection->peer_size && connection->peer_size < size ? connection->peer_size : size;
        if (size == TARE_QUIC_PACKET_SIZE) {
            continue;
        }
        draft self;
        begin(&self, connection, QUIC_APPLICATION, output);
        tare_write_u8(&self.packet, QUIC_PING);
        tare_datagram probe = {.data = {output, seal(&self, size)},
                               .peer = connection->path.peer,
                               .local = connection->path.local};
        if (probe.data.size && operations->send_segments(quic->endpoint, &probe, size) == TARE_OK) {
            connection->size_probe = self.sent.number + 1;
            note_sent(&self, size);
            return;
        }
    }
}

tare_time tare_quic_send(tare_quic_connection *connection) {
    tare_quic *quic = connection->quic;
    uint8_t *batch = quic->output + TARE_QUIC_PACKET_SIZE;
    size_t full = tare_quic_packet_size(connection);
    size_t filled = 0;
    bool paced = false;
    age_keys(connection);
    if (TARE_FAST_PATHS) {
        probe_size(connection, batch);
    }
    for (unsigned level = 0; level < QUIC_LEVELS && connection->failure == TARE_OK &&
                             connection->challenge_at == TARE_NEVER;) {
        size_t size = 0;
        if (can_send_at(connection, level)) {
            bool open = connection->in_flight + full <= connection->window;
            paced = open && connection->pace_at > tare_quic_now(connection) + PACING_SLACK;
            size = build(connection, level, open && !paced, batch + filled);
        }
        level += !size;
        filled += size;
        /* Only the last of a batch may be short. */
        if (size &&
            (size < full || filled + full > (size_t)quic->config.batch * TARE_QUIC_PACKET_SIZE)) {
            send_batch(quic, &connection->path, tare_slice_of(batch, filled), full);
            filled = 0;
        }
        if (size && tare_task_yields(&connection->task)) {
            break;
        }
    }
    send_batch(quic, &connection->path, tare_slice_of(batch, filled), full);
    return paced ? connection->pace_at : TARE_NEVER;
}

size_t tare_quic_send_path_frame(tare_quic_connection *connection, const tare_quic_path *path,
                                 unsigned type, const uint8_t *data, size_t allowed) {
    draft self;
    begin(&self, connection, QUIC_APPLICATION, connection->quic->output);
    tare_write_u8(&self.packet, (uint8_t)type);
    tare_write_bytes(&self.packet, tare_slice_of(data, sizeof connection->challenge));
    if (self.packet.size + QUIC_TAG_SIZE > allowed) {
        return 0;
    }
    size_t size = seal(&self, allowed >= TARE_QUIC_PACKET_SIZE ? TARE_QUIC_PACKET_SIZE : 0);
    tare_quic_send_to(connection->quic, path, tare_slice_of(self.packet.data, size));
    return size;
}

void tare_quic_write_close(tare_writer *packet, unsigned type, uint32_t code, const char *reason) {
    write_frame(packet, type, code);
    if (type == QUIC_CLOSE) {
        tare_write_u8(packet, 0);
    }
    tare_write_prefixed(packet, tare_slice_first(tare_text(reason), 63), 1);
}

/* The last words on our own stream share the fate of the close, as RFC 9114 section 5.3 advises. */
static void write_last_words(draft *self) {
    tare_quic_connection *connection = self->connection;
    size_t index = tare_quic_stream_count(connection) - 1;
    tare_quic_stream *own = &connection->streams[index];
    if (own->connection && !own->output_reset &&
        own->output.written - own->output.settled <= LAST_WORDS_ROOM) {
        uint64_t limit = credit_of(own);
        own->output.sent = own->output.settled;
        write_new(self, &own->output, index, limit, false);
    }
}

/* Section 10.2.3: a packet for each level that the peer may be at. */
void tare_quic_write_last_datagram(tare_quic_connection *connection, unsigned type, uint32_t code,
                                   tare_writer *datagram) {
    for (unsigned level = 0; level < QUIC_LEVELS; level++) {
        if (connection->spaces[level].write.packet.aead.algorithm) {
            draft self;
            begin(&self, connection, level, connection->quic->output);
            if (type == QUIC_APPLICATION_CLOSE) {
                write_last_words(&self);
            }
            tare_quic_write_close(&self.packet, type, code, NULL);
            tare_write_bytes(datagram, tare_slice_of(self.packet.data, seal(&self, 0)));
        }
    }
}
