/* Modbus: `modbus.device` is polled into the two field points, and `modbus.port` serves them and
 * the tank. */
#include "board_gateway.h"

#include <tare/reader.h>

#define HOLDING(number, kind) \
    { .table = TARE_MODBUS_HOLDING, .address = (number), .type = (kind) }

static void start_poller(board_gateway *self) {
    static const tare_modbus_source sources[FIELD_POINTS] = {
        {TANK_POINTS, 1, HOLDING(0, TARE_TYPE_U16), 250, false},
        {TANK_POINTS + 1, 1, HOLDING(1, TARE_TYPE_U16), 250, false}};
    static uint8_t text[24];
    tare_slice rest = gateway_setting(self, "modbus.device", tare_span_of(text, sizeof text));
    tare_modbus_client_config link = {.host = tare_slice_split(&rest, ':')};
    tare_reader port = tare_reader_of(rest.size ? rest : TARE_TEXT("502"));
    link.port = (uint16_t)tare_read_decimal(&port, UINT16_MAX);
    tare_modbus_poller_config config = {
        .points = self->points, .sources = sources, .count = FIELD_POINTS};
    tare_modbus_poller *poller;
    if (link.host.size &&
        (tare_reader_finish(&port) ||
         tare_modbus_client_start_tcp(self->loop, &link, &self->memory, &config.client) ||
         tare_modbus_poller_start(self->loop, &config, &self->memory, &poller))) {
        gateway_refuse_setting("modbus.device");
    }
}

static void start_server(board_gateway *self) {
    static const tare_modbus_mapping mappings[] = {
        {TANK_LEVEL, HOLDING(0, TARE_TYPE_F32), false},
        {TANK_SETPOINT, HOLDING(2, TARE_TYPE_F32), false},
        {TANK_POINTS, HOLDING(4, TARE_TYPE_U16), true}};
    static tare_modbus_map map = {.mappings = mappings,
                                  .count = sizeof mappings / sizeof *mappings};
    uint8_t text[5];
    tare_reader port =
        tare_reader_of(gateway_setting(self, "modbus.port", tare_span_of(text, sizeof text)));
    if (port.rest.size == 0) {
        return;
    }
    tare_address address = ANY_ADDRESS((uint16_t)tare_read_decimal(&port, UINT16_MAX));
    tare_modbus_server_config config = {
        .device = {tare_modbus_serve_points, &map, {"Tare", "gateway", "1"}}, .connections = 1};
    map.points = self->points;
    if (tare_reader_finish(&port) || address.port == 443 || address.port == 22 ||
        tare_modbus_server_start_tcp(self->loop, &config, &address, &self->memory, &self->modbus)) {
        gateway_refuse_setting("modbus.port");
    }
}

void gateway_start_field(board_gateway *self) {
    size_t used = self->memory.used;
    start_poller(self);
    start_server(self);
    gateway_note(self, "modbus", used);
}
