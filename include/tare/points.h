/** @file
 * The table of live values that protocols share, with its change log.
 *
 * A point is its index among the definitions, which never change. Whoever measures a point sets
 * it. Protocols read it, follow its changes with a cursor, and write it with a command, which a
 * driver may carry to the real device. Nothing here calls back; it only wakes tasks.
 *
 * Calls take constant time. Every `point` must be below `tare_points_total`. The caller owns
 * cursors, commands and drivers; their fields are private, and they must not move while in use.
 * @ingroup points
 */
#ifndef TARE_POINTS_H
#define TARE_POINTS_H

#include <tare/loop.h>
#include <tare/memory.h>
#include <tare/pool.h>
#include <tare/value.h>

TARE_BEGIN_DECLARATIONS

#define TARE_POINT_NAME_LIMIT 96
#define TARE_POINT_UNIT_LIMIT 32
#define TARE_POINT_TEXT_LIMIT 1024

typedef struct tare_points tare_points;

/** May be in ROM. Names and units are UTF-8 without control characters. */
typedef struct tare_point_definition {
    const char *name;
    uint8_t type;
    bool writable;           /**< By `tare_points_write`, which is to say by protocols. */
    uint16_t text_size;      /**< The most bytes of a text. Default 64. */
    const char *unit;        /**< May be NULL. */
    double minimum, maximum; /**< What a write may ask for, unless both are zero. */
} tare_point_definition;

typedef struct tare_points_config {
    const tare_point_definition *definitions; /**< Not copied. */
    uint32_t count;
    /** The changes that the log keeps; a text counts for one more for each 24 bytes. The default is
     * 64 plus twice `count`. It must hold the longest text twice. */
    uint32_t changes;
    uint32_t *culprit; /**< Optional: gets the index of a definition that is refused. */
} tare_points_config;

/** `text_bytes` is the sum of `text_size` over the text points. */
#define TARE_POINTS_SIZE(count, text_bytes, changes)                                      \
    TARE_TAKE_SIZE(112 + 8 * sizeof(void *) + (size_t)(count) * (32 + 8) + (text_bytes) + \
                   24 * TARE_DEFAULT(changes, 64 + 2 * (size_t)(count)))
size_t tare_points_size(const tare_points_config *config);

/** Every point starts uncertain and without a value. There is nothing to stop. Fails with
 * `TARE_ERROR_EXISTS` for a name that is repeated, `TARE_ERROR_ARGUMENT` for another fault in a
 * definition, and `TARE_ERROR_LIMIT` for a text that the log is too short for. */
TARE_MUST_USE tare_status tare_points_start(tare_loop *loop, const tare_points_config *config,
                                            tare_memory *memory, tare_points **points);

uint32_t tare_points_total(const tare_points *points);
const tare_point_definition *tare_points_definition(const tare_points *points, uint32_t point);

/** By its exact name, or `TARE_ERROR_NOT_FOUND`. */
TARE_MUST_USE tare_status tare_points_find(const tare_points *points, tare_slice name,
                                           uint32_t *point);

enum { TARE_QUALITY_UNCERTAIN = 0, TARE_QUALITY_GOOD, TARE_QUALITY_BAD };

/** "uncertain", "good" or "bad". */
const char *tare_quality_name(int quality);

/** A point at one moment. A text lasts until the table next changes. */
typedef struct tare_sample {
    uint32_t point;
    uint8_t quality;
    bool has_value;   /**< False until the point is first set; `value` is then zero or empty. */
    tare_value value; /**< Of the point's type. */
    int64_t time;     /**< At the source, in microseconds since 1970 in UTC; zero if not known. */
    /** Changes are numbered from 1. For a current value, this is the last change that the reader
     * has had, or for `tare_points_get` the table's newest. */
    uint64_t sequence;
} tare_sample;

void tare_points_get(const tare_points *points, uint32_t point, tare_sample *sample);

/** For the point's source, whatever its access. A zero `time` means now. It is logged if the value
 * or the quality differs; otherwise only the time moves. Fails, and changes nothing, as
 * `tare_value_convert` does, or with `TARE_ERROR_LIMIT` for a text that is too long. */
TARE_MUST_USE tare_status tare_points_set(tare_points *points, uint32_t point, tare_value value,
                                          int quality, int64_t time);

/** Changes the quality, as of now, and keeps the value. */
void tare_points_mark(tare_points *points, uint32_t point, int quality);

/** The table's clock is the loop's wall clock, or zero if that is unknown, until a protocol that
 * carries the time sets it. That changes no other clock. */
int64_t tare_points_now(const tare_points *points);
void tare_points_set_clock(tare_points *points, int64_t microseconds);

