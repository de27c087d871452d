#include <tare/coap_client.h>

#include "coap_shared.h"
#include <tare/url.h>

#define CLIENT_SIZE (240 + 28 * sizeof(void *))
#define TOKEN_SIZE 8
#define MARGIN 384
/* What fits a DTLS record of the default size, and IPv6's least packet (section 4.6). */
#define MESSAGE_LIMIT 1152
/* A Block1, a Size1 and an Echo option, and the marker. */
#define BLOCK_OVERHEAD (5 + 6 + 44 + 1)

struct tare_coap_client {
    tare_timer timer;
    tare_loop *loop;
    tare_endpoint *endpoint;
    tare_coap_client_config config;
    tare_coap_ask ask;
    tare_writer request;
    uint8_t *input;
    tare_status status; /* `TARE_AGAIN` while a request is under way. */
    /* Either a request is open until `deadline`, or an observation is renewed then. */
    tare_time resend_at, deadline, notified, fresh_until;
    uint32_t sent, sending, upload_size; /* Of the body, in the open request, and of a block. */
    uint32_t received, download_size, etag, sequence;
    uint16_t id, acknowledged_id;
    uint8_t tries, echo_size;
    bool open, observing, has_acknowledged, challenged;
    uint8_t token[TOKEN_SIZE], observer_token[TOKEN_SIZE], echo[40];
};

_Static_assert(sizeof(tare_coap_client) <= CLIENT_SIZE, "TARE_COAP_CLIENT_SIZE covers the client");

static tare_time now_of(const tare_coap_client *client) {
    return tare_loop_scheduler(client->loop)->now;
}

/* Section 6.4. Each piece is decoded ahead of where it will go. */
static void write_pieces(tare_writer *out, uint32_t *last, uint32_t number, tare_slice text,
                         uint8_t separator) {
    for (bool more = text.size != 0; more && out->status == TARE_OK;) {
        more = tare_slice_find(text, separator) < text.size;
        size_t ahead = tare_min(out->size + 3, out->capacity);
        tare_writer piece = tare_writer_of(out->data + ahead, tare_min(out->capacity - ahead, 255));
        tare_url_decode(&piece, tare_slice_split(&text, separator));
        tare_writer_fail(out, piece.status);
        tare_coap_write_option(out, last, number, tare_written(&piece));
    }
}

static void write_place(tare_coap_client *client, uint32_t *last, uint32_t observe, bool has_body) {
    const tare_coap_ask *ask = &client->ask;
    tare_writer *out = &client->request;
    bool confirmable = !ask->unconfirmed && observe != 1;
    *out = tare_writer_of(out->data, tare_min(client->config.block_size + MARGIN, MESSAGE_LIMIT));
    tare_coap_write_head(out, &(tare_coap_message){.type = confirmable ? TARE_COAP_CONFIRMABLE
                                                                       : TARE_COAP_NON_CONFIRMABLE,
                                                   .code = ask->method,
                                                   .id = ++client->id,
                                                   .token = {client->token, TOKEN_SIZE}});
    if (ask->host.size) {
        tare_coap_write_option(out, last, TARE_COAP_OPTION_HOST, ask->host);
    }
    tare_coap_write_number(out, last, TARE_COAP_OPTION_OBSERVE, observe);
    write_pieces(out, last, TARE_COAP_OPTION_PATH,
                 tare_slice_after(ask->path, ask->path.size && ask->path.data[0] == '/'), '/');
    tare_coap_write_number(out, last, TARE_COAP_OPTION_FORMAT,
                           ask->has_format && has_body ? ask->format : TARE_COAP_NONE);
    write_pieces(out, last, TARE_COAP_OPTION_QUERY, ask->query, '&');
    tare_coap_write_number(out, last, TARE_COAP_OPTION_ACCEPT,
                           ask->has_accept ? ask->accept : TARE_COAP_NONE);
}

static tare_slice write_upload_options(tare_coap_client *client, uint32_t *last) {
    tare_writer *out = &client->request;
    tare_slice body = client->ask.body;
    while (!client->sent && client->upload_size > 16 &&
           out->capacity - out->size < BLOCK_OVERHEAD + tare_min(client->upload_size, body.size)) {
        client->upload_size /= 2;
    }
    tare_slice rest = tare_slice_after(body, client->sent);
    if (body.size > client->upload_size) {
        tare_writer_fail(out, body.size > (size_t)client->upload_size * COAP_BLOCK_LIMIT
                                  ? TARE_ERROR_LIMIT
                                  : TARE_OK);
        tare_coap_write_number(
            out, last, TARE_COAP_OPTION_BLOCK1,
            coap_block(client->sent, client->upload_size, rest.size > client->upload_size));
        tare_coap_write_number(out, last, TARE_COAP_OPTION_SIZE1, (uint32_t)body.size);
    }
    return tare_slice_first(rest, client->upload_size);
}

