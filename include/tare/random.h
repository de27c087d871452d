/** @file
 * A source of unpredictable bytes: a port's entropy, or a generator seeded from it.
 * @ingroup core
 */
#ifndef TARE_RANDOM_H
#define TARE_RANDOM_H

#include <tare/bytes.h>

TARE_BEGIN_DECLARATIONS

/** Embed it in the source's own struct. */
typedef struct tare_random {
    /** Fills all of `output`, or returns `TARE_ERROR_ENTROPY`. */
    tare_status (*fill)(struct tare_random *random, uint8_t *output, size_t size);
} tare_random;

TARE_MUST_USE static inline tare_status tare_random_fill(tare_random *random, void *output,
                                                         size_t size) {
    return random ? random->fill(random, (uint8_t *)output, size) : TARE_ERROR_ENTROPY;
}

TARE_END_DECLARATIONS
#endif
