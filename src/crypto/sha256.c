/* SHA-256 (FIPS 180-4) on the fastest kernel that this core has. */
#include "constants.h"
#include "hash_blocks.h"

static void start(tare_hash *hash) {
    tare_blocks_start(hash, tare_sha256_initial, 32, tare_sha256_portable);
}

const tare_hash_algorithm tare_sha256 = {
    start, tare_blocks_add, tare_blocks_finish_be32, TARE_NIST_HASH_OID("\x01"), 32, 64};
