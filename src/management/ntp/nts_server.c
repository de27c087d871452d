/* Sections are those of RFC 8915. The server keeps nothing of a client: its keys are in cookies. */
#include "../../core/usage.h"
#include "nts_wire.h"
#include <tare/port.h>

/* Section 6. A cookie is its format's version, the key's number, a nonce, a tag and both keys. */
enum { COOKIE_VERSION = 1, COOKIE_HEAD = 4 + NTS_NONCE_SIZE };
enum { COOKIE_KEYS = COOKIE_HEAD + NTS_TAG_SIZE, COOKIE_SIZE = COOKIE_KEYS + sizeof(nts_keys) };
enum { UNKNOWN_CRITICAL, BAD_REQUEST, INTERNAL_ERROR };

typedef struct connection {
    tare_stream *stream;
    tare_time deadline;
    tare_slice unsent;
    nts_record record;
    uint8_t protocol_records, algorithm_records;
    bool has_ntp, has_siv, granted;
    uint8_t reply[22 + NTS_COOKIES * (4 + COOKIE_SIZE)];
} connection;

struct tare_nts_server {
    ntp_server_guard guard;
    tare_task task;
    tare_timer timer;
    tare_loop *loop;
    tare_listener *listener;
    tare_nts_server_config config;
    tare_nts_server_counters counters;
    tare_time rotation;
    uint16_t key_number;
    tare_siv masters[2], cipher; /* By the parity of their numbers. */
    uint8_t plaintext[NTP_ROOM - TARE_NTP_PACKET_SIZE - COOKIE_SIZE];
    connection connections[];
};

_Static_assert(sizeof(tare_nts_server) <= 3072 && sizeof(connection) <= 1216, "the size macro");

static tare_status rotate(tare_nts_server *self) {
    uint8_t key[32];
    tare_status status = tare_random_fill(tare_loop_random(self->loop), key, sizeof key);
    if (status == TARE_OK) {
        status =
            tare_siv_init(&self->masters[++self->key_number % 2], tare_slice_of(key, sizeof key));
    }
    tare_wipe(key, sizeof key);
    self->rotation = tare_task_now(&self->task) + TARE_SECONDS(self->config.rotation_s);
    return status;
}

static tare_status make_cookie(tare_nts_server *self, const nts_keys *keys, uint8_t *cookie) {
    tare_slice head = tare_slice_of(cookie, COOKIE_HEAD);
    tare_store_be32(cookie, (uint32_t)COOKIE_VERSION << 16 | self->key_number);
    tare_task_spend(&self->task, 512);
    tare_status status = tare_random_fill(tare_loop_random(self->loop), cookie + 4, NTS_NONCE_SIZE);
    return status != TARE_OK ? status
                             : tare_siv_seal(&self->masters[self->key_number % 2], &head, 1,
                                             tare_slice_of(keys, sizeof *keys),
                                             cookie + COOKIE_KEYS, cookie + COOKIE_HEAD);
}

static bool open_cookie(const tare_nts_server *self, tare_slice cookie, nts_keys *keys) {
    tare_slice head = tare_slice_first(cookie, COOKIE_HEAD);
    return cookie.size == COOKIE_SIZE &&
           tare_siv_open(&self->masters[cookie.data[3] % 2], &head, 1,
                         tare_slice_after(cookie, COOKIE_KEYS), (uint8_t *)keys,
                         cookie.data + COOKIE_HEAD) == TARE_OK;
}

static size_t count_placeholders(tare_slice fields) {
    size_t count = 0;
    for (tare_reader reader = tare_reader_of(fields); reader.rest.size;) {
        uint32_t type;
        count += tare_nts_read_field(&reader, &type).size == COOKIE_SIZE && type == NTS_PLACEHOLDER;
    }
    return count;
}

/* Section 5.7. */
static tare_status seal_reply(tare_nts_server *self, const nts_packet *request,
                              const nts_keys *keys, tare_writer *reply) {
    size_t count =
        1 + count_placeholders(tare_slice_after(request->covered, TARE_NTP_PACKET_SIZE)) +
        count_placeholders(tare_slice_of(self->plaintext, request->sealed.size - NTS_TAG_SIZE));
    tare_writer cookies = *reply;
    tare_write_space(&cookies, NTS_SEAL_HEAD);
    for (size_t i = 0; i < count && i < NTS_COOKIES; i++) {
        tare_write_be(&cookies, (uint32_t)NTS_COOKIE << 16 | (4 + COOKIE_SIZE), 4);
        uint8_t *cookie = tare_write_space(&cookies, COOKIE_SIZE);
        tare_writer_fail(&cookies, cookie ? make_cookie(self, keys, cookie) : TARE_OK);
    }
    if (cookies.status != TARE_OK) {
        return cookies.status;
    }
    int64_t now;
    if (tare_loop_wall_clock(self->loop, &now) == TARE_OK) {
        tare_ntp_store_time(reply->data + NTP_SENT, now);
    }
    tare_nts_seal(&self->cipher, keys->to_client, self->loop, reply,
                  cookies.size - reply->size - NTS_SEAL_HEAD);
    return reply->status;
}

