/* Static files. */
#include "http_conditions.h"
#include "http_server.h"

#include <tare/http_handlers.h>
#include <tare/number.h>
#include <tare/url.h>

#define SUFFIX ".gz"
#define SUFFIX_SIZE (sizeof SUFFIX - 1)

/* A client that takes gzip is offered that first. For any other it is only looked for last, to
 * tell "not acceptable" from "not found". */
enum { OPENING_FIRST, OPENING_SECOND, SENDING };

typedef struct transfer {
    tare_file file;
    uint64_t offset, end;
    size_t name_size; /* Without the suffix. */
    uint8_t phase;
    uint8_t name[];
} transfer;

static bool is_hidden(tare_slice path) {
    while (path.size) {
        tare_slice name = tare_slice_split(&path, '/');
        if (name.size && name.data[0] == '.' && !tare_slice_equal(name, TARE_TEXT(".well-known"))) {
            return true;
        }
    }
    return false;
}

static bool names_folder(const tare_http_event *event) {
    return event->request->path.data[event->request->path.size - 1] == '/';
}

static tare_status refuse_target(const tare_http_event *event) {
    return tare_http_slot_fail(tare_http_slot_of(event->exchange), TARE_ERROR_LIMIT, 414,
                               "target too long");
}

/* Relative links in a folder's page work only under a URL that ends in a slash. The path has no
 * repeated slash and is encoded again, so it cannot name another host. */
static tare_status redirect_to_folder(const tare_http_event *event) {
    const tare_http_request *request = event->request;
    size_t size = 3 * request->path.size + 2 + request->query.size;
    uint8_t *bytes = tare_http_slot_claim(tare_http_slot_of(event->exchange), size);
    tare_writer location = tare_writer_of(bytes, bytes ? size : 0);
    tare_url_encode(&location, request->path, "/");
    tare_write_text(&location, request->query.size ? "/?" : "/");
    tare_write_bytes(&location, request->query);
    tare_status status =
        location.status != TARE_OK
            ? location.status
            : tare_http_add_header(event->exchange, "Location", tare_written(&location));
    return status != TARE_OK ? refuse_target(event)
                             : tare_http_reply(event->exchange, 301, NULL, tare_text(NULL));
}

static tare_status prepare(const tare_http_event *event, const tare_http_files_config *config) {
    tare_slice path = tare_http_parameter(event, "");
    tare_slice index = tare_text(!names_folder(event) ? NULL
                                 : config->index      ? config->index
                                                      : "index.html");
    if (!config->dot_files && is_hidden(path)) {
        return TARE_ERROR_NOT_FOUND;
    }
    if (path.size + index.size == 0) {
        return redirect_to_folder(event);
    }
    size_t size = path.size + index.size + SUFFIX_SIZE;
    transfer *state = tare_http_state(event, sizeof *state + size);
    if (!state) {
        return refuse_target(event);
    }
    tare_writer name = tare_writer_of(state->name, size);
    tare_write_bytes(&name, path);
    tare_write_bytes(&name, index);
    tare_write_text(&name, SUFFIX);
    state->name_size = size - SUFFIX_SIZE;
    return TARE_OK;
}

/* Adds a header and empties `value`, unless something failed before. */
static void add(const tare_http_event *event, const char *name, tare_writer *value) {
    if (value->status == TARE_OK) {
        tare_status status = tare_http_add_header(event->exchange, name, tare_written(value));
        value->size = 0;
        tare_writer_fail(value, status);
    }
}

static void add_lines(const tare_http_event *event, const char *lines, tare_writer *value) {
    if (value->status == TARE_OK) {
        tare_writer_fail(value, tare_http_add_own_lines(event->exchange, lines));
    }
}

