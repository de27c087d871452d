/* The server on the loop. Over TCP, each message follows its length (RFC 1035 section 4.2.2). */
#include "../../core/usage.h"
#include <tare/dns_server.h>

typedef struct connection {
    tare_stream *stream;
    tare_time deadline;
    tare_writer query;
    tare_slice unsent;
} connection;

struct tare_dns_server {
    /* UDP has a task of its own, and so a work budget that no TCP client can spend. */
    tare_task task, datagram_task;
    tare_timer timer;
    tare_dns_server_config config;
    tare_dns_server_counters counters;
    tare_endpoint *endpoint;
    tare_listener *listener;
    /* Their buffers follow, and then the one for UDP. */
    connection connections[];
};

enum { QUERY_ROOM = 2 + TARE_DNS_QUERY_LIMIT };

_Static_assert(sizeof(tare_dns_server) <= 320 && sizeof(connection) <= 120, "the size macro");

static uint8_t *buffer_of(tare_dns_server *self, size_t index) {
    return (uint8_t *)(self->connections + self->config.connections) +
           index * (QUERY_ROOM + 2 + self->config.reply_size);
}

static void respond(tare_dns_server *self, tare_slice query, bool over_udp, tare_writer *reply) {
    tare_status status = tare_dns_respond(&self->config.zone, query, over_udp, reply);
    self->counters.queries++;
    self->counters.malformed += status == TARE_ERROR_SYNTAX;
    self->counters.refused += status == TARE_ERROR_REFUSED;
    self->counters.too_large += status == TARE_ERROR_LIMIT;
    tare_task_spend(&self->task, 8 * self->config.zone.count);
}

static void serve_datagrams(tare_task *task) {
    tare_dns_server *self = TARE_CONTAINER(task, tare_dns_server, datagram_task);
    uint8_t *buffer = buffer_of(self, self->config.connections);
    tare_datagram datagram;
    tare_status status;
    while (
        (status = tare_endpoint_receive(self->endpoint, tare_span_of(buffer, TARE_DNS_QUERY_LIMIT),
                                        &datagram)) != TARE_AGAIN) {
        tare_writer reply = tare_writer_of(buffer + QUERY_ROOM, self->config.reply_size);
        self->counters.malformed += status == TARE_ERROR_SPACE;
        if (status == TARE_OK) {
            respond(self, datagram.data, true, &reply);
        }
        if (reply.size) {
            datagram.data = tare_written(&reply);
            self->counters.unsent += tare_endpoint_send(self->endpoint, &datagram) != TARE_OK;
        }
    }
}

static void release(tare_dns_server *self, connection *peer) {
    if (peer->unsent.size) {
        tare_stream_abort(peer->stream);
    } else {
        tare_stream_close(peer->stream);
    }
    peer->stream = NULL;
    self->counters.connections.used--;
}

static void await_query(tare_dns_server *self, connection *peer) {
    peer->query = tare_writer_of(buffer_of(self, (size_t)(peer - self->connections)), QUERY_ROOM);
    peer->deadline = tare_task_now(&self->task) + TARE_MILLISECONDS(self->config.timeout_ms);
}

/* Anything but TARE_AGAIN ends the connection. */
static tare_status converse(tare_dns_server *self, connection *peer) {
    for (;;) {
        uint8_t *bytes = peer->query.data;
        tare_status status =
            peer->unsent.size ? tare_stream_write(peer->stream, &peer->unsent) : TARE_OK;
        if (status == TARE_OK && peer->query.size < 2) {
            status = tare_stream_read(peer->stream, &peer->query, 2);
        }
        if (status != TARE_OK) {
            return status;
        }
        size_t size = (size_t)bytes[0] << 8 | bytes[1];
        if (size > TARE_DNS_QUERY_LIMIT) {
            self->counters.malformed++;
            return TARE_ERROR_LIMIT;
        }
        status = tare_stream_read(peer->stream, &peer->query, 2 + size);
        if (status != TARE_OK) {
            return status;
        }
        tare_writer reply = tare_writer_of(bytes + QUERY_ROOM + 2, self->config.reply_size);
        respond(self, tare_slice_of(bytes + 2, size), false, &reply);
        if (reply.size == 0) {
            return TARE_ERROR_SYNTAX;
        }
        bytes[QUERY_ROOM] = (uint8_t)(reply.size >> 8);
        bytes[QUERY_ROOM + 1] = (uint8_t)reply.size;
        peer->unsent = tare_slice_of(bytes + QUERY_ROOM, 2 + reply.size);
        await_query(self, peer);
    }
}

