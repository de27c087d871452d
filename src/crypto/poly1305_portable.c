/* Poly1305 (RFC 8439 section 2.5) on full words. Clamping leaves the low two bits of each upper
 * word of r clear, so r times 2^128 is r / 4 times 5, modulo 2^130 - 5. */
#include "hot.h"

#include "../core/endian.h"
#include "chacha20.h"
#include "multiply.h"

TARE_INLINE uint64_t column(uint64_t sum, const uint32_t h[4], uint32_t a, uint32_t b, uint32_t c,
                            uint32_t d) {
    sum = tare_add64(tare_add64(sum, tare_multiply(h[0], a)), tare_multiply(h[1], b));
    return tare_add64(tare_add64(sum, tare_multiply(h[2], c)), tare_multiply(h[3], d));
}

void tare_poly1305_32(tare_poly1305 *poly, const uint8_t *data, size_t blocks, uint32_t top) {
    uint32_t r0 = poly->point[0], r1 = poly->point[1], r2 = poly->point[2], r3 = poly->point[3];
    uint32_t s1 = r1 + (r1 >> 2), s2 = r2 + (r2 >> 2), s3 = r3 + (r3 >> 2);
    uint32_t *sum = poly->sum;
    for (; blocks; blocks--, data += 16) {
        /* What lies above bit 130 comes down as the carry into this addition. */
        uint64_t d = (sum[4] >> 2) * 5;
        uint32_t h[4];
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            d = tare_add64(tare_add64(d, sum[i]), tare_load_le32(data + 4 * i));
            h[i] = (uint32_t)d;
            d >>= 32;
        }
        uint32_t h4 = (sum[4] & 3) + (uint32_t)d + top;
        d = column(0, h, r0, s3, s2, s1);
        sum[0] = (uint32_t)d;
        d = column(tare_add64(d >> 32, (uint32_t)(h4 * s1)), h, r1, r0, s3, s2);
        sum[1] = (uint32_t)d;
        d = column(tare_add64(d >> 32, (uint32_t)(h4 * s2)), h, r2, r1, r0, s3);
        sum[2] = (uint32_t)d;
        d = column(tare_add64(d >> 32, (uint32_t)(h4 * s3)), h, r3, r2, r1, r0);
        sum[3] = (uint32_t)d;
        sum[4] = (uint32_t)(d >> 32) + h4 * r0;
    }
    uint32_t carry = (sum[4] >> 2) * 5;
    for (size_t i = 0; i < 4; i++) {
        uint64_t word = tare_add64(sum[i], carry);
        sum[i] = (uint32_t)word;
        carry = (uint32_t)(word >> 32);
    }
    sum[4] = (sum[4] & 3) + carry;
}

#ifdef __SIZEOF_INT128__
void tare_poly1305_64(tare_poly1305 *poly, const uint8_t *data, size_t blocks, uint32_t top) {
    uint32_t *sum = poly->sum;
    uint64_t r0 = (uint64_t)poly->point[1] << 32 | poly->point[0];
    uint64_t r1 = (uint64_t)poly->point[3] << 32 | poly->point[2];
    uint64_t s1 = r1 + (r1 >> 2);
    uint64_t h0 = (uint64_t)sum[1] << 32 | sum[0], h1 = (uint64_t)sum[3] << 32 | sum[2];
    uint64_t h2 = sum[4];
    for (; blocks; blocks--, data += 16) {
        tare_uint128 low = (tare_uint128)h0 + tare_load_le64(data);
        tare_uint128 high = (low >> 64) + h1 + tare_load_le64(data + 8);
        h0 = (uint64_t)low;
        h1 = (uint64_t)high;
        h2 += (uint64_t)(high >> 64) + top;
        low = (tare_uint128)h0 * r0 + (tare_uint128)h1 * s1;
        high = (tare_uint128)h0 * r1 + (tare_uint128)h1 * r0 + (uint64_t)(h2 * s1) + (low >> 64);
        h2 = h2 * r0 + (uint64_t)(high >> 64);
        low = (tare_uint128)(uint64_t)low + (uint64_t)((h2 >> 2) * 5);
        high = (low >> 64) + (uint64_t)high;
        h0 = (uint64_t)low;
        h1 = (uint64_t)high;
        h2 = (h2 & 3) + (uint64_t)(high >> 64);
    }
    sum[0] = (uint32_t)h0, sum[1] = (uint32_t)(h0 >> 32);
    sum[2] = (uint32_t)h1, sum[3] = (uint32_t)(h1 >> 32);
    sum[4] = (uint32_t)h2;
}
#endif
