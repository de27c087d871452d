/* permessage-deflate. Section numbers here are those of RFC 7692. */
#include "websocket_connection.h"

#include <string.h>
#include <tare/deflate.h>
#include <tare/number.h>

#define NAME "permessage-deflate"
#define WIDEST 15
/* The input of one frame, and what a byte of it counts for in the work budget. */
#define DEFLATE_STEP 1024
#define WORK_PER_BYTE 4

/* The inflater's window follows it, and then the deflater's memory. */
typedef struct tare_websocket_context {
    tare_inflater inflater;
    tare_deflater deflater;
    tare_slice inflated; /* What has not reached the connection's buffer yet. */
    uint8_t tail_fed;
    bool has_more;  /* The inflater may have output without more input. */
    bool in_stream; /* This message has had input since its start or its last final block. */
    bool forgets;
} context;

typedef struct tare_websocket_contexts {
    tare_pool pool;
    tare_quota quota;
    unsigned window_bits;
} contexts;

#define CONTEXT_SIZE(window_bits) \
    (TARE_WEBSOCKET_DEFLATE_SIZE(2, window_bits) - TARE_WEBSOCKET_DEFLATE_SIZE(1, window_bits))
#define CONTEXTS_SIZE (TARE_WEBSOCKET_DEFLATE_SIZE(1, 10) - CONTEXT_SIZE(10) - TARE_ALIGNMENT)

_Static_assert(sizeof(contexts) <= CONTEXTS_SIZE &&
                   sizeof(context) + 1024 + TARE_DEFLATER_SIZE(10) <= CONTEXT_SIZE(10),
               "TARE_WEBSOCKET_DEFLATE_SIZE covers it all");

enum { SERVER, CLIENT };

/* By side. A window's bits are zero if it is not named. */
typedef struct parameters {
    bool forgets[2];
    uint8_t bits[2];
    bool bare; /* The client's window is named without a value. */
} parameters;

static bool read_bits(tare_slice value, uint8_t *bits) {
    tare_reader reader = tare_reader_of(value);
    bool quoted = tare_read_if(&reader, TARE_TEXT("\""));
    bool padded = tare_read_if(&reader, TARE_TEXT("0"));
    *bits = (uint8_t)tare_read_decimal(&reader, WIDEST);
    tare_read_expect(&reader, quoted ? TARE_TEXT("\"") : TARE_TEXT(""));
    return !padded && *bits >= 8 && tare_reader_finish(&reader) == TARE_OK;
}

/* Section 7.1. False for another extension, and for a parameter that is unknown, bad or repeated.
 */
static bool read_parameters(tare_slice text, parameters *found) {
    *found = (parameters){0};
    bool good = tare_slice_equal(tare_slice_trim(tare_slice_split(&text, ';')), TARE_TEXT(NAME));
    while (good && text.size) {
        tare_slice value = tare_slice_split(&text, ';');
        bool bare = tare_slice_find(value, '=') == value.size;
        tare_slice name = tare_slice_trim(tare_slice_split(&value, '='));
        int side = tare_slice_starts_with(name, TARE_TEXT("client_")) ? CLIENT : SERVER;
        good = side == CLIENT || tare_slice_starts_with(name, TARE_TEXT("server_"));
        name = tare_slice_after(name, 7);
        if (tare_slice_equal(name, TARE_TEXT("no_context_takeover"))) {
            good = good && bare && !found->forgets[side];
            found->forgets[side] = true;
        } else if (!tare_slice_equal(name, TARE_TEXT("max_window_bits")) || found->bits[side]) {
            good = false;
        } else if (bare && side == CLIENT) {
            found->bare = true;
            found->bits[side] = WIDEST;
        } else {
            good = good && read_bits(tare_slice_trim(value), &found->bits[side]);
        }
    }
    return good;
}

static unsigned at_most(unsigned ours, unsigned theirs) {
    return theirs && theirs < ours ? theirs : ours;
}

