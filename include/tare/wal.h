/** @file
 * The write-ahead log: records on a device, which survive a power cut at any instant.
 *
 * A record is *accepted* when `tare_wal_append` returns, and *durable* once the device has it for
 * good. After a cut, the log holds every durable record and some prefix of the other accepted ones.
 * docs/storage.md has the format.
 *
 * A call that gives `TARE_AGAIN` has changed nothing; repeat it when its waiter's task is woken.
 * While the log mounts, every call does so. A failure of the mount or of a write is final, and
 * every call repeats it.
 * @ingroup store
 */
#ifndef TARE_WAL_H
#define TARE_WAL_H

#include <tare/block.h>
#include <tare/loop.h>
#include <tare/memory.h>
#include <tare/pool.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_wal tare_wal;

/** A place in the log. Later records have greater ones. */
typedef uint64_t tare_wal_position;

/** Whom to wake after `TARE_AGAIN`. Set `task` and zero the rest. One serves any number of calls,
 * on one store. A caller that polls may pass NULL in its place. */
typedef struct tare_waiter {
    tare_task *task;
    /** @privatesection */
    tare_link link;
    tare_wal_position position;
    uint32_t size;
} tare_waiter;

/** Stops waiting. Do this before the waiter's memory goes. */
void tare_waiter_cancel(tare_waiter *waiter);

enum {
    TARE_WAL_CREATE = 0, /**< Opens the log, or makes one if the device is blank. */
    TARE_WAL_READ_ONLY,  /**< Never writes. A blank device reads as an empty log. */
    TARE_WAL_WIPE        /**< Starts an empty log, whatever is there. If cut, wipe again. */
};

/** Zero means the default. */
typedef struct tare_wal_config {
    tare_block *device; /**< At most 4 GiB; at least 32 KiB, 8 erase blocks and 256 units. */
    uint32_t mode;
    /** The longest record. Default 1,024. `tare_wal_record_limit` may be lower on a small device.
     */
    uint32_t record_limit;
    /** The bytes of one write under load: a power of two, at least two of the device's units.
     * Default 1,024; take 32,768 for an SD card. */
    uint32_t write_size;
    /** Under load, a flush follows this many bytes. Default 131,072. */
    uint32_t flush_size;
    /** How long a record may wait for others to share its flush. Default: not at all. */
    uint32_t delay_ms;
} tare_wal_config;

#define TARE_WAL_SIZE(record_limit, write_size)                                                    \
    TARE_TAKE_SIZE(1024 + 48 * sizeof(void *) + 2 * TARE_ALIGN(TARE_DEFAULT(record_limit, 1024)) + \
                   3 * TARE_DEFAULT(write_size, 1024))
size_t tare_wal_size(const tare_wal_config *config);

/** Begins to mount. `config` is copied. */
TARE_MUST_USE tare_status tare_wal_start(tare_loop *loop, const tare_wal_config *config,
                                         tare_memory *memory, tare_wal **wal);

/** `TARE_OK` once mounted. `TARE_ERROR_FOREIGN`, `TARE_ERROR_NEWER` and `TARE_ERROR_CORRUPT` leave
 * the device untouched. */
TARE_MUST_USE tare_status tare_wal_ready(tare_wal *wal, tare_waiter *waiter);

/** Copies a record, which may be empty. Fails with `TARE_ERROR_LIMIT` if it is too long, and with
 * `TARE_ERROR_FULL` until a checkpoint gives room back. */
TARE_MUST_USE tare_status tare_wal_append(tare_wal *wal, tare_slice record, tare_waiter *waiter);
size_t tare_wal_record_limit(const tare_wal *wal);

/** A position that covers every record and checkpoint accepted so far, for `tare_wal_sync`. */
tare_wal_position tare_wal_accepted(const tare_wal *wal);

/** `TARE_OK` once all that `position` covers is durable. It ends any delay. Gives `TARE_ERROR_FULL`
 * if that is a checkpoint for which there is no room yet. */
TARE_MUST_USE tare_status tare_wal_sync(tare_wal *wal, tare_wal_position position,
                                        tare_waiter *waiter);

/** Set `position` and zero the rest. Zero is the oldest record. */
typedef struct tare_wal_cursor {
    tare_wal_position position; /**< Just after the last record that was read. */
    /** @privatesection */
    tare_wal_position end;
} tare_wal_cursor;

/** Shows the next durable record until the next call on the log, or until the task returns.
 * At `TARE_END` the waiter is woken when there may be more. `TARE_ERROR_OVERFLOW` says that a
 * checkpoint has passed the cursor, and `TARE_ERROR_CORRUPT` that the rest of a segment is lost to
 * damage; either moves the cursor to where reading can go on. */
TARE_MUST_USE tare_status tare_wal_read(tare_wal *wal, tare_wal_cursor *cursor, tare_slice *record,
                                        tare_waiter *waiter);

#define TARE_WAL_STATE_SIZE 32

/** Gives up the records before `position`, a cursor's, and keeps `state` (or, with NULL, what it
 * was) in their place. It is written with the next record, or within a second. Checkpoints take
 * room too: a cursor that has given `TARE_END` is past those that follow the last record. */
TARE_MUST_USE tare_status tare_wal_checkpoint(tare_wal *wal, tare_wal_position position,
                                              const uint8_t state[TARE_WAL_STATE_SIZE]);
/** The state of the last checkpoint; zeros at first. */
const uint8_t *tare_wal_state(const tare_wal *wal);

typedef struct tare_wal_counters {
    tare_usage segments;
    uint32_t segment_size;
    uint32_t writes, flushes, erases; /**< Since the start. They wrap. */
} tare_wal_counters;

const tare_wal_counters *tare_wal_count(tare_wal *wal);

/** Makes everything durable and marks the end, so that damage to the last records can be told from
 * a cut, and flash goes on in the same erase block. Repeat it while it gives `TARE_AGAIN`. After
 * any other result the device and the memory are the caller's again. Stop the log's users first. */
TARE_MUST_USE tare_status tare_wal_stop(tare_wal *wal, tare_waiter *waiter);

TARE_END_DECLARATIONS
#endif
