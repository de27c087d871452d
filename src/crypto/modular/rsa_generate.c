/* RSA key generation from random probable primes, after FIPS 186-5 appendix A.1.3. Every candidate
 * is drawn afresh, so those thrown away say nothing about the one kept. */
#include "../declassify.h"
#include "../entropy.h"
#include "../multiply.h"
#include "rsa_work.h"
#include <string.h>

#define EXPONENT 65537U
#define SIEVE_LIMIT 4096
#define DIVISORS_PER_STEP 32
/* FIPS 186-5 table B.1 asks for at most five at these sizes. */
#define WITNESSES 5

/* Places in the workspace, counted in numbers the size of a prime. The table's room later holds
 * the rest of the key. */
enum { P, Q, SQUARE, BASE, POWER, SCRATCH, TABLE, SUM = TABLE + TARE_ENGINE_TABLE_ENTRIES };
enum { MODULUS = TABLE, TOTIENT = TABLE + 2, DP = TABLE + 4, DQ };

typedef struct work {
    tare_engine engine;
    tare_random *random;
    tare_span *der;
    uint32_t candidates_left;
    uint16_t words, divisor;
    uint8_t prime, witnesses;
    uint32_t numbers[];
} work;

static uint32_t *number(work *w, size_t place) {
    return w->numbers + place * w->words;
}

/* 2^16 is -1 modulo the exponent. Takes a value below 2^32 to one in [0, 65536]. */
static uint32_t fold(uint32_t value) {
    uint32_t difference = (value & 0xffff) - (value >> 16);
    return difference + (tare_barrier32(0 - (difference >> 31)) & EXPONENT);
}

static uint32_t modulo_exponent(const uint32_t *value, size_t words) {
    uint32_t sum = 0;
    for (size_t i = 0; i < words; i++) {
        sum += fold(value[i]);
    }
    return fold(sum);
}

static uint32_t multiply_modulo_exponent(uint32_t a, uint32_t b) {
    uint64_t product = tare_multiply(a, b);
    return fold(fold((uint32_t)product) + (uint32_t)(product >> 32));
}

/* Replaces m with 1 / e modulo m, which is (k m + 1) / e for k = -1 / m modulo e. The division is
 * exact, so it can go from the low end by multiplying. */
static void invert_exponent(uint32_t *value, size_t words) {
    uint32_t residue = modulo_exponent(value, words), inverse = residue;
    for (unsigned i = 0; i < 15; i++) {
        inverse = multiply_modulo_exponent(multiply_modulo_exponent(inverse, inverse), residue);
    }
    uint32_t carry = 1, owed = 0;
    for (size_t i = 0; i < words; i++) {
        uint64_t sum = tare_multiply_add(value[i], EXPONENT - inverse, carry, 0);
        carry = (uint32_t)(sum >> 32);
        value[i] = (owed - (uint32_t)sum) * tare_big_inverse(EXPONENT);
        owed = (uint32_t)(tare_multiply_add(value[i], EXPONENT, owed, 0) >> 32);
    }
}

/* A DER INTEGER cannot hide its length, but only the leading zero bits show. */
static void write_integer(tare_writer *writer, const uint32_t *value, size_t words) {
    size_t bits = 32 * words;
    while (bits && !tare_reveal(value[(bits - 1) / 32] >> (bits - 1) % 32 & 1)) {
        bits--;
    }
    size_t mark = tare_der_open(writer, TARE_DER_INTEGER);
    uint8_t *bytes = tare_write_space(writer, bits / 8 + 1);
    if (bytes) {
        bytes[0] = 0;
        tare_big_write(bytes + (bits % 8 == 0), (bits + 7) / 8, value);
    }
    tare_der_close(writer, mark);
}

static tare_status write_key(tare_engine *engine) {
    static const uint8_t halves[] = {P, Q, DP, DQ, POWER};
    static const uint32_t small[] = {0, EXPONENT};
    work *w = (work *)engine;
    tare_writer writer = tare_writer_of(w->der->data, w->der->size);
    size_t mark = tare_der_open(&writer, TARE_DER_SEQUENCE);
    write_integer(&writer, &small[0], 1);
    write_integer(&writer, number(w, MODULUS), 2U * w->words);
    write_integer(&writer, &small[1], 1);
    write_integer(&writer, number(w, TOTIENT), 2U * w->words);
    for (size_t i = 0; i < sizeof halves; i++) {
        write_integer(&writer, number(w, halves[i]), w->words);
    }
    tare_der_close(&writer, mark);
    w->der->size = writer.size;
    return writer.status;
}

static tare_status make_exponents(tare_engine *engine) {
    work *w = (work *)engine;
    memcpy(number(w, DP), number(w, P), 8U * w->words);
    number(w, DP)[0] ^= 1;
    number(w, DQ)[0] ^= 1;
    tare_big_multiply_add(number(w, TOTIENT), number(w, DP), number(w, DQ), w->words);
    invert_exponent(number(w, TOTIENT), 2U * w->words);
    invert_exponent(number(w, DP), w->words);
    invert_exponent(number(w, DQ), w->words);
    return tare_engine_then(engine, write_key);
}

static tare_status make_modulus(tare_engine *engine) {
    work *w = (work *)engine;
    tare_big_set(number(w, MODULUS), 4U * w->words, 0);
    tare_big_multiply_add(number(w, MODULUS), number(w, P), number(w, Q), w->words);
    return tare_engine_then(engine, make_exponents);
}

