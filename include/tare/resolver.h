/** @file
 * Host names to addresses without blocking: a hosts table, a small cache, and a DNS stub resolver
 * (RFC 1035, RFC 3596). Most programs use it through tare/dialer.h.
 *
 * Each try has a random id and a random source port, and a reply must repeat both and the question.
 * There is no DNSSEC, so rely on a secure layer to tell who the peer is.
 * @ingroup net
 */
#ifndef TARE_RESOLVER_H
#define TARE_RESOLVER_H

#include <tare/loop.h>
#include <tare/memory.h>
#include <tare/pool.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_resolver tare_resolver;

/** Zero means the default. What the fields point to is not copied. */
typedef struct tare_resolver_config {
    /** Recursive servers, tried in turn. A port of zero is 53. There is no default. The addresses
     * may be overwritten at any time, as after a DHCP lease; one with no family is passed over. */
    const tare_address *servers;
    uint32_t server_count;
    /** Text in the format of /etc/hosts. It is looked at first. */
    tare_slice hosts;
    /** Domains, separated by spaces, that are tried after a name without a dot. */
    tare_slice search;
    uint32_t timeout_ms; /**< For one try at one server. Default 2,000. */
    uint32_t rounds;     /**< Tries at each server. Default 3. */
    uint32_t cache;      /**< Names whose answers are remembered. Default 4. */
    /** How much of an answer over TCP is read for addresses. Default 1,024; at least 512. */
    uint32_t message_limit;
    uint8_t family; /**< `TARE_IPV4` or `TARE_IPV6` to ask DNS for those alone. Default both. */
} tare_resolver_config;

#define TARE_RESOLVER_SIZE(cache, message_limit)                              \
    TARE_TAKE_SIZE(624 + 20 * sizeof(void *) + TARE_DEFAULT(cache, 4) * 176 + \
                   TARE_ALIGN(TARE_DEFAULT(message_limit, 1024)))
size_t tare_resolver_size(const tare_resolver_config *config);

/** `config` is copied. There is nothing to stop once the lookups have ended. */
TARE_MUST_USE tare_status tare_resolver_start(const tare_resolver_config *config,
                                              tare_memory *memory, tare_resolver **resolver);

/** Empties the cache, as after a move to another network. */
void tare_resolver_forget(tare_resolver *resolver);

/** A lookup keeps the first so many addresses of each family. */
#define TARE_LOOKUP_ADDRESSES 4

/** Private. */
typedef struct tare_found_addresses {
    /** @privatesection */
    uint8_t ipv4[TARE_LOOKUP_ADDRESSES][4], ipv6[TARE_LOOKUP_ADDRESSES][16];
    uint8_t ipv4_count, ipv6_count;
} tare_found_addresses;

/** One name being resolved. The caller owns it, and its fields are private. */
typedef struct tare_lookup {
    /** @privatesection */
    tare_timer timer;
    tare_lease lease;
    tare_loop *loop;
    tare_resolver *resolver;
    tare_endpoint *endpoint;
    tare_stream *stream;
    tare_slice host, search;
    tare_status status, failure;
    uint32_t lifetime, tries, server, moved;
    uint16_t id, type, reply_size;
    uint8_t step, aliases;
    bool searching;
    tare_found_addresses found;
    uint8_t name_size, name[255];
} tare_lookup;

/** `host` is a name or an address as text, and must last until the lookup has ended. Addresses and
 * `localhost` need no resolver, so `resolver` may be NULL. Any number of lookups may run at once;
 * each takes one socket. */
void tare_lookup_start(tare_lookup *lookup, tare_loop *loop, tare_resolver *resolver,
                       tare_slice host, tare_task *owner);

/** Does the work: call it after the start, and whenever the owner runs, until it gives something
 * other than `TARE_AGAIN`. The lookup has then ended and holds nothing.
 *
 * Fails with `TARE_ERROR_ADDRESS` for text that is no name, `TARE_ERROR_HOST_UNKNOWN` if the name
 * has no address, `TARE_ERROR_NO_RESOLVER` if there is no server to ask, `TARE_ERROR_RESOLVER` if
 * none gave a usable answer, or the port's cause if nothing could be sent. */
TARE_MUST_USE tare_status tare_lookup_poll(tare_lookup *lookup);

/** The addresses in the order to try them: IPv4 first, then the families by turns.
 * Returns false after the last. */
bool tare_lookup_address(const tare_lookup *lookup, size_t index, uint16_t port,
                         tare_address *address);

/** Ends a lookup early. Harmless on one that has ended, or is all zeros. */
void tare_lookup_cancel(tare_lookup *lookup);

TARE_END_DECLARATIONS
#endif
