/* Frames from the peer (sections 4 to 6), split anywhere. */
#include "http2_session.h"

#include "../../core/endian.h"
#include <string.h>

/* The first three gather `wanted` bytes. */
enum { PREFACE, HEAD, FIXED, PAYLOAD, PADDING };

#define PRIORITY_SIZE 5U
#define SETTING_SIZE 6U
#define FRAME_WORK 32
#define EARLY_DATA_PATIENCE TARE_SECONDS(1)

/* The HTTP/1 parser has read the preface's first line. */
static const char preface_end[] = "\r\nSM\r\n\r\n";

static void gather(tare_http2_frame *frame, unsigned state, size_t size) {
    frame->state = (uint8_t)state;
    frame->wanted = (uint8_t)size;
    frame->gathered = 0;
}

void tare_http2_expect_preface(tare_http2_session *session) {
    gather(&session->frame, PREFACE, sizeof preface_end - 1);
}

static void violation(tare_http2_session *session, const char *cause) {
    tare_http2_fail(session, TARE_H2_PROTOCOL_ERROR, cause);
}

static uint32_t load31(const uint8_t *bytes) {
    return tare_load_be32(bytes) & INT32_MAX;
}

static bool is_idle(const tare_http2_session *session, uint32_t id) {
    return id > session->last_id || id % 2 == 0;
}

/* A closed stream that this side reset, or that is too old to tell. */
static bool is_ignored(const tare_http2_session *session, uint32_t id) {
    return !(tare_http2_bit(session, id) & ~session->reset);
}

/* An idle stream cannot be reset (section 6.4). */
static void stream_error(tare_http2_session *session, unsigned code, const char *cause) {
    if (is_idle(session, session->frame.id)) {
        tare_http2_fail(session, code, cause);
    } else {
        tare_http2_reset(session, session->frame.id, code);
    }
}

/* The fields before the variable part of a payload. */
static size_t fixed_size(const tare_http2_frame *frame) {
    static const uint8_t sizes[] = {0, 0, PRIORITY_SIZE, 4, 0, 0, 8, 8, 4};
    size_t size = frame->type < sizeof sizes ? sizes[frame->type] : 0;
    size += frame->type <= TARE_H2_HEADERS && frame->flags & TARE_H2_PADDED;
    size +=
        frame->type == TARE_H2_HEADERS && frame->flags & TARE_H2_HAS_PRIORITY ? PRIORITY_SIZE : 0;
    return frame->type == TARE_H2_SETTINGS && frame->left ? SETTING_SIZE : size;
}

static bool has_right_size(const tare_http2_frame *frame) {
    switch (frame->type) {
    case TARE_H2_SETTINGS:
        return frame->flags & TARE_H2_ACK ? frame->left == 0 : frame->left % SETTING_SIZE == 0;
    case TARE_H2_RST_STREAM:
    case TARE_H2_PING:
    case TARE_H2_WINDOW_UPDATE:
        return frame->left == fixed_size(frame);
    case TARE_H2_PRIORITY:
        return true;
    default:
        return frame->left >= fixed_size(frame);
    }
}

static bool has_right_stream(const tare_http2_session *session, const tare_http2_frame *frame) {
    switch (frame->type) {
    case TARE_H2_DATA:
    case TARE_H2_RST_STREAM:
        return !is_idle(session, frame->id);
    case TARE_H2_HEADERS:
        return frame->id % 2;
    case TARE_H2_PRIORITY:
        return frame->id;
    case TARE_H2_SETTINGS:
    case TARE_H2_PING:
    case TARE_H2_GOAWAY:
        return !frame->id;
    case TARE_H2_WINDOW_UPDATE:
        return !frame->id || !is_idle(session, frame->id);
    default:
        return true;
    }
}

