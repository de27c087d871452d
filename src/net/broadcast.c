/* Each message lies in one piece after its head. One that does not fit before the ring's end goes
 * to its start. */
#include "../codec/utf8_check.h"
#include "../core/list.h"
#include <string.h>
#include <tare/broadcast.h>

typedef struct head {
    uint32_t next; /* Where the message after it is, once there is one. */
    uint32_t size, sent_ms;
    uint8_t name_size, binary, unused[2];
} head;

struct tare_broadcast {
    tare_timer timer;
    uint64_t oldest_id, next_id;
    tare_scheduler *scheduler;
    tare_link subscribers;
    tare_broadcast_counters counters;
    uint32_t size, patience_ms;
    uint32_t oldest, newest, end;
    bool sender_waits;
    uint8_t ring[];
};

_Static_assert(sizeof(tare_broadcast) + 8 + TARE_ALIGNMENT <= TARE_BROADCAST_SIZE(8),
               "TARE_BROADCAST_SIZE covers a broadcast");

static head head_at(const tare_broadcast *broadcast, uint32_t offset) {
    head found;
    memcpy(&found, broadcast->ring + offset, sizeof found);
    return found;
}

static tare_subscriber *subscriber_of(tare_link *link) {
    return TARE_CONTAINER(link, tare_subscriber, link);
}

static uint32_t now_ms(const tare_broadcast *broadcast) {
    return (uint32_t)(broadcast->scheduler->now / 1000);
}

size_t tare_broadcast_size(const tare_broadcast_config *config) {
    return config->size > INT32_MAX ? SIZE_MAX : TARE_BROADCAST_SIZE(config->size);
}

tare_status tare_broadcast_start(tare_loop *loop, const tare_broadcast_config *config,
                                 tare_memory *memory, tare_broadcast **started) {
    tare_broadcast *broadcast = tare_memory_take(memory, tare_broadcast_size(config));
    if (!broadcast) {
        return TARE_ERROR_MEMORY;
    }
    uint64_t id = config->first_id;
    if (id == 0) {
        /* Small enough to stay exact as a JavaScript number. */
        bool drawn = tare_random_fill(tare_loop_random(loop), &id, sizeof id) == TARE_OK;
        id = (drawn ? id >> 20 : 0) + 1;
    }
    *broadcast = (tare_broadcast){.oldest_id = id,
                                  .next_id = id,
                                  .scheduler = tare_loop_scheduler(loop),
                                  .size = (uint32_t)TARE_DEFAULT(config->size, 4096),
                                  .patience_ms = (uint32_t)TARE_DEFAULT(config->patience_ms, 1000)};
    tare_list_init(&broadcast->subscribers);
    tare_timer_init(&broadcast->timer, config->sender);
    *started = broadcast;
    return TARE_OK;
}

static void wake_sender_at(tare_broadcast *broadcast, tare_time deadline) {
    broadcast->sender_waits = deadline != TARE_NEVER;
    if (broadcast->timer.task) {
        tare_timer_set(&broadcast->timer, deadline);
    }
}

void tare_broadcast_stop(tare_broadcast *broadcast) {
    wake_sender_at(broadcast, TARE_NEVER);
}

static bool retire_oldest(tare_broadcast *broadcast) {
    head oldest = head_at(broadcast, broadcast->oldest);
    uint32_t age = now_ms(broadcast) - oldest.sent_ms;
    for (tare_link *link = broadcast->subscribers.next; link != &broadcast->subscribers;) {
        tare_subscriber *subscriber = subscriber_of(link);
        link = link->next;
        if (subscriber->next_id != broadcast->oldest_id) {
            continue;
        }
        if (age < broadcast->patience_ms) {
            wake_sender_at(broadcast, broadcast->scheduler->now +
                                          TARE_MILLISECONDS(broadcast->patience_ms - age));
            return false;
        }
        tare_list_remove(&subscriber->link);
        tare_task_wake(subscriber->task);
        broadcast->counters.subscribers--;
        broadcast->counters.dropped++;
    }
    broadcast->oldest = oldest.next;
    broadcast->oldest_id++;
    return true;
}

static tare_status check(const tare_broadcast *broadcast, const tare_broadcast_message *message) {
    bool plain = message->name.size <= TARE_BROADCAST_NAME_LIMIT;
    for (size_t i = 0; plain && i < message->name.size; i++) {
        plain = message->name.data[i] >= ' ';
    }
    if (!plain) {
        return TARE_ERROR_ARGUMENT;
    }
    if (message->data.size > broadcast->size ||
        sizeof(head) + message->name.size + message->data.size > broadcast->size) {
        return TARE_ERROR_LIMIT;
    }
    return tare_is_utf8(message->name) && (message->binary || tare_is_utf8(message->data))
               ? TARE_OK
               : TARE_ERROR_ENCODING;
}

