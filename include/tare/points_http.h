/** @file
 * The points table on the web: REST, live changes, and Prometheus text.
 *
 * None of these handlers checks who is asking, so put `tare_auth_guard` before them. Lists of any
 * length stream. Each exchange needs `TARE_POINT_JSON_SIZE` of the longest text, and about 250
 * bytes. A point is the object that `tare_json_point` writes.
 * @ingroup web/points
 */
#ifndef TARE_POINTS_HTTP_H
#define TARE_POINTS_HTTP_H

#include <tare/auth.h>
#include <tare/points.h>
#include <tare/sse.h>
#include <tare/websocket.h>

TARE_BEGIN_DECLARATIONS

/** The `user` of the handlers below. Only `events` and `auth` are public. It must not move. */
typedef struct tare_points_site {
    tare_sse events; /**< The `user` for `tare_sse_serve`. Its `viewers.limit` may be raised. */
    tare_auth *auth; /**< If set, a WebSocket ends with the session that opened it. */
    /** @privatesection */
    tare_points *points;
    uint8_t *message;
    uint32_t item_size, run;
} tare_points_site;

/** `text_size` is that of the longest text point. */
#define TARE_POINTS_SITE_SIZE(text_size) TARE_TAKE_SIZE(TARE_POINT_JSON_SIZE(text_size) + 64)

/** A viewer of `events` gets every point, and then every change, each as one unnamed event. If it
 * falls behind the log it gets an `overflow` event and every point again. With `Last-Event-ID` it
 * goes on where it was. There is nothing to stop. */
TARE_MUST_USE tare_status tare_points_site_start(tare_points_site *site, tare_loop *loop,
                                                 tare_points *points, tare_memory *memory);

/** For GET: a JSON list of all points. */
tare_status tare_points_list(const tare_http_event *event, void *site);

/** For GET: a JSON list of `{"name", "type", "unit", "writable"}`, with `minimum` and `maximum`
 * where a point has them. */
tare_status tare_points_describe(const tare_http_event *event, void *site);

/** For GET and PUT on a path that ends in an unnamed asterisk, which is the point's name. If that
 * is empty, the query's `name` is, which may have `//` and `..` in it. PUT takes
 * `{"value": ...}`, and answers with the point once the write is done. It refuses with 400 for a
 * value that does not fit, 403 for a read-only point, 502 if the device does, and 504 if that is
 * silent. */
tare_status tare_points_one(const tare_http_event *event, void *site);

/** The least `state_size` of the WebSocket connections. Their `buffer_size` must hold a point. */
#define TARE_POINTS_SOCKET_STATE_SIZE (sizeof(tare_points_cursor) + 8)

/** A WebSocket handler that sends what `events` does, one text message each. An overflow is
 * `{"overflow":true}`. It takes no messages. */
tare_status tare_points_socket(const tare_websocket_event *event, void *site);

/** A limited resource. The strings must last. */
typedef struct tare_metrics_pool {
    const char *service, *name;
    tare_usage usage;
} tare_metrics_pool;

/** Any other figure. Those of one name follow each other. A name that ends in `_total` is a
 * counter. `service` may be NULL. */
typedef struct tare_metrics_figure {
    const char *name, *service;
    uint64_t value;
} tare_metrics_figure;

/** The `user` of `tare_metrics_serve`. Each field may be NULL. */
typedef struct tare_metrics {
    const tare_points_site *site;
    /** Each fills in the entry of that number, from zero, or returns false past the last. */
    bool (*pool)(uint32_t index, tare_metrics_pool *pool, void *user);
    bool (*figure)(uint32_t index, tare_metrics_figure *figure, void *user);
    void *user;
} tare_metrics;

/** For GET: Prometheus text. The query `points=off` leaves the points out. */
tare_status tare_metrics_serve(const tare_http_event *event, void *metrics);

TARE_END_DECLARATIONS
#endif
