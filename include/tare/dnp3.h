/** @file
 * DNP3 (IEEE 1815): an outstation on TCP that serves points, and the link layer's frames.
 * @ingroup industrial/dnp3
 */
#ifndef TARE_DNP3_H
#define TARE_DNP3_H

#include <tare/points.h>

TARE_BEGIN_DECLARATIONS

/** The most user data in a frame, and the longest frame. */
#define TARE_DNP3_DATA_LIMIT 250
#define TARE_DNP3_FRAME_LIMIT 292

typedef struct tare_dnp3_frame {
    uint8_t control;
    uint8_t size; /**< Of `data`. */
    uint16_t destination, source;
    uint8_t data[TARE_DNP3_DATA_LIMIT];
} tare_dnp3_frame;

/** Takes one frame off `*input`, or gives `TARE_AGAIN` if it is not all there. Fails with
 * `TARE_ERROR_PROTOCOL` or `TARE_ERROR_CHECKSUM`, and has then taken the bytes up to where the
 * next frame may begin. */
TARE_MUST_USE tare_status tare_dnp3_next(tare_slice *input, tare_dnp3_frame *frame);
/** With its CRCs. Any failure is the writer's. */
void tare_dnp3_write(tare_writer *writer, const tare_dnp3_frame *frame);

/** Each kind numbers its own points. Only the two outputs take commands. */
enum {
    TARE_DNP3_BINARY,
    TARE_DNP3_BINARY_OUTPUT,
    TARE_DNP3_COUNTER,
    TARE_DNP3_ANALOG,
    TARE_DNP3_ANALOG_OUTPUT
};

typedef struct tare_dnp3_mapping {
    uint32_t point;
    uint16_t index;
    uint8_t kind;
    uint8_t event_class; /**< From 1 to 3, or zero for no events. */
    float deadband;      /**< For an event, a counter or an analog must move by more. */
} tare_dnp3_mapping;

/** Zero means the default, except for the addresses. What it points to is not copied, and must
 * outlast the outstation. */
typedef struct tare_dnp3_config {
    tare_points *points;
    const tare_dnp3_mapping *mappings; /**< By rising kind, then index; one for a point. */
    uint32_t count;
    const char *allowed;      /**< As in `tare/allow_list.h`: by default loopback alone. */
    uint16_t address, master; /**< Frames between any other two are ignored. */
    uint16_t events;          /**< How many are kept; then the oldest goes. Default 100. */
    uint16_t fragment_size;   /**< Of a response. Default 2,048; at least 249. */
    bool unsolicited;         /**< Announces itself, and lets the master turn events on. */
    /** For a confirmation or a link status, and of a selection. Default 5,000. */
    uint32_t timeout_ms;
    uint32_t keep_alive_ms; /**< The silence after which the link is tested. Default 60,000. */
} tare_dnp3_config;

/** `point_count` is that of the whole table. */
#define TARE_DNP3_SIZE(point_count, count, events, fragment_size)                                  \
    TARE_TAKE_SIZE(2592 + 48 * sizeof(void *) + 4 * (size_t)(point_count) + 16 * (size_t)(count) + \
                   24 * TARE_DEFAULT(events, 100) + TARE_DEFAULT(fragment_size, 2048))

size_t tare_dnp3_size(const tare_dnp3_config *config);

typedef struct tare_dnp3_outstation tare_dnp3_outstation;

/** Serves one master at a time. `config` is copied, and `*address` gets the real port. Fails as
 * `tare_listen` does, with `TARE_ERROR_ADDRESS` for the allow-list, `TARE_ERROR_ARGUMENT` for a
 * mapping, a link address or the fragment size, or `TARE_ERROR_MEMORY`. */
TARE_MUST_USE tare_status tare_dnp3_start(tare_loop *loop, const tare_dnp3_config *config,
                                          tare_address *address, tare_memory *memory,
                                          tare_dnp3_outstation **outstation);
/** Events that were not confirmed are lost. Its memory is then free. */
void tare_dnp3_stop(tare_dnp3_outstation *outstation);

typedef struct tare_dnp3_counters {
    uint32_t denied;    /**< Connections: not allowed, or while there is one. */
    uint32_t malformed; /**< Damaged, out of order, or part of a request beyond 512 bytes. */
    uint32_t strangers; /**< Frames with other addresses. */
    uint32_t requests;
    uint32_t overflows; /**< Events that were lost. */
} tare_dnp3_counters;

/** Live counters, which last as long as the outstation. */
const tare_dnp3_counters *tare_dnp3_count(const tare_dnp3_outstation *outstation);

TARE_END_DECLARATIONS
#endif
