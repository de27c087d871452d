/* A reply's frames. A frame may be of any length, so each goes out in as many pieces as it takes.
 */
#include "http3_session.h"

#include "../../core/endian.h"
#include <tare/number.h>

/* The most that the fields before the handler's own take. */
#define STATUS_ROOM 80
/* A DATA frame's type, and a length that always takes two bytes. */
#define DATA_HEAD 3U
#define LARGEST_DATA 16383U

static bool find_room(tare_http3_request *request, size_t minimum, tare_writer *room) {
    tare_span space = {0};
    tare_status status = tare_stream_reserve(request->stream, minimum, &space);
    if (status == TARE_AGAIN) {
        tare_http3_blocked(request);
    }
    *room = tare_writer_of(space.data, space.size);
    return status == TARE_OK;
}

static void send_piece(tare_http3_request *request, size_t size) {
    tare_stream_commit(request->stream, size);
    tare_http3_moved(request, size);
}

static void write_own_fields(tare_http_slot *slot, tare_writer *fields) {
    uint8_t digits[20];
    tare_writer number = tare_writer_of(digits, sizeof digits);
    if (slot->reply.code == 200) {
        tare_hpack_write_number(fields, 0xc0, 6, TARE_QPACK_STATUS_200);
    } else {
        tare_write_decimal(&number, slot->reply.code);
        tare_qpack_write_known(fields, TARE_QPACK_STATUS_200, tare_written(&number));
    }
    if (slot->reply.length != TARE_HTTP_UNKNOWN_LENGTH) {
        number.size = 0;
        tare_write_decimal(&number, slot->reply.length);
        tare_qpack_write_known(fields, TARE_QPACK_CONTENT_LENGTH, tare_written(&number));
    }
    tare_slice date = tare_slice_after(tare_http_date_line(slot->server), sizeof "Date:");
    if (date.size) {
        tare_qpack_write_known(fields, TARE_QPACK_DATE, tare_slice_first(date, date.size - 2));
    }
}

/* Writes the line at the offset `*start` of the store from its byte `done` on, and moves `*start`
 * past it. Returns the size of the whole field. */
static size_t write_line(const tare_http_slot *slot, tare_writer *room, size_t *start,
                         size_t done) {
    tare_slice line = tare_slice_after(tare_written(&slot->parser.head.fields.store), *start);
    line.size = tare_slice_find(line, '\r');
    *start += line.size + 2;
    const tare_http_common_field *field =
        TARE_FAST_PATHS ? tare_http_find_common_field(line) : NULL;
    if (field) {
        return tare_qpack_write_common(room, field, line, done);
    }
    tare_slice name = tare_slice_first(line, tare_slice_find(line, ':'));
    tare_slice value = tare_slice_trim(tare_slice_after(line, name.size + 1));
    return tare_http_is_connection_field(name) ? 0
                                               : tare_qpack_write_field(room, name, value, done);
}

static void begin_section(tare_http_slot *slot, tare_writer *room, size_t end) {
    uint8_t bytes[STATUS_ROOM];
    tare_writer own = tare_writer_of(bytes, sizeof bytes);
    tare_writer nowhere = tare_writer_of(bytes, 0);
    /* RFC 9204 section 4.5.1: it needs nothing of a dynamic table. */
    tare_write_be(&own, 0, 2);
    if (slot->http3->output_state == TARE_H3_HEAD) {
        write_own_fields(slot, &own);
    }
    size_t size = own.size;
    for (size_t start = slot->reply.headers; start < end;) {
        size += write_line(slot, &nowhere, &start, 0);
    }
    tare_write_u8(room, TARE_H3_HEADERS);
    tare_quic_write_number(room, size);
    tare_write_bytes(room, tare_written(&own));
    slot->http3->in_section = slot->reply.leaving = true;
}

/* Sends the reply's field lines up to the offset `end` of the store. */
static bool send_section(tare_http_slot *slot, size_t end) {
    tare_http3_request *request = slot->http3;
    tare_writer room;
    while (find_room(request, TARE_STREAM_PIECE, &room)) {
        if (!request->in_section) {
            begin_section(slot, &room, end);
        }
        while (slot->reply.headers < end && room.size < room.capacity) {
            size_t next = slot->reply.headers;
            size_t before = room.size;
            size_t whole = write_line(slot, &room, &next, request->field_sent);
            request->field_sent = (uint16_t)(request->field_sent + room.size - before);
            if (request->field_sent == whole) {
                request->field_sent = 0;
                slot->reply.headers = (uint16_t)next;
            }
        }
        send_piece(request, room.size);
        if (slot->reply.headers >= end) {
            request->in_section = false;
            request->output_state++;
            return true;
        }
    }
    return false;
}

static bool send_head(tare_http_slot *slot) {
    tare_http3_request *request = slot->http3;
    const tare_http_reply_state *reply = &slot->reply;
    tare_writer room;
    /* RFC 9110 section 10.1.1. Nothing has been sent yet, so there is room. */
    if (request->expects && !reply->finished && reply->code < 300 && find_room(request, 8, &room)) {
        tare_write_be(&room, TARE_H3_HEADERS << 24 | 4 << 16, 4);
        tare_hpack_write_number(&room, 0xc0, 6, TARE_QPACK_STATUS_100);
        send_piece(request, room.size);
    }
    request->expects = false;
    return request->output_state != TARE_H3_HEAD ||
           (reply->code && send_section(slot, reply->trailers));
}

static bool begin_data(tare_http3_request *request, size_t minimum, tare_span *space) {
    tare_writer room;
    if (!find_room(request, DATA_HEAD + minimum, &room)) {
        return false;
    }
    request->reserved = room.data;
    *space = tare_span_of(room.data + DATA_HEAD, tare_min(room.capacity - DATA_HEAD, LARGEST_DATA));
    return true;
}

void tare_http3_commit(tare_http_slot *slot, size_t size) {
    tare_http3_request *request = slot->http3;
    if (size) {
        request->reserved[0] = TARE_H3_DATA;
        tare_store_be16(request->reserved + 1, (uint16_t)(size | 1U << 14));
        send_piece(request, DATA_HEAD + size);
    }
}

tare_status tare_http3_reserve(tare_http_slot *slot, size_t minimum, tare_span *space) {
    return send_head(slot) && begin_data(slot->http3, minimum, space) ? TARE_OK : TARE_AGAIN;
}

bool tare_http3_send_reply(tare_http_slot *slot) {
    tare_http_reply_state *reply = &slot->reply;
    if (reply->cut || !send_head(slot)) {
        return false;
    }
    while (reply->rest.size) {
        tare_span space;
        if (!begin_data(slot->http3, tare_min(reply->rest.size, TARE_STREAM_PIECE), &space)) {
            return false;
        }
        size_t size = tare_min(space.size, reply->rest.size);
        memcpy(space.data, reply->rest.data, size);
        reply->rest = tare_slice_after(reply->rest, size);
        tare_http3_commit(slot, size);
    }
    size_t end = slot->parser.head.fields.store.size;
    bool has_trailers =
        reply->length == TARE_HTTP_UNKNOWN_LENGTH && !reply->bodiless && end > reply->trailers;
    return reply->finished && (!has_trailers || send_section(slot, end));
}
