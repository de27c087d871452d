/* The server's message layer: duplicates, acknowledgements and retransmission (section 4). */
#include "coap_server.h"

#define SERVER_SIZE (448 + 20 * sizeof(void *))
#define EXCHANGE_LIFETIME TARE_SECONDS(247)
/* How many pings the reply to a registration leaves credit for. */
#define PINGS 2

_Static_assert(sizeof(tare_coap_server) <= SERVER_SIZE, "TARE_COAP_SIZE covers the server");
_Static_assert(sizeof(coap_exchange) <= TARE_COAP_EXCHANGE_SIZE,
               "TARE_COAP_SIZE covers an exchange");
_Static_assert(sizeof(coap_observer) <= TARE_COAP_OBSERVER_SIZE,
               "TARE_COAP_SIZE covers an observer");
_Static_assert(sizeof(coap_transfer) <= 72, "TARE_COAP_SIZE covers a transfer");

void tare_coap_init_confirmation(coap_confirmation *link, tare_coap_server *server,
                                 void (*run)(tare_task *task)) {
    link->server = server;
    tare_task_init(&link->task, server->task.scheduler, run);
    tare_timer_init(&link->timer, &link->task);
}

bool tare_coap_recall(coap_confirmation *link, tare_slice *identity) {
    tare_coap_server *server = link->server;
    coap_origin now = link->origin;
    return !server->identify ||
           (server->identify(server, &now, identity) && now.serial == link->origin.serial);
}

/* An acknowledgement vouches for an address, so its number must not be foreseen. */
uint16_t tare_coap_new_id(tare_coap_server *server, const coap_origin *origin) {
    uint16_t id;
    return !origin->verified &&
                   tare_random_fill(tare_loop_random(server->loop), &id, sizeof id) == TARE_OK
               ? id
               : server->next_id++;
}

/* A datagram that the network refuses counts as lost. */
void tare_coap_send(tare_coap_server *server, coap_origin *origin, tare_slice message) {
    if (!coap_affords(origin, message.size)) {
        return;
    }
    origin->credit = (uint16_t)(origin->credit - message.size - COAP_HEADERS_SIZE);
    tare_status ignored = tare_endpoint_send(
        server->endpoint, &(tare_datagram){message, origin->peer, origin->local, 0});
    (void)ignored;
    tare_task_spend(&server->task, message.size);
}

bool tare_coap_try(coap_confirmation *link) {
    if (link->tries >= COAP_TRANSMISSIONS) {
        return false;
    }
    link->server->counters.retransmissions += link->tries != 0;
    tare_timer_set(&link->timer,
                   tare_task_now(&link->task) +
                       (coap_first_wait(link->server->config.ack_timeout_ms, link->id * 151U)
                        << link->tries++));
    return true;
}

void tare_coap_send_empty(coap_confirmation *link, uint8_t type, uint16_t id) {
    uint8_t bytes[COAP_EMPTY_SIZE];
    tare_coap_send(link->server, &link->origin, coap_empty(bytes, type, id));
}

static void acknowledge(coap_exchange *exchange) {
    exchange->acknowledged = true;
    tare_coap_send_empty(&exchange->link, TARE_COAP_ACKNOWLEDGEMENT, exchange->request_id);
}

static tare_slice bytes_of(const coap_exchange *exchange) {
    return tare_slice_of(exchange->bytes, exchange->size);
}

static void settle(coap_exchange *exchange) {
    exchange->link.tries = 0;
    tare_timer_set(&exchange->link.timer, TARE_NEVER);
    tare_task_cancel(&exchange->link.task);
}

/* Keeps the spare exchange and finds another: a free one, or the oldest that is answered. A client
 * has one request open at a time, so its own former ones go first. */
