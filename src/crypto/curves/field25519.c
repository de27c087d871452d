/* The choice of a kernel modulo 2^255 - 19, and what needs no kernel. */
#include "curve25519.h"

#include "../arch/field_assembly.h"
#include "limb.h"

#define ASSEMBLY(square)                                                                         \
    {                                                                                            \
        tare_f25519_multiply, square, tare_f25519_add, tare_f25519_subtract, tare_field_select8, \
            tare_f25519_add_scaled, FIELD_25519_SLICE                                            \
    }

const tare_field *tare_field25519_assembly(void) {
#ifdef FIELD_ASSEMBLY
    static const tare_field field = ASSEMBLY(tare_f25519_square);
    return field_assembly_runs() ? &field : NULL;
#else
    return NULL;
#endif
}

const tare_field *tare_field25519_fastest(void) {
#ifdef FIELD_ASSEMBLY
    if (field_assembly_runs()) {
        return tare_field25519_assembly();
    }
#endif
#if LIMB_NARROW
    return tare_field25519_narrow();
#elif LIMB_BITS == 64
    return tare_field25519_portable64();
#else
    return tare_field25519_portable32();
#endif
}

#ifdef FIELD_ASSEMBLY_IS_SMALL
static void square_by_product(uint32_t *r, const uint32_t *a) {
    tare_f25519_multiply(r, a, a);
}
#endif

/* With UMAAL the assembly is hardly larger than the loops. */
const tare_field *tare_field25519_compact(void) {
#ifdef FIELD_ASSEMBLY_IS_SMALL
    static const tare_field field = ASSEMBLY(square_by_product);
    return &field;
#else
    return tare_field25519_small();
#endif
}

/* 2^256 is 2 p + 38. */
void tare_field25519_reduce(uint32_t a[8]) {
    tare_residue_reduce(a, &tare_25519_prime);
    tare_residue_reduce(a, &tare_25519_prime);
}
