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

/** A folder behind the file seam. Hand `&folder.files` to a service. */
typedef struct tare_posix_folder {
    tare_files files;
    int root;
} tare_posix_folder;

/** Nothing outside `path` can be reached through it. Relative links that stay inside are followed
 * on Linux 5.6 and later; elsewhere none is. Reads wait for the disk, so keep it on a local one. */
TARE_MUST_USE tare_status tare_posix_folder_open(tare_posix_folder *folder, const char *path);
void tare_posix_folder_close(tare_posix_folder *folder);

TARE_END_DECLARATIONS
#endif
