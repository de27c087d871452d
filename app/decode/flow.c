#include "flow.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_WINDOW = 1 << 24, LATEST_REPEATED_SYN_US = 3000000 };

typedef struct held_segment {
    struct held_segment *later;
    stamp when;
    uint32_t sequence;
    size_t size;
    uint8_t data[];
} held_segment;

void loss_add(loss *tally, uint64_t count, uint64_t frame) {
    if (count && (!tally->count || frame < tally->frame)) {
        tally->frame = frame;
    }
    tally->count += count;
}

static void count_skipped(flow *way, size_t size) {
    loss_add(&way->totals->skipped, size, way->origin.when.frame);
}

static tare_slice pile_bytes(const pile *heap) {
    return tare_slice_after(tare_slice_of(heap->data, heap->size), heap->used);
}

static void pile_free(flow *way, pile *heap) {
    way->totals->memory -= heap->capacity;
    free(heap->data);
    *heap = (pile){0};
}

static void pile_add(flow *way, pile *heap, tare_slice bytes) {
    if (bytes.size > heap->capacity - heap->size) {
        size_t capacity = 2 * heap->size + bytes.size;
        uint8_t *data = realloc(heap->data, capacity);
        if (!data) {
            way->totals->is_out_of_memory = true;
            return;
        }
        way->totals->memory += capacity - heap->capacity;
        heap->data = data;
        heap->capacity = capacity;
    }
    if (bytes.size) {
        memcpy(heap->data + heap->size, bytes.data, bytes.size);
        heap->size += bytes.size;
    }
}

bool join_has_begun(const decoding *line) {
    return line->flow && (line->flow->joined.size || line->flow->join_is_too_long);
}

void join_drop(decoding *line) {
    if (line->flow) {
        count_skipped(line->flow, line->flow->joined.size);
        pile_free(line->flow, &line->flow->joined);
        line->flow->join_is_too_long = false;
    }
}

bool join_piece(decoding *line, tare_slice piece, bool is_last, tare_slice *whole) {
    flow *way = line->flow;
    if (!way || (is_last && !join_has_begun(line))) {
        *whole = piece;
        return is_last;
    }
    if (way->join_is_too_long || way->joined.size + piece.size > DECODE_MESSAGE_LIMIT) {
        join_drop(line);
        count_skipped(way, piece.size);
        way->join_is_too_long = !is_last;
        return false;
    }
    pile_add(way, &way->joined, piece);
    if (is_last) {
        *whole = pile_bytes(&way->joined);
        way->joined.size = 0;
    }
    return is_last;
}

static size_t measure(const decoder *protocol, tare_slice start) {
    size_t size = start.size ? protocol->measure(start) : 0;
    return size > DECODE_MESSAGE_LIMIT ? NO_MESSAGE : size;
}

bool is_whole_messages(const decoder *protocol, tare_slice bytes) {
    size_t size;
    while ((size = measure(protocol, bytes)) && size < bytes.size) {
        bytes = tare_slice_after(bytes, size);
    }
    return size && size == bytes.size;
}

/* Decodes the whole messages, and returns the start of the next. Out of step, a header is believed
 * only if what follows its message could be a header too. */
static tare_slice cut_messages(flow *way, tare_slice bytes) {
    for (;;) {
        size_t size = measure(way->protocol, bytes);
        if (size != NO_MESSAGE && (!size || size > bytes.size)) {
            return bytes;
        }
        way->is_in_step = size != NO_MESSAGE &&
                          (way->is_in_step ||
                           measure(way->protocol, tare_slice_after(bytes, size)) != NO_MESSAGE);
        if (way->is_in_step) {
            output_message(&way->line, way->protocol, &way->origin, tare_slice_first(bytes, size));
        } else {
            join_drop(&way->line);
            count_skipped(way, size = 1);
        }
        bytes = tare_slice_after(bytes, size);
    }
}

/* A header that was found by searching may be false, and hide real messages behind it. */
static void drop_pending(flow *way) {
    tare_slice rest = pile_bytes(&way->pending);
    while (rest.size && !way->is_in_step) {
        count_skipped(way, 1);
        rest = cut_messages(way, tare_slice_after(rest, 1));
    }
    count_skipped(way, rest.size);
    pile_free(way, &way->pending);
    join_drop(&way->line);
    way->is_in_step = false;
}

