/* ChaCha20 (RFC 8439 section 2.3) in 32-bit C. */
#include "hot.h"

#include "../core/endian.h"
#include "chacha20.h"
#include "rotate.h"
#include "xor.h"

TARE_INLINE void quarter_round(uint32_t *a, uint32_t *b, uint32_t *c, uint32_t *d) {
    *d = tare_rotate_left32(*d ^ (*a += *b), 16);
    *b = tare_rotate_left32(*b ^ (*c += *d), 12);
    *d = tare_rotate_left32(*d ^ (*a += *b), 8);
    *b = tare_rotate_left32(*b ^ (*c += *d), 7);
}

static TARE_NOINLINE void make_block(const uint32_t state[16], uint32_t stream[16]) {
    uint32_t x[16];
#pragma GCC unroll 16
    for (size_t i = 0; i < 16; i++) {
        x[i] = state[i];
    }
    for (unsigned round = 0; round < 10; round++) {
        quarter_round(&x[0], &x[4], &x[8], &x[12]);
        quarter_round(&x[1], &x[5], &x[9], &x[13]);
        quarter_round(&x[2], &x[6], &x[10], &x[14]);
        quarter_round(&x[3], &x[7], &x[11], &x[15]);
        quarter_round(&x[0], &x[5], &x[10], &x[15]);
        quarter_round(&x[1], &x[6], &x[11], &x[12]);
        quarter_round(&x[2], &x[7], &x[8], &x[13]);
        quarter_round(&x[3], &x[4], &x[9], &x[14]);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < 16; i++) {
        stream[i] = x[i] + state[i];
    }
}

void tare_chacha20_portable(uint32_t state[16], const uint8_t *input, uint8_t *output,
                            size_t blocks) {
    uint32_t stream[16];
    for (; blocks; blocks--, input += 64, output += 64) {
        make_block(state, stream);
        state[12]++;
        tare_xor_words(output, input, stream, 16);
    }
    tare_wipe(stream, sizeof stream);
}
