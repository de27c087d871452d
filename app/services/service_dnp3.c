/* The points as a DNP3 outstation, on dnp3.port. */
#include "service_points.h"

#include "../url_options.h"
#include <stdio.h>
#include <stdlib.h>
#include <tare/dnp3.h>
#include <tare/reader.h>

#define COLUMN "dnp3"
#define KINDS 5

typedef struct dnp3_state {
    tare_address address;
    tare_dnp3_config config;
    tare_dnp3_mapping *mappings;
    tare_dnp3_outstation *outstation;
} dnp3_state;

static const char *const kinds[KINDS] = {"binary", "binary_output", "counter", "analog",
                                         "analog_output"};

static const setting_rule rules[] = {
    {"dnp3.port", KIND_PORT, NULL, 0, 65535, "DNP3 outstation for the points; it has no login"},
    {"dnp3.allow", KIND_TEXT, NULL, 0, 0, "The masters' addresses and networks; else loopback"},
    {"dnp3.address", KIND_NUMBER, "10", 0, 65519, "The outstation's link address"},
    {"dnp3.master", KIND_NUMBER, "1", 0, 65519, "The master's link address"},
    {"dnp3.events", KIND_NUMBER, "1000", 1, 65535, "The events that are kept until confirmed"},
    {"dnp3.unsolicited", KIND_SWITCH, "off", 0, 0, "Let the master ask for events as they happen"},
    {0},
};

static void take_option(url_option *given, void *user) {
    tare_dnp3_mapping *mapping = user;
    if (url_option_is(given, "class")) {
        mapping->event_class = (uint8_t)url_option_number(given, 0, 3);
    } else {
        mapping->deadband = url_option_amount(given);
    }
}

static uint8_t usual_class(uint8_t kind) {
    return kind <= TARE_DNP3_BINARY_OUTPUT ? 1 : kind == TARE_DNP3_COUNTER ? 3 : 2;
}

static const char *read_cell(const char *cell, const tare_point_definition *point,
                             tare_dnp3_mapping *mapping) {
    tare_slice query = tare_text(cell);
    tare_reader index = tare_reader_of(tare_slice_split(&query, '?'));
    url_option kind = {.value = tare_slice_trim(tare_slice_split(&index.rest, ':'))};
    index.rest = tare_slice_trim(index.rest);
    mapping->kind = url_option_word(&kind, kinds, KINDS, "");
    mapping->index = (uint16_t)tare_read_decimal(&index, UINT16_MAX);
    mapping->event_class = usual_class(mapping->kind);
    if (kind.wanted || tare_reader_finish(&index) != TARE_OK) {
        return "is not binary, binary_output, counter, analog or analog_output with an index, "
               "as in analog:0";
    }
    return point->type == TARE_TYPE_TEXT
               ? "is for a number, and the point is a text"
               : url_options_read(query, "class,deadband", take_option, mapping);
}

static int by_place(const void *a, const void *b) {
    const tare_dnp3_mapping *first = a;
    const tare_dnp3_mapping *second = b;
    int order = (first->kind - second->kind) * 65536 + first->index - second->index;
    return order ? order : first->point < second->point ? -1 : 1;
}