static tare_status protect(ntp_server_guard *guard, tare_slice bytes, tare_writer *reply) {
    tare_nts_server *self = TARE_CONTAINER(guard, tare_nts_server, guard);
    nts_packet request;
    nts_keys keys;
    tare_status status = tare_nts_read_packet(bytes, &request);
    if (!request.cookies && !request.covered.size) {
        return TARE_OK;
    }
    if (status != TARE_OK || request.cookies != 1 || request.uniques != 1 ||
        request.unique.size < NTS_UNIQUE_SIZE || request.nonce_room < NTS_NONCE_SIZE) {
        return TARE_ERROR_SYNTAX;
    }
    tare_nts_write_field(reply, NTS_UNIQUE, request.unique, request.unique.size);
    tare_task_spend(&self->task, TARE_JOB_SLICE_COST);
    if (open_cookie(self, request.cookie, &keys) &&
        tare_nts_open(&self->cipher, keys.to_server, &request, self->plaintext) == TARE_OK) {
        status = seal_reply(self, &request, &keys, reply);
    } else {
        reply->data[0] |= NTP_ALARM;
        reply->data[NTP_STRATUM] = 0;
        tare_store_be32(reply->data + NTP_ID, 0x4e54534e); /* "NTSN" */
        status = TARE_ERROR_AUTHENTICATION;
    }
    tare_wipe(&keys, sizeof keys);
    return status;
}

static void refuse(connection *peer, uint8_t code) {
    tare_writer reply = tare_writer_of(peer->reply, sizeof peer->reply);
    tare_write_bytes(&reply, TARE_TEXT("\x80\2\0\2\0"));
    tare_write_u8(&reply, code);
    tare_write_bytes(&reply, TARE_TEXT("\x80\0\0\0"));
    peer->unsent = tare_written(&reply);
}

static tare_status grant(tare_nts_server *self, connection *peer) {
    nts_keys keys;
    tare_writer reply = tare_writer_of(peer->reply, sizeof peer->reply);
    uint8_t *cookie = tare_nts_write_grant(&reply, self->guard.ntp_port, NTS_COOKIES, COOKIE_SIZE);
    tare_status status = tare_nts_export(peer->stream, &keys);
    for (size_t i = 0; i < NTS_COOKIES && status == TARE_OK; i++) {
        status = make_cookie(self, &keys, cookie + i * (4 + COOKIE_SIZE));
    }
    tare_wipe(&keys, sizeof keys);
    peer->unsent = tare_written(&reply);
    peer->granted = status == TARE_OK;
    return status;
}

/* Section 4.1. An empty list says that nothing on offer is supported. */
static tare_status conclude(tare_nts_server *self, connection *peer) {
    if (peer->protocol_records != 1 || (peer->has_ntp && peer->algorithm_records != 1)) {
        refuse(peer, BAD_REQUEST);
    } else if (!peer->has_ntp) {
        peer->unsent = TARE_TEXT("\x80\1\0\0\x80\0\0\0");
    } else if (!peer->has_siv) {
        peer->unsent = TARE_TEXT("\x80\1\0\2\0\0\x80\4\0\0\x80\0\0\0");
    } else if (!self->guard.ntp_port) {
        refuse(peer, INTERNAL_ERROR);
    } else {
        return grant(self, peer);
    }
    return TARE_OK;
}

/* Anything but TARE_AGAIN ends the connection. */
static tare_status converse(tare_nts_server *self, connection *peer) {
    const nts_record *record = &peer->record;
    while (!peer->unsent.size) {
        tare_status status = tare_nts_read_record(peer->stream, &peer->record);
        if (status == TARE_OK && record->type == NTS_END) {
            status = conclude(self, peer);
        }
        if (status != TARE_OK) {
            return status;
        }
        if (record->type == NTS_NEXT_PROTOCOL) {
            peer->protocol_records = peer->protocol_records ? 2 : 1;
            peer->has_ntp = tare_nts_record_has(record, NTS_NTP);
        } else if (record->type == NTS_ALGORITHM) {
            peer->algorithm_records = peer->algorithm_records ? 2 : 1;
            peer->has_siv = tare_nts_record_has(record, NTS_AES_SIV);
        } else if (record->type == NTS_ERROR || record->type == NTS_WARNING ||
                   record->type == NTS_NEW_COOKIE) {
            refuse(peer, BAD_REQUEST);
        } else if (record->type > NTS_PORT && record->critical) {
            refuse(peer, UNKNOWN_CRITICAL);
        }
    }
    return tare_stream_write(peer->stream, &peer->unsent);
}

