/** @file
 * From a host name to a stream that is ready: resolve, connect to each address in turn, put a layer
 * such as TLS on top, and try again after a growing pause. Every client dials through this.
 *
 * A dialer has no task of its own. It wakes its owner, which calls `tare_dialer_poll`.
 * @ingroup net
 */
#ifndef TARE_DIALER_H
#define TARE_DIALER_H

#include <tare/resolver.h>

TARE_BEGIN_DECLARATIONS

#define TARE_DIAL_FOREVER UINT32_MAX

/** Zero means the default. */
typedef struct tare_dialer_config {
    tare_resolver *resolver; /**< With none, only addresses and `localhost` can be dialled. */
    /** For one attempt: the lookup, all addresses and the layer's handshake. Default 30,000. */
    uint32_t timeout_ms;
    /** For connecting to an address that is not the last. Default 3,000. */
    uint32_t address_timeout_ms;
    uint32_t retries; /**< Attempts after the first, or `TARE_DIAL_FOREVER`. Default none. */
    /** The first pause. Each is twice the last, up to the limit, less a random part of up to half,
     * so that devices which lost a server together do not return together. Default 1,000. */
    uint32_t backoff_ms;
    uint32_t backoff_limit_ms; /**< Default 60,000. */
} tare_dialer_config;

/** The caller owns it, and its fields are private. */
typedef struct tare_dialer {
    /** @privatesection */
    tare_timer timer;
    tare_time deadline;
    tare_dialer_config config;
    tare_loop *loop;
    tare_layer *layer;
    tare_stream *stream;
    tare_slice host;
    tare_status failure;
    uint32_t retries, pause_ms;
    uint16_t port;
    uint8_t step, next_address;
    tare_lookup lookup;
} tare_dialer;

/** `config` may be NULL, and is copied. */
void tare_dialer_init(tare_dialer *dialer, tare_loop *loop, const tare_dialer_config *config,
                      tare_task *owner);

/** Drops any dial in progress, starts one, and wakes the owner. `host` is as in a URL, and must
 * last while the dialer uses it. `layer` may be NULL; it is given the host without brackets or a
 * final dot. */
void tare_dial(tare_dialer *dialer, tare_slice host, uint16_t port, tare_layer *layer);

/** The last host as a layer is given it, for a client that adds one midway. */
tare_slice tare_dialer_name(const tare_dialer *dialer);

/** Dials the same peer after the next pause, for a client that has lost its connection. Pauses go
 * on growing, so a peer that accepts and hangs up is not hammered, until `tare_dialer_settle`. */
void tare_dial_again(tare_dialer *dialer);

/** As `tare_dial`, for another server of the same service: the layer and the next pause stay. */
void tare_dial_other(tare_dialer *dialer, tare_slice host, uint16_t port);

/** The connection has proved good: the next pause is the shortest again. */
void tare_dialer_settle(tare_dialer *dialer);

/** Does the work: call it whenever the owner runs. `TARE_OK` hands over the stream, connected and
 * past its handshake. A failure is that of the last attempt: the lookup's, the port's, the layer's
 * or `TARE_ERROR_TIMEOUT`; earlier ones are logged. After either, the dialer holds nothing and
 * gives `TARE_ERROR_STATE`. */
TARE_MUST_USE tare_status tare_dialer_poll(tare_dialer *dialer, tare_stream **stream);

/** Drops any dial in progress. Do this before the dialer's memory goes. */
void tare_dialer_cancel(tare_dialer *dialer);

TARE_END_DECLARATIONS
#endif