/* POWER = BASE^SCRATCH, all plain. */
static tare_status raise_base(work *w, tare_engine_stage *then) {
    uint32_t *base = number(w, BASE), *power = number(w, POWER);
    tare_engine_multiply(&w->engine, power, base, w->engine.square);
    tare_engine_secret_power(&w->engine, base, power, number(w, SCRATCH), w->words);
    tare_engine_leave(&w->engine, power, base);
    return tare_engine_then(&w->engine, then);
}

/* 1 / q is q^(p - 2) modulo p, the modulus now in use. */
static tare_status make_coefficient(tare_engine *engine) {
    work *w = (work *)engine;
    memcpy(number(w, BASE), number(w, Q), 4U * w->words);
    memcpy(number(w, SCRATCH), number(w, P), 4U * w->words);
    number(w, SCRATCH)[0] ^= 2;
    return raise_base(w, make_modulus);
}

static tare_engine_stage draw_candidate, try_witness;

/* For a candidate that is 3 modulo 4, Miller and Rabin's test is just whether the power is 1 or -1.
 */
static tare_status judge(tare_engine *engine) {
    work *w = (work *)engine;
    const uint32_t *candidate = number(w, w->prime), *power = number(w, POWER);
    uint32_t not_one = 0, not_minus_one = 0;
    for (size_t i = 0; i < w->words; i++) {
        not_one |= power[i] ^ (i == 0);
        not_minus_one |= power[i] ^ candidate[i] ^ (i == 0);
    }
    if (!tare_reveal(
            !(((not_one | (0 - not_one)) & (not_minus_one | (0 - not_minus_one))) >> 31))) {
        return tare_engine_then(engine, draw_candidate);
    }
    if (++w->witnesses < WITNESSES) {
        return tare_engine_then(engine, try_witness);
    }
    bool both = w->prime == P;
    w->prime = P;
    return tare_engine_then(engine, both ? make_coefficient : draw_candidate);
}

static tare_status try_witness(tare_engine *engine) {
    work *w = (work *)engine;
    const uint32_t *candidate = number(w, w->prime);
    if (tare_draw_secret(w->random, number(w, BASE), 4U * w->words)) {
        return TARE_ERROR_ENTROPY;
    }
    if (w->witnesses == 0) {
        tare_engine_use(engine, candidate, number(w, SQUARE), w->words);
        tare_engine_make_square(engine, number(w, SQUARE), 32U * w->words - 1);
    }
    for (size_t i = 0; i < w->words; i++) {
        number(w, SCRATCH)[i] = candidate[i] >> 1 | (i + 1 < w->words ? candidate[i + 1] << 31 : 0);
    }
    return raise_base(w, judge);
}

/* Montgomery reduction by half words, since division may take a time that depends on the value. */
static bool divisible(const uint32_t *value, size_t words, uint32_t divisor) {
    uint32_t inverse = tare_big_inverse(divisor), rest = 0;
    for (size_t i = 0; i < 2 * words; i++) {
        rest += value[i / 2] >> i % 2 * 16 & 0xffff;
        rest = (rest + (rest * inverse & 0xffff) * divisor) >> 16;
    }
    return tare_reveal(rest * (rest - divisor) == 0);
}

static tare_status sieve(tare_engine *engine) {
    work *w = (work *)engine;
    for (unsigned i = 0; i < DIVISORS_PER_STEP; i++) {
        if (divisible(number(w, w->prime), w->words, w->divisor)) {
            return tare_engine_then(engine, draw_candidate);
        }
        w->divisor = (uint16_t)(w->divisor + (w->divisor % 6 == 1 ? 4 : 2));
    }
    return tare_engine_then(engine, w->divisor < SIEVE_LIMIT ? sieve : try_witness);
}

static tare_status draw_candidate(tare_engine *engine) {
    work *w = (work *)engine;
    uint32_t *candidate = number(w, w->prime);
    size_t top = w->words - 1U;
    if (!w->candidates_left-- || tare_draw_secret(w->random, candidate, 4U * w->words)) {
        return TARE_ERROR_ENTROPY;
    }
    candidate[top] |= 0xc0000000U;
    candidate[0] |= 3;
    w->divisor = 3;
    w->witnesses = 0;
    /* The exponent must not divide p - 1, and the primes must not be close. */
    uint32_t gap = number(w, P)[top] - number(w, Q)[top] + 1;
    if (tare_reveal(modulo_exponent(candidate, w->words) == 1) || tare_reveal(gap < 3)) {
        return TARE_AGAIN;
    }
    return tare_engine_then(engine, sieve);
}

tare_status tare_rsa_start_generate(void *workspace, tare_random *random,
                                    const tare_modular_multiplier *multiplier, unsigned bits,
                                    tare_span *der) {
    if (bits != 2048 && bits != 3072 && bits != 4096) {
        return TARE_ERROR_KEY_SIZE;
    }
    if (der->size < TARE_RSA_MAX_PRIVATE_KEY_SIZE) {
        return TARE_ERROR_SPACE;
    }
    work *w = tare_engine_start(workspace, TARE_RSA_PRIVATE_WORKSPACE_SIZE(bits), multiplier,
                                draw_candidate);
    w->random = random;
    w->der = der;
    /* A sound source needs this many less than once in 2^100 keys. */
    w->candidates_left = 16 * bits;
    w->words = (uint16_t)(bits / 64);
    w->prime = Q;
    w->engine.sum = number(w, SUM);
    w->engine.table = number(w, TABLE);
    return TARE_OK;
}
