/* What the parts of QUIC know of each other. Sections are those of RFC 9000 unless one is named.
 *
 * The endpoint's task reads packets and only notes what they say. Each connection's task runs the
 * handshake and the timers, and builds packets from whatever is due. */
#ifndef TARE_QUIC_CONNECTION_H
#define TARE_QUIC_CONNECTION_H

#include "../../core/compiler.h"
#include <string.h>
#include <tare/port.h>
#include <tare/quic.h>
#include <tare/tls_carried.h>

#define QUIC_VERSION 1
#define QUIC_TAG_SIZE 16
#define QUIC_ID_SIZE 8
#define QUIC_LONGEST_ID 20
/* Both sides keep the least number of connection ids that section 18.2 allows. */
#define QUIC_IDS 2
#define QUIC_LARGEST_NUMBER (((uint64_t)1 << 62) - 1)
#define QUIC_INPUT_SIZE 1504
#define QUIC_ONE_WAY_SIZE 512
#define QUIC_PIECES 4
/* In place of the index of a stream. */
#define QUIC_CRYPTO_STREAM 255

enum { QUIC_INITIAL, QUIC_HANDSHAKE, QUIC_APPLICATION, QUIC_LEVELS };

enum {
    QUIC_PADDING,
    QUIC_PING,
    QUIC_ACK,
    QUIC_ACK_WITH_COUNTS,
    QUIC_RESET_STREAM,
    QUIC_STOP_SENDING,
    QUIC_CRYPTO,
    QUIC_NEW_TOKEN,
    QUIC_STREAM,
    QUIC_MAX_DATA = 0x10,
    QUIC_MAX_STREAM_DATA,
    QUIC_MAX_STREAMS,
    QUIC_MAX_ONE_WAY_STREAMS,
    QUIC_DATA_BLOCKED,
    QUIC_STREAM_DATA_BLOCKED,
    QUIC_STREAMS_BLOCKED,
    QUIC_ONE_WAY_STREAMS_BLOCKED,
    QUIC_NEW_CONNECTION_ID,
    QUIC_RETIRE_CONNECTION_ID,
    QUIC_PATH_CHALLENGE,
    QUIC_PATH_RESPONSE,
    QUIC_CLOSE,
    QUIC_APPLICATION_CLOSE,
    QUIC_HANDSHAKE_DONE
};

/* Section 20.1. Functions that read frames return one of these. */
enum {
    QUIC_NO_ERROR,
    QUIC_INTERNAL_ERROR,
    QUIC_CONNECTION_REFUSED,
    QUIC_FLOW_CONTROL_ERROR,
    QUIC_STREAM_LIMIT_ERROR,
    QUIC_STREAM_STATE_ERROR,
    QUIC_FINAL_SIZE_ERROR,
    QUIC_FRAME_ENCODING_ERROR,
    QUIC_TRANSPORT_PARAMETER_ERROR,
    QUIC_CONNECTION_ID_LIMIT_ERROR,
    QUIC_PROTOCOL_VIOLATION,
    QUIC_INVALID_TOKEN,
    QUIC_AEAD_LIMIT_REACHED = 15,
    QUIC_CRYPTO_ERROR = 0x100,
    QUIC_NOT_NOW = 0x200 /* No error: the packet goes unacknowledged, so that it comes again. */
};

/* Frames that are due for a connection. */
enum { QUIC_DUE_DONE = 1, QUIC_DUE_STREAMS = 2, QUIC_DUE_IDS = 4, QUIC_DUE_RETIRED = 8 };
/* The kinds of piece. The last three are also the frames that are due for a stream. */
enum { QUIC_BYTES = 1, QUIC_LAST_BYTES = 2, QUIC_CREDIT = 4, QUIC_RESET = 8, QUIC_STOP = 16 };

typedef struct tare_quic_id {
    uint8_t size, bytes[QUIC_LONGEST_ID];
} tare_quic_id;

typedef struct tare_quic_key {
    tare_aead aead; /* Its algorithm is NULL while there is no key. */
    uint8_t iv[12];
} tare_quic_key;

typedef struct tare_quic_keys {
    tare_quic_key packet;
    union {
        tare_aes aes;
        uint8_t chacha[32];
    } header;
} tare_quic_keys;

/* A ring for input. After its `size` bytes comes a bit for each that is here beyond `whole`. */
typedef struct tare_quic_receiver {
    uint64_t consumed, whole, highest;
    uint8_t *data;
    uint32_t size;
} tare_quic_receiver;

/* A ring for output, which keeps all from `settled` on. */
typedef struct tare_quic_sender {
    uint64_t settled, sent, written;
    uint8_t *data;
    uint32_t size;
    uint32_t unheld; /* While settling: the bytes after `settled` that no packet holds. */
} tare_quic_sender;

