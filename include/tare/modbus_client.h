/** @file
 * A Modbus client for one TCP peer or one serial line, and all the units behind it.
 * @ingroup industrial/modbus
 */
#ifndef TARE_MODBUS_CLIENT_H
#define TARE_MODBUS_CLIENT_H

#include <tare/dialer.h>
#include <tare/modbus.h>
#include <tare/serial.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_modbus_client tare_modbus_client;

/** Zero means the default. */
typedef struct tare_modbus_client_config {
    /** For a reply; on a serial line, for its first byte. Default 1,000. */
    uint32_t timeout_ms;
    tare_slice host;           /**< As in a URL. Not copied. */
    uint16_t port;             /**< Default 502. */
    tare_dialer_config dialer; /**< Its `timeout_ms` is by default three times the one above. */
    tare_layer *layer;         /**< Such as TLS; may be NULL. */
    tare_modbus_line_config line;
} tare_modbus_client_config;

#define TARE_MODBUS_CLIENT_SIZE TARE_TAKE_SIZE(sizeof(tare_dialer) + 688 + 32 * sizeof(void *))

/** `config` is copied. The client connects when there is a call, and again after a loss. A read,
 * but no write, is repeated once if it loses a connection that had answered. */
TARE_MUST_USE tare_status tare_modbus_client_start_tcp(tare_loop *loop,
                                                       const tare_modbus_client_config *config,
                                                       tare_memory *memory,
                                                       tare_modbus_client **client);
TARE_MUST_USE tare_status tare_modbus_client_start_rtu(tare_loop *loop,
                                                       const tare_modbus_client_config *config,
                                                       tare_serial *line, tare_memory *memory,
                                                       tare_modbus_client **client);

/** Ends its calls with `TARE_ERROR_CANCELLED`. It leaves a serial line open. */
void tare_modbus_client_stop(tare_modbus_client *client);

/** One request and its reply. The caller owns it; it is zero before its first use, must not move
 * while in use, and its fields are private. */
typedef struct tare_modbus_call {
    /** @privatesection */
    tare_link link;
    tare_modbus_client *client;
    tare_task *task;
    tare_time deadline;
    tare_modbus_reply reply;
    tare_status result;
    uint16_t id;
    uint8_t unit, size;
    bool doubtful;
    uint8_t pdu[TARE_MODBUS_PDU_LIMIT];
} tare_modbus_call;

/** Copies and queues a request, and wakes `task` when there is a result. Calls go out one at a
 * time, in order, and no write is ever sent twice. On a serial line, unit 0 is a broadcast, which
 * must be a write, and succeeds after a pause of 100 ms. Fails as `tare_modbus_parse_request`
 * does, or with `TARE_ERROR_STATE` if the call is still in use. */
TARE_MUST_USE tare_status tare_modbus_send(tare_modbus_client *client, tare_modbus_call *call,
                                           uint8_t unit, const tare_modbus_request *request,
                                           tare_task *task);

/** `TARE_AGAIN`, and then the result. The reply's data lasts until the call is used again.
 *
 * Fails with `TARE_ERROR_REJECTED` and `reply->exception`, `TARE_ERROR_TIMEOUT`,
 * `TARE_ERROR_CHECKSUM`, `TARE_ERROR_PROTOCOL`, or the cause that the dialer, the stream or the
 * line gave. A write that failed in any but the first way may have happened. */
TARE_MUST_USE tare_status tare_modbus_result(const tare_modbus_call *call,
                                             tare_modbus_reply *reply);

/** Do this before the call's memory goes. Harmless on one that is not in use. */
void tare_modbus_cancel(tare_modbus_call *call);

typedef struct tare_modbus_client_counters {
    uint32_t requests, exceptions, timeouts, malformed;
    uint32_t stale; /**< Replies that nobody was waiting for any more. */
} tare_modbus_client_counters;

/** Live counters. */
const tare_modbus_client_counters *tare_modbus_client_count(const tare_modbus_client *client);

TARE_END_DECLARATIONS
#endif
