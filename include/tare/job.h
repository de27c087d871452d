/** @file
 * Long work cut into slices, so that a signature does not stall the loop.
 * @ingroup core
 */
#ifndef TARE_JOB_H
#define TARE_JOB_H

#include <tare/status.h>

TARE_BEGIN_DECLARATIONS

/** The first field of an operation's context, set by the operation's `_start` call. */
typedef struct tare_job {
    /** Does one slice. Returns `TARE_AGAIN` until the last, which returns the result. The number
     * and length of slices never depend on a secret. */
    tare_status (*step)(struct tare_job *job);
} tare_job;

/** Does one slice of a started job. */
TARE_MUST_USE static inline tare_status tare_job_step(tare_job *job) {
    return job->step(job);
}

/** Does all that is left of a started job, without yielding. */
TARE_MUST_USE static inline tare_status tare_job_finish(tare_job *job) {
    tare_status status = TARE_AGAIN;
    while (status == TARE_AGAIN) {
        status = job->step(job);
    }
    return status;
}

TARE_END_DECLARATIONS
#endif
