/* Marks the places where a value made from secrets becomes public, such as whether a tag matched.
 * The constant-time check (tests/constant_time) links its own tare_declassify, which tells
 * valgrind; every other branch or index on a secret is then an error. */
#ifndef TARE_CRYPTO_DECLASSIFY_H
#define TARE_CRYPTO_DECLASSIFY_H

#include <stdbool.h>
#include <stddef.h>

/* Does nothing. */
void tare_declassify(const void *data, size_t size);

static inline bool tare_reveal(bool verdict) {
    tare_declassify(&verdict, sizeof verdict);
    return verdict;
}

#endif
