/* A connection's life: the greeting, which message is allowed when, its clocks and its end. */
#include "ssh_connection.h"

#define GOODBYE_PATIENCE TARE_SECONDS(2)
#define STALL_CHECK TARE_MILLISECONDS(250)
/* How long the first KEXINIT waits for the client's. Sent after it, ours carries the
 * acknowledgement that a client with Nagle's algorithm needs before its share, which saves a
 * delayed ACK. */
#define OFFER_PATIENCE TARE_MILLISECONDS(200)

#define BETWEEN_EXCHANGES (SSH_AT_SERVICE | SSH_AT_LOGIN | SSH_AT_CHANNELS)
#define ALWAYS (SSH_AT_OFFER | SSH_AT_SHARE | SSH_AT_NEWKEYS | BETWEEN_EXCHANGES)

tare_status tare_ssh_fail(ssh_connection *connection, tare_status status, const char *why) {
    if (connection->failure == TARE_OK) {
        connection->failure = status;
        connection->why = why;
        tare_task_wake(&connection->task);
    }
    return status;
}

tare_status tare_ssh_take_turn(ssh_connection *connection) {
    if (tare_task_yields(&connection->task)) {
        return TARE_AGAIN;
    }
    tare_task_spend(&connection->task, TARE_JOB_SLICE_COST);
    return TARE_OK;
}

void tare_ssh_release_workspace(ssh_connection *connection) {
    tare_ssh *server = connection->server;
    if (connection->workspace.block) {
        tare_wipe(connection->workspace.block, server->workspace_pool.block_size);
    }
    tare_lease_end(&connection->workspace, &server->workspaces);
}

static tare_status on_disconnect(ssh_connection *connection, tare_reader *message,
                                 tare_slice payload) {
    (void)connection, (void)message, (void)payload;
    return TARE_END;
}

static tare_status on_unknown(ssh_connection *connection, tare_reader *message,
                              tare_slice payload) {
    (void)message, (void)payload;
    size_t mark = tare_ssh_open_reply(connection, SSH_UNIMPLEMENTED);
    tare_ssh_write_number(&connection->replies, connection->in.sequence - 1);
    tare_ssh_close_reply(connection, mark);
    return TARE_OK;
}

static tare_status on_global_request(ssh_connection *connection, tare_reader *message,
                                     tare_slice payload) {
    (void)payload;
    tare_ssh_read_string(message);
    if (tare_read_u8(message)) {
        tare_ssh_reply(connection, SSH_REQUEST_FAILURE);
    }
    return message->status;
}

/* The first row that has the type and the state says what is done; with no handler, nothing is.
 * Whatever has no row ends the connection. */
static const struct message_rule {
    uint8_t first, last, states;
    ssh_message_handler *handle;
} rules[] = {
    {SSH_CHANNEL_WINDOW_ADJUST, SSH_CHANNEL_REQUEST, SSH_AT_CHANNELS, tare_ssh_on_channel},
    {SSH_CHANNEL_OPEN, SSH_CHANNEL_OPEN, SSH_AT_CHANNELS, tare_ssh_on_open},
    {SSH_GLOBAL_REQUEST, SSH_GLOBAL_REQUEST, SSH_AT_CHANNELS, on_global_request},
    {SSH_REQUEST_SUCCESS, SSH_REQUEST_FAILURE, SSH_AT_CHANNELS, NULL},
    {SSH_DISCONNECT, SSH_DISCONNECT, ALWAYS, on_disconnect},
    {SSH_IGNORE, SSH_DEBUG, ALWAYS, NULL},
    {SSH_KEXINIT, SSH_KEXINIT, SSH_AT_OFFER | BETWEEN_EXCHANGES, tare_ssh_on_offer},
    {SSH_KEX_SHARE, SSH_KEX_SHARE, SSH_AT_SHARE, tare_ssh_on_share},
    {SSH_NEWKEYS, SSH_NEWKEYS, SSH_AT_NEWKEYS, tare_ssh_on_new_keys},
    {SSH_SERVICE_REQUEST, SSH_SERVICE_REQUEST, SSH_AT_SERVICE | SSH_AT_LOGIN, tare_ssh_on_service},
    {SSH_USERAUTH_REQUEST, SSH_USERAUTH_REQUEST, SSH_AT_LOGIN, tare_ssh_on_login},
    /* RFC 4252 section 5.1. */
    {SSH_USERAUTH_REQUEST, SSH_USERAUTH_REQUEST, SSH_AT_CHANNELS, NULL},
    /* RFC 4253 section 11.4, for the numbers that have no meaning here. */
    {SSH_EXT_INFO, SSH_KEXINIT - 1, BETWEEN_EXCHANGES, on_unknown},
    {SSH_CHANNEL_FAILURE + 1, UINT8_MAX, SSH_AT_CHANNELS, on_unknown},
};

