/** @file
 * WebSocket (RFC 6455) as server and client, with permessage-deflate (RFC 7692) if it is named.
 *
 * One `tare_websockets` holds the connections of any number of routes and clients. A connection's
 * handler gets `TARE_WEBSOCKET_OPEN`, then messages and `TARE_WEBSOCKET_READY`, and last exactly
 * one `TARE_WEBSOCKET_CLOSED`. Pings, the closing handshake and UTF-8 are seen to. No call here
 * runs a handler, apart from `tare_websockets_stop`.
 *
 * A client can also be a `tare_layer`, which makes it a stream of bytes for another protocol.
 * @ingroup web/websocket
 */
#ifndef TARE_WEBSOCKET_H
#define TARE_WEBSOCKET_H

#include <tare/broadcast.h>
#include <tare/http.h>
#include <tare/http_client.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_websockets tare_websockets;

/** Zero means the default. */
typedef struct tare_websockets_config {
    uint32_t connections; /**< Default 8. A request beyond them gets 503. */
    /** A connection has two. Messages up to this size arrive whole and can be sent in one call;
     * longer ones go in pieces. A client's request must fit in both. Default 512; at least 256. */
    uint32_t buffer_size;
    uint32_t state_size; /**< Each connection's bytes for its handler. */
    uint32_t ping_ms;    /**< A peer that is silent for this long is pinged. Default 30,000. */
    /** For the answer to a ping or a close, and for output to move. Default 30,000. */
    uint32_t timeout_ms;
    /** The longest message that is taken, after decompression (code 1009). Default 1 MiB. */
    uint64_t message_limit;
} tare_websockets_config;

#define TARE_WEBSOCKET_CONNECTION_SIZE(buffer_size, state_size)                 \
    TARE_ALIGN(288 + 32 * sizeof(void *) + 2 * TARE_DEFAULT(buffer_size, 512) + \
               (size_t)(state_size))
#define TARE_WEBSOCKETS_SIZE(connections, buffer_size, state_size) \
    TARE_TAKE_SIZE(128 + 16 * sizeof(void *) +                     \
                   TARE_DEFAULT(connections, 8) *                  \
                       TARE_WEBSOCKET_CONNECTION_SIZE(buffer_size, state_size))
size_t tare_websockets_size(const tare_websockets_config *config);

/** `config` is copied. */
TARE_MUST_USE tare_status tare_websockets_start(tare_loop *loop,
                                                const tare_websockets_config *config,
                                                tare_memory *memory, tare_websockets **sockets);

/** Says "going away" to each peer that will take it at once, and closes with
 * `TARE_ERROR_CANCELLED`. Stop the clients and close the streams first. Not from a handler. */
void tare_websockets_stop(tare_websockets *sockets);

/** Zero means the default. */
typedef struct tare_websocket_deflate_config {
    uint32_t connections; /**< Compressed at once. Others run without. Default 2. */
    /** Both windows are 2 to this power, from 9 to 15. Default 10. A peer that cannot limit its
     * window runs without compression, unless this is 15. */
    uint32_t window_bits;
} tare_websocket_deflate_config;

#define TARE_WEBSOCKET_DEFLATE_SIZE(connections, window_bits) \
    TARE_TAKE_SIZE(64 + 16 * sizeof(void *) +                 \
                   TARE_DEFAULT(connections, 2) *             \
                       (1152 + 8 * sizeof(void *) + ((size_t)4 << TARE_DEFAULT(window_bits, 10))))
size_t tare_websocket_deflate_size(const tare_websocket_deflate_config *config);

/** Offers and accepts compression from now on. Without this call it is not linked. */
TARE_MUST_USE tare_status tare_websockets_use_deflate(tare_websockets *sockets,
                                                      const tare_websocket_deflate_config *config,
                                                      tare_memory *memory);

typedef struct tare_websockets_counters {
    tare_usage connections, compressed;
    uint32_t received, sent; /**< Messages. */
    uint32_t malformed;      /**< Closed with 1002 or 1007. */
    uint32_t too_large;
    uint32_t timeouts;
    uint32_t dropped; /**< By their broadcast. */
} tare_websockets_counters;

/** The counters as of this call. They wrap. */
const tare_websockets_counters *tare_websockets_count(tare_websockets *sockets);

/** Safe to copy and keep. Calls on one that is closed fail with `TARE_ERROR_STALE`. */
typedef struct tare_websocket {
    tare_websockets *sockets;
    uint32_t index; /**< Below `connections`, so it can index a table of the application's. */
    uint32_t generation;
} tare_websocket;

/** Flags of a message or a piece of one. */
enum {
    TARE_WEBSOCKET_TEXT = 0,
    TARE_WEBSOCKET_BINARY = 1,
    TARE_WEBSOCKET_MORE = 2, /**< Another piece follows. A character may span two pieces. */
    /** To send: never compressed. For secrets, whose size would tell of what was sent near them. */
    TARE_WEBSOCKET_UNCOMPRESSED = 4,
    /** To send: of any size, and not copied. It must last until the next `TARE_WEBSOCKET_READY` or
     * `TARE_WEBSOCKET_CLOSED`. */
    TARE_WEBSOCKET_BORROWED = 8
};

enum {
    TARE_WEBSOCKET_OPEN = 1,
    TARE_WEBSOCKET_MESSAGE, /**< A message, or a piece of one. */
    TARE_WEBSOCKET_READY, /**< All that was sent is with the connection. It may come needlessly. */
    TARE_WEBSOCKET_CLOSED
};