static void write_windows(tare_writer *writer, unsigned server_bits, unsigned client_bits) {
    tare_write_text(writer, NAME "; server_max_window_bits=");
    tare_write_decimal(writer, server_bits);
    if (client_bits) {
        tare_write_text(writer, "; client_max_window_bits=");
        tare_write_decimal(writer, client_bits);
    }
}

static bool take_context(tare_websocket_connection *connection) {
    tare_websockets *sockets = connection->sockets;
    connection->context = tare_quota_take(&sockets->contexts->quota);
    sockets->counters.compressed = sockets->contexts->quota.usage;
    return connection->context != NULL;
}

static void release(tare_websocket_connection *connection) {
    tare_websockets *sockets = connection->sockets;
    tare_wipe(connection->context, sockets->contexts->pool.block_size);
    tare_quota_give(&sockets->contexts->quota, connection->context);
    sockets->counters.compressed = sockets->contexts->quota.usage;
    connection->context = NULL;
}

static void begin(tare_websocket_connection *connection, const parameters *agreed, int side) {
    context *self = connection->context;
    unsigned bits = connection->sockets->contexts->window_bits;
    tare_span window = tare_span_of(self + 1, (size_t)1 << bits);
    memset(self, 0, sizeof *self);
    self->forgets = agreed->forgets[side];
    tare_inflater_init(&self->inflater, window);
    tare_deflater_init(&self->deflater, window.data + window.size,
                       at_most(bits, agreed->bits[side]));
}

static void accept(tare_websocket_connection *connection, tare_slice offers, tare_writer *answer) {
    unsigned bits = connection->sockets->contexts->window_bits;
    parameters offer;
    do {
        if (offers.size == 0) {
            return;
        }
    } while (!read_parameters(tare_slice_split(&offers, ','), &offer) ||
             (!offer.bits[CLIENT] && bits != WIDEST));
    if (take_context(connection)) {
        begin(connection, &offer, SERVER);
        write_windows(answer, at_most(bits, offer.bits[SERVER]),
                      offer.bits[CLIENT] ? at_most(bits, offer.bits[CLIENT]) : 0);
        tare_write_text(answer, offer.forgets[SERVER] ? "; server_no_context_takeover" : "");
    }
}

static void offer(tare_websocket_connection *connection, tare_writer *request) {
    unsigned bits = connection->sockets->contexts->window_bits;
    if (take_context(connection)) {
        tare_write_text(request, "Sec-WebSocket-Extensions: ");
        write_windows(request, bits, 0);
        tare_write_text(request, "; client_max_window_bits\r\n");
    }
}

static bool confirm(tare_websocket_connection *connection, tare_slice answer) {
    parameters agreed;
    bool good = read_parameters(answer, &agreed) && !agreed.bare &&
                at_most(WIDEST, agreed.bits[SERVER]) <= connection->sockets->contexts->window_bits;
    if (good) {
        begin(connection, &agreed, CLIENT);
    }
    return good;
}

static tare_status move_inflated(tare_websocket_connection *connection, context *self) {
    tare_span room;
    tare_status status = tare_websocket_room(connection, &room);
    if (status != TARE_OK) {
        return status;
    }
    size_t size = tare_min(room.size, self->inflated.size);
    memcpy(room.data, self->inflated.data, size);
    self->inflated = tare_slice_after(self->inflated, size);
    return tare_websocket_gather(connection, size);
}

static tare_status refuse(tare_websocket_connection *connection) {
    return tare_websocket_fail(connection, TARE_ERROR_SYNTAX, TARE_CLOSE_BAD_DATA,
                               "malformed compressed data");
}

