/* One direction of a conversation: puts TCP segments in order, and cuts them into messages. */
#ifndef APP_FLOW_H
#define APP_FLOW_H

#include "output.h"

/* Segments that may wait behind a gap, in each direction. */
enum { FLOW_HELD_LIMIT = 256 };

/* What was passed over, and where first. */
typedef struct loss {
    uint64_t count, frame;
} loss;

void loss_add(loss *tally, uint64_t count, uint64_t frame);

/* What all flows share. */
typedef struct flow_totals {
    size_t memory;
    loss missing, skipped; /* Bytes that the capture lacks, and bytes in no whole message. */
    bool is_out_of_memory;
} flow_totals;

typedef struct pile {
    uint8_t *data;
    size_t used, size, capacity;
} pile;

typedef struct flow {
    const decoder *protocol;
    flow_totals *totals;
    decoding line;
    packet origin; /* Its `when` is of the newest frame that has given bytes. */
    pile pending, joined;
    struct held_segment *held;
    size_t held_count;
    uint32_t first, next; /* Sequence numbers. */
    bool has_begun, has_ended, is_in_step, join_is_too_long;
} flow;

void flow_segment(flow *way, const packet *segment);
void flow_datagram(flow *way, const packet *datagram);

/* The other side has all bytes before `sequence`, so a gap there will never be filled. */
void flow_acknowledged(flow *way, uint32_t sequence);

/* Decodes what waits behind gaps, and frees all. The flow can then begin again. */
void flow_finish(flow *way);

/* Whether `bytes` are one or more whole messages and nothing else. */
bool is_whole_messages(const decoder *protocol, tare_slice bytes);

#endif
