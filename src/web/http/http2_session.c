/* The service's memory, and a connection from its preface to its GOAWAY. */
#include "http2_session.h"

#include <string.h>

#define SERVICE_SIZE (TARE_HTTP2_SIZE(1, 1, 8) - TARE_ALIGNMENT - TARE_HTTP2_CONNECTION_SIZE(1, 8))
#define SESSION_SIZE (TARE_HTTP2_CONNECTION_SIZE(1, 8) - TARE_HTTP2_STREAM_SIZE - 8)
#define MOST_STREAMS 256
#define LARGEST_BUFFER (1UL << 24)
#define FLOOD_PERIOD TARE_SECONDS(10)

_Static_assert(sizeof(tare_http2) <= SERVICE_SIZE, "TARE_HTTP2_SIZE covers the service");
_Static_assert(sizeof(tare_http2_session) <= SESSION_SIZE,
               "TARE_HTTP2_CONNECTION_SIZE covers a session");
_Static_assert(sizeof(tare_http2_stream) <= TARE_HTTP2_STREAM_SIZE,
               "TARE_HTTP2_STREAM_SIZE covers a stream");

void tare_http2_fail(tare_http2_session *session, unsigned code, const char *cause) {
    if (session->cause) {
        return;
    }
    session->cause = cause;
    session->code = (uint8_t)code;
    if (code != TARE_H2_NO_ERROR) {
        tare_http2_counters *counters = &session->service->counters;
        counters->floods += code == TARE_H2_ENHANCE_YOUR_CALM;
        counters->errors += code != TARE_H2_ENHANCE_YOUR_CALM;
        tare_log(session->service->server->loop, TARE_LOG_DEBUG, "http2", cause,
                 TARE_ERROR_PROTOCOL);
    }
}

void tare_http2_waste(tare_http2_session *session, uint32_t frames) {
    tare_time now = tare_task_now(&session->connection->task);
    if (now - session->forgiven_at >= FLOOD_PERIOD) {
        session->forgiven_at = now;
        session->waste = 0;
    }
    session->waste += frames;
    if (session->waste > session->service->config.flood_limit) {
        tare_http2_fail(session, TARE_H2_ENHANCE_YOUR_CALM, "too many frames that do no work");
    }
}

/* The connection's lease is for its session. */
static tare_http2_session *session_of(const tare_http_connection *connection) {
    return connection->started ? connection->exchange.block : NULL;
}

static void close_connection(tare_http_connection *connection, bool abort) {
    tare_http2 *service = connection->server->http2;
    tare_http2_session *session = session_of(connection);
    if (session) {
        tare_list_remove(&session->link);
        tare_timer_set(&session->patience, TARE_NEVER);
    }
    connection->started = false;
    tare_lease_end(&connection->exchange, &service->quota);
    if (!tare_quota_wanted(&service->quota)) {
        tare_timer_set(&service->timer, TARE_NEVER);
        tare_task_cancel(&service->task);
    }
    tare_http_close(connection, abort);
}

/* Ends every stream, and the connection too once the GOAWAY has gone, or `at_once`. */
static void wind_up(tare_http2_session *session, tare_status cause, bool at_once) {
    tare_http_connection *connection = session->connection;
    bool hopeless = session->broken || session->writing;
    /* No stream may send any more, not even from another's last event. */
    for (tare_link *link = session->streams.next; link != &session->streams; link = link->next) {
        tare_http2_stream *stream = tare_http2_stream_at(link);
        if (stream->started && !tare_http2_reply_sent(stream)) {
            tare_http_slot_fail(stream->exchange.block, cause, 0, NULL);
        }
    }
    session->writing = NULL;
    while (!tare_list_empty(&session->streams)) {
        tare_http2_abort(tare_http2_stream_at(session->streams.next), cause, TARE_H2_SILENTLY);
    }
    bool told = !hopeless && tare_http2_send_goaway(session);
    tare_http2_flush(session);
    session->running = false;
    if (told || hopeless || at_once) {
        close_connection(connection, !told);
    } else if (!tare_list_linked(&connection->wait.link)) {
        tare_http_wait_for(connection->server, &connection->wait, TARE_WAIT_FRESH,
                           tare_task_now(&connection->task));
    }
}

