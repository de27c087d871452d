/* The instance, the phases of a request, and its replies. */
#include "webdav_state.h"

#include <string.h>
#include <tare/url.h>

#define ALLOWED \
    "OPTIONS, GET, HEAD, PUT, DELETE, MKCOL, COPY, MOVE, PROPFIND, PROPPATCH, LOCK, UNLOCK"

/* What a reply may put around the largest property, in the same piece. */
#define FRAMING 192

_Static_assert(TARE_ALIGN(sizeof(tare_webdav)) <= 64 + 16 * sizeof(void *) &&
                   sizeof(tare_dav_lock) == 360,
               "TARE_WEBDAV_SIZE covers an instance");
_Static_assert(sizeof(tare_dav_job) + 1 + TARE_FILE_NAME_LIMIT + FRAMING <=
                   896 + 40 * sizeof(void *),
               "TARE_WEBDAV_STATE_SIZE covers a request");

size_t tare_webdav_size(const tare_webdav_config *config) {
    return TARE_WEBDAV_SIZE(config->locks, config->property_bytes, config->path_limit,
                            config->copy_depth);
}

tare_status tare_webdav_start(tare_loop *loop, const tare_webdav_config *config,
                              tare_memory *memory, tare_webdav **webdav) {
    if (!config->files || config->path_limit > 4096 || tare_too_large(config->locks, 8192) ||
        tare_too_large(config->property_bytes, 1) ||
        tare_too_large(config->copy_depth, sizeof(tare_file))) {
        return TARE_ERROR_ARGUMENT;
    }
    size_t size = tare_webdav_size(config);
    tare_webdav *dav = *webdav = tare_memory_take(memory, size);
    if (!dav) {
        return TARE_ERROR_MEMORY;
    }
    tare_webdav_config *full = &dav->config;
    memset(dav, 0, size - TARE_ALIGNMENT);
    *full = *config;
    full->locks = (uint32_t)TARE_DEFAULT(config->locks, 8);
    full->lock_timeout_s = (uint32_t)TARE_DEFAULT(config->lock_timeout_s, 3600);
    full->property_bytes = (uint32_t)TARE_DEFAULT(config->property_bytes, 4096);
    full->path_limit = (uint32_t)TARE_DEFAULT(config->path_limit, 256);
    full->copy_depth = (uint32_t)TARE_DEFAULT(config->copy_depth, 8);
    dav->download = (tare_http_files_config){.files = config->files,
                                             .cache_control = "private, no-cache",
                                             .dot_files = true,
                                             .exact = true};
    dav->loop = loop;
    dav->locks = (uint8_t *)dav + TARE_ALIGN(sizeof *dav);
    dav->sources =
        (void *)(dav->locks + full->locks * (sizeof(tare_dav_lock) + TARE_ALIGN(full->path_limit)));
    dav->properties = (uint8_t *)(dav->sources + full->copy_depth + 1);
    dav->counters.locks.limit = full->locks;
    dav->counters.property_bytes.limit = full->property_bytes;
    tare_list_init(&dav->turns);
    return TARE_OK;
}

const tare_webdav_counters *tare_webdav_count(tare_webdav *webdav) {
    tare_usage *locks = &webdav->counters.locks;
    locks->used = 0;
    for (size_t i = 0; i < webdav->config.locks; i++) {
        locks->used += tare_dav_lock_at(webdav, i) != NULL;
    }
    locks->peak = locks->used > locks->peak ? locks->used : locks->peak;
    return &webdav->counters;
}

bool tare_dav_within(tare_slice path, tare_slice folder) {
    return folder.size == 0 || (tare_slice_starts_with(path, folder) &&
                                (path.size == folder.size || path.data[folder.size] == '/'));
}

tare_slice tare_dav_parent(tare_slice path) {
    while (path.size && path.data[--path.size] != '/') {
    }
    return path;
}

static tare_slice without_final_slash(tare_slice path) {
    return tare_slice_first(path, path.size - (path.size && path.data[path.size - 1] == '/'));
}

static tare_slice without_usual_port(tare_slice host) {
    size_t port = host.size;
    while (port && host.data[--port] != ':') {
    }
    return tare_list_has(TARE_TEXT(":80,:443"), tare_slice_after(host, port))
               ? tare_slice_first(host, port)
               : host;
}