static void read_head(tare_http2_session *session) {
    tare_http2_frame *frame = &session->frame;
    frame->left = tare_load_be32(frame->bytes) >> 8;
    frame->type = frame->bytes[3];
    frame->flags = frame->bytes[4];
    frame->id = load31(frame->bytes + 5);
    frame->padding = 0;
    gather(frame, FIXED, fixed_size(frame));
    tare_task_spend(&session->connection->task, FRAME_WORK);
    bool continues = frame->type == TARE_H2_CONTINUATION;
    if (!session->greeted && (frame->type != TARE_H2_SETTINGS || frame->flags & TARE_H2_ACK)) {
        violation(session, "the preface lacks its SETTINGS");
    } else if (session->block.id ? !continues || frame->id != session->block.id : continues) {
        violation(session, "a header block is broken up");
    } else if (frame->type == TARE_H2_PUSH_PROMISE) {
        violation(session, "a client cannot push");
    } else if (frame->left > TARE_H2_LARGEST_FRAME || !has_right_size(frame)) {
        tare_http2_fail(session, TARE_H2_FRAME_SIZE_ERROR, "frame of the wrong size");
    } else if (!has_right_stream(session, frame)) {
        violation(session, "frame on the wrong stream");
    } else if (frame->type == TARE_H2_PRIORITY && frame->left != PRIORITY_SIZE) {
        stream_error(session, TARE_H2_FRAME_SIZE_ERROR, "frame of the wrong size");
        frame->state = PAYLOAD;
    } else if (frame->type == TARE_H2_WINDOW_UPDATE && session->updates_due) {
        session->updates_due--;
    } else if (frame->type > TARE_H2_HEADERS) {
        tare_http2_waste(session, 1);
    }
    session->greeted = true;
}

/* Sections 6.1 and 6.9.1. Until it has acknowledged the settings, the peer has the first window. */
static void begin_data(tare_http2_session *session, size_t fixed) {
    const tare_http2_frame *frame = &session->frame;
    tare_http2_stream *stream = tare_http2_find(session, frame->id);
    int32_t overhead = (int32_t)(fixed + frame->padding);
    int32_t size = (int32_t)frame->left + overhead;
    int32_t early = session->acknowledged
                        ? 0
                        : TARE_H2_FIRST_WINDOW - (int32_t)tare_http2_first_credit(session);
    session->received += (uint32_t)size;
    tare_http2_waste(session, !frame->left && !(stream && frame->flags & TARE_H2_END_STREAM));
    if (session->received > TARE_H2_FIRST_WINDOW) {
        tare_http2_fail(session, TARE_H2_FLOW_CONTROL_ERROR, "more data than the window allows");
    } else if (stream ? stream->input_ended : !is_ignored(session, frame->id)) {
        tare_http2_reset(session, frame->id, TARE_H2_STREAM_CLOSED);
    } else if (!stream) {
        tare_http2_waste(session, 1);
    } else if (size && size > stream->credit + early) {
        tare_http2_reset(session, frame->id, TARE_H2_FLOW_CONTROL_ERROR);
    } else if (frame->left > stream->length - stream->arrived) {
        tare_http2_reset(session, frame->id, TARE_H2_PROTOCOL_ERROR);
    } else {
        stream->credit -= overhead;
    }
}

/* Sections 5.1, 5.1.1 and 5.1.2. */
static void begin_headers(tare_http2_session *session, bool depends_on_itself) {
    uint32_t id = session->frame.id;
    tare_http2_stream *stream = tare_http2_find(session, id);
    if (id > session->last_id) {
        uint32_t steps = (id - session->last_id + 1) / 2;
        session->opened = (steps < 64 ? session->opened << steps : 0) | 1;
        session->reset = steps < 64 ? session->reset << steps : 0;
        session->last_id = id;
        tare_list_remove(&session->connection->wait.link);
        if (!tare_http2_open(session, id)) {
            tare_http2_reset(session, id, TARE_H2_REFUSED_STREAM);
        }
    } else if (stream && stream->input_ended) {
        tare_http2_reset(session, id, TARE_H2_STREAM_CLOSED);
    } else if (!stream && !(session->reset & tare_http2_bit(session, id))) {
        bool known = session->opened & tare_http2_bit(session, id);
        tare_http2_fail(session, known ? TARE_H2_STREAM_CLOSED : TARE_H2_PROTOCOL_ERROR,
                        "HEADERS on a closed stream");
    }
    tare_http2_block_begin(session, tare_http2_find(session, id));
    session->block.malformed |= depends_on_itself;
}

/* Section 6.9.2. */
static void set_first_window(tare_http2_session *session, uint32_t value) {
    bool fits = value <= TARE_H2_LARGEST_WINDOW;
    for (tare_link *link = session->streams.next; fits && link != &session->streams;
         link = link->next) {
        tare_http2_stream *stream = tare_http2_stream_at(link);
        int64_t window = (int64_t)stream->window + value - session->first_window;
        fits = window <= TARE_H2_LARGEST_WINDOW;
        stream->window = fits ? (int32_t)window : 0;
    }
    if (fits) {
        session->first_window = (int32_t)value;
    } else {
        tare_http2_fail(session, TARE_H2_FLOW_CONTROL_ERROR, "window too large");
    }
}

