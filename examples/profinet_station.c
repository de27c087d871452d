/* A PROFINET DCP device that takes any name and address, and prints them. It needs CAP_NET_RAW.
 * profinet_station INTERFACE */
#include <stdio.h>
#include <tare/posix.h>
#include <tare/posix_ethernet.h>
#include <tare/profinet.h>

/* Firmware would hand the address to its IP stack, and store what is permanent. */
static bool set(const tare_dcp_event *event, void *user) {
    const uint8_t *ip = event->address.address;
    if (event->type == TARE_DCP_NAME) {
        fprintf(user, "name %.*s\n", (int)event->name.size, event->name.data);
    } else if (event->type == TARE_DCP_ADDRESS) {
        fprintf(user, "address %u.%u.%u.%u\n", ip[0], ip[1], ip[2], ip[3]);
    } else {
        fputs(event->type == TARE_DCP_SIGNAL ? "flash\n" : "reset\n", user);
    }
    return fflush(user) == 0;
}

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_DCP_SIZE(0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_dcp_config config = {.model = "Example", .set = set, .user = stdout};
    tare_loop *loop;
    tare_ethernet *link;
    tare_dcp_device *device;
    tare_status status;
    if (count != 2) {
        return fputs("usage: profinet_station INTERFACE\n", stderr), 2;
    }
    if ((status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_posix_ethernet_open(loop, words[1], TARE_PROFINET_ETHERTYPE, &link)) ||
        (status = tare_dcp_start(loop, &config, link, &memory, &device))) {
        return fprintf(stderr, "profinet_station: %s\n", tare_status_text(status)), 1;
    }
    puts("ready");
    fflush(stdout);
    tare_loop_run(loop);
    return 0;
}
