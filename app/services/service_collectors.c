/* syslog.url: the stack's log, and changes of points. statsd.url: the points, as gauges. */
#include "../collector.h"
#include "service_points.h"
#include <stdio.h>

#define TIME_TO_LEAVE TARE_SECONDS(2)
#define RETRY_PAUSE TARE_MILLISECONDS(20)

typedef struct outlet {
    const char *url;
    collector server;
    reach network;
    tare_task task;
    tare_timer timer;
    tare_points *points;
} outlet;

typedef struct collectors {
    outlet log, gauges;
    tare_syslog_config log_config;
    tare_syslog *syslog;
    tare_points_cursor cursor;
    tare_statsd_config gauges_config;
    tare_statsd *statsd;
    const char *tags;
    tare_time interval;
    uint32_t next_point;
} collectors;

static const setting_rule rules[] = {
    {"syslog.url", KIND_TEXT, NULL, 0, 0, "Sends the log: syslog://HOST, syslog+tcp or syslog+tls"},
    {"syslog.facility", KIND_NUMBER, "1", 1, 23, "16 to 23 are local0 to local7"},
    {"syslog.points", KIND_SWITCH, "off", 0, 0, "Also each change of a point"},
    {"syslog.ca", KIND_PATH, NULL, 0, 0, "Trust these certificates, not the system's roots"},
    {"syslog.cert", KIND_PATH, NULL, 0, 0, "A client certificate"},
    {"syslog.key", KIND_PATH, NULL, 0, 0, "Its key, unless that is in the same file"},
    {"statsd.url", KIND_TEXT, NULL, 0, 0,
     "Sends the points as gauges: statsd://HOST or statsd+tcp"},
    {"statsd.prefix", KIND_TEXT, "tare", 0, 0, "Each is PREFIX.NAME"},
    {"statsd.tags", KIND_TEXT, NULL, 0, 0, "Such as site:north,line:2"},
    {"statsd.interval", KIND_NUMBER, "10", 1, 86400, "Seconds between rounds"},
    {0},
};

/* The number is the one that RFC 5612 keeps for examples: the project has none of its own. */
static tare_status log_change(collectors *self, const tare_sample *change) {
    uint8_t bytes[TARE_POINT_TEXT_LIMIT];
    tare_writer value = tare_writer_of(bytes, sizeof bytes);
    if (change->has_value) {
        tare_write_value(&value, change->value);
    }
    tare_slice name = tare_text(tare_points_definition(self->log.points, change->point)->name);
    const tare_syslog_parameter parameters[] = {
        {"point@32473", "name", name},
        {"point@32473", "value", tare_written(&value)},
        {"point@32473", "quality", tare_text(tare_quality_name(change->quality))}};
    return tare_syslog_send(self->syslog, &(tare_syslog_message){TARE_LOG_INFO, "point", name,
                                                                 parameters, 3, change->time});
}

static void follow_points(tare_task *task) {
    static const tare_syslog_message missed = {
        TARE_LOG_WARNING, "point", .text = {(const uint8_t *)"changes were missed", 19}};
    collectors *self = TARE_CONTAINER(task, collectors, log.task);
    tare_sample change;
    tare_status status;
    while ((status = tare_points_peek(&self->cursor, &change)) != TARE_AGAIN) {
        status =
            status == TARE_OK ? log_change(self, &change) : tare_syslog_send(self->syslog, &missed);
        if (status == TARE_ERROR_EXHAUSTED) {
            tare_timer_set(&self->log.timer, tare_task_now(task) + RETRY_PAUSE);
            return;
        }
        tare_points_consume(&self->cursor);
    }
}

