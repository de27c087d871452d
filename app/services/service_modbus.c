/* The points as a Modbus server, on modbus.port and modbus.serial. */
#include "service_points.h"

#include "../modbus_url.h"
#include <stdio.h>
#include <stdlib.h>
#include <tare/modbus_points.h>
#include <tare/number.h>

#define COLUMN "modbus"

typedef struct modbus_state {
    tare_modbus_mapping *mappings;
    tare_modbus_map map;
    tare_modbus_server_config config;
    tare_address address;
    modbus_link link;
    tare_posix_serial device;
    tare_modbus_server *tcp, *rtu;
} modbus_state;

static const setting_rule rules[] = {
    {"modbus.port", KIND_PORT, NULL, 0, 65535, "Modbus TCP server for the points; it has no login"},
    {"modbus.serial", KIND_TEXT, NULL, 0, 0,
     "Modbus RTU server, as in /dev/ttyUSB0?baud=9600&parity=none"},
    {"modbus.unit", KIND_NUMBER, NULL, 1, 247,
     "The server's unit; by default any on TCP and 1 on RTU"},
    {"modbus.connections", KIND_NUMBER, "32", 1, 10000, "Modbus TCP clients at once"},
    {"modbus.serve_bad", KIND_SWITCH, "off", 0, 0,
     "Give a bad point's last value, not exception 11"},
    {0},
};

static int by_place(const void *a, const void *b) {
    const tare_modbus_mapping *first = a;
    const tare_modbus_mapping *second = b;
    int order = (first->place.table - second->place.table) * 65536 + first->place.address -
                second->place.address;
    return order ? order : first->point < second->point ? -1 : 1;
}

/* With no column, bools are coils and numbers holding registers, in the order of the points. */
static int assign_addresses(gateway *all, modbus_state *self) {
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    uint32_t next[2] = {0};
    for (uint32_t point = 0; point < count; point++) {
        bool is_bit = points[point].type == TARE_TYPE_BOOL;
        tare_modbus_place place = {.table = is_bit ? TARE_MODBUS_COILS : TARE_MODBUS_HOLDING,
                                   .type = points[point].type};
        if (place.type == TARE_TYPE_TEXT) {
            continue;
        }
        uint32_t size = tare_modbus_place_size(&place);
        if (next[is_bit] + size > 65536) {
            return complain(
                EXIT_USAGE,
                "the points do not all fit Modbus's addresses; choose some in a column \"modbus\"");
        }
        place.address = (uint16_t)next[is_bit];
        next[is_bit] += size;
        self->mappings[self->map.count++] = (tare_modbus_mapping){.point = point, .place = place};
    }
    return EXIT_DONE;
}

static int read_addresses(gateway *all, modbus_state *self) {
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    for (uint32_t point = 0; point < count; point++) {
        const char *cell = gateway_point_cell(all, point, COLUMN);
        tare_modbus_mapping *mapping = &self->mappings[self->map.count];
        const char *wrong =
            *cell ? modbus_parse_address(tare_text(cell), &points[point], &mapping->place) : NULL;
        if (wrong) {
            return gateway_point_fault(all, point, COLUMN, "%s", wrong);
        }
        mapping->point = point;
        self->map.count += *cell != '\0';
    }
    return EXIT_DONE;
}

static int plan_map(gateway *all, modbus_state *self, bool serves) {
    uint32_t count;
    uint32_t culprit;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    if (!(self->map.mappings = self->mappings = calloc(count + 1, sizeof *self->mappings))) {
        return complain(EXIT_FAILED, "not enough memory for the Modbus addresses");
    }
    int exit_status = gateway_points_have(all, COLUMN) ? read_addresses(all, self)
                      : serves                         ? assign_addresses(all, self)
                                                       : EXIT_DONE;
    if (exit_status != EXIT_DONE) {
        return exit_status;
    }
    qsort(self->mappings, self->map.count, sizeof *self->mappings, by_place);
    for (uint32_t i = 0; i < self->map.count; i++) {
        self->mappings[i].needs_value = gateway_point_source(all, self->mappings[i].point).url.size;
    }
    tare_status status = tare_modbus_map_check(self->mappings, self->map.count, &culprit);
    if (status == TARE_ERROR_EXISTS) {
        const tare_modbus_mapping *before = &self->mappings[culprit - 1];
        return gateway_point_fault(
            all, self->mappings[culprit].point, COLUMN, "overlaps \"%s\", which takes %u to %u",
            points[before->point].name, before->place.address,
            before->place.address + tare_modbus_place_size(&before->place) - 1);
    }
    return status == TARE_OK ? EXIT_DONE
                             : gateway_point_fault(all, self->mappings[culprit].point, COLUMN,
                                                   "is a text, which takes no order");
}

