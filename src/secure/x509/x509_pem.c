/* PEM (RFC 7468), read as leniently as people's files need. */
#include "x509_private.h"

#include <tare/encoding.h>
#include <tare/x509_files.h>

/* What precedes the next `mark`, after which the reader is left. Fails if there is none. */
static tare_slice read_up_to(tare_reader *reader, tare_slice mark) {
    tare_slice start = reader->rest;
    while (reader->status == TARE_OK) {
        size_t size = start.size - reader->rest.size;
        if (tare_read_if(reader, mark)) {
            return tare_slice_first(start, size);
        }
        tare_read_u8(reader);
    }
    return tare_text(NULL);
}

/* Whether a byte is white space tells nothing about the secret ones around it. */
static void decode_lines(tare_writer *der, tare_slice text) {
    uint8_t group[64];
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        group[size] = text.data[i];
        size += text.data[i] > ' ';
        if (size == sizeof group) {
            tare_base64_decode(der, tare_slice_of(group, size));
            size = 0;
        }
    }
    tare_base64_decode(der, tare_slice_of(group, size));
    tare_wipe(group, sizeof group);
}

tare_status tare_pem_next(tare_slice *file, tare_slice suffix, tare_writer *der) {
    for (tare_reader reader = tare_reader_of(*file);;) {
        read_up_to(&reader, TARE_TEXT("-----BEGIN "));
        if (reader.status != TARE_OK) {
            return TARE_END;
        }
        tare_slice label = read_up_to(&reader, TARE_TEXT("-----"));
        tare_reader body = tare_reader_of(read_up_to(&reader, TARE_TEXT("-----END ")));
        *file = reader.rest;
        if (reader.status != TARE_OK) {
            return reader.status;
        }
        if (label.size < suffix.size ||
            !tare_slice_equal(tare_slice_after(label, label.size - suffix.size), suffix)) {
            continue;
        }
        if (tare_slice_starts_with(label, TARE_TEXT("OPENSSH"))) {
            return TARE_ERROR_UNSUPPORTED;
        }
        /* Only the headers of an encrypted block have a colon. */
        if (tare_slice_starts_with(label, TARE_TEXT("ENCRYPTED")) ||
            tare_slice_find(tare_slice_first(body.rest, 16), ':') < 16) {
            return body.rest.size < 16 ? TARE_ERROR_SYNTAX : TARE_ERROR_KEY_ENCRYPTED;
        }
        decode_lines(der, body.rest);
        return der->status;
    }
}

bool tare_is_der(tare_slice file) {
    tare_reader reader = tare_reader_of(file);
    do {
        tare_der_read(&reader, TARE_DER_SEQUENCE);
    } while (reader.rest.size);
    return reader.status == TARE_OK;
}

void tare_x509_write_pem(tare_writer *writer, const char *label, tare_slice der) {
    for (int end = 0; end < 2; end++) {
        tare_write_text(writer, end ? "-----END " : "-----BEGIN ");
        tare_write_text(writer, label);
        tare_write_text(writer, "-----\n");
        for (; der.size; der = tare_slice_after(der, 48)) {
            tare_base64_encode(writer, tare_slice_first(der, 48));
            tare_write_u8(writer, '\n');
        }
    }
}