/* Texts, and values that are not good or not finite, leave a gap in the graph. */
static void send_gauges(tare_task *task) {
    collectors *self = TARE_CONTAINER(task, collectors, gauges.task);
    const tare_points *points = self->gauges.points;
    tare_status status = TARE_OK;
    while (self->next_point < tare_points_total(points) && status != TARE_ERROR_EXHAUSTED) {
        tare_sample now;
        tare_points_get(points, self->next_point, &now);
        tare_statsd_metric gauge = {tare_points_definition(points, now.point)->name,
                                    TARE_STATSD_GAUGE, now.value, .tags = self->tags};
        status = now.has_value && now.quality == TARE_QUALITY_GOOD
                     ? tare_statsd_send(self->statsd, &gauge)
                     : TARE_OK;
        self->next_point += status != TARE_ERROR_EXHAUSTED;
    }
    if (status == TARE_ERROR_EXHAUSTED || tare_statsd_flush(self->statsd) != TARE_OK) {
        tare_timer_set(&self->gauges.timer, tare_task_now(task) + RETRY_PAUSE);
        return;
    }
    self->next_point = 0;
    tare_timer_set(&self->gauges.timer, tare_task_now(task) + self->interval);
}

static int plan_outlet(gateway *all, outlet *self, const char *protocol, const setting *url) {
    reach *network = &self->network;
    if (!collector_read(&self->server, self->url = url->text, protocol) || self->server.path.size) {
        return complain(EXIT_USAGE, "%s: %s.url takes %s://HOST:PORT, with +tcp or +tls after %s",
                        url->origin, protocol, protocol, protocol);
    }
    if ((network->ca || network->certificate) && !self->server.secure) {
        return complain(EXIT_USAGE, "%s: certificates need %s+tls://", url->origin, protocol);
    }
    if (network->key && !network->certificate) {
        return complain(EXIT_USAGE, "%s.key needs %s.cert", protocol, protocol);
    }
    gateway_budget_sockets(all, 3);
    return reach_load(network) &&
                   (!self->server.secure || network->ca || load_anchors(NULL, &network->anchors))
               ? EXIT_DONE
               : EXIT_USAGE;
}

static int plan(gateway *all, void *state) {
    collectors *self = state;
    const setting *log = gateway_setting(all, "syslog.url");
    const setting *gauges = gateway_setting(all, "statsd.url");
    self->log.network.ca = gateway_setting(all, "syslog.ca")->text;
    self->log.network.certificate = gateway_setting(all, "syslog.cert")->text;
    self->log.network.key = gateway_setting(all, "syslog.key")->text;
    if ((log->text && plan_outlet(all, &self->log, "syslog", log)) ||
        (gauges->text && plan_outlet(all, &self->gauges, "statsd", gauges))) {
        return EXIT_USAGE;
    }
    uint8_t facility = (uint8_t)gateway_setting(all, "syslog.facility")->number;
    self->log_config =
        (tare_syslog_config){self->log.server.to, {collector_host_name(), "tare", facility}, 8192};
    self->gauges_config = (tare_statsd_config){
        self->gauges.server.to, gateway_setting(all, "statsd.prefix")->text, .packet_size = 1432};
    self->tags = gateway_setting(all, "statsd.tags")->text;
    self->interval = TARE_SECONDS(gateway_setting(all, "statsd.interval")->number);
    if (tare_text(self->tags).size + tare_text(self->gauges_config.prefix).size > 512) {
        return complain(EXIT_USAGE, "statsd.prefix and statsd.tags have up to 512 bytes together");
    }
    if (log->text) {
        gateway_budget(all, "syslog",
                       reach_size(&self->log.network) + tare_syslog_size(&self->log_config),
                       "a queue, a resolver and TLS");
    }
    if (gauges->text) {
        gateway_budget(all, "statsd",
                       reach_size(&self->gauges.network) + tare_statsd_size(&self->gauges_config),
                       "a queue, a resolver and TLS");
    }
    return EXIT_DONE;
}

