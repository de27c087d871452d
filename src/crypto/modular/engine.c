#include "../hot.h"

#include "../../core/compiler.h"
#include "../arch/x86_features.h"
#include "engine.h"
#include <string.h>

/* A step's work, in pairs of word products; a Cortex-M4 spends about 6 instructions on a pair. */
#define BUDGET (TARE_MONTGOMERY_64 ? 160000 : 12000)
/* What a part of an operation may cost for each word, in the same unit. */
#define LINEAR_COST 8

/* Goes on with the product. TARE_AGAIN ends the step. */
static tare_status multiply(tare_engine *engine, size_t *budget) {
    const tare_modular_product *product = &engine->product;
    size_t words = product->words;
    if (engine->multiplier) {
        *budget -= tare_min(*budget, words * words / 4);
        return engine->multiplier->multiply(engine->multiplier->user, product);
    }
    size_t first = engine->row, last = first;
    for (; last < words && *budget >= 2 * words; last += 2) {
        *budget -= 2 * words;
    }
    if (first == 0) {
        tare_big_set(engine->sum, words + 2, 0);
    }
#if TARE_X86 && TARE_MONTGOMERY_64
    (words % 16 == 0 && tare_x86_has_adx() ? tare_montgomery_adx
                                           : tare_montgomery_64)(engine->sum, product, first, last);
#elif TARE_MONTGOMERY_64
    tare_montgomery_64(engine->sum, product, first, last);
#else
    tare_montgomery_32(engine->sum, product, first, last);
#endif
    engine->row = (uint16_t)(last < words ? last : 0);
    if (last < words) {
        return TARE_AGAIN;
    }
    tare_big_reduce_once(product->result, engine->sum, engine->sum[words], product->modulus, words);
    return TARE_OK;
}

static tare_status work_through_queue(tare_engine *engine) {
    size_t linear = LINEAR_COST * (size_t)engine->product.words;
    for (size_t budget = BUDGET; budget >= linear;) {
        if (engine->product.result) {
            tare_status status = multiply(engine, &budget);
            if (status) {
                return status;
            }
            engine->product.result = NULL;
        } else if (engine->next < engine->queued) {
            const tare_engine_operation *operation = &engine->queue[engine->next];
            if (operation->run(engine, operation, engine->progress++)) {
                engine->next++;
                engine->progress = 0;
            }
            budget -= linear;
        } else {
            break;
        }
    }
    return TARE_AGAIN;
}

static tare_status refuse(tare_job *job) {
    (void)job;
    return TARE_ERROR_STATE;
}

static void end(tare_engine *engine) {
    tare_wipe(engine, engine->workspace_size);
    engine->job.step = refuse;
}

tare_status tare_engine_started(void *workspace, tare_status status) {
    if (status) {
        end(workspace);
    }
    return status;
}

static tare_status step(tare_job *job) {
    tare_engine *engine = (tare_engine *)job;
    tare_status status = TARE_ERROR_STATE;
    if (engine->product.result || engine->next < engine->queued) {
        status = work_through_queue(engine);
    } else if (engine->stage) {
        engine->next = engine->queued = 0;
        status = engine->stage(engine);
    }
    if (status != TARE_AGAIN) {
        end(engine);
    }
    return status;
}

void *tare_engine_start(void *workspace, size_t size, const tare_modular_multiplier *multiplier,
                        tare_engine_stage *first) {
    tare_engine *engine = memset(workspace, 0, size);
    engine->job.step = step;
    engine->stage = first;
    engine->multiplier = multiplier;
    engine->workspace_size = (uint16_t)size;
    return workspace;
}

void tare_engine_use(tare_engine *engine, const uint32_t *modulus, const uint32_t *square,
                     size_t words) {
    engine->product.modulus = modulus;
    engine->product.inverse = tare_big_inverse(modulus[0]);
    engine->product.words = (uint16_t)words;
    engine->square = square;
}

static void enqueue(tare_engine *engine, tare_engine_operation operation) {
    engine->queue[engine->queued++] = operation;
}

static void set_product(tare_engine *engine, uint32_t *result, const uint32_t *a,
                        const uint32_t *b) {
    engine->product.result = result;
    engine->product.a = a;
    engine->product.b = b;
}

static bool run_multiply(tare_engine *engine, const tare_engine_operation *operation,
                         size_t progress) {
    set_product(engine, operation->result, operation->a, operation->b);
    return progress == 0;
}

void tare_engine_multiply(tare_engine *engine, uint32_t *result, const uint32_t *a,
                          const uint32_t *b) {
    enqueue(engine, (tare_engine_operation){run_multiply, result, a, b});
}

static bool run_add(tare_engine *engine, const tare_engine_operation *operation, size_t progress) {
    size_t words = engine->product.words;
    uint32_t carry = tare_big_add(operation->result, operation->a, operation->b, UINT32_MAX, words);
    tare_big_reduce_once(operation->result, operation->result, carry, engine->product.modulus,
                         words);
    return progress == 0;
}

void tare_engine_add(tare_engine *engine, uint32_t *result, const uint32_t *a, const uint32_t *b) {
    enqueue(engine, (tare_engine_operation){run_add, result, a, b});
}

