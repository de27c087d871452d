/* Our own certificate and signature, in either role and version. */
#include "tls_handshake.h"

#include "../../codec/der.h"

#define SCHEME_ED25519 0x0807
#define SCHEME_PSS_SHA256 0x0804

bool tare_tls_choose_scheme(tare_tls_handshake *handshake, tare_slice schemes, size_t hash_size) {
    unsigned kind = handshake->identity ? handshake->identity->key->kind : 0;
    /* SHA-256, SHA-384 and SHA-512 are numbered 4, 5 and 6. */
    unsigned step = (unsigned)hash_size / 16 - 2;
    unsigned hash = (4 + step) << 8;
    unsigned scheme = kind == TARE_KEY_ED25519 ? SCHEME_ED25519
                      : kind == TARE_KEY_RSA   ? SCHEME_PSS_SHA256 + step
                                               : hash | 3;
    if (kind == TARE_KEY_RSA && handshake->session->version == 12 &&
        !tare_tls_lists(schemes, scheme)) {
        scheme = hash | 1;
    }
    handshake->scheme = (uint16_t)scheme;
    return kind && kind != TARE_KEY_P384 && tare_tls_lists(schemes, scheme);
}

/* Passes over the part of a message that has been sent, and writes as much of the rest as fits. */
typedef struct window {
    tare_writer *out;
    size_t skip, total;
} window;

static void put(window *view, tare_slice bytes) {
    tare_slice unsent = tare_slice_after(bytes, view->skip);
    view->skip -= bytes.size - unsent.size;
    view->total += bytes.size;
    if (view->out) {
        tare_write_bytes(view->out,
                         tare_slice_first(unsent, view->out->capacity - view->out->size));
    }
}

static void put_number(window *view, size_t value, size_t width) {
    uint8_t bytes[4];
    tare_writer number = tare_writer_of(bytes, sizeof bytes);
    tare_write_be(&number, (uint32_t)value, width);
    put(view, tare_written(&number));
}

/* TLS 1.3 has an empty context before the list, and empty extensions after each entry. */
static void put_entries(window *view, tare_slice chain, size_t extra) {
    for (tare_reader list = tare_reader_of(chain); list.rest.size;) {
        tare_slice der = tare_der_read_whole(&list, TARE_DER_SEQUENCE);
        put_number(view, der.size, 3);
        put(view, der);
        put_number(view, 0, 2 * extra);
    }
}

/* The chain may be longer than any buffer, so it goes a bufferful at a time. */
static tare_status send_more_certificate(tare_tls_handshake *handshake) {
    tare_slice chain = handshake->identity ? handshake->identity->chain : tare_text(NULL);
    size_t extra = handshake->session->version == 13;
    window measure = {0};
    window view = {&handshake->out, handshake->progress, 0};
    put_entries(&measure, chain, extra);
    handshake->out.size = 0;
    put_number(&view, (size_t)TLS_CERTIFICATE << 24 | (extra + 3 + measure.total), 4);
    put_number(&view, measure.total, extra + 3);
    put_entries(&view, chain, extra);
    handshake->progress += handshake->out.size;
    handshake->output = tare_written(&handshake->out);
    handshake->unhashed = handshake->output;
    handshake->next = handshake->progress < view.total ? send_more_certificate : handshake->then;
    return TARE_OK;
}

tare_status tare_tls_send_certificate(tare_tls_handshake *handshake) {
    handshake->progress = 0;
    return send_more_certificate(handshake);
}

static uint8_t *signature_place(tare_tls_handshake *handshake) {
    return handshake->out.data + handshake->out.capacity - handshake->identity->key->signature_size;
}

static tare_status send_signature(tare_tls_handshake *handshake) {
    const tare_signing_key *key = handshake->identity->key;
    tare_slice signature = tare_slice_of(signature_place(handshake), key->signature_size);
    tare_writer *out = &handshake->out;
    tare_write_be(out, handshake->scheme, 2);
    size_t mark = tare_write_open(out, 2);
    if (key->kind == TARE_KEY_P256) {
        tare_der_write_pair(out, signature);
    } else {
        tare_write_bytes(out, signature);
    }
    tare_write_close(out, mark, 2);
    return tare_tls_send(handshake, handshake->then);
}

