/** @file
 * Ready-made handlers. Each takes its configuration as the route's `user`.
 * @ingroup web/http
 */
#ifndef TARE_HTTP_HANDLERS_H
#define TARE_HTTP_HANDLERS_H

#include <tare/files.h>
#include <tare/http.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_http_files_config {
    tare_files *files;
    const char *index;         /**< Served for a folder. Default "index.html". */
    const char *cache_control; /**< Default "no-cache": browsers check the ETag on each use. */
    bool dot_files;            /**< Serve names that start with a dot, beyond `.well-known`. */
    bool exact;                /**< Never look for `NAME.gz`. */
} tare_http_files_config;

/** Static files, for a GET route whose path ends in an unnamed asterisk. It answers conditions and
 * a single range, and prefers `NAME.gz` for clients that take gzip. Folders are not listed. */
tare_status tare_http_files(const tare_http_event *event, void *config);

/** Lists are comma-separated. */
typedef struct tare_http_cors_config {
    const char *origins; /**< Such as "https://app.example", or "*" without `credentials`. */
    const char *methods; /**< Default "GET, HEAD, POST". */
    const char *headers; /**< Request headers to allow. Default "Content-Type". */
    const char *exposed; /**< Reply headers that scripts may read. */
    uint32_t max_age_s;  /**< Seconds for which a preflight may be cached. */
    bool credentials;
} tare_http_cors_config;

/** Middleware for cross-origin requests. It answers preflights, with 403 for an origin or method
 * that is not listed. Other requests go on, marked as readable only for listed origins. */
tare_status tare_http_cors(const tare_http_event *event, void *config);

TARE_END_DECLARATIONS
#endif
