#include "points_table.h"
#include "../core/compiler.h"
#include "../core/list.h"
#include <string.h>

_Static_assert(sizeof(point_state) <= 32 && sizeof(point_change) == 24 &&
                   TARE_ALIGN(sizeof(tare_points)) <= 112 + 8 * sizeof(void *),
               "TARE_POINTS_SIZE");

size_t tare_points_size(const tare_points_config *config) {
    size_t text_bytes = 0;
    if (config->count > 1U << 20 || config->changes > 1U << 24) {
        return 0;
    }
    for (uint32_t i = 0; i < config->count; i++) {
        text_bytes += tare_min(point_text_limit(&config->definitions[i]), TARE_POINT_TEXT_LIMIT);
    }
    return TARE_POINTS_SIZE(config->count, text_bytes, config->changes);
}

static bool is_label(const char *label, size_t limit) {
    tare_value text = tare_value_text(tare_text(label));
    for (size_t i = 0; i < text.as.text.size; i++) {
        if ((uint8_t)label[i] < ' ' || label[i] == 0x7f) {
            return false;
        }
    }
    return text.as.text.size <= limit && tare_value_convert(&text, TARE_TYPE_TEXT) == TARE_OK;
}

/* The slot that has `name`, or the empty one where it belongs. FNV-1a, mixed once more because its
 * high bits hardly differ between names that differ in their last character. */
static uint32_t *slot_of(const tare_points *points, tare_slice name) {
    uint32_t hash = 2166136261U;
    uint32_t slots = 2 * points->count;
    for (size_t i = 0; i < name.size; i++) {
        hash = (hash ^ name.data[i]) * 16777619U;
    }
    uint32_t slot = (uint32_t)((uint64_t)((hash ^ hash >> 15) * 0x9e3779b1U) * slots >> 32);
    while (points->index[slot] &&
           !tare_slice_equal(name, tare_text(points->definitions[points->index[slot] - 1].name))) {
        slot = slot + 1 < slots ? slot + 1 : 0;
    }
    return &points->index[slot];
}

static tare_status define(tare_points *points, uint32_t point, uint32_t *text_offset) {
    const tare_point_definition *definition = &points->definitions[point];
    size_t text_size = point_text_limit(definition);
    if (!definition->name || !definition->name[0] || !tare_type_name(definition->type) ||
        !is_label(definition->name, TARE_POINT_NAME_LIMIT) ||
        !is_label(definition->unit, TARE_POINT_UNIT_LIMIT) || text_size > TARE_POINT_TEXT_LIMIT ||
        !(definition->minimum <= definition->maximum)) {
        return TARE_ERROR_ARGUMENT;
    }
    if (2 * slots_for_change(text_size) > points->slots) {
        return TARE_ERROR_LIMIT;
    }
    uint32_t *slot = slot_of(points, tare_text(definition->name));
    if (*slot) {
        return TARE_ERROR_EXISTS;
    }
    *slot = point + 1;
    memset(&points->states[point], 0, sizeof(point_state));
    points->states[point].content.text.offset = text_size ? *text_offset : 0;
    *text_offset += (uint32_t)text_size;
    return TARE_OK;
}

tare_status tare_points_start(tare_loop *loop, const tare_points_config *config,
                              tare_memory *memory, tare_points **points) {
    size_t size = tare_points_size(config);
    uint8_t *bytes = size ? tare_memory_take(memory, size) : NULL;
    if (!bytes) {
        return size ? TARE_ERROR_MEMORY : TARE_ERROR_ARGUMENT;
    }
    tare_points *self = (void *)bytes;
    *self = (tare_points){.loop = loop,
                          .definitions = config->definitions,
                          .log = (void *)(bytes + TARE_ALIGN(sizeof *self)),
                          .count = config->count,
                          .slots = (uint32_t)TARE_DEFAULT(config->changes, 64 + 2 * config->count),
                          .oldest = 1,
                          .next = 1};
    self->usage.limit = self->slots;
    self->states = (void *)(self->log + self->slots);
    self->index = (void *)(self->states + self->count);
    self->texts = (void *)(self->index + 2 * self->count);
    memset(self->index, 0, 2 * self->count * sizeof *self->index);
    tare_list_init(&self->waiting);
    for (uint32_t point = 0, text_offset = 0; point < self->count; point++) {
        tare_status status = define(self, point, &text_offset);
        if (status != TARE_OK) {
            if (config->culprit) {
                *config->culprit = point;
            }
            return status;
        }
    }
    *points = self;
    return TARE_OK;
}

