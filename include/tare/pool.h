/** @file
 * Equal blocks, leased while there is work and returned when idle.
 *
 * Users draw on a pool through quotas. A quota's `limit` keeps a flood on one user from taking
 * everything, and its `reserve` is held back from the others. Those who find nothing free wait
 * their turn, and a returned block goes straight to the first of them.
 *
 * The caller owns every struct here. Fields are private except `usage`. Every call is O(1), apart
 * from a walk over the pool's quotas on return.
 * @ingroup core
 */
#ifndef TARE_POOL_H
#define TARE_POOL_H

#include <tare/task.h>

TARE_BEGIN_DECLARATIONS

/** The counters of any limited resource. */
typedef struct tare_usage {
    uint32_t limit;
    uint32_t used;
    uint32_t peak;
    uint32_t refusals; /**< Times that someone was refused or had to wait. */
} tare_usage;

typedef struct tare_pool {
    tare_usage usage;
    /** @privatesection */
    uint32_t promised, waiters;
    size_t block_size;
    uint8_t *untouched;
    void *returned;
    tare_link quotas;
} tare_pool;

typedef struct tare_quota {
    tare_usage usage;
    /** @privatesection */
    uint32_t reserve;
    tare_pool *pool;
    tare_link link, waiting;
} tare_quota;

/** A claim on one block: held, waiting, or neither. */
typedef struct tare_lease {
    /** @privatesection */
    tare_link link;
    tare_task *task;
    /** @publicsection */
    void *block; /**< Readable: the block while it is held, else NULL. */
} tare_lease;

/** `blocks` holds `count` blocks of `block_size`, which is a non-zero multiple of
 * `TARE_ALIGNMENT`. A block is first touched when it is first leased. While it is free, the pool
 * uses its first `sizeof(void *)` bytes. */
void tare_pool_init(tare_pool *pool, void *blocks, size_t block_size, uint32_t count);

/** A `limit` of zero is the whole pool. Fails with `TARE_ERROR_EXHAUSTED` if the pool cannot
 * promise `reserve`, and with `TARE_ERROR_ARGUMENT` if that is above the limit. */
TARE_MUST_USE tare_status tare_quota_init(tare_quota *quota, tare_pool *pool, uint32_t limit,
                                          uint32_t reserve);

/** A block, or NULL. Does not wait. */
TARE_MUST_USE void *tare_quota_take(tare_quota *quota);
void tare_quota_give(tare_quota *quota, void *block);

/** Whether any lease is waiting on this quota. */
static inline bool tare_quota_wanted(const tare_quota *quota) {
    return quota->waiting.next != &quota->waiting;
}

void tare_lease_init(tare_lease *lease, tare_task *task);

/** The lease's block. If it has none and none is free, joins the queue and returns NULL; the task
 * is woken once the block is there. */
TARE_MUST_USE void *tare_lease_take(tare_lease *lease, tare_quota *quota);

/** Returns the block, or leaves the queue. Harmless on an idle lease. */
void tare_lease_end(tare_lease *lease, tare_quota *quota);

TARE_END_DECLARATIONS
#endif
