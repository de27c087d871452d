/* A request's body over HTTP/1. */
#include "http_server.h"

enum { DATA, TRAILERS, ENDED };

bool tare_http1_input_ended(const tare_http_slot *slot) {
    if (slot->parser.head.request.length == TARE_HTTP_UNKNOWN_LENGTH) {
        return slot->http1.input_state == ENDED;
    }
    return slot->http1.input.left == 0;
}

/* Trailers share the head's allowance. */
static tare_status read_trailers(tare_http_slot *slot, tare_slice *input) {
    tare_http_parser *parser = &slot->parser;
    tare_http_fields *trailers = tare_http_slot_trailers(slot);
    if (!trailers) {
        return slot->failure;
    }
    size_t before = input->size;
    tare_status status = tare_http1_read_lines(&parser->lines, trailers, input);
    if (before - input->size > parser->allowance + 2 || trailers->store.status != TARE_OK) {
        return tare_http_slot_fail(slot, TARE_ERROR_LIMIT, 431, "trailers too long");
    }
    parser->allowance -= (uint32_t)tare_min(before - input->size, parser->allowance);
    slot->http1.input_state = status == TARE_OK ? ENDED : TRAILERS;
    return status;
}

static tare_status read_framing(tare_http_slot *slot, tare_slice *input) {
    tare_status status = tare_http1_read_chunk_size(&slot->http1.input, input);
    if (status == TARE_END) {
        status = read_trailers(slot, input);
    }
    if (status == TARE_ERROR_SYNTAX) {
        return tare_http_slot_fail(slot, TARE_ERROR_PROTOCOL, 400, "malformed chunked body");
    }
    return status == TARE_AGAIN ? TARE_OK : status;
}

tare_status tare_http1_peek(tare_http_slot *slot, tare_slice *input) {
    tare_http1_exchange *exchange = &slot->http1;
    while (!tare_http1_input_ended(slot)) {
        tare_status status = tare_stream_peek(slot->transport, input);
        if (status == TARE_AGAIN) {
            tare_http1_blocked(slot);
            return status;
        }
        if (status != TARE_OK) {
            exchange->closes = true;
            return status == TARE_END
                       ? tare_http_slot_fail(slot, TARE_ERROR_TRUNCATED, 400, "body ends early")
                       : tare_http_slot_fail(slot, status, 0, NULL);
        }
        size_t size = input->size;
        bool chunked = slot->parser.head.request.length == TARE_HTTP_UNKNOWN_LENGTH;
        status = chunked ? read_framing(slot, input) : TARE_OK;
        if (status != TARE_OK) {
            exchange->closes = true;
            return status;
        }
        if (input->size == size) {
            input->size = size < exchange->input.left ? size : (size_t)exchange->input.left;
            return TARE_OK;
        }
        tare_stream_consume(slot->transport, size - input->size);
    }
    return TARE_END;
}

void tare_http1_consume(tare_http_slot *slot, size_t size) {
    slot->http1.input.left -= size;
    tare_http1_moved(slot, size);
    tare_stream_consume(slot->transport, size);
}
