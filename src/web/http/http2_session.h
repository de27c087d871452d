/* What the parts of HTTP/2 know of each other. Sections are those of RFC 9113.
 *
 * A session is one connection, run by that connection's task: it reads frames, and then gives each
 * stream a turn. Input never waits for a stream, because all credit is backed by the buffer. */
#ifndef TARE_HTTP2_SESSION_H
#define TARE_HTTP2_SESSION_H

#include "http_block.h"
#include "http_common_fields.h"
#include "http_server.h"
#include <tare/http2.h>

#define TARE_H2_FRAME_HEAD 9U
#define TARE_H2_LARGEST_FRAME 16384U
#define TARE_H2_FIRST_WINDOW 65535
#define TARE_H2_LARGEST_WINDOW INT32_MAX

enum {
    TARE_H2_DATA,
    TARE_H2_HEADERS,
    TARE_H2_PRIORITY,
    TARE_H2_RST_STREAM,
    TARE_H2_SETTINGS,
    TARE_H2_PUSH_PROMISE,
    TARE_H2_PING,
    TARE_H2_GOAWAY,
    TARE_H2_WINDOW_UPDATE,
    TARE_H2_CONTINUATION
};

enum {
    TARE_H2_ACK = 1,
    TARE_H2_END_STREAM = 1,
    TARE_H2_END_HEADERS = 4,
    TARE_H2_PADDED = 8,
    TARE_H2_HAS_PRIORITY = 32
};

enum {
    TARE_H2_HEADER_TABLE_SIZE = 1,
    TARE_H2_ENABLE_PUSH,
    TARE_H2_MAX_CONCURRENT_STREAMS,
    TARE_H2_INITIAL_WINDOW_SIZE,
    TARE_H2_MAX_FRAME_SIZE,
    TARE_H2_MAX_HEADER_LIST_SIZE
};

enum {
    TARE_H2_NO_ERROR,
    TARE_H2_PROTOCOL_ERROR,
    TARE_H2_INTERNAL_ERROR,
    TARE_H2_FLOW_CONTROL_ERROR,
    TARE_H2_STREAM_CLOSED = 5,
    TARE_H2_FRAME_SIZE_ERROR,
    TARE_H2_REFUSED_STREAM,
    TARE_H2_CANCEL,
    TARE_H2_COMPRESSION_ERROR,
    TARE_H2_ENHANCE_YOUR_CALM = 11,
    TARE_H2_SILENTLY = 0xff /* In place of a code: the stream ends without a reset. */
};

typedef struct tare_http2 {
    tare_http2_config config;
    tare_http_server *server;
    tare_task task; /* Makes room for connections that wait. */
    tare_timer timer;
    tare_pool pool;
    tare_quota quota;
    tare_link sessions;
    tare_http2_counters counters;
} tare_http2;

typedef struct tare_http2_session tare_http2_session;

typedef struct tare_http2_stream {
    tare_http_wait wait;
    tare_link link;
    tare_lease exchange;
    tare_http2_session *session;
    uint8_t *spill;           /* Takes output while the peer's window is less than is demanded. */
    uint64_t length, arrived; /* Of the request's body. */
    uint32_t id;
    int32_t window; /* What may be sent. */
    int32_t credit; /* What the peer may send; below zero after early data. */
    /* Its region of the session's buffer, and the unread body in that. Until the stream has
     * started, its head comes before `start`. */
    uint32_t offset, size, start, end;
    uint32_t progress, session_progress, discarded;
    uint16_t field_sent; /* Of the field that is split between two frames. */
    uint8_t output_state, waits_for, blocked_elsewhere, code;
    bool has_head, started, input_ended, heard_out, expects, block_ends, spilling;
    bool ending; /* It is over, and has only `code` left to send. */
} tare_http2_stream;

/* Values of `output_state`. */
enum { TARE_H2_HEAD, TARE_H2_BODY, TARE_H2_SENT };

