/* The secure endpoint: its memory, the datagram contract, and finding a datagram's peer. */
#include "dtls_peer.h"

#define ENDPOINT_SIZE (608 + 100 * sizeof(void *))
/* Half of what CCM may seal under one key (section 4.5.3), which is the least of the ciphers. */
#define RECORDS_PER_KEY ((uint64_t)1 << 22)

_Static_assert(sizeof(tare_dtls) <= ENDPOINT_SIZE, "TARE_DTLS_SIZE covers the endpoint");
_Static_assert(sizeof(tare_dtls_peer) <= TARE_DTLS_PEER_SIZE, "TARE_DTLS_PEER_SIZE covers a peer");
_Static_assert(TARE_ALIGN(sizeof(tare_dtls_workspace)) + TARE_TLS_OUT_SIZE +
                       (size_t)2 * DTLS_FLIGHT_MARGIN + 40 <=
                   TARE_DTLS_HANDSHAKE_SIZE(8, 8),
               "TARE_DTLS_HANDSHAKE_SIZE covers a handshake");

tare_dtls_peer *tare_dtls_next_at(tare_dtls *dtls, const tare_address *address,
                                  tare_dtls_peer *former) {
    for (tare_dtls_peer *peer = former ? former + 1 : dtls->peers;
         peer < dtls->peers + dtls->counters.peers.peak; peer++) {
        if (peer->dtls && tare_address_equal(&peer->address, address)) {
            return peer;
        }
    }
    return NULL;
}

tare_dtls_peer *tare_dtls_free_peer(tare_dtls *dtls) {
    const tare_usage *usage = &dtls->counters.peers;
    size_t index = 0;
    while (index < usage->peak && dtls->peers[index].dtls) {
        index++;
    }
    return index < usage->limit ? &dtls->peers[index] : NULL;
}

static tare_status find_open(tare_dtls *dtls, const tare_address *address, tare_dtls_peer **found) {
    tare_status status = TARE_ERROR_NOT_FOUND;
    for (size_t i = 0; address->family && i < dtls->counters.peers.peak; i++) {
        *found = &dtls->peers[i];
        if (tare_address_equal(&(*found)->address, address)) {
            if (tare_dtls_is_open(*found)) {
                return TARE_OK;
            }
            status = (*found)->dtls || status == TARE_AGAIN ? TARE_AGAIN : (*found)->cause;
        }
    }
    return status;
}

static void wake_peers(tare_dtls *dtls) {
    for (size_t i = 0; i < dtls->counters.peers.peak; i++) {
        tare_task_wake(dtls->peers[i].dtls ? &dtls->peers[i].task : NULL);
    }
}

static void take_record(tare_dtls *dtls) {
    tare_reader datagram = tare_reader_of(dtls->arrival.data);
    tare_dtls_record record = tare_dtls_read_record(&datagram);
    bool taken = false;
    dtls->arrival.data = datagram.rest;
    tare_task_spend(&dtls->task, record.whole.size);
    if (datagram.status == TARE_OK && record.type == TLS_RECORD_HANDSHAKE && dtls->take_hello &&
        tare_slice_starts_with(record.text, TARE_TEXT("\1"))) {
        dtls->take_hello(dtls, &record);
        return;
    }
    /* An open association is asked first, since one in its handshake holds what it cannot read. */
    for (int open = 1; open >= 0 && datagram.status == TARE_OK; open--) {
        for (tare_dtls_peer *peer = NULL;
             !taken && (peer = tare_dtls_next_at(dtls, &dtls->arrival.peer, peer));) {
            taken =
                tare_dtls_is_open(peer) == open && tare_dtls_take_record(peer, record, dtls->text);
        }
    }
    dtls->counters.dropped += !taken && record.type != TLS_RECORD_CHANGE_CIPHER;
}

