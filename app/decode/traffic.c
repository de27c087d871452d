#include "traffic.h"

#include <stdlib.h>

typedef struct conversation {
    struct conversation *in_bucket, **bucket_place, *older, *newer;
    flow ways[2];
    _Alignas(max_align_t) uint8_t notes[DECODE_NOTES_SIZE];
} conversation;

static uint64_t hash_of(const traffic *all, const tare_address *address) {
    uint64_t hash = all->hash_key ^ address->port;
    for (size_t i = 0; i < sizeof address->bytes; i++) {
        hash = (hash ^ hash >> 29) * UINT64_C(0x9e3779b97f4a7c15) + address->bytes[i];
    }
    return (hash ^ hash >> 29) * UINT64_C(0x9e3779b97f4a7c15);
}

static conversation **bucket_of(traffic *all, const packet *seen) {
    uint64_t hash = hash_of(all, &seen->source) + hash_of(all, &seen->destination) + seen->vlan;
    return &all->buckets[(hash ^ hash >> 40) % TRAFFIC_CONVERSATIONS];
}

/* One VLAN is not another: plants often repeat a machine's addresses in each cell. */
static bool goes_along(const flow *way, const packet *seen) {
    return way->origin.kind == seen->kind && way->origin.vlan == seen->vlan &&
           tare_address_equal(&way->origin.source, &seen->source) &&
           tare_address_equal(&way->origin.destination, &seen->destination);
}

static void leave_order(traffic *all, const conversation *talk) {
    *(talk->older ? &talk->older->newer : &all->oldest) = talk->newer;
    *(talk->newer ? &talk->newer->older : &all->newest) = talk->older;
}

static void become_newest(traffic *all, conversation *talk) {
    talk->older = all->newest;
    talk->newer = NULL;
    *(all->newest ? &all->newest->newer : &all->oldest) = talk;
    all->newest = talk;
}

static void finish_oldest(traffic *all) {
    conversation *talk = all->oldest;
    flow_finish(&talk->ways[0]);
    flow_finish(&talk->ways[1]);
    all->oldest = talk->newer;
    *(talk->newer ? &talk->newer->older : &all->newest) = NULL;
    *talk->bucket_place = talk->in_bucket;
    if (talk->in_bucket) {
        talk->in_bucket->bucket_place = talk->bucket_place;
    }
    all->count--;
    free(talk);
}

static const decoder *decoder_at(const traffic *all, packet_kind kind, uint16_t port) {
    const decoder *named = all->named_ports[port];
    if (named && (kind == PACKET_TCP ? named->tcp_port : named->udp_ports[0])) {
        return named;
    }
    for (const decoder *const *each = decoders; port && *each; each++) {
        if (kind == PACKET_TCP ? (*each)->tcp_port == port
                               : (*each)->udp_ports[0] == port || (*each)->udp_ports[1] == port) {
            return *each;
        }
    }
    return NULL;
}

/* Where nothing else tells, the lower port is the server's. */
static const decoder *choose_decoder(const traffic *all, const packet *seen, bool *to_server) {
    const decoder *sender = decoder_at(all, seen->kind, seen->source.port);
    const decoder *receiver = decoder_at(all, seen->kind, seen->destination.port);
    *to_server = !sender == !receiver ? seen->destination.port <= seen->source.port : !sender;
    if (sender || receiver) {
        return *to_server ? receiver : sender;
    }
    for (const decoder *const *each = decoders; seen->kind == PACKET_TCP && *each; each++) {
        if ((*each)->is_unmistakable && is_whole_messages(*each, seen->data)) {
            return *each;
        }
    }
    return NULL;
}

static conversation *begin_conversation(traffic *all, const packet *seen, conversation **bucket) {
    bool to_server;
    const decoder *protocol = choose_decoder(all, seen, &to_server);
    conversation *talk = protocol ? calloc(1, sizeof *talk) : NULL;
    if (!talk) {
        all->totals.is_out_of_memory |= protocol != NULL;
        return NULL;
    }
    for (size_t back = 0; back < 2; back++) {
        flow *way = &talk->ways[back];
        way->protocol = protocol;
        way->totals = &all->totals;
        way->line = (decoding){.to_server = to_server != back,
                               .is_datagram = seen->kind == PACKET_UDP,
                               .port = to_server ? seen->destination.port : seen->source.port,
                               .notes = talk->notes,
                               .output = &all->lines,
                               .flow = way};
        way->origin = (packet){.kind = seen->kind,
                               .vlan = seen->vlan,
                               .is_tagged = seen->is_tagged,
                               .source = back ? seen->destination : seen->source,
                               .destination = back ? seen->source : seen->destination};
    }
    talk->in_bucket = *bucket;
    talk->bucket_place = bucket;
    if (*bucket) {
        (*bucket)->bucket_place = &talk->in_bucket;
    }
    *bucket = talk;
    all->count++;
    return talk;
}

static void add_to_conversation(traffic *all, const packet *seen) {
    conversation **bucket = bucket_of(all, seen);
    conversation *talk = *bucket;
    while (talk && !goes_along(&talk->ways[0], seen) && !goes_along(&talk->ways[1], seen)) {
        talk = talk->in_bucket;
    }
    if (talk) {
        leave_order(all, talk);
    } else if (!(talk = begin_conversation(all, seen, bucket))) {
        return;
    }
    become_newest(all, talk);
    bool back = !goes_along(&talk->ways[0], seen);
    if (seen->kind == PACKET_UDP) {
        flow_datagram(&talk->ways[back], seen);
    } else {
        if (seen->flags & SEGMENT_ACK) {
            flow_acknowledged(&talk->ways[!back], seen->acknowledged);
        }
        flow_segment(&talk->ways[back], seen);
    }
    while (all->oldest &&
           (all->count > TRAFFIC_CONVERSATIONS || all->totals.memory > TRAFFIC_MEMORY)) {
        finish_oldest(all);
    }
}

void traffic_add(traffic *all, const captured *frame) {
    packet seen = packet_of(frame);
    if (seen.kind == PACKET_TCP || seen.kind == PACKET_UDP) {
        add_to_conversation(all, &seen);
    } else if (seen.kind == PACKET_FRAGMENT) {
        loss_add(&all->fragments, 1, seen.when.frame);
    } else if (seen.kind == PACKET_UNKNOWN_LINK) {
        loss_add(&all->unknown_links, 1, seen.when.frame);
        all->unknown_link = frame->link;
    }
    for (const decoder *const *each = decoders; seen.kind == PACKET_ETHERNET && *each; each++) {
        if ((*each)->ethernet_type == seen.ethernet_type) {
            decoding line = {.output = &all->lines};
            output_message(&line, *each, &seen, seen.data);
        }
    }
}

void traffic_finish(traffic *all) {
    while (all->oldest) {
        finish_oldest(all);
    }
}