/* Bits of `waits_for`: something of this stream alone, or room that all streams share. */
enum { TARE_H2_WAITS_ALONE = 1, TARE_H2_WAITS_SHARED = 2 };

typedef struct tare_http2_frame {
    uint32_t id, left; /* `left` does not count the padding. */
    uint8_t type, flags, padding;
    uint8_t state, wanted, gathered;
    uint8_t bytes[TARE_H2_FRAME_HEAD];
} tare_http2_frame;

struct tare_http2_session {
    tare_link link;
    tare_http2 *service;
    tare_http_connection *connection;
    tare_link streams, spare_streams;
    tare_timer patience; /* For early data that does not fit. */
    uint8_t *buffer;
    tare_writer output;          /* The transport's reservation, which many frames share. */
    tare_http2_stream *writing;  /* Its field block is half sent, so no other frame may be. */
    tare_http2_stream *receiver; /* Whose handler is being shown `direct`, in the transport. */
    tare_slice direct;
    uint8_t *last_data; /* The head of the latest DATA frame, until `output` is flushed. */
    const char *cause;  /* Set once the session is to end, with `code`. */
    tare_time forgiven_at;
    uint64_t opened, reset; /* A bit for each of the latest streams; bit 0 is `last_id`. */
    uint32_t last_id, buffer_used, waste, progress;
    uint32_t updates_due;  /* Each DATA frame earns the peer an update of each window. */
    uint32_t received;     /* Of the connection's window. */
    uint32_t sent_in_turn; /* By the stream at the front. */
    int32_t window, first_window;
    tare_status broken; /* The transport's failure. */
    uint32_t turns;     /* Counts what may make room for input that is held up. */
    uint8_t code, control_size;
    bool running, greeted, acknowledged, peer_leaving, input_ended;
    bool delayed;   /* Input waits for memory on this side, so the peer has not stalled. */
    bool jammed;    /* The transport has refused output since this run began. */
    bool congested; /* Streams wait for shared room, so new ones go to the back. */
    bool suspect;   /* A stream has been dropped for stalling. */
    bool impatient; /* Early data has held up the input for too long once. */
    bool table_shrunk, table_announced;
    /* How many constant fields the peer's table holds, and that count just after each was added. */
    uint8_t table_count, table_places[TARE_HTTP_CONSTANT_FIELDS];
    uint8_t control[TARE_STREAM_PIECE]; /* Frames that wait for the transport. */
    tare_http2_frame frame;
    tare_http2_block block;
    tare_hpack_decoder decoder;
};

static inline tare_http_slot *tare_http2_slot(const tare_http2_stream *stream) {
    return stream->started ? stream->exchange.block : NULL;
}

static inline bool tare_http2_reply_sent(const tare_http2_stream *stream) {
    return stream->output_state == TARE_H2_SENT;
}

static inline tare_http2_stream *tare_http2_stream_at(tare_link *link) {
    return TARE_CONTAINER(link, tare_http2_stream, link);
}

/* The window that each stream starts with. Together they take a quarter of the buffer. */
static inline uint32_t tare_http2_first_credit(const tare_http2_session *session) {
    const tare_http2_config *config = &session->service->config;
    return (uint32_t)tare_min(config->buffer_size / 4 / config->streams, TARE_H2_FIRST_WINDOW);
}

/* http2_session.c */

/* A connection error. Only the first counts. */
void tare_http2_fail(tare_http2_session *session, unsigned code, const char *cause);
/* Ends the session at once, from another task. */
void tare_http2_give_up(tare_http2_session *session, tare_status cause);
/* Counts frames that do no useful work, and ends a flood. */
void tare_http2_waste(tare_http2_session *session, uint32_t frames);

/* http2_frames.c */

void tare_http2_expect_preface(tare_http2_session *session);
/* Takes bytes off `*input`. Leaves some only if it has to wait, or the session has failed. */
void tare_http2_read(tare_http2_session *session, tare_slice *input);