static void serve(tare_task *task) {
    tare_dtls *dtls = TARE_CONTAINER(task, tare_dtls, task);
    if (dtls->wants_room) {
        dtls->wants_room = false;
        wake_peers(dtls);
        tare_task_wake(dtls->endpoint.owner);
    }
    while (!dtls->sender && !tare_task_yields(task)) {
        if (dtls->arrival.data.size) {
            take_record(dtls);
            continue;
        }
        tare_status status = tare_endpoint_receive(
            dtls->below, tare_span_of(dtls->input, dtls->config.receive_size), &dtls->arrival);
        if (status != TARE_OK) {
            dtls->arrival.data.size = 0;
            if (status == TARE_AGAIN) {
                return;
            }
            dtls->counters.dropped++;
        }
        tare_task_spend(task, DTLS_CLEAR_HEADER_SIZE);
    }
}

static tare_dtls *dtls_of(tare_endpoint *endpoint) {
    return TARE_CONTAINER(endpoint, tare_dtls, endpoint);
}

static tare_status receive(tare_endpoint *endpoint, tare_span buffer, tare_datagram *datagram) {
    tare_dtls *dtls = dtls_of(endpoint);
    const tare_dtls_peer *peer = dtls->sender;
    if (!peer) {
        return TARE_AGAIN;
    }
    dtls->sender = NULL;
    if (dtls->wants_text) {
        dtls->wants_text = false;
        wake_peers(dtls);
    }
    tare_task_wake(&dtls->task);
    tare_writer copy = tare_writer_of(buffer.data, buffer.size);
    tare_write_bytes(&copy, dtls->delivery);
    *datagram =
        (tare_datagram){.data = tare_written(&copy),
                        .peer = peer->address,
                        .local = peer->session.is_server ? peer->local : dtls->arrival.local,
                        .received = dtls->arrival.received};
    return copy.status;
}

static void start_update(tare_dtls_peer *peer, uint8_t update) {
    if (!peer->updating && peer->update < update && !tare_dtls_is_1_2(peer)) {
        peer->update = update;
        tare_task_wake(&peer->task);
    }
}

static tare_status send(tare_endpoint *endpoint, const tare_datagram *datagram) {
    tare_dtls *dtls = dtls_of(endpoint);
    tare_dtls_peer *peer = NULL;
    tare_status status = find_open(dtls, &datagram->peer, &peer);
    TARE_TLS_TRY(status == TARE_END ? TARE_ERROR_RESET : status);
    if (datagram->data.size > peer->session.send_limit) {
        return TARE_ERROR_SPACE;
    }
    if (peer->write.next >= 2 * RECORDS_PER_KEY) {
        tare_dtls_end(peer, TARE_END, true);
        return TARE_ERROR_RESET;
    }
    start_update(peer, peer->write.next >= RECORDS_PER_KEY);
    tare_writer out = tare_dtls_output(dtls);
    size_t mark = tare_dtls_begin_record(peer, &out, &peer->write);
    tare_write_bytes(&out, datagram->data);
    tare_dtls_seal(peer, &out, &peer->write, mark, TLS_RECORD_DATA);
    return tare_dtls_transmit(peer, &out);
}

static void close_endpoint(tare_endpoint *endpoint) {
    tare_dtls *dtls = dtls_of(endpoint);
    endpoint->owner = NULL;
    for (size_t i = 0; i < dtls->counters.peers.peak; i++) {
        if (dtls->peers[i].dtls) {
            tare_dtls_end(&dtls->peers[i], TARE_END, true);
        }
    }
    if (dtls->gate) {
        tare_wipe(dtls->gate, sizeof *dtls->gate);
    }
    tare_wipe(dtls->text, dtls->config.receive_size);
    tare_task_cancel(&dtls->task);
    tare_endpoint_close(dtls->below);
}

static bool is_too_large(const tare_dtls_config *config) {
    return config->message_limit > 1U << 20 || config->job_size > 1U << 24 ||
           tare_too_large(config->peers, 2 * TARE_DTLS_PEER_SIZE) ||
           tare_too_large(config->handshakes,
                          2 * TARE_DTLS_HANDSHAKE_SIZE(config->message_limit, config->job_size));
}

size_t tare_dtls_server_size(const tare_dtls_config *config) {
    return is_too_large(config)
               ? SIZE_MAX
               : TARE_DTLS_SERVER_SIZE(config->peers, config->handshakes, config->message_limit,
                                       config->job_size, config->send_size, config->receive_size);
}