static void keep(tare_coap_server *server, uint8_t stage) {
    coap_exchange *kept = server->spare;
    coap_exchange *found = kept;
    unsigned best = 0;
    tare_time now = tare_task_now(&server->task);
    for (coap_exchange *each = server->exchanges;
         each <= server->exchanges + server->config.exchanges; each++) {
        unsigned rank = each == kept || each->stage == COAP_RUNNING                            ? 0
                        : each->stage == COAP_FREE || now - each->since >= EXCHANGE_LIFETIME   ? 4
                        : each->link.tries                                                     ? 1
                        : tare_address_equal(&each->link.origin.peer, &kept->link.origin.peer) ? 3
                                                                                               : 2;
        if (rank > best || (rank == best && each->since < found->since)) {
            found = each;
            best = rank;
        }
    }
    server->counters.forgotten += best < 4;
    kept->stage = stage;
    settle(found);
    found->stage = COAP_FREE;
    server->spare = found;
}

static void begin_call(coap_exchange *exchange, coap_call *call) {
    tare_slice payload = call->request.message.payload;
    call->request.task = &exchange->link.task;
    call->request.state = exchange->state;
    call->request.body =
        tare_span_of(exchange->bytes + exchange->size - payload.size, payload.size);
    tare_coap_prepare(call, exchange->link.server, &exchange->link.origin);
}

static tare_slice answer(coap_exchange *exchange, coap_call *call) {
    coap_confirmation *link = &exchange->link;
    coap_observer *observer = NULL;
    if (exchange->acknowledged) {
        tare_coap_leave_room(&link->origin, &call->request.message, 1);
    }
    if (call->request.message.code != TARE_COAP_GET) {
        tare_coap_settle_transfer(call, exchange->upload);
    } else if (call->observe != TARE_COAP_NONE && !call->reply.wanted) {
        observer = tare_coap_observe(call, bytes_of(exchange));
    }
    if (observer) {
        tare_coap_leave_room(&link->origin, &call->request.message, PINGS);
    }
    uint8_t type = !exchange->confirmable   ? TARE_COAP_NON_CONFIRMABLE
                   : exchange->acknowledged ? TARE_COAP_CONFIRMABLE
                                            : TARE_COAP_ACKNOWLEDGEMENT;
    link->id = type == TARE_COAP_ACKNOWLEDGEMENT ? exchange->request_id
               : type == TARE_COAP_CONFIRMABLE   ? tare_coap_new_id(link->server, &link->origin)
                                                 : link->server->next_id++;
    tare_slice reply = tare_coap_compose(call, type, link->id);
    if (observer) {
        /* The observer has the credit that this reply leaves. */
        link->origin.credit =
            (uint16_t)tare_min(link->origin.credit, reply.size + COAP_HEADERS_SIZE);
        observer->link.origin.credit -= link->origin.credit;
    }
    return reply;
}

static void store(coap_exchange *exchange, tare_slice reply) {
    memcpy(exchange->bytes, reply.data, reply.size);
    exchange->size = (uint16_t)reply.size;
}

static void resume(coap_exchange *exchange, bool stopping) {
    coap_confirmation *link = &exchange->link;
    tare_coap_server *server = link->server;
    tare_time deadline = exchange->since + TARE_MILLISECONDS(server->config.handler_timeout_ms);
    coap_call call = {.request.repeated = true};
    bool wanted = tare_coap_recall(link, &call.request.identity);
    tare_status parsed = tare_coap_parse(bytes_of(exchange), &call.request.message);
    (void)parsed;
    begin_call(exchange, &call);
    if (exchange->upload) {
        tare_coap_give_body(&call, exchange->upload);
    }
    if (wanted && !stopping) {
        tare_coap_run(&call);
    }
    if (!call.code && (!wanted || stopping || tare_task_now(&link->task) >= deadline)) {
        tare_coap_cancel(&call, stopping ? TARE_COAP_UNAVAILABLE : TARE_COAP_GATEWAY_TIMEOUT);
    }
    if (!call.code) {
        if (tare_timer_expired(&link->timer) && exchange->confirmable && !exchange->acknowledged) {
            acknowledge(exchange);
        }
        if (tare_timer_expired(&link->timer)) {
            tare_timer_set(&link->timer, deadline);
        }
        return;
    }
    store(exchange, answer(exchange, &call));
    settle(exchange);
    exchange->stage = COAP_ANSWERED;
    server->counters.exchanges.used--;
    if (wanted && (!exchange->acknowledged || tare_coap_try(link))) {
        tare_coap_send(server, &link->origin, bytes_of(exchange));
    }
}

