/* AES-CTR with a 128-bit counter, which SSH and the DRBG keep secret. */
#include "aes.h"
#include "declassify.h"
#include "multiply.h"
#include "xor.h"

static void advance(uint8_t counter[16], uint32_t blocks) {
    uint64_t carry = blocks;
    for (size_t i = 16; i; i -= 4) {
        carry = tare_add64(carry, tare_load_be32(counter + i - 4));
        tare_store_be32(counter + i - 4, (uint32_t)carry);
        carry >>= 32;
    }
}

void tare_aes_ctr(const tare_aes *aes, uint8_t counter[16], tare_slice input, uint8_t *output) {
    while (input.size) {
        size_t size = tare_min(input.size, 16384);
        uint32_t blocks = (uint32_t)(size + 15) / 16;
        uint32_t low = tare_load_be32(counter + 12);
        /* What shows is that the low word wraps within this run, once in 64 GiB, and where. */
        if (tare_reveal(tare_add64(low, blocks) >> 32)) {
            tare_declassify(&low, sizeof low);
            blocks = 0 - low;
            size = tare_min(size, 16 * (size_t)blocks);
        }
        tare_aes_ctr32(aes, counter, low, input.data, output, size);
        advance(counter, blocks);
        input = tare_slice_after(input, size);
        output += size;
    }
}
