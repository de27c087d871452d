/** @file
 * A CoAP server (RFC 7252) with blocks (RFC 7959), observation (RFC 7641) and discovery at
 * `/.well-known/core` (RFC 6690). It is no proxy, and refuses conditional requests with 4.02.
 *
 * A request other than a GET runs once however often it is sent, and its reply is repeated. So does
 * a GET whose handler takes its time. A GET that is answered at once may run again.
 * @ingroup messaging/coap
 */
#ifndef TARE_COAP_H
#define TARE_COAP_H

#include <tare/coap_message.h>
#include <tare/loop.h>
#include <tare/memory.h>
#include <tare/pool.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_coap_server tare_coap_server;
struct tare_dtls;

#define TARE_COAP_STATE_SIZE 64

/** It lasts for the handler's call; `body` and `state` last until the request is answered. */
typedef struct tare_coap_request {
    tare_coap_message message; /**< Its `code` is the method. */
    tare_slice path;           /**< What follows the route's own. */
    tare_span body;            /**< The handler may change it. */
    uint32_t format, accept;   /**< Or `TARE_COAP_NONE`. */
    /** For a route that `streams`: where `body` is in the upload, and whether more follows. */
    uint32_t body_offset;
    bool more;
    bool repeated;  /**< The handler has returned `TARE_COAP_LATER` for this request. */
    bool cancelled; /**< No reply is wanted any longer. Let go of `task` and `state`. */
    const tare_address *peer;
    /** Who the peer has proved to be in DTLS, or empty. `tare_dtls_describe` of `peer` tells
     * whether by a key or by a certificate. */
    tare_slice identity;
    tare_task *task; /**< Wake it to have the handler called again. */
    void *state;     /**< `TARE_COAP_STATE_SIZE` bytes, zero at first. */
    void *user;      /**< The route's. */
} tare_coap_request;

typedef struct tare_coap_reply {
    /** Write all of it, and the server sends the block that was asked for. For a GET of more than
     * fits, set `start` to at most `wanted`, write from there to the end or to past
     * `wanted + wanted_size`, and give each version of the content its own `etag`. */
    tare_writer body;
    uint32_t wanted, wanted_size, start, etag;
    uint32_t format, max_age; /**< `TARE_COAP_NONE` at first. */
    /** Set it to let a GET be observed; see `tare_coap_notify`. Such a handler answers at once. */
    uint32_t topic;
} tare_coap_reply;

#define TARE_COAP_LATER 0

typedef struct tare_coap_route {
    const char *path; /**< Such as "/hello". One that ends in a slash takes all below it. */
    /** Returns the reply's code, or `TARE_COAP_LATER`. The body of a failure is a text for people.
     */
    uint8_t (*handler)(const tare_coap_request *request, tare_coap_reply *reply);
    void *user;
    const char *attributes; /**< For discovery, such as `;ct=0;obs`. */
    /** Optional, for discovery of what is below the path: writes the link of that index, such as
     * `</a/b>;ct=0`, in at most 500 bytes, or returns false after the last. The list must not
     * change. */
    bool (*link)(void *user, uint32_t index, tare_writer *link);
    /** The handler gets an upload of any length, block by block and in order, and returns
     * `TARE_COAP_CONTINUE` while there is `more`. An upload may be abandoned at any block. */
    bool streams;
} tare_coap_route;

/** Zero means the default. The routes are not copied. */
typedef struct tare_coap_config {
    const tare_coap_route *routes;
    uint32_t route_count;
    /** Requests that are running or whose replies are kept, for 247 s or until the room is needed.
     * Default 4. With all running, another gets 5.03. */
    uint32_t exchanges;
    uint32_t observers; /**< Default 4. One more gets a plain reply. */
    uint32_t transfers; /**< Uploads in blocks, and long replies to other than GET. Default 1. */
    /** The largest block that is sent or kept, a power of two from 16 to 1,024, which is the
     * default. A request of more than 384 bytes beyond it gets 4.13, which asks for such blocks. */
    uint32_t block_size;
    /** For a whole upload or reply. Default 1,536; at least 512 more than a block. */
    uint32_t body_size;
    /** How many times its request an unverified address may be sent in all, with 28 bytes of IP
     * and UDP counted on each datagram. Longer replies go in smaller blocks. Default 3, which is
     * the least. */
    uint32_t amplification;
    uint32_t ack_timeout_ms; /**< Default 2,000. A slow request is acknowledged after a quarter. */
    uint32_t handler_timeout_ms; /**< Then the reply is 5.04. Default 30 s. */
    uint32_t notify_ms; /**< The least time between an observer's notifications. Default 50. */
} tare_coap_config;

#define TARE_COAP_MESSAGE_SIZE(block_size) (TARE_DEFAULT(block_size, 1024) + 384)
#define TARE_COAP_EXCHANGE_SIZE (192 + 12 * sizeof(void *))
#define TARE_COAP_OBSERVER_SIZE (288 + 12 * sizeof(void *))
#define TARE_COAP_SIZE(exchanges, observers, transfers, block_size, body_size)                   \
    TARE_TAKE_SIZE(                                                                              \
        448 + 20 * sizeof(void *) + (TARE_DEFAULT(exchanges, 4) + 1) * TARE_COAP_EXCHANGE_SIZE + \
        (TARE_DEFAULT(exchanges, 4) + 1) * TARE_COAP_MESSAGE_SIZE(block_size) +                  \
        TARE_COAP_MESSAGE_SIZE(0) + TARE_DEFAULT(observers, 4) * TARE_COAP_OBSERVER_SIZE +       \
        TARE_DEFAULT(transfers, 1) * 72 +                                                        \
        (TARE_DEFAULT(transfers, 1) + 1) * TARE_ALIGN(TARE_DEFAULT(body_size, 1536)))
size_t tare_coap_size(const tare_coap_config *config);

/** Serves on an open endpoint, which it takes over unless it fails. `config` is copied. */
TARE_MUST_USE tare_status tare_coap_start(tare_loop *loop, const tare_coap_config *config,
                                          tare_endpoint *endpoint, tare_memory *memory,
                                          tare_coap_server **server);

/** The same on a DTLS server, whose peers count as verified. */
TARE_MUST_USE tare_status tare_coap_start_secure(tare_loop *loop, const tare_coap_config *config,
                                                 struct tare_dtls *dtls, tare_memory *memory,
                                                 tare_coap_server **server);

/** Cancels what is running, and closes the endpoint. Not from a handler. */
void tare_coap_stop(tare_coap_server *server);

/** Has the handler run again for each observer of `topic` on a route with this `user`;
 * `TARE_COAP_NONE` is every topic. A slow observer gets only the latest state. Notifications are
 * confirmable, and one goes at least every 55 s, so that observers who have left are dropped. */
void tare_coap_notify(tare_coap_server *server, const void *user, uint32_t topic);

typedef struct tare_coap_counters {
    tare_usage exchanges, observers, transfers;
    uint32_t requests, duplicates, notifications, retransmissions;
    uint32_t malformed; /**< Or too large. */
    uint32_t capped;    /**< Replies that were made smaller for an unverified address. */
    uint32_t forgotten; /**< Replies that gave up their room before their time. */
} tare_coap_counters;

/** They wrap. */
const tare_coap_counters *tare_coap_count(const tare_coap_server *server);

TARE_END_DECLARATIONS
#endif
