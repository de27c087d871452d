#include "bench.h"

#include <tare/statsd.h>
#include <tare/syslog.h>

static tare_writer *fresh_line(bench_state *state) {
    tare_writer *line = state->context;
    *line = tare_writer_of(state->output, 256);
    return line;
}

static void log_line(bench_state *state) {
    static const tare_syslog_sender sender = {"pump", "drive", 16};
    static const tare_syslog_message message = {
        TARE_LOG_INFO, .text = {(const uint8_t *)"up to speed", 11}, .time = 1893456000500000};
    tare_syslog_write(fresh_line(state), &sender, &message);
}

static bool check_log_line(bench_state *state) {
    log_line(state);
    return tare_slice_equal(
        tare_written(state->context),
        TARE_TEXT("<134>1 2030-01-01T00:00:00.500000Z pump drive - - - up to speed"));
}

static void metric_line(bench_state *state) {
    static const tare_statsd_metric metric = {
        "starts", TARE_STATSD_COUNTER, {TARE_TYPE_U32, {12}}, 250, "site:north"};
    tare_statsd_write(fresh_line(state), "pump", &metric);
}

static bool check_metric_line(bench_state *state) {
    metric_line(state);
    return tare_slice_equal(tare_written(state->context),
                            TARE_TEXT("pump.starts:12|c|@0.25|#site:north"));
}

static const bench_case cases[] = {
    {.name = "syslog_line", .prepare = check_log_line, .run = log_line},
    {.name = "statsd_line", .prepare = check_metric_line, .run = metric_line}};
BENCH_GROUP(collectors, cases);
