/** @file
 * Messages for many subscribers, each stored once. WebSocket connections and viewers of server-sent
 * events can subscribe, also to the same broadcast.
 *
 * The newest messages lie in a ring. When it is full of messages that someone still needs, sending
 * gives `TARE_AGAIN`. But a message waits at most `patience_ms` from when it was sent: subscribers
 * that have not taken it by then are dropped when its room is needed, and the others go on.
 * @ingroup net
 */
#ifndef TARE_BROADCAST_H
#define TARE_BROADCAST_H

#include <tare/loop.h>
#include <tare/memory.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_broadcast tare_broadcast;

/** Zero means the default. */
typedef struct tare_broadcast_config {
    uint32_t size;        /**< Of the ring. A message takes 16 bytes besides. Default 4,096. */
    uint32_t patience_ms; /**< Default 1,000. */
    /** Default: random, so that an id from before a restart is not taken for a current one. */
    uint64_t first_id;
    tare_task *sender; /**< Woken when a send that gave `TARE_AGAIN` is worth repeating. */
} tare_broadcast_config;

#define TARE_BROADCAST_SIZE(size) \
    TARE_TAKE_SIZE(80 + 10 * sizeof(void *) + TARE_DEFAULT(size, 4096))
size_t tare_broadcast_size(const tare_broadcast_config *config);

/** `config` is copied. */
TARE_MUST_USE tare_status tare_broadcast_start(tare_loop *loop, const tare_broadcast_config *config,
                                               tare_memory *memory, tare_broadcast **broadcast);

/** Stop the subscribers first. */
void tare_broadcast_stop(tare_broadcast *broadcast);

#define TARE_BROADCAST_NAME_LIMIT 64

typedef struct tare_broadcast_message {
    tare_slice data;
    tare_slice name; /**< The type of a server-sent event. WebSocket leaves it out. */
    bool binary;     /**< Otherwise it is UTF-8. Server-sent events leave binary messages out. */
    uint64_t id;     /**< Set by the broadcast: one more than the last. */
} tare_broadcast_message;

/** Copies the message and wakes the subscribers. Fails with `TARE_ERROR_LIMIT` if it is larger than
 * the ring, `TARE_ERROR_ENCODING` for text that is not UTF-8, and `TARE_ERROR_ARGUMENT` for a name
 * that is too long or has a control character. */
TARE_MUST_USE tare_status tare_broadcast_send(tare_broadcast *broadcast,
                                              const tare_broadcast_message *message);

typedef struct tare_broadcast_counters {
    uint32_t subscribers;
    uint32_t sent;
    uint32_t waits;   /**< Sends that gave `TARE_AGAIN`. */
    uint32_t dropped; /**< Subscribers. */
} tare_broadcast_counters;

const tare_broadcast_counters *tare_broadcast_count(const tare_broadcast *broadcast);

/** For writers of protocols. The caller owns it, and it is zero before its first use. */
typedef struct tare_subscriber {
    uint64_t next_id; /**< Readable. The other fields are private. */
    /** @privatesection */
    tare_link link;
    tare_broadcast *broadcast;
    tare_task *task;
    uint32_t offset;
} tare_subscriber;

/** Starts with the next message that is sent. `task` is woken when there is a next again,
 * and if it is dropped. */
void tare_subscribe(tare_subscriber *subscriber, tare_broadcast *broadcast, tare_task *task);

/** Goes back to what followed `last_id`. False, with no change, if that is not in the ring. */
bool tare_subscriber_resume(tare_subscriber *subscriber, uint64_t last_id);

/** The next message, `TARE_AGAIN`, or `TARE_ERROR_OVERFLOW` once dropped. Its views last until the
 * subscriber advances or is dropped, so look again after any send could have run. */
TARE_MUST_USE tare_status tare_subscriber_peek(const tare_subscriber *subscriber,
                                               tare_broadcast_message *message);
void tare_subscriber_advance(tare_subscriber *subscriber);

/** Harmless on one that is not subscribed. */
void tare_unsubscribe(tare_subscriber *subscriber);

TARE_END_DECLARATIONS
#endif