typedef struct tare_quic_stream {
    tare_stream stream;
    tare_quic_connection *connection; /* NULL while free. */
    tare_quic_receiver input;
    tare_quic_sender output;
    uint64_t id, credit, peer_credit;
    uint32_t code;
    uint8_t due;
    bool accepted, released, held;
    bool has_end, input_reset; /* With an end, that is at `input.highest`. */
    bool finished, end_sent, output_reset;
} tare_quic_stream;

/* What a packet said about one stream. */
typedef struct tare_quic_piece {
    uint32_t offset;
    uint16_t size;
    uint8_t stream, kind;
} tare_quic_piece;

enum { QUIC_SPENT, QUIC_IN_FLIGHT, QUIC_LOST };

/* A packet that asks for an acknowledgement. A lost one stays until its pieces are sent again. */
typedef struct tare_quic_sent {
    uint32_t number, time;
    uint16_t size;
    uint8_t level, state, due, piece_count;
    tare_quic_piece pieces[QUIC_PIECES];
} tare_quic_sent;

typedef struct tare_quic_space {
    uint64_t expected; /* One more than the largest number received. */
    uint64_t seen;     /* A bit for each number, down from that largest. */
    tare_quic_sender crypto;
    uint32_t next_number, acknowledged; /* The second is one more than the largest. */
    bool owes_ack;
    tare_quic_keys read, write;
} tare_quic_space;

typedef struct tare_quic_path {
    tare_address peer, local;
} tare_quic_path;

struct tare_quic_connection {
    tare_timer timer; /* First, since the pool writes its link over the start of a free one. */
    tare_quic *quic;  /* NULL while free. */
    tare_task task;
    tare_task *owner; /* NULL until it is accepted. */
    tare_tls_carried *tls;
    const tare_tls_suite *suite;
    tare_status failure;
    bool established, idle, evicted, unsettled, has_own_stream, awaits_delivery;
    uint8_t due;
    tare_time heard_at, useful_at, pinged_at, idle_timeout;

    /* The handshake, and the keys that follow from it. */
    tare_quic_space spaces[QUIC_LEVELS];
    tare_quic_receiver crypto;
    tare_slice parameters;
    uint8_t read_level, write_level;
    bool read_phase, write_phase;
    tare_quic_key former_key, next_key;
    uint64_t read_phase_start;
    uint32_t write_phase_start, forgeries;
    uint8_t read_secret[48], write_secret[48]; /* Of `next_key`, and of the key in use. */

    /* Connection ids. The peer's first is the one in use. */
    uint8_t ids[QUIC_IDS][QUIC_ID_SIZE];
    uint32_t id_numbers[QUIC_IDS], next_id_number;
    tare_quic_id peer_ids[QUIC_IDS];
    uint64_t peer_id_numbers[QUIC_IDS], retire_below, retired[2 * QUIC_IDS];
    uint8_t peer_id_count, retired_count, id_in_use;

    /* While a new path is being validated, nothing but challenges is sent on it. */
    tare_quic_path path, former_path;
    tare_time challenge_at; /* TARE_NEVER on a valid path. */
    uint32_t allowance;
    uint8_t challenge[8], challenges;
    bool
        challenged_briefly; /* In a datagram that proves nothing of the size that the path takes. */

    tare_quic_stream *streams;
    uint8_t *bytes;
    uint64_t opened[2], allowed[2]; /* Streams of the peer: two-way, then one-way. */
    uint64_t data_sent, peer_data_credit, peer_stream_credit[2];
    bool peer_allows_stream;
    uint8_t turn;

    /* RFC 9002. Times are in microseconds. */
    tare_quic_sent *sent;
    uint32_t sent_count, lost_count;
    uint32_t in_flight, window, threshold, growth;
    uint32_t latest_rtt, least_rtt, smoothed_rtt, rtt_variation, peer_ack_delay;
    tare_time recovery_start, last_sent_at, loss_at, pace_at;
    uint8_t peer_ack_exponent, timeouts, probes, probe_level;

    /* Section 14.3. Only a build for speed searches for a larger size of packet. */
    uint32_t size_probe;            /* The number of the probe that is on its way, plus one. */
    uint16_t found_size, peer_size; /* Each is zero while there is none. */
    uint8_t sizes_tried;
    bool was_large; /* A size has been found at some time. */

    uint8_t ticket[512];
};

/* What is left of a connection that this side has closed. */
typedef struct tare_quic_closing {
    tare_time due_at;
    tare_quic_path path;
    uint32_t interval, heard;
    uint8_t ids[QUIC_IDS][QUIC_ID_SIZE];
    uint8_t repeats, size; /* The size is zero while it is free. */
    uint8_t bytes[192];
} tare_quic_closing;

