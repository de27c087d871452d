/* Prints "NAME RUN CHECKSUM MEASURE" for each run of each case. The measure is valgrind's errors on
 * the host and instructions on a board, or zero there if they may vary. */
#include "harness.h"

#include "crypto/declassify.h"

#ifdef BOARD_HARDWARE
#include "board.h"
#define ON_BOARD 1
#else
#include <stdio.h>
#include <stdlib.h>
#include <valgrind/memcheck.h>
#define ON_BOARD 0
#endif

/* The build names the groups, as GROUP(hash) GROUP(cipher) and so on. */
#ifndef GROUPS
#define GROUPS
#endif
#define GROUP(name) extern const secret_group secrets_##name;
GROUPS
#undef GROUP
#define GROUP(name) &secrets_##name,
static const secret_group *const groups[] = {GROUPS NULL};

static uint32_t generator, checksum, kept_bits, set_bits;

void secret_mark(const void *data, size_t size) {
#if ON_BOARD
    (void)data, (void)size;
#else
    VALGRIND_MAKE_MEM_UNDEFINED(data, size);
#endif
}

void tare_declassify(const void *data, size_t size) {
#if ON_BOARD
    (void)data, (void)size;
#else
    VALGRIND_MAKE_MEM_DEFINED(data, size);
#endif
}

void secret_fill(void *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        generator ^= generator << 13;
        generator ^= generator >> 17;
        generator ^= generator << 5;
        ((uint8_t *)data)[i] = (uint8_t)((generator >> 8 & kept_bits) | set_bits);
    }
    secret_mark(data, size);
}

static tare_status fill(tare_random *random, uint8_t *output, size_t size) {
    (void)random;
    secret_fill(output, size);
    output[0] ^= 1; /* One word throughout would be refused as a dead source. */
    return TARE_OK;
}

tare_random secret_random = {fill};

void secret_publish(const void *data, size_t size) {
    tare_declassify(data, size);
    for (size_t i = 0; i < size; i++) {
        checksum = (checksum ^ ((const uint8_t *)data)[i]) * 16777619U;
    }
}

static void run_case(const secret_case *entry, uint32_t run) {
    bool extreme = entry->flags & ANY_SECRET && (run == 2 || run == 3);
    generator = 0x9e3779b9U * (run + 1);
    kept_bits = extreme ? 0 : 0xff;
    set_bits = extreme && run == 3 ? 0xff : 0;
    checksum = 1;
#if ON_BOARD
    board_count_start();
    bool right = entry->run();
    uint32_t count = board_count_stop();
    if (!right || count == BOARD_COUNT_WRAPPED) {
        board_fail(entry->name);
    }
    const uint32_t fields[] = {run, checksum, entry->flags & COUNT_VARIES ? 0 : count};
    board_print(entry->name);
    for (size_t i = 0; i < 3; i++) {
        board_print(" ");
        board_print_number(fields[i]);
    }
    board_print("\n");
#else
    unsigned before = VALGRIND_COUNT_ERRORS;
    if (!entry->run()) {
        fprintf(stderr, "%s gave an unexpected status\n", entry->name);
        exit(1);
    }
    printf("%s %u %u %u\n", entry->name, run, checksum, VALGRIND_COUNT_ERRORS - before);
#endif
}

static uint32_t runs_of(const secret_case *entry) {
#if !ON_BOARD
    if (entry->flags & SOAK_ONLY) {
        return getenv("TARE_SOAK") != NULL;
    }
    if (RUNNING_ON_VALGRIND) {
        return 1;
    }
#endif
    return entry->flags & SOAK_ONLY ? 0 : entry->flags & SLOW ? 2 : 4;
}

int main(void) {
    for (const secret_group *const *group = groups; *group; group++) {
        for (size_t i = 0; i < (*group)->count; i++) {
            const secret_case *entry = &(*group)->cases[i];
            for (uint32_t run = 0; run < runs_of(entry); run++) {
                run_case(entry, run);
            }
        }
    }
    return 0;
}
