#include "mtconnect_buffer.h"

#include "../../core/list.h"
#include "../../core/search.h"
#include <string.h>

#define DEFAULT_TEXT_SIZE 64

_Static_assert(sizeof(observation) <= 40 &&
                   TARE_ALIGN(sizeof(tare_mtconnect)) + 8 + 2 * 40 + TARE_ALIGNMENT <=
                       TARE_MTCONNECT_SIZE(0, 1, 0),
               "TARE_MTCONNECT_SIZE");

const tare_mtconnect_item *tare_mtconnect_item_at(const tare_mtconnect *agent, uint32_t index) {
    static const tare_mtconnect_type type = {"AVAILABILITY", "Availability", "AVAILABLE",
                                             TARE_MTCONNECT_WORD};
    static const tare_mtconnect_item availability = {.type = &type, .states = "AVAILABLE"};
    return index < agent->config.item_count ? &agent->config.items[index] : &availability;
}

static observation *slot(const tare_mtconnect *agent, size_t index) {
    return (observation *)(void *)(agent->slots + index * agent->slot_size);
}

const observation *tare_mtconnect_observation(const tare_mtconnect *agent, uint64_t sequence) {
    if (sequence < agent->first) {
        return NULL;
    }
    uint32_t back = (uint32_t)(agent->next - sequence);
    return slot(agent, agent->next_slot - back +
                           (back > agent->next_slot ? agent->config.observations : 0));
}

tare_status tare_mtconnect_state_at(const tare_mtconnect *agent, uint32_t item, uint64_t sequence,
                                    const observation **found) {
    for (uint64_t at = agent->latest[item]; at; at = (*found)->previous) {
        if (!(*found = tare_mtconnect_observation(agent, at))) {
            *found = slot(agent, (size_t)agent->config.observations + item);
            return at <= sequence ? TARE_OK : TARE_ERROR_OVERFLOW;
        }
        if (at <= sequence) {
            return TARE_OK;
        }
    }
    return TARE_END;
}

tare_value tare_mtconnect_value(const observation *seen) {
    if (seen->type == TARE_TYPE_TEXT) {
        return tare_value_text(tare_slice_of(seen->text, (size_t)seen->bits));
    }
    tare_value value = {.type = seen->type};
    memcpy(&value.as, &seen->bits, sizeof seen->bits);
    return value;
}

tare_slice tare_mtconnect_word(const tare_mtconnect_item *item, tare_value value) {
    tare_slice wanted = value.type == TARE_TYPE_TEXT ? value.as.text : TARE_TEXT("");
    if (tare_value_convert(&value, TARE_TYPE_U16) == TARE_OK) {
        tare_slice states = tare_text(item->states);
        for (int64_t i = 0; i < value.as.integer && states.size; i++) {
            tare_slice_split(&states, ',');
        }
        wanted = tare_slice_split(&states, ',');
    }
    for (tare_slice words = tare_text(item->type->words); words.size;) {
        tare_slice word = tare_slice_split(&words, ',');
        if (tare_slice_equal_caseless(word, wanted)) {
            return word;
        }
    }
    return TARE_TEXT("");
}

/* Whether a document can have it. */
static bool is_presentable(const tare_mtconnect_item *item, tare_value value) {
    uint8_t form = item->type->form;
    if (item->condition || form == TARE_MTCONNECT_TEXT) {
        return true;
    }
    if (form == TARE_MTCONNECT_WORD) {
        return tare_mtconnect_word(item, value).size;
    }
    if (value.type == TARE_TYPE_TEXT || value.type < TARE_TYPE_F32) {
        return value.type != TARE_TYPE_TEXT;
    }
    double number = tare_value_number(value);
    return form == TARE_MTCONNECT_INTEGER ? tare_value_convert(&value, TARE_TYPE_I32) == TARE_OK
                                          : number - number == 0;
}

/* A value whose type is zero is unavailable. One that repeats the last is no observation. */
static void observe(tare_mtconnect *agent, uint32_t item, tare_value value, int64_t time) {
    tare_slice text = value.type == TARE_TYPE_TEXT ? value.as.text : TARE_TEXT("");
    uint64_t bits = text.size;
    const observation *last;
    if (value.type && value.type != TARE_TYPE_TEXT) {
        memcpy(&bits, &value.as, value.type == TARE_TYPE_F32 ? sizeof(float) : sizeof bits);
    }
    if (tare_mtconnect_state_at(agent, item, agent->next, &last) == TARE_OK &&
        last->type == value.type && last->bits == bits &&
        memcmp(last->text, text.data ? text.data : last->text, text.size) == 0) {
        return;
    }
    observation *fresh = slot(agent, agent->next_slot);
    if (agent->next - agent->first == agent->config.observations) {
        memcpy(slot(agent, (size_t)agent->config.observations + fresh->item), fresh,
               agent->slot_size);
        agent->first++;
    }
    *fresh = (observation){agent->next,
                           agent->latest[item],
                           time,
                           bits,
                           item,
                           value.type,
                           (uint8_t)mtconnect_group_of(tare_mtconnect_item_at(agent, item))};
    if (text.size) {
        memcpy(fresh->text, text.data, text.size);
    }
    agent->latest[item] = agent->next++;
    agent->next_slot = agent->next_slot + 1 < agent->config.observations ? agent->next_slot + 1 : 0;
}

