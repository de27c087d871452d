#include "http_common_fields.h"

#include "../../core/compiler.h"
#include <string.h>

#define LINE(name, value) name ": " value, sizeof(name ": " value) - 1, sizeof(name) - 1

/* The entries are those of RFC 7541 appendix A and RFC 9204 appendix A. */
const tare_http_common_field tare_http_common_fields[] = {
    {LINE("Vary", "Accept-Encoding"), 59, 59, false},
    {LINE("Cache-Control", "no-cache"), 24, 39, true},
    {LINE("Accept-Ranges", "bytes"), 18, 32, true},
    {LINE("X-Content-Type-Options", "nosniff"), 0, 61, true},
    {LINE("Content-Type", "application/octet-stream"), 31, 44, false},
    {LINE("Content-Type", "application/json"), 31, 46, true},
    {LINE("Content-Type", "text/plain"), 31, 53, true},
    {LINE("Content-Type", "text/html; charset=utf-8"), 31, 52, true},
    {LINE("Content-Type", "text/css; charset=utf-8"), 31, 44, false},
    {LINE("Content-Type", "text/javascript; charset=utf-8"), 31, 44, false},
    {LINE("Content-Encoding", "gzip"), 26, 43, true},
    {LINE("Cache-Control", "no-store"), 24, 40, true},
    [TARE_HTTP_CONSTANT_FIELDS] = {LINE("ETag", ""), 34, 7, false},
    {LINE("Last-Modified", ""), 44, 10, false},
};

const tare_http_common_field *tare_http_find_common_field(tare_slice line) {
    for (size_t i = 0; i < TARE_COUNT(tare_http_common_fields); i++) {
        const tare_http_common_field *field = &tare_http_common_fields[i];
        size_t size = field->start_size;
        if ((i < TARE_HTTP_CONSTANT_FIELDS ? line.size == size : line.size >= size) &&
            line.data[0] == (uint8_t)field->start[0] &&
            memcmp(line.data, field->start, size) == 0) {
            return field;
        }
    }
    return NULL;
}
