/* The first include of a file that must stay fast in an application built at -Os or -Og. Clang has
 * no such switch, so there the build's own level holds. */
#ifndef TARE_CRYPTO_HOT_H
#define TARE_CRYPTO_HOT_H

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("O2")
#endif

#endif
