/* Certificates and private keys from files. */
#include "x509_private.h"

#include <string.h>
#include <tare/x509_files.h>

tare_status tare_certificates_load(tare_writer *list, tare_slice file) {
    size_t first = list->size;
    if (tare_is_der(file)) {
        tare_certificate certificate;
        tare_slice rest = file;
        tare_status status = tare_certificate_next(&rest, &certificate);
        tare_write_bytes(list, tare_slice_first(file, status == TARE_OK ? file.size : 0));
        return status != TARE_OK ? status : list->status;
    }
    for (;;) {
        size_t start = list->size;
        tare_status status = tare_pem_next(&file, TARE_TEXT("CERTIFICATE"), list);
        if (status == TARE_END || status == TARE_ERROR_SPACE) {
            return status != TARE_END ? status : start > first ? TARE_OK : TARE_ERROR_NOT_FOUND;
        }
        /* OpenSSL's "trusted certificate" has its own settings after the certificate. */
        tare_reader added = tare_reader_of(tare_slice_after(tare_written(list), start));
        list->size = start + tare_der_read_whole(&added, TARE_DER_SEQUENCE).size;
        if (status != TARE_OK || added.status != TARE_OK) {
            return TARE_ERROR_CERTIFICATE;
        }
    }
}

static void reverse(uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size / 2; i++) {
        uint8_t byte = bytes[i];
        bytes[i] = bytes[size - 1 - i];
        bytes[size - 1 - i] = byte;
    }
}

tare_status tare_certificates_order(tare_span list, const tare_signing_key *key) {
    tare_slice rest = tare_slice_of(list.data, list.size);
    tare_certificate certificate;
    tare_status status;
    while ((status = tare_certificate_next(&rest, &certificate)) == TARE_OK) {
        if (certificate.key_kind == key->kind &&
            tare_slice_equal(certificate.public_key, key->public_key)) {
            size_t end = list.size - rest.size;
            size_t size = certificate.der.size;
            reverse(list.data, end);
            reverse(list.data, size);
            reverse(list.data + size, end - size);
            return TARE_OK;
        }
    }
    return status == TARE_END ? TARE_ERROR_KEY_MISMATCH : status;
}

/* RFC 5915. Inside PKCS #8 the curve is known already. Some writers drop leading zeros. */
static tare_status load_p256(tare_private_key *key, tare_slice der, bool known) {
    tare_reader outer = tare_reader_of(der);
    tare_reader fields = tare_der_enter(&outer, TARE_DER_SEQUENCE);
    tare_der_read(&fields, TARE_DER_INTEGER);
    tare_slice scalar = tare_der_read(&fields, TARE_DER_OCTET_STRING);
    uint8_t padded[TARE_P256_PRIVATE_KEY_SIZE] = {0};
    if (fields.status == TARE_OK && !known &&
        !tare_read_if(&fields, TARE_TEXT("\xa0\x0a\x06\x08" OID_P256))) {
        return TARE_ERROR_KEY_TYPE;
    }
    if (scalar.size == 0 || scalar.size > sizeof padded) {
        return TARE_ERROR_PRIVATE_KEY;
    }
    memcpy(padded + (sizeof padded - scalar.size), scalar.data, scalar.size);
    tare_status status = tare_p256_key_init(&key->p256, padded);
    tare_wipe(padded, sizeof padded);
    return status;
}

/* RFC 5958, and RFC 8410 section 7. */
static tare_status load_wrapped(tare_private_key *key, tare_reader *fields) {
    uint8_t kind = tare_x509_key_kind(tare_der_read(fields, TARE_DER_SEQUENCE));
    tare_reader inner = tare_der_enter(fields, TARE_DER_OCTET_STRING);
    if (inner.status != TARE_OK) {
        return TARE_ERROR_PRIVATE_KEY;
    }
    if (kind != TARE_KEY_ED25519) {
        return kind == TARE_KEY_RSA    ? tare_rsa_key_init(&key->rsa, inner.rest)
               : kind == TARE_KEY_P256 ? load_p256(key, inner.rest, true)
                                       : TARE_ERROR_KEY_TYPE;
    }
    tare_slice seed = tare_der_read(&inner, TARE_DER_OCTET_STRING);
    if (seed.size != TARE_ED25519_SEED_SIZE) {
        return TARE_ERROR_PRIVATE_KEY;
    }
    tare_ed25519_key_init(&key->ed25519, seed.data);
    return TARE_OK;
}

/* The forms differ in their first two fields. */
static tare_status load_der(tare_private_key *key, tare_slice der) {
    tare_reader outer = tare_reader_of(der);
    tare_reader fields = tare_der_enter(&outer, TARE_DER_SEQUENCE);
    if (tare_der_next_is(&fields, TARE_DER_SEQUENCE)) {
        tare_der_read(&fields, TARE_DER_SEQUENCE);
        return tare_der_next_is(&fields, TARE_DER_OCTET_STRING) ? TARE_ERROR_KEY_ENCRYPTED
                                                                : TARE_ERROR_NOT_FOUND;
    }
    tare_der_read(&fields, TARE_DER_INTEGER);
    return tare_der_next_is(&fields, TARE_DER_INTEGER)        ? tare_rsa_key_init(&key->rsa, der)
           : tare_der_next_is(&fields, TARE_DER_OCTET_STRING) ? load_p256(key, der, false)
                                                              : load_wrapped(key, &fields);
}

tare_status tare_private_key_load(tare_private_key *key, tare_slice file, tare_span scratch) {
    if (tare_is_der(file)) {
        return load_der(key, file);
    }
    tare_writer der = tare_writer_of(scratch.data, scratch.size);
    tare_status status = tare_pem_next(&file, TARE_TEXT("PRIVATE KEY"), &der);
    status = status == TARE_OK                  ? load_der(key, tare_written(&der))
             : status == TARE_END               ? TARE_ERROR_NOT_FOUND
             : status == TARE_ERROR_UNSUPPORTED ? TARE_ERROR_KEY_TYPE
             : status == TARE_ERROR_SYNTAX || status == TARE_ERROR_TRUNCATED
                 ? TARE_ERROR_PRIVATE_KEY
                 : status;
    tare_wipe(scratch.data, der.size);
    return status;
}
