#include "../core/compiler.h"
#include <string.h>
#include <tare/reply.h>

/* Zero if the line does not begin with one. */
static unsigned code_of(const uint8_t *line, size_t size) {
    if (size < 3 || (size > 3 && line[3] != ' ' && line[3] != '-')) {
        return 0;
    }
    unsigned first = line[0] - (unsigned)'0';
    unsigned second = line[1] - (unsigned)'0';
    unsigned third = line[2] - (unsigned)'0';
    return first - 1 < 6 && second < 10 && third < 10 ? first * 100 + second * 10 + third : 0;
}

static const uint8_t *find_line_end(const uint8_t *at, size_t size) {
    if (!TARE_SHORT_LOOPS || at[size - 1] != '\n') {
        return memchr(at, '\n', size);
    }
    while (*at != '\n') {
        at++;
    }
    return at;
}

tare_status tare_reply_next(tare_reply *reply, tare_slice *input) {
    if (!input->size) {
        return TARE_AGAIN;
    }
    const uint8_t *line = input->data;
    const uint8_t *end = find_line_end(line, input->size);
    size_t size = end ? (size_t)(end - line) : input->size;
    size_t taken = end ? size + 1 : size;
    if (taken > TARE_REPLY_LIMIT - reply->total) {
        return TARE_ERROR_LIMIT;
    }
    reply->total += (uint32_t)taken;
    *input = tare_slice_of(line + taken, input->size - taken);
    size = tare_min(size, sizeof reply->line - reply->size);
    if (!end || reply->size) {
        memcpy(reply->line + reply->size, line, size);
        line = reply->line;
        size += reply->size;
        reply->size = (uint16_t)(end ? 0 : size);
        if (!end) {
            return TARE_AGAIN;
        }
    }
    if (size && line[size - 1] == '\r') {
        size--;
    }
    unsigned code = code_of(line, size);
    if (reply->more && code != reply->code) {
        reply->text = tare_slice_of(line, size);
        return TARE_OK;
    }
    reply->code = (uint16_t)code;
    reply->more = size > 3 && line[3] == '-';
    reply->text = tare_slice_after(tare_slice_of(line, size), 4);
    reply->total = reply->more ? reply->total : 0;
    return code ? TARE_OK : TARE_ERROR_PROTOCOL;
}
