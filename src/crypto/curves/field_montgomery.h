/* The portable kernel of any prime, for a file to include after defining PRIME and PRIME_WORDS. */
#include "field.h"

#define ROUTINE TARE_INLINE
#define WORDS(modulus) ((size_t)PRIME_WORDS)
#define EACH_LIMB UNROLLED
#include "residue_template.h"

TARE_NOINLINE static void multiply(uint32_t *r, const uint32_t *a, const uint32_t *b) {
    modular_product(r, a, b, &PRIME);
}

static void square(uint32_t *r, const uint32_t *a) {
    multiply(r, a, a);
}

static void add(uint32_t *r, const uint32_t *a, const uint32_t *b) {
    modular_sum(r, a, b, &PRIME);
}

static void subtract(uint32_t *r, const uint32_t *a, const uint32_t *b) {
    modular_difference(r, a, b, &PRIME);
}

static void select_element(uint32_t *r, const uint32_t *table, uint32_t count, uint32_t index) {
    select_entry(r, table, count, index, PRIME_WORDS);
}

#define FIELD_MONTGOMERY(slice) \
    { multiply, square, add, subtract, select_element, NULL, slice }