/* The next request: a block of the body, or the wish for a block of the response. */
static tare_status open_request(tare_coap_client *client) {
    tare_writer *out = &client->request;
    bool is_first = client->received == 0;
    bool registers = client->ask.observe && is_first;
    uint32_t last = 0;
    tare_status status =
        tare_random_fill(tare_loop_random(client->loop), client->token, TOKEN_SIZE);
    if (registers) {
        memcpy(client->token, client->observer_token, TOKEN_SIZE);
    }
    write_place(client, &last, registers ? 0 : TARE_COAP_NONE, is_first);
    if (!is_first || (client->download_size < 1024 && client->ask.method == TARE_COAP_GET)) {
        tare_writer_fail(out, client->received / client->download_size < COAP_BLOCK_LIMIT
                                  ? TARE_OK
                                  : TARE_ERROR_LIMIT);
        tare_coap_write_number(out, &last, TARE_COAP_OPTION_BLOCK2,
                               coap_block(client->received, client->download_size, false));
    }
    tare_slice payload = is_first ? write_upload_options(client, &last) : tare_text(NULL);
    if (client->echo_size) {
        tare_coap_write_option(out, &last, TARE_COAP_OPTION_ECHO,
                               tare_slice_of(client->echo, client->echo_size));
    }
    tare_coap_write_payload(out, payload);
    client->sending = (uint32_t)payload.size;
    client->echo_size = 0;
    client->open = true;
    client->tries = 0;
    client->resend_at = 0;
    client->deadline = now_of(client) + TARE_MILLISECONDS(client->config.timeout_ms);
    tare_task_wake(client->endpoint->owner);
    return status != TARE_OK                 ? status
           : out->status == TARE_ERROR_SPACE ? TARE_ERROR_LIMIT
                                             : out->status;
}

static tare_status send_request(tare_coap_client *client) {
    return tare_endpoint_send(
        client->endpoint,
        &(tare_datagram){.data = tare_written(&client->request), .peer = client->ask.server});
}

/* Gives `TARE_AGAIN` unless the request has failed. */
static tare_status keep_time(tare_coap_client *client) {
    tare_time now = now_of(client);
    tare_status status = TARE_OK;
    if (!client->open && now >= client->fresh_until) {
        client->received = 0;
        client->observing = false;
        status = open_request(client);
    }
    if (status == TARE_OK && client->open &&
        (now >= client->deadline ||
         (now >= client->resend_at && client->tries == COAP_TRANSMISSIONS))) {
        return TARE_ERROR_TIMEOUT;
    }
    if (status == TARE_OK && client->open && now >= client->resend_at &&
        (status = send_request(client)) == TARE_OK) {
        tare_time wait = coap_first_wait(client->config.ack_timeout_ms, client->token[0])
                         << client->tries++;
        client->resend_at = client->ask.unconfirmed ? TARE_NEVER : now + wait;
    }
    bool resends = client->resend_at > now && client->resend_at < client->deadline;
    tare_timer_set(&client->timer, !client->open ? client->fresh_until
                                   : resends     ? client->resend_at
                                                 : client->deadline);
    return status == TARE_OK ? TARE_AGAIN : status;
}

static uint32_t number_in(const tare_coap_message *message, uint32_t number) {
    tare_slice value;
    return tare_coap_find_option(message, number, &value) ? tare_coap_number(value)
                                                          : TARE_COAP_NONE;
}

static bool is_understood(const tare_coap_message *message) {
    for (tare_coap_option option = {.rest = message->options}; tare_coap_next_option(&option);) {
        bool is_block =
            option.number == TARE_COAP_OPTION_BLOCK1 || option.number == TARE_COAP_OPTION_BLOCK2;
        if (is_block ? option.value.size > 3 ||
                           coap_block_size(tare_coap_number(option.value)) == COAP_RESERVED_SIZE
                     : option.number % 2) {
            return false;
        }
    }
    return true;
}

