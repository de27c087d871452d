/** @file
 * A QUIC version 1 server (RFC 9000, 9001 and 9002), whose streams keep the stream contract.
 *
 * Certificates, tickets and client authentication are those of a TLS server, of whose `connections`
 * each QUIC connection takes one. Every client is sent a Retry first, so none costs memory before
 * its address is proved. There is no 0-RTT. For HTTP/3, use tare/http3.h instead.
 * @ingroup secure/quic
 */
#ifndef TARE_QUIC_H
#define TARE_QUIC_H

#include <tare/reader.h>
#include <tare/tls.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_quic tare_quic;
typedef struct tare_quic_connection tare_quic_connection;

/** Zero means the default. */
typedef struct tare_quic_config {
    const char *protocols; /**< For ALPN, with commas. Required, and not copied. */
    /** Default 2. When all are taken, the one idle longest makes room, or else the newcomer is
     * refused. */
    uint32_t connections;
    /** Two-way streams that each client may have open at once, beside three one-way ones. The
     * credit is renewed as they end. Default 4; at most 250. */
    uint32_t streams;
    /** Each two-way stream's window, and its output that is not yet acknowledged. Powers of two
     * from 512 to 2^24. Default 2,048. */
    uint32_t receive_size, send_size;
    uint32_t idle_timeout_ms; /**< For a silent peer. Default 60 s. */
    /** 32 secret bytes that stay the same over restarts, so that the clients of an earlier run can
     * be told at once that it is gone. Default: random. */
    const uint8_t *reset_key;
    /** Packets that go to the port or come from it at once, where it can move several. Default 1;
     * at most 48. With 2 or more, such a port may also use larger packets, and then fewer. */
    uint32_t batch;
} tare_quic_config;

/** The one-way streams that a client may have open, and the size of packet that every path takes.
 */
#define TARE_QUIC_ONE_WAY_STREAMS 3
#define TARE_QUIC_PACKET_SIZE 1200

/** The streams' buffers, which the handshake uses first. */
#define TARE_QUIC_STREAM_BYTES(streams, receive_size, send_size)                            \
    (TARE_DEFAULT(streams, 4) *                                                             \
         (TARE_DEFAULT(receive_size, 2048) / 8 * 9 + TARE_DEFAULT(send_size, 2048) + 256) + \
     2496)
#define TARE_QUIC_CONNECTION_SIZE(streams, receive_size, send_size)                         \
    TARE_ALIGN(5920 + 48 * sizeof(void *) +                                                 \
               (TARE_DEFAULT(streams, 4) + 4) * (112 + 6 * sizeof(void *)) +                \
               (16 + TARE_DEFAULT(streams, 4) + TARE_DEFAULT(send_size, 2048) / 512) * 48 + \
               (TARE_QUIC_STREAM_BYTES(streams, receive_size, send_size) < 10880            \
                    ? 10880                                                                 \
                    : TARE_QUIC_STREAM_BYTES(streams, receive_size, send_size)))
#define TARE_QUIC_SIZE(connections, streams, receive_size, send_size, batch)    \
    TARE_TAKE_SIZE(1552 + 32 * sizeof(void *) + TARE_DEFAULT(batch, 1) * 2800 + \
                   TARE_DEFAULT(connections, 2) *                               \
                       TARE_QUIC_CONNECTION_SIZE(streams, receive_size, send_size))
/** `SIZE_MAX` for a field that is out of range. */
size_t tare_quic_size(const tare_quic_config *config);

/** `config` is copied. `owner` is woken when there is a connection to accept. A port of zero in
 * `*address` is replaced by the one chosen. Fails as `tare_endpoint_open` does, and with
 * `TARE_ERROR_ARGUMENT` for a field that is out of range. */
TARE_MUST_USE tare_status tare_quic_start(tare_loop *loop, tare_tls *tls,
                                          const tare_quic_config *config, tare_address *address,
                                          tare_task *owner, tare_memory *memory, tare_quic **quic);

/** Refuses new connections from now on. Gives `TARE_AGAIN`, and wakes `waiter`, until all are
 * closed and each close has been repeated. */
TARE_MUST_USE tare_status tare_quic_drain(tare_quic *quic, tare_task *waiter);

/** Close every accepted connection first, and stop the TLS server afterwards. */
void tare_quic_stop(tare_quic *quic);

/** The next connection whose handshake is complete, or `TARE_AGAIN`. `owner` is woken for all that
 * happens to it, and is the first owner of its streams. */
TARE_MUST_USE tare_status tare_quic_accept(tare_quic *quic, tare_task *owner,
                                           tare_quic_connection **connection);

/** The next stream that the peer has opened, or `TARE_AGAIN`. `TARE_END` says that the connection
 * is to make room for another, and a failure that it is over: close it in either case. */
TARE_MUST_USE tare_status tare_quic_accept_stream(tare_quic_connection *connection,
                                                  tare_stream **stream);

/** The server's one stream of its own, which is one-way. Fails with `TARE_ERROR_LIMIT` the second
 * time, or if the peer allows none. */
TARE_MUST_USE tare_status tare_quic_open_stream(tare_quic_connection *connection,
                                                tare_stream **stream);

/** An idle connection may be asked to make room. Any other is kept alive by pings. */
void tare_quic_set_idle(tare_quic_connection *connection, bool idle);

/** Whether the peer has acknowledged all of every closed stream. If not, the owner is woken. */
bool tare_quic_is_delivered(tare_quic_connection *connection);

/** Sends what output it can at once, then tells the peer the application's `code`, which is
 * repeated in case of loss. The connection and all its streams are dead from then on. Every
 * accepted connection ends with this call. */
void tare_quic_close(tare_quic_connection *connection, uint32_t code);

/** Bit 1 is set for a one-way stream. */
uint64_t tare_quic_stream_id(const tare_stream *stream);

/** `TARE_ERROR_RESET` once the peer has given up either direction, and otherwise `TARE_OK`. */
TARE_MUST_USE tare_status tare_quic_stream_status(const tare_stream *stream);

/** The code that a later close or abort sends, for input that is unread or output that is cut. */
void tare_quic_set_code(tare_stream *stream, uint32_t code);

typedef struct tare_quic_counters {
    tare_usage connections;
    uint32_t retries;
    uint32_t dropped; /**< Packets that were forged, cut, repeated or for no connection. */
    uint32_t lost;    /**< Packets of ours. */
    uint32_t errors;  /**< Connections ended for breaking the protocol, or in the handshake. */
    uint32_t evictions, migrations, key_updates, resets;
} tare_quic_counters;

/** The counters as of this call. They wrap. */
const tare_quic_counters *tare_quic_count(tare_quic *quic);

/** The variable-length integers of RFC 9000 section 16, which are below 2^62. */
uint64_t tare_quic_read_number(tare_reader *reader);
void tare_quic_write_number(tare_writer *writer, uint64_t number);

TARE_END_DECLARATIONS
#endif