tare_status tare_dav_resolve(const tare_dav_job *job, tare_slice url, tare_writer *path) {
    url = tare_slice_first(url, tare_min(tare_slice_find(url, '?'), tare_slice_find(url, '#')));
    if (!tare_slice_starts_with(url, TARE_TEXT("/"))) {
        tare_reader reader = tare_reader_of(tare_slice_after(url, tare_slice_find(url, ':')));
        tare_read_expect(&reader, TARE_TEXT("://"));
        tare_slice host = tare_read_bytes(&reader, tare_slice_find(reader.rest, '/'));
        host = tare_slice_after(host, (tare_slice_find(host, '@') + 1) % (host.size + 1));
        if (reader.status != TARE_OK) {
            return TARE_ERROR_SYNTAX;
        }
        if (!tare_slice_equal_caseless(without_usual_port(host),
                                       without_usual_port(job->event->request->host))) {
            return TARE_ERROR_NOT_FOUND;
        }
        url = reader.rest;
    }
    tare_writer whole = tare_writer_of(path->data, job->dav->config.path_limit);
    tare_url_decode(&whole, url);
    if (whole.status != TARE_OK) {
        return whole.status == TARE_ERROR_SPACE ? TARE_ERROR_LIMIT : TARE_ERROR_SYNTAX;
    }
    /* One spelling for each resource, or a lock could be dodged. Storage refuses dot segments. */
    size_t size = 0;
    for (size_t i = 0; i < whole.size; i++) {
        whole.data[size] = whole.data[i];
        size += size == 0 || whole.data[size] != '/' || whole.data[size - 1] != '/';
    }
    tare_slice merged = without_final_slash(tare_slice_of(whole.data, size));
    if (!tare_dav_within(merged, job->prefix)) {
        return TARE_ERROR_NOT_FOUND;
    }
    path->size = 0;
    tare_write_bytes(path, tare_slice_after(merged, job->prefix.size + 1));
    return TARE_OK;
}

void tare_dav_write_href(tare_writer *writer, const tare_dav_job *job, tare_slice path,
                         bool is_folder) {
    tare_write_text(writer, "<D:href>");
    tare_dav_write_path(writer, job->prefix);
    tare_write_u8(writer, '/');
    tare_dav_write_path(writer, path);
    tare_write_text(writer, is_folder && path.size ? "/</D:href>" : "</D:href>");
}

tare_slice tare_dav_header(const tare_dav_job *job, const char *name) {
    tare_slice value;
    return tare_http_header(job->event->request, name, &value) == TARE_OK ? value : tare_text(NULL);
}

static tare_status reply(tare_webdav *dav, const tare_http_event *event, unsigned code,
                         const char *type, tare_slice body) {
    dav->counters.too_large += code == 413 || code == 414 || code == 507;
    tare_status status =
        code == 405 ? tare_http_add_header(event->exchange, "Allow", TARE_TEXT(ALLOWED)) : TARE_OK;
    if (status == TARE_OK) {
        status = tare_http_reply_borrowed(event->exchange, code, body.size ? type : NULL, body);
    }
    return status != TARE_OK ? status : TARE_END;
}

tare_status tare_dav_reply(tare_dav_job *job, unsigned code, const char *text) {
    return reply(job->dav, job->event, code, "text/plain", tare_text(text));
}

tare_status tare_dav_reply_xml(tare_dav_job *job, unsigned code) {
    return job->output.status != TARE_OK
               ? tare_dav_reply(job, 414, "a path is too long\n")
               : reply(job->dav, job->event, code, TARE_DAV_XML_TYPE, tare_written(&job->output));
}

tare_status tare_dav_reply_error(tare_dav_job *job, unsigned code, const char *condition,
                                 const tare_dav_lock *lock) {
    tare_writer *output = &job->output;
    output->size = 0;
    tare_write_text(output, TARE_XML_DECLARATION "<D:error xmlns:D=\"DAV:\">");
    tare_xml_writer xml = tare_xml_writer_of(output);
    tare_xml_begin(&xml, tare_text(condition));
    if (lock) {
        tare_dav_write_href(tare_xml_content(&xml), job, tare_slice_of(lock->path, lock->path_size),
                            lock->is_folder);
    }
    tare_xml_end(&xml, tare_text(condition));
    tare_write_text(output, "</D:error>\n");
    return tare_dav_reply_xml(job, code);
}

unsigned tare_dav_code_for(tare_status failure, const char **text) {
    static const struct {
        uint8_t failure;
        uint16_t code;
        const char *text;
    } rows[] = {{TARE_ERROR_NOT_FOUND, 409, "the folder to hold it is missing\n"},
                {TARE_ERROR_EXISTS, 409, "something else is in its place\n"},
                {TARE_ERROR_NOT_EMPTY, 409, "the folder holds something that is not listed\n"},
                {TARE_ERROR_ARGUMENT, 400, "a name has a backslash, or is not allowed\n"},
                {TARE_ERROR_LIMIT, 414, "a name or a path is too long\n"},
                {TARE_ERROR_SPACE, 414, "a name or a path is too long\n"},
                {TARE_ERROR_DENIED, 403, "the storage does not allow that\n"},
                {TARE_ERROR_READ_ONLY, 403, "the storage is read-only\n"},
                {TARE_ERROR_FULL, 507, "the storage is full\n"},
                {TARE_ERROR_INDEX_FULL, 507, "the storage has no room for more entries\n"},
                {TARE_ERROR_RANGE, 507, "the folders are nested too deeply to copy\n"},
                {TARE_ERROR_EXHAUSTED, 503, "too many files are open\n"},
                {TARE_ERROR_UNSUPPORTED, 501, "the storage cannot do that\n"},
                {TARE_ERROR_CORRUPT, 500, "stored data is damaged\n"},
                {TARE_OK, 500, "the storage failed\n"}};
    size_t row = 0;
    while (rows[row].failure != TARE_OK && rows[row].failure != failure) {
        row++;
    }
    *text = rows[row].text;
    return rows[row].code;
}

