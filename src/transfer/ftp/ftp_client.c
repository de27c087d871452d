/* The stream that the application holds: the data connection, with the server's verdict as its end.
 */
#include "ftp_client.h"

_Static_assert(sizeof(tare_ftp_client) + TARE_ALIGNMENT <= TARE_FTP_SIZE, "TARE_FTP_SIZE");

static tare_ftp_client *client_of(tare_stream *stream) {
    return TARE_CONTAINER(stream, tare_ftp_client, dialogue.face);
}

static void close_data(tare_ftp_client *self, bool abort) {
    if (self->data) {
        (self->data->operations->close)(self->data, abort);
        self->data = NULL;
    }
}

/* Passes on a status of the data connection. */
static tare_status follow(tare_ftp_client *self, tare_status status) {
    tare_dialogue_wait(&self->dialogue, status != TARE_OK);
    if (status > TARE_END) {
        /* The server's reason is likely to follow, and is the better one. */
        self->data_failure = status;
        close_data(self, true);
        tare_task_wake(&self->dialogue.task);
    }
    return status == TARE_OK ? TARE_OK : TARE_AGAIN;
}

static bool is_moving(const tare_ftp_client *self) {
    return self->dialogue.outcome == TARE_AGAIN && self->step >= FTP_MOVING && self->data;
}

static uint64_t expected(const tare_ftp_client *self) {
    return self->total == UINT64_MAX ? 0 : self->total - self->request.offset;
}

static tare_status peek(tare_stream *stream, tare_slice *input) {
    tare_ftp_client *self = client_of(stream);
    if (!is_moving(self) || ftp_is_storing(self)) {
        return self->dialogue.outcome;
    }
    tare_status status = tare_stream_peek(self->data, input);
    /* Some servers end TLS without a word. The size, which came under TLS, tells as much. */
    if (status == TARE_END || (status == TARE_ERROR_TRUNCATED && self->total != UINT64_MAX &&
                               self->moved == expected(self))) {
        status = TARE_END;
        self->data_ended = true;
        close_data(self, false);
        tare_task_wake(&self->dialogue.task);
    }
    return follow(self, status);
}

static void consume(tare_stream *stream, size_t size) {
    tare_ftp_client *self = client_of(stream);
    self->moved += size;
    tare_stream_consume(self->data, size);
}

static tare_status reserve(tare_stream *stream, size_t minimum, tare_span *space) {
    tare_ftp_client *self = client_of(stream);
    if (!ftp_is_storing(self) || self->finishing) {
        return TARE_ERROR_STATE;
    }
    return is_moving(self) ? follow(self, tare_stream_reserve(self->data, minimum, space))
                           : self->dialogue.outcome;
}

static void commit(tare_stream *stream, size_t size) {
    tare_stream_commit(client_of(stream)->data, size);
}

static void finish(tare_stream *stream) {
    client_of(stream)->finishing = true;
    tare_task_wake(&client_of(stream)->dialogue.task);
}

static void close_stream(tare_stream *stream, bool abort) {
    (void)abort;
    tare_ftp_client *self = client_of(stream);
    close_data(self, true);
    tare_dialogue_release(&self->dialogue);
}

/* Room shows that the connection is up and past its handshake, which an empty file needs too. */
static void end_upload(tare_ftp_client *self) {
    tare_span space;
    if (self->finishing && !self->data_ended && ftp_is_storing(self) && is_moving(self) &&
        follow(self, tare_stream_reserve(self->data, 1, &space)) == TARE_OK) {
        tare_stream_commit(self->data, 0);
        tare_stream_finish(self->data);
        self->data_ended = true;
        tare_dialogue_wait(&self->dialogue, true);
    }
}

