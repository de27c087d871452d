/* Sections are those of RFC 8915. It runs on its NTP client's task. */
#include "nts_wire.h"

/* Eight of the longest still fit a packet of 1,280 bytes. */
enum { LONGEST_COOKIE = 140, KEY_PORT = 4460 };

/* All that comes of one key establishment. */
typedef struct session {
    nts_keys keys;
    nts_record record;
    uint16_t port;
    bool has_ntp, has_siv;
    bool doubted; /* A refusal came, and no good reply since. */
    uint8_t cookie_count, host_size;
    uint8_t unique[NTS_UNIQUE_SIZE], host[255];
    uint8_t cookie_sizes[NTS_COOKIES], cookies[NTS_COOKIES][LONGEST_COOKIE];
} session;

struct tare_nts_client {
    ntp_client_guard guard;
    tare_loop *loop;
    tare_nts_client_config config;
    tare_dialer dialer;
    tare_timer timer;
    tare_stream *stream;
    tare_slice unsent;
    bool dialing;
    tare_siv cipher;
    session held;
};

_Static_assert(TARE_TAKE_SIZE(sizeof(tare_nts_client)) <= TARE_NTS_CLIENT_SIZE, "the size macro");

static tare_nts_client *client_of(ntp_client_guard *guard) {
    return TARE_CONTAINER(guard, tare_nts_client, guard);
}

static tare_status keep_cookie(session *held, tare_slice cookie) {
    if (cookie.size == 0 || cookie.size > LONGEST_COOKIE) {
        return TARE_ERROR_LIMIT;
    }
    if (held->cookie_count < NTS_COOKIES) {
        memcpy(held->cookies[held->cookie_count], cookie.data, cookie.size);
        held->cookie_sizes[held->cookie_count++] = (uint8_t)cookie.size;
    }
    return TARE_OK;
}

/* Section 4.1. */
static tare_status take_record(session *held) {
    const nts_record *record = &held->record;
    switch (record->type) {
    case NTS_END:
        return held->has_ntp && held->has_siv && held->cookie_count ? TARE_END
                                                                    : TARE_ERROR_UNSUPPORTED;
    case NTS_NEXT_PROTOCOL:
        held->has_ntp = record->size == 2 && tare_nts_record_has(record, NTS_NTP);
        return TARE_OK;
    case NTS_ALGORITHM:
        held->has_siv = record->size == 2 && tare_nts_record_has(record, NTS_AES_SIV);
        return TARE_OK;
    case NTS_NEW_COOKIE:
        return keep_cookie(held, tare_slice_of(record->body, record->size));
    case NTS_HOST:
        held->host_size = (uint8_t)record->size;
        memcpy(held->host, record->body, held->host_size);
        return record->size && record->size <= sizeof held->host ? TARE_OK : TARE_ERROR_PROTOCOL;
    case NTS_PORT:
        held->port = tare_load_be16(record->body);
        return record->size == 2 && held->port ? TARE_OK : TARE_ERROR_PROTOCOL;
    case NTS_ERROR:
    case NTS_WARNING:
        return TARE_ERROR_REJECTED;
    default:
        return record->critical ? TARE_ERROR_PROTOCOL : TARE_OK;
    }
}

/* Section 4.1.7: unless it names another, the NTP server is at the address that was reached. */
static tare_status begin(tare_nts_client *self) {
    tare_stream_info link;
    tare_writer host = tare_writer_of(self->held.host, sizeof self->held.host);
    tare_stream_describe(self->stream, &link);
    link.peer.port = 0;
    tare_write_address(&host, &link.peer);
    self->held.host_size = (uint8_t)host.size;
    self->held.port = NTP_PORT;
    self->unsent = TARE_TEXT("\x80\1\0\2\0\0\x80\4\0\2\0\17\x80\0\0\0");
    tare_timer_set(&self->timer,
                   tare_task_now(self->timer.task) +
                       TARE_MILLISECONDS(TARE_DEFAULT(self->config.dialer.timeout_ms, 30000)));
    return tare_nts_export(self->stream, &self->held.keys);
}

/* TARE_END once it has keys and cookies. */
static tare_status establish(tare_nts_client *self) {
    tare_status status = TARE_OK;
    if (!self->stream &&
        ((status = tare_dialer_poll(&self->dialer, &self->stream)) || (status = begin(self)))) {
        return status;
    }
    if (self->unsent.size) {
        status = tare_stream_write(self->stream, &self->unsent);
    }
    while (status == TARE_OK &&
           !(status = tare_nts_read_record(self->stream, &self->held.record))) {
        status = take_record(&self->held);
    }
    return status == TARE_AGAIN && tare_timer_expired(&self->timer) ? TARE_ERROR_TIMEOUT : status;
}

