#include "mms_attribute.h"

#include <string.h>
#include <tare/goose.h>

#define MOST_LEAVES (TARE_ETHERNET_PAYLOAD_LIMIT / 2)
#define MOST_DEPTH 10

/* The last message that was accepted of one subscription. */
typedef struct heard {
    tare_time deadline; /* TARE_NEVER unless it is alive. */
    int64_t time;
    uint32_t state, sequence;
} heard;

struct tare_goose_subscriber {
    tare_task task;
    tare_timer timer;
    tare_goose_subscriber_config config;
    tare_goose_subscriber_counters counters;
    tare_ethernet *link;
    uint16_t leaf_count;
    uint16_t leaves[MOST_LEAVES]; /* Where each begins in the frame. */
    uint8_t frame[TARE_ETHERNET_FRAME_LIMIT];
    heard last[];
};

_Static_assert(sizeof(tare_goose_subscriber) + TARE_ALIGNMENT <= TARE_GOOSE_SUBSCRIBER_SIZE(0) &&
                   sizeof(heard) <= 24,
               "TARE_GOOSE_SUBSCRIBER_SIZE");

/* Returns whether every one is well formed. */
static bool find_leaves(tare_goose_subscriber *self, tare_slice data) {
    tare_slice outer[MOST_DEPTH];
    tare_reader reader = tare_reader_of(data);
    self->leaf_count = 0;
    for (size_t depth = 0; reader.rest.size || depth;) {
        const uint8_t *start = reader.rest.data;
        tare_mms_data member;
        if (!reader.rest.size) {
            reader.rest = outer[--depth];
            continue;
        }
        tare_mms_read_data(&reader, &member);
        bool nests = member.type == TARE_MMS_ARRAY || member.type == TARE_MMS_STRUCTURE;
        if (reader.status != TARE_OK ||
            (nests ? depth == MOST_DEPTH : self->leaf_count == MOST_LEAVES)) {
            return false;
        }
        if (nests) {
            outer[depth++] = reader.rest;
            reader.rest = member.bytes;
        } else {
            self->leaves[self->leaf_count++] = (uint16_t)(start - self->frame);
        }
    }
    return true;
}

/* One that is not there is a failure. */
static tare_mms_data leaf_at(const tare_goose_subscriber *self, uint16_t place) {
    tare_mms_data leaf = {.type = TARE_MMS_FAILURE};
    if (place && place <= self->leaf_count) {
        tare_reader reader = tare_reader_of(tare_slice_after(
            tare_slice_of(self->frame, sizeof self->frame), self->leaves[place - 1]));
        tare_mms_read_data(&reader, &leaf);
    }
    return leaf;
}

/* The first 32, from the top of the result. */
static uint32_t bits_of(const tare_mms_data *leaf) {
    uint32_t bits = 0;
    for (size_t i = 0; i < 4; i++) {
        bits = bits << 8 | (i < leaf->bytes.size ? leaf->bytes.data[i] : 0U);
    }
    return leaf->bits < 32 ? bits & ~(UINT32_MAX >> leaf->bits) : bits;
}

static int quality_of(const tare_mms_data *leaf) {
    uint32_t bits = bits_of(leaf) >> 16, validity = bits & MMS_QUESTIONABLE;
    return bits & MMS_TESTED || (validity && validity != MMS_QUESTIONABLE) ? TARE_QUALITY_BAD
           : validity                                                      ? TARE_QUALITY_UNCERTAIN
                                                                           : TARE_QUALITY_GOOD;
}

/* Returns whether the message has what the point needs. */
static bool set_point(tare_goose_subscriber *self, const tare_goose_input *input, int64_t time) {
    tare_points *points = self->config.points;
    int quality = TARE_QUALITY_GOOD;
    tare_mms_data leaf;
    if (input->quality) {
        if ((leaf = leaf_at(self, input->quality)).type != TARE_MMS_BITS) {
            return false;
        }
        quality = quality_of(&leaf);
    }
    if (input->time) {
        if ((leaf = leaf_at(self, input->time)).type != TARE_MMS_UTC_TIME) {
            return false;
        }
        time = leaf.bytes.data[7] & MMS_CLOCK_FAILURE ? 0 : leaf.time;
    }
    leaf = leaf_at(self, input->value);
    if (leaf.type == TARE_MMS_BITS && leaf.bits && leaf.bits <= 32) {
        uint32_t number = bits_of(&leaf) >> (32 - leaf.bits);
        bool is_position =
            leaf.bits == 2 && tare_points_definition(points, input->point)->type == TARE_TYPE_BOOL;
        if (is_position && number % 3 == 0) {
            /* Between its positions, or faulty: neither is a value of a bool. */
            tare_points_mark(points, input->point,
                             number || quality == TARE_QUALITY_BAD ? TARE_QUALITY_BAD
                                                                   : TARE_QUALITY_UNCERTAIN);
            return true;
        }
        leaf.value = tare_value_integer(number - is_position);
    }
    return leaf.type != TARE_MMS_FAILURE && leaf.value.type &&
           tare_points_set(points, input->point, leaf.value, quality, time) == TARE_OK;
}

static bool is_after(uint32_t number, uint32_t before) {
    return number - before - 1 < INT32_MAX;
}

/* Both numbers wrap to one. */
static bool is_next(uint32_t number, uint32_t before) {
    return number == before % UINT32_MAX + 1;
}

static bool is_in_order(tare_goose_subscriber *self, const heard *last,
                        const tare_goose_message *message) {
    if (last->deadline == TARE_NEVER) {
        return true;
    }
    bool same = message->state == last->state;
    if (same ? is_after(message->sequence, last->sequence)
             : is_after(message->state, last->state)) {
        self->counters.gaps += same ? !is_next(message->sequence, last->sequence)
                                    : !is_next(message->state, last->state) || message->sequence;
        return true;
    }
    return message->time > last->time;
}

