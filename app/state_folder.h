/* The private folder for what the gateway makes and keeps. Each call that returns false has
 * complained. */
#ifndef APP_STATE_FOLDER_H
#define APP_STATE_FOLDER_H

#include <limits.h>
#include <tare/reader.h>

typedef struct state_path {
    char text[PATH_MAX];
} state_path;

/* The path of `name` in `folder`, or with NULL in the XDG state folder. Makes the folder. */
bool state_file_path(const char *folder, const char *name, state_path *path);

/* Writes a file that only its owner can read. A power cut leaves the old content or the new. */
bool state_file_write(const state_path *path, tare_slice content);

typedef struct state_line {
    bool exists;
    tare_reader reader; /* After the mark. It has failed if the file has another. */
    char text[320];
} state_line;

/* A file of one line: a mark that names its format and version, a space, and the content. A missing
 * file is no failure. */
bool state_line_read(const state_path *path, const char *mark, state_line *line);
bool state_line_write(const state_path *path, const char *mark, tare_slice content);

#endif
