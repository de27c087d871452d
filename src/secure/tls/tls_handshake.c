/* Messages in and out, the state table, and alerts. */
#include "tls_handshake.h"

#include "../../core/endian.h"

#define HEAD_SIZE 4
#define HASH_SLICE 1024

/* SHA-256 of "HelloRetryRequest": RFC 8446 section 4.1.3. */
const uint8_t tare_tls_retry_random[32] = {
    0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11, 0xbe, 0x1d, 0x8c, 0x02, 0x1e, 0x65, 0xb8, 0x91,
    0xc2, 0xa2, 0x11, 0x16, 0x7a, 0xbb, 0x8c, 0x5e, 0x07, 0x9e, 0x09, 0xe2, 0xc8, 0xa8, 0x33, 0x9c};

static tare_tls_stage *stage_for(const tare_tls_handshake *handshake, unsigned type) {
    const tare_tls_expectation *row = handshake->expects;
    while (row->stage && row->type != type) {
        row++;
    }
    return row->stage;
}

tare_status tare_tls_accept(tare_tls_handshake *handshake, unsigned type) {
    handshake->next = stage_for(handshake, type);
    handshake->expects = NULL;
    return handshake->next ? TARE_OK : TARE_ERROR_TLS_UNEXPECTED;
}

tare_status tare_tls_expect(tare_tls_handshake *handshake, const tare_tls_expectation *rows) {
    handshake->expects = rows;
    handshake->message.size = 0;
    return TARE_OK;
}

static void gather(tare_writer *message, tare_slice *input, size_t size) {
    tare_slice piece = tare_slice_first(*input, size > message->size ? size - message->size : 0);
    tare_write_bytes(message, piece);
    *input = tare_slice_after(*input, piece.size);
}

tare_status tare_tls_feed(tare_tls_handshake *handshake, tare_slice *input) {
    tare_writer *message = &handshake->message;
    gather(message, input, HEAD_SIZE);
    if (message->size < HEAD_SIZE) {
        return TARE_OK;
    }
    size_t size = HEAD_SIZE + (tare_load_be32(message->data) & 0xffffff);
    if (!stage_for(handshake, message->data[0])) {
        return TARE_ERROR_TLS_UNEXPECTED;
    }
    if (size > message->capacity) {
        return TARE_ERROR_TLS_MESSAGE_LIMIT;
    }
    gather(message, input, size);
    return message->size == size ? tare_tls_accept(handshake, message->data[0]) : TARE_OK;
}

void tare_tls_hash_some(tare_tls_handshake *handshake) {
    tare_hash_add(&handshake->transcript, tare_slice_first(handshake->unhashed, HASH_SLICE));
    handshake->unhashed = tare_slice_after(handshake->unhashed, HASH_SLICE);
}

void tare_tls_drop_shares(tare_tls_handshake *handshake) {
    for (size_t i = 0; i < 2; i++) {
        if (handshake->live[i]) {
            tare_key_exchange_discard(handshake->live[i], handshake->live_secrets[i]);
            handshake->live[i] = NULL;
        }
    }
}

tare_reader tare_tls_body(const tare_tls_handshake *handshake) {
    return tare_reader_of(tare_slice_after(tare_written(&handshake->message), HEAD_SIZE));
}

tare_writer *tare_tls_begin(tare_tls_handshake *handshake, unsigned type) {
    handshake->out.size = 0;
    tare_write_be(&handshake->out, (uint32_t)type << 24, HEAD_SIZE);
    return &handshake->out;
}

void tare_tls_end(tare_tls_handshake *handshake) {
    tare_write_close(&handshake->out, HEAD_SIZE, 3);
}

tare_status tare_tls_absorb(tare_tls_handshake *handshake, tare_tls_stage *next) {
    handshake->unhashed = tare_written(&handshake->message);
    handshake->next = next;
    return TARE_OK;
}

tare_status tare_tls_send(tare_tls_handshake *handshake, tare_tls_stage *next) {
    tare_tls_end(handshake);
    handshake->output = tare_written(&handshake->out);
    handshake->unhashed = handshake->output;
    handshake->next = next;
    return handshake->out.status;
}

tare_status tare_tls_run(tare_tls_handshake *handshake, tare_status started, tare_tls_stage *next) {
    handshake->job = handshake->work;
    handshake->next = next;
    return started;
}

/* RFC 8446 section 6. Causes are all below 256. */
static const uint8_t alerts[][2] = {
    {TARE_ERROR_TLS_UNEXPECTED, 10},
    {TARE_ERROR_NOT_TLS, 10},
    {TARE_ERROR_AUTHENTICATION, 20},
    {TARE_ERROR_TLS_RECORD_SIZE, 22},
    {TARE_ERROR_TLS_ALGORITHM, 40},
    {TARE_ERROR_TLS_LEGACY, 40},
    {TARE_ERROR_CERTIFICATE, 42},
    {TARE_ERROR_CERTIFICATE_NAME, 42},
    {TARE_ERROR_CERTIFICATE_SIGNATURE, 42},
    {TARE_ERROR_CERTIFICATE_CONSTRAINT, 42},
    {TARE_ERROR_CERTIFICATE_PIN, 42},
    {TARE_ERROR_CERTIFICATE_USAGE, 43},
    {TARE_ERROR_CERTIFICATE_EXTENSION, 43},
    {TARE_ERROR_CERTIFICATE_ALGORITHM, 43},
    {TARE_ERROR_KEY_SIZE, 43},
    {TARE_ERROR_CERTIFICATE_EXPIRED, 45},
    {TARE_ERROR_CERTIFICATE_NOT_YET_VALID, 45},
    {TARE_ERROR_CLOCK, 46},
    {TARE_ERROR_TLS_PARAMETER, 47},
    {TARE_ERROR_PUBLIC_KEY, 47},
    {TARE_ERROR_TLS_MESSAGE_LIMIT, 47},
    {TARE_ERROR_UNKNOWN_ISSUER, 48},
    {TARE_ERROR_DENIED, 49},
    {TARE_ERROR_SYNTAX, 50},
    {TARE_ERROR_TRUNCATED, 50},
    {TARE_ERROR_SIGNATURE, 51},
    {TARE_ERROR_TLS_FINISHED, 51},
    {TARE_ERROR_TLS_VERSION, 70},
    {TARE_ERROR_TLS_DOWNGRADE, 86},
    {TARE_ERROR_TLS_MISSING_EXTENSION, 109},
    {TARE_ERROR_TLS_EXTRA_EXTENSION, 110},
    {TARE_ERROR_TLS_NO_CERTIFICATE, 116},
    {TARE_ERROR_TLS_APPLICATION, 120},
};

uint8_t tare_tls_alert_for(tare_status cause) {
    for (size_t i = 0; i < TARE_COUNT(alerts); i++) {
        if (alerts[i][0] == cause) {
            return alerts[i][1];
        }
    }
    return 80;
}

tare_status tare_tls_cause_of(uint8_t alert) {
    if ((alert >= 42 && alert <= 49 && alert != 47) || alert == 116) {
        return TARE_ERROR_TLS_REJECTED;
    }
    return alert == 40 || alert == 71 ? TARE_ERROR_HANDSHAKE
           : alert == 51              ? TARE_ERROR_TLS_FINISHED
           : alert == 70              ? TARE_ERROR_TLS_VERSION
           : alert == 120             ? TARE_ERROR_TLS_APPLICATION
                                      : TARE_ERROR_TLS_ALERT;
}
