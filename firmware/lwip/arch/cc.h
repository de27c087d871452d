/* lwIP's defaults for a compiler would bring in stdio. */
#ifndef LWIP_ARCH_CC_H
#define LWIP_ARCH_CC_H

#define LWIP_NO_CTYPE_H 1
#define LWIP_PLATFORM_DIAG(message)
#define LWIP_PLATFORM_ASSERT(message) __builtin_trap()
/* The tests on the host keep lwIP's assertions. */
#ifndef __linux__
#define LWIP_NOASSERT
#endif

#define lwip_htons(value) __builtin_bswap16(value)
#define lwip_htonl(value) __builtin_bswap32(value)
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the boards are little-endian");

#endif
