#include "state_folder.h"

#include "command.h"
#include "text_file.h"
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool state_file_path(const char *folder, const char *name, state_path *path) {
    const char *base = getenv("XDG_STATE_HOME");
    const char *tail = "/tare";
    if (folder) {
        base = folder;
        tail = "";
    } else if (!base || *base != '/') {
        const struct passwd *user = getenv("HOME") ? NULL : getpwuid(getuid());
        base = user ? user->pw_dir : getenv("HOME");
        tail = "/.local/state/tare";
    }
    if (!base || !*base) {
        return !complain(EXIT_USAGE, "HOME is not set; name a folder with server.state");
    }
    if (snprintf(path->text, sizeof path->text, "%s%s/%s", base, tail, name) >= PATH_MAX - 8) {
        return !complain(EXIT_USAGE, "server.state: the path is too long");
    }
    for (char *slash = path->text; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        if (mkdir(path->text, 0700) != 0 && errno != EEXIST && access(path->text, X_OK) != 0) {
            return !complain(EXIT_FAILED, "server.state: cannot make %s: %s", path->text,
                             strerror(errno));
        }
    }
    return true;
}

bool state_file_write(const state_path *path, tare_slice content) {
    char temporary[PATH_MAX + 8];
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path->text);
    int file = mkstemp(temporary);
    errno = file < 0 ? errno : ENOSPC;
    bool written = file >= 0 && write(file, content.data, content.size) == (ssize_t)content.size &&
                   fsync(file) == 0 && rename(temporary, path->text) == 0;
    if (!written) {
        complain(EXIT_FAILED, "cannot write %s: %s", path->text, strerror(errno));
    }
    if (file >= 0) {
        unlink(temporary);
        close(file);
    }
    int folder = open(dirname(temporary), O_RDONLY | O_DIRECTORY);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    return written;
}

bool state_line_read(const state_path *path, const char *mark, state_line *line) {
    *line = (state_line){.exists = access(path->text, F_OK) == 0 || errno != ENOENT};
    if (!line->exists) {
        return true;
    }
    char *text = read_text_file(path->text, sizeof line->text - 1);
    if (!text) {
        return false;
    }
    snprintf(line->text, sizeof line->text, "%s", text);
    free(text);
    tare_slice lines = tare_text(line->text);
    line->reader = tare_reader_of(tare_slice_trim(tare_slice_split(&lines, '\n')));
    tare_read_expect(&line->reader, tare_text(mark));
    if (line->reader.rest.size) {
        tare_read_expect(&line->reader, TARE_TEXT(" "));
    }
    return true;
}

bool state_line_write(const state_path *path, const char *mark, tare_slice content) {
    state_line line;
    snprintf(line.text, sizeof line.text, "%s %.*s\n", mark, (int)content.size,
             content.size ? (const char *)content.data : "");
    return state_file_write(path, tare_text(line.text));
}
