/* Counter mode and GHASH for any width of vector. The including file defines `vector`, LANES (its
 * blocks), KERNEL (the function attribute), NAME() and the operations. */

#define REVERSE_BLOCK _mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)

static KERNEL inline __attribute__((always_inline)) void ctr_group(const tare_aes *aes,
                                                                   vector *counters,
                                                                   const uint8_t *input,
                                                                   uint8_t *output, size_t ways) {
    const __m128i *keys = (const __m128i *)(const void *)aes->keys;
    vector state[8];
    vector key = broadcast(_mm_loadu_si128(keys));
#pragma GCC unroll 8
    for (size_t i = 0; i < ways; i++) {
        state[i] = SHUFFLE(*counters, broadcast(REVERSE_BLOCK)) ^ key;
        *counters = ADD32(*counters, broadcast(_mm_cvtsi32_si128(LANES)));
    }
    for (size_t round = 1; round < aes->rounds; round++) {
        key = broadcast(_mm_loadu_si128(keys + round));
#pragma GCC unroll 8
        for (size_t i = 0; i < ways; i++) {
            state[i] = AES_ROUND(state[i], key);
        }
    }
    key = broadcast(_mm_loadu_si128(keys + aes->rounds));
#pragma GCC unroll 8
    for (size_t i = 0; i < ways; i++) {
        STORE(output + i * sizeof(vector),
              AES_LAST(state[i], key ^ LOAD(input + i * sizeof(vector))));
    }
}

static KERNEL inline vector first_counters(const uint8_t nonce[12], uint32_t counter) {
    __m128i first = _mm_set_epi32((int)tare_load_be32(nonce), (int)tare_load_be32(nonce + 4),
                                  (int)tare_load_be32(nonce + 8), (int)counter);
    return ADD32(broadcast(first), LANE_NUMBERS);
}

KERNEL void NAME(ctr)(const tare_aes *aes, const uint8_t nonce[12], uint32_t counter,
                      const uint8_t *input, uint8_t *output, size_t blocks) {
    vector counters = first_counters(nonce, counter);
    size_t done = 0;
    for (; blocks - done >= 8 * LANES; done += 8 * LANES) {
        ctr_group(aes, &counters, input + 16 * done, output + 16 * done, 8);
    }
    for (; done < blocks; done += LANES) {
        ctr_group(aes, &counters, input + 16 * done, output + 16 * done, 1);
    }
}

typedef struct product {
    vector low, middle, high;
} product;

static KERNEL inline void accumulate(product *sum, vector a, vector b) {
    sum->low ^= CARRYLESS(a, b, 0x00);
    sum->middle ^= CARRYLESS(a, b, 0x01) ^ CARRYLESS(a, b, 0x10);
    sum->high ^= CARRYLESS(a, b, 0x11);
    /* Otherwise GCC puts off the additions, and spills every product. */
    __asm__("" : "+v"(sum->low), "+v"(sum->middle), "+v"(sum->high));
}

static KERNEL inline vector reduce(product sum) {
    vector polynomial = broadcast(_mm_set_epi32(0, 0, (int)0xc2000000U, 0));
    sum.middle ^= SWAP_HALVES(sum.low) ^ CARRYLESS(sum.low, polynomial, 0x00);
    return sum.high ^ SWAP_HALVES(sum.middle) ^ CARRYLESS(sum.middle, polynomial, 0x00);
}

static KERNEL inline vector multiply(vector a, vector b) {
    product sum = {{0}, {0}, {0}};
    accumulate(&sum, a, b);
    return reduce(sum);
}

/* Multiplies `ways` vectors by descending powers of the key, with one reduction for them all. */
static KERNEL inline __attribute__((always_inline)) __m128i
hash_group(__m128i hash, const vector *powers, const uint8_t *data, size_t ways) {
    product sum = {{0}, {0}, {0}};
#pragma GCC unroll 8
    for (size_t i = 0; i < ways; i++) {
        vector blocks =
            SHUFFLE(LOAD(data + (ways - 1 - i) * sizeof(vector)), broadcast(REVERSE_BLOCK));
        if (i + 1 == ways) {
            blocks ^= widen(hash);
        }
        accumulate(&sum, blocks, powers[i]);
    }
    return fold(reduce(sum));
}

static KERNEL inline void make_powers(vector powers[8], vector lowest) {
    powers[0] = lowest;
    for (size_t i = 1; i < 8; i++) {
        powers[i] = multiply(powers[i / 2], broadcast(first_lane(powers[(i - 1) / 2])));
    }
}

KERNEL void NAME(ghash)(uint32_t sum[4], const uint32_t key[4], const uint8_t *data,
                        size_t blocks) {
    __m128i hash = _mm_loadu_si128((const __m128i *)(const void *)sum);
    vector single = broadcast(_mm_loadu_si128((const __m128i *)(const void *)key));
#if LANES == 4
    vector square = multiply(single, single);
    vector lower = _mm512_mask_blend_epi64(0x33, single, square);
    single = _mm512_mask_blend_epi64(0x0f, lower, multiply(lower, square));
#endif
    /* The keys hold no powers, to stay small. Making them pays only on longer input. */
    if (blocks >= 16 * LANES) {
        vector powers[8];
        make_powers(powers, single);
        for (; blocks >= 8 * LANES; blocks -= 8 * LANES, data += 8 * sizeof(vector)) {
            hash = hash_group(hash, powers, data, 8);
        }
        tare_wipe(powers, sizeof powers);
    }
    for (; blocks; blocks -= LANES, data += sizeof(vector)) {
        hash = hash_group(hash, &single, data, 1);
    }
    _mm_storeu_si128((__m128i *)(void *)sum, hash);
}
