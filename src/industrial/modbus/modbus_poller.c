/* Reads sources on schedule, carries out writes, and keeps dead units out of the way. */
#include "modbus_polling.h"
#include <string.h>

#define FIRST_PAUSE_MS 250
#define PROMPT_ANSWER TARE_MILLISECONDS(50)

_Static_assert(TARE_TAKE_SIZE(sizeof(tare_modbus_poller)) <= TARE_MODBUS_POLLER_SIZE(0) &&
                   sizeof(poll_entry) + 2 * sizeof(uint32_t) <= 40,
               "TARE_MODBUS_POLLER_SIZE");

static poll_entry *unit_of(tare_modbus_poller *poller, uint32_t entry) {
    return &poller->entries[poller->entries[entry].unit_start];
}

static void count_quality(tare_modbus_poller *poller, uint32_t entry, bool is_bad) {
    poller->counters.bad_sources += (uint32_t)(is_bad - poller->entries[entry].is_bad);
    poller->entries[entry].is_bad = is_bad;
}

static void mark_bad(tare_modbus_poller *poller, uint32_t first, uint32_t end, tare_status cause,
                     uint8_t exception) {
    poller->counters.last_failure = cause;
    poller->counters.last_exception = exception;
    for (; first < end; first++) {
        count_quality(poller, first, true);
        tare_points_mark(poller->config.points, poll_source(poller, first)->point,
                         TARE_QUALITY_BAD);
    }
}

static void take_value(tare_modbus_poller *poller, uint32_t entry, uint16_t first, tare_slice data,
                       int64_t time) {
    const tare_modbus_source *source = poll_source(poller, entry);
    uint8_t buffer[246];
    tare_writer text = tare_writer_of(buffer, sizeof buffer);
    tare_value value;
    tare_status status = tare_modbus_decode(&source->place, first, data, &text, &value);
    if (status != TARE_OK || (status = tare_points_set(poller->config.points, source->point, value,
                                                       TARE_QUALITY_GOOD, time)) != TARE_OK) {
        mark_bad(poller, entry, entry + 1, status, 0);
    } else {
        count_quality(poller, entry, false);
    }
}

/* A gateway that is slow to say that a unit is missing has waited for it. One that says so at once
 * holds nobody up, and may mean only these addresses. */
static bool shows_death(const tare_modbus_poller *poller, const tare_modbus_call *call) {
    const tare_modbus_client *client = poller->config.client;
    if (call->result != TARE_ERROR_REJECTED) {
        return call->result != TARE_OK && call->result != TARE_ERROR_CHECKSUM &&
               call->result != TARE_ERROR_PROTOCOL;
    }
    return call->reply.exception == TARE_MODBUS_NO_ANSWER && !client->is_serial &&
           tare_task_now(&poller->task) + client->timeout > call->deadline + PROMPT_ANSWER;
}

static void bury(tare_modbus_poller *poller, uint32_t entry, tare_status cause, uint8_t exception) {
    poll_entry *unit = unit_of(poller, entry);
    bool was_alive = unit->pause_ms == 0;
    uint64_t pause = was_alive ? FIRST_PAUSE_MS : 2 * (uint64_t)unit->pause_ms;
    unit->pause_ms = pause < poller->config.retry_ms ? (uint32_t)pause : poller->config.retry_ms;
    unit->due = tare_task_now(&poller->task) + TARE_MILLISECONDS(unit->pause_ms);
    if (was_alive) {
        poller->counters.dead_units++;
        mark_bad(poller, unit->unit_start, unit->unit_end, cause, exception);
        tare_modbus_reschedule(poller);
    }
}

static void revive(tare_modbus_poller *poller, uint32_t first) {
    poll_entry *unit = &poller->entries[first];
    unit->pause_ms = 0;
    poller->counters.dead_units--;
    for (uint32_t i = first; i < unit->unit_end; i++) {
        poller->entries[i].due = tare_task_now(&poller->task);
    }
    tare_modbus_reschedule(poller);
}

static void send_read(tare_modbus_poller *poller, tare_modbus_call *call, uint32_t group) {
    tare_modbus_request request = tare_modbus_group_request(poller, group);
    tare_status status = tare_modbus_send(
        poller->config.client, call, poll_source(poller, group)->unit, &request, &poller->task);
    if (status != TARE_OK) {
        call->result = status;
        tare_task_wake(&poller->task);
    }
}

