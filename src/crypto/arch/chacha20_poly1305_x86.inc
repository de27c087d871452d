/* ChaCha20 and Poly1305 for any width of vector. The including file defines `vector`, KERNEL (the
 * function attribute), NAME(), SETS (how many sets of rows fit the registers) and the operations.
 */

typedef uint32_t words __attribute__((vector_size(sizeof(vector))));
typedef uint64_t longs __attribute__((vector_size(sizeof(vector))));

#define INLINE static KERNEL inline __attribute__((always_inline))
#define EACH_SET _Pragma("GCC unroll 8") for (size_t s = 0; s < sets; s++)
#define BLOCKS (sizeof(vector) / 16)
#define LANES (sizeof(vector) / 8)

/* A set is four vectors. Each holds one row of BLOCKS states, one state to every 128 bits. */
typedef struct rows {
    words a, b, c, d;
} rows;

INLINE void quarter_rounds(rows *x, size_t sets) {
    EACH_SET x[s].d = (words)ROTATE16((vector)(x[s].d ^ (x[s].a += x[s].b)));
    EACH_SET x[s].b = (words)ROTATE((vector)(x[s].b ^ (x[s].c += x[s].d)), 12);
    EACH_SET x[s].d = (words)ROTATE8((vector)(x[s].d ^ (x[s].a += x[s].b)));
    EACH_SET x[s].b = (words)ROTATE((vector)(x[s].b ^ (x[s].c += x[s].d)), 7);
}

INLINE void chacha20_sets(uint32_t state[16], const uint8_t *input, uint8_t *output, size_t sets) {
    rows start = {(words)BROADCAST(state), (words)BROADCAST(state + 4), (words)BROADCAST(state + 8),
                  (words)BROADCAST(state + 12) + (words)BLOCK_NUMBERS};
    words next = (words)BROADCAST(((const uint32_t[4]){BLOCKS}));
    rows x[SETS];
    EACH_SET {
        x[s] = start;
        x[s].d += next * (uint32_t)s;
    }
    for (unsigned round = 0; round < 10; round++) {
        quarter_rounds(x, sets);
        /* Row b is finished last and needed first, so the other three turn around it. */
        EACH_SET {
            x[s].a = (words)TURN((vector)x[s].a, 0x93);
            x[s].d = (words)TURN((vector)x[s].d, 0x4e);
            x[s].c = (words)TURN((vector)x[s].c, 0x39);
        }
        quarter_rounds(x, sets);
        EACH_SET {
            x[s].a = (words)TURN((vector)x[s].a, 0x39);
            x[s].d = (words)TURN((vector)x[s].d, 0x4e);
            x[s].c = (words)TURN((vector)x[s].c, 0x93);
        }
    }
    EACH_SET {
        add_stream(input + s * 64 * BLOCKS, output + s * 64 * BLOCKS, (vector)(x[s].a + start.a),
                   (vector)(x[s].b + start.b), (vector)(x[s].c + start.c),
                   (vector)(x[s].d + start.d + next * (uint32_t)s));
    }
    state[12] += (uint32_t)(sets * BLOCKS);
}

static KERNEL void chacha20_one_set(uint32_t state[16], const uint8_t *input, uint8_t *output) {
    chacha20_sets(state, input, output, 1);
}

KERNEL void NAME(chacha20)(uint32_t state[16], const uint8_t *input, uint8_t *output,
                           size_t blocks) {
    size_t size = 64 * blocks;
    size_t done = 0;
    for (; size - done >= SETS * 64 * BLOCKS; done += SETS * 64 * BLOCKS) {
        chacha20_sets(state, input + done, output + done, SETS);
    }
    for (; size - done >= 2 * 64 * BLOCKS; done += 2 * 64 * BLOCKS) {
        chacha20_sets(state, input + done, output + done, 2);
    }
    for (; size - done >= 64 * BLOCKS; done += 64 * BLOCKS) {
        chacha20_one_set(state, input + done, output + done);
    }
    if (done < size) {
        uint8_t last[64 * BLOCKS] = {0};
        memcpy(last, input + done, size - done);
        chacha20_one_set(state, last, last);
        state[12] -= (uint32_t)(BLOCKS - blocks % BLOCKS);
        memcpy(output + done, last, size - done);
        tare_wipe(last, sizeof last);
    }
}

/* One number in each 64-bit lane, as five limbs of about 26 bits. */
typedef struct limbs {
    longs at[5];
} limbs;

