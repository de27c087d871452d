/* What every fuzz target includes. */
#ifndef FUZZING_H
#define FUZZING_H

#include <stdlib.h>
#include <string.h>
#include <tare/bytes.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool property) {
    if (!property) {
        abort();
    }
}

#endif
