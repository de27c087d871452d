/* Every X25519 kernel that is built in, for comparing them. */
#include "x25519.h"

#include "../../core/compiler.h"
#include "../arch/field_assembly.h"

static const tare_x25519_method methods[] = {
    {tare_field25519_portable32, tare_x25519_share_by_ladder},
    {tare_field25519_portable64, tare_x25519_share_by_ladder},
    {tare_field25519_narrow, tare_x25519_share_by_ladder},
    {tare_field25519_small, tare_x25519_share_by_ladder},
    {tare_field25519_assembly, tare_x25519_share_by_ladder},
};

static const tare_key_exchange kernels[] = {
    X25519_EXCHANGE("x25519_portable32", &methods[0]),
    X25519_EXCHANGE("x25519_portable64", &methods[1]),
    X25519_EXCHANGE("x25519_multiply16", &methods[2]),
    X25519_EXCHANGE("x25519_small", &methods[3]),
#ifdef FIELD_ASSEMBLY
    X25519_EXCHANGE("x25519_" FIELD_ASSEMBLY, &methods[4]),
#endif
};

const tare_key_exchange *tare_x25519_kernel(size_t index) {
    for (size_t i = 0; i < TARE_COUNT(kernels); i++) {
        if (methods[i].field() && index-- == 0) {
            return &kernels[i];
        }
    }
    return NULL;
}
