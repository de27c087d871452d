/* A folder that can be listed and changed. New content is written under a temporary name, flushed,
 * and renamed; then the folder that holds the name is flushed. */
#include "posix_private.h"

#include <tare/posix_storage.h>

#ifdef __linux__
#include <dirent.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <tare/number.h>

/* The seam refuses a control character, so no user can name or see these. */
#define TEMPORARY "\001tare-"
#define FLUSHES 64

enum { PLAIN, CREATED, FLUSHING_CONTENT, FLUSHING_NAME, DONE };
enum { FREE, WAITING, RUNNING, ENDED };

typedef struct pending_flush {
    uintptr_t owner; /* The file's handle, or zero once it has given up. */
    tare_task *task;
    int descriptors[2];
    tare_status status;
    uint8_t state;
    bool chosen; /* For the thread. */
} pending_flush;

struct tare_posix_files {
    tare_files seam;
    tare_posix_worker worker;
    int root;
    pending_flush flushes[FLUSHES];
};

_Static_assert(TARE_TAKE_SIZE(sizeof(tare_posix_files)) <= TARE_POSIX_FILES_SIZE, "the state fits");

/* A name, and the open folder that holds it. */
typedef struct place {
    int folder;
    char name[TARE_FILE_NAME_LIMIT + 1];
} place;

static tare_posix_files *owner_of(const tare_file *file) {
    return TARE_CONTAINER(file->files, tare_posix_files, seam);
}

static int descriptor_of(const tare_file *file) {
    return (int)file->handle - 1;
}

static void release(int descriptor) {
    if (descriptor >= 0) {
        close(descriptor);
    }
}

static tare_status checked(int result) {
    return result >= 0 ? TARE_OK : tare_posix_status(errno);
}

static void work(tare_posix_worker *worker) {
    pending_flush *flushes = TARE_CONTAINER(worker, tare_posix_files, worker)->flushes;
    for (pending_flush *flush = flushes; flush < flushes + FLUSHES; flush++) {
        for (int i = 0; flush->chosen && i < 2 && flush->descriptors[i] >= 0; i++) {
            flush->status = flush->status ? flush->status : checked(fsync(flush->descriptors[i]));
        }
    }
}

static void run(tare_task *task) {
    tare_posix_files *self = TARE_CONTAINER(task, tare_posix_files, worker.task);
    bool any = false;
    if (!tare_posix_worker_is_idle(&self->worker)) {
        return;
    }
    for (pending_flush *flush = self->flushes; flush < self->flushes + FLUSHES; flush++) {
        if (flush->state == RUNNING) {
            release(flush->descriptors[0]);
            release(flush->descriptors[1]);
            flush->state = flush->owner ? ENDED : FREE;
            tare_task_wake(flush->task);
        }
        flush->chosen = flush->state == WAITING;
        flush->state = flush->chosen ? RUNNING : flush->state;
        any |= flush->chosen;
    }
    if (any) {
        tare_posix_worker_ask(&self->worker);
    }
}

/* With a handle of zero, a free one. */
static pending_flush *flush_of(tare_posix_files *self, uintptr_t handle) {
    for (pending_flush *flush = self->flushes; flush < self->flushes + FLUSHES; flush++) {
        if (flush->owner == handle && (flush->state == FREE) == !handle) {
            return flush;
        }
    }
    return NULL;
}

/* Takes over the descriptors. A free entry must be there. */
static tare_status begin_flush(tare_file *file, uint8_t phase, int first, int second) {
    pending_flush *flush = flush_of(owner_of(file), 0);
    flush->owner = file->handle;
    flush->task = file->task;
    flush->descriptors[0] = first;
    flush->descriptors[1] = second;
    flush->status = first >= 0 ? TARE_OK : TARE_ERROR_EXHAUSTED;
    flush->state = WAITING;
    file->phase = phase;
    tare_task_wake(&owner_of(file)->worker.task);
    return TARE_AGAIN;
}

static void forget_flush(pending_flush *flush) {
    flush->owner = 0;
    flush->task = NULL;
    flush->state = flush->state == ENDED ? FREE : flush->state;
}

static tare_status end_flush(tare_file *file) {
    pending_flush *flush = flush_of(owner_of(file), file->handle);
    if (!flush || flush->state != ENDED) {
        return flush ? TARE_AGAIN : TARE_ERROR_STATE;
    }
    forget_flush(flush);
    return flush->status;
}

