/* Requests' bodies, and the flow control that keeps them within the buffer (section 5.2). */
#include "http2_session.h"

#include <string.h>

void tare_http2_resize(tare_http2_stream *stream, uint32_t size) {
    tare_http2_session *session = stream->session;
    if (stream->size == 0) {
        stream->offset = session->buffer_used;
    }
    uint32_t end = stream->offset + stream->size;
    if (end < session->buffer_used && size != stream->size) {
        size_t later = session->buffer_used - end;
        memmove(tare_http2_region(stream) + size, session->buffer + end, later);
        tare_task_spend(&session->connection->task, later / 8);
        for (tare_link *link = session->streams.next; link != &session->streams;
             link = link->next) {
            tare_http2_stream *other = tare_http2_stream_at(link);
            other->offset += other->size && other->offset >= end ? size - stream->size : 0;
        }
    }
    session->turns += size < stream->size;
    session->buffer_used += size - stream->size;
    stream->size = size;
}

size_t tare_http2_store(tare_http2_stream *stream, tare_slice data) {
    if (data.size > stream->size - stream->end && stream->started && stream->start) {
        uint8_t *region = tare_http2_region(stream);
        stream->end -= stream->start;
        memmove(region, region + stream->start, stream->end);
        stream->start = 0;
    }
    /* Only data that was sent before the peer saw the settings can be more than the region. It
     * grows for the whole frame at once. */
    if (data.size > stream->size - stream->end) {
        size_t lacking = stream->session->frame.left - (stream->size - stream->end);
        size_t more = tare_min(lacking, tare_http2_buffer_free(stream->session));
        tare_http2_resize(stream, stream->size + (uint32_t)more);
    }
    size_t size = tare_min(data.size, stream->size - stream->end);
    memcpy(tare_http2_region(stream) + stream->end, data.data, size);
    stream->end += (uint32_t)size;
    return size;
}

/* A long body gets up to a quarter of the buffer, as long as half stays free for new streams. */
static void widen(tare_http2_stream *stream) {
    uint32_t quarter = stream->session->service->config.buffer_size / 4;
    uint64_t coming = stream->length - stream->arrived;
    uint32_t wanted = coming < quarter ? (uint32_t)coming : quarter;
    if (wanted > stream->size &&
        tare_http2_buffer_free(stream->session) >= 2 * quarter + (wanted - stream->size)) {
        tare_http2_resize(stream, wanted);
    }
}

void tare_http2_top_up(tare_http2_stream *stream) {
    uint32_t unread = stream->end - stream->start;
    if (stream->input_ended) {
        if (!unread) {
            stream->start = stream->end = 0;
            tare_http2_resize(stream, 0);
        }
        return;
    }
    if (stream->credit > 0 && (uint32_t)stream->credit >= stream->length - stream->arrived) {
        return;
    }
    widen(stream);
    int32_t more = (int32_t)(stream->size - unread) - stream->credit;
    if (more > (int32_t)(stream->size / 2) && tare_http2_can_answer(stream->session)) {
        tare_http2_queue_number(stream->session, TARE_H2_WINDOW_UPDATE, stream->id, (uint32_t)more);
        stream->credit += more;
    }
}

tare_status tare_http2_peek(tare_http_slot *slot, tare_slice *input) {
    tare_http2_stream *stream = slot->http2;
    const tare_http2_session *session = stream->session;
    if (stream->start < stream->end) {
        *input =
            tare_slice_of(tare_http2_region(stream) + stream->start, stream->end - stream->start);
        return TARE_OK;
    }
    if (session->receiver == stream && session->direct.size) {
        *input = session->direct;
        return TARE_OK;
    }
    if (stream->input_ended) {
        return TARE_END;
    }
    tare_http2_blocked(stream, TARE_H2_WAITS_ALONE);
    return TARE_AGAIN;
}

void tare_http2_consume(tare_http_slot *slot, size_t size) {
    tare_http2_stream *stream = slot->http2;
    tare_http2_session *session = stream->session;
    stream->progress += (uint32_t)size;
    if (stream->start < stream->end) {
        stream->start += (uint32_t)size;
        session->turns += size != 0;
        tare_task_spend(slot->body.owner, size);
    } else {
        session->direct = tare_slice_after(session->direct, size);
    }
    if (!slot->in_handler) {
        tare_task_wake(slot->body.owner);
    }
}
