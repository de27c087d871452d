/* The stub resolver. A lookup has one question out at a time: A, then AAAA. Some home routers
 * answer only one of two that are sent together. */
#include "../core/compiler.h"
#include "dns_question.h"
#include "lookup.h"
#include <string.h>

#define DNS_PORT 53
#define FIRST_SOURCE_PORT 1024U
#define PORT_DRAWS 8
#define LONGEST_LIFETIME 86400
/* With IPv4 addresses in hand, a server that ignores AAAA questions costs only this much. */
#define AFTERTHOUGHT_MS 300

enum { BEGIN, OPEN, SEND, RECEIVE, STREAM_LEASE, STREAM_SEND, STREAM_SIZE, STREAM_RECEIVE, DONE };

/* Each step gives TARE_OK to go on, TARE_AGAIN to wait, or the failure of the current try. */

static tare_address server_of(const tare_lookup *lookup) {
    tare_address server = lookup->resolver->config.servers[lookup->server];
    server.port = server.port ? server.port : DNS_PORT;
    return server;
}

static tare_dns_question question_of(const tare_lookup *lookup) {
    return (tare_dns_question){tare_slice_of(lookup->name, lookup->name_size), lookup->id,
                               lookup->type};
}

static void start_timer(tare_lookup *lookup) {
    uint32_t wait = lookup->resolver->config.timeout_ms;
    wait = tare_found_any(&lookup->found) && wait > AFTERTHOUGHT_MS ? AFTERTHOUGHT_MS : wait;
    tare_timer_set(&lookup->timer, tare_task_now(lookup->timer.task) + TARE_MILLISECONDS(wait));
}

static void ask(tare_lookup *lookup, uint16_t type) {
    tare_lookup_release(lookup);
    lookup->type = type;
    lookup->tries = 0;
    lookup->server = lookup->resolver->server;
    lookup->step = OPEN;
}

/* Ends with the addresses if there are any, and otherwise with `failure`. */
static void conclude(tare_lookup *lookup, tare_status failure) {
    bool found = tare_found_any(&lookup->found);
    if (found && lookup->lifetime) {
        tare_time expires = tare_task_now(lookup->timer.task) + TARE_SECONDS(lookup->lifetime);
        tare_resolver_remember(lookup->resolver, lookup->host, expires, &lookup->found);
    }
    lookup->failure = found ? TARE_OK : failure;
    lookup->step = DONE;
}

/* Asks for the host in the next search domain, and after the last for the host alone. */
static void ask_next_name(tare_lookup *lookup) {
    tare_writer name;
    tare_slice domain;
    do {
        lookup->search = tare_slice_trim(lookup->search);
        domain = tare_slice_split(&lookup->search, ' ');
        name = tare_writer_of(lookup->name, sizeof lookup->name);
        tare_dns_write_labels(&name, lookup->host);
        if (domain.size) {
            tare_dns_write_labels(&name, domain);
        }
        tare_write_u8(&name, 0);
    } while (domain.size && name.status != TARE_OK);
    lookup->searching = domain.size != 0;
    lookup->name_size = (uint8_t)name.size;
    lookup->aliases = 0;
    lookup->lifetime = LONGEST_LIFETIME;
    ask(lookup, lookup->resolver->config.family == TARE_IPV6 ? TARE_DNS_AAAA : TARE_DNS_A);
    if (name.status != TARE_OK) {
        conclude(lookup, TARE_ERROR_ADDRESS);
    } else if (lookup->resolver->config.server_count == 0) {
        conclude(lookup, TARE_ERROR_NO_RESOLVER);
    }
}

static tare_status begin(tare_lookup *lookup) {
    tare_time now = tare_task_now(lookup->timer.task);
    if (tare_resolver_recall(lookup->resolver, lookup->host, now, &lookup->found)) {
        lookup->step = DONE;
        return TARE_OK;
    }
    if (tare_slice_find(lookup->host, '.') == lookup->host.size) {
        lookup->search = lookup->resolver->config.search;
    }
    lookup->failure = TARE_ERROR_NO_RESOLVER;
    ask_next_name(lookup);
    return TARE_OK;
}

