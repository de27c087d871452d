#include "../core/compiler.h"
#include <string.h>
#include <tare/stream.h>

void tare_stream_describe(tare_stream *stream, tare_stream_info *info) {
    *info = (tare_stream_info){0};
    stream->operations->describe(stream, info);
}

tare_status tare_stream_write(tare_stream *stream, tare_slice *data) {
    while (data->size) {
        tare_span space;
        tare_status status = tare_stream_reserve(stream, 1, &space);
        if (status != TARE_OK) {
            return status;
        }
        size_t size = tare_min(space.size, data->size);
        memcpy(space.data, data->data, size);
        tare_stream_commit(stream, size);
        *data = tare_slice_after(*data, size);
    }
    return TARE_OK;
}

tare_status tare_stream_read(tare_stream *stream, tare_writer *writer, size_t size) {
    if (size > writer->capacity) {
        return TARE_ERROR_SPACE;
    }
    while (writer->size < size) {
        tare_slice input;
        tare_status status = tare_stream_peek(stream, &input);
        if (status != TARE_OK) {
            return status;
        }
        input = tare_slice_first(input, size - writer->size);
        tare_write_bytes(writer, input);
        tare_stream_consume(stream, input.size);
    }
    return TARE_OK;
}

tare_status tare_stream_read_line(tare_stream *stream, tare_writer *line) {
    for (;;) {
        tare_slice input;
        tare_status status = tare_stream_peek(stream, &input);
        if (status != TARE_OK) {
            return status;
        }
        size_t end = tare_slice_find(input, '\n');
        tare_write_bytes(line, tare_slice_first(input, end));
        if (line->status != TARE_OK) {
            return line->status;
        }
        tare_stream_consume(stream, tare_min(end + 1, input.size));
        if (end < input.size) {
            line->size -= line->size && line->data[line->size - 1] == '\r';
            return TARE_OK;
        }
    }
}

tare_status tare_stream_copy(tare_stream *from, tare_stream *to) {
    for (;;) {
        tare_slice input;
        tare_status status = tare_stream_peek(from, &input);
        if (status != TARE_OK) {
            return status;
        }
        size_t size = input.size;
        status = tare_stream_write(to, &input);
        tare_stream_consume(from, size - input.size);
        if (status != TARE_OK) {
            return status;
        }
    }
}

tare_status tare_stream_pump(tare_stream *from, tare_stream *to, bool *ended) {
    tare_status status = *ended ? TARE_OK : tare_stream_copy(from, to);
    if (status == TARE_END) {
        tare_stream_finish(to);
        *ended = true;
    }
    return status > TARE_END ? status : TARE_OK;
}
