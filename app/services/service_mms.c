/* The points as an IEC 61850 server, on mms.port. */
#include "service_points.h"

#include "../field.h"
#include "../mms_column.h"
#include <stdio.h>

typedef struct mms_state {
    tare_address address;
    mms_column model;
    tare_mms_server_config config;
    tare_mms_server *server;
} mms_state;

static const setting_rule rules[] = {
    {"mms.port", KIND_PORT, NULL, 0, 65535, "IEC 61850 server for the points; it has no login"},
    {"mms.allow", KIND_TEXT, NULL, 0, 0, "The masters' addresses and networks; else loopback"},
    {"mms.device", KIND_TEXT, "TareLD0", 0, 0, "The logical device of cells that name none"},
    {"mms.connections", KIND_NUMBER, "4", 1, 64, "Masters that are served at once"},
    {"mms.pdu_size", KIND_NUMBER, "65000", 256, 65000, "The most bytes of a request or a reply"},
    {0},
};

static int refuse_sources(gateway *all) {
    uint32_t count;
    gateway_point_definitions(all, &count);
    for (uint32_t point = 0; point < count; point++) {
        if (field_scheme_of(gateway_point_source(all, point).url) == &mms_scheme) {
            return gateway_point_fault(all, point, "source",
                                       "cannot be polled: mms:// is for tare read alone");
        }
    }
    return EXIT_DONE;
}

static int plan(gateway *all, void *state) {
    mms_state *self = state;
    const mms_column *model = &self->model;
    const char *device = gateway_setting(all, "mms.device")->text;
    int exit_status = refuse_sources(all);
    self->address = gateway_address(all, "mms.port");
    if (exit_status || !self->address.family) {
        return exit_status;
    }
    if (!mms_is_name(tare_text(device))) {
        return gateway_refuse(all, "mms.device", "takes up to 64 letters, digits and underscores");
    }
    if ((exit_status = mms_column_read(&self->model, all, device))) {
        return exit_status;
    }
    self->config = (tare_mms_server_config){
        .variables = model->variables,
        .count = model->variable_count,
        .data_sets = model->data_sets,
        .data_set_count = model->data_set_count,
        .allowed = gateway_setting(all, "mms.allow")->text,
        .vendor = "Tare",
        .model = "tare",
        .revision = TARE_VERSION,
        .connections = (uint32_t)gateway_setting(all, "mms.connections")->number,
        .pdu_size = (uint32_t)gateway_setting(all, "mms.pdu_size")->number};
    gateway_budget(all, "mms", tare_mms_server_size(&self->config),
                   "%u connections and %u variables", self->config.connections, self->config.count);
    gateway_budget_sockets(all, self->config.connections + 2);
    gateway_budget_buffers(all, self->config.connections);
    return gateway_check_allow_list(all, "mms.allow");
}

static int start(gateway *all, void *state) {
    mms_state *self = state;
    tare_status status = TARE_OK;
    if (self->address.family) {
        self->config.points = gateway_points(all);
        status = tare_mms_server_start(gateway_loop(all), &self->config, &self->address,
                                       gateway_memory(all), &self->server);
    }
    return gateway_listened("mms.port", &self->address, status);
}

static void describe(gateway *all, void *state, bool checking) {
    const mms_state *self = state;
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    if (self->address.family) {
        gateway_print_url("mms", &self->address);
    }
    for (size_t i = 0; checking && i < self->model.count; i++) {
        const mms_object *object = &self->model.objects[i];
        if (object->is_main) {
            printf("  %s  %s\n", object->name, points[object->point].name);
        }
    }
}

static void measure(void *state, usage_report *report, void *user) {
    const mms_state *self = state;
    if (self->server) {
        report("connections", &tare_mms_server_count(self->server)->connections, user);
    }
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    const mms_state *self = state;
    if (self->server) {
        const tare_mms_server_counters *seen = tare_mms_server_count(self->server);
        counters[0] = (service_counter){"tare_mms_denied_total", seen->denied};
        counters[1] = (service_counter){"tare_mms_dropped_total", seen->dropped};
        counters[2] = (service_counter){"tare_mms_requests_total", seen->requests};
        counters[3] = (service_counter){"tare_mms_rejected_total", seen->rejected};
        counters[4] = (service_counter){"tare_mms_malformed_total", seen->malformed};
    }
}

static void end(gateway *all, void *state) {
    mms_state *self = state;
    (void)all;
    if (self->server) {
        tare_mms_server_stop(self->server);
    }
    mms_column_free(&self->model);
}

extern const service mms_service;
const service mms_service = {.name = "mms",
                             .order = ORDER_PROTOCOL,
                             .rules = rules,
                             .state_size = sizeof(mms_state),
                             .plan = plan,
                             .start = start,
                             .describe = describe,
                             .measure = measure,
                             .count = count,
                             .end = end};
