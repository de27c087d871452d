/* Frames to the peer. Each is whole within one reservation of the transport, and while the
 * session's task runs, they share that reservation: over TLS it is one record. */
#include "http2_session.h"

#include "../../core/endian.h"
#include <string.h>
#include <tare/number.h>

/* The most that the fields before the handler's own take. */
#define STATUS_ROOM 80
/* The most that one frame from the peer adds to the control queue. */
#define ANSWER_ROOM 40
/* A frame is not begun in less room than this. */
#define WORTHWHILE 32

static uint8_t *put_head(uint8_t *at, size_t size, unsigned type, unsigned flags, uint32_t id) {
    tare_store_be32(at, (uint32_t)size << 8 | type);
    at[4] = (uint8_t)flags;
    tare_store_be32(at + 5, id);
    return at + TARE_H2_FRAME_HEAD;
}

void tare_http2_flush(tare_http2_session *session) {
    if (session->output.size) {
        tare_stream_commit(session->connection->stream, session->output.size);
    }
    session->output = tare_writer_of(NULL, 0);
    if (TARE_FAST_PATHS) {
        session->last_data = NULL;
    }
}

static bool has_room(tare_http2_session *session, size_t size) {
    if (session->output.capacity - session->output.size >= size) {
        return true;
    }
    tare_http2_flush(session);
    /* A transport wakes its owner for the last refusal only, and forgets that on a success. */
    if (session->jammed && session->running) {
        return false;
    }
    tare_span space;
    tare_status status = tare_stream_reserve(session->connection->stream, size, &space);
    if (status == TARE_OK) {
        session->output = tare_writer_of(space.data, space.size);
        tare_task_wake(session->jammed ? &session->connection->task : NULL);
    } else if (status == TARE_AGAIN) {
        session->jammed = true;
    } else if (!session->broken) {
        session->broken = status;
        tare_task_wake(&session->connection->task);
    }
    return status == TARE_OK;
}

bool tare_http2_send_control(tare_http2_session *session) {
    if (session->writing || (session->control_size && !has_room(session, session->control_size))) {
        return false;
    }
    if (session->control_size) {
        tare_write_bytes(&session->output, tare_slice_of(session->control, session->control_size));
        session->control_size = 0;
    }
    return true;
}

bool tare_http2_can_answer(tare_http2_session *session) {
    /* Half is left for a frame that is being read while streams add their own. */
    return session->control_size + 2U * ANSWER_ROOM <= sizeof session->control ||
           (session->running && tare_http2_send_control(session));
}

void tare_http2_queue(tare_http2_session *session, unsigned type, unsigned flags, uint32_t id,
                      tare_slice payload) {
    tare_writer queue = {session->control, session->control_size, sizeof session->control, TARE_OK};
    uint8_t head[TARE_H2_FRAME_HEAD];
    put_head(head, payload.size, type, flags, id);
    tare_write_bytes(&queue, tare_slice_of(head, sizeof head));
    tare_write_bytes(&queue, payload);
    if (queue.status == TARE_OK) {
        session->control_size = (uint8_t)queue.size;
    } else {
        tare_http2_fail(session, TARE_H2_INTERNAL_ERROR, "too many frames are waiting");
    }
}

void tare_http2_queue_number(tare_http2_session *session, unsigned type, uint32_t id,
                             uint32_t number) {
    uint8_t bytes[4];
    tare_store_be32(bytes, number);
    tare_http2_queue(session, type, 0, id, tare_slice_of(bytes, sizeof bytes));
}

/* Section 6.8. The cause goes with it, for whoever debugs the peer. */
bool tare_http2_send_goaway(tare_http2_session *session) {
    tare_slice cause = tare_text(session->cause);
    if (!tare_http2_send_control(session) ||
        !has_room(session, TARE_H2_FRAME_HEAD + 8 + cause.size)) {
        return false;
    }
    tare_writer *output = &session->output;
    put_head(output->data + output->size, 8 + cause.size, TARE_H2_GOAWAY, 0, 0);
    output->size += TARE_H2_FRAME_HEAD;
    tare_write_be(output, session->last_id, 4);
    tare_write_be(output, session->code, 4);
    tare_write_bytes(output, cause);
    return true;
}

