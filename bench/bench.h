/* The benchmark suite. The same cases run in `tare bench` and on a board, so they use the public
 * API and <string.h> alone. Each file bench/cases/bench_NAME.c ends with BENCH_GROUP(NAME, ...). */
#ifndef BENCH_H
#define BENCH_H

#include <string.h>
#include <tare/bytes.h>
#include <tare/job.h>

/* The bytes at bench_state.context. */
#define BENCH_CONTEXT_SIZE 65536
/* `output` has room for twice `size` and this much more. */
#define BENCH_OUTPUT_MARGIN 1024

typedef struct bench_state {
    size_t size;          /* The bytes that one operation works on. */
    const uint8_t *input; /* `size` bytes, where byte i is i modulo 256. */
    uint8_t *output;
    void *context; /* The case's own: aligned to 64 and zeroed before `prepare`. */
} bench_state;

typedef struct bench_case {
    const char *name;
    /* Sets up, and checks the operation's output against a known value. False fails the run. */
    bool (*prepare)(bench_state *state);
    /* One operation. */
    void (*run)(bench_state *state);
    size_t size;    /* Zero where a rate in bytes means nothing. */
    bool resizable; /* Whether the user's choice of size replaces `size`. */
    /* Whether this machine can run the case. NULL means that all can. */
    bool (*available)(void);
    /* Optional. Starts the same operation as a job, whose longest step a board then reports. */
    tare_job *(*start)(bench_state *state);
} bench_case;

typedef struct bench_group {
    const bench_case *cases;
    size_t count;
} bench_group;

#define BENCH_GROUP(name, cases)           \
    extern const bench_group bench_##name; \
    const bench_group bench_##name = {cases, sizeof(cases) / sizeof((cases)[0])}

/* Ends with NULL. The build makes it from the file names. */
extern const bench_group *const bench_groups[];

/* Whether the case can run here and has `filter` in its name. A final $ asks for the whole name. */
static inline bool bench_selected(const bench_case *entry, const char *filter) {
    size_t size = strlen(filter);
    if (entry->available && !entry->available()) {
        return false;
    }
    if (size && filter[size - 1] == '$') {
        return tare_slice_equal(tare_text(entry->name), tare_slice_of(filter, size - 1));
    }
    return strstr(entry->name, filter) != NULL;
}

#endif
