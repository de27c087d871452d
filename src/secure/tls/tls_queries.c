/* What an application can ask of an established connection. */
#include "tls_connection.h"

static tare_status find(tare_stream *stream, tare_tls_connection **connection) {
    tare_stream_info info;
    tare_stream_describe(stream, &info);
    if (!info.secure || info.secure->operations != &tare_tls_stream_operations) {
        return TARE_ERROR_ARGUMENT;
    }
    *connection = TARE_CONTAINER(info.secure, tare_tls_connection, stream);
    return (*connection)->established          ? TARE_OK
           : (*connection)->failure != TARE_OK ? (*connection)->failure
                                               : TARE_AGAIN;
}

tare_status tare_tls_describe(tare_stream *stream, tare_tls_info *info) {
    tare_tls_connection *connection;
    TARE_TLS_TRY(find(stream, &connection));
    const tare_tls_session *session = &connection->session;
    *info = (tare_tls_info){tare_slice_of(session->peer, session->peer_size),
                            session->suite->id,
                            session->group,
                            session->version,
                            session->authenticated,
                            session->resumed,
                            session->pre_shared};
    return TARE_OK;
}

tare_status tare_tls_export(tare_stream *stream, const char *label, tare_slice context,
                            tare_span output) {
    tare_tls_connection *connection;
    TARE_TLS_TRY(find(stream, &connection));
    const tare_tls_session *session = &connection->session;
    if (strlen(label) > 64) {
        return TARE_ERROR_ARGUMENT;
    }
    if (session->version == 12) {
        return connection->tls->context.legacy->export_keys(session, label, context, output);
    }
    const tare_hash_algorithm *hash = session->suite->hash;
    uint8_t digest[TARE_TLS_SECRET_SIZE];
    uint8_t secret[TARE_TLS_SECRET_SIZE];
    tare_slice hashed = tare_slice_of(digest, hash->size);
    tare_status status = tare_hash_compute(hash, tare_text(NULL), digest);
    status = status != TARE_OK ? status
                               : tare_tls_expand(hash, session->master, label, hashed,
                                                 tare_span_of(secret, hash->size));
    status = status != TARE_OK ? status : tare_hash_compute(hash, context, digest);
    status = status != TARE_OK ? status : tare_tls_expand(hash, secret, "exporter", hashed, output);
    tare_wipe(secret, sizeof secret);
    return status;
}

tare_status tare_tls_update_keys(tare_stream *stream) {
    tare_tls_connection *connection;
    TARE_TLS_TRY(find(stream, &connection));
    if (connection->session.version != 13 || !connection->below) {
        return TARE_ERROR_UNSUPPORTED;
    }
    connection->update = 2;
    tare_task_wake(&connection->task);
    return TARE_OK;
}
