/* A protocol of one's own: a request is a line, and so is each part of its answer.
 * docs/protocols.md explains it.
 *
 *   line_server [PORT [TIMEOUT_MS]]
 *
 *   count 3  ->  1, 2, 3, done
 *   quit     ->  bye
 */
#include <stdio.h>
#include <stdlib.h>
#include <tare/number.h>
#include <tare/posix.h>

enum { CONNECTIONS = 4, LINE_LIMIT = 80 };

typedef struct connection {
    tare_task task;
    tare_timer timer;
    tare_stream *stream; /* NULL while the slot is free. */
    tare_writer line;    /* The request so far. */
    uint64_t sent, wanted;
    const char *last; /* The line that ends the answer, until it is sent. */
    bool closing;
    uint8_t bytes[LINE_LIMIT];
} connection;

static connection connections[CONNECTIONS];
static tare_loop *loop;
static tare_listener *listener;
static tare_task acceptor;
static tare_time timeout;

static tare_status take_request(connection *self) {
    tare_status status = tare_stream_read_line(self->stream, &self->line);
    if (status == TARE_ERROR_SPACE) {
        self->last = "error: the line is too long";
        self->closing = true;
        return TARE_OK;
    }
    if (status != TARE_OK) {
        return status;
    }
    tare_reader request = tare_reader_of(tare_written(&self->line));
    if (tare_slice_equal(request.rest, TARE_TEXT("quit"))) {
        self->last = "bye";
        self->closing = true;
    } else {
        tare_read_expect(&request, TARE_TEXT("count "));
        uint64_t wanted = tare_read_decimal(&request, UINT32_MAX);
        bool valid = tare_reader_finish(&request) == TARE_OK;
        self->sent = 0;
        self->wanted = valid ? wanted : 0;
        self->last = valid ? "done" : "error: expected count NUMBER or quit";
    }
    self->line.size = 0;
    return TARE_OK;
}

static tare_status send_line(connection *self) {
    tare_span space;
    tare_status status = tare_stream_reserve(self->stream, 64, &space);
    if (status != TARE_OK) {
        return status;
    }
    tare_writer output = tare_writer_of(space.data, space.size);
    if (self->sent < self->wanted) {
        tare_write_decimal(&output, ++self->sent);
    } else {
        tare_write_text(&output, self->last);
        self->last = NULL;
    }
    tare_write_u8(&output, '\n');
    tare_stream_commit(self->stream, output.size);
    return self->closing ? TARE_END : TARE_OK;
}

static void serve(tare_task *task) {
    connection *self = TARE_CONTAINER(task, connection, task);
    tare_status status;
    while ((status = self->last ? send_line(self) : take_request(self)) == TARE_OK) {
        tare_timer_set(&self->timer, tare_task_now(task) + timeout);
    }
    if (status == TARE_AGAIN && !tare_timer_expired(&self->timer)) {
        return;
    }
    if (status == TARE_END) {
        tare_stream_close(self->stream);
    } else {
        tare_stream_abort(self->stream);
    }
    self->stream = NULL;
    tare_timer_set(&self->timer, TARE_NEVER);
    tare_task_cancel(task);
    tare_task_wake(&acceptor);
}

static void admit(tare_task *task) {
    for (connection *self = connections; self < connections + CONNECTIONS; self++) {
        if (self->stream) {
            continue;
        }
        *self = (connection){.line = tare_writer_of(self->bytes, sizeof self->bytes)};
        tare_task_init(&self->task, tare_loop_scheduler(loop), serve);
        tare_timer_init(&self->timer, &self->task);
        if (tare_listener_accept(listener, &self->task, &self->stream) != TARE_OK) {
            return;
        }
        tare_timer_set(&self->timer, tare_task_now(task) + timeout);
        tare_task_wake(&self->task);
    }
}

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    uint16_t port = count > 1 ? (uint16_t)strtoul(words[1], NULL, 10) : 7000;
    timeout = TARE_MILLISECONDS(count > 2 ? strtoul(words[2], NULL, 10) : 30000);
    tare_address address;
    tare_status status;
    if ((status = tare_address_parse(TARE_TEXT("127.0.0.1"), port, &address)) ||
        (status = tare_posix_start(NULL, &memory, &loop))) {
        return fprintf(stderr, "line_server: %s\n", tare_status_text(status)), 1;
    }
    tare_task_init(&acceptor, tare_loop_scheduler(loop), admit);
    if ((status = tare_listen(loop, &address, &acceptor, &listener))) {
        return fprintf(stderr, "port %u: %s\n", (unsigned)port, tare_status_text(status)), 1;
    }
    tare_loop_run(loop);
}
