/** @file
 * The seam between services and wherever files are kept, and files in ROM.
 *
 * Slow storage does not block. A call may return `TARE_AGAIN` and wake the file's task later;
 * repeat the same call then. No call keeps a pointer to the caller's path or buffer.
 * @ingroup store
 */
#ifndef TARE_FILES_H
#define TARE_FILES_H

#include <tare/task.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_files tare_files;

/** Owned by the caller, and zero before its first use. */
typedef struct tare_file {
    uint64_t size;
    uint64_t version; /**< Differs whenever the content may. */
    int64_t modified; /**< Seconds since 1970, or zero if unknown. */
    bool is_folder;
    /* For the implementation. */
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

struct tare_files {
    const tare_files_operations *operations;
};

/** Opens a file or folder for reading. `path` is names joined by `/`; empty is the root. A name
 * that is empty, `.` or `..`, or has a backslash or a control character, gives
 * `TARE_ERROR_NOT_FOUND`. After a failure the file is closed. */
TARE_MUST_USE tare_status tare_file_open(tare_file *file, tare_files *files, tare_slice path,
                                         tare_task *task);

/** Reads at least one byte into a `buffer` that is not empty, or gives `TARE_END`. */
TARE_MUST_USE tare_status tare_file_read(tare_file *file, uint64_t offset, tare_span buffer,
                                         size_t *size);

/** Also gives up a pending call. Harmless on a closed file. */
void tare_file_close(tare_file *file);

typedef struct tare_rom_entry {
    const char *path; /**< Such as "css/site.css". */
    const void *data;
    size_t size;
} tare_rom_entry;

/** The fields are private. */
typedef struct tare_rom {
    tare_files files;
    const tare_rom_entry *entries;
    uint32_t version;
} tare_rom;

/** `entries` ends with a NULL path and is not copied. Reads all content once, for the version. */
tare_files *tare_rom_files(tare_rom *rom, const tare_rom_entry *entries);

TARE_END_DECLARATIONS
#endif
