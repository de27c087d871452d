/* The course of a fetch, from dialling to the head of the final reply. */
#include "../../core/compiler.h"
#include "http_client_state.h"
#include <string.h>

#define CONTINUE_WAIT TARE_SECONDS(1)

static void set_timer(tare_http_client *client, tare_time wait) {
    tare_timer_set(&client->timer, tare_task_now(&client->task) + wait);
}

tare_status tare_http_client_wait(tare_http_client *client) {
    if (client->timer.deadline == TARE_NEVER) {
        set_timer(client, TARE_MILLISECONDS(client->config.timeout_ms));
    }
    return tare_timer_expired(&client->timer) ? TARE_ERROR_TIMEOUT : TARE_AGAIN;
}

static void hang_up(tare_http_client *client, bool abort) {
    if (client->connection) {
        client->connection->operations->close(client->connection, abort);
        client->connection = NULL;
    }
    tare_http_client_moved(client);
}

static void wipe_head(tare_http_client *client) {
    if (client->phase <= TARE_FETCH_SENDING_HEAD) {
        tare_wipe(client->store.data, client->store.size);
    }
}

static bool is_whole(const tare_http_client *client) {
    return client->upload == TARE_UPLOAD_SENT &&
           (client->phase == TARE_FETCH_ENDED ||
            (client->phase == TARE_FETCH_BODY && client->head.framing == TARE_REPLY_COUNTED &&
             client->received == client->response.length));
}

void tare_http_client_release(tare_http_client *client) {
    bool whole = is_whole(client);
    if (whole && client->head.persistent && client->head.framing != TARE_REPLY_UNTIL_CLOSE) {
        set_timer(client, TARE_MILLISECONDS(client->config.idle_timeout_ms));
        tare_task_wake(&client->task);
    } else {
        hang_up(client, !whole);
    }
    tare_dialer_cancel(&client->dialer);
    wipe_head(client);
    client->phase = TARE_FETCH_NONE;
}

/* Anything from the server between requests, its end included, makes a connection unfit. */
static void check_kept_connection(tare_http_client *client) {
    tare_slice input;
    if (client->connection && (tare_timer_expired(&client->timer) ||
                               tare_stream_peek(client->connection, &input) != TARE_AGAIN)) {
        hang_up(client, false);
    }
}

/* For the current URL, on the kept connection if that leads there. */
static tare_status begin_request(tare_http_client *client, bool moved) {
    const tare_http_client_config *config = &client->config;
    tare_layer *layer = !client->origin.secure                          ? NULL
                        : client->elsewhere && config->secure_elsewhere ? config->secure_elsewhere
                                                                        : config->secure;
    check_kept_connection(client);
    if (moved || layer != client->layer) {
        hang_up(client, false);
    }
    tare_http_client_moved(client);
    client->layer = layer;
    client->finishing = client->finishing && client->sent == 0;
    client->fetch.expect_continue = client->fetch.expect_continue && client->fetch.length;
    client->sent = client->received = 0;
    client->allowance = config->head_limit;
    client->upload = TARE_UPLOAD_HELD;
    client->reused = client->connection != NULL;
    client->phase = client->reused ? TARE_FETCH_SENDING_HEAD : TARE_FETCH_DIALING;
    tare_status status = tare_http_client_write_head(client);
    if (status == TARE_OK && !client->reused) {
        tare_dial(&client->dialer, tare_slice_of(client->origin.host, client->origin.host_size),
                  client->origin.port, layer);
    }
    tare_task_wake(&client->task);
    return status;
}

static bool can_repeat(const tare_http_client *client) {
    return client->sent == 0 || client->fetch.body.size || client->fetch.rewindable;
}

tare_status tare_http_client_fail(tare_http_client *client, tare_status status) {
    hang_up(client, true);
    /* RFC 9112 section 9.3.1: the server may have closed a kept connection as the request left. */
    if (client->reused && status != TARE_ERROR_TIMEOUT && can_repeat(client) &&
        tare_list_has(TARE_TEXT("GET,HEAD,PUT,DELETE,OPTIONS"), tare_text(client->fetch.method))) {
        client->cause = NULL;
        status = begin_request(client, true);
        if (status == TARE_OK) {
            return TARE_AGAIN;
        }
    }
    wipe_head(client);
    client->phase = TARE_FETCH_FAILED;
    client->failure = status;
    tare_task_wake(client->stream.owner);
    return status;
}