static void hang_up(tare_nts_client *self) {
    if (self->stream) {
        tare_stream_close(self->stream);
        self->stream = NULL;
    }
    if (self->dialing) {
        tare_dialer_cancel(&self->dialer);
        tare_timer_set(&self->timer, TARE_NEVER);
        self->dialing = false;
    }
}

static void forget(ntp_client_guard *guard) {
    tare_nts_client *self = client_of(guard);
    hang_up(self);
    tare_wipe(&self->held, sizeof self->held);
}

static tare_status prepare(ntp_client_guard *guard, tare_task *owner, tare_slice *host,
                           uint16_t *port) {
    tare_nts_client *self = client_of(guard);
    if (!self->dialing && (self->held.doubted || self->held.cookie_count == 0)) {
        forget(guard);
        tare_timer_init(&self->timer, owner);
        tare_dialer_init(&self->dialer, self->loop, &self->config.dialer, owner);
        tare_dial(&self->dialer, self->config.host, self->config.port, self->config.secure);
        self->dialing = true;
    }
    tare_status status = self->dialing ? establish(self) : TARE_END;
    if (status == TARE_END) {
        hang_up(self);
        *host = tare_slice_of(self->held.host, self->held.host_size);
        *port = self->held.port;
        return TARE_OK;
    }
    if (status != TARE_AGAIN) {
        forget(guard);
    }
    return status;
}

/* Section 5.7: each cookie is used once, the oldest first, and placeholders ask for the lost. */
static void seal(ntp_client_guard *guard, tare_writer *request) {
    tare_nts_client *self = client_of(guard);
    session *held = &self->held;
    size_t size = held->cookie_sizes[0];
    tare_writer_fail(request,
                     tare_random_fill(tare_loop_random(self->loop), held->unique, NTS_UNIQUE_SIZE));
    tare_nts_write_field(request, NTS_UNIQUE, tare_slice_of(held->unique, NTS_UNIQUE_SIZE),
                         NTS_UNIQUE_SIZE);
    tare_nts_write_field(request, NTS_COOKIE, tare_slice_of(held->cookies[0], size), size);
    for (size_t i = held->cookie_count; i < NTS_COOKIES; i++) {
        tare_nts_write_field(request, NTS_PLACEHOLDER, TARE_TEXT(""), size);
    }
    held->cookie_count--;
    memmove(held->cookies, held->cookies + 1, held->cookie_count * sizeof *held->cookies);
    memmove(held->cookie_sizes, held->cookie_sizes + 1, held->cookie_count);
    tare_nts_seal(&self->cipher, held->keys.to_server, self->loop, request, 0);
}

static bool open_reply(ntp_client_guard *guard, tare_span bytes) {
    tare_nts_client *self = client_of(guard);
    session *held = &self->held;
    nts_packet reply;
    if (tare_nts_read_packet(tare_slice_of(bytes.data, bytes.size), &reply) != TARE_OK ||
        !tare_slice_equal(reply.unique, tare_slice_of(held->unique, NTS_UNIQUE_SIZE))) {
        return false;
    }
    if (!reply.sealed.size) {
        /* Anybody on the path can forge a refusal, so the true reply is still waited for. */
        held->doubted |= bytes.data[NTP_STRATUM] == 0 && !memcmp(bytes.data + NTP_ID, "NTSN", 4);
        return false;
    }
    uint8_t *text = bytes.data + (reply.sealed.data - bytes.data) + NTS_TAG_SIZE;
    if (tare_nts_open(&self->cipher, held->keys.to_client, &reply, text) != TARE_OK) {
        return false;
    }
    tare_reader fields = tare_reader_of(tare_slice_after(reply.sealed, NTS_TAG_SIZE));
    while (fields.rest.size) {
        uint32_t type;
        tare_slice body = tare_nts_read_field(&fields, &type);
        tare_reader_fail(&fields, type == NTS_COOKIE ? keep_cookie(held, body) : TARE_OK);
    }
    held->doubted = false;
    return true;
}

tare_status tare_nts_client_start(tare_loop *loop, const tare_nts_client_config *config,
                                  tare_memory *memory, tare_nts_client **client) {
    if (!config->host.size || !config->secure) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_nts_client *self = tare_memory_take(memory, TARE_NTS_CLIENT_SIZE);
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    self->guard = (ntp_client_guard){prepare, seal, open_reply, forget};
    self->loop = loop;
    self->config = *config;
    self->config.port = (uint16_t)TARE_DEFAULT(config->port, KEY_PORT);
    *client = self;
    return TARE_OK;
}
