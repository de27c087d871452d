/** @file
 * Storage on Linux: a block device in a file, and a folder that can be written. Each has a thread
 * that waits for the disk.
 * @ingroup port
 */
#ifndef TARE_POSIX_STORAGE_H
#define TARE_POSIX_STORAGE_H

#include <tare/block.h>
#include <tare/files.h>
#include <tare/loop.h>
#include <tare/memory.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_posix_disk tare_posix_disk;

/** Zero means the default. */
typedef struct tare_posix_disk_config {
    const char *path;
    /** The size of the device, if the file is missing or empty and so has to be made: a multiple of
     * 4,096. The file is sparse, and only its owner can read it. With zero, none is made. */
    uint64_t size;
    bool read_only;
    bool bypass_cache; /**< Drops what is read or flushed from the system's cache, for measuring. */
} tare_posix_disk_config;

#define TARE_POSIX_DISK_SIZE TARE_TAKE_SIZE(512)

/** Opens the file, and waits for the disk to do so. The device's unit is 512. A writer excludes
 * every other user, and readers exclude writers (`TARE_ERROR_LOCKED`). `TARE_ERROR_FOREIGN`,
 * `TARE_ERROR_NEWER` and `TARE_ERROR_CORRUPT`, as for a file that was cut short, leave it
 * untouched. After any other failure, `errno` has the cause. */
TARE_MUST_USE tare_status tare_posix_disk_open(tare_loop *loop,
                                               const tare_posix_disk_config *config,
                                               tare_memory *memory, tare_posix_disk **disk);
tare_block *tare_posix_disk_block(tare_posix_disk *disk);

/** Waits for its thread; pending requests never complete. Call it before the loop is stopped. */
void tare_posix_disk_close(tare_posix_disk *disk);

typedef struct tare_posix_files tare_posix_files;

#define TARE_POSIX_FILES_SIZE TARE_TAKE_SIZE(4096)

/** As `tare_posix_folder_open` of tare/posix.h, with listing and changes. Reads and writes go to
 * the system's cache from the loop; flushes are the thread's. Links are not listed. A file that
 * replaces another gets its permissions, less the umask. New content waits in the folder itself
 * under a name that the seam refuses, and what a cut left is removed here. */
TARE_MUST_USE tare_status tare_posix_files_open(tare_loop *loop, const char *path,
                                                tare_memory *memory, tare_posix_files **files);
tare_files *tare_posix_files_seam(tare_posix_files *files);

/** Close its files first, and call this before the loop is stopped. */
void tare_posix_files_close(tare_posix_files *files);

TARE_END_DECLARATIONS
#endif