static tare_status begin_reply(const tare_http_event *event, const tare_http_files_config *config,
                               transfer *state, bool compressed) {
    const tare_file *file = &state->file;
    uint8_t bytes[72];
    tare_writer value = tare_writer_of(bytes, sizeof bytes);
    tare_write_u8(&value, '"');
    tare_write_hex_number(&value, file->version, 1);
    tare_write_u8(&value, '-');
    tare_write_hex_number(&value, file->size, 1);
    tare_write_text(&value, compressed ? "-gz\"" : "\"");
    tare_http_selection selection = {tare_written(&value), file->modified, file->size, 0, 0};
    unsigned code = tare_http_select(event->request, &selection);
    bool has_content = code < 300;
    add(event, "ETag", &value);
    add_lines(event, "Vary: Accept-Encoding\r\n", &value);
    if (!config->cache_control) {
        add_lines(event, "Cache-Control: no-cache\r\n", &value);
    } else if (value.status == TARE_OK) {
        tare_writer_fail(&value, tare_http_add_header(event->exchange, "Cache-Control",
                                                      tare_text(config->cache_control)));
    }
    if (code == 206 || code == 416) {
        tare_write_text(&value, code == 206 ? "bytes " : "bytes *");
        if (code == 206) {
            tare_write_decimal(&value, selection.start);
            tare_write_u8(&value, '-');
            tare_write_decimal(&value, selection.end - 1);
        }
        tare_write_u8(&value, '/');
        tare_write_decimal(&value, file->size);
        add(event, "Content-Range", &value);
    }
    if (has_content) {
        tare_writer date = value;
        tare_write_http_date(&date, file->modified);
        if (file->modified && date.status == TARE_OK) {
            value.size = date.size;
            add(event, "Last-Modified", &value);
        }
        if (compressed) {
            add_lines(event, "Content-Encoding: gzip\r\n", &value);
        }
        add_lines(event, "Accept-Ranges: bytes\r\nX-Content-Type-Options: nosniff\r\n", &value);
        state->offset = selection.start;
        state->end = selection.end;
    }
    state->phase = SENDING;
    const char *type =
        has_content ? tare_media_type(tare_slice_of(state->name, state->name_size)) : NULL;
    if (value.status == TARE_OK) {
        value.status = tare_http_begin(event->exchange, code, type, state->end - state->offset);
    }
    return value.status == TARE_ERROR_SPACE
               ? tare_http_slot_fail(tare_http_slot_of(event->exchange), TARE_ERROR_LIMIT, 431,
                                     "the head leaves no room for the reply")
               : value.status;
}

static tare_status open_file(const tare_http_event *event, const tare_http_files_config *config,
                             transfer *state) {
    bool takes_gzip = tare_http_accepts_gzip(event->request);
    for (; state->phase < SENDING; state->phase++) {
        bool compressed = takes_gzip == (state->phase == OPENING_FIRST);
        if (compressed && config->exact) {
            continue;
        }
        tare_slice name =
            tare_slice_of(state->name, state->name_size + (compressed ? SUFFIX_SIZE : 0));
        tare_status status = tare_file_open(&state->file, config->files, name, event->body->owner);
        if (status == TARE_OK && !state->file.is_folder) {
            return compressed && !takes_gzip
                       ? tare_http_reply(event->exchange, 406, "text/plain",
                                         TARE_TEXT("this file is kept only as gzip\n"))
                       : begin_reply(event, config, state, compressed);
        }
        if (status == TARE_OK && !compressed && !names_folder(event)) {
            return redirect_to_folder(event);
        }
        if (status != TARE_OK && status != TARE_ERROR_NOT_FOUND &&
            !(compressed && status == TARE_ERROR_DENIED)) {
            return status;
        }
        tare_file_close(&state->file);
    }
    return TARE_ERROR_NOT_FOUND;
}

static tare_status send_content(const tare_http_event *event, transfer *state) {
    while (state->offset < state->end) {
        tare_span space;
        size_t size;
        tare_status status = tare_stream_reserve(event->body, 1, &space);
        if (status != TARE_OK) {
            return status;
        }
        status = tare_file_read(&state->file, state->offset, space, &size);
        tare_stream_commit(event->body, size);
        if (status != TARE_OK) {
            /* The end here means that the file has shrunk. */
            return status == TARE_END ? TARE_ERROR_IO : status;
        }
        state->offset += size;
    }
    tare_stream_finish(event->body);
    return TARE_OK;
}

tare_status tare_http_files(const tare_http_event *event, void *config) {
    if (event->type == TARE_HTTP_REQUEST) {
        return prepare(event, config);
    }
    transfer *state = tare_http_state(event, 0);
    if (!state) {
        return TARE_OK;
    }
    if (event->type == TARE_HTTP_DONE) {
        tare_file_close(&state->file);
        return TARE_OK;
    }
    tare_status status = state->phase < SENDING ? open_file(event, config, state) : TARE_OK;
    return status == TARE_OK && state->phase == SENDING ? send_content(event, state) : status;
}
