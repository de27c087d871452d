/** @file
 * The points as CoAP resources at `/points/NAME`.
 *
 * A GET gives the value as text, or the point as JSON if that is what it accepts, and may observe.
 * As text, a point that is bad or has no value gives 5.03. A PUT takes text or `{"value": ...}`,
 * and is answered once the write has its result.
 * @ingroup messaging/coap
 */
#ifndef TARE_COAP_POINTS_H
#define TARE_COAP_POINTS_H

#include <tare/coap.h>
#include <tare/points.h>

TARE_BEGIN_DECLARATIONS

/** One for each server. Set the first two fields, and zero the rest. */
typedef struct tare_coap_points {
    tare_points *points;
    bool writes; /**< Lets whoever the server admits write the writable points. */
    /** @privatesection */
    tare_coap_server *server;
    tare_task task;
    tare_points_cursor cursor;
} tare_coap_points;

tare_coap_route tare_coap_points_route(tare_coap_points *binding);

/** Has changes sent to observers, once the server has started and until it is about to stop. */
void tare_coap_points_follow(tare_coap_points *binding, tare_loop *loop, tare_coap_server *server);
void tare_coap_points_unfollow(tare_coap_points *binding);

TARE_END_DECLARATIONS
#endif
