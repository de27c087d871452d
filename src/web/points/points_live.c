/* The change log as server-sent events and as WebSocket messages. Each viewer has a cursor, so a
 * slow one costs nothing and holds nobody back. */
#include <tare/number.h>
#include <tare/points_http.h>

/* An event's id and field names, around its point. */
#define EVENT_ROOM 64

/* The run is part of an id, since sequence numbers start again at each start. */
static uint64_t resume_after(const tare_points_site *site, tare_slice id) {
    tare_reader reader = tare_reader_of(id);
    uint64_t run = tare_read_decimal(&reader, UINT32_MAX);
    tare_read_expect(&reader, TARE_TEXT("-"));
    uint64_t sequence = tare_read_decimal(&reader, INT64_MAX);
    return tare_reader_finish(&reader) == TARE_OK && run == site->run ? sequence : TARE_POINTS_ALL;
}

static bool has_had_all(const tare_points_site *site, const tare_points_cursor *cursor) {
    return cursor->next_point >= tare_points_total(site->points) &&
           cursor->sequence >= cursor->merge_until;
}

/* A viewer that leaves before it has had every point must start afresh, so its id is no number. */
static void write_event(const tare_points_site *site, tare_points_cursor *cursor,
                        const tare_sample *change, tare_writer *output) {
    tare_write_text(output, change ? "data: " : "event: overflow\ndata: {\"overflow\":true}");
    if (change) {
        tare_json_writer json = tare_json_writer_of(output);
        tare_json_point(&json, site->points, change);
    }
    tare_points_consume(cursor);
    tare_write_text(output, "\nid: ");
    if (change && has_had_all(site, cursor)) {
        tare_write_decimal(output, site->run);
        tare_write_u8(output, '-');
        tare_write_decimal(output, change->sequence);
    } else {
        tare_write_u8(output, '-');
    }
    tare_write_text(output, "\n\n");
}

static tare_status produce(const tare_sse_event *event, void *user) {
    const tare_points_site *site = user;
    tare_points_cursor *cursor = event->state;
    if (event->type == TARE_SSE_JOIN) {
        tare_points_follow(site->points, cursor, resume_after(site, event->last_id), event->task);
        return TARE_OK;
    }
    if (event->type == TARE_SSE_LEAVE) {
        tare_points_unfollow(cursor);
        return TARE_OK;
    }
    tare_sample change;
    tare_status status = tare_points_peek(cursor, &change);
    if (status != TARE_OK && status != TARE_ERROR_OVERFLOW) {
        return status;
    }
    write_event(site, cursor, status == TARE_OK ? &change : NULL, event->output);
    tare_task_spend(event->task, 2 * event->output->size);
    return TARE_OK;
}

tare_status tare_points_site_start(tare_points_site *site, tare_loop *loop, tare_points *points,
                                   tare_memory *memory) {
    size_t longest = 0;
    for (uint32_t point = 0; point < tare_points_total(points); point++) {
        const tare_point_definition *definition = tare_points_definition(points, point);
        size_t size =
            definition->type == TARE_TYPE_TEXT ? TARE_DEFAULT(definition->text_size, 64) : 0;
        longest = size > longest ? size : longest;
    }
    uint32_t item_size = (uint32_t)TARE_POINT_JSON_SIZE(longest) + EVENT_ROOM;
    *site = (tare_points_site){.events = {.producer = produce,
                                          .user = site,
                                          .state_size = sizeof(tare_points_cursor),
                                          .buffer_size = item_size,
                                          .retry_ms = 2000},
                               .points = points,
                               .message = tare_memory_take(memory, TARE_POINTS_SITE_SIZE(longest)),
                               .item_size = item_size};
    if (tare_random_fill(tare_loop_random(loop), (uint8_t *)&site->run, sizeof site->run) !=
        TARE_OK) {
        site->run = (uint32_t)tare_points_now(points) ^ (uint32_t)tare_loop_scheduler(loop)->now;
    }
    return site->message ? TARE_OK : TARE_ERROR_MEMORY;
}

typedef struct socket_state {
    tare_points_cursor cursor;
    uint32_t session;
} socket_state;

_Static_assert(sizeof(socket_state) <= TARE_POINTS_SOCKET_STATE_SIZE, "the state fits");

static tare_status send_changes(const tare_websocket_event *event, const tare_points_site *site) {
    socket_state *self = event->state;
    tare_status status = TARE_OK;
    while (status == TARE_OK) {
        tare_sample change;
        tare_writer message = tare_writer_of(site->message, site->item_size);
        tare_status found = tare_points_peek(&self->cursor, &change);
        if (found != TARE_OK && found != TARE_ERROR_OVERFLOW) {
            return found;
        }
        if (self->session && !tare_auth_session_lasts(site->auth, self->session)) {
            return TARE_ERROR_DENIED;
        }
        tare_json_writer json = tare_json_writer_of(&message);
        found == TARE_OK ? tare_json_point(&json, site->points, &change)
                         : tare_write_text(&message, "{\"overflow\":true}");
        tare_task_spend(event->task, 2 * message.size);
        status =
            message.status != TARE_OK
                ? message.status
                : tare_websocket_send(event->socket, tare_written(&message), TARE_WEBSOCKET_TEXT);
        if (status == TARE_OK) {
            tare_points_consume(&self->cursor);
        }
    }
    return status == TARE_ERROR_STATE ? TARE_OK : status;
}

tare_status tare_points_socket(const tare_websocket_event *event, void *site) {
    const tare_points_site *of = site;
    socket_state *self = event->state;
    switch (event->type) {
    case TARE_WEBSOCKET_OPEN:
        self->session =
            of->auth && event->http ? tare_auth_session(of->auth, event->http->exchange) : 0;
        tare_points_follow(of->points, &self->cursor, TARE_POINTS_ALL, event->task);
        return TARE_OK;
    case TARE_WEBSOCKET_READY:
        return send_changes(event, of);
    case TARE_WEBSOCKET_MESSAGE:
        return TARE_ERROR_UNSUPPORTED;
    default:
        tare_points_unfollow(&self->cursor);
        return TARE_OK;
    }
}
