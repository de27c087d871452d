/** @file
 * A CoAP client (RFC 7252) with blocks (RFC 7959) and observation (RFC 7641), for one request at a
 * time. It answers a server's Echo challenge (RFC 9175).
 *
 * For `coaps`, give it `tare_dtls_endpoint` and call `tare_dtls_connect`; a request waits for the
 * handshake, and fails with its cause.
 * @ingroup messaging/coap
 */
#ifndef TARE_COAP_CLIENT_H
#define TARE_COAP_CLIENT_H

#include <tare/coap_message.h>
#include <tare/loop.h>
#include <tare/memory.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_coap_client tare_coap_client;

/** Zero means the default. */
typedef struct tare_coap_client_config {
    uint32_t block_size;     /**< The largest, a power of two from 16 to 1,024. Default 1,024. */
    uint32_t ack_timeout_ms; /**< Default 2,000. It doubles over four retransmissions. */
    uint32_t timeout_ms;     /**< The longest wait for each response. Default 93 s. */
} tare_coap_client_config;

#define TARE_COAP_CLIENT_SIZE(block_size) \
    TARE_TAKE_SIZE(240 + 28 * sizeof(void *) + 2 * (TARE_DEFAULT(block_size, 1024) + 384))
size_t tare_coap_client_size(const tare_coap_client_config *config);

/** `config` may be NULL. The endpoint stays the caller's, and its owner is the task that is woken.
 */
TARE_MUST_USE tare_status tare_coap_client_start(tare_loop *loop,
                                                 const tare_coap_client_config *config,
                                                 tare_endpoint *endpoint, tare_memory *memory,
                                                 tare_coap_client **client);

/** What the views show must last until the request has ended. */
typedef struct tare_coap_ask {
    tare_address server;
    tare_slice host;        /**< The server's name, if it has several. */
    tare_slice path, query; /**< As in a URL: percent-encoded, and without the question mark. */
    uint8_t method;         /**< Default GET. */
    bool observe;
    bool unconfirmed; /**< Sends each message once, as non-confirmable. */
    bool has_format, has_accept;
    uint16_t format, accept;
    tare_slice body;
} tare_coap_ask;

/** Ends any request before it. Fails with `TARE_ERROR_SYNTAX` for a bad escape, and with
 * `TARE_ERROR_LIMIT` for a URL that does not fit a message, or a body of over 2^20 blocks. */
TARE_MUST_USE tare_status tare_coap_client_ask(tare_coap_client *client, const tare_coap_ask *ask);

/** A piece of a response. The views last until the next call. */
typedef struct tare_coap_part {
    tare_coap_message message; /**< With the code and the payload. */
    uint32_t offset;           /**< Of the payload. Zero starts a response or a notification. */
    bool last;
} tare_coap_part;

/** Does the work: call it whenever the owner runs, until `TARE_AGAIN`. After the last part comes
 * `TARE_END`, unless the server has taken the client as an observer. Then each notification
 * follows, and may cut off the one before; the client registers again if none comes in time.
 *
 * Fails with `TARE_ERROR_TIMEOUT`, `TARE_ERROR_RESET`, `TARE_ERROR_STALE` if the content changed
 * between blocks, `TARE_ERROR_PROTOCOL` for a wrong block or an unknown critical option, or as
 * sending does. */
TARE_MUST_USE tare_status tare_coap_client_next(tare_coap_client *client, tare_coap_part *part);

/** Ends the request, and tells the server once if it was observing. Do this before the endpoint is
 * closed; there is nothing else to stop. */
void tare_coap_client_cancel(tare_coap_client *client);

TARE_END_DECLARATIONS
#endif