/* http2_fields.c */

/* `stream` is NULL for a block that only has to keep the table in step. */
void tare_http2_block_begin(tare_http2_session *session, tare_http2_stream *stream);
void tare_http2_block_read(tare_http2_session *session, tare_slice input);
void tare_http2_block_end(tare_http2_session *session);
/* Moves a head from the buffer to the stream's new exchange, and judges it. */
void tare_http2_unpack_head(tare_http2_stream *stream, tare_http_head *head);

/* http2_buffer.c */

static inline uint8_t *tare_http2_region(const tare_http2_stream *stream) {
    return stream->session->buffer + stream->offset;
}

static inline uint32_t tare_http2_buffer_free(const tare_http2_session *session) {
    return session->service->config.buffer_size - session->buffer_used;
}

/* The buffer has room for it. Regions stay packed, so others may move. */
void tare_http2_resize(tare_http2_stream *stream, uint32_t size);
/* Returns how much of `data` was stored. */
size_t tare_http2_store(tare_http2_stream *stream, tare_slice data);
/* Gives the peer credit for the room that a running stream has. */
void tare_http2_top_up(tare_http2_stream *stream);
tare_status tare_http2_peek(tare_http_slot *slot, tare_slice *input);
void tare_http2_consume(tare_http_slot *slot, size_t size);

/* http2_stream.c */

/* NULL unless it is open. */
tare_http2_stream *tare_http2_find(tare_http2_session *session, uint32_t id);
/* NULL if all are in use. */
tare_http2_stream *tare_http2_open(tare_http2_session *session, uint32_t id);
/* A stream error, for a stream that may be closed. The control queue has room. */
void tare_http2_reset(tare_http2_session *session, uint32_t id, unsigned code);
/* Cuts off the exchange for `cause`, and ends the stream with `code`. */
void tare_http2_abort(tare_http2_stream *stream, tare_status cause, unsigned code);
/* The peer has sent END_STREAM. */
void tare_http2_end_input(tare_http2_stream *stream);
/* Takes the stream as far as it goes, which may be its end. */
void tare_http2_serve(tare_http2_stream *stream);
void tare_http2_serve_all(tare_http2_session *session);

/* Section 5.1: what was under way when a stream was reset is ignored. */
static inline uint64_t tare_http2_bit(const tare_http2_session *session, uint32_t id) {
    uint32_t age = (session->last_id - id) / 2;
    return age < 64 ? (uint64_t)1 << age : 0;
}

/* http2_output.c */

/* Whether the control queue can take the frames that one more from the peer may cause. */
bool tare_http2_can_answer(tare_http2_session *session);
void tare_http2_queue(tare_http2_session *session, unsigned type, unsigned flags, uint32_t id,
                      tare_slice payload);
void tare_http2_queue_number(tare_http2_session *session, unsigned type, uint32_t id,
                             uint32_t number);
/* Each returns whether all has gone. */
bool tare_http2_send_control(tare_http2_session *session);
bool tare_http2_send_goaway(tare_http2_session *session);
bool tare_http2_send_reply(tare_http2_stream *stream);
/* Hands what has been written to the transport. */
void tare_http2_flush(tare_http2_session *session);
tare_status tare_http2_reserve(tare_http_slot *slot, size_t minimum, tare_span *space);
void tare_http2_commit(tare_http_slot *slot, size_t size);

/* When another task finds the peer stalled, the session has to run to start the clock. */
static inline void tare_http2_blocked(tare_http2_stream *stream, unsigned reason) {
    if (!stream->waits_for && !tare_http2_slot(stream)->in_handler) {
        stream->blocked_elsewhere = (uint8_t)reason;
        tare_task_wake(&stream->session->connection->task);
    }
    stream->waits_for |= (uint8_t)reason;
}

#endif