static tare_status dispatch(ssh_connection *connection, tare_slice payload) {
    tare_reader message = tare_reader_of(payload);
    uint8_t type = tare_read_u8(&message);
    uint8_t state = connection->exchange ? connection->exchange : connection->phase;
    if (state == SSH_AT_SHARE && connection->skips_guess && type >= SSH_KEX_SHARE &&
        type < SSH_USERAUTH_REQUEST) {
        connection->skips_guess = false;
        return TARE_OK;
    }
    for (const struct message_rule *rule = rules; rule < rules + TARE_COUNT(rules); rule++) {
        if (type >= rule->first && type <= rule->last && rule->states & state) {
            if (rule->handle) {
                return rule->handle(connection, &message, payload);
            }
            if (connection->has_session || !connection->strict) {
                return TARE_OK;
            }
        }
    }
    return tare_ssh_fail(connection, TARE_ERROR_PROTOCOL, "a message is not allowed at this point");
}

/* RFC 4253 section 4.2. */
static tare_status read_greeting(ssh_connection *connection) {
    tare_slice input, line;
    bool whole;
    do {
        SSH_TRY(tare_stream_peek(connection->below, &input));
        size_t size = tare_slice_find(input, '\n');
        whole = size < input.size;
        if (size >= sizeof connection->version - connection->version_size) {
            return tare_ssh_fail(connection, TARE_ERROR_PROTOCOL, "the peer does not speak SSH 2");
        }
        memcpy(connection->version + connection->version_size, input.data, size);
        connection->version_size = (uint8_t)(connection->version_size + size);
        tare_stream_consume(connection->below, size + whole);
    } while (!whole);
    line = tare_slice_of(connection->version, connection->version_size);
    if (!tare_slice_starts_with(line, TARE_TEXT("SSH-2.0-")) &&
        !tare_slice_starts_with(line, TARE_TEXT("SSH-1.99-"))) {
        return tare_ssh_fail(connection, TARE_ERROR_PROTOCOL, "the peer does not speak SSH 2");
    }
    connection->version_size = (uint8_t)(line.size - (line.data[line.size - 1] == '\r'));
    connection->greeted = true;
    return TARE_OK;
}

static tare_status receive(ssh_connection *connection) {
    tare_slice payload;
    if (!connection->greeted) {
        return read_greeting(connection);
    }
    SSH_TRY(tare_ssh_read_packet(connection, &payload));
    /* While our KEXINIT is out, only reading on can reach the peer's. */
    if (!ssh_has_reply_room(connection) && !connection->exchanging) {
        SSH_TRY(tare_ssh_send_owed(connection));
    }
    SSH_TRY(dispatch(connection, payload));
    tare_ssh_drop_packet(connection);
    tare_task_spend(&connection->task, 128);
    return connection->replies.status == TARE_OK
               ? TARE_OK
               : tare_ssh_fail(connection, TARE_ERROR_LIMIT, "too many requests in a key exchange");
}

tare_status tare_ssh_send_owed(ssh_connection *connection) {
    tare_writer *queue = &connection->replies;
    for (;;) {
        if (!connection->exchanging) {
            tare_ssh_settle_channels(connection);
        }
        SSH_TRY(tare_ssh_flush(connection));
        if (connection->exchanging || queue->size == 0) {
            return connection->exchanging ? TARE_AGAIN : TARE_OK;
        }
        size_t size = queue->data[0];
        tare_write_bytes(tare_ssh_draft(connection, queue->data[1]),
                         tare_slice_of(queue->data + 2, size - 1));
        queue->size -= 1 + size;
        memmove(queue->data, queue->data + 1 + size, queue->size);
        SSH_TRY(tare_ssh_send_draft(connection));
    }
}

