/* Every wide product and carry, for test_constant_time.py to read as each core's assembly. */
#include "crypto/curves/limb.h"

uint64_t carries(const uint32_t word[4], uint64_t wide, uint32_t *carry, limb *limb_carry);

uint64_t carries(const uint32_t word[4], uint64_t wide, uint32_t *carry, limb *limb_carry) {
    uint64_t product = tare_multiply_add(word[0], word[1], word[2], word[3]);
    uint32_t sum = tare_add_carry(word[0], word[1], carry);
    limb low = limb_multiply_add(word[1], word[2], word[3], limb_carry);
    low = limb_subtract(limb_add(low, word[0], limb_carry), word[1], limb_carry);
    return tare_add64(product, wide) ^ tare_multiply(sum, word[2]) ^ low;
}