/* The room for the payload of the stream's next frame, of at least `minimum` bytes. */
static bool begin_frame(tare_http2_stream *stream, size_t minimum, tare_writer *payload) {
    tare_http2_session *session = stream->session;
    if ((session->writing != stream && !tare_http2_send_control(session)) ||
        !has_room(session, TARE_H2_FRAME_HEAD + minimum)) {
        tare_http2_blocked(stream, TARE_H2_WAITS_SHARED);
        return false;
    }
    size_t start = session->output.size + TARE_H2_FRAME_HEAD;
    *payload = tare_writer_of(session->output.data + start,
                              tare_min(session->output.capacity - start, TARE_H2_LARGEST_FRAME));
    return true;
}

static void end_frame(tare_http2_stream *stream, unsigned type, unsigned flags, size_t size) {
    tare_http2_session *session = stream->session;
    uint8_t *head = session->output.data + session->output.size;
    put_head(head, size, type, flags, stream->id);
    session->output.size += TARE_H2_FRAME_HEAD + size;
    stream->progress += (uint32_t)size;
    if (type == TARE_H2_DATA) {
        if (TARE_FAST_PATHS) {
            session->last_data = head;
        }
        session->progress += (uint32_t)size;
        session->window -= (int32_t)size;
        stream->window -= (int32_t)size;
        session->updates_due += session->updates_due < UINT32_MAX - 2 ? 2 : 0;
        stream->output_state = flags & TARE_H2_END_STREAM ? TARE_H2_SENT : TARE_H2_BODY;
    }
}

/* Saves an empty frame, if the stream's last one has not left yet. */
static bool mark_last_data(tare_http2_stream *stream) {
    uint8_t *head = stream->session->last_data;
    if (!TARE_FAST_PATHS || !head || tare_load_be32(head + 5) != stream->id) {
        return false;
    }
    head[4] = TARE_H2_END_STREAM;
    stream->output_state = TARE_H2_SENT;
    return true;
}

/* RFC 7541 section 4.2: a peer that has made its table smaller waits to hear of it. */
static void write_status(tare_http2_session *session, tare_writer *block, unsigned code) {
    if (session->table_shrunk && !session->table_announced) {
        session->table_announced = true;
        tare_hpack_write_number(block, 0x20, 5, 0);
    }
    if (code == 200) {
        tare_hpack_write_number(block, 0x80, 7, TARE_HPACK_STATUS);
    } else {
        uint8_t digits[] = {(uint8_t)('0' + code / 100), (uint8_t)('0' + code / 10 % 10),
                            (uint8_t)('0' + code % 10)};
        tare_hpack_write_known(block, TARE_HPACK_STATUS, tare_slice_of(digits, sizeof digits));
    }
}

static void write_own_fields(tare_http_slot *slot, tare_writer *block) {
    write_status(slot->http2->session, block, slot->reply.code);
    if (slot->reply.length != TARE_HTTP_UNKNOWN_LENGTH) {
        uint8_t digits[20];
        tare_writer length = tare_writer_of(digits, sizeof digits);
        tare_write_decimal(&length, slot->reply.length);
        tare_hpack_write_known(block, TARE_HPACK_CONTENT_LENGTH, tare_written(&length));
    }
    tare_slice date = tare_slice_after(tare_http_date_line(slot->server), sizeof "Date:");
    if (date.size) {
        tare_hpack_write_known(block, TARE_HPACK_DATE, tare_slice_first(date, date.size - 2));
    }
}

/* RFC 7541 sections 6.1 and 6.2.1. A constant field goes into the peer's table the first time, and
 * nothing ever leaves that table. Returns false for a line that has to go the general way. */
