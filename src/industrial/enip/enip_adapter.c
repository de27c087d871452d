/* The adapter's sockets: who is heard, and for how long. */
#include "enip_serving.h"

#include "../../core/endian.h"
#include "../../core/usage.h"
#include <string.h>
#include <tare/allow_list.h>

#define EVICTION_IDLE TARE_SECONDS(2)
#define PORT_TRIES 16

_Static_assert(sizeof(enip_session) <= TARE_ENIP_SIZE(2, 1) - TARE_ENIP_SIZE(1, 1) &&
                   sizeof(enip_connection) <= TARE_ENIP_SIZE(1, 2) - TARE_ENIP_SIZE(1, 1) &&
                   TARE_TAKE_SIZE(sizeof(tare_enip_adapter)) <=
                       3 * TARE_ENIP_SIZE(1, 1) - TARE_ENIP_SIZE(2, 1) - TARE_ENIP_SIZE(1, 2),
               "TARE_ENIP_SIZE");

static void drop(enip_session *session, bool abort) {
    abort ? tare_stream_abort(session->stream) : tare_stream_close(session->stream);
    session->stream = NULL;
    tare_enip_expire(session, TARE_NEVER);
    tare_point_command_cancel(&session->write);
    tare_timer_set(&session->timer, TARE_NEVER);
    tare_task_cancel(&session->task);
    session->adapter->counters.sessions.used--;
    tare_task_wake(&session->adapter->task);
}

static tare_status pass_over(enip_session *session) {
    tare_slice input;
    tare_status status = TARE_OK;
    while (session->unwanted && (status = tare_stream_peek(session->stream, &input)) == TARE_OK) {
        input = tare_slice_first(input, session->unwanted);
        session->unwanted -= (uint16_t)input.size;
        tare_stream_consume(session->stream, input.size);
    }
    return status;
}

static tare_status serve_frame(enip_session *session) {
    tare_writer bytes = tare_writer_of(session->request, sizeof session->request);
    tare_enip_frame frame;
    bytes.size = session->received;
    tare_status status = tare_enip_receive(session->stream, &bytes);
    session->received = (uint16_t)bytes.size;
    if (status == TARE_ERROR_LIMIT) {
        session->unwanted = tare_load_le16(session->request + 2);
        tare_store_le16(session->request + 2, 0);
    } else if (status != TARE_OK) {
        return status;
    }
    tare_slice whole = tare_written(&bytes);
    status = tare_enip_next(&whole, &frame);
    if (status == TARE_OK && session->unwanted && frame.command != TARE_ENIP_NOP) {
        frame.status = BAD_LENGTH;
        tare_enip_seal(session->reply, ENIP_HEADER, &frame);
        session->unsent = tare_slice_of(session->reply, ENIP_HEADER);
        session->adapter->counters.malformed++;
    } else if (status == TARE_OK) {
        status = tare_enip_answer(session, &frame);
    }
    if (status == TARE_OK) {
        session->received = 0;
        session->active = tare_task_now(&session->task);
    }
    return status;
}

static tare_status converse(enip_session *session) {
    tare_status status;
    while ((status = tare_stream_write(session->stream, &session->unsent)) == TARE_OK &&
           (status = pass_over(session)) == TARE_OK &&
           (status = tare_task_yields(&session->task) ? TARE_AGAIN : serve_frame(session)) ==
               TARE_OK) {
    }
    tare_slice more;
    if (status == TARE_AGAIN && session->progress.waiting) {
        /* A peer that has only finished its output still gets the reply. */
        status = tare_stream_peek(session->stream, &more);
        return status > TARE_END ? status : TARE_AGAIN;
    }
    return status;
}

static void run_session(tare_task *task) {
    enip_session *session = TARE_CONTAINER(task, enip_session, task);
    tare_status status = converse(session);
    tare_time now = tare_task_now(task);
    /* A peer that waits for its reply is not silent. A driver answers within a bounded time. */
    tare_time deadline = session->progress.waiting ? TARE_NEVER : tare_enip_expire(session, now);
    if (deadline == TARE_NEVER && !session->progress.waiting) {
        deadline = session->active + TARE_MILLISECONDS(session->adapter->config.idle_timeout_ms);
    }
    if (status != TARE_AGAIN || deadline <= now) {
        drop(session, status != TARE_END);
    } else if (deadline < session->timer.deadline || tare_timer_expired(&session->timer)) {
        tare_timer_set(&session->timer, deadline);
    }
}

/* A free slot, or else the one that has been idle longest of those that have no connection. */
static enip_session *choose_slot(tare_enip_adapter *self) {
    enip_session *idlest = NULL;
    for (enip_session *slot = self->sessions; slot < self->sessions + self->config.sessions;
         slot++) {
        if (!slot->stream) {
            return slot;
        }
        if (!slot->progress.waiting && (!idlest || slot->active < idlest->active) &&
            tare_enip_expire(slot, 0) == TARE_NEVER) {
            idlest = slot;
        }
    }
    return idlest;
}

static bool seat_newcomer(tare_enip_adapter *self) {
    tare_time now = tare_task_now(&self->task);
    enip_session *slot = choose_slot(self);
    if (!slot || slot->stream) {
        self->counters.sessions.refusals += !self->crowded;
        self->crowded = true;
        if (!slot || slot->active + EVICTION_IDLE > now) {
            tare_timer_set(&self->timer, (slot ? slot->active : now) + EVICTION_IDLE);
            return false;
        }
        drop(slot, true);
    }
    memset(slot, 0, offsetof(enip_session, request));
    tare_task_init(&slot->task, self->task.scheduler, run_session);
    tare_timer_init(&slot->timer, &slot->task);
    slot->adapter = self;
    slot->active = now;
    slot->stream = self->newcomer;
    slot->stream->owner = &slot->task;
    self->newcomer = NULL;
    self->crowded = false;
    tare_usage_add(&self->counters.sessions);
    tare_task_wake(&slot->task);
    return true;
}