/* Gives `TARE_AGAIN` once another request is open, and `TARE_OK` if this is the real response. */
static tare_status go_on_asking(tare_coap_client *client, const tare_coap_message *message) {
    uint32_t block = number_in(message, TARE_COAP_OPTION_BLOCK1);
    uint32_t size = block == TARE_COAP_NONE ? 1024 : coap_block_size(block);
    tare_slice echo = {0};
    if (tare_coap_find_option(message, TARE_COAP_OPTION_ECHO, &echo) &&
        echo.size <= sizeof client->echo) {
        memcpy(client->echo, echo.data, echo.size);
        client->echo_size = (uint8_t)echo.size;
    }
    client->challenged =
        message->code == TARE_COAP_UNAUTHORIZED && client->echo_size && !client->challenged;
    bool has_more = !client->received && client->sent + client->sending < client->ask.body.size;
    if (message->code == TARE_COAP_TOO_LARGE && size < client->sending) {
        client->sent = 0;
    } else if (has_more && coap_succeeds(message->code)) {
        if (block == TARE_COAP_NONE) {
            return TARE_ERROR_PROTOCOL;
        }
        client->sent += client->sending;
    } else if (!client->challenged) {
        return message->code == TARE_COAP_CONTINUE ? TARE_ERROR_PROTOCOL : TARE_OK;
    }
    client->upload_size = (uint32_t)tare_min(client->upload_size, size);
    tare_status status = open_request(client);
    return status == TARE_OK ? TARE_AGAIN : status;
}

/* RFC 7641 section 3.4. */
static bool take_notification(tare_coap_client *client, const tare_coap_message *message) {
    uint32_t sequence = number_in(message, TARE_COAP_OPTION_OBSERVE);
    uint32_t max_age = number_in(message, TARE_COAP_OPTION_MAX_AGE);
    bool goes_on = sequence != TARE_COAP_NONE && coap_succeeds(message->code);
    tare_time now = now_of(client);
    if (goes_on && client->observing && ((sequence - client->sequence - 1) & 0x800000) &&
        now - client->notified <= TARE_SECONDS(128)) {
        return false;
    }
    client->observing = goes_on;
    client->sequence = sequence;
    client->notified = now;
    /* Section 3.3.1. */
    client->fresh_until = now + TARE_SECONDS(max_age == TARE_COAP_NONE ? 60 : max_age) +
                          TARE_SECONDS(5 + client->token[0] % 11);
    client->received = 0;
    return true;
}

static tare_status take_block(tare_coap_client *client, tare_coap_part *part) {
    const tare_coap_message *message = &part->message;
    uint32_t block = number_in(message, TARE_COAP_OPTION_BLOCK2);
    bool good = coap_succeeds(message->code);
    bool in_blocks = good && block != TARE_COAP_NONE;
    tare_slice tag = {0};
    uint32_t etag = 0;
    tare_coap_find_option(message, TARE_COAP_OPTION_ETAG, &tag);
    for (size_t i = 0; i < tag.size; i++) {
        etag = (etag ^ tag.data[i]) * 16777619U + 1;
    }
    client->open = false;
    part->offset = in_blocks ? coap_block_offset(block) : 0;
    part->last = !in_blocks || !(block & COAP_MORE);
    if (good && (part->offset != client->received ||
                 (!part->last && message->payload.size != coap_block_size(block)))) {
        return TARE_ERROR_PROTOCOL;
    }
    if (part->offset && etag && etag != client->etag) {
        return client->observing ? TARE_AGAIN : TARE_ERROR_STALE;
    }
    client->etag = part->offset ? client->etag : etag;
    if (part->last) {
        client->status = client->observing ? TARE_AGAIN : TARE_END;
        return TARE_OK;
    }
    client->received += (uint32_t)message->payload.size;
    client->download_size = (uint32_t)tare_min(client->config.block_size, coap_block_size(block));
    return open_request(client);
}

/* An acknowledgement or a reset. If it cannot be sent, the server asks again. */
static void send_empty(tare_coap_client *client, tare_datagram reply, uint8_t type, uint16_t id) {
    uint8_t bytes[COAP_EMPTY_SIZE];
    reply.data = coap_empty(bytes, type, id);
    tare_status ignored = tare_endpoint_send(client->endpoint, &reply);
    (void)ignored;
}

static tare_status take_message(tare_coap_client *client, const tare_datagram *datagram,
                                tare_coap_part *part) {
    const tare_coap_message *message = &part->message;
    tare_status parsed = tare_coap_parse(datagram->data, &part->message);
    if (parsed == TARE_ERROR_PROTOCOL ||
        !tare_address_equal(&datagram->peer, &client->ask.server)) {
        return TARE_AGAIN;
    }
    if (message->type >= TARE_COAP_ACKNOWLEDGEMENT) {
        if (parsed != TARE_OK || !client->open || message->id != client->id) {
            return TARE_AGAIN;
        }
        if (message->type == TARE_COAP_RESET) {
            return TARE_ERROR_RESET;
        }
        client->resend_at = message->code ? client->resend_at : TARE_NEVER;
    }
    bool is_response = parsed == TARE_OK && message->code >> 5 >= 2 && client->status == TARE_AGAIN;
    bool notifies =
        is_response && client->ask.observe &&
        tare_slice_equal(message->token, tare_slice_of(client->observer_token, TOKEN_SIZE));
    bool answers = is_response && client->open &&
                   tare_slice_equal(message->token, tare_slice_of(client->token, TOKEN_SIZE));
    bool understood = (notifies || answers) && is_understood(message);
    if (message->type == TARE_COAP_CONFIRMABLE) {
        bool repeats = client->has_acknowledged && client->acknowledged_id == message->id;
        send_empty(client, *datagram,
                   understood || repeats ? TARE_COAP_ACKNOWLEDGEMENT : TARE_COAP_RESET,
                   message->id);
        client->acknowledged_id = understood ? message->id : client->acknowledged_id;
        client->has_acknowledged |= understood;
    }
    if (!understood) {
        return notifies || answers ? TARE_ERROR_PROTOCOL : TARE_AGAIN;
    }
    tare_status status = answers ? go_on_asking(client, message) : TARE_OK;
    return status != TARE_OK                                 ? status
           : !notifies || take_notification(client, message) ? take_block(client, part)
                                                             : TARE_AGAIN;
}

