/* Text files as people save them. */
#ifndef APP_TEXT_FILE_H
#define APP_TEXT_FILE_H

#include <tare/bytes.h>

/* Complains and returns false on a failure, or above `limit` bytes. The caller frees the data. */
bool read_whole_file(const char *path, size_t limit, tare_span *content);

/* What `read_text_file` makes of a file's bytes, or NULL if they are not text. */
char *decode_text(tare_slice bytes);

/* Reads a whole file as terminated UTF-8 with LF line ends and no byte order mark. It may be saved
 * as UTF-8 or UTF-16, with any line ends. Complains and returns NULL on a failure, or above `limit`
 * bytes. The caller frees the text. */
char *read_text_file(const char *path, size_t limit);

#endif
