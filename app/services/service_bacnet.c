/* The points as a BACnet/IP device, on bacnet.port. */
#include "service_points.h"

#include "../url_options.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/bacnet.h>
#include <tare/encoding.h>

#define COLUMN "bacnet"
#define TYPES 6

typedef struct bacnet_state {
    tare_address address;
    tare_bacnet_config config;
    tare_bacnet_object *objects;
    tare_bacnet_device *device;
} bacnet_state;

static const char *const types[TYPES] = {"ai", "ao", "av", "bi", "bo", "bv"};

static const setting_rule rules[] = {
    {"bacnet.port", KIND_UDP_PORT, NULL, 0, 65535,
     "BACnet/IP device for the points; it has no login"},
    {"bacnet.allow", KIND_TEXT, NULL, 0, 0, "The clients' addresses and networks; else loopback"},
    {"bacnet.instance", KIND_NUMBER, "1", 0, TARE_BACNET_INSTANCE_LIMIT,
     "The device's number on the site"},
    {"bacnet.name", KIND_TEXT, "Tare", 0, 0, "The device's name on the site"},
    {"bacnet.vendor", KIND_NUMBER, "999", 0, 65535, "The maker's number; 999 is for examples"},
    {"bacnet.subscriptions", KIND_NUMBER, "256", 1, 10000, "Subscriptions to changes at once"},
    {0},
};

static uint16_t units_of(const char *unit) {
    static const struct {
        const char *symbol;
        uint16_t number;
    } known[] = {{"A", 3},  {"V", 5},   {"kWh", 19}, {"Hz", 27},  {"mm", 30},  {"m", 31},
                 {"W", 47}, {"kW", 48}, {"Pa", 53},  {"kPa", 54}, {"bar", 55}, {"°C", 62},
                 {"K", 63}, {"°F", 64}, {"s", 73},   {"ppm", 96}, {"%", 98},   {"rpm", 104}};
    for (size_t i = 0; unit && i < sizeof known / sizeof *known; i++) {
        if (strcmp(unit, known[i].symbol) == 0) {
            return known[i].number;
        }
    }
    return TARE_BACNET_NO_UNITS;
}

static void take_option(url_option *given, void *user) {
    tare_bacnet_object *object = user;
    if (url_option_is(given, "units")) {
        object->units = (uint16_t)url_option_number(given, 0, UINT16_MAX);
    } else {
        object->increment = url_option_amount(given);
    }
}

static const char *read_cell(const char *cell, const tare_point_definition *point,
                             tare_bacnet_object *object) {
    tare_slice query = tare_text(cell);
    url_option instance = {.value = tare_slice_split(&query, '?')};
    url_option type = {.value = tare_slice_trim(tare_slice_split(&instance.value, ':'))};
    instance.value = tare_slice_trim(instance.value);
    object->type = url_option_word(&type, types, TYPES, "");
    object->instance = url_option_number(&instance, 0, TARE_BACNET_INSTANCE_LIMIT);
    return type.wanted || instance.wanted
               ? "is not ai, ao, av, bi, bo or bv with an instance, as in ai:1"
           : point->type == TARE_TYPE_TEXT
               ? "is for a number, and the point is a text"
               : url_options_read(query, "units,increment", take_option, object);
}

static int by_identifier(const void *a, const void *b) {
    const tare_bacnet_object *first = a;
    const tare_bacnet_object *second = b;
    int order =
        (first->type - second->type) * (1 << 22) + (int)first->instance - (int)second->instance;
    return order ? order : first->point < second->point ? -1 : 1;
}

