/** @file
 * An EtherNet/IP client for one device's explicit messages, without a CIP connection.
 * @ingroup industrial/enip
 */
#ifndef TARE_ENIP_CLIENT_H
#define TARE_ENIP_CLIENT_H

#include <tare/dialer.h>
#include <tare/enip.h>

TARE_BEGIN_DECLARATIONS

#define TARE_ENIP_ROUTE_LIMIT 48

typedef struct tare_enip_client tare_enip_client;

/** Zero means the default. What it points to is not copied, and must outlast the client. */
typedef struct tare_enip_client_config {
    uint32_t timeout_ms;       /**< For a reply. Default 5,000. */
    tare_slice host;           /**< As in a URL. */
    uint16_t port;             /**< Default 44,818. */
    tare_dialer_config dialer; /**< Its `timeout_ms` is by default the one above. */
    /** Port segments to a device behind this one, such as the bytes 1 and 3 for slot 3 of its
     * backplane. Requests then go by Unconnected Send. */
    tare_slice route;
} tare_enip_client_config;

#define TARE_ENIP_CLIENT_SIZE TARE_TAKE_SIZE(sizeof(tare_dialer) + 696 + 24 * sizeof(void *))

size_t tare_enip_client_size(const tare_enip_client_config *config);

/** `config` is copied. The client connects and registers when there is a call, and again after a
 * loss. Fails with `TARE_ERROR_ARGUMENT` without a host, or for a route of an odd size or past the
 * limit, and with `TARE_ERROR_MEMORY`. */
TARE_MUST_USE tare_status tare_enip_client_start(tare_loop *loop,
                                                 const tare_enip_client_config *config,
                                                 tare_memory *memory, tare_enip_client **client);

/** Ends its session, and its calls with `TARE_ERROR_CANCELLED`. Its memory is then free. */
void tare_enip_client_stop(tare_enip_client *client);

/** One request and its reply. The caller owns it; it is zero before its first use, and must not
 * move while in use. */
typedef struct tare_enip_call {
    /** @privatesection */
    tare_link link;
    tare_enip_client *client;
    tare_task *task;
    tare_cip_reply reply;
    tare_status result;
    uint16_t size;
    uint8_t message[TARE_CIP_MESSAGE_LIMIT];
} tare_enip_call;

/** Copies and queues a request, and wakes `task` when there is a result. Calls go out one at a
 * time, in order, and none is ever sent twice. Fails with `TARE_ERROR_LIMIT` past the limit of a
 * message, or with `TARE_ERROR_STATE` if the call is still in use. */
TARE_MUST_USE tare_status tare_enip_send(tare_enip_client *client, tare_enip_call *call,
                                         const tare_cip_request *request, tare_task *task);

/** `TARE_AGAIN`, and then the result. The reply's data lasts until the call is used again.
 *
 * Fails with `TARE_ERROR_REJECTED` and `reply->status`; if that is zero, the device refused the
 * session or the frame, and `reply->extended` has its code. The other failures are
 * `TARE_ERROR_TIMEOUT`, `TARE_ERROR_PROTOCOL`, `TARE_ERROR_LIMIT` for a reply that is too long, and
 * the cause that the dialer or the stream gave. After those, a write may have happened. */
TARE_MUST_USE tare_status tare_enip_result(const tare_enip_call *call, tare_cip_reply *reply);

/** Do this before the call's memory goes. Harmless on one that is not in use. */
void tare_enip_cancel(tare_enip_call *call);

typedef struct tare_enip_client_counters {
    uint32_t requests; /**< That have begun to go out. */
    uint32_t timeouts, malformed;
} tare_enip_client_counters;

/** Live counters, which last as long as the client. */
const tare_enip_client_counters *tare_enip_client_count(const tare_enip_client *client);

TARE_END_DECLARATIONS
#endif