/* A peer is checked before it can take anybody's slot. */
static void accept_peers(tare_enip_adapter *self) {
    tare_stream *stream;
    while ((!self->newcomer || seat_newcomer(self)) &&
           tare_listener_accept(self->listener, &self->task, &stream) == TARE_OK) {
        tare_stream_info info;
        tare_stream_describe(stream, &info);
        if (tare_allow_list_has(self->config.allowed, &info.peer)) {
            self->newcomer = stream;
        } else {
            self->counters.denied++;
            tare_stream_abort(stream);
        }
    }
}

/* Only a bare header is answered, so that two devices cannot keep answering each other. */
static void take_datagram(tare_enip_adapter *self, tare_datagram *datagram) {
    uint8_t bytes[ENIP_HEADER + 40 + TARE_ENIP_NAME_LIMIT];
    tare_writer reply = tare_writer_of(bytes, sizeof bytes);
    tare_enip_frame frame;
    tare_address local = datagram->local.family ? datagram->local : self->endpoint->address;
    reply.size = ENIP_HEADER;
    if (!tare_allow_list_has(self->config.allowed, &datagram->peer)) {
        self->counters.denied++;
    } else if (tare_enip_next(&datagram->data, &frame) != TARE_OK || frame.status ||
               frame.options || !tare_enip_list(self, frame.command, &local, &reply)) {
        self->counters.malformed++;
    } else {
        self->counters.requests++;
        tare_enip_seal(bytes, reply.size, &frame);
        datagram->data = tare_written(&reply);
        /* What cannot be sent counts as lost on the way. */
        (void)!tare_endpoint_send(self->endpoint, datagram);
    }
}

static void run(tare_task *task) {
    tare_enip_adapter *self = TARE_CONTAINER(task, tare_enip_adapter, task);
    uint8_t header[ENIP_HEADER];
    tare_datagram datagram;
    tare_status status;
    accept_peers(self);
    while ((status = tare_endpoint_receive(self->endpoint, tare_span_of(header, sizeof header),
                                           &datagram)) != TARE_AGAIN) {
        self->counters.malformed += status == TARE_ERROR_SPACE;
        if (status == TARE_OK) {
            take_datagram(self, &datagram);
        }
    }
}

/* A port that the system chose for TCP may be taken on UDP. */
static tare_status open_sockets(tare_enip_adapter *self, tare_loop *loop, tare_address *address) {
    tare_status status = TARE_ERROR_ADDRESS_IN_USE;
    for (int tries = address->port ? 1 : PORT_TRIES;
         tries-- && status == TARE_ERROR_ADDRESS_IN_USE;) {
        if ((status = tare_listen(loop, address, &self->task, &self->listener)) != TARE_OK) {
            return status;
        }
        tare_address same = *address;
        same.port = self->listener->address.port;
        if ((status = tare_endpoint_open(loop, &same, &self->task, &self->endpoint)) == TARE_OK) {
            *address = same;
        } else {
            tare_listener_close(self->listener);
        }
    }
    return status;
}

size_t tare_enip_size(const tare_enip_config *config) {
    return TARE_ENIP_SIZE(config->sessions, config->connections);
}

tare_status tare_enip_start(tare_loop *loop, const tare_enip_config *config, tare_address *address,
                            tare_memory *memory, tare_enip_adapter **adapter) {
    if (config->identity.name.size > TARE_ENIP_NAME_LIMIT || !tare_enip_check_members(config)) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_status status = tare_allow_list_check(config->allowed, NULL);
    size_t size = tare_enip_size(config);
    tare_enip_adapter *self = status == TARE_OK ? tare_memory_take(memory, size) : NULL;
    if (!self) {
        return status == TARE_OK ? TARE_ERROR_MEMORY : status;
    }
    memset(self, 0, size - TARE_ALIGNMENT);
    tare_enip_config *own = &self->config;
    *own = *config;
    self->counters.sessions.limit = own->sessions = (uint16_t)TARE_DEFAULT(own->sessions, 4);
    self->counters.connections.limit = own->connections =
        (uint16_t)TARE_DEFAULT(own->connections, 8);
    own->idle_timeout_ms = (uint32_t)TARE_DEFAULT(own->idle_timeout_ms, 120000);
    if (!own->identity.major) {
        own->identity.major = own->identity.minor = 1;
    }
    self->connections = (enip_connection *)(void *)(self->sessions + own->sessions);
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    if ((status = open_sockets(self, loop, address)) == TARE_OK) {
        *adapter = self;
    } else {
        tare_task_cancel(&self->task);
    }
    return status;
}

void tare_enip_stop(tare_enip_adapter *adapter) {
    for (uint32_t i = 0; i < adapter->config.sessions; i++) {
        if (adapter->sessions[i].stream) {
            drop(&adapter->sessions[i], true);
        }
    }
    if (adapter->newcomer) {
        tare_stream_abort(adapter->newcomer);
    }
    tare_listener_close(adapter->listener);
    tare_endpoint_close(adapter->endpoint);
    tare_timer_set(&adapter->timer, TARE_NEVER);
    tare_task_cancel(&adapter->task);
}

const tare_enip_counters *tare_enip_count(const tare_enip_adapter *adapter) {
    return &adapter->counters;
}