/** Lasts for the call. */
typedef struct tare_websocket_event {
    int type;
    tare_websocket socket;
    tare_task *task; /**< The connection's. Waking it brings a ready event, or a held message. */
    void *state;     /**< Zero at first. */
    /** A message's bytes; on opening, the subprotocol; on closing, the peer's reason. */
    tare_slice data;
    unsigned flags;
    uint64_t offset;             /**< Of `data` in its message. */
    const tare_http_event *http; /**< While a server's connection opens: its request. */
    /** On closing: the peer's code (1005 if it gave none), ours after a fault, or else 1006. */
    unsigned code;
    tare_status status; /**< On closing: `TARE_OK` after a closing handshake, or else the cause. */
} tare_websocket_event;

/** `TARE_AGAIN` holds a message: nothing more is read, and it comes again when the task next runs.
 * A failure closes with 1003 (unsupported), 1007 (syntax, encoding), 1008 (denied), 1009 (limit) or
 * else 1011. */
typedef tare_status tare_websocket_handler(const tare_websocket_event *event, void *user);

/** Sends all of `data` or none. `TARE_AGAIN` is followed by a `TARE_WEBSOCKET_READY`. The first
 * piece decides a message's kind. Fails with `TARE_ERROR_LIMIT` above `buffer_size` unless it is
 * borrowed, `TARE_ERROR_ENCODING` for text that is not UTF-8, and `TARE_ERROR_STATE` once the
 * connection is closing. */
TARE_MUST_USE tare_status tare_websocket_send(tare_websocket socket, tare_slice data,
                                              unsigned flags);

/** Sends every later message of `broadcast`, between the connection's own. If the broadcast drops
 * it, the connection is reset and closes with `TARE_ERROR_OVERFLOW`. Once for each connection. */
TARE_MUST_USE tare_status tare_websocket_subscribe(tare_websocket socket,
                                                   tare_broadcast *broadcast);

/** Begins the closing handshake, after what has been sent. Messages may still come. `code` is one
 * that may be sent, such as 1000. `reason` is NULL or up to 123 bytes of UTF-8, and is not copied.
 */
TARE_MUST_USE tare_status tare_websocket_close(tare_websocket socket, unsigned code,
                                               const char *reason);

/** The server's `kept.headers` must name these. */
#define TARE_WEBSOCKET_HEADERS \
    "Sec-WebSocket-Key,Sec-WebSocket-Version,Sec-WebSocket-Protocol,Sec-WebSocket-Extensions"

/** A route's `user`. Lists are comma-separated. */
typedef struct tare_websocket_route {
    tare_websockets *sockets;
    tare_websocket_handler *handler;
    void *user;
    const char *protocols; /**< Subprotocols, the best first. Default none. */
    /** Other sites whose pages may connect, such as "https://app.example", or "*". By default a
     * browser must have its page from this host and port (403), since it sends cookies from any. */
    const char *origins;
} tare_websocket_route;

/** The handler for a GET route. Other requests than a WebSocket handshake get 426 or 400. */
tare_status tare_websocket_accept(const tare_http_event *event, void *route);

/** What the fields point to must last while it is dialled. */
typedef struct tare_websocket_target {
    tare_slice url;        /**< ws or wss, with no user or password. */
    tare_layer *secure;    /**< For wss. */
    const char *protocols; /**< Subprotocols to offer, comma-separated. */
    const tare_http_field_line *headers;
    size_t header_count;
} tare_websocket_target;

/** A client as a layer: dial `host` and `port` with `&layer`. What is written to the stream goes
 * out as binary messages, and its input is the bytes of all that come. Finishing it begins the
 * closing handshake. A server that does not switch gives `TARE_ERROR_NOT_UPGRADED`. */
typedef struct tare_websocket_layer {
    tare_layer layer;
    tare_slice host;
    uint16_t port;
    uint16_t code; /**< The HTTP status of the last reply, or zero. The other fields are private. */
    /** @privatesection */
    tare_websockets *sockets;
    tare_websocket_target target;
} tare_websocket_layer;

/** `target` is copied. Fails as `tare_url_parse` does, with `TARE_ERROR_UNSUPPORTED` for the
 * scheme or for wss without `secure`, and with `TARE_ERROR_ARGUMENT` for a user or password. */
TARE_MUST_USE tare_status tare_websocket_layer_init(tare_websocket_layer *layer,
                                                    tare_websockets *sockets,
                                                    const tare_websocket_target *target);

typedef struct tare_websocket_client_config {
    tare_websocket_target target;
    tare_dialer_config dialer;
    /** If dialling fails, it gets only `TARE_WEBSOCKET_CLOSED`, with no task or state. */
    tare_websocket_handler *handler;
    void *user;
} tare_websocket_client_config;

/** A client with a handler. The caller owns it. Only `layer.code` is public. */
typedef struct tare_websocket_client {
    /** @privatesection */
    tare_dialer dialer;
    tare_time opened;
    tare_task task;
    /** @publicsection */
    tare_websocket_layer layer;
    /** @privatesection */
    tare_websocket_handler *handler;
    void *user;
} tare_websocket_client;

/** `config` is copied. Fails as `tare_websocket_layer_init` does. */
TARE_MUST_USE tare_status tare_websocket_dial(tare_websocket_client *client,
                                              tare_websockets *sockets,
                                              const tare_websocket_client_config *config);

/** Dials again after the dialer's next pause, as from a `TARE_WEBSOCKET_CLOSED` whose status is not
 * `TARE_ERROR_CANCELLED`. Pauses grow until a connection has lasted a minute. */
void tare_websocket_dial_again(tare_websocket_client *client);

/** Gives up dialling; an open connection stays. Do this before the client's memory goes. */
void tare_websocket_client_stop(tare_websocket_client *client);

TARE_END_DECLARATIONS
#endif
