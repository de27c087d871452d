/* The points as an MTConnect agent, at /probe, /current and /sample. */
#include "service_points.h"

#include "../mtconnect_column.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COLUMN "mtconnect"

typedef struct mtconnect_state {
    mtconnect_model model;
    tare_mtconnect_config config;
    tare_mtconnect *agent;
    char paths[2][3][TARE_MTCONNECT_NAME_LIMIT + 16];
} mtconnect_state;

static const setting_rule rules[] = {
    {"mtconnect.name", KIND_TEXT, "tare", 0, 0, "The device's name"},
    {"mtconnect.uuid", KIND_TEXT, NULL, 0, 0, "Its id among all devices; by default the name"},
    {"mtconnect.public", KIND_SWITCH, "off", 0, 0,
     "Serve /probe, /current and /sample without a login"},
    {"mtconnect.buffer", KIND_NUMBER, "4096", 1, 1048576, "The observations that are kept"},
    {"mtconnect.streams", KIND_NUMBER, "4", 1, 1000, "Requests with an interval at once"},
    {0},
};

static int plan_items(gateway *all, mtconnect_state *self, size_t *text_size) {
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    bool chosen = gateway_points_have(all, COLUMN);
    if (!(self->model.items = calloc(count + 1, sizeof *self->model.items))) {
        return complain(EXIT_FAILED, "not enough memory for MTConnect's data items");
    }
    for (uint32_t point = 0; point < count; point++) {
        const tare_point_definition *each = &points[point];
        bool is_number = each->type != TARE_TYPE_TEXT && each->type != TARE_TYPE_BOOL;
        const char *cell = chosen      ? gateway_point_cell(all, point, COLUMN)
                           : is_number ? "MEASUREMENT_VALUE"
                                       : "MESSAGE";
        const char *fault = *cell ? mtconnect_add_item(&self->model, point, each, cell) : NULL;
        if (fault) {
            return gateway_point_fault(all, point, COLUMN, "%s", fault);
        }
        size_t size = *cell && each->type == TARE_TYPE_TEXT ? TARE_DEFAULT(each->text_size, 64) : 0;
        *text_size = size > *text_size ? size : *text_size;
    }
    return EXIT_DONE;
}

static bool can_begin_path(const char *name) {
    return !strpbrk(name, "/:*") && *name != '.' &&
           !tare_list_has(TARE_TEXT("api,dav,files,ui,ws"), tare_text(name));
}

/* The routes are laid before the agent starts. */
static tare_status serve(const tare_http_event *event, void *state) {
    return tare_mtconnect_serve(event, ((mtconnect_state *)state)->agent);
}

/* A client names the device by its name or by its id. */
static void add_routes(gateway *all, mtconnect_state *self) {
    static const char *const requests[] = {"/probe", "/current", "/sample"};
    void (*add)(gateway *, tare_http_route) = gateway_setting(all, "mtconnect.public")->number
                                                  ? gateway_add_route
                                                  : gateway_add_private_route;
    const char *names[] = {self->config.name, self->config.uuid};
    size_t name_count = strcmp(names[0], names[1]) != 0 && can_begin_path(names[1]) ? 2 : 1;
    for (size_t i = 0; i < 3; i++) {
        add(all, (tare_http_route){"GET", requests[i], serve, self});
        for (size_t j = 0; j < name_count; j++) {
            snprintf(self->paths[j][i], sizeof self->paths[j][i], "/%s%s", names[j], requests[i]);
            add(all, (tare_http_route){"GET", self->paths[j][i], serve, self});
        }
    }
}

static int plan(gateway *all, void *state) {
    mtconnect_state *self = state;
    const char *name = gateway_setting(all, "mtconnect.name")->text;
    const char *uuid = gateway_setting(all, "mtconnect.uuid")->text;
    size_t text_size = 0;
    if (!gateway_serves_http(all)) {
        return EXIT_DONE;
    }
    if (tare_text(name).size - 1 >= TARE_MTCONNECT_NAME_LIMIT || !can_begin_path(name)) {
        return gateway_refuse(all, "mtconnect.name",
                              "takes up to 64 bytes that can begin a path of their own");
    }
    if (uuid && strlen(uuid) - 1 >= TARE_MTCONNECT_NAME_LIMIT) {
        return gateway_refuse(all, "mtconnect.uuid", "takes from 1 to 64 bytes");
    }
    int exit_status = plan_items(all, self, &text_size);
    self->config = (tare_mtconnect_config){
        .name = name,
        .uuid = uuid ? uuid : name,
        .items = self->model.items,
        .item_count = self->model.item_count,
        .components = self->model.components,
        .component_count = self->model.component_count,
        .observations = (uint32_t)gateway_setting(all, "mtconnect.buffer")->number,
        .streams = (uint32_t)gateway_setting(all, "mtconnect.streams")->number};
    add_routes(all, self);
    gateway_budget(
        all, "mtconnect",
        TARE_MTCONNECT_SIZE(self->config.item_count, self->config.observations, text_size),
        "%u observations", self->config.observations);
    return exit_status;
}

static int start(gateway *all, void *state) {
    mtconnect_state *self = state;
    self->config.points = gateway_points(all);
    tare_status status = self->config.name ? tare_mtconnect_start(gateway_loop(all), &self->config,
                                                                  gateway_memory(all), &self->agent)
                                           : TARE_OK;
    return status ? complain(EXIT_FAILED, "cannot start MTConnect: %s", tare_status_text(status))
                  : EXIT_DONE;
}

static void end(gateway *all, void *state) {
    mtconnect_state *self = state;
    (void)all;
    if (self->agent) {
        tare_mtconnect_stop(self->agent);
    }
    mtconnect_model_free(&self->model);
}

extern const service mtconnect_service;
const service mtconnect_service = {.name = "mtconnect",
                                   .order = ORDER_PROTOCOL,
                                   .rules = rules,
                                   .state_size = sizeof(mtconnect_state),
                                   .plan = plan,
                                   .start = start,
                                   .end = end};
