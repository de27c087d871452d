/* The points as the assemblies of an EtherNet/IP adapter, on enip.port. */
#include "service_points.h"

#include "../field.h"
#include "../url_options.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/enip_adapter.h>

#define COLUMN "enip"
#define GENERIC_DEVICE 0x2b
/* Instances from 100 to 199 are the maker's to define. */
#define FIRST_INPUT 100U
#define RANGE 50U

typedef struct enip_state {
    tare_address address;
    tare_enip_config config;
    tare_enip_member *members;
    tare_enip_adapter *adapter;
} enip_state;

static const setting_rule rules[] = {
    {"enip.port", KIND_TCP_AND_UDP_PORT, NULL, 0, 65535,
     "EtherNet/IP adapter for the points; it has no login"},
    {"enip.allow", KIND_TEXT, NULL, 0, 0, "The clients' addresses and networks; else loopback"},
    {"enip.name", KIND_TEXT, "Tare", 0, 0, "The product's name"},
    {"enip.vendor", KIND_NUMBER, "0", 0, 65535, "The maker's number"},
    {"enip.product", KIND_NUMBER, "1", 1, 65535, "The product's code"},
    {"enip.serial", KIND_NUMBER, "1", 0, UINT32_MAX, "The serial number"},
    {"enip.sessions", KIND_NUMBER, "16", 1, 1000, "TCP clients at once"},
    {"enip.connections", KIND_NUMBER, "32", 1, 1000, "Connections of class 3 at once"},
    {"enip.serve_bad", KIND_SWITCH, "off", 0, 0, "Give a bad point's last value"},
    {0},
};

static const char *read_place(tare_slice text, int type, tare_enip_member *member) {
    bool has_bit = tare_slice_find(text, '.') < text.size;
    url_option assembly = {.value = tare_slice_split(&text, ':')};
    url_option offset = {.value = tare_slice_split(&text, '.')};
    url_option bit = {.value = text};
    size_t size = tare_enip_member_size(type);
    member->assembly = (uint16_t)url_option_number(&assembly, 1, UINT16_MAX);
    member->offset = (uint16_t)url_option_number(&offset, 0, UINT16_MAX);
    member->mask = (uint8_t)(has_bit ? 1U << url_option_number(&bit, 0, 7) : 0);
    return assembly.wanted || offset.wanted || bit.wanted
               ? "is not ASSEMBLY:BYTE or ASSEMBLY:BYTE.BIT, as in 100:0 or 100:4.7"
           : !size                             ? "is for a number, and the point is a text"
           : has_bit && type != TARE_TYPE_BOOL ? "names a bit, and the point is no bool"
           : member->offset + size > TARE_ENIP_ASSEMBLY_LIMIT
               ? "runs past the 500 bytes of an assembly"
               : NULL;
}

static int read_cell(gateway *all, enip_state *self, uint32_t point, int type) {
    for (tare_slice rest = tare_text(gateway_point_cell(all, point, COLUMN)); rest.size;
         rest = tare_slice_trim(rest)) {
        tare_enip_member *member = &self->members[self->config.count++];
        const char *fault = read_place(tare_slice_split(&rest, ' '), type, member);
        if (fault) {
            return gateway_point_fault(all, point, COLUMN, "%s", fault);
        }
        member->point = point;
    }
    return EXIT_DONE;
}

/* Each is aligned to its size, as in a controller's own structures. */
static int assign_place(gateway *all, enip_state *self, uint32_t point,
                        const tare_point_definition *definition, size_t used[2]) {
    size_t size = tare_enip_member_size(definition->type);
    size_t *end = &used[definition->writable];
    size_t room = TARE_ENIP_ASSEMBLY_LIMIT / sizeof(double) * sizeof(double);
    if (!size) {
        return EXIT_DONE;
    }
    size_t start = (*end + size - 1) / size * size;
    if (start / room >= RANGE) {
        return gateway_refuse(all, "enip.port", "needs a column \"enip\" for so many points");
    }
    self->members[self->config.count++] = (tare_enip_member){
        point, (uint16_t)(FIRST_INPUT + (definition->writable ? RANGE : 0) + start / room),
        .offset = (uint16_t)(start % room)};
    *end = start + size;
    return EXIT_DONE;
}

static int64_t rank(const tare_enip_member *member) {
    return (int64_t)member->assembly << 32 | member->offset << 8 | member->mask;
}

static int by_place(const void *a, const void *b) {
    const tare_enip_member *first = a;
    const tare_enip_member *second = b;
    int64_t order = rank(first) - rank(second);
    return (order ? order < 0 : first->point < second->point) ? -1 : 1;
}

