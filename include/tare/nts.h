/** @file
 * Network Time Security (RFC 8915) in both roles: keys from TLS 1.3, cookies, and AES-SIV on each
 * packet. Start one of these, and name it in the configuration of the NTP client or server.
 * @ingroup management/ntp
 */
#ifndef TARE_NTS_H
#define TARE_NTS_H

#include <tare/dialer.h>
#include <tare/ntp.h>

TARE_BEGIN_DECLARATIONS

/** For `tare_tls_config.protocols`. Do not add TLS 1.2. */
#define TARE_NTS_PROTOCOL "ntske/1"

/** Zero means the default. What the fields point to is not copied. */
typedef struct tare_nts_client_config {
    tare_slice host;
    uint16_t port;      /**< Default 4,460. */
    tare_layer *secure; /**< A TLS client's. */
    tare_dialer_config dialer;
} tare_nts_client_config;

#define TARE_NTS_CLIENT_SIZE TARE_TAKE_SIZE(3712)

/** It gets keys when its NTP client needs them, and never falls back to plain NTP. Stopping that
 * client stops this too, and wipes its keys. `config` is copied.
 *
 * Beyond the dialer's causes, it reports `TARE_ERROR_TLS_APPLICATION` for a server that is not one
 * for NTS, `TARE_ERROR_REJECTED` for its error or warning, `TARE_ERROR_UNSUPPORTED` if nothing was
 * agreed, and `TARE_ERROR_LIMIT` for a cookie above 140 bytes. */
TARE_MUST_USE tare_status tare_nts_client_start(tare_loop *loop,
                                                const tare_nts_client_config *config,
                                                tare_memory *memory, tare_nts_client **client);

/** Zero means the default. */
typedef struct tare_nts_server_config {
    tare_layer *secure;   /**< A TLS server's. */
    uint32_t connections; /**< Default 2. Other clients wait. */
    uint32_t timeout_ms;  /**< For a whole connection. Default 5,000. */
    /** The key of the cookies is random, lives only in memory, and is replaced this often. The one
     * before is still accepted. Default a day. */
    uint32_t rotation_s;
} tare_nts_server_config;

typedef struct tare_nts_server_counters {
    tare_usage connections;
    uint32_t granted, failed;
} tare_nts_server_counters;

#define TARE_NTS_SERVER_SIZE(connections) TARE_TAKE_SIZE(3072 + TARE_DEFAULT(connections, 2) * 1216)

/** Listens for key establishment, and sends clients to the NTP server that names it. `*address`
 * gets the real port. `config` is copied. Fails as `tare_listen` does, or with
 * `TARE_ERROR_ENTROPY`. */
TARE_MUST_USE tare_status tare_nts_server_start(tare_loop *loop,
                                                const tare_nts_server_config *config,
                                                tare_address *address, tare_memory *memory,
                                                tare_nts_server **server);
const tare_nts_server_counters *tare_nts_server_count(const tare_nts_server *server);

/** Wipes its keys. Stop the NTP server first. */
void tare_nts_server_stop(tare_nts_server *server);

/** The reply of a key server, for one that runs apart: NTPv4 at `ntp_port`, with AES-SIV. Returns
 * where to put the first of `count` cookies; each further one is `size + 4` bytes on. NULL if they
 * do not fit. */
uint8_t *tare_nts_write_grant(tare_writer *reply, uint16_t ntp_port, uint8_t count, uint16_t size);

TARE_END_DECLARATIONS
#endif
