/* The service's memory, a connection's life, and a request's. */
#include "http3_session.h"

#include <tare/number.h>

#define SERVICE_SIZE (96 + 12 * sizeof(void *))
#define REQUEST_SIZE (TARE_HTTP3_SESSION_SIZE(2) - TARE_HTTP3_SESSION_SIZE(1))
#define SESSION_SIZE (TARE_HTTP3_SESSION_SIZE(1) - REQUEST_SIZE)
#define MAX_FIELD_SECTION_SIZE 6
#define ONE_WAY 2U

_Static_assert(sizeof(tare_http3) <= SERVICE_SIZE, "TARE_HTTP3_SIZE covers the service");
_Static_assert(sizeof(tare_http3_session) <= SESSION_SIZE &&
                   sizeof(tare_http3_request) <= REQUEST_SIZE,
               "TARE_HTTP3_SESSION_SIZE covers a session");

static const tare_http_carrier carrier = {tare_http3_peek, tare_http3_consume, tare_http3_reserve,
                                          tare_http3_commit};

/* Section 4.1: with no error, the reply stands and the peer is asked to stop sending. */
static void end_request(tare_http3_request *request, tare_status cause, unsigned code) {
    if (request->started && cause != TARE_OK) {
        tare_http_slot_fail(request->exchange.block, cause, 0, NULL);
    }
    if (request->started) {
        tare_http_slot_end(request->exchange.block);
    }
    tare_lease_end(&request->exchange, &request->session->service->server->exchanges);
    tare_list_remove(&request->wait.link);
    tare_quic_set_code(request->stream, request->code ? request->code : code);
    if (cause == TARE_OK) {
        tare_stream_close(request->stream);
    } else {
        tare_stream_abort(request->stream);
    }
    request->stream = NULL;
}

/* A peer that has had no answer yet is told why, if it will take that at once. */
static void drop(tare_http_wait *wait, tare_status cause) {
    tare_http3_request *request = TARE_CONTAINER(wait, tare_http3_request, wait);
    tare_http_slot *slot = request->exchange.block;
    tare_task_wake(&request->session->task);
    request->session->suspect = true;
    if (slot->dispatched && !slot->reply.finished) {
        tare_http_slot_fail(slot, cause, 408, tare_status_text(cause));
    }
    bool sent = slot->dispatched && tare_http3_send_reply(slot);
    end_request(request, sent ? TARE_OK : cause,
                sent               ? TARE_H3_NO_ERROR
                : slot->dispatched ? TARE_H3_REQUEST_CANCELLED
                                   : TARE_H3_REQUEST_REJECTED);
}

/* No exchange is taken for a stream that has nothing to read. Once a peer has stalled, time in the
 * queue counts against its other streams, or each could hold an exchange for its own grace. */
static bool start(tare_http3_request *request) {
    tare_http3_session *session = request->session;
    tare_http_server *server = session->service->server;
    bool queued = tare_list_linked(&request->exchange.link);
    tare_slice input;
    if (tare_stream_peek(request->stream, &input) == TARE_AGAIN) {
        return false;
    }
    tare_http_slot *slot = tare_lease_take(&request->exchange, &server->exchanges);
    if (!slot) {
        tare_task_wake(queued ? NULL : &server->task);
        return false;
    }
    tare_http_slot_begin(server, slot, &session->task, request->stream, &carrier);
    slot->http3 = request;
    request->started = true;
    request->wait.since =
        session->suspect ? tare_task_now(&session->task) - request->wait.since : 0;
    return true;
}

/* Returns whether the head is whole. A request that ends with it is known to have no body. */
static bool read_head(tare_http3_request *request, tare_http_slot *slot) {
    tare_slice input;
    if (tare_http3_peek(slot, &input) != TARE_OK) {
        return false;
    }
    if (!slot->parser.head.refusal && tare_stream_peek(request->stream, &input) == TARE_END) {
        slot->parser.head.request.length = 0;
        return tare_http3_peek(slot, &input) == TARE_END;
    }
    return true;
}