/* Section 6.5.2. Frames never exceed the smallest limit that a peer may set. */
static void read_setting(tare_http2_session *session) {
    unsigned name = tare_load_be16(session->frame.bytes);
    uint32_t value = tare_load_be32(session->frame.bytes + 2);
    if (name == TARE_H2_HEADER_TABLE_SIZE) {
        session->table_shrunk |= value < TARE_HPACK_TABLE_SIZE;
    } else if (name == TARE_H2_INITIAL_WINDOW_SIZE) {
        set_first_window(session, value);
    } else if ((name == TARE_H2_ENABLE_PUSH && value > 1) ||
               (name == TARE_H2_MAX_FRAME_SIZE && (value < TARE_H2_LARGEST_FRAME || value >> 24))) {
        violation(session, "setting out of range");
    }
    if (session->frame.left) {
        tare_http2_waste(session, 1);
        gather(&session->frame, FIXED, SETTING_SIZE);
    }
}

/* Section 6.9. */
static void read_window_update(tare_http2_session *session) {
    uint32_t id = session->frame.id;
    tare_http2_stream *stream = tare_http2_find(session, id);
    if (id && !stream) {
        return;
    }
    int32_t *window = stream ? &stream->window : &session->window;
    int32_t more = (int32_t)load31(session->frame.bytes);
    if (more == 0) {
        stream_error(session, TARE_H2_PROTOCOL_ERROR, "window update of zero");
    } else if (*window > TARE_H2_LARGEST_WINDOW - more) {
        stream_error(session, TARE_H2_FLOW_CONTROL_ERROR, "window too large");
    } else {
        *window += more;
    }
}

static void read_padded(tare_http2_session *session) {
    tare_http2_frame *frame = &session->frame;
    bool padded = frame->flags & TARE_H2_PADDED;
    frame->padding = padded ? frame->bytes[0] : 0;
    if (frame->padding > frame->left) {
        violation(session, "more padding than payload");
        return;
    }
    frame->left -= frame->padding;
    if (frame->type == TARE_H2_DATA) {
        begin_data(session, padded);
    } else {
        begin_headers(session, frame->flags & TARE_H2_HAS_PRIORITY &&
                                   load31(frame->bytes + padded) == frame->id);
    }
}

static void read_fixed(tare_http2_session *session) {
    tare_http2_frame *frame = &session->frame;
    frame->left -= frame->wanted;
    frame->state = PAYLOAD;
    if (frame->type <= TARE_H2_HEADERS) {
        read_padded(session);
    } else if (frame->type == TARE_H2_PRIORITY && load31(frame->bytes) == frame->id) {
        stream_error(session, TARE_H2_PROTOCOL_ERROR, "a stream depends on itself");
    } else if (frame->type == TARE_H2_RST_STREAM) {
        tare_http2_stream *stream = tare_http2_find(session, frame->id);
        if (stream) {
            tare_http2_abort(stream, TARE_ERROR_RESET, TARE_H2_SILENTLY);
        }
    } else if (frame->type == TARE_H2_SETTINGS && frame->wanted) {
        read_setting(session);
    } else if (frame->type == TARE_H2_PING && !(frame->flags & TARE_H2_ACK)) {
        tare_http2_queue(session, TARE_H2_PING, TARE_H2_ACK, 0, tare_slice_of(frame->bytes, 8));
    } else if (frame->type == TARE_H2_GOAWAY) {
        session->peer_leaving = true;
    } else if (frame->type == TARE_H2_WINDOW_UPDATE) {
        read_window_update(session);
    }
}

/* Section 6.9.3: early data that does not fit holds up the input, but only for a moment. */
static size_t hold_early_data(tare_http2_stream *stream, size_t taken, size_t size) {
    tare_http2_session *session = stream->session;
    tare_timer *patience = &session->patience;
    session->impatient |= !taken && tare_timer_expired(patience);
    if (session->impatient) {
        session->service->counters.refused += stream->started;
        tare_http2_reset(session, stream->id,
                         stream->started ? TARE_H2_FLOW_CONTROL_ERROR : TARE_H2_REFUSED_STREAM);
        return size;
    }
    if (taken || patience->deadline == TARE_NEVER) {
        tare_timer_set(patience, tare_task_now(patience->task) + EARLY_DATA_PATIENCE);
    }
    return taken;
}

