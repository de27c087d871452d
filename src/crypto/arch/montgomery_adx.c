/* Montgomery rows with BMI2 and ADX, whose two carry chains run side by side. */
#include "../hot.h"

#include "../modular/big_number.h"
#include "../multiply.h"
#include "x86_features.h"

#if TARE_X86
#include <string.h>

/* The low half of each product joins the carry flag's chain, and the high half the overflow's. */
#define LIMB(offset, high, previous)                        \
    "mulx " #offset "(%[factor]), %[low], %[" #high "]\n\t" \
    "adcx " #offset "(%[from]), %[low]\n\t"                 \
    "adox %[" #previous "], %[low]\n\t"                     \
    "mov %[low], " #offset "(%[to])\n\t"

/* to = from + factor * digit, on `groups` of eight limbs. Returns the limb that carries out.
 * Neither lea nor jrcxz touches a flag. */
static inline uint64_t add_multiple(uint64_t *to, const uint64_t *from, const uint32_t *factor,
                                    uint64_t digit, size_t groups) {
    uint64_t low, even, odd;
    /* clang-format off */
    __asm__ volatile("xor %k[odd], %k[odd]\n"
                     "1:\n\t"
                     LIMB(0, even, odd) LIMB(8, odd, even) LIMB(16, even, odd) LIMB(24, odd, even)
                     LIMB(32, even, odd) LIMB(40, odd, even) LIMB(48, even, odd) LIMB(56, odd, even)
                     "lea 64(%[factor]), %[factor]\n\t"
                     "lea 64(%[from]), %[from]\n\t"
                     "lea 64(%[to]), %[to]\n\t"
                     "lea -1(%%rcx), %%rcx\n\t"
                     "jrcxz 2f\n\t"
                     "jmp 1b\n"
                     "2:\n\t"
                     "adcx %%rcx, %[odd]\n\t"
                     "adox %%rcx, %[odd]"
                     : [low] "=&r"(low), [even] "=&r"(even), [odd] "=&r"(odd), [to] "+&r"(to),
                       [from] "+&r"(from), [factor] "+&r"(factor), "+&c"(groups)
                     : "d"(digit)
                     : "cc", "memory");
    /* clang-format on */
    return odd;
}

void tare_montgomery_adx(uint32_t *sum, const tare_modular_product *product, size_t first,
                         size_t end) {
    size_t limbs = product->words / 2U;
    /* The limb that each row clears falls into the first. */
    uint64_t room[1 + 64 + 1];
    uint64_t *total = room + 1;
    uint64_t inverse, digit;
    memcpy(total, sum, 8 * (limbs + 1));
    memcpy(&inverse, product->modulus, sizeof inverse);
    inverse = product->inverse * (2 + product->inverse * inverse);
    for (size_t row = first; row < end; row += 2) {
        memcpy(&digit, product->b + row, sizeof digit);
        tare_uint128 top = add_multiple(total, total, product->a, digit, limbs / 8);
        top += add_multiple(room, total, product->modulus, total[0] * inverse, limbs / 8);
        top += total[limbs];
        total[limbs - 1] = (uint64_t)top;
        total[limbs] = (uint64_t)(top >> 64);
    }
    memcpy(sum, total, 8 * (limbs + 1));
    tare_wipe(room, 8 * (limbs + 2));
}
#endif
