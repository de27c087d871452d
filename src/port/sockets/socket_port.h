/* What the socket ports share. They differ only in how they learn that a socket is ready.
 *
 * A socket counts as readable and writable until the system says otherwise, and is then watched
 * until that changes. So an edge-triggered poller registers it once, and a level-triggered one
 * asks only about the directions that are blocked. */
#ifndef TARE_PORT_SOCKET_PORT_H
#define TARE_PORT_SOCKET_PORT_H

/* lwIP's own socket layer is used where its options are in reach. ESP-IDF wraps it as POSIX. */
#if defined(__has_include) && !defined(ESP_PLATFORM)
#if __has_include(<lwipopts.h>)
#define TARE_SOCKETS_OF_LWIP
#endif
#endif

#if defined(__linux__) && !defined(TARE_SOCKETS_OF_LWIP)
#define TARE_SOCKETS_OF_LINUX
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#endif

#include "../../core/list.h"
#include <tare/ethernet.h>
#include <tare/port.h>
#include <tare/sockets.h>

#ifdef TARE_SOCKETS_OF_LWIP
#include <lwip/opt.h>
#if LWIP_SOCKET
#define TARE_HAS_SOCKETS
#include <lwip/sockets.h>
#include <lwip/sys.h>
#ifndef htons
#define htons lwip_htons
#define ntohs lwip_ntohs
#endif
#endif
#elif defined(__unix__) || defined(__APPLE__) || defined(ESP_PLATFORM) || defined(__ZEPHYR__)
#define TARE_HAS_SOCKETS
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>
#endif

/* Once a program has a second thread, glibc makes each of these calls a cancellation point, for 50
 * instructions. They never block, so they go straight to the kernel. */
#if defined(TARE_SOCKETS_OF_LINUX) && defined(__LP64__)
#include <sys/syscall.h>
#define TARE_RECEIVE(socket, data, size, flags) \
    syscall(SYS_recvfrom, socket, data, size, flags, NULL, NULL)
#define TARE_SEND(socket, data, size, flags) syscall(SYS_sendto, socket, data, size, flags, NULL, 0)
#else
#define TARE_RECEIVE recv
#define TARE_SEND send
#endif

#ifdef TARE_HAS_SOCKETS

#include <string.h>

#if !defined(LWIP_IPV6) || LWIP_IPV6
#define TARE_SOCKETS_HAVE_IPV6
#endif

typedef struct tare_socket tare_socket;

typedef struct tare_socket_port {
    tare_loop loop;
    tare_sockets_config config;
    tare_pool slot_pool, buffer_pool;
    tare_quota slots, input, output;
    tare_link open;    /* Every socket. */
    tare_link stalled; /* Streams with output that the system refused, longest stalled first. */
    tare_link closing; /* Streams that their owners have let go of, oldest first. */
    tare_link starved; /* Listeners that wait for a slot. */
    tare_task reclaim;
    tare_timer reclaim_timer;
    /* Input that found no buffer is only peeked at here, for one run of one task. */
    uint8_t *scratch;
    tare_socket *scratch_user;
    uint32_t scratch_run;
#ifdef TARE_SOCKETS_OF_LWIP
    sys_mutex_t posts;
    uint64_t milliseconds;
#else
    pthread_mutex_t posts;
#endif
    int poller, waker;
    bool (*watch)(tare_socket *socket);
#ifdef TARE_SOCKETS_OF_LINUX
    /* Set once there is a tunnel, and called before a socket is bound. */
    tare_status (*confine)(tare_socket *socket, const tare_address *address);
#endif
    struct pollfd *polled; /* Room for every socket and the waker. */
} tare_socket_port;

