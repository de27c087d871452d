/* Polls a Modbus TCP device and offers its values over OPC UA, on loopback and without security
 * (opcua_machine.c adds that). With `writable`, clients' writes go to the device.
 *
 *   modbus_bridge modbus://127.0.0.1:1502 opc.tcp://127.0.0.1:4840 [writable]
 *   uaread -u opc.tcp://127.0.0.1:4840 -n 'ns=1;s=temperature'
 */
#include <stdio.h>
#include <string.h>
#include <tare/modbus_points.h>
#include <tare/opcua.h>
#include <tare/posix.h>
#include <tare/url.h>

enum { FLOW, TEMPERATURE, SETPOINT, PUMP, POINTS };

/* What OPC UA's clients see. */
static const tare_point_definition definitions[POINTS] = {
    [FLOW] = {"flow", TARE_TYPE_F32, .unit = "l/min"},
    [TEMPERATURE] = {"temperature", TARE_TYPE_F32, .unit = "°C"},
    [SETPOINT] = {"setpoint", TARE_TYPE_F32, .writable = true, .unit = "°C", .maximum = 120},
    [PUMP] = {"pump", TARE_TYPE_BOOL, .writable = true},
};

/* Where unit 1 keeps them. It counts in tenths of a degree. */
static const tare_modbus_source sources[POINTS] = {
    {FLOW, 1, {TARE_MODBUS_INPUT, 0, .type = TARE_TYPE_F32}, .period_ms = 200},
    {TEMPERATURE, 1, {TARE_MODBUS_INPUT, 4, TARE_TYPE_I16, .scale = 0.1}, .period_ms = 200},
    {SETPOINT, 1, {TARE_MODBUS_HOLDING, 10, TARE_TYPE_I16, .scale = 0.1}, .period_ms = 1000},
    {PUMP, 1, {TARE_MODBUS_COILS, .address = 0}, .period_ms = 1000},
};

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_POINTS_SIZE(POINTS, 0, 0) +
                         TARE_MODBUS_CLIENT_SIZE + TARE_MODBUS_POLLER_SIZE(POINTS) +
                         TARE_OPCUA_SIZE(0, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_url device, own;
    tare_address address;
    bool writable = count == 4 && strcmp(words[3], "writable") == 0;
    if (count != 3 + writable || tare_url_parse(tare_text(words[1]), &device) ||
        tare_url_parse(tare_text(words[2]), &own) ||
        tare_address_parse(own.host, own.port ? own.port : 4840, &address)) {
        return fputs("usage: modbus_bridge DEVICE_URL OWN_URL [writable]\n", stderr), 2;
    }

    tare_points_config table = {.definitions = definitions, .count = POINTS};
    tare_modbus_client_config link = {.host = device.host, .port = device.port};
    tare_modbus_poller_config polling = {.sources = sources, .count = POINTS};
    tare_opcua_config offer = {.allow_none = true,
                               .anonymous = writable ? TARE_OPCUA_ANONYMOUS_WRITES
                                                     : TARE_OPCUA_ANONYMOUS_READS};
    tare_loop *loop;
    tare_modbus_poller *poller;
    tare_opcua_server *server;
    tare_status status;
    if ((status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_points_start(loop, &table, &memory, &polling.points)) ||
        (status = tare_modbus_client_start_tcp(loop, &link, &memory, &polling.client)) ||
        (status = tare_modbus_poller_start(loop, &polling, &memory, &poller))) {
        return fprintf(stderr, "Modbus: %s\n", tare_status_text(status)), 1;
    }
    offer.points = polling.points;
    if ((status = tare_opcua_start(loop, &offer, &address, &memory, &server))) {
        return fprintf(stderr, "OPC UA: %s\n", tare_status_text(status)), 1;
    }
    tare_loop_run(loop);
}
