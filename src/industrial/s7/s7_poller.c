/* Reads sources on schedule, and carries out writes. */
#include "../../core/compiler.h"
#include "s7_wire.h"
#include <string.h>

#define FIRST_PAUSE_MS 250
/* Up to this many unused bytes cost less than another item would. */
#define MOST_GAP 16
/* Fits the smallest usual PDU, so that no value is read in two halves. */
#define MOST_MERGED 220
#define DATA_SIZE 940

/* A round is the sources of one period that follow each other. Its first entry has its state. */
typedef struct entry {
    tare_time due;
    uint32_t next, end;
    bool is_bad, is_apart;
} entry;

struct tare_s7_poller {
    tare_task task;
    tare_timer timer;
    tare_point_driver driver;
    tare_s7_poller_config config;
    tare_s7_poller_counters counters;
    tare_s7_call call;
    uint32_t pause_ms; /* Not zero while the controller is dead. */
    uint32_t called;   /* The round that is being read, or the source that is being written. */
    bool is_busy, writes;
    tare_s7_item items[S7_MOST_ITEMS];
    uint32_t members[S7_MOST_ITEMS]; /* How many sources each item has. */
    uint8_t data[DATA_SIZE];
    entry entries[];
};

_Static_assert(TARE_TAKE_SIZE(sizeof(tare_s7_poller)) <= TARE_S7_POLLER_SIZE(0) &&
                   sizeof(entry) <= 24,
               "TARE_S7_POLLER_SIZE");

static tare_time period_of(const tare_s7_poller *poller, uint32_t source) {
    return TARE_MILLISECONDS(TARE_DEFAULT(poller->config.sources[source].period_ms, 1000));
}

static void count_quality(tare_s7_poller *poller, uint32_t source, bool is_bad) {
    poller->counters.bad_sources += (uint32_t)(is_bad - poller->entries[source].is_bad);
    poller->entries[source].is_bad = is_bad;
}

static void mark_bad(tare_s7_poller *poller, uint32_t source, tare_status cause, uint16_t error) {
    poller->counters.last_failure = cause;
    poller->counters.last_error = error;
    count_quality(poller, source, true);
    tare_points_mark(poller->config.points, poller->config.sources[source].point, TARE_QUALITY_BAD);
}

static void take_value(tare_s7_poller *poller, uint32_t index, const uint8_t *data) {
    const tare_s7_source *source = &poller->config.sources[index];
    tare_value value;
    tare_status status = tare_s7_decode(&source->place, data, &value);
    if (status == TARE_OK) {
        status = tare_points_set(poller->config.points, source->point, value, TARE_QUALITY_GOOD, 0);
    }
    if (status == TARE_OK) {
        count_quality(poller, index, false);
    } else {
        mark_bad(poller, index, status, 0);
    }
}

static void take_item(tare_s7_poller *poller, uint32_t first, uint32_t end,
                      const tare_s7_item *item) {
    for (uint32_t i = first; i < end; i++) {
        const tare_s7_range *range = &poller->config.sources[i].place.range;
        const uint8_t *data = item->data + (range->start - item->range.start);
        poller->entries[i].is_apart = item->error != 0;
        if (!item->error) {
            uint8_t bit = range->is_bit && *data >> range->bit & 1;
            take_value(poller, i, range->is_bit ? &bit : data);
        } else if (end - first == 1) {
            mark_bad(poller, i, TARE_ERROR_REJECTED, item->error);
        }
    }
    tare_task_spend(&poller->task, 16 * (size_t)(end - first));
}

/* The round goes on from the first merged item that was refused. Missed rounds are not made up. */
static void end_read(tare_s7_poller *poller) {
    entry *round = &poller->entries[poller->called];
    uint32_t first = round->next;
    uint32_t again = UINT32_MAX;
    for (size_t i = 0; i < poller->call.count; first += poller->members[i++]) {
        take_item(poller, first, first + poller->members[i], &poller->items[i]);
        if (poller->items[i].error && poller->members[i] > 1 && again == UINT32_MAX) {
            again = first;
        }
    }
    round->next = again < first ? again : first;
    if (round->next == round->end) {
        tare_time now = tare_task_now(&poller->task);
        round->next = poller->called;
        round->due += period_of(poller, poller->called);
        poller->counters.overruns += round->due < now;
        round->due = round->due < now ? now : round->due;
    }
}

/* The point gets what the controller was sent, which scaling may have rounded. */
static void end_write(tare_s7_poller *poller, tare_status status) {
    if (status == TARE_OK) {
        bool is_text = poller->config.sources[poller->called].place.type == TARE_TYPE_TEXT;
        take_value(poller, poller->called, poller->data + !is_text);
    }
    tare_point_driver_finish(&poller->driver, status);
}

static void bury(tare_s7_poller *poller, tare_status cause) {
    uint64_t pause = poller->pause_ms ? 2 * (uint64_t)poller->pause_ms : FIRST_PAUSE_MS;
    poller->pause_ms = pause < poller->config.retry_ms ? (uint32_t)pause : poller->config.retry_ms;
    for (uint32_t i = 0; i < poller->config.count; i++) {
        mark_bad(poller, i, cause, 0);
        poller->entries[i].next = i;
        poller->entries[i].due = tare_task_now(&poller->task) + TARE_MILLISECONDS(poller->pause_ms);
    }
}

static void collect(tare_s7_poller *poller) {
    tare_status status = tare_s7_result(&poller->call);
    if (!poller->is_busy || status == TARE_AGAIN) {
        return;
    }
    poller->is_busy = false;
    if (poller->writes) {
        end_write(poller, status);
    }
    if (status != TARE_OK && status != TARE_ERROR_REJECTED) {
        bury(poller, status);
    } else if (!poller->writes) {
        poller->pause_ms = 0;
        end_read(poller);
    }
}

