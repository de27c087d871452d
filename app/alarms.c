#include "alarms.h"

#include "command.h"
#include <stdio.h>
#include <tare/date.h>
#include <tare/number.h>

static bool has_news(const point_alarm *each) {
    return each->passed != each->told || each->raised != (each->side != 0);
}

static void judge(alarms *self, const tare_sample *change) {
    point_alarm *each = &self->of[change->point];
    double value = tare_value_number(change->value);
    /* A limit of 0.1 is to mean the same as a point's value of 0.1. */
    bool narrow = change->value.type == TARE_TYPE_F32;
    double high = each->high - (each->side > 0 ? each->deadband : 0);
    double low = each->low + (each->side < 0 ? each->deadband : 0);
    if (!change->has_value || change->quality == TARE_QUALITY_BAD || value != value) {
        return;
    }
    int side = (value > (narrow ? (float)high : high)) - (value < (narrow ? (float)low : low));
    if (side && side != each->side) {
        each->passed++;
        each->passed_side = side;
        each->value = change->value;
        each->time = change->time;
    }
    each->side = side;
    self->due = self->due || has_news(each);
}

static void write_line(const alarms *self, uint32_t point, tare_writer *line) {
    const point_alarm *each = &self->of[point];
    const tare_point_definition *definition = tare_points_definition(self->points, point);
    tare_write_text(line, definition->name);
    if (each->passed != each->told) {
        tare_write_text(line, each->passed_side > 0 ? " went above " : " went below ");
        tare_write_double(line, each->passed_side > 0 ? each->high : each->low);
        tare_write_text(line, ": ");
        tare_write_value(line, each->value);
        tare_write_text(line, tare_text(definition->unit).size ? " " : "");
        tare_write_bytes(line, tare_text(definition->unit));
        if (each->time) {
            tare_write_text(line, " on ");
            tare_write_http_date(line, each->time / 1000000);
        }
        if (each->passed - each->told > 1) {
            tare_write_text(line, ", the last of ");
            tare_write_decimal(line, each->passed - each->told);
            tare_write_text(line, " times");
        }
        tare_write_text(line, each->side ? "" : ". It");
    }
    tare_write_text(line, each->side ? ".\n" : " is within its limits again.\n");
}

static void begin_mail(alarms *self) {
    const char *name = NULL;
    unsigned count = 0;
    bool alarming = false;
    for (uint32_t point = 0; point < tare_points_total(self->points); point++) {
        const point_alarm *each = &self->of[point];
        bool passed = each->passed != each->told;
        if (has_news(each) && (!count++ || (passed && !alarming))) {
            name = tare_points_definition(self->points, point)->name;
        }
        alarming = alarming || passed;
    }
    self->due = false;
    if (!count) {
        return;
    }
    int size = snprintf(self->subject, sizeof self->subject, "%s: %s",
                        alarming ? "Alarm" : "Alarm over", name);
    if (count > 1) {
        snprintf(self->subject + size, sizeof self->subject - (size_t)size, " and %u more",
                 count - 1);
    }
    self->mail.subject = tare_text(self->subject);
    self->next = 0;
    self->unsent.size = 0;
    tare_status status = tare_smtp_send(self->client, &self->mail, &self->task, &self->stream);
    if (status != TARE_OK) {
        complain(EXIT_FAILED, "alarm: cannot mail: %s", tare_status_text(status));
    }
}

static void write_mail(alarms *self) {
    uint32_t count = tare_points_total(self->points);
    while (self->next <= count && tare_stream_write(self->stream, &self->unsent) == TARE_OK) {
        uint32_t point = self->next++;
        tare_writer line = tare_writer_of(self->line, sizeof self->line);
        if (point == count) {
            tare_stream_finish(self->stream);
            return;
        }
        point_alarm *each = &self->of[point];
        each->telling = each->passed;
        each->raising = each->side != 0;
        if (has_news(each)) {
            write_line(self, point, &line);
        }
        self->unsent = tare_written(&line);
    }
}

/* What a mail has failed to tell stays news for the next. */
static void end_mail(alarms *self, bool sent) {
    for (uint32_t point = 0; sent && point < tare_points_total(self->points); point++) {
        self->of[point].told = self->of[point].telling;
        self->of[point].raised = self->of[point].raising;
    }
    if (!sent || tare_smtp_refused(self->client)) {
        complain(EXIT_FAILED, "alarm: %s%s", tare_smtp_cause(self->client),
                 sent ? "" : "; the mail will be tried again");
    }
    ++*(sent ? &self->sent : &self->failed);
    tare_stream_close(self->stream);
    self->stream = NULL;
    self->due = true;
    tare_timer_set(&self->pause, tare_task_now(&self->task) + TARE_SECONDS(self->interval_s));
}

static void run(tare_task *task) {
    alarms *self = TARE_CONTAINER(task, alarms, task);
    tare_sample change;
    tare_slice nothing;
    tare_status status;
    while ((status = tare_points_peek(&self->cursor, &change)) != TARE_AGAIN) {
        if (status == TARE_OK) {
            judge(self, &change);
        }
        tare_points_consume(&self->cursor);
    }
    if (!self->stream && self->due && tare_timer_expired(&self->pause)) {
        begin_mail(self);
    } else if (self->stream && (status = tare_stream_peek(self->stream, &nothing)) != TARE_AGAIN) {
        end_mail(self, status == TARE_END);
    } else if (self->stream) {
        write_mail(self);
    }
}

void alarms_start(alarms *self) {
    tare_task_init(&self->task, tare_loop_scheduler(self->loop), run);
    tare_timer_init(&self->pause, &self->task);
    tare_timer_set(&self->pause, tare_task_now(&self->task));
    tare_points_follow(self->points, &self->cursor, TARE_POINTS_ALL, &self->task);
}

void alarms_stop(alarms *self) {
    if (self->stream) {
        tare_stream_abort(self->stream);
    }
    tare_points_unfollow(&self->cursor);
    tare_timer_set(&self->pause, TARE_NEVER);
    tare_task_cancel(&self->task);
}
