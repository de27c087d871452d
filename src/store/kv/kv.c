#include "kv_private.h"

#include <string.h>

#define OWN_SIZE(keys) TARE_TAKE_SIZE(160 + 24 * sizeof(void *) + 22 * TARE_DEFAULT(keys, 256))

_Static_assert(sizeof(tare_kv) + 4 <= 160 + 24 * sizeof(void *) && sizeof(kv_entry) == 20,
               "TARE_KV_SIZE covers the state");

size_t tare_kv_size(const tare_kv_config *config) {
    size_t size = tare_wal_size(&config->wal);
    return size == SIZE_MAX || tare_too_large(config->keys, 22) ? SIZE_MAX
                                                                : size + OWN_SIZE(config->keys);
}

tare_status tare_kv_start(tare_loop *loop, const tare_kv_config *config, tare_memory *memory,
                          tare_kv **started) {
    if (config->wal.record_limit >= 1048000) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_memory share;
    tare_status status = tare_wal_take_share(memory, tare_kv_size(config), &share);
    if (status != TARE_OK) {
        return status;
    }
    tare_kv *kv = tare_memory_take(&share, OWN_SIZE(config->keys));
    *kv = (tare_kv){.status = TARE_AGAIN, .waiter.task = &kv->task};
    status = tare_wal_start_for(WAL_HOLDS_KEYS, loop, &config->wal, &share, &kv->wal);
    if (status != TARE_OK) {
        return status;
    }
    tare_kv_index_init(&kv->index, kv + 1, (uint32_t)TARE_DEFAULT(config->keys, 256));
    if (tare_random_fill(tare_loop_random(loop), (uint8_t *)kv->index.secret,
                         sizeof kv->index.secret) != TARE_OK) {
        kv->index.secret[0] = kv->index.secret[1] = kv->wal->session;
    }
    tare_task_init(&kv->task, tare_loop_scheduler(loop), tare_kv_run);
    tare_task_wake(&kv->task);
    *started = kv;
    return TARE_OK;
}

tare_status tare_kv_ready(tare_kv *kv, tare_waiter *waiter) {
    return kv->status == TARE_AGAIN ? tare_wal_wait(kv->wal, waiter)
           : kv->status != TARE_OK  ? kv->status
                                    : kv->wal->status;
}

tare_wal *tare_kv_wal(tare_kv *kv) {
    return kv->wal;
}

tare_status tare_kv_note(tare_kv *kv, tare_slice key, uint64_t hash, tare_wal_position position,
                         uint32_t size) {
    kv_entry *entry = tare_kv_index_find(&kv->index, hash);
    tare_usage *bytes = &kv->counters.bytes;
    bytes->used += size - (entry ? kv_entry_size(entry) : 0);
    bytes->peak = bytes->used > bytes->peak ? bytes->used : bytes->peak;
    if (size == 0) {
        if (entry) {
            tare_kv_index_remove(&kv->index, entry);
        }
        return TARE_OK;
    }
    if (!entry && (entry = tare_kv_index_add(&kv->index, hash)) != NULL) {
        entry->detail = tare_kv_group(key) << KV_SIZE_BITS;
    }
    if (!entry) {
        return TARE_ERROR_INDEX_FULL;
    }
    entry->position = (uint32_t)position;
    entry->detail += size - kv_entry_size(entry);
    return TARE_OK;
}

TARE_INLINE_FOR_SPEED tare_status read_entry(tare_kv *kv, const kv_entry *entry, uint32_t ahead,
                                             tare_slice *key, tare_slice *value,
                                             tare_waiter *waiter) {
    /* The log is shorter than 4 GiB, so the low half of a position tells all of it. */
    tare_wal_position end = kv->wal->accepted;
    wal_entry record;
    tare_status status = tare_wal_entry_at(kv->wal, end - (uint32_t)(end - entry->position),
                                           kv_entry_size(entry), ahead, waiter, &record);
    return status == TARE_OK && !kv_split(record.data, key, value) ? TARE_ERROR_CORRUPT : status;
}

tare_status tare_kv_get(tare_kv *kv, tare_slice key, tare_slice *value, tare_waiter *waiter) {
    tare_status status = tare_kv_ready(kv, waiter);
    if (status != TARE_OK) {
        return status;
    }
    const kv_entry *entry = tare_kv_index_find(&kv->index, tare_kv_hash(kv->index.secret, key));
    if (!entry || !value) {
        return entry ? TARE_OK : TARE_ERROR_NOT_FOUND;
    }
    tare_slice found;
    status = read_entry(kv, entry, 0, &found, value, waiter);
    return status == TARE_OK && !tare_slice_equal(found, key) ? TARE_ERROR_NOT_FOUND : status;
}

static uint32_t record_size(const tare_kv_change *change) {
    return WAL_RECORD_OVERHEAD + 1 + (uint32_t)change->key.size +
           (change->deletes ? 0 : (uint32_t)change->value.size);
}

/* What a batch asks of the store. Only the first change is credited with what it frees, since a
 * later one may name the same key. */
typedef struct demand {
    uint64_t first_hash;
    uint32_t bytes, added, freed, new_keys, freed_keys;
} demand;

