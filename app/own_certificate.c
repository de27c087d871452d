#include "own_certificate.h"

#include "command.h"
#include "credentials.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define OWN_NAME "Tare gateway"
#define DAY 86400
/* The longest that Apple's systems accept. */
#define LIFETIME (824 * DAY)
#define RENEWAL (30 * DAY)

bool own_credential_save(const state_path *path, const char *label, const tare_writer *der) {
    uint8_t bytes[4096];
    tare_writer pem = tare_writer_of(bytes, sizeof bytes);
    tare_writer_fail(&pem, der->status);
    tare_x509_write_pem(&pem, label, tare_written(der));
    bool saved = pem.status == TARE_OK ? state_file_write(path, tare_written(&pem))
                                       : !complain(EXIT_FAILED, "cannot make %s: %s", path->text,
                                                   tare_status_text(pem.status));
    tare_wipe(bytes, sizeof bytes);
    tare_wipe(der->data, der->size);
    return saved;
}

static bool make_key(tare_loop *loop, const state_path *path) {
    uint8_t scalar[TARE_P256_PRIVATE_KEY_SIZE];
    uint8_t bytes[256];
    tare_p256_key key;
    tare_writer der = tare_writer_of(bytes, sizeof bytes);
    tare_writer_fail(&der, tare_p256_generate(tare_loop_random(loop), scalar));
    tare_writer_fail(&der, tare_p256_key_init(&key, scalar));
    if (der.status == TARE_OK) {
        tare_x509_write_p256_key(&der, &key);
    }
    tare_wipe(scalar, sizeof scalar);
    tare_wipe(&key, sizeof key);
    return own_credential_save(path, "PRIVATE KEY", &der);
}

/* Only one that this program made is ever replaced. */
static bool is_due(tare_span file, const tare_signing_key *key, tare_slice host) {
    tare_slice list = tare_slice_of(file.data, file.size);
    tare_certificate own;
    return tare_certificate_next(&list, &own) == TARE_OK && list.size == 0 &&
           tare_slice_equal(own.issuer, own.subject) &&
           tare_slice_equal(own.common_name, TARE_TEXT(OWN_NAME)) &&
           !(tare_slice_equal(own.public_key, key->public_key) &&
             tare_certificate_names(&own, host) && own.not_before <= time(NULL) &&
             own.not_after > time(NULL) + RENEWAL);
}

void own_host_names(tare_slice host, char hosts[OWN_HOSTS_SIZE]) {
    char machine[HOST_NAME_MAX + 1] = "";
    gethostname(machine, sizeof machine - 1);
    bool plain = *machine &&
                 !machine[strspn(
                     machine, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-")];
    snprintf(hosts, OWN_HOSTS_SIZE, "localhost,127.0.0.1,::1,%.*s%s%s", (int)host.size,
             (const char *)host.data, plain ? "," : "", plain ? machine : "");
}

static bool make_certificate(tare_loop *loop, const state_path *path, const tare_signing_key *key,
                             tare_slice host) {
    char hosts[OWN_HOSTS_SIZE];
    own_host_names(host, hosts);
    _Alignas(8) uint8_t workspace[TARE_RSA_PRIVATE_WORKSPACE_SIZE(4096)];
    uint8_t bytes[2048];
    tare_writer der = tare_writer_of(bytes, sizeof bytes);
    tare_certificate_plan plan = {OWN_NAME, hosts,        time(NULL) - DAY, time(NULL) + LIFETIME,
                                  key,      &tare_sha256, workspace,        tare_loop_random(loop)};
    tare_x509_write_self_signed(&der, &plan);
    return own_credential_save(path, "CERTIFICATE", &der);
}

bool own_certificate_prepare(tare_loop *loop, const state_path *key_path,
                             const state_path *certificate, const tare_address *address) {
    char text[TARE_ADDRESS_TEXT_SIZE];
    tare_writer host = tare_writer_of(text, sizeof text);
    tare_address bare = *address;
    bare.port = 0;
    tare_write_address(&host, &bare);
    tare_private_key key;
    tare_span file = {0};
    bool is_first = access(certificate->text, F_OK) != 0;
    bool good = (is_first || load_certificates(certificate->text, &file)) &&
                (access(key_path->text, F_OK) == 0 || make_key(loop, key_path)) &&
                load_key(key_path->text, &key) &&
                (!(is_first || is_due(file, &key.key, tare_written(&host))) ||
                 make_certificate(loop, certificate, &key.key, tare_written(&host)));
    tare_wipe(&key, sizeof key);
    free(file.data);
    return good;
}
