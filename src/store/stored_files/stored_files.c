/* Start-up, names, and reading. */
#include "stored_private.h"

#include "../../core/endian.h"
#include <string.h>
#include <tare/number.h>
#include <tare/reader.h>

_Static_assert(sizeof(tare_stored_files) + TARE_ALIGNMENT <= 128 + 40 * sizeof(void *) &&
                   sizeof(stored_handle) <= 96 + 8 * sizeof(void *) &&
                   STORED_KEY_HEAD + TARE_STORED_NAME_LIMIT == TARE_KV_KEY_LIMIT,
               "TARE_STORED_FILES_SIZE covers the state");

/* The id is in hex so that the first slash is the one after it, by which keys are grouped. */
tare_slice tare_stored_key(uint8_t *bytes, uint8_t kind, uint64_t id, tare_slice name) {
    tare_writer key = tare_writer_of(bytes, STORED_KEY_HEAD + name.size);
    tare_write_u8(&key, kind);
    tare_write_hex_number(&key, id & 0xffffffffffffU, 12);
    tare_write_u8(&key, '/');
    tare_write_bytes(&key, name);
    return tare_written(&key);
}

tare_slice tare_stored_chunk_key(uint8_t bytes[STORED_CHUNK_KEY], uint64_t id, uint32_t chunk) {
    uint8_t number[4];
    tare_store_le32(number, chunk);
    return tare_stored_key(bytes, KEY_CHUNK, id, tare_slice_of(number, sizeof number));
}

static tare_status read_entry(tare_slice value, stored_entry *entry) {
    tare_reader reader = tare_reader_of(value);
    if (tare_read_u8(&reader) > 1) {
        return TARE_ERROR_NEWER;
    }
    entry->id = tare_read_le64(&reader);
    entry->size = tare_read_le64(&reader);
    entry->modified = (int64_t)tare_read_le64(&reader);
    entry->chunk_size = tare_read_le(&reader, 4);
    return tare_reader_finish(&reader) == TARE_OK && entry->size <= UINT32_MAX ? TARE_OK
                                                                               : TARE_ERROR_CORRUPT;
}

tare_status tare_stored_look_up(tare_stored_files *self, stored_handle *handle, tare_slice key,
                                stored_entry *entry) {
    tare_slice value;
    tare_status status = tare_kv_get(self->config.kv, key, &value, &handle->waiter);
    return status == TARE_OK ? read_entry(value, entry) : status;
}

tare_status tare_stored_walk(tare_stored_files *self, stored_handle *handle, stored_walk *walk,
                             tare_slice path, stored_key *bytes, tare_slice *key) {
    for (;;) {
        tare_slice rest = tare_slice_after(path, walk->done);
        tare_slice name = tare_slice_split(&rest, '/');
        if (name.size > TARE_STORED_NAME_LIMIT) {
            return TARE_ERROR_LIMIT;
        }
        *key = tare_stored_key(bytes->bytes, KEY_ENTRY, walk->folder, name);
        if (rest.size == 0) {
            return tare_kv_ready(self->config.kv, &handle->waiter);
        }
        stored_entry entry;
        tare_status status = tare_stored_look_up(self, handle, *key, &entry);
        if (status != TARE_OK || entry.chunk_size) {
            return status != TARE_OK ? status : TARE_ERROR_NOT_FOUND;
        }
        *walk = (stored_walk){entry.id, (uint32_t)(path.size - rest.size)};
    }
}

stored_handle *tare_stored_handle(tare_file *file) {
    tare_stored_files *self = stored_of(file);
    for (uint32_t i = 0; !file->handle && i < self->config.handles; i++) {
        if (!self->handles[i].waiter.task) {
            /* A caller with no task polls, and the sweeper does not mind its wake-ups. */
            self->handles[i] = (stored_handle){.waiter.task = file->task ? file->task : &self->task,
                                               .names_version = self->names_version};
            file->handle = i + 1;
            self->usage.used++;
            self->usage.peak = i + 1 > self->usage.peak ? i + 1 : self->usage.peak;
        }
    }
    self->usage.refusals += !file->handle;
    return file->handle ? &self->handles[file->handle - 1] : NULL;
}

static void tell(const stored_entry *entry, tare_file *facts) {
    facts->size = entry->size;
    facts->version = entry->id;
    facts->modified = entry->modified;
    facts->is_folder = entry->chunk_size == 0;
}

static tare_status open_stored(tare_file *file, tare_slice path) {
    tare_stored_files *self = stored_of(file);
    stored_handle *handle = tare_stored_handle(file);
    if (!handle) {
        return TARE_ERROR_EXHAUSTED;
    }
    stored_key bytes;
    tare_slice key;
    tare_status status = tare_stored_walk(self, handle, &handle->walks[0], path, &bytes, &key);
    if (status == TARE_OK && path.size) {
        status = tare_stored_look_up(self, handle, key, &handle->entry);
    }
    tell(&handle->entry, file);
    return status == TARE_ERROR_LIMIT ? TARE_ERROR_NOT_FOUND : status;
}

