/** @file
 * An HTTP/1.1 client: streamed bodies both ways, redirects, resumed downloads and a kept
 * connection. A client runs one fetch at a time; start several for more.
 *
 * A fetch is a stream. Write the request's body to it, read the reply's body from it, and close it.
 * It gives `TARE_END` only after the whole reply, and after the whole request unless the server has
 * refused that. A reply that is cut gives `TARE_ERROR_TRUNCATED`.
 * @ingroup web/http
 */
#ifndef TARE_HTTP_CLIENT_H
#define TARE_HTTP_CLIENT_H

#include <tare/dialer.h>
#include <tare/http_message.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_http_client tare_http_client;

/** Zero means the default. */
typedef struct tare_http_client_config {
    tare_dialer_config dialer;
    tare_layer *secure; /**< For https. With none, such URLs are refused. */
    /** Used in its place once a redirect has left the first origin. Set it if `secure` holds a
     * client certificate that others should not be shown. */
    tare_layer *secure_elsewhere;
    /** Comma-separated names of reply headers to keep, or "*". It is copied. Always kept are Date,
     * ETag, Last-Modified, Location, and those that tare/http_message.h lists. */
    const char *headers;
    uint32_t url_size;   /**< The longest URL, also after a redirect. Default 1,280. */
    uint32_t head_size;  /**< For the request's head, then the kept headers. Default 2,048. */
    uint32_t head_limit; /**< All of a reply's heads and trailers. Default 65,536. */
    uint32_t redirects;  /**< The most in one fetch. Default 10. */
    /** The longest wait for the reply's head, or for a body to move. Default 30,000. */
    uint32_t timeout_ms;
    uint32_t
        idle_timeout_ms; /**< How long a connection is kept for the next fetch. Default 30,000. */
} tare_http_client_config;

#define TARE_HTTP_CLIENT_SIZE(url_size, head_size)                   \
    TARE_TAKE_SIZE(sizeof(tare_dialer) + 560 + 56 * sizeof(void *) + \
                   TARE_DEFAULT(url_size, 1280) + TARE_DEFAULT(head_size, 2048))
size_t tare_http_client_size(const tare_http_client_config *config);

/** `config` may be NULL, and is copied. */
TARE_MUST_USE tare_status tare_http_client_start(tare_loop *loop,
                                                 const tare_http_client_config *config,
                                                 tare_memory *memory, tare_http_client **client);

/** Closes the kept connection. Close any fetch first. */
void tare_http_client_stop(tare_http_client *client);

typedef struct tare_http_field_line {
    tare_slice name, value;
} tare_http_field_line;

/** Zero means the default. What the fields point to must last until the fetch is closed. */
typedef struct tare_http_fetch_config {
    /** A user and password in it are sent as Basic credentials, to its own origin alone. */
    tare_slice url;
    const char *method; /**< Default GET. */
    /** Any of them may be a secret, so none follows a redirect to another origin. Host,
     * Content-Length and Transfer-Encoding are the client's own, and are refused. */
    const tare_http_field_line *headers;
    size_t header_count;
    tare_slice type; /**< Of the request's body. */
    tare_slice body; /**< A body that is in memory. */
    /** Or the length of one that is written to the stream. With `TARE_HTTP_UNKNOWN_LENGTH` it is
     * sent in chunks until `tare_stream_finish`. Reserve gives `TARE_END` while none is wanted. */
    uint64_t length;
    /** To resume a download: the bytes in hand, and the `validator` of the reply that they came
     * from. With no validator it starts at zero. See `tare_http_response.offset`. */
    uint64_t offset;
    tare_slice validator;
    /** The writer takes its position from `tare_http_client_sent` after each reserve, so the body
     * can be sent again after a redirect. Otherwise such a redirect is the reply. */
    bool rewindable;
    /** Holds the body back for up to a second, so that the server can refuse it first. */
    bool expect_continue;
    bool keep_redirect; /**< A redirect is the reply, and is not followed. */
} tare_http_fetch_config;

/** Starts a fetch for `owner`. Fails with `TARE_ERROR_STATE` while another is open,
 * `TARE_ERROR_SYNTAX` or `TARE_ERROR_RANGE` for the URL, `TARE_ERROR_UNSUPPORTED` for its scheme,
 * `TARE_ERROR_ARGUMENT` for the method or a header, and `TARE_ERROR_LIMIT` if it does not fit. */
TARE_MUST_USE tare_status tare_http_fetch(tare_http_client *client,
                                          const tare_http_fetch_config *config, tare_task *owner,
                                          tare_stream **stream);

/** Made by the library alone. It and its views last until the next fetch. */
typedef struct tare_http_response {
    unsigned code;
    tare_slice url;  /**< After redirects, without user and password. */
    uint64_t length; /**< Of this body, or `TARE_HTTP_UNKNOWN_LENGTH`. */
    /** Where this body starts in the whole. After asking to resume it is either the offset that was
     * asked for, or zero: then what is in hand is out of date, and must be thrown away. */
    uint64_t offset;
    uint64_t total;       /**< The length of the whole, or `TARE_HTTP_UNKNOWN_LENGTH`. */
    tare_slice validator; /**< Copy it to resume later. Empty if resuming would not be safe. */
} tare_http_response;

/** The final reply's head, whatever its code; `TARE_AGAIN` before that, or the fetch's failure. */
TARE_MUST_USE tare_status tare_http_client_response(tare_http_client *client,
                                                    const tare_http_response **response);

/** A header of that reply. Fails as `tare_http_header` does, or with `TARE_ERROR_STATE`. */
TARE_MUST_USE tare_status tare_http_client_header(tare_http_client *client, const char *name,
                                                  tare_slice *value);

/** The bytes of the request's body that the current request has taken. */
uint64_t tare_http_client_sent(const tare_http_client *client);

/** Why the last fetch failed, in more detail than its status. Fixed text; never NULL. */
const char *tare_http_client_cause(const tare_http_client *client);

TARE_END_DECLARATIONS
#endif
