/* The stream that the application writes its mail to. */
#include "smtp_client.h"

#include "../../codec/utf8_check.h"
#include <string.h>

_Static_assert(sizeof(tare_smtp_client) + TARE_ALIGNMENT <= TARE_SMTP_SIZE, "TARE_SMTP_SIZE");

static tare_smtp_client *client_of(tare_stream *stream) {
    return TARE_CONTAINER(stream, tare_smtp_client, dialogue.face);
}

/* Whether the output is empty. A failure to send is left for the task to find. */
static bool drain(tare_smtp_client *self) {
    tare_dialogue *dialogue = &self->dialogue;
    tare_status status = tare_dialogue_flush(dialogue);
    tare_dialogue_wait(dialogue, status != TARE_OK);
    if (status > TARE_END) {
        tare_task_wake(&dialogue->task);
    }
    return status == TARE_OK;
}

static tare_status make_room(tare_smtp_client *self) {
    if (self->finishing) {
        return TARE_ERROR_STATE;
    }
    return self->dialogue.outcome == TARE_AGAIN && self->step == SMTP_CONTENT && drain(self)
               ? TARE_OK
               : self->dialogue.outcome;
}

static tare_status peek(tare_stream *stream, tare_slice *input) {
    (void)input;
    return client_of(stream)->dialogue.outcome;
}

static void consume(tare_stream *stream, size_t size) {
    (void)stream;
    (void)size;
}

static tare_status reserve(tare_stream *stream, size_t minimum, tare_span *space) {
    tare_smtp_client *self = client_of(stream);
    (void)minimum;
    *space = tare_span_of(self->piece, sizeof self->piece);
    return make_room(self);
}

static void commit(tare_stream *stream, size_t size) {
    tare_smtp_client *self = client_of(stream);
    tare_mail_write_content(&self->format, &self->dialogue.output,
                            tare_slice_of(self->piece, size));
    drain(self);
}

static void finish(tare_stream *stream) {
    client_of(stream)->finishing = true;
    tare_task_wake(&client_of(stream)->dialogue.task);
}

static void close_stream(tare_stream *stream, bool abort) {
    (void)abort;
    tare_dialogue_release(&client_of(stream)->dialogue);
}

static void run(tare_task *task) {
    tare_smtp_client *self = TARE_CONTAINER(task, tare_smtp_client, dialogue.task);
    tare_dialogue *dialogue = &self->dialogue;
    tare_dialogue_turn(dialogue, tare_smtp_hear);
    if (self->step == SMTP_ENDED && dialogue->outcome > TARE_END &&
        dialogue->outcome != TARE_ERROR_REJECTED) {
        tare_dialogue_explain(dialogue, "the mail is unconfirmed, and may still arrive",
                              TARE_TEXT(""), 0, tare_text(tare_status_text(dialogue->outcome)));
    }
    while (dialogue->outcome == TARE_AGAIN && self->step >= SMTP_HEAD && self->step < SMTP_ENDED &&
           drain(self)) {
        if (self->step == SMTP_HEAD) {
            self->step +=
                tare_mail_write_head(&self->format, &dialogue->output, &self->mail, dialogue->loop);
        } else if (self->finishing) {
            tare_mail_write_end(&self->format, &dialogue->output, &self->mail);
            tare_dialogue_say(dialogue, "", TARE_TEXT(""));
            /* RFC 5321 section 4.5.3.2.6: giving up too soon here leads to a second copy. */
            tare_timer_set(&dialogue->timer,
                           tare_task_now(task) + 10 * TARE_MILLISECONDS(dialogue->timeout_ms));
            self->step = SMTP_ENDED;
            tare_task_wake(task);
        } else {
            tare_task_wake(dialogue->face.owner);
            return;
        }
    }
}

static bool is_text(tare_slice text, size_t limit) {
    return tare_dialogue_takes(text, limit) && tare_is_utf8(text);
}

bool tare_smtp_is_address(tare_slice text) {
    static const char special[] = "<>()\",;\\@";
    size_t at = tare_slice_find(text, '@');
    if (text.size > 254 || at == 0 || at + 1 >= text.size) {
        return false;
    }
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte <= ' ' || byte > '~' ||
            (byte < 'a' && byte != '.' && i != at && memchr(special, byte, sizeof special - 1))) {
            return false;
        }
    }
    return true;
}

tare_status tare_smtp_start(tare_loop *loop, const tare_smtp_config *config, tare_memory *memory,
                            tare_smtp_client **client) {
    static const tare_stream_operations operations = {
        peek, consume, reserve, commit, finish, close_stream, tare_dialogue_describe};
    if (!config->host.size || (config->implicit && !config->secure) ||
        !tare_dialogue_takes(tare_text(config->name), SMTP_TEXT_LIMIT) ||
        !tare_dialogue_takes(config->user_name, SMTP_TEXT_LIMIT) ||
        !tare_dialogue_takes(config->password, SMTP_TEXT_LIMIT)) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_smtp_client *self = tare_memory_take(memory, TARE_SMTP_SIZE);
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    tare_dialogue_init(&self->dialogue, loop, &config->dialer, config->timeout_ms,
                       tare_span_of(self->output, sizeof self->output), run);
    self->dialogue.face.operations = &operations;
    self->config = *config;
    self->config.port = (uint16_t)TARE_DEFAULT(config->port, config->implicit ? 465 : 587);
    self->refused = 0;
    self->finishing = true;
    *client = self;
    return TARE_OK;
}

tare_status tare_smtp_send(tare_smtp_client *client, const tare_mail *mail, tare_task *owner,
                           tare_stream **stream) {
    const tare_smtp_config *config = &client->config;
    if (client->dialogue.face.owner) {
        return TARE_ERROR_STATE;
    }
    bool addressed = mail->to_count && tare_smtp_is_address(mail->from);
    for (size_t i = 0; addressed && i < mail->to_count; i++) {
        addressed = tare_smtp_is_address(mail->to[i]);
    }
    if (!addressed || !owner || !is_text(mail->subject, TARE_SMTP_SUBJECT_LIMIT)) {
        return addressed ? TARE_ERROR_ARGUMENT : TARE_ERROR_ADDRESS;
    }
    client->mail = *mail;
    client->format = (mail_format){0};
    client->recipient = client->refused = 0;
    client->step = SMTP_GREETING;
    client->finishing = false;
    tare_dialogue_begin(&client->dialogue, config->host, config->port,
                        config->implicit ? config->secure : NULL, owner);
    *stream = &client->dialogue.face;
    return TARE_OK;
}

tare_status tare_smtp_attach(tare_smtp_client *client, tare_slice name) {
    tare_status status = make_room(client);
    if (status == TARE_OK &&
        (!client->mail.has_attachments || !name.size || !is_text(name, SMTP_TEXT_LIMIT))) {
        return TARE_ERROR_ARGUMENT;
    }
    if (status == TARE_OK) {
        tare_mail_begin_file(&client->format, &client->dialogue.output, name);
        drain(client);
    }
    return status;
}

size_t tare_smtp_refused(const tare_smtp_client *client) {
    return client->refused;
}

const char *tare_smtp_cause(const tare_smtp_client *client) {
    return client->dialogue.cause;
}
