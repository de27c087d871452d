/* The head of a request. */
#include "http_client_state.h"
#include "http_scan.h"
#include <tare/encoding.h>
#include <tare/number.h>
#include <tare/url.h>

bool tare_http_client_gives(const tare_http_client *client, const char *header) {
    for (size_t i = 0; !client->elsewhere && i < client->fetch.header_count; i++) {
        if (tare_slice_equal_caseless(client->fetch.headers[i].name, tare_text(header))) {
            return true;
        }
    }
    return false;
}

static void write_default(tare_writer *head, const tare_http_client *client, const char *name,
                          tare_slice value) {
    if (value.size && !tare_http_client_gives(client, name)) {
        tare_http_write_field(head, tare_text(name), value);
    }
}

/* RFC 7617. The pair is decoded at the far end of the head's memory. */
static void write_credentials(tare_writer *head, tare_slice text) {
    text = tare_slice_after(text, tare_slice_find(text, '/') + 2);
    text = tare_slice_first(text, tare_slice_find(text, '/'));
    text = tare_slice_first(text, tare_slice_find(text, '?'));
    text = tare_slice_first(text, tare_slice_find(text, '#'));
    while (text.size && text.data[text.size - 1] != '@') {
        text.size--;
    }
    if (text.size < 2) {
        return;
    }
    if (text.size > head->capacity - head->size) {
        tare_writer_fail(head, TARE_ERROR_SPACE);
        return;
    }
    head->capacity -= text.size;
    tare_writer pair = tare_writer_of(head->data + head->capacity, text.size);
    text.size--;
    tare_url_decode(&pair, tare_slice_split(&text, ':'));
    tare_write_u8(&pair, ':');
    tare_url_decode(&pair, text);
    tare_writer_fail(head, pair.status);
    tare_write_text(head, "Authorization: Basic ");
    tare_base64_encode(head, tare_written(&pair));
    tare_write_text(head, "\r\n");
    tare_wipe(pair.data, pair.size);
}

static void write_framing(tare_writer *head, const tare_http_client *client) {
    const tare_http_fetch_config *fetch = &client->fetch;
    if (fetch->length == TARE_HTTP_UNKNOWN_LENGTH) {
        tare_write_text(head, "Transfer-Encoding: chunked\r\n");
    } else if (fetch->length ||
               tare_list_has(TARE_TEXT("POST,PUT,PATCH"), tare_text(fetch->method))) {
        tare_write_text(head, "Content-Length: ");
        tare_write_decimal(head, fetch->length);
        tare_write_text(head, "\r\n");
    }
    write_default(head, client, "Content-Type", fetch->type);
    if (fetch->expect_continue) {
        tare_write_text(head, "Expect: 100-continue\r\n");
    }
    if (fetch->offset) {
        tare_write_text(head, "Range: bytes=");
        tare_write_decimal(head, fetch->offset);
        tare_write_text(head, "-\r\n");
        tare_http_write_field(head, TARE_TEXT("If-Range"), fetch->validator);
    }
}

tare_status tare_http_client_write_head(tare_http_client *client) {
    const tare_http_fetch_config *fetch = &client->fetch;
    tare_slice method = tare_text(fetch->method);
    if (method.size == 0 || tare_http_scan(method, TARE_HTTP_TOKEN) != method.size ||
        tare_http_client_gives(client, "Host") ||
        tare_http_client_gives(client, "Content-Length") ||
        tare_http_client_gives(client, "Transfer-Encoding") ||
        (fetch->offset && tare_http_client_gives(client, "Range"))) {
        return tare_http_client_blame(client, TARE_ERROR_ARGUMENT,
                                      "the method is malformed, or a header is the client's own");
    }
    tare_slice url = client->response.url;
    url = tare_slice_after(url, tare_slice_find(url, '/') + 2);
    size_t path = tare_slice_find(url, '/');
    tare_writer head = tare_writer_of(client->store.data, client->store.size);
    tare_write_bytes(&head, method);
    tare_write_u8(&head, ' ');
    tare_write_bytes(&head, tare_slice_after(url, path));
    tare_write_text(&head, " HTTP/1.1\r\n");
    tare_http_write_field(&head, TARE_TEXT("Host"), tare_slice_first(url, path));
    write_default(&head, client, "User-Agent", TARE_TEXT("Tare"));
    write_default(&head, client, "Accept", TARE_TEXT("*/*"));
    write_default(&head, client, "Accept-Encoding", TARE_TEXT("identity"));
    write_framing(&head, client);
    for (size_t i = 0; !client->elsewhere && i < fetch->header_count; i++) {
        tare_http_write_field(&head, fetch->headers[i].name, fetch->headers[i].value);
    }
    if (!client->elsewhere && !tare_http_client_gives(client, "Authorization")) {
        write_credentials(&head, fetch->url);
    }
    tare_write_text(&head, "\r\n");
    client->unsent = tare_written(&head);
    if (head.status == TARE_OK) {
        return TARE_OK;
    }
    return head.status == TARE_ERROR_SPACE
               ? tare_http_client_blame(client, TARE_ERROR_LIMIT, "the request's head is too large")
               : tare_http_client_blame(client, head.status,
                                        "a header, or the URL's user or password, is malformed");
}