#define LIMB_MASK 0x3ffffffU

INLINE limbs split(longs low, longs high, longs top) {
    limbs x = {{low & LIMB_MASK, low >> 26 & LIMB_MASK, (low >> 52 | high << 12) & LIMB_MASK,
                high >> 14 & LIMB_MASK, high >> 40 | top << 24}};
    return x;
}

INLINE void carry(limbs *x, size_t from) {
    longs over = x->at[from] >> 26;
    x->at[from] &= LIMB_MASK;
    x->at[(from + 1) % 5] += from == 4 ? over + (over << 2) : over;
}

/* a * b + addend. Limbs below 2^28 go in, and limbs a little over 2^26 come out. */
INLINE limbs multiply_add(const limbs *a, const limbs *b, limbs addend) {
#pragma GCC unroll 5
    for (size_t i = 0; i < 5; i++) {
#pragma GCC unroll 5
        for (size_t k = 0; k < 5; k++) {
            longs factor = b->at[(k + 5 - i) % 5];
            addend.at[k] += (longs)MULTIPLY((vector)a->at[i],
                                            (vector)(k < i ? factor + (factor << 2) : factor));
            /* Otherwise GCC puts off the additions, and spills every product. */
            __asm__("" : "+v"(addend.at[k]));
        }
    }
    /* Two chains side by side. */
    carry(&addend, 3), carry(&addend, 0), carry(&addend, 4), carry(&addend, 1);
    carry(&addend, 2), carry(&addend, 0), carry(&addend, 3);
    return addend;
}

static KERNEL __attribute__((noinline)) void multiply(limbs *a, const limbs *b) {
    *a = multiply_add(a, b, (limbs){{{0}}});
}

/* Lane 2k gets block k, and lane 2k + 1 gets block BLOCKS + k. */
INLINE limbs load_blocks(const uint8_t *data) {
    vector first = LOAD(data), second = LOAD(data + sizeof(vector));
    return split((longs)UNPACK_LOW(first, second), (longs)UNPACK_HIGH(first, second),
                 (longs){0} + 1);
}

INLINE uint64_t join(const uint32_t *pair) {
    return (uint64_t)pair[1] << 32 | pair[0];
}

/* Each lane runs Horner's rule in r^LANES. At the end, it is multiplied by the power of r that its
 * place calls for. */
KERNEL void NAME(poly1305)(tare_poly1305 *poly, const uint8_t *data, size_t blocks) {
    const longs zero = {0};
    struct {
        limbs step, last, factor;
    } powers;
    longs after = zero;
    for (size_t lane = 0; lane < LANES; lane++) {
        after[lane] = LANES - 1 - (lane / 2 + lane % 2 * BLOCKS);
    }
    powers.step = powers.last = split(zero + join(poly->point), zero + join(poly->point + 2), zero);
    for (size_t bit = 1; bit < LANES; bit *= 2) {
        longs wanted = (longs)((after & bit) != 0);
        for (size_t i = 0; i < 5; i++) {
            powers.factor.at[i] = powers.step.at[i] & wanted;
        }
        powers.factor.at[0] |= ~wanted & 1;
        multiply(&powers.last, &powers.factor);
        multiply(&powers.step, &powers.step);
    }
    limbs sum =
        split((longs){join(poly->sum)}, (longs){join(poly->sum + 2)}, (longs){poly->sum[4]});
    limbs first = load_blocks(data);
    limbs step = powers.step;
#pragma GCC unroll 5
    for (size_t i = 0; i < 5; i++) {
        sum.at[i] += first.at[i];
    }
    for (size_t done = LANES; done < blocks; done += LANES) {
        sum = multiply_add(&sum, &step, load_blocks(data + 16 * done));
    }
    powers.factor = sum;
    multiply(&powers.factor, &powers.last);
    uint64_t totals[5] = {0};
    for (size_t i = 0; i < 5; i++) {
        for (size_t lane = 0; lane < LANES; lane++) {
            totals[i] += powers.factor.at[i][lane];
        }
    }
    uint64_t word = totals[0] + (totals[4] >> 26) * 5;
    totals[4] &= LIMB_MASK;
    for (size_t i = 0; i < 4; i++) {
        word += totals[i + 1] << (26 - 6 * i);
        poly->sum[i] = (uint32_t)word;
        word >>= 32;
    }
    poly->sum[4] = (uint32_t)word;
    tare_wipe(&powers, sizeof powers);
}
