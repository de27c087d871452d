/* What every unit test includes. */
#ifndef TESTING_H
#define TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <tare/bytes.h>

#define TEST(name) static void name(void **cmocka_state __attribute__((unused)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define assert_status(actual, expected) \
    assert_string_equal(tare_status_text(actual), tare_status_text(expected))
#define assert_ok(actual) assert_status(actual, TARE_OK)
#define assert_slice(actual, expected) test_same_slice(actual, expected, __FILE__, __LINE__)
#define assert_text(actual, expected) assert_slice(actual, tare_text(expected))

void test_same_slice(tare_slice actual, tare_slice expected, const char *file, int line);

/* A seeded generator: the same `*seed` gives the same run. */
uint64_t test_random(uint64_t *seed);
void test_fill(uint64_t *seed, void *output, size_t size);

/* The bytes of a hex string, in memory that lasts until the program ends. */
tare_slice test_hex(const char *hex);

/* A whole file, terminated, in memory that lasts until the program ends. */
tare_slice test_file(const char *path);

/* Skips the test when the conformance data is not beside the checkout, at TEST_VECTORS. */
void test_need_vectors(void);

/* `quick` normally and `full` under `make soak`. */
size_t test_rounds(size_t quick, size_t full);

#endif