void tare_http2_give_up(tare_http2_session *session, tare_status cause) {
    session->output = tare_writer_of(NULL, 0);
    tare_http2_fail(session, TARE_H2_NO_ERROR, tare_status_text(cause));
    wind_up(session, cause, true);
}

static void drop(tare_http_wait *wait, tare_status cause) {
    tare_http_connection *connection = TARE_CONTAINER(wait, tare_http_connection, wait);
    tare_http2_session *session = session_of(connection);
    if (session) {
        tare_http2_give_up(session, cause);
    } else {
        close_connection(connection, false);
    }
}

static void put_setting(tare_writer *settings, unsigned name, uint32_t value) {
    tare_write_be(settings, name, 2);
    tare_write_be(settings, value, 4);
}

static void begin_session(tare_http_connection *connection, tare_http2_session *session) {
    tare_http2 *service = connection->server->http2;
    memset(session, 0, offsetof(tare_http2_session, decoder));
    session->service = service;
    session->connection = connection;
    session->window = session->first_window = TARE_H2_FIRST_WINDOW;
    tare_list_append(&service->sessions, &session->link);
    tare_list_init(&session->streams);
    tare_list_init(&session->spare_streams);
    tare_http2_stream *streams = (void *)((uint8_t *)session + SESSION_SIZE);
    for (size_t i = 0; i < service->config.streams; i++) {
        tare_list_append(&session->spare_streams, &streams[i].link);
    }
    session->buffer = (uint8_t *)(streams + service->config.streams);
    tare_timer_init(&session->patience, &connection->task);
    tare_hpack_init(&session->decoder);
    tare_http2_expect_preface(session);

    uint8_t bytes[18];
    tare_writer settings = tare_writer_of(bytes, sizeof bytes);
    put_setting(&settings, TARE_H2_MAX_CONCURRENT_STREAMS, service->config.streams);
    put_setting(&settings, TARE_H2_INITIAL_WINDOW_SIZE, tare_http2_first_credit(session));
    put_setting(&settings, TARE_H2_MAX_HEADER_LIST_SIZE, connection->server->config.head_limit);
    tare_http2_queue(session, TARE_H2_SETTINGS, 0, 0, tare_written(&settings));
    if (connection->bad_preface) {
        tare_http2_fail(session, TARE_H2_PROTOCOL_ERROR, "bad preface");
    }
    connection->started = true;
    tare_http_wait_for(connection->server, &connection->wait, TARE_WAIT_FRESH,
                       tare_task_now(&connection->task));
}

/* The connection's window is only a formality, since the streams' windows bound the memory. */
static void renew_window(tare_http2_session *session) {
    if (session->received > TARE_H2_FIRST_WINDOW / 4 && session->acknowledged &&
        tare_http2_can_answer(session)) {
        tare_http2_queue_number(session, TARE_H2_WINDOW_UPDATE, 0, session->received);
        session->received = 0;
    }
}

/* Returns whether input is left that has to wait. Nothing stays reserved across a call on the
 * transport's input, which a secure layer may answer with output of its own. */
static bool read_input(tare_http2_session *session) {
    tare_stream *transport = session->connection->stream;
    for (bool first = true; !session->cause && !session->input_ended; first = false) {
        tare_slice input;
        tare_status status = tare_stream_peek(transport, &input);
        session->delayed = first && status == TARE_AGAIN && transport->delay == TARE_DELAY_LOCAL;
        if (status != TARE_OK) {
            session->input_ended = status == TARE_END;
            session->broken = status == TARE_END || status == TARE_AGAIN ? session->broken : status;
            break;
        }
        size_t size = input.size;
        tare_http2_read(session, &input);
        renew_window(session);
        tare_http2_flush(session);
        tare_stream_consume(transport, size - input.size);
        if (input.size) {
            return true;
        }
    }
    return false;
}

