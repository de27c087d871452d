/* What the server, the exchanges and the HTTP versions that carry them know of each other. */
#ifndef TARE_HTTP_SERVER_H
#define TARE_HTTP_SERVER_H

#include "../../core/compiler.h"
#include "../../core/list.h"
#include "http1_codec.h"
#include <tare/date.h>
#include <tare/http.h>

#define TARE_HTTP_LISTENERS 4

/* What a peer is being waited for. Each queue has one timeout and so stays in order, which is why
 * the server needs one timer in all. The first two hold no exchange. */
enum { TARE_WAIT_FRESH, TARE_WAIT_IDLE, TARE_WAIT_HEAD, TARE_WAIT_BODY, TARE_WAIT_QUEUES };

typedef struct tare_http_wait {
    tare_time since; /* While an exchange waits for its handler: how long it had waited before. */
    tare_link link;
    /* Frees what is held, at once. The wait has left its queue. */
    void (*drop)(struct tare_http_wait *wait, tare_status cause);
    uint8_t queue;
    uint8_t listener;
} tare_http_wait;

typedef struct tare_http_slot tare_http_slot;

/* The body operations of an HTTP version, as in the stream contract. Reserving sends the reply's
 * head first if need be, and `minimum` is at least one. */
typedef struct tare_http_carrier {
    tare_status (*peek)(tare_http_slot *slot, tare_slice *input);
    void (*consume)(tare_http_slot *slot, size_t size);
    tare_status (*reserve)(tare_http_slot *slot, size_t minimum, tare_span *space);
    void (*commit)(tare_http_slot *slot, size_t size);
} tare_http_carrier;

typedef struct tare_http_reply_state {
    uint64_t length, written;
    tare_slice rest; /* Of a whole body that the carrier is still to send. */
    /* Field lines in the store: headers up to `trailers`, and trailers from there to its end. */
    uint16_t headers, trailers;
    uint16_t code; /* Zero until the reply begins. */
    bool bodiless; /* The length is only announced, or not even that. */
    bool finished;
    bool leaving; /* Set by the carrier with the first byte; the reply can no longer be replaced. */
    bool cut;     /* The carrier is to abort. */
} tare_http_reply_state;

typedef struct tare_http1_exchange {
    tare_http1_chunks input; /* `left` also counts a body of known length. */
    uint8_t *chunk;          /* The size line of the output chunk that is reserved. */
    uint32_t progress, discarded;
    uint8_t input_state, output_state;
    bool expects, chunked, closes, waits_for_peer, blocked_elsewhere, heard_out;
    bool offered; /* The connection may be taken. */
} tare_http1_exchange;

/* An exchange. Its memory follows it: the store grows from the front, and claims from the back. */
struct tare_http_slot {
    void *pool_link;
    uint32_t generation; /* Zero while free. */
    uint32_t index;
    tare_http_parser parser;
    /* From here on, all starts as zero. */
    tare_http_server *server;
    tare_stream body;       /* Its owner is the carrier's task. */
    tare_stream *transport; /* NULL once it has been taken. */
    const tare_http_carrier *carrier;
    tare_http_reply_state reply;
    uint64_t received;
    const tare_http_route *handler; /* The middleware or route whose turn it is. */
    struct tare_http_claim *claims;
    tare_writer *gathered;
    uint32_t middleware_run;
    tare_status failure;
    uint16_t middleware_headers; /* Where the headers that outlast a failure end. */
    uint8_t next_middleware;
    bool dispatched, routed;
    bool in_handler; /* The carrier's task is running, and will see any change. */
    union {
        tare_http1_exchange http1;
        struct tare_http2_stream *http2;
        struct tare_http3_request *http3;
    };
};

typedef struct tare_http_connection {
    tare_http_wait wait; /* First, since the pool writes its link over the start of a free one. */
    tare_task task;
    tare_http_server *server;
    tare_stream *stream; /* NULL while free. */
    tare_lease exchange;
    bool has_input, had_blank, started, has_version, bad_preface;
    bool described, secure; /* The second is known once the first is set. */
    uint8_t kept;           /* Exchanges in a row that it kept while others waited. */
} tare_http_connection;

typedef struct tare_http_listener {
    tare_listener *listener;
    tare_layer *layer;
    tare_stream *parked; /* Accepted, while the layer had no slot. */
} tare_http_listener;

struct tare_http_server {
    tare_http_config config;
    tare_loop *loop;
    tare_task task;
    tare_timer timer;
    tare_pool connection_pool, exchange_pool;
    tare_quota connections, exchanges;
    uint8_t *connection_memory, *exchange_memory;
    tare_link queues[TARE_WAIT_QUEUES];
    tare_http_listener listeners[TARE_HTTP_LISTENERS];
    tare_http_counters counters;
    uint32_t generation;
    uint32_t middleware_initials; /* Of the paths that any middleware may take. */
    bool crowded; /* Someone waits for a connection, so the next reply closes its own. */
    uint8_t date_size;
    uint8_t date[TARE_HTTP_DATE_SIZE + 8];
    tare_time date_until;
    /* Set by tare_http2_start. Sees each connection's first head, and may take the connection. */
    bool (*adopt)(tare_http_connection *connection, tare_http_slot *slot);
    struct tare_http2 *http2;
};

