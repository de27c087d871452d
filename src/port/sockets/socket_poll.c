/* The portable port: poll, and a loopback datagram to end the wait, since small systems have no
 * pipes. A turn costs time in proportion to the open sockets. */
#include "socket_port.h"
#ifdef TARE_HAS_SOCKETS

/* A socket that is blocked in neither direction is left out, or a hang-up would end every wait. */
static struct pollfd question_for(const tare_socket *socket) {
    short events = (short)((socket->readable ? 0 : POLLIN) | (socket->writable ? 0 : POLLOUT));
    return (struct pollfd){.fd = events ? socket->descriptor : -1, .events = events};
}

static void wait_for_sockets(tare_loop *loop, tare_time longest) {
    tare_socket_port *port = tare_socket_port_of(loop);
    nfds_t count = 0;
    port->polled[count++] = (struct pollfd){.fd = port->waker, .events = POLLIN};
    for (tare_link *link = port->open.next; link != &port->open; link = link->next) {
        port->polled[count++] = question_for(TARE_CONTAINER(link, tare_socket, open));
    }
    if (poll(port->polled, count, tare_socket_timeout(longest)) <= 0) {
        return;
    }
    const struct pollfd *answer = port->polled;
    if (answer->revents) {
        uint8_t byte;
        recv(port->waker, &byte, 1, 0);
    }
    for (tare_link *link = port->open.next; link != &port->open; link = link->next) {
        int events = (++answer)->revents;
        if (events) {
            tare_socket_ready(TARE_CONTAINER(link, tare_socket, open), events & POLLIN,
                              events & POLLOUT, events & (POLLERR | POLLHUP));
        }
    }
}

static void interrupt(tare_loop *loop) {
    send(tare_socket_port_of(loop)->waker, "", 1, 0);
}

static tare_status entropy(tare_loop *loop, uint8_t *output, size_t size) {
    return tare_random_fill(tare_socket_port_of(loop)->config.random, output, size);
}

static bool open_waker(tare_socket_port *port) {
    tare_socket_address self;
    socklen_t size = tare_socket_address_from(
        &(tare_address){.bytes = {127, 0, 0, 1}, .family = TARE_IPV4}, &self);
    port->waker = socket(AF_INET, SOCK_DGRAM, 0);
    return port->waker >= 0 && fcntl(port->waker, F_SETFL, O_NONBLOCK) == 0 &&
           bind(port->waker, &self.any, size) == 0 &&
           getsockname(port->waker, &self.any, &size) == 0 &&
           connect(port->waker, &self.any, size) == 0;
}

tare_status tare_sockets_start(const tare_sockets_config *config, tare_memory *memory,
                               tare_loop **loop) {
    static const tare_port operations =
        TARE_SOCKET_OPERATIONS(wait_for_sockets, interrupt, entropy);
    tare_socket_port *port;
    tare_status status = tare_socket_port_start(config, memory, &operations, &port);
    if (status != TARE_OK) {
        return status;
    }
    if (!open_waker(port)) {
        status = tare_socket_error(errno);
        tare_sockets_stop(&port->loop);
        return status;
    }
    *loop = &port->loop;
    return TARE_OK;
}

#endif
