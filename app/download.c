#include "download.h"

#include "command.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <tare/encoding.h>
#include <tare/hash.h>
#include <unistd.h>

#define NOTE_MARK "tare-resume 1\n"

static bool cannot_write(const download *self) {
    return !complain(EXIT_FAILED, "cannot write to %s: %s", self->name, strerror(errno));
}

static char *joined(const char *path, const char *suffix) {
    char *text;
    return path && asprintf(&text, "%s%s", path, suffix) >= 0 ? text : NULL;
}

/* A URL may hold a secret, so the note has only digests. */
static bool write_digest(tare_slice text, char digits[DOWNLOAD_DIGITS]) {
    uint8_t digest[DOWNLOAD_DIGITS / 2];
    tare_writer writer = tare_writer_of(digits, DOWNLOAD_DIGITS);
    tare_writer_fail(&writer, tare_hash_compute(&tare_sha256, text, digest));
    tare_hex_encode(&writer, tare_slice_of(digest, sizeof digest));
    return writer.status == TARE_OK;
}

static bool name_subject(download_subject subject, char digits[DOWNLOAD_DIGITS]) {
    char text[DOWNLOAD_DIGITS + sizeof subject.total];
    tare_writer total = tare_writer_of(text + DOWNLOAD_DIGITS, sizeof subject.total);
    tare_write_be(&total, (uint32_t)(subject.total >> 32), 4);
    tare_write_be(&total, (uint32_t)subject.total, 4);
    return write_digest(subject.place, text) &&
           write_digest(tare_slice_of(text, sizeof text), digits);
}

/* After its mark, the note is one line: the digests of the source and the subject, and the
 * validator. */
static void read_note(download *self) {
    char own[DOWNLOAD_DIGITS];
    const size_t digests = sizeof own + sizeof self->subject;
    char line[sizeof own + sizeof self->subject + sizeof self->validator + 1];
    FILE *note = fopen(self->note_path, "r");
    if (!note) {
        return;
    }
    bool marked = fgets(line, sizeof line, note) && strcmp(line, NOTE_MARK) == 0;
    size_t size =
        marked && write_digest(tare_text(self->source), own) && fgets(line, sizeof line, note)
            ? strcspn(line, "\n")
            : 0;
    if (size > digests && line[size] == '\n' && memcmp(line, own, sizeof own) == 0) {
        memcpy(self->subject, line + sizeof own, sizeof self->subject);
        memcpy(self->validator, line + digests, size - digests);
    }
    fclose(note);
}

static bool write_note(const download *self) {
    char own[DOWNLOAD_DIGITS];
    FILE *note = write_digest(tare_text(self->source), own) ? fopen(self->note_path, "wx") : NULL;
    if (note) {
        fprintf(note, NOTE_MARK "%.*s%.*s%s\n", DOWNLOAD_DIGITS, own, DOWNLOAD_DIGITS,
                self->subject, self->validator);
    }
    return note && fclose(note) == 0;
}

bool download_open(download *self, const char *path, const char *source) {
    *self = (download){.name = "standard output", .source = source, .file = STDOUT_FILENO};
    if (!path || strcmp(path, "-") == 0) {
        return true;
    }
    self->name = path;
    self->file = -1;
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        self->file = open(path, O_WRONLY);
        return self->file >= 0 || cannot_write(self);
    }
    self->path = exists ? realpath(path, NULL) : strdup(path);
    self->part_path = joined(self->path, ".tare-part");
    self->note_path = joined(self->path, ".tare-resume");
    int file = self->part_path && self->note_path
                   ? open(self->part_path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW,
                          exists ? (old.st_mode & 0777) | 0200 : 0666)
                   : -1;
    if (file < 0) {
        return cannot_write(self);
    }
    if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(file);
        return !complain(EXIT_FAILED, "another download is writing to %s", path);
    }
    self->file = file;
    off_t size = lseek(file, 0, SEEK_END);
    self->size = size > 0 ? (uint64_t)size : 0;
    read_note(self);
    return true;
}

static bool has_subject(const download *self, download_subject subject) {
    char digits[DOWNLOAD_DIGITS];
    return name_subject(subject, digits) && memcmp(digits, self->subject, sizeof digits) == 0;
}

/* The first reply need not have told its length. */
bool download_is_of(const download *self, download_subject subject) {
    return has_subject(self, subject) ||
           has_subject(self, (download_subject){subject.place, UINT64_MAX});
}

bool download_begin(download *self, uint64_t offset, tare_slice validator,
                    download_subject subject) {
    if (offset) {
        return true;
    }
    if (self->size && !self->path) {
        return !complain(EXIT_FAILED, "the transfer was cut, and the server cannot continue it; "
                                      "with --output FILE it would start again");
    }
    self->size = 0;
    memset(self->validator, 0, sizeof self->validator);
    if (validator.size && validator.size < sizeof self->validator &&
        name_subject(subject, self->subject)) {
        memcpy(self->validator, validator.data, validator.size);
    }
    /* In this order, old bytes never lie beside a new note. */
    return !self->path ||
           ((unlink(self->note_path) == 0 || errno == ENOENT) && ftruncate(self->file, 0) == 0 &&
            (!*self->validator || write_note(self))) ||
           cannot_write(self);
}

bool download_write(download *self, tare_slice data) {
    while (data.size) {
        ssize_t size = write(self->file, data.data, data.size);
        if (size < 0 && errno != EINTR) {
            return cannot_write(self);
        }
        size_t written = size < 0 ? 0 : (size_t)size;
        self->size += written;
        data = tare_slice_after(data, written);
    }
    return true;
}

bool download_complete(download *self) {
    if (self->path && (fsync(self->file) != 0 || rename(self->part_path, self->path) != 0)) {
        return cannot_write(self);
    }
    *self->validator = '\0';
    return true;
}

void download_close(download *self) {
    if (self->path && self->file >= 0 && (!*self->validator || self->size == 0)) {
        unlink(self->note_path);
        unlink(self->part_path);
    }
    if (self->file > STDERR_FILENO) {
        close(self->file);
    }
    free(self->path);
    free(self->part_path);
    free(self->note_path);
}
