/* A client and a server talk, and the input changes what they send before it is sealed, so that it
 * reaches the parsers behind the encryption too. The first byte picks the features. Each four bytes
 * after it are a position in all that is sent, an operation and a value. */
#define _GNU_SOURCE
#include "fuzzing.h"

#include "secure/tls/tls_connection.h"
#include "tls_pair.c" /* NOLINT(bugprone-suspicious-include): fuzz targets link only the library. */

static tare_slice edits;
static size_t passed;
static tare_aead_algorithm open_cipher;
static tare_stream_operations plain, meddling;
static tare_span reserved;

static tare_status keep_no_key(tare_aead *aead, const uint8_t *key) {
    (void)aead;
    (void)key;
    return TARE_OK;
}

static tare_status leave_open(tare_aead_job *job) {
    memmove(job->output, job->input.data, job->input.size);
    return TARE_OK;
}

static tare_status reserve(tare_stream *stream, size_t minimum, tare_span *space) {
    tare_status status = plain.reserve(stream, minimum, space);
    reserved = status == TARE_OK ? *space : reserved;
    return status;
}

static void commit(tare_stream *stream, size_t size) {
    size_t sent = size;
    for (tare_slice rest = edits; rest.size >= 4; rest = tare_slice_after(rest, 4)) {
        size_t at = (size_t)(rest.data[0] % 16 << 8 | rest.data[1]) - passed;
        if (at < size && rest.data[2] % 8 == 0) {
            sent = at;
        } else if (at < size) {
            reserved.data[at] =
                (uint8_t)(rest.data[3] + (rest.data[2] % 2 ? reserved.data[at] : 0));
        }
    }
    passed += size;
    plain.commit(stream, sent);
}

typedef struct end {
    tare_task task;
    tare_stream *stream;
} end;

static void drain(tare_task *task) {
    tare_stream *stream = TARE_CONTAINER(task, end, task)->stream;
    tare_slice input;
    while (tare_stream_peek(stream, &input) == TARE_OK) {
        tare_stream_consume(stream, input.size);
    }
}

static void secure(end *self, tare_tls *tls, tare_loop *loop) {
    tare_task_init(&self->task, tare_loop_scheduler(loop), drain);
    plain = *self->stream->operations;
    meddling = plain;
    meddling.reserve = reserve;
    meddling.commit = commit;
    self->stream->operations = &meddling;
    require(tare_tls_layer(tls)->wrap(tare_tls_layer(tls), self->stream, TARE_TEXT("device.test"),
                                      &self->stream) == TARE_OK);
}

static void visit(world *place, tare_listener *listener) {
    end ends[2];
    require(tare_connect(place->client_loop, &listener->address, NULL, &ends[0].stream) ==
                TARE_OK &&
            tare_listener_accept(listener, NULL, &ends[1].stream) == TARE_OK);
    for (size_t i = 0; i < 2; i++) {
        ends[i].stream->owner = &ends[i].task;
        secure(&ends[i], i ? pair.server : pair.client, i ? place->loop : place->client_loop);
    }
    tare_sim_run(place->sim, TARE_SECONDS(1));
    require(tare_tls_update_keys(ends[0].stream) != TARE_ERROR_ARGUMENT);
    tare_sim_run(place->sim, TARE_SECONDS(1));
    for (size_t i = 0; i < 2; i++) {
        tare_stream_abort(ends[i].stream);
        tare_task_cancel(&ends[i].task);
    }
}

/* The client would refuse the server's mark of a downgrade, so it is taken out on the way. */
static tare_tls_stage *take_1_2_hello;

static tare_status unmarked(tare_tls_handshake *handshake) {
    tare_status status = take_1_2_hello(handshake);
    tare_tls_stage *send_hello = handshake->next;
    while (status == TARE_OK && handshake->unhashed.size) {
        tare_tls_hash_some(handshake);
    }
    status = status != TARE_OK ? status : send_hello(handshake);
    handshake->out.data[6 + 24] = handshake->session->secrets[1][24] = 0;
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t bytes[1 << 18];
    static const tare_key_exchange *const groups[] = {&tare_x25519_exchange, &tare_p256_exchange,
                                                      NULL};
    unsigned features = size ? data[0] : 0;
    world place = {.memory = TARE_MEMORY(bytes)};
    tare_tls_ticket store;
    tare_listener *listener;
    require(tare_sim_start(&(tare_sim_config){.connections = 2}, &place.memory, &place.sim) ==
            TARE_OK);
    place.loop = tare_sim_loop(place.sim, 0);
    place.client_loop = tare_sim_loop(place.sim, 1);
    open_cipher = (tare_aead_algorithm){"none",         TARE_AEAD_AES_GCM, 16,         12,   16,
                                        sizeof(void *), keep_no_key,       leave_open, NULL, NULL};
    tare_tls_suite suite = {0x1301, 0xc02b, 0xc02f, &open_cipher, &tare_sha256};
    /* The server seals tickets with its first suite, so that one is real; the client lacks it. */
    const tare_tls_suite *const suites[] = {&tare_tls_chacha20_poly1305, &suite, NULL};
    tare_tls_algorithms ours = {suites + 1, groups, &tare_sha256};
    tare_tls_algorithms theirs = {suites, groups + (features & 1), &tare_sha256};
    pair_prepare(&place);
    pair.server_config = (tare_tls_config){&theirs, &pair.identity, "a,b", .connections = 1};
    pair.client_config = (tare_tls_config){&ours, &pair.identity, "b", .connections = 1};
    pair_start(&place);
    tare_tls_use_tickets(pair.server, 0);
    tare_tls_use_ticket_store(pair.client, &store, 1);
    require(!(features & 2) || tare_tls_use_trust(pair.server, &pair.trust, true) == TARE_OK);
    tare_tls_legacy_feature legacy;
    if (features & 4) {
        pair_force_1_2();
        legacy = *pair.server->context.legacy;
        take_1_2_hello = legacy.take_hello;
        legacy.take_hello = unmarked;
        pair.server->context.legacy = &legacy;
    }
    require(tare_listen(place.loop, &(tare_address){.port = 1}, NULL, &listener) == TARE_OK);
    edits = tare_slice_after(tare_slice_of(data, size), 1);
    passed = 0;
    visit(&place, listener);
    visit(&place, listener);
    const tare_tls_counters *counters = tare_tls_count(pair.server);
    require(counters->connections.used + counters->handshakes.used + counters->large_buffers.used ==
            0);
    require(edits.size >= 4 || (counters->completed == 2 && counters->resumed == 1));
    return 0;
}
