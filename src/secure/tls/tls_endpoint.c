/* A server's or a client's memory, and the rule that nobody keeps it from others by stalling. */
#include "tls_connection.h"
#include "tls_dialect.h"

#define ENDPOINT_SIZE (336 + 66 * sizeof(void *))

_Static_assert(sizeof(tare_tls) <= ENDPOINT_SIZE, "TARE_TLS_SERVER_SIZE covers the endpoint");
_Static_assert(sizeof(tare_tls_connection) <= TARE_TLS_CONNECTION_SIZE,
               "TARE_TLS_CONNECTION_SIZE covers a connection");
_Static_assert(TARE_ALIGN(sizeof(tare_tls_handshake)) + TARE_TLS_OUT_SIZE + 16 <=
                   TARE_TLS_HANDSHAKE_SIZE(8, 8),
               "TARE_TLS_HANDSHAKE_SIZE covers a handshake");

/* The pool hands out new blocks in order, so only the first `peak` were ever used. NULL if free. */
static tare_tls_connection *slot_at(const tare_tls *tls, size_t index) {
    tare_tls_connection *connection = (void *)(tls->slots + index * tls->pools[0].block_size);
    return connection->tls ? connection : NULL;
}

/* During a handshake, time in the queue counts against a peer that then turns out to be slow.
 * Otherwise each of many slow peers would hold the lease for its own timeout. */
void *tare_tls_lease(tare_tls_connection *connection, tare_lease *lease, tare_quota *quota) {
    bool first = !lease->block && !tare_list_linked(&lease->link);
    if (first) {
        connection->since = tare_task_now(&connection->task);
    }
    void *block = tare_lease_take(lease, quota);
    tare_timer *timer = &connection->tls->timer;
    if (block ? (!first && tare_quota_wanted(quota)) || timer->deadline == TARE_NEVER : first) {
        tare_time soon = tare_task_now(&connection->task) + TARE_MILLISECONDS(block ? 50 : 0);
        tare_timer_set(timer, soon < timer->deadline ? soon : timer->deadline);
    }
    return block;
}

/* One that is about to run is not stalled, and neither is one that waits for the other lease. */
static bool is_in_the_way(const tare_tls *tls, const tare_tls_connection *connection) {
    return ((connection->workspace.block && tare_quota_wanted(tls->workspaces) &&
             !tare_list_linked(&connection->large.link)) ||
            (connection->large.block && tare_quota_wanted(tls->large_buffers))) &&
           connection->failure == TARE_OK;
}

static bool is_about_to_run(const tare_tls_connection *connection) {
    return tare_list_linked(&connection->task.link) ||
           (connection->established && !connection->released &&
            tare_list_linked(&connection->stream.owner->link) && connection->text.size == 0);
}

static void keep_house(tare_task *task) {
    tare_tls *tls = TARE_CONTAINER(task, tare_tls, task);
    tare_time now = tare_task_now(task);
    tare_time patience = TARE_MILLISECONDS(tls->context.config.stall_timeout_ms);
    bool wanted = tare_quota_wanted(tls->workspaces) || tare_quota_wanted(tls->large_buffers);
    for (size_t i = 0; wanted && i < tls->pools[0].usage.peak; i++) {
        tare_tls_connection *connection = slot_at(tls, i);
        if (connection && is_in_the_way(tls, connection) && connection->since + patience <= now &&
            !is_about_to_run(connection)) {
            tls->counters.evictions++;
            tare_tls_fail(connection, TARE_ERROR_TIMEOUT, false);
        }
    }
    /* Another user of the same pools may begin to wait at any time, and tells nobody. */
    bool is_busy = wanted || tls->workspaces->usage.used || tls->large_buffers->usage.used;
    tare_timer_set(&tls->timer, is_busy ? now + patience / 16 : TARE_NEVER);
}

/* A connection that is only waiting to say goodbye gives way. */
static tare_tls_connection *take_slot(tare_tls *tls) {
    const tare_usage *usage = &tls->connections.usage;
    for (size_t i = 0; usage->used == usage->limit && i < usage->limit; i++) {
        if (slot_at(tls, i)->released) {
            tare_tls_destroy(slot_at(tls, i));
        }
    }
    return tare_quota_take(&tls->connections);
}

