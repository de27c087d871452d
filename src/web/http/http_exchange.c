/* An exchange's life, its handle and its memory. */
#include "http_server.h"

#include <string.h>

#define TRAILER_ROOM 256

struct tare_http_claim {
    struct tare_http_claim *next;
    const tare_http_route *handler;
};
#define CLAIM_SIZE TARE_ALIGN(sizeof(struct tare_http_claim))

void tare_http_slot_begin(tare_http_server *server, tare_http_slot *slot, tare_task *task,
                          tare_stream *transport, const tare_http_carrier *carrier) {
    const tare_http_config *config = &server->config;
    server->generation += server->generation == UINT32_MAX ? 2 : 1;
    slot->generation = server->generation;
    slot->index = (uint32_t)((size_t)((uint8_t *)slot - server->exchange_memory) /
                             server->exchange_pool.block_size);
    memset(&slot->server, 0, sizeof *slot - offsetof(tare_http_slot, server));
    slot->server = server;
    slot->body = (tare_stream){.operations = &tare_http_body_operations, .owner = task};
    slot->transport = transport;
    slot->carrier = carrier;
    tare_http1_parser_init(&slot->parser, tare_span_of(slot + 1, config->exchange_size / 4 * 3),
                           &config->kept, config->head_limit);
    tare_loop_hold_awake(server->loop);
}

tare_http_slot *tare_http_slot_of(tare_http_exchange exchange) {
    const tare_http_server *server = exchange.server;
    if (!server || exchange.index >= server->exchange_pool.usage.peak) {
        return NULL;
    }
    tare_http_slot *slot =
        (void *)(server->exchange_memory + exchange.index * server->exchange_pool.block_size);
    return slot->generation == exchange.generation && exchange.generation ? slot : NULL;
}

void *tare_http_slot_claim(tare_http_slot *slot, size_t size) {
    tare_writer *store = &slot->parser.head.fields.store;
    size_t start = (store->capacity - size) / TARE_ALIGNMENT * TARE_ALIGNMENT;
    if (size > store->capacity || start < store->size) {
        return NULL;
    }
    store->capacity = start;
    return memset(store->data + start, 0, size);
}

void *tare_http_state(const tare_http_event *event, size_t size) {
    tare_http_slot *slot = tare_http_slot_of(event->exchange);
    if (!slot) {
        return NULL;
    }
    struct tare_http_claim *claim = slot->claims;
    while (claim && claim->handler != slot->handler) {
        claim = claim->next;
    }
    if (!claim && size && size <= UINT16_MAX) {
        claim = tare_http_slot_claim(slot, CLAIM_SIZE + size);
        if (claim) {
            *claim = (struct tare_http_claim){slot->claims, slot->handler};
            slot->claims = claim;
        }
    }
    return claim ? (uint8_t *)claim + CLAIM_SIZE : NULL;
}

tare_http_fields *tare_http_slot_trailers(tare_http_slot *slot) {
    tare_http_head *head = &slot->parser.head;
    if (!head->trailers) {
        const tare_writer *store = &head->fields.store;
        size_t room = head->fields.kept->headers
                          ? tare_min(TRAILER_ROOM, (store->capacity - store->size) / 4)
                          : 0;
        tare_http_fields *trailers = tare_http_slot_claim(slot, sizeof *trailers + room);
        if (!trailers) {
            tare_http_slot_fail(slot, TARE_ERROR_LIMIT, 431, "no room for trailers");
            return NULL;
        }
        tare_http_fields_init(trailers, tare_span_of(trailers + 1, room), head->fields.kept);
        trailers->trailers = true;
        head->trailers = trailers;
    }
    return (tare_http_fields *)head->trailers;
}

tare_status tare_http_read_body(tare_http_exchange exchange, tare_slice *body) {
    tare_http_slot *slot = tare_http_slot_of(exchange);
    if (!slot) {
        return TARE_ERROR_STALE;
    }
    if (!slot->gathered) {
        const tare_writer *store = &slot->parser.head.fields.store;
        size_t spare =
            slot->server->config.exchange_size / 8 + sizeof(tare_writer) + TARE_ALIGNMENT;
        size_t room = store->capacity - store->size;
        uint64_t length = slot->parser.head.request.length;
        spare += length == TARE_HTTP_UNKNOWN_LENGTH ? sizeof(tare_http_fields) + TARE_ALIGNMENT : 0;
        room -= tare_min(room, spare);
        if (length != TARE_HTTP_UNKNOWN_LENGTH && length > room) {
            return TARE_ERROR_LIMIT;
        }
        room = length < room ? (size_t)length : room;
        slot->gathered = tare_http_slot_claim(slot, sizeof(tare_writer) + room);
        if (!slot->gathered) {
            return TARE_ERROR_LIMIT;
        }
        *slot->gathered = tare_writer_of(slot->gathered + 1, room);
    }
    tare_slice input;
    tare_status status;
    while ((status = tare_stream_peek(&slot->body, &input)) == TARE_OK) {
        tare_write_bytes(slot->gathered, input);
        if (slot->gathered->status != TARE_OK) {
            return TARE_ERROR_LIMIT;
        }
        tare_stream_consume(&slot->body, input.size);
    }
    *body = tare_written(slot->gathered);
    return status == TARE_END ? TARE_OK : status;
}

tare_status tare_http_slot_fail(tare_http_slot *slot, tare_status cause, unsigned code,
                                const char *text) {
    if (slot->failure == TARE_OK) {
        tare_http_server *server = slot->server;
        slot->failure = cause;
        server->counters.too_large += code == 413 || code == 414 || code == 431;
        server->counters.malformed += code == 400 || code == 417 || code == 501 || code == 505;
        if (code) {
            tare_log(server->loop, code == 500 ? TARE_LOG_ERROR : TARE_LOG_DEBUG, "http",
                     code == 500 ? "a handler failed" : text, cause);
        }
        if (code && !slot->reply.leaving) {
            tare_http_answer(slot, code, text);
            return cause;
        }
        code = 0;
    }
    if (!code) {
        slot->reply.cut = true;
        tare_task_wake(slot->body.owner);
    }
    return slot->failure;
}

tare_status tare_http_body(tare_http_exchange exchange, tare_stream **body) {
    tare_http_slot *slot = tare_http_slot_of(exchange);
    *body = slot ? &slot->body : NULL;
    return slot ? TARE_OK : TARE_ERROR_STALE;
}

tare_status tare_http_wake(tare_http_exchange exchange) {
    tare_http_slot *slot = tare_http_slot_of(exchange);
    tare_task_wake(slot ? slot->body.owner : NULL);
    return slot ? TARE_OK : TARE_ERROR_STALE;
}