static void judge(tare_ftp_client *self) {
    tare_dialogue *dialogue = &self->dialogue;
    if (self->data_failure) {
        tare_dialogue_fail(dialogue, self->data_failure, "the data connection",
                           tare_text(tare_status_text(self->data_failure)));
    } else if (self->step != FTP_CONFIRMED || !self->data_ended ||
               dialogue->outcome != TARE_AGAIN) {
        return;
    } else if (!ftp_is_storing(self) && self->moved < expected(self)) {
        tare_dialogue_fail(dialogue, TARE_ERROR_TRUNCATED,
                           "the file is shorter than the server said", TARE_TEXT(""));
    } else if (!ftp_is_storing(self) && self->request.offset && self->moved > expected(self)) {
        /* It may have agreed to REST and sent the file from its start. */
        tare_dialogue_fail(dialogue, TARE_ERROR_PROTOCOL,
                           "the rest of the file is longer than the server said", TARE_TEXT(""));
    } else {
        tare_dialogue_succeed(dialogue);
    }
}

static void run(tare_task *task) {
    tare_ftp_client *self = TARE_CONTAINER(task, tare_ftp_client, dialogue.task);
    tare_dialogue *dialogue = &self->dialogue;
    tare_dialogue_turn(dialogue, tare_ftp_hear);
    end_upload(self);
    judge(self);
    if (dialogue->outcome != TARE_AGAIN) {
        close_data(self, dialogue->outcome != TARE_END && ftp_is_storing(self));
    } else if (self->step >= FTP_MOVING) {
        tare_task_wake(dialogue->face.owner);
    }
}

tare_status tare_ftp_start(tare_loop *loop, const tare_ftp_config *config, tare_memory *memory,
                           tare_ftp_client **client) {
    static const tare_stream_operations operations = {
        peek, consume, reserve, commit, finish, close_stream, tare_dialogue_describe};
    if (!config->host.size || !tare_dialogue_takes(config->user_name, TARE_FTP_TEXT_LIMIT) ||
        !tare_dialogue_takes(config->password, TARE_FTP_TEXT_LIMIT)) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_ftp_client *self = tare_memory_take(memory, TARE_FTP_SIZE);
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    tare_dialogue_init(&self->dialogue, loop, &config->dialer, config->timeout_ms,
                       tare_span_of(self->output, sizeof self->output), run);
    self->dialogue.face.operations = &operations;
    self->config = *config;
    self->step = FTP_GREETING;
    *client = self;
    return TARE_OK;
}

tare_status tare_ftp_open(tare_ftp_client *client, const tare_ftp_request *request,
                          tare_task *owner, tare_stream **stream) {
    if (client->dialogue.face.owner) {
        return TARE_ERROR_STATE;
    }
    if (!owner || request->action > TARE_FTP_NAMES ||
        !tare_dialogue_takes(request->path, TARE_FTP_TEXT_LIMIT) ||
        (!request->path.size && request->action < TARE_FTP_LIST)) {
        return TARE_ERROR_ARGUMENT;
    }
    client->request = *request;
    client->request.offset = request->action == TARE_FTP_RETRIEVE ? request->offset : 0;
    client->data = NULL;
    client->data_failure = TARE_OK;
    client->total = UINT64_MAX;
    client->moved = client->version_size = 0;
    client->step = FTP_GREETING;
    client->finishing = client->data_ended = false;
    tare_dialogue_begin(&client->dialogue, client->config.host,
                        (uint16_t)TARE_DEFAULT(client->config.port, 21), NULL, owner);
    *stream = &client->dialogue.face;
    return TARE_OK;
}

tare_status tare_ftp_describe(const tare_ftp_client *client, tare_ftp_transfer *transfer) {
    if (client->step < FTP_MOVING) {
        return client->dialogue.outcome;
    }
    *transfer = (tare_ftp_transfer){client->request.offset, client->total,
                                    tare_slice_of(client->version, client->version_size)};
    return TARE_OK;
}

const char *tare_ftp_cause(const tare_ftp_client *client) {
    return client->dialogue.cause;
}
