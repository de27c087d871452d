/** @file
 * An HTTP request as every version delivers it, and the HTTP/1.1 codec by itself.
 *
 * A request keeps only the headers that someone asked for; the rest are checked and streamed past,
 * so large ones need no large buffer. These are always kept: Accept-Encoding, Authorization,
 * Connection, Content-Encoding, Content-Length, Content-Range, Content-Type, Expect, Host, the five
 * If- conditions, Origin, Range, Transfer-Encoding, Upgrade, and the two of a CORS preflight.
 * @ingroup web/http
 */
#ifndef TARE_HTTP_MESSAGE_H
#define TARE_HTTP_MESSAGE_H

#include <tare/writer.h>

TARE_BEGIN_DECLARATIONS

/** The length of a body that is streamed until it ends. */
#define TARE_HTTP_UNKNOWN_LENGTH UINT64_MAX

/** Made by the library alone. All views live as long as the request. */
typedef struct tare_http_request {
    tare_slice method;
    /** Percent-decoded, with dot segments resolved and repeated slashes merged. It starts with a
     * slash, or is `*`. It has no control characters, but may not be UTF-8. */
    tare_slice path;
    tare_slice query; /**< As sent, without the `?`. See `tare_form_value`. */
    tare_slice host;  /**< With the port, if one was sent. */
    uint64_t length;  /**< Of the body, or `TARE_HTTP_UNKNOWN_LENGTH`. */
    uint8_t version;  /**< 10, 11, 20 or 30. */
} tare_http_request;

/** Comma-separated names, or "*" for all, or NULL for none. The strings are not copied. */
typedef struct tare_http_kept {
    const char *headers; /**< Also applies to trailers. Case is ignored. */
    const char *cookies; /**< The Cookie header is cut down to these. */
} tare_http_kept;

/** The value, with repeated lines joined by commas. Fails with `TARE_ERROR_NOT_FOUND`, or with
 * `TARE_ERROR_NOT_KEPT` if the name was not asked for; `*value` is then empty. */
TARE_MUST_USE tare_status tare_http_header(const tare_http_request *request, const char *name,
                                           tare_slice *value);
TARE_MUST_USE tare_status tare_http_cookie(const tare_http_request *request, const char *name,
                                           tare_slice *value);

/** Trailers are there once the body has ended. */
TARE_MUST_USE tare_status tare_http_trailer(const tare_http_request *request, const char *name,
                                            tare_slice *value);

typedef struct tare_http_parser tare_http_parser;

/** What a parser takes for itself. The rest of its memory holds the target and the kept headers. */
#define TARE_HTTP_PARSER_SIZE (176 + 28 * sizeof(void *))

/** Makes a parser for one request head inside `memory`, or returns NULL if that is too small.
 * `kept` may be NULL, and is not copied. The head may take `limit` bytes in all. */
tare_http_parser *tare_http_parser_start(tare_span memory, const tare_http_kept *kept,
                                         uint32_t limit);

/** Takes bytes off `*input`, split anywhere, up to the end of the head, and then sets `*request`.
 * Gives `TARE_AGAIN` before that, or `TARE_ERROR_PROTOCOL`. */
TARE_MUST_USE tare_status tare_http_parse(tare_http_parser *parser, tare_slice *input,
                                          const tare_http_request **request);

/** After a failure: the status code to answer with, and the cause in words. */
unsigned tare_http_parser_refusal(const tare_http_parser *parser, const char **cause);

/** A status line, Content-Type unless `type` is empty, and Content-Length unless it is unknown.
 * Add more fields, then an empty line. */
void tare_http_write_head(tare_writer *writer, unsigned code, tare_slice type, uint64_t length);

/** One field line. A name that is no token, or a value with a control character, fails with
 * `TARE_ERROR_ARGUMENT`, so text cannot start a line of its own. */
void tare_http_write_field(tare_writer *writer, tare_slice name, tare_slice value);

TARE_END_DECLARATIONS
#endif