static void serve_exchange(tare_task *task) {
    coap_exchange *exchange = TARE_CONTAINER(task, coap_exchange, link.task);
    coap_confirmation *link = &exchange->link;
    tare_slice identity;
    if (exchange->stage == COAP_RUNNING) {
        resume(exchange, false);
    } else if (link->tries && tare_timer_expired(&link->timer)) {
        if (tare_coap_recall(link, &identity) && coap_affords(&link->origin, exchange->size) &&
            tare_coap_try(link)) {
            tare_coap_send(link->server, &link->origin, bytes_of(exchange));
        } else {
            settle(exchange);
        }
    }
}

/* Section 4.5. A client that has restarted may use a number again, so the bytes must agree too. */
static bool repeats(tare_coap_server *server, const coap_exchange *arrival) {
    for (coap_exchange *each = server->exchanges;
         each <= server->exchanges + server->config.exchanges; each++) {
        coap_origin *origin = &each->link.origin;
        if (each->stage == COAP_FREE || each->request_id != arrival->request_id ||
            !coap_is_from(&origin->peer, origin->serial, &arrival->link.origin) ||
            arrival->since - each->since >= EXCHANGE_LIFETIME ||
            each->fingerprint != tare_coap_digest(0, bytes_of(arrival))) {
            continue;
        }
        server->counters.duplicates++;
        origin->credit =
            (uint16_t)tare_min((size_t)origin->credit + arrival->link.origin.credit, UINT16_MAX);
        if (each->confirmable && (each->acknowledged || each->stage == COAP_RUNNING)) {
            acknowledge(each);
        }
        if (each->confirmable && each->stage == COAP_ANSWERED) {
            tare_coap_send(server, origin, bytes_of(each));
        }
        return true;
    }
    return false;
}

static void take_request(tare_coap_server *server, coap_exchange *exchange, coap_call *call) {
    tare_usage *running = &server->counters.exchanges;
    bool is_get = call->request.message.code == TARE_COAP_GET;
    bool has_room = running->used < running->limit;
    server->counters.requests++;
    memset(exchange->state, 0, sizeof exchange->state);
    /* A handler may change the body. */
    exchange->fingerprint = is_get ? 0 : tare_coap_digest(0, bytes_of(exchange));
    exchange->acknowledged = false;
    begin_call(exchange, call);
    if (call->code == TARE_COAP_BAD_OPTION && !exchange->confirmable) {
        tare_coap_send_empty(&exchange->link, TARE_COAP_RESET, exchange->request_id);
        return;
    }
    bool remembers = !is_get && !call->code && has_room;
    exchange->upload = remembers ? tare_coap_take_block(call) : NULL;
    if (exchange->upload) {
        tare_coap_give_body(call, exchange->upload);
    }
    if (is_get || has_room) {
        tare_coap_run(call);
    }
    if (!call->code && has_room) {
        exchange->fingerprint =
            is_get ? tare_coap_digest(0, bytes_of(exchange)) : exchange->fingerprint;
        tare_timer_set(&exchange->link.timer,
                       exchange->since + TARE_MILLISECONDS(server->config.ack_timeout_ms / 4));
        coap_count_use(running);
        keep(server, COAP_RUNNING);
        return;
    }
    if (!call->code) {
        if (is_get) {
            tare_coap_cancel(call, TARE_COAP_UNAVAILABLE);
        }
        running->refusals++;
        call->code = TARE_COAP_UNAVAILABLE;
        call->reply.max_age = 1;
    }
    tare_slice reply = answer(exchange, call);
    tare_coap_send(server, &exchange->link.origin, reply);
    if (remembers) {
        store(exchange, reply);
        keep(server, COAP_ANSWERED);
    }
}

/* RFC 7959 section 2.9.3. */
static void ask_for_blocks(tare_coap_server *server, coap_exchange *exchange,
                           const tare_coap_message *request) {
    tare_writer out =
        tare_writer_of(exchange->bytes, TARE_COAP_MESSAGE_SIZE(server->config.block_size));
    uint32_t last = 0;
    tare_coap_write_head(
        &out, &(tare_coap_message){.type = exchange->confirmable ? TARE_COAP_ACKNOWLEDGEMENT
                                                                 : TARE_COAP_NON_CONFIRMABLE,
                                   .code = TARE_COAP_TOO_LARGE,
                                   .id = exchange->confirmable ? request->id : server->next_id++,
                                   .token = request->token});
    tare_coap_write_number(&out, &last, TARE_COAP_OPTION_BLOCK1,
                           coap_block(0, server->config.block_size, false));
    tare_coap_send(server, &exchange->link.origin, tare_written(&out));
}

