/* The private folder for what the gateway makes and keeps. Each call that returns false has
 * complained. */
#ifndef APP_STATE_FOLDER_H
#define APP_STATE_FOLDER_H

#include <limits.h>
#include <tare/bytes.h>

typedef struct state_path {
    char text[PATH_MAX];
} state_path;

/* The path of `name` in `folder`, or with NULL in the XDG state folder. Makes the folder. */
bool state_file_path(const char *folder, const char *name, state_path *path);

/* Writes a file that only its owner can read. A power cut leaves the old content or the new. */
bool state_file_write(const state_path *path, tare_slice content);

#endif
