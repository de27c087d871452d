/* The peer's certificate and signature, in either role and version. */
#include "tls_connection.h"

#include "../../codec/der.h"

typedef struct scheme {
    uint16_t number;
    uint8_t kind, hash_size;
    bool in_1_3; /* In a handshake; all are good in certificates. */
} scheme;

/* In TLS 1.2 an ECDSA scheme names no curve. */
static const scheme schemes[] = {
    {0x0403, TARE_KEY_P256, 32, true}, {0x0807, TARE_KEY_ED25519, 0, true},
    {0x0503, TARE_KEY_P384, 48, true}, {0x0804, TARE_KEY_RSA, 32, true},
    {0x0805, TARE_KEY_RSA, 48, true},  {0x0806, TARE_KEY_RSA, 64, true},
    {0x0401, TARE_KEY_RSA, 32, false}, {0x0501, TARE_KEY_RSA, 48, false},
    {0x0601, TARE_KEY_RSA, 64, false}};

static bool is_available(const tare_x509_algorithms *algorithms, const scheme *entry) {
    bool has_verifier = false;
    bool has_hash = entry->hash_size == 0;
    for (const tare_verifier *const *each = algorithms->verifiers; *each; each++) {
        has_verifier |= (*each)->kind == entry->kind;
    }
    for (const tare_hash_algorithm *const *each = algorithms->hashes; *each; each++) {
        has_hash |= (*each)->size == entry->hash_size;
    }
    return has_verifier && has_hash;
}

/* With a `hash_size`, only the schemes of that hash. */
static void write_schemes(tare_tls_handshake *handshake, size_t hash_size) {
    size_t mark = tare_write_open(&handshake->out, 2);
    for (size_t i = 0; i < TARE_COUNT(schemes); i++) {
        if (is_available(handshake->context->trust->algorithms, &schemes[i]) &&
            (hash_size == 0 || schemes[i].hash_size == hash_size)) {
            tare_write_be(&handshake->out, schemes[i].number, 2);
        }
    }
    tare_write_close(&handshake->out, mark, 2);
}

static bool is_ecdsa(unsigned kind) {
    return kind == TARE_KEY_P256 || kind == TARE_KEY_P384;
}

static tare_status start_verify(tare_tls_handshake *handshake, tare_reader *reader,
                                const tare_signed_message *message) {
    uint32_t number = tare_read_be(reader, 2);
    tare_slice signature = tare_read_prefixed(reader, 2);
    TARE_TLS_TRY(tare_reader_finish(reader));
    const tare_x509_algorithms *algorithms = handshake->context->trust->algorithms;
    uint8_t kind = handshake->peer_key_kind;
    for (const scheme *entry = schemes; entry < schemes + TARE_COUNT(schemes); entry++) {
        bool fits = handshake->session->version == 13
                        ? entry->in_1_3 && entry->kind == kind
                        : entry->kind == kind || (is_ecdsa(entry->kind) && is_ecdsa(kind));
        if (entry->number == number && fits && is_available(algorithms, entry) &&
            (!message->is_digest || message->bytes.size == entry->hash_size)) {
            tare_signed_message full = *message;
            full.pss = kind == TARE_KEY_RSA && entry->in_1_3;
            return tare_x509_start_verify(
                handshake->work, algorithms, kind,
                tare_slice_of(handshake->peer_key, handshake->peer_key_size), entry->hash_size,
                &full, signature);
        }
    }
    return TARE_ERROR_TLS_PARAMETER;
}

/* The key is copied, since the next message takes this one's place. */
static tare_status accept_chain(tare_tls_handshake *handshake) {
    const tare_tls_config *config = &handshake->context->config;
    tare_tls_session *session = handshake->session;
    tare_slice chain = handshake->chain;
    tare_certificate own;
    TARE_TLS_TRY(tare_certificate_next(&chain, &own));
    if (own.key_kind == 0 || own.public_key.size == 0 ||
        own.public_key.size > sizeof handshake->peer_key) {
        return TARE_ERROR_CERTIFICATE_ALGORITHM;
    }
    memcpy(handshake->peer_key, own.public_key.data, own.public_key.size);
    handshake->peer_key_size = (uint16_t)own.public_key.size;
    handshake->peer_key_kind = own.key_kind;
    if (own.common_name.size && own.common_name.size <= sizeof session->peer) {
        memcpy(session->peer, own.common_name.data, own.common_name.size);
        session->peer_size = (uint8_t)own.common_name.size;
    }
    /* Nobody can see this before the handshake has ended well, and that takes the key's signature.
     */
    session->authenticated = true;
    handshake->next = handshake->then;
    tare_status verdict =
        config->check_peer ? config->check_peer(handshake->chain, config->user) : TARE_OK;
    return verdict == TARE_AGAIN || verdict == TARE_END ? TARE_ERROR_DENIED : verdict;
}