/* Section 7.2.2: the four bytes that the sender cut off are put back. TARE_END ends the frame. */
static tare_status inflate_some(tare_websocket_connection *connection, context *self) {
    const tare_websocket_input *in = &connection->input;
    bool ends_message = in->head[0] & TARE_FRAME_FINAL;
    bool from_frame = !self->has_more && in->left;
    uint8_t bytes[128];
    tare_span unmasked = tare_span_of(bytes, from_frame ? sizeof bytes : 0);
    tare_status status = from_frame ? tare_websocket_peek_payload(connection, &unmasked) : TARE_OK;
    if (status != TARE_OK) {
        return status;
    }
    tare_slice input = tare_slice_of(bytes, unmasked.size);
    if (!from_frame && !self->has_more) {
        input = tare_slice_after(TARE_TEXT("\0\0\xff\xff"), self->tail_fed);
        if (!ends_message || !self->in_stream || input.size == 0) {
            return TARE_END;
        }
    }
    size_t used = input.size;
    status = tare_inflate(&self->inflater, &input, &self->inflated);
    used -= input.size;
    if (from_frame) {
        tare_websocket_consume_payload(connection, used);
    } else {
        self->tail_fed = (uint8_t)(self->tail_fed + used);
    }
    tare_task_spend(&connection->task, WORK_PER_BYTE * used + self->inflated.size);
    self->has_more = status == TARE_OK;
    self->in_stream = status != TARE_END && (self->in_stream || used);
    return status > TARE_END ? refuse(connection) : TARE_OK;
}

static tare_status inflate(tare_websocket_connection *connection) {
    context *self = connection->context;
    tare_status status = TARE_OK;
    while (status == TARE_OK) {
        status = self->inflated.size                   ? move_inflated(connection, self)
                 : tare_task_yields(&connection->task) ? TARE_AGAIN
                                                       : inflate_some(connection, self);
    }
    if (status == TARE_END && connection->input.head[0] & TARE_FRAME_FINAL) {
        self->tail_fed = 0;
        self->in_stream = false;
        return tare_inflater_at_boundary(&self->inflater) ? TARE_OK : refuse(connection);
    }
    return status == TARE_END ? TARE_OK : status;
}

/* Section 7.2.1. */
static void deflate(tare_websocket_connection *connection, tare_writer *payload) {
    context *self = connection->context;
    tare_websocket_output *out = &connection->output;
    tare_slice step = tare_slice_first(out->pending, DEFLATE_STEP);
    size_t size = step.size;
    tare_deflate(&self->deflater, &step, payload);
    tare_task_spend(&connection->task, WORK_PER_BYTE * (size - step.size));
    out->pending = tare_slice_after(out->pending, size - step.size);
    if (out->pending.size == 0 && out->last) {
        tare_deflate_flush(&self->deflater, false, payload);
        payload->size -= 4;
        if (self->forgets) {
            tare_deflater_forget(&self->deflater);
        }
    }
}

static bool is_window(uint32_t bits) {
    return bits == 0 || (bits >= 9 && bits <= WIDEST);
}

size_t tare_websocket_deflate_size(const tare_websocket_deflate_config *config) {
    return !is_window(config->window_bits) ||
                   tare_too_large(config->connections, CONTEXT_SIZE(config->window_bits))
               ? SIZE_MAX
               : TARE_WEBSOCKET_DEFLATE_SIZE(config->connections, config->window_bits);
}

tare_status tare_websockets_use_deflate(tare_websockets *sockets,
                                        const tare_websocket_deflate_config *config,
                                        tare_memory *memory) {
    static const tare_websocket_compression compression = {accept,  offer,   confirm,
                                                           inflate, deflate, release};
    if (!is_window(config->window_bits) || sockets->compression) {
        return sockets->compression ? TARE_ERROR_STATE : TARE_ERROR_ARGUMENT;
    }
    contexts *all = tare_memory_take(memory, tare_websocket_deflate_size(config));
    if (!all) {
        return TARE_ERROR_MEMORY;
    }
    all->window_bits = (unsigned)TARE_DEFAULT(config->window_bits, 10);
    tare_pool_init(&all->pool, (uint8_t *)all + CONTEXTS_SIZE, CONTEXT_SIZE(config->window_bits),
                   (uint32_t)TARE_DEFAULT(config->connections, 2));
    tare_status status = tare_quota_init(&all->quota, &all->pool, 0, 0);
    sockets->contexts = all;
    sockets->compression = &compression;
    sockets->counters.compressed = all->quota.usage;
    return status;
}
