#include "mms_attribute.h"

#include <string.h>
#include <tare/goose.h>

#define NAME_LIMIT 129
#define LONGEST_PAUSE_MS 60000
/* A lifetime is twice the pause, and this much for a loop that is late. */
#define LIFETIME_MARGIN_MS 100
/* The header, the tags and lengths, the time, and every number at its widest. */
#define MOST_OVERHEAD (8 + 4 + 3 * 3 + 5 + 10 + 3 * 7 + 2 * 3 + 4 + 4)
/* No member is shorter than three bytes, at its longest. */
#define MOST_MEMBERS (TARE_ETHERNET_PAYLOAD_LIMIT / 3)

struct tare_goose_publisher {
    tare_task task;
    tare_timer timer;
    tare_goose_publisher_config config;
    tare_goose_publisher_counters counters;
    tare_ethernet *link;
    tare_points_cursor cursor;
    int64_t time;
    uint32_t state, sequence, pause_ms;
    size_t size;
    bool due;
    uint8_t changed[MOST_MEMBERS / 8 + 1]; /* The members with a value that has not been sent. */
    uint8_t
        data[TARE_ETHERNET_PAYLOAD_LIMIT]; /* The members, as of the last change that was taken. */
    uint8_t scratch[TARE_ETHERNET_FRAME_LIMIT];
};

_Static_assert(sizeof(tare_goose_publisher) + TARE_ALIGNMENT <= TARE_GOOSE_PUBLISHER_SIZE,
               "TARE_GOOSE_PUBLISHER_SIZE");

/* Zero is for the first message of a state, so both numbers wrap to one. */
static uint32_t following(uint32_t number) {
    return number % UINT32_MAX + 1;
}

static void begin_state(tare_goose_publisher *self, int64_t time) {
    self->time = time;
    self->state = following(self->state);
    self->sequence = 0;
    self->pause_ms = self->config.min_ms;
    self->due = true;
    self->counters.states++;
}

/* Returns false, and changes nothing, if it would replace a value that has not been sent. */
static bool take_change(tare_goose_publisher *self, const tare_sample *change) {
    tare_reader old = tare_reader_of(tare_slice_of(self->data, self->size));
    tare_writer fresh = tare_writer_of(self->scratch, sizeof self->data);
    bool ours = false, differs = false;
    for (uint32_t i = 0; i < self->config.count; i++) {
        if (self->config.members[i].point == change->point) {
            if (self->changed[i / 8] >> i % 8 & 1) {
                return false;
            }
            ours = true;
        }
    }
    tare_task_spend(&self->task, ours ? self->size : self->config.count);
    for (uint32_t i = 0; ours && i < self->config.count; i++) {
        tare_slice member = old.rest;
        size_t start = fresh.size;
        tare_mms_read_element(&old);
        member.size -= old.rest.size;
        if (self->config.members[i].point != change->point) {
            tare_write_bytes(&fresh, member);
            continue;
        }
        tare_mms_write_sample(&fresh, &self->config.members[i], change);
        if (!tare_slice_equal(member, tare_slice_after(tare_written(&fresh), start))) {
            self->changed[i / 8] |= (uint8_t)(1U << i % 8);
            differs = true;
        }
    }
    if (differs) {
        memcpy(self->data, self->scratch, self->size = fresh.size);
        if (!self->due || self->sequence) {
            begin_state(self, tare_points_now(self->config.points));
        }
    }
    return true;
}

static void take_changes(tare_goose_publisher *self) {
    tare_sample change;
    for (tare_status status; (status = tare_points_peek(&self->cursor, &change)) != TARE_AGAIN;) {
        if (status == TARE_OK && !take_change(self, &change)) {
            return;
        }
        self->counters.overflows += status != TARE_OK;
        tare_points_consume(&self->cursor);
    }
}

static bool transmit(tare_goose_publisher *self) {
    const tare_goose_publisher_config *config = &self->config;
    tare_writer payload = tare_writer_of(self->scratch, TARE_ETHERNET_PAYLOAD_LIMIT);
    tare_goose_write(&payload,
                     &(tare_goose_message){.appid = config->appid,
                                           .simulated = config->simulated,
                                           .control_block = tare_text(config->control_block),
                                           .data_set = tare_text(config->data_set),
                                           .id = tare_text(config->id),
                                           .lifetime_ms = 2 * self->pause_ms + LIFETIME_MARGIN_MS,
                                           .state = self->state,
                                           .sequence = self->sequence,
                                           .revision = config->revision,
                                           .time = self->time,
                                           .time_quality = mms_time_quality(self->time),
                                           .count = config->count,
                                           .data = {self->data, self->size}});
    tare_ethernet_frame frame = {.tagged = config->tagged,
                                 .priority = config->priority,
                                 .vlan = config->vlan,
                                 .data = tare_written(&payload)};
    memcpy(frame.destination, config->destination, sizeof frame.destination);
    tare_status status = tare_ethernet_send(self->link, &frame);
    if (status == TARE_AGAIN) {
        return false;
    }
    /* A frame that fails is like one that is lost: the next repeats it. */
    ++*(status == TARE_OK ? &self->counters.frames : &self->counters.failures);
    tare_timer_set(&self->timer, tare_task_now(&self->task) + TARE_MILLISECONDS(self->pause_ms));
    self->pause_ms = 2 * self->pause_ms < config->max_ms ? 2 * self->pause_ms : config->max_ms;
    self->sequence = following(self->sequence);
    self->due = false;
    memset(self->changed, 0, sizeof self->changed);
    return true;
}