struct tare_quic {
    tare_quic_config config;
    tare_loop *loop;
    tare_tls *tls;
    tare_task task, *owner, *drainer;
    tare_timer timer;
    tare_quic_closing *closings; /* One for each connection, used in turn. */
    uint32_t next_closing;
    bool draining;
    tare_endpoint *endpoint;
    tare_pool pool;
    tare_quota quota;
    uint8_t *slots;
    uint8_t *output; /* Room for one packet, and then for a batch. */
    tare_quic_counters counters;
    tare_datagram datagram, *arrivals;
    uint8_t *input; /* The bytes of the arrivals, of which `datagram` is the latest taken. */
    uint8_t arrived, taken;
    uint8_t holds; /* Turns for which `datagram` may still wait for a slot. */
    uint8_t token_key[32], reset_key[32];
};

/* A packet's header, as far as it is in the clear. */
typedef struct tare_quic_packet {
    uint8_t *data;
    size_t size, number_at;
    tare_slice destination, source, token;
    uint32_t version;
    unsigned level; /* QUIC_LEVELS for a kind that is of no use. */
} tare_quic_packet;

static inline tare_slice tare_quic_id_bytes(const tare_quic_id *id) {
    return tare_slice_of(id->bytes, id->size);
}

static inline void tare_quic_set_id(tare_quic_id *id, tare_slice bytes) {
    id->size = (uint8_t)bytes.size;
    memcpy(id->bytes, bytes.data, bytes.size);
}

static inline bool tare_quic_has_id(const uint8_t *first, const uint8_t *second, tare_slice id) {
    return id.size == QUIC_ID_SIZE && (memcmp(first, id.data, QUIC_ID_SIZE) == 0 ||
                                       memcmp(second, id.data, QUIC_ID_SIZE) == 0);
}

static inline tare_time tare_quic_now(const tare_quic_connection *connection) {
    return tare_task_now(&connection->task);
}

/* The two-way streams come first, then the peer's one-way ones, and then our own. */
static inline size_t tare_quic_stream_count(const tare_quic_connection *connection) {
    return connection->quic->config.streams + TARE_QUIC_ONE_WAY_STREAMS + 1;
}

static inline uint32_t tare_quic_sent_limit(const tare_quic_config *config) {
    return 16 + config->streams + config->send_size / 512;
}

static inline uint32_t tare_quic_packet_size(const tare_quic_connection *connection) {
    return TARE_FAST_PATHS && connection->found_size ? connection->found_size
                                                     : TARE_QUIC_PACKET_SIZE;
}

/* For a path that is new, or may no longer take the size that was found. */
static inline void tare_quic_forget_size(tare_quic_connection *connection) {
    if (TARE_FAST_PATHS) {
        connection->size_probe = connection->found_size = connection->sizes_tried = 0;
    }
}

static inline uint64_t tare_quic_least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* quic_packets.c */

tare_slice tare_quic_read_bytes(tare_reader *reader);
/* The packet at the start of `bytes`. Of another version, only the ids are read. */
bool tare_quic_parse(tare_span bytes, tare_quic_packet *packet);
TARE_MUST_USE tare_status tare_quic_set_key(tare_quic_key *key, const tare_tls_suite *suite,
                                            const uint8_t *secret);
TARE_MUST_USE tare_status tare_quic_set_keys(tare_quic_keys *keys, const tare_tls_suite *suite,
                                             const uint8_t *secret);
TARE_MUST_USE tare_status tare_quic_initial_keys(tare_quic_keys *keys, tare_slice id,
                                                 const char *label);
void tare_quic_drop_keys(tare_quic_keys *keys);
/* Removes the header's protection, and moves `number_at` past the number. */
bool tare_quic_unmask(const tare_quic_keys *keys, tare_quic_packet *packet, uint64_t expected,
                      uint64_t *number);
bool tare_quic_open(const tare_quic_key *key, const tare_quic_packet *packet, uint64_t number,
                    tare_slice *payload);
/* A writer that holds the header, with room for the frames of a whole packet. */
tare_writer tare_quic_begin(uint8_t *output, unsigned level, tare_slice destination,
                            tare_slice source, bool phase);
/* Pads to at least `least` bytes. Returns the size, or zero if the cipher fails. */
size_t tare_quic_seal(const tare_quic_keys *keys, tare_writer *packet, size_t header_size,
                      uint32_t number, size_t least);
/* `packet` holds the original id after its length, and then the Retry. */
void tare_quic_write_retry_tag(tare_writer *packet);

/* quic_rings.c */

