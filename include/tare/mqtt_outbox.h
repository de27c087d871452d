/** @file
 * Store and forward: MQTT messages wait in a durable queue until the broker has them.
 *
 * They are sent with QoS 1, in order, once they are durable. After a restart, those whose
 * acknowledgement had not been stored are sent again, so each arrives at least once. Give the
 * client an id, or repeats from a dead connection may come after newer messages.
 *
 * When the queue is full, its own rule holds: the new message fails with `TARE_ERROR_FULL`, or with
 * `drop_oldest` the oldest go, which is logged. A message that the broker refuses for itself (its
 * topic, size or format) is logged and dropped, so that it cannot block the rest. After any other
 * refusal, such as by access rules, it is kept, and tried alone every five seconds while the rest
 * wait. So is one that the broker keeps hanging up on, once for each connection. The client's
 * handler gets `TARE_MQTT_UNDELIVERED` for all three.
 * @ingroup messaging/mqtt
 */
#ifndef TARE_MQTT_OUTBOX_H
#define TARE_MQTT_OUTBOX_H

#include <tare/mqtt.h>
#include <tare/queue.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_mqtt_outbox tare_mqtt_outbox;

/** Zero means the default. */
typedef struct tare_mqtt_outbox_config {
    tare_queue *queue;
    uint32_t consumer;  /**< Its number among the queue's. */
    uint32_t head_size; /**< The most bytes of a topic and properties together. Default 256. */
} tare_mqtt_outbox_config;

#define TARE_MQTT_OUTBOX_SIZE(head_size) \
    TARE_TAKE_SIZE(136 + 24 * sizeof(void *) + TARE_DEFAULT(head_size, 256))
size_t tare_mqtt_outbox_size(const tare_mqtt_outbox_config *config);

/** What a message takes in the queue besides its topic, properties and payload. */
#define TARE_MQTT_OUTBOX_OVERHEAD 5

/** `config` is copied. A client has at most one outbox (`TARE_ERROR_STATE`), and may also publish
 * directly. Its handler gets no event for a message of the outbox that is delivered. */
TARE_MUST_USE tare_status tare_mqtt_outbox_start(tare_mqtt *client,
                                                 const tare_mqtt_outbox_config *config,
                                                 tare_memory *memory, tare_mqtt_outbox **outbox);

/** Accepts a copy; `tare_wal_sync` tells when that is durable. Its `qos` is not used. Waits and
 * fails as `tare_queue_push` does, and fails as `tare_mqtt_publish` does. */
TARE_MUST_USE tare_status tare_mqtt_outbox_publish(tare_mqtt_outbox *outbox,
                                                   const tare_mqtt_message *message,
                                                   tare_waiter *waiter);

typedef struct tare_mqtt_outbox_counters {
    uint32_t accepted, delivered;
    uint32_t full;    /**< Messages that failed with `TARE_ERROR_FULL`. */
    uint32_t refused; /**< Dropped because the broker would never take them. */
    uint32_t gaps;    /**< Times that unsent messages were gone: dropped as oldest, or damaged. */
    uint32_t holds;   /**< Messages that have held up the rest. */
    bool held;        /**< One does now. */
} tare_mqtt_outbox_counters;

/** Since the start. They wrap. */
const tare_mqtt_outbox_counters *tare_mqtt_outbox_count(const tare_mqtt_outbox *outbox);

/** Do this before the queue stops. */
void tare_mqtt_outbox_stop(tare_mqtt_outbox *outbox);

TARE_END_DECLARATIONS
#endif
