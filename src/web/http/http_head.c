#include "http_head.h"

#include "http_scan.h"
#include <tare/reader.h>
#include <tare/url.h>

TARE_NOINLINE tare_status tare_http_refuse(tare_http_head *head, unsigned code, const char *cause) {
    if (!head->refusal) {
        head->refusal = (uint16_t)code;
        head->cause = cause;
    }
    return TARE_ERROR_PROTOCOL;
}

/* Decodes first, so that no spelling of a dot or a slash survives. RFC 3986 section 5.2.4, except
 * that climbing above the root is refused. */
TARE_NOINLINE static tare_status normalise_path(tare_http_head *head) {
    tare_slice *path = &head->request.path;
    uint8_t *bytes = head->fields.store.data + (path->data - head->fields.store.data);
    tare_writer decoded = tare_writer_of(bytes, path->size);
    tare_url_decode(&decoded, *path);
    if (decoded.status != TARE_OK) {
        return tare_http_refuse(head, 400, "bad percent escape in the path");
    }
    size_t size = 1;
    for (size_t i = 1, segment = 1; i <= decoded.size; i++) {
        bool last = i == decoded.size;
        uint8_t byte = last ? '/' : bytes[i];
        tare_slice name = tare_slice_of(bytes + segment, size - segment);
        if (byte < ' ' || byte == 0x7f) {
            return tare_http_refuse(head, 400, "control character in the path");
        }
        if (byte == '/' && tare_slice_starts_with(TARE_TEXT(".."), name)) {
            if (name.size == 2 && --segment == 0) {
                return tare_http_refuse(head, 400, "path climbs above the root");
            }
            while (bytes[segment - 1] != '/') {
                segment--;
            }
            size = segment;
        } else if (!last) {
            bytes[size++] = byte;
            segment = byte == '/' ? size : segment;
        }
    }
    path->size = size;
    return TARE_OK;
}

TARE_INLINE_FOR_SPEED tare_status read_path(tare_http_head *head) {
    tare_slice target = head->request.path;
    size_t size = TARE_FAST_PATHS ? tare_http_scan_path(target) : 0;
    bool plain = TARE_FAST_PATHS && (size == target.size || target.data[size] == '?');
    size = plain ? size : tare_slice_find(target, '?');
    head->request.path.size = size;
    head->request.query = tare_slice_after(target, size + 1);
    return plain ? TARE_OK : normalise_path(head);
}

/* A host, and perhaps a port. User information is refused: RFC 9110 section 4.2.4. */
static bool is_authority(tare_slice text) {
    bool bracketed = text.size && text.data[0] == '[';
    size_t host = tare_slice_find(text, bracketed ? ']' : ':') + bracketed;
    tare_reader port = tare_reader_of(tare_slice_after(text, host + 1));
    if (port.rest.size) {
        tare_read_decimal(&port, UINT16_MAX);
    }
    return host && (host == text.size || (host < text.size && text.data[host] == ':')) &&
           tare_reader_finish(&port) == TARE_OK;
}

/* RFC 9112 sections 3.2.2 to 3.2.4. An absolute target's host replaces the Host header. */
TARE_NOINLINE static tare_status read_unusual_target(tare_http_head *head) {
    tare_http_request *request = &head->request;
    if (tare_slice_equal(request->method, TARE_TEXT("CONNECT"))) {
        return tare_http_refuse(head, 501, "this is not a proxy");
    }
    if (tare_slice_equal(request->path, TARE_TEXT("*")) &&
        tare_slice_equal(request->method, TARE_TEXT("OPTIONS"))) {
        return TARE_OK;
    }
    tare_slice rest = request->path;
    tare_slice scheme = tare_slice_split(&rest, ':');
    tare_slice host = tare_slice_after(rest, 2);
    tare_slice path = tare_slice_after(host, tare_http_scan(host, TARE_HTTP_HOST));
    host.size -= path.size;
    uint8_t next = path.size ? path.data[0] : '?';
    if (!tare_list_has(TARE_TEXT("http,https"), scheme) ||
        !tare_slice_starts_with(rest, TARE_TEXT("//")) || !is_authority(host) ||
        (next != '/' && next != '?')) {
        return tare_http_refuse(head, 400, "malformed target");
    }
    request->host = host;
    request->query = tare_slice_after(path, 1);
    request->path = next == '/' ? path : TARE_TEXT("/");
    return next == '/' ? read_path(head) : TARE_OK;
}

/* Even equal lengths are refused when repeated, which RFC 9110 section 8.6 allows. */
TARE_NOINLINE static tare_status read_length(tare_http_head *head) {
    tare_reader reader = tare_reader_of(tare_http_field(&head->fields, TARE_FIELD_CONTENT_LENGTH));
    head->request.length = tare_read_decimal(&reader, INT64_MAX);
    if (tare_reader_finish(&reader) != TARE_OK ||
        head->fields.repeated >> TARE_FIELD_CONTENT_LENGTH & 1) {
        return tare_http_refuse(head, 400, "Content-Length is not one number");
    }
    return TARE_OK;
}

tare_status tare_http_head_finish(tare_http_head *head) {
    const tare_http_fields *fields = &head->fields;
    if (fields->store.status != TARE_OK) {
        return tare_http_refuse(head, 431, "the kept headers do not fit");
    }
    /* RFC 9112 section 3.2. */
    tare_slice host = tare_http_field(fields, TARE_FIELD_HOST);
    if ((!tare_http_has(fields, TARE_FIELD_HOST) && head->request.version == 11) ||
        fields->repeated >> TARE_FIELD_HOST & 1 ||
        tare_http_scan(host, TARE_HTTP_HOST) != host.size) {
        return tare_http_refuse(head, 400, "Host is missing, repeated or malformed");
    }
    head->request.host = host;
    if (tare_http_has(fields, TARE_FIELD_CONTENT_LENGTH) && read_length(head) != TARE_OK) {
        return TARE_ERROR_PROTOCOL;
    }
    tare_slice target = head->request.path;
    return target.size && target.data[0] == '/' ? read_path(head) : read_unusual_target(head);
}

tare_status tare_http_header(const tare_http_request *request, const char *name,
                             tare_slice *value) {
    return tare_http_field_named(&tare_http_head_of(request)->fields, tare_text(name), value);
}

tare_status tare_http_trailer(const tare_http_request *request, const char *name,
                              tare_slice *value) {
    const tare_http_head *head = tare_http_head_of(request);
    tare_http_fields none = {.kept = head->fields.kept, .trailers = true};
    return tare_http_field_named(head->trailers ? head->trailers : &none, tare_text(name), value);
}

tare_status tare_http_cookie(const tare_http_request *request, const char *name,
                             tare_slice *value) {
    const tare_http_fields *fields = &tare_http_head_of(request)->fields;
    for (tare_slice rest = tare_http_field(fields, TARE_FIELD_COOKIE); rest.size;) {
        tare_slice pair = tare_slice_split(&rest, ';');
        if (tare_slice_equal(tare_slice_trim(tare_slice_split(&pair, '=')), tare_text(name))) {
            *value = tare_slice_trim(pair);
            return TARE_OK;
        }
    }
    *value = tare_slice_of(NULL, 0);
    bool kept = tare_http_keeps_cookie(fields->kept, tare_text(name)) ||
                tare_list_has(tare_text(fields->kept->headers), TARE_TEXT("cookie")) ||
                tare_list_has(tare_text(fields->kept->headers), TARE_TEXT("*"));
    return kept ? TARE_ERROR_NOT_FOUND : TARE_ERROR_NOT_KEPT;
}
