/* TLS in CRYPTO frames (RFC 9001), and the transport parameters (section 18). */
#include "quic_connection.h"

#define TRANSPORT_PARAMETERS 0x39
/* No stream exists before the handshake is over, so it uses their memory. Section 7.5 gives the
 * first size. */
#define INPUT_SIZE 4096U
#define INITIAL_SIZE 2048U
#define HANDSHAKE_SIZE 4096U
#define PARAMETERS_SIZE 128U

_Static_assert(INPUT_SIZE / 8 * 9 + INITIAL_SIZE + HANDSHAKE_SIZE + PARAMETERS_SIZE <= 10880,
               "TARE_QUIC_CONNECTION_SIZE covers the handshake");

enum {
    ORIGINAL_ID,
    IDLE_TIMEOUT,
    RESET_TOKEN,
    LARGEST_PAYLOAD,
    DATA_CREDIT,
    OPENER_CREDIT,
    ACCEPTOR_CREDIT,
    ONE_WAY_CREDIT,
    TWO_WAY_STREAMS,
    ONE_WAY_STREAMS,
    ACK_EXPONENT,
    ACK_DELAY,
    NO_MIGRATION,
    PREFERRED_ADDRESS,
    ID_LIMIT,
    FIRST_SOURCE_ID,
    RETRY_SOURCE_ID,
    PARAMETER_COUNT
};

static void write_parameter(tare_writer *writer, uint8_t name, uint64_t value) {
    tare_write_u8(writer, name);
    size_t mark = tare_write_open(writer, 1);
    tare_quic_write_number(writer, value);
    tare_write_close(writer, mark, 1);
}

static void write_id(tare_writer *writer, uint8_t name, tare_slice id) {
    tare_write_u8(writer, name);
    tare_write_prefixed(writer, id, 1);
}

tare_status tare_quic_begin_handshake(tare_quic_connection *connection, tare_slice original_id) {
    const tare_quic_config *config = &connection->quic->config;
    tare_quic_space *spaces = connection->spaces;
    tare_slice id = tare_slice_of(connection->ids[0], QUIC_ID_SIZE);
    uint8_t *output = connection->bytes + INPUT_SIZE / 8 * 9;
    tare_quic_receiver_init(&connection->crypto, connection->bytes, INPUT_SIZE);
    spaces[QUIC_INITIAL].crypto = (tare_quic_sender){.data = output, .size = INITIAL_SIZE};
    spaces[QUIC_HANDSHAKE].crypto =
        (tare_quic_sender){.data = output + INITIAL_SIZE, .size = HANDSHAKE_SIZE};
    spaces[QUIC_APPLICATION].crypto =
        (tare_quic_sender){.data = connection->ticket, .size = sizeof connection->ticket};

    tare_writer own = tare_writer_of(output + INITIAL_SIZE + HANDSHAKE_SIZE, PARAMETERS_SIZE);
    write_id(&own, ORIGINAL_ID, original_id);
    write_id(&own, FIRST_SOURCE_ID, id);
    write_id(&own, RETRY_SOURCE_ID, id);
    tare_write_be(&own, RESET_TOKEN << 8 | QUIC_TAG_SIZE, 2);
    tare_writer_fail(&own, tare_quic_reset_token(connection->quic, id.data, &own));
    write_parameter(&own, IDLE_TIMEOUT, config->idle_timeout_ms);
    write_parameter(&own, LARGEST_PAYLOAD, QUIC_INPUT_SIZE - 52);
    write_parameter(&own, DATA_CREDIT, QUIC_LARGEST_NUMBER);
    write_parameter(&own, ACCEPTOR_CREDIT, config->receive_size);
    write_parameter(&own, ONE_WAY_CREDIT, QUIC_ONE_WAY_SIZE);
    write_parameter(&own, TWO_WAY_STREAMS, connection->allowed[0]);
    write_parameter(&own, ONE_WAY_STREAMS, connection->allowed[1]);
    connection->parameters = tare_written(&own);
    tare_writer_fail(&own, tare_quic_initial_keys(&spaces[QUIC_INITIAL].read, id, "client in"));
    tare_writer_fail(&own, tare_quic_initial_keys(&spaces[QUIC_INITIAL].write, id, "server in"));
    return own.status;
}

static bool take_parameter(tare_quic_connection *connection, unsigned name, tare_slice bytes) {
    tare_reader reader = tare_reader_of(bytes);
    uint64_t value = tare_quic_read_number(&reader);
    bool is_number = tare_reader_finish(&reader) == TARE_OK;
    switch (name) {
    case IDLE_TIMEOUT:
        if (value && value < connection->quic->config.idle_timeout_ms) {
            connection->idle_timeout = TARE_MILLISECONDS(value);
        }
        return is_number;
    case LARGEST_PAYLOAD:
        if (TARE_FAST_PATHS) {
            connection->peer_size = (uint16_t)tare_quic_least(value, UINT16_MAX);
        }
        return is_number && value >= TARE_QUIC_PACKET_SIZE;
    case DATA_CREDIT:
        connection->peer_data_credit = value;
        return is_number;
    case OPENER_CREDIT:
    case ONE_WAY_CREDIT:
        connection->peer_stream_credit[name == ONE_WAY_CREDIT] = value;
        return is_number;
    case ACCEPTOR_CREDIT:
        return is_number;
    case TWO_WAY_STREAMS:
    case ONE_WAY_STREAMS:
        connection->peer_allows_stream |= name == ONE_WAY_STREAMS && value;
        return is_number && value <= (uint64_t)1 << 60;
    case ACK_EXPONENT:
        connection->peer_ack_exponent = (uint8_t)value;
        return is_number && value <= 20;
    case ACK_DELAY:
        connection->peer_ack_delay = (uint32_t)value * 1000U;
        return is_number && value < 1U << 14;
    case NO_MIGRATION:
        return bytes.size == 0;
    case ID_LIMIT:
        return is_number && value >= QUIC_IDS;
    case FIRST_SOURCE_ID:
        return tare_slice_equal(bytes, tare_quic_id_bytes(&connection->peer_ids[0]));
    default:
        return false; /* Only a server sends the others. */
    }
}

