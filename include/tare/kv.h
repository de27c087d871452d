/** @file
 * A key-value store on a log of its own, with an index of fixed size in RAM.
 *
 * A change is seen at once by every call. It is durable once `tare_wal_sync` says so for
 * `tare_wal_accepted`. Calls wait and fail as those of tare/wal.h do, and a view lasts until the
 * next call on the store or until the task returns. Room is reclaimed in the background.
 *
 * A key has 1 to 255 bytes. With its value and one more byte, it is a record of the log.
 * @ingroup store
 */
#ifndef TARE_KV_H
#define TARE_KV_H

#include <tare/wal.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_kv tare_kv;

#define TARE_KV_KEY_LIMIT 255

/** Zero means the default. */
typedef struct tare_kv_config {
    tare_wal_config wal; /**< With a `record_limit` below 1,048,000. */
    uint32_t keys;       /**< The size of the index. Default 256. */
} tare_kv_config;

#define TARE_KV_SIZE(keys, record_limit, write_size)                            \
    (TARE_TAKE_SIZE(160 + 24 * sizeof(void *) + 22 * TARE_DEFAULT(keys, 256)) + \
     TARE_WAL_SIZE(record_limit, write_size))
size_t tare_kv_size(const tare_kv_config *config);

/** Begins to mount, which reads and checks every record. `config` is copied. */
TARE_MUST_USE tare_status tare_kv_start(tare_loop *loop, const tare_kv_config *config,
                                        tare_memory *memory, tare_kv **kv);

/** As `tare_wal_ready`. `TARE_ERROR_INDEX_FULL` and `TARE_ERROR_LIMIT` say that the store was
 * written with greater `keys` or `record_limit`. */
TARE_MUST_USE tare_status tare_kv_ready(tare_kv *kv, tare_waiter *waiter);

/** For `tare_wal_accepted`, `tare_wal_sync`, `tare_wal_count` and `tare_wal_record_limit`. */
tare_wal *tare_kv_wal(tare_kv *kv);

/** Gives `TARE_ERROR_NOT_FOUND` for a key that is not there. With a NULL `value` it only asks the
 * index, and reads nothing. */
TARE_MUST_USE tare_status tare_kv_get(tare_kv *kv, tare_slice key, tare_slice *value,
                                      tare_waiter *waiter);

/** `TARE_ERROR_FULL`, `TARE_ERROR_INDEX_FULL` and `TARE_ERROR_LIMIT` change nothing. A full store
 * still takes a value that is no longer than the old one. */
TARE_MUST_USE tare_status tare_kv_put(tare_kv *kv, tare_slice key, tare_slice value,
                                      tare_waiter *waiter);

/** Works in a full store too. Gives `TARE_ERROR_NOT_FOUND` for a key that is not there. */
TARE_MUST_USE tare_status tare_kv_delete(tare_kv *kv, tare_slice key, tare_waiter *waiter);

typedef struct tare_kv_change {
    tare_slice key, value;
    bool deletes; /**< A key that is not there is passed over. */
} tare_kv_change;

/** Makes all the changes in order, or none, also across a power cut. Together they must fit one
 * record, counting 8 more bytes for each after the first. Only the first is credited with the key
 * and the bytes that it frees, so a store that is nearly full may refuse a batch that would fit. */
TARE_MUST_USE tare_status tare_kv_apply(tare_kv *kv, const tare_kv_change *changes, size_t count,
                                        tare_waiter *waiter);

/** Shows the next key that starts with `prefix`, or gives `TARE_END`. `*cursor` starts at zero.
 * The order is arbitrary, and a key that is there throughout comes once, whatever else changes.
 * If `prefix` has a slash, keys that differ before their first slash are mostly not even read. */
TARE_MUST_USE tare_status tare_kv_next(tare_kv *kv, uint32_t *cursor, tare_slice prefix,
                                       tare_slice *key, tare_slice *value, tare_waiter *waiter);

typedef struct tare_kv_counters {
    tare_usage keys;
    tare_usage bytes;     /**< Of live records. The limit falls a little as records get longer. */
    uint32_t compactions; /**< Segments reclaimed since the start. */
} tare_kv_counters;

const tare_kv_counters *tare_kv_count(tare_kv *kv);

/** As `tare_wal_stop`. */
TARE_MUST_USE tare_status tare_kv_stop(tare_kv *kv, tare_waiter *waiter);

TARE_END_DECLARATIONS
#endif
