/* Binary search. It is a macro so that the comparison costs no call in a build for size. */
#ifndef TARE_CORE_SEARCH_H
#define TARE_CORE_SEARCH_H

#include <stdint.h>

/* Sets the `uint32_t` variable `at` to the first place at which `is_before`, an expression in `at`,
 * is false, or to `count` if there is none. */
#define TARE_SEARCH(at, count, is_before)                                 \
    do {                                                                  \
        uint32_t search_low = 0;                                          \
        for (uint32_t search_high = (count); search_low < search_high;) { \
            (at) = search_low + (search_high - search_low) / 2;           \
            if (is_before) {                                              \
                search_low = (at) + 1;                                    \
            } else {                                                      \
                search_high = (at);                                       \
            }                                                             \
        }                                                                 \
        (at) = search_low;                                                \
    } while (0)

#endif
