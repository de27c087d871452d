/* Every benchmark case checks its own output, and stays inside its buffers. */
#include "testing.h"

#include "bench.h"

static void run_case(const bench_case *entry, size_t size) {
    uint8_t *input = malloc(size + 1);
    uint8_t *output = malloc(2 * size + BENCH_OUTPUT_MARGIN);
    void *context = aligned_alloc(64, BENCH_CONTEXT_SIZE);
    memset(context, 0, BENCH_CONTEXT_SIZE);
    for (size_t i = 0; i < size; i++) {
        input[i] = (uint8_t)i;
    }
    bench_state state = {size, input, output, context};
    bool right = entry->prepare(&state);
    for (int i = 0; right && i < 2; i++) {
        entry->run(&state);
    }
    free(context);
    free(output);
    free(input);
    if (!right) {
        fail_msg("%s gave a wrong result at size %zu", entry->name, size);
    }
}

TEST(every_case_gives_its_known_result) {
    for (const bench_group *const *group = bench_groups; *group; group++) {
        for (size_t i = 0; i < (*group)->count; i++) {
            const bench_case *entry = &(*group)->cases[i];
            if (entry->available && !entry->available()) {
                continue;
            }
            run_case(entry, entry->size);
            if (entry->resizable) {
                run_case(entry, 1);
                run_case(entry, 4099);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_case_gives_its_known_result)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