static void observe_point(tare_mtconnect *agent, uint32_t item, const tare_sample *sample) {
    bool available = sample->has_value && sample->quality != TARE_QUALITY_BAD &&
                     is_presentable(&agent->config.items[item], sample->value);
    observe(agent, item, available ? sample->value : (tare_value){0},
            sample->time ? sample->time : tare_points_now(agent->config.points));
}

/* The count of items if the point has none. */
static uint32_t item_of(const tare_mtconnect_config *config, uint32_t point) {
    uint32_t at;
    TARE_SEARCH(at, config->item_count, config->items[at].point < point);
    return at < config->item_count && config->items[at].point == point ? at : config->item_count;
}

static void follow(tare_task *task) {
    tare_mtconnect *agent = TARE_CONTAINER(task, tare_mtconnect, task);
    uint64_t before = agent->next;
    tare_sample change;
    tare_status status;
    while ((status = tare_points_peek(&agent->cursor, &change)) != TARE_AGAIN) {
        uint32_t item = status == TARE_OK ? item_of(&agent->config, change.point) : UINT32_MAX;
        if (item < agent->config.item_count) {
            observe_point(agent, item, &change);
        }
        tare_points_consume(&agent->cursor);
    }
    for (tare_link *link = agent->viewers.next; agent->next != before && link != &agent->viewers;
         link = link->next) {
        tare_task_wake(&TARE_CONTAINER(link, mtconnect_viewer, link)->task);
    }
}

static bool is_name(const char *name) {
    return tare_text(name).size - 1 < TARE_MTCONNECT_NAME_LIMIT;
}

static bool survey(const tare_mtconnect_config *config, size_t *text_size, uint64_t *groups) {
    bool good = config->points && is_name(config->name) && is_name(config->uuid) &&
                config->component_count <= TARE_MTCONNECT_COMPONENT_LIMIT &&
                config->observations <= 1U << 20;
    for (uint32_t i = 0; good && i < config->component_count; i++) {
        const tare_mtconnect_component *part = &config->components[i];
        good = is_name(part->type) && (!part->name || is_name(part->name));
    }
    for (uint32_t i = 0; good && i < config->item_count; i++) {
        const tare_mtconnect_item *item = &config->items[i];
        good = item->point < tare_points_total(config->points) &&
               (!i || item->point > item[-1].point) && item->type &&
               (item->condition || item->type->form) && item->component <= config->component_count;
        const tare_point_definition *point =
            good ? tare_points_definition(config->points, item->point) : NULL;
        if (good && point->type == TARE_TYPE_TEXT) {
            size_t size = TARE_DEFAULT(point->text_size, DEFAULT_TEXT_SIZE);
            *text_size = size > *text_size ? size : *text_size;
        }
        *groups |= good ? UINT64_C(1) << mtconnect_group_of(item) : 0;
    }
    return good;
}

tare_status tare_mtconnect_start(tare_loop *loop, const tare_mtconnect_config *config,
                                 tare_memory *memory, tare_mtconnect **agent) {
    size_t text_size = 0;
    uint64_t groups = 1U << MTCONNECT_EVENTS;
    if (!survey(config, &text_size, &groups)) {
        return TARE_ERROR_ARGUMENT;
    }
    uint32_t count = config->item_count;
    tare_mtconnect *self =
        tare_memory_take(memory, TARE_MTCONNECT_SIZE(count, config->observations, text_size));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    *self = (tare_mtconnect){.config = *config,
                             .first = 1,
                             .next = 1,
                             .groups = groups,
                             .started = tare_points_now(config->points),
                             .slot_size = 40 + TARE_ALIGN(text_size),
                             .text_size = text_size};
    self->config.observations = (uint32_t)TARE_DEFAULT(config->observations, 128);
    self->config.streams = (uint32_t)TARE_DEFAULT(config->streams, 2);
    self->latest = memset((uint8_t *)self + TARE_ALIGN(sizeof *self), 0, 8 * ((size_t)count + 1));
    self->slots = (uint8_t *)(self->latest + count + 1);
    /* A client knows by a new id that the numbering has begun again. */
    if (tare_random_fill(tare_loop_random(loop), &self->instance, sizeof self->instance) !=
        TARE_OK) {
        self->instance = (uint32_t)(self->started >> 20);
    }
    self->instance = self->instance % INT32_MAX + 1;
    tare_list_init(&self->viewers);
    observe(self, count, tare_value_integer(0), self->started);
    for (uint32_t item = 0; item < count; item++) {
        tare_sample sample;
        tare_points_get(config->points, config->items[item].point, &sample);
        observe_point(self, item, &sample);
    }
    tare_task_init(&self->task, tare_loop_scheduler(loop), follow);
    tare_points_follow(config->points, &self->cursor, TARE_POINTS_NEW, &self->task);
    *agent = self;
    return TARE_OK;
}

void tare_mtconnect_stop(tare_mtconnect *agent) {
    tare_points_unfollow(&agent->cursor);
    tare_task_cancel(&agent->task);
}