/* Takes a segment that does not start after the next byte. */
static void take_in_order(flow *way, uint32_t sequence, tare_slice bytes, stamp when) {
    bytes = tare_slice_after(bytes, way->next - sequence);
    if (!bytes.size) {
        return;
    }
    way->next += (uint32_t)bytes.size;
    /* A sender's own boundaries are better evidence than a header found by searching. */
    tare_slice begun = pile_bytes(&way->pending);
    if (!way->is_in_step && begun.size && is_whole_messages(way->protocol, bytes) &&
        measure(way->protocol, begun) != begun.size + bytes.size) {
        drop_pending(way);
    }
    if (when.frame > way->origin.when.frame) {
        way->origin.when = when;
    }
    if (!way->pending.size) {
        pile_add(way, &way->pending, cut_messages(way, bytes));
        return;
    }
    pile_add(way, &way->pending, bytes);
    tare_slice rest = cut_messages(way, pile_bytes(&way->pending));
    way->pending.used = way->pending.size - rest.size;
    if (!rest.size) {
        pile_free(way, &way->pending);
    } else if (rest.size <= way->pending.used) {
        /* Bytes are moved only once as many have been used, so that the cost stays linear. */
        memmove(way->pending.data, rest.data, rest.size);
        way->pending.size = rest.size;
        way->pending.used = 0;
    }
}

static bool is_after(uint32_t a, uint32_t b) {
    return a != b && a - b < UINT32_C(1) << 31;
}

static void take_held(flow *way) {
    while (way->held && !is_after(way->held->sequence, way->next)) {
        held_segment *first = way->held;
        way->held = first->later;
        way->held_count--;
        way->totals->memory -= sizeof *first + first->size;
        take_in_order(way, first->sequence, tare_slice_of(first->data, first->size), first->when);
        free(first);
    }
}

static void pass_gap(flow *way) {
    drop_pending(way);
    loss_add(&way->totals->missing, way->held->sequence - way->next, way->held->when.frame);
    way->next = way->held->sequence;
    take_held(way);
}

static void hold(flow *way, uint32_t sequence, const packet *segment) {
    held_segment *added = malloc(sizeof *added + segment->data.size);
    if (!added) {
        way->totals->is_out_of_memory = true;
        return;
    }
    held_segment **place = &way->held;
    while (*place && !is_after((*place)->sequence, sequence)) {
        place = &(*place)->later;
    }
    *added = (held_segment){*place, segment->when, sequence, segment->data.size};
    memcpy(added->data, segment->data.data, added->size);
    *place = added;
    way->totals->memory += sizeof *added + added->size;
    if (++way->held_count > FLOW_HELD_LIMIT) {
        pass_gap(way);
    }
}

/* Small devices use the same port and first sequence number after each restart, and a capture may
 * lack a SYN. Neither may pass for a repetition, whose bytes are dropped without a word. */
static bool is_new_connection(const flow *way, const packet *segment, uint32_t sequence) {
    if (!(segment->flags & SEGMENT_SYN)) {
        return is_after(way->next, sequence + LARGEST_WINDOW);
    }
    uint64_t quiet = (uint64_t)segment->when.microseconds - (uint64_t)way->origin.when.microseconds;
    return sequence != way->first || way->has_ended ||
           (way->next != way->first && quiet > LATEST_REPEATED_SYN_US && quiet <= INT64_MAX);
}

void flow_segment(flow *way, const packet *segment) {
    bool opens = segment->flags & SEGMENT_SYN;
    uint32_t sequence = segment->sequence + opens;
    way->has_ended |= (segment->flags & (SEGMENT_FIN | SEGMENT_RESET)) != 0;
    if (segment->flags & SEGMENT_RESET || (!opens && !segment->data.size)) {
        return;
    }
    if (!way->has_begun || is_new_connection(way, segment, sequence)) {
        flow_finish(way);
        way->has_begun = true;
        way->has_ended = segment->flags & SEGMENT_FIN;
        way->is_in_step = opens;
        way->first = way->next = sequence;
    }
    if (!is_after(sequence, way->next)) {
        take_in_order(way, sequence, segment->data, segment->when);
        take_held(way);
    } else if (segment->data.size) {
        hold(way, sequence, segment);
    }
}

void flow_datagram(flow *way, const packet *datagram) {
    way->origin.when = datagram->when;
    output_message(&way->line, way->protocol, datagram, datagram->data);
}

void flow_acknowledged(flow *way, uint32_t sequence) {
    while (way->held && !is_after(way->held->sequence, sequence)) {
        pass_gap(way);
    }
}

void flow_finish(flow *way) {
    while (way->held) {
        pass_gap(way);
    }
    drop_pending(way);
    way->has_begun = false;
}
