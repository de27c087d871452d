/* Paces the tape onto a serial line or a connection, and heeds XON and XOFF. */
#include "dnc_tape.h"

enum { XON = 0x11, XOFF = 0x13 };

#define BURST_LIMIT 64
/* Time for a peer that has gone to say so, after the last character. */
#define LINGER TARE_MILLISECONDS(250)

struct tare_dnc {
    tare_task task;
    tare_timer timer;
    tare_time next, stuck_since; /* When the line is free; since when nothing could be sent. */
    tare_stream face;
    tare_dnc_config config;
    tare_loop *loop;
    tare_stream *stream;
    tare_slice text, unsent;
    tare_status outcome, ending;
    dnc_tape tape;
    uint32_t blocks; /* The tape counts a block before its end has gone out. */
    bool held, finished, gone;
    tare_dialer dialer;
    uint8_t input[TARE_STREAM_PIECE], burst[BURST_LIMIT];
};

_Static_assert(sizeof(tare_dnc) + TARE_ALIGNMENT <= TARE_DNC_SIZE, "TARE_DNC_SIZE");

static tare_dnc *sender_of(tare_stream *stream) {
    return TARE_CONTAINER(stream, tare_dnc, face);
}

static void settle(tare_dnc *self, tare_status outcome) {
    self->outcome = outcome;
    tare_timer_set(&self->timer, TARE_NEVER);
    tare_dialer_cancel(&self->dialer);
    tare_task_cancel(&self->task);
    if (self->config.line) {
        self->config.line->owner = NULL;
    } else if (self->stream) {
        (self->stream->operations->close)(self->stream, outcome != TARE_END);
        self->stream = NULL;
    }
    tare_loop_release_awake(self->loop);
    tare_task_wake(self->face.owner);
}

/* In ISO code the top bit is parity. */
static void heed(tare_dnc *self, tare_slice input) {
    for (size_t i = 0; i < input.size; i++) {
        unsigned code = input.data[i] & 0x7fU;
        self->held = code == XOFF || (self->held && code != XON);
    }
}

static tare_status listen_to_machine(tare_dnc *self) {
    tare_status status = TARE_OK;
    while (status == TARE_OK) {
        uint8_t bytes[32];
        tare_writer heard = tare_writer_of(bytes, sizeof bytes);
        tare_time time;
        status = self->stream ? tare_stream_read(self->stream, &heard, sizeof bytes)
                              : tare_serial_receive(self->config.line, &heard, &time);
        heed(self, tare_written(&heard));
    }
    self->gone = status == TARE_END;
    return status > TARE_END ? status : TARE_OK;
}

static tare_time time_on_line(const tare_dnc *self, size_t characters) {
    /* Eleven bits, as with 7 for data, parity and 2 to stop. */
    tare_serial_config far = {.baud = self->config.baud};
    return (tare_time)characters *
           (self->config.line ? self->config.line->character_us : tare_serial_character_us(&far));
}

/* Sets the timer, unless it is the application that is waited for. */
static tare_status send_burst(tare_dnc *self, tare_time now) {
    if (now < self->next) {
        tare_timer_set(&self->timer, self->next);
        return TARE_AGAIN;
    }
    if (!self->unsent.size && !self->ending) {
        tare_writer burst = tare_writer_of(self->burst, self->config.burst);
        tare_status status =
            tare_dnc_punch(&self->tape, &self->config, &self->text, self->finished, &burst);
        self->unsent = tare_written(&burst);
        self->ending = status == TARE_AGAIN ? TARE_OK : status;
        if (!self->text.size) {
            tare_task_wake(self->face.owner);
        }
        if (status == TARE_END && !burst.size) {
            self->next = now + LINGER;
            return TARE_OK;
        }
        /* The end is found again once this burst has had its time. */
        self->ending = status == TARE_END ? TARE_OK : self->ending;
    }
    if (self->ending || !self->unsent.size) {
        return self->ending ? self->ending : TARE_AGAIN;
    }
    if (self->gone) {
        /* It may hang up once it has the program, and miss only the trailer. */
        return self->tape.part == DNC_TRAILER && !self->unsent.data[0] ? TARE_END
                                                                       : TARE_ERROR_RESET;
    }
    size_t size = self->unsent.size;
    tare_status status = self->held     ? TARE_AGAIN
                         : self->stream ? tare_stream_write(self->stream, &self->unsent)
                                        : tare_serial_send(self->config.line, &self->unsent);
    if (size != self->unsent.size) {
        bool between = !self->tape.in_block && !self->tape.queued && self->burst[0];
        self->next = now + time_on_line(self, size - self->unsent.size) +
                     (between ? TARE_MILLISECONDS(self->config.block_pause_ms) : 0);
        self->blocks = self->unsent.size || self->tape.queued ? self->blocks : self->tape.blocks;
        self->stuck_since = TARE_NEVER;
        return status == TARE_AGAIN ? TARE_OK : status;
    }
    self->stuck_since = self->stuck_since < now ? self->stuck_since : now;
    tare_time deadline = self->stuck_since + TARE_MILLISECONDS(self->config.hold_limit_ms);
    tare_timer_set(&self->timer, deadline);
    return status == TARE_AGAIN && now >= deadline ? TARE_ERROR_TIMEOUT : status;
}

