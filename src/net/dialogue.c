#include "dialogue.h"

#include <string.h>
#include <tare/number.h>
#include <tare/port.h>

#define DEFAULT_TIMEOUT_MS 60000

_Static_assert(sizeof(tare_dialogue) <= TARE_DIALOGUE_SIZE, "TARE_DIALOGUE_SIZE");

void tare_dialogue_init(tare_dialogue *self, tare_loop *loop, const tare_dialer_config *dialer,
                        uint32_t timeout_ms, tare_span output, void (*run)(tare_task *task)) {
    *self = (tare_dialogue){.loop = loop,
                            .output = tare_writer_of(output.data, output.size),
                            .timeout_ms = timeout_ms ? timeout_ms : DEFAULT_TIMEOUT_MS,
                            .outcome = TARE_ERROR_STATE};
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    tare_dialer_init(&self->dialer, loop, dialer, &self->task);
}

void tare_dialogue_begin(tare_dialogue *self, tare_slice host, uint16_t port, tare_layer *layer,
                         tare_task *owner) {
    self->face.owner = owner;
    self->outcome = TARE_AGAIN;
    self->secure = layer != NULL;
    memset(&self->reply, 0, offsetof(tare_reply, line));
    self->cause[0] = '\0';
    tare_loop_hold_awake(self->loop);
    tare_dial(&self->dialer, host, port, layer);
}

bool tare_dialogue_takes(tare_slice text, size_t limit) {
    for (size_t i = 0; i < text.size && text.size <= limit; i++) {
        /* 255 begins a command of Telnet, which FTP runs on. */
        if (text.data[i] < ' ' || text.data[i] == 0x7f || text.data[i] == 0xff) {
            return false;
        }
    }
    return text.size <= limit;
}

void tare_dialogue_wait(tare_dialogue *self, bool waiting) {
    waiting = waiting && self->outcome == TARE_AGAIN;
    if (waiting != self->timed) {
        self->timed = waiting;
        /* Not the turn's time: the application may have blocked since, as on a full pipe. */
        tare_timer_set(&self->timer, waiting ? self->loop->port->now(self->loop) +
                                                   TARE_MILLISECONDS(self->timeout_ms)
                                             : TARE_NEVER);
    }
}

void tare_dialogue_say(tare_dialogue *self, const char *verb, tare_slice argument) {
    if (*verb) {
        tare_write_text(&self->output, verb);
    }
    if (argument.size) {
        tare_write_bytes(&self->output, argument);
    }
    tare_write_u8(&self->output, '\r');
    tare_write_u8(&self->output, '\n');
    self->timed = false;
    tare_dialogue_wait(self, true);
}

static void empty_output(tare_dialogue *self) {
    if (self->secret) {
        tare_wipe(self->output.data, self->output.size);
    }
    self->output.size = self->sent = 0;
    self->secret = false;
}

tare_status tare_dialogue_flush(tare_dialogue *self) {
    if (!self->output.size) {
        return TARE_OK;
    }
    tare_slice rest = tare_slice_after(tare_written(&self->output), self->sent);
    tare_status status = tare_stream_write(self->stream, &rest);
    self->sent = self->output.size - rest.size;
    if (status == TARE_OK) {
        empty_output(self);
    }
    return status;
}

static void settle(tare_dialogue *self, tare_status outcome) {
    self->outcome = outcome;
    tare_dialogue_wait(self, false);
    tare_dialer_cancel(&self->dialer);
    tare_loop_release_awake(self->loop);
    tare_task_wake(self->face.owner);
    tare_task_wake(&self->task);
}

void tare_dialogue_succeed(tare_dialogue *self) {
    settle(self, TARE_END);
}

static void hang_up(tare_dialogue *self) {
    if (self->stream) {
        /* After a failure, a word could be taken for part of what was being sent. */
        tare_slice quit = TARE_TEXT("QUIT\r\n");
        if (self->outcome == TARE_END) {
            (void)!tare_stream_write(self->stream, &quit);
        }
        tare_stream_close(self->stream);
        self->stream = NULL;
    }
    empty_output(self);
}

static void write_harmless(tare_writer *writer, tare_slice text) {
    for (size_t i = 0; i < text.size; i++) {
        tare_write_u8(writer, text.data[i] >= ' ' && text.data[i] < 0x7f ? text.data[i] : '?');
    }
}

