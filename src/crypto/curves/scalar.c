#include "../hot.h"

#include "../../core/compiler.h"
#include "scalar.h"

/* An odd k is the sum over i of (2 b_i - 1) 2^i, where b is k / 2 with the top bit set. */
void tare_scalar_recode(tare_signed_bits *bits, const uint32_t *scalar, const tare_modulus *order) {
    uint32_t *b = bits->words;
    size_t words = order->words;
    b[words] = tare_words_add_if(b, scalar, order->value, ~scalar[0] & 1, words);
    for (size_t i = 0; i < words; i++) {
        b[i] = b[i] >> 1 | b[i + 1] << 31;
    }
    b[words] = 8;
}

tare_digit tare_scalar_digit(const tare_signed_bits *bits, unsigned first, unsigned teeth,
                             unsigned spacing) {
    uint32_t gathered = 0, bit = 0;
    for (unsigned i = 0; i < teeth; i++, first += spacing) {
        bit = bits->words[first / 32] >> first % 32 & 1;
        gathered |= bit << i;
    }
    return (tare_digit){(gathered ^ (bit - 1)) & ((1U << teeth) - 1) >> 1, bit ^ 1};
}

void tare_scalar_sparse_digits(int8_t *digits, const uint32_t *scalar, size_t words) {
    int window = (int)(scalar[0] & 31);
    for (size_t i = 0; i <= 32 * words; i++) {
        int digit = window & 1 ? (window & 15) - (window & 16) : 0;
        size_t next = i + 5;
        digits[i] = (int8_t)digit;
        window = (window - digit) >> 1;
        if (next < 32 * words) {
            window += (int)(scalar[next / 32] >> next % 32 & 1) << 4;
        }
    }
}