tare_status tare_dav_stored(tare_dav_job *job, tare_status status) {
    if (status == TARE_OK || status == TARE_AGAIN) {
        return status;
    }
    const char *text;
    unsigned code = tare_dav_code_for(status, &text);
    if (code == 500) {
        tare_log(job->dav->loop, TARE_LOG_ERROR, "webdav", "the storage failed", status);
    }
    return tare_dav_reply(job, code, text);
}

tare_status tare_dav_look(tare_dav_job *job, tare_slice path, tare_file *facts, bool *exists) {
    const tare_file *found = &job->probe;
    tare_status status = tare_file_open(&job->probe, job->dav->config.files, path, job->task);
    *exists = status == TARE_OK;
    *facts = (tare_file){0};
    if (status == TARE_OK) {
        *facts = (tare_file){.size = found->size,
                             .version = found->version,
                             .modified = found->modified,
                             .is_folder = found->is_folder};
        tare_file_close(&job->probe);
    }
    return tare_dav_stored(job, status == TARE_ERROR_NOT_FOUND ? TARE_OK : status);
}

static unsigned method_of(tare_slice name) {
    static const char names[TARE_DAV_METHODS][10] = {
        "GET", "PROPFIND", "PROPPATCH", "LOCK", "MKCOL", "UNLOCK", "PUT", "DELETE", "COPY", "MOVE"};
    unsigned method = 0;
    name = tare_slice_equal(name, TARE_TEXT("HEAD")) ? TARE_TEXT("GET") : name;
    while (method < TARE_DAV_METHODS && !tare_slice_equal(name, tare_text(names[method]))) {
        method++;
    }
    return method;
}

static tare_status answer_options(tare_webdav *dav, const tare_http_event *event) {
    static const char *const fields[][2] = {
        {"Allow", ALLOWED}, {"DAV", "1, 2"}, {"MS-Author-Via", "DAV"}};
    tare_status status = TARE_OK;
    for (size_t i = 0; i < TARE_COUNT(fields) && status == TARE_OK; i++) {
        status = tare_http_add_header(event->exchange, fields[i][0], tare_text(fields[i][1]));
    }
    return status != TARE_OK ? status : reply(dav, event, 200, NULL, tare_text(NULL));
}

/* Section 10.2. Each method takes only some depths, and none means infinity. */
static tare_status read_depth(tare_dav_job *job) {
    tare_slice text;
    tare_status status = tare_http_header(job->event->request, "depth", &text);
    if (status == TARE_ERROR_NOT_KEPT) {
        return status;
    }
    job->depth = tare_slice_equal(text, TARE_TEXT("0"))   ? 0
                 : tare_slice_equal(text, TARE_TEXT("1")) ? 1
                                                          : TARE_DAV_DEEP;
    if (text.size && job->depth == TARE_DAV_DEEP &&
        !tare_slice_equal_caseless(text, TARE_TEXT("infinity"))) {
        return tare_dav_reply(job, 400, "Depth is 0, 1 or infinity\n");
    }
    return TARE_OK;
}

static tare_status begin(tare_webdav *dav, const tare_http_event *event, unsigned method) {
    const tare_http_request *request = event->request;
    size_t limit = dav->config.path_limit, buffer = TARE_WEBDAV_BUFFER_SIZE(limit);
    size_t entry = limit + 1 + TARE_FILE_NAME_LIMIT;
    if (tare_slice_equal(request->method, TARE_TEXT("OPTIONS"))) {
        return answer_options(dav, event);
    }
    if (method == TARE_DAV_METHODS) {
        return reply(dav, event, 405, "text/plain", TARE_TEXT("method not allowed\n"));
    }
    if (request->path.size > limit) {
        return reply(dav, event, 414, "text/plain", TARE_TEXT("the path is too long\n"));
    }
    tare_dav_job *job = tare_http_state(event, sizeof *job + 2 * buffer + FRAMING + entry);
    if (!job) {
        return reply(dav, event, 431, "text/plain",
                     TARE_TEXT("exchange_size leaves no room for WebDAV beside this head\n"));
    }
    tare_slice rest = tare_http_parameter(event, "");
    uint8_t *bytes = (uint8_t *)(job + 1);
    tare_list_init(&job->link);
    job->dav = dav;
    job->event = event;
    job->task = event->body->owner;
    job->prefix =
        without_final_slash(tare_slice_first(request->path, request->path.size - rest.size));
    job->path = without_final_slash(rest);
    job->wishes = tare_writer_of(bytes, buffer);
    job->entry = tare_writer_of(bytes + buffer, entry);
    job->output = tare_writer_of(bytes + buffer + entry, buffer + FRAMING);
    job->method = (uint8_t)method;
    return read_depth(job);
}