static void run(tare_task *task) {
    tare_goose_publisher *self = TARE_CONTAINER(task, tare_goose_publisher, task);
    self->due = self->due || tare_timer_expired(&self->timer);
    do {
        take_changes(self);
    } while (self->due && transmit(self));
    /* What others publish would otherwise hold the port's buffers. */
    tare_ethernet_frame other;
    while (tare_ethernet_receive(self->link, tare_span_of(self->scratch, sizeof self->scratch),
                                 &other) == TARE_OK) {
    }
}

size_t tare_goose_payload_size(const tare_goose_publisher_config *config,
                               const tare_point_definition *definitions) {
    size_t size = MOST_OVERHEAD + tare_text(config->control_block).size +
                  tare_text(config->data_set).size +
                  tare_text(config->id ? config->id : config->control_block).size;
    for (uint32_t i = 0; i < config->count; i++) {
        const tare_mms_attribute *member = &config->members[i];
        mms_shape shape =
            tare_mms_shape(member, mms_has_point(member) ? &definitions[member->point] : NULL);
        size_t width = (size_t)(shape.size < 0 ? -shape.size : shape.size);
        size += shape.type == TARE_MMS_UNICODE    ? 4 + width
                : shape.type == TARE_MMS_UTC_TIME ? 10
                                                  : 3 + (width + 7) / 8;
    }
    return size;
}

size_t tare_goose_publisher_size(const tare_goose_publisher_config *config) {
    (void)config;
    return TARE_GOOSE_PUBLISHER_SIZE;
}

static bool is_valid(const tare_goose_publisher_config *config) {
    bool good = config->points && config->count && tare_points_total(config->points) &&
                tare_text(config->control_block).size && tare_text(config->data_set).size &&
                tare_mms_is_visible(config->control_block, NAME_LIMIT) &&
                tare_mms_is_visible(config->data_set, NAME_LIMIT) &&
                tare_mms_is_visible(config->id, NAME_LIMIT) && config->priority <= 7 &&
                config->vlan < 0xfff && config->min_ms <= config->max_ms &&
                config->max_ms <= LONGEST_PAUSE_MS;
    for (uint32_t i = 0; good && i < config->count; i++) {
        good = config->members[i].kind <= TARE_MMS_TIME && mms_has_point(&config->members[i]) &&
               tare_mms_attribute_is_valid(config->points, &config->members[i]);
    }
    return good;
}

tare_status tare_goose_publisher_start(tare_loop *loop, const tare_goose_publisher_config *config,
                                       tare_ethernet *link, tare_memory *memory,
                                       tare_goose_publisher **publisher) {
    static const uint8_t unset[6] = {0}, usual[6] = {0x01, 0x0c, 0xcd, 0x01};
    tare_goose_publisher_config full = *config;
    full.id = full.id ? full.id : full.control_block;
    full.revision = (uint32_t)TARE_DEFAULT(full.revision, 1);
    full.min_ms = (uint32_t)TARE_DEFAULT(full.min_ms, 4);
    full.max_ms = (uint32_t)TARE_DEFAULT(full.max_ms, 1000);
    if (!memcmp(full.destination, unset, sizeof unset)) {
        memcpy(full.destination, usual, sizeof usual);
    }
    if (link->type != TARE_GOOSE_ETHERTYPE || !is_valid(&full)) {
        return TARE_ERROR_ARGUMENT;
    }
    if (tare_goose_payload_size(&full, tare_points_definition(full.points, 0)) >
        TARE_ETHERNET_PAYLOAD_LIMIT) {
        return TARE_ERROR_LIMIT;
    }
    tare_goose_publisher *self = tare_memory_take(memory, tare_goose_publisher_size(config));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    self->config = full;
    self->link = link;
    tare_writer data = tare_writer_of(self->data, sizeof self->data);
    for (uint32_t i = 0; i < full.count; i++) {
        tare_sample sample;
        tare_points_get(full.points, full.members[i].point, &sample);
        tare_mms_write_sample(&data, &full.members[i], &sample);
    }
    self->size = data.size;
    begin_state(self, tare_points_now(full.points));
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    link->owner = &self->task;
    tare_points_follow(full.points, &self->cursor, TARE_POINTS_NEW, &self->task);
    *publisher = self;
    return TARE_OK;
}

void tare_goose_publisher_stop(tare_goose_publisher *publisher) {
    publisher->link->owner = NULL;
    tare_points_unfollow(&publisher->cursor);
    tare_timer_set(&publisher->timer, TARE_NEVER);
    tare_task_cancel(&publisher->task);
}

const tare_goose_publisher_counters *
tare_goose_publisher_count(const tare_goose_publisher *publisher) {
    return &publisher->counters;
}
