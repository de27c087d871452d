/** @file
 * The one contract for ordered bytes. TCP, TLS and HTTP bodies all keep it.
 *
 * Data moves in borrowed memory: peek, then consume what was used; reserve, fill, then commit.
 * A call that cannot go on returns `TARE_AGAIN` and changes nothing, and the stream wakes its owner
 * when it is worth calling again. The stream may also do so because the task has spent its work
 * budget. A failure is final: later reserves repeat it, and so do peeks, after any input that the
 * stream still holds.
 *
 * Every stream ends with exactly one `tare_stream_close` or `tare_stream_abort`, also after a
 * failure. The pointer is dead from then on.
 * @ingroup net
 */
#ifndef TARE_STREAM_H
#define TARE_STREAM_H

#include <tare/address.h>
#include <tare/task.h>

TARE_BEGIN_DECLARATIONS

/** The most that can be demanded in one piece. Streams usually offer more. */
#define TARE_STREAM_PIECE 128

/** Layers add their framing to a demand, so ports and secure layers can meet one of this size. */
#define TARE_PORT_PIECE 256

typedef struct tare_stream tare_stream;

typedef struct tare_stream_info {
    tare_address peer, local;
    tare_slice protocol; /**< What a secure layer negotiated (ALPN); lives as long as the stream. */
    tare_stream *secure; /**< The secure layer that carries it, or NULL. */
} tare_stream_info;

/** For writers of ports and layers. Each entry is described at its call below. */
typedef struct tare_stream_operations {
    tare_status (*peek)(tare_stream *stream, tare_slice *input);
    void (*consume)(tare_stream *stream, size_t size);
    tare_status (*reserve)(tare_stream *stream, size_t minimum, tare_span *space);
    void (*commit)(tare_stream *stream, size_t size);
    void (*finish)(tare_stream *stream);
    void (*close)(tare_stream *stream, bool abort);
    void (*describe)(tare_stream *stream, tare_stream_info *info);
} tare_stream_operations;

/* Calls of `close`, `accept` and `send` are bracketed, since lwIP has macros of those names. */
/** Why a stream last gave `TARE_AGAIN`, for owners that drop stalled peers. */
enum {
    TARE_DELAY_PEER = 0,
    TARE_DELAY_LOCAL = 1,  /**< It waits its turn for memory or time here. */
    TARE_DELAY_PARTIAL = 2 /**< More has come, but not yet all of a record. */
};

struct tare_stream {
    const tare_stream_operations *operations;
    tare_task *owner; /**< Whom to wake. Set it to hand the stream over, then wake that task. */
    uint8_t delay;
};

/** Shows one or more bytes of input, split anywhere. The view lasts until the next peek or consume,
 * or until the task returns. Gives `TARE_END` once the peer has finished and all is consumed. */
TARE_MUST_USE static inline tare_status tare_stream_peek(tare_stream *stream, tare_slice *input) {
    return stream->operations->peek(stream, input);
}

/** Drops the first `size` bytes of the last peek. Only this opens the peer's window. */
static inline void tare_stream_consume(tare_stream *stream, size_t size) {
    stream->operations->consume(stream, size);
}

/** Lends at least `minimum` bytes (1 to `TARE_STREAM_PIECE`) to write into, until the next reserve
 * or commit, or until the task returns. Reserve before changing state, so that a refusal changes
 * nothing. After `tare_stream_finish` it fails with `TARE_ERROR_STATE`. */
TARE_MUST_USE static inline tare_status tare_stream_reserve(tare_stream *stream, size_t minimum,
                                                            tare_span *space) {
    return stream->operations->reserve(stream, minimum, space);
}

/** Sends the first `size` bytes of the last reservation, at the latest when the task returns. */
static inline void tare_stream_commit(tare_stream *stream, size_t size) {
    stream->operations->commit(stream, size);
}

/** Half-close: no more output follows. Input goes on. */
static inline void tare_stream_finish(tare_stream *stream) {
    stream->operations->finish(stream);
}