void tare_dialogue_explain(tare_dialogue *self, const char *what, tare_slice subject, unsigned code,
                           tare_slice detail) {
    tare_writer cause = tare_writer_of(self->cause, sizeof self->cause - 1);
    tare_write_text(&cause, what);
    write_harmless(&cause, subject);
    tare_write_text(&cause, what && (code || detail.size) ? ": " : "");
    if (code) {
        tare_write_decimal(&cause, code);
        tare_write_text(&cause, detail.size ? " " : "");
    }
    write_harmless(&cause, detail);
    self->cause[cause.size] = '\0';
}

void tare_dialogue_fail(tare_dialogue *self, tare_status status, const char *what,
                        tare_slice detail) {
    if (self->outcome == TARE_AGAIN) {
        tare_dialogue_explain(self, what, TARE_TEXT(""), 0,
                              what || detail.size ? detail : tare_text(tare_status_text(status)));
        settle(self, status);
    }
}

void tare_dialogue_refused(tare_dialogue *self, tare_status status, const char *what) {
    /* A server may repeat the password in its refusal. */
    tare_slice text = tare_slice_first(self->reply.text, status == TARE_ERROR_LOGIN ? 0 : SIZE_MAX);
    tare_dialogue_explain(self, what, TARE_TEXT(""), self->reply.code, text);
    settle(self, status);
}

void tare_dialogue_secure(tare_dialogue *self, tare_layer *layer) {
    self->next_layer = layer;
}

static tare_status start_layer(tare_dialogue *self) {
    tare_layer *layer = self->next_layer;
    self->next_layer = NULL;
    self->secure = true;
    return layer->wrap(layer, self->stream, tare_dialer_name(&self->dialer), &self->stream);
}

static tare_status hear_line(tare_dialogue *self, void (*hear)(tare_dialogue *self)) {
    tare_slice input;
    /* A refusal may be waiting behind a failure to send. */
    tare_status sending = tare_dialogue_flush(self);
    tare_status status = tare_stream_peek(self->stream, &input);
    if (status != TARE_OK) {
        return status == TARE_AGAIN && sending != TARE_OK ? sending : status;
    }
    size_t size = input.size;
    status = tare_reply_next(&self->reply, &input);
    if (status == TARE_OK && self->output.size && self->reply.code < 400) {
        /* It cannot agree to what it has not had. This also bounds the output. */
        status = TARE_ERROR_PROTOCOL;
    } else if (status == TARE_OK) {
        hear(self);
    }
    tare_stream_consume(self->stream, size - input.size);
    if (self->next_layer) {
        return input.size ? TARE_ERROR_PROTOCOL : start_layer(self);
    }
    return status == TARE_AGAIN ? TARE_OK : status;
}

void tare_dialogue_turn(tare_dialogue *self, void (*hear)(tare_dialogue *self)) {
    tare_status status = TARE_OK;
    if (self->outcome == TARE_AGAIN && !self->stream &&
        (status = tare_dialer_poll(&self->dialer, &self->stream)) == TARE_OK) {
        tare_dialogue_wait(self, true);
    }
    while (status == TARE_OK && self->outcome == TARE_AGAIN) {
        status = hear_line(self, hear);
    }
    if (status == TARE_END) {
        tare_dialogue_fail(self, TARE_ERROR_TRUNCATED, "the server hung up", TARE_TEXT(""));
    } else if (status == TARE_ERROR_LIMIT) {
        tare_dialogue_fail(self, status, "the server's reply does not end", TARE_TEXT(""));
    } else if (status > TARE_END || tare_timer_expired(&self->timer)) {
        tare_dialogue_fail(self, status > TARE_END ? status : TARE_ERROR_TIMEOUT, NULL,
                           TARE_TEXT(""));
    }
    if (self->outcome != TARE_AGAIN) {
        self->next_layer = NULL;
        hang_up(self);
    }
}

void tare_dialogue_describe(tare_stream *face, tare_stream_info *info) {
    tare_stream *stream = TARE_CONTAINER(face, tare_dialogue, face)->stream;
    if (stream) {
        tare_stream_describe(stream, info);
    }
}

void tare_dialogue_release(tare_dialogue *self) {
    self->face.owner = NULL;
    tare_dialogue_fail(self, TARE_ERROR_CANCELLED, NULL, TARE_TEXT(""));
    hang_up(self);
    tare_task_cancel(&self->task);
}
