/* Keys and certificates from the user's files. Each call that returns false has complained. */
#ifndef APP_CREDENTIALS_H
#define APP_CREDENTIALS_H

#include <tare/tls.h>
#include <tare/x509_files.h>

typedef struct credentials {
    tare_tls_identity identity;
    tare_private_key key;
    tare_span chain;
} credentials;

/* A PEM or DER file's certificates, as one list. The caller frees `list->data`. */
bool load_certificates(const char *path, tare_span *list);

/* Anchors from `path`, or with NULL from the system's bundle, which SSL_CERT_FILE overrides. */
bool load_anchors(const char *path, tare_span *list);

/* `key_path` may be NULL if the key is in the certificate's file. NULL on a failure. */
credentials *credentials_load(const char *certificate_path, const char *key_path);

/* Wipes and frees. NULL is ignored. */
void credentials_free(credentials *self);

bool load_key(const char *path, tare_private_key *key);

#endif
