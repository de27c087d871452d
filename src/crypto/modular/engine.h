/* Modular arithmetic as a sliced job. An algorithm is a chain of stages. A stage does a little
 * plain work, queues some operations and names its successor, which runs once they are done. Even
 * one multiplication can span steps.
 *
 * Unless a call says otherwise, numbers are below the modulus and in Montgomery form: times
 * R = 2^(32 * words). */
#ifndef TARE_CRYPTO_ENGINE_H
#define TARE_CRYPTO_ENGINE_H

#include "big_number.h"

/* A secret power takes three bits of the exponent at a time. */
#define TARE_ENGINE_TABLE_ENTRIES 8

typedef struct tare_engine tare_engine;

/* Returns TARE_AGAIN, or the job's result. */
typedef tare_status tare_engine_stage(tare_engine *engine);

typedef struct tare_engine_operation {
    /* Does part `progress`: work linear in the size, and perhaps setting up a product. Returns
     * whether that part was the last. */
    bool (*run)(tare_engine *engine, const struct tare_engine_operation *operation,
                size_t progress);
    uint32_t *result;
    const uint32_t *a, *b;
} tare_engine_operation;

struct tare_engine {
    tare_job job;
    tare_engine_stage *stage;
    const tare_modular_multiplier *multiplier;
    tare_modular_product product; /* Under way while `result` is set. */
    const uint32_t *square;       /* R^2, plain. */
    uint32_t *sum;                /* Scratch of words + 2 words. */
    uint32_t *table;              /* Scratch of TARE_ENGINE_TABLE_ENTRIES numbers. */
    uint16_t workspace_size, row, progress, top_bit, public_bits, secret_bits;
    uint8_t next, queued;
    tare_engine_operation queue[10];
};

/* Zeroes the workspace, which begins with the engine. The job's end zeroes it again. */
void *tare_engine_start(void *workspace, size_t size, const tare_modular_multiplier *multiplier,
                        tare_engine_stage *first);

/* Ends the job, unless `status` is TARE_OK, so that one whose start failed cannot be stepped. */
TARE_MUST_USE tare_status tare_engine_started(void *workspace, tare_status status);

/* For a stage to return. */
static inline tare_status tare_engine_then(tare_engine *engine, tare_engine_stage *stage) {
    engine->stage = stage;
    return TARE_AGAIN;
}

/* Takes effect at once, so it comes before a stage's operations. */
void tare_engine_use(tare_engine *engine, const uint32_t *modulus, const uint32_t *square,
                     size_t words);

/* Makes R^2. The modulus is above 2^top_bit, and the nearer the faster. */
void tare_engine_make_square(tare_engine *engine, uint32_t *square, size_t top_bit);

/* `a` may be any number, so multiplying by `square` reduces it and enters Montgomery form. */
void tare_engine_multiply(tare_engine *engine, uint32_t *result, const uint32_t *a,
                          const uint32_t *b);
void tare_engine_add(tare_engine *engine, uint32_t *result, const uint32_t *a, const uint32_t *b);
void tare_engine_subtract(tare_engine *engine, uint32_t *result, const uint32_t *a,
                          const uint32_t *b);

/* In the rest, the result is apart from the inputs, and a stage queues each at most once. */

void tare_engine_leave(tare_engine *engine, uint32_t *plain, const uint32_t *a);

/* Branches on the exponent, which has two words and is at least 2. */
void tare_engine_public_power(tare_engine *engine, uint32_t *result, const uint32_t *base,
                              const uint32_t exponent[2]);

/* Destroys `base`. */
void tare_engine_secret_power(tare_engine *engine, uint32_t *result, uint32_t *base,
                              const uint32_t *exponent, size_t exponent_words);

#endif
