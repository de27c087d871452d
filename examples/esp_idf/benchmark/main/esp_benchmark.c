/* Prints the cycles of each case of bench/cases on an ESP32. The fewest of several runs leaves out
 * interrupts and a cold cache. */
#include "bench.h"
#include <esp_cpu.h>
#include <stdio.h>

enum { LARGEST_SIZE = 4096, RUNS = 3 };

static void measure(const bench_case *entry) {
    static _Alignas(64) uint8_t context[BENCH_CONTEXT_SIZE];
    static uint8_t input[LARGEST_SIZE], output[2 * LARGEST_SIZE + BENCH_OUTPUT_MARGIN];
    bench_state state = {entry->size, input, output, memset(context, 0, sizeof context)};
    uint32_t fewest = UINT32_MAX;
    for (size_t i = 0; i < sizeof input; i++) {
        input[i] = (uint8_t)i;
    }
    if (!entry->prepare(&state)) {
        printf("%s gave a wrong result\n", entry->name);
        return;
    }
    for (int i = 0; i < RUNS; i++) {
        uint32_t start = esp_cpu_get_cycle_count();
        entry->run(&state);
        uint32_t cycles = esp_cpu_get_cycle_count() - start;
        fewest = cycles < fewest ? cycles : fewest;
    }
    printf("%s bytes %lu cycles %lu\n", entry->name, (unsigned long)entry->size,
           (unsigned long)fewest);
}

void app_main(void) {
    for (const bench_group *const *group = bench_groups; *group; group++) {
        for (size_t i = 0; i < (*group)->count; i++) {
            const bench_case *entry = &(*group)->cases[i];
            if (bench_selected(entry, "") && entry->size <= LARGEST_SIZE) {
                measure(entry);
            }
        }
    }
}
