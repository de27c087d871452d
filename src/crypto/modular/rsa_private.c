/* The RSA private key and operation. */
#include "../declassify.h"
#include "../entropy.h"
#include "rsa_work.h"
#include <string.h>

/* Places in the workspace, counted in numbers the size of a prime. */
enum { INPUT = 0, OUTPUT = 2, A = 4, B, C, HALF, TABLE, SUM = TABLE + TARE_ENGINE_TABLE_ENTRIES };

_Static_assert(sizeof(tare_rsa_work) + 4 * ((SUM + 1) * 32 + 2) <=
                   TARE_RSA_PRIVATE_WORKSPACE_SIZE(2048),
               "the workspace is too small");

static uint32_t *number(tare_rsa_work *work, size_t place) {
    return work->numbers + place * work->key->words;
}

static tare_status nothing_more(tare_engine *engine) {
    (void)engine;
    return TARE_OK;
}

static tare_status make_square(struct tare_rsa_prime *prime, size_t words, size_t bytes) {
    struct {
        tare_engine engine;
        uint32_t sum[64 + 2];
    } work;
    tare_engine_start(&work, sizeof work, NULL, nothing_more);
    work.engine.sum = work.sum;
    tare_engine_use(&work.engine, prime->value, prime->square, words);
    tare_engine_make_square(&work.engine, prime->square, 8 * (bytes - 1));
    return tare_job_finish(&work.engine.job);
}

/* The product goes where the second prime's square and exponent will be, which have room. */
static bool primes_make_modulus(tare_rsa_key *key, tare_slice modulus) {
    uint32_t *product =
        (uint32_t *)(void *)((char *)&key->primes[1] + offsetof(struct tare_rsa_prime, square));
    uint32_t difference = 0;
    tare_big_multiply_add(product, key->primes[0].value, key->primes[1].value, key->words);
    for (size_t i = 0; i < 8U * key->words; i++) {
        uint32_t expected = i < modulus.size ? modulus.data[modulus.size - 1 - i] : 0;
        difference |= (product[i / 4] >> i % 4 * 8 & 0xff) ^ expected;
    }
    tare_wipe(product, 2 * sizeof key->primes[1].square);
    return difference == 0;
}

/* RFC 8017 appendix A.1.2. */
static tare_status parse_private(tare_rsa_key *key, tare_slice der) {
    enum { P, Q, DP, DQ, COEFFICIENT, PARTS };
    tare_reader outer = tare_reader_of(der);
    tare_reader reader = tare_der_enter(&outer, TARE_DER_SEQUENCE);
    bool two_primes = tare_slice_equal(tare_der_read_unsigned(&reader), TARE_TEXT("\0"));
    tare_slice public_fields = reader.rest;
    tare_der_read_unsigned(&reader);
    tare_der_read_unsigned(&reader);
    public_fields.size -= reader.rest.size;
    tare_der_read_unsigned(&reader);
    tare_slice parts[PARTS];
    for (size_t i = 0; i < PARTS; i++) {
        parts[i] = tare_der_read_unsigned(&reader);
    }
    tare_der_leave(&outer, &reader);
    if (tare_reader_finish(&outer) || !two_primes) {
        return TARE_ERROR_PRIVATE_KEY;
    }
    tare_writer writer = tare_writer_of(key->public_key, sizeof key->public_key);
    tare_der_write(&writer, TARE_DER_SEQUENCE, public_fields);
    if (writer.status) {
        return TARE_ERROR_KEY_SIZE;
    }
    tare_rsa_public public_key;
    tare_status status = tare_rsa_parse_public(&public_key, tare_written(&writer));
    if (status) {
        return status == TARE_ERROR_KEY_SIZE ? status : TARE_ERROR_PRIVATE_KEY;
    }
    size_t words = (public_key.bits + 127) / 128 * 2;
    key->words = (uint16_t)words;
    for (size_t i = 0; i < PARTS; i++) {
        if (parts[i].size > 4 * words || !parts[i].data[0]) {
            return TARE_ERROR_PRIVATE_KEY;
        }
    }
    tare_big_read(key->primes[0].value, words, parts[P]);
    tare_big_read(key->primes[1].value, words, parts[Q]);
    tare_big_read(key->coefficient, words, parts[COEFFICIENT]);
    status = primes_make_modulus(key, public_key.modulus) ? TARE_OK : TARE_ERROR_PRIVATE_KEY;
    for (size_t i = 0; !status && i < 2; i++) {
        /* The exponent is odd, and blinding wants one less. */
        tare_big_read(key->primes[i].exponent, words, parts[DP + i]);
        key->primes[i].exponent[0] ^= 1;
        status = make_square(&key->primes[i], words, parts[P + i].size);
    }
    key->key = (tare_signing_key){TARE_KEY_RSA, (uint16_t)public_key.modulus.size,
                                  (uint32_t)TARE_RSA_PRIVATE_WORKSPACE_SIZE(public_key.bits),
                                  tare_written(&writer), tare_rsa_start_sign};
    return status;
}

