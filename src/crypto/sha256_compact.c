/* SHA-256 as one short loop. */
#include "../core/endian.h"
#include "constants.h"
#include "hash_blocks.h"
#include "sha256_round.h"
#include <string.h>

static void compress(void *chain, const uint8_t *data, size_t blocks) {
    uint32_t *state = chain;
    uint32_t w[16];
    uint32_t v[8];
    for (; blocks; blocks--, data += 64) {
        memcpy(v, state, sizeof v);
        for (unsigned i = 0; i < 64; i++) {
            w[i % 16] = i < 16 ? tare_load_be32(data + 4 * i) : sha256_schedule(w, i);
            uint32_t sum = v[7] + sha256_sum1(v[4]) + (((v[5] ^ v[6]) & v[4]) ^ v[6]) +
                           tare_sha256_rounds[i] + w[i % 16];
            uint32_t next = sum + sha256_sum0(v[0]) + (((v[0] ^ v[1]) & (v[1] ^ v[2])) ^ v[1]);
            v[7] = v[6], v[6] = v[5], v[5] = v[4], v[4] = v[3] + sum;
            v[3] = v[2], v[2] = v[1], v[1] = v[0], v[0] = next;
        }
        for (size_t i = 0; i < 8; i++) {
            state[i] += v[i];
        }
    }
    tare_wipe(w, sizeof w);
    tare_wipe(v, sizeof v);
}

static void start(tare_hash *hash) {
    tare_blocks_start(hash, tare_sha256_initial, 32, compress);
}

const tare_hash_algorithm tare_sha256_compact = {
    start, tare_blocks_add, tare_blocks_finish_be32, TARE_NIST_HASH_OID("\x01"), 32, 64};
