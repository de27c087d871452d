/** @file
 * An IPv4 or IPv6 address with a port.
 * @ingroup net
 */
#ifndef TARE_ADDRESS_H
#define TARE_ADDRESS_H

#include <tare/writer.h>

TARE_BEGIN_DECLARATIONS

enum { TARE_IPV4 = 4, TARE_IPV6 = 6 };

/** The longest text that `tare_write_address` makes. */
#define TARE_ADDRESS_TEXT_SIZE 47

typedef struct tare_address {
    uint8_t bytes[16]; /**< Network order. IPv4 uses the first four; the rest are zero. */
    uint32_t scope;    /**< The interface of a link-local IPv6 address, else zero. */
    uint16_t port;
    uint8_t family; /**< `TARE_IPV4`, `TARE_IPV6`, or zero for no address. */
} tare_address;

/** Reads `192.0.2.1`, `2001:db8::1` or `[2001:db8::1]`; `localhost` is 127.0.0.1. Other text fails
 * with `TARE_ERROR_ADDRESS`. */
TARE_MUST_USE tare_status tare_address_parse(tare_slice host, uint16_t port, tare_address *address);

/** As in a URL: `192.0.2.1:80` or `[2001:db8::1]:80` (RFC 5952). A port of zero is left out. */
void tare_write_address(tare_writer *writer, const tare_address *address);

bool tare_address_equal(const tare_address *a, const tare_address *b);
bool tare_address_is_loopback(const tare_address *address);

/** The addresses that share their first `bits` bits with `address`, whose other bits are kept. */
typedef struct tare_network {
    tare_address address;
    uint8_t bits;
} tare_network;

/** Reads `10.0.0.0/8` or `2001:db8::/32`; a lone address is a network of one. Other text fails
 * with `TARE_ERROR_ADDRESS`. */
TARE_MUST_USE tare_status tare_network_parse(tare_slice text, tare_network *network);
bool tare_network_has(const tare_network *network, const tare_address *address);

TARE_END_DECLARATIONS
#endif