tare_status tare_rsa_key_init(tare_rsa_key *key, tare_slice der) {
    memset(key, 0, sizeof *key);
    tare_status status = parse_private(key, der);
    if (status) {
        tare_wipe(key, sizeof *key);
        key->key.start = tare_rsa_start_sign;
    }
    return status;
}

tare_status tare_rsa_begin_private(void *workspace, const tare_rsa_key *key, tare_random *random) {
    if (!key->words) {
        return TARE_ERROR_PRIVATE_KEY;
    }
    tare_rsa_work *work =
        tare_engine_start(workspace, key->key.workspace_size, key->multiplier, NULL);
    work->key = key;
    work->random = random;
    work->engine.sum = number(work, SUM);
    work->engine.table = number(work, TABLE);
    work->encoded = (uint8_t *)number(work, TABLE);
    return tare_rsa_parse_public(&work->public_key, key->key.public_key);
}

static void use_prime(tare_rsa_work *work) {
    const struct tare_rsa_prime *prime = &work->key->primes[work->prime];
    tare_engine_use(&work->engine, prime->value, prime->square, work->key->words);
}

/* Takes a plain number of twice the size into A, in Montgomery form. It destroys C. */
static void reduce(tare_rsa_work *work, size_t place) {
    tare_engine *engine = &work->engine;
    uint32_t *a = number(work, A), *c = number(work, C);
    tare_engine_multiply(engine, a, number(work, place), engine->square);
    tare_engine_multiply(engine, c, number(work, place + 1), engine->square);
    tare_engine_multiply(engine, c, c, engine->square);
    tare_engine_add(engine, a, a, c);
}

static tare_engine_stage exponentiate, undo;

/* One wrong half of a signature would give away a prime, so none leaves unchecked. */
static tare_status compare(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    if (!tare_reveal(tare_secret_equal(number(work, A), number(work, B), 4U * work->key->words))) {
        return TARE_ERROR_PRIVATE_KEY;
    }
    if (work->prime++ == 0) {
        return tare_engine_then(engine, undo);
    }
    tare_big_write(work->encoded, work->public_key.modulus.size, number(work, OUTPUT));
    return tare_engine_then(engine, work->then);
}

static tare_status undo(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    use_prime(work);
    reduce(work, OUTPUT);
    tare_engine_public_power(engine, number(work, B), number(work, A), work->public_key.exponent);
    reduce(work, INPUT);
    return tare_engine_then(engine, compare);
}

static tare_status join_halves(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    memcpy(number(work, OUTPUT), number(work, HALF), 4U * work->key->words);
    tare_big_multiply_add(number(work, OUTPUT), number(work, C), work->key->primes[1].value,
                          work->key->words);
    return tare_engine_then(engine, undo);
}

/* RFC 8017 section 5.1.2, step 2b: q comes first, and then p. */
static tare_status keep_half(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    uint32_t *a = number(work, A), *c = number(work, C);
    if (work->prime == 1) {
        work->prime = 0;
        tare_engine_leave(engine, number(work, HALF), c);
        return tare_engine_then(engine, exponentiate);
    }
    tare_engine_multiply(engine, a, number(work, HALF), engine->square);
    tare_engine_subtract(engine, c, c, a);
    tare_engine_multiply(engine, c, work->key->coefficient, c);
    return tare_engine_then(engine, join_halves);
}

/* Blinding without an inverse. For a random r and u = m r^(e - 1), the secret power is taken of
 * u r = m r^e, and (m r^e)^(d - 1) u = m^d. */
static tare_status exponentiate(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    uint32_t *a = number(work, A), *b = number(work, B), *c = number(work, C);
    size_t words = work->key->words;
    if (tare_draw_secret(work->random, b, 4 * words)) {
        return TARE_ERROR_ENTROPY;
    }
    use_prime(work);
    reduce(work, INPUT);
    tare_engine_multiply(engine, b, b, engine->square);
    tare_engine_public_power(engine, c, b, work->exponent_less_one);
    tare_engine_multiply(engine, a, a, c);
    tare_engine_multiply(engine, b, a, b);
    tare_engine_secret_power(engine, c, b, work->key->primes[work->prime].exponent, words);
    tare_engine_multiply(engine, c, c, a);
    return tare_engine_then(engine, keep_half);
}

tare_status tare_rsa_apply_private(tare_rsa_work *work, tare_engine_stage *then) {
    tare_big_read(number(work, INPUT), 2U * work->key->words,
                  tare_slice_of(work->encoded, work->public_key.modulus.size));
    work->exponent_less_one[0] = work->public_key.exponent[0] - 1;
    work->exponent_less_one[1] = work->public_key.exponent[1];
    work->prime = 1;
    work->then = then;
    return tare_engine_then(&work->engine, exponentiate);
}