/* Close `at->folder` afterwards, whatever the result. */
static tare_status find_place(const tare_posix_files *self, tare_slice path, place *at) {
    size_t start = path.size;
    while (start && path.data[start - 1] != '/') {
        start--;
    }
    at->folder = -1;
    if (path.size - start > TARE_FILE_NAME_LIMIT || path.size >= 1024) {
        return TARE_ERROR_LIMIT;
    }
    memcpy(at->name, path.data + start, path.size - start);
    at->name[path.size - start] = '\0';
    tare_file folder = {0};
    tare_status status =
        tare_posix_open_beneath(self->root, &folder, tare_slice_first(path, start ? start - 1 : 0));
    at->folder = descriptor_of(&folder);
    return status == TARE_OK && !folder.is_folder ? TARE_ERROR_NOT_FOUND : status;
}

/* Zero if there is nothing. */
static mode_t mode_at(const place *at) {
    struct stat facts;
    return fstatat(at->folder, at->name, &facts, AT_SYMLINK_NOFOLLOW) == 0 ? facts.st_mode : 0;
}

static mode_t kind_at(const place *at) {
    return mode_at(at) & S_IFMT;
}

static const char *temporary_name(const tare_file *file, char text[32]) {
    tare_writer name = tare_writer_of(text, 32);
    tare_write_text(&name, TEMPORARY);
    tare_write_hex_number(&name, file->version, 1);
    tare_write_u8(&name, 0);
    return text;
}