static bool write_common_field(tare_http2_session *session, tare_writer *block, tare_slice line) {
    /* The numbers before a name and a value take no more than this. */
    enum { NUMBERS = 6 };
    const tare_http_common_field *field = tare_http_find_common_field(line);
    if (!field || session->table_shrunk || block->capacity - block->size < line.size + NUMBERS) {
        return false;
    }
    size_t index = (size_t)(field - tare_http_common_fields);
    tare_slice value = tare_http_common_value(field, line);
    if (index >= TARE_HTTP_CONSTANT_FIELDS) {
        tare_hpack_write_known(block, field->hpack, value);
    } else if (session->table_places[index]) {
        unsigned age = (unsigned)session->table_count - session->table_places[index];
        tare_write_u8(block, (uint8_t)(0x80 | (TARE_HPACK_STATIC_ENTRIES + 1 + age)));
    } else {
        size_t start = block->size, done = 0;
        if (field->hpack) {
            tare_write_u8(block, 0);
            tare_write_prefixed(block, value, 1);
        } else {
            tare_hpack_write_field(block, tare_slice_first(line, field->name_size), value, &done);
        }
        block->data[start] = 0x40 | field->hpack;
        session->table_places[index] = ++session->table_count;
    }
    return true;
}

/* The reply's field lines, up to the offset `end` of the store. Returns whether all fitted. */
static bool write_fields(tare_http_slot *slot, tare_writer *block, size_t end) {
    uint16_t *start = &slot->reply.headers;
    while (*start < end) {
        tare_slice line = tare_slice_of(slot->parser.head.fields.store.data + *start, end - *start);
        line.size = tare_slice_find(line, '\r');
        size_t sent = slot->http2->field_sent;
        if (TARE_FAST_PATHS && !sent && write_common_field(slot->http2->session, block, line)) {
            *start = (uint16_t)(*start + line.size + 2);
            continue;
        }
        tare_slice name = tare_slice_first(line, tare_slice_find(line, ':'));
        tare_slice value = tare_slice_trim(tare_slice_after(line, name.size + 1));
        if (!tare_http_is_connection_field(name) &&
            !tare_hpack_write_field(block, name, value, &sent)) {
            slot->http2->field_sent = (uint16_t)sent;
            return false;
        }
        slot->http2->field_sent = 0;
        *start = (uint16_t)(*start + line.size + 2);
    }
    return true;
}

/* Sends the headers, or else the trailers, in as many frames as it takes. */
static bool send_block(tare_http2_stream *stream, tare_http_slot *slot) {
    tare_http2_session *session = stream->session;
    tare_http_reply_state *reply = &slot->reply;
    bool head = stream->output_state == TARE_H2_HEAD;
    size_t store_size = slot->parser.head.fields.store.size;
    tare_writer block;
    while (begin_frame(stream, STATUS_ROOM, &block)) {
        bool first = session->writing != stream;
        if (first && head) {
            write_own_fields(slot, &block);
            reply->leaving = true;
        }
        if (first) {
            stream->block_ends = !head || reply->bodiless ||
                                 (reply->finished && !reply->rest.size && reply->length == 0);
        }
        bool last = write_fields(slot, &block, head ? reply->trailers : store_size);
        end_frame(stream, first ? TARE_H2_HEADERS : TARE_H2_CONTINUATION,
                  (first && stream->block_ends ? TARE_H2_END_STREAM : 0U) |
                      (last ? TARE_H2_END_HEADERS : 0U),
                  block.size);
        session->writing = last ? NULL : stream;
        if (last) {
            stream->output_state = stream->block_ends ? TARE_H2_SENT : TARE_H2_BODY;
            /* Others may have been waiting for this. */
            tare_task_wake(first ? NULL : slot->body.owner);
            return true;
        }
    }
    return false;
}

static bool send_head(tare_http2_stream *stream, tare_http_slot *slot) {
    const tare_http_reply_state *reply = &slot->reply;
    tare_writer block;
    /* RFC 9110 section 10.1.1. */
    if (stream->expects && !stream->input_ended && !reply->finished && reply->code < 300) {
        if (!begin_frame(stream, STATUS_ROOM, &block)) {
            return false;
        }
        write_status(stream->session, &block, 100);
        end_frame(stream, TARE_H2_HEADERS, TARE_H2_END_HEADERS, block.size);
        stream->expects = false;
        stream->progress = TARE_HTTP_PROGRESS;
    }
    return stream->output_state != TARE_H2_HEAD || (reply->code && send_block(stream, slot));
}

