/* Times the named cases of Tare and its peers in turns, so that all meet the same disturbances.
 * Prints "LIBRARY NAME NANOSECONDS" for the fastest turn of each. Bulk cases take 16 KiB. */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SIZE 16384
#define TURNS 400
#define TURN_NS 5e5

extern const bench_group bench_openssl, bench_libsodium;

typedef struct runner {
    _Alignas(64) uint8_t context[BENCH_CONTEXT_SIZE];
    const char *library;
    const bench_case *entry;
    bench_state state;
    double best;
} runner;

static _Alignas(64) uint8_t input[SIZE], output[2 * SIZE + BENCH_OUTPUT_MARGIN];
static runner runners[32];
static size_t count;

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void enlist(const char *library, const bench_group *group, const char *name) {
    for (const bench_case *entry = group->cases; entry < group->cases + group->count; entry++) {
        if (strcmp(entry->name, name) != 0) {
            continue;
        }
        if (count == sizeof runners / sizeof runners[0]) {
            fputs("too many cases\n", stderr);
            exit(2);
        }
        runner *next = &runners[count++];
        next->library = library;
        next->entry = entry;
        next->state = (bench_state){entry->size ? SIZE : 0, input, output, next->context};
        next->best = TURN_NS;
        if (!entry->prepare(&next->state)) {
            fprintf(stderr, "%s of %s gave a wrong result\n", name, library);
            exit(1);
        }
    }
}

static void take_turn(runner *one) {
    int iterations = 1 + (int)(TURN_NS / one->best);
    double start = now_ns();
    for (int i = 0; i < iterations; i++) {
        one->entry->run(&one->state);
    }
    double each = (now_ns() - start) / iterations;
    one->best = each < one->best || one->best == TURN_NS ? each : one->best;
}

int main(int argument_count, char **arguments) {
    for (size_t i = 0; i < SIZE; i++) {
        input[i] = (uint8_t)i;
    }
    for (int i = 1; i < argument_count; i++) {
        for (const bench_group *const *group = bench_groups; *group; group++) {
            enlist("Tare", *group, arguments[i]);
        }
        enlist("OpenSSL", &bench_openssl, arguments[i]);
        enlist("libsodium", &bench_libsodium, arguments[i]);
    }
    for (size_t turn = 0; turn < TURNS * count; turn++) {
        take_turn(&runners[turn % count]);
    }
    for (size_t i = 0; i < count; i++) {
        printf("%s %s %.1f\n", runners[i].library, runners[i].entry->name, runners[i].best);
    }
    return 0;
}