tare_status tare_broadcast_send(tare_broadcast *broadcast, const tare_broadcast_message *message) {
    tare_status status = check(broadcast, message);
    if (status != TARE_OK) {
        return status;
    }
    uint32_t size = (uint32_t)(sizeof(head) + message->name.size + message->data.size);
    bool wraps = size > broadcast->size - broadcast->end;
    uint32_t place = wraps ? 0 : broadcast->end;
    /* Messages from `end` on are the older ones, so going round has to pass them all. */
    while (broadcast->oldest_id != broadcast->next_id &&
           (broadcast->oldest >= broadcast->end ? wraps || broadcast->oldest < place + size
                                                : wraps && broadcast->oldest < size)) {
        if (!retire_oldest(broadcast)) {
            broadcast->counters.waits++;
            return TARE_AGAIN;
        }
    }
    wake_sender_at(broadcast, TARE_NEVER);
    if (broadcast->oldest_id == broadcast->next_id) {
        broadcast->oldest = place;
    } else {
        memcpy(broadcast->ring + broadcast->newest + offsetof(head, next), &place, sizeof place);
    }
    head own = {.size = (uint32_t)message->data.size,
                .sent_ms = now_ms(broadcast),
                .name_size = (uint8_t)message->name.size,
                .binary = message->binary};
    tare_writer writer = tare_writer_of(broadcast->ring + place, size);
    tare_write_bytes(&writer, tare_slice_of(&own, sizeof own));
    tare_write_bytes(&writer, message->name);
    tare_write_bytes(&writer, message->data);
    for (tare_link *link = broadcast->subscribers.next; link != &broadcast->subscribers;
         link = link->next) {
        tare_subscriber *subscriber = subscriber_of(link);
        if (subscriber->next_id == broadcast->next_id) {
            subscriber->offset = place;
            tare_task_wake(subscriber->task);
        }
    }
    broadcast->newest = place;
    broadcast->end = place + size;
    broadcast->next_id++;
    broadcast->counters.sent++;
    return TARE_OK;
}

const tare_broadcast_counters *tare_broadcast_count(const tare_broadcast *broadcast) {
    return &broadcast->counters;
}

void tare_subscribe(tare_subscriber *subscriber, tare_broadcast *broadcast, tare_task *task) {
    tare_unsubscribe(subscriber);
    *subscriber =
        (tare_subscriber){.next_id = broadcast->next_id, .broadcast = broadcast, .task = task};
    tare_list_append(&broadcast->subscribers, &subscriber->link);
    broadcast->counters.subscribers++;
}

bool tare_subscriber_resume(tare_subscriber *subscriber, uint64_t last_id) {
    const tare_broadcast *broadcast = subscriber->broadcast;
    if (last_id >= broadcast->next_id || last_id + 1 < broadcast->oldest_id) {
        return false;
    }
    subscriber->offset = broadcast->oldest;
    for (subscriber->next_id = broadcast->oldest_id; subscriber->next_id <= last_id;
         subscriber->next_id++) {
        subscriber->offset = head_at(broadcast, subscriber->offset).next;
    }
    return true;
}

tare_status tare_subscriber_peek(const tare_subscriber *subscriber,
                                 tare_broadcast_message *message) {
    const tare_broadcast *broadcast = subscriber->broadcast;
    if (!broadcast || subscriber->next_id == broadcast->next_id) {
        return TARE_AGAIN;
    }
    if (subscriber->next_id < broadcast->oldest_id) {
        return TARE_ERROR_OVERFLOW;
    }
    head found = head_at(broadcast, subscriber->offset);
    const uint8_t *name = broadcast->ring + subscriber->offset + sizeof found;
    *message = (tare_broadcast_message){tare_slice_of(name + found.name_size, found.size),
                                        tare_slice_of(name, found.name_size), found.binary,
                                        subscriber->next_id};
    return TARE_OK;
}

static void release_oldest(const tare_subscriber *subscriber) {
    const tare_broadcast *broadcast = subscriber->broadcast;
    if (broadcast->sender_waits && subscriber->next_id == broadcast->oldest_id) {
        tare_task_wake(broadcast->timer.task);
    }
}

void tare_subscriber_advance(tare_subscriber *subscriber) {
    const tare_broadcast *broadcast = subscriber->broadcast;
    if (subscriber->next_id >= broadcast->oldest_id && subscriber->next_id < broadcast->next_id) {
        release_oldest(subscriber);
        subscriber->offset = head_at(broadcast, subscriber->offset).next;
        subscriber->next_id++;
    }
}

void tare_unsubscribe(tare_subscriber *subscriber) {
    if (subscriber->broadcast && tare_list_linked(&subscriber->link)) {
        release_oldest(subscriber);
        tare_list_remove(&subscriber->link);
        subscriber->broadcast->counters.subscribers--;
    }
    subscriber->broadcast = NULL;
}
