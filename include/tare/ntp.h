/** @file
 * An NTP client and server (RFC 5905). The client sets the loop's wall clock, never the host's.
 * Add tare/nts.h to authenticate either.
 * @ingroup management/ntp
 */
#ifndef TARE_NTP_H
#define TARE_NTP_H

#include <tare/resolver.h>

TARE_BEGIN_DECLARATIONS

#define TARE_NTP_PACKET_SIZE 48

typedef struct tare_ntp_client tare_ntp_client;
typedef struct tare_ntp_server tare_ntp_server;
typedef struct tare_nts_client tare_nts_client;
typedef struct tare_nts_server tare_nts_server;

/** How good a clock is. All zero is one that is not synchronised. */
typedef struct tare_ntp_quality {
    uint8_t stratum;            /**< From 1 to 15. */
    uint8_t leap;               /**< 1 or 2 if a second is to be added or left out. */
    uint32_t delay, dispersion; /**< To the reference clock, in 65,536ths of a second. */
    uint32_t reference_id;
    uint32_t set_at; /**< When it was last set, in seconds since 1970, modulo 2^32. */
} tare_ntp_quality;

/** Writes the 48 bytes that answer `request`, which arrived at `received`. Times are microseconds
 * since 1970. Writes nothing and fails with `TARE_ERROR_TRUNCATED` for a shorter request, or
 * `TARE_ERROR_SYNTAX` unless it is a client's in versions 1 to 4. */
TARE_MUST_USE tare_status tare_ntp_respond(const tare_ntp_quality *quality, tare_slice request,
                                           int64_t received, int64_t now, tare_writer *reply);

/** What came of the latest question. */
typedef struct tare_ntp_report {
    /** `TARE_AGAIN` at first. `TARE_ERROR_CLOCK`: the server is not synchronised.
     * `TARE_ERROR_PROTOCOL`: its times are zero or impossible. `TARE_ERROR_REJECTED`: it wants
     * fewer questions. `TARE_ERROR_DENIED`: it wants none, and the client has ceased. Otherwise
     * `TARE_ERROR_TIMEOUT`, or the cause from the lookup or from NTS. */
    tare_status status;
    const char *cause; /**< The same in words. */
    /** Of the last good reply: how far ahead of the loop's clock the server was, and the time there
     * and back, in microseconds; and its stratum. */
    int64_t offset;
    uint32_t delay;
    uint8_t stratum;
    uint32_t replies, failures, steps;
    uint32_t ignored; /**< Datagrams that were malformed, forged or late. */
} tare_ntp_report;

/** Zero means the default. What the fields point to is not copied. */
typedef struct tare_ntp_client_config {
    tare_slice host; /**< There is no default. After a failure, its next address is tried. */
    uint16_t port;   /**< Default 123. */
    tare_resolver *resolver;
    tare_nts_client *nts; /**< In place of `host` and `port`. One serves one client. */
    uint32_t interval_s;  /**< Up to a day. Default 64. The first four questions are 2 s apart. */
    uint32_t timeout_ms;  /**< For a reply. Default 3,000. */
    tare_task *watcher;   /**< Optional. Woken for each new report. */
} tare_ntp_client_config;

#define TARE_NTP_CLIENT_SIZE TARE_TAKE_SIZE(2432)

/** `config` is copied. A loop has one client at most.
 *
 * The first reply sets the clock. After that, an error of up to 128 ms is slewed away at 0.05%, so
 * that time does not run back; a larger one is stepped once two replies agree on it. The client
 * learns the crystal's drift, and passes over replies that were held up. After a failure it pauses
 * for 2 s, then twice as long each time up to 1,024 s. */
TARE_MUST_USE tare_status tare_ntp_client_start(tare_loop *loop,
                                                const tare_ntp_client_config *config,
                                                tare_memory *memory, tare_ntp_client **client);
const tare_ntp_report *tare_ntp_client_report(const tare_ntp_client *client);

/** The loop has its port's wall clock again. */
void tare_ntp_client_stop(tare_ntp_client *client);

/** With neither of the first two, the server says that it is not synchronised. */
typedef struct tare_ntp_server_config {
    /** Serves one stratum below this client's server, until the error may have grown to 1.5 s,
     * which takes about a day of silence. */
    const tare_ntp_client *source;
    /** Otherwise vouches for the loop's clock at this stratum, from 1 to 15. */
    uint8_t stratum;
    tare_nts_server *nts; /**< Optional. Plain clients are still served. */
} tare_ntp_server_config;

typedef struct tare_ntp_server_counters {
    uint32_t answered, malformed;
    uint32_t refused; /**< With a cookie or a tag that was not good. */
    uint32_t unsent;  /**< Replies that the port did not take. */
} tare_ntp_server_counters;

#define TARE_NTP_SERVER_SIZE TARE_TAKE_SIZE(2688)

/** `*address` gets the real port. No reply is larger than its request. `config` is copied. Fails as
 * `tare_endpoint_open` does. */
TARE_MUST_USE tare_status tare_ntp_server_start(tare_loop *loop,
                                                const tare_ntp_server_config *config,
                                                tare_address *address, tare_memory *memory,
                                                tare_ntp_server **server);
const tare_ntp_server_counters *tare_ntp_server_count(const tare_ntp_server *server);
void tare_ntp_server_stop(tare_ntp_server *server);

TARE_END_DECLARATIONS
#endif
