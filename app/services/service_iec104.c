/* The points as a controlled station of IEC 60870-5-104, on iec104.port. */
#include "service_points.h"

#include "../url_options.h"
#include <stdio.h>
#include <stdlib.h>
#include <tare/iec104.h>

#define COLUMN "iec104"
#define LAST_ADDRESS 16777215

typedef struct iec104_state {
    tare_address address;
    tare_iec104_config config;
    tare_iec104_mapping *mappings;
    tare_iec104_station *station;
} iec104_state;

static const setting_rule rules[] = {
    {"iec104.port", KIND_PORT, NULL, 0, 65535, "IEC 104 station for the points; it has no login"},
    {"iec104.allow", KIND_TEXT, NULL, 0, 0, "The masters' addresses and networks; else loopback"},
    {"iec104.address", KIND_NUMBER, "1", 1, 65534, "The common address"},
    {"iec104.select", KIND_SWITCH, "off", 0, 0, "Refuse a command that has not been selected"},
    {"iec104.k", KIND_NUMBER, "12", 1, 32, "Frames that are sent unconfirmed"},
    {"iec104.w", KIND_NUMBER, "8", 1, 255, "Frames that are confirmed together"},
    {"iec104.t1", KIND_NUMBER, "15", 1, 255, "Seconds to wait for a confirmation"},
    {"iec104.t2", KIND_NUMBER, "10", 1, 255, "Seconds within which to confirm"},
    {"iec104.t3", KIND_NUMBER, "20", 1, 172800, "Seconds of silence before a test frame"},
    {0},
};

static void take_option(url_option *given, void *user) {
    static const char *const forms[] = {"single", "double", "scaled", "float", "counter"};
    tare_iec104_mapping *mapping = user;
    if (url_option_is(given, "command")) {
        mapping->command_address = url_option_number(given, 1, LAST_ADDRESS);
    } else {
        mapping->form =
            (uint8_t)(TARE_IEC104_SINGLE +
                      url_option_word(given, forms, 5, "single, double, scaled, float or counter"));
    }
}

static const char *read_cell(const char *cell, const tare_point_definition *point,
                             tare_iec104_mapping *mapping) {
    tare_slice query = tare_text(cell);
    url_option address = {.value = tare_slice_trim(tare_slice_split(&query, '?'))};
    mapping->address = url_option_number(&address, 1, LAST_ADDRESS);
    return address.wanted ? "is not an object address from 1 to 16777215"
           : point->type == TARE_TYPE_TEXT
               ? "is for a number, and the point is a text"
               : url_options_read(query, "as,command", take_option, mapping);
}

/* Marks the address in a bit set, and returns whether it was marked before. */
static bool is_taken(uint8_t *taken, uint32_t address) {
    bool was = taken[address / 8] >> address % 8 & 1;
    taken[address / 8] |= (uint8_t)(1U << address % 8);
    return was;
}

/* With no column, a point's address is its place in the file. */
static int read_mappings(gateway *all, iec104_state *self, uint8_t *taken) {
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    bool chosen = gateway_points_have(all, COLUMN);
    for (uint32_t point = 0; point < count; point++) {
        const char *cell = gateway_point_cell(all, point, COLUMN);
        if (chosen ? !*cell : points[point].type == TARE_TYPE_TEXT) {
            continue;
        }
        tare_iec104_mapping *mapping = &self->mappings[self->config.count++];
        *mapping = (tare_iec104_mapping){.point = point, .address = point + 1};
        const char *fault = chosen ? read_cell(cell, &points[point], mapping) : NULL;
        uint32_t other = mapping->command_address;
        if (fault || is_taken(taken, mapping->address) ||
            (other && other != mapping->address && is_taken(taken, other))) {
            return gateway_point_fault(all, point, COLUMN, "%s",
                                       fault ? fault : "has an address that an earlier point has");
        }
    }
    return EXIT_DONE;
}

static uint32_t number_of(gateway *all, const char *name) {
    return (uint32_t)gateway_setting(all, name)->number;
}

static int plan(gateway *all, void *state) {
    iec104_state *self = state;
    uint32_t count;
    self->address = gateway_address(all, "iec104.port");
    if (!self->address.family) {
        return EXIT_DONE;
    }
    if (number_of(all, "iec104.t2") >= number_of(all, "iec104.t1")) {
        return gateway_refuse(all, "iec104.t1", "must be longer than iec104.t2");
    }
    gateway_point_definitions(all, &count);
    self->mappings = calloc(count + 1, sizeof *self->mappings);
    self->config =
        (tare_iec104_config){.mappings = self->mappings,
                             .allowed = gateway_setting(all, "iec104.allow")->text,
                             .common_address = (uint16_t)number_of(all, "iec104.address"),
                             .k = (uint8_t)number_of(all, "iec104.k"),
                             .w = (uint8_t)number_of(all, "iec104.w"),
                             .t1_ms = 1000 * number_of(all, "iec104.t1"),
                             .t2_ms = 1000 * number_of(all, "iec104.t2"),
                             .t3_ms = 1000 * number_of(all, "iec104.t3"),
                             .needs_select = number_of(all, "iec104.select")};
    gateway_budget(all, "iec104", tare_iec104_size(&self->config), "a controlled station");
    gateway_budget_sockets(all, 3);
    uint8_t *taken = calloc(LAST_ADDRESS / 8 + 1, 1);
    int exit_status = taken && self->mappings
                          ? read_mappings(all, self, taken)
                          : complain(EXIT_FAILED, "not enough memory for the IEC 104 addresses");
    free(taken);
    return exit_status ? exit_status : gateway_check_allow_list(all, "iec104.allow");
}

static int start(gateway *all, void *state) {
    iec104_state *self = state;
    if (!self->address.family) {
        return EXIT_DONE;
    }
    self->config.points = gateway_points(all);
    tare_status status = tare_iec104_start(gateway_loop(all), &self->config, &self->address,
                                           gateway_memory(all), &self->station);
    return gateway_listened("iec104.port", &self->address, status);
}

static void describe(gateway *all, void *state, bool checking) {
    const iec104_state *self = state;
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    if (self->address.family) {
        gateway_print_url("iec104", &self->address);
    }
    for (uint32_t i = 0; checking && i < self->config.count; i++) {
        const tare_iec104_mapping *each = &self->mappings[i];
        printf("  %u  ", each->address);
        if (each->command_address) {
            printf("command %u  ", each->command_address);
        }
        puts(points[each->point].name);
    }
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    const iec104_state *self = state;
    if (self->station) {
        const tare_iec104_counters *seen = tare_iec104_count(self->station);
        counters[0] = (service_counter){"tare_iec104_denied_total", seen->denied};
        counters[1] = (service_counter){"tare_iec104_dropped_total", seen->dropped};
        counters[2] = (service_counter){"tare_iec104_rejected_total", seen->rejected};
        counters[3] = (service_counter){"tare_iec104_overflows_total", seen->overflows};
    }
}

static void end(gateway *all, void *state) {
    iec104_state *self = state;
    (void)all;
    if (self->station) {
        tare_iec104_stop(self->station);
    }
    free(self->mappings);
}

extern const service iec104_service;
const service iec104_service = {.name = "iec104",
                                .order = ORDER_PROTOCOL,
                                .rules = rules,
                                .state_size = sizeof(iec104_state),
                                .plan = plan,
                                .start = start,
                                .describe = describe,
                                .count = count,
                                .end = end};