static tare_status wrap(tare_layer *layer, tare_stream *below, tare_slice host,
                        tare_stream **above) {
    tare_tls *tls = TARE_CONTAINER(layer, tare_tls, layer);
    const tare_tls_context *context = &tls->context;
    tare_slice unread;
    if (!context->is_server && (host.size == 0 || host.size > 253)) {
        return TARE_ERROR_ARGUMENT;
    }
    /* Plaintext that came early must not be taken for part of the secure stream. */
    if (!context->is_server && tare_stream_peek(below, &unread) == TARE_OK) {
        return TARE_ERROR_PROTOCOL;
    }
    tare_tls_connection *connection = take_slot(tls);
    if (!connection) {
        return TARE_ERROR_EXHAUSTED;
    }
    memset(connection, 0, offsetof(tare_tls_connection, small));
    connection->stream =
        (tare_stream){.operations = &tare_tls_stream_operations, .owner = below->owner};
    connection->tls = tls;
    connection->below = below;
    connection->session.is_server = context->is_server;
    connection->session.send_limit = context->config.record_size;
    if (!context->is_server) {
        connection->session.host = tare_slice_of(
            memcpy((uint8_t *)connection + TARE_TLS_CONNECTION_SIZE, host.data, host.size),
            host.size);
    }
    tare_task_init(&connection->task, tls->task.scheduler, tare_tls_service);
    tare_timer_init(&connection->timer, &connection->task);
    tare_timer_set(&connection->timer, tare_task_now(&tls->task) +
                                           TARE_MILLISECONDS(context->config.handshake_timeout_ms));
    tare_lease_init(&connection->workspace, &connection->task);
    tare_lease_init(&connection->large, &connection->task);
    tare_task_wake(&connection->task);
    tare_loop_hold_awake(context->loop);
    connection->holds_awake = true;
    below->owner = &connection->task;
    *above = &connection->stream;
    return TARE_OK;
}

static bool is_too_large(const tare_tls_config *config) {
    return config->message_limit > 1U << 24 || config->job_size > 1U << 24 ||
           tare_too_large(config->connections, 2 * TARE_TLS_CONNECTION_SIZE) ||
           tare_too_large(config->large_buffers, TARE_TLS_LARGE_SIZE) ||
           tare_too_large(config->handshakes,
                          2 * TARE_TLS_HANDSHAKE_SIZE(config->message_limit, config->job_size));
}

size_t tare_tls_server_size(const tare_tls_config *config) {
    return is_too_large(config) ? SIZE_MAX
           : config->lender     ? TARE_TLS_BORROWER_SIZE(config->connections, 0)
                                : TARE_TLS_SERVER_SIZE(config->connections, config->handshakes,
                                                       config->large_buffers, config->message_limit,
                                                       config->job_size);
}

size_t tare_tls_client_size(const tare_tls_config *config) {
    return is_too_large(config) ? SIZE_MAX
           : config->lender     ? TARE_TLS_BORROWER_SIZE(config->connections, 1)
                                : TARE_TLS_CLIENT_SIZE(config->connections, config->handshakes,
                                                       config->large_buffers, config->message_limit,
                                                       config->job_size);
}

tare_status tare_tls_check_algorithms(const tare_tls_config *config) {
    const tare_tls_algorithms *algorithms = config->algorithms;
    if (!algorithms || !algorithms->suites[0] || !algorithms->groups[0] || !algorithms->sha256) {
        return TARE_ERROR_ARGUMENT;
    }
    for (const tare_key_exchange *const *each = algorithms->groups; *each; each++) {
        if ((*each)->workspace_size > config->job_size) {
            return TARE_ERROR_SPACE;
        }
        /* A second share's secret must fit after any first one. */
        bool is_hybrid = (*each)->group == TARE_GROUP_X25519_MLKEM768;
        if ((*each)->shared_size > 64 ||
            (*each)->secret_size > (is_hybrid ? TARE_TLS_SHARE_SECRETS_SIZE - 64 : 64) ||
            (is_hybrid && each[1] && each[1]->group == TARE_GROUP_X25519_MLKEM768)) {
            return TARE_ERROR_UNSUPPORTED;
        }
    }
    return tare_tls_check_identity(config, config->identity);
}

static uint8_t *make_pool(tare_pool *pool, tare_quota *quota, uint8_t *blocks, size_t size,
                          uint32_t count) {
    tare_pool_init(pool, blocks, size, count);
    return tare_quota_init(quota, pool, 0, 0) == TARE_OK ? blocks + size * count : NULL;
}

