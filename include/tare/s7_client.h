/** @file
 * An S7 client for one controller, and a poller that feeds points from it.
 * @ingroup industrial/s7
 */
#ifndef TARE_S7_CLIENT_H
#define TARE_S7_CLIENT_H

#include <tare/dialer.h>
#include <tare/points.h>
#include <tare/s7.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_s7_client tare_s7_client;

/** Zero means the default, except for the rack and the slot. */
typedef struct tare_s7_client_config {
    tare_slice host;    /**< As in a URL. Not copied. */
    uint16_t port;      /**< Default 102. */
    uint8_t rack, slot; /**< Of the CPU: up to 7, and up to 31. */
    /** For a LOGO! or an S7-200. Default 0x0100, and 0x0100 + 32 * rack + slot. */
    uint16_t local_tsap, remote_tsap;
    uint16_t pdu_size;         /**< The most to agree to: from 240 to the default, 960. */
    uint32_t timeout_ms;       /**< For a reply. Default 2,000. */
    tare_dialer_config dialer; /**< Its `timeout_ms` is by default three times the one above. */
} tare_s7_client_config;

/** The memory that a client takes; the macro is for a static block. */
size_t tare_s7_client_size(const tare_s7_client_config *config);
#define TARE_S7_CLIENT_SIZE(pdu_size)                                \
    TARE_TAKE_SIZE(sizeof(tare_dialer) + 144 + 24 * sizeof(void *) + \
                   2 * TARE_DEFAULT(pdu_size, 960))

/** `config` is copied, and the client lives in `memory` until it is stopped. It connects when there
 * is a call, and again after a loss. A read, but no write, is repeated once if it loses a
 * connection that had answered. Fails with `TARE_ERROR_ARGUMENT` or `TARE_ERROR_MEMORY`. */
TARE_MUST_USE tare_status tare_s7_client_start(tare_loop *loop, const tare_s7_client_config *config,
                                               tare_memory *memory, tare_s7_client **client);

/** Closes the connection, and ends its calls with `TARE_ERROR_CANCELLED`. */
void tare_s7_client_stop(tare_s7_client *client);

typedef struct tare_s7_item {
    tare_s7_range range;
    uint8_t *data;  /**< Of `range.size` bytes. */
    uint16_t error; /**< Set by the call: why the controller refused it, or zero. */
} tare_s7_item;

/** The reading or writing of some items. The caller owns it; it is zero before its first use, and
 * must not move while in use. */
typedef struct tare_s7_call {
    /** @privatesection */
    tare_link link;
    tare_s7_client *client;
    tare_task *task;
    tare_s7_item *items;
    size_t count, done;
    tare_status result;
    uint16_t bytes_done;
    uint8_t function;
    bool was_refused, was_repeated;
} tare_s7_call;

/** Queues `TARE_S7_READ` or `TARE_S7_WRITE`, and wakes `task` when there is a result. The items are
 * not copied, and they and their data must last until then. They go in order, in as many requests
 * as the agreed PDU size takes. Only an item that no request can hold is split, at a multiple of 8
 * bytes, and the controller may run in between. Fails with `TARE_ERROR_ARGUMENT`, or with
 * `TARE_ERROR_STATE` if the call is still in use or the client is stopped. */
TARE_MUST_USE tare_status tare_s7_send(tare_s7_client *client, tare_s7_call *call, int function,
                                       tare_s7_item *items, size_t count, tare_task *task);

/** `TARE_AGAIN`, and then the result.
 *
 * With `TARE_ERROR_REJECTED`, some items have an `error` and the others are done. It also fails
 * with `TARE_ERROR_DENIED` if the controller turns the connection down, as for a wrong slot, with
 * `TARE_ERROR_TIMEOUT` or `TARE_ERROR_PROTOCOL`, or with the cause that the dialer or the stream
 * gave. A write that failed may have happened in part. */
TARE_MUST_USE static inline tare_status tare_s7_result(const tare_s7_call *call) {
    return call->result;
}

/** Do this before the memory of the call or its items goes. Harmless on one that is not in use. */
void tare_s7_cancel(tare_s7_call *call);

typedef struct tare_s7_client_counters {
    uint32_t requests, refused_items, timeouts, malformed;
    uint32_t stale;    /**< Messages that nobody was waiting for. */
    uint16_t pdu_size; /**< The last that was agreed. */
} tare_s7_client_counters;

/** Live counters, which last as long as the client. */
const tare_s7_client_counters *tare_s7_client_count(const tare_s7_client *client);

typedef struct tare_s7_source {
    uint32_t point;
    uint32_t period_ms; /**< Default 1,000. */
    tare_s7_place place;
} tare_s7_source;

typedef struct tare_s7_poller tare_s7_poller;

/** Zero means the default. */
typedef struct tare_s7_poller_config {
    tare_s7_client *client;
    tare_points *points;
    /** One for a point. Not copied. Sort them by period, area, block and start: only those that
     * follow each other share a request. */
    const tare_s7_source *sources;
    uint32_t count;
    uint32_t retry_ms; /**< The longest pause between tries of a dead controller. Default 2,000. */
} tare_s7_poller_config;

/** The memory that a poller takes; the macro is for a static block. */
size_t tare_s7_poller_size(const tare_s7_poller_config *config);
#define TARE_S7_POLLER_SIZE(count) TARE_TAKE_SIZE(1536 + 80 * sizeof(void *) + 24 * (size_t)(count))

/** Reads each source every period, with neighbours as one item, and carries out the writes to those
 * that are writable. An item that is refused is read in parts, so that only the points at fault
 * turn bad. `config` is copied; its client, points and sources must outlive the poller. Fails with
 * `TARE_ERROR_ARGUMENT` for a place that is not valid, with `TARE_ERROR_MEMORY`, or as
 * `tare_points_drive` does. */
TARE_MUST_USE tare_status tare_s7_poller_start(tare_loop *loop, const tare_s7_poller_config *config,
                                               tare_memory *memory, tare_s7_poller **poller);

/** Gives up its points. Call it before `tare_s7_client_stop`. */
void tare_s7_poller_stop(tare_s7_poller *poller);

typedef struct tare_s7_poller_counters {
    uint32_t bad_sources;     /**< At present. */
    uint32_t overruns;        /**< Rounds that were later than a whole period. */
    tare_status last_failure; /**< Of a read, or of a value that did not fit its point. */
    uint16_t last_error;      /**< With `TARE_ERROR_REJECTED`. */
} tare_s7_poller_counters;

/** Live counters, which last as long as the poller. */
const tare_s7_poller_counters *tare_s7_poller_count(const tare_s7_poller *poller);

TARE_END_DECLARATIONS
#endif
