/* Calls every assembly routine of the fields with several secrets, while the emulator logs each
 * instruction. tests/interop/test_curves_on_target.py compares the addresses of the rounds. */
#include "board.h"

#include "../support/carry_operands.h"

static uint32_t table[16 * 8], a[8], b[8], r[8];

/* What the comparison must catch, though it takes the same instructions for any index. */
__attribute__((noipa)) static void planted_lookup(uint32_t index) {
    r[0] = table[index];
}

__attribute__((noipa)) static void run_round(uint32_t *seed, uint32_t index) {
    const tare_field *fields[] = {tare_field25519_assembly(), tare_field_p256_fastest()};
    carry_operand(seed, a, &tare_p256_prime, true);
    carry_operand(seed, b, &tare_p256_prime, true);
    for (size_t i = 0; i < 2; i++) {
        fields[i]->multiply(r, a, b);
        fields[i]->square(r, a);
        fields[i]->add(r, a, b);
        fields[i]->subtract(r, a, b);
    }
    fields[0]->add_scaled(r, a, b, 121665);
    fields[0]->select(r, table, 16, index);
    fields[0]->select(r, table, 2, index % 2);
    planted_lookup(index);
}

int main(void) {
    uint32_t seed = 1;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        run_round(&seed, 5 * round % 16);
    }
    return 0;
}
