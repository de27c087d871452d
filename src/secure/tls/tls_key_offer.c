/* A server's handling of offered tickets and pre-shared keys: RFC 8446 section 4.2.11. */
#include "tls_connection.h"

/* Each costs a decryption or a lookup. */
#define MOST_TRIED 4
#define WITH_KEY_EXCHANGE 1

static tare_status check_binder(tare_tls_handshake *handshake) {
    tare_tls_session *session = handshake->session;
    tare_slice rest = tare_slice_after(tare_written(&handshake->message), handshake->mark);
    tare_reader binders = tare_reader_of(tare_slice_after(rest, 2));
    tare_slice binder = {0};
    for (size_t i = 0; i <= handshake->key_index; i++) {
        binder = tare_read_prefixed(&binders, 1);
    }
    TARE_TLS_TRY(tare_tls_binder(handshake, &handshake->transcript, session->finished));
    if (tare_tls_check_finished(session, binder, tare_tls_hash_size(session)) != TARE_OK) {
        return TARE_ERROR_TLS_FINISHED;
    }
    handshake->unhashed = rest;
    handshake->next = tare_tls_server_respond;
    return TARE_OK;
}

/* The key for an identity, or an empty view. */
static tare_slice find_key(tare_tls_handshake *handshake, tare_slice identity) {
    const tare_tls_context *context = handshake->context;
    tare_tls_session *session = handshake->session;
    if (context->tickets && context->tickets->open(handshake, identity, handshake->shared)) {
        return tare_slice_of(handshake->shared, tare_tls_hash_size(session));
    }
    bool possible = context->find_key && identity.size <= sizeof session->peer &&
                    tare_tls_hash_size(session) == TARE_SHA256_SIZE;
    tare_slice key = possible ? context->find_key(identity, context->config.user) : tare_text(NULL);
    if (key.size < TARE_TLS_SHORTEST_KEY) {
        return tare_text(NULL);
    }
    memcpy(session->peer, identity.data, identity.size);
    session->peer_size = (uint8_t)identity.size;
    session->authenticated = session->pre_shared = true;
    handshake->key_is_external = true;
    return key;
}

tare_status tare_tls_take_key_offer(tare_tls_handshake *handshake) {
    const tare_tls_extensions *extensions = &handshake->extensions;
    bool offered = tare_tls_has(extensions, TLS_PRE_SHARED_KEY);
    if (offered || tare_tls_has(extensions, TLS_KEY_MODES)) {
        tare_reader data = tare_tls_extension(extensions, TLS_KEY_MODES);
        tare_slice modes = tare_read_prefixed(&data, 1);
        TARE_TLS_TRY(tare_reader_finish(&data));
        handshake->wants_ticket = tare_slice_find(modes, WITH_KEY_EXCHANGE) < modes.size;
    }
    if (!offered || !handshake->wants_ticket) {
        return tare_tls_absorb(handshake, tare_tls_server_respond);
    }
    tare_reader data = tare_tls_extension(extensions, TLS_PRE_SHARED_KEY);
    tare_reader identities = tare_reader_of(tare_read_prefixed(&data, 2));
    /* The extension is the last, so the binders end the message. */
    handshake->mark = handshake->message.size - data.rest.size;
    tare_read_prefixed(&data, 2);
    TARE_TLS_TRY(tare_reader_finish(&data));
    for (uint16_t index = 0; identities.rest.size && index < MOST_TRIED; index++) {
        tare_slice identity = tare_read_prefixed(&identities, 2);
        tare_read_be(&identities, 4);
        TARE_TLS_TRY(identities.status);
        tare_slice key = find_key(handshake, identity);
        if (key.size) {
            handshake->has_key = true;
            handshake->key_index = index;
            handshake->unhashed =
                tare_slice_first(tare_written(&handshake->message), handshake->mark);
            handshake->next = check_binder;
            return tare_tls_start_schedule(handshake, handshake->session->suite->hash, key);
        }
    }
    return tare_tls_absorb(handshake, tare_tls_server_respond);
}

void tare_tls_use_key_lookup(tare_tls *server,
                             tare_slice (*find)(tare_slice identity, void *user)) {
    server->context.take_key_offer = tare_tls_take_key_offer;
    server->context.find_key = find;
}
