/* Polls the S7 controllers that the points name as their source. */
#include "service_points.h"

#include "../field.h"
#include "../s7_url.h"
#include <stdlib.h>
#include <string.h>

#define COLUMN "source"
#define MOST_CONTROLLERS 500

typedef struct controller {
    s7_target target;
    uint32_t first, count; /* Of the sources. */
    tare_s7_client *client;
    tare_s7_poller *poller;
    bool failing;
} controller;

typedef struct named_source {
    uint32_t controller;
    tare_s7_source source;
} named_source;

typedef struct s7_state {
    controller controllers[MOST_CONTROLLERS];
    uint32_t count;
    tare_s7_source *sources; /* By controller. */
    tare_usage bad_sources;  /* A round that is late by a whole period is a refusal. */
    bool has_names;          /* Some host needs a resolver. */
    reach network;
    tare_task watcher;
    tare_timer timer;
} s7_state;

static bool is_same_controller(const s7_target *a, const s7_target *b) {
    return a->client.port == b->client.port && a->client.rack == b->client.rack &&
           a->client.slot == b->client.slot && a->client.local_tsap == b->client.local_tsap &&
           a->client.remote_tsap == b->client.remote_tsap && strcmp(a->host, b->host) == 0;
}

/* Gives MOST_CONTROLLERS if there is no room. */
static uint32_t join_controller(s7_state *self, const s7_target *target) {
    uint32_t index = 0;
    while (index < self->count && !is_same_controller(&self->controllers[index].target, target)) {
        index++;
    }
    if (index == MOST_CONTROLLERS) {
        return index;
    }
    controller *device = &self->controllers[index];
    tare_address address;
    if (index == self->count) {
        self->count++;
        self->has_names |= tare_address_parse(tare_text(target->host), 0, &address) != TARE_OK;
        device->target = *target;
    }
    if (target->client.timeout_ms > device->target.client.timeout_ms) {
        device->target.client.timeout_ms = target->client.timeout_ms;
    }
    device->count++;
    return index;
}

static int by_place(const void *a, const void *b) {
    uint64_t keys[2][2];
    for (size_t i = 0; i < 2; i++) {
        const named_source *each = i ? b : a;
        const tare_s7_range *range = &each->source.place.range;
        keys[i][0] = (uint64_t)each->controller << 32 | each->source.period_ms;
        keys[i][1] = (uint64_t)range->area << 48 | (uint64_t)range->block << 32 | range->start;
    }
    size_t deciding = keys[0][0] == keys[1][0];
    return (keys[0][deciding] > keys[1][deciding]) - (keys[0][deciding] < keys[1][deciding]);
}

static int read_sources(gateway *all, s7_state *self, named_source *named) {
    uint32_t count;
    size_t total = 0;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    for (uint32_t point = 0; point < count; point++) {
        point_source source = gateway_point_source(all, point);
        s7_target target;
        if (field_scheme_of(source.url) != &s7_scheme) {
            continue;
        }
        const char *wrong = s7_parse_url(source.url, &points[point], &target);
        if (wrong || target.count > 1) {
            return gateway_point_fault(all, point, COLUMN, "%s",
                                       wrong ? wrong : "must name one value");
        }
        named[total] =
            (named_source){join_controller(self, &target), {point, source.period_ms, target.place}};
        if (named[total++].controller == MOST_CONTROLLERS) {
            return gateway_point_fault(all, point, COLUMN, "is one controller more than %d",
                                       MOST_CONTROLLERS);
        }
    }
    qsort(named, total, sizeof *named, by_place);
    for (size_t i = 0; i < total; i++) {
        self->sources[i] = named[i].source;
    }
    return EXIT_DONE;
}