/* http_waits.c */

/* How long a peer may keep what others want. A new connection gets time to send its request. */
#define TARE_HTTP_IDLE_GRACE TARE_MILLISECONDS(250)

/* Moves `wait` to `queue`, as having waited from `since`. */
void tare_http_wait_for(tare_http_server *server, tare_http_wait *wait, unsigned queue,
                        tare_time since);
void tare_http_check_by(tare_http_server *server, tare_time deadline);
void tare_http_expire(tare_http_server *server);
/* Drops the longest waiter that may be dropped, and returns whether there was one. With
 * `listener` below TARE_HTTP_LISTENERS, only among that listener's. */
bool tare_http_evict(tare_http_server *server, unsigned first_queue, unsigned listener);

/* http_server.c */

/* The whole Date line; empty where the time is unknown. */
tare_slice tare_http_date_line(tare_http_server *server);

/* The body of the reply `code` to a failure. */
const char *tare_http_explain(const tare_http_server *server, tare_status cause, unsigned code);

/* http_exchange.c */

void tare_http_slot_begin(tare_http_server *server, tare_http_slot *slot, tare_task *task,
                          tare_stream *transport, const tare_http_carrier *carrier);
/* Zeroed memory from the back, or NULL. */
void *tare_http_slot_claim(tare_http_slot *slot, size_t size);
/* Where the trailers go; NULL if there is no room, which has been answered. */
tare_http_fields *tare_http_slot_trailers(tare_http_slot *slot);
/* Ends the handler's part for `cause`. Answers with `code` and `text` if it is not too late, and
 * otherwise, or with a code of zero, cuts the reply off. Only the first failure counts. */
tare_status tare_http_slot_fail(tare_http_slot *slot, tare_status cause, unsigned code,
                                const char *text);
tare_http_slot *tare_http_slot_of(tare_http_exchange exchange);

/* http_reply.c */

extern const tare_stream_operations tare_http_body_operations;
/* Replaces any reply with a short text. */
void tare_http_answer(tare_http_slot *slot, unsigned code, const char *text);

/* As `tare_http_add_header`, for whole lines that are constants of the library. */
TARE_MUST_USE tare_status tare_http_add_own_lines(tare_http_exchange exchange, const char *lines);

/* http_router.c */

/* One bit for the byte after a path's first slash. Several bytes share each. */
static inline uint32_t tare_http_initial(uint8_t byte) {
    return 1U << (byte & 31U);
}

/* Takes over once the head is read or refused: runs the handlers as far as they go. */
void tare_http_dispatch(tare_http_slot *slot);
void tare_http_hand_over(tare_http_slot *slot);
/* Sends the final event. The carrier then returns the slot to the pool. */
void tare_http_slot_end(tare_http_slot *slot);

/* http1_connection.c */

void tare_http1_open(tare_http_server *server, tare_http_connection *connection, unsigned listener);
void tare_http1_run(tare_task *task);
/* Ends any exchange, closes the stream and frees the connection. */
void tare_http_close(tare_http_connection *connection, bool abort);

/* http1_input.c and http1_output.c */

tare_status tare_http1_peek(tare_http_slot *slot, tare_slice *input);
void tare_http1_consume(tare_http_slot *slot, size_t size);
bool tare_http1_input_ended(const tare_http_slot *slot);
tare_status tare_http1_reserve(tare_http_slot *slot, size_t minimum, tare_span *space);
void tare_http1_commit(tare_http_slot *slot, size_t size);
/* Sends what there is of the reply. Returns TARE_OK once all of it has gone. */
tare_status tare_http1_flush(tare_http_slot *slot);

/* A peer that moves fewer bytes than this has not stopped stalling. */
#define TARE_HTTP_PROGRESS 256

/* When another task moves the bytes, the connection has to run to restart the clock. */
static inline void tare_http1_moved(tare_http_slot *slot, size_t size) {
    if (slot->http1.progress < TARE_HTTP_PROGRESS) {
        slot->http1.progress += (uint32_t)tare_min(size, TARE_HTTP_PROGRESS);
        if (slot->http1.waits_for_peer && !slot->in_handler &&
            slot->http1.progress >= TARE_HTTP_PROGRESS) {
            tare_task_wake(slot->body.owner);
        }
    }
}

/* When another task finds the peer stalled, the connection has to run to start the clock. */
static inline void tare_http1_blocked(tare_http_slot *slot) {
    if (slot->transport->delay == TARE_DELAY_LOCAL) {
        return;
    }
    tare_http1_moved(slot, slot->transport->delay == TARE_DELAY_PARTIAL ? TARE_HTTP_PROGRESS : 0);
    if (!slot->in_handler && !slot->http1.waits_for_peer) {
        slot->http1.blocked_elsewhere = true;
        tare_task_wake(slot->body.owner);
    }
    slot->http1.waits_for_peer = true;
}

/* More of an unread body than this is not worth keeping the connection for. */
#define TARE_HTTP1_DISCARD_LIMIT 65536

#endif
