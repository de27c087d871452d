/* The points on the web, /metrics, and the dashboard. */
#include "login.h"
#include "service_points.h"
#include "service_websocket.h"

#include "../dashboard_files.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/http_handlers.h>
#include <tare/points_http.h>
#include <unistd.h>

_Static_assert(TARE_POINTS_SOCKET_STATE_SIZE <= GATEWAY_WEBSOCKET_STATE &&
                   TARE_POINT_JSON_SIZE(TARE_POINT_TEXT_LIMIT) <= GATEWAY_WEBSOCKET_BUFFER,
               "a WebSocket holds a cursor and any point");

typedef struct dashboard {
    gateway *all;
    tare_points_site site;
    tare_websocket_route socket;
    tare_metrics metrics;
    tare_rom rom;
    tare_http_files_config pages;
} dashboard;

static tare_status serve_page(const tare_http_event *event, void *pages) {
    tare_status status = event->type == TARE_HTTP_REQUEST
                             ? tare_http_add_header(event->exchange, "Content-Security-Policy",
                                                    TARE_TEXT(DASHBOARD_POLICY))
                             : TARE_OK;
    return status == TARE_OK ? tare_http_files(event, pages) : status;
}

/* The login starts last. */
static tare_status accept_socket(const tare_http_event *event, void *state) {
    dashboard *self = state;
    self->site.auth = gateway_auth(self->all);
    return tare_websocket_accept(event, &self->socket);
}

typedef struct pool_search {
    uint32_t left;
    tare_metrics_pool *pool;
} pool_search;

static void consider_pool(const char *owner, const char *name, const tare_usage *usage,
                          void *user) {
    pool_search *search = user;
    if (search->left-- == 0) {
        *search->pool = (tare_metrics_pool){owner, name, *usage};
    }
}

static bool find_pool(uint32_t index, tare_metrics_pool *pool, void *all) {
    pool->name = NULL;
    gateway_measure(all, consider_pool, &(pool_search){index, pool});
    return pool->name != NULL;
}

static uint64_t resident_bytes(void) {
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    const char *second = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (file) {
        fclose(file);
    }
    return second ? strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

static bool find_figure(uint32_t index, tare_metrics_figure *figure, void *all) {
    size_t count;
    const budget_line *lines = gateway_budget_lines(all, &count);
    if (index < count) {
        *figure = (tare_metrics_figure){"tare_memory_budget_bytes", lines[index].name,
                                        lines[index].bytes};
        return true;
    }
    const tare_http_counters *http = tare_http_count(gateway_http(all));
    const tare_auth_counters *auth = tare_auth_count(gateway_auth(all));
    const tare_metrics_figure others[] = {
        {"process_resident_memory_bytes", NULL, index == count ? resident_bytes() : 0},
        {"tare_http_requests_total", NULL, http->requests},
        {"tare_http_malformed_total", NULL, http->malformed},
        {"tare_http_too_large_total", NULL, http->too_large},
        {"tare_http_timeouts_total", NULL, http->timeouts},
        {"tare_http_evictions_total", NULL, http->evictions},
        {"tare_auth_challenged_total", NULL, auth->challenged},
        {"tare_auth_forbidden_total", NULL, auth->forbidden},
    };
    size_t own = sizeof others / sizeof others[0];
    service_counter counter = {0};
    if (index - count >= own && !gateway_counter(all, index - count - own, &counter)) {
        return false;
    }
    *figure = counter.name ? (tare_metrics_figure){counter.name, NULL, counter.value}
                           : others[index - count];
    return true;
}

static int plan(gateway *all, void *state) {
    dashboard *self = state;
    if (!gateway_serves_http(all)) {
        return EXIT_DONE;
    }
    const tare_http_route routes[] = {
        {"GET", "/api/points", tare_points_list, &self->site},
        {"GET, PUT", "/api/points/*", tare_points_one, &self->site},
        {"GET", "/api/definitions", tare_points_describe, &self->site},
        {"GET", "/events", tare_sse_serve, &self->site.events},
        {"GET", "/ws/points", accept_socket, self},
        {"GET", "/metrics", tare_metrics_serve, &self->metrics},
    };
    for (size_t i = 0; i < sizeof routes / sizeof routes[0]; i++) {
        gateway_add_private_route(all, routes[i]);
    }
    /* Scripts and styles are public, since the log-in page needs them. */
    gateway_add_route(all, (tare_http_route){"GET", "/ui/*", tare_http_files, &self->pages});
    /* The login guards this one itself, with its own page. */
    gateway_add_route(all, (tare_http_route){"GET", "/", serve_page, &self->pages});
    gateway_keep(all, TARE_SSE_HEADERS, NULL);
    gateway_budget(all, "dashboard", TARE_POINTS_SITE_SIZE(TARE_POINT_TEXT_LIMIT), "one message");
    self->all = all;
    return EXIT_DONE;
}

static int start(gateway *all, void *state) {
    dashboard *self = state;
    if (!self->all) {
        return EXIT_DONE;
    }
    tare_status status = tare_points_site_start(&self->site, gateway_loop(all), gateway_points(all),
                                                gateway_memory(all));
    /* A viewer holds an exchange, so half of them are left for requests. */
    self->site.events.viewers.limit = (tare_http_count(gateway_http(all))->exchanges.limit + 1) / 2;
    self->socket = (tare_websocket_route){.sockets = gateway_websockets(all),
                                          .handler = tare_points_socket,
                                          .user = &self->site,
                                          .origins = gateway_setting(all, "auth.origins")->text};
    self->metrics = (tare_metrics){&self->site, find_pool, find_figure, all};
    self->pages.files = tare_rom_files(&self->rom, dashboard_files);
    return status == TARE_OK
               ? EXIT_DONE
               : complain(EXIT_FAILED, "cannot start the dashboard: %s", tare_status_text(status));
}

static void measure(void *state, usage_report *report, void *user) {
    report("viewers", &((dashboard *)state)->site.events.viewers, user);
}

const service dashboard_service = {.name = "dashboard",
                                   .order = ORDER_PAGES,
                                   .state_size = sizeof(dashboard),
                                   .plan = plan,
                                   .start = start,
                                   .measure = measure};
