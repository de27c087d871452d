#include "opcua_credentials.h"

#include "command.h"
#include "credentials.h"
#include "own_certificate.h"
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define KEY_BITS 2048
#define DAY ((int64_t)86400)
#define LIFETIME (3652 * DAY)

static bool make_key(tare_loop *loop, const state_path *path) {
    _Alignas(8) uint8_t workspace[TARE_RSA_PRIVATE_WORKSPACE_SIZE(KEY_BITS)];
    uint8_t bytes[TARE_RSA_MAX_PRIVATE_KEY_SIZE];
    tare_span key = tare_span_of(bytes, sizeof bytes);
    tare_status status =
        tare_rsa_start_generate(workspace, tare_loop_random(loop), NULL, KEY_BITS, &key);
    status = status == TARE_OK ? tare_job_finish((tare_job *)(void *)workspace) : status;
    return own_credential_save(path, "RSA PRIVATE KEY",
                               &(tare_writer){bytes, key.size, key.size, status});
}

static bool make_certificate(tare_loop *loop, const state_path *path, const tare_signing_key *key,
                             const tare_address *address) {
    char text[TARE_ADDRESS_TEXT_SIZE];
    char hosts[OWN_HOSTS_SIZE];
    char uri[64];
    uint32_t serial[2] = {0};
    _Alignas(8) uint8_t workspace[TARE_RSA_PRIVATE_WORKSPACE_SIZE(4096)];
    uint8_t bytes[2048];
    tare_writer der = tare_writer_of(bytes, sizeof bytes);
    tare_writer host = tare_writer_of(text, sizeof text);
    tare_address bare = *address;
    bare.port = 0;
    tare_write_address(&host, &bare);
    own_host_names(tare_written(&host), hosts);
    tare_writer_fail(&der, tare_random_fill(tare_loop_random(loop), serial, sizeof serial));
    snprintf(uri, sizeof uri, "urn:tare:gateway:%08x%08x", serial[0], serial[1]);
    tare_certificate_plan plan = {
        "Tare gateway", hosts,     time(NULL) - DAY,      time(NULL) + LIFETIME, key,
        &tare_sha256,   workspace, tare_loop_random(loop)};
    tare_x509_write_application_certificate(&der, &plan, uri);
    return own_credential_save(path, "CERTIFICATE", &der);
}

bool opcua_identity_prepare(tare_loop *loop, const state_path *key_path,
                            const state_path *certificate, const tare_address *address) {
    tare_private_key key;
    bool good =
        access(certificate->text, F_OK) == 0 ||
        ((access(key_path->text, F_OK) == 0 || make_key(loop, key_path)) &&
         load_key(key_path->text, &key) && make_certificate(loop, certificate, &key.key, address));
    tare_wipe(&key, sizeof key);
    return good;
}

static bool append_file(const char *path, tare_span *list) {
    tare_span more = {0};
    if (!load_certificates(path, &more)) {
        return false;
    }
    uint8_t *grown = realloc(list->data, list->size + more.size);
    if (grown) {
        memcpy(grown + list->size, more.data, more.size);
        *list = tare_span_of(grown, list->size + more.size);
    }
    free(more.data);
    return grown || !complain(EXIT_FAILED, "not enough memory for %s", path);
}

bool opcua_trust_load(const char *path, tare_span *list) {
    DIR *folder = opendir(path);
    if (!folder) {
        return append_file(path, list);
    }
    bool good = true;
    for (const struct dirent *entry; good && (entry = readdir(folder));) {
        char name[2 * PATH_MAX];
        struct stat about;
        snprintf(name, sizeof name, "%s/%s", path, entry->d_name);
        good = entry->d_name[0] == '.' || (stat(name, &about) == 0 && !S_ISREG(about.st_mode)) ||
               append_file(name, list);
    }
    closedir(folder);
    return good;
}
