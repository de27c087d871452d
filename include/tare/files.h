/** @file
 * The seam between services and wherever files are kept, and files in ROM. Writable files are in a
 * folder (tare/posix_storage.h) or in a key-value store (tare/stored_files.h).
 *
 * Slow storage does not block. A call may return `TARE_AGAIN` and wake the file's task later;
 * repeat the same call then. No call keeps a pointer to the caller's path or buffer.
 * @ingroup store
 */
#ifndef TARE_FILES_H
#define TARE_FILES_H

#include <tare/task.h>
#include <tare/writer.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_files tare_files;

/** Owned by the caller, and zero before its first use. */
typedef struct tare_file {
    uint64_t size;
    uint64_t version; /**< Differs whenever the content may. */
    int64_t modified; /**< Seconds since 1970, or zero if unknown. */
    bool is_folder;
    /* For the implementation. */
    uint8_t phase;
    tare_files *files;
    tare_task *task;
    uintptr_t handle;
} tare_file;

/** For writers of storage. `open` gets a checked path, and `handle` is zero on its first call.
 * `close`, which may be NULL, also follows an `open` that failed or did not complete. */
typedef struct tare_files_operations {
    tare_status (*open)(tare_file *file, tare_slice path);
    tare_status (*read)(tare_file *file, uint64_t offset, tare_span buffer, size_t *size);
    void (*close)(tare_file *file);
} tare_files_operations;

enum { TARE_FILES_MAKE_FOLDER = 1, TARE_FILES_REMOVE, TARE_FILES_RENAME };

/** For writers of storage that can be listed and changed. `create` and `change` start as `open`
 * does, and get paths that are checked and not the root. */
typedef struct tare_files_changes {
    tare_status (*list)(tare_file *folder, tare_writer *name, tare_file *facts);
    tare_status (*create)(tare_file *file, tare_slice path);
    tare_status (*write)(tare_file *file, uint64_t offset, tare_slice data, size_t *size);
    tare_status (*commit)(tare_file *file, tare_slice path);
    tare_status (*change)(tare_file *work, int change, tare_slice path, tare_slice target);
} tare_files_changes;

struct tare_files {
    const tare_files_operations *operations;
    const tare_files_changes *changes; /**< Or NULL: their calls give `TARE_ERROR_READ_ONLY`. */
};

/** Opens a file or folder for reading. `path` is names joined by `/`; empty is the root. A name
 * that is empty, `.` or `..`, or has a backslash or a control character, gives
 * `TARE_ERROR_NOT_FOUND`. After a failure the file is closed. */
TARE_MUST_USE tare_status tare_file_open(tare_file *file, tare_files *files, tare_slice path,
                                         tare_task *task);

/** Reads at least one byte into a `buffer` that is not empty, or gives `TARE_END`. */
TARE_MUST_USE tare_status tare_file_read(tare_file *file, uint64_t offset, tare_span buffer,
                                         size_t *size);

/** The longest name within a folder, on any storage. */
#define TARE_FILE_NAME_LIMIT 255

/** Appends the next name in an open folder to `name`, and sets the four public fields of `facts`,
 * which is not opened. Gives `TARE_END` after the last. The order is arbitrary; an entry that is
 * there throughout comes once. After `TARE_ERROR_SPACE` that entry is passed over. */
TARE_MUST_USE tare_status tare_file_list(tare_file *folder, tare_writer *name, tare_file *facts);

/** Starts new content for `path`. Nobody sees it before `tare_file_commit`; a close or a power cut
 * before that leaves the old file. Fails with `TARE_ERROR_NOT_FOUND` if there is no folder to hold
 * it, `TARE_ERROR_EXISTS` if `path` is a folder, `TARE_ERROR_LIMIT` if the name is too long, and
 * `TARE_ERROR_ARGUMENT` for a path that `tare_file_open` would refuse. The file is then closed. */
TARE_MUST_USE tare_status tare_file_create(tare_file *file, tare_files *files, tare_slice path,
                                           tare_task *task);

/** Writes at least one byte of `data`, which is not empty, to a created file. Storage may take only
 * `file->size` as the offset, and give `TARE_ERROR_UNSUPPORTED` for any other. */
TARE_MUST_USE tare_status tare_file_write(tare_file *file, uint64_t offset, tare_slice data,
                                          size_t *size);

/** Puts the created content at `path`, which is the one it was created for, in one step. `TARE_OK`
 * means that it is durable. Set `file->modified` first for a time other than now. Then close. */
TARE_MUST_USE tare_status tare_file_commit(tare_file *file, tare_slice path);

/** Each of these three is one step, and durable on `TARE_OK`. `work` is a closed file that holds
 * the call while it is pending, and is closed again afterwards. They fail as `tare_file_create`
 * does, and with `TARE_ERROR_DENIED` for the root. */
TARE_MUST_USE tare_status tare_files_make_folder(tare_file *work, tare_files *files,
                                                 tare_slice path, tare_task *task);
/** A file, or a folder that is empty (`TARE_ERROR_NOT_EMPTY`). Open files stay readable. */
TARE_MUST_USE tare_status tare_files_remove(tare_file *work, tare_files *files, tare_slice path,
                                            tare_task *task);
/** A file may replace a file; any other target that is there gives `TARE_ERROR_EXISTS`. A target
 * inside `path` gives `TARE_ERROR_ARGUMENT`. */
TARE_MUST_USE tare_status tare_files_rename(tare_file *work, tare_files *files, tare_slice path,
                                            tare_slice target, tare_task *task);

/** Also gives up a pending call, which may yet take effect. Harmless on a closed file. */
void tare_file_close(tare_file *file);

typedef struct tare_rom_entry {
    const char *path; /**< Such as "css/site.css". */
    const void *data;
    size_t size;
} tare_rom_entry;

/** The fields are private. */
typedef struct tare_rom {
    /** @privatesection */
    tare_files files;
    const tare_rom_entry *entries;
    uint32_t version;
} tare_rom;

/** `entries` ends with a NULL path and is not copied. Reads all content once, for the version. */
tare_files *tare_rom_files(tare_rom *rom, const tare_rom_entry *entries);

TARE_END_DECLARATIONS
#endif
