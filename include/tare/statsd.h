/** @file
 * A StatsD client with sampling, DogStatsD's tags, and many lines to a packet.
 * @ingroup management/statsd
 */
#ifndef TARE_STATSD_H
#define TARE_STATSD_H

#include <tare/destination.h>
#include <tare/value.h>

TARE_BEGIN_DECLARATIONS

enum { TARE_STATSD_GAUGE, TARE_STATSD_COUNTER, TARE_STATSD_TIMER, TARE_STATSD_SET };

typedef struct tare_statsd_metric {
    const char *name;
    uint8_t kind;
    tare_value value; /**< A finite number; for a timer, milliseconds. A set may have a text. */
    /** For counters and timers: only so many in a thousand are sent, at random, and the collector
     * scales them up. Zero is all. */
    uint16_t per_thousand;
    const char *tags; /**< NULL, or such as "site:north,line:2". Not every collector takes them. */
} tare_statsd_metric;

/** One line, without its end. `prefix` may be NULL, and gets a dot after it. In names, tags and
 * texts, whatever could part a field or a line becomes `_`. A negative gauge takes two lines, since
 * a sign alone would mean a change. Fails the writer with `TARE_ERROR_ARGUMENT` for a metric that
 * breaks the rules above. */
void tare_statsd_write(tare_writer *writer, const char *prefix, const tare_statsd_metric *metric);

typedef struct tare_statsd tare_statsd;

/** Zero means the default. What the fields point to is not copied. */
typedef struct tare_statsd_config {
    tare_destination to; /**< The port is 8,125. */
    const char *prefix;
    uint16_t packet_size; /**< Up to 65,000. Default 512. */
    uint32_t flush_ms;    /**< How long a line waits for company. Default 1,000. */
} tare_statsd_config;

#define TARE_STATSD_SIZE(queue_size, packet_size) \
    TARE_TAKE_SIZE(128 + TARE_DESTINATION_SIZE(queue_size) + 2 * TARE_DEFAULT(packet_size, 512))
size_t tare_statsd_size(const tare_statsd_config *config);

/** `config` is copied. `TARE_ERROR_ARGUMENT` for no host, or a queue that cannot hold a packet. */
TARE_MUST_USE tare_status tare_statsd_start(tare_loop *loop, const tare_statsd_config *config,
                                            tare_memory *memory, tare_statsd **client);

/** Fails, and changes nothing, with `TARE_ERROR_EXHAUSTED` while the queue is full, with
 * `TARE_ERROR_LIMIT` for a line longer than a packet, or with `TARE_ERROR_ARGUMENT`. */
TARE_MUST_USE tare_status tare_statsd_send(tare_statsd *client, const tare_statsd_metric *metric);

/** Queues the packet that is being filled. Fails with `TARE_ERROR_EXHAUSTED`. */
TARE_MUST_USE tare_status tare_statsd_flush(tare_statsd *client);

/** It counts packets. */
const tare_delivery *tare_statsd_count(const tare_statsd *client);

/** Drops what waits. To lose nothing, flush, and turn the loop until the queue's use is zero. */
void tare_statsd_stop(tare_statsd *client);

TARE_END_DECLARATIONS
#endif
