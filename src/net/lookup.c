/* The part of a lookup that needs no DNS. */
#include "lookup.h"

#include <string.h>

void tare_found_add(tare_found_addresses *found, tare_slice bytes) {
    uint8_t *count = bytes.size == 4 ? &found->ipv4_count : &found->ipv6_count;
    for (size_t i = 0; i < TARE_LOOKUP_ADDRESSES; i++) {
        uint8_t *place = bytes.size == 4 ? found->ipv4[i] : found->ipv6[i];
        if (i == *count) {
            memcpy(place, bytes.data, bytes.size);
            ++*count;
            return;
        }
        if (memcmp(place, bytes.data, bytes.size) == 0) {
            return;
        }
    }
}

void tare_found_add_address(tare_found_addresses *found, const tare_address *address) {
    tare_found_add(found, tare_slice_of(address->bytes, address->family == TARE_IPV4 ? 4 : 16));
}

void tare_lookup_start(tare_lookup *lookup, tare_loop *loop, tare_resolver *resolver,
                       tare_slice host, tare_task *owner) {
    static const tare_address ipv6_loopback = {.bytes = {[15] = 1}, .family = TARE_IPV6};
    memset(lookup, 0, sizeof *lookup);
    lookup->loop = loop;
    lookup->resolver = resolver;
    lookup->host = host;
    tare_timer_init(&lookup->timer, owner);
    tare_lease_init(&lookup->lease, owner);
    tare_address address;
    host = tare_without_final_dot(host);
    if (tare_address_parse(host, 0, &address) != TARE_OK) {
        lookup->status = resolver ? TARE_AGAIN : TARE_ERROR_NO_RESOLVER;
        return;
    }
    tare_found_add_address(&lookup->found, &address);
    if (tare_slice_equal_caseless(host, TARE_TEXT("localhost"))) {
        tare_found_add_address(&lookup->found, &ipv6_loopback);
    }
}

void tare_lookup_release(tare_lookup *lookup) {
    if (lookup->endpoint) {
        tare_endpoint_close(lookup->endpoint);
    }
    if (lookup->stream) {
        tare_stream_abort(lookup->stream);
    }
    lookup->endpoint = NULL;
    lookup->stream = NULL;
    tare_lease_end(&lookup->lease, &lookup->resolver->quota);
    tare_timer_set(&lookup->timer, TARE_NEVER);
}

tare_status tare_lookup_poll(tare_lookup *lookup) {
    if (lookup->status == TARE_AGAIN) {
        lookup->status = lookup->resolver->advance(lookup);
        if (lookup->status != TARE_AGAIN) {
            tare_lookup_release(lookup);
        }
    }
    return lookup->status;
}

void tare_lookup_cancel(tare_lookup *lookup) {
    if (lookup->status == TARE_AGAIN) {
        lookup->status = TARE_ERROR_CANCELLED;
        tare_lookup_release(lookup);
    }
}

bool tare_lookup_address(const tare_lookup *lookup, size_t index, uint16_t port,
                         tare_address *address) {
    const tare_found_addresses *found = &lookup->found;
    *address = (tare_address){.port = port};
    for (size_t i = 0; lookup->status == TARE_OK && i < TARE_LOOKUP_ADDRESSES; i++) {
        if (i < found->ipv4_count && index-- == 0) {
            address->family = TARE_IPV4;
            memcpy(address->bytes, found->ipv4[i], 4);
            return true;
        }
        if (i < found->ipv6_count && index-- == 0) {
            address->family = TARE_IPV6;
            memcpy(address->bytes, found->ipv6[i], 16);
            return true;
        }
    }
    return false;
}
