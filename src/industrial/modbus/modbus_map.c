/* A server's tables, made of points. */
#include "../../core/search.h"
#include "modbus_codec.h"
#include <string.h>
#include <tare/modbus_points.h>

typedef struct write_state {
    tare_point_command command;
    uint32_t next; /* The mapping whose command is under way. */
} write_state;

_Static_assert(sizeof(write_state) <= sizeof((tare_modbus_event *)0)->state, "the state fits");

static uint32_t key_of(const tare_modbus_place *place) {
    return (uint32_t)place->table << 17 | place->address;
}

tare_status tare_modbus_map_check(const tare_modbus_mapping *mappings, uint32_t count,
                                  uint32_t *culprit) {
    uint32_t end = 0;
    for (*culprit = 0; *culprit < count; ++*culprit) {
        const tare_modbus_place *place = &mappings[*culprit].place;
        uint32_t size = tare_modbus_place_size(place);
        if (size == 0 || place->mask || (place->type == TARE_TYPE_TEXT && place->order)) {
            return TARE_ERROR_ARGUMENT;
        }
        if (key_of(place) < end) {
            return TARE_ERROR_EXISTS;
        }
        end = key_of(place) + size;
    }
    return TARE_OK;
}

/* Finds the mappings from `*first` up to `*end` that cover the event's addresses without a hole. */
static bool cover(const tare_modbus_map *map, const tare_modbus_event *event, uint32_t *first,
                  uint32_t *end) {
    uint32_t start = (uint32_t)event->table << 17 | event->address;
    uint32_t at;
    TARE_SEARCH(at, map->count, key_of(&map->mappings[at].place) <= start);
    if (at == 0) {
        return false;
    }
    *first = *end = at - 1;
    uint32_t reached = key_of(&map->mappings[*first].place);
    bool starts_whole = reached == start;
    while (reached < start + event->count && *end < map->count &&
           key_of(&map->mappings[*end].place) == reached) {
        reached += modbus_size_of(&map->mappings[(*end)++].place);
    }
    return event->type == TARE_MODBUS_READ ? reached >= start + event->count
                                           : starts_whole && reached == start + event->count;
}

TARE_NOINLINE static int put_sample(const tare_modbus_place *place, const tare_sample *sample,
                                    const tare_modbus_event *event) {
    uint8_t buffer[246];
    tare_writer bytes = tare_writer_of(buffer, sizeof buffer);
    if (sample->has_value) {
        tare_modbus_encode_nearest(place, sample->value, &bytes);
    } else {
        memset(buffer, 0, bytes.size = modbus_bytes_for(place->table, modbus_size_of(place)));
    }
    if (bytes.status != TARE_OK) {
        return TARE_MODBUS_DEVICE_FAILURE;
    }
    if (modbus_has_bits(place->table)) {
        modbus_set_bit(event->output, (size_t)place->address - event->address, buffer[0]);
        return 0;
    }
    for (size_t i = 0; i < bytes.size; i++) {
        size_t at = 2 * (size_t)place->address + i - 2 * (size_t)event->address;
        if (at < 2 * (size_t)event->count) {
            event->output[at] = buffer[i];
        }
    }
    return 0;
}

static int read_point(const tare_modbus_map *map, const tare_modbus_mapping *mapping,
                      const tare_modbus_event *event) {
    const tare_modbus_place *place = &mapping->place;
    tare_sample sample;
    tare_points_get(map->points, mapping->point, &sample);
    bool is_bad = mapping->needs_value ? sample.quality != TARE_QUALITY_GOOD
                                       : sample.quality == TARE_QUALITY_BAD;
    if (is_bad && !map->serves_bad) {
        return TARE_MODBUS_NO_ANSWER;
    }
    uint8_t type = sample.value.type;
    if (TARE_FAST_PATHS && type == place->type &&
        (type == TARE_TYPE_U16 || type == TARE_TYPE_I16) && !place->order &&
        !modbus_is_scaled(place)) {
        tare_store_be16(event->output + 2 * (place->address - event->address),
                        (uint16_t)sample.value.as.integer);
        return 0;
    }
    return put_sample(place, &sample, event);
}

