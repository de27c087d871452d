/* Status lines and field lines. */
#include "http1_codec.h"
#include "http_scan.h"
#include <tare/number.h>

/* With a constant size, the copy is a few stores. */
#define PUT(at, literal) memcpy(at, literal, sizeof(literal) - 1)

/* Each is its code modulo 100, its class, and its phrase. */
static const char reasons[] =
    "\0\1Continue\0\1\1Switching Protocols\0"
    "\1\2Created\0\2\2Accepted\0\4\2No Content\0\6\2Partial Content\0\7\2Multi-Status\0"
    "\1\3Moved Permanently\0\2\3Found\0\3\3See Other\0\4\3Not Modified\0\7\3Temporary Redirect\0"
    "\10\3Permanent Redirect\0"
    "\0\4Bad Request\0\1\4Unauthorized\0\3\4Forbidden\0\4\4Not Found\0\5\4Method Not Allowed\0"
    "\6\4Not Acceptable\0\10\4Request Timeout\0\11\4Conflict\0\14\4Precondition Failed\0"
    "\15\4Content Too Large\0\16\4URI Too Long\0\17\4Unsupported Media Type\0"
    "\20\4Range Not Satisfiable\0\21\4Expectation Failed\0\35\4Too Many Requests\0"
    "\37\4Request Header Fields Too Large\0"
    "\0\5Internal Server Error\0\1\5Not Implemented\0\3\5Service Unavailable\0"
    "\5\5HTTP Version Not Supported";

tare_slice tare_http_reason(unsigned code) {
    for (size_t at = 0; code != 200 && at < sizeof reasons;) {
        tare_slice phrase = tare_text(reasons + at + 2);
        if ((unsigned)(reasons[at + 1] * 100 + reasons[at]) == code) {
            return phrase;
        }
        at += phrase.size + 3;
    }
    return tare_slice_of("OK", code == 200 ? 2 : 0);
}

TARE_INLINE_FOR_SPEED void write_status(tare_writer *writer, unsigned code) {
    if (TARE_FAST_PATHS && code == 200) {
        uint8_t *line = tare_write_space(writer, 17);
        if (line) {
            PUT(line, "HTTP/1.1 200 OK\r\n");
        }
        return;
    }
    tare_writer_fail(writer, code >= 100 && code <= 599 ? TARE_OK : TARE_ERROR_ARGUMENT);
    tare_write_text(writer, "HTTP/1.1 ");
    tare_write_decimal(writer, code);
    tare_write_u8(writer, ' ');
    tare_write_bytes(writer, tare_http_reason(code));
    tare_write_text(writer, "\r\n");
}

/* Writes all of a line but its name, and returns where that goes. */
TARE_INLINE_FOR_SPEED uint8_t *write_line(tare_writer *writer, size_t name_size, tare_slice value) {
    if (tare_http_scan_value(value) != value.size) {
        tare_writer_fail(writer, TARE_ERROR_ARGUMENT);
    }
    uint8_t *line = tare_write_space(writer, name_size + value.size + 4);
    if (line) {
        PUT(line + name_size, ": ");
        PUT(line + name_size + 2 + value.size, "\r\n");
        if (value.size) {
            memcpy(line + name_size + 2, value.data, value.size);
        }
    }
    return line;
}

void tare_http_write_field(tare_writer *writer, tare_slice name, tare_slice value) {
    if (name.size == 0 || tare_http_scan(name, TARE_HTTP_TOKEN) != name.size) {
        tare_writer_fail(writer, TARE_ERROR_ARGUMENT);
        return;
    }
    uint8_t *line = write_line(writer, name.size, value);
    if (line) {
        memcpy(line, name.data, name.size);
    }
}

void tare_http_write_type(tare_writer *writer, tare_slice type) {
    uint8_t *line = type.size ? write_line(writer, 12, type) : NULL;
    if (line) {
        PUT(line, "Content-Type");
    }
}

void tare_http_write_head(tare_writer *writer, unsigned code, tare_slice type, uint64_t length) {
    write_status(writer, code);
    tare_http_write_type(writer, type);
    uint8_t *text = length != TARE_HTTP_UNKNOWN_LENGTH ? tare_write_space(writer, 16) : NULL;
    if (text) {
        PUT(text, "Content-Length: ");
        tare_write_decimal(writer, length);
        text = tare_write_space(writer, 2);
    }
    if (text) {
        PUT(text, "\r\n");
    }
}
