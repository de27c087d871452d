/* Alone in its file, so that the constant-time check can link another in its place. */
#include "declassify.h"

void tare_declassify(const void *data, size_t size) {
    (void)data;
    (void)size;
}
