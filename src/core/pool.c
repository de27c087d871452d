/* `promised` is the part of all reserves that is not in use, and never exceeds the free blocks. */
#include "list.h"
#include "usage.h"
#include <string.h>

void tare_pool_init(tare_pool *pool, void *blocks, size_t block_size, uint32_t count) {
    *pool = (tare_pool){.usage.limit = count, .block_size = block_size, .untouched = blocks};
    tare_list_init(&pool->quotas);
}

static uint32_t unpromised(const tare_pool *pool) {
    return pool->usage.limit - pool->usage.used - pool->promised;
}

tare_status tare_quota_init(tare_quota *quota, tare_pool *pool, uint32_t limit, uint32_t reserve) {
    if (limit && reserve > limit) {
        return TARE_ERROR_ARGUMENT;
    }
    if (reserve > unpromised(pool)) {
        return TARE_ERROR_EXHAUSTED;
    }
    *quota = (tare_quota){
        .usage.limit = limit ? limit : pool->usage.limit, .reserve = reserve, .pool = pool};
    pool->promised += reserve;
    tare_list_init(&quota->waiting);
    tare_list_append(&pool->quotas, &quota->link);
    return TARE_OK;
}

static inline void *try_take(tare_quota *quota) {
    tare_pool *pool = quota->pool;
    if (quota->usage.used < quota->reserve) {
        pool->promised--;
    } else if (quota->usage.used == quota->usage.limit || unpromised(pool) == 0) {
        return NULL;
    }
    tare_usage_add(&quota->usage);
    tare_usage_add(&pool->usage);
    void *block = pool->returned;
    if (block) {
        memcpy(&pool->returned, block, sizeof pool->returned);
    } else {
        block = pool->untouched;
        pool->untouched += pool->block_size;
    }
    return block;
}

void *tare_quota_take(tare_quota *quota) {
    void *block = try_take(quota);
    if (!block) {
        quota->usage.refusals++;
        quota->pool->usage.refusals++;
    }
    return block;
}

/* The quota that is served goes to the back, so quotas take turns. */
static void serve_first_waiter(tare_pool *pool) {
    for (tare_link *link = pool->quotas.next; link != &pool->quotas; link = link->next) {
        tare_quota *quota = TARE_CONTAINER(link, tare_quota, link);
        void *block = tare_quota_wanted(quota) ? try_take(quota) : NULL;
        if (block) {
            tare_lease *lease = TARE_CONTAINER(quota->waiting.next, tare_lease, link);
            tare_list_remove(&lease->link);
            pool->waiters--;
            lease->block = block;
            tare_task_wake(lease->task);
            tare_list_remove(link);
            tare_list_append(&pool->quotas, link);
            return;
        }
    }
}

void tare_quota_give(tare_quota *quota, void *block) {
    tare_pool *pool = quota->pool;
    memcpy(block, &pool->returned, sizeof pool->returned);
    pool->returned = block;
    pool->usage.used--;
    if (--quota->usage.used < quota->reserve) {
        pool->promised++;
    }
    if (pool->waiters) {
        serve_first_waiter(pool);
    }
}

void tare_lease_init(tare_lease *lease, tare_task *task) {
    tare_list_init(&lease->link);
    lease->task = task;
    lease->block = NULL;
}

void *tare_lease_take(tare_lease *lease, tare_quota *quota) {
    if (!lease->block && !tare_list_linked(&lease->link)) {
        lease->block = tare_quota_take(quota);
        if (!lease->block) {
            tare_list_append(&quota->waiting, &lease->link);
            quota->pool->waiters++;
        }
    }
    return lease->block;
}

void tare_lease_end(tare_lease *lease, tare_quota *quota) {
    void *block = lease->block;
    if (block) {
        lease->block = NULL;
        tare_quota_give(quota, block);
    } else if (tare_list_linked(&lease->link)) {
        tare_list_remove(&lease->link);
        quota->pool->waiters--;
    }
}