static bool send_items(tare_s7_poller *poller, int function, size_t count) {
    tare_status status = tare_s7_send(poller->config.client, &poller->call, function, poller->items,
                                      count, &poller->task);
    if (status != TARE_OK) {
        poller->call.result = status;
        tare_task_wake(&poller->task);
    }
    poller->writes = function == TARE_S7_WRITE;
    return poller->is_busy = true;
}

static bool start_write(tare_s7_poller *poller) {
    uint32_t point;
    tare_value value;
    while (tare_point_driver_take(&poller->driver, &point, &value) == TARE_OK) {
        for (poller->called = 0; poller->config.sources[poller->called].point != point;) {
            poller->called++;
        }
        /* The byte before stands for the maximum of a STRING, which is not written. */
        poller->data[0] = UINT8_MAX;
        poller->items->data = poller->data + 1;
        tare_status status = tare_s7_encode(&poller->config.sources[poller->called].place, value,
                                            poller->items->data, &poller->items->range);
        if (status == TARE_OK && !poller->pause_ms) {
            return send_items(poller, TARE_S7_WRITE, 1);
        }
        tare_point_driver_finish(&poller->driver,
                                 status == TARE_OK ? TARE_ERROR_UNREACHABLE : status);
    }
    return false;
}

/* The bytes of the source `first` and of its neighbours before `end`. Returns their number. */
static uint32_t merge(const tare_s7_poller *poller, uint32_t first, uint32_t end,
                      tare_s7_range *merged) {
    *merged = poller->config.sources[first].place.range;
    merged->is_bit = false;
    uint32_t i = first + 1;
    for (; i < end && !poller->entries[first].is_apart && !poller->entries[i].is_apart; i++) {
        const tare_s7_range *next = &poller->config.sources[i].place.range;
        uint32_t distance = next->start - merged->start;
        if (next->area != merged->area || next->block != merged->block ||
            distance > (uint32_t)merged->size + MOST_GAP || distance + next->size > MOST_MERGED) {
            break;
        }
        if (distance + next->size > merged->size) {
            merged->size = (uint16_t)(distance + next->size);
        }
    }
    return i - first;
}

/* Of the rounds that are due, takes the one that must end first, so that a long and slow one does
 * not hold up a fast one. Otherwise it sets the timer. */
static bool start_read(tare_s7_poller *poller) {
    tare_time earliest = TARE_NEVER;
    tare_time deadline = TARE_NEVER;
    for (uint32_t i = 0; i < poller->config.count; i = poller->entries[i].end) {
        tare_time due = poller->entries[i].due;
        earliest = due < earliest ? due : earliest;
        if (due <= tare_task_now(&poller->task) && due + period_of(poller, i) < deadline) {
            deadline = due + period_of(poller, i);
            poller->called = i;
        }
    }
    if (deadline == TARE_NEVER) {
        tare_timer_set(&poller->timer, earliest);
        return false;
    }
    const entry *round = &poller->entries[poller->called];
    size_t count = 0;
    size_t used = 0;
    for (uint32_t i = round->next; i < round->end && count < S7_MOST_ITEMS; count++) {
        tare_s7_item *item = &poller->items[count];
        i += poller->members[count] = merge(poller, i, round->end, &item->range);
        item->data = poller->data + used;
        if ((used += item->range.size) > DATA_SIZE) {
            break;
        }
    }
    return send_items(poller, TARE_S7_READ, count);
}

static void run(tare_task *task) {
    tare_s7_poller *poller = TARE_CONTAINER(task, tare_s7_poller, task);
    collect(poller);
    /* Reads and writes take turns, so that neither starves the other. */
    if (!poller->is_busy && !(poller->writes && start_read(poller)) && !start_write(poller)) {
        start_read(poller);
    }
}

size_t tare_s7_poller_size(const tare_s7_poller_config *config) {
    return TARE_S7_POLLER_SIZE(config->count);
}

tare_status tare_s7_poller_start(tare_loop *loop, const tare_s7_poller_config *config,
                                 tare_memory *memory, tare_s7_poller **poller) {
    for (uint32_t i = 0; i < config->count; i++) {
        if (!tare_s7_place_is_valid(&config->sources[i].place) ||
            config->sources[i].point >= tare_points_total(config->points)) {
            return TARE_ERROR_ARGUMENT;
        }
    }
    tare_s7_poller *self = tare_memory_take(memory, tare_s7_poller_size(config));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    self->config = *config;
    self->config.retry_ms = (uint32_t)TARE_DEFAULT(config->retry_ms, 2000);
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    tare_point_driver_init(&self->driver, &self->task);
    for (uint32_t i = config->count, end = i; i--;) {
        tare_status status =
            tare_points_drive(config->points, config->sources[i].point, &self->driver);
        if (status != TARE_OK) {
            tare_point_driver_stop(&self->driver);
            return status;
        }
        end = period_of(self, i) == period_of(self, end - 1) ? end : i + 1;
        self->entries[i] = (entry){.due = tare_task_now(&self->task), .next = i, .end = end};
    }
    tare_task_wake(&self->task);
    *poller = self;
    return TARE_OK;
}

void tare_s7_poller_stop(tare_s7_poller *poller) {
    tare_s7_cancel(&poller->call);
    tare_point_driver_stop(&poller->driver);
    tare_timer_set(&poller->timer, TARE_NEVER);
    tare_task_cancel(&poller->task);
}

const tare_s7_poller_counters *tare_s7_poller_count(const tare_s7_poller *poller) {
    return &poller->counters;
}