uint32_t tare_points_total(const tare_points *points) {
    return points->count;
}

const tare_point_definition *tare_points_definition(const tare_points *points, uint32_t point) {
    return &points->definitions[point];
}

tare_status tare_points_find(const tare_points *points, tare_slice name, uint32_t *point) {
    uint32_t found = points->count ? *slot_of(points, name) : 0;
    *point = found - 1;
    return found ? TARE_OK : TARE_ERROR_NOT_FOUND;
}

void tare_points_get(const tare_points *points, uint32_t point, tare_sample *sample) {
    const point_state *state = &points->states[point];
    uint8_t type = points->definitions[point].type;
    const uint8_t *text = points->texts + (type == TARE_TYPE_TEXT ? state->content.text.offset : 0);
    sample->point = point;
    sample->quality = state->quality;
    sample->has_value = state->has_value;
    sample->value = point_value(type, state->content, text);
    sample->time = state->time;
    sample->sequence = points->next - 1;
}

int64_t tare_points_now(const tare_points *points) {
    int64_t now;
    if (points->has_clock) {
        return (int64_t)(tare_loop_scheduler(points->loop)->now + (uint64_t)points->clock_offset);
    }
    return tare_loop_wall_clock(points->loop, &now) == TARE_OK ? now : 0;
}

void tare_points_set_clock(tare_points *points, int64_t microseconds) {
    points->clock_offset =
        (int64_t)((uint64_t)microseconds - tare_loop_scheduler(points->loop)->now);
    points->has_clock = true;
}

tare_status tare_point_fit(const tare_point_definition *definition, tare_value *value) {
    if (value->type == TARE_TYPE_TEXT && definition->type == TARE_TYPE_TEXT &&
        value->as.text.size > point_text_limit(definition)) {
        return TARE_ERROR_LIMIT;
    }
    return tare_value_convert(value, definition->type);
}

/* Returns whether the value is another. Numbers are compared by their bits, so NaN equals NaN. */
static bool store(tare_points *points, point_state *state, tare_value value) {
    point_content content = {0};
    if (value.type == TARE_TYPE_TEXT) {
        uint8_t *text = points->texts + state->content.text.offset;
        if (tare_slice_equal(value.as.text, tare_slice_of(text, state->content.text.size))) {
            return false;
        }
        if (value.as.text.size) {
            memmove(text, value.as.text.data, value.as.text.size);
        }
        state->content.text.size = (uint32_t)value.as.text.size;
        return true;
    }
    if (value.type == TARE_TYPE_F32) {
        content.f32 = value.as.f32;
    } else {
        content.integer = value.as.integer;
    }
    bool differs = content.integer != state->content.integer;
    state->content = content;
    return differs;
}

tare_status tare_points_set(tare_points *points, uint32_t point, tare_value value, int quality,
                            int64_t time) {
    point_state *state = &points->states[point];
    tare_status status = (unsigned)quality > TARE_QUALITY_BAD
                             ? TARE_ERROR_ARGUMENT
                             : tare_point_fit(&points->definitions[point], &value);
    if (status != TARE_OK) {
        return status;
    }
    state->time = time ? time : tare_points_now(points);
    if (store(points, state, value) || !state->has_value || state->quality != quality) {
        state->has_value = true;
        state->quality = (uint8_t)quality;
        tare_points_log(points, point);
    }
    return TARE_OK;
}

void tare_points_mark(tare_points *points, uint32_t point, int quality) {
    point_state *state = &points->states[point];
    if (state->quality != quality) {
        state->quality = (uint8_t)quality;
        state->time = tare_points_now(points);
        tare_points_log(points, point);
    }
}