struct tare_socket {
    /* Each starts with its operations and its owner. */
    union {
        tare_stream stream;
        tare_listener listener;
        tare_endpoint endpoint;
        tare_ethernet ethernet;
    } as;
    tare_socket_port *port;
    tare_link open, stalled, parked;
    tare_task task;
    tare_timer timer;
    tare_time stalled_since;
    tare_lease output;
    uint8_t *input;
    uint32_t input_start, input_end, output_start, output_end;
    int descriptor;
    tare_status failure;
    bool readable, writable, hung_up;
    bool connecting, ended, finishing, finished, released, wants_space;
};

typedef union tare_socket_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
#ifdef TARE_SOCKETS_HAVE_IPV6
    struct sockaddr_in6 ipv6;
#endif
} tare_socket_address;

static inline tare_socket_port *tare_socket_port_of(tare_loop *loop) {
    return TARE_CONTAINER(loop, tare_socket_port, loop);
}

static inline bool tare_socket_would_block(void) {
    int error = errno;
    return error == EAGAIN || (EAGAIN != EWOULDBLOCK && error == EWOULDBLOCK);
}

/* socket_port.c */
tare_status tare_socket_port_start(const tare_sockets_config *config, tare_memory *memory,
                                   const tare_port *operations, tare_socket_port **started);
tare_time tare_socket_now(tare_loop *loop);
tare_status tare_socket_wall_clock(tare_loop *loop, int64_t *microseconds);
uint32_t tare_socket_lock(tare_loop *loop);
void tare_socket_unlock(tare_loop *loop, uint32_t saved);
void tare_socket_keep_awake(tare_loop *loop, bool awake);
int tare_socket_timeout(tare_time longest);

/* socket_slot.c */
tare_status tare_socket_error(int error);
bool tare_socket_option(int descriptor, int level, int name, int value);
socklen_t tare_socket_address_from(const tare_address *address, tare_socket_address *system);
tare_address tare_socket_address_to(const tare_socket_address *system);
tare_address tare_socket_local_address(const tare_socket *socket);
bool tare_socket_has_room(const tare_socket_port *port);
/* Closes `descriptor` if it fails. */
tare_status tare_socket_adopt(tare_socket_port *port, int descriptor, tare_task *owner,
                              tare_socket **adopted);
tare_status tare_socket_open(tare_loop *loop, const tare_address *address, int type,
                             tare_task *owner, tare_socket **opened);
tare_status tare_socket_bind(tare_socket *socket, const tare_address *address);
/* What `errno` means after a failed call for a whole message. */
tare_status tare_socket_receive_failure(tare_socket *socket);
tare_status tare_socket_send_failure(tare_socket *socket);
void tare_socket_drop_buffers(tare_socket *socket);
void tare_socket_destroy(tare_socket *socket);
/* For pollers. */
void tare_socket_ready(tare_socket *socket, bool readable, bool writable, bool hung_up);

/* socket_stream.c */
void tare_socket_stream_init(tare_socket *socket);
void tare_socket_reclaim(tare_task *task);
tare_status tare_socket_connect(tare_loop *loop, const tare_address *peer, tare_task *owner,
                                tare_stream **stream);

/* A socket port's `tare_port`, from the three operations in which they differ. */
#define TARE_SOCKET_OPERATIONS(own_wait, own_interrupt, own_entropy)               \
    {                                                                              \
        .now = tare_socket_now, .wait = (own_wait), .lock = tare_socket_lock,      \
        .unlock = tare_socket_unlock, .interrupt = (own_interrupt),                \
        .wall_clock = tare_socket_wall_clock, .entropy = (own_entropy),            \
        .keep_awake = tare_socket_keep_awake, .listen = tare_socket_listen,        \
        .connect = tare_socket_connect, .open_endpoint = tare_socket_open_endpoint \
    }

/* socket_listener.c */
tare_status tare_socket_listen(tare_loop *loop, const tare_address *address, tare_task *owner,
                               tare_listener **listener);

/* socket_datagram.c */
tare_status tare_socket_open_endpoint(tare_loop *loop, const tare_address *address,
                                      tare_task *owner, tare_endpoint **endpoint);

#endif
#endif