/* RFC 9110 section 15.4. */
static bool turns_into_get(const tare_http_client *client) {
    unsigned code = client->head.code;
    return code == 303 ? !tare_http_client_method_is(client, "HEAD")
                       : code < 303 && tare_http_client_method_is(client, "POST");
}

static bool is_followed(const tare_http_client *client) {
    unsigned code = client->head.code;
    return ((code >= 301 && code <= 303) || code == 307 || code == 308) &&
           !client->fetch.keep_redirect && (can_repeat(client) || turns_into_get(client)) &&
           tare_http_reply_field(&client->head, "location").size;
}

static tare_status follow(tare_http_client *client) {
    if (++client->redirects > client->config.redirects) {
        return tare_http_client_blame(client, TARE_ERROR_LIMIT, "too many redirects");
    }
    if (turns_into_get(client)) {
        client->fetch.method = "GET";
        client->fetch.body = client->fetch.type = tare_slice_of(NULL, 0);
        client->fetch.length = 0;
    }
    bool moved;
    tare_status status =
        tare_http_client_go_to(client, tare_http_reply_field(&client->head, "location"), &moved);
    if (status != TARE_OK) {
        return status;
    }
    client->elsewhere = client->elsewhere || moved;
    tare_http_client_release(client);
    return begin_request(client, moved);
}

/* Some servers honour Range and ignore If-Range, so the part's own validator is compared too. */
static bool continues_download(const tare_http_client *client, const tare_http_reply_range *range) {
    tare_slice asked = client->fetch.validator;
    bool is_tag = asked.data[0] == '"';
    tare_slice given = tare_http_reply_field(&client->head, is_tag ? "etag" : "last-modified");
    /* With a date, RFC 9110 section 15.3.7 lets the server leave it out. */
    return range->first == client->fetch.offset && range->total != TARE_HTTP_UNKNOWN_LENGTH &&
           (tare_slice_equal(given, asked) || (!is_tag && given.size == 0));
}

static void describe_body(tare_http_client *client) {
    tare_http_reply_head *head = &client->head;
    tare_http_response *response = &client->response;
    response->code = head->code;
    response->offset = 0;
    response->length = response->total = head->length;
    response->validator = tare_http_reply_validator(head);
    if (head->code == 204 || head->code == 304 || tare_http_client_method_is(client, "HEAD")) {
        head->framing = TARE_REPLY_COUNTED;
        response->length = 0;
    }
    client->chunks = (tare_http1_chunks){0};
    client->phase = TARE_FETCH_BODY;
}

static tare_status take_final_head(tare_http_client *client) {
    tare_http_fetch_config *fetch = &client->fetch;
    tare_http_response *response = &client->response;
    unsigned code = client->head.code;
    describe_body(client);
    tare_http_client_moved(client);
    if (client->upload != TARE_UPLOAD_SENT) {
        client->upload = code < 300 ? TARE_UPLOAD_OPEN : TARE_UPLOAD_REFUSED;
    }
    if (is_followed(client)) {
        return follow(client);
    }
    tare_http_reply_range range;
    bool partial = code == 206 && tare_http_reply_range_of(&client->head, &range);
    bool resumed = partial && fetch->offset && continues_download(client, &range);
    bool start_over = fetch->offset && !resumed && (code == 206 || code == 416);
    if (start_over || (code == 417 && fetch->expect_continue && can_repeat(client))) {
        fetch->offset = 0;
        fetch->expect_continue = false;
        tare_http_client_release(client);
        return begin_request(client, false);
    }
    if (code == 206 && !resumed && !tare_http_client_gives(client, "Range")) {
        return tare_http_client_blame(client, TARE_ERROR_PROTOCOL,
                                      "the server sent a part that was not asked for");
    }
    if (partial) {
        response->offset = range.first;
        response->length = response->length ? range.size : 0;
        response->total = range.total;
        response->validator = resumed ? fetch->validator : response->validator;
    }
    client->answered = true;
    return TARE_OK;
}

