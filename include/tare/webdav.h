/** @file
 * WebDAV classes 1 and 2 (RFC 4918) on the file seam.
 *
 * It has no login of its own: put `tare_auth_guard` before it. Locks and dead properties are kept
 * in memory, so a restart ends them. The server's `kept` must name `TARE_WEBDAV_HEADERS`.
 * @ingroup web/webdav
 */
#ifndef TARE_WEBDAV_H
#define TARE_WEBDAV_H

#include <tare/files.h>
#include <tare/http.h>

TARE_BEGIN_DECLARATIONS

#define TARE_WEBDAV_HEADERS \
    "Depth, Destination, If, Lock-Token, Overwrite, Timeout, X-Expected-Entity-Length, X-OC-Mtime"

/** Zero means the default. */
typedef struct tare_webdav_config {
    /** Two paths with the same `version`, unless that is zero, count as names of one resource. */
    tare_files *files;
    uint32_t locks;          /**< Held at once (503). Default 8. */
    uint32_t lock_timeout_s; /**< The longest time between refreshes. Default 3,600. */
    /** For all dead properties (507). Each takes its XML, its path and 12 bytes. Default 4,096. */
    uint32_t property_bytes;
    /** Bytes in a decoded URL path (414). Default 256; at most 4,096. */
    uint32_t path_limit;
    uint32_t copy_depth; /**< Folders within each other that COPY follows (507). Default 8. */
    /** Names who sent a request, so that only a lock's maker can use its token. The first 64 bytes
     * count. With NULL, anyone who has the token can. */
    tare_slice (*principal)(const tare_http_event *event, void *user);
    void *user;
} tare_webdav_config;

typedef struct tare_webdav tare_webdav;

/** What the properties of one PROPFIND or PROPPATCH may take (413). */
#define TARE_WEBDAV_BUFFER_SIZE(path_limit) (768 + 3 * TARE_DEFAULT(path_limit, 256))

/** What a request takes of its exchange. `exchange_size` needs this, and room for the head. */
#define TARE_WEBDAV_STATE_SIZE(path_limit)                       \
    (896 + 40 * sizeof(void *) + TARE_DEFAULT(path_limit, 256) + \
     2 * TARE_WEBDAV_BUFFER_SIZE(path_limit))

#define TARE_WEBDAV_SIZE(locks, property_bytes, path_limit, copy_depth)                         \
    TARE_TAKE_SIZE(64 + 16 * sizeof(void *) +                                                   \
                   (TARE_DEFAULT(copy_depth, 8) + 1) * sizeof(tare_file) +                      \
                   TARE_DEFAULT(locks, 8) * (360 + TARE_ALIGN(TARE_DEFAULT(path_limit, 256))) + \
                   TARE_DEFAULT(property_bytes, 4096))
size_t tare_webdav_size(const tare_webdav_config *config);

/** `config` is copied. There is nothing to stop but the HTTP server. */
TARE_MUST_USE tare_status tare_webdav_start(tare_loop *loop, const tare_webdav_config *config,
                                            tare_memory *memory, tare_webdav **webdav);

/** The handler, for a route of all methods whose path ends in an unnamed asterisk. Its `user` is
 * the `tare_webdav`. */
tare_status tare_webdav_serve(const tare_http_event *event, void *webdav);

typedef struct tare_webdav_counters {
    tare_usage locks, property_bytes;
    uint32_t uploads;     /**< PUTs that replaced or made a file. */
    uint32_t interrupted; /**< PUTs that began to write, and left the old file. */
    uint32_t too_large;   /**< Refused with 413, 414 or 507. */
} tare_webdav_counters;

/** The counters as of this call. They wrap. */
const tare_webdav_counters *tare_webdav_count(tare_webdav *webdav);

/** The codec by itself: one `D:response` of a multistatus, with the type, length, time, media type
 * and entity tag that `facts` give. `path` is the URL's, not yet encoded. */
void tare_webdav_write_response(tare_writer *writer, tare_slice path, const tare_file *facts);

TARE_END_DECLARATIONS
#endif
