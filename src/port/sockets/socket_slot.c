/* The life of a socket's slot, and translation of addresses and errors. */
#include "socket_port.h"
#ifdef TARE_HAS_SOCKETS

tare_status tare_socket_error(int error) {
    switch (error) {
    case EADDRINUSE:
        return TARE_ERROR_ADDRESS_IN_USE;
    case EADDRNOTAVAIL:
        return TARE_ERROR_ADDRESS_FOREIGN;
    case EACCES:
    case EPERM:
        return TARE_ERROR_DENIED;
    case ECONNREFUSED:
        return TARE_ERROR_REFUSED;
    case ENETUNREACH:
    case EHOSTUNREACH:
    case ENETDOWN:
        return TARE_ERROR_UNREACHABLE;
    case ECONNRESET:
    case ECONNABORTED:
    case ENOTCONN:
    case EPIPE:
        return TARE_ERROR_RESET;
    case ETIMEDOUT:
        return TARE_ERROR_TIMEOUT;
    case EMFILE:
    case ENFILE:
    case ENOBUFS:
    case ENOMEM:
    case ENOSPC:
        return TARE_ERROR_EXHAUSTED;
    case EAFNOSUPPORT:
        return TARE_ERROR_UNSUPPORTED;
    case EMSGSIZE:
        return TARE_ERROR_LIMIT;
    default:
        return TARE_ERROR_IO;
    }
}

bool tare_socket_option(int descriptor, int level, int name, int value) {
    return setsockopt(descriptor, level, name, &value, sizeof value) == 0;
}

socklen_t tare_socket_address_from(const tare_address *address, tare_socket_address *system) {
    memset(system, 0, sizeof *system);
    if (address->family == TARE_IPV4) {
        system->ipv4.sin_family = AF_INET;
        system->ipv4.sin_port = htons(address->port);
        memcpy(&system->ipv4.sin_addr, address->bytes, 4);
        return sizeof system->ipv4;
    }
#ifdef TARE_SOCKETS_HAVE_IPV6
    system->ipv6.sin6_family = AF_INET6;
    system->ipv6.sin6_port = htons(address->port);
    system->ipv6.sin6_scope_id = address->scope;
    memcpy(&system->ipv6.sin6_addr, address->bytes, 16);
#endif
    return sizeof *system;
}

/* An IPv4 peer of an IPv6 socket comes out as IPv4, so that allow-lists see one form. */
tare_address tare_socket_address_to(const tare_socket_address *system) {
    tare_address address = {0};
    if (system->any.sa_family == AF_INET) {
        address.family = TARE_IPV4;
        address.port = ntohs(system->ipv4.sin_port);
        memcpy(address.bytes, &system->ipv4.sin_addr, 4);
    }
#ifdef TARE_SOCKETS_HAVE_IPV6
    if (system->any.sa_family == AF_INET6) {
        static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};
        const uint8_t *bytes = (const uint8_t *)&system->ipv6.sin6_addr;
        size_t skipped = memcmp(bytes, mapped, sizeof mapped) == 0 ? sizeof mapped : 0;
        address.family = skipped ? TARE_IPV4 : TARE_IPV6;
        address.port = ntohs(system->ipv6.sin6_port);
        address.scope = system->ipv6.sin6_scope_id;
        memcpy(address.bytes, bytes + skipped, 16 - skipped);
    }
#endif
    return address;
}

tare_address tare_socket_local_address(const tare_socket *socket) {
    tare_socket_address system = {0};
    socklen_t size = sizeof system;
    getsockname(socket->descriptor, &system.any, &size);
    return tare_socket_address_to(&system);
}

bool tare_socket_has_room(const tare_socket_port *port) {
    return port->slots.usage.used < port->slots.usage.limit || !tare_list_empty(&port->closing);
}

/* Linux sets these flags as it makes the descriptor. */
static bool make_nonblocking(int descriptor) {
#ifdef TARE_SOCKETS_OF_LINUX
    return descriptor >= 0;
#else
#if defined(FD_CLOEXEC) && !defined(TARE_SOCKETS_OF_LWIP)
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
#endif
    return fcntl(descriptor, F_SETFL, O_NONBLOCK) == 0;
#endif
}

