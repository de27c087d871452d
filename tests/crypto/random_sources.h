/* Sources of random bytes for tests. */
#ifndef RANDOM_SOURCES_H
#define RANDOM_SOURCES_H

#include "testing.h"

#include <tare/random.h>

typedef struct seeded_source {
    tare_random random;
    uint64_t seed;
} seeded_source;

static inline tare_status seeded_fill(tare_random *random, uint8_t *output, size_t size) {
    test_fill(&((seeded_source *)random)->seed, output, size);
    return TARE_OK;
}

/* Gives these bytes, and then fails. */
typedef struct scripted_source {
    tare_random random;
    tare_slice rest;
} scripted_source;

static inline tare_status scripted_fill(tare_random *random, uint8_t *output, size_t size) {
    scripted_source *source = (scripted_source *)random;
    if (size > source->rest.size) {
        return TARE_ERROR_ENTROPY;
    }
    memcpy(output, source->rest.data, size);
    source->rest = tare_slice_after(source->rest, size);
    return TARE_OK;
}

static inline bool all_zero(const void *data, size_t size) {
    const uint8_t *bytes = data;
    return !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}

#endif
