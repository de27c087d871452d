/* The server's side of SSH. A client first talks to it for real, with entropy that repeats; then
 * the server is given the same bytes again, and must send the same.
 *
 * For the rest of a key exchange, the public-key work is replaced by providers that hand back what
 * the real ones made. A session is an exchange, a login by key and one command. */
#include "bench.h"

#include "memory_port.h"
#include "ssh_peer.h"
#include <tare/ssh_shell.h>

#define DOWNLOAD_SIZE 16384
#define KEPT_SIZE 3072

enum { HYBRID = 1, COMPACT = 2, REPLAYED = 4, LOGS_IN = 8, DOWNLOADS = 16 };

typedef struct rig {
    memory_port port;
    tare_job job; /* One turn of the loop. */
    tare_listener listener;
    bool knocking;
    size_t sent, left;
    ssh_peer peer;
    union {
        tare_signing_key key;
        tare_ed25519_key ed25519;
        tare_p256_key p256;
    } host;
    tare_signing_key replayed_key;
    tare_key_exchange replayed_exchange;
    tare_ssh_exchange exchanges[2];
    tare_ssh_algorithms algorithms;
    tare_user user;
    tare_ssh_route route;
    tare_ssh *server;
    char authorized[192];
    uint8_t secret[32], share[32], shared[32], signature[64];
    uint8_t script[2560], output[KEPT_SIZE + 1460];
} rig;

static tare_status reserve(tare_stream *stream, size_t minimum, tare_span *space) {
    rig *self = TARE_CONTAINER(stream, rig, port.stream);
    (void)minimum;
    *space = tare_span_of(self->output + (self->sent < KEPT_SIZE ? self->sent : KEPT_SIZE), 1460);
    return TARE_OK;
}

static void commit(tare_stream *stream, size_t size) {
    TARE_CONTAINER(stream, rig, port.stream)->sent += size;
    tare_task_spend(stream->owner, size);
}

static tare_status peek(tare_stream *stream, tare_slice *input) {
    return TARE_CONTAINER(stream, rig, port.stream)->knocking ? TARE_ERROR_RESET
                                                              : memory_peek(stream, input);
}

static void describe(tare_stream *stream, tare_stream_info *info) {
    (void)stream, (void)info;
}

static bool is_pending(tare_listener *listener) {
    return TARE_CONTAINER(listener, rig, listener)->knocking;
}

static tare_status accept_peer(tare_listener *listener, tare_task *owner, tare_stream **stream) {
    static const tare_stream_operations operations = {peek, memory_consume, reserve, commit,
                                                      NULL, memory_close,   describe};
    rig *self = TARE_CONTAINER(listener, rig, listener);
    if (!self->knocking) {
        return TARE_AGAIN;
    }
    self->knocking = false;
    self->port.stream = (tare_stream){.operations = &operations, .owner = owner};
    *stream = &self->port.stream;
    return TARE_OK;
}

static tare_status listen_once(tare_loop *loop, const tare_address *address, tare_task *owner,
                               tare_listener **listener) {
    static const tare_listener_operations operations = {accept_peer, is_pending, NULL};
    *listener = &TARE_CONTAINER(loop, rig, port.loop)->listener;
    **listener = (tare_listener){&operations, owner, *address};
    return TARE_OK;
}

static tare_status entropy(tare_loop *loop, uint8_t *output, size_t size) {
    (void)loop;
    for (size_t i = 0; i < size; i++) {
        output[i] = (uint8_t)(37 * i + 11);
    }
    return TARE_OK;
}

static tare_status turn(tare_job *job) {
    tare_loop *loop = &TARE_CONTAINER(job, rig, job)->port.loop;
    tare_loop_poll(loop, 0);
    return loop->scheduler.ready.next == &loop->scheduler.ready ? TARE_OK : TARE_AGAIN;
}

/* The last connection is reset, and the next brings what the client has said so far. */
static tare_job *start(bench_state *state) {
    rig *self = state->context;
    self->knocking = true;
    self->sent = 0;
    self->left = DOWNLOAD_SIZE;
    self->port.unread = tare_written(&self->peer.out);
    tare_task_wake(self->port.stream.owner);
    tare_task_wake(self->listener.owner);
    return &self->job;
}

static void run(bench_state *state) {
    if (tare_job_finish(start(state)) != TARE_OK) {
        ((rig *)state->context)->sent = 0;
    }
}

