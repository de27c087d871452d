/* The kernel that multiplies only 16 bits by 16. */
#include "../hot.h"

#define LIMB_BITS 32
#define LIMB_NARROW 1
#define EACH_ROW
#define EACH_LIMB UNROLLED
#define DEDICATED_SQUARE
#include "field25519_template.h"

const tare_field *tare_field25519_narrow(void) {
    static const tare_field field = FIELD25519(40);
    return &field;
}