/* Packs the certificates side by side, in the message's own memory. */
static tare_status read_chain(tare_tls_handshake *handshake) {
    bool has_extras = handshake->session->version == 13;
    tare_reader body = tare_tls_body(handshake);
    tare_writer chain = tare_writer_of(handshake->message.data, handshake->message.size);
    if (has_extras && tare_read_prefixed(&body, 1).size) {
        return TARE_ERROR_TLS_PARAMETER;
    }
    tare_reader list = tare_reader_of(tare_read_prefixed(&body, 3));
    while (list.rest.size) {
        tare_reader entry = tare_reader_of(tare_read_prefixed(&list, 3));
        tare_write_bytes(&chain, tare_der_read_whole(&entry, TARE_DER_SEQUENCE));
        tare_reader_fail(&list,
                         tare_reader_finish(&entry) == TARE_OK ? TARE_OK : TARE_ERROR_CERTIFICATE);
        if (has_extras && tare_read_prefixed(&list, 2).size) {
            return TARE_ERROR_TLS_EXTRA_EXTENSION;
        }
    }
    handshake->chain = tare_written(&chain);
    tare_reader_fail(&body, list.status);
    return tare_reader_finish(&body);
}

static tare_status check_chain(tare_tls_handshake *handshake) {
    const tare_tls_context *context = handshake->context;
    TARE_TLS_TRY(read_chain(handshake));
    if (handshake->chain.size == 0) {
        handshake->next = handshake->then;
        return !context->is_server      ? TARE_ERROR_SYNTAX
               : context->peer_optional ? TARE_OK
                                        : TARE_ERROR_TLS_NO_CERTIFICATE;
    }
    int64_t wall;
    tare_x509_question question = {
        handshake->chain, handshake->session->host,
        tare_loop_wall_clock(context->loop, &wall) == TARE_OK ? wall / 1000000 : 0,
        context->is_server ? TARE_PURPOSE_CLIENT : TARE_PURPOSE_SERVER};
    tare_x509_start_check(handshake->work, context->trust, &question);
    return tare_tls_run(handshake, TARE_OK, accept_chain);
}

static tare_status take_certificate(tare_tls_handshake *handshake) {
    return tare_tls_absorb(handshake, check_chain);
}

/* RFC 8446 section 4.3.2. */
static tare_status request(tare_tls_handshake *handshake) {
    tare_writer *out = tare_tls_begin(handshake, TLS_CERTIFICATE_REQUEST);
    tare_write_u8(out, 0);
    size_t block = tare_write_open(out, 2);
    size_t extension = tare_tls_open_extension(out, TLS_SCHEMES);
    write_schemes(handshake, 0);
    tare_write_close(out, extension, 2);
    tare_write_close(out, block, 2);
    handshake->certificate_requested = true;
    return tare_tls_send(handshake, tare_tls_send_certificate);
}

tare_status tare_tls_use_trust(tare_tls *tls, const tare_trust *trust, bool optional) {
    static const tare_tls_peer_feature feature = {request, take_certificate, start_verify,
                                                  write_schemes};
    tare_tls_context *context = &tls->context;
    if (!trust->algorithms || (optional && !context->is_server)) {
        return TARE_ERROR_ARGUMENT;
    }
    if (tare_x509_workspace_size(trust->algorithms) > context->config.job_size) {
        return TARE_ERROR_SPACE;
    }
    context->peers = &feature;
    context->trust = trust;
    context->peer_optional = optional;
    return TARE_OK;
}
