/* The syntax of a certificate: RFC 5280 section 4. */
#include "x509_private.h"

#include <tare/date.h>

/* The last arc of each extension that is understood. */
enum {
    KEY_USAGE = 15,
    OTHER_NAMES = 17,
    BASIC_CONSTRAINTS = 19,
    NAME_CONSTRAINTS = 30,
    POLICIES = 32,
    PURPOSES = 37
};

uint8_t tare_x509_key_kind(tare_slice algorithm) {
    return tare_slice_equal(algorithm, TARE_TEXT(ALGORITHM_P256))      ? TARE_KEY_P256
           : tare_slice_equal(algorithm, TARE_TEXT(ALGORITHM_P384))    ? TARE_KEY_P384
           : tare_slice_equal(algorithm, TARE_TEXT(ALGORITHM_ED25519)) ? TARE_KEY_ED25519
           : tare_slice_equal(algorithm, TARE_TEXT(ALGORITHM_RSA))     ? TARE_KEY_RSA
                                                                       : 0;
}

static uint8_t read_two_digits(tare_reader *reader) {
    tare_reader digits = tare_reader_of(tare_read_bytes(reader, 2));
    uint8_t value = (uint8_t)tare_read_decimal(&digits, 99);
    tare_der_leave(reader, &digits);
    return value;
}

/* Section 4.1.2.5. */
static int64_t read_time(tare_reader *reader) {
    bool has_century = tare_der_next_is(reader, TARE_DER_GENERALIZED_TIME);
    tare_reader text =
        tare_der_enter(reader, has_century ? TARE_DER_GENERALIZED_TIME : TARE_DER_UTC_TIME);
    unsigned year = read_two_digits(&text);
    year = has_century ? 100 * year + read_two_digits(&text) : year + (year < 50 ? 2000 : 1900);
    tare_date date = {.year = (uint16_t)year};
    uint8_t *const parts[] = {&date.month, &date.day, &date.hour, &date.minute, &date.second};
    for (size_t i = 0; i < 5; i++) {
        *parts[i] = read_two_digits(&text);
    }
    int64_t seconds = 0;
    tare_read_expect(&text, TARE_TEXT("Z"));
    tare_reader_fail(&text, tare_date_to_seconds(&date, &seconds));
    tare_der_leave(reader, &text);
    return seconds;
}

static tare_slice read_name(tare_reader *reader, tare_slice *common_name) {
    tare_reader name = tare_der_enter(reader, TARE_DER_SEQUENCE);
    tare_slice content = name.rest;
    *common_name = tare_text(NULL);
    while (name.rest.size) {
        tare_reader part = tare_der_enter(&name, TARE_DER_SET);
        do {
            tare_reader pair = tare_der_enter(&part, TARE_DER_SEQUENCE);
            tare_slice type = tare_der_read(&pair, TARE_DER_OID);
            uint8_t tag;
            tare_slice value = tare_der_read_any(&pair, &tag);
            if (tare_slice_equal(type, TARE_TEXT(OID_COMMON_NAME))) {
                *common_name = tare_der_is_text(tag) ? value : tare_text(NULL);
            }
            tare_der_leave(&part, &pair);
        } while (part.rest.size);
        tare_der_leave(&name, &part);
    }
    tare_der_leave(reader, &name);
    return content;
}

static bool read_optional_flag(tare_reader *reader) {
    if (!tare_der_next_is(reader, TARE_DER_BOOLEAN)) {
        return false;
    }
    tare_slice flag = tare_der_read(reader, TARE_DER_BOOLEAN);
    tare_der_require(reader, flag.size == 1);
    return flag.size && flag.data[0];
}

static void read_basic_constraints(tare_reader *value, tare_certificate *certificate) {
    tare_reader fields = tare_der_enter(value, TARE_DER_SEQUENCE);
    certificate->is_authority = read_optional_flag(&fields);
    if (fields.rest.size) {
        tare_slice limit = tare_der_read_unsigned(&fields);
        certificate->path_limit = limit.size == 1 ? limit.data[0] : TARE_NO_PATH_LIMIT;
    }
    tare_der_leave(value, &fields);
}

/* "Any purpose" does not stand for these two, as in OpenSSL and browsers. */
static void read_purposes(tare_reader *value, tare_certificate *certificate) {
    tare_reader list = tare_der_enter(value, TARE_DER_SEQUENCE);
    certificate->purposes = 0;
    while (list.rest.size) {
        tare_slice purpose = tare_der_read(&list, TARE_DER_OID);
        if (tare_slice_equal(purpose, TARE_TEXT(OID_PURPOSES "\x01"))) {
            certificate->purposes |= TARE_PURPOSE_SERVER;
        } else if (tare_slice_equal(purpose, TARE_TEXT(OID_PURPOSES "\x02"))) {
            certificate->purposes |= TARE_PURPOSE_CLIENT;
        }
    }
    tare_der_leave(value, &list);
}

/* Checks that the content is a run of values, so that later readers need not. */
static tare_slice read_list(tare_reader *value) {
    tare_reader list = tare_der_enter(value, TARE_DER_SEQUENCE);
    tare_slice content = list.rest;
    uint8_t tag;
    do {
        tare_der_read_any(&list, &tag);
    } while (list.rest.size);
    tare_der_leave(value, &list);
    return content;
}