static tare_status take_head(tare_http_client *client) {
    unsigned code = client->head.code;
    if (code >= 200) {
        return take_final_head(client);
    }
    if (code == 101) {
        return tare_http_client_blame(client, TARE_ERROR_PROTOCOL, "the server switched protocols");
    }
    if (code == 100 && client->upload == TARE_UPLOAD_HELD) {
        client->upload = TARE_UPLOAD_OPEN;
        tare_http_client_moved(client);
    }
    tare_http_reply_head_init(&client->head, client->store, &client->kept);
    return TARE_OK;
}

static tare_status read_head(tare_http_client *client) {
    tare_slice input;
    tare_status status = tare_stream_peek(client->connection, &input);
    if (status == TARE_END) {
        return tare_http_client_blame(client, TARE_ERROR_TRUNCATED,
                                      "the server closed the connection without a whole reply");
    }
    if (status != TARE_OK) {
        return status;
    }
    client->reused = false;
    if (client->allowance == 0) {
        return tare_http_client_blame(client, TARE_ERROR_LIMIT, "the reply's head is too large");
    }
    input = tare_slice_first(input, client->allowance);
    size_t size = input.size;
    status = tare_http_read_reply_head(&client->head, &input);
    tare_stream_consume(client->connection, size - input.size);
    client->allowance -= (uint32_t)(size - input.size);
    client->cause = client->head.cause;
    return status == TARE_AGAIN ? TARE_OK : status == TARE_OK ? take_head(client) : status;
}

static tare_status send_head(tare_http_client *client) {
    tare_status status = tare_stream_write(client->connection, &client->unsent);
    if (status != TARE_OK) {
        return status == TARE_AGAIN ? tare_http_client_wait(client) : status;
    }
    wipe_head(client);
    tare_http_reply_head_init(&client->head, client->store, &client->kept);
    tare_http_client_moved(client);
    client->phase = TARE_FETCH_AWAITING;
    if (client->fetch.expect_continue) {
        set_timer(client, CONTINUE_WAIT);
    } else {
        client->upload = client->fetch.length ? TARE_UPLOAD_OPEN : TARE_UPLOAD_SENT;
    }
    return TARE_OK;
}

static tare_status exchange(tare_http_client *client) {
    bool awaiting = client->phase == TARE_FETCH_AWAITING;
    tare_status status = awaiting ? read_head(client) : TARE_AGAIN;
    if (status != TARE_AGAIN) {
        return status;
    }
    if (client->upload == TARE_UPLOAD_HELD && tare_timer_expired(&client->timer)) {
        client->upload = TARE_UPLOAD_OPEN;
        tare_http_client_moved(client);
    }
    status = client->upload == TARE_UPLOAD_OPEN ? tare_http_client_upload(client) : TARE_OK;
    if (status != TARE_OK) {
        return status;
    }
    return awaiting && client->upload == TARE_UPLOAD_SENT ? tare_http_client_wait(client)
                                                          : TARE_AGAIN;
}

/* TARE_OK means that there may be more to do. */
static tare_status take_step(tare_http_client *client) {
    if (client->phase == TARE_FETCH_DIALING) {
        tare_status status = tare_dialer_poll(&client->dialer, &client->connection);
        client->phase = status == TARE_OK ? TARE_FETCH_SENDING_HEAD : TARE_FETCH_DIALING;
        return status;
    }
    return client->phase == TARE_FETCH_SENDING_HEAD ? send_head(client) : exchange(client);
}

static void run(tare_task *task) {
    tare_http_client *client = TARE_CONTAINER(task, tare_http_client, task);
    if (client->phase == TARE_FETCH_NONE) {
        check_kept_connection(client);
    } else if (client->phase != TARE_FETCH_FAILED) {
        tare_status status;
        do {
            status = take_step(client);
        } while (status == TARE_OK);
        if (status != TARE_AGAIN) {
            tare_http_client_fail(client, status);
        }
        tare_task_wake(client->stream.owner);
    }
}

