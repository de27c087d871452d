/* Cases whose instruction counts are known by construction, to test the counters themselves. */
#include "bench.h"

#define NOPS(count) __asm__ volatile(".rept " #count "\n nop\n .endr")

static bool right(bench_state *state) {
    return state->size < 8 || state->input[7] == 7;
}

static bool wrong(bench_state *state) {
    return !right(state);
}

static void one(bench_state *state) {
    (void)state;
    NOPS(1);
}

static void thousand(bench_state *state) {
    (void)state;
    NOPS(1000);
}

static void deep(bench_state *state) {
    volatile uint8_t frame[2000];
    frame[0] = 1;
    state->output[0] = frame[0];
}

static void scale(bench_state *state) {
    *(volatile double *)state->context = *(volatile double *)state->context * 3;
}

typedef struct three_steps {
    tare_job job;
    unsigned done;
} three_steps;

static tare_status step(tare_job *job) {
    three_steps *work = (three_steps *)job;
    if (++work->done == 2) {
        thousand(NULL);
    }
    return work->done < 3 ? TARE_AGAIN : TARE_OK;
}

static tare_job *start(bench_state *state) {
    three_steps *work = state->context;
    *work = (three_steps){{step}, 0};
    return &work->job;
}

static const bench_case cases[] = {
    {.name = "known_one", .prepare = right, .run = one},
    {.name = "known_thousand", .prepare = right, .run = thousand, .size = 8, .resizable = true},
    {.name = "known_deep", .prepare = right, .run = deep},
    {.name = "known_job", .prepare = right, .run = thousand, .start = start},
    {.name = "known_float", .prepare = right, .run = scale},
    {.name = "wrong", .prepare = wrong, .run = one},
};
BENCH_GROUP(known, cases);