static void run(tare_task *task) {
    tare_dnc *self = TARE_CONTAINER(task, tare_dnc, task);
    tare_status status = self->config.line || self->stream
                             ? TARE_OK
                             : tare_dialer_poll(&self->dialer, &self->stream);
    status = status == TARE_OK ? listen_to_machine(self) : status;
    while (status == TARE_OK) {
        status = send_burst(self, tare_task_now(task));
    }
    if (status != TARE_AGAIN) {
        settle(self, status);
    }
}

static tare_status peek(tare_stream *stream, tare_slice *input) {
    (void)input;
    return sender_of(stream)->outcome;
}

static void consume(tare_stream *stream, size_t size) {
    (void)stream;
    (void)size;
}

static tare_status reserve(tare_stream *stream, size_t minimum, tare_span *space) {
    tare_dnc *self = sender_of(stream);
    (void)minimum;
    *space = tare_span_of(self->input, sizeof self->input);
    return self->finished                                    ? TARE_ERROR_STATE
           : self->outcome == TARE_AGAIN && !self->text.size ? TARE_OK
                                                             : self->outcome;
}

static void commit(tare_stream *stream, size_t size) {
    tare_dnc *self = sender_of(stream);
    self->text = tare_slice_of(self->input, size);
    tare_task_wake(size ? &self->task : NULL);
}

static void finish(tare_stream *stream) {
    tare_dnc *self = sender_of(stream);
    self->finished = true;
    tare_task_wake(self->outcome == TARE_AGAIN ? &self->task : NULL);
}

static void close_stream(tare_stream *stream, bool abort) {
    (void)abort;
    stream->owner = NULL;
    if (sender_of(stream)->outcome == TARE_AGAIN) {
        settle(sender_of(stream), TARE_ERROR_CANCELLED);
    }
}

static void describe(tare_stream *stream, tare_stream_info *info) {
    if (sender_of(stream)->stream) {
        tare_stream_describe(sender_of(stream)->stream, info);
    }
}

tare_status tare_dnc_start(tare_loop *loop, const tare_dnc_config *config, tare_memory *memory,
                           tare_dnc **sender) {
    static const tare_stream_operations operations = {peek,   consume,      reserve, commit,
                                                      finish, close_stream, describe};
    if (!config->line == !(config->host.size && config->port) || config->burst > BURST_LIMIT ||
        config->line_end > TARE_DNC_LF_CR_CR) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_dnc *self = tare_memory_take(memory, TARE_DNC_SIZE);
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    *self = (tare_dnc){.face.operations = &operations, .config = *config, .loop = loop};
    self->config.baud = (uint32_t)TARE_DEFAULT(config->baud, 9600);
    self->config.burst = (uint8_t)TARE_DEFAULT(config->burst, 8);
    self->config.hold_limit_ms = (uint32_t)TARE_DEFAULT(config->hold_limit_ms, 3600000);
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    tare_dialer_init(&self->dialer, loop, &config->dialer, &self->task);
    *sender = self;
    return TARE_OK;
}

tare_status tare_dnc_send(tare_dnc *sender, tare_task *owner, tare_stream **stream) {
    if (sender->face.owner || !owner) {
        return owner ? TARE_ERROR_STATE : TARE_ERROR_ARGUMENT;
    }
    sender->face.owner = owner;
    sender->tape = (dnc_tape){0};
    sender->text = sender->unsent = TARE_TEXT("");
    sender->next = 0;
    sender->blocks = 0;
    sender->stuck_since = TARE_NEVER;
    sender->outcome = TARE_AGAIN;
    sender->ending = TARE_OK;
    sender->held = sender->config.waits_for_xon;
    sender->finished = false;
    tare_loop_hold_awake(sender->loop);
    if (sender->config.line) {
        sender->config.line->owner = &sender->task;
    } else {
        tare_dial(&sender->dialer, sender->config.host, sender->config.port, NULL);
    }
    tare_task_wake(&sender->task);
    tare_task_wake(owner);
    *stream = &sender->face;
    return TARE_OK;
}

uint32_t tare_dnc_blocks(const tare_dnc *sender) {
    return sender->blocks;
}
