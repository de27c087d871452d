/* The kernel for any little-endian core with a 128-bit product. */
#include "../hot.h"

#define EACH_ROW UNROLLED
#define EACH_LIMB UNROLLED
#define DEDICATED_SQUARE
#include "field25519_template.h"

const tare_field *tare_field25519_portable64(void) {
    static const tare_field field = FIELD25519(500);
    return LIMB_BITS == 64 ? &field : NULL;
}
