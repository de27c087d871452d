/** @file
 * GOOSE (IEC 61850-8-1): points that are published to, and taken from, raw Ethernet.
 *
 * A publisher and a subscriber each need a link of their own, of `TARE_GOOSE_ETHERTYPE`, which
 * stays open when they stop. Zero means the default in a configuration, and what it points to is
 * not copied.
 * @ingroup industrial/iec61850
 */
#ifndef TARE_GOOSE_H
#define TARE_GOOSE_H

#include <tare/ethernet.h>
#include <tare/mms.h>
#include <tare/points.h>

TARE_BEGIN_DECLARATIONS

#define TARE_GOOSE_ETHERTYPE 0x88b8

typedef struct tare_goose_message {
    uint16_t appid;
    bool simulated; /**< Marked so in the header or in the PDU. */
    bool needs_commissioning;
    tare_slice control_block, data_set, id;
    uint32_t lifetime_ms;
    uint32_t state, sequence; /**< stNum and sqNum. */
    uint32_t revision;
    int64_t time;         /**< Of the last change, in microseconds since 1970. */
    uint8_t time_quality; /**< As it is sent. */
    uint32_t count;
    tare_slice data; /**< `count` members, for `tare_mms_read_data`. */
} tare_goose_message;

/** Reads a frame's payload, which the views point into. Fails with `TARE_ERROR_TRUNCATED`,
 * `TARE_ERROR_SYNTAX` or `TARE_ERROR_RANGE`, and with `TARE_ERROR_UNSUPPORTED` for a PDU of GSE
 * management. */
TARE_MUST_USE tare_status tare_goose_parse(tare_slice payload, tare_goose_message *message);

/** A frame's payload. `message->data` is `count` members, encoded already. */
void tare_goose_write(tare_writer *writer, const tare_goose_message *message);

typedef struct tare_goose_publisher_config {
    tare_points *points;
    const tare_mms_attribute *members; /**< Values, positions, qualities and times. */
    uint32_t count;
    const char *control_block; /**< Such as `Plant/LLN0$GO$gcb1`. These three are in ASCII. */
    const char *data_set;      /**< Such as `Plant/LLN0$Events`. */
    const char *id;            /**< By default the control block. */
    uint32_t revision;         /**< Default 1. */
    uint16_t appid;
    uint8_t destination[6]; /**< Default 01:0c:cd:01:00:00. */
    bool tagged;            /**< With the next two fields, which have no defaults. */
    uint8_t priority;
    uint16_t vlan;
    /** A change is sent at once, and again after pauses that double from the first to the second.
     * Default 4 and 1,000; at most 60,000. */
    uint32_t min_ms, max_ms;
    bool simulated;
} tare_goose_publisher_config;

typedef struct tare_goose_publisher tare_goose_publisher;
#define TARE_GOOSE_PUBLISHER_SIZE TARE_TAKE_SIZE(3264 + 32 * sizeof(void *))
size_t tare_goose_publisher_size(const tare_goose_publisher_config *config);

/** The most bytes that its payload can have, for points of these definitions. */
size_t tare_goose_payload_size(const tare_goose_publisher_config *config,
                               const tare_point_definition *definitions);

/** Changes that are logged together go in one message, but no value of a point is passed over.
 * It becomes the owner of `link`. Fails with `TARE_ERROR_MEMORY`, `TARE_ERROR_ARGUMENT`, or
 * `TARE_ERROR_LIMIT` if the payload can be larger than `TARE_ETHERNET_PAYLOAD_LIMIT`. */
TARE_MUST_USE tare_status tare_goose_publisher_start(tare_loop *loop,
                                                     const tare_goose_publisher_config *config,
                                                     tare_ethernet *link, tare_memory *memory,
                                                     tare_goose_publisher **publisher);

/** Sends no more. Its memory and the link may then be reused. */
void tare_goose_publisher_stop(tare_goose_publisher *publisher);

typedef struct tare_goose_publisher_counters {
    uint32_t states, frames;
    uint32_t failures;  /**< Frames that the link did not take. */
    uint32_t overflows; /**< Times that changes were lost, and the present values sent instead. */
} tare_goose_publisher_counters;

/** Live counters. */
const tare_goose_publisher_counters *
tare_goose_publisher_count(const tare_goose_publisher *publisher);

/** Where a point's value is in a message. Places count from 1, over the leaves of structures and
 * arrays too. With no quality it is good, and with no time it has the message's. A double point
 * gives a bool off or on, and any other bit string gives a number whose lowest bit is its last. */
typedef struct tare_goose_input {
    uint32_t point;
    uint16_t value, quality, time;
} tare_goose_input;

typedef struct tare_goose_subscription {
    const char *control_block;
    const tare_goose_input *inputs;
    uint32_t count;
    uint32_t revision; /**< Another makes the points bad. By default any is taken. */
    bool has_appid;    /**< Whether only the next field's is heard. */
    uint16_t appid;
    uint8_t source[6]; /**< The only station that is heard. By default any. */
} tare_goose_subscription;

typedef struct tare_goose_subscriber_config {
    tare_points *points;
    const tare_goose_subscription *subscriptions;
    uint32_t count;
} tare_goose_subscriber_config;

typedef struct tare_goose_subscriber tare_goose_subscriber;
#define TARE_GOOSE_SUBSCRIBER_SIZE(count) \
    TARE_TAKE_SIZE(3096 + 16 * sizeof(void *) + 24 * (size_t)(count))
size_t tare_goose_subscriber_size(const tare_goose_subscriber_config *config);

/** The points are bad until the first message, and when one outlives its lifetime. Within it a
 * repeated or older message is dropped, unless its later time shows that the publisher has
 * restarted. It becomes the owner of `link`. Fails with `TARE_ERROR_MEMORY` or
 * `TARE_ERROR_ARGUMENT`. */
TARE_MUST_USE tare_status tare_goose_subscriber_start(tare_loop *loop,
                                                      const tare_goose_subscriber_config *config,
                                                      tare_ethernet *link, tare_memory *memory,
                                                      tare_goose_subscriber **subscriber);

/** Leaves the points as they are. Its memory and the link may then be reused. */
void tare_goose_subscriber_stop(tare_goose_subscriber *subscriber);

typedef struct tare_goose_subscriber_counters {
    uint32_t accepted, malformed;
    uint32_t denied;     /**< Simulated, or from another station or APPID. */
    uint32_t stale;      /**< Repeated, or out of order. */
    uint32_t gaps;       /**< Times that a state or sequence number was passed over. */
    uint32_t expired;    /**< Lifetimes that ran out. */
    uint32_t mismatched; /**< Of another revision, not commissioned, or unfit for a point. */
} tare_goose_subscriber_counters;

/** Live counters. */
const tare_goose_subscriber_counters *
tare_goose_subscriber_count(const tare_goose_subscriber *subscriber);

TARE_END_DECLARATIONS
#endif
