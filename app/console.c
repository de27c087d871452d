#include "console.h"

#include <tare/encoding.h>
#include <tare/number.h>

#define NAME_COLUMN 28
/* The most that a character of text and then the end of a point's line take. */
#define LINE_END_SIZE (4 + 1 + TARE_POINT_UNIT_LIMIT + sizeof " (uncertain)\n")

typedef struct place {
    uint32_t index;
    uint32_t shown; /* Of a text that takes several calls. */
    uint64_t total;
} place;

_Static_assert(sizeof(place) <= TARE_SSH_CALL_STATE_SIZE &&
                   sizeof(tare_point_command) + 8 <= TARE_SSH_CALL_STATE_SIZE,
               "a command's state fits");

/* At least one space. */
static void pad(tare_writer *out, size_t column) {
    do {
        tare_write_u8(out, ' ');
    } while (out->size < column && out->status == TARE_OK);
}

static void write_label(tare_writer *out, const char *first, const char *second) {
    tare_write_text(out, first ? first : "");
    tare_write_text(out, first && second ? "." : "");
    tare_write_text(out, second ? second : "");
    pad(out, NAME_COLUMN);
}

static tare_status end_with(tare_writer *out, uint64_t number, const char *rest) {
    tare_write_decimal(out, number);
    tare_write_text(out, rest);
    return TARE_AGAIN;
}

static bool next_figure(const console *self, place *at, bool budget, tare_metrics_figure *figure) {
    const tare_metrics *metrics = self->metrics;
    while (metrics->figure && metrics->figure(at->index, figure, metrics->user)) {
        at->index++;
        if (tare_slice_equal(tare_text(figure->name), TARE_TEXT(CONSOLE_BUDGET_FIGURE)) == budget) {
            return true;
        }
    }
    return false;
}

static tare_status run_status(tare_ssh_call *call, void *user) {
    const console *self = user;
    tare_writer *out = &call->output;
    tare_metrics_figure figure;
    if (call->step == 0) {
        write_label(out, "user", NULL);
        tare_write_text(out, call->identity->name);
        tare_write_text(out, ", ");
        tare_write_text(out, tare_role_name(call->identity->rights));
        tare_write_u8(out, '\n');
        return TARE_AGAIN;
    }
    if (call->step == 1) {
        write_label(out, "uptime", NULL);
        return end_with(out, (tare_task_now(call->task) - self->started) / TARE_SECONDS(1), " s\n");
    }
    if (call->step == 2) {
        write_label(out, "points", NULL);
        return end_with(out, tare_points_total(self->points), "\n");
    }
    if (!next_figure(self, call->state, false, &figure)) {
        return TARE_OK;
    }
    write_label(out, figure.service, figure.name);
    return end_with(out, figure.value, "\n");
}

/* The budgets, their total, and then the pools, which `shown` counts from one. */
static tare_status run_memory(tare_ssh_call *call, void *user) {
    const console *self = user;
    place *at = call->state;
    tare_writer *out = &call->output;
    tare_metrics_figure figure;
    tare_metrics_pool pool;
    if (!at->shown && next_figure(self, at, true, &figure)) {
        at->total += figure.value;
        write_label(out, figure.service, NULL);
        return end_with(out, figure.value, " bytes\n");
    }
    if (at->shown++ == 0) {
        write_label(out, "total", NULL);
        return end_with(out, at->total, " bytes\n\n");
    }
    if (!self->metrics->pool || !self->metrics->pool(at->shown - 2, &pool, self->metrics->user)) {
        return TARE_OK;
    }
    write_label(out, pool.service, pool.name);
    end_with(out, pool.usage.used, " of ");
    end_with(out, pool.usage.limit, ", peak ");
    end_with(out, pool.usage.peak, ", refused ");
    return end_with(out, pool.usage.refusals, "\n");
}

/* TARE_AGAIN if there is more of a text. A line break in one must not look like another point. */
static tare_status write_point(tare_writer *out, const console *self, uint32_t point,
                               uint32_t *shown) {
    const char *unit = tare_points_definition(self->points, point)->unit;
    tare_sample sample;
    tare_points_get(self->points, point, &sample);
    if (!sample.has_value) {
        tare_write_u8(out, '-');
    } else if (sample.value.type != TARE_TYPE_TEXT) {
        tare_write_value(out, sample.value);
    } else {
        for (tare_slice rest; (rest = tare_slice_after(sample.value.as.text, *shown)).size;) {
            size_t size = tare_utf8_size(rest);
            if (out->capacity - out->size < LINE_END_SIZE) {
                return TARE_AGAIN;
            }
            tare_write_bytes(out, rest.data[0] == '\n' ? TARE_TEXT("\\n")
                                                       : tare_slice_first(rest, size));
            *shown += size ? (uint32_t)size : 1;
        }
    }
    if (unit && *unit) {
        tare_write_u8(out, ' ');
        tare_write_text(out, unit);
    }
    if (sample.quality != TARE_QUALITY_GOOD) {
        tare_write_text(out, " (");
        tare_write_text(out, tare_quality_name(sample.quality));
        tare_write_u8(out, ')');
    }
    tare_write_u8(out, '\n');
    *shown = 0;
    return TARE_OK;
}