static void take_answer(tare_coap_server *server, const coap_origin *origin,
                        const tare_coap_message *message) {
    for (coap_exchange *each = server->exchanges;
         each <= server->exchanges + server->config.exchanges; each++) {
        const coap_confirmation *link = &each->link;
        if (link->tries && link->id == message->id &&
            coap_is_from(&link->origin.peer, link->origin.serial, origin)) {
            settle(each);
        }
    }
    tare_coap_observer_answered(server, origin, message);
}

static void take_datagram(tare_coap_server *server, const tare_datagram *datagram) {
    coap_exchange *exchange = server->spare;
    coap_origin *origin = &exchange->link.origin;
    coap_call call = {0};
    const tare_coap_message *message = &call.request.message;
    size_t allowed = server->config.amplification * (datagram->data.size + COAP_HEADERS_SIZE);
    origin->peer = datagram->peer;
    origin->local = datagram->local;
    origin->credit = (uint16_t)tare_min(allowed, UINT16_MAX);
    origin->limit = (uint16_t)(origin->credit - COAP_HEADERS_SIZE);
    if (server->identify && !server->identify(server, origin, &call.request.identity)) {
        return;
    }
    tare_status status = tare_coap_parse(datagram->data, &call.request.message);
    server->counters.malformed += status != TARE_OK;
    if (status == TARE_ERROR_PROTOCOL) {
        return;
    }
    exchange->size = (uint16_t)datagram->data.size;
    exchange->request_id = message->id;
    exchange->since = tare_task_now(&server->task);
    exchange->confirmable = message->type == TARE_COAP_CONFIRMABLE;
    if (message->type >= TARE_COAP_ACKNOWLEDGEMENT) {
        if (status == TARE_OK && !message->code) {
            take_answer(server, origin, message);
        }
    } else if (status == TARE_OK && message->code && message->code >> 5 == 0) {
        if (datagram->data.data != exchange->bytes) {
            ask_for_blocks(server, exchange, message);
        } else if (!repeats(server, exchange)) {
            take_request(server, exchange, &call);
        }
    } else if (exchange->confirmable) {
        tare_coap_send_empty(&exchange->link, TARE_COAP_RESET, message->id);
    }
}

static void serve(tare_task *task) {
    tare_coap_server *server = TARE_CONTAINER(task, tare_coap_server, task);
    /* With small blocks, a datagram lands in the one buffer that has the full size. */
    bool is_direct = server->config.block_size == 1024;
    while (!tare_task_yields(task)) {
        tare_datagram datagram;
        tare_status status =
            tare_endpoint_receive(server->endpoint,
                                  tare_span_of(is_direct ? server->spare->bytes : server->output,
                                               TARE_COAP_MESSAGE_SIZE(0)),
                                  &datagram);
        if (status == TARE_AGAIN) {
            return;
        }
        if (status == TARE_OK) {
            if (!is_direct &&
                datagram.data.size <= TARE_COAP_MESSAGE_SIZE(server->config.block_size)) {
                datagram.data.data =
                    memcpy(server->spare->bytes, datagram.data.data, datagram.data.size);
            }
            take_datagram(server, &datagram);
        }
        server->counters.malformed += status == TARE_ERROR_SPACE;
        tare_task_spend(task, COAP_HEADERS_SIZE + (status == TARE_OK ? datagram.data.size : 0));
    }
}

size_t tare_coap_size(const tare_coap_config *config) {
    bool too_large = config->exchanges > UINT16_MAX || config->observers > UINT16_MAX ||
                     config->transfers > 255 || config->block_size > 1024 ||
                     config->body_size > 1U << 22;
    return too_large ? SIZE_MAX
                     : TARE_COAP_SIZE(config->exchanges, config->observers, config->transfers,
                                      config->block_size, config->body_size);
}