tare_status tare_coap_client_next(tare_coap_client *client, tare_coap_part *part) {
    tare_task *owner = client->endpoint->owner;
    tare_span buffer = tare_span_of(client->input, client->config.block_size + MARGIN);
    tare_status status = TARE_AGAIN;
    while (status == TARE_AGAIN && !tare_task_yields(owner)) {
        tare_datagram datagram;
        tare_status arrived = tare_endpoint_receive(client->endpoint, buffer, &datagram);
        if (arrived == TARE_AGAIN) {
            break;
        }
        tare_task_spend(owner, 32 + (arrived == TARE_OK ? datagram.data.size : 0));
        status = arrived == TARE_OK ? take_message(client, &datagram, part) : TARE_AGAIN;
    }
    if (status != TARE_OK && client->status == TARE_AGAIN) {
        client->status = status == TARE_AGAIN ? keep_time(client) : status;
    }
    if (client->status != TARE_AGAIN) {
        client->open = false;
        tare_timer_set(&client->timer, TARE_NEVER);
    }
    return status == TARE_OK ? TARE_OK : client->status;
}

void tare_coap_client_cancel(tare_coap_client *client) {
    if (client->observing) {
        uint32_t last = 0;
        memcpy(client->token, client->observer_token, TOKEN_SIZE);
        write_place(client, &last, 1, false);
        tare_status ignored = send_request(client);
        (void)ignored;
    }
    client->observing = client->open = false;
    client->status = TARE_ERROR_CANCELLED;
    tare_timer_set(&client->timer, TARE_NEVER);
}

tare_status tare_coap_client_ask(tare_coap_client *client, const tare_coap_ask *ask) {
    tare_coap_client_cancel(client);
    client->ask = *ask;
    client->ask.method = ask->method ? ask->method : TARE_COAP_GET;
    if (ask->method >> 5 || ask->host.size > 255 ||
        (ask->observe && (client->ask.method != TARE_COAP_GET || ask->body.size))) {
        return TARE_ERROR_ARGUMENT;
    }
    client->sent = client->received = 0;
    client->upload_size = client->download_size = client->config.block_size;
    client->challenged = false;
    client->echo_size = 0;
    tare_status status =
        tare_random_fill(tare_loop_random(client->loop), client->observer_token, TOKEN_SIZE);
    status = status != TARE_OK ? status : open_request(client);
    client->status = status == TARE_OK ? TARE_AGAIN : status;
    return status;
}

static const tare_coap_client_config defaults;

size_t tare_coap_client_size(const tare_coap_client_config *config) {
    config = config ? config : &defaults;
    return config->block_size > 1024 ? SIZE_MAX : TARE_COAP_CLIENT_SIZE(config->block_size);
}

tare_status tare_coap_client_start(tare_loop *loop, const tare_coap_client_config *given,
                                   tare_endpoint *endpoint, tare_memory *memory,
                                   tare_coap_client **started) {
    given = given ? given : &defaults;
    tare_coap_client_config config = {(uint32_t)TARE_DEFAULT(given->block_size, 1024),
                                      (uint32_t)TARE_DEFAULT(given->ack_timeout_ms, 2000),
                                      (uint32_t)TARE_DEFAULT(given->timeout_ms, 93000)};
    if (!coap_is_block_size(config.block_size) || !endpoint->owner) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_coap_client *client = tare_memory_take(memory, tare_coap_client_size(given));
    if (!client) {
        return TARE_ERROR_MEMORY;
    }
    *client = (tare_coap_client){
        .loop = loop, .endpoint = endpoint, .config = config, .status = TARE_END};
    client->input = (uint8_t *)client + CLIENT_SIZE;
    client->request.data = client->input + config.block_size + MARGIN;
    tare_timer_init(&client->timer, endpoint->owner);
    *started = client;
    return tare_random_fill(tare_loop_random(loop), &client->id, sizeof client->id);
}
