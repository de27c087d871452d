/* Forwards one port on loopback to another: port_forward FROM TO */
#include <stdio.h>
#include <stdlib.h>
#include <tare/posix.h>
#include <tare/relay.h>

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_RELAY_SIZE(0)];
    if (count != 3) {
        return fputs("Usage: port_forward FROM TO\n", stderr), 2;
    }
    tare_memory memory = TARE_MEMORY(bytes);
    tare_relay_config config = {.host = TARE_TEXT("localhost"),
                                .port = (uint16_t)strtoul(words[2], NULL, 10)};
    uint16_t port = (uint16_t)strtoul(words[1], NULL, 10);
    tare_address address;
    tare_loop *loop;
    tare_relay *relay;
    tare_status status;
    if ((status = tare_address_parse(TARE_TEXT("127.0.0.1"), port, &address)) ||
        (status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_relay_start(loop, &config, &address, &memory, &relay))) {
        return fprintf(stderr, "port_forward: %s\n", tare_status_text(status)), 1;
    }
    tare_loop_run(loop);
    return 0;
}
