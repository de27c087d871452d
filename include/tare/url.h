/** @file
 * URLs (RFC 3986), query strings and forms, and media types.
 * @ingroup codec
 */
#ifndef TARE_URL_H
#define TARE_URL_H

#include <tare/writer.h>

TARE_BEGIN_DECLARATIONS

/** Views of the text that was parsed, still percent-encoded. Absent parts are empty. */
typedef struct tare_url {
    tare_slice scheme, user, password;
    tare_slice host;      /**< An IPv6 address keeps its brackets. */
    tare_slice authority; /**< The host and the port, as written. */
    tare_slice path, query;
    uint16_t port; /**< Zero if none is given. */
    bool has_port;
} tare_url;

/** Reads `scheme://user:password@host:port/path?query#fragment`. Spaces and control characters fail
 * with `TARE_ERROR_SYNTAX`, and a port above 65,535 with `TARE_ERROR_RANGE`. */
TARE_MUST_USE tare_status tare_url_parse(tare_slice text, tare_url *url);

/** Undoes percent-encoding; a bad escape fails with `TARE_ERROR_SYNTAX`. `text` may start where the
 * output does. */
void tare_url_decode(tare_writer *writer, tare_slice text);

/** Percent-encodes all but letters, digits, `-._~` and the characters in `kept`, such as "/". */
void tare_url_encode(tare_writer *writer, tare_slice text, const char *kept);

/** Finds the first field called `name` in a query string or a form body, and appends its decoded
 * value. Returns the writer's status, or `TARE_ERROR_NOT_FOUND`. */
TARE_MUST_USE tare_status tare_form_value(tare_slice form, const char *name, tare_writer *value);

/** Takes the next field off `*form` and appends its decoded name and value, which may share one
 * writer. Returns `TARE_END` after the last. */
TARE_MUST_USE tare_status tare_form_next(tare_slice *form, tare_writer *name, tare_writer *value);

/** The media type for a file name's extension; `application/octet-stream` if it is unknown. */
const char *tare_media_type(tare_slice file_name);

TARE_END_DECLARATIONS
#endif