static int plan_members(gateway *all, enip_state *self) {
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    bool chosen = gateway_points_have(all, COLUMN);
    size_t used[2] = {0};
    size_t most = 1;
    int exit_status = EXIT_DONE;
    for (uint32_t point = 0; point < count; point++) {
        most += 1 + strlen(gateway_point_cell(all, point, COLUMN)) / 4;
    }
    if (!(self->config.members = self->members = calloc(most, sizeof *self->members))) {
        return complain(EXIT_FAILED, "not enough memory for the EtherNet/IP assemblies");
    }
    for (uint32_t point = 0; point < count && !exit_status; point++) {
        exit_status = chosen ? read_cell(all, self, point, points[point].type)
                             : assign_place(all, self, point, &points[point], used);
    }
    qsort(self->members, self->config.count, sizeof *self->members, by_place);
    for (uint32_t i = 0; i < self->config.count && !exit_status; i++) {
        tare_enip_member *each = &self->members[i];
        const tare_enip_member *before = i ? each - 1 : NULL;
        each->needs_value = gateway_point_source(all, each->point).url.size;
        if (before && before->assembly == each->assembly &&
            (before->mask ? rank(before) == rank(each)
                          : before->offset + tare_enip_member_size(points[before->point].type) >
                                each->offset)) {
            exit_status = gateway_point_fault(all, each->point, COLUMN, "overlaps \"%s\"",
                                              points[before->point].name);
        }
    }
    return exit_status;
}

static int refuse_sources(gateway *all) {
    uint32_t count;
    gateway_point_definitions(all, &count);
    for (uint32_t point = 0; point < count; point++) {
        if (field_scheme_of(gateway_point_source(all, point).url) == &enip_scheme) {
            return gateway_point_fault(all, point, "source",
                                       "cannot be polled; enip:// is for tare read and tare write");
        }
    }
    return EXIT_DONE;
}

static uint32_t number_of(const gateway *all, const char *name) {
    return (uint32_t)gateway_setting(all, name)->number;
}

static int plan(gateway *all, void *state) {
    enip_state *self = state;
    int exit_status = refuse_sources(all);
    self->address = gateway_address(all, "enip.port");
    if (exit_status || !self->address.family) {
        return exit_status;
    }
    self->config =
        (tare_enip_config){.allowed = gateway_setting(all, "enip.allow")->text,
                           .identity = {.vendor = (uint16_t)number_of(all, "enip.vendor"),
                                        .device_type = GENERIC_DEVICE,
                                        .product_code = (uint16_t)number_of(all, "enip.product"),
                                        .serial = number_of(all, "enip.serial"),
                                        .name = tare_text(gateway_setting(all, "enip.name")->text)},
                           .sessions = (uint16_t)number_of(all, "enip.sessions"),
                           .connections = (uint16_t)number_of(all, "enip.connections"),
                           .serves_bad = number_of(all, "enip.serve_bad")};
    if (self->config.identity.name.size - 1 >= TARE_ENIP_NAME_LIMIT) {
        return gateway_refuse(all, "enip.name", "takes from 1 to 32 bytes");
    }
    gateway_budget(all, "enip", tare_enip_size(&self->config), "an adapter with %u sessions",
                   self->config.sessions);
    /* The listener, the endpoint, and a peer that waits for a slot. */
    gateway_budget_sockets(all, self->config.sessions + 3U);
    return gateway_check_allow_list(all, "enip.allow") ? EXIT_USAGE : plan_members(all, self);
}

static int start(gateway *all, void *state) {
    enip_state *self = state;
    if (!self->address.family) {
        return EXIT_DONE;
    }
    self->config.points = gateway_points(all);
    tare_status status = tare_enip_start(gateway_loop(all), &self->config, &self->address,
                                         gateway_memory(all), &self->adapter);
    return gateway_listened("enip.port", &self->address, status);
}

static void describe(gateway *all, void *state, bool checking) {
    const enip_state *self = state;
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    if (self->address.family) {
        gateway_print_url("enip", &self->address);
    }
    for (uint32_t i = 0; checking && i < self->config.count; i++) {
        const tare_enip_member *each = &self->members[i];
        printf("  %u:%u", each->assembly, each->offset);
        if (each->mask) {
            printf(".%d", __builtin_ctz(each->mask));
        }
        printf("  %s\n", points[each->point].name);
    }
}

static void measure(void *state, usage_report *report, void *user) {
    const enip_state *self = state;
    if (self->adapter) {
        report("sessions", &tare_enip_count(self->adapter)->sessions, user);
        report("connections", &tare_enip_count(self->adapter)->connections, user);
    }
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    const enip_state *self = state;
    if (self->adapter) {
        const tare_enip_counters *seen = tare_enip_count(self->adapter);
        counters[0] = (service_counter){"tare_enip_denied_total", seen->denied};
        counters[1] = (service_counter){"tare_enip_malformed_total", seen->malformed};
        counters[2] = (service_counter){"tare_enip_requests_total", seen->requests};
    }
}

static void end(gateway *all, void *state) {
    enip_state *self = state;
    (void)all;
    if (self->adapter) {
        tare_enip_stop(self->adapter);
    }
    free(self->members);
}

extern const service enip_service;
const service enip_service = {.name = "enip",
                              .order = ORDER_PROTOCOL,
                              .rules = rules,
                              .state_size = sizeof(enip_state),
                              .plan = plan,
                              .start = start,
                              .describe = describe,
                              .measure = measure,
                              .count = count,
                              .end = end};
