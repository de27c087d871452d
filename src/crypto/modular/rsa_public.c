/* The RSA public key and operation, and the hashing that the paddings share. */
#include "../xor.h"
#include "rsa_work.h"

#define MAX_WORDS (TARE_RSA_MAX_SIZE / 4)
#define HASH_SLICE 256

_Static_assert(sizeof(tare_rsa_work) + 4 * (5 * MAX_WORDS + 2) <= TARE_RSA_PUBLIC_WORKSPACE_SIZE,
               "the workspace is too small");

tare_status tare_rsa_parse_public(tare_rsa_public *key, tare_slice der) {
    tare_reader outer = tare_reader_of(der);
    tare_reader reader = tare_der_enter(&outer, TARE_DER_SEQUENCE);
    tare_slice modulus = tare_der_read_unsigned(&reader);
    tare_slice exponent = tare_der_read_unsigned(&reader);
    tare_der_leave(&outer, &reader);
    if (tare_reader_finish(&outer) || !modulus.data[0] || exponent.size > 8) {
        return TARE_ERROR_PUBLIC_KEY;
    }
    key->modulus = modulus;
    key->bits = 8 * modulus.size;
    for (unsigned top = modulus.data[0]; top < 0x80; top <<= 1) {
        key->bits--;
    }
    if (key->bits < 2048 || key->bits > 4096) {
        return TARE_ERROR_KEY_SIZE;
    }
    tare_big_read(key->exponent, 2, exponent);
    bool odd = modulus.data[modulus.size - 1] & key->exponent[0] & 1;
    return odd && (key->exponent[0] > 1 || key->exponent[1]) ? TARE_OK : TARE_ERROR_PUBLIC_KEY;
}

bool tare_rsa_in_range(const tare_rsa_work *work, tare_slice bytes) {
    tare_slice modulus = work->public_key.modulus;
    return bytes.size == modulus.size && memcmp(bytes.data, modulus.data, bytes.size) < 0;
}

/* The numbers: the modulus, R^2, the input, its power (where `encoded` also lives), and the sum. */
static uint32_t *number(tare_rsa_work *work, size_t index) {
    return work->numbers + index * MAX_WORDS;
}

tare_status tare_rsa_begin_public(void *workspace, const tare_modular_multiplier *multiplier,
                                  tare_slice public_key) {
    tare_rsa_work *work =
        tare_engine_start(workspace, TARE_RSA_PUBLIC_WORKSPACE_SIZE, multiplier, NULL);
    work->encoded = (uint8_t *)number(work, 3);
    work->engine.sum = number(work, 4);
    return tare_rsa_parse_public(&work->public_key, public_key);
}

static tare_status store_power(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    tare_big_write(work->encoded, work->public_key.modulus.size, number(work, 2));
    return tare_engine_then(engine, work->then);
}

tare_status tare_rsa_apply_public(tare_rsa_work *work, tare_engine_stage *then) {
    tare_engine *engine = &work->engine;
    const tare_rsa_public *key = &work->public_key;
    size_t words = (key->bits + 63) / 64 * 2;
    uint32_t *square = number(work, 1), *input = number(work, 2), *power = number(work, 3);
    tare_big_read(number(work, 0), words, key->modulus);
    tare_big_read(input, words, tare_slice_of(work->encoded, key->modulus.size));
    tare_engine_use(engine, number(work, 0), square, words);
    tare_engine_make_square(engine, square, key->bits - 1);
    tare_engine_multiply(engine, input, input, square);
    tare_engine_public_power(engine, power, input, key->exponent);
    tare_engine_leave(engine, input, power);
    work->then = then;
    return tare_engine_then(engine, store_power);
}

static tare_status hash_slice(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    tare_hash_add(&work->hash, tare_slice_first(work->message, HASH_SLICE));
    work->message = tare_slice_after(work->message, HASH_SLICE);
    if (work->message.size) {
        return TARE_AGAIN;
    }
    tare_status status = tare_hash_finish(&work->hash, work->digest);
    return status ? status : tare_engine_then(engine, work->then);
}

tare_status tare_rsa_hash(tare_rsa_work *work, tare_engine_stage *then) {
    tare_hash_start(&work->hash, work->algorithm);
    work->then = then;
    return tare_engine_then(&work->engine, hash_slice);
}

static tare_status mask_block(tare_engine *engine) {
    tare_rsa_work *work = (tare_rsa_work *)engine;
    uint8_t block[TARE_HASH_MAX_SIZE] = {0, 0, 0, work->counter++};
    size_t size = tare_min(work->masked.size, work->algorithm->size);
    tare_hash_start(&work->hash, work->algorithm);
    tare_hash_add(&work->hash, work->message);
    tare_hash_add(&work->hash, tare_slice_of(block, 4));
    tare_status status = tare_hash_finish(&work->hash, block);
    tare_xor(work->masked.data, work->masked.data, block, size);
    tare_wipe(block, sizeof block);
    work->masked = tare_span_of(work->masked.data + size, work->masked.size - size);
    return status ? status : tare_engine_then(engine, work->masked.size ? mask_block : work->then);
}

tare_status tare_rsa_mask(tare_rsa_work *work, tare_slice seed, tare_span target,
                          tare_engine_stage *then) {
    work->message = seed;
    work->masked = target;
    work->counter = 0;
    work->then = then;
    return tare_engine_then(&work->engine, mask_block);
}