static int plan(gateway *all, void *state) {
    modbus_state *self = state;
    const char *serial = gateway_setting(all, "modbus.serial")->text;
    const char *wrong = serial ? modbus_parse_device(tare_text(serial), &self->link) : NULL;
    if (wrong) {
        return complain(EXIT_USAGE, "modbus.serial: \"%s\" %s", serial, wrong);
    }
    self->address = gateway_address(all, "modbus.port");
    self->map.serves_bad = gateway_setting(all, "modbus.serve_bad")->number;
    self->config = (tare_modbus_server_config){
        .device = {tare_modbus_serve_points, &self->map, {"Tare", "tare", TARE_VERSION}},
        .unit = (uint8_t)gateway_setting(all, "modbus.unit")->number,
        .connections = (uint32_t)gateway_setting(all, "modbus.connections")->number,
        .line = self->link.line};
    int exit_status = plan_map(all, self, serial || self->address.family);
    if (self->address.family) {
        gateway_budget(all, "modbus", tare_modbus_server_size(&self->config), "%u connections",
                       self->config.connections);
        gateway_budget_sockets(all, self->config.connections + 1);
    }
    if (serial) {
        gateway_budget(all, "modbus_rtu", TARE_MODBUS_SERVER_SIZE(1), "a server on a serial line");
        gateway_budget_sockets(all, 1);
    }
    return exit_status;
}

static int start(gateway *all, void *state) {
    modbus_state *self = state;
    tare_loop *loop = gateway_loop(all);
    tare_status status;
    self->map.points = gateway_points(all);
    if (self->address.family &&
        (status = tare_modbus_server_start_tcp(loop, &self->config, &self->address,
                                               gateway_memory(all), &self->tcp))) {
        return gateway_listened("modbus.port", &self->address, status);
    }
    if (*self->link.name &&
        ((status =
              tare_posix_serial_open(&self->device, loop, self->link.name, &self->link.serial)) ||
         (status = tare_modbus_server_start_rtu(loop, &self->config, &self->device.line,
                                                gateway_memory(all), &self->rtu)))) {
        return complain(EXIT_FAILED, "cannot serve on %s: %s", self->link.name,
                        serial_fault(status));
    }
    return EXIT_DONE;
}

static void describe(gateway *all, void *state, bool checking) {
    const modbus_state *self = state;
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    if (self->address.family) {
        gateway_print_url("modbus", &self->address);
    }
    if (*self->link.name) {
        printf("modbus+rtu://%s/%u/\n", self->link.name, self->config.unit ? self->config.unit : 1);
    }
    for (uint32_t i = 0;
         checking && (self->address.family || *self->link.name) && i < self->map.count; i++) {
        const tare_modbus_place *place = &self->mappings[i].place;
        printf("  %s:%u  %s  %s\n", modbus_table_name(place->table), place->address,
               tare_type_name(place->type ? place->type : TARE_TYPE_BOOL),
               points[self->mappings[i].point].name);
    }
}

static void measure(void *state, usage_report *report, void *user) {
    const modbus_state *self = state;
    if (self->tcp) {
        report("connections", &tare_modbus_server_count(self->tcp)->connections, user);
    }
}

static void end(gateway *all, void *state) {
    modbus_state *self = state;
    (void)all;
    if (self->tcp) {
        tare_modbus_server_stop(self->tcp);
    }
    if (self->rtu) {
        tare_modbus_server_stop(self->rtu);
    }
    if (self->device.loop) {
        tare_serial_close(&self->device.line);
    }
    free(self->mappings);
}

extern const service modbus_service;
const service modbus_service = {.name = "modbus",
                                .order = ORDER_PROTOCOL,
                                .rules = rules,
                                .state_size = sizeof(modbus_state),
                                .plan = plan,
                                .start = start,
                                .describe = describe,
                                .measure = measure,
                                .end = end};