/* Whether `time` has come. If not, the task is woken by then. */
static bool is_due(ssh_connection *connection, tare_time time) {
    if (time <= tare_task_now(&connection->task)) {
        return true;
    }
    if (time < connection->timer.deadline) {
        tare_timer_set(&connection->timer, time);
    }
    return false;
}

static bool wants_keys(ssh_connection *connection) {
    const tare_ssh_config *config = &connection->server->config;
    if (connection->exchange == SSH_AT_OFFER) {
        return is_due(connection, connection->keyed + OFFER_PATIENCE);
    }
    return connection->phase == SSH_AT_CHANNELS && !connection->exchange &&
           (connection->in.bytes >= config->rekey_bytes ||
            connection->out.bytes >= config->rekey_bytes ||
            is_due(connection, connection->keyed + TARE_SECONDS(config->rekey_s)));
}

static tare_status transmit(ssh_connection *connection) {
    if (!connection->offered && (connection->exchanging || wants_keys(connection))) {
        SSH_TRY(tare_ssh_send_offer(connection));
    }
    SSH_TRY(tare_ssh_send_owed(connection));
    tare_ssh_wake_channels(connection);
    return TARE_OK;
}

static tare_status watch_clocks(ssh_connection *connection) {
    const tare_ssh_config *config = &connection->server->config;
    tare_time keepalive = TARE_MILLISECONDS(config->keep_alive_ms);
    if (is_due(connection, connection->deadline)) {
        return tare_ssh_fail(connection, TARE_ERROR_TIMEOUT,
                             connection->phase == SSH_AT_CHANNELS ? "the key exchange took too long"
                                                                  : "the login took too long");
    }
    if (connection->input == connection->large.block &&
        is_due(connection, connection->large_since + TARE_MILLISECONDS(config->stall_timeout_ms))) {
        if (tare_quota_wanted(config->large_quota)) {
            return tare_ssh_fail(connection, TARE_ERROR_TIMEOUT, "a large packet took too long");
        }
        is_due(connection, tare_task_now(&connection->task) + STALL_CHECK);
    }
    if (connection->phase != SSH_AT_CHANNELS ||
        !is_due(connection, connection->heard + keepalive)) {
        return TARE_OK;
    }
    if (!connection->probed && ssh_has_reply_room(connection)) {
        size_t mark = tare_ssh_open_reply(connection, SSH_GLOBAL_REQUEST);
        tare_ssh_write_text(&connection->replies, "keepalive@openssh.com");
        tare_write_u8(&connection->replies, true);
        tare_ssh_close_reply(connection, mark);
        connection->probed = true;
        tare_task_wake(&connection->task);
    }
    return is_due(connection, connection->heard + 2 * keepalive)
               ? tare_ssh_fail(connection, TARE_ERROR_TIMEOUT, "the peer is silent")
               : TARE_OK;
}

/* Input goes first: it is bounded by the windows, while output could use up every turn. */
static tare_status serve(ssh_connection *connection) {
    tare_status received;
    do {
        received = receive(connection);
        SSH_TRY(received == TARE_AGAIN ? TARE_OK : received);
        tare_status sent = transmit(connection);
        SSH_TRY(sent == TARE_AGAIN ? TARE_OK : sent);
    } while (received == TARE_OK && !tare_task_yields(&connection->task));
    return watch_clocks(connection);
}

static void let_go(ssh_connection *connection) {
    tare_ssh_end_channels(connection);
    tare_login_cancel(connection->server->config.login, &connection->attempt);
    tare_ssh_release_workspace(connection);
    tare_ssh_drop_packet(connection);
}

void tare_ssh_destroy(ssh_connection *connection, bool abort) {
    tare_ssh *server = connection->server;
    let_go(connection);
    (connection->below->operations->close)(connection->below, abort);
    tare_timer_set(&connection->timer, TARE_NEVER);
    tare_task_cancel(&connection->task);
    tare_ssh_discard_keys(&connection->in);
    tare_ssh_discard_keys(&connection->out);
    tare_wipe(connection, sizeof *connection);
    server->counters.connections.used--;
    tare_task_wake(&server->task);
}

