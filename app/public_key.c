#include "public_key.h"

#include "command.h"
#include "text_file.h"
#include <stdlib.h>
#include <string.h>
#include <tare/encoding.h>
#include <tare/x509_files.h>

#define BEGINNING "-----BEGIN PUBLIC KEY-----"
#define LONGEST_DER 96

/* DER leaves each kind of SubjectPublicKeyInfo one spelling (RFC 8410 and RFC 5480). */
static tare_slice prefix_of(int kind) {
    return kind == TARE_KEY_ED25519
               ? TARE_TEXT("\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00")
               : TARE_TEXT("\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86"
                           "\x48\xce\x3d\x03\x01\x07\x03\x42\x00");
}

static void decode_pem(char *text, tare_writer *der) {
    size_t size = 0;
    for (const char *at = text; *at && *at != '-'; at++) {
        text[size] = *at;
        size += *at > ' ';
    }
    tare_base64_decode(der, tare_slice_of(text, size));
}

bool load_public_key(const char *path, int kind, tare_writer *key) {
    tare_span file;
    if (!read_whole_file(path, 65536, &file)) {
        return false;
    }
    uint8_t bytes[LONGEST_DER];
    tare_writer decoded = tare_writer_of(bytes, sizeof bytes);
    tare_slice der = tare_slice_of(file.data, file.size);
    char *text = decode_text(der);
    char *block = text ? strstr(text, BEGINNING) : NULL;
    if (block) {
        decode_pem(block + strlen(BEGINNING), &decoded);
        der = tare_written(&decoded);
    }
    tare_slice prefix = prefix_of(kind);
    bool found = tare_slice_starts_with(der, prefix) && der.size == der.data[1] + 2U;
    if (found) {
        tare_write_bytes(key, tare_slice_after(der, prefix.size));
    } else {
        complain(EXIT_USAGE, "%s: no %s public key in it%s", path,
                 kind == TARE_KEY_ED25519 ? "Ed25519" : "P-256",
                 text && strstr(text, "PRIVATE KEY") ? ", but a private key" : "");
    }
    tare_wipe(file.data, file.size);
    tare_wipe(text, text ? strlen(text) : 0);
    free(file.data);
    free(text);
    return found;
}

void write_public_key(tare_writer *text, int kind, tare_slice key) {
    uint8_t bytes[LONGEST_DER];
    tare_writer der = tare_writer_of(bytes, sizeof bytes);
    tare_write_bytes(&der, prefix_of(kind));
    tare_write_bytes(&der, key);
    tare_x509_write_pem(text, "PUBLIC KEY", tare_written(&der));
}
