/* Files in a key-value store. Each file and folder has an id, which is where the log stood when it
 * was made; the root's is zero. docs/storage.md lists the keys. */
#ifndef TARE_STORE_STORED_PRIVATE_H
#define TARE_STORE_STORED_PRIVATE_H

#include <tare/stored_files.h>

/* The first byte of a key. An orphan's chunks belong to no name, or to none yet. */
enum { KEY_ENTRY = 1, KEY_CHUNK, KEY_ORPHAN };

#define STORED_KEY_HEAD 14
#define STORED_CHUNK_KEY (STORED_KEY_HEAD + 4)
#define STORED_ENTRY_SIZE 29

typedef struct stored_key {
    uint8_t bytes[TARE_KV_KEY_LIMIT];
} stored_key;

typedef struct stored_entry {
    uint64_t id, size;
    int64_t modified;
    uint32_t chunk_size; /* Zero for a folder. */
} stored_entry;

/* How far a path has been followed. */
typedef struct stored_walk {
    uint64_t folder;
    uint32_t done;
} stored_walk;

typedef struct stored_handle {
    tare_waiter waiter; /* With no task when the handle is free. */
    stored_entry entry;
    stored_walk walks[2];
    tare_wal_position position; /* What must be durable. */
    uint8_t *chunk;             /* While it is written. */
    uint32_t cursor;            /* Of a listing, or the bytes in `chunk`. */
    uint32_t names_version;     /* As of what it has looked up. */
    bool waits_for_room;
} stored_handle;

struct tare_stored_files {
    tare_files seam;
    tare_stored_files_config config;
    tare_loop *loop;
    stored_handle *handles;
    tare_usage usage;
    tare_pool chunks;
    tare_quota writers;
    uint32_t names_version;
    /* The sweeper, and the orphan whose chunks it is deleting. */
    tare_task task;
    tare_waiter waiter;
    uint64_t orphan;
    uint32_t orphan_chunks, cursor;
    bool counted, sweep_again, sweeping;
};

static inline tare_stored_files *stored_of(const tare_file *file) {
    return TARE_CONTAINER(file->files, tare_stored_files, seam);
}

/* stored_files.c */
tare_slice tare_stored_key(uint8_t *bytes, uint8_t kind, uint64_t id, tare_slice name);
tare_slice tare_stored_chunk_key(uint8_t bytes[STORED_CHUNK_KEY], uint64_t id, uint32_t chunk);
/* The file's handle, taken now if it has none. NULL if none is free. */
stored_handle *tare_stored_handle(tare_file *file);
/* Follows `path` to its last name, and gives that entry's key. */
tare_status tare_stored_walk(tare_stored_files *self, stored_handle *handle, stored_walk *walk,
                             tare_slice path, stored_key *bytes, tare_slice *key);
tare_status tare_stored_look_up(tare_stored_files *self, stored_handle *handle, tare_slice key,
                                stored_entry *entry);
tare_status tare_stored_next(tare_stored_files *self, stored_handle *handle, tare_slice *name,
                             stored_entry *entry);

/* stored_changes.c */
tare_status tare_stored_create(tare_file *file, tare_slice path);
tare_status tare_stored_write(tare_file *file, uint64_t offset, tare_slice data, size_t *size);
tare_status tare_stored_commit(tare_file *file, tare_slice path);
tare_status tare_stored_change(tare_file *work, int change, tare_slice path, tare_slice target);

/* stored_sweeper.c */
tare_slice tare_stored_orphan_key(uint8_t bytes[10], uint64_t id);
void tare_stored_sweep(tare_task *task);
void tare_stored_sweep_soon(tare_stored_files *self);

#endif
