/* Where a download goes. A file is first written as FILE.tare-part, and gets its name only when it
 * is whole. FILE.tare-resume says where the part came from. Each call that returns false has
 * complained. */
#ifndef APP_DOWNLOAD_H
#define APP_DOWNLOAD_H

#include <tare/bytes.h>

typedef struct download {
    uint64_t size;       /* The bytes in hand. */
    char validator[256]; /* Names their version at the source; empty if they cannot be resumed. */
    const char *name, *source;
    char *path, *part_path, *note_path; /* NULL for standard output, a pipe or a device. */
    int file;
} download;

/* `path` is NULL or "-" for standard output. Close it either way. */
bool download_open(download *self, const char *path, const char *source);

/* The data that follows starts at `offset`: zero, or `size`. */
bool download_begin(download *self, uint64_t offset, tare_slice validator);
bool download_write(download *self, tare_slice data);
bool download_complete(download *self);

/* Leaves a part behind only if it can be resumed. */
void download_close(download *self);

#endif