static tare_coap_config with_defaults(tare_coap_config config) {
    config.exchanges = (uint32_t)TARE_DEFAULT(config.exchanges, 4);
    config.observers = (uint32_t)TARE_DEFAULT(config.observers, 4);
    config.transfers = (uint32_t)TARE_DEFAULT(config.transfers, 1);
    config.block_size = (uint32_t)TARE_DEFAULT(config.block_size, 1024);
    config.body_size = (uint32_t)TARE_DEFAULT(config.body_size, 1536);
    config.amplification = (uint32_t)tare_min(TARE_DEFAULT(config.amplification, 3), 1000);
    config.ack_timeout_ms = (uint32_t)TARE_DEFAULT(config.ack_timeout_ms, 2000);
    config.handler_timeout_ms = (uint32_t)TARE_DEFAULT(config.handler_timeout_ms, 30000);
    config.notify_ms = (uint32_t)TARE_DEFAULT(config.notify_ms, 50);
    return config;
}

static bool is_sound(const tare_coap_config *config) {
    for (size_t i = 0; i < config->route_count; i++) {
        if (!config->routes[i].handler || !config->routes[i].path ||
            *config->routes[i].path != '/') {
            return false;
        }
    }
    return coap_is_block_size(config->block_size) &&
           config->body_size >= config->block_size + 512 && config->amplification >= 3;
}

static void lay_out(tare_coap_server *server) {
    const tare_coap_config *config = &server->config;
    uint8_t *next = (uint8_t *)server + SERVER_SIZE;
    size_t sizes[] = {(config->exchanges + 1) * TARE_COAP_EXCHANGE_SIZE,
                      config->observers * TARE_COAP_OBSERVER_SIZE, (size_t)config->transfers * 72};
    memset(next, 0, sizes[0] + sizes[1] + sizes[2]);
    server->spare = server->exchanges = (void *)next;
    server->observers = (void *)(next + sizes[0]);
    server->transfers = (void *)(next + sizes[0] + sizes[1]);
    next += sizes[0] + sizes[1] + sizes[2];
    for (size_t i = 0; i <= config->exchanges;
         i++, next += TARE_COAP_MESSAGE_SIZE(config->block_size)) {
        tare_coap_init_confirmation(&server->exchanges[i].link, server, serve_exchange);
        server->exchanges[i].bytes = next;
    }
    for (size_t i = 0; i < config->transfers; i++, next += config->body_size) {
        server->transfers[i].bytes = next;
    }
    server->body = next;
    server->output = next + config->body_size;
}

tare_status tare_coap_start(tare_loop *loop, const tare_coap_config *given, tare_endpoint *endpoint,
                            tare_memory *memory, tare_coap_server **started) {
    tare_coap_config config = with_defaults(*given);
    if (!is_sound(&config)) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_coap_server *server = tare_memory_take(memory, tare_coap_size(given));
    if (!server) {
        return TARE_ERROR_MEMORY;
    }
    memset(server, 0, sizeof *server);
    server->loop = loop;
    server->endpoint = endpoint;
    server->config = config;
    server->counters.exchanges.limit = config.exchanges;
    server->counters.observers.limit = config.observers;
    server->counters.transfers.limit = config.transfers;
    server->next_id = tare_coap_new_id(server, &(coap_origin){0});
    tare_task_init(&server->task, tare_loop_scheduler(loop), serve);
    lay_out(server);
    endpoint->owner = &server->task;
    tare_task_wake(&server->task);
    *started = server;
    return TARE_OK;
}

void tare_coap_stop(tare_coap_server *server) {
    for (coap_exchange *each = server->exchanges;
         each <= server->exchanges + server->config.exchanges; each++) {
        if (each->stage == COAP_RUNNING) {
            resume(each, true);
        }
        settle(each);
    }
    for (size_t i = 0; i < server->config.observers; i++) {
        if (server->observers[i].size) {
            tare_coap_drop_observer(&server->observers[i]);
        }
    }
    tare_endpoint_close(server->endpoint);
    tare_task_cancel(&server->task);
}

const tare_coap_counters *tare_coap_count(const tare_coap_server *server) {
    return &server->counters;
}