static void end_read(tare_modbus_poller *poller, uint32_t group, tare_status status,
                     const tare_modbus_reply *reply) {
    uint32_t end = group + poller->entries[group].members;
    int64_t time = tare_points_now(poller->config.points);
    tare_task_spend(&poller->task, 16 * (size_t)(end - group));
    if (status == TARE_OK) {
        for (uint32_t i = group; i < end; i++) {
            take_value(poller, i, poll_source(poller, group)->place.address, reply->data, time);
        }
        return;
    }
    /* Some devices have holes between their blocks, or a limit below the standard's. */
    bool may_split = reply->exception == TARE_MODBUS_ILLEGAL_ADDRESS ||
                     reply->exception == TARE_MODBUS_ILLEGAL_VALUE;
    if (may_split && tare_modbus_split(poller, group)) {
        send_read(poller, &poller->call, poller->called = group);
    } else {
        mark_bad(poller, group, end, status, reply->exception);
    }
}

/* The point gets what the device was sent, which scaling may have rounded. */
static void end_write(tare_modbus_poller *poller, uint32_t entry, tare_status status) {
    tare_modbus_request sent;
    if (status == TARE_OK &&
        tare_modbus_parse_request(tare_slice_of(poller->call.pdu, poller->call.size), &sent) ==
            TARE_OK) {
        size_t skipped = sent.function == TARE_MODBUS_MASK_REGISTER ? 2 : 0;
        take_value(poller, entry, sent.address, tare_slice_after(sent.data, skipped), 0);
    }
    tare_point_driver_finish(&poller->driver, status);
}

static tare_status write_result(tare_status status, uint8_t exception) {
    return exception == TARE_MODBUS_ILLEGAL_VALUE ? TARE_ERROR_RANGE
           : exception == TARE_MODBUS_NO_PATH || exception == TARE_MODBUS_NO_ANSWER
               ? TARE_ERROR_UNREACHABLE
               : status;
}

static void collect(tare_modbus_poller *poller, tare_modbus_call *call, uint32_t *about) {
    tare_modbus_reply reply;
    uint32_t entry = *about;
    tare_status status = entry == NO_ENTRY ? TARE_AGAIN : tare_modbus_result(call, &reply);
    if (status == TARE_AGAIN) {
        return;
    }
    *about = NO_ENTRY;
    bool is_dead = shows_death(poller, call);
    if (call == &poller->call && poller->writes) {
        end_write(poller, entry, write_result(status, reply.exception));
    }
    if (is_dead) {
        bury(poller, entry, status, reply.exception);
    } else if (call == &poller->probe) {
        revive(poller, entry);
    } else if (!poller->writes) {
        end_read(poller, entry, status, &reply);
    }
}

static bool start_write(tare_modbus_poller *poller) {
    uint32_t point;
    tare_value value;
    while (tare_point_driver_take(&poller->driver, &point, &value) == TARE_OK) {
        uint32_t entry = tare_modbus_entry_of(poller, point);
        const tare_modbus_source *source = poll_source(poller, entry);
        uint8_t buffer[246];
        tare_writer data = tare_writer_of(buffer, sizeof buffer);
        tare_modbus_request request;
        tare_status status = tare_modbus_request_write(&source->place, value,
                                                       source->writes_multiple, &data, &request);
        if (status == TARE_OK) {
            status = unit_of(poller, entry)->pause_ms
                         ? TARE_ERROR_UNREACHABLE
                         : tare_modbus_send(poller->config.client, &poller->call, source->unit,
                                            &request, &poller->task);
        }
        if (status == TARE_OK) {
            poller->called = entry;
            return poller->writes = true;
        }
        tare_point_driver_finish(&poller->driver, status);
    }
    return false;
}

static tare_time next_read(const tare_modbus_poller *poller) {
    return poller->waiting ? poller->entries[poller->heap[0]].due : TARE_NEVER;
}