/** Lets go. The stream delivers what was committed, for a bounded time, and discards input. */
static inline void tare_stream_close(tare_stream *stream) {
    (stream->operations->close)(stream, false);
}

/** Lets go at once, so that the peer sees a failure and not an end. */
static inline void tare_stream_abort(tare_stream *stream) {
    (stream->operations->close)(stream, true);
}

/** What is not known is zero. */
void tare_stream_describe(tare_stream *stream, tare_stream_info *info);

/** Copies out as much of `*data` as the stream takes, and leaves the rest in `*data`.
 * Returns `TARE_OK` once nothing is left. */
TARE_MUST_USE tare_status tare_stream_write(tare_stream *stream, tare_slice *data);

/** Appends input to `writer`. Returns `TARE_OK` once that holds `size` bytes, and
 * `TARE_ERROR_SPACE` if it never can. */
TARE_MUST_USE tare_status tare_stream_read(tare_stream *stream, tare_writer *writer, size_t size);

/** Appends input to `line`, and returns `TARE_OK` once that holds a whole one, without its LF or
 * CRLF. Set its `size` to zero for the next. Fails with `TARE_ERROR_SPACE` if the line and its CR
 * do not fit. At `TARE_END`, it holds whatever followed the last line. */
TARE_MUST_USE tare_status tare_stream_read_line(tare_stream *stream, tare_writer *line);

/** Moves bytes until either side has to wait. Returns `TARE_END` at the end of `from`. */
TARE_MUST_USE tare_status tare_stream_copy(tare_stream *from, tare_stream *to);

/** One direction of a relay: copies, and at the end of `from` finishes `to` and sets `*ended`.
 * Gives `TARE_OK` or a failure. */
TARE_MUST_USE tare_status tare_stream_pump(tare_stream *from, tare_stream *to, bool *ended);

/** Something that turns one stream into another, such as TLS. */
typedef struct tare_layer {
    /** On success the layer owns `below`, and `*above` has `below`'s former owner. `host` is the
     * name that was dialled, or empty for an accepted stream. Returns `TARE_ERROR_EXHAUSTED`,
     * leaving `below` alone, if there is no free slot. */
    tare_status (*wrap)(struct tare_layer *layer, tare_stream *below, tare_slice host,
                        tare_stream **above);
    /** Optional. Like a peek at `above`, but `TARE_OK` only says that input has begun to come, and
     * no shared buffer is taken for it. An owner that may have to queue before it can consume asks
     * this first, or it would hold a buffer that those ahead of it need. */
    tare_status (*probe)(tare_stream *above);
} tare_layer;

typedef struct tare_listener tare_listener;

typedef struct tare_listener_operations {
    tare_status (*accept)(tare_listener *listener, tare_task *owner, tare_stream **stream);
    bool (*pending)(tare_listener *listener);
    void (*close)(tare_listener *listener);
} tare_listener_operations;

/** Wakes its owner when a peer arrives. Peers that are not accepted wait in the port's backlog. */
struct tare_listener {
    const tare_listener_operations *operations;
    tare_task *owner;
    tare_address address; /**< With the real port, if zero was asked for. */
};

/** Takes the next peer, for `owner`, which is not woken for input that is there already.
 * Gives `TARE_AGAIN` if there is none, and `TARE_ERROR_EXHAUSTED` if the port has no slot for it;
 * the listener's owner is woken when either changes. An owner that stops before either, because it
 * is full, must call again by itself. */
TARE_MUST_USE static inline tare_status
tare_listener_accept(tare_listener *listener, tare_task *owner, tare_stream **stream) {
    return (listener->operations->accept)(listener, owner, stream);
}

/** Whether a peer is waiting, for a full server that could make room. */
static inline bool tare_listener_pending(tare_listener *listener) {
    return listener->operations->pending(listener);
}

static inline void tare_listener_close(tare_listener *listener) {
    (listener->operations->close)(listener);
}

TARE_END_DECLARATIONS
#endif