/** Enough for the JSON of any point whose text has up to `text_size` bytes. */
#define TARE_POINT_JSON_SIZE(text_size) \
    (128 + 2 * (TARE_POINT_NAME_LIMIT + TARE_POINT_UNIT_LIMIT) + 6 * (size_t)(text_size))

/** `{"name":"level","value":1.5,"unit":"m","quality":"good","time":"2030-01-02T03:04:05.678Z"}`.
 * A value or a time that is not known is `null`. */
void tare_json_point(tare_json_writer *json, const tare_points *points, const tare_sample *sample);

/** One reader's place in the change log. Zero before its first use. */
typedef struct tare_points_cursor {
    /** @privatesection */
    tare_link link;
    tare_points *points;
    tare_task *task;
    uint64_t sequence, merge_until;
    uint32_t slot, next_point;
    uint8_t shown;
    bool lost, recovering;
} tare_points_cursor;

/** Every point's current value, and all changes from now on. */
#define TARE_POINTS_ALL UINT64_MAX
/** Only the changes from now on. */
#define TARE_POINTS_NEW (UINT64_MAX - 1)

/** Starts or restarts a cursor, and wakes `task`. `after` is one of the two above, or the last
 * sequence number that the reader has had; finding that one takes a pass over the log. */
void tare_points_follow(tare_points *points, tare_points_cursor *cursor, uint64_t after,
                        tare_task *task);

/** Shows the next change. On `TARE_AGAIN` the task is woken when there is one, or next turn if it
 * has spent its work budget.
 *
 * `TARE_ERROR_OVERFLOW` says that the reader fell behind the log and has missed changes. Consume
 * it like a change. Every point's current value follows, so the reader ends up right, and it never
 * gets an older value of a point after a newer one. */
TARE_MUST_USE tare_status tare_points_peek(tare_points_cursor *cursor, tare_sample *change);

/** Moves past what the last peek showed. */
void tare_points_consume(tare_points_cursor *cursor);

/** Do this before the cursor's memory goes. Harmless on one that is not in use. */
void tare_points_unfollow(tare_points_cursor *cursor);

/** Of the log, in changes: how far behind the last reader that looked was, and the most so far.
 * Each overflow is a refusal. */
const tare_usage *tare_points_log_usage(const tare_points *points);

/** A write on its way. Zero before its first use. */
typedef struct tare_point_command {
    /** @privatesection */
    tare_link link;
    struct tare_point_driver *driver;
    tare_task *task;
    tare_value value;
    uint32_t point;
    tare_status result;
} tare_point_command;

/** Whether a write of `*value` would be accepted, and what it converts to. Fails with
 * `TARE_ERROR_READ_ONLY`, with `TARE_ERROR_RANGE` for NaN, infinity or a number beyond the point's
 * limits, or as `tare_points_set` does. */
TARE_MUST_USE tare_status tare_points_check(const tare_points *points, uint32_t point,
                                            tare_value *value);

/** Checks the value, and sets a point that has no driver. Otherwise it gives `TARE_AGAIN`, and
 * wakes `task` once there is a result; a text must last until then. `TARE_ERROR_STATE` means that
 * the command is still in use, or that the driver has stopped. */
TARE_MUST_USE tare_status tare_points_write(tare_points *points, tare_point_command *command,
                                            uint32_t point, tare_value value, tare_task *task);

/** `TARE_AGAIN`, and then the result, which drivers give within a bounded time. */
TARE_MUST_USE static inline tare_status tare_point_command_result(const tare_point_command *sent) {
    return sent->result;
}

/** Do this before the command's memory goes. Harmless on one that is not in use. A write that its
 * driver has taken may still happen. */
void tare_point_command_cancel(tare_point_command *command);

/** Whoever carries out the writes to some points, one at a time and in order. */
typedef struct tare_point_driver {
    /** @privatesection */
    tare_link queue;
    tare_task *task;
    tare_point_command *taken;
} tare_point_driver;

/** `task` is woken for each command. */
void tare_point_driver_init(tare_point_driver *driver, tare_task *task);

/** Sends the point's writes to `driver`, which must then last as long as the table is written to.
 * Fails with `TARE_ERROR_EXISTS` if the point has another that has not stopped. */
TARE_MUST_USE tare_status tare_points_drive(tare_points *points, uint32_t point,
                                            tare_point_driver *driver);

/** Takes the oldest command, or gives `TARE_AGAIN`. The value has the point's type; a text lasts
 * until the task returns. Finish each before taking the next, and set the point first if the write
 * succeeded. */
TARE_MUST_USE tare_status tare_point_driver_take(tare_point_driver *driver, uint32_t *point,
                                                 tare_value *value);
void tare_point_driver_finish(tare_point_driver *driver, tare_status result);

/** Ends its commands with `TARE_ERROR_CANCELLED`, and refuses later ones. */
void tare_point_driver_stop(tare_point_driver *driver);

TARE_END_DECLARATIONS
#endif
