/* A client's tickets, and its pre-shared key. */
#include "tls_connection.h"

#define WEEK 604800

/* The host's own entry, or else the one that expires first. One in a handshake is left alone. */
tare_tls_ticket *tare_tls_store_ticket(tare_tls_context *context, const tare_tls_session *session,
                                       tare_slice bytes, uint32_t lifetime_s) {
    tare_tls_ticket *chosen = NULL;
    for (size_t i = 0; i < context->store_count; i++) {
        tare_tls_ticket *entry = &context->store[i];
        if (entry->expires == TARE_NEVER) {
            continue;
        }
        if (tare_slice_equal(tare_slice_of(entry->host, entry->host_size), session->host)) {
            chosen = entry;
            break;
        }
        chosen = !chosen || entry->expires < chosen->expires ? entry : chosen;
    }
    if (!chosen || bytes.size == 0 || bytes.size > sizeof chosen->bytes || lifetime_s == 0) {
        return NULL;
    }
    tare_wipe(chosen, sizeof *chosen);
    chosen->received = tare_tls_now(context);
    chosen->expires = chosen->received + TARE_SECONDS(tare_min(lifetime_s, WEEK));
    chosen->suite = session->suite;
    chosen->version = session->version;
    chosen->size = (uint16_t)bytes.size;
    chosen->host_size = (uint8_t)session->host.size;
    chosen->peer_size = session->peer_size;
    memcpy(chosen->bytes, bytes.data, bytes.size);
    memcpy(chosen->host, session->host.data, session->host.size);
    memcpy(chosen->peer, session->peer, session->peer_size);
    return chosen;
}

/* RFC 8446 section 4.6.1. */
static tare_status take_ticket(tare_tls_context *context, tare_tls_session *session,
                               tare_slice message) {
    const tare_hash_algorithm *hash = session->suite->hash;
    tare_reader body = tare_reader_of(message);
    uint32_t lifetime_s = tare_read_be(&body, 4);
    uint32_t age_offset = tare_read_be(&body, 4);
    tare_slice nonce = tare_read_prefixed(&body, 1);
    tare_slice bytes = tare_read_prefixed(&body, 2);
    tare_tls_read_extensions(&body, false);
    TARE_TLS_TRY(tare_reader_finish(&body));
    /* A client with a key always offers that, and a ticket's name counts as a certificate's. */
    tare_tls_ticket *ticket =
        session->pre_shared ? NULL : tare_tls_store_ticket(context, session, bytes, lifetime_s);
    if (ticket) {
        ticket->age_offset = age_offset;
        if (tare_tls_expand(hash, session->kept, "resumption", nonce,
                            tare_span_of(ticket->secret, hash->size)) != TARE_OK) {
            tare_wipe(ticket, sizeof *ticket);
        }
    }
    return TARE_OK;
}

void tare_tls_use_ticket_store(tare_tls *tls, tare_tls_ticket *store, size_t count) {
    tare_wipe(store, count * sizeof *store);
    tls->context.store = store;
    tls->context.store_count = count;
    tls->context.take_ticket = take_ticket;
}

tare_status tare_tls_use_key(tare_tls *client, tare_slice identity, tare_slice key) {
    if (client->context.is_server || identity.size == 0 || identity.size > TARE_TLS_PEER_SIZE ||
        key.size < TARE_TLS_SHORTEST_KEY) {
        return TARE_ERROR_ARGUMENT;
    }
    client->context.key_identity = identity;
    client->context.key = key;
    return TARE_OK;
}
