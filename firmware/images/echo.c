/* Echo on TCP and UDP port 7 (RFC 862), with no protocol on top of the port. */
/* Serves: tcp 7 */
#include "network.h"

#define CONNECTIONS 4

typedef struct connection {
    tare_task task;
    tare_timer idle;
    tare_stream *stream;
} connection;

static connection connections[CONNECTIONS];
static tare_task acceptor, responder;
static tare_listener *listener;
static tare_endpoint *endpoint;

static void echo_stream(tare_task *task) {
    connection *self = TARE_CONTAINER(task, connection, task);
    tare_status status = tare_timer_expired(&self->idle)
                             ? TARE_ERROR_TIMEOUT
                             : tare_stream_copy(self->stream, self->stream);
    if (status == TARE_AGAIN) {
        tare_timer_set(&self->idle, tare_task_now(task) + TARE_SECONDS(60));
        return;
    }
    if (status == TARE_END) {
        tare_stream_close(self->stream);
    } else {
        tare_stream_abort(self->stream);
    }
    self->stream = NULL;
    tare_timer_set(&self->idle, TARE_NEVER);
    tare_task_cancel(task);
    tare_task_wake(&acceptor);
}

static void accept_streams(tare_task *task) {
    (void)task;
    for (connection *each = connections; each < connections + CONNECTIONS; each++) {
        if (!each->stream &&
            tare_listener_accept(listener, &each->task, &each->stream) == TARE_OK) {
            tare_task_wake(&each->task);
        }
    }
}

/* A peer on a low port may be another such service, and the two would never stop. */
static void echo_datagrams(tare_task *task) {
    static uint8_t buffer[1472];
    tare_datagram datagram;
    tare_status status = TARE_OK;
    (void)task;
    while (status != TARE_AGAIN) {
        status = tare_endpoint_receive(endpoint, tare_span_of(buffer, sizeof buffer), &datagram);
        if (status == TARE_OK && datagram.peer.port >= 1024) {
            status = tare_endpoint_send(endpoint, &datagram);
        }
    }
}

int main(void) {
    static uint8_t bytes[TARE_LWIP_SIZE(0, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_loop *loop = network_start(&(tare_lwip_config){0}, &memory);
    tare_scheduler *scheduler = tare_loop_scheduler(loop);
    for (connection *each = connections; each < connections + CONNECTIONS; each++) {
        tare_task_init(&each->task, scheduler, echo_stream);
        tare_timer_init(&each->idle, &each->task);
    }
    tare_task_init(&acceptor, scheduler, accept_streams);
    tare_task_init(&responder, scheduler, echo_datagrams);
    require(tare_listen(loop, &ANY_ADDRESS(7), &acceptor, &listener));
    require(tare_endpoint_open(loop, &ANY_ADDRESS(7), &responder, &endpoint));
    board_print("ready\n");
    tare_loop_run(loop);
    return 0;
}