tare_status tare_socket_adopt(tare_socket_port *port, int descriptor, tare_task *owner,
                              tare_socket **adopted) {
    if (port->slots.usage.used == port->slots.usage.limit && !tare_list_empty(&port->closing)) {
        tare_socket_destroy(TARE_CONTAINER(port->closing.next, tare_socket, parked));
    }
    tare_socket *socket = tare_quota_take(&port->slots);
    if (!socket) {
        close(descriptor);
        return TARE_ERROR_EXHAUSTED;
    }
    *socket = (tare_socket){.as.stream.owner = owner,
                            .port = port,
                            .descriptor = descriptor,
                            .readable = true,
                            .writable = true};
    tare_list_append(&port->open, &socket->open);
    tare_list_init(&socket->stalled);
    tare_list_init(&socket->parked);
    tare_task_init(&socket->task, &port->loop.scheduler, NULL);
    tare_timer_init(&socket->timer, &socket->task);
    tare_lease_init(&socket->output, &socket->task);
    if (!make_nonblocking(descriptor) || (port->watch && !port->watch(socket))) {
        tare_status status = tare_socket_error(errno);
        tare_socket_destroy(socket);
        return status;
    }
    *adopted = socket;
    return TARE_OK;
}

tare_status tare_socket_open(tare_loop *loop, const tare_address *address, int type,
                             tare_task *owner, tare_socket **opened) {
    if (address->family != TARE_IPV4 && address->family != TARE_IPV6) {
        return TARE_ERROR_ADDRESS;
    }
#ifndef TARE_SOCKETS_HAVE_IPV6
    /* lwIP would make an IPv4 socket instead. */
    if (address->family == TARE_IPV6) {
        return TARE_ERROR_UNSUPPORTED;
    }
#endif
#ifdef TARE_SOCKETS_OF_LINUX
    type |= SOCK_NONBLOCK | SOCK_CLOEXEC;
#endif
    int descriptor = socket(address->family == TARE_IPV4 ? AF_INET : AF_INET6, type, 0);
    if (descriptor < 0) {
        return tare_socket_error(errno);
    }
    return tare_socket_adopt(tare_socket_port_of(loop), descriptor, owner, opened);
}

tare_status tare_socket_bind(tare_socket *socket, const tare_address *address) {
#ifdef TARE_SOCKETS_OF_LINUX
    tare_status status = socket->port->confine ? socket->port->confine(socket, address) : TARE_OK;
    if (status != TARE_OK) {
        return status;
    }
#endif
#ifdef TARE_SOCKETS_HAVE_IPV6
    if (address->family == TARE_IPV6) {
        tare_socket_option(socket->descriptor, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
#endif
    tare_socket_address system;
    socklen_t size = tare_socket_address_from(address, &system);
    return bind(socket->descriptor, &system.any, size) == 0 ? TARE_OK : tare_socket_error(errno);
}

tare_status tare_socket_receive_failure(tare_socket *socket) {
    socket->readable = !tare_socket_would_block();
    return socket->readable ? tare_socket_error(errno) : TARE_AGAIN;
}

tare_status tare_socket_send_failure(tare_socket *socket) {
    socket->writable = !tare_socket_would_block();
    return socket->writable ? tare_socket_error(errno) : TARE_AGAIN;
}

void tare_socket_drop_buffers(tare_socket *socket) {
    if (socket->input) {
        tare_quota_give(&socket->port->input, socket->input);
        socket->input = NULL;
    }
    tare_lease_end(&socket->output, &socket->port->output);
    socket->output_start = 0;
    socket->output_end = 0;
    tare_list_remove(&socket->stalled);
}

void tare_socket_destroy(tare_socket *socket) {
    tare_socket_port *port = socket->port;
    close(socket->descriptor);
    tare_socket_drop_buffers(socket);
    tare_list_remove(&socket->open);
    tare_list_remove(&socket->parked);
    tare_timer_set(&socket->timer, TARE_NEVER);
    tare_task_cancel(&socket->task);
    tare_quota_give(&port->slots, socket);
    while (!tare_list_empty(&port->starved)) {
        tare_task_wake(TARE_CONTAINER(port->starved.next, tare_socket, parked)->as.listener.owner);
        tare_list_remove(port->starved.next);
    }
}

void tare_socket_ready(tare_socket *socket, bool readable, bool writable, bool hung_up) {
    socket->hung_up |= hung_up;
    if (readable || hung_up) {
        socket->readable = true;
        tare_task_wake(socket->released ? &socket->task : socket->as.stream.owner);
    }
    if (!socket->writable && (writable || hung_up)) {
        socket->writable = true;
        tare_task_wake(socket->task.run ? &socket->task : socket->as.stream.owner);
    }
}

#endif