/* As over HTTP/1, the clock pauses while the handler is waited for, and only the peer resets it. */
static void note_stall(tare_http3_request *request) {
    tare_http_wait *wait = &request->wait;
    tare_time now = tare_task_now(&request->session->task);
    bool linked = tare_list_linked(&wait->link);
    unsigned queue = request->input_state == TARE_H3_HEAD ? TARE_WAIT_HEAD : TARE_WAIT_BODY;
    tare_time waited = linked ? now - wait->since : wait->since;
    if (request->progress >= TARE_HTTP_PROGRESS) {
        request->progress = 0;
        waited = 0;
    }
    if (!request->waits_for_peer) {
        tare_list_remove(&wait->link);
        wait->since = waited;
    } else if (waited == 0 || !linked || wait->queue != queue) {
        tare_http_wait_for(request->session->service->server, wait, queue, now - waited);
    }
}

static void serve(tare_http3_request *request) {
    tare_status status = tare_quic_stream_status(request->stream);
    if (status != TARE_OK) {
        end_request(request, status, TARE_H3_REQUEST_CANCELLED);
        return;
    }
    if (!request->started && !start(request)) {
        return;
    }
    tare_http_slot *slot = request->exchange.block;
    request->waits_for_peer = request->blocked_elsewhere;
    request->blocked_elsewhere = false;
    slot->in_handler = true;
    bool sent = false;
    if (request->input_state != TARE_H3_HEAD || read_head(request, slot)) {
        tare_http_dispatch(slot);
        slot->in_handler = true;
        sent = tare_http3_send_reply(slot);
    }
    slot->in_handler = false;
    if (sent || slot->reply.cut) {
        end_request(request, sent ? TARE_OK : slot->failure,
                    sent ? TARE_H3_NO_ERROR : TARE_H3_INTERNAL_ERROR);
    } else {
        note_stall(request);
    }
}

/* QUIC gives out no more streams than there are places for. */
static void adopt_stream(tare_http3_session *session, tare_stream *stream) {
    uint64_t id = tare_quic_stream_id(stream);
    if (id & ONE_WAY) {
        tare_http3_channel *channel = session->channels;
        while (channel->stream) {
            channel++;
        }
        *channel = (tare_http3_channel){.stream = stream};
        return;
    }
    if (session->leaving) {
        tare_quic_set_code(stream, TARE_H3_REQUEST_REJECTED);
        tare_stream_abort(stream);
        return;
    }
    tare_http3_request *request = session->requests;
    while (request->stream) {
        request++;
    }
    memset(request, 0, offsetof(tare_http3_request, decoder));
    request->wait = (tare_http_wait){
        .since = tare_task_now(&session->task), .drop = drop, .listener = TARE_HTTP_LISTENERS};
    request->session = session;
    request->stream = stream;
    request->length = TARE_HTTP_UNKNOWN_LENGTH;
    tare_list_init(&request->wait.link);
    tare_lease_init(&request->exchange, &session->task);
    session->next_id = id + 4;
}

/* Section 5.2: requests up to here will be answered, and the peer may repeat any other. */
static void leave(tare_http3_session *session) {
    if (!session->leaving) {
        session->leaving = true;
        tare_http3_send_control(session, TARE_H3_GOAWAY, 0, session->next_id);
    }
}

static bool has_finished(const tare_http3_session *session) {
    for (size_t i = 0; i < session->service->streams; i++) {
        if (session->requests[i].stream) {
            return false;
        }
    }
    return tare_quic_is_delivered(session->connection);
}

static void end_session(tare_http3_session *session, tare_status cause) {
    tare_http3 *service = session->service;
    for (size_t i = 0; i < service->streams; i++) {
        if (session->requests[i].stream) {
            end_request(&session->requests[i], cause, TARE_H3_REQUEST_CANCELLED);
        }
    }
    service->errors += session->code != 0;
    leave(session);
    tare_quic_close(session->connection, session->code ? session->code : TARE_H3_NO_ERROR);
    tare_timer_set(&session->timer, TARE_NEVER);
    tare_task_cancel(&session->task);
    session->connection = NULL;
}

