/* FTP, SMTP, DNC and the relay, on a port whose peer answers from memory. */
#include "bench.h"
#include "memory_port.h"

#include <tare/dnc.h>
#include <tare/reply.h>
#include <tare/smtp.h>

typedef struct context {
    memory_port port;
    tare_task task;
    tare_reply reply;
    tare_smtp_client *mailer;
    tare_dnc *sender;
    tare_stream *stream;
    tare_status outcome;
    uint8_t bytes[TARE_SMTP_SIZE];
} context;

static void read_reply(bench_state *state) {
    context *self = state->context;
    tare_slice input = TARE_TEXT("211-Features:\r\n MDTM\r\n211 End\r\n");
    while ((self->outcome = tare_reply_next(&self->reply, &input)) == TARE_OK && self->reply.more) {
    }
}

static bool check_reply(bench_state *state) {
    context *self = state->context;
    read_reply(state);
    return self->outcome == TARE_OK && self->reply.code == 211 &&
           tare_slice_equal(self->reply.text, TARE_TEXT("End"));
}

static void rest(tare_task *task) {
    (void)task;
}

static void describe(tare_stream *stream, tare_stream_info *info) {
    (void)stream;
    info->peer = info->local = (tare_address){{127, 0, 0, 1}, .family = TARE_IPV4};
}

static tare_status connect_described(tare_loop *loop, const tare_address *peer, tare_task *owner,
                                     tare_stream **stream) {
    static const tare_stream_operations operations = {
        memory_peek, memory_consume, memory_reserve, memory_commit, NULL, memory_close, describe};
    tare_status status = memory_connect(loop, peer, owner, stream);
    (*stream)->operations = &operations;
    return status;
}

static tare_time racing_clock(tare_loop *loop) {
    return loop->scheduler.now + TARE_MILLISECONDS(100);
}

static tare_loop *start_loop(context *self) {
    static const tare_port port = {
        .now = racing_clock, .wait = memory_wait, .connect = connect_described};
    tare_loop_init(&self->port.loop, &port, 4096);
    tare_task_init(&self->task, &self->port.loop.scheduler, rest);
    return &self->port.loop;
}

static void answer(context *self, const char *line) {
    self->port.unread = tare_text(line);
    tare_task_wake(self->port.stream.owner);
    memory_turn(&self->port, 1);
}

/* From the dial to QUIT, with one recipient and one line. */
static void send_mail(bench_state *state) {
    static const char *const replies[] = {"220 mail\r\n", "250-mail\r\n250 8BITMIME\r\n",
                                          "250 OK\r\n", "250 OK\r\n", "354 Go on\r\n"};
    context *self = state->context;
    tare_slice to = TARE_TEXT("ops@example.com");
    tare_slice text = TARE_TEXT("The pump has stopped.\n");
    tare_mail mail = {TARE_TEXT("pump@example.com"), &to, 1, TARE_TEXT("Alarm"), false};
    if (tare_smtp_send(self->mailer, &mail, &self->task, &self->stream) != TARE_OK) {
        return;
    }
    for (size_t i = 0; i < sizeof replies / sizeof *replies; i++) {
        answer(self, replies[i]);
    }
    if (tare_stream_write(self->stream, &text) == TARE_OK) {
        tare_stream_finish(self->stream);
    }
    memory_turn(&self->port, 1);
    answer(self, "250 Queued\r\n");
    self->outcome = tare_stream_peek(self->stream, &text);
    tare_stream_close(self->stream);
}

static bool check_mail(bench_state *state) {
    context *self = state->context;
    tare_memory memory = TARE_MEMORY(self->bytes);
    if (tare_smtp_start(start_loop(self), &(tare_smtp_config){.host = TARE_TEXT("localhost")},
                        &memory, &self->mailer)) {
        return false;
    }
    send_mail(state);
    return self->outcome == TARE_END;
}

static void send_block(bench_state *state) {
    context *self = state->context;
    tare_slice block = TARE_TEXT("G1 X12.5 Y-3.25 F200\r\n");
    self->outcome = tare_stream_write(self->stream, &block);
    memory_turn(&self->port, 2);
}

static bool check_block(bench_state *state) {
    context *self = state->context;
    tare_memory memory = TARE_MEMORY(self->bytes);
    tare_dnc_config config = {
        .host = TARE_TEXT("localhost"), .port = 4001, .burst = 32, .unframed = true};
    if (tare_dnc_start(start_loop(self), &config, &memory, &self->sender) ||
        tare_dnc_send(self->sender, &self->task, &self->stream)) {
        return false;
    }
    send_block(state);
    send_block(state);
    return self->outcome == TARE_OK && tare_dnc_blocks(self->sender) == 2 &&
           tare_slice_equal(tare_slice_of(self->port.sent, self->port.sent_size),
                            TARE_TEXT("G1 X12.5 Y-3.25 F200\n"));
}

static void pump(bench_state *state) {
    context *self = state->context;
    bool ended = false;
    self->port.unread = tare_slice_of(state->input, state->size);
    self->outcome = tare_stream_pump(self->stream, self->stream, &ended);
}

static bool check_pump(bench_state *state) {
    context *self = state->context;
    self->outcome = tare_connect(start_loop(self), &(tare_address){.family = TARE_IPV4, .port = 1},
                                 &self->task, &self->stream);
    pump(state);
    return self->outcome == TARE_OK && !self->port.unread.size &&
           memcmp(self->port.sent, state->input, sizeof self->port.sent) == 0;
}

static const bench_case cases[] = {
    {.name = "ftp_reply", .prepare = check_reply, .run = read_reply},
    {.name = "smtp_dialogue", .prepare = check_mail, .run = send_mail},
    {.name = "dnc_block", .prepare = check_block, .run = send_block},
    {.name = "relay_copy", .prepare = check_pump, .run = pump, .size = 1024},
};
BENCH_GROUP(transfers, cases);
