/* An SSH server with every handler on the simulator, its files on NOR flash, and clients for it.
 * The fuzz target uses it too, so a failure here aborts. */
#ifndef SSH_SITE_H
#define SSH_SITE_H

#include "../../bench/cases/ssh_peer.h"
#include <stdio.h>
#include <stdlib.h>
#include <tare/sim.h>
#include <tare/sim_device.h>
#include <tare/ssh_files.h>
#include <tare/ssh_forward.h>
#include <tare/ssh_shell.h>
#include <tare/stored_files.h>

#define SITE_PORT 1000
#define SITE_MUST(condition) \
    ((condition) ? (void)0   \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

typedef struct ssh_site {
    tare_sim *sim;
    tare_ssh_config config;
    tare_ssh *server;
    tare_ed25519_key key; /* The host's, and the user's too. */
    tare_ssh_route routes[5];
    tare_ssh_files files;
    tare_stored_files *store;
    tare_pool pool;
    tare_quota large;
    unsigned started, ended, cancelled;
    char authorized[128];
} ssh_site;

/* Sends its input back, up to a full stop. */
static inline tare_status site_echo(const tare_ssh_event *event, void *user) {
    ssh_site *site = user;
    site->started += event->type == TARE_SSH_START;
    site->ended += event->type == TARE_SSH_END;
    for (bool last = event->type != TARE_SSH_RUN; !last;) {
        tare_slice input;
        tare_span space;
        tare_status status;
        if ((status = tare_stream_peek(event->stream, &input)) ||
            (status = tare_stream_reserve(event->stream, 1, &space))) {
            return status;
        }
        input = tare_slice_first(input, space.size);
        last = input.data[input.size - 1] == '.';
        memcpy(space.data, input.data, input.size);
        tare_stream_commit(event->stream, input.size);
        tare_stream_consume(event->stream, input.size);
    }
    return TARE_OK;
}

static inline tare_status site_wait(tare_ssh_call *call, void *user) {
    ((ssh_site *)user)->cancelled += call->cancelled;
    return TARE_AGAIN;
}

static inline tare_status site_say(tare_ssh_call *call, void *user) {
    (void)user;
    tare_write_bytes(&call->output, call->arguments);
    tare_write_bytes(&call->output, call->arguments);
    tare_write_u8(&call->output, '\n');
    return TARE_OK;
}

static inline const char *site_choice(uint32_t index, void *user) {
    (void)user;
    return index < 3 ? (const char *[]){"caf\xc3\xa9", "caf\xc3\xa8", "tea"}[index] : NULL;
}

static inline tare_slice site_keys(const tare_user *who, void *site) {
    (void)who;
    return tare_text(((ssh_site *)site)->authorized);
}

/* Change `config` afterwards, and then call `site_listen`. */
static inline void site_prepare(ssh_site *site, tare_sim *sim, tare_memory *memory,
                                bool has_files) {
    static const tare_user admin = {"admin", TARE_ROLE_ADMIN, NULL, NULL};
    static const tare_ssh_command commands[] = {{"help", NULL, "", 0, tare_ssh_help, NULL},
                                                {"wait", NULL, NULL, 0, site_wait, NULL},
                                                {"twice", "TEXT", "", 0, site_say, site_choice}};
    static const tare_ssh_target target = {"10.0.0.1", SITE_PORT};
    static tare_ssh_forwarding forwarding = {.targets = &target, .target_count = 1};
    static tare_ssh_shell shell = {.commands = commands, .command_count = 3, .history_size = 40};
    tare_loop *loop = tare_sim_loop(sim, 0);
    *site =
        (ssh_site){.sim = sim,
                   .routes = {{TARE_SSH_EXEC, "echo", site_echo, site, 0},
                              {TARE_SSH_SUBSYSTEM, "sftp", tare_ssh_run_sftp, &site->files, 0},
                              {TARE_SSH_EXEC, "scp", tare_ssh_run_scp, &site->files, 0},
                              {TARE_SSH_SHELL | TARE_SSH_EXEC, NULL, tare_ssh_run_shell, &shell, 0},
                              {TARE_SSH_FORWARD, NULL, tare_ssh_run_forward, &forwarding, 0}},
                   .config = {.algorithms = &tare_ssh_default_algorithms,
                              .host_keys = {&site->key.key},
                              .routes = site->routes,
                              .route_count = has_files ? 5 : 1,
                              .authorized_keys = site_keys,
                              .user = site,
                              .large_quota = &site->large,
                              .connections = 2}};
    shell.user = site;
    tare_ed25519_key_init(&site->key, (const uint8_t[32]){1});
    tare_writer line = tare_writer_of(site->authorized, sizeof site->authorized);
    tare_ssh_write_public_key(&line, &site->key.key);
    tare_pool_init(&site->pool, tare_memory_take(memory, TARE_TAKE_SIZE(8192)), 8192, 1);
    SITE_MUST(tare_quota_init(&site->large, &site->pool, 0, 0) == TARE_OK);
    SITE_MUST(tare_login_start(loop, &(tare_login_config){.users = &admin, .user_count = 1}, memory,
                               &site->config.login) == TARE_OK);
    if (has_files) {
        tare_sim_device *flash;
        tare_stored_files_config on_store = {0};
        SITE_MUST(tare_sim_device_start(
                      loop, &(tare_sim_device_config){.kind = TARE_SIM_NOR, .size = 131072}, memory,
                      &flash) == TARE_OK);
        tare_kv_config store = {.wal.device = tare_sim_device_block(flash), .keys = 128};
        SITE_MUST(tare_kv_start(loop, &store, memory, &on_store.kv) == TARE_OK &&
                  tare_stored_files_start(loop, &on_store, memory, &site->store) == TARE_OK);
        site->files.files = tare_stored_files_seam(site->store);
    }
}

static inline void site_listen(ssh_site *site, tare_memory *memory) {
    tare_address address = tare_sim_address(0, SITE_PORT);
    SITE_MUST(tare_ssh_start(tare_sim_loop(site->sim, 0), &site->config, &address, memory,
                             &site->server) == TARE_OK);
}

static inline bool site_at_rest(const ssh_site *site) {
    const tare_ssh_counters *counters = tare_ssh_count(site->server);
    return counters->connections.used + counters->channels.used + site->large.usage.used == 0 &&
           !tare_quota_wanted(&site->large) && site->started == site->ended &&
           (!site->store || tare_stored_files_usage(site->store)->used == 0);
}

typedef struct ssh_client {
    tare_task task;
    tare_stream *stream;
    tare_sim *sim;
    tare_status outcome; /* Of its input. */
    size_t sent, read;
    tare_writer received;
    tare_slice payload; /* The last message. */
    ssh_peer peer;
    uint8_t output[32768], input[65536];
} ssh_client;

static inline void ssh_client_pump(ssh_client *client) {
    tare_slice unsent = tare_slice_after(tare_written(&client->peer.out), client->sent);
    tare_status status = tare_stream_write(client->stream, &unsent);
    client->sent = client->peer.out.size - (status > TARE_END ? 0 : unsent.size);
    client->outcome = tare_stream_read(client->stream, &client->received, sizeof client->input);
}

static inline void ssh_client_run(tare_task *task) {
    ssh_client_pump((ssh_client *)task);
}

static inline void ssh_client_begin(ssh_client *client, tare_sim *sim, tare_stream *stream) {
    memset(client, 0, offsetof(ssh_client, output));
    client->sim = sim;
    client->stream = stream;
    client->outcome = TARE_AGAIN;
    client->received = tare_writer_of(client->input, sizeof client->input);
    client->peer.out = tare_writer_of(client->output, sizeof client->output);
    client->peer.random = tare_loop_random(tare_sim_loop(sim, 1));
    tare_task_init(&client->task, tare_loop_scheduler(tare_sim_loop(sim, 1)), ssh_client_run);
    tare_write_text(&client->peer.out, PEER_VERSION "\r\n");
}

static inline void ssh_client_connect(ssh_client *client, tare_sim *sim) {
    tare_address address = tare_sim_address(0, SITE_PORT);
    ssh_client_begin(client, sim, NULL);
    SITE_MUST(tare_connect(tare_sim_loop(sim, 1), &address, &client->task, &client->stream) ==
              TARE_OK);
}

/* The type of the next message that has come, or zero. */
static inline uint8_t ssh_client_take(ssh_client *client) {
    tare_span input =
        tare_span_of(client->input + client->read, client->received.size - client->read);
    client->payload = peer_open(&client->peer, &input);
    client->read = (size_t)(input.data - client->input);
    return client->payload.size ? client->payload.data[0] : 0;
}

/* The same, after sending what is written and waiting up to a second. */
static inline uint8_t ssh_client_raw(ssh_client *client) {
    uint8_t type = ssh_client_take(client);
    for (tare_time wait = 1000; !type && wait < 1000000; wait *= 2) {
        tare_task_wake(&client->task);
        tare_sim_run(client->sim, wait);
        type = ssh_client_take(client);
    }
    return type;
}

/* The same, playing its part in key exchanges and passing over changes of the window. */
static inline uint8_t ssh_client_next(ssh_client *client) {
    uint8_t type;
    while ((type = ssh_client_raw(client)) &&
           (type == 93 || peer_exchange(&client->peer, client->payload))) {
    }
    return type;
}

enum {
    SITE_CONNECTED,
    SITE_OFFERED,
    SITE_SHARED,
    SITE_KEYED,
    SITE_SERVICE,
    SITE_LOGGED_IN,
    SITE_OPEN
};

/* Connects and goes that far. At SITE_SHARED, the server waits for NEWKEYS. */
static inline void ssh_client_reach(ssh_client *client, ssh_site *site, int state) {
    ssh_peer *peer = &client->peer;
    ssh_client_connect(client, site->sim);
    if (state >= SITE_OFFERED) {
        peer_offer(peer);
        SITE_MUST(ssh_client_raw(client) == 20);
    }
    if (state >= SITE_SHARED) {
        peer_exchange(peer, client->payload);
        SITE_MUST(ssh_client_raw(client) == 31);
    }
    if (state >= SITE_KEYED) {
        peer_finish(peer, client->payload);
        SITE_MUST(ssh_client_raw(client) == 21);
    }
    if (state >= SITE_SERVICE) {
        peer_send(peer, PEER_SERVICE);
        SITE_MUST(ssh_client_raw(client) == 6);
    }
    if (state >= SITE_LOGGED_IN) {
        peer_log_in(peer, &site->key.key, &site->key.key);
        SITE_MUST(ssh_client_raw(client) == 52);
    }
    if (state >= SITE_OPEN) {
        peer_send(peer, PEER_SESSION);
        SITE_MUST(ssh_client_raw(client) == 91);
    }
}

static inline void ssh_client_close(ssh_client *client) {
    tare_stream_abort(client->stream);
    tare_task_cancel(&client->task);
    tare_sim_run(client->sim, TARE_MILLISECONDS(1));
}

#endif
