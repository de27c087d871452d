/* A Modbus TCP device on loopback: modbus_device [PORT], then mbpoll -1 -p 1502 -t 3 127.0.0.1 */
#include <stdio.h>
#include <stdlib.h>
#include <tare/modbus_server.h>
#include <tare/posix.h>

static uint16_t settings[8];
static const uint16_t readings[2] = {215, 1013};

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(8, 4, 512) + TARE_MODBUS_SERVER_SIZE(0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_sockets_config sockets = {.sockets = 8, .buffers = 4, .buffer_size = 512};
    tare_modbus_arrays arrays = {.holding = settings,
                                 .holding_count = 8,
                                 .input = readings,
                                 .input_count = 2,
                                 .writable = true};
    tare_modbus_server_config config = {
        .device = {tare_modbus_serve_arrays, &arrays, {"Tare", "example", "1.0"}}};
    uint16_t port = count > 1 ? (uint16_t)strtoul(words[1], NULL, 10) : 1502;
    tare_address address;
    tare_loop *loop;
    tare_modbus_server *server;
    tare_status status;
    if ((status = tare_address_parse(TARE_TEXT("127.0.0.1"), port, &address)) ||
        (status = tare_posix_start(&sockets, &memory, &loop)) ||
        (status = tare_modbus_server_start_tcp(loop, &config, &address, &memory, &server))) {
        return fprintf(stderr, "modbus_device: %s\n", tare_status_text(status)), 1;
    }
    tare_loop_run(loop);
    return 0;
}
