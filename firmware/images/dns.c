/* An authoritative DNS server, on UDP and TCP. */
/* Serves: tcp 53 */
/* Options: -DNETWORK_PASSIVE */
#include "network.h"
#include <tare/dns_server.h>

static const tare_dns_record records[] = {
    {"pump.plant.example", .address = {{10, 0, 2, 15}, .family = TARE_IPV4}},
    {"pump.plant.example", .text = "model=P3"},
};

int main(void) {
    static uint8_t bytes[TARE_LWIP_SIZE(0, 0, 0) + TARE_DNS_SERVER_SIZE(0, 512)];
    static const tare_dns_server_config config = {.zone = {records, 2, .origin = "plant.example"},
                                                  .reply_size = 512};
    tare_memory memory = TARE_MEMORY(bytes);
    tare_loop *loop = network_start(&(tare_lwip_config){0}, &memory);
    tare_dns_server *server;
    require(tare_dns_server_start(loop, &config, &ANY_ADDRESS(53), &memory, &server));
    board_print("ready\n");
    tare_loop_run(loop);
    return 0;
}
