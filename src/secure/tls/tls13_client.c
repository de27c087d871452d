/* The client's side of TLS 1.3, and the choice of version. Stages are in reverse order of use. */
#include "tls_dialect.h"

static tare_status take_server_hello(tare_tls_handshake *handshake);

static tare_status conclude(tare_tls_handshake *handshake) {
    tare_tls_session *session = handshake->session;
    memcpy(session->secrets[TARE_TLS_WRITE], session->kept, sizeof session->kept);
    handshake->new_keys = 1U << TARE_TLS_WRITE;
    return tare_tls_derive(handshake, "res master", session->kept);
}

static tare_status send_finished(tare_tls_handshake *handshake) {
    return tare_tls_send_finished(handshake, conclude);
}

static tare_status send_certificate_verify(tare_tls_handshake *handshake) {
    handshake->then = send_finished;
    return handshake->identity ? tare_tls_send_certificate_verify(handshake)
                               : send_finished(handshake);
}

static tare_status answer(tare_tls_handshake *handshake) {
    handshake->then = send_certificate_verify;
    return handshake->certificate_requested ? tare_tls_send_certificate(handshake)
                                            : send_finished(handshake);
}

static tare_status take_finished(tare_tls_handshake *handshake) {
    TARE_TLS_TRY(tare_tls_verify_finished(handshake));
    handshake->then = answer;
    return tare_tls_absorb(handshake, tare_tls_enter_application_keys);
}

static tare_status await_finished(tare_tls_handshake *handshake) {
    static const tare_tls_expectation rows[] = {{TLS_FINISHED, take_finished}, {0}};
    return tare_tls_expect(handshake, rows);
}

static tare_status take_certificate_verify(tare_tls_handshake *handshake) {
    return tare_tls_check_certificate_verify(handshake, await_finished);
}

static tare_status await_certificate_verify(tare_tls_handshake *handshake) {
    static const tare_tls_expectation rows[] = {{TLS_CERTIFICATE_VERIFY, take_certificate_verify},
                                                {0}};
    return tare_tls_expect(handshake, rows);
}

static tare_status take_certificate(tare_tls_handshake *handshake) {
    if (!handshake->context->peers) {
        return TARE_ERROR_UNKNOWN_ISSUER;
    }
    handshake->then = await_certificate_verify;
    handshake->next = handshake->context->peers->take_certificate;
    return TARE_OK;
}

static tare_status await_certificate(tare_tls_handshake *handshake) {
    static const tare_tls_expectation rows[] = {{TLS_CERTIFICATE, take_certificate}, {0}};
    return tare_tls_expect(handshake, rows);
}

/* Section 4.3.2. With no fitting key, the answer is an empty chain. */
static tare_status take_certificate_request(tare_tls_handshake *handshake) {
    tare_reader body = tare_tls_body(handshake);
    tare_slice schemes;
    tare_reader_fail(&body, tare_read_prefixed(&body, 1).size ? TARE_ERROR_TLS_PARAMETER : TARE_OK);
    tare_tls_extensions extensions = tare_tls_read_extensions(&body, false);
    TARE_TLS_TRY(tare_reader_finish(&body));
    TARE_TLS_TRY(tare_tls_numbers(&extensions, TLS_SCHEMES, 2, &schemes));
    if (!tare_tls_choose_scheme(handshake, schemes, TARE_SHA256_SIZE)) {
        handshake->identity = NULL;
    }
    handshake->certificate_requested = true;
    return tare_tls_absorb(handshake, await_certificate);
}

static tare_status await_proof(tare_tls_handshake *handshake) {
    static const tare_tls_expectation rows[] = {{TLS_CERTIFICATE_REQUEST, take_certificate_request},
                                                {TLS_CERTIFICATE, take_certificate},
                                                {0}};
    return handshake->has_key ? await_finished(handshake) : tare_tls_expect(handshake, rows);
}

static tare_status take_extensions(tare_tls_handshake *handshake) {
    tare_reader body = tare_tls_body(handshake);
    handshake->extensions = tare_tls_read_extensions(&body, false);
    TARE_TLS_TRY(tare_reader_finish(&body));
    TARE_TLS_TRY(tare_tls_check_answers(handshake, TLS_BIT(TLS_SERVER_NAME) | TLS_BIT(TLS_GROUPS) |
                                                       TLS_BIT(TLS_PROTOCOLS) |
                                                       TLS_BIT(TLS_RECORD_LIMIT)));
    TARE_TLS_TRY(tare_tls_read_options(handshake));
    return tare_tls_absorb(handshake, await_proof);
}

