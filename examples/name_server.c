/* Names on loopback: name_server [PORT], then dig -p 5300 @127.0.0.1 pump.plant.example TXT
 * The device also answers to pump.local by multicast. */
#include <stdio.h>
#include <stdlib.h>
#include <tare/dns_server.h>
#include <tare/mdns.h>
#include <tare/posix.h>
#include <tare/sockets_group.h>

static const tare_dns_record records[] = {
    {"pump.plant.example", .address = {{192, 0, 2, 7}, .family = TARE_IPV4}},
    {"pump.plant.example", .text = "model=P3"},
};

int main(int count, char **words) {
    static uint8_t
        bytes[TARE_SOCKETS_SIZE(8, 4, 512) + TARE_DNS_SERVER_SIZE(0, 0) + TARE_MDNS_SIZE];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_sockets_config sockets = {.sockets = 8, .buffers = 4, .buffer_size = 512};
    uint16_t port = count > 1 ? (uint16_t)strtoul(words[1], NULL, 10) : 5300;
    tare_address address = {{127, 0, 0, 1}, .port = port, .family = TARE_IPV4};
    tare_address group = TARE_MDNS_GROUP;
    tare_dns_server_config config = {.zone = {records, 2, .origin = "plant.example"}};
    tare_mdns_service service = {"_domain._udp", port, NULL};
    tare_mdns_config device = {"pump", address, .services = &service, .service_count = 1};
    tare_loop *loop;
    tare_dns_server *server;
    tare_endpoint *endpoint;
    tare_mdns *responder;
    tare_status status;
    if ((status = tare_posix_start(&sockets, &memory, &loop)) ||
        (status = tare_dns_server_start(loop, &config, &address, &memory, &server)) ||
        (status = tare_sockets_open_group(loop, &group, &address, &endpoint)) ||
        (status = tare_mdns_start(loop, &device, endpoint, &memory, &responder))) {
        return fprintf(stderr, "name_server: %s\n", tare_status_text(status)), 1;
    }
    tare_loop_run(loop);
    return 0;
}