static tare_status download(const tare_ssh_event *event, void *user) {
    rig *self = user;
    for (tare_span space; event->type == TARE_SSH_RUN && self->left; self->left -= space.size) {
        tare_status status = tare_stream_reserve(event->stream, 1, &space);
        if (status != TARE_OK) {
            return status;
        }
        space.size = space.size < self->left ? space.size : self->left;
        memset(space.data, 'x', space.size);
        tare_stream_commit(event->stream, space.size);
    }
    return TARE_OK;
}

static tare_slice keys_of(const tare_user *who, void *user) {
    (void)who;
    return tare_text(((rig *)user)->authorized);
}

static tare_status do_nothing(tare_job *job) {
    (void)job;
    return TARE_OK;
}

static tare_status replay_share(const tare_key_exchange *exchange, void *workspace,
                                tare_random *random, tare_slice peer_share, uint8_t *share,
                                uint8_t *shared) {
    const rig *self = exchange->context;
    (void)random, (void)peer_share;
    memcpy(share, self->share, sizeof self->share);
    memcpy(shared, self->shared, sizeof self->shared);
    ((tare_job *)workspace)->step = do_nothing;
    return TARE_OK;
}

static tare_status replay_signature(const tare_signing_key *key, void *workspace,
                                    tare_random *random, const tare_signed_message *message,
                                    uint8_t *signature) {
    const rig *self = (const void *)((const char *)key - offsetof(rig, replayed_key));
    (void)random, (void)message;
    memcpy(signature, self->signature, sizeof self->signature);
    ((tare_job *)workspace)->step = do_nothing;
    return TARE_OK;
}

static void generate_key(bench_state *state) {
    rig *self = state->context;
    self->left = (size_t)tare_key_exchange_initiate(&tare_x25519_exchange, self->peer.workspace,
                                                    self->peer.random, self->secret, self->share);
}

static void share_secret(bench_state *state) {
    rig *self = state->context;
    self->left =
        (size_t)tare_key_exchange_finish(&tare_x25519_exchange, self->peer.workspace, self->secret,
                                         peer_own_share(&self->peer), self->shared);
}

static void sign(bench_state *state) {
    rig *self = state->context;
    tare_signed_message digest = {.bytes = {self->peer.session, sizeof self->peer.session}};
    self->left =
        (size_t)tare_sign(&self->host.key, self->peer.workspace, NULL, &digest, self->signature);
}

static bool start_server(bench_state *state, unsigned kind) {
    static const tare_port port = {
        .now = memory_now, .wait = memory_wait, .entropy = entropy, .listen = listen_once};
    static const uint8_t seed[32] = {1, 2, 3};
    static const tare_ssh_command help = {"help", NULL,          "Lists the commands",
                                          0,      tare_ssh_help, NULL};
    static tare_ssh_shell shell = {.commands = &help, .command_count = 1};
    rig *self = state->context;
    tare_memory memory = {state->context, BENCH_CONTEXT_SIZE, sizeof *self, 0};
    tare_writer line = tare_writer_of(self->authorized, sizeof self->authorized);
    tare_loop_init(&self->port.loop, &port, TARE_JOB_SLICE_COST);
    self->job.step = turn;
    if (kind & COMPACT) {
        tare_writer_fail(&line, tare_p256_compact_key_init(&self->host.p256, seed));
    } else {
        tare_ed25519_key_init(&self->host.ed25519, seed);
    }
    tare_ssh_write_public_key(&line, &self->host.key);
    self->replayed_key = self->host.key;
    self->algorithms = kind & COMPACT ? tare_ssh_compact_algorithms : tare_ssh_default_algorithms;
    self->exchanges[0] = self->algorithms.exchanges[!(kind & (HYBRID | COMPACT))];
    self->algorithms.exchanges = self->exchanges;
    self->user = (tare_user){"admin", TARE_ROLE_ADMIN, NULL, NULL};
    self->route = kind & DOWNLOADS
                      ? (tare_ssh_route){TARE_SSH_EXEC, NULL, download, self, 0}
                      : (tare_ssh_route){TARE_SSH_EXEC, NULL, tare_ssh_run_shell, &shell, 0};
    tare_ssh_config config = {
        .algorithms = &self->algorithms,
        .host_keys = {kind & REPLAYED ? &self->replayed_key : &self->host.key},
        .routes = &self->route,
        .route_count = 1,
        .authorized_keys = keys_of,
        .user = self,
        .packet_limit = 8};
    tare_login_config users = {.users = &self->user, .user_count = 1};
    self->replayed_key.start = replay_signature;
    self->replayed_exchange = tare_x25519_exchange;
    return line.status == TARE_OK &&
           tare_login_start(&self->port.loop, &users, &memory, &config.login) == TARE_OK &&
           tare_ssh_start(&self->port.loop, &config, &(tare_address){0}, &memory, &self->server) ==
               TARE_OK;
}