void tare_quic_receiver_init(tare_quic_receiver *receiver, uint8_t *data, uint32_t size);
/* The bytes end within the ring's size of `consumed`. */
void tare_quic_receive(tare_quic_receiver *receiver, uint64_t offset, tare_slice bytes);
tare_slice tare_quic_readable(const tare_quic_receiver *receiver);
/* Up to the ring's end, and `slack` bytes beyond. */
tare_span tare_quic_writable(const tare_quic_sender *sender, size_t slack);
void tare_quic_wrote(tare_quic_sender *sender, size_t size);
void tare_quic_copy_out(const tare_quic_sender *sender, uint64_t offset, size_t size,
                        tare_writer *packet);

/* quic_streams.c */

/* Any frame that names a stream. */
unsigned tare_quic_read_stream_frame(tare_quic_connection *connection, unsigned type,
                                     tare_reader *reader);
/* Frees the stream if nothing more can happen to it. */
void tare_quic_retire_stream(tare_quic_stream *stream);
/* Whether a closed stream has output that is not yet acknowledged. */
bool tare_quic_owes_output(const tare_quic_connection *connection);
void tare_quic_wake_owners(tare_quic_connection *connection);

/* quic_frames.c */

/* Sets `*moves` unless the packet only probes a path (section 9.1). */
unsigned tare_quic_read_frames(tare_quic_connection *connection, unsigned level, tare_slice payload,
                               bool *elicits, bool *moves);
/* Goes on to the peer's next connection id. */
void tare_quic_retire_peer_id(tare_quic_connection *connection, size_t index);

/* quic_recovery.c */

void tare_quic_recovery_init(tare_quic_connection *connection);
unsigned tare_quic_read_ack(tare_quic_connection *connection, unsigned level, tare_reader *reader);
void tare_quic_note_sent(tare_quic_connection *connection, const tare_quic_sent *sent);
/* Forgets spent packets, and frees the output and the streams that only they held. */
void tare_quic_settle(tare_quic_connection *connection);
void tare_quic_spend(tare_quic_connection *connection, tare_quic_sent *sent);
void tare_quic_drop_level(tare_quic_connection *connection, unsigned level);
tare_time tare_quic_probe_timeout(const tare_quic_connection *connection);
tare_time tare_quic_recovery_deadline(const tare_quic_connection *connection);
void tare_quic_recover(tare_quic_connection *connection);

/* quic_output.c */

void tare_quic_send_to(tare_quic *quic, const tare_quic_path *path, tare_slice bytes);
/* Returns when the pacer lets more go, or TARE_NEVER if it holds nothing back. */
tare_time tare_quic_send(tare_quic_connection *connection);
/* A challenge or a response, in a datagram of at most `allowed` bytes. Returns its size. */
size_t tare_quic_send_path_frame(tare_quic_connection *connection, const tare_quic_path *path,
                                 unsigned type, const uint8_t *data, size_t allowed);
void tare_quic_write_close(tare_writer *packet, unsigned type, uint32_t code, const char *reason);
void tare_quic_write_last_datagram(tare_quic_connection *connection, unsigned type, uint32_t code,
                                   tare_writer *datagram);

/* quic_closing.c */

void tare_quic_send_close(tare_quic_connection *connection, unsigned type, uint32_t code);
/* Returns whether the datagram is for a connection that has just been closed. */
bool tare_quic_answer_closed(tare_quic *quic, tare_slice id);
void tare_quic_repeat_closes(tare_quic *quic, bool stopping);

/* quic_handshake.c */

TARE_MUST_USE tare_status tare_quic_begin_handshake(tare_quic_connection *connection,
                                                    tare_slice original_id);
void tare_quic_shake(tare_quic_connection *connection);
TARE_MUST_USE tare_status tare_quic_next_read_key(tare_quic_connection *connection);
TARE_MUST_USE tare_status tare_quic_next_write_key(tare_quic_connection *connection);

/* quic_connection.c */

void tare_quic_run(tare_task *task);
/* Challenges the path with new data, and at most `allowance` bytes until more come from it. */
void tare_quic_challenge(tare_quic_connection *connection, uint32_t allowance);
/* Returns whether the packet was authentic and new. */
bool tare_quic_take_packet(tare_quic_connection *connection, tare_quic_packet *packet);
/* Only the first failure counts. The peer is told `code`, unless that is QUIC_NO_ERROR. */
void tare_quic_fail(tare_quic_connection *connection, tare_status cause, unsigned code);
void tare_quic_destroy(tare_quic_connection *connection);

/* quic_endpoint.c */

TARE_MUST_USE tare_status tare_quic_reset_token(const tare_quic *quic, const uint8_t *id,
                                                tare_writer *writer);

#endif
