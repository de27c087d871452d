/* RFC 8446 section 4.2. */
#include "tls_handshake.h"

#include "../../core/endian.h"

static const uint16_t numbers_of[TLS_UNKNOWN] = {0,  10, 11, 13, 16, 23, 28,    35,
                                                 41, 42, 43, 44, 45, 51, 0xff01};

static unsigned read_type(tare_reader *reader) {
    uint32_t number = tare_read_be(reader, 2);
    unsigned extension = 0;
    while (extension < TLS_UNKNOWN && numbers_of[extension] != number) {
        extension++;
    }
    return extension;
}

tare_tls_extensions tare_tls_read_extensions(tare_reader *reader, bool in_client_hello) {
    tare_tls_extensions extensions = {tare_read_prefixed(reader, 2), 0};
    tare_reader block = tare_reader_of(extensions.block);
    while (block.rest.size) {
        unsigned extension = read_type(&block);
        tare_read_prefixed(&block, 2);
        if ((extension != TLS_UNKNOWN && tare_tls_has(&extensions, extension)) ||
            (in_client_hello && tare_tls_has(&extensions, TLS_PRE_SHARED_KEY))) {
            tare_reader_fail(&block, TARE_ERROR_TLS_PARAMETER);
        }
        extensions.present |= TLS_BIT(extension);
    }
    tare_reader_fail(reader, block.status);
    return extensions;
}

tare_reader tare_tls_extension(const tare_tls_extensions *extensions, unsigned extension) {
    tare_reader block = tare_reader_of(extensions->block);
    while (block.rest.size && tare_tls_has(extensions, extension)) {
        bool found = read_type(&block) == extension;
        tare_slice data = tare_read_prefixed(&block, 2);
        if (found) {
            return tare_reader_of(data);
        }
    }
    tare_reader_fail(&block, TARE_ERROR_TLS_MISSING_EXTENSION);
    return block;
}

tare_status tare_tls_numbers(const tare_tls_extensions *extensions, unsigned extension,
                             size_t width, tare_slice *numbers) {
    tare_reader data = tare_tls_extension(extensions, extension);
    *numbers = tare_read_prefixed(&data, width);
    tare_reader_fail(&data, numbers->size && numbers->size % 2 == 0 ? TARE_OK : TARE_ERROR_SYNTAX);
    return tare_reader_finish(&data);
}

bool tare_tls_lists(tare_slice numbers, unsigned number) {
    for (size_t at = 0; at + 2 <= numbers.size; at += 2) {
        if (tare_load_be16(numbers.data + at) == number) {
            return true;
        }
    }
    return false;
}

size_t tare_tls_open_extension(tare_writer *writer, unsigned extension) {
    tare_write_be(writer, numbers_of[extension], 2);
    return tare_write_open(writer, 2);
}

void tare_tls_write_extension(tare_writer *writer, unsigned extension, uint32_t value,
                              size_t width) {
    size_t mark = tare_tls_open_extension(writer, extension);
    tare_write_be(writer, value, width);
    tare_write_close(writer, mark, 2);
}

/* RFC 7301 section 3.2: the first of ours that the peer lists. A server lists exactly one. */
static tare_status read_protocols(tare_tls_handshake *handshake) {
    tare_tls_session *session = handshake->session;
    tare_reader data = tare_tls_extension(&handshake->extensions, TLS_PROTOCOLS);
    tare_slice names = tare_read_prefixed(&data, 2);
    for (tare_slice ours = tare_text(handshake->context->config.protocols); ours.size;) {
        tare_slice protocol = tare_slice_trim(tare_slice_split(&ours, ','));
        tare_reader theirs = tare_reader_of(names);
        do {
            tare_slice name = tare_read_prefixed(&theirs, 1);
            tare_reader_fail(&theirs, name.size ? TARE_OK : TARE_ERROR_SYNTAX);
            if (session->protocol.size == 0 && tare_slice_equal(name, protocol)) {
                session->protocol = protocol;
            }
        } while (theirs.rest.size && session->is_server);
        tare_reader_fail(&data, tare_reader_finish(&theirs));
    }
    TARE_TLS_TRY(tare_reader_finish(&data));
    return session->protocol.size ? TARE_OK : TARE_ERROR_TLS_APPLICATION;
}

/* RFC 8449 section 4: in TLS 1.3 the limit counts the byte of the content type. */
tare_status tare_tls_read_options(tare_tls_handshake *handshake) {
    tare_tls_session *session = handshake->session;
    if (tare_tls_has(&handshake->extensions, TLS_RECORD_LIMIT)) {
        tare_reader data = tare_tls_extension(&handshake->extensions, TLS_RECORD_LIMIT);
        size_t limit = tare_read_be(&data, 2);
        tare_reader_fail(&data, limit >= 64 ? TARE_OK : TARE_ERROR_TLS_PARAMETER);
        TARE_TLS_TRY(tare_reader_finish(&data));
        session->send_limit =
            (uint16_t)tare_min(session->send_limit, limit - (session->version == 13));
    }
    session->protocol.size = 0;
    bool negotiates =
        tare_tls_has(&handshake->extensions, TLS_PROTOCOLS) && handshake->context->config.protocols;
    return negotiates ? read_protocols(handshake) : TARE_OK;
}

void tare_tls_write_options(tare_tls_handshake *handshake, tare_slice protocols) {
    tare_writer *out = &handshake->out;
    if (protocols.size) {
        size_t extension = tare_tls_open_extension(out, TLS_PROTOCOLS);
        size_t list = tare_write_open(out, 2);
        while (protocols.size) {
            tare_write_prefixed(out, tare_slice_trim(tare_slice_split(&protocols, ',')), 1);
        }
        tare_write_close(out, list, 2);
        tare_write_close(out, extension, 2);
    }
    if (handshake->offered & TLS_BIT(TLS_RECORD_LIMIT)) {
        size_t limit =
            TARE_DEFAULT(handshake->context->config.record_limit, TARE_TLS_PLAINTEXT_LIMIT);
        tare_tls_write_extension(out, TLS_RECORD_LIMIT,
                                 (uint32_t)limit + (handshake->session->version != 12), 2);
    }
}
