/** @file
 * An MTConnect 2.4 agent for one device, whose data items are points.
 *
 * It follows the change log into a buffer of observations, and serves that through the HTTP server.
 * It does not check who is asking.
 * @ingroup industrial/mtconnect
 */
#ifndef TARE_MTCONNECT_H
#define TARE_MTCONNECT_H

#include <tare/http.h>
#include <tare/points.h>

TARE_BEGIN_DECLARATIONS

/** The value of a type: a sample, or an event of one of four kinds. */
enum {
    TARE_MTCONNECT_NO_VALUE, /**< It serves for conditions alone. */
    TARE_MTCONNECT_SAMPLE,
    TARE_MTCONNECT_TEXT,
    TARE_MTCONNECT_INTEGER,
    TARE_MTCONNECT_FLOAT,
    TARE_MTCONNECT_WORD
};

/** Such as `{"DOOR_STATE", "DoorState", "OPEN,CLOSED,UNLATCHED", TARE_MTCONNECT_WORD}`. */
typedef struct tare_mtconnect_type {
    const char *name, *element, *words;
    uint8_t form;
} tare_mtconnect_type;

/** The standard's type of that name, in any letter case, or NULL. It links all of them. */
const tare_mtconnect_type *tare_mtconnect_find_type(tare_slice name);

enum { TARE_MTCONNECT_SUB_TYPES, TARE_MTCONNECT_COMPONENTS, TARE_MTCONNECT_UNITS };

/** The standard's spelling of a name in one of those lists, or NULL. */
const char *tare_mtconnect_find_name(int list, tare_slice name);

/** A condition is normal while its point is zero or empty, and otherwise one of these. */
enum { TARE_MTCONNECT_FAULT = 1, TARE_MTCONNECT_WARNING };

/** May be in ROM. A point that is bad, or whose value the type cannot have, is UNAVAILABLE. */
typedef struct tare_mtconnect_item {
    uint32_t point;
    const tare_mtconnect_type *type;
    const char *sub_type, *units; /**< May be NULL. No value is converted. */
    /** For a type of words and a point that is no text: those for 0, 1 and so on, with commas. */
    const char *states;
    uint8_t component; /**< From 1; zero is the device itself. */
    uint8_t condition; /**< Or zero. */
} tare_mtconnect_item;

typedef struct tare_mtconnect_component {
    const char *type; /**< Such as "Controller". */
    const char *name; /**< May be NULL. */
} tare_mtconnect_component;

#define TARE_MTCONNECT_COMPONENT_LIMIT 20
/** Of the name or the id of the device, and the name of a component. */
#define TARE_MTCONNECT_NAME_LIMIT 64

/** Zero means the default. What it points to is not copied. */
typedef struct tare_mtconnect_config {
    tare_points *points;
    const char *name, *uuid;
    const tare_mtconnect_item *items; /**< By rising point, and at most one for each. */
    uint32_t item_count;
    const tare_mtconnect_component *components; /**< All lie right under the device. */
    uint32_t component_count;
    uint32_t observations; /**< How many the buffer holds. Default 128. */
    uint32_t streams;      /**< Requests with an interval at once. Default 2. */
} tare_mtconnect_config;

/** `text_size` is that of the longest text point among the items. */
#define TARE_MTCONNECT_SIZE(item_count, observations, text_size)                  \
    TARE_TAKE_SIZE(160 + 24 * sizeof(void *) + 8 * ((size_t)(item_count) + 1) +   \
                   ((size_t)(item_count) + 1 + TARE_DEFAULT(observations, 128)) * \
                       (40 + TARE_ALIGN(text_size)))

/** What each request takes of its exchange's memory. */
#define TARE_MTCONNECT_EXCHANGE_SIZE(text_size) (1792 + 6 * (size_t)(text_size))

typedef struct tare_mtconnect tare_mtconnect;

/** Fails with `TARE_ERROR_ARGUMENT`. */
TARE_MUST_USE tare_status tare_mtconnect_start(tare_loop *loop, const tare_mtconnect_config *config,
                                               tare_memory *memory, tare_mtconnect **agent);

/** After the HTTP server. */
void tare_mtconnect_stop(tare_mtconnect *agent);

/** For GET on paths that end in `probe`, `current` or `sample`. Its `user` is the
 * `tare_mtconnect`. `current` takes `at`, `sample` takes `from` and `count`, and both take
 * `interval` and `heartbeat`. A document that the buffer overtakes on its way is cut off. */
tare_status tare_mtconnect_serve(const tare_http_event *event, void *agent);

TARE_END_DECLARATIONS
#endif
