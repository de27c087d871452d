#include "../core/usage.h"
#include <tare/allow_list.h>
#include <tare/relay.h>

typedef struct connection {
    tare_task task;
    tare_timer idle;
    tare_relay *relay;
    struct connection *next_free;
    tare_stream *client, *target;
    bool sent_all, received_all, down_first;
    tare_dialer dialer;
} connection;

struct tare_relay {
    tare_task task;
    tare_relay_config config;
    tare_relay_counters counters;
    tare_loop *loop;
    tare_listener *listener;
    connection *free;
    connection connections[];
};

_Static_assert(sizeof(tare_relay) + sizeof(connection) + TARE_ALIGNMENT <= TARE_RELAY_SIZE(1) &&
                   sizeof(connection) <= TARE_RELAY_SIZE(2) - TARE_RELAY_SIZE(1),
               "TARE_RELAY_SIZE");

static void release(connection *self, bool abort) {
    tare_relay *relay = self->relay;
    (self->client->operations->close)(self->client, abort);
    if (self->target) {
        (self->target->operations->close)(self->target, abort);
    }
    self->client = self->target = NULL;
    tare_dialer_cancel(&self->dialer);
    tare_timer_set(&self->idle, TARE_NEVER);
    tare_task_cancel(&self->task);
    tare_loop_release_awake(relay->loop);
    relay->counters.connections.used--;
    self->next_free = relay->free;
    relay->free = self;
    tare_task_wake(&relay->task);
}

/* The directions go first by turns, or one could spend every turn's budget. */
static tare_status pump_both(connection *self) {
    tare_status status = TARE_OK;
    self->down_first = !self->down_first;
    for (int i = 0; i < 2 && status == TARE_OK; i++) {
        status = i != self->down_first
                     ? tare_stream_pump(self->target, self->client, &self->received_all)
                     : tare_stream_pump(self->client, self->target, &self->sent_all);
    }
    return status != TARE_OK                      ? status
           : self->sent_all && self->received_all ? TARE_END
                                                  : TARE_AGAIN;
}

static void forward(tare_task *task) {
    connection *self = TARE_CONTAINER(task, connection, task);
    tare_relay *relay = self->relay;
    tare_status status = TARE_OK;
    if (!self->target && (status = tare_dialer_poll(&self->dialer, &self->target)) > TARE_END) {
        tare_log(relay->loop, TARE_LOG_WARNING, "relay", "cannot reach the target", status);
    }
    status = status == TARE_OK ? pump_both(self) : status;
    /* Only the timer wakes a connection on which nothing happens. */
    if (status == TARE_AGAIN && !tare_timer_expired(&self->idle)) {
        tare_timer_set(&self->idle,
                       tare_task_now(task) + TARE_MILLISECONDS(relay->config.idle_timeout_ms));
        return;
    }
    relay->counters.failed += status != TARE_END;
    release(self, status != TARE_END);
}

static bool admit(tare_relay *relay, tare_stream **client) {
    tare_layer *layer = relay->config.client_layer;
    tare_stream_info info;
    tare_stream_describe(*client, &info);
    if (!tare_allow_list_has(relay->config.allowed, &info.peer)) {
        relay->counters.denied++;
        return false;
    }
    bool wrapped = !layer || layer->wrap(layer, *client, TARE_TEXT(""), client) == TARE_OK;
    relay->counters.connections.refusals += !wrapped;
    return wrapped;
}

static void accept_clients(tare_task *task) {
    tare_relay *relay = TARE_CONTAINER(task, tare_relay, task);
    tare_stream *client;
    for (connection *self; (self = relay->free) && !tare_task_yields(task);) {
        if (tare_listener_accept(relay->listener, &self->task, &client) != TARE_OK) {
            return;
        }
        tare_task_spend(task, TARE_STREAM_PIECE);
        if (!admit(relay, &client)) {
            tare_stream_abort(client);
            tare_task_cancel(&self->task);
            continue;
        }
        relay->free = self->next_free;
        tare_usage_add(&relay->counters.connections);
        tare_loop_hold_awake(relay->loop);
        self->client = client;
        self->sent_all = self->received_all = false;
        tare_dial(&self->dialer, relay->config.host, relay->config.port,
                  relay->config.target_layer);
    }
    relay->counters.connections.refusals += !relay->free && tare_listener_pending(relay->listener);
}

tare_status tare_relay_start(tare_loop *loop, const tare_relay_config *config,
                             tare_address *address, tare_memory *memory, tare_relay **relay) {
    uint32_t count = (uint32_t)TARE_DEFAULT(config->connections, 4);
    if (!config->host.size || !config->port || count > UINT16_MAX) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_status status = tare_allow_list_check(config->allowed, NULL);
    tare_relay *self = status == TARE_OK ? tare_memory_take(memory, TARE_RELAY_SIZE(count)) : NULL;
    if (!self) {
        return status == TARE_OK ? TARE_ERROR_MEMORY : status;
    }
    *self = (tare_relay){.config = *config, .counters.connections.limit = count, .loop = loop};
    self->config.idle_timeout_ms = (uint32_t)TARE_DEFAULT(config->idle_timeout_ms, 600000);
    tare_task_init(&self->task, tare_loop_scheduler(loop), accept_clients);
    for (connection *each = self->connections; each < self->connections + count; each++) {
        *each = (connection){.relay = self, .next_free = self->free};
        self->free = each;
        tare_task_init(&each->task, tare_loop_scheduler(loop), forward);
        tare_timer_init(&each->idle, &each->task);
        tare_dialer_init(&each->dialer, loop, &config->dialer, &each->task);
    }
    if ((status = tare_listen(loop, address, &self->task, &self->listener)) == TARE_OK) {
        *address = self->listener->address;
        *relay = self;
    }
    return status;
}

void tare_relay_stop(tare_relay *relay) {
    for (uint32_t i = 0; i < relay->counters.connections.limit; i++) {
        if (relay->connections[i].client) {
            release(&relay->connections[i], true);
        }
    }
    tare_listener_close(relay->listener);
    tare_task_cancel(&relay->task);
}

const tare_relay_counters *tare_relay_count(const tare_relay *relay) {
    return &relay->counters;
}
