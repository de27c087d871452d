/* What lookups share with the resolver. They reach it through `advance`, so a program that starts
 * no resolver links no DNS. */
#ifndef TARE_LOOKUP_H
#define TARE_LOOKUP_H

#include <tare/resolver.h>

typedef struct tare_cached_name {
    tare_time expires;
    tare_found_addresses found;
    uint8_t size, text[85]; /* Longer names are not cached. */
} tare_cached_name;

struct tare_resolver {
    tare_status (*advance)(tare_lookup *lookup);
    tare_resolver_config config;
    tare_pool pool; /* One block, for an answer over TCP. */
    tare_quota quota;
    tare_cached_name *cache;
    uint32_t server; /* The last that answered. */
    /* Holds nothing between calls. The size is that of RFC 1035 section 4.2.1. */
    uint8_t message[512];
};

/* `bytes` are 4 or 16. Repeats, and those that find no room, are left out. */
void tare_found_add(tare_found_addresses *found, tare_slice bytes);
void tare_found_add_address(tare_found_addresses *found, const tare_address *address);

static inline bool tare_found_any(const tare_found_addresses *found) {
    return found->ipv4_count || found->ipv6_count;
}

static inline tare_slice tare_without_final_dot(tare_slice host) {
    return tare_slice_first(host, host.size - (host.size && host.data[host.size - 1] == '.'));
}

/* Gives back the socket, the timer and the lease of the current try. */
void tare_lookup_release(tare_lookup *lookup);

/* The hosts table, then the cache. */
bool tare_resolver_recall(const tare_resolver *resolver, tare_slice host, tare_time now,
                          tare_found_addresses *found);
void tare_resolver_remember(tare_resolver *resolver, tare_slice host, tare_time expires,
                            const tare_found_addresses *found);

#endif
