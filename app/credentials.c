#include "credentials.h"

#include "command.h"
#include "text_file.h"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_FILE (4U << 20)

/* PEM may have been saved as UTF-16; DER starts with a long SEQUENCE, and is left as it is. */
static bool read_credential_file(const char *path, tare_span *content) {
    if (!read_whole_file(path, LARGEST_FILE, content)) {
        return false;
    }
    bool is_der = content->size > 1 && content->data[0] == 0x30 && content->data[1] != 0;
    char *text = is_der ? NULL : decode_text(tare_slice_of(content->data, content->size));
    if (text) {
        tare_wipe(content->data, content->size);
        free(content->data);
        *content = tare_span_of(text, strlen(text));
    }
    return true;
}

bool load_certificates(const char *path, tare_span *list) {
    tare_span file;
    *list = tare_span_of(NULL, 0);
    if (!read_credential_file(path, &file)) {
        return false;
    }
    tare_writer writer = tare_writer_of(malloc(file.size + 1), file.size);
    tare_status status = tare_certificates_load(&writer, tare_slice_of(file.data, file.size));
    tare_wipe(file.data, file.size);
    free(file.data);
    if (status != TARE_OK) {
        free(writer.data);
        return !complain(EXIT_USAGE, "%s: %s", path,
                         status == TARE_ERROR_NOT_FOUND ? "no PEM or DER certificate in it"
                                                        : tare_status_text(status));
    }
    *list = tare_span_of(writer.data, writer.size);
    return true;
}

bool load_anchors(const char *path, tare_span *list) {
    static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem",
                                          NULL};
    path = path ? path : getenv("SSL_CERT_FILE");
    for (const char *const *each = bundles; (!path || !*path) && *each; each++) {
        path = access(*each, R_OK) == 0 ? *each : NULL;
    }
    *list = tare_span_of(NULL, 0);
    return path ? load_certificates(path, list)
                : !complain(EXIT_USAGE,
                            "this system has no bundle of root certificates; name one with --ca");
}

bool load_key(const char *path, tare_private_key *key) {
    tare_span file;
    if (!read_credential_file(path, &file)) {
        return false;
    }
    uint8_t scratch[8192];
    tare_status status = tare_private_key_load(key, tare_slice_of(file.data, file.size),
                                               tare_span_of(scratch, sizeof scratch));
    tare_wipe(file.data, file.size);
    free(file.data);
    return status == TARE_OK ||
           !complain(EXIT_USAGE, "%s: %s", path,
                     status == TARE_ERROR_NOT_FOUND ? "no PEM or DER private key in it"
                                                    : tare_status_text(status));
}

credentials *credentials_load(const char *certificate_path, const char *key_path) {
    credentials *self = calloc(1, sizeof *self);
    key_path = key_path ? key_path : certificate_path;
    if (!self) {
        complain(EXIT_FAILED, "out of memory");
    } else if (load_certificates(certificate_path, &self->chain) &&
               load_key(key_path, &self->key)) {
        tare_status status = tare_certificates_order(self->chain, &self->key.key);
        if (status == TARE_OK) {
            self->identity =
                (tare_tls_identity){{self->chain.data, self->chain.size}, &self->key.key};
            return self;
        }
        complain(EXIT_USAGE, "%s and %s: %s", key_path, certificate_path, tare_status_text(status));
    }
    credentials_free(self);
    return NULL;
}

void credentials_free(credentials *self) {
    if (self) {
        free(self->chain.data);
        tare_wipe(self, sizeof *self);
        free(self);
    }
}
