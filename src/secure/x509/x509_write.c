/* Self-signed certificates, signing requests and keys. */
#include "x509_private.h"

#include "../../core/endian.h"
#include "../../net/host.h"
#include <tare/date.h>
#include <tare/x509_files.h>

#define OID_EXTENSION_REQUEST "\x2a\x86\x48\x86\xf7\x0d\x01\x09\x0e"

/* Critical: no authority, and the key's usage. Then the purposes, server and client. */
#define FIXED_EXTENSIONS(usage)                                                   \
    "\x30\x0c\x06\x03" OID_EXTENSIONS "\x13\x01\x01\xff\x04\x02\x30\x00"          \
    "\x30\x0e\x06\x03" OID_EXTENSIONS "\x0f\x01\x01\xff\x04\x04\x03\x02" usage    \
    "\x30\x1d\x06\x03" OID_EXTENSIONS "\x25\x04\x16\x30\x14\x06\x08" OID_PURPOSES \
    "\x01\x06\x08" OID_PURPOSES "\x02"
#define USAGE_SIGNING "\x07\x80"
/* OPC 10000-6 section 6.2.2: signatures, encryption, and its own certificate. */
#define USAGE_APPLICATION "\x02\xf4"

/* An object, since literals share a section that the linker keeps whole. */
static const char for_application[] = FIXED_EXTENSIONS(USAGE_APPLICATION);

/* Values inside each other that all end together. */
typedef struct nest {
    size_t marks[5];
    size_t count;
} nest;

static void open_in(tare_writer *writer, nest *values, unsigned tag) {
    values->marks[values->count++] = tare_der_open(writer, tag);
}

static void close_all(tare_writer *writer, nest *values) {
    while (values->count) {
        tare_der_close(writer, values->marks[--values->count]);
    }
}

static void write_name(tare_writer *writer, const char *common_name) {
    nest values = {0};
    open_in(writer, &values, TARE_DER_SEQUENCE);
    open_in(writer, &values, TARE_DER_SET);
    open_in(writer, &values, TARE_DER_SEQUENCE);
    tare_der_write(writer, TARE_DER_OID, TARE_TEXT(OID_COMMON_NAME));
    tare_der_write(writer, TARE_DER_UTF8_STRING, tare_text(common_name));
    close_all(writer, &values);
}

static void write_time(tare_writer *writer, int64_t seconds) {
    tare_date date = {0};
    tare_writer_fail(writer, tare_date_from_seconds(seconds, &date));
    bool has_century = date.year < 1950 || date.year >= 2050;
    const unsigned parts[] = {date.year / 100U, date.year % 100U, date.month, date.day,
                              date.hour,        date.minute,      date.second};
    size_t mark =
        tare_der_open(writer, has_century ? TARE_DER_GENERALIZED_TIME : TARE_DER_UTC_TIME);
    for (size_t i = !has_century; i < 7; i++) {
        tare_write_be(writer, 0x3030U + (parts[i] / 10 << 8 | parts[i] % 10), 2);
    }
    tare_write_u8(writer, 'Z');
    tare_der_close(writer, mark);
}

static void write_key_info(tare_writer *writer, const tare_signing_key *key) {
    nest values = {0};
    open_in(writer, &values, TARE_DER_SEQUENCE);
    tare_der_write(writer, TARE_DER_SEQUENCE,
                   key->kind == TARE_KEY_P256   ? TARE_TEXT(ALGORITHM_P256)
                   : key->kind == TARE_KEY_P384 ? TARE_TEXT(ALGORITHM_P384)
                   : key->kind == TARE_KEY_RSA  ? TARE_TEXT(ALGORITHM_RSA)
                                                : TARE_TEXT(ALGORITHM_ED25519));
    open_in(writer, &values, TARE_DER_BIT_STRING);
    tare_write_u8(writer, 0);
    tare_write_bytes(writer, key->public_key);
    close_all(writer, &values);
}

static void write_algorithm(tare_writer *writer, const tare_signing_key *key) {
    tare_der_write(writer, TARE_DER_SEQUENCE,
                   key->kind == TARE_KEY_ED25519 ? TARE_TEXT(ALGORITHM_ED25519)
                   : key->kind == TARE_KEY_RSA   ? TARE_TEXT("\x06\x09" OID_PKCS1 "\x0b\x05\x00")
                                                 : TARE_TEXT("\x06\x08" OID_ECDSA_SHA2 "\x02"));
}

TARE_INLINE void write_host(tare_writer *writer, tare_slice host) {
    tare_address address;
    if (tare_host_is_address(host, &address)) {
        tare_der_write(writer, TARE_NAME_ADDRESS,
                       tare_slice_of(address.bytes, address.family == TARE_IPV4 ? 4 : 16));
        return;
    }
    for (size_t i = 0; i < host.size; i++) {
        tare_writer_fail(writer,
                         host.data[i] > ' ' && host.data[i] < 0x7f ? TARE_OK : TARE_ERROR_ARGUMENT);
    }
    tare_writer_fail(writer, host.size ? TARE_OK : TARE_ERROR_ARGUMENT);
    tare_der_write(writer, TARE_NAME_DNS, host);
}

