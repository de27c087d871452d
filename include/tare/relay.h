/** @file
 * Forwards TCP connections to one target.
 *
 * It has no buffers of its own, so a slow reader slows the writer. Each direction ends by itself,
 * and a failure on either side resets both. The loop is held awake while a connection is open.
 * @ingroup net
 */
#ifndef TARE_RELAY_H
#define TARE_RELAY_H

#include <tare/dialer.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_relay tare_relay;

/** Zero means the default. What it points to is not copied. */
typedef struct tare_relay_config {
    tare_dialer_config dialer;
    tare_slice host;
    uint16_t port;
    const char *allowed; /**< As in `tare/allow_list.h`: by default loopback alone. */
    /** Such as TLS, toward the clients and toward the target. */
    tare_layer *client_layer, *target_layer;
    uint32_t connections; /**< Default 4, each of two sockets. Further clients wait. */
    uint32_t
        idle_timeout_ms; /**< A connection is reset after so long a silence. Default 600,000. */
} tare_relay_config;

#define TARE_RELAY_SIZE(connections)          \
    TARE_TAKE_SIZE(80 + 24 * sizeof(void *) + \
                   TARE_DEFAULT(connections, 4) * (528 + 40 * sizeof(void *)))

/** `*address` gets the real port. Fails as `tare_listen` does, with `TARE_ERROR_ARGUMENT` if there
 * is no target, and with `TARE_ERROR_ADDRESS` for the allow-list. */
TARE_MUST_USE tare_status tare_relay_start(tare_loop *loop, const tare_relay_config *config,
                                           tare_address *address, tare_memory *memory,
                                           tare_relay **relay);

/** Resets the connections. */
void tare_relay_stop(tare_relay *relay);

typedef struct tare_relay_counters {
    tare_usage connections;
    uint32_t denied; /**< By the allow-list. */
    uint32_t failed; /**< The target was not reached, or a side failed or fell silent. */
} tare_relay_counters;

/** Live counters. */
const tare_relay_counters *tare_relay_count(const tare_relay *relay);

TARE_END_DECLARATIONS
#endif
