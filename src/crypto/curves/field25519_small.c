/* The kernel with no loop unrolled. */
#define EACH_ROW
#define EACH_LIMB
#include "field25519_template.h"

const tare_field *tare_field25519_small(void) {
    static const tare_field field = FIELD25519(50);
    return &field;
}