static bool has_live_stream(tare_http2_session *session) {
    for (tare_link *link = session->streams.next; link != &session->streams; link = link->next) {
        if (!tare_http2_stream_at(link)->ending || tare_http2_stream_at(link)->started) {
            return true;
        }
    }
    return false;
}

/* Streams have their own clocks. Only a new request restarts the connection's. */
static void note_wait(tare_http2_session *session) {
    tare_http_connection *connection = session->connection;
    tare_http_wait *wait = &connection->wait;
    bool linked = tare_list_linked(&wait->link);
    unsigned queue = session->block.id ? TARE_WAIT_HEAD : TARE_WAIT_IDLE;
    if (!session->block.id && has_live_stream(session)) {
        tare_list_remove(&wait->link);
    } else if (!linked || (wait->queue == TARE_WAIT_FRESH && session->acknowledged) ||
               (wait->queue == TARE_WAIT_HEAD && !session->block.id)) {
        session->suspect = false;
        tare_http_wait_for(connection->server, wait, queue, tare_task_now(&connection->task));
    }
    if (tare_quota_wanted(&session->service->quota)) {
        tare_task_wake(&session->service->task);
    }
}

static void run_session(tare_http2_session *session) {
    session->running = true;
    session->jammed = false;
    session->output = tare_writer_of(NULL, 0);
    bool held = read_input(session);
    if (!session->cause && !session->broken) {
        uint32_t before = session->turns;
        size_t queued = session->control_size;
        tare_http2_serve_all(session);
        renew_window(session);
        bool sent = tare_http2_send_control(session);
        /* What held up the input may have gone. */
        if (held && (session->turns != before || (queued && sent))) {
            tare_task_wake(&session->connection->task);
        }
        if ((session->input_ended || session->peer_leaving) && tare_list_empty(&session->streams)) {
            tare_http2_fail(session, TARE_H2_NO_ERROR, "");
        }
    }
    if (session->cause || session->broken) {
        wind_up(session, session->broken ? session->broken : TARE_ERROR_PROTOCOL, false);
        return;
    }
    tare_http2_flush(session);
    session->running = false;
    note_wait(session);
}

static void run(tare_task *task) {
    tare_http_connection *connection = TARE_CONTAINER(task, tare_http_connection, task);
    tare_http2 *service = connection->server->http2;
    tare_http2_session *session = tare_lease_take(&connection->exchange, &service->quota);
    if (!session) {
        tare_task_wake(&service->task);
        return;
    }
    if (!connection->started) {
        begin_session(connection, session);
    }
    run_session(session);
}

/* Sections 3.2 to 3.4. The preface's first line reads as a request of a version that HTTP/1
 * refuses. A secure connection speaks what ALPN chose, whatever it begins with. */
static bool adopt(tare_http_connection *connection, tare_http_slot *slot) {
    const tare_http_head *head = &slot->parser.head;
    bool preface = head->refusal == 505 && head->request.version == 20 &&
                   tare_slice_equal(head->request.method, TARE_TEXT("PRI")) &&
                   tare_slice_equal(head->request.path, TARE_TEXT("*"));
    tare_http_server *server = connection->server;
    tare_stream_info info = {0};
    if (server->listeners[connection->wait.listener].layer) {
        tare_stream_describe(connection->stream, &info);
    }
    if (info.secure ? !tare_slice_equal(info.protocol, TARE_TEXT("h2")) : !preface) {
        return false;
    }
    tare_http_slot_end(slot);
    tare_lease_end(&connection->exchange, &server->exchanges);
    connection->started = false;
    connection->bad_preface = !preface;
    connection->wait.drop = drop;
    connection->task.run = run;
    tare_http_wait_for(server, &connection->wait, TARE_WAIT_FRESH, tare_task_now(&server->task));
    tare_task_wake(&connection->task);
    return true;
}

static tare_time due_of(const tare_http_server *server, const tare_http_wait *wait) {
    return !tare_list_linked(&wait->link) ? TARE_NEVER
           : wait->queue < TARE_WAIT_HEAD
               ? wait->since + TARE_HTTP_IDLE_GRACE
               : wait->since + TARE_MILLISECONDS(server->config.grace_ms);
}

