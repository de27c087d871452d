#include "wire.h"

#include "testing.h"
#include <lwip/init.h>
#include <lwip/ip.h>
#include <lwip/memp.h>
#include <lwip/sys.h>
#include <pthread.h>

#define DEPTH 64

wire_state wire;
static struct netif interface;
static size_t at_rest[MEMP_MAX];
static pthread_mutex_t posts = PTHREAD_MUTEX_INITIALIZER;
static struct {
    uint8_t bytes[1500];
    u16_t size;
} packets[DEPTH];
static size_t sent, delivered;

uint32_t network_random(void) {
    return (uint32_t)test_random(&wire.seed);
}

u32_t sys_now(void) {
    return (u32_t)(wire.now / 1000);
}

static tare_time now(void *user) {
    (void)user;
    return wire.now;
}

static err_t transmit(struct pbuf *packet) {
    assert_null(packet->next); /* The boards' drivers rely on this. */
    if (sent - delivered < DEPTH && network_random() % 100 >= wire.loss_percent) {
        packets[sent % DEPTH].size =
            pbuf_copy_partial(packet, packets[sent % DEPTH].bytes, 1500, 0);
        sent++;
    }
    return ERR_OK;
}

static err_t send_ipv4(struct netif *self, struct pbuf *packet, const ip4_addr_t *to) {
    (void)self;
    (void)to;
    return transmit(packet);
}

static err_t send_ipv6(struct netif *self, struct pbuf *packet, const ip6_addr_t *to) {
    (void)self;
    (void)to;
    return transmit(packet);
}

static void wait_for_packet(tare_time longest, void *user) {
    (void)user;
    if (delivered == sent) {
        wire.now += longest;
        return;
    }
    wire.now += 50;
    size_t index = delivered++ % DEPTH;
    struct pbuf *packet = pbuf_alloc(PBUF_LINK, packets[index].size, PBUF_POOL);
    if (!packet) {
        wire.refused++;
        return;
    }
    pbuf_take(packet, packets[index].bytes, packets[index].size);
    ip_input(packet, &interface);
}

static uint32_t lock(void *user) {
    (void)user;
    return (uint32_t)pthread_mutex_lock(&posts) + 42;
}

static void unlock(uint32_t saved, void *user) {
    (void)user;
    assert_int_equal(saved, 42);
    pthread_mutex_unlock(&posts);
}

static err_t start_interface(struct netif *self) {
    self->output = send_ipv4;
    self->output_ip6 = send_ipv6;
    self->mtu = 1500;
    self->flags = NETIF_FLAG_LINK_UP;
    return ERR_OK;
}

static size_t free_blocks(size_t pool) {
    size_t count = 0;
    for (const struct memp *block = *memp_pools[pool]->tab; block; block = block->next) {
        count++;
    }
    return count;
}

static void start_lwip(void) {
    const ip4_addr_t address = {PP_HTONL(LWIP_MAKEU32(127, 0, 0, 1))};
    const ip4_addr_t mask = {PP_HTONL(LWIP_MAKEU32(255, 0, 0, 0))};
    ip6_addr_t address6;
    lwip_init();
    assert_non_null(netif_add(&interface, &address, &mask, NULL, NULL, start_interface, ip_input));
    ip6_addr_set_loopback(&address6);
    netif_ip6_addr_set(&interface, 1, &address6);
    netif_ip6_addr_set_state(&interface, 1, IP6_ADDR_PREFERRED);
    netif_set_up(&interface);
    for (size_t pool = 0; pool < MEMP_MAX; pool++) {
        at_rest[pool] = free_blocks(pool);
    }
}

tare_status wire_start(tare_lwip_config config, tare_memory *memory, tare_loop **loop) {
    if (!interface.output) {
        start_lwip();
    }
    wire.loss_percent = 0;
    wire.refused = 0;
    config.now = now;
    config.wait = wait_for_packet;
    config.lock = lock;
    config.unlock = unlock;
    return tare_lwip_start(&config, memory, loop);
}

static bool is_at_rest(tare_loop *loop) {
    return !tare_lwip_usage(loop)->used && delivered == sent &&
           free_blocks(MEMP_TCP_PCB) == at_rest[MEMP_TCP_PCB] &&
           free_blocks(MEMP_SYS_TIMEOUT) == at_rest[MEMP_SYS_TIMEOUT];
}

void wire_finish(tare_loop *loop) {
    for (tare_time end = wire.now + TARE_SECONDS(20000); wire.now < end && !is_at_rest(loop);) {
        tare_loop_poll(loop, TARE_SECONDS(1));
    }
    assert_int_equal(tare_lwip_usage(loop)->used, 0);
    assert_int_equal(tare_lwip_buffer_usage(loop)->used, 0);
    assert_int_equal(tare_lwip_input_usage(loop)->used, 0);
    for (size_t pool = 0; pool < MEMP_MAX; pool++) {
        if (free_blocks(pool) != at_rest[pool]) {
            fail_msg("lwIP's pool %zu has %zu of %zu", pool, free_blocks(pool), at_rest[pool]);
        }
    }
}