static const char *point_name(uint32_t index, void *user) {
    const tare_points *points = ((const console *)user)->points;
    return index < tare_points_total(points) ? tare_points_definition(points, index)->name : NULL;
}

static tare_status run_points(tare_ssh_call *call, void *user) {
    place *at = call->state;
    const char *name = point_name(at->index, user);
    if (!name) {
        return TARE_OK;
    }
    if (!at->shown) {
        write_label(&call->output, name, NULL);
    }
    at->index += write_point(&call->output, user, at->index, &at->shown) == TARE_OK;
    return TARE_AGAIN;
}

static tare_status report(tare_ssh_call *call, tare_slice name, tare_status status) {
    if (status > TARE_END) {
        tare_write_bytes(&call->output, tare_slice_first(name, TARE_POINT_NAME_LIMIT));
        tare_write_text(&call->output, ": ");
        tare_write_text(&call->output, status == TARE_ERROR_NOT_FOUND ? "no such point"
                                                                      : tare_status_text(status));
        tare_write_u8(&call->output, '\n');
    }
    return status;
}

static tare_slice unquoted(tare_slice text) {
    return text.size >= 2 && text.data[0] == '"' && text.data[text.size - 1] == '"'
               ? tare_slice_of(text.data + 1, text.size - 2)
               : text;
}

static tare_status run_get(tare_ssh_call *call, void *user) {
    const console *self = user;
    tare_slice name = unquoted(call->arguments);
    uint32_t point;
    if (name.size == 0) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_status status = tare_points_find(self->points, name, &point);
    return status == TARE_OK
               ? write_point(&call->output, self, point, &((place *)call->state)->shown)
               : report(call, name, status);
}

/* A name may have spaces, so it is the longest run of words that is a point's and leaves a value.
 */
static tare_status split_setting(const console *self, tare_slice words, tare_slice *name,
                                 uint32_t *point) {
    tare_status status = TARE_ERROR_ARGUMENT;
    for (size_t size = words.size < TARE_POINT_NAME_LIMIT + 3 ? words.size
                                                              : TARE_POINT_NAME_LIMIT + 3;
         size-- > 0 && status != TARE_OK;) {
        if (words.data[size] == ' ' || words.data[size] == '\t') {
            *name = tare_slice_first(words, size);
            status = tare_points_find(self->points, unquoted(*name), point);
        }
    }
    return status;
}

static tare_status run_set(tare_ssh_call *call, void *user) {
    const console *self = user;
    struct {
        tare_point_command command;
        bool sent;
    } *write = call->state;
    tare_slice name = {0};
    tare_value value;
    uint32_t point = 0;
    if (call->cancelled) {
        tare_point_command_cancel(&write->command);
        return TARE_OK;
    }
    tare_status status = split_setting(self, call->arguments, &name, &point);
    if (status == TARE_ERROR_ARGUMENT) {
        return status;
    }
    if (write->sent) {
        return report(call, name, tare_point_command_result(&write->command));
    }
    if (status == TARE_OK) {
        tare_slice text = unquoted(tare_slice_trim(tare_slice_after(call->arguments, name.size)));
        status = tare_value_parse(text, tare_points_definition(self->points, point)->type, &value);
    }
    if (status == TARE_OK) {
        status = tare_points_write(self->points, &write->command, point, value, call->task);
        write->sent = true;
    }
    return report(call, name, status);
}

static const tare_ssh_command commands[] = {
    {"help", NULL, "Lists the commands; \"exit\" leaves", 0, tare_ssh_help, NULL},
    {"status", NULL, "Shows the user, the uptime and counters", TARE_MAY_READ, run_status, NULL},
    {"memory", NULL, "Shows each budget and pool", TARE_MAY_READ, run_memory, NULL},
    {"points", NULL, "Lists the points", TARE_MAY_READ, run_points, NULL},
    {"get", "NAME", "Reads a point", TARE_MAY_READ, run_get, point_name},
    {"set", "NAME VALUE", "Writes a point", TARE_MAY_WRITE, run_set, point_name},
};

void console_init(console *self, tare_loop *loop, tare_points *points,
                  const tare_metrics *metrics) {
    *self = (console){.points = points,
                      .metrics = metrics,
                      .started = tare_loop_scheduler(loop)->now,
                      .shell = {.commands = commands,
                                .command_count = sizeof commands / sizeof commands[0],
                                .user = self,
                                .greeting = "Tare gateway. Type \"help\" for the commands.\n",
                                .prompt = "tare> "}};
}