static tare_status start(tare_loop *loop, const tare_tls_config *given, tare_memory *memory,
                         tare_tls_stage *first, bool is_server, tare_tls **started) {
    tare_tls_config config = *given;
    config.connections = (uint32_t)TARE_DEFAULT(config.connections, 8);
    config.handshakes = (uint32_t)TARE_DEFAULT(config.handshakes, 1);
    config.large_buffers = (uint32_t)TARE_DEFAULT(config.large_buffers, 1);
    config.message_limit = (uint32_t)TARE_ALIGN(TARE_DEFAULT(config.message_limit, 8192));
    config.job_size = (uint32_t)TARE_ALIGN(TARE_DEFAULT(config.job_size, 5632));
    config.record_size = (uint16_t)TARE_DEFAULT(config.record_size, 1400);
    config.handshake_timeout_ms = (uint32_t)TARE_DEFAULT(config.handshake_timeout_ms, 10000);
    config.stall_timeout_ms = (uint32_t)TARE_DEFAULT(config.stall_timeout_ms, 1500);
    if (config.record_size < 256 || config.record_size > TARE_TLS_PLAINTEXT_LIMIT ||
        (config.record_limit && config.record_limit < 64) ||
        config.record_limit > TARE_TLS_PLAINTEXT_LIMIT) {
        return TARE_ERROR_ARGUMENT;
    }
    TARE_TLS_TRY(tare_tls_check_algorithms(&config));
    size_t extra = is_server ? 0 : 1;
    size_t workspace_size = TARE_TLS_HANDSHAKE_SIZE(config.message_limit, config.job_size) +
                            extra * TARE_TLS_CLIENT_EXTRA;
    tare_tls *lender = config.lender;
    if (lender && lender->workspaces->pool->block_size < workspace_size) {
        return TARE_ERROR_SPACE;
    }
    tare_tls *tls = tare_memory_take(memory, is_server ? tare_tls_server_size(given)
                                                       : tare_tls_client_size(given));
    if (!tls) {
        return TARE_ERROR_MEMORY;
    }
    memset(tls, 0, sizeof *tls);
    tls->layer = (tare_layer){wrap, tare_tls_probe};
    tls->context.config = config;
    tls->context.loop = loop;
    tls->context.is_server = is_server;
    tls->context.first = first;
    tls->slots = (uint8_t *)tls + ENDPOINT_SIZE;
    uint8_t *next =
        make_pool(&tls->pools[0], &tls->connections, tls->slots,
                  TARE_TLS_CONNECTION_SIZE + extra * TARE_TLS_HOST_SIZE, config.connections);
    tls->workspaces = lender ? lender->workspaces : &tls->own_workspaces;
    tls->large_buffers = lender ? lender->large_buffers : &tls->own_large_buffers;
    if (!lender) {
        next = make_pool(&tls->pools[1], tls->workspaces, next, workspace_size, config.handshakes);
        make_pool(&tls->pools[2], tls->large_buffers, next, TARE_TLS_LARGE_SIZE,
                  config.large_buffers);
    }
    tare_task_init(&tls->task, tare_loop_scheduler(loop), keep_house);
    tare_timer_init(&tls->timer, &tls->task);
    *started = tls;
    return TARE_OK;
}

tare_status tare_tls_server_start(tare_loop *loop, const tare_tls_config *config,
                                  tare_memory *memory, tare_tls **tls) {
    return start(loop, config, memory, tare_tls_server_first, true, tls);
}

tare_status tare_tls_client_start(tare_loop *loop, const tare_tls_config *config,
                                  tare_memory *memory, tare_tls **tls) {
    return start(loop, config, memory, tare_tls_client_first, false, tls);
}

tare_layer *tare_tls_layer(tare_tls *tls) {
    return &tls->layer;
}

tare_quota *tare_tls_large_buffers(tare_tls *tls) {
    return tls->large_buffers;
}

void tare_tls_stop(tare_tls *tls) {
    for (size_t i = 0; i < tls->pools[0].usage.peak; i++) {
        if (slot_at(tls, i)) {
            tare_tls_destroy(slot_at(tls, i));
        }
    }
    tare_timer_set(&tls->timer, TARE_NEVER);
    tare_task_cancel(&tls->task);
    tare_wipe(tls->context.ticket_keys, sizeof tls->context.ticket_keys);
    tare_wipe(tls->context.store, tls->context.store_count * sizeof *tls->context.store);
}

tare_status tare_tls_replace_identity(tare_tls *tls, const tare_tls_identity *identity) {
    TARE_TLS_TRY(tare_tls_check_identity(&tls->context.config, identity));
    tls->context.config.identity = identity;
    return TARE_OK;
}

bool tare_tls_holds(const tare_tls *tls, const tare_tls_identity *identity) {
    for (size_t i = 0; i < tls->pools[0].usage.peak; i++) {
        const tare_tls_connection *connection = slot_at(tls, i);
        if (connection && connection->handshake && connection->handshake->identity == identity) {
            return true;
        }
    }
    return tls->context.config.identity == identity;
}

const tare_tls_counters *tare_tls_count(tare_tls *tls) {
    tls->counters.connections = tls->connections.usage;
    tls->counters.handshakes = tls->workspaces->usage;
    tls->counters.large_buffers = tls->large_buffers->usage;
    return &tls->counters;
}
