#include "testing.h"

#include "contract.h"
#include <tare/modbus_server.h>

static tare_modbus_server *server;
static uint16_t holding[125];
static tare_modbus_arrays arrays = {.holding = holding, .holding_count = 125, .writable = true};
static int deferred;

/* Every write takes a second call. */
static int handle(tare_modbus_event *event, void *user) {
    deferred -= event->repeated;
    if (event->type == TARE_MODBUS_WRITE && !event->repeated) {
        deferred++;
        tare_task_wake(event->task);
        return TARE_MODBUS_LATER;
    }
    return event->type == TARE_MODBUS_GIVE_UP ? 0 : tare_modbus_serve_arrays(event, user);
}

static tare_layer *start(world *place, bool scarce) {
    tare_modbus_server_config config = {
        .device = {handle, .user = &arrays}, .unit = 1, .connections = scarce ? 1 : 0};
    tare_address address = tare_sim_address(0, CONTRACT_PORT);
    assert_ok(
        tare_modbus_server_start_tcp(place->loop, &config, &address, &place->memory, &server));
    return NULL;
}

static bool at_rest(void) {
    return tare_modbus_server_count(server)->connections.used == 0 && deferred == 0;
}

static void stop(void) {
    tare_modbus_server_stop(server);
}

int main(void) {
    char reply[1024];
    snprintf(reply, sizeof reply,
             "000100000006011000000002"
             "0002000000fdff03fa12345678%0492d"
             "00030000000301830200040000000302830a"
             "0005000000050117025678",
             0);
    const contract subject = {.start = start,
                              .at_rest = at_rest,
                              .stop = stop,
                              .request = test_hex("00010000000b0110000000020412345678"
                                                  "000200000006ff030000007d"
                                                  "0003000000060103007d0001"
                                                  "000400000006020300000001"
                                                  "00050000000d01170001000100000001021234"
                                                  "000600010006"),
                              .reply = test_hex(reply)};
    return contract_run(&subject);
}