/* Counts the failure, and gives its reason code (RFC 4253 section 11.1), or zero to send none. */
static uint8_t account(ssh_connection *connection) {
    tare_ssh_counters *counters = &connection->server->counters;
    tare_status cause = connection->failure;
    if (cause == TARE_END || (cause >= TARE_ERROR_ADDRESS && cause <= TARE_ERROR_RESET)) {
        return 0;
    }
    if (!connection->why) {
        connection->why = cause == TARE_ERROR_AUTHENTICATION ? "a packet has a wrong MAC"
                                                             : tare_status_text(cause);
    }
    tare_log(connection->server->loop, TARE_LOG_INFO, "ssh", connection->why, cause);
    switch (cause) {
    case TARE_ERROR_AUTHENTICATION:
        counters->bad_macs++;
        return 5;
    case TARE_ERROR_LOGIN:
        return 14;
    case TARE_ERROR_TIMEOUT:
        counters->timeouts++;
        return 11;
    case TARE_ERROR_LIMIT:
        counters->too_large++;
        return 2;
    default:
        counters->malformed++;
        return cause == TARE_ERROR_UNSUPPORTED ? 7 : connection->exchange ? 3 : 2;
    }
}

static tare_status say_goodbye(ssh_connection *connection) {
    if (!connection->reason) {
        let_go(connection);
        connection->reason = account(connection);
        connection->deadline = tare_task_now(&connection->task) + GOODBYE_PATIENCE;
    }
    if (!connection->reason || is_due(connection, connection->deadline)) {
        return connection->failure == TARE_END ? TARE_OK : connection->failure;
    }
    SSH_TRY(tare_ssh_flush(connection));
    if (!connection->said_goodbye) {
        tare_writer *out = tare_ssh_draft(connection, SSH_DISCONNECT);
        tare_ssh_write_number(out, connection->reason);
        tare_ssh_write_text(out, connection->why);
        tare_ssh_write_text(out, "");
        connection->said_goodbye = true;
        SSH_TRY(tare_ssh_send_draft(connection));
    }
    return tare_ssh_flush(connection);
}

static void run(tare_task *task) {
    ssh_connection *connection = TARE_CONTAINER(task, ssh_connection, task);
    if (tare_timer_expired(&connection->timer)) {
        tare_timer_set(&connection->timer, TARE_NEVER);
    }
    if (connection->failure == TARE_OK) {
        tare_status status = serve(connection);
        if (status != TARE_OK) {
            tare_ssh_fail(connection, status, NULL);
        }
        return;
    }
    tare_status status = say_goodbye(connection);
    if (status != TARE_AGAIN) {
        tare_ssh_destroy(connection, status != TARE_OK);
    }
}

void tare_ssh_open(tare_ssh *server, ssh_connection *connection, tare_stream *below) {
    tare_stream_info info;
    memset(connection, 0, sizeof *connection);
    tare_task_init(&connection->task, server->task.scheduler, run);
    tare_timer_init(&connection->timer, &connection->task);
    tare_lease_init(&connection->workspace, &connection->task);
    tare_lease_init(&connection->large, &connection->task);
    connection->server = server;
    connection->below = below;
    connection->input = ssh_own_input(connection);
    connection->output = connection->input + server->buffer_size;
    connection->replies = tare_writer_of(connection->reply_bytes, sizeof connection->reply_bytes);
    connection->unsent = TARE_TEXT(SSH_VERSION "\r\n");
    connection->in.block_size = connection->out.block_size = 8;
    connection->exchange = SSH_AT_OFFER;
    connection->phase = SSH_AT_SERVICE;
    connection->keyed = tare_task_now(&server->task);
    connection->deadline = connection->keyed + TARE_MILLISECONDS(server->config.login_timeout_ms);
    for (uint32_t i = 0; i < server->config.channels; i++) {
        ssh_channel_at(connection, i)->connection = NULL;
    }
    below->owner = &connection->task;
    tare_stream_describe(below, &info);
    connection->attempt.task = &connection->task;
    connection->attempt.peer = info.peer;
    tare_task_wake(&connection->task);
}
