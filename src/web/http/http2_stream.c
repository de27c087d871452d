/* A stream's life: it waits for an exchange, runs the handlers, and ends. */
#include "http2_session.h"

/* Some clients drop a whole reply if a reset follows it, though section 8.1 forbids that. They stop
 * sending once they have read a refusal, which takes a few windows at most. */
#define DISCARD_LIMIT (4 * TARE_H2_FIRST_WINDOW)

static const tare_http_carrier carrier = {tare_http2_peek, tare_http2_consume, tare_http2_reserve,
                                          tare_http2_commit};

static tare_http_server *server_of(const tare_http2_stream *stream) {
    return stream->session->service->server;
}

tare_http2_stream *tare_http2_find(tare_http2_session *session, uint32_t id) {
    for (tare_link *link = session->streams.previous; link != &session->streams;
         link = link->previous) {
        tare_http2_stream *stream = tare_http2_stream_at(link);
        if (stream->id == id) {
            return stream->ending ? NULL : stream;
        }
    }
    return NULL;
}

static void queue_reset(tare_http2_session *session, uint32_t id, unsigned code) {
    session->reset |= tare_http2_bit(session, id);
    tare_http2_queue_number(session, TARE_H2_RST_STREAM, id, code);
}

/* A field block has to be sent to its end, so a stream that is in one keeps its exchange. */
static void finish(tare_http2_stream *stream) {
    tare_http2_session *session = stream->session;
    if (session->writing == stream) {
        return;
    }
    if (stream->started) {
        tare_http_slot_end(stream->exchange.block);
        stream->started = false;
    }
    tare_lease_end(&stream->exchange, &server_of(stream)->exchanges);
    tare_list_remove(&stream->wait.link);
    tare_http2_resize(stream, 0);
    if (stream->code != TARE_H2_SILENTLY) {
        if (!tare_http2_can_answer(session)) {
            return;
        }
        queue_reset(session, stream->id, stream->code);
    }
    tare_list_remove(&stream->link);
    tare_list_append(session->spare_streams.next, &stream->link);
}

static void end(tare_http2_stream *stream, unsigned code) {
    stream->ending = true;
    stream->code = (uint8_t)code;
    if (code != TARE_H2_SILENTLY) {
        stream->session->reset |= tare_http2_bit(stream->session, stream->id);
    }
    finish(stream);
}

void tare_http2_abort(tare_http2_stream *stream, tare_status cause, unsigned code) {
    if (stream->started && !tare_http2_reply_sent(stream)) {
        tare_http_slot_fail(stream->exchange.block, cause, 0, NULL);
    }
    end(stream, code);
}

void tare_http2_reset(tare_http2_session *session, uint32_t id, unsigned code) {
    bool refused = code == TARE_H2_REFUSED_STREAM;
    session->service->counters.refused += refused;
    session->service->server->counters.malformed += !refused;
    tare_http2_stream *stream = tare_http2_find(session, id);
    queue_reset(session, id, code);
    if (stream) {
        tare_http2_abort(stream, TARE_ERROR_PROTOCOL, TARE_H2_SILENTLY);
    }
    tare_http2_waste(session, 1);
}

/* A peer that has had no answer yet is told why, if it will take that at once. */
static void drop(tare_http_wait *wait, tare_status cause) {
    tare_http2_stream *stream = TARE_CONTAINER(wait, tare_http2_stream, wait);
    tare_http2_session *session = stream->session;
    tare_http_slot *slot = tare_http2_slot(stream);
    tare_task_wake(&session->connection->task);
    session->suspect = true;
    session->output = tare_writer_of(NULL, 0);
    if (!slot->reply.finished) {
        tare_http_slot_fail(slot, cause, 408, tare_status_text(cause));
    }
    bool sent = !slot->reply.cut && tare_http2_send_reply(stream);
    tare_http2_flush(session);
    if (session->writing == stream) {
        tare_http2_give_up(session, cause);
    } else {
        tare_http2_abort(stream, cause,
                         !sent                 ? TARE_H2_CANCEL
                         : stream->input_ended ? TARE_H2_SILENTLY
                                               : TARE_H2_NO_ERROR);
    }
}

tare_http2_stream *tare_http2_open(tare_http2_session *session, uint32_t id) {
    if (tare_list_empty(&session->spare_streams)) {
        return NULL;
    }
    tare_http2_stream *stream = tare_http2_stream_at(session->spare_streams.next);
    tare_list_remove(&stream->link);
    *stream =
        (tare_http2_stream){.wait = {.drop = drop, .listener = session->connection->wait.listener},
                            .session = session,
                            .length = TARE_HTTP_UNKNOWN_LENGTH,
                            .id = id,
                            .window = session->first_window,
                            .credit = (int32_t)tare_http2_first_credit(session)};
    tare_list_init(&stream->wait.link);
    tare_lease_init(&stream->exchange, &session->connection->task);
    tare_list_append(&session->streams, &stream->link);
    return stream;
}

/* Section 8.1.1. A client that has been refused may well stop short. */
void tare_http2_end_input(tare_http2_stream *stream) {
    bool refused = tare_http2_reply_sent(stream) && tare_http2_slot(stream)->reply.code >= 300;
    if (stream->length != TARE_HTTP_UNKNOWN_LENGTH && stream->length != stream->arrived &&
        !refused) {
        tare_http2_reset(stream->session, stream->id, TARE_H2_PROTOCOL_ERROR);
        return;
    }
    stream->length = stream->arrived ? stream->length : 0;
    stream->input_ended = true;
    if (!stream->session->congested) {
        tare_http2_serve(stream);
    }
}

