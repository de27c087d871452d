/** @file
 * HTTP/2 (RFC 9113) for a server of tare/http.h, under the same handlers.
 *
 * Once started, every listener of the server also takes HTTP/2: a plain one from clients that begin
 * with it, and a secure one where ALPN chose "h2". Each stream becomes an exchange, and waits its
 * turn if none is free.
 * @ingroup web/http
 */
#ifndef TARE_HTTP2_H
#define TARE_HTTP2_H

#include <tare/http.h>

TARE_BEGIN_DECLARATIONS

/** Zero means the default. The server's own limits and timeouts apply as well. */
typedef struct tare_http2_config {
    /** How many of the server's connections may speak HTTP/2 at once. Default 4. Others wait, and
     * one that is idle or has stalled makes room. */
    uint32_t connections;
    /** Requests open at once on each connection. Default 16; at most 256. */
    uint32_t streams;
    /** Each connection's bytes for heads that wait for an exchange and for bodies that are not yet
     * read. All flow-control credit comes out of it. A stream that does not fit is refused, so that
     * the client may try again. Default 8,192; from 128 for each stream, and 1,024, to 16 MiB. */
    uint32_t buffer_size;
    /** Frames that carry no request forward, such as PING, SETTINGS and resets, that a peer may
     * send at once, and again every ten seconds. More end the connection. Default 1,000. */
    uint32_t flood_limit;
} tare_http2_config;

/** What a stream and a connection take, and all that HTTP/2 with these fields takes. */
#define TARE_HTTP2_STREAM_SIZE (80 + 12 * sizeof(void *))
#define TARE_HTTP2_CONNECTION_SIZE(streams, buffer_size)                                         \
    TARE_ALIGN(5120 + 32 * sizeof(void *) + TARE_DEFAULT(streams, 16) * TARE_HTTP2_STREAM_SIZE + \
               TARE_DEFAULT(buffer_size, 8192))
#define TARE_HTTP2_SIZE(connections, streams, buffer_size) \
    TARE_TAKE_SIZE(96 + 28 * sizeof(void *) +              \
                   TARE_DEFAULT(connections, 4) *          \
                       TARE_HTTP2_CONNECTION_SIZE(streams, buffer_size))
size_t tare_http2_size(const tare_http2_config *config);

/** `config` may be NULL, and is copied. It ends with `tare_http_stop`. A second call for the same
 * server fails with `TARE_ERROR_STATE`. */
TARE_MUST_USE tare_status tare_http2_start(tare_http_server *server,
                                           const tare_http2_config *config, tare_memory *memory);

typedef struct tare_http2_counters {
    tare_usage connections;
    uint32_t refused; /**< Streams that there was no room for. */
    uint32_t errors;  /**< Connections ended for breaking the protocol. */
    uint32_t floods;  /**< Connections ended for a flood or a header bomb. */
} tare_http2_counters;

/** The counters as of this call, or NULL if HTTP/2 was not started. They wrap. Requests, timeouts
 * and evictions are in `tare_http_count`. */
const tare_http2_counters *tare_http2_count(tare_http_server *server);

TARE_END_DECLARATIONS
#endif
