/* Start-up of the lwIP port, and its side of the loop. */
#include "lwip_port.h"
#ifdef TARE_HAS_LWIP

#include <lwip/timeouts.h>

#define LARGEST_FRAME (PBUF_LINK_ENCAPSULATION_HLEN + PBUF_LINK_HLEN + PBUF_IP_HLEN + 20 + TCP_MSS)
#define PBUFS_PER_FRAME ((LARGEST_FRAME + PBUF_POOL_BUFSIZE - 1) / PBUF_POOL_BUFSIZE)
/* A segment that fills a gap brings those that waited behind it. */
#define PBUFS_PER_DELIVERY (PBUFS_PER_FRAME * (TCP_QUEUE_OOSEQ ? TCP_WND / TCP_MSS : 1))
/* One delivery may begin just under the limit, and a frame must still fit after it. */
#define SPARE_PBUFS (PBUFS_PER_DELIVERY - 1 + PBUFS_PER_FRAME)

_Static_assert(PBUF_POOL_SIZE > SPARE_PBUFS, "the pbuf pool is too small for TCP_WND");
_Static_assert(TARE_ALIGN(sizeof(tare_lwip)) <= 208 + 48 * sizeof(void *),
               "TARE_LWIP_SIZE covers the port");
_Static_assert(TARE_LWIP_SLOT_SIZE <= 56 + 20 * sizeof(void *), "TARE_LWIP_SIZE covers a socket");

static const tare_lwip_config *config_of(tare_loop *loop) {
    return &tare_lwip_of(loop)->config;
}

static tare_time now(tare_loop *loop) {
    return config_of(loop)->now(config_of(loop)->user);
}

/* The timers run last, since a task that they wake must not be slept on. */
static void wait_for_frames(tare_loop *loop, tare_time longest) {
    tare_time timers = TARE_MILLISECONDS(sys_timeouts_sleeptime());
    config_of(loop)->wait(timers < longest ? timers : longest, config_of(loop)->user);
    sys_check_timeouts();
}

static uint32_t lock(tare_loop *loop) {
    const tare_lwip_config *config = config_of(loop);
    return config->lock ? config->lock(config->user) : 0;
}

static void unlock(tare_loop *loop, uint32_t saved) {
    const tare_lwip_config *config = config_of(loop);
    if (config->unlock) {
        config->unlock(saved, config->user);
    }
}

static void interrupt(tare_loop *loop) {
    const tare_lwip_config *config = config_of(loop);
    if (config->interrupt) {
        config->interrupt(config->user);
    }
}

static tare_status wall_clock(tare_loop *loop, int64_t *microseconds) {
    const tare_lwip_config *config = config_of(loop);
    return config->wall_clock ? config->wall_clock(microseconds, config->user) : TARE_ERROR_CLOCK;
}

static tare_status entropy(tare_loop *loop, uint8_t *output, size_t size) {
    return tare_random_fill(config_of(loop)->random, output, size);
}

static void keep_awake(tare_loop *loop, bool awake) {
    const tare_lwip_config *config = config_of(loop);
    if (config->keep_awake) {
        config->keep_awake(awake, config->user);
    }
}

size_t tare_lwip_size(const tare_lwip_config *config) {
    if (config->sockets > UINT16_MAX || config->buffers > INT16_MAX ||
        config->buffer_size > UINT16_MAX) {
        return SIZE_MAX;
    }
    return TARE_LWIP_SIZE(config->sockets, config->buffers, config->buffer_size);
}

#if !LWIP_UDP
#define tare_lwip_open_endpoint NULL
#endif

#define OPERATIONS(connector)                                                         \
    {                                                                                 \
        .now = now, .wait = wait_for_frames, .lock = lock, .unlock = unlock,          \
        .interrupt = interrupt, .wall_clock = wall_clock, .entropy = entropy,         \
        .keep_awake = keep_awake, .listen = tare_lwip_listen, .connect = (connector), \
        .open_endpoint = tare_lwip_open_endpoint                                      \
    }

static tare_status start(const tare_lwip_config *config, tare_memory *memory, tare_loop **loop,
                         const tare_port *operations) {
    size_t size = tare_lwip_size(config);
    size_t buffer_size = TARE_DEFAULT(config->buffer_size, 1460);
    if (!config->now || !config->wait || size == SIZE_MAX || buffer_size < TARE_PORT_PIECE ||
        config->backlog > UINT8_MAX) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_lwip *port = tare_memory_take(memory, size);
    if (!port) {
        return TARE_ERROR_MEMORY;
    }
    uint32_t sockets = (uint32_t)TARE_DEFAULT(config->sockets, 12);
    uint8_t *slots = (uint8_t *)port + TARE_ALIGN(sizeof *port);
    memset(port, 0, sizeof *port);
    port->config = *config;
    port->config.buffer_size = (uint32_t)buffer_size;
    port->input.limit = (uint32_t)TARE_DEFAULT(config->input_pbufs, PBUF_POOL_SIZE - SPARE_PBUFS);
    tare_loop_init(&port->loop, operations, TARE_JOB_SLICE_COST);
    tare_pool_init(&port->slot_pool, slots, TARE_LWIP_SLOT_SIZE, sockets);
    tare_pool_init(&port->buffer_pool, slots + sockets * TARE_LWIP_SLOT_SIZE,
                   TARE_ALIGN(buffer_size), (uint32_t)TARE_DEFAULT(config->buffers, 2));
    tare_list_init(&port->streams);
    tare_list_init(&port->starved);
    tare_task_init(&port->reclaim, &port->loop.scheduler, tare_lwip_reclaim);
    tare_timer_init(&port->reclaim_timer, &port->reclaim);
    *loop = &port->loop;
    tare_status status = tare_quota_init(&port->slots, &port->slot_pool, 0, 0);
    return status == TARE_OK ? tare_quota_init(&port->buffers, &port->buffer_pool, 0, 0) : status;
}

tare_status tare_lwip_start(const tare_lwip_config *config, tare_memory *memory, tare_loop **loop) {
    static const tare_port operations = OPERATIONS(tare_lwip_connect);
    return start(config, memory, loop, &operations);
}

tare_status tare_lwip_start_passive(const tare_lwip_config *config, tare_memory *memory,
                                    tare_loop **loop) {
    static const tare_port operations = OPERATIONS(NULL);
    return start(config, memory, loop, &operations);
}

const tare_usage *tare_lwip_usage(tare_loop *loop) {
    return &tare_lwip_of(loop)->slots.usage;
}

const tare_usage *tare_lwip_buffer_usage(tare_loop *loop) {
    return &tare_lwip_of(loop)->buffers.usage;
}

const tare_usage *tare_lwip_input_usage(tare_loop *loop) {
    return &tare_lwip_of(loop)->input;
}

#endif
