#include "../core/endian.h"
#include "arch/x86_features.h"
#include "chacha20.h"
#include "multiply.h"
#include <string.h>

_Static_assert(offsetof(tare_poly1305, point) == 20, "poly1305_thumb2.S relies on this");

#if TARE_THUMB2
#define KERNEL tare_poly1305_thumb2
#elif defined(__SIZEOF_INT128__)
#define KERNEL tare_poly1305_64
#else
#define KERNEL tare_poly1305_32
#endif

static void absorb(tare_poly1305 *poly, const uint8_t *data, size_t blocks) {
#if TARE_X86 && defined(__SIZEOF_INT128__)
    /* Below this, making the powers of r costs more than the lanes save. */
    if (blocks >= 32 && tare_x86_has_avx2()) {
        size_t wide = blocks & ~(size_t)7;
        (tare_x86_has_avx512() ? tare_poly1305_avx512 : tare_poly1305_avx2)(poly, data, wide);
        data += 16 * wide;
        blocks -= wide;
    }
#endif
    if (blocks) {
        KERNEL(poly, data, blocks, 1);
    }
}

void tare_poly1305_start(tare_poly1305 *poly, const uint8_t key[32]) {
    for (size_t i = 0; i < 4; i++) {
        poly->sum[i] = 0;
        poly->point[i] = tare_load_le32(key + 4 * i) & (i ? 0x0ffffffcU : 0x0fffffffU);
        poly->pad[i] = tare_load_le32(key + 16 + 4 * i);
    }
    poly->sum[4] = 0;
    poly->used = 0;
}

void tare_poly1305_add(tare_poly1305 *poly, tare_slice data) {
    while (data.size) {
        size_t part = data.size & ~(size_t)15;
        if (poly->used || !part) {
            part = tare_min(data.size, 16 - poly->used);
            memcpy(poly->block + poly->used, data.data, part);
            poly->used = (poly->used + (uint32_t)part) % 16;
            absorb(poly, poly->block, poly->used == 0);
        } else {
            absorb(poly, data.data, part / 16);
        }
        data = tare_slice_after(data, part);
    }
}

/* The carry out of the low 128 bits of the sum plus `small`. */
static uint32_t carry_of(const uint32_t sum[4], uint32_t small) {
    for (size_t i = 0; i < 4; i++) {
        small = (uint32_t)(tare_add64(sum[i], small) >> 32);
    }
    return small;
}

void tare_poly1305_finish(tare_poly1305 *poly, uint8_t tag[16]) {
    if (poly->used) {
        memset(poly->block + poly->used, 0, 16 - poly->used);
        poly->block[poly->used] = 1;
        KERNEL(poly, poly->block, 1, 0);
    }
    /* Subtracting the prime adds 5 to the low 128 bits. It goes in once for each multiple of
     * 2^130, and once more if what is left then reaches the prime. */
    uint32_t fold = (poly->sum[4] >> 2) * 5;
    uint32_t over = ((poly->sum[4] & 3) + carry_of(poly->sum, fold + 5)) >> 2;
    uint64_t carry = fold + over * 5;
    for (size_t i = 0; i < 4; i++) {
        carry = tare_add64(tare_add64(carry, poly->sum[i]), poly->pad[i]);
        tare_store_le32(tag + 4 * i, (uint32_t)carry);
        carry >>= 32;
    }
    tare_wipe(poly, sizeof *poly);
}
