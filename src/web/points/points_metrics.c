/* The text format of Prometheus, version 0.0.4. */
#include "item_reply.h"

#include <string.h>
#include <tare/number.h>
#include <tare/points_http.h>
#include <tare/url.h>

enum {
    POOL_USED,
    POOL_PEAK,
    POOL_LIMIT,
    POOL_REFUSALS,
    FIGURES,
    POINT_VALUES,
    POINT_QUALITIES,
    SECTIONS
};

static const char *const families[SECTIONS] = {
    "tare_pool_used",   "tare_pool_peak", "tare_pool_limit", "tare_pool_refusals_total", NULL,
    "tare_point_value", "tare_point_good"};

static void begin_sample(tare_writer *item, const char *name, bool first) {
    size_t size = strlen(name);
    if (first) {
        tare_write_text(item, "# TYPE ");
        tare_write_text(item, name);
        tare_write_text(item, size > 6 && strcmp(name + size - 6, "_total") == 0 ? " counter\n"
                                                                                 : " gauge\n");
    }
    tare_write_text(item, name);
}

/* `opening` is such as `{name`. */
static void write_label(tare_writer *item, const char *opening, const char *value) {
    tare_write_text(item, opening);
    tare_write_text(item, "=\"");
    for (; value && *value; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n') {
            tare_write_u8(item, '\\');
        }
        tare_write_u8(item, *value == '\n' ? 'n' : (uint8_t)*value);
    }
    tare_write_u8(item, '"');
}

static bool write_pool(const tare_metrics *metrics, const item_place *place, tare_writer *item) {
    tare_metrics_pool pool;
    if (!metrics->pool || !metrics->pool(place->index, &pool, metrics->user)) {
        return false;
    }
    const uint32_t values[] = {pool.usage.used, pool.usage.peak, pool.usage.limit,
                               pool.usage.refusals};
    begin_sample(item, families[place->section], place->index == 0);
    write_label(item, "{service", pool.service);
    write_label(item, ",pool", pool.name);
    tare_write_text(item, "} ");
    tare_write_decimal(item, values[place->section]);
    tare_write_u8(item, '\n');
    return true;
}

static bool write_figure(const tare_metrics *metrics, uint32_t index, tare_writer *item) {
    tare_metrics_figure figure, before;
    if (!metrics->figure || !metrics->figure(index, &figure, metrics->user)) {
        return false;
    }
    begin_sample(item, figure.name,
                 index == 0 || !metrics->figure(index - 1, &before, metrics->user) ||
                     strcmp(before.name, figure.name) != 0);
    if (figure.service) {
        write_label(item, "{service", figure.service);
    }
    tare_write_text(item, figure.service ? "} " : " ");
    tare_write_decimal(item, figure.value);
    tare_write_u8(item, '\n');
    return true;
}

static void write_number(tare_writer *item, tare_value value) {
    double number = tare_value_number(value);
    if (number - number != 0) {
        tare_write_text(item, number > 0 ? "+Inf" : number < 0 ? "-Inf" : "NaN");
    } else if (value.type == TARE_TYPE_BOOL) {
        tare_write_signed(item, value.as.integer);
    } else {
        tare_write_value(item, value);
    }
}

/* A text, or a point that has had no value, has only its quality. */
static bool write_point(const tare_points *points, const item_place *place, tare_writer *item) {
    if (place->index >= tare_points_total(points)) {
        return false;
    }
    const tare_point_definition *definition = tare_points_definition(points, place->index);
    bool is_value = place->section == POINT_VALUES;
    tare_sample sample;
    tare_points_get(points, place->index, &sample);
    begin_sample(item, families[place->section], place->index == 0);
    if (is_value && (!sample.has_value || definition->type == TARE_TYPE_TEXT)) {
        item->size -= strlen(families[POINT_VALUES]);
        return true;
    }
    write_label(item, "{name", definition->name);
    if (is_value) {
        write_label(item, ",unit", definition->unit);
    }
    tare_write_text(item, "} ");
    write_number(item,
                 is_value ? sample.value : tare_value_bool(sample.quality == TARE_QUALITY_GOOD));
    tare_write_u8(item, '\n');
    return true;
}

static bool wants_points(const tare_http_event *event) {
    uint8_t bytes[4];
    tare_writer value = tare_writer_of(bytes, sizeof bytes);
    return tare_form_value(event->request->query, "points", &value) != TARE_OK ||
           !tare_slice_equal(tare_written(&value), TARE_TEXT("off"));
}

static bool write_metric(const tare_http_event *event, item_place *place, tare_writer *item,
                         const void *user) {
    const tare_metrics *metrics = user;
    if (place->section == SECTIONS || (place->section == POINT_VALUES && place->index == 0 &&
                                       !(metrics->site && wants_points(event)))) {
        return false;
    }
    bool written = place->section < FIGURES    ? write_pool(metrics, place, item)
                   : place->section == FIGURES ? write_figure(metrics, place->index, item)
                                               : write_point(metrics->site->points, place, item);
    *place = written ? (item_place){place->section, place->index + 1}
                     : (item_place){place->section + 1, 0};
    return true;
}

tare_status tare_metrics_serve(const tare_http_event *event, void *metrics) {
    return tare_item_reply(event, "text/plain; version=0.0.4; charset=utf-8",
                           TARE_POINT_JSON_SIZE(0), write_metric, metrics);
}
