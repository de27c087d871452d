#include "ssh_credentials.h"

#include "command.h"
#include "text_file.h"
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEY_FILE_LIMIT 16384
#define LIST_LIMIT (1 << 20)
#define RSA_BITS 3072

bool host_key_load(const char *path, tare_private_key *key) {
    uint8_t scratch[2 * KEY_FILE_LIMIT];
    tare_span file;
    if (!read_whole_file(path, KEY_FILE_LIMIT, &file)) {
        return false;
    }
    tare_status status = tare_ssh_key_load(key, tare_slice_of(file.data, file.size),
                                           tare_span_of(scratch, sizeof scratch));
    tare_wipe(file.data, file.size);
    free(file.data);
    return status == TARE_OK ||
           !complain(EXIT_USAGE, "%s: %s", path,
                     status == TARE_ERROR_NOT_FOUND ? "no private key in it; is it the .pub file?"
                                                    : tare_status_text(status));
}

int host_key_kind(tare_slice name) {
    return tare_slice_equal_caseless(name, TARE_TEXT("ed25519")) ? TARE_KEY_ED25519
           : tare_slice_equal_caseless(name, TARE_TEXT("ecdsa")) ? TARE_KEY_P256
           : tare_slice_equal_caseless(name, TARE_TEXT("rsa"))   ? TARE_KEY_RSA
                                                                 : 0;
}

const char *host_key_file_name(int kind) {
    return kind == TARE_KEY_ED25519 ? "ssh_host_ed25519_key"
           : kind == TARE_KEY_P256  ? "ssh_host_ecdsa_key"
                                    : "ssh_host_rsa_key";
}

bool host_key_make(const state_path *path, int kind, tare_random *random) {
    struct {
        _Alignas(8) uint8_t workspace[TARE_RSA_PRIVATE_WORKSPACE_SIZE(RSA_BITS)];
        uint8_t seed[32], der[TARE_RSA_MAX_PRIVATE_KEY_SIZE], text[4096];
        tare_p256_key p256;
    } secret;
    tare_writer file = tare_writer_of(secret.text, sizeof secret.text);
    tare_status status;
    if (kind == TARE_KEY_RSA) {
        tare_span der = tare_span_of(secret.der, sizeof secret.der);
        if (!(status = tare_rsa_start_generate(secret.workspace, random, NULL, RSA_BITS, &der)) &&
            !(status = tare_job_finish((tare_job *)(void *)secret.workspace))) {
            tare_x509_write_pem(&file, "RSA PRIVATE KEY", tare_slice_of(der.data, der.size));
        }
    } else if (kind == TARE_KEY_P256) {
        tare_writer der = tare_writer_of(secret.der, sizeof secret.der);
        if (!(status = tare_p256_generate(random, secret.seed)) &&
            !(status = tare_p256_key_init(&secret.p256, secret.seed))) {
            tare_x509_write_p256_key(&der, &secret.p256);
            tare_x509_write_pem(&file, "PRIVATE KEY", tare_written(&der));
        }
    } else if (!(status = tare_random_fill(random, secret.seed, sizeof secret.seed))) {
        tare_ssh_write_ed25519_key(&file, secret.seed);
    }
    tare_writer_fail(&file, status);
    bool saved = file.status == TARE_OK ? state_file_write(path, tare_written(&file))
                                        : !complain(EXIT_FAILED, "cannot make %s: %s", path->text,
                                                    tare_status_text(file.status));
    tare_wipe(&secret, sizeof secret);
    return saved;
}

static void warn_of_lines(const authorized_keys *self) {
    tare_slice rest = tare_text(self->text), option;
    for (unsigned number = 1; rest.size; number++) {
        tare_status status = tare_ssh_check_key_line(tare_slice_split(&rest, '\n'), &option);
        if (status == TARE_ERROR_UNSUPPORTED) {
            complain(0, "%s line %u: the option \"%.*s\" is not supported, so this key is refused",
                     self->path, number, (int)tare_slice_first(option, 40).size, option.data);
        } else if (status == TARE_ERROR_SYNTAX || status == TARE_ERROR_KEY_SIZE) {
            complain(0, "%s line %u: %s", self->path, number,
                     status == TARE_ERROR_SYNTAX ? "the key is damaged; was it cut or wrapped?"
                                                 : "an RSA key needs 2,048 to 4,096 bits");
        } else if (status > TARE_END) {
            complain(0, "%s line %u: no ssh-ed25519, ecdsa-sha2-nistp256 or ssh-rsa key here",
                     self->path, number);
        }
    }
}

static bool is_unchanged(const struct stat *a, const struct stat *b) {
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static bool load(authorized_keys *self, const char *path, const struct stat *facts) {
    authorized_keys_free(self);
    snprintf(self->path, sizeof self->path, "%s", path);
    self->facts = *facts;
    self->text = read_text_file(path, LIST_LIMIT);
    warn_of_lines(self);
    return self->text != NULL;
}

tare_slice authorized_keys_of(const tare_user *who, void *keys) {
    authorized_keys *self = keys;
    const char *mark = strstr(self->pattern, "%u");
    char path[PATH_MAX];
    struct stat facts;
    int size = mark ? snprintf(path, sizeof path, "%.*s%s%s", (int)(mark - self->pattern),
                               self->pattern, who->name, mark + 2)
                    : snprintf(path, sizeof path, "%s", self->pattern);
    if ((!mark && strcmp(who->name, self->owner) != 0) || size >= PATH_MAX ||
        stat(path, &facts) != 0) {
        return tare_text(NULL);
    }
    if (strcmp(path, self->path) != 0 || !is_unchanged(&facts, &self->facts)) {
        load(self, path, &facts);
    }
    return tare_text(self->text);
}

/* A user's file may come later, so nothing here stops the server. */
static void check_each_file(authorized_keys *self, const char *mark) {
    char pattern[PATH_MAX];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%.*s*%s", (int)(mark - self->pattern), self->pattern,
             mark + 2);
    if (glob(pattern, 0, NULL, &found) != 0) {
        complain(0, "no file matches %s yet, so no key logs in", self->pattern);
        return;
    }
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat facts;
        if (stat(found.gl_pathv[i], &facts) == 0 && S_ISREG(facts.st_mode)) {
            load(self, found.gl_pathv[i], &facts);
        }
    }
    globfree(&found);
}

bool authorized_keys_check(authorized_keys *self) {
    struct stat facts = {0};
    const char *mark = strstr(self->pattern, "%u");
    if (mark) {
        check_each_file(self, mark);
        return true;
    }
    stat(self->pattern, &facts);
    return load(self, self->pattern, &facts);
}

void authorized_keys_free(authorized_keys *self) {
    free(self->text);
    self->text = NULL;
}
