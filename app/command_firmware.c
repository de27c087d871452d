/* tare firmware: keys for updates, and signed images. */
#include "command.h"
#include "credentials.h"
#include "public_key.h"
#include "system_random.h"
#include "text_file.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tare/encoding.h>
#include <tare/json.h>
#include <tare/update.h>

#define LARGEST_CONTENT (1U << 30)
/* PKCS #8 up to the seed: RFC 8410 section 7. */
#define PRIVATE_PREFIX "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20"

typedef struct options {
    const char *key, *version, *product, *files[2];
    size_t file_count;
} options;

static void help(void) {
    puts("Usage: tare firmware key FILE\n"
         "       tare firmware sign --key FILE --version 1.2.3 [--product NAME] CONTENT IMAGE\n"
         "       tare firmware verify --key FILE.pub IMAGE\n\n"
         "key     Makes an Ed25519 key in FILE, and its public half, for update.key, in FILE.pub\n"
         "sign    Writes IMAGE: a signed header, and then CONTENT\n"
         "verify  Checks an image's signature and content, and prints its header\n\n"
         "Example:\n"
         "  tare firmware key release.key\n"
         "  tare firmware sign --key release.key --version 1.4.0 app.bin app.img\n"
         "  curl -u admin -T app.img http://127.0.0.1:8080/api/firmware");
}

/* A key is never written over. A file that could not be written whole is removed. */
static int write_file(const char *path, int flags, mode_t mode, tare_slice first,
                      tare_slice second) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, mode);
    if (descriptor < 0) {
        return complain(EXIT_FAILED, "cannot make %s: %s", path, strerror(errno));
    }
    errno = ENOSPC;
    bool written = write(descriptor, first.data, first.size) == (ssize_t)first.size &&
                   write(descriptor, second.data, second.size) == (ssize_t)second.size;
    if (close(descriptor) == 0 && written) {
        return EXIT_DONE;
    }
    complain(EXIT_FAILED, "cannot write %s: %s", path, strerror(errno));
    struct stat facts;
    if (lstat(path, &facts) == 0 && S_ISREG(facts.st_mode)) {
        unlink(path);
    }
    return EXIT_FAILED;
}

static int make_key(const char *path) {
    struct {
        uint8_t der[sizeof PRIVATE_PREFIX - 1 + TARE_ED25519_SEED_SIZE], text[160];
        tare_ed25519_key key;
    } secret = {.der = PRIVATE_PREFIX};
    uint8_t *seed = secret.der + sizeof PRIVATE_PREFIX - 1;
    char public_path[PATH_MAX + 8];
    snprintf(public_path, sizeof public_path, "%s.pub", path);
    if (access(public_path, F_OK) == 0) {
        return complain(EXIT_FAILED, "cannot make %s: %s", public_path, strerror(EEXIST));
    }
    if (system_random_fill(NULL, seed, TARE_ED25519_SEED_SIZE) != TARE_OK) {
        return complain(EXIT_FAILED, "cannot make a key: no entropy");
    }
    tare_writer text = tare_writer_of(secret.text, sizeof secret.text);
    tare_ed25519_key_init(&secret.key, seed);
    tare_x509_write_pem(&text, "PRIVATE KEY", tare_slice_of(secret.der, sizeof secret.der));
    int exit_status = write_file(path, O_EXCL, 0600, tare_written(&text), TARE_TEXT(""));
    if (exit_status == EXIT_DONE) {
        text.size = 0;
        write_public_key(&text, TARE_KEY_ED25519, secret.key.key.public_key);
        exit_status = write_file(public_path, O_EXCL, 0644, tare_written(&text), TARE_TEXT(""));
    }
    if (exit_status == EXIT_DONE) {
        printf("update.key = %s\nIn firmware: .public_key = {", public_path);
        for (size_t i = 0; i < TARE_ED25519_PUBLIC_KEY_SIZE; i++) {
            printf("%s0x%02x", i ? ", " : "", secret.key.key.public_key.data[i]);
        }
        puts("}");
    }
    tare_wipe(&secret, sizeof secret);
    return exit_status;
}

static bool read_version(const char *text, uint64_t *version) {
    tare_reader reader = tare_reader_of(tare_text(text));
    tare_read_if(&reader, TARE_TEXT("v"));
    *version = tare_read_decimal(&reader, UINT32_MAX) << 32;
    for (int shift = 16; shift >= 0 && tare_read_if(&reader, TARE_TEXT(".")); shift -= 16) {
        *version |= tare_read_decimal(&reader, UINT16_MAX) << shift;
    }
    return (tare_reader_finish(&reader) == TARE_OK && *version) ||
           !complain(EXIT_USAGE,
                     "--version takes up to three numbers such as 1.4.0, not all zero and the last "
                     "two below 65536, not \"%s\"",
                     text ? text : "");
}

static int sign_content(const options *given, tare_image *image, tare_slice content) {
    static tare_private_key key;
    uint64_t workspace[TARE_ED25519_SIGN_WORKSPACE_SIZE / 8];
    uint8_t header[TARE_IMAGE_HEADER_SIZE];
    tare_writer writer = tare_writer_of(header, TARE_IMAGE_SIGNED_SIZE);
    if (!load_key(given->key, &key)) {
        return EXIT_USAGE;
    }
    image->size = (uint32_t)content.size;
    tare_status status = key.key.kind != TARE_KEY_ED25519
                             ? TARE_ERROR_KEY_TYPE
                             : tare_hash_compute(&tare_sha256, content, image->digest);
    tare_image_write(&writer, image);
    if (status == TARE_OK) {
        status = tare_sign(&key.key, workspace, NULL,
                           &(tare_signed_message){.bytes = tare_written(&writer)},
                           header + TARE_IMAGE_SIGNED_SIZE);
    }
    tare_wipe(&key, sizeof key);
    return status != TARE_OK ? complain(EXIT_USAGE, "%s: not an Ed25519 key", given->key)
                             : write_file(given->files[1], O_TRUNC, 0666,
                                          tare_slice_of(header, sizeof header), content);
}

