/* tare kv: the key-value store in one file. */
#include "command.h"

#include "store_file.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/kv.h>

#define DEFAULT_SIZE (64U << 20)
#define RECORD_LIMIT 200000
/* Five steps of eight lead to more keys than 4 GiB can hold. */
#define FIRST_KEYS 16384
#define NEEDS_MORE_KEYS (-1)

typedef struct session {
    store_file file;
    tare_kv *kv;
    const char *path;
    char **words; /* After the action's name. */
} session;

#define AWAIT(self, status, call)                                \
    while (store_file_waits(&(self)->file, (status) = (call))) { \
    }

static int outcome(const session *self, tare_status status) {
    if (status == TARE_ERROR_NOT_FOUND) {
        return complain(EXIT_FAILED, "%s: no key \"%s\"", self->path, self->words[0]);
    }
    if (status == TARE_ERROR_LIMIT) {
        return complain(EXIT_FAILED, "%s: a key and its value may take %zu bytes together",
                        self->path, tare_wal_record_limit(tare_kv_wal(self->kv)) - 1);
    }
    return status == TARE_OK
               ? EXIT_DONE
               : complain(EXIT_FAILED, "%s: %s", self->path, tare_status_text(status));
}

static int put(session *self) {
    tare_status status;
    AWAIT(self, status,
          tare_kv_put(self->kv, tare_text(self->words[0]), tare_text(self->words[1]),
                      &self->file.waiter))
    return outcome(self, status);
}

static int get(session *self) {
    tare_status status;
    tare_slice value;
    AWAIT(self, status,
          tare_kv_get(self->kv, tare_text(self->words[0]), &value, &self->file.waiter))
    if (status == TARE_OK) {
        fwrite(value.data, 1, value.size, stdout);
        putchar('\n');
    }
    return outcome(self, status);
}

static int del(session *self) {
    tare_status status;
    AWAIT(self, status, tare_kv_delete(self->kv, tare_text(self->words[0]), &self->file.waiter))
    return outcome(self, status);
}

