/* The http and https schemes of tare get and tare put. */
#include "command.h"
#include "transfer.h"
#include <errno.h>
#include <string.h>
#include <tare/http_client.h>
#include <tare/url.h>
#include <unistd.h>

/* Below this, sending a body in vain costs less than asking first. */
#define WORTH_ASKING (1U << 20)
#define RUNNING (-1)

typedef struct session {
    tare_task task;
    transfer *transfer;
    tare_http_client *client;
    tare_http_fetch_config fetch;
    tare_http_field_line headers[TRANSFER_HEADERS];
    tare_stream *stream;
    const tare_http_response *response;
    bool putting, source_ended;
    int exit_status;
    char validator[sizeof((download *)0)->validator];
} session;

static int fail(session *self) {
    transfer *job = self->transfer;
    transfer_clear_progress(job);
    if (job->network.complained) {
        return EXIT_USAGE;
    }
    bool resumable = job->output.path && *job->output.validator && job->output.size;
    return complain(EXIT_FAILED, "%s: %s%s", job->place, tare_http_client_cause(self->client),
                    resumable ? "; run the command again to resume" : "");
}

static int start_fetch(session *self) {
    download *output = &self->transfer->output;
    memcpy(self->validator, output->validator, sizeof self->validator);
    self->fetch.offset = *self->validator ? output->size : 0;
    self->fetch.validator = tare_text(self->validator);
    self->response = NULL;
    if (tare_http_fetch(self->client, &self->fetch, &self->task, &self->stream) != TARE_OK) {
        self->stream = NULL;
        return complain(EXIT_USAGE, "%s", tare_http_client_cause(self->client));
    }
    return RUNNING;
}

/* One piece a turn, so that what a slow pipe gave is on its way before the next read blocks. */
static int send_piece(session *self) {
    transfer *job = self->transfer;
    tare_span space;
    if (self->source_ended || tare_stream_reserve(self->stream, 1, &space) != TARE_OK) {
        return RUNNING;
    }
    uint64_t sent = tare_http_client_sent(self->client);
    ssize_t size = self->fetch.rewindable ? pread(job->source, space.data, space.size, (off_t)sent)
                                          : read(job->source, space.data, space.size);
    if (size < 0 || (size == 0 && self->fetch.rewindable)) {
        const char *cause = size ? strerror(errno) : "it shrank during the upload";
        transfer_clear_progress(job);
        return complain(EXIT_FAILED, "cannot read %s: %s", job->source_name, cause);
    }
    tare_stream_commit(self->stream, (size_t)size);
    if (size == 0) {
        self->source_ended = true;
        tare_stream_finish(self->stream);
    }
    transfer_progress(job, tare_task_now(&self->task), sent + (size_t)size, job->source_size);
    tare_task_wake(&self->task);
    return RUNNING;
}

static int take_response(session *self) {
    transfer *job = self->transfer;
    const tare_http_response *response = self->response;
    transfer_clear_progress(job);
    if (response->code / 100 != 2) {
        bool redirect = self->putting && !self->fetch.rewindable && response->code / 100 == 3;
        return complain(EXIT_FAILED, "%s: the server answered %u%s", job->place, response->code,
                        redirect ? ", and a pipe cannot be sent again" : "");
    }
    /* Without the query, since a signed URL has a new one each time. */
    download_subject subject = {
        tare_slice_first(response->url, tare_slice_find(response->url, '?')), response->total};
    uint64_t offset = self->fetch.offset ? response->offset : 0;
    if (offset && !download_is_of(&job->output, subject)) {
        *job->output.validator = '\0';
        tare_stream_abort(self->stream);
        return start_fetch(self);
    }
    /* A part that the user asked for by a Range header is a download of its own. */
    bool resumable = !self->putting && response->code == 200;
    return download_begin(&job->output, offset,
                          tare_slice_first(response->validator, resumable ? SIZE_MAX : 0), subject)
               ? RUNNING
               : EXIT_FAILED;
}