tare_status tare_tls_sign_and_send(tare_tls_handshake *handshake, tare_signed_message message) {
    const tare_signing_key *key = handshake->identity->key;
    message.hash = message.hash ? message.hash : handshake->context->config.algorithms->sha256;
    message.pss = handshake->scheme >> 8 == 8 && key->kind == TARE_KEY_RSA;
    if (key->workspace_size > handshake->context->config.job_size ||
        key->signature_size > TARE_TLS_OUT_SIZE / 2) {
        return TARE_ERROR_SPACE;
    }
    return tare_tls_run(handshake,
                        key->start(key, handshake->work, tare_loop_random(handshake->context->loop),
                                   &message, signature_place(handshake)),
                        send_signature);
}

/* RFC 8446 section 4.4.3. */
static tare_status verify_content(tare_tls_handshake *handshake, bool by_server,
                                  tare_signed_message *message) {
    tare_writer content = tare_writer_of(handshake->content, sizeof handshake->content);
    memset(tare_write_space(&content, 64), ' ', 64);
    tare_write_text(&content, by_server ? "TLS 1.3, server" : "TLS 1.3, client");
    tare_write_bytes(&content, TARE_TEXT(" CertificateVerify\0"));
    uint8_t *digest = tare_write_space(&content, tare_tls_hash_size(handshake->session));
    *message = (tare_signed_message){.bytes = tare_written(&content)};
    return tare_hash_peek(&handshake->transcript, digest);
}

tare_status tare_tls_send_certificate_verify(tare_tls_handshake *handshake) {
    tare_signed_message message;
    TARE_TLS_TRY(verify_content(handshake, handshake->session->is_server, &message));
    tare_tls_begin(handshake, TLS_CERTIFICATE_VERIFY);
    return tare_tls_sign_and_send(handshake, message);
}

tare_status tare_tls_check_certificate_verify(tare_tls_handshake *handshake, tare_tls_stage *next) {
    tare_reader body = tare_tls_body(handshake);
    tare_signed_message message;
    TARE_TLS_TRY(verify_content(handshake, !handshake->session->is_server, &message));
    tare_tls_absorb(handshake, NULL);
    return tare_tls_run(handshake,
                        handshake->context->peers->start_verify(handshake, &body, &message), next);
}

/* Finds the key without the certificate parser, which a server that checks nobody does not link. */
tare_status tare_tls_check_identity(const tare_tls_config *config,
                                    const tare_tls_identity *identity) {
    if (!identity) {
        return TARE_OK;
    }
    if (!identity->key || identity->key->workspace_size > config->job_size) {
        return identity->key ? TARE_ERROR_SPACE : TARE_ERROR_ARGUMENT;
    }
    tare_reader list = tare_reader_of(identity->chain);
    tare_reader certificate = tare_der_enter(&list, TARE_DER_SEQUENCE);
    tare_reader fields = tare_der_enter(&certificate, TARE_DER_SEQUENCE);
    uint8_t tag;
    for (int before = tare_der_next_is(&fields, TARE_DER_EXPLICIT) ? 6 : 5; before; before--) {
        tare_der_read_any(&fields, &tag);
    }
    tare_reader key_info = tare_der_enter(&fields, TARE_DER_SEQUENCE);
    tare_der_read(&key_info, TARE_DER_SEQUENCE);
    tare_slice public_key = tare_der_read_bits(&key_info);
    while (list.rest.size) {
        tare_der_read(&list, TARE_DER_SEQUENCE);
    }
    if (list.status != TARE_OK || key_info.status != TARE_OK) {
        return TARE_ERROR_CERTIFICATE;
    }
    return tare_slice_equal(public_key, identity->key->public_key) ? TARE_OK
                                                                   : TARE_ERROR_KEY_MISMATCH;
}