/* Lets the client answer all that the server says to what it has said so far. */
static uint8_t converse(bench_state *state, size_t *heard) {
    rig *self = state->context;
    uint8_t last = 0;
    run(state);
    tare_span input = tare_span_of(self->output + *heard,
                                   (self->sent < KEPT_SIZE ? self->sent : KEPT_SIZE) - *heard);
    for (tare_slice payload; (payload = peer_open(&self->peer, &input)).size;
         last = payload.data[0]) {
        peer_exchange(&self->peer, payload);
    }
    *heard = (size_t)(input.data - self->output);
    return last;
}

static bool prepare(bench_state *state, unsigned kind) {
    rig *self = state->context;
    ssh_peer *peer = &self->peer;
    size_t heard = 0;
    if (!start_server(state, kind)) {
        return false;
    }
    peer->out = tare_writer_of(self->script, sizeof self->script);
    peer->random = tare_loop_random(&self->port.loop);
    peer->hybrid = kind & HYBRID;
    tare_write_text(&peer->out, PEER_VERSION "\r\n");
    peer_offer(peer);
    uint8_t offer = converse(state, &heard);
    if (offer != 20 || converse(state, &heard) != 21) {
        return false;
    }
    if (kind & REPLAYED) {
        generate_key(state);
        share_secret(state);
        sign(state);
        self->replayed_exchange.start_respond = replay_share;
        self->replayed_exchange.context = self;
        self->exchanges[0].classical = &self->replayed_exchange;
    }
    /* Only the right keys make the answer to this readable. */
    peer_send(peer, PEER_SERVICE);
    if (converse(state, &heard) != 6) {
        return false;
    }
    if (kind & LOGS_IN) {
        peer_log_in(peer, &self->host.key, &self->host.key);
        peer_send(peer, PEER_SESSION);
        peer_request(peer, "exec", "help");
        if (converse(state, &heard) != (kind & DOWNLOADS ? 94 : 97) ||
            (kind & DOWNLOADS && self->left)) {
            return false;
        }
    }
    return peer->out.status == TARE_OK;
}

/* Each part must give what the server sent, or took to make its keys. */
static bool prepare_part(bench_state *state) {
    rig *self = state->context;
    return prepare(state, REPLAYED) &&
           tare_verify(&tare_ed25519_verifier, self->peer.workspace, self->host.key.public_key,
                       &(tare_signed_message){.bytes = {self->peer.session, 32}},
                       tare_slice_of(self->signature, 64)) == TARE_OK;
}

#define PREPARE(name, kind)                          \
    static bool prepare_##name(bench_state *state) { \
        return prepare(state, kind);                 \
    }

PREPARE(classical, 0)
PREPARE(hybrid, HYBRID)
PREPARE(compact, COMPACT)
PREPARE(command, LOGS_IN)
PREPARE(compact_command, COMPACT | LOGS_IN)
PREPARE(download, LOGS_IN | DOWNLOADS)

#define CASE(label, which) \
    { .name = (label), .prepare = prepare_##which, .run = run, .start = start }

static const bench_case cases[] = {
    CASE("ssh_exchange", classical),
    {.name = "ssh_exchange_key_generation", .prepare = prepare_part, .run = generate_key},
    {.name = "ssh_exchange_shared_secret", .prepare = prepare_part, .run = share_secret},
    {.name = "ssh_exchange_signature", .prepare = prepare_part, .run = sign},
    CASE("ssh_exchange_rest", part),
    CASE("ssh_exchange_hybrid", hybrid),
    CASE("ssh_exchange_compact", compact),
    CASE("ssh_session", command),
    CASE("ssh_session_compact", compact_command),
    CASE("ssh_session_download_16k", download),
};
BENCH_GROUP(ssh, cases);
