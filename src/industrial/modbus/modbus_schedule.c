/* Which sources are read together, and which are next. */
#include "modbus_polling.h"

#include "../../core/search.h"

enum { BY_PLACE, BY_POINT, BY_TIME };

/* BY_PLACE orders sources, and the others entries. */
static uint64_t key_of(const tare_modbus_poller *poller, int order, uint32_t index) {
    if (order != BY_PLACE) {
        return order == BY_TIME ? poller->entries[index].due : poll_source(poller, index)->point;
    }
    const tare_modbus_source *source = &poller->config.sources[index];
    return (uint64_t)source->unit << 56 | (uint64_t)TARE_DEFAULT(source->period_ms, 1000) << 24 |
           (uint32_t)source->place.table << 16 | source->place.address;
}

/* A binary heap with the least key at the top. */
static void sift_down(const tare_modbus_poller *poller, int order, uint32_t *heap, uint32_t count,
                      uint32_t at) {
    uint32_t moved = heap[at];
    uint64_t key = key_of(poller, order, moved);
    for (uint32_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count &&
                 key_of(poller, order, heap[child + 1]) < key_of(poller, order, heap[child]);
        if (key_of(poller, order, heap[child]) >= key) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static void make_heap(const tare_modbus_poller *poller, int order, uint32_t *heap, uint32_t count) {
    for (uint32_t at = count / 2; at-- > 0;) {
        sift_down(poller, order, heap, count, at);
    }
}

/* Fills `indexes` with all of them, the greatest key first. */
static void sort(const tare_modbus_poller *poller, int order, uint32_t *indexes) {
    uint32_t count = poller->config.count;
    for (uint32_t i = 0; i < count; i++) {
        indexes[i] = i;
    }
    make_heap(poller, order, indexes, count);
    while (count > 1) {
        uint32_t least = indexes[0];
        indexes[0] = indexes[--count];
        indexes[count] = least;
        sift_down(poller, order, indexes, count, 0);
    }
}

static uint32_t end_of(const tare_modbus_source *source) {
    return source->place.address + modbus_size_of(&source->place);
}

static bool joins(const tare_modbus_poller *poller, uint32_t group, uint32_t reached,
                  uint32_t entry) {
    const tare_modbus_source *first = poll_source(poller, group);
    const tare_modbus_source *next = poll_source(poller, entry);
    uint32_t most =
        modbus_has_bits(next->place.table) ? MODBUS_MOST_READ_BITS : MODBUS_MOST_READ_REGISTERS;
    return next->unit == first->unit && poll_period(next) == poll_period(first) &&
           next->place.table == first->place.table &&
           next->place.address <= reached + poller->config.gap &&
           end_of(next) - first->place.address <= most;
}

void tare_modbus_plan(tare_modbus_poller *poller) {
    uint32_t count = poller->config.count;
    uint32_t group = 0;
    uint32_t unit = 0;
    uint32_t reached = 0;
    sort(poller, BY_PLACE, poller->heap);
    for (uint32_t i = 0; i < count; i++) {
        poller->entries[i] = (poll_entry){.due = tare_task_now(&poller->task),
                                          .source = poller->heap[count - 1 - i]};
        if (i == 0 || !joins(poller, group, reached, i)) {
            group = i;
            reached = 0;
            poller->counters.groups++;
        }
        const tare_modbus_source *source = poll_source(poller, i);
        unit = source->unit == poll_source(poller, unit)->unit ? unit : i;
        reached = end_of(source) > reached ? end_of(source) : reached;
        poller->entries[group].members++;
        poller->entries[unit].unit_end = i + 1;
        poller->entries[i].unit_start = unit;
    }
    sort(poller, BY_POINT, poller->by_point);
    tare_modbus_reschedule(poller);
}

void tare_modbus_reschedule(tare_modbus_poller *poller) {
    poller->waiting = 0;
    for (uint32_t group = 0; group < poller->config.count;
         group += poller->entries[group].members) {
        if (!poller->entries[poller->entries[group].unit_start].pause_ms) {
            poller->heap[poller->waiting++] = group;
        }
    }
    make_heap(poller, BY_TIME, poller->heap, poller->waiting);
}

void tare_modbus_postpone(tare_modbus_poller *poller) {
    sift_down(poller, BY_TIME, poller->heap, poller->waiting, 0);
}

bool tare_modbus_split(tare_modbus_poller *poller, uint32_t group) {
    poll_entry *entries = poller->entries;
    uint32_t members = entries[group].members;
    const tare_modbus_source *first = poll_source(poller, group);
    const tare_modbus_source *last = poll_source(poller, group + members - 1);
    if (first->place.address == last->place.address && end_of(first) == end_of(last)) {
        return false;
    }
    uint32_t half = group + members / 2;
    entries[half].members = members - members / 2;
    entries[group].members = members / 2;
    entries[half].due = tare_task_now(&poller->task);
    poller->counters.groups++;
    uint32_t at = poller->waiting++;
    for (; at && entries[poller->heap[(at - 1) / 2]].due > entries[half].due; at = (at - 1) / 2) {
        poller->heap[at] = poller->heap[(at - 1) / 2];
    }
    poller->heap[at] = half;
    return true;
}

tare_modbus_request tare_modbus_group_request(const tare_modbus_poller *poller, uint32_t group) {
    const tare_modbus_place *first = &poll_source(poller, group)->place;
    uint32_t reached = 0;
    for (uint32_t i = 0; i < poller->entries[group].members; i++) {
        uint32_t end = end_of(poll_source(poller, group + i));
        reached = end > reached ? end : reached;
    }
    return (tare_modbus_request){.function = first->table,
                                 .address = first->address,
                                 .count = (uint16_t)(reached - first->address)};
}

uint32_t tare_modbus_entry_of(const tare_modbus_poller *poller, uint32_t point) {
    uint32_t at;
    TARE_SEARCH(at, poller->config.count - 1,
                poll_source(poller, poller->by_point[at])->point > point);
    return poller->by_point[at];
}