static tare_status join(gateway *all, outlet *self, void (*run)(tare_task *task),
                        tare_destination *to) {
    tare_status status = reach_join(&self->network, gateway_loop(all), gateway_memory(all));
    collector_join(&self->server, &self->network);
    *to = self->server.to;
    self->points = gateway_points(all);
    tare_task_init(&self->task, tare_loop_scheduler(gateway_loop(all)), run);
    tare_timer_init(&self->timer, &self->task);
    return status;
}

static void log_twice(const tare_log_event *event, void *client) {
    gateway_print_log(event, NULL);
    tare_syslog_log(event, client);
}

static int start(gateway *all, void *state) {
    collectors *self = state;
    tare_loop *loop = gateway_loop(all);
    tare_memory *memory = gateway_memory(all);
    tare_status status;
    if (self->log.url) {
        if ((status = join(all, &self->log, follow_points, &self->log_config.to)) ||
            (status = tare_syslog_start(loop, &self->log_config, memory, &self->syslog))) {
            return complain(EXIT_FAILED, "cannot start syslog: %s", tare_status_text(status));
        }
        tare_loop_set_log(loop, log_twice, self->syslog);
        tare_log(loop, TARE_LOG_INFO, "gateway", "started", TARE_OK);
        if (gateway_setting(all, "syslog.points")->number) {
            tare_points_follow(self->log.points, &self->cursor, TARE_POINTS_ALL, &self->log.task);
        }
    }
    if (self->gauges.url) {
        if ((status = join(all, &self->gauges, send_gauges, &self->gauges_config.to)) ||
            (status = tare_statsd_start(loop, &self->gauges_config, memory, &self->statsd))) {
            return complain(EXIT_FAILED, "cannot start StatsD: %s", tare_status_text(status));
        }
        tare_task_wake(&self->gauges.task);
    }
    return EXIT_DONE;
}

static void describe(gateway *all, void *state, bool checking) {
    const collectors *self = state;
    (void)all, (void)checking;
    if (self->log.url) {
        printf("syslog: the log goes to %s\n", self->log.url);
    }
    if (self->gauges.url) {
        printf("statsd: the points go to %s\n", self->gauges.url);
    }
}

static void measure(void *state, usage_report *report, void *user) {
    const collectors *self = state;
    if (self->syslog) {
        report("syslog_bytes", &tare_syslog_count(self->syslog)->queue, user);
    }
    if (self->statsd) {
        report("statsd_bytes", &tare_statsd_count(self->statsd)->queue, user);
    }
}

static void leave(outlet *self, const tare_delivery *delivery) {
    tare_timer_set(&self->timer, TARE_NEVER);
    tare_task_cancel(&self->task);
    tare_status status = collector_drain(self->network.loop, delivery, TIME_TO_LEAVE);
    if (status != TARE_OK) {
        complain(EXIT_FAILED, "%u bytes for %s were not sent: %s", delivery->queue.used, self->url,
                 tare_status_text(status));
    }
}

static void end(gateway *all, void *state) {
    collectors *self = state;
    if (self->statsd) {
        leave(&self->gauges, tare_statsd_count(self->statsd));
        tare_statsd_stop(self->statsd);
    }
    if (self->syslog) {
        tare_points_unfollow(&self->cursor);
        tare_log(gateway_loop(all), TARE_LOG_INFO, "gateway", "stopping", TARE_OK);
        tare_loop_set_log(gateway_loop(all), gateway_print_log, NULL);
        leave(&self->log, tare_syslog_count(self->syslog));
        tare_syslog_stop(self->syslog);
    }
    reach_stop(&self->gauges.network);
    reach_stop(&self->log.network);
}

/* It turns the loop to end, which is safe only while all the others are up. */
extern const service collectors_service;
const service collectors_service = {.name = "collectors",
                                    .order = ORDER_GUARD + 9,
                                    .rules = rules,
                                    .state_size = sizeof(collectors),
                                    .plan = plan,
                                    .start = start,
                                    .describe = describe,
                                    .measure = measure,
                                    .end = end};
