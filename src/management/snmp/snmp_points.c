/* tarePointTable and tarePointChanged of TARE-MIB. */
#include <string.h>
#include <tare/snmp_points.h>

enum {
    INDEX = 1,
    NAME,
    TYPE,
    UNIT,
    WRITABLE,
    QUALITY,
    TEXT,
    INTEGER,
    THOUSANDTHS,
    COLUMNS = THOUSANDTHS
};

/* The arcs of an entry: enterprises, the maker's number, the module, its table, its entry. */
#define MODULE_ARCS 8
#define ENTRY_ARCS 10

static int give_integer(tare_value number, tare_snmp_value *value) {
    number = tare_value_round(number);
    if (tare_value_convert(&number, TARE_TYPE_I32) != TARE_OK) {
        return TARE_SNMP_ABSENT;
    }
    *value = tare_snmp_number(TARE_SNMP_INTEGER, number.as.integer);
    return TARE_SNMP_DONE;
}

static int read_column(tare_snmp_points *self, const tare_sample *sample, uint32_t column,
                       tare_snmp_value *value) {
    const tare_point_definition *point = tare_points_definition(self->points, sample->point);
    bool is_text = point->type == TARE_TYPE_TEXT;
    tare_writer text = tare_writer_of(self->text, sizeof self->text);
    if (column == INDEX || (column >= TEXT && !sample->has_value) || (column > TEXT && is_text)) {
        return TARE_SNMP_ABSENT;
    }
    switch (column) {
    case NAME:
        *value = tare_snmp_string(tare_text(point->name));
        break;
    case TYPE:
        *value = tare_snmp_number(TARE_SNMP_INTEGER, point->type);
        break;
    case UNIT:
        *value = tare_snmp_string(tare_text(point->unit));
        break;
    case WRITABLE:
        *value = tare_snmp_number(TARE_SNMP_INTEGER, point->writable ? 1 : 2);
        break;
    case QUALITY:
        *value = tare_snmp_number(TARE_SNMP_INTEGER, sample->quality + 1);
        break;
    case TEXT:
        if (!is_text) {
            tare_write_value(&text, sample->value);
        }
        *value = tare_snmp_string(is_text ? sample->value.as.text : tare_written(&text));
        break;
    case INTEGER:
        return give_integer(sample->value, value);
    default:
        return give_integer(tare_value_f64(tare_value_number(sample->value) * 1000), value);
    }
    return TARE_SNMP_DONE;
}

static int check(const tare_snmp_points *self, uint32_t point, const tare_snmp_event *event,
                 tare_value *value) {
    const tare_point_definition *definition = tare_points_definition(self->points, point);
    if (event->column < TEXT || !definition->writable ||
        (event->column > TEXT && definition->type == TARE_TYPE_TEXT)) {
        return TARE_SNMP_NOT_WRITABLE;
    }
    if (event->value.type != (event->column == TEXT ? TARE_SNMP_STRING : TARE_SNMP_INTEGER)) {
        return TARE_SNMP_WRONG_TYPE;
    }
    tare_status status = TARE_OK;
    if (event->column == TEXT) {
        status = tare_value_parse(event->value.as.bytes, definition->type, value);
    } else if (event->column == INTEGER) {
        *value = tare_value_integer(event->value.as.integer);
    } else {
        *value = tare_value_f64((double)event->value.as.integer / 1000);
    }
    status = status == TARE_OK ? tare_points_check(self->points, point, value) : status;
    return status == TARE_OK            ? TARE_SNMP_DONE
           : status == TARE_ERROR_LIMIT ? TARE_SNMP_WRONG_LENGTH
                                        : TARE_SNMP_WRONG_VALUE;
}

static int set(tare_snmp_points *self, uint32_t point, const tare_snmp_event *event) {
    tare_value value;
    tare_status status = TARE_ERROR_RANGE;
    if (event->repeated) {
        status = tare_point_command_result(&self->command);
    } else if (check(self, point, event, &value) == TARE_SNMP_DONE) {
        status = tare_points_write(self->points, &self->command, point, value, event->task);
    }
    return status == TARE_OK      ? TARE_SNMP_DONE
           : status == TARE_AGAIN ? TARE_SNMP_LATER
                                  : TARE_SNMP_FAILED;
}

