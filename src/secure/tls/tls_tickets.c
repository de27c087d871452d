/* A server's tickets. Each is the generation of its key, a nonce, and the sealed state. The key
 * never leaves memory, so the state needs no portable form. */
#include "tls_connection.h"

#define NONCE_SIZE 12
#define TAG_SIZE 16
#define TICKET_SIZE (1 + NONCE_SIZE + sizeof(tare_tls_resumption) + TAG_SIZE)
#define WEEK 604800

static tare_time lifetime_of(const tare_tls_context *context) {
    return TARE_SECONDS(context->ticket_lifetime_s);
}

/* A key seals for one lifetime and opens for two. */
static tare_status rotate(tare_tls_context *context) {
    tare_time age = tare_tls_now(context) - context->ticket_key_made;
    if (context->ticket_key_count && age < lifetime_of(context)) {
        return TARE_OK;
    }
    bool keeps_former = context->ticket_key_count && age < 2 * lifetime_of(context);
    context->ticket_key_count = 0;
    context->ticket_generation++;
    TARE_TLS_TRY(tare_random_fill(tare_loop_random(context->loop),
                                  context->ticket_keys[context->ticket_generation % 2],
                                  sizeof context->ticket_keys[0]));
    if (!keeps_former) {
        tare_wipe(context->ticket_keys[(context->ticket_generation + 1) % 2],
                  sizeof context->ticket_keys[0]);
    }
    context->ticket_key_count = (uint8_t)(1 + keeps_former);
    context->ticket_key_made = tare_tls_now(context);
    return TARE_OK;
}

/* Seals `*state` into `sealed`, or with that NULL, opens `ticket` into it. It opens only under the
 * same server name: RFC 6066 section 3. */
static tare_status crypt(const tare_tls_handshake *handshake, const uint8_t *ticket,
                         uint8_t *sealed, tare_tls_resumption *state) {
    const tare_tls_context *context = handshake->context;
    const tare_aead_algorithm *algorithm = context->config.algorithms->suites[0]->aead;
    const uint8_t *nonce = ticket + 1;
    const uint8_t *text = nonce + NONCE_SIZE;
    tare_aead aead;
    tare_status status = tare_aead_init(
        &aead, algorithm, tare_slice_of(context->ticket_keys[ticket[0] % 2], algorithm->key_size));
    if (status == TARE_OK) {
        const uint32_t bound[] = {ticket[0], handshake->name_digest};
        tare_slice associated = tare_slice_of(bound, sizeof bound);
        status = sealed
                     ? tare_aead_seal(&aead, nonce, associated, tare_slice_of(state, sizeof *state),
                                      sealed, sealed + sizeof *state)
                     : tare_aead_open(&aead, nonce, associated, tare_slice_of(text, sizeof *state),
                                      (uint8_t *)state, text + sizeof *state);
    }
    tare_aead_discard(&aead);
    return status;
}

static void seal(tare_tls_handshake *handshake, const uint8_t *secret) {
    tare_tls_context *context = handshake->context;
    const tare_tls_session *session = handshake->session;
    tare_writer *out = &handshake->out;
    tare_write_be(out, TICKET_SIZE, 2);
    uint8_t *ticket = tare_write_space(out, TICKET_SIZE);
    tare_writer_fail(out, rotate(context));
    if (out->status != TARE_OK) {
        return;
    }
    tare_tls_resumption state;
    memset(&state, 0, sizeof state);
    state.since = handshake->since;
    state.suite = session->suite->id;
    state.version = session->version;
    state.peer_size = session->peer_size;
    state.authenticated = session->authenticated;
    memcpy(state.secret, secret, sizeof state.secret);
    memcpy(state.peer, session->peer, session->peer_size);
    memset(ticket, context->ticket_generation, TICKET_SIZE);
    tare_writer_fail(out,
                     tare_random_fill(tare_loop_random(context->loop), ticket + 1, NONCE_SIZE));
    tare_writer_fail(out, crypt(handshake, ticket, ticket + 1 + NONCE_SIZE, &state));
    tare_wipe(&state, sizeof state);
}

/* A chain of resumptions ends one lifetime after the full handshake that began it. */
static bool open_ticket(tare_tls_handshake *handshake, tare_slice ticket, uint8_t *secret) {
    tare_tls_context *context = handshake->context;
    tare_tls_session *session = handshake->session;
    tare_tls_resumption state;
    bool good =
        ticket.size == TICKET_SIZE && rotate(context) == TARE_OK &&
        (uint8_t)(context->ticket_generation - ticket.data[0]) < context->ticket_key_count &&
        crypt(handshake, ticket.data, NULL, &state) == TARE_OK &&
        state.version == session->version && state.suite == session->suite->id &&
        tare_tls_now(context) - state.since < lifetime_of(context);
    if (good) {
        handshake->since = state.since;
        session->resumed = true;
        session->authenticated = state.authenticated;
        session->peer_size = state.peer_size;
        memcpy(session->peer, state.peer, sizeof state.peer);
        memcpy(secret, state.secret, sizeof state.secret);
    }
    tare_wipe(&state, sizeof state);
    return good;
}

/* RFC 8446 section 4.6.1. There is one ticket a connection, so its nonce is empty. */
static tare_status issue(tare_tls_handshake *handshake) {
    const tare_tls_context *context = handshake->context;
    const tare_hash_algorithm *hash = handshake->session->suite->hash;
    uint8_t *secret = handshake->shared;
    TARE_TLS_TRY(tare_tls_derive(handshake, "res master", secret));
    TARE_TLS_TRY(tare_tls_expand(hash, secret, "resumption", tare_text(NULL),
                                 tare_span_of(secret, hash->size)));
    tare_writer *out = tare_tls_begin(handshake, TLS_NEW_SESSION_TICKET);
    tare_write_be(out, context->ticket_lifetime_s, 4);
    TARE_TLS_TRY(tare_random_fill(tare_loop_random(context->loop), tare_write_space(out, 4), 4));
    tare_write_u8(out, 0);
    seal(handshake, secret);
    tare_write_be(out, 0, 2);
    return tare_tls_send(handshake, NULL);
}

void tare_tls_use_tickets(tare_tls *tls, uint32_t lifetime_s) {
    static const tare_tls_ticket_feature feature = {seal, open_ticket, issue};
    tls->context.take_key_offer = tare_tls_take_key_offer;
    tls->context.tickets = &feature;
    tls->context.ticket_lifetime_s = (uint32_t)tare_min(TARE_DEFAULT(lifetime_s, 7200), WEEK);
}
