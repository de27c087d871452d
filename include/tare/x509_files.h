/** @file
 * Keys and certificates as files, and making them on the device.
 *
 * These calls do not yield, and those with a key cost about a signature, so they are for start-up.
 * @ingroup secure/x509
 */
#ifndef TARE_X509_FILES_H
#define TARE_X509_FILES_H

#include <tare/rsa.h>
#include <tare/writer.h>
#include <tare/x509.h>

TARE_BEGIN_DECLARATIONS

/** Appends the certificates of a PEM or DER file to a list, skipping any text and other blocks.
 * The list is never longer than the file. Fails with `TARE_ERROR_NOT_FOUND` if there is none, and
 * with `TARE_ERROR_CERTIFICATE` if one is cut or is not base64. */
TARE_MUST_USE tare_status tare_certificates_load(tare_writer *list, tare_slice file);

/** Room for any kind of key. It must not move once loaded. Wipe it with `tare_wipe`. */
typedef union tare_private_key {
    tare_signing_key key;
    tare_p256_key p256;
    tare_ed25519_key ed25519;
    tare_rsa_key rsa;
} tare_private_key;

/** Loads the first key of a PEM or DER file in PKCS #8, SEC 1 or PKCS #1 form. `scratch` must hold
 * its DER, which is shorter than the file, and is wiped. Fails with `TARE_ERROR_NOT_FOUND`,
 * `TARE_ERROR_KEY_ENCRYPTED`, `TARE_ERROR_KEY_TYPE`, `TARE_ERROR_KEY_SIZE` or
 * `TARE_ERROR_PRIVATE_KEY`. */
TARE_MUST_USE tare_status tare_private_key_load(tare_private_key *key, tare_slice file,
                                                tare_span scratch);

/** Moves the certificate of `key` to the front of a list, or gives `TARE_ERROR_KEY_MISMATCH`. */
TARE_MUST_USE tare_status tare_certificates_order(tare_span list, const tare_signing_key *key);

struct tare_tls_identity;

/** The three calls above in one, for tare/tls.h. `certificates` and `key_file` may be the same PEM
 * text, and are not kept. `identity` points into `*key` and `room`, which must outlast it; as many
 * bytes as the longer file always do. Fails as those calls do, or with `TARE_ERROR_SPACE`, and has
 * then wiped the key. */
TARE_MUST_USE tare_status tare_tls_identity_load(struct tare_tls_identity *identity,
                                                 tare_private_key *key, tare_slice certificates,
                                                 tare_slice key_file, tare_span room);

/** PKCS #8 DER, for the label "PRIVATE KEY". */
void tare_x509_write_p256_key(tare_writer *writer, const tare_p256_key *key);

/** RFC 7468. `label` is such as "CERTIFICATE" or "CERTIFICATE REQUEST". */
void tare_x509_write_pem(tare_writer *writer, const char *label, tare_slice der);

typedef struct tare_certificate_plan {
    const char *common_name;
    const char *hosts;             /**< Names and IP addresses, with commas. */
    int64_t not_before, not_after; /**< Seconds since 1970. A request has neither. */
    const tare_signing_key *key;
    const tare_hash_algorithm *sha256; /**< `&tare_sha256`, or another of its descriptors. */
    void *workspace;                   /**< Of `key->workspace_size` bytes, aligned to 8. */
    tare_random *random;
} tare_certificate_plan;

/** The DER of a self-signed certificate for a TLS server or client. It is no authority, so whoever
 * trusts it trusts these names alone. */
void tare_x509_write_self_signed(tare_writer *writer, const tare_certificate_plan *plan);

/** The same for an OPC UA application: it has `uri` among its names, and its key may encrypt. */
void tare_x509_write_application_certificate(tare_writer *writer, const tare_certificate_plan *plan,
                                             const char *uri);

/** The DER of a signing request (RFC 2986). */
void tare_x509_write_signing_request(tare_writer *writer, const tare_certificate_plan *plan);

TARE_END_DECLARATIONS
#endif