static void release(tare_nts_server *self, connection *peer, tare_status status) {
    if (status == TARE_OK) {
        tare_stream_close(peer->stream);
    } else {
        tare_stream_abort(peer->stream);
    }
    bool granted = status == TARE_OK && peer->granted;
    self->counters.granted += granted;
    self->counters.failed += !granted;
    self->counters.connections.used--;
    tare_wipe(peer, sizeof *peer);
}

static void admit(tare_nts_server *self, connection *peer) {
    tare_stream *below;
    if (tare_listener_accept(self->listener, &self->task, &below) != TARE_OK) {
        return;
    }
    tare_task_wake(&self->task);
    if (self->config.secure->wrap(self->config.secure, below, TARE_TEXT(""), &peer->stream) !=
        TARE_OK) {
        peer->stream = NULL;
        self->counters.connections.refusals++;
        tare_stream_abort(below);
        return;
    }
    peer->deadline = tare_task_now(&self->task) + TARE_MILLISECONDS(self->config.timeout_ms);
    tare_usage_add(&self->counters.connections);
}

static void run_nts_server(tare_task *task) {
    tare_nts_server *self = TARE_CONTAINER(task, tare_nts_server, task);
    tare_status status;
    if (self->rotation <= tare_task_now(task) && (status = rotate(self))) {
        tare_log(self->loop, TARE_LOG_ERROR, "nts", "cannot replace the cookies' key", status);
    }
    tare_time next = self->rotation;
    for (size_t i = 0; i < self->config.connections; i++) {
        connection *peer = &self->connections[i];
        if (peer->stream && ((status = converse(self, peer)) != TARE_AGAIN ||
                             peer->deadline <= tare_task_now(task))) {
            release(self, peer, status);
        }
        if (!peer->stream) {
            admit(self, peer);
        }
        next = peer->stream && peer->deadline < next ? peer->deadline : next;
    }
    tare_timer_set(&self->timer, next);
}

tare_status tare_nts_server_start(tare_loop *loop, const tare_nts_server_config *config,
                                  tare_address *address, tare_memory *memory,
                                  tare_nts_server **server) {
    if (!config->secure || config->connections > 10000) {
        return TARE_ERROR_ARGUMENT;
    }
    uint32_t connections = (uint32_t)TARE_DEFAULT(config->connections, 2);
    tare_nts_server *self = tare_memory_take(memory, TARE_NTS_SERVER_SIZE(connections));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self + connections * sizeof(connection));
    self->guard.protect = protect;
    self->loop = loop;
    self->config = (tare_nts_server_config){config->secure, connections,
                                            (uint32_t)TARE_DEFAULT(config->timeout_ms, 5000),
                                            (uint32_t)TARE_DEFAULT(config->rotation_s, 86400)};
    self->counters.connections.limit = connections;
    tare_task_init(&self->task, tare_loop_scheduler(loop), run_nts_server);
    tare_timer_init(&self->timer, &self->task);
    /* Twice, so that neither key is one that can be guessed. */
    tare_status status = TARE_OK;
    for (size_t i = 0; i < 2 && status == TARE_OK; i++) {
        status = rotate(self);
    }
    if (status != TARE_OK || (status = tare_listen(loop, address, &self->task, &self->listener))) {
        tare_wipe(self, sizeof *self);
        return status;
    }
    tare_task_wake(&self->task);
    *address = self->listener->address;
    *server = self;
    return TARE_OK;
}

const tare_nts_server_counters *tare_nts_server_count(const tare_nts_server *server) {
    return &server->counters;
}

void tare_nts_server_stop(tare_nts_server *server) {
    for (size_t i = 0; i < server->config.connections; i++) {
        if (server->connections[i].stream) {
            release(server, &server->connections[i], TARE_ERROR_CANCELLED);
        }
    }
    tare_listener_close(server->listener);
    tare_timer_set(&server->timer, TARE_NEVER);
    tare_task_cancel(&server->task);
    tare_wipe(server->masters, sizeof server->masters);
}