size_t tare_dtls_client_size(const tare_dtls_config *config) {
    return is_too_large(config)
               ? SIZE_MAX
               : TARE_DTLS_CLIENT_SIZE(config->peers, config->handshakes, config->message_limit,
                                       config->job_size, config->send_size, config->receive_size);
}

static tare_dtls_config with_defaults(tare_dtls_config config) {
    config.peers = (uint32_t)TARE_DEFAULT(config.peers, 4);
    config.handshakes = (uint32_t)TARE_DEFAULT(config.handshakes, 1);
    config.message_limit = (uint32_t)TARE_DEFAULT(config.message_limit, 4096);
    config.job_size = (uint32_t)TARE_DEFAULT(config.job_size, 5632);
    config.send_size = (uint16_t)TARE_DEFAULT(config.send_size, 1200);
    config.receive_size = (uint16_t)TARE_DEFAULT(config.receive_size, 1536);
    config.retransmit_ms = (uint32_t)TARE_DEFAULT(config.retransmit_ms, 1000);
    config.handshake_timeout_ms = (uint32_t)TARE_DEFAULT(config.handshake_timeout_ms, 60000);
    config.stall_timeout_ms = (uint32_t)TARE_DEFAULT(config.stall_timeout_ms, 5000);
    return config;
}

static tare_status check_config(const tare_dtls_config *config, const tare_tls_config *core) {
    if (config->send_size < 256 || config->send_size > TARE_TLS_PLAINTEXT_LIMIT ||
        config->receive_size < 256 || config->receive_size > TARE_TLS_PLAINTEXT_LIMIT) {
        return TARE_ERROR_ARGUMENT;
    }
    TARE_TLS_TRY(tare_tls_check_algorithms(core));
    /* Section 4.5.3 rules out CCM-8. */
    for (const tare_tls_suite *const *each = config->algorithms->suites; *each; each++) {
        TARE_TLS_TRY((*each)->aead->tag_size == 16 ? TARE_OK : TARE_ERROR_UNSUPPORTED);
    }
    return TARE_OK;
}

tare_status tare_dtls_start(tare_loop *loop, const tare_dtls_config *given, tare_endpoint *below,
                            tare_memory *memory, bool is_server, tare_dtls **started) {
    static const tare_endpoint_operations operations = {
        .receive = receive, .send = send, .close = close_endpoint};
    tare_dtls_config config = with_defaults(*given);
    tare_tls_config core = {.algorithms = config.algorithms,
                            .identity = config.identity,
                            .protocols = config.protocols,
                            .check_peer = config.check_peer,
                            .user = config.user,
                            .message_limit = (uint32_t)TARE_ALIGN(config.message_limit),
                            .job_size = (uint32_t)TARE_ALIGN(config.job_size),
                            .record_limit =
                                (uint16_t)(config.receive_size - TARE_DTLS_1_2_OVERHEAD)};
    TARE_TLS_TRY(check_config(&config, &core));
    tare_dtls *dtls = tare_memory_take(memory, is_server ? tare_dtls_server_size(given)
                                                         : tare_dtls_client_size(given));
    if (!dtls) {
        return TARE_ERROR_MEMORY;
    }
    size_t workspace_size = TARE_DTLS_HANDSHAKE_SIZE(config.message_limit, config.job_size) +
                            (is_server ? 0 : TARE_TLS_CLIENT_EXTRA);
    uint8_t *peers = (uint8_t *)dtls + ENDPOINT_SIZE;
    uint8_t *workspaces = peers + config.peers * TARE_DTLS_PEER_SIZE;
    memset(dtls, 0, sizeof *dtls);
    tare_pool_init(&dtls->tls.pools[1], workspaces, workspace_size, config.handshakes);
    TARE_TLS_TRY(tare_quota_init(&dtls->tls.own_workspaces, &dtls->tls.pools[1], 0, 0));
    dtls->tls.context.config = core;
    dtls->tls.context.loop = loop;
    dtls->tls.context.is_server = is_server;
    dtls->config = config;
    dtls->counters.peers.limit = config.peers;
    dtls->peers = (void *)peers;
    dtls->input = workspaces + config.handshakes * workspace_size;
    dtls->text = dtls->input + TARE_ALIGN(config.receive_size);
    dtls->output = dtls->text + TARE_ALIGN(config.receive_size);
    dtls->gate = is_server ? (void *)(dtls->output + TARE_ALIGN(config.send_size)) : NULL;
    dtls->endpoint = (tare_endpoint){
        .operations = &operations, .owner = below->owner, .address = below->address};
    dtls->below = below;
    tare_task_init(&dtls->task, tare_loop_scheduler(loop), serve);
    tare_task_wake(&dtls->task);
    below->owner = &dtls->task;
    *started = dtls;
    return TARE_OK;
}