/* Once a peer has stalled, time in the queue counts against its other streams. Otherwise each of
 * them could hold an exchange for its own grace period. */
static bool start(tare_http2_stream *stream) {
    tare_http2_session *session = stream->session;
    tare_http_server *server = server_of(stream);
    bool queued = tare_list_linked(&stream->exchange.link);
    tare_http_slot *slot = tare_lease_take(&stream->exchange, &server->exchanges);
    if (!slot) {
        tare_task_wake(queued ? NULL : &server->task);
        return false;
    }
    tare_http_connection *connection = session->connection;
    tare_http_slot_begin(server, slot, &connection->task, connection->stream, &carrier);
    slot->http2 = stream;
    tare_http2_unpack_head(stream, &slot->parser.head);
    stream->started = true;
    stream->heard_out = stream->input_ended;
    stream->session_progress = session->progress;
    bool could_send = stream->input_ended || (stream->credit > 0 && !stream->expects);
    stream->wait.since =
        session->suspect && could_send ? tare_task_now(&connection->task) - stream->wait.since : 0;
    return true;
}

/* As over HTTP/1, the clock pauses while the handler is waited for, and only the peer resets it.
 * A stream that waits behind the others has not stalled while they move. */
static void note_stall(tare_http2_stream *stream) {
    const tare_http2_session *session = stream->session;
    tare_http_wait *wait = &stream->wait;
    tare_time now = tare_task_now(&session->connection->task);
    tare_time waited = tare_list_linked(&wait->link) ? now - wait->since : wait->since;
    if (stream->progress >= TARE_HTTP_PROGRESS || stream->heard_out != stream->input_ended ||
        (stream->waits_for & TARE_H2_WAITS_SHARED &&
         session->progress - stream->session_progress >= TARE_HTTP_PROGRESS)) {
        stream->progress = 0;
        stream->session_progress = session->progress;
        stream->heard_out = stream->input_ended;
        waited = 0;
    }
    if (session->delayed || (!stream->waits_for && !session->input_ended)) {
        tare_list_remove(&wait->link);
        wait->since = waited;
    } else if (waited == 0 || !tare_list_linked(&wait->link)) {
        tare_http_wait_for(server_of(stream), wait, TARE_WAIT_BODY, now - waited);
    }
}

/* Returns whether the rest of a body that the handler did not want is worth waiting for. */
static bool discard_input(tare_http2_stream *stream, tare_http_slot *slot) {
    tare_slice input;
    while (tare_http2_peek(slot, &input) == TARE_OK) {
        stream->discarded += (uint32_t)input.size;
        tare_http2_consume(slot, input.size);
    }
    return !stream->expects && stream->discarded <= DISCARD_LIMIT;
}

static void run(tare_http2_stream *stream, tare_http_slot *slot) {
    stream->waits_for = stream->blocked_elsewhere;
    stream->blocked_elsewhere = 0;
    tare_http_dispatch(slot);
    slot->in_handler = true;
    bool sent = tare_http2_send_reply(stream);
    bool over = sent && (stream->input_ended || !discard_input(stream, slot));
    slot->in_handler = false;
    if (stream->session->writing != stream && (stream->ending || slot->reply.cut)) {
        end(stream, stream->ending ? stream->code : TARE_H2_INTERNAL_ERROR);
    } else if (over) {
        /* A request that is served pays for a PRIORITY frame and a first WINDOW_UPDATE. */
        stream->session->waste -= (uint32_t)tare_min(stream->session->waste, 2);
        /* Section 8.1: this asks the peer to stop sending, and the reply stands. */
        end(stream, stream->input_ended ? TARE_H2_SILENTLY : TARE_H2_NO_ERROR);
    } else {
        if (!stream->ending) {
            tare_http2_top_up(stream);
        }
        note_stall(stream);
    }
}

void tare_http2_serve(tare_http2_stream *stream) {
    if (stream->ending && !stream->started) {
        finish(stream);
    } else if (stream->session->input_ended && !stream->input_ended && !stream->ending) {
        tare_http2_abort(stream, TARE_ERROR_TRUNCATED, TARE_H2_CANCEL);
    } else if (stream->started || (stream->has_head && start(stream))) {
        run(stream, stream->exchange.block);
    }
}

/* The first stream that sends anything goes to the back, so all get their turn at scarce room.
 * A turn lasts for a frame's worth of bytes: room often comes as much and little by turns. */
void tare_http2_serve_all(tare_http2_session *session) {
    tare_http2_stream *sender = NULL;
    session->congested = false;
    for (tare_link *link = session->streams.next, *next; link != &session->streams; link = next) {
        tare_http2_stream *stream = tare_http2_stream_at(link);
        uint32_t progress = session->progress;
        next = link->next;
        tare_http2_serve(stream);
        if (stream->started) {
            if (!sender && session->progress != progress) {
                sender = stream;
                session->sent_in_turn += session->progress - progress;
            }
            session->congested |= (stream->waits_for & TARE_H2_WAITS_SHARED) != 0;
        }
    }
    if (sender && (session->sent_in_turn >= TARE_H2_LARGEST_FRAME ||
                   !(sender->waits_for & TARE_H2_WAITS_SHARED))) {
        session->sent_in_turn = 0;
        tare_list_remove(&sender->link);
        tare_list_append(&session->streams, &sender->link);
    }
}
