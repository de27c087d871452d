/* Where a fetch goes: reference resolution (RFC 3986 section 5.2) and the origin. The new URL
 * always starts with a part of the old one, so it is made in place. */
#include "http_client_state.h"
#include <string.h>
#include <tare/url.h>

static size_t find_any(tare_slice text, const char *marks) {
    for (; *marks; marks++) {
        text = tare_slice_first(text, tare_slice_find(text, (uint8_t)*marks));
    }
    return text.size;
}

/* How much of `base` stays in front of `reference`. */
static size_t shared_size(tare_slice base, tare_slice reference) {
    size_t mark = find_any(reference, ":/?");
    if (base.size == 0 || (mark < reference.size && reference.data[mark] == ':')) {
        return 0;
    }
    size_t scheme = tare_slice_find(base, ':') + 1;
    if (tare_slice_starts_with(reference, TARE_TEXT("//"))) {
        return scheme;
    }
    if (tare_slice_starts_with(reference, TARE_TEXT("/"))) {
        return scheme + 2 + tare_slice_find(tare_slice_after(base, scheme + 2), '/');
    }
    size_t end = reference.size ? tare_slice_find(base, '?') : base.size;
    bool has_path = reference.size && reference.data[0] != '?';
    while (has_path && base.data[end - 1] != '/') {
        end--;
    }
    return end;
}

/* Spaces and UTF-8 are not allowed in URLs, but people and servers write them. */
static void write_escaped(tare_writer *url, tare_slice text) {
    for (size_t i = 0; i < text.size && url->status == TARE_OK; i++) {
        if (text.data[i] == ' ' || text.data[i] >= 0x80) {
            tare_url_encode(url, tare_slice_of(text.data + i, 1), "");
        } else {
            tare_write_u8(url, text.data[i]);
        }
    }
}

/* Section 5.2.4. `path` lies in the writer's own memory, at or after its end. */
static void write_path(tare_writer *url, tare_slice path) {
    size_t root = url->size;
    for (bool last = path.size == 0; !last;) {
        path = tare_slice_after(path, 1);
        tare_slice segment = tare_slice_first(path, tare_slice_find(path, '/'));
        path = tare_slice_after(path, segment.size);
        last = path.size == 0;
        bool up = tare_slice_equal(segment, TARE_TEXT(".."));
        bool dots = up || tare_slice_equal(segment, TARE_TEXT("."));
        while (up && url->size > root) {
            up = url->data[--url->size] != '/';
        }
        if (!dots || last) {
            tare_write_u8(url, '/');
            tare_write_bytes(url, tare_slice_first(segment, dots ? 0 : segment.size));
        }
    }
}

/* With a slash after the authority if the reference has none. */
static void write_reference(tare_writer *url, tare_slice reference) {
    size_t slashes = tare_slice_find(reference, '/');
    bool has_authority =
        url->size == 0 || (slashes == 0 && tare_slice_starts_with(reference, TARE_TEXT("//")));
    if (has_authority) {
        write_escaped(url, tare_slice_first(reference, slashes + 2));
        reference = tare_slice_after(reference, slashes + 2);
        size_t end = find_any(reference, "/?");
        size_t host = end;
        while (host && reference.data[host - 1] != '@') {
            host--;
        }
        write_escaped(url, tare_slice_after(tare_slice_first(reference, end), host));
        reference = tare_slice_after(reference, end);
        tare_write_text(url, tare_slice_starts_with(reference, TARE_TEXT("/")) ? "" : "/");
    }
    write_escaped(url, reference);
}

static tare_status take_origin(tare_http_client *client, const tare_url *url, bool *moved) {
    tare_http_origin *origin = &client->origin;
    bool secure = tare_slice_equal_caseless(url->scheme, TARE_TEXT("https"));
    uint16_t port = url->has_port ? url->port : secure ? 443 : 80;
    if (!secure && !tare_slice_equal_caseless(url->scheme, TARE_TEXT("http"))) {
        return tare_http_client_blame(client, TARE_ERROR_UNSUPPORTED,
                                      "the URL is neither http nor https");
    }
    if (secure && !client->config.secure) {
        return tare_http_client_blame(client, TARE_ERROR_UNSUPPORTED,
                                      "the client has no secure layer for https");
    }
    if (client->redirects && origin->secure && !secure) {
        return tare_http_client_blame(client, TARE_ERROR_DENIED,
                                      "refused a redirect from https to http");
    }
    if (url->host.size == 0 || url->host.size > sizeof origin->host || port == 0) {
        return tare_http_client_blame(client, TARE_ERROR_SYNTAX,
                                      "the URL has no usable host and port");
    }
    *moved = secure != origin->secure || port != origin->port ||
             !tare_slice_equal_caseless(url->host, tare_slice_of(origin->host, origin->host_size));
    origin->secure = secure;
    origin->port = port;
    origin->host_size = (uint8_t)url->host.size;
    memcpy(origin->host, url->host.data, url->host.size);
    return TARE_OK;
}

tare_status tare_http_client_go_to(tare_http_client *client, tare_slice reference, bool *moved) {
    reference = tare_slice_split(&reference, '#');
    tare_writer text = tare_writer_of(client->url, client->config.url_size);
    text.size = shared_size(client->response.url, reference);
    write_reference(&text, reference);
    if (text.status != TARE_OK) {
        return tare_http_client_blame(client, TARE_ERROR_LIMIT, "the URL is too long");
    }
    tare_url url;
    tare_status status = tare_url_parse(tare_written(&text), &url);
    if (status != TARE_OK || url.path.size == 0) {
        return tare_http_client_blame(client, status == TARE_OK ? TARE_ERROR_SYNTAX : status,
                                      "the URL is malformed");
    }
    size_t path_at = (size_t)(url.path.data - text.data);
    tare_slice query = tare_slice_after(tare_written(&text), path_at + url.path.size);
    text.size = path_at;
    write_path(&text, url.path);
    tare_write_bytes(&text, query);
    client->response.url = tare_written(&text);
    return take_origin(client, &url, moved);
}
