/** @file
 * The port for desktop and server systems. On Linux it waits with epoll, so idle connections cost
 * no time. Its configuration, size, counters and stop call are those of tare/sockets.h.
 * @ingroup port
 */
#ifndef TARE_POSIX_H
#define TARE_POSIX_H

#include <tare/files.h>
#include <tare/sockets.h>

TARE_BEGIN_DECLARATIONS

/** `config` may be NULL, and is copied. Entropy is the system's unless `config->random` is set. */
TARE_MUST_USE tare_status tare_posix_start(const tare_sockets_config *config, tare_memory *memory,
                                           tare_loop **loop);

/** A folder behind the file seam, for the services of one loop. Hand them `&folder.files`; the
 * other fields are private. It must not move. */
typedef struct tare_posix_folder {
    tare_files files;
    /** @privatesection */
    int root;
    tare_task forget;
    tare_time turn;
    struct tare_posix_recent {
        tare_file file;
        tare_status status;
        uint32_t users;
        uint8_t path_size; /* Zero once it is too old to share. */
        uint8_t path[95];
    } recent[8];
} tare_posix_folder;

/** Nothing outside `path` can be reached through it. Relative links that stay inside are followed
 * on Linux 5.6 and later; elsewhere none is. Reads wait for the disk, so keep it on a local one. */
TARE_MUST_USE tare_status tare_posix_folder_open(tare_posix_folder *folder, const char *path);
/** Stop its services first, and call this before the loop's memory goes. */
void tare_posix_folder_close(tare_posix_folder *folder);

TARE_END_DECLARATIONS
#endif
