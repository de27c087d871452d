/* Where a download goes. A file is first written as FILE.tare-part, and gets its name only when it
 * is whole. FILE.tare-resume says where the part came from. Each call that returns false has
 * complained. */
#ifndef APP_DOWNLOAD_H
#define APP_DOWNLOAD_H

#include <tare/bytes.h>

#define DOWNLOAD_DIGITS 64

/* What a validator speaks of. Two files may well have the same one. */
typedef struct download_subject {
    tare_slice place; /* Where the data comes from, after any redirect. */
    uint64_t total;   /* UINT64_MAX if it is not known. */
} download_subject;

typedef struct download {
    uint64_t size;       /* The bytes in hand. */
    char validator[256]; /* Names their version at the source; empty if they cannot be resumed. */
    char subject[DOWNLOAD_DIGITS]; /* The digest of their `download_subject`. */
    const char *name, *source;
    char *path, *part_path, *note_path; /* NULL for standard output, a pipe or a device. */
    int file;
} download;

/* `path` is NULL or "-" for standard output. Close it either way. */
bool download_open(download *self, const char *path, const char *source);

/* Whether the bytes in hand are of `subject`. This does not complain. */
bool download_is_of(const download *self, download_subject subject);

/* The data that follows starts at `offset`: zero, or `size`. */
bool download_begin(download *self, uint64_t offset, tare_slice validator,
                    download_subject subject);
bool download_write(download *self, tare_slice data);
bool download_complete(download *self);

/* Leaves a part behind only if it can be resumed. */
void download_close(download *self);

#endif