/* When the session may be dropped for another: once it is idle, or all its streams stall. */
static tare_time droppable_from(tare_http2_session *session) {
    const tare_http_server *server = session->connection->server;
    tare_time due = 0;
    for (tare_link *link = session->streams.next; link != &session->streams; link = link->next) {
        const tare_http2_stream *stream = tare_http2_stream_at(link);
        due = stream->started && due_of(server, &stream->wait) > due ? due_of(server, &stream->wait)
                                                                     : due;
    }
    return due && !session->block.id ? due : due_of(server, &session->connection->wait);
}

static void make_room(tare_task *task) {
    tare_http2 *service = TARE_CONTAINER(task, tare_http2, task);
    tare_http_connection *oldest = NULL;
    tare_time due = TARE_NEVER;
    for (tare_link *link = service->sessions.next;
         link != &service->sessions && tare_quota_wanted(&service->quota); link = link->next) {
        tare_http2_session *session = TARE_CONTAINER(link, tare_http2_session, link);
        tare_time from = droppable_from(session);
        if (from < due) {
            due = from;
            oldest = session->connection;
        }
    }
    bool now = oldest && due <= tare_task_now(task);
    tare_timer_set(&service->timer, now ? TARE_NEVER : due);
    /* One that is about to run may have a request, and wakes this again if not. */
    if (now && !tare_list_linked(&oldest->task.link)) {
        service->server->counters.evictions++;
        tare_task_wake(task);
        drop(&oldest->wait, TARE_ERROR_TIMEOUT);
    }
}

static tare_http2_config with_defaults(const tare_http2_config *config) {
    tare_http2_config full = config ? *config : (tare_http2_config){0};
    full.connections = (uint32_t)TARE_DEFAULT(full.connections, 4);
    full.streams = (uint32_t)TARE_DEFAULT(full.streams, 16);
    full.buffer_size = (uint32_t)TARE_DEFAULT(full.buffer_size, 8192);
    full.flood_limit = (uint32_t)TARE_DEFAULT(full.flood_limit, 1000);
    return full;
}

size_t tare_http2_size(const tare_http2_config *config) {
    tare_http2_config full = with_defaults(config);
    if (full.streams > MOST_STREAMS || full.buffer_size > LARGEST_BUFFER ||
        tare_too_large(full.connections,
                       TARE_HTTP2_CONNECTION_SIZE(full.streams, full.buffer_size))) {
        return SIZE_MAX;
    }
    return TARE_HTTP2_SIZE(full.connections, full.streams, full.buffer_size);
}

tare_status tare_http2_start(tare_http_server *server, const tare_http2_config *config,
                             tare_memory *memory) {
    tare_http2_config full = with_defaults(config);
    if (full.streams > MOST_STREAMS || full.buffer_size > LARGEST_BUFFER ||
        full.buffer_size < 1024 || full.buffer_size < 128 * full.streams) {
        return TARE_ERROR_ARGUMENT;
    }
    if (server->http2) {
        return TARE_ERROR_STATE;
    }
    tare_http2 *service = tare_memory_take(memory, tare_http2_size(&full));
    if (!service) {
        return TARE_ERROR_MEMORY;
    }
    *service = (tare_http2){.config = full, .server = server};
    tare_task_init(&service->task, server->task.scheduler, make_room);
    tare_timer_init(&service->timer, &service->task);
    tare_list_init(&service->sessions);
    tare_pool_init(&service->pool, (uint8_t *)service + SERVICE_SIZE,
                   TARE_HTTP2_CONNECTION_SIZE(full.streams, full.buffer_size), full.connections);
    server->http2 = service;
    server->adopt = adopt;
    return tare_quota_init(&service->quota, &service->pool, 0, 0);
}

const tare_http2_counters *tare_http2_count(tare_http_server *server) {
    tare_http2 *service = server->http2;
    if (!service) {
        return NULL;
    }
    service->counters.connections = service->quota.usage;
    return &service->counters;
}