/* Inlined, so that an image without OPC UA has nothing of `uri`. */
TARE_INLINE void write_extensions(tare_writer *writer, const char *hosts, bool has_uri,
                                  const char *uri) {
    nest values = {0};
    open_in(writer, &values, TARE_DER_SEQUENCE);
    tare_write_bytes(writer, has_uri ? tare_slice_of(for_application, sizeof for_application - 1)
                                     : TARE_TEXT(FIXED_EXTENSIONS(USAGE_SIGNING)));
    tare_slice rest = tare_text(hosts);
    if (rest.size || has_uri) {
        open_in(writer, &values, TARE_DER_SEQUENCE);
        tare_der_write(writer, TARE_DER_OID, TARE_TEXT(OID_EXTENSIONS "\x11"));
        open_in(writer, &values, TARE_DER_OCTET_STRING);
        open_in(writer, &values, TARE_DER_SEQUENCE);
    }
    if (has_uri) {
        tare_der_write(writer, TARE_NAME_URI, tare_text(uri));
    }
    while (rest.size) {
        write_host(writer, tare_slice_trim(tare_slice_split(&rest, ',')));
    }
    close_all(writer, &values);
}

/* Signs all that follows `mark`, which is that of the outermost value, and closes that. */
static void seal(tare_writer *writer, size_t mark, const tare_certificate_plan *plan) {
    const tare_signing_key *key = plan->key;
    bool is_pair = key->kind == TARE_KEY_P256 || key->kind == TARE_KEY_P384;
    tare_signed_message message = {.hash = plan->sha256,
                                   .bytes = tare_slice_after(tare_written(writer), mark)};
    uint8_t pair[TARE_P384_SIGNATURE_SIZE];
    write_algorithm(writer, key);
    size_t bits = tare_der_open(writer, TARE_DER_BIT_STRING);
    tare_write_u8(writer, 0);
    uint8_t *signature = is_pair ? pair : tare_write_space(writer, key->signature_size);
    if (writer->status == TARE_OK) {
        tare_writer_fail(writer,
                         tare_sign(key, plan->workspace, plan->random, &message, signature));
    }
    if (is_pair && writer->status == TARE_OK) {
        tare_der_write_pair(writer, tare_slice_of(pair, key->signature_size));
    }
    tare_der_close(writer, bits);
    tare_der_close(writer, mark);
}

TARE_INLINE void write_certificate(tare_writer *writer, const tare_certificate_plan *plan,
                                   bool has_uri, const char *uri) {
    uint8_t serial[16] = {0};
    tare_writer_fail(writer, tare_random_fill(plan->random, serial, sizeof serial));
    nest values = {0};
    size_t mark = tare_der_open(writer, TARE_DER_SEQUENCE);
    open_in(writer, &values, TARE_DER_SEQUENCE);
    tare_write_bytes(writer, TARE_TEXT("\xa0\x03\x02\x01\x02"));
    tare_der_write_unsigned(writer, tare_slice_of(serial, sizeof serial));
    write_algorithm(writer, plan->key);
    write_name(writer, plan->common_name);
    size_t validity = tare_der_open(writer, TARE_DER_SEQUENCE);
    write_time(writer, plan->not_before);
    write_time(writer, plan->not_after);
    tare_der_close(writer, validity);
    write_name(writer, plan->common_name);
    write_key_info(writer, plan->key);
    open_in(writer, &values, TARE_DER_EXPLICIT + 3);
    write_extensions(writer, plan->hosts, has_uri, uri);
    close_all(writer, &values);
    seal(writer, mark, plan);
}

void tare_x509_write_self_signed(tare_writer *writer, const tare_certificate_plan *plan) {
    write_certificate(writer, plan, false, NULL);
}

void tare_x509_write_application_certificate(tare_writer *writer, const tare_certificate_plan *plan,
                                             const char *uri) {
    write_certificate(writer, plan, true, uri);
}

void tare_x509_write_signing_request(tare_writer *writer, const tare_certificate_plan *plan) {
    nest values = {0};
    size_t mark = tare_der_open(writer, TARE_DER_SEQUENCE);
    open_in(writer, &values, TARE_DER_SEQUENCE);
    tare_der_write_unsigned(writer, tare_text(NULL));
    write_name(writer, plan->common_name);
    write_key_info(writer, plan->key);
    open_in(writer, &values, TARE_DER_EXPLICIT);
    open_in(writer, &values, TARE_DER_SEQUENCE);
    tare_der_write(writer, TARE_DER_OID, TARE_TEXT(OID_EXTENSION_REQUEST));
    open_in(writer, &values, TARE_DER_SET);
    write_extensions(writer, plan->hosts, false, NULL);
    close_all(writer, &values);
    seal(writer, mark, plan);
}

void tare_x509_write_p256_key(tare_writer *writer, const tare_p256_key *key) {
    nest values = {0};
    open_in(writer, &values, TARE_DER_SEQUENCE);
    tare_der_write_unsigned(writer, tare_text(NULL));
    tare_der_write(writer, TARE_DER_SEQUENCE, TARE_TEXT(ALGORITHM_P256));
    open_in(writer, &values, TARE_DER_OCTET_STRING);
    open_in(writer, &values, TARE_DER_SEQUENCE);
    tare_der_write_unsigned(writer, TARE_TEXT("\x01"));
    tare_der_write(writer, TARE_DER_OCTET_STRING,
                   tare_slice_of(key->private_key, sizeof key->private_key));
    open_in(writer, &values, TARE_DER_EXPLICIT + 1);
    open_in(writer, &values, TARE_DER_BIT_STRING);
    tare_write_u8(writer, 0);
    tare_write_bytes(writer, key->key.public_key);
    close_all(writer, &values);
}
