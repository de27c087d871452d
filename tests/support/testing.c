#include "testing.h"

#include <unistd.h>

void test_same_slice(tare_slice actual, tare_slice expected, const char *file, int line) {
    if (!tare_slice_equal(actual, expected)) {
        tare_slice got = tare_slice_first(actual, 600);
        tare_slice wanted = tare_slice_first(expected, 600);
        print_error("%s:%d: got %zu bytes \"%.*s\", expected %zu bytes \"%.*s\"\n", file, line,
                    actual.size, (int)got.size, got.size ? (const char *)got.data : "",
                    expected.size, (int)wanted.size, wanted.size ? (const char *)wanted.data : "");
        _fail(file, line);
    }
}

uint64_t test_random(uint64_t *seed) {
    uint64_t value = (*seed += 0x9e3779b97f4a7c15U);
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

void test_fill(uint64_t *seed, void *output, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((uint8_t *)output)[i] = (uint8_t)test_random(seed);
    }
}

/* Blocks stay on a list, so the leak checker sees them as reachable. */
static uint8_t *keep(size_t size) {
    static void **volatile kept;
    void **block = calloc(1, sizeof *block + size);
    if (!block) {
        abort();
    }
    *block = kept;
    kept = block;
    return (uint8_t *)(block + 1);
}

tare_slice test_hex(const char *hex) {
    size_t size = strlen(hex) / 2;
    assert_int_equal(strspn(hex, "0123456789abcdefABCDEF"), size * 2);
    uint8_t *bytes = keep(size);
    for (size_t i = 0; i < size; i++) {
        char pair[3] = {hex[2 * i], hex[2 * i + 1], 0};
        bytes[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return tare_slice_of(bytes, size);
}

tare_slice test_file(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) {
        fail_msg("cannot open %s", path);
        abort();
    }
    assert_int_equal(fseek(file, 0, SEEK_END), 0);
    size_t size = (size_t)ftell(file);
    rewind(file);
    uint8_t *bytes = keep(size + 1);
    assert_int_equal(fread(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return tare_slice_of(bytes, size);
}

void test_need_vectors(void) {
    if (access(TEST_VECTORS, R_OK) != 0) {
        skip();
    }
}

size_t test_rounds(size_t quick, size_t full) {
    return getenv("TARE_SOAK") ? full : quick;
}
