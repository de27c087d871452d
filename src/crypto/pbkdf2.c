/* PBKDF2 (RFC 8018 section 5.2). */
#include "xor.h"
#include <tare/hash.h>

static tare_status iterate(tare_pbkdf2 *pbkdf2, size_t size) {
    tare_hmac hmac = pbkdf2->keyed;
    if (pbkdf2->left) {
        tare_hmac_add(&hmac, tare_slice_of(pbkdf2->link, size));
    } else {
        uint8_t index[4];
        tare_store_be32(index, ++pbkdf2->index);
        tare_hmac_add(&hmac, pbkdf2->salt);
        tare_hmac_add(&hmac, tare_slice_of(index, sizeof index));
        memset(pbkdf2->sum, 0, size);
        pbkdf2->left = pbkdf2->iterations;
    }
    tare_status status = tare_hmac_finish(&hmac, pbkdf2->link);
    tare_xor(pbkdf2->sum, pbkdf2->sum, pbkdf2->link, size);
    pbkdf2->left--;
    return status;
}

static tare_status step(tare_job *job) {
    tare_pbkdf2 *pbkdf2 = (tare_pbkdf2 *)job;
    if (!pbkdf2->keyed.inner.algorithm) {
        return TARE_ERROR_STATE;
    }
    size_t size = pbkdf2->keyed.inner.algorithm->size;
    tare_status status;
    uint32_t count = 0;
    do {
        status = iterate(pbkdf2, size);
    } while (!status && pbkdf2->left && ++count < pbkdf2->iterations_per_step);
    if (!status && !pbkdf2->left) {
        size = tare_min(size, pbkdf2->output.size);
        memcpy(pbkdf2->output.data, pbkdf2->sum, size);
        pbkdf2->output = tare_span_of(pbkdf2->output.data + size, pbkdf2->output.size - size);
    }
    if (!status && pbkdf2->output.size) {
        return TARE_AGAIN;
    }
    tare_wipe(&pbkdf2->keyed, sizeof *pbkdf2 - offsetof(tare_pbkdf2, keyed));
    return status;
}

tare_status tare_pbkdf2_start(tare_pbkdf2 *pbkdf2, const tare_hash_algorithm *algorithm,
                              tare_slice password, tare_slice salt, uint32_t iterations,
                              tare_span output) {
    if (!iterations || !output.size) {
        return TARE_ERROR_ARGUMENT;
    }
    pbkdf2->job.step = step;
    /* A 64-bit machine does 32 times a microcontroller's slice in less time. */
    pbkdf2->iterations_per_step = (algorithm->block_size == 64 ? 8U : 2U)
                                  << (SIZE_MAX > UINT32_MAX ? 5 : 0);
    pbkdf2->iterations = iterations;
    pbkdf2->left = 0;
    pbkdf2->index = 0;
    pbkdf2->salt = salt;
    pbkdf2->output = output;
    tare_hmac_start(&pbkdf2->keyed, algorithm, password);
    return TARE_OK;
}
