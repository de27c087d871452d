/* The constant-time check; tests/interop/test_constant_time.py runs it. Each secrets_NAME.c holds
 * the cases of one family and ends with SECRET_GROUP(NAME, ...).
 *
 * Under valgrind, secrets are undefined, so a branch on one or an address made from one is an
 * error. On a board, a case must take the same instructions for every secret, and publish the same
 * bytes as on the host. */
#ifndef HARNESS_H
#define HARNESS_H

#include <string.h>
#include <tare/random.h>

enum {
    /* The case also works when every secret byte is 0x00, and when every one is 0xff. */
    ANY_SECRET = 1,
    /* Its work depends on public values that it makes from secrets, so its counts differ. */
    COUNT_VARIES = 2,
    /* Millions of instructions: a board tries two secrets and not four. */
    SLOW = 4,
    /* Hundreds of millions: it runs on the host alone, and only under `make soak`. */
    SOAK_ONLY = 8
};

typedef struct secret_case {
    const char *name;
    /* False if a call gave an unexpected status. */
    bool (*run)(void);
    unsigned flags;
} secret_case;

typedef struct secret_group {
    const secret_case *cases;
    size_t count;
} secret_group;

#define SECRET_GROUP(name, cases)             \
    extern const secret_group secrets_##name; \
    const secret_group secrets_##name = {cases, sizeof(cases) / sizeof((cases)[0])}

/* The next secret bytes of this run. `secret_random` gives the same. */
void secret_fill(void *data, size_t size);
extern tare_random secret_random;

/* Makes bytes that are already there secret. */
void secret_mark(const void *data, size_t size);

/* Makes a result public, and adds it to the case's checksum. */
void secret_publish(const void *data, size_t size);

#endif
