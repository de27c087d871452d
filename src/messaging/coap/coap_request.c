/* From a request's options to its handler, and from the handler's answer to a message. */
#include "coap_server.h"

/* A header, a marker, and the most that ETag, Observe, Content-Format, Max-Age and both Block
 * options take. */
#define REPLY_OVERHEAD (4 + 1 + 5 + 4 + 3 + 6 + 5 + 4)

/* FNV-1a. It tells apart, and proves nothing. */
uint32_t tare_coap_digest(uint32_t digest, tare_slice bytes) {
    digest ^= 2166136261U;
    for (size_t i = 0; i < bytes.size; i++) {
        digest = (digest ^ bytes.data[i]) * 16777619U;
    }
    return digest;
}

/* Sections 5.4.3 and 5.4.5: one of a wrong length, or a second one, counts as unknown. */
static bool take_number(uint32_t *field, tare_slice value, size_t longest) {
    bool good = *field == TARE_COAP_NONE && value.size <= longest;
    *field = good ? tare_coap_number(value) : *field;
    return good;
}

static bool take_option(coap_call *call, const tare_coap_option *option, tare_writer *path) {
    switch (option->number) {
    case TARE_COAP_OPTION_PATH:
        tare_write_u8(path, '/');
        tare_write_bytes(path, option->value);
        return true;
    case TARE_COAP_OPTION_HOST:
    case TARE_COAP_OPTION_PORT:
    case TARE_COAP_OPTION_QUERY:
        return true;
    case TARE_COAP_OPTION_OBSERVE:
        return take_number(&call->observe, option->value, 3);
    case TARE_COAP_OPTION_FORMAT:
        return take_number(&call->request.format, option->value, 2);
    case TARE_COAP_OPTION_ACCEPT:
        return take_number(&call->request.accept, option->value, 2);
    case TARE_COAP_OPTION_BLOCK2:
        return take_number(&call->block2, option->value, 3);
    case TARE_COAP_OPTION_BLOCK1:
        return take_number(&call->block1, option->value, 3);
    case TARE_COAP_OPTION_SIZE1:
        return take_number(&call->size1, option->value, 4);
    case TARE_COAP_OPTION_PROXY_URI:
    case TARE_COAP_OPTION_PROXY_SCHEME:
        call->code = TARE_COAP_NO_PROXY;
        return true;
    default:
        return false;
    }
}

/* Section 5.10.1. A slash inside an option counts as a separator, so it hides nothing. */
static bool has_dot_segment(tare_slice path) {
    for (size_t i = 1; i < path.size; i++) {
        if (path.data[i] == '.' && path.data[i - 1] == '/') {
            tare_slice rest = tare_slice_after(path, i);
            if (tare_slice_starts_with(TARE_TEXT(".."), tare_slice_split(&rest, '/'))) {
                return true;
            }
        }
    }
    return false;
}

static bool is_reserved(uint32_t block) {
    return block != TARE_COAP_NONE && coap_block_size(block) == COAP_RESERVED_SIZE;
}

static uint8_t find_route(coap_call *call) {
    const tare_coap_config *config = &call->server->config;
    for (size_t i = 0; i < config->route_count; i++) {
        tare_slice own = tare_text(config->routes[i].path);
        if ((own.size == call->path.size || own.data[own.size - 1] == '/') &&
            tare_slice_starts_with(call->path, own)) {
            call->route = &config->routes[i];
            call->request.path = tare_slice_after(call->path, own.size);
            call->request.user = call->route->user;
            /* Even a route for all leaves discovery alone. */
            if (own.size > 1) {
                return 0;
            }
            break;
        }
    }
    if (tare_slice_equal(call->path, TARE_TEXT("/.well-known/core"))) {
        call->route = NULL;
        return call->request.message.code == TARE_COAP_GET ? 0 : TARE_COAP_BAD_METHOD;
    }
    return call->route ? 0 : TARE_COAP_NOT_FOUND;
}

static void clear_reply(coap_call *call) {
    tare_coap_reply *reply = &call->reply;
    reply->body = tare_writer_of(call->server->body, call->server->config.body_size);
    reply->format = reply->max_age = reply->topic = call->sequence = TARE_COAP_NONE;
    reply->start = reply->etag = 0;
}

void tare_coap_prepare(coap_call *call, tare_coap_server *server, const coap_origin *origin) {
    tare_coap_request *request = &call->request;
    tare_writer path = tare_writer_of(server->path, sizeof server->path);
    call->server = server;
    call->origin = origin;
    call->observe = call->block1 = call->block2 = call->size1 = TARE_COAP_NONE;
    request->format = request->accept = TARE_COAP_NONE;
    request->peer = &origin->peer;
    for (tare_coap_option option = {.rest = request->message.options};
         tare_coap_next_option(&option);) {
        if (!take_option(call, &option, &path) && option.number % 2) {
            call->code = TARE_COAP_BAD_OPTION;
        }
    }
    call->path = path.size ? tare_written(&path) : TARE_TEXT("/");
    clear_reply(call);
    call->reply.wanted_size = server->config.block_size;
    if (path.status != TARE_OK || has_dot_segment(call->path) || is_reserved(call->block1) ||
        is_reserved(call->block2)) {
        call->code = TARE_COAP_BAD_REQUEST;
    } else if (call->block2 != TARE_COAP_NONE) {
        call->reply.wanted = coap_block_offset(call->block2);
        call->reply.wanted_size =
            (uint32_t)tare_min(server->config.block_size, coap_block_size(call->block2));
    }
    call->code = call->code                                 ? call->code
                 : request->message.code > TARE_COAP_DELETE ? TARE_COAP_BAD_METHOD
                                                            : find_route(call);
}