/* One a turn, so that those who are there are heard before they can be displaced. */
static void admit(tare_dns_server *self) {
    tare_stream *stream;
    if (tare_listener_accept(self->listener, &self->task, &stream) != TARE_OK) {
        return;
    }
    connection *place = self->connections;
    for (size_t i = 1; i < self->config.connections && place->stream; i++) {
        connection *other = &self->connections[i];
        place = !other->stream || other->deadline < place->deadline ? other : place;
    }
    if (place->stream) {
        self->counters.connections.refusals++;
        release(self, place);
    }
    *place = (connection){.stream = stream};
    await_query(self, place);
    tare_usage_add(&self->counters.connections);
    tare_task_wake(&self->task);
}

static void run_dns_server(tare_task *task) {
    tare_dns_server *self = TARE_CONTAINER(task, tare_dns_server, task);
    tare_time next = TARE_NEVER;
    for (size_t i = 0; i < self->config.connections; i++) {
        connection *peer = &self->connections[i];
        if (peer->stream &&
            (converse(self, peer) != TARE_AGAIN || peer->deadline <= tare_task_now(task))) {
            release(self, peer);
        }
        next = peer->stream && peer->deadline < next ? peer->deadline : next;
    }
    tare_timer_set(&self->timer, next);
    admit(self);
}

size_t tare_dns_server_size(const tare_dns_server_config *config) {
    return TARE_DNS_SERVER_SIZE(config->connections, config->reply_size);
}

static tare_status check(const tare_dns_server_config *config) {
    const tare_dns_zone *zone = &config->zone;
    size_t reply_size = TARE_DEFAULT(config->reply_size, 1232);
    if (reply_size < 512 || reply_size > UINT16_MAX || config->connections > 10000) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_status status = zone->origin
                             ? tare_dns_record_check(&(tare_dns_record){zone->origin, .text = ""})
                             : TARE_OK;
    for (size_t i = 0; status == TARE_OK && i < zone->count; i++) {
        status = tare_dns_record_check(&zone->records[i]);
    }
    return status;
}

tare_status tare_dns_server_start(tare_loop *loop, const tare_dns_server_config *config,
                                  tare_address *address, tare_memory *memory,
                                  tare_dns_server **server) {
    tare_status status = check(config);
    if (status != TARE_OK) {
        return status;
    }
    tare_dns_server *self = tare_memory_take(memory, tare_dns_server_size(config));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    *self =
        (tare_dns_server){.config = {config->zone, (uint32_t)TARE_DEFAULT(config->connections, 2),
                                     (uint32_t)TARE_DEFAULT(config->reply_size, 1232),
                                     (uint32_t)TARE_DEFAULT(config->timeout_ms, 10000)}};
    self->counters.connections.limit = self->config.connections;
    for (size_t i = 0; i < self->config.connections; i++) {
        self->connections[i].stream = NULL;
    }
    tare_task_init(&self->task, tare_loop_scheduler(loop), run_dns_server);
    tare_task_init(&self->datagram_task, tare_loop_scheduler(loop), serve_datagrams);
    tare_timer_init(&self->timer, &self->task);
    status = tare_listen(loop, address, &self->task, &self->listener);
    if (status != TARE_OK) {
        return status;
    }
    status =
        tare_endpoint_open(loop, &self->listener->address, &self->datagram_task, &self->endpoint);
    if (status != TARE_OK) {
        tare_listener_close(self->listener);
        tare_task_cancel(&self->task);
        return status;
    }
    *address = self->listener->address;
    *server = self;
    return TARE_OK;
}

const tare_dns_server_counters *tare_dns_server_count(const tare_dns_server *server) {
    return &server->counters;
}

void tare_dns_server_stop(tare_dns_server *server) {
    for (size_t i = 0; i < server->config.connections; i++) {
        if (server->connections[i].stream) {
            release(server, &server->connections[i]);
        }
    }
    tare_listener_close(server->listener);
    tare_endpoint_close(server->endpoint);
    tare_timer_set(&server->timer, TARE_NEVER);
    tare_task_cancel(&server->task);
    tare_task_cancel(&server->datagram_task);
}
