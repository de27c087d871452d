/* SHA-256 (FIPS 180-4) on the fastest kernel that this core has. */
#include "arch/x86_features.h"
#include "constants.h"
#include "hash_blocks.h"
#include "multiply.h"

static void start(tare_hash *hash) {
#if TARE_THUMB2
    tare_compress *kernel = tare_sha256_thumb2;
#elif TARE_X86
    tare_compress *kernel = tare_x86_has_sha()    ? tare_sha256_shani
                            : tare_x86_has_avx2() ? tare_sha256_avx2
                                                  : tare_sha256_portable;
#else
    tare_compress *kernel = tare_sha256_portable;
#endif
    tare_blocks_start(hash, tare_sha256_initial, 32, kernel);
}

const tare_hash_algorithm tare_sha256 = {
    start, tare_blocks_add, tare_blocks_finish_be32, TARE_NIST_HASH_OID("\x01"), 32, 64};