static int serve(tare_snmp_event *event, void *user) {
    tare_snmp_points *self = user;
    uint32_t rows = event->column == INDEX ? 0 : tare_points_total(self->points);
    uint32_t row = tare_snmp_row(event, rows);
    tare_sample sample;
    tare_value value;
    if (event->type == TARE_SNMP_NEXT_ROW) {
        return tare_snmp_next_numbered(event, rows);
    }
    if (!row) {
        return TARE_SNMP_ABSENT;
    }
    switch (event->type) {
    case TARE_SNMP_GET:
        tare_points_get(self->points, row - 1, &sample);
        return read_column(self, &sample, event->column, &event->value);
    case TARE_SNMP_CHECK:
        return check(self, row - 1, event, &value);
    case TARE_SNMP_SET:
        return set(self, row - 1, event);
    default:
        tare_point_command_cancel(&self->command);
        return TARE_SNMP_DONE;
    }
}

tare_snmp_table tare_snmp_points_init(tare_snmp_points *self, tare_points *points,
                                      uint32_t enterprise) {
    *self = (tare_snmp_points){.points = points, .entry = {1, 3, 6, 1, 4, 1, enterprise, 1, 1, 1}};
    return (tare_snmp_table){TARE_SNMP_OID(self->entry), COLUMNS, false, true, serve, self};
}

static tare_status notify(tare_snmp_points *self, const tare_sample *change) {
    static const uint8_t columns[] = {NAME, QUALITY, TEXT};
    uint32_t names[sizeof columns + 1][ENTRY_ARCS + 2];
    tare_snmp_variable variables[sizeof columns];
    for (size_t i = 0; i <= sizeof columns; i++) {
        memcpy(names[i], self->entry, sizeof self->entry);
    }
    for (size_t i = 0; i < sizeof columns; i++) {
        names[i][ENTRY_ARCS] = columns[i];
        names[i][ENTRY_ARCS + 1] = change->point + 1;
        variables[i] =
            (tare_snmp_variable){TARE_SNMP_OID(names[i]), tare_snmp_string(TARE_TEXT(""))};
        read_column(self, change, columns[i], &variables[i].value);
    }
    tare_snmp_oid kind = {names[sizeof columns], ENTRY_ARCS};
    names[sizeof columns][MODULE_ARCS] = 0;
    tare_status status =
        tare_snmp_notify(self->notifier, kind, variables, sizeof columns, &self->task);
    /* The manager can fetch a text that does not fit. */
    return status == TARE_ERROR_SPACE
               ? tare_snmp_notify(self->notifier, kind, variables, sizeof columns - 1, &self->task)
               : status;
}

static void follow(tare_task *task) {
    tare_snmp_points *self = TARE_CONTAINER(task, tare_snmp_points, task);
    tare_sample change;
    tare_status status;
    while ((status = tare_points_peek(&self->cursor, &change)) != TARE_AGAIN) {
        if (status == TARE_OK && (!self->watched || self->watched[change.point]) &&
            notify(self, &change) == TARE_AGAIN) {
            return;
        }
        tare_points_consume(&self->cursor);
    }
}

void tare_snmp_points_watch(tare_snmp_points *self, tare_loop *loop, tare_snmp_notifier *notifier,
                            const bool *watched) {
    self->notifier = notifier;
    self->watched = watched;
    tare_task_init(&self->task, tare_loop_scheduler(loop), follow);
    tare_points_follow(self->points, &self->cursor, TARE_POINTS_NEW, &self->task);
}

void tare_snmp_points_unwatch(tare_snmp_points *self) {
    if (self->notifier) {
        tare_points_unfollow(&self->cursor);
        tare_task_cancel(&self->task);
        self->notifier = NULL;
    }
}
