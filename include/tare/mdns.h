/** @file
 * A multicast DNS responder with service discovery. By RFC 6762 and RFC 6763, the device is
 * found as NAME.local, and its services as NAME._TYPE._tcp.local.
 * @ingroup management/dns
 */
#ifndef TARE_MDNS_H
#define TARE_MDNS_H

#include <tare/loop.h>
#include <tare/memory.h>

TARE_BEGIN_DECLARATIONS

/** Initialises the `tare_address` 224.0.0.251:5353. */
#define TARE_MDNS_GROUP \
    { {224, 0, 0, 251}, 0, 5353, TARE_IPV4 }
#define TARE_MDNS_SERVICE_LIMIT 7

typedef struct tare_mdns_service {
    const char *type; /**< Such as "_http._tcp". */
    uint16_t port;
    const char *text; /**< NULL, or lines such as "path=/\nmodel=3"; up to 200 bytes. */
} tare_mdns_service;

/** What the fields point to is not copied. */
typedef struct tare_mdns_config {
    const char *name;        /**< One label of up to 56 letters, digits, `-` and `_`. */
    tare_address ipv4, ipv6; /**< Its addresses; one may be left zero. */
    const tare_mdns_service *services;
    size_t service_count;
} tare_mdns_config;

typedef struct tare_mdns_counters {
    uint32_t queries, malformed, conflicts;
    uint32_t unsent; /**< Messages that the port did not take. */
} tare_mdns_counters;

typedef struct tare_mdns tare_mdns;

#define TARE_MDNS_SIZE TARE_TAKE_SIZE(4608)

/** `TARE_ERROR_ADDRESS` for a bad name or type, `TARE_ERROR_ARGUMENT` for no address, and
 * `TARE_ERROR_LIMIT` unless all records fit one packet. */
TARE_MUST_USE tare_status tare_mdns_check(const tare_mdns_config *config);

/** Probes for the name, announces it, and answers from then on. `endpoint` is on port 5353 and in
 * `TARE_MDNS_GROUP`: see `tare_sockets_open_group`. On success the responder owns it. */
TARE_MUST_USE tare_status tare_mdns_start(tare_loop *loop, const tare_mdns_config *config,
                                          tare_endpoint *endpoint, tare_memory *memory,
                                          tare_mdns **responder);

/** The label that it holds, such as "pump-2" if "pump" was taken. Empty while it probes. */
tare_slice tare_mdns_name(const tare_mdns *responder);
const tare_mdns_counters *tare_mdns_count(const tare_mdns *responder);

/** Says goodbye, and closes the endpoint. */
void tare_mdns_stop(tare_mdns *responder);

TARE_END_DECLARATIONS
#endif
