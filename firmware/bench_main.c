/* Runs bench/cases on a board and reports over its console, one line a case:
 *
 *     NAME bytes N instructions N stack N [steps N longest_step N]
 *
 * A case that needs floating point on a board without it has its name alone. A real board says
 * "cycles". The build sets BENCH_FILTER (empty for all), BENCH_SIZE (zero for
 * each case's own) and BENCH_ITERATIONS. */
#include "board.h"

#include "bench.h"
#include <string.h>

#define LARGEST_SIZE (BENCH_SIZE > 16384 ? BENCH_SIZE : 16384)

static _Alignas(64) uint8_t context[BENCH_CONTEXT_SIZE];
static _Alignas(64) uint8_t input[LARGEST_SIZE];
static _Alignas(64) uint8_t output[2 * LARGEST_SIZE + BENCH_OUTPUT_MARGIN];
static uint32_t harness_stack;

typedef struct slicing {
    const bench_case *entry;
    bench_state *state;
    tare_job *job;
    tare_status status;
} slicing;

static void print_field(const char *name, uint32_t value) {
    board_print(" ");
    board_print(name);
    board_print(" ");
    board_print_number(value);
}

static void nothing(bench_state *state) {
    (void)state;
}

/* The same instructions must surround the operation and its empty stand-in. */
__attribute__((noipa)) static uint32_t count_calls(void (*run)(bench_state *), bench_state *state,
                                                   uint32_t iterations) {
    harness_stack = (uint32_t)(board_stack_top - board_stack_pointer()) * 4;
    board_count_start();
    for (uint32_t i = 0; i < iterations; i++) {
        run(state);
    }
    uint32_t count = board_count_stop();
    if (count == BOARD_COUNT_WRAPPED) {
        board_fail("the counter wrapped; use fewer iterations");
    }
    return count;
}

static uint32_t count_one(void (*run)(bench_state *), bench_state *state, uint32_t iterations) {
    uint32_t overhead = count_calls(nothing, state, iterations);
    if (!overhead) {
        board_fail("the counter does not run");
    }
    uint32_t total = count_calls(run, state, iterations);
    return total > overhead ? (total - overhead + iterations / 2) / iterations : 0;
}

static void advance(bench_state *carrier) {
    slicing *work = carrier->context;
    if (work->job) {
        work->status = tare_job_step(work->job);
    } else {
        work->job = work->entry->start(work->state);
        work->status = work->job ? TARE_AGAIN : TARE_ERROR_STATE;
    }
}

/* Starting the job holds up the loop too, so it counts as a step. */
static void report_steps(const bench_case *entry, bench_state *state) {
    slicing work = {entry, state, NULL, TARE_AGAIN};
    bench_state carrier = {.context = &work};
    uint32_t steps = 0, longest = 0;
    for (; work.status == TARE_AGAIN; steps++) {
        uint32_t count = count_one(advance, &carrier, 1);
        longest = count > longest ? count : longest;
    }
    if (work.status != TARE_OK) {
        board_fail("its job failed");
    }
    print_field("steps", steps);
    print_field("longest_step", longest);
}

static void run_case(const bench_case *entry) {
    size_t size = entry->resizable && BENCH_SIZE > 0 ? BENCH_SIZE : entry->size;
    bench_state state = {size, input, output, context};
    board_print(entry->name);
    board_print(" ");
    if (size > LARGEST_SIZE) {
        board_fail("its size is above this program's buffers");
    }
    memset(context, 0, sizeof context);
    board_lacked_helper = false;
    bool right = entry->prepare(&state);
    if (right) {
        entry->run(&state);
    }
    if (board_lacked_helper) {
        board_print("\n");
        return;
    }
    if (!right) {
        board_fail("it gave a wrong result, so it was not counted");
    }
    board_stack_paint();
    uint32_t count = count_one(entry->run, &state, BENCH_ITERATIONS);
    uint32_t stack = board_stack_used() - harness_stack;
    board_print("bytes ");
    board_print_number((uint32_t)size);
    print_field(BOARD_HARDWARE ? "cycles" : "instructions", count);
    print_field("stack", stack);
    if (entry->start) {
        report_steps(entry, &state);
    }
    board_print("\n");
}

int main(void) {
    for (size_t i = 0; i < sizeof input; i++) {
        input[i] = (uint8_t)i;
    }
    for (const bench_group *const *group = bench_groups; *group; group++) {
        for (size_t i = 0; i < (*group)->count; i++) {
            if (bench_selected(&(*group)->cases[i], BENCH_FILTER)) {
                run_case(&(*group)->cases[i]);
            }
        }
    }
    return 0;
}