tare_status tare_http_fetch(tare_http_client *client, const tare_http_fetch_config *config,
                            tare_task *owner, tare_stream **stream) {
    if (client->phase != TARE_FETCH_NONE) {
        return TARE_ERROR_STATE;
    }
    tare_http_fetch_config *fetch = &client->fetch;
    *fetch = *config;
    fetch->method = config->method ? config->method : "GET";
    fetch->length = config->body.size ? config->body.size : config->length;
    bool resumable =
        config->validator.size && !fetch->length && tare_http_client_method_is(client, "GET");
    fetch->offset = resumable ? config->offset : 0;
    client->response.url.size = 0;
    client->cause = NULL;
    client->redirects = 0;
    client->answered = client->finishing = client->elsewhere = false;
    bool moved;
    tare_status status = tare_http_client_go_to(client, config->url, &moved);
    if (status == TARE_OK && (status = begin_request(client, moved)) != TARE_OK) {
        tare_http_client_release(client);
    }
    client->failure = status;
    if (status == TARE_OK) {
        client->stream.owner = owner;
        *stream = &client->stream;
    }
    return status;
}

tare_status tare_http_client_response(tare_http_client *client,
                                      const tare_http_response **response) {
    if (client->answered) {
        *response = &client->response;
        return TARE_OK;
    }
    return client->failure != TARE_OK         ? client->failure
           : client->phase == TARE_FETCH_NONE ? TARE_ERROR_STATE
                                              : TARE_AGAIN;
}

tare_status tare_http_client_header(tare_http_client *client, const char *name, tare_slice *value) {
    *value = tare_slice_of(NULL, 0);
    return client->answered ? tare_http_field_named(&client->head.fields, tare_text(name), value)
                            : TARE_ERROR_STATE;
}

uint64_t tare_http_client_sent(const tare_http_client *client) {
    return client->sent;
}

const char *tare_http_client_cause(const tare_http_client *client) {
    return client->cause ? client->cause : tare_status_text(client->failure);
}

_Static_assert(TARE_TAKE_SIZE(sizeof(tare_http_client) + 16) <= TARE_HTTP_CLIENT_SIZE(8, 8),
               "TARE_HTTP_CLIENT_SIZE is too small");

size_t tare_http_client_size(const tare_http_client_config *config) {
    return config ? TARE_HTTP_CLIENT_SIZE(config->url_size, config->head_size)
                  : TARE_HTTP_CLIENT_SIZE(0, 0);
}

static void apply_defaults(tare_http_client_config *config) {
    config->url_size = (uint32_t)TARE_DEFAULT(config->url_size, 1280);
    config->head_size = (uint32_t)TARE_DEFAULT(config->head_size, 2048);
    config->head_limit = (uint32_t)TARE_DEFAULT(config->head_limit, 65536);
    config->redirects = (uint32_t)TARE_DEFAULT(config->redirects, 10);
    config->timeout_ms = (uint32_t)TARE_DEFAULT(config->timeout_ms, 30000);
    config->idle_timeout_ms = (uint32_t)TARE_DEFAULT(config->idle_timeout_ms, 30000);
}

tare_status tare_http_client_start(tare_loop *loop, const tare_http_client_config *config,
                                   tare_memory *memory, tare_http_client **client) {
    tare_http_client_config own = config ? *config : (tare_http_client_config){0};
    tare_slice headers = tare_text(own.headers);
    apply_defaults(&own);
    if (own.head_size > UINT16_MAX || own.url_size > UINT16_MAX ||
        own.head_size < sizeof TARE_HTTP_REPLY_HEADERS + headers.size + 128) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_http_client *self = tare_memory_take(memory, tare_http_client_size(&own));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    self->config = own;
    self->stream.operations = &tare_http_fetch_operations;
    self->url = (uint8_t *)(self + 1);
    tare_writer names = tare_writer_of(self->url + own.url_size, own.head_size);
    tare_write_text(&names,
                    tare_slice_equal(headers, TARE_TEXT("*")) ? "" : TARE_HTTP_REPLY_HEADERS);
    tare_write_bytes(&names, headers);
    tare_write_u8(&names, 0);
    self->kept.headers = (const char *)names.data;
    self->store = tare_span_of(names.data + names.size, own.head_size - names.size);
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    tare_dialer_init(&self->dialer, loop, &own.dialer, &self->task);
    *client = self;
    return TARE_OK;
}

void tare_http_client_stop(tare_http_client *client) {
    hang_up(client, false);
    tare_dialer_cancel(&client->dialer);
    tare_task_cancel(&client->task);
}
