#include "aead_stream.h"

#include "../core/compiler.h"
#include "declassify.h"
#include <string.h>

static tare_status conclude(tare_aead_job *job, const tare_stream_mode *mode) {
    uint8_t tag[16];
    if (job->tag) {
        mode->end(job, job->tag);
        return TARE_OK;
    }
    mode->end(job, tag);
    bool good = tare_reveal(tare_secret_equal(tag, job->expected_tag, sizeof tag));
    tare_wipe(tag, sizeof tag);
    return good ? TARE_AGAIN : TARE_ERROR_AUTHENTICATION;
}

tare_status tare_stream_step(tare_aead_job *job, const tare_stream_mode *mode, size_t budget) {
    tare_status status = TARE_AGAIN;
    if (job->whole) {
        budget = 2 * TARE_AEAD_LONG_SLICE + 128;
    }
    if (job->phase == TARE_PHASE_BEGIN) {
        if (job->input.size > mode->longest_text) {
            return TARE_ERROR_RANGE;
        }
        mode->begin(job);
        job->phase = TARE_PHASE_ASSOCIATED;
    }
    while (status == TARE_AGAIN) {
        tare_slice data = job->phase == TARE_PHASE_ASSOCIATED ? job->associated : job->input;
        unsigned sealing = job->tag && job->phase == TARE_PHASE_AUTHENTICATE;
        size_t size = tare_min(data.size - job->done, budget >> sealing & ~(size_t)63);
        if (size) {
            if (sealing || job->phase == TARE_PHASE_DECRYPT) {
                mode->crypt(job, size);
            }
            if (job->phase != TARE_PHASE_DECRYPT) {
                mode->absorb(job, (sealing ? job->output : data.data) + job->done, size);
            }
            job->done += size;
            budget -= size << sealing;
        }
        if (job->done < data.size) {
            break;
        }
        if (job->phase != TARE_PHASE_ASSOCIATED) {
            status = job->phase == TARE_PHASE_DECRYPT ? TARE_OK : conclude(job, mode);
        }
        job->phase++;
        job->done = 0;
    }
    return status;
}
