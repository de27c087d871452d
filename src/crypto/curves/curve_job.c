#include "../../core/compiler.h"
#include "scalar.h"

/* Three blocks of SHA-512, and the two that can end it, fit in a slice. */
#define HASHED_IN_A_SLICE 384

bool tare_job_hash(tare_hash *hash, tare_slice *rest) {
    tare_hash_add(hash, tare_slice_first(*rest, HASHED_IN_A_SLICE));
    *rest = tare_slice_after(*rest, HASHED_IN_A_SLICE);
    return rest->size == 0;
}

static tare_status has_ended(tare_job *job) {
    (void)job;
    return TARE_ERROR_STATE;
}

/* The kernels leave their last products below the caller's frame. */
TARE_NOINLINE static void wipe_stack(void) {
    uint32_t frames[96];
    tare_wipe(frames, sizeof frames);
}

tare_status tare_job_end(tare_job *job, size_t size, tare_status status) {
    tare_wipe(job, size);
    job->step = has_ended;
    wipe_stack();
    return status;
}
