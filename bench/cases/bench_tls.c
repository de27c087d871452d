/* One side of a TLS 1.3 handshake. Both sides first talk for real, with entropy that repeats; then
 * the measured side is given the same bytes again, and must send the same. */
#include "bench.h"

#include <tare/port.h>
#include <tare/tls.h>
#include <tare/x509_files.h>

#define MESSAGE_LIMIT 2048
#define TURN_LIMIT 5000

enum { SERVER, CLIENT };

typedef struct side {
    tare_job job; /* One turn of its loop. */
    tare_loop loop;
    tare_stream wire, *secure;
    tare_task owner;
    tare_tls *tls;
    struct side *other;
    uint32_t entropy;
    size_t read, sent;
    _Alignas(8) uint8_t output[2560];
} side;

typedef struct rig {
    side sides[2], *measured;
    tare_p256_key key;
    tare_tls_identity identity;
    tare_tls_algorithms algorithms;
    const tare_key_exchange *groups[2];
    tare_trust trust;
    uint8_t certificate[480];
    tare_tls_ticket ticket;
} rig;

static side *side_of(tare_stream *wire) {
    return TARE_CONTAINER(wire, side, wire);
}

static tare_status peek(tare_stream *wire, tare_slice *input) {
    side *self = side_of(wire);
    *input = tare_slice_after(tare_slice_of(self->other->output, self->other->sent), self->read);
    return input->size && !tare_task_yields(wire->owner) ? TARE_OK : TARE_AGAIN;
}

static void consume(tare_stream *wire, size_t size) {
    side_of(wire)->read += size;
    tare_task_spend(wire->owner, size);
}

static tare_status reserve(tare_stream *wire, size_t minimum, tare_span *space) {
    side *self = side_of(wire);
    *space = tare_span_of(self->output + self->sent, sizeof self->output - self->sent);
    return space->size >= minimum ? TARE_OK : TARE_ERROR_SPACE;
}

static void commit(tare_stream *wire, size_t size) {
    side_of(wire)->sent += size;
    tare_task_wake(side_of(wire)->other->wire.owner);
}

static void close_wire(tare_stream *wire, bool abort) {
    (void)abort;
    wire->owner = NULL;
}

static void describe(tare_stream *wire, tare_stream_info *info) {
    (void)wire;
    (void)info;
}

static tare_time now(tare_loop *loop) {
    (void)loop;
    return 0;
}

static void never_wait(tare_loop *loop, tare_time longest) {
    (void)loop;
    (void)longest;
}

static tare_status entropy(tare_loop *loop, uint8_t *output, size_t size) {
    side *self = TARE_CONTAINER(loop, side, loop);
    for (size_t i = 0; i < size; i++) {
        self->entropy = self->entropy * 1664525U + 1013904223U;
        output[i] = (uint8_t)(self->entropy >> 24);
    }
    return TARE_OK;
}

/* Reading takes in the ticket. */
static void own(tare_task *task) {
    tare_slice input;
    tare_stream *secure = TARE_CONTAINER(task, side, owner)->secure;
    if (secure && tare_stream_peek(secure, &input) == TARE_OK) {
        tare_stream_consume(secure, input.size);
    }
}

static tare_status turn(tare_job *job) {
    side *self = TARE_CONTAINER(job, side, job);
    tare_tls_info info;
    tare_loop_poll(&self->loop, 0);
    return tare_tls_describe(self->secure, &info);
}

static bool connect_side(side *self, uint32_t seed) {
    static const tare_stream_operations operations = {peek, consume,    reserve, commit,
                                                      NULL, close_wire, describe};
    if (self->secure) {
        tare_stream_abort(self->secure);
    }
    /* A client refuses input that is there before it has spoken. */
    self->read = sizeof self->output;
    self->sent = 0;
    self->entropy = seed;
    self->wire = (tare_stream){.operations = &operations, .owner = &self->owner};
    tare_layer *layer = tare_tls_layer(self->tls);
    bool wrapped = layer->wrap(layer, &self->wire, TARE_TEXT("device"), &self->secure) == TARE_OK;
    self->read = 0;
    return wrapped;
}

static bool shake_hands(rig *self, uint32_t seed) {
    bool good =
        connect_side(&self->sides[SERVER], seed) && connect_side(&self->sides[CLIENT], ~seed);
    int settled = 0;
    for (int turns = 0; good && settled < 4 && turns < TURN_LIMIT; turns++) {
        bool server_done = turn(&self->sides[SERVER].job) == TARE_OK;
        settled += turn(&self->sides[CLIENT].job) == TARE_OK && server_done;
    }
    return settled == 4;
}

