#include "hot.h"

#include "../core/endian.h"
#include "constants.h"
#include "mlkem_polynomial.h"

#define Q TARE_MLKEM_Q
#define Q_INVERSE 62209U /* Modulo 2^16. */

/* value / 2^16 modulo q, within q / 2 + |value| / 2^16. */
TARE_INLINE int32_t reduce(int32_t value) {
    return (value - (int16_t)((uint32_t)value * Q_INVERSE) * Q) >> 16;
}

/* The representative within q / 2. */
TARE_INLINE int32_t centre(int32_t value) {
    return value - ((value * 20159 + (1 << 25)) >> 26) * Q;
}

void tare_mlkem_sample(tare_polynomial result, tare_shake *sponge) {
    uint8_t block[168];
    int16_t *next = result;
    while (next < result + 256) {
        tare_shake_read(sponge, tare_span_of(block, sizeof block));
        for (const uint8_t *p = block; p < block + sizeof block && next < result + 256; p += 3) {
            unsigned first = tare_load_le16(p) & 0xfffU, second = tare_load_le16(p + 1) >> 4;
            if (first < Q) {
                *next++ = (int16_t)first;
            }
            if (second < Q && next < result + 256) {
                *next++ = (int16_t)second;
            }
        }
    }
}

void tare_mlkem_add_noise(tare_polynomial result, const uint8_t bytes[128]) {
    for (size_t i = 0; i < 256; i += 8) {
        uint32_t word = tare_load_le32(bytes + i / 2);
        uint32_t pairs = (word & 0x55555555U) + (word >> 1 & 0x55555555U);
#pragma GCC unroll 8
        for (size_t j = 0; j < 8; j++) {
            result[i + j] = (int16_t)(result[i + j] + (int32_t)(pairs >> 4 * j & 3) -
                                      (int32_t)(pairs >> (4 * j + 2) & 3));
        }
    }
}

TARE_INLINE void butterfly(int32_t *a, int32_t *b, int32_t root) {
    int32_t product = reduce(*b * root);
    *b = *a - product;
    *a += product;
}

/* The first layer alone, and then two at a time, to halve the loads and stores. */
void tare_mlkem_transform(tare_polynomial polynomial) {
    for (int16_t *p = polynomial; p < polynomial + 128; p++) {
        int32_t a = p[0], b = p[128];
        butterfly(&a, &b, tare_mlkem_roots[1]);
        p[0] = (int16_t)a, p[128] = (int16_t)b;
    }
#pragma GCC unroll 3
    for (size_t span = 32; span >= 2; span /= 4) {
        for (size_t group = 0, k = 64 / span; group < 256; group += 4 * span, k++) {
            int32_t outer = tare_mlkem_roots[k];
            int32_t left = tare_mlkem_roots[2 * k], right = tare_mlkem_roots[2 * k + 1];
            for (int16_t *p = polynomial + group; p < polynomial + group + span; p++) {
                int32_t a = p[0], b = p[span], c = p[2 * span], d = p[3 * span];
                butterfly(&a, &c, outer), butterfly(&b, &d, outer);
                butterfly(&a, &b, left), butterfly(&c, &d, right);
                p[0] = (int16_t)a, p[span] = (int16_t)b;
                p[2 * span] = (int16_t)c, p[3 * span] = (int16_t)d;
            }
        }
    }
}

TARE_INLINE void accumulate_pair(int32_t *sum, const int16_t *a, const int16_t *b, int32_t root) {
    sum[0] += a[0] * b[0] + a[1] * reduce(b[1] * root);
    sum[1] += a[0] * b[1] + a[1] * b[0];
}

void tare_mlkem_accumulate(tare_polynomial_sum sum, const tare_polynomial a,
                           const tare_polynomial b) {
    for (size_t i = 0; i < 256; i += 4) {
        int32_t root = tare_mlkem_roots[64 + i / 4];
        accumulate_pair(sum + i, a + i, b + i, root);
        accumulate_pair(sum + i + 2, a + i + 2, b + i + 2, -root);
    }
}