static tare_status await_extensions(tare_tls_handshake *handshake) {
    static const tare_tls_expectation rows[] = {{TLS_ENCRYPTED_EXTENSIONS, take_extensions}, {0}};
    return tare_tls_expect(handshake, rows);
}

/* Section 4.2.11. */
static tare_status take_key_choice(tare_tls_handshake *handshake) {
    const tare_tls_context *context = handshake->context;
    tare_tls_session *session = handshake->session;
    tare_reader data = tare_tls_extension(&handshake->extensions, TLS_PRE_SHARED_KEY);
    uint32_t index = tare_read_be(&data, 2);
    TARE_TLS_TRY(tare_reader_finish(&data));
    const tare_tls_ticket *ticket = handshake->key_is_external ? NULL : handshake->ticket;
    if (index != 0 ||
        tare_tls_hash_size(session) != (ticket ? ticket->suite->hash->size : TARE_SHA256_SIZE)) {
        return TARE_ERROR_TLS_PARAMETER;
    }
    tare_slice peer =
        ticket ? tare_slice_of(ticket->peer, ticket->peer_size) : context->key_identity;
    memcpy(session->peer, peer.data, peer.size);
    session->peer_size = (uint8_t)peer.size;
    session->authenticated = true;
    session->resumed = ticket != NULL;
    session->pre_shared = ticket == NULL;
    handshake->has_key = true;
    return TARE_OK;
}

static tare_status take_share(tare_tls_handshake *handshake) {
    TARE_TLS_TRY(tare_tls_check_answers(handshake, TLS_BIT(TLS_VERSIONS) | TLS_BIT(TLS_KEY_SHARE) |
                                                       TLS_BIT(TLS_PRE_SHARED_KEY)));
    tare_reader data = tare_tls_extension(&handshake->extensions, TLS_KEY_SHARE);
    size_t index = tare_tls_share_index(handshake, tare_read_be(&data, 2));
    tare_slice share = tare_read_prefixed(&data, 2);
    TARE_TLS_TRY(tare_reader_finish(&data));
    if (index == 2) {
        return TARE_ERROR_TLS_PARAMETER;
    }
    if (tare_tls_has(&handshake->extensions, TLS_PRE_SHARED_KEY)) {
        TARE_TLS_TRY(take_key_choice(handshake));
    }
    const tare_key_exchange *group = handshake->live[index];
    handshake->group = group;
    /* Appendix D.4. Before a second hello, a stateless server would trip over it. */
    handshake->change_cipher = handshake->session_id_size != 0;
    handshake->then = await_extensions;
    tare_tls_absorb(handshake, NULL);
    return tare_tls_run(handshake,
                        group->start_finish(group, handshake->work, handshake->live_secrets[index],
                                            share, handshake->shared),
                        tare_tls_enter_handshake_keys);
}

static tare_status await_server_hello(tare_tls_handshake *handshake) {
    static const tare_tls_expectation rows[] = {{TLS_SERVER_HELLO, take_server_hello}, {0}};
    return tare_tls_expect(handshake, rows);
}

/* Section 4.1.4: a retry must change something, and ask only for what was offered and not sent. */
static tare_status take_retry(tare_tls_handshake *handshake) {
    const tare_tls_extensions *extensions = &handshake->extensions;
    TARE_TLS_TRY(tare_tls_check_answers(handshake, TLS_BIT(TLS_VERSIONS) | TLS_BIT(TLS_KEY_SHARE) |
                                                       TLS_BIT(TLS_COOKIE)));
    tare_slice cookie = tare_tls_extension(extensions, TLS_COOKIE).rest;
    if (tare_tls_has(extensions, TLS_KEY_SHARE)) {
        tare_reader data = tare_tls_extension(extensions, TLS_KEY_SHARE);
        uint32_t number = tare_read_be(&data, 2);
        TARE_TLS_TRY(tare_reader_finish(&data));
        const tare_key_exchange *group = tare_tls_group(handshake, number);
        if (!group || tare_tls_share_index(handshake, number) < 2) {
            return TARE_ERROR_TLS_PARAMETER;
        }
        handshake->group = group;
        tare_tls_drop_shares(handshake);
    } else if (cookie.size <= 2) {
        return TARE_ERROR_TLS_PARAMETER;
    }
    TARE_TLS_TRY(tare_tls_fold_transcript(handshake));
    handshake->unhashed = tare_written(&handshake->message);
    handshake->retried = true;
    handshake->then = await_server_hello;
    return tare_tls_send_client_hello(handshake, cookie);
}

