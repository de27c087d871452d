#include "socket_port.h"
#ifdef TARE_HAS_SOCKETS

/* Another part of the program may free a descriptor, and nothing would tell us. */
#define RETRY_WITHOUT_DESCRIPTORS TARE_MILLISECONDS(100)

static tare_socket *socket_of(tare_listener *listener) {
    return TARE_CONTAINER(listener, tare_socket, as.listener);
}

static bool pending(tare_listener *listener) {
    tare_socket *socket = socket_of(listener);
    struct pollfd question = {.fd = socket->descriptor, .events = POLLIN};
    socket->readable = socket->readable && poll(&question, 1, 0) != 0;
    return socket->readable;
}

static tare_status starve(tare_socket *socket) {
    if (!pending(&socket->as.listener)) {
        return TARE_AGAIN;
    }
    tare_list_remove(&socket->parked);
    tare_list_append(&socket->port->starved, &socket->parked);
    socket->port->slot_pool.usage.refusals++;
    return TARE_ERROR_EXHAUSTED;
}

static int accept_descriptor(int listening) {
#ifdef TARE_SOCKETS_OF_LINUX
    return accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
#else
    return accept(listening, NULL, NULL);
#endif
}

static tare_status accept_stream(tare_listener *listener, tare_task *owner, tare_stream **stream) {
    tare_socket *socket = socket_of(listener);
    if (!socket->readable || tare_task_yields(listener->owner)) {
        return TARE_AGAIN;
    }
    if (!tare_socket_has_room(socket->port)) {
        return starve(socket);
    }
    tare_task_spend(&socket->task, socket->port->config.buffer_size / 16);
    int descriptor = accept_descriptor(socket->descriptor);
    if (descriptor < 0 && tare_socket_would_block()) {
        socket->readable = false;
        return TARE_AGAIN;
    }
    tare_socket *accepted = NULL;
    tare_status status = descriptor < 0
                             ? tare_socket_error(errno)
                             : tare_socket_adopt(socket->port, descriptor, owner, &accepted);
    if (!accepted) {
        /* Any other failure is that one peer's, and more may be waiting behind it. */
        bool exhausted = status == TARE_ERROR_EXHAUSTED;
        socket->timer.task = listener->owner;
        tare_timer_set(&socket->timer, tare_task_now(&socket->task) +
                                           (exhausted ? RETRY_WITHOUT_DESCRIPTORS : 1000));
        return exhausted ? starve(socket) : TARE_AGAIN;
    }
    tare_socket_stream_init(accepted);
    *stream = &accepted->as.stream;
    return TARE_OK;
}

static void close_listener(tare_listener *listener) {
    tare_socket_destroy(socket_of(listener));
}

tare_status tare_socket_listen(tare_loop *loop, const tare_address *address, tare_task *owner,
                               tare_listener **listener) {
    static const tare_listener_operations operations = {accept_stream, pending, close_listener};
    tare_socket *socket;
    tare_status status = tare_socket_open(loop, address, SOCK_STREAM, owner, &socket);
    if (status != TARE_OK) {
        return status;
    }
    tare_socket_option(socket->descriptor, SOL_SOCKET, SO_REUSEADDR, 1);
    status = tare_socket_bind(socket, address);
    if (status == TARE_OK && listen(socket->descriptor, 4096) != 0) {
        status = tare_socket_error(errno);
    }
    if (status != TARE_OK) {
        tare_socket_destroy(socket);
        return status;
    }
    socket->readable = false;
    socket->as.listener = (tare_listener){&operations, owner, tare_socket_local_address(socket)};
    *listener = &socket->as.listener;
    return TARE_OK;
}

#endif