/* A text stays in the request, which lasts as long as its command. */
static tare_status value_for(const tare_modbus_map *map, const tare_modbus_mapping *mapping,
                             const tare_modbus_event *event, tare_value *value) {
    const tare_modbus_place *place = &mapping->place;
    tare_slice data = tare_slice_of(event->input, modbus_bytes_for(event->table, event->count));
    tare_status status = TARE_OK;
    if (place->type == TARE_TYPE_TEXT) {
        data =
            tare_slice_first(tare_slice_after(data, 2 * ((size_t)place->address - event->address)),
                             2 * (size_t)place->registers);
        *value = tare_value_text(tare_slice_first(data, tare_slice_find(data, 0)));
    } else {
        /* As a number, so that a register of 2 is no bool. */
        tare_modbus_place plain = *place;
        plain.type = place->type == TARE_TYPE_BOOL ? 0 : place->type;
        status = tare_modbus_decode(&plain, event->address, data, NULL, value);
    }
    return status == TARE_OK ? tare_points_check(map->points, mapping->point, value) : status;
}

static int exception_for(tare_status status) {
    switch (status) {
    case TARE_OK:
        return 0;
    case TARE_AGAIN:
        return TARE_MODBUS_LATER;
    case TARE_ERROR_READ_ONLY:
        return TARE_MODBUS_ILLEGAL_ADDRESS;
    case TARE_ERROR_RANGE:
    case TARE_ERROR_LIMIT:
    case TARE_ERROR_TYPE:
    case TARE_ERROR_ENCODING:
        return TARE_MODBUS_ILLEGAL_VALUE;
    case TARE_ERROR_TIMEOUT:
    case TARE_ERROR_UNREACHABLE:
    case TARE_ERROR_REFUSED:
    case TARE_ERROR_RESET:
        return TARE_MODBUS_NO_ANSWER;
    default:
        return TARE_MODBUS_DEVICE_FAILURE;
    }
}

static tare_status write_points(const tare_modbus_map *map, tare_modbus_event *event,
                                uint32_t first, uint32_t end) {
    write_state *state = (void *)event->state;
    tare_status status = TARE_OK;
    tare_value value;
    if (event->repeated) {
        status = tare_point_command_result(&state->command);
        first = state->next + 1;
    } else {
        *state = (write_state){0};
        /* An address that cannot be written outranks a value that does not fit. */
        for (uint32_t i = first; i < end && status != TARE_ERROR_READ_ONLY; i++) {
            tare_status found = value_for(map, &map->mappings[i], event, &value);
            status = status == TARE_OK || found == TARE_ERROR_READ_ONLY ? found : status;
        }
    }
    for (uint32_t i = first; i < end && status == TARE_OK; i++) {
        state->next = i;
        if ((status = value_for(map, &map->mappings[i], event, &value)) == TARE_OK) {
            status = tare_points_write(map->points, &state->command, map->mappings[i].point, value,
                                       event->task);
        }
    }
    return status;
}

int tare_modbus_serve_points(tare_modbus_event *event, void *map) {
    const tare_modbus_map *self = map;
    uint32_t first;
    uint32_t end;
    int result = 0;
    if (event->type == TARE_MODBUS_GIVE_UP) {
        tare_point_command_cancel(&((write_state *)(void *)event->state)->command);
        return 0;
    }
    if (!cover(self, event, &first, &end)) {
        return TARE_MODBUS_ILLEGAL_ADDRESS;
    }
    if (event->task) {
        tare_task_spend(event->task, 8 * (size_t)(end - first));
    }
    if (event->type == TARE_MODBUS_WRITE) {
        return exception_for(write_points(self, event, first, end));
    }
    for (; first < end && result == 0; first++) {
        result = read_point(self, &self->mappings[first], event);
    }
    return result;
}