/* With no column, each kind is numbered in the order of the points. */
static int plan_mappings(gateway *all, dnp3_state *self) {
    uint32_t count;
    uint32_t next[KINDS] = {0};
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    bool chosen = gateway_points_have(all, COLUMN);
    if (!(self->config.mappings = self->mappings = calloc(count + 1, sizeof *self->mappings))) {
        return complain(EXIT_FAILED, "not enough memory for the DNP3 indexes");
    }
    for (uint32_t point = 0; point < count; point++) {
        const char *cell = gateway_point_cell(all, point, COLUMN);
        uint8_t kind =
            (uint8_t)((points[point].type == TARE_TYPE_BOOL ? TARE_DNP3_BINARY : TARE_DNP3_ANALOG) +
                      points[point].writable);
        if (chosen ? !*cell : points[point].type == TARE_TYPE_TEXT) {
            continue;
        }
        if (!chosen && next[kind] > UINT16_MAX) {
            return gateway_refuse(all, "dnp3.port",
                                  "has too many points; choose some in a column \"dnp3\"");
        }
        tare_dnp3_mapping *mapping = &self->mappings[self->config.count++];
        *mapping = (tare_dnp3_mapping){point, (uint16_t)next[kind]++, kind, usual_class(kind), 0};
        const char *fault = chosen ? read_cell(cell, &points[point], mapping) : NULL;
        if (fault) {
            return gateway_point_fault(all, point, COLUMN, "%s", fault);
        }
    }
    qsort(self->mappings, self->config.count, sizeof *self->mappings, by_place);
    for (const tare_dnp3_mapping *each = self->mappings + 1;
         each < self->mappings + self->config.count; each++) {
        if (each->kind == each[-1].kind && each->index == each[-1].index) {
            return gateway_point_fault(all, each->point, COLUMN, "is taken by \"%s\"",
                                       points[each[-1].point].name);
        }
    }
    return EXIT_DONE;
}

static int plan(gateway *all, void *state) {
    dnp3_state *self = state;
    uint32_t count;
    self->address = gateway_address(all, "dnp3.port");
    if (!self->address.family) {
        return EXIT_DONE;
    }
    self->config =
        (tare_dnp3_config){.allowed = gateway_setting(all, "dnp3.allow")->text,
                           .address = (uint16_t)gateway_setting(all, "dnp3.address")->number,
                           .master = (uint16_t)gateway_setting(all, "dnp3.master")->number,
                           .events = (uint16_t)gateway_setting(all, "dnp3.events")->number,
                           .unsolicited = gateway_setting(all, "dnp3.unsolicited")->number};
    int exit_status =
        gateway_check_allow_list(all, "dnp3.allow") ? EXIT_USAGE : plan_mappings(all, self);
    gateway_point_definitions(all, &count);
    gateway_budget(all, "dnp3", TARE_DNP3_SIZE(count, self->config.count, self->config.events, 0),
                   "an outstation with %u events", self->config.events);
    gateway_budget_sockets(all, 3);
    return exit_status;
}

static int start(gateway *all, void *state) {
    dnp3_state *self = state;
    self->config.points = gateway_points(all);
    tare_status status = self->address.family
                             ? tare_dnp3_start(gateway_loop(all), &self->config, &self->address,
                                               gateway_memory(all), &self->outstation)
                             : TARE_OK;
    return gateway_listened("dnp3.port", &self->address, status);
}

static void describe(gateway *all, void *state, bool checking) {
    const dnp3_state *self = state;
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    if (self->address.family) {
        gateway_print_url("dnp3", &self->address);
    }
    for (uint32_t i = 0; checking && i < self->config.count; i++) {
        const tare_dnp3_mapping *each = &self->mappings[i];
        printf("  %s:%u  class %u  %s\n", kinds[each->kind], each->index, each->event_class,
               points[each->point].name);
    }
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    const dnp3_state *self = state;
    if (self->outstation) {
        const tare_dnp3_counters *seen = tare_dnp3_count(self->outstation);
        counters[0] = (service_counter){"tare_dnp3_denied_total", seen->denied};
        counters[1] = (service_counter){"tare_dnp3_malformed_total", seen->malformed};
        counters[2] = (service_counter){"tare_dnp3_strangers_total", seen->strangers};
        counters[3] = (service_counter){"tare_dnp3_overflows_total", seen->overflows};
    }
}

static void end(gateway *all, void *state) {
    dnp3_state *self = state;
    (void)all;
    if (self->outstation) {
        tare_dnp3_stop(self->outstation);
    }
    free(self->mappings);
}

extern const service dnp3_service;
const service dnp3_service = {.name = "dnp3",
                              .order = ORDER_PROTOCOL,
                              .rules = rules,
                              .state_size = sizeof(dnp3_state),
                              .plan = plan,
                              .start = start,
                              .describe = describe,
                              .count = count,
                              .end = end};
