/** @file
 * PID control in single precision, by itself or between points.
 *
 * output = kp e + ki (integral of e) - kd (rate of the measurement, filtered) + feed-forward, where
 * e is the setpoint less the measurement. Times are seconds. For a plant whose measurement falls as
 * the output rises, make all gains negative. The caller owns every struct; its fields are private.
 * @ingroup points
 */
#ifndef TARE_PID_H
#define TARE_PID_H

#include <tare/points.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_pid_config {
    float kp, ki, kd;
    float period;           /**< Between calls of `tare_pid_tick`. */
    float minimum, maximum; /**< Of the output, unless both are zero. */
    float filter;           /**< The derivative's time constant. Default kd / kp / 10. */
} tare_pid_config;

typedef struct tare_pid {
    /** @privatesection */
    float kp, ki_period, decay, kd_rate, minimum, maximum;
    float integral, residue, derivative, measurement, error, output;
    float ki, kd, filter;
    uint8_t mode;
} tare_pid;

/** Starts with an empty integral. Fails with `TARE_ERROR_ARGUMENT` for gains of mixed sign, a
 * negative time, limits out of order, or a number that is not finite. */
TARE_MUST_USE tare_status tare_pid_init(tare_pid *pid, const tare_pid_config *config);

/** Changes a running controller without a jump in its output, or fails and changes nothing. */
TARE_MUST_USE tare_status tare_pid_tune(tare_pid *pid, const tare_pid_config *config);

/** One step at the fixed `period`, with no division. Returns the output.
 *
 * The integral stops where the output meets a limit, so it does not wind up. If an input is not
 * finite, nothing changes and the last output is returned. */
float tare_pid_tick(tare_pid *pid, float setpoint, float measurement, float feed_forward);

/** The same, `elapsed` seconds after the last step. Unless that is above zero, nothing changes. */
float tare_pid_step(tare_pid *pid, float setpoint, float measurement, float feed_forward,
                    float elapsed);

/** Says that someone else has set the output, as in manual mode. The next step gives this output,
 * within the limits, and control goes on from there without a bump. */
void tare_pid_track(tare_pid *pid, float output);

/** The strings are names of points. */
typedef struct tare_pid_binding_config {
    tare_pid_config pid; /**< `period` is required. */
    const char *measurement, *setpoint;
    /** A writable output is written, so it reaches its device; another is set. A whole-number
     * output is rounded. With no limits in `pid`, those of this point or its type hold. */
    const char *output;
    const char *feed_forward; /**< Optional, like those below. */
    const char *automatic;    /**< While it is zero, the output is left to others. */
    const char *kp, *ki, *kd; /**< While these are good, they replace the gains. */
} tare_pid_binding_config;

typedef struct tare_pid_binding {
    /** @privatesection */
    tare_task task;
    tare_timer timer;
    tare_time period, last_step;
    tare_points *points;
    tare_point_command command;
    tare_pid pid;
    tare_pid_config config;
    uint32_t indexes[8];
    /** @publicsection */
    uint32_t failures; /**< Readable: outputs that were refused, by the point or by its device. */
    /** @privatesection */
    bool running;
} tare_pid_binding;

/** Steps every `period`, without drift. While an input is not good the output is left alone, and
 * control resumes from the output's value. Fails with `TARE_ERROR_NOT_FOUND`, with
 * `TARE_ERROR_TYPE` for a text point, or with `TARE_ERROR_ARGUMENT`. */
TARE_MUST_USE tare_status tare_pid_bind(tare_pid_binding *binding, tare_loop *loop,
                                        tare_points *points, const tare_pid_binding_config *config);
void tare_pid_unbind(tare_pid_binding *binding);

TARE_END_DECLARATIONS
#endif