/* Returns whether any request holds an exchange or waits for one. */
static bool serve_all(tare_http3_session *session) {
    uint32_t count = session->service->streams;
    bool busy = false;
    for (uint32_t i = 0; i < count && !session->code; i++) {
        tare_http3_request *request = &session->requests[session->turn];
        session->turn = session->turn + 1 < count ? session->turn + 1 : 0;
        if (request->stream) {
            serve(request);
            busy |=
                request->stream && (request->started || tare_list_linked(&request->exchange.link));
            if (tare_task_yields(&session->task)) {
                return true;
            }
        }
    }
    return busy;
}

static void run(tare_task *task) {
    tare_http3_session *session = TARE_CONTAINER(task, tare_http3_session, task);
    const tare_http_server *server = session->service->server;
    uint64_t next_id = session->next_id;
    tare_stream *stream;
    tare_status status;
    while ((status = tare_quic_accept_stream(session->connection, &stream)) == TARE_OK) {
        adopt_stream(session, stream);
    }
    if (status != TARE_AGAIN) {
        end_session(session, status == TARE_END ? TARE_ERROR_TIMEOUT : status);
        return;
    }
    for (size_t i = 0; i < TARE_COUNT(session->channels); i++) {
        if (session->channels[i].stream) {
            tare_http3_read_channel(session, &session->channels[i]);
        }
    }
    if (!session->control || tare_quic_stream_status(session->control) != TARE_OK) {
        tare_http3_fail(session, TARE_H3_CLOSED_CRITICAL_STREAM);
    }
    /* An idle connection has one more such time for what is still on its way. */
    if (!session->leaving && (session->service->draining || tare_timer_expired(&session->timer))) {
        leave(session);
        tare_timer_set(&session->timer, TARE_NEVER);
    }
    bool busy = serve_all(session);
    session->suspect &= busy;
    if (busy || next_id != session->next_id || session->timer.deadline == TARE_NEVER) {
        tare_timer_set(&session->timer,
                       busy ? TARE_NEVER
                            : tare_task_now(task) +
                                  TARE_MILLISECONDS(server->config.idle_timeout_ms));
    }
    if (session->code || tare_timer_expired(&session->timer) ||
        (session->leaving && has_finished(session))) {
        end_session(session, session->code ? TARE_ERROR_PROTOCOL : TARE_ERROR_TIMEOUT);
    } else {
        tare_quic_set_idle(session->connection, !busy);
    }
}

static tare_http3_session *session_at(const tare_http3 *service, size_t index) {
    return (void *)(service->sessions + index * TARE_HTTP3_SESSION_SIZE(service->streams));
}

static void admit(tare_task *task) {
    tare_http3 *service = TARE_CONTAINER(task, tare_http3, task);
    for (size_t i = 0; i < service->connections; i++) {
        tare_http3_session *session = session_at(service, i);
        tare_quic_connection *connection;
        if (i < service->used && session->connection) {
            continue;
        }
        if (tare_quic_accept(service->quic, &session->task, &connection) != TARE_OK) {
            return;
        }
        service->used += i == service->used;
        memset(session, 0, TARE_HTTP3_SESSION_SIZE(service->streams));
        session->service = service;
        session->connection = connection;
        session->requests = (void *)((uint8_t *)session + SESSION_SIZE);
        tare_task_init(&session->task, task->scheduler, run);
        tare_timer_init(&session->timer, &session->task);
        tare_task_wake(&session->task);
        if (tare_quic_open_stream(connection, &session->control) == TARE_OK) {
            tare_http3_send_control(session, TARE_H3_SETTINGS, MAX_FIELD_SECTION_SIZE,
                                    service->server->config.head_limit);
        }
    }
}