/* The handler sees the bytes where they are, and only what it leaves is stored. */
static size_t read_data(tare_http2_session *session, tare_slice data) {
    tare_http2_stream *stream = tare_http2_find(session, session->frame.id);
    session->receiver = stream;
    session->direct = data;
    if (stream) {
        tare_http2_serve(stream);
        stream = tare_http2_find(session, session->frame.id);
    }
    session->receiver = NULL;
    size_t taken = data.size;
    if (stream) {
        taken -= session->direct.size - tare_http2_store(stream, session->direct);
        stream->credit -= (int32_t)taken;
        stream->arrived += taken;
        taken = taken < data.size ? hold_early_data(stream, taken, data.size) : taken;
    }
    if (taken == data.size && session->patience.deadline != TARE_NEVER) {
        tare_timer_set(&session->patience, TARE_NEVER);
    }
    return taken;
}

static bool is_in_block(const tare_http2_frame *frame) {
    return frame->type == TARE_H2_HEADERS || frame->type == TARE_H2_CONTINUATION;
}

static void end_frame(tare_http2_session *session) {
    tare_http2_frame *frame = &session->frame;
    gather(frame, HEAD, TARE_H2_FRAME_HEAD);
    if (is_in_block(frame) && frame->flags & TARE_H2_END_HEADERS) {
        tare_http2_block_end(session);
    } else if (frame->type == TARE_H2_SETTINGS && frame->flags & TARE_H2_ACK) {
        session->acknowledged = true;
    } else if (frame->type == TARE_H2_SETTINGS) {
        tare_http2_queue(session, TARE_H2_SETTINGS, TARE_H2_ACK, 0, tare_slice_of(NULL, 0));
    } else if (frame->type == TARE_H2_DATA && frame->flags & TARE_H2_END_STREAM) {
        tare_http2_stream *stream = tare_http2_find(session, frame->id);
        if (stream) {
            tare_http2_end_input(stream);
        }
    }
}

/* Each of these returns whether its part of the frame is complete. */

static bool read_gathered(tare_http2_session *session, tare_slice *input) {
    tare_http2_frame *frame = &session->frame;
    size_t size = tare_min(input->size, (size_t)(frame->wanted - frame->gathered));
    memcpy(frame->bytes + frame->gathered, input->data, size);
    *input = tare_slice_after(*input, size);
    frame->gathered = (uint8_t)(frame->gathered + size);
    if (frame->gathered < frame->wanted) {
        return false;
    }
    if (frame->state == HEAD) {
        read_head(session);
    } else if (frame->state == FIXED) {
        read_fixed(session);
    } else if (memcmp(frame->bytes, preface_end, frame->wanted) == 0) {
        gather(frame, HEAD, TARE_H2_FRAME_HEAD);
    } else {
        violation(session, "bad preface");
    }
    return true;
}

static bool read_payload(tare_http2_session *session, tare_slice *input) {
    tare_http2_frame *frame = &session->frame;
    tare_slice part = tare_slice_first(*input, frame->left);
    if (part.size && frame->type == TARE_H2_DATA) {
        part.size = read_data(session, part);
    } else if (part.size && is_in_block(frame)) {
        tare_http2_block_read(session, part);
    }
    *input = tare_slice_after(*input, part.size);
    frame->left -= (uint32_t)part.size;
    frame->state = frame->left ? PAYLOAD : PADDING;
    return frame->left == 0;
}

static bool read_padding(tare_http2_session *session, tare_slice *input) {
    size_t size = tare_min(input->size, session->frame.padding);
    *input = tare_slice_after(*input, size);
    session->frame.padding = (uint8_t)(session->frame.padding - size);
    if (session->frame.padding) {
        return false;
    }
    end_frame(session);
    return true;
}

void tare_http2_read(tare_http2_session *session, tare_slice *input) {
    const tare_http2_frame *frame = &session->frame;
    bool going = tare_http2_can_answer(session);
    while (going && !session->cause) {
        going = frame->state == PAYLOAD   ? read_payload(session, input)
                : frame->state == PADDING ? read_padding(session, input)
                                          : read_gathered(session, input);
        if (going && frame->state == HEAD && input->size) {
            going = tare_http2_can_answer(session) && !tare_task_yields(&session->connection->task);
        }
    }
}