/* RFC 5452 section 9.2: the port is drawn here, since small stacks count theirs up. */
static tare_status open_endpoint(tare_lookup *lookup) {
    tare_address server = server_of(lookup);
    tare_address local = {.family = server.family};
    if (server.family == 0) {
        return TARE_ERROR_NO_RESOLVER;
    }
    if (tare_address_is_loopback(&server)) {
        local = server;
    }
    tare_status status = TARE_ERROR_ADDRESS_IN_USE;
    for (size_t i = 0; i < PORT_DRAWS && status == TARE_ERROR_ADDRESS_IN_USE; i++) {
        uint32_t draw[2];
        status = tare_random_fill(tare_loop_random(lookup->loop), draw, sizeof draw);
        if (status == TARE_OK) {
            lookup->id = (uint16_t)draw[0];
            local.port = (uint16_t)(FIRST_SOURCE_PORT + draw[1] % (65536U - FIRST_SOURCE_PORT));
            status =
                tare_endpoint_open(lookup->loop, &local, lookup->timer.task, &lookup->endpoint);
        }
    }
    if (status != TARE_OK) {
        lookup->endpoint = NULL;
    }
    start_timer(lookup);
    lookup->step = SEND;
    return status;
}

/* With the length that precedes it on TCP. */
static tare_slice write_question(const tare_lookup *lookup) {
    tare_writer writer =
        tare_writer_of(lookup->resolver->message, sizeof lookup->resolver->message);
    tare_dns_question question = question_of(lookup);
    size_t mark = tare_write_open(&writer, 2);
    tare_dns_write_question(&writer, &question);
    tare_write_close(&writer, mark, 2);
    return tare_written(&writer);
}

static tare_status send_datagram(tare_lookup *lookup) {
    tare_datagram datagram = {.data = tare_slice_after(write_question(lookup), 2),
                              .peer = server_of(lookup)};
    tare_status status = tare_endpoint_send(lookup->endpoint, &datagram);
    lookup->step = status == TARE_OK ? RECEIVE : SEND;
    return status;
}

static tare_status switch_to_stream(tare_lookup *lookup) {
    tare_lookup_release(lookup);
    start_timer(lookup);
    lookup->step = STREAM_LEASE;
    return TARE_OK;
}

static tare_status take_reply(tare_lookup *lookup, tare_slice message, bool whole) {
    tare_dns_question question = question_of(lookup);
    tare_dns_answer answer = {lookup->found, lookup->lifetime, lookup->aliases, 0, {0}};
    tare_dns_verdict verdict = tare_dns_read_answer(message, whole, &question, &answer);
    if (lookup->endpoint && verdict <= TARE_DNS_TRUNCATED) {
        return verdict == TARE_DNS_TRUNCATED ? switch_to_stream(lookup) : TARE_OK;
    }
    if (verdict <= TARE_DNS_FAILED) {
        return TARE_ERROR_RESOLVER;
    }
    lookup->resolver->server = lookup->server;
    lookup->found = answer.found;
    lookup->lifetime = answer.lifetime;
    if (verdict == TARE_DNS_ALIAS && !tare_found_any(&lookup->found)) {
        memcpy(lookup->name, answer.name, answer.name_size);
        lookup->name_size = answer.name_size;
        lookup->aliases = answer.aliases;
        ask(lookup, lookup->type);
    } else if (verdict != TARE_DNS_NO_NAME && lookup->type == TARE_DNS_A &&
               lookup->resolver->config.family != TARE_IPV4) {
        ask(lookup, TARE_DNS_AAAA);
    } else if (lookup->searching && !tare_found_any(&lookup->found)) {
        ask_next_name(lookup);
    } else {
        conclude(lookup, TARE_ERROR_HOST_UNKNOWN);
    }
    return TARE_OK;
}

static tare_status receive_datagram(tare_lookup *lookup) {
    tare_span buffer = tare_span_of(lookup->resolver->message, sizeof lookup->resolver->message);
    tare_address server = server_of(lookup);
    tare_datagram datagram;
    if (tare_task_yields(lookup->timer.task)) {
        return TARE_AGAIN;
    }
    tare_status status = tare_endpoint_receive(lookup->endpoint, buffer, &datagram);
    if (status == TARE_ERROR_SPACE) {
        /* Some servers send more than was allowed. What it said is to be had over TCP. */
        return switch_to_stream(lookup);
    }
    if (status != TARE_OK) {
        return status;
    }
    tare_task_spend(lookup->timer.task, buffer.size);
    server.scope = server.scope ? server.scope : datagram.peer.scope;
    return tare_address_equal(&datagram.peer, &server) ? take_reply(lookup, datagram.data, true)
                                                       : TARE_OK;
}

static tare_status connect_stream(tare_lookup *lookup) {
    if (!tare_lease_take(&lookup->lease, &lookup->resolver->quota)) {
        return TARE_AGAIN;
    }
    tare_address server = server_of(lookup);
    tare_status status = tare_connect(lookup->loop, &server, lookup->timer.task, &lookup->stream);
    if (status != TARE_OK) {
        lookup->stream = NULL;
    }
    lookup->moved = 0;
    lookup->step = STREAM_SEND;
    return status;
}

