/* Memory, clocks and the lock of the socket ports. */
#include "socket_port.h"
#ifdef TARE_HAS_SOCKETS

#include "../../core/compiler.h"
#include <limits.h>
#include <time.h>

/* A clock that says less than this, the start of 2020, was never set. */
#define EARLIEST_PLAUSIBLE_SECOND 1577836800

#ifdef TARE_SOCKETS_OF_LWIP
#define MUTEX_START(mutex) (sys_mutex_new(mutex) == ERR_OK)
#define MUTEX_LOCK sys_mutex_lock
#define MUTEX_UNLOCK sys_mutex_unlock
#define MUTEX_END sys_mutex_free
#else
#define MUTEX_START(mutex) (pthread_mutex_init(mutex, NULL) == 0)
#define MUTEX_LOCK pthread_mutex_lock
#define MUTEX_UNLOCK pthread_mutex_unlock
#define MUTEX_END pthread_mutex_destroy
#endif

_Static_assert(TARE_ALIGN(sizeof(tare_socket_port)) + TARE_ALIGN(sizeof(struct pollfd)) <=
                   256 + 64 * sizeof(void *),
               "TARE_SOCKETS_SIZE covers the port");
_Static_assert(TARE_ALIGN(sizeof(tare_socket)) + sizeof(struct pollfd) <= 104 + 22 * sizeof(void *),
               "TARE_SOCKETS_SIZE covers a socket");

static tare_sockets_config with_defaults(const tare_sockets_config *config) {
    tare_sockets_config full = config ? *config : (tare_sockets_config){0};
    full.sockets = (uint32_t)TARE_DEFAULT(full.sockets, 64);
    full.buffers = (uint32_t)TARE_DEFAULT(full.buffers, 16);
    full.buffer_size = (uint32_t)TARE_DEFAULT(full.buffer_size, 4096);
    return full;
}

size_t tare_sockets_size(const tare_sockets_config *config) {
    tare_sockets_config full = with_defaults(config);
    if (tare_too_large(full.sockets, 512) || tare_too_large(full.buffers, full.buffer_size)) {
        return SIZE_MAX;
    }
    return TARE_SOCKETS_SIZE(full.sockets, full.buffers, full.buffer_size);
}

tare_status tare_socket_port_start(const tare_sockets_config *config, tare_memory *memory,
                                   const tare_port *operations, tare_socket_port **started) {
    tare_sockets_config full = with_defaults(config);
    if (full.buffers < 2 || full.buffer_size < TARE_PORT_PIECE) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_socket_port *port = tare_memory_take(memory, tare_sockets_size(&full));
    if (!port) {
        return TARE_ERROR_MEMORY;
    }
    size_t slot_size = TARE_ALIGN(sizeof(tare_socket));
    size_t buffer_size = TARE_ALIGN(full.buffer_size);
    uint8_t *slots = (uint8_t *)port + TARE_ALIGN(sizeof *port);
    uint8_t *scratch = slots + full.sockets * slot_size;
    uint8_t *buffers = scratch + buffer_size;
    *port = (tare_socket_port){.config = full, .scratch = scratch, .poller = -1, .waker = -1};
    port->polled = (void *)(buffers + full.buffers * buffer_size);
    tare_loop_init(&port->loop, operations, 4 * buffer_size);
    tare_pool_init(&port->slot_pool, slots, slot_size, full.sockets);
    tare_pool_init(&port->buffer_pool, buffers, buffer_size, full.buffers);
    tare_list_init(&port->open);
    tare_list_init(&port->stalled);
    tare_list_init(&port->closing);
    tare_list_init(&port->starved);
    tare_task_init(&port->reclaim, &port->loop.scheduler, tare_socket_reclaim);
    tare_timer_init(&port->reclaim_timer, &port->reclaim);
    *started = port;
    bool ready =
        tare_quota_init(&port->slots, &port->slot_pool, 0, 0) == TARE_OK &&
        tare_quota_init(&port->input, &port->buffer_pool, full.buffers / 2, 0) == TARE_OK &&
        tare_quota_init(&port->output, &port->buffer_pool, 0, 0) == TARE_OK &&
        MUTEX_START(&port->posts);
    return ready ? TARE_OK : TARE_ERROR_EXHAUSTED;
}

void tare_sockets_stop(tare_loop *loop) {
    tare_socket_port *port = tare_socket_port_of(loop);
    tare_list_init(&port->starved);
    for (tare_link *link = port->open.next; link != &port->open; link = link->next) {
        close(TARE_CONTAINER(link, tare_socket, open)->descriptor);
    }
    if (port->poller >= 0) {
        close(port->poller);
    }
    if (port->waker >= 0) {
        close(port->waker);
    }
    MUTEX_END(&port->posts);
}

const tare_usage *tare_sockets_usage(tare_loop *loop) {
    return &tare_socket_port_of(loop)->slot_pool.usage;
}

const tare_usage *tare_sockets_buffer_usage(tare_loop *loop) {
    return &tare_socket_port_of(loop)->buffer_pool.usage;
}

#ifdef TARE_SOCKETS_OF_LWIP
/* An RTOS need not have POSIX clocks. lwIP's own counts milliseconds in 32 bits. */
tare_time tare_socket_now(tare_loop *loop) {
    tare_socket_port *port = tare_socket_port_of(loop);
    port->milliseconds += (uint32_t)(sys_now() - (uint32_t)port->milliseconds);
    return TARE_MILLISECONDS(port->milliseconds);
}

tare_status tare_socket_wall_clock(tare_loop *loop, int64_t *microseconds) {
    (void)loop;
    time_t now = time(NULL);
    *microseconds = (int64_t)now * 1000000;
    return now < EARLIEST_PLAUSIBLE_SECOND ? TARE_ERROR_CLOCK : TARE_OK;
}
#else
tare_time tare_socket_now(tare_loop *loop) {
    (void)loop;
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return TARE_SECONDS(now.tv_sec) + (uint32_t)now.tv_nsec / 1000;
}

tare_status tare_socket_wall_clock(tare_loop *loop, int64_t *microseconds) {
    (void)loop;
    struct timespec now;
    if (clock_gettime(CLOCK_REALTIME, &now) != 0 || now.tv_sec < EARLIEST_PLAUSIBLE_SECOND) {
        return TARE_ERROR_CLOCK;
    }
    *microseconds = (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
    return TARE_OK;
}
#endif

uint32_t tare_socket_lock(tare_loop *loop) {
    MUTEX_LOCK(&tare_socket_port_of(loop)->posts);
    return 0;
}

void tare_socket_unlock(tare_loop *loop, uint32_t saved) {
    (void)saved;
    MUTEX_UNLOCK(&tare_socket_port_of(loop)->posts);
}

void tare_socket_keep_awake(tare_loop *loop, bool awake) {
    const tare_sockets_config *config = &tare_socket_port_of(loop)->config;
    if (config->keep_awake) {
        config->keep_awake(awake, config->user);
    }
}

/* Rounds up, since waking early would spin. */
int tare_socket_timeout(tare_time longest) {
    if (longest == TARE_NEVER) {
        return -1;
    }
    return longest / 1000 >= INT_MAX ? INT_MAX : (int)((longest + 999) / 1000);
}

#endif
