/* An agent with a buffer of eight observations, behind an HTTP server. */
#ifndef MTCONNECT_SITE_H
#define MTCONNECT_SITE_H

#include <stdlib.h>
#include <tare/mtconnect.h>

enum { HEAT, MODE, NOTE, JAM, ITEMS };

#define SITE_EXCHANGE 3072
#define SITE_SIZE                                                         \
    (TARE_POINTS_SIZE(ITEMS, 64, 0) + TARE_MTCONNECT_SIZE(ITEMS, 8, 64) + \
     TARE_HTTP_SIZE(8, 3, SITE_EXCHANGE))

static tare_points *points;
static tare_mtconnect *agent;
static tare_http_server *server;

static void site_start(tare_loop *loop, tare_memory *memory, tare_address address, bool scarce) {
    static const tare_point_definition definitions[] = {{.name = "heat", .type = TARE_TYPE_F32},
                                                        {.name = "mode", .type = TARE_TYPE_U16},
                                                        {.name = "a<b", .type = TARE_TYPE_TEXT},
                                                        {.name = "jam", .type = TARE_TYPE_BOOL}};
    static const tare_mtconnect_component controller = {"Controller", NULL};
    static tare_http_route route = {"GET", NULL, tare_mtconnect_serve, NULL};
    static tare_mtconnect_item items[ITEMS] = {
        {.point = HEAT},
        {.point = MODE, .states = "ready,ACTIVE", .component = 1},
        {.point = NOTE, .component = 1},
        {.point = JAM, .condition = TARE_MTCONNECT_FAULT}};
    const char *const types[] = {"temperature", "EXECUTION", "MESSAGE", "SYSTEM"};
    for (size_t i = 0; i < ITEMS; i++) {
        items[i].type = tare_mtconnect_find_type(tare_text(types[i]));
    }
    tare_points_config table = {.definitions = definitions, .count = ITEMS};
    tare_http_config web = {.routes = &route,
                            .route_count = 1,
                            .connections = scarce ? 2 : 8,
                            .exchanges = scarce ? 1 : 3,
                            .exchange_size = SITE_EXCHANGE};
    if (tare_points_start(loop, &table, memory, &points)) {
        abort();
    }
    tare_mtconnect_config config = {points, "mill", "m-1", items, ITEMS, &controller, 1, 8, 1};
    if (tare_mtconnect_start(loop, &config, memory, &agent) ||
        tare_http_start(loop, &web, memory, &server) ||
        tare_http_listen_at(server, &address, NULL)) {
        abort();
    }
    route.user = agent;
}

static void site_stop(void) {
    tare_http_stop(server);
    tare_mtconnect_stop(agent);
}

#endif
