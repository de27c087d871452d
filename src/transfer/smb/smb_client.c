/* The stream that the application holds, and the task behind it. */
#include "smb_client.h"

#define SMALLEST_BLOCK 4096
#define LARGEST_BLOCK (UINT32_C(8) << 20)
#define DEFAULT_LIST_LIMIT 1000000

_Static_assert(TARE_TAKE_SIZE(sizeof(tare_smb_client) + SMB_OVERHEAD + SMALLEST_BLOCK) <=
                   TARE_SMB_SIZE(0),
               "TARE_SMB_SIZE");

static tare_smb_client *client_of(tare_stream *stream) {
    return TARE_CONTAINER(stream, tare_smb_client, dialogue.face);
}

static tare_status peek(tare_stream *stream, tare_slice *input) {
    tare_smb_client *self = client_of(stream);
    if (self->dialogue.outcome != TARE_AGAIN || !self->link.ready.size) {
        return self->dialogue.outcome;
    }
    *input = self->link.ready;
    return TARE_OK;
}

static void consume(tare_stream *stream, size_t size) {
    tare_smb_client *self = client_of(stream);
    self->link.ready = tare_slice_after(self->link.ready, size);
    if (!self->link.ready.size) {
        tare_task_wake(&self->dialogue.task);
    }
}

static tare_status reserve(tare_stream *stream, size_t minimum, tare_span *space) {
    tare_smb_client *self = client_of(stream);
    smb_connection *link = &self->link;
    if (!smb_is_writing(self) || link->finishing) {
        return TARE_ERROR_STATE;
    }
    if (self->dialogue.outcome != TARE_AGAIN || link->step != SMB_WRITE ||
        link->phase != SMB_IDLE) {
        return self->dialogue.outcome;
    }
    size_t room = tare_smb_allowance(self, link->write_limit) - link->moving;
    if (room < minimum) {
        return TARE_AGAIN;
    }
    *space = tare_span_of(self->buffer.data + SMB_MESSAGE_AT + SMB_WRITTEN_AT + link->moving, room);
    return TARE_OK;
}

static void commit(tare_stream *stream, size_t size) {
    if (size) {
        client_of(stream)->link.moving += (uint32_t)size;
        tare_task_wake(&client_of(stream)->dialogue.task);
    }
}

static void finish(tare_stream *stream) {
    client_of(stream)->link.finishing = true;
    tare_task_wake(&client_of(stream)->dialogue.task);
}

/* The server ends the session and the tree with the connection. */
static void hang_up(tare_smb_client *self) {
    if (self->dialogue.stream) {
        tare_stream_close(self->dialogue.stream);
        self->dialogue.stream = NULL;
        tare_wipe(&self->secrets, sizeof self->secrets);
        tare_wipe(self->buffer.data, self->buffer.size);
    }
}

static void close_stream(tare_stream *stream, bool abort) {
    (void)abort;
    hang_up(client_of(stream));
    tare_dialogue_release(&client_of(stream)->dialogue);
}

/* `TARE_OK` if there may be more to do at once. */
static tare_status advance(tare_smb_client *self) {
    tare_dialogue *dialogue = &self->dialogue;
    tare_status status;
    if (!dialogue->stream) {
        if ((status = tare_dialer_poll(&dialogue->dialer, &dialogue->stream)) == TARE_OK) {
            tare_smb_negotiate(self);
        }
    } else if (self->link.phase == SMB_IDLE) {
        tare_smb_proceed(self);
        status = self->link.phase == SMB_IDLE ? TARE_AGAIN : TARE_OK;
        if (status == TARE_AGAIN) {
            tare_task_wake(dialogue->face.owner);
        }
    } else if ((status = tare_smb_exchange(self)) != TARE_OK) {
        return status;
    } else if (self->link.step < SMB_CREATE) {
        tare_smb_hear_session(self);
    } else {
        tare_smb_hear_file(self);
    }
    return status;
}