/* With no column, an object's instance is the point's place in the file. */
static int plan_objects(gateway *all, bacnet_state *self) {
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    bool chosen = gateway_points_have(all, COLUMN);
    if (!(self->config.objects = self->objects = calloc(count + 1, sizeof *self->objects))) {
        return complain(EXIT_FAILED, "not enough memory for the BACnet objects");
    }
    for (uint32_t point = 0; point < count; point++) {
        const char *cell = gateway_point_cell(all, point, COLUMN);
        const tare_point_definition *each = &points[point];
        if (chosen ? !*cell : each->type == TARE_TYPE_TEXT) {
            continue;
        }
        if (strcmp(each->name, self->config.name) == 0) {
            return gateway_refuse(all, "bacnet.name", "is also a point's name");
        }
        tare_bacnet_object *object = &self->objects[self->config.count++];
        *object = (tare_bacnet_object){
            point, point + 1,
            (uint8_t)((each->type == TARE_TYPE_BOOL ? TARE_BACNET_BINARY_INPUT : 0) +
                      (each->writable ? TARE_BACNET_ANALOG_VALUE : 0)),
            units_of(each->unit), 0};
        const char *fault = chosen ? read_cell(cell, each, object) : NULL;
        if (fault) {
            return gateway_point_fault(all, point, COLUMN, "%s", fault);
        }
    }
    qsort(self->objects, self->config.count, sizeof *self->objects, by_identifier);
    for (const tare_bacnet_object *each = self->objects + 1;
         each < self->objects + self->config.count; each++) {
        if (each->type == each[-1].type && each->instance == each[-1].instance) {
            return gateway_point_fault(all, each->point, COLUMN, "is taken by \"%s\"",
                                       points[each[-1].point].name);
        }
    }
    return EXIT_DONE;
}

static bool is_name(tare_slice name) {
    tare_slice rest = name;
    for (size_t size; (size = tare_utf8_size(rest));) {
        rest = tare_slice_after(rest, size);
    }
    return !rest.size && name.size - 1 < 255;
}

static int plan(gateway *all, void *state) {
    bacnet_state *self = state;
    self->address = gateway_address(all, "bacnet.port");
    if (!self->address.family) {
        return EXIT_DONE;
    }
    self->config = (tare_bacnet_config){
        .allowed = gateway_setting(all, "bacnet.allow")->text,
        .instance = (uint32_t)gateway_setting(all, "bacnet.instance")->number,
        .vendor = (uint16_t)gateway_setting(all, "bacnet.vendor")->number,
        .name = gateway_setting(all, "bacnet.name")->text,
        .vendor_name = "Tare",
        .model = "tare",
        .version = TARE_VERSION,
        .subscriptions = (uint16_t)gateway_setting(all, "bacnet.subscriptions")->number};
    if (!is_name(tare_text(self->config.name))) {
        return gateway_refuse(all, "bacnet.name", "takes from 1 to 255 bytes of UTF-8");
    }
    int exit_status =
        gateway_check_allow_list(all, "bacnet.allow") ? EXIT_USAGE : plan_objects(all, self);
    gateway_budget(all, "bacnet", tare_bacnet_size(&self->config), "a device with %u subscriptions",
                   self->config.subscriptions);
    gateway_budget_sockets(all, 1);
    return exit_status;
}

static int start(gateway *all, void *state) {
    bacnet_state *self = state;
    if (!self->address.family) {
        return EXIT_DONE;
    }
    self->config.points = gateway_points(all);
    tare_status status = tare_bacnet_start(gateway_loop(all), &self->config, &self->address,
                                           gateway_memory(all), &self->device);
    return gateway_listened("bacnet.port", &self->address, status);
}

static void describe(gateway *all, void *state, bool checking) {
    const bacnet_state *self = state;
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    if (self->address.family) {
        gateway_print_url("bacnet", &self->address);
    }
    for (uint32_t i = 0; checking && i < self->config.count; i++) {
        const tare_bacnet_object *each = &self->objects[i];
        printf("  %s:%u  %s\n", types[each->type], each->instance, points[each->point].name);
    }
}

static void measure(void *state, usage_report *report, void *user) {
    const bacnet_state *self = state;
    if (self->device) {
        report("subscriptions", &tare_bacnet_count(self->device)->subscriptions, user);
    }
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    const bacnet_state *self = state;
    if (self->device) {
        const tare_bacnet_counters *seen = tare_bacnet_count(self->device);
        counters[0] = (service_counter){"tare_bacnet_denied_total", seen->denied};
        counters[1] = (service_counter){"tare_bacnet_malformed_total", seen->malformed};
    }
}

static void end(gateway *all, void *state) {
    bacnet_state *self = state;
    (void)all;
    if (self->device) {
        tare_bacnet_stop(self->device);
    }
    free(self->objects);
}

extern const service bacnet_service;
const service bacnet_service = {.name = "bacnet",
                                .order = ORDER_PROTOCOL,
                                .rules = rules,
                                .state_size = sizeof(bacnet_state),
                                .plan = plan,
                                .start = start,
                                .describe = describe,
                                .measure = measure,
                                .count = count,
                                .end = end};