/* What both windows allow. */
static size_t window_of(tare_http2_stream *stream) {
    int32_t shared = stream->session->window;
    if (stream->window <= 0 || shared <= 0) {
        tare_http2_blocked(stream,
                           stream->window <= 0 ? TARE_H2_WAITS_ALONE : TARE_H2_WAITS_SHARED);
        return 0;
    }
    return tare_min((size_t)stream->window, (size_t)shared);
}

static bool send_rest(tare_http2_stream *stream, tare_slice *rest, bool ends) {
    while (rest->size) {
        size_t size = tare_min(rest->size, window_of(stream));
        tare_writer payload;
        if (!size || !begin_frame(stream, tare_min(size, WORTHWHILE), &payload)) {
            return false;
        }
        size = tare_min(size, payload.capacity);
        memcpy(payload.data, rest->data, size);
        *rest = tare_slice_after(*rest, size);
        end_frame(stream, TARE_H2_DATA, ends && !rest->size ? TARE_H2_END_STREAM : 0, size);
    }
    return true;
}

bool tare_http2_send_reply(tare_http2_stream *stream) {
    tare_http_slot *slot = stream->exchange.block;
    tare_http_reply_state *reply = &slot->reply;
    if (stream->session->writing == stream && !send_block(stream, slot)) {
        return false;
    }
    if (reply->cut || !send_head(stream, slot)) {
        return false;
    }
    bool has_trailers = reply->length == TARE_HTTP_UNKNOWN_LENGTH &&
                        slot->parser.head.fields.store.size > reply->trailers;
    if (send_rest(stream, &reply->rest, reply->finished && !has_trailers) && reply->finished &&
        stream->output_state == TARE_H2_BODY) {
        tare_writer payload;
        if (has_trailers) {
            send_block(stream, slot);
        } else if (!mark_last_data(stream) && begin_frame(stream, 0, &payload)) {
            end_frame(stream, TARE_H2_DATA, TARE_H2_END_STREAM, 0);
        }
    }
    return tare_http2_reply_sent(stream);
}

static bool find_space(tare_http2_stream *stream, tare_http_slot *slot, size_t minimum,
                       tare_span *space) {
    size_t window = send_head(stream, slot) && send_rest(stream, &slot->reply.rest, false)
                        ? window_of(stream)
                        : 0;
    /* A peer may hold back its update until the window is used up. */
    stream->spilling = window && window < minimum;
    if (stream->spilling) {
        stream->spill =
            stream->spill ? stream->spill : tare_http_slot_claim(slot, TARE_STREAM_PIECE);
        *space = tare_span_of(stream->spill, TARE_STREAM_PIECE);
        if (!stream->spill) {
            tare_http2_blocked(stream, TARE_H2_WAITS_ALONE);
        }
        return stream->spill != NULL;
    }
    tare_writer payload;
    if (!window || !begin_frame(stream, minimum, &payload)) {
        return false;
    }
    *space = tare_span_of(payload.data, tare_min(payload.capacity, window));
    return true;
}

/* Another task's reservation ends when that task returns, which the session does not see. So it
 * leaves nothing written behind, and starts afresh each time. */
tare_status tare_http2_reserve(tare_http_slot *slot, size_t minimum, tare_span *space) {
    tare_http2_stream *stream = slot->http2;
    tare_http2_session *session = stream->session;
    if (!session->running) {
        session->output = tare_writer_of(NULL, 0);
    }
    bool found = find_space(stream, slot, minimum, space);
    if (!session->running && session->output.size) {
        tare_http2_flush(session);
        found = found && find_space(stream, slot, minimum, space);
    }
    return found ? TARE_OK : TARE_AGAIN;
}

void tare_http2_commit(tare_http_slot *slot, size_t size) {
    tare_http2_stream *stream = slot->http2;
    if (stream->spilling) {
        slot->reply.rest = tare_slice_of(stream->spill, size);
    } else if (size) {
        end_frame(stream, TARE_H2_DATA, 0, size);
    }
    if (!stream->session->running) {
        tare_http2_flush(stream->session);
    }
    /* The session has to send what was spilt, or to stop the clock. */
    if (!slot->in_handler && (stream->spilling || stream->waits_for)) {
        tare_task_wake(slot->body.owner);
    }
}