/* Sections 7.3, 7.4 and 18.2. */
static bool take_parameters(tare_quic_connection *connection, tare_slice bytes) {
    tare_reader reader = tare_reader_of(bytes);
    uint32_t seen = 0;
    while (reader.rest.size) {
        uint64_t name = tare_quic_read_number(&reader);
        tare_slice value = tare_quic_read_bytes(&reader);
        if (name < PARAMETER_COUNT) {
            if (seen >> (unsigned)name & 1 || !take_parameter(connection, (unsigned)name, value)) {
                return false;
            }
            seen |= 1U << (unsigned)name;
        }
    }
    return reader.status == TARE_OK && seen >> FIRST_SOURCE_ID & 1;
}

static tare_status next_key(const tare_tls_suite *suite, uint8_t *secret, tare_quic_key *key) {
    tare_status status = tare_tls_expand(suite->hash, secret, "quic ku", tare_text(NULL),
                                         tare_span_of(secret, suite->hash->size));
    return status ? status : tare_quic_set_key(key, suite, secret);
}

tare_status tare_quic_next_read_key(tare_quic_connection *connection) {
    return next_key(connection->suite, connection->read_secret, &connection->next_key);
}

tare_status tare_quic_next_write_key(tare_quic_connection *connection) {
    tare_quic_space *space = &connection->spaces[QUIC_APPLICATION];
    connection->write_phase = !connection->write_phase;
    connection->write_phase_start = space->next_number;
    return next_key(connection->suite, connection->write_secret, &space->write.packet);
}

static tare_status take_secret(tare_quic_connection *connection,
                               const tare_tls_transfer *transfer) {
    tare_slice secret = transfer->data;
    connection->suite = transfer->suite;
    if (transfer->event == TARE_TLS_WRITE_SECRET) {
        memcpy(connection->write_secret, secret.data, secret.size);
        return tare_quic_set_keys(&connection->spaces[++connection->write_level].write,
                                  transfer->suite, secret.data);
    }
    /* RFC 9001 section 4.1.3. */
    if (connection->crypto.highest != connection->crypto.consumed) {
        return TARE_ERROR_PROTOCOL;
    }
    tare_quic_receiver_init(&connection->crypto, connection->bytes, INPUT_SIZE);
    memcpy(connection->read_secret, secret.data, secret.size);
    return tare_quic_set_keys(&connection->spaces[++connection->read_level].read, transfer->suite,
                              secret.data);
}

/* RFC 9001 sections 4.1.2 and 4.9.2. */
static tare_status establish(tare_quic_connection *connection) {
    tare_quic *quic = connection->quic;
    tare_quic_drop_level(connection, QUIC_HANDSHAKE);
    connection->established = true;
    connection->useful_at = tare_quic_now(connection);
    connection->due |= QUIC_DUE_DONE | QUIC_DUE_IDS;
    tare_task_wake(quic->owner);
    return tare_quic_next_read_key(connection);
}

void tare_quic_shake(tare_quic_connection *connection) {
    tare_tls_transfer transfer = {.protocols = connection->quic->config.protocols,
                                  .extension = TRANSPORT_PARAMETERS,
                                  .own_extension = connection->parameters};
    tare_status status = TARE_OK;
    while (status == TARE_OK) {
        tare_quic_sender *sender = &connection->spaces[connection->write_level].crypto;
        tare_span room = tare_quic_writable(sender, 0);
        tare_slice input = tare_quic_readable(&connection->crypto);
        transfer.input = input;
        transfer.output = tare_writer_of(room.data, room.size);
        status = tare_tls_carried_step(connection->tls, &transfer);
        connection->crypto.consumed += input.size - transfer.input.size;
        tare_quic_wrote(sender, transfer.output.size);
        if (status == TARE_OK && transfer.event == TARE_TLS_PEER_EXTENSION) {
            if (!take_parameters(connection, transfer.data)) {
                tare_quic_fail(connection, TARE_ERROR_PROTOCOL, QUIC_TRANSPORT_PARAMETER_ERROR);
                return;
            }
        } else if (status == TARE_OK && transfer.event) {
            status = take_secret(connection, &transfer);
        }
    }
    status = status == TARE_END ? establish(connection) : status;
    if (status > TARE_END) {
        tare_quic_fail(connection, status,
                       status == TARE_ERROR_PROTOCOL
                           ? QUIC_PROTOCOL_VIOLATION
                           : QUIC_CRYPTO_ERROR + (unsigned)tare_tls_alert_for(status));
    }
}
