#include "entropy.h"

#include "declassify.h"

tare_status tare_draw_secret(tare_random *random, void *secret, size_t size) {
    if (tare_random_fill(random, secret, size) ||
        tare_reveal(tare_secret_equal(secret, (uint8_t *)secret + 4, size - 4))) {
        tare_wipe(secret, size);
        return TARE_ERROR_ENTROPY;
    }
    return TARE_OK;
}