static tare_status negotiate(tare_tls_handshake *handshake, bool is_retry, unsigned suite_id) {
    tare_tls_session *session = handshake->session;
    tare_reader version = tare_tls_extension(&handshake->extensions, TLS_VERSIONS);
    const tare_tls_suite *const *suite = handshake->context->config.algorithms->suites;
    while (*suite && (*suite)->id != suite_id) {
        suite++;
    }
    if (is_retry && handshake->retried) {
        return TARE_ERROR_TLS_UNEXPECTED;
    }
    if (version.rest.size != 2 || !tare_tls_lists(version.rest, tare_tls_version(handshake)) ||
        !*suite || (handshake->retried && *suite != session->suite)) {
        return TARE_ERROR_TLS_PARAMETER;
    }
    session->version = 13;
    session->suite = *suite;
    if (!handshake->retried) {
        tare_hash_start(&handshake->transcript, session->suite->hash);
        handshake->unhashed = tare_written(&handshake->out);
    }
    handshake->next = is_retry ? take_retry : take_share;
    return TARE_OK;
}

/* Section 4.1.3. */
static tare_status take_server_hello(tare_tls_handshake *handshake) {
    const tare_tls_context *context = handshake->context;
    tare_reader body = tare_tls_body(handshake);
    uint32_t version = tare_read_be(&body, 2);
    tare_slice random = tare_read_bytes(&body, 32);
    tare_slice session_id = tare_read_prefixed(&body, 1);
    handshake->suites = tare_read_bytes(&body, 2);
    uint8_t compression = tare_read_u8(&body);
    handshake->extensions =
        body.rest.size ? tare_tls_read_extensions(&body, false) : (tare_tls_extensions){0};
    TARE_TLS_TRY(tare_reader_finish(&body));
    bool echoed = tare_slice_equal(
        session_id, tare_slice_of(handshake->session_id, handshake->session_id_size));
    if (compression != 0) {
        return TARE_ERROR_TLS_PARAMETER;
    }
    if (tare_tls_has(&handshake->extensions, TLS_VERSIONS)) {
        bool is_retry = memcmp(random.data, tare_tls_retry_random, 32) == 0;
        return echoed
                   ? negotiate(handshake, is_retry,
                               (unsigned)handshake->suites.data[0] << 8 | handshake->suites.data[1])
                   : TARE_ERROR_TLS_PARAMETER;
    }
    if (handshake->retried || tare_slice_starts_with(tare_slice_after(random, 24),
                                                     tare_slice_of(TARE_TLS_DOWNGRADE_MARK, 7))) {
        return TARE_ERROR_TLS_DOWNGRADE;
    }
    if (!(handshake->offered & TLS_BIT(TLS_EXTENDED_MASTER)) ||
        version != tare_tls_former_version(handshake)) {
        return TARE_ERROR_TLS_VERSION;
    }
    handshake->session->version = 12;
    handshake->session->resumed = echoed;
    memcpy(handshake->session->secrets[1], random.data, 32);
    handshake->next = context->legacy->take_hello;
    return TARE_OK;
}

/* A ticket is marked as taken until the handshake ends, and is then wiped. */
static tare_tls_ticket *take_stored_ticket(tare_tls_handshake *handshake) {
    const tare_tls_context *context = handshake->context;
    for (size_t i = 0; i < context->store_count; i++) {
        tare_tls_ticket *entry = &context->store[i];
        if (entry->expires > tare_tls_now(context) && entry->expires != TARE_NEVER &&
            tare_slice_equal(tare_slice_of(entry->host, entry->host_size),
                             handshake->session->host)) {
            handshake->since = entry->expires;
            entry->expires = TARE_NEVER;
            return entry;
        }
    }
    return NULL;
}

tare_status tare_tls_client_first(tare_tls_handshake *handshake) {
    tare_random *random = tare_loop_random(handshake->context->loop);
    TARE_TLS_TRY(tare_random_fill(random, handshake->random, sizeof handshake->random));
    TARE_TLS_TRY(tare_random_fill(random, handshake->session_id, sizeof handshake->session_id));
    handshake->session_id_size =
        tare_tls_in_datagrams(handshake) ? 0 : sizeof handshake->session_id;
    handshake->identity = handshake->context->config.identity;
    handshake->ticket = take_stored_ticket(handshake);
    handshake->then = await_server_hello;
    return tare_tls_send_client_hello(handshake, tare_text(NULL));
}