/* One key stays one line. */
static char *printable(tare_slice key) {
    char text[4 * TARE_KV_KEY_LIMIT + 1] = "";
    for (size_t i = 0, size = 0; i < key.size; i++) {
        uint8_t byte = key.data[i];
        size += (size_t)snprintf(text + size, 5,
                                 byte < 0x20 || byte == 0x7f ? "\\x%02x"
                                 : byte == '\\'              ? "\\%c"
                                                             : "%c",
                                 byte);
    }
    return strdup(text);
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int list(session *self) {
    char **keys = calloc(tare_kv_count(self->kv)->keys.used + 1, sizeof *keys);
    size_t count = 0;
    tare_status status = keys ? TARE_OK : TARE_ERROR_MEMORY;
    for (uint32_t cursor = 0; status == TARE_OK;) {
        tare_slice key, value;
        AWAIT(self, status,
              tare_kv_next(self->kv, &cursor, tare_text(self->words[0]), &key, &value,
                           &self->file.waiter))
        if (status == TARE_OK) {
            keys[count] = printable(key);
            status = keys[count] ? TARE_OK : TARE_ERROR_MEMORY;
            count += status == TARE_OK;
        }
    }
    if (count) {
        qsort(keys, count, sizeof *keys, compare_texts);
    }
    for (size_t i = 0; i < count; i++) {
        puts(keys[i]);
        free(keys[i]);
    }
    free(keys);
    return outcome(self, status == TARE_END ? TARE_OK : status);
}

/* Mounting has read and checked every record. */
static int verify(session *self) {
    const tare_kv_counters *counters = tare_kv_count(self->kv);
    printf("ok: %u keys, %u of %u bytes\n", counters->keys.used, counters->bytes.used,
           counters->bytes.limit);
    return EXIT_DONE;
}

typedef struct action {
    const char *name, *usage;
    size_t least, most;
    bool writes;
    int (*run)(session *self);
} action;

static const action actions[] = {
    {"put", "put KEY VALUE", 2, 2, true, put}, {"get", "get KEY", 1, 1, false, get},
    {"del", "del KEY", 1, 1, true, del},       {"list", "list [PREFIX]", 0, 1, false, list},
    {"verify", "verify", 0, 0, false, verify},
};

static int refuse(const session *self, tare_status status) {
    if (status == TARE_ERROR_LIMIT) {
        return complain(EXIT_FAILED, "%s: it was written with records of more than %d bytes",
                        self->path, RECORD_LIMIT);
    }
    return status == TARE_ERROR_FOREIGN || status == TARE_ERROR_NEWER ||
                   status == TARE_ERROR_CORRUPT
               ? complain(EXIT_FAILED, "%s: %s", self->path, store_file_refusal(status))
               : outcome(self, status);
}

/* Gives NEEDS_MORE_KEYS, with nothing done, unless the index has room for one more key. */
static int perform(session *self, const action *chosen, uint64_t size, uint32_t keys) {
    tare_posix_disk_config disk = {self->path, chosen->run == put ? size : 0, !chosen->writes,
                                   false};
    tare_kv_config config = {{.mode = chosen->writes ? TARE_WAL_CREATE : TARE_WAL_READ_ONLY,
                              .record_limit = RECORD_LIMIT,
                              .write_size = 32768},
                             keys};
    int exit_status = store_file_open(&self->file, &disk, tare_kv_size(&config));
    if (exit_status != EXIT_DONE) {
        return exit_status;
    }
    config.wal.device = tare_posix_disk_block(self->file.disk);
    tare_status status = tare_kv_start(self->file.loop, &config, &self->file.memory, &self->kv);
    if (status != TARE_OK) {
        return refuse(self, TARE_ERROR_FOREIGN);
    }
    AWAIT(self, status, tare_kv_ready(self->kv, &self->file.waiter))
    exit_status = tare_kv_count(self->kv)->keys.used == keys ? NEEDS_MORE_KEYS
                  : status == TARE_OK                        ? chosen->run(self)
                                                             : refuse(self, status);
    AWAIT(self, status, tare_kv_stop(self->kv, &self->file.waiter))
    return exit_status ? exit_status : outcome(self, status);
}

/* The index grows with what the store holds, since most of a large file may be empty. */
static int perform_with_enough_keys(session *self, const action *chosen, uint64_t size) {
    int exit_status = NEEDS_MORE_KEYS;
    for (uint32_t keys = FIRST_KEYS; exit_status == NEEDS_MORE_KEYS; keys *= 8) {
        exit_status = perform(self, chosen, size, keys);
        store_file_close(&self->file);
    }
    return exit_status;
}

static int run(char **arguments) {
    uint64_t size = DEFAULT_SIZE;
    for (const char *value; *arguments && **arguments == '-'; arguments++) {
        if (strcmp(*arguments, "--") == 0) {
            arguments++;
            break;
        }
        if (!option_is(&arguments, "--size", &value)) {
            return complain(EXIT_USAGE, "unexpected \"%s\"; try \"tare kv --help\"", *arguments);
        }
        if (!option_number("--size", value, 1U << 17, 1ULL << 32, &size)) {
            return EXIT_USAGE;
        }
    }
    if (!arguments[0] || !arguments[1]) {
        return complain(EXIT_USAGE, "kv needs a file and an action; try \"tare kv --help\"");
    }
    session self = {.path = arguments[0], .words = arguments + 2};
    size_t count = 0;
    while (self.words[count]) {
        count++;
    }
    for (const action *entry = actions; entry < actions + sizeof actions / sizeof *actions;
         entry++) {
        if (strcmp(arguments[1], entry->name) != 0) {
            continue;
        }
        if (count < entry->least || count > entry->most) {
            return complain(EXIT_USAGE, "usage: tare kv FILE %s", entry->usage);
        }
        if (entry->least && (!*self.words[0] || strlen(self.words[0]) > TARE_KV_KEY_LIMIT)) {
            return complain(EXIT_USAGE, "a key has 1 to %d bytes", TARE_KV_KEY_LIMIT);
        }
        return perform_with_enough_keys(&self, entry, size / 4096 * 4096);
    }
    return complain(EXIT_USAGE, "unknown action \"%s\"; try put, get, del, list or verify",
                    arguments[1]);
}

static void help(void) {
    puts(
        "Usage: tare kv [--size BYTES] [--] FILE ACTION\n\n"
        "Works on the key-value store in FILE. A change is durable when the command ends.\n\n"
        "  put KEY VALUE  Stores a value. Makes the file if there is none\n"
        "  get KEY        Prints the value and a newline\n"
        "  del KEY        Deletes a key\n"
        "  list [PREFIX]  Prints the keys in order, one a line\n"
        "  verify         Checks every record, and prints how full the store is\n"
        "  --size BYTES   Of a new store, which cannot grow. Default 64 MiB; the file is sparse\n\n"
        "Example:\n  tare kv device.kv put name boiler-2");
}

const command kv_command = {"kv", "Read and change a key-value store", help, run};
