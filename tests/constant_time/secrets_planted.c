/* Leaks on purpose, to show that the checks catch them. */
#include "harness.h"

/* A comparison that stops at the first difference. */
static bool branch(void) {
    volatile uint8_t tag[16];
    uint8_t same = 0;
    secret_fill((void *)tag, sizeof tag);
    while (same < sizeof tag && tag[same] == 0) {
        same++;
    }
    secret_publish(&same, 1);
    return true;
}

/* An S-box as a table. Valgrind sees it; a count of instructions cannot. */
static bool index_of_table(void) {
    static const volatile uint8_t table[256] = {0x63, 0x7c, 0x77};
    uint8_t byte;
    secret_fill(&byte, 1);
    byte = table[byte];
    secret_publish(&byte, 1);
    return true;
}

static const secret_case cases[] = {
    {"planted_branch", branch, ANY_SECRET},
    {"planted_index", index_of_table, ANY_SECRET},
};

SECRET_GROUP(planted, cases);