static int plan(gateway *all, void *state) {
    s7_state *self = state;
    uint32_t count;
    gateway_point_definitions(all, &count);
    named_source *named = calloc(1 + count, sizeof *named);
    self->sources = calloc(1 + count, sizeof *self->sources);
    int exit_status = named && self->sources
                          ? read_sources(all, self, named)
                          : complain(EXIT_FAILED, "not enough memory for the S7 sources");
    free(named);
    if (exit_status != EXIT_DONE || self->count == 0) {
        return exit_status;
    }
    uint32_t total = 0;
    size_t bytes = 0;
    for (controller *each = self->controllers; each < self->controllers + self->count; each++) {
        bytes += TARE_S7_CLIENT_SIZE(0) + TARE_S7_POLLER_SIZE(each->count);
        each->first = total;
        total += each->count;
    }
    if (self->has_names && !reach_load(&self->network)) {
        return EXIT_USAGE;
    }
    gateway_budget(all, "s7", bytes + (self->has_names ? reach_size(&self->network) : 0),
                   "%u sources on %u controllers", total, self->count);
    gateway_budget_sockets(all, self->has_names ? 2 * self->count : self->count);
    self->bad_sources.limit = total;
    return EXIT_DONE;
}

/* Says when a controller's points turn bad, and why, and when they are all good again. */
static void watch(tare_task *task) {
    s7_state *self = TARE_CONTAINER(task, s7_state, watcher);
    tare_usage *usage = &self->bad_sources;
    tare_timer_set(&self->timer, tare_task_now(task) + TARE_SECONDS(1));
    usage->used = usage->refusals = 0;
    for (controller *each = self->controllers; each < self->controllers + self->count; each++) {
        const tare_s7_poller_counters *counters = tare_s7_poller_count(each->poller);
        const s7_target *target = &each->target;
        usage->used += counters->bad_sources;
        usage->refusals += counters->overruns;
        if (counters->bad_sources && !each->failing) {
            complain(0, "s7: %s:%u: %u of %u points are bad: %s", target->host, target->client.port,
                     counters->bad_sources, each->count,
                     s7_fault(counters->last_failure, counters->last_error));
        } else if (!counters->bad_sources && each->failing) {
            complain(0, "s7: %s:%u: all points are good again", target->host, target->client.port);
        }
        each->failing = counters->bad_sources != 0;
    }
    usage->peak = usage->used > usage->peak ? usage->used : usage->peak;
}

static tare_status start_controller(gateway *all, const s7_state *self, controller *device) {
    tare_s7_client_config client = device->target.client;
    client.host = tare_text(device->target.host);
    client.dialer.resolver = self->network.dialer.resolver;
    tare_status status =
        tare_s7_client_start(gateway_loop(all), &client, gateway_memory(all), &device->client);
    tare_s7_poller_config poller = {.client = device->client,
                                    .points = gateway_points(all),
                                    .sources = self->sources + device->first,
                                    .count = device->count};
    return status == TARE_OK ? tare_s7_poller_start(gateway_loop(all), &poller, gateway_memory(all),
                                                    &device->poller)
                             : status;
}

static int start(gateway *all, void *state) {
    s7_state *self = state;
    tare_status status = self->has_names
                             ? reach_join(&self->network, gateway_loop(all), gateway_memory(all))
                             : TARE_OK;
    for (uint32_t i = 0; i < self->count && status == TARE_OK; i++) {
        status = start_controller(all, self, &self->controllers[i]);
    }
    if (status != TARE_OK) {
        return complain(EXIT_FAILED, "cannot poll the S7 sources: %s", tare_status_text(status));
    }
    if (self->count) {
        tare_task_init(&self->watcher, tare_loop_scheduler(gateway_loop(all)), watch);
        tare_timer_init(&self->timer, &self->watcher);
        tare_task_wake(&self->watcher);
    }
    return EXIT_DONE;
}

static void measure(void *state, usage_report *report, void *user) {
    const s7_state *self = state;
    if (self->count) {
        report("bad_sources", &self->bad_sources, user);
    }
}

static void end(gateway *all, void *state) {
    s7_state *self = state;
    (void)all;
    for (controller *each = self->controllers; each < self->controllers + self->count; each++) {
        if (each->poller) {
            tare_s7_poller_stop(each->poller);
        }
        if (each->client) {
            tare_s7_client_stop(each->client);
        }
    }
    if (self->watcher.run) {
        tare_timer_set(&self->timer, TARE_NEVER);
        tare_task_cancel(&self->watcher);
    }
    reach_stop(&self->network);
    free(self->sources);
}

/* Just after the points. */
extern const service s7_sources_service;
const service s7_sources_service = {.name = "s7",
                                    .order = ORDER_SOURCE + 1,
                                    .state_size = sizeof(s7_state),
                                    .plan = plan,
                                    .start = start,
                                    .measure = measure,
                                    .end = end};
