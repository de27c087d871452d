/* Calls each Cortex-M4 kernel of the hashes, ciphers and RSA with several secrets, while the
 * emulator logs every instruction for tests/interop/test_symmetric_on_target.py. */
#include "board.h"

#include "../../src/crypto/aes.h"
#include "../../src/crypto/chacha20.h"
#include "../../src/crypto/hash_blocks.h"
#include "../../src/crypto/keccak.h"
#include "../../src/crypto/modular/big_number.h"

static struct {
    uint64_t lanes[25];
    uint32_t state[34], key[32], text[32], row[3];
    tare_poly1305 poly;
    tare_aes aes;
} secrets;

/* What the comparison must catch. */
__attribute__((noipa)) static uint32_t planted_thumb2(void) {
    return secrets.text[secrets.key[0] % 32];
}

int main(void) {
    uint8_t *text = (uint8_t *)secrets.text;
    uint32_t seed = 1;
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < sizeof secrets; i++) {
            seed = seed * 1664525 + 1013904223;
            ((uint8_t *)&secrets)[i] = (uint8_t)(round ? seed >> 24 : 0);
        }
        secrets.aes.rounds = 10;
        secrets.row[2] = 32;
        tare_aes_sliced_encrypt(&secrets.aes, secrets.state);
        tare_ghash_thumb2(secrets.state, secrets.key, text, 2);
        tare_chacha20_thumb2(secrets.state, text, text, 2);
        tare_poly1305_thumb2(&secrets.poly, text, 2, 1);
        tare_sha256_thumb2(secrets.state, text, 2);
        tare_keccak_thumb2(secrets.lanes);
        tare_montgomery_row_thumb2(secrets.state, secrets.text, secrets.key, secrets.row);
        planted_thumb2();
    }
    return 0;
}
