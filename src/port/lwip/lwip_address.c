/* Translation of addresses and errors between Tare and lwIP. */
#include "lwip_port.h"
#ifdef TARE_HAS_LWIP

#include <lwip/netif.h>

tare_status tare_lwip_error(err_t error) {
    switch (error) {
    case ERR_OK:
        return TARE_OK;
    case ERR_MEM:
    case ERR_BUF:
        return TARE_ERROR_EXHAUSTED;
    case ERR_USE:
        return TARE_ERROR_ADDRESS_IN_USE;
    case ERR_RTE:
        return TARE_ERROR_UNREACHABLE;
    case ERR_RST:
        return TARE_ERROR_RESET;
    case ERR_ABRT: /* From lwIP's timers, which give up on a silent peer. */
        return TARE_ERROR_TIMEOUT;
    default:
        return TARE_ERROR_IO;
    }
}

tare_address tare_lwip_address_to(const ip_addr_t *ip, uint16_t port) {
    tare_address address = {.port = port, .family = TARE_IPV6};
#if LWIP_IPV4
    if (IP_IS_V4_VAL(*ip)) {
        address.family = TARE_IPV4;
        memcpy(address.bytes, ip_2_ip4(ip), 4);
    }
#endif
#if LWIP_IPV6
    if (IP_IS_V6_VAL(*ip)) {
        memcpy(address.bytes, ip_2_ip6(ip)->addr, 16);
        address.scope = ip6_addr_zone(ip_2_ip6(ip));
    }
#endif
    return address;
}

tare_status tare_lwip_address_from(const tare_address *address, ip_addr_t *ip) {
    memset(ip, 0, sizeof *ip);
#if LWIP_IPV4
    if (address->family == TARE_IPV4) {
        memcpy(ip_2_ip4(ip), address->bytes, 4);
        return TARE_OK;
    }
#endif
#if LWIP_IPV6
    if (address->family == TARE_IPV6) {
        IP_SET_TYPE_VAL(*ip, IPADDR_TYPE_V6);
        memcpy(ip_2_ip6(ip)->addr, address->bytes, 16);
        ip6_addr_set_zone(ip_2_ip6(ip), (u8_t)address->scope);
        return TARE_OK;
    }
#endif
    return address->family ? TARE_ERROR_UNSUPPORTED : TARE_ERROR_ADDRESS;
}

static bool has_address(struct netif *interface, const ip_addr_t *ip) {
#if LWIP_IPV6
    if (IP_IS_V6_VAL(*ip)) {
        return netif_get_ip6_addr_match(interface, ip_2_ip6(ip)) >= 0;
    }
#endif
#if LWIP_IPV4
    return ip4_addr_eq(ip_2_ip4(ip), netif_ip4_addr(interface));
#else
    return false;
#endif
}

tare_status tare_lwip_local_address_from(const tare_address *address, ip_addr_t *ip) {
    tare_status status = tare_lwip_address_from(address, ip);
    if (status != TARE_OK || ip_addr_ismulticast(ip)) {
        return status;
    }
    if (ip_addr_isany_val(*ip)) {
        if (address->family == TARE_IPV6) {
            *ip = *IP_ANY_TYPE;
        }
        return TARE_OK;
    }
    struct netif *interface;
    NETIF_FOREACH(interface) {
        if (has_address(interface, ip)) {
            return TARE_OK;
        }
    }
    return TARE_ERROR_ADDRESS_FOREIGN;
}

#endif