static bool is_from(const tare_goose_subscription *wanted, const tare_ethernet_frame *frame,
                    const tare_goose_message *message) {
    static const uint8_t any[6] = {0};
    return !message->simulated && (!wanted->has_appid || wanted->appid == message->appid) &&
           (!memcmp(wanted->source, any, 6) || !memcmp(wanted->source, frame->source, 6));
}

static void take_message(tare_goose_subscriber *self, uint32_t index,
                         const tare_ethernet_frame *frame, const tare_goose_message *message) {
    const tare_goose_subscription *wanted = &self->config.subscriptions[index];
    tare_goose_subscriber_counters *counters = &self->counters;
    heard *last = &self->last[index];
    uint32_t *counter = !is_from(wanted, frame, message)    ? &counters->denied
                        : !find_leaves(self, message->data) ? &counters->malformed
                        : !is_in_order(self, last, message) ? &counters->stale
                                                            : &counters->accepted;
    ++*counter;
    if (counter != &counters->accepted) {
        return;
    }
    *last = (heard){tare_task_now(&self->task) + TARE_MILLISECONDS(message->lifetime_ms),
                    message->time, message->state, message->sequence};
    bool usable = !message->needs_commissioning &&
                  (!wanted->revision || wanted->revision == message->revision);
    bool fits = true;
    int64_t time = message->time_quality & MMS_CLOCK_FAILURE ? 0 : message->time;
    for (uint32_t i = 0; i < wanted->count; i++) {
        if (!usable || !set_point(self, &wanted->inputs[i], time)) {
            tare_points_mark(self->config.points, wanted->inputs[i].point, TARE_QUALITY_BAD);
            fits = false;
        }
    }
    counters->mismatched += !fits;
}

static void take_frame(tare_goose_subscriber *self, const tare_ethernet_frame *frame) {
    tare_goose_message message;
    tare_status status = tare_goose_parse(frame->data, &message);
    self->counters.malformed += status != TARE_OK && status != TARE_ERROR_UNSUPPORTED;
    for (uint32_t i = 0; status == TARE_OK && i < self->config.count; i++) {
        if (tare_slice_equal(message.control_block,
                             tare_text(self->config.subscriptions[i].control_block))) {
            take_message(self, i, frame, &message);
        }
    }
}

static void mark_bad(tare_goose_subscriber *self, uint32_t index) {
    const tare_goose_subscription *subscription = &self->config.subscriptions[index];
    for (uint32_t i = 0; i < subscription->count; i++) {
        tare_points_mark(self->config.points, subscription->inputs[i].point, TARE_QUALITY_BAD);
    }
}

static void expire(tare_goose_subscriber *self) {
    tare_time next = TARE_NEVER;
    for (uint32_t i = 0; i < self->config.count; i++) {
        heard *last = &self->last[i];
        if (last->deadline <= tare_task_now(&self->task)) {
            last->deadline = TARE_NEVER;
            self->counters.expired++;
            mark_bad(self, i);
        }
        next = last->deadline < next ? last->deadline : next;
    }
    tare_timer_set(&self->timer, next);
}

/* Frames come first, so that a loop that is late does not blame the publisher. */
static void run(tare_task *task) {
    tare_goose_subscriber *self = TARE_CONTAINER(task, tare_goose_subscriber, task);
    tare_ethernet_frame frame;
    tare_status status;
    while ((status = tare_ethernet_receive(
                self->link, tare_span_of(self->frame, sizeof self->frame), &frame)) == TARE_OK ||
           status == TARE_ERROR_SPACE) {
        if (status == TARE_OK) {
            take_frame(self, &frame);
        } else {
            self->counters.malformed++;
        }
    }
    if (status != TARE_AGAIN) {
        /* Frames may be waiting behind the failure. */
        tare_task_wake(task);
    }
    expire(self);
}

size_t tare_goose_subscriber_size(const tare_goose_subscriber_config *config) {
    return TARE_GOOSE_SUBSCRIBER_SIZE(config->count);
}

static bool is_valid(const tare_goose_subscriber_config *config) {
    bool good = config->points != NULL;
    for (uint32_t i = 0; good && i < config->count; i++) {
        const tare_goose_subscription *each = &config->subscriptions[i];
        good = tare_text(each->control_block).size;
        for (uint32_t input = 0; good && input < each->count; input++) {
            good = each->inputs[input].value &&
                   each->inputs[input].point < tare_points_total(config->points);
        }
    }
    return good;
}

tare_status tare_goose_subscriber_start(tare_loop *loop, const tare_goose_subscriber_config *config,
                                        tare_ethernet *link, tare_memory *memory,
                                        tare_goose_subscriber **subscriber) {
    if (link->type != TARE_GOOSE_ETHERTYPE || !is_valid(config)) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_goose_subscriber *self = tare_memory_take(memory, tare_goose_subscriber_size(config));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    self->config = *config;
    self->link = link;
    for (uint32_t i = 0; i < config->count; i++) {
        self->last[i] = (heard){.deadline = TARE_NEVER};
        mark_bad(self, i);
    }
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    link->owner = &self->task;
    tare_task_wake(&self->task);
    *subscriber = self;
    return TARE_OK;
}

void tare_goose_subscriber_stop(tare_goose_subscriber *subscriber) {
    subscriber->link->owner = NULL;
    tare_timer_set(&subscriber->timer, TARE_NEVER);
    tare_task_cancel(&subscriber->task);
}

const tare_goose_subscriber_counters *
tare_goose_subscriber_count(const tare_goose_subscriber *subscriber) {
    return &subscriber->counters;
}
