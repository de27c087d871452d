/* Runs a fuzz target without libFuzzer: on its seeds, and on seeded changes to them. */
#include "fuzzing.h"
#include "testing.h"
#include <errno.h>
#include <glob.h>

/* In a block of its own, so that the sanitizer sees a read past the end. */
static void run(tare_slice input, size_t size, size_t changes, uint64_t *seed) {
    uint8_t *bytes = memcpy(malloc(size + !size), input.data, size);
    for (; size && changes; changes--) {
        uint64_t choice = test_random(seed);
        bytes[(choice >> 16) % size] ^= (uint8_t)(choice & 8 ? 1U << choice % 8 : choice >> 8);
    }
    assert_in_range(LLVMFuzzerTestOneInput(bytes, size) + 1, 0, 1);
    free(bytes);
}

TEST(the_target_survives_its_seeds_and_changes_to_them) {
    glob_t found;
    uint64_t seed = 1;
    char pattern[1024];
    snprintf(pattern, sizeof pattern, "%s/fuzz/seeds/%s/*", TEST_SAMPLES,
             program_invocation_short_name + strlen("fuzz_"));
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        tare_slice input = test_file(found.gl_pathv[i]);
        run(input, input.size, 0, &seed);
        for (size_t round = 0; round <= 300 / found.gl_pathc; round++) {
            size_t size = round % 4 ? input.size : test_random(&seed) % (input.size + 1);
            run(input, size, 1 + round % 3, &seed);
        }
    }
    globfree(&found);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_target_survives_its_seeds_and_changes_to_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
