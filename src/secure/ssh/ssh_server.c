/* The server's memory, and who gets a slot. */
#include "ssh_connection.h"

#include "../../core/usage.h"

#define MOST_REKEY_BYTES (1U << 30)

_Static_assert(TARE_ALIGN(sizeof(ssh_connection)) <= 3296 + 56 * sizeof(void *) &&
                   TARE_ALIGN(sizeof(ssh_channel)) <= 40 + 10 * sizeof(void *),
               "TARE_SSH_CONNECTION_SIZE");
_Static_assert(TARE_ALIGN(sizeof(tare_ssh)) + sizeof(ssh_workspace) <= 1024 + 72 * sizeof(void *),
               "TARE_SSH_SIZE");

size_t tare_ssh_size(const tare_ssh_config *config) {
    if (config->channels > UINT8_MAX || (config->packet_size | config->window | config->state_size |
                                         config->job_size | config->packet_limit) >>
                                            22) {
        return SIZE_MAX;
    }
    size_t each = TARE_SSH_CONNECTION_SIZE(config->channels, config->packet_size, config->window,
                                           config->state_size);
    size_t large = config->large_quota ? 0 : TARE_SSH_LARGE_SIZE(1, config->packet_limit);
    return tare_too_large(TARE_DEFAULT(config->connections, 1), each) ||
                   tare_too_large(config->large_buffers, large)
               ? SIZE_MAX
               : TARE_SSH_SIZE(config->connections, each, config->job_size) +
                     TARE_DEFAULT(config->large_buffers, 1) * large;
}

static ssh_connection *slot_at(const tare_ssh *server, uint32_t index) {
    return (void *)(server->slots + index * server->slot_size);
}

/* A free slot, or else the one that has been trying to log in for longest, or NULL. */
static ssh_connection *find_slot(const tare_ssh *server) {
    ssh_connection *oldest = NULL;
    for (uint32_t i = 0; i < server->config.connections; i++) {
        ssh_connection *slot = slot_at(server, i);
        if (!slot->below) {
            return slot;
        }
        if (slot->phase != SSH_AT_CHANNELS && slot->failure == TARE_OK &&
            (!oldest || slot->deadline < oldest->deadline)) {
            oldest = slot;
        }
    }
    return oldest;
}

static void admit(tare_task *task) {
    tare_ssh *server = TARE_CONTAINER(task, tare_ssh, task);
    tare_timer_set(&server->timer, TARE_NEVER);
    while (!tare_task_yields(task)) {
        ssh_connection *slot = find_slot(server);
        tare_stream *stream;
        if (!slot || slot->below) {
            if (!tare_listener_pending(server->listener)) {
                return;
            }
            tare_time due = slot ? slot->deadline - (tare_time)server->config.login_timeout_ms * 833
                                 : TARE_NEVER;
            if (due > tare_task_now(task)) {
                server->counters.connections.refusals++;
                tare_timer_set(&server->timer, due);
                return;
            }
            server->counters.evictions++;
            tare_ssh_destroy(slot, true);
        }
        if (tare_listener_accept(server->listener, task, &stream) != TARE_OK) {
            return;
        }
        tare_usage_add(&server->counters.connections);
        tare_ssh_open(server, slot, stream);
        tare_task_spend(task, TARE_JOB_SLICE_COST);
    }
}

static void set_default(uint32_t *field, uint32_t value) {
    *field = *field ? *field : value;
}

static tare_status check(const tare_ssh_config *config) {
    const tare_ssh_algorithms *algorithms = config->algorithms;
    if (!algorithms || !config->login || !config->host_keys[0] || config->packet_size < 2048 ||
        config->window < TARE_STREAM_PIECE || config->rekey_bytes > MOST_REKEY_BYTES ||
        !algorithms->exchanges->name || !algorithms->ciphers->name) {
        return TARE_ERROR_ARGUMENT;
    }
    bool fits = true;
    for (const tare_ssh_exchange *method = algorithms->exchanges; method->name; method++) {
        fits &= method->classical->workspace_size <= config->job_size &&
                (!method->post_quantum || method->post_quantum->workspace_size <= config->job_size);
    }
    for (size_t i = 0; i < TARE_COUNT(config->host_keys) && config->host_keys[i]; i++) {
        bool usable = false;
        for (const tare_ssh_signature *next = algorithms->signatures; next->name; next++) {
            usable |= tare_ssh_host_key(config, next) == config->host_keys[i];
            fits &= next->verifier->workspace_size <= config->job_size;
        }
        if (!usable) {
            return TARE_ERROR_KEY_TYPE;
        }
        fits &= config->host_keys[i]->workspace_size <= config->job_size;
    }
    return fits ? TARE_OK : TARE_ERROR_SPACE;
}