/* Rounds that were missed are not made up for. */
static bool start_read(tare_modbus_poller *poller) {
    tare_time now = tare_task_now(&poller->task);
    if (next_read(poller) > now) {
        return false;
    }
    poll_entry *group = &poller->entries[poller->called = poller->heap[0]];
    tare_time period = poll_period(poll_source(poller, poller->called));
    bool overran = group->due + period <= now;
    poller->counters.overruns += overran;
    group->due = (overran ? now : group->due) + period;
    poller->writes = false;
    tare_modbus_postpone(poller);
    send_read(poller, &poller->call, poller->called);
    return true;
}

/* On a serial line a try blocks the line for a whole timeout. It waits for a lull that long, but
 * for no more than the longest pause. Returns when to look again. */
static tare_time start_probe(tare_modbus_poller *poller) {
    const tare_modbus_client *client = poller->config.client;
    tare_time now = tare_task_now(&poller->task);
    tare_time due = TARE_NEVER;
    uint32_t chosen = NO_ENTRY;
    for (uint32_t i = 0; i < poller->config.count; i = poller->entries[i].unit_end) {
        if (poller->entries[i].pause_ms && poller->entries[i].due < due) {
            due = poller->entries[chosen = i].due;
        }
    }
    if (client->is_serial && due <= now &&
        (poller->called != NO_ENTRY ||
         next_read(poller) < now + client->timeout + client->timeout / 8)) {
        due = (due > poller->probed_at ? due : poller->probed_at) +
              TARE_MILLISECONDS(poller->config.retry_ms);
    }
    if (due > now) {
        return due;
    }
    poller->probed_at = now;
    send_read(poller, &poller->probe, poller->probed = chosen);
    poller->probe.doubtful = true;
    return TARE_NEVER;
}

static void run(tare_task *task) {
    tare_modbus_poller *poller = TARE_CONTAINER(task, tare_modbus_poller, task);
    collect(poller, &poller->call, &poller->called);
    collect(poller, &poller->probe, &poller->probed);
    /* Reads and writes take turns, so that neither starves the other. */
    if (poller->called == NO_ENTRY && !(poller->writes && start_read(poller)) &&
        !start_write(poller)) {
        start_read(poller);
    }
    tare_time read = poller->called == NO_ENTRY ? next_read(poller) : TARE_NEVER;
    tare_time probe = poller->counters.dead_units && poller->probed == NO_ENTRY
                          ? start_probe(poller)
                          : TARE_NEVER;
    tare_timer_set(&poller->timer, read < probe ? read : probe);
}

tare_status tare_modbus_poller_start(tare_loop *loop, const tare_modbus_poller_config *config,
                                     tare_memory *memory, tare_modbus_poller **poller) {
    const tare_modbus_client *client = config->client;
    for (uint32_t i = 0; i < config->count; i++) {
        const tare_modbus_source *source = &config->sources[i];
        if (!tare_modbus_place_size(&source->place) || (client->is_serial && source->unit == 0) ||
            source->point >= tare_points_total(config->points)) {
            return TARE_ERROR_ARGUMENT;
        }
    }
    tare_modbus_poller *self = tare_memory_take(memory, TARE_MODBUS_POLLER_SIZE(config->count));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    self->config = *config;
    self->config.retry_ms = (uint32_t)TARE_DEFAULT(
        config->retry_ms, client->is_serial ? 10 * client->timeout_ms : 2000);
    self->called = self->probed = NO_ENTRY;
    self->heap = (void *)(self->entries + config->count);
    self->by_point = self->heap + config->count;
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    tare_point_driver_init(&self->driver, &self->task);
    for (uint32_t i = 0; i < config->count; i++) {
        tare_status status =
            tare_points_drive(config->points, config->sources[i].point, &self->driver);
        if (status != TARE_OK) {
            tare_point_driver_stop(&self->driver);
            return status;
        }
    }
    tare_modbus_plan(self);
    tare_task_wake(&self->task);
    *poller = self;
    return TARE_OK;
}

void tare_modbus_poller_stop(tare_modbus_poller *poller) {
    tare_modbus_cancel(&poller->call);
    tare_modbus_cancel(&poller->probe);
    tare_point_driver_stop(&poller->driver);
    tare_timer_set(&poller->timer, TARE_NEVER);
    tare_task_cancel(&poller->task);
}

const tare_modbus_poller_counters *tare_modbus_poller_count(const tare_modbus_poller *poller) {
    return &poller->counters;
}