tare_status tare_dtls_client_start(tare_loop *loop, const tare_dtls_config *config,
                                   tare_endpoint *below, tare_memory *memory, tare_dtls **dtls) {
    TARE_TLS_TRY(tare_dtls_start(loop, config, below, memory, false, dtls));
    (*dtls)->tls.context.first = tare_tls_client_first;
    return TARE_OK;
}

tare_endpoint *tare_dtls_endpoint(tare_dtls *dtls) {
    return &dtls->endpoint;
}

tare_status tare_dtls_use_trust(tare_dtls *dtls, const tare_trust *trust, bool optional) {
    return tare_tls_use_trust(&dtls->tls, trust, optional);
}

tare_status tare_dtls_use_key(tare_dtls *client, tare_slice identity, tare_slice key) {
    return tare_tls_use_key(&client->tls, identity, key);
}

tare_status tare_dtls_connect(tare_dtls *client, const tare_address *address, tare_slice host) {
    tare_dtls_peer *peer = tare_dtls_free_peer(client);
    if (client->gate || !address->family || host.size == 0 || host.size > 253) {
        return TARE_ERROR_ARGUMENT;
    }
    if (tare_dtls_next_at(client, address, NULL)) {
        return TARE_ERROR_EXISTS;
    }
    void *block = peer ? tare_quota_take(&client->tls.own_workspaces) : NULL;
    if (!block) {
        client->counters.peers.refusals += !peer;
        return peer ? TARE_AGAIN : TARE_ERROR_EXHAUSTED;
    }
    tare_dtls_begin(client, peer, block, address);
    peer->session.host =
        tare_slice_of(memcpy(peer->workspace->host, host.data, host.size), host.size);
    return TARE_OK;
}

void tare_dtls_disconnect(tare_dtls *dtls, const tare_address *address) {
    for (tare_dtls_peer *peer = NULL; (peer = tare_dtls_next_at(dtls, address, peer));) {
        tare_dtls_end(peer, TARE_END, true);
    }
}

tare_status tare_dtls_describe(tare_dtls *dtls, const tare_address *address, tare_dtls_info *info) {
    tare_dtls_peer *peer = NULL;
    TARE_TLS_TRY(find_open(dtls, address, &peer));
    const tare_tls_session *session = &peer->session;
    *info = (tare_dtls_info){.tls = {.peer = tare_slice_of(session->peer, session->peer_size),
                                     .suite = session->suite->id,
                                     .group = session->group,
                                     .version = session->version,
                                     .authenticated = session->authenticated,
                                     .pre_shared = session->pre_shared},
                             .protocol = session->protocol,
                             .serial = peer->serial,
                             .send_limit = session->send_limit};
    return TARE_OK;
}

tare_status tare_dtls_update_keys(tare_dtls *dtls, const tare_address *address) {
    tare_dtls_peer *peer = NULL;
    TARE_TLS_TRY(find_open(dtls, address, &peer));
    start_update(peer, 2);
    return tare_dtls_is_1_2(peer) ? TARE_ERROR_UNSUPPORTED : TARE_OK;
}

const tare_dtls_counters *tare_dtls_count(tare_dtls *dtls) {
    dtls->counters.handshakes = dtls->tls.own_workspaces.usage;
    return &dtls->counters;
}
