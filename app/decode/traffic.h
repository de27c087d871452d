/* Gives each packet to its decoder, and keeps the conversations. */
#ifndef APP_TRAFFIC_H
#define APP_TRAFFIC_H

#include "flow.h"

/* Past either limit, the conversation that has been quiet for longest is finished. */
enum { TRAFFIC_CONVERSATIONS = 1 << 16, TRAFFIC_MEMORY = 256 << 20 };

/* Set `lines.file` and `hash_key`, and zero the rest. */
typedef struct traffic {
    uint64_t hash_key; /* Random, so that no file can fill one bucket. */
    const decoder
        *named_ports[1 << 16]; /* The user's choices, which come before the usual ports. */
    flow_totals totals;
    loss fragments, unknown_links;
    uint16_t unknown_link;
    struct conversation *buckets[TRAFFIC_CONVERSATIONS], *oldest, *newest;
    size_t count;
    output lines;
} traffic;

void traffic_add(traffic *all, const captured *frame);
void traffic_finish(traffic *all);

#endif