static void refuse(coap_call *call, uint8_t code, const char *cause) {
    clear_reply(call);
    tare_write_text(&call->reply.body, cause);
    call->code = code;
}

void tare_coap_run(coap_call *call) {
    tare_coap_reply *reply = &call->reply;
    if (call->code) {
        return;
    }
    call->code =
        call->route ? call->route->handler(&call->request, reply) : tare_coap_discover(call);
    if (!coap_succeeds(call->code)) {
        return;
    }
    if (reply->body.status != TARE_OK || reply->start > reply->wanted) {
        refuse(call, TARE_COAP_SERVER_ERROR, "the reply is too long");
    } else if (call->request.accept != TARE_COAP_NONE && reply->format != TARE_COAP_NONE &&
               reply->format != call->request.accept && call->code == TARE_COAP_CONTENT) {
        refuse(call, TARE_COAP_NOT_ACCEPTABLE, "");
    } else if (reply->wanted && reply->wanted - reply->start >= reply->body.size) {
        refuse(call, TARE_COAP_BAD_OPTION, "no such block");
    }
}

void tare_coap_cancel(coap_call *call, uint8_t code) {
    call->request.repeated = call->request.cancelled = true;
    call->route->handler(&call->request, &call->reply);
    refuse(call, code, "");
}

/* The most payload that the reply may have. */
static size_t room_of(const coap_call *call) {
    return tare_min(call->origin->limit - REPLY_OVERHEAD - call->request.message.token.size,
                    call->reply.wanted_size);
}

void tare_coap_leave_room(coap_origin *origin, const tare_coap_message *request, size_t count) {
    size_t spare = origin->limit - (REPLY_OVERHEAD + request->token.size + 16);
    size_t cost = origin->verified ? 0 : count * (COAP_HEADERS_SIZE + COAP_EMPTY_SIZE);
    origin->limit = (uint16_t)(origin->limit - tare_min(cost, spare));
}

uint32_t tare_coap_block_room(const coap_call *call) {
    uint32_t size = call->reply.wanted_size;
    while (size > room_of(call)) {
        size /= 2;
    }
    return size;
}

bool tare_coap_is_in_blocks(const coap_call *call) {
    size_t size = call->reply.body.size;
    return coap_succeeds(call->code) &&
           (size > room_of(call) || (size && call->block2 != TARE_COAP_NONE));
}

tare_slice tare_coap_compose(coap_call *call, uint8_t type, uint16_t id) {
    tare_coap_server *server = call->server;
    const tare_coap_reply *reply = &call->reply;
    tare_writer out =
        tare_writer_of(server->output, TARE_COAP_MESSAGE_SIZE(server->config.block_size));
    tare_slice payload = tare_written(&reply->body);
    bool good = coap_succeeds(call->code);
    size_t room = room_of(call);
    uint32_t block2 = TARE_COAP_NONE;
    uint32_t etag = reply->etag;
    uint32_t last = 0;
    if (tare_coap_is_in_blocks(call)) {
        uint32_t size = tare_coap_block_room(call);
        etag = etag ? etag : tare_coap_digest(0, payload);
        payload = tare_slice_after(payload, reply->wanted - reply->start);
        block2 = coap_block(reply->wanted, size, payload.size > size);
        server->counters.capped +=
            size < reply->wanted_size && payload.size > size && !call->origin->verified;
        room = size;
    }
    tare_coap_write_head(&out, &(tare_coap_message){.type = type,
                                                    .code = call->code,
                                                    .id = id,
                                                    .token = call->request.message.token});
    if (etag && good) {
        tare_coap_write_number(&out, &last, TARE_COAP_OPTION_ETAG, etag);
    }
    tare_coap_write_number(&out, &last, TARE_COAP_OPTION_OBSERVE, call->sequence);
    tare_coap_write_number(&out, &last, TARE_COAP_OPTION_FORMAT, reply->format);
    if (call->sequence == TARE_COAP_NONE) {
        tare_coap_write_number(&out, &last, TARE_COAP_OPTION_MAX_AGE, reply->max_age);
    }
    if (good) {
        tare_coap_write_number(&out, &last, TARE_COAP_OPTION_BLOCK2, block2);
        tare_coap_write_number(&out, &last, TARE_COAP_OPTION_BLOCK1, call->block1);
    } else if (call->code == TARE_COAP_TOO_LARGE && call->route && !call->route->streams) {
        tare_coap_write_number(&out, &last, TARE_COAP_OPTION_SIZE1, server->config.body_size);
    }
    tare_coap_write_payload(&out, tare_slice_first(payload, room));
    return tare_written(&out);
}
