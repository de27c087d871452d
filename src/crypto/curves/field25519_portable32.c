/* The kernel for any core with a constant-time 64-bit product, and the shoot-out's baseline. */
#include "../hot.h"

#define LIMB_BITS 32
#define EACH_ROW UNROLLED
#define EACH_LIMB UNROLLED
#define DEDICATED_SQUARE
#include "field25519_template.h"

const tare_field *tare_field25519_portable32(void) {
    static const tare_field field = FIELD25519(100);
    return &field;
}
