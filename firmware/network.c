/* Joins a board's devices to lwIP, and lwIP to Tare. */
#include "network.h"

#include "devices.h"
#include <lwip/etharp.h>
#include <lwip/init.h>
#include <lwip/sys.h>
#include <netif/ethernet.h>

_Static_assert(PBUF_POOL_BUFSIZE >= BOARD_FRAME_SIZE, "a frame fits in one pbuf");

static struct netif interface;

/* A number, because the text of every status would take more flash than the driver. */
void require(tare_status status) {
    if (status != TARE_OK) {
        board_print("status ");
        board_print_number((uint32_t)status);
        board_print(" of tare/status.h\n");
        board_fail("the image could not start");
    }
}

static tare_status fill(tare_random *random, uint8_t *output, size_t size) {
    (void)random;
    return board_entropy(output, size) ? TARE_OK : TARE_ERROR_ENTROPY;
}

uint32_t network_random(void) {
    uint32_t value;
    if (!board_entropy((uint8_t *)&value, sizeof value)) {
        board_fail("the board has no entropy");
    }
    return value;
}

static tare_time now(void *user) {
    (void)user;
    return board_microseconds();
}

/* Counted up, since dividing 64 bits would link a routine of 700 bytes. */
u32_t sys_now(void) {
    static uint32_t milliseconds;
    milliseconds += ((uint32_t)board_microseconds() - milliseconds * 1000) / 1000;
    return milliseconds;
}

static tare_status wall_clock(int64_t *microseconds, void *user) {
    uint32_t seconds;
    (void)user;
    if (!board_unix_seconds(&seconds)) {
        return TARE_ERROR_CLOCK;
    }
    *microseconds = (int64_t)seconds * 1000000;
    return TARE_OK;
}

static void wait(tare_time longest, void *user) {
    (void)user;
    if (longest && !board_ethernet_waiting()) {
        board_sleep(longest < UINT32_MAX ? (uint32_t)longest : UINT32_MAX);
    }
    if (!board_ethernet_waiting()) {
        return;
    }
    struct pbuf *frame = pbuf_alloc(PBUF_RAW, BOARD_FRAME_SIZE, PBUF_POOL);
    size_t size = board_ethernet_receive(frame ? frame->payload : NULL);
    if (frame) {
        /* ethernet_input frees it, also when it is empty. */
        pbuf_realloc(frame, (u16_t)size);
        interface.input(frame, &interface);
    }
}

static err_t send_frame(struct netif *self, struct pbuf *frame) {
    (void)self;
    if (frame->next) {
        return ERR_IF;
    }
    board_ethernet_send(frame->payload, frame->len);
    return ERR_OK;
}

static err_t start_interface(struct netif *self) {
    self->output = etharp_output;
    self->linkoutput = send_frame;
    self->mtu = 1500;
    self->hwaddr_len = ETH_HWADDR_LEN;
    self->flags = NETIF_FLAG_BROADCAST | NETIF_FLAG_ETHARP | NETIF_FLAG_LINK_UP;
    return board_ethernet_init(self->hwaddr) ? ERR_OK : ERR_IF;
}

tare_loop *network_start(tare_lwip_config *config, tare_memory *memory) {
    static const ip4_addr_t address = {PP_HTONL(LWIP_MAKEU32(10, 0, 2, 15))};
    static const ip4_addr_t mask = {PP_HTONL(LWIP_MAKEU32(255, 255, 255, 0))};
    static const ip4_addr_t gateway = {PP_HTONL(LWIP_MAKEU32(10, 0, 2, 2))};
    static tare_random entropy = {.fill = fill};
    board_clock_init();
    lwip_init();
    if (!netif_add(&interface, &address, &mask, &gateway, NULL, start_interface, ethernet_input)) {
        board_fail("the board has no Ethernet controller");
    }
    netif_set_default(&interface);
    netif_set_up(&interface);
    config->now = now;
    config->wait = wait;
    config->wall_clock = wall_clock;
    config->random = &entropy;
    tare_loop *loop = NULL;
#ifdef NETWORK_PASSIVE
    require(tare_lwip_start_passive(config, memory, &loop));
#else
    require(tare_lwip_start(config, memory, &loop));
#endif
    return loop;
}