static bool is_same_file(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static int sign(const options *given) {
    tare_image image = {0}, inner;
    tare_span file;
    if (tare_text(given->product).size > TARE_IMAGE_PRODUCT_LIMIT) {
        return complain(EXIT_USAGE, "--product has at most %d bytes", TARE_IMAGE_PRODUCT_LIMIT);
    }
    if (is_same_file(given->files[1], given->files[0]) ||
        is_same_file(given->files[1], given->key)) {
        return complain(EXIT_USAGE, "%s: the image would replace its content or key",
                        given->files[1]);
    }
    snprintf(image.product, sizeof image.product, "%s", given->product ? given->product : "");
    if (!read_version(given->version, &image.version) ||
        !read_whole_file(given->files[0], LARGEST_CONTENT, &file)) {
        return EXIT_USAGE;
    }
    tare_slice content = tare_slice_of(file.data, file.size);
    int exit_status = content.size == 0 || tare_image_parse(content, &inner) == TARE_OK
                          ? complain(EXIT_USAGE, "%s is %s", given->files[0],
                                     content.size ? "a signed image already" : "empty")
                          : sign_content(given, &image, content);
    free(file.data);
    return exit_status;
}

/* NULL if it has none. */
static const char *fault_of(tare_slice file, tare_slice key, tare_image *image) {
    uint64_t workspace[TARE_ED25519_VERIFY_WORKSPACE_SIZE / 8];
    uint8_t digest[TARE_SHA256_SIZE];
    tare_slice header = tare_slice_first(file, TARE_IMAGE_HEADER_SIZE);
    tare_slice content = tare_slice_after(file, TARE_IMAGE_HEADER_SIZE);
    tare_signed_message message = {.bytes = tare_slice_first(header, TARE_IMAGE_SIGNED_SIZE)};
    tare_status status = tare_image_parse(header, image);
    if (status != TARE_OK) {
        return status == TARE_ERROR_NEWER ? tare_status_text(status) : "not a signed image";
    }
    if (tare_verify(&tare_ed25519_verifier, workspace, key, &message,
                    tare_slice_after(header, TARE_IMAGE_SIGNED_SIZE)) != TARE_OK) {
        return "not signed with this key";
    }
    return content.size == image->size &&
                   tare_hash_compute(&tare_sha256, content, digest) == TARE_OK &&
                   memcmp(digest, image->digest, sizeof digest) == 0
               ? NULL
               : "the content is not what was signed";
}

static int verify(const options *given) {
    uint8_t bytes[TARE_ED25519_PUBLIC_KEY_SIZE], line[512];
    tare_writer key = tare_writer_of(bytes, sizeof bytes), text = tare_writer_of(line, sizeof line);
    tare_span file;
    tare_image image;
    if (!load_public_key(given->key, TARE_KEY_ED25519, &key) ||
        !read_whole_file(given->files[0], LARGEST_CONTENT + TARE_IMAGE_HEADER_SIZE, &file)) {
        return EXIT_USAGE;
    }
    const char *fault = fault_of(tare_slice_of(file.data, file.size), tare_written(&key), &image);
    free(file.data);
    if (fault) {
        return complain(EXIT_FAILED, "%s: %s", given->files[0], fault);
    }
    tare_json_writer product = tare_json_writer_of(&text);
    tare_write_text(&text, "version ");
    tare_image_write_version(&text, image.version);
    tare_write_text(&text, ", product ");
    tare_json_string(&product, tare_text(image.product));
    tare_write_text(&text, ", SHA-256 ");
    tare_hex_encode(&text, tare_slice_of(image.digest, sizeof image.digest));
    printf("%.*s, %lu bytes\n", (int)text.size, (const char *)line, (unsigned long)image.size);
    return EXIT_DONE;
}

static int run(char **arguments) {
    options given = {0};
    const char *action = *arguments ? *arguments++ : "";
    for (; *arguments; arguments++) {
        if (!option_is(&arguments, "--key", &given.key) &&
            !option_is(&arguments, "--version", &given.version) &&
            !option_is(&arguments, "--product", &given.product)) {
            if (**arguments == '-' || given.file_count == 2) {
                return complain(EXIT_USAGE, "firmware: unexpected \"%s\"", *arguments);
            }
            given.files[given.file_count++] = *arguments;
        }
    }
    if (strcmp(action, "sign") == 0 && given.key && given.file_count == 2) {
        return sign(&given);
    }
    if (given.file_count == 1 && !given.version && !given.product &&
        strcmp(action, given.key ? "verify" : "key") == 0) {
        return given.key ? verify(&given) : make_key(given.files[0]);
    }
    return complain(EXIT_USAGE,
                    "firmware takes \"key FILE\", \"sign --key FILE --version V CONTENT "
                    "IMAGE\" or \"verify --key FILE IMAGE\"");
}

const command firmware_command = {"firmware", "Make a key for updates, and sign images", help, run};