size_t tare_http3_size(const tare_quic_config *config) {
    tare_quic_config full = config ? *config : (tare_quic_config){0};
    return tare_quic_size(&full) == SIZE_MAX
               ? SIZE_MAX
               : TARE_HTTP3_SIZE(full.connections, full.streams, full.receive_size, full.send_size,
                                 full.batch);
}

tare_status tare_http3_start(tare_http_server *server, tare_tls *tls,
                             const tare_quic_config *config, tare_address *address,
                             tare_memory *memory, tare_http3 **http3) {
    tare_quic_config full = config ? *config : (tare_quic_config){0};
    size_t size = tare_http3_size(&full);
    if (size == SIZE_MAX) {
        return TARE_ERROR_ARGUMENT;
    }
    /* All is taken at once, so that `needed` is the whole figure. */
    size_t own_size = size - tare_quic_size(&full) - TARE_ALIGNMENT;
    tare_http3 *service = tare_memory_take(memory, size);
    if (!service) {
        return TARE_ERROR_MEMORY;
    }
    *service = (tare_http3){.server = server,
                            .sessions = (uint8_t *)service + SERVICE_SIZE,
                            .connections = (uint32_t)TARE_DEFAULT(full.connections, 2),
                            .streams = (uint32_t)TARE_DEFAULT(full.streams, 4)};
    tare_task_init(&service->task, server->task.scheduler, admit);
    full.protocols = "h3";
    tare_memory rest = {(uint8_t *)service + own_size, tare_quic_size(&full), 0, 0};
    tare_status status =
        tare_quic_start(server->loop, tls, &full, address, &service->task, &rest, &service->quic);
    if (status == TARE_OK) {
        service->port = address->port;
        *http3 = service;
    }
    return status;
}

tare_status tare_http3_drain(tare_http3 *http3, tare_task *waiter) {
    for (size_t i = 0; i < http3->used && !http3->draining; i++) {
        tare_http3_session *session = session_at(http3, i);
        tare_task_wake(session->connection ? &session->task : NULL);
    }
    http3->draining = true;
    return tare_quic_drain(http3->quic, waiter);
}

void tare_http3_stop(tare_http3 *http3) {
    for (size_t i = 0; i < http3->used; i++) {
        if (session_at(http3, i)->connection) {
            end_session(session_at(http3, i), TARE_ERROR_CANCELLED);
        }
    }
    tare_quic_stop(http3->quic);
    tare_task_cancel(&http3->task);
}

/* Describing a socket takes system calls, so it is done once for a connection. */
static bool is_secure(tare_stream *body) {
    tare_http_connection *connection = TARE_CONTAINER(body->owner, tare_http_connection, task);
    if (!connection->described) {
        tare_stream_info info = {0};
        tare_stream_describe(body, &info);
        connection->described = true;
        connection->secure = info.secure;
    }
    return connection->secure;
}

/* RFC 7838 section 3. A reply that has no room for it goes without. */
tare_status tare_http3_advertise(const tare_http_event *event, void *user) {
    const tare_http3 *service = *(tare_http3 **)user;
    if (!service || event->type != TARE_HTTP_REQUEST || event->request->version >= 30 ||
        !is_secure(event->body)) {
        return TARE_OK;
    }
    uint8_t bytes[16];
    tare_writer value = tare_writer_of(bytes, sizeof bytes);
    tare_write_text(&value, "h3=\":");
    tare_write_decimal(&value, service->port);
    tare_write_u8(&value, '"');
    tare_status status = tare_http_add_header(event->exchange, "Alt-Svc", tare_written(&value));
    return status == TARE_ERROR_SPACE ? TARE_OK : status;
}

const tare_quic_counters *tare_http3_count(tare_http3 *http3) {
    http3->counters = *tare_quic_count(http3->quic);
    http3->counters.errors += http3->errors;
    return &http3->counters;
}
