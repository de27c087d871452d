/** @file
 * Writable files and folders in a key-value store, behind the file seam of tare/files.h.
 *
 * A file is written from start to end, and takes one key and one more for each chunk. Keys that
 * start with a byte below 4 are the files'; others are free for the application.
 * @ingroup store
 */
#ifndef TARE_STORED_FILES_H
#define TARE_STORED_FILES_H

#include <tare/files.h>
#include <tare/kv.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_stored_files tare_stored_files;

/** Zero means the default. Past either count, a call fails with `TARE_ERROR_EXHAUSTED`. */
typedef struct tare_stored_files_config {
    tare_kv *kv;      /**< With a record limit of at least 640. */
    uint32_t handles; /**< Open files and pending calls. Default 8. */
    uint32_t writers; /**< Files being written. Default 2. */
    /** For new files; at most 24 bytes less than the store's record limit. Default 1,000. */
    uint32_t chunk_size;
} tare_stored_files_config;

/** The longest name within a folder. */
#define TARE_STORED_NAME_LIMIT 241

#define TARE_STORED_FILES_SIZE(handles, writers, chunk_size)              \
    TARE_TAKE_SIZE(128 + 40 * sizeof(void *) +                            \
                   TARE_DEFAULT(handles, 8) * (96 + 8 * sizeof(void *)) + \
                   TARE_DEFAULT(writers, 2) * TARE_ALIGN(TARE_DEFAULT(chunk_size, 1000)))
size_t tare_stored_files_size(const tare_stored_files_config *config);

/** The store need not be ready yet. What interrupted writes left is removed in the background. */
TARE_MUST_USE tare_status tare_stored_files_start(tare_loop *loop,
                                                  const tare_stored_files_config *config,
                                                  tare_memory *memory, tare_stored_files **files);

/** What services are handed. */
tare_files *tare_stored_files_seam(tare_stored_files *files);

const tare_usage *tare_stored_files_usage(const tare_stored_files *files);

/** After every file is closed, and before the store is stopped. */
void tare_stored_files_stop(tare_stored_files *files);

TARE_END_DECLARATIONS
#endif
