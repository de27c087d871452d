/** @file
 * Modbus and points: a map that serves them, and a poller that feeds them from devices.
 * @ingroup industrial/modbus
 */
#ifndef TARE_MODBUS_POINTS_H
#define TARE_MODBUS_POINTS_H

#include <tare/modbus_client.h>
#include <tare/modbus_server.h>
#include <tare/points.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_modbus_mapping {
    uint32_t point;
    tare_modbus_place place; /**< Without a `mask`; a text has its bytes in order. */
    /** While it is uncertain, as before its first reading, it counts as bad. Otherwise it reads as
     * its value, or as zero. */
    bool needs_value;
} tare_modbus_mapping;

/** As `user` for the handler below. It and the mappings may be in ROM. */
typedef struct tare_modbus_map {
    tare_points *points;
    const tare_modbus_mapping *mappings; /**< By rising table, then address. */
    uint32_t count;
    bool serves_bad; /**< A bad point gives its last value, and not exception 11. */
} tare_modbus_map;

/** Call this first. Fails with `TARE_ERROR_ARGUMENT` for a mapping that is not valid, and with
 * `TARE_ERROR_EXISTS` for one that is out of order or overlaps, and gives its index. */
TARE_MUST_USE tare_status tare_modbus_map_check(const tare_modbus_mapping *mappings, uint32_t count,
                                                uint32_t *culprit);

/** Every address must be mapped. A write must cover whole points, and changes nothing unless all
 * accept their values. Points with a driver are written one by one, and the reply waits for them.
 */
int tare_modbus_serve_points(tare_modbus_event *event, void *map);

typedef struct tare_modbus_source {
    uint32_t point;
    uint8_t unit;
    /** Give its `type`: unlike in a points file, the default is not the point's. */
    tare_modbus_place place;
    uint32_t period_ms;   /**< Default 1,000. */
    bool writes_multiple; /**< Use function 15 or 16 for a single coil or register too. */
} tare_modbus_source;

typedef struct tare_modbus_poller tare_modbus_poller;

/** Zero means the default. */
typedef struct tare_modbus_poller_config {
    tare_modbus_client *client;
    tare_points *points;
    const tare_modbus_source *sources; /**< In any order, one for a point. Not copied. */
    uint32_t count;
    uint16_t gap; /**< Unused addresses that one read may span to merge two sources. */
    /** The longest pause between tries of a dead unit. Default 2,000 on TCP, and on a serial line
     * ten times the client's timeout. */
    uint32_t retry_ms;
} tare_modbus_poller_config;

#define TARE_MODBUS_POLLER_SIZE(count) \
    TARE_TAKE_SIZE(2 * sizeof(tare_modbus_call) + 112 + 24 * sizeof(void *) + 40 * (size_t)(count))

/** Reads each source every period, with neighbours in one request, and carries out the writes to
 * those that are writable. A merged read that a device refuses is split. A unit that does not
 * answer has all its points marked bad, and is tried again when that delays the others least.
 *
 * Fails with `TARE_ERROR_ARGUMENT` for a place that is not valid, or as `tare_points_drive` does.
 */
TARE_MUST_USE tare_status tare_modbus_poller_start(tare_loop *loop,
                                                   const tare_modbus_poller_config *config,
                                                   tare_memory *memory,
                                                   tare_modbus_poller **poller);

/** Before the client. */
void tare_modbus_poller_stop(tare_modbus_poller *poller);

typedef struct tare_modbus_poller_counters {
    uint32_t groups;                  /**< The requests that one round takes. */
    uint32_t dead_units, bad_sources; /**< At present. */
    uint32_t overruns;                /**< Reads that were later than a whole period. */
    tare_status last_failure;         /**< Of a read, or of a value that did not fit its point. */
    uint8_t last_exception;           /**< With `TARE_ERROR_REJECTED`. */
} tare_modbus_poller_counters;

/** Live counters. */
const tare_modbus_poller_counters *tare_modbus_poller_count(const tare_modbus_poller *poller);

TARE_END_DECLARATIONS
#endif
