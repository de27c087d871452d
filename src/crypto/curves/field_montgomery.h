/* The portable kernel of any prime, for a file to include after defining PRIME. It is as small as
 * a kernel can be, because the curve's order needs the same routines. */
#include "field.h"

static void multiply(uint32_t *r, const uint32_t *a, const uint32_t *b) {
    tare_residue_multiply(r, a, b, &PRIME);
}

static void square(uint32_t *r, const uint32_t *a) {
    tare_residue_multiply(r, a, a, &PRIME);
}

static void add(uint32_t *r, const uint32_t *a, const uint32_t *b) {
    tare_residue_add(r, a, b, &PRIME);
}

static void subtract(uint32_t *r, const uint32_t *a, const uint32_t *b) {
    tare_residue_subtract(r, a, b, &PRIME);
}

static void select_element(uint32_t *r, const uint32_t *table, uint32_t count, uint32_t index) {
    tare_words_select(r, table, count, index, PRIME.words);
}

#define FIELD_MONTGOMERY(slice) \
    { multiply, square, add, subtract, select_element, NULL, slice }