static void fill_defaults(tare_ssh_config *config) {
    set_default(&config->connections, 1);
    set_default(&config->channels, 3);
    set_default(&config->packet_size, 2048);
    set_default(&config->window, 1024);
    set_default(&config->state_size, TARE_SSH_STATE_SIZE);
    set_default(&config->job_size, TARE_RSA_PRIVATE_WORKSPACE_SIZE(4096));
    set_default(&config->large_buffers, 1);
    set_default(&config->packet_limit, 35000);
    set_default(&config->stall_timeout_ms, 3000);
    set_default(&config->attempts, 10);
    set_default(&config->login_timeout_ms, 60000);
    set_default(&config->keep_alive_ms, 60000);
    set_default(&config->rekey_bytes, MOST_REKEY_BYTES);
    set_default(&config->rekey_s, 3600);
    config->state_size = (uint32_t)TARE_ALIGN(config->state_size);
}

tare_status tare_ssh_start(tare_loop *loop, const tare_ssh_config *config, tare_address *address,
                           tare_memory *memory, tare_ssh **server) {
    tare_ssh_config own = *config;
    fill_defaults(&own);
    SSH_TRY(check(&own));
    tare_ssh *self = tare_memory_take(memory, tare_ssh_size(config));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    self->loop = loop;
    self->config = own;
    self->counters.connections.limit = own.connections;
    self->counters.channels.limit = own.connections * own.channels;
    self->buffer_size = TARE_ALIGN(own.packet_size + 320);
    self->channel_size = TARE_ALIGN(sizeof(ssh_channel)) + own.state_size + TARE_ALIGN(own.window);
    self->slot_size = TARE_ALIGN(sizeof(ssh_connection)) + 2 * self->buffer_size +
                      own.channels * self->channel_size;
    uint8_t *workspace = (uint8_t *)self + TARE_ALIGN(sizeof *self);
    size_t workspace_size = sizeof(ssh_workspace) + TARE_ALIGN(own.job_size);
    tare_pool_init(&self->workspace_pool, workspace, workspace_size, 1);
    SSH_TRY(tare_quota_init(&self->workspaces, &self->workspace_pool, 0, 0));
    self->slots = workspace + workspace_size;
    for (uint32_t i = 0; i < own.connections; i++) {
        slot_at(self, i)->below = NULL;
    }
    if (!own.large_quota) {
        tare_pool_init(&self->large_pool, slot_at(self, own.connections),
                       TARE_ALIGN(own.packet_limit), own.large_buffers);
        SSH_TRY(tare_quota_init(&self->own_large, &self->large_pool, 0, 0));
        self->config.large_quota = &self->own_large;
    }
    tare_task_init(&self->task, tare_loop_scheduler(loop), admit);
    tare_timer_init(&self->timer, &self->task);
    SSH_TRY(tare_listen(loop, address, &self->task, &self->listener));
    address->port = self->listener->address.port;
    *server = self;
    return TARE_OK;
}

void tare_ssh_stop(tare_ssh *server) {
    for (uint32_t i = 0; i < server->config.connections; i++) {
        if (slot_at(server, i)->below) {
            tare_ssh_destroy(slot_at(server, i), true);
        }
    }
    tare_listener_close(server->listener);
    tare_timer_set(&server->timer, TARE_NEVER);
    tare_task_cancel(&server->task);
}

const tare_ssh_counters *tare_ssh_count(const tare_ssh *server) {
    return &server->counters;
}