static bool run_subtract(tare_engine *engine, const tare_engine_operation *operation,
                         size_t progress) {
    size_t words = engine->product.words;
    uint32_t *result = operation->result;
    uint32_t borrow = tare_big_subtract(result, operation->a, operation->b, UINT32_MAX, words);
    tare_big_add(result, result, engine->product.modulus, 0 - borrow, words);
    return progress == 0;
}

void tare_engine_subtract(tare_engine *engine, uint32_t *result, const uint32_t *a,
                          const uint32_t *b) {
    enqueue(engine, (tare_engine_operation){run_subtract, result, a, b});
}

static bool run_leave(tare_engine *engine, const tare_engine_operation *operation,
                      size_t progress) {
    tare_big_set(operation->result, engine->product.words, 1);
    return run_multiply(engine, operation, progress);
}

void tare_engine_leave(tare_engine *engine, uint32_t *plain, const uint32_t *a) {
    enqueue(engine, (tare_engine_operation){run_leave, plain, plain, a});
}

/* Doubling reaches 2^words in Montgomery form, and five squarings take that to 2^(32 * words). */
static bool run_make_square(tare_engine *engine, const tare_engine_operation *operation,
                            size_t progress) {
    size_t words = engine->product.words;
    size_t doublings = 33 * words - engine->top_bit;
    if (progress == 0) {
        tare_big_set(operation->result, words, 0);
        operation->result[engine->top_bit / 32] = (uint32_t)1 << engine->top_bit % 32;
    }
    (progress < doublings ? run_add : run_multiply)(engine, operation, 0);
    return progress == doublings + 4;
}

void tare_engine_make_square(tare_engine *engine, uint32_t *square, size_t top_bit) {
    engine->top_bit = (uint16_t)top_bit;
    enqueue(engine, (tare_engine_operation){run_make_square, square, square, square});
}

static uint32_t bit_of(const uint32_t *number, size_t index) {
    return number[index / 32] >> index % 32 & 1;
}

/* Each bit below the top one has two parts: squaring, and perhaps multiplying. */
static bool run_public_power(tare_engine *engine, const tare_engine_operation *operation,
                             size_t progress) {
    const uint32_t *so_far = progress ? operation->result : operation->a;
    size_t index = engine->public_bits - 2U - progress / 2;
    if (progress % 2 == 0) {
        set_product(engine, operation->result, so_far, so_far);
    } else if (bit_of(operation->b, index)) {
        set_product(engine, operation->result, so_far, operation->a);
    }
    return index == 0 && progress % 2;
}

void tare_engine_public_power(tare_engine *engine, uint32_t *result, const uint32_t *base,
                              const uint32_t exponent[2]) {
    engine->public_bits = 64;
    while (!bit_of(exponent, engine->public_bits - 1U)) {
        engine->public_bits--;
    }
    enqueue(engine, (tare_engine_operation){run_public_power, result, base, exponent});
}

/* Reads every entry of the table, and keeps the one that three bits of the exponent name. */
static void select_entry(const tare_engine *engine, uint32_t *chosen, const uint32_t *exponent,
                         size_t low) {
    size_t words = engine->product.words;
    uint32_t digit = 0;
    for (size_t i = 0; i < 3 && low + i < engine->secret_bits; i++) {
        digit |= bit_of(exponent, low + i) << i;
    }
    tare_big_set(chosen, words, 0);
    for (uint32_t entry = 0; entry < TARE_ENGINE_TABLE_ENTRIES; entry++) {
        const uint32_t *source = engine->table + entry * words;
        uint32_t mask = tare_barrier32(0 - (((entry ^ digit) - 1) >> 31));
        for (size_t i = 0; i < words; i += 2) {
            chosen[i] |= source[i] & mask;
            chosen[i + 1] |= source[i + 1] & mask;
        }
    }
}

/* Eight parts make the table. Then each window has four: three squarings and a product. */
static bool run_secret_power(tare_engine *engine, const tare_engine_operation *operation,
                             size_t progress) {
    size_t words = engine->product.words;
    uint32_t *result = operation->result, *base = (uint32_t *)operation->a;
    if (progress == 0) {
        tare_big_set(result, words, 1);
        set_product(engine, engine->table, result, engine->square);
    } else if (progress < TARE_ENGINE_TABLE_ENTRIES) {
        uint32_t *entry = engine->table + progress * words;
        set_product(engine, entry, entry - words, base);
        memcpy(result, engine->table, 4 * words);
    } else if (progress % 4 < 3) {
        set_product(engine, result, result, result);
    } else {
        size_t window = (engine->secret_bits - 1U) / 3 - (progress - TARE_ENGINE_TABLE_ENTRIES) / 4;
        select_entry(engine, base, operation->b, 3 * window);
        set_product(engine, result, result, base);
        return window == 0;
    }
    return false;
}

void tare_engine_secret_power(tare_engine *engine, uint32_t *result, uint32_t *base,
                              const uint32_t *exponent, size_t exponent_words) {
    engine->secret_bits = (uint16_t)(32 * exponent_words);
    enqueue(engine, (tare_engine_operation){run_secret_power, result, base, exponent});
}