static bool takes_turn(tare_dav_job *job) {
    if (job->method <= TARE_DAV_PROPFIND || (job->method == TARE_DAV_PUT && !job->uploaded)) {
        return true;
    }
    if (!tare_list_linked(&job->link)) {
        tare_list_append(&job->dav->turns, &job->link);
    }
    return job->dav->turns.next == &job->link;
}

static void end_turn(tare_dav_job *job) {
    tare_webdav *dav = job->dav;
    bool had_turn = dav->turns.next == &job->link;
    tare_list_remove(&job->link);
    for (size_t i = 0; had_turn && i <= dav->config.copy_depth; i++) {
        tare_file_close(&dav->sources[i]);
    }
    if (had_turn && !tare_list_empty(&dav->turns)) {
        tare_task_wake(TARE_CONTAINER(dav->turns.next, tare_dav_job, link)->task);
    }
}

static void let_go(tare_dav_job *job) {
    job->dav->counters.interrupted += job->writing;
    job->writing = false;
    tare_file_close(&job->file);
    tare_file_close(&job->probe);
    end_turn(job);
}

static tare_status act(tare_dav_job *job) {
    switch (job->method) {
    case TARE_DAV_PUT:
        return tare_dav_do_put(job);
    case TARE_DAV_MKCOL:
        return tare_dav_do_mkcol(job);
    case TARE_DAV_LOCK:
        return tare_dav_do_lock(job);
    case TARE_DAV_UNLOCK:
        return tare_dav_do_unlock(job);
    default:
        break;
    }
    if (!job->exists) {
        return tare_dav_reply(job, 404, "not found\n");
    }
    return job->method <= TARE_DAV_PROPFIND    ? tare_dav_do_propfind(job)
           : job->method == TARE_DAV_PROPPATCH ? tare_dav_do_proppatch(job)
           : job->method == TARE_DAV_DELETE    ? tare_dav_do_delete(job)
                                               : tare_dav_do_transfer(job);
}

/* TARE_OK is for the next phase. Acting may name another, by setting the one before it. */
static tare_status run_phase(tare_dav_job *job) {
    switch (job->phase) {
    case TARE_DAV_READING:
        return tare_dav_read_body(job);
    case TARE_DAV_WAITING:
        return takes_turn(job) ? TARE_OK : TARE_AGAIN;
    case TARE_DAV_LOOKING:
        job->conditions = tare_dav_header(job, "if");
        return tare_dav_look(job, job->path, &job->facts, &job->exists);
    case TARE_DAV_CHECKING:
        return tare_dav_check_conditions(job);
    case TARE_DAV_ACTING:
        return act(job);
    default:
        end_turn(job);
        return tare_dav_send_listing(job);
    }
}

/* Anyone who may write could otherwise leave a page that acts as whoever opens it. */
static tare_status download(tare_webdav *dav, const tare_http_event *event) {
    tare_status status =
        event->type == TARE_HTTP_REQUEST
            ? tare_http_add_header(event->exchange, "Content-Security-Policy", TARE_TEXT("sandbox"))
            : TARE_OK;
    return status != TARE_OK ? status : tare_http_files(event, &dav->download);
}

tare_status tare_webdav_serve(const tare_http_event *event, void *webdav) {
    tare_slice path = event->request->path;
    unsigned method = method_of(event->request->method);
    if (method == TARE_DAV_GET && path.data[path.size - 1] != '/') {
        return download(webdav, event);
    }
    if (event->type == TARE_HTTP_REQUEST) {
        return begin(webdav, event, method);
    }
    tare_dav_job *job = tare_http_state(event, 0);
    if (!job) {
        return TARE_OK;
    }
    tare_status status = event->type == TARE_HTTP_DONE ? TARE_END : TARE_OK;
    job->event = event;
    while (status == TARE_OK && (status = run_phase(job)) == TARE_OK) {
        job->phase++;
    }
    if (status != TARE_AGAIN) {
        let_go(job);
    }
    return status;
}