static void run(tare_task *task) {
    tare_smb_client *self = TARE_CONTAINER(task, tare_smb_client, dialogue.task);
    tare_status status = TARE_OK;
    while (status == TARE_OK && self->dialogue.outcome == TARE_AGAIN) {
        status = advance(self);
    }
    if (status == TARE_END) {
        tare_smb_fail(self, TARE_ERROR_TRUNCATED,
                      self->link.step == SMB_NEGOTIATE
                          ? "the server hung up, and may lack SMB 2.1 to 3.1.1"
                          : "the server hung up");
    } else if (status > TARE_END || tare_timer_expired(&self->dialogue.timer)) {
        tare_smb_fail(self, status > TARE_END ? status : TARE_ERROR_TIMEOUT, NULL);
    }
    if (self->dialogue.outcome != TARE_AGAIN) {
        hang_up(self);
    }
}

static bool is_name(tare_slice text) {
    return tare_smb_takes(text, TARE_SMB_NAME_LIMIT, "");
}

tare_status tare_smb_start(tare_loop *loop, const tare_smb_config *config, tare_memory *memory,
                           tare_smb_client **client) {
    static const tare_stream_operations operations = {
        peek, consume, reserve, commit, finish, close_stream, tare_dialogue_describe};
    size_t block = TARE_DEFAULT(config->block_size, SMALLEST_BLOCK);
    if (!config->host.size || !is_name(config->host) || !config->user_name.size ||
        !is_name(config->user_name) || !is_name(config->password) || !is_name(config->domain) ||
        !config->share.size || !tare_smb_takes(config->share, TARE_SMB_NAME_LIMIT, "/\\") ||
        block < SMALLEST_BLOCK || block > LARGEST_BLOCK) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_smb_client *self = tare_memory_take(memory, TARE_SMB_SIZE(block));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    tare_wipe(self, sizeof *self);
    tare_dialogue_init(&self->dialogue, loop, &config->dialer, config->timeout_ms,
                       tare_span_of(NULL, 0), run);
    self->dialogue.face.operations = &operations;
    self->config = *config;
    self->config.block_size = (uint32_t)block;
    self->config.list_limit = (uint32_t)TARE_DEFAULT(config->list_limit, DEFAULT_LIST_LIMIT);
    self->buffer = tare_span_of(self + 1, SMB_OVERHEAD + block);
    *client = self;
    return TARE_OK;
}

tare_status tare_smb_open(tare_smb_client *client, const tare_smb_request *request,
                          tare_task *owner, tare_stream **stream) {
    if (client->dialogue.face.owner) {
        return TARE_ERROR_STATE;
    }
    tare_slice path = request->path;
    while (path.size && path.data[0] == '/') {
        path = tare_slice_after(path, 1);
    }
    while (request->action == TARE_SMB_LIST && path.size && path.data[path.size - 1] == '/') {
        path.size--;
    }
    /* After a colon, Windows would hide the data in a side stream of another file. */
    if (!owner || request->action > TARE_SMB_LIST ||
        !tare_smb_takes(path, TARE_SMB_PATH_LIMIT, "\"*:<>?|") ||
        (!path.size && request->action != TARE_SMB_LIST)) {
        return TARE_ERROR_ARGUMENT;
    }
    client->request = *request;
    client->request.path = path;
    tare_wipe(&client->link, sizeof client->link);
    tare_dialogue_begin(&client->dialogue, client->config.host,
                        (uint16_t)TARE_DEFAULT(client->config.port, 445), NULL, owner);
    *stream = &client->dialogue.face;
    return TARE_OK;
}

tare_status tare_smb_describe(const tare_smb_client *client, tare_smb_transfer *transfer) {
    const smb_connection *link = &client->link;
    if (link->step <= SMB_CREATE) {
        return client->dialogue.outcome;
    }
    *transfer = (tare_smb_transfer){link->offset, link->total,
                                    tare_slice_of(link->version, link->version_size), link->dialect,
                                    link->encrypting};
    return TARE_OK;
}

const char *tare_smb_cause(const tare_smb_client *client) {
    return client->dialogue.cause;
}