static bool start_side(rig *self, int index, tare_memory *memory) {
    static const tare_port port = {.now = now, .wait = never_wait, .entropy = entropy};
    side *one = &self->sides[index];
    tare_tls_config config = {.algorithms = &self->algorithms,
                              .identity = index == SERVER ? &self->identity : NULL,
                              .connections = 1,
                              .message_limit = MESSAGE_LIMIT,
                              .job_size = TARE_X509_WORKSPACE_SIZE};
    one->job.step = turn;
    one->other = &self->sides[!index];
    tare_loop_init(&one->loop, &port, TARE_JOB_SLICE_COST);
    tare_task_init(&one->owner, &one->loop.scheduler, own);
    if (index == CLIENT) {
        return tare_tls_client_start(&one->loop, &config, memory, &one->tls) == TARE_OK &&
               tare_tls_use_trust(one->tls, &self->trust, false) == TARE_OK;
    }
    uint8_t *workspace = self->sides[CLIENT].output;
    tare_writer der = tare_writer_of(self->certificate, sizeof self->certificate);
    tare_x509_write_self_signed(
        &der, &(tare_certificate_plan){"device", "device", 0, 1, &self->key.key, &tare_sha256,
                                       workspace, tare_loop_random(&one->loop)});
    self->identity = (tare_tls_identity){tare_written(&der), &self->key.key};
    self->trust.anchors = self->identity.chain;
    return tare_tls_server_start(&one->loop, &config, memory, &one->tls) == TARE_OK;
}

static tare_job *start(bench_state *state) {
    rig *self = state->context;
    return connect_side(self->measured, self->measured == &self->sides[SERVER] ? 2 : ~2U)
               ? &self->measured->job
               : NULL;
}

static void run(bench_state *state) {
    rig *self = state->context;
    if (tare_job_finish(start(state)) != TARE_OK) {
        self->measured->sent = 0;
    }
}

static bool prepare(bench_state *state, int measured, const tare_tls_algorithms *algorithms,
                    const tare_key_exchange *group, bool resumes) {
    static const tare_verifier *const verifiers[] = {&tare_p256_verifier, NULL};
    static const tare_hash_algorithm *const hashes[] = {&tare_sha256, NULL};
    static const tare_x509_algorithms checks = {verifiers, hashes};
    static const uint8_t scalar[32] = {1, 2, 3};
    /* The client's memory is here, and the server's follows the rig. */
    static uint8_t bytes[TARE_TLS_CLIENT_SIZE(1, 1, 1, MESSAGE_LIMIT, TARE_X509_WORKSPACE_SIZE)];
    rig *self = state->context;
    tare_memory client_memory = TARE_MEMORY(bytes);
    tare_memory server_memory = {state->context, BENCH_CONTEXT_SIZE, sizeof *self, 0};
    self->algorithms = *algorithms;
    self->algorithms.groups = self->groups;
    self->groups[0] = group;
    self->trust = (tare_trust){.algorithms = &checks, .ignore_dates = true};
    self->measured = &self->sides[measured];
    bool compact = algorithms == &tare_tls_compact_algorithms;
    if ((compact ? tare_p256_compact_key_init : tare_p256_key_init)(&self->key, scalar) !=
            TARE_OK ||
        !start_side(self, SERVER, &server_memory) || !start_side(self, CLIENT, &client_memory)) {
        return false;
    }
    if (resumes) {
        tare_tls_use_tickets(self->sides[SERVER].tls, 0);
        tare_tls_use_ticket_store(self->sides[CLIENT].tls, &self->ticket, 1);
    }
    tare_tls_info info;
    if ((resumes && !shake_hands(self, 1)) || !shake_hands(self, 2)) {
        return false;
    }
    size_t sent = self->measured->sent;
    run(state);
    return self->measured->sent == sent &&
           tare_tls_describe(self->measured->secure, &info) == TARE_OK && info.resumed == resumes;
}

#define PREPARE(name, measured, algorithms, group, resumes)                \
    static bool prepare_##name(bench_state *state) {                       \
        return prepare(state, measured, &(algorithms), &(group), resumes); \
    }

PREPARE(server, SERVER, tare_tls_default_algorithms, tare_x25519_exchange, false)
PREPARE(resumed, SERVER, tare_tls_default_algorithms, tare_x25519_exchange, true)
PREPARE(hybrid, SERVER, tare_tls_default_algorithms, tare_x25519_mlkem768_exchange, false)
PREPARE(compact, SERVER, tare_tls_compact_algorithms, tare_x25519_compact_exchange, false)
PREPARE(client, CLIENT, tare_tls_default_algorithms, tare_x25519_exchange, false)

#define CASE(label, which) \
    { .name = (label), .prepare = prepare_##which, .run = run, .start = start }

static const bench_case cases[] = {
    CASE("tls_server_full", server),   CASE("tls_server_resumed", resumed),
    CASE("tls_server_hybrid", hybrid), CASE("tls_server_compact", compact),
    CASE("tls_client_full", client),
};
BENCH_GROUP(tls, cases);