static tare_status send_on_stream(tare_lookup *lookup) {
    tare_slice question = write_question(lookup);
    tare_slice rest = tare_slice_after(question, lookup->moved);
    tare_status status = tare_stream_write(lookup->stream, &rest);
    lookup->moved = status == TARE_OK ? 0 : (uint32_t)(question.size - rest.size);
    lookup->step = status == TARE_OK ? STREAM_SIZE : STREAM_SEND;
    return status;
}

static tare_status receive_on_stream(tare_lookup *lookup) {
    size_t limit = lookup->resolver->config.message_limit;
    tare_writer reply = tare_writer_of(lookup->lease.block, limit);
    reply.size = lookup->moved;
    size_t wanted = lookup->step == STREAM_SIZE ? 2 : tare_min(lookup->reply_size, limit);
    tare_status status = tare_stream_read(lookup->stream, &reply, wanted);
    lookup->moved = status == TARE_OK ? 0 : (uint32_t)reply.size;
    if (status != TARE_OK) {
        return status;
    }
    if (lookup->step == STREAM_RECEIVE) {
        return take_reply(lookup, tare_written(&reply), wanted == lookup->reply_size);
    }
    lookup->reply_size = (uint16_t)(reply.data[0] << 8 | reply.data[1]);
    lookup->step = STREAM_RECEIVE;
    return TARE_OK;
}

static tare_status take_step(tare_lookup *lookup) {
    switch (lookup->step) {
    case BEGIN:
        return begin(lookup);
    case OPEN:
        return open_endpoint(lookup);
    case SEND:
        return send_datagram(lookup);
    case RECEIVE:
        return receive_datagram(lookup);
    case STREAM_LEASE:
        return connect_stream(lookup);
    case STREAM_SEND:
        return send_on_stream(lookup);
    default:
        return receive_on_stream(lookup);
    }
}

static void try_next_server(tare_lookup *lookup, tare_status cause) {
    const tare_resolver_config *config = &lookup->resolver->config;
    if (lookup->step > SEND) {
        lookup->failure = TARE_ERROR_RESOLVER;
    } else if (lookup->failure == TARE_ERROR_NO_RESOLVER) {
        lookup->failure = cause;
    }
    tare_lookup_release(lookup);
    lookup->server = (lookup->server + 1) % config->server_count;
    lookup->step = OPEN;
    if (++lookup->tries / config->server_count >= config->rounds ||
        tare_found_any(&lookup->found)) {
        conclude(lookup, lookup->failure);
    }
}

static tare_status advance(tare_lookup *lookup) {
    while (lookup->step != DONE) {
        tare_status status = take_step(lookup);
        if (status == TARE_AGAIN && !tare_timer_expired(&lookup->timer)) {
            return status;
        }
        if (status != TARE_OK) {
            try_next_server(lookup, status == TARE_AGAIN ? TARE_ERROR_TIMEOUT : status);
        }
    }
    return lookup->failure;
}

_Static_assert(TARE_TAKE_SIZE(TARE_ALIGN(sizeof(tare_resolver)) + sizeof(tare_cached_name) + 512) <=
                       TARE_RESOLVER_SIZE(1, 512) &&
                   sizeof(tare_cached_name) == TARE_RESOLVER_SIZE(2, 0) - TARE_RESOLVER_SIZE(1, 0),
               "TARE_RESOLVER_SIZE is too small");

size_t tare_resolver_size(const tare_resolver_config *config) {
    return TARE_RESOLVER_SIZE(config->cache, config->message_limit);
}

tare_status tare_resolver_start(const tare_resolver_config *config, tare_memory *memory,
                                tare_resolver **resolver) {
    size_t limit = TARE_DEFAULT(config->message_limit, 1024);
    if (limit < 512 || limit > UINT16_MAX || config->cache > UINT16_MAX ||
        (config->server_count && !config->servers) ||
        (config->family && config->family != TARE_IPV4 && config->family != TARE_IPV6)) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_resolver *self = tare_memory_take(memory, tare_resolver_size(config));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    self->advance = advance;
    self->config = *config;
    self->config.timeout_ms = (uint32_t)TARE_DEFAULT(config->timeout_ms, 2000);
    self->config.rounds = (uint32_t)TARE_DEFAULT(config->rounds, 3);
    self->config.cache = (uint32_t)TARE_DEFAULT(config->cache, 4);
    self->config.message_limit = (uint32_t)limit;
    self->cache = (void *)((uint8_t *)self + TARE_ALIGN(sizeof *self));
    tare_resolver_forget(self);
    tare_pool_init(&self->pool, self->cache + self->config.cache, TARE_ALIGN(limit), 1);
    *resolver = self;
    return tare_quota_init(&self->quota, &self->pool, 0, 0);
}
