#ifndef TARE_NET_HOST_H
#define TARE_NET_HOST_H

#include <tare/address.h>

/* Whether a host is written as an address. To certificates and TLS, `localhost` is a name. */
static inline bool tare_host_is_address(tare_slice host, tare_address *address) {
    return !tare_slice_equal_caseless(host, TARE_TEXT("localhost")) &&
           tare_address_parse(host, 0, address) == TARE_OK;
}

#endif