static int receive(session *self) {
    transfer *job = self->transfer;
    tare_slice input;
    tare_status status;
    while ((status = tare_stream_peek(self->stream, &input)) == TARE_OK) {
        if (self->putting) {
            transfer_clear_progress(job);
        }
        if (!download_write(&job->output, input)) {
            return EXIT_FAILED;
        }
        tare_stream_consume(self->stream, input.size);
    }
    if (status == TARE_AGAIN) {
        if (!self->putting) {
            transfer_progress(job, tare_task_now(&self->task), job->output.size,
                              self->response->total);
        }
        return RUNNING;
    }
    transfer_clear_progress(job);
    if (status == TARE_END) {
        return download_complete(&job->output) ? EXIT_DONE : EXIT_FAILED;
    }
    bool cut = status == TARE_ERROR_TRUNCATED || status == TARE_ERROR_RESET ||
               status == TARE_ERROR_TIMEOUT;
    if (!cut || !*job->output.validator || job->retries == 0) {
        return fail(self);
    }
    job->retries--;
    tare_stream_abort(self->stream);
    return start_fetch(self);
}

static int advance(session *self) {
    int outcome = self->putting ? send_piece(self) : RUNNING;
    if (outcome == RUNNING && !self->response) {
        tare_status status = tare_http_client_response(self->client, &self->response);
        if (status != TARE_OK) {
            return status == TARE_AGAIN ? RUNNING : fail(self);
        }
        outcome = take_response(self);
    }
    return outcome == RUNNING && self->response ? receive(self) : outcome;
}

static void run(tare_task *task) {
    session *self = TARE_CONTAINER(task, session, task);
    if (self->exit_status == RUNNING) {
        self->exit_status = advance(self);
    }
}

static int converse(session *self) {
    transfer *job = self->transfer;
    reach *network = &job->network;
    tare_http_client_config config = {.dialer = network->dialer,
                                      .secure = &network->secure,
                                      .secure_elsewhere = &network->anonymous,
                                      .url_size = 16384,
                                      .head_size = 49152,
                                      .head_limit = 262144,
                                      .timeout_ms = network->dialer.timeout_ms};
    tare_status status =
        tare_http_client_start(network->loop, &config, &network->memory, &self->client);
    if (status != TARE_OK) {
        return complain(EXIT_FAILED, "cannot start the client: %s", tare_status_text(status));
    }
    for (size_t i = 0; i < job->header_count; i++) {
        tare_slice line = tare_text(job->headers[i]);
        self->headers[i].name = tare_slice_split(&line, ':');
        self->headers[i].value = tare_slice_trim(line);
    }
    self->fetch.url = tare_text(job->url);
    self->fetch.headers = self->headers;
    self->fetch.header_count = job->header_count;
    tare_task_init(&self->task, tare_loop_scheduler(network->loop), run);
    self->exit_status = start_fetch(self);
    while (self->exit_status == RUNNING) {
        tare_loop_poll(network->loop, TARE_NEVER);
    }
    if (self->stream) {
        tare_stream_close(self->stream);
    }
    tare_http_client_stop(self->client);
    tare_task_cancel(&self->task);
    return self->exit_status;
}

int http_get(transfer *self) {
    return converse(&(session){.transfer = self});
}

int http_put(transfer *self) {
    session upload = {.transfer = self, .putting = true};
    upload.fetch =
        (tare_http_fetch_config){.method = "PUT",
                                 .type = tare_text(tare_media_type(tare_text(self->source_name))),
                                 .length = self->source_size,
                                 .rewindable = self->source_size != TRANSFER_UNKNOWN_SIZE,
                                 .expect_continue = self->source_size >= WORTH_ASKING};
    return download_open(&self->output, NULL, self->url) ? converse(&upload) : EXIT_FAILED;
}