static tare_status measure(tare_kv *kv, const tare_kv_change *changes, size_t count,
                           demand *total) {
    uint32_t limit = kv->wal->config.record_limit;
    for (size_t i = 0; i < count; i++) {
        const tare_kv_change *change = &changes[i];
        if (change->key.size == 0) {
            return TARE_ERROR_ARGUMENT;
        }
        if (change->key.size > TARE_KV_KEY_LIMIT ||
            (!change->deletes && change->value.size > limit) ||
            (total->bytes += record_size(change)) > limit + WAL_RECORD_OVERHEAD) {
            return TARE_ERROR_LIMIT;
        }
        uint64_t hash = tare_kv_hash(kv->index.secret, change->key);
        const kv_entry *entry = tare_kv_index_find(&kv->index, hash);
        total->added += change->deletes ? 0 : record_size(change);
        total->new_keys +=
            !change->deletes && (!entry || (total->freed_keys && hash == total->first_hash));
        if (i == 0) {
            total->first_hash = hash;
            total->freed_keys = change->deletes && entry;
            total->freed = entry ? kv_entry_size(entry) : 0;
        }
    }
    return TARE_OK;
}

static tare_status admit(tare_kv *kv, const demand *total, tare_waiter *waiter) {
    tare_wal *wal = kv->wal;
    if (total->new_keys > kv->index.usage.limit - kv->index.usage.used + total->freed_keys) {
        kv->index.usage.refusals++;
        return TARE_ERROR_INDEX_FULL;
    }
    uint32_t largest = total->bytes > wal->largest ? total->bytes : wal->largest;
    bool fits = total->added <= total->freed ||
                (uint64_t)kv->counters.bytes.used + total->added - total->freed <=
                    tare_kv_capacity(kv, largest);
    tare_status status =
        fits ? tare_wal_make_room(wal, total->bytes, false, waiter) : TARE_ERROR_FULL;
    if (status == TARE_ERROR_FULL && fits && kv->damage != TARE_OK) {
        return kv->damage;
    }
    if (status == TARE_ERROR_FULL && fits && kv->fruitless <= 2 * wal->count) {
        kv->needs_room = true;
        tare_task_wake(&kv->task);
        return tare_wal_wait(wal, waiter);
    }
    if (status == TARE_ERROR_FULL) {
        kv->counters.bytes.refusals++;
        kv->fruitless = 0;
        kv->needs_room &= !fits;
    }
    return status;
}

tare_status tare_kv_apply(tare_kv *kv, const tare_kv_change *changes, size_t count,
                          tare_waiter *waiter) {
    demand total = {0};
    tare_status status = tare_kv_ready(kv, waiter);
    status = status == TARE_OK ? measure(kv, changes, count, &total) : status;
    status = status == TARE_OK && count ? admit(kv, &total, waiter) : status;
    if (status != TARE_OK || count == 0) {
        return status;
    }
    for (const tare_kv_change *change = changes; change < changes + count; change++) {
        uint8_t key_size = (uint8_t)change->key.size;
        tare_slice parts[] = {{&key_size, 1}, change->key, change->value};
        uint64_t hash =
            change == changes ? total.first_hash : tare_kv_hash(kv->index.secret, change->key);
        tare_wal_position position = tare_wal_put(
            kv->wal, change->deletes ? WAL_DELETION : WAL_DATA, parts, change->deletes ? 2 : 3);
        (void)tare_kv_note(kv, change->key, hash, position,
                           change->deletes ? 0 : record_size(change));
    }
    tare_wal_cover(kv->wal);
    kv->fruitless = 0;
    if (kv->seen_head != kv->wal->head) {
        kv->seen_head = kv->wal->head;
        tare_task_wake(&kv->task);
    }
    return TARE_OK;
}

tare_status tare_kv_put(tare_kv *kv, tare_slice key, tare_slice value, tare_waiter *waiter) {
    return tare_kv_apply(kv, &(tare_kv_change){key, value, false}, 1, waiter);
}

tare_status tare_kv_delete(tare_kv *kv, tare_slice key, tare_waiter *waiter) {
    tare_status status = tare_kv_get(kv, key, NULL, waiter);
    return status == TARE_OK ? tare_kv_apply(kv, &(tare_kv_change){key, {0}, true}, 1, waiter)
                             : status;
}

tare_status tare_kv_next(tare_kv *kv, uint32_t *cursor, tare_slice prefix, tare_slice *key,
                         tare_slice *value, tare_waiter *waiter) {
    tare_status status = tare_kv_ready(kv, waiter);
    uint32_t group = tare_kv_group(prefix);
    for (; status == TARE_OK && *cursor < kv->index.touched; ++*cursor) {
        const kv_entry *entry = &kv->index.entries[*cursor];
        if (waiter && tare_task_yields(waiter->task)) {
            return TARE_AGAIN;
        }
        tare_task_spend(&kv->task, 2);
        if (entry->detail == 0 || (group && entry->detail >> KV_SIZE_BITS != group)) {
            continue;
        }
        /* Keys that were added together tend to lie together. */
        status = read_entry(kv, entry, 512, key, value, waiter);
        if (status == TARE_AGAIN) {
            return status;
        }
        if (status != TARE_OK || tare_slice_starts_with(*key, prefix)) {
            ++*cursor;
            return status;
        }
    }
    return status == TARE_OK ? TARE_END : status;
}

const tare_kv_counters *tare_kv_count(tare_kv *kv) {
    kv->counters.keys = kv->index.usage;
    kv->counters.bytes.limit = tare_kv_capacity(kv, kv->wal->largest);
    return &kv->counters;
}

tare_status tare_kv_stop(tare_kv *kv, tare_waiter *waiter) {
    kv->status = TARE_ERROR_STATE;
    tare_waiter_cancel(&kv->waiter);
    tare_task_cancel(&kv->task);
    return tare_wal_stop(kv->wal, waiter);
}