/* Adds sum * factor / 2^32. Each term added is within 1,900. */
static void add_scaled(tare_polynomial result, tare_polynomial_sum sum, int32_t factor,
                       int32_t keep) {
    for (size_t i = 0; i < 256; i++) {
        result[i] = (int16_t)((result[i] & keep) + reduce(reduce(sum[i]) * factor));
        sum[i] = 0;
    }
}

void tare_mlkem_add_sum(tare_polynomial result, tare_polynomial_sum sum) {
    add_scaled(result, sum, (1LL << 32) % Q, -1);
}

TARE_INLINE void unbutterfly(int32_t *a, int32_t *b, int32_t root) {
    int32_t difference = *b - *a;
    *a += *b;
    *b = reduce(difference * root);
}

/* Sums double in each layer. Of four coefficients that go through two layers, only the first
 * grows fourfold; centring it keeps all of them within 4,000 from one pair of layers to the next.
 */
void tare_mlkem_untransform(tare_polynomial result, tare_polynomial_sum sum) {
    add_scaled(result, sum, (1L << 25) % Q, 0);
#pragma GCC unroll 3
    for (size_t span = 2; span <= 32; span *= 4) {
        for (size_t group = 0, k = 128 / span - 1; group < 256; group += 4 * span, k--) {
            int32_t outer = tare_mlkem_roots[k];
            int32_t left = tare_mlkem_roots[2 * k + 1], right = tare_mlkem_roots[2 * k];
            for (int16_t *p = result + group; p < result + group + span; p++) {
                int32_t a = p[0], b = p[span], c = p[2 * span], d = p[3 * span];
                unbutterfly(&a, &b, left), unbutterfly(&c, &d, right);
                unbutterfly(&a, &c, outer), unbutterfly(&b, &d, outer);
                p[0] = (int16_t)centre(a), p[span] = (int16_t)b;
                p[2 * span] = (int16_t)c, p[3 * span] = (int16_t)d;
            }
        }
    }
    for (int16_t *p = result; p < result + 128; p++) {
        int32_t a = p[0], b = p[128];
        unbutterfly(&a, &b, tare_mlkem_roots[1]);
        p[0] = (int16_t)a, p[128] = (int16_t)b;
    }
}

/* Section 4.2.1. The estimate of the quotient is right or one short. */
TARE_INLINE uint32_t compress(uint32_t value, unsigned bits) {
    uint32_t scaled = (value << bits) + Q / 2;
    uint32_t quotient = scaled * 1259 >> 22;
    return (quotient + ((Q - 1 - (scaled - quotient * Q)) >> 31)) & ((1U << bits) - 1);
}

void tare_mlkem_encode(uint8_t *bytes, const tare_polynomial polynomial, unsigned bits) {
    uint32_t pending = 0;
    unsigned count = 0;
    for (size_t i = 0; i < 256; i++) {
        int32_t centred = centre(polynomial[i]);
        uint32_t value = (uint32_t)centred + (tare_barrier32((uint32_t)(centred >> 31)) & Q);
        pending |= (bits == 12 ? value : compress(value, bits)) << count;
        count += bits;
        if (count >= 16) {
            tare_store_le16(bytes, (uint16_t)pending);
            bytes += 2;
            pending >>= 16;
            count -= 16;
        }
    }
}

bool tare_mlkem_add_decoded(tare_polynomial result, const uint8_t *bytes, unsigned bits) {
    uint32_t pending = 0, excess = 0;
    unsigned count = 0;
    for (size_t i = 0; i < 256; i++) {
        if (count < bits) {
            pending |= (uint32_t)tare_load_le16(bytes) << count;
            bytes += 2;
            count += 16;
        }
        uint32_t value = tare_barrier32(pending & ((1U << bits) - 1));
        excess |= Q - 1 - value;
        value = bits == 12 ? value : (value * Q + (1U << bits >> 1)) >> bits;
        result[i] = (int16_t)(result[i] + (int32_t)value);
        pending >>= bits;
        count -= bits;
    }
    return !(excess >> 31);
}