static tare_status read_stored(tare_file *file, uint64_t offset, tare_span buffer, size_t *size) {
    stored_handle *handle = tare_stored_handle(file);
    const stored_entry *entry = &handle->entry;
    if (handle->chunk || entry->chunk_size == 0 || offset >= entry->size) {
        return handle->chunk || entry->chunk_size == 0 ? TARE_ERROR_STATE : TARE_END;
    }
    uint8_t bytes[STORED_CHUNK_KEY];
    tare_slice chunk;
    tare_slice key = tare_stored_chunk_key(bytes, entry->id, (uint32_t)offset / entry->chunk_size);
    tare_status status = tare_kv_get(stored_of(file)->config.kv, key, &chunk, &handle->waiter);
    if (status != TARE_OK) {
        return status == TARE_ERROR_NOT_FOUND ? TARE_ERROR_CORRUPT : status;
    }
    chunk = tare_slice_after(chunk, (uint32_t)offset % entry->chunk_size);
    *size = tare_min(chunk.size, buffer.size);
    memcpy(buffer.data, chunk.data, *size);
    return chunk.size ? TARE_OK : TARE_ERROR_CORRUPT;
}

tare_status tare_stored_next(tare_stored_files *self, stored_handle *handle, tare_slice *name,
                             stored_entry *entry) {
    uint8_t bytes[STORED_KEY_HEAD];
    tare_slice prefix = tare_stored_key(bytes, KEY_ENTRY, handle->entry.id, tare_text(NULL));
    tare_slice value;
    tare_status status =
        tare_kv_next(self->config.kv, &handle->cursor, prefix, name, &value, &handle->waiter);
    if (status != TARE_OK) {
        return status;
    }
    *name = tare_slice_after(*name, STORED_KEY_HEAD);
    return read_entry(value, entry);
}

static tare_status list_stored(tare_file *folder, tare_writer *name, tare_file *facts) {
    tare_slice found;
    stored_entry entry;
    tare_status status =
        tare_stored_next(stored_of(folder), tare_stored_handle(folder), &found, &entry);
    if (status != TARE_OK) {
        return status;
    }
    tell(&entry, facts);
    tare_write_bytes(name, found);
    return name->status;
}

static void close_stored(tare_file *file) {
    tare_stored_files *self = stored_of(file);
    if (!file->handle) {
        return;
    }
    stored_handle *handle = tare_stored_handle(file);
    uint8_t bytes[10];
    if (handle->chunk) {
        tare_quota_give(&self->writers, handle->chunk);
    }
    if (tare_kv_get(self->config.kv, tare_stored_orphan_key(bytes, handle->entry.id), NULL, NULL) ==
        TARE_OK) {
        tare_stored_sweep_soon(self);
    }
    tare_waiter_cancel(&handle->waiter);
    *handle = (stored_handle){0};
    file->handle = 0;
    self->usage.used--;
}

size_t tare_stored_files_size(const tare_stored_files_config *config) {
    return tare_too_large(config->handles, 160) || config->chunk_size > 1U << 20 ||
                   tare_too_large(config->writers, TARE_DEFAULT(config->chunk_size, 1000))
               ? SIZE_MAX
               : TARE_STORED_FILES_SIZE(config->handles, config->writers, config->chunk_size);
}

tare_status tare_stored_files_start(tare_loop *loop, const tare_stored_files_config *config,
                                    tare_memory *memory, tare_stored_files **files) {
    static const tare_files_operations reading = {open_stored, read_stored, close_stored};
    static const tare_files_changes changes = {list_stored, tare_stored_create, tare_stored_write,
                                               tare_stored_commit, tare_stored_change};
    tare_stored_files_config full = {config->kv, (uint32_t)TARE_DEFAULT(config->handles, 8),
                                     (uint32_t)TARE_DEFAULT(config->writers, 2),
                                     (uint32_t)TARE_DEFAULT(config->chunk_size, 1000)};
    size_t limit = full.kv ? tare_wal_record_limit(tare_kv_wal(full.kv)) : 0;
    if (limit < 640 || full.chunk_size > limit - 24) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_stored_files *self = tare_memory_take(memory, tare_stored_files_size(&full));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    *self = (tare_stored_files){.seam = {&reading, &changes},
                                .config = full,
                                .loop = loop,
                                .handles = (void *)((uint8_t *)self + TARE_ALIGN(sizeof *self)),
                                .usage.limit = full.handles,
                                .waiter.task = &self->task};
    size_t handles_size = TARE_ALIGN(full.handles * sizeof *self->handles);
    memset(self->handles, 0, handles_size);
    tare_pool_init(&self->chunks, (uint8_t *)self->handles + handles_size,
                   TARE_ALIGN(full.chunk_size), full.writers);
    tare_task_init(&self->task, tare_loop_scheduler(loop), tare_stored_sweep);
    tare_stored_sweep_soon(self);
    *files = self;
    return tare_quota_init(&self->writers, &self->chunks, 0, 0);
}

tare_files *tare_stored_files_seam(tare_stored_files *files) {
    return &files->seam;
}

const tare_usage *tare_stored_files_usage(const tare_stored_files *files) {
    return &files->usage;
}

void tare_stored_files_stop(tare_stored_files *files) {
    tare_waiter_cancel(&files->waiter);
    tare_task_cancel(&files->task);
}
