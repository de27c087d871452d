#include "../hot.h"

#include "weierstrass.h"

#define PRIME tare_p256_prime
#define PRIME_WORDS 8
#include "field_montgomery.h"

const tare_field *tare_field_p256_portable(void) {
    static const tare_field field = FIELD_MONTGOMERY(LIMB_BITS == 64 ? 500 : 47);
    return &field;
}