static tare_status create_file(tare_file *file, tare_slice path) {
    tare_posix_files *self = owner_of(file);
    place at;
    char name[32];
    tare_status status = find_place(self, path, &at);
    mode_t old = status == TARE_OK ? mode_at(&at) : 0;
    status = S_ISDIR(old) ? TARE_ERROR_EXISTS : status;
    release(at.folder);
    if (status != TARE_OK || file->handle) {
        return status;
    }
    status = tare_random_fill(tare_loop_random(self->worker.loop), (uint8_t *)&file->version,
                              sizeof file->version);
    if (status != TARE_OK) {
        return status;
    }
    /* A private file stays private when it is replaced. */
    int descriptor =
        openat(self->root, temporary_name(file, name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
               S_ISREG(old) ? old & 0777 : 0666);
    file->handle = (uintptr_t)descriptor + 1;
    file->phase = descriptor >= 0 ? CREATED : PLAIN;
    /* The lock tells another program's clean-up that this one is in use. */
    return checked(descriptor >= 0 ? flock(descriptor, LOCK_EX | LOCK_NB) : -1);
}

static tare_status write_file(tare_file *file, uint64_t offset, tare_slice data, size_t *size) {
    if (file->phase != CREATED) {
        return TARE_ERROR_STATE;
    }
    ssize_t count = pwrite(descriptor_of(file), data.data, data.size, (off_t)offset);
    *size = count > 0 ? (size_t)count : 0;
    file->size = *size && offset + *size > file->size ? offset + *size : file->size;
    return checked(count < 0 ? -1 : 0);
}

static tare_status name_content(tare_file *file, tare_slice path) {
    tare_posix_files *self = owner_of(file);
    place at;
    char name[32];
    struct stat facts;
    tare_status status = find_place(self, path, &at);
    if (status == TARE_OK) {
        status = checked(renameat(self->root, temporary_name(file, name), at.folder, at.name));
    }
    if (status != TARE_OK) {
        release(at.folder);
        return status;
    }
    if (fstat(descriptor_of(file), &facts) == 0) {
        tare_posix_describe(&facts, file);
    }
    return begin_flush(file, FLUSHING_NAME, at.folder, -1);
}

static tare_status commit_file(tare_file *file, tare_slice path) {
    if (file->phase == CREATED) {
        struct timespec times[2] = {{0, UTIME_OMIT},
                                    {(time_t)file->modified, file->modified ? 0 : UTIME_NOW}};
        futimens(descriptor_of(file), times);
        return flush_of(owner_of(file), 0)
                   ? begin_flush(file, FLUSHING_CONTENT,
                                 fcntl(descriptor_of(file), F_DUPFD_CLOEXEC, 0), -1)
                   : TARE_ERROR_EXHAUSTED;
    }
    tare_status status = file->phase == DONE ? TARE_OK : end_flush(file);
    if (status == TARE_OK && file->phase == FLUSHING_CONTENT) {
        return name_content(file, path);
    }
    file->phase = status == TARE_OK ? DONE : file->phase;
    return status;
}

static tare_status rename_to(const place *from, const place *to, bool same) {
    mode_t moved = kind_at(from), replaced = kind_at(to);
    if (!moved || same) {
        return moved ? TARE_OK : TARE_ERROR_NOT_FOUND;
    }
    return replaced && (replaced == S_IFDIR || moved == S_IFDIR)
               ? TARE_ERROR_EXISTS
               : checked(renameat(from->folder, from->name, to->folder, to->name));
}

static tare_status change_name(tare_file *file, int change, tare_slice path, tare_slice target) {
    tare_posix_files *self = owner_of(file);
    if (file->phase == FLUSHING_NAME) {
        return end_flush(file);
    }
    place from, to = {.folder = -1};
    tare_status status = find_place(self, path, &from);
    if (status == TARE_OK) {
        /* This only gives the call a handle of its own. */
        file->handle = (uintptr_t)fcntl(self->root, F_DUPFD_CLOEXEC, 0) + 1;
        status = file->handle && flush_of(self, 0) ? TARE_OK : TARE_ERROR_EXHAUSTED;
    }
    if (status == TARE_OK && change == TARE_FILES_MAKE_FOLDER) {
        status = checked(mkdirat(from.folder, from.name, 0777));
    } else if (status == TARE_OK && change == TARE_FILES_REMOVE) {
        status =
            checked(unlinkat(from.folder, from.name, kind_at(&from) == S_IFDIR ? AT_REMOVEDIR : 0));
    } else if (status == TARE_OK && (status = find_place(self, target, &to)) == TARE_OK) {
        status = rename_to(&from, &to, tare_slice_equal(path, target));
    }
    if (status == TARE_OK) {
        return begin_flush(file, FLUSHING_NAME, from.folder, to.folder);
    }
    release(from.folder);
    release(to.folder);
    return status;
}

/* One entry a call, with the descriptor's own offset as the cursor. */
static tare_status next_name(int folder, struct dirent64 *entry) {
    long size = syscall(SYS_getdents64, folder, entry, sizeof *entry);
    if (size <= 0) {
        return size == 0 ? TARE_END : tare_posix_status(errno);
    }
    return size > entry->d_reclen && lseek(folder, entry->d_off, SEEK_SET) < 0 ? TARE_ERROR_IO
                                                                               : TARE_OK;
}

static bool can_be_opened(const char *name) {
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (*at < ' ' || *at == '\\') {
            return false;
        }
    }
    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static tare_status list_folder(tare_file *folder, tare_writer *name, tare_file *facts) {
    struct dirent64 entry;
    struct stat found;
    tare_status status;
    while ((status = next_name(descriptor_of(folder), &entry)) == TARE_OK) {
        if (can_be_opened(entry.d_name) &&
            fstatat(descriptor_of(folder), entry.d_name, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
            (S_ISREG(found.st_mode) || S_ISDIR(found.st_mode))) {
            tare_posix_describe(&found, facts);
            tare_write_text(name, entry.d_name);
            return name->status;
        }
    }
    return status;
}

static tare_status open_file(tare_file *file, tare_slice path) {
    return tare_posix_open_beneath(owner_of(file)->root, file, path);
}

static void close_file(tare_file *file) {
    char name[32];
    pending_flush *flush = file->handle ? flush_of(owner_of(file), file->handle) : NULL;
    if (flush) {
        forget_flush(flush);
    }
    if (file->phase == CREATED || file->phase == FLUSHING_CONTENT) {
        unlinkat(owner_of(file)->root, temporary_name(file, name), 0);
    }
    release(descriptor_of(file));
    file->handle = 0;
}

static void remove_leftovers(int root) {
    struct dirent64 entry;
    while (next_name(root, &entry) == TARE_OK) {
        if (tare_slice_starts_with(tare_text(entry.d_name), TARE_TEXT(TEMPORARY))) {
            int file = openat(root, entry.d_name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
            if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0) {
                unlinkat(root, entry.d_name, 0);
            }
            release(file);
        }
    }
}

tare_status tare_posix_files_open(tare_loop *loop, const char *path, tare_memory *memory,
                                  tare_posix_files **files) {
    static const tare_files_operations reading = {open_file, tare_posix_read, close_file};
    static const tare_files_changes changes = {list_folder, create_file, write_file, commit_file,
                                               change_name};
    tare_posix_files *self = tare_memory_take(memory, TARE_POSIX_FILES_SIZE);
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    *self = (tare_posix_files){.seam = {&reading, &changes},
                               .root = open(path, O_RDONLY | O_CLOEXEC | O_DIRECTORY)};
    tare_status status = checked(self->root);
    status = status == TARE_OK ? tare_posix_worker_start(&self->worker, loop, work, run) : status;
    if (status != TARE_OK) {
        release(self->root);
        return status;
    }
    remove_leftovers(self->root);
    *files = self;
    return TARE_OK;
}

tare_files *tare_posix_files_seam(tare_posix_files *files) {
    return &files->seam;
}

void tare_posix_files_close(tare_posix_files *files) {
    tare_posix_worker_stop(&files->worker);
    for (pending_flush *flush = files->flushes; flush < files->flushes + FLUSHES; flush++) {
        if (flush->state == WAITING || flush->state == RUNNING) {
            release(flush->descriptors[0]);
            release(flush->descriptors[1]);
        }
    }
    close(files->root);
}

#endif