/* Returns whether the extension is understood. With no policy required, any will do. */
static bool read_extension(tare_reader *value, unsigned arc, tare_certificate *certificate) {
    if (arc == KEY_USAGE) {
        tare_slice bits = tare_der_read(value, TARE_DER_BIT_STRING);
        certificate->key_usage = bits.size > 1 ? bits.data[1] : 0;
    } else if (arc == OTHER_NAMES) {
        certificate->other_names = read_list(value);
    } else if (arc == BASIC_CONSTRAINTS) {
        read_basic_constraints(value, certificate);
    } else if (arc == NAME_CONSTRAINTS) {
        certificate->constraints = read_list(value);
    } else if (arc == POLICIES) {
        read_list(value);
    } else if (arc == PURPOSES) {
        read_purposes(value, certificate);
    } else {
        return false;
    }
    return true;
}

static void read_extensions(tare_reader *reader, tare_certificate *certificate) {
    tare_reader wrapper = tare_der_enter(reader, TARE_DER_EXPLICIT + 3);
    tare_reader list = tare_der_enter(&wrapper, TARE_DER_SEQUENCE);
    uint32_t seen = 0;
    while (list.rest.size) {
        tare_reader extension = tare_der_enter(&list, TARE_DER_SEQUENCE);
        tare_slice type = tare_der_read(&extension, TARE_DER_OID);
        bool critical = read_optional_flag(&extension);
        tare_reader value = tare_der_enter(&extension, TARE_DER_OCTET_STRING);
        bool standard = type.size == 3 && tare_slice_starts_with(type, TARE_TEXT(OID_EXTENSIONS));
        if (standard && read_extension(&value, type.data[2], certificate)) {
            uint32_t bit = 1U << (type.data[2] - KEY_USAGE);
            tare_der_require(&value, !(seen & bit));
            seen |= bit;
            tare_der_leave(&extension, &value);
        } else {
            certificate->has_unknown_extension |= critical;
        }
        tare_der_leave(&list, &extension);
    }
    tare_der_leave(&wrapper, &list);
    tare_der_leave(reader, &wrapper);
}

static void read_signed_part(tare_reader *reader, tare_certificate *certificate) {
    tare_reader fields = tare_der_enter(reader, TARE_DER_SEQUENCE);
    if (tare_read_if(&fields, TARE_TEXT("\xa0\x03\x02\x01"))) {
        certificate->version = (uint8_t)(tare_read_u8(&fields) + 1);
        tare_der_require(&fields, certificate->version >= 1 && certificate->version <= 3);
    }
    certificate->serial = tare_der_read(&fields, TARE_DER_INTEGER);
    certificate->algorithm = tare_der_read(&fields, TARE_DER_SEQUENCE);
    certificate->issuer = read_name(&fields, &certificate->common_name);
    tare_reader validity = tare_der_enter(&fields, TARE_DER_SEQUENCE);
    certificate->not_before = read_time(&validity);
    certificate->not_after = read_time(&validity);
    tare_der_leave(&fields, &validity);
    certificate->subject = read_name(&fields, &certificate->common_name);
    certificate->key_info = tare_der_read_whole(&fields, TARE_DER_SEQUENCE);
    tare_reader whole_key = tare_reader_of(certificate->key_info);
    tare_reader key = tare_der_enter(&whole_key, TARE_DER_SEQUENCE);
    certificate->key_kind = tare_x509_key_kind(tare_der_read(&key, TARE_DER_SEQUENCE));
    certificate->public_key = tare_der_read_bits(&key);
    tare_der_leave(&fields, &key);
    for (unsigned tag = TARE_DER_IMPLICIT + 1; tag <= TARE_DER_IMPLICIT + 2; tag++) {
        if (tare_der_next_is(&fields, tag)) {
            tare_der_read(&fields, tag);
        }
    }
    if (fields.rest.size && certificate->version == 3) {
        read_extensions(&fields, certificate);
    }
    tare_der_leave(reader, &fields);
}

tare_status tare_certificate_next(tare_slice *list, tare_certificate *certificate) {
    if (list->size == 0) {
        return TARE_END;
    }
    tare_reader outer = tare_reader_of(*list);
    *certificate = (tare_certificate){.der = tare_der_read_whole(&outer, TARE_DER_SEQUENCE),
                                      .version = 1,
                                      .purposes = 0xff,
                                      .key_usage = 0xff,
                                      .path_limit = TARE_NO_PATH_LIMIT};
    *list = outer.rest;
    outer = tare_reader_of(certificate->der);
    tare_reader parts = tare_der_enter(&outer, TARE_DER_SEQUENCE);
    tare_slice start = parts.rest;
    read_signed_part(&parts, certificate);
    certificate->signed_part = tare_slice_first(start, start.size - parts.rest.size);
    tare_der_require(
        &parts, tare_slice_equal(tare_der_read(&parts, TARE_DER_SEQUENCE), certificate->algorithm));
    certificate->signature = tare_der_read_bits(&parts);
    return tare_reader_finish(&parts) == TARE_OK ? TARE_OK : TARE_ERROR_CERTIFICATE;
}
