/* RFC 7748 section 5. */
#include "../hot.h"

#include "x25519.h"
#include <string.h>

/* The sum of the two points does not depend on their order, so nothing is swapped: a step only
 * chooses which of them to double. The double lands in the first place and the sum in the second.
 */
static tare_status step_ladder(tare_job *job) {
    tare_x25519_job *work = (tare_x25519_job *)job;
    tare_ladder *l = &work->as.ladder;
    const tare_field *field = l->field;
    for (int left = field->slice; left > 0 && l->position; left -= 9) {
        unsigned position = --l->position;
        uint32_t bit = work->scalar[position / 32] >> position % 32 & 1, swap = bit ^ l->last_bit;
        l->last_bit = bit;
        field->add(l->sum[0], l->x[0], l->z[0]);
        field->subtract(l->difference[0], l->x[0], l->z[0]);
        field->add(l->sum[1], l->x[1], l->z[1]);
        field->subtract(l->difference[1], l->x[1], l->z[1]);
        field->select(l->x[0], l->sum[0], 2, swap);
        field->select(l->z[0], l->difference[0], 2, swap);
        field->multiply(l->sum[0], l->sum[0], l->difference[1]);
        field->multiply(l->sum[1], l->sum[1], l->difference[0]);
        field->square(l->difference[0], l->x[0]);
        field->square(l->difference[1], l->z[0]);
        field->subtract(l->z[1], l->sum[0], l->sum[1]);
        field->add(l->x[1], l->sum[0], l->sum[1]);
        field->subtract(l->sum[0], l->difference[0], l->difference[1]);
        field->square(l->z[1], l->z[1]);
        field->add_scaled(l->z[0], l->difference[0], l->sum[0], 121665);
        field->square(l->x[1], l->x[1]);
        field->multiply(l->x[0], l->difference[0], l->difference[1]);
        field->multiply(l->z[1], l->z[1], l->u);
        field->multiply(l->z[0], l->z[0], l->sum[0]);
    }
    if (!l->position) {
        job->step = l->then;
    }
    return TARE_AGAIN;
}

void tare_x25519_start_ladder(tare_x25519_job *work, const tare_field *field, const uint8_t u[32],
                              tare_job_phase *then) {
    tare_ladder *l = &work->as.ladder;
    *l = (tare_ladder){.job = {step_ladder}, .then = then, .field = field, .position = 255};
    tare_words_load_le(l->u, u);
    l->u[7] &= 0x7fffffffU;
    memcpy(l->x[1], l->u, sizeof l->u);
    l->x[0][0] = l->z[1][0] = 1;
}
