/** @file
 * IEC 60870-5-104: a controlled station that serves points, and the frames of -104 and -101.
 * @ingroup industrial/iec104
 */
#ifndef TARE_IEC104_H
#define TARE_IEC104_H

#include <tare/points.h>

TARE_BEGIN_DECLARATIONS

enum { TARE_IEC104_I, TARE_IEC104_S, TARE_IEC104_U };

typedef struct tare_iec104_frame {
    uint8_t format;
    uint8_t function;        /**< Of a U frame: its first control byte. */
    uint16_t sent, received; /**< The sequence numbers that the format has. */
    tare_slice asdu;         /**< A view of the input. */
} tare_iec104_frame;

/** Takes one frame off `*input`. Gives `TARE_AGAIN` if it is not all there, or fails with
 * `TARE_ERROR_PROTOCOL`. */
TARE_MUST_USE tare_status tare_iec104_next(tare_slice *input, tare_iec104_frame *frame);

/** Takes a CP56Time2a, as UTC, in microseconds since 1970. Zero if it is invalid or marked so. A
 * cut one fails the reader. */
int64_t tare_iec104_read_time(tare_reader *reader);

/** An FT1.2 frame of IEC 60870-5-101. With no ASDU it has the fixed length. */
typedef struct tare_ft12_frame {
    bool single; /**< The one character E5, which has no other field. */
    uint8_t control;
    uint16_t address;
    tare_slice asdu;
} tare_ft12_frame;

/** `address_size` is 0, 1 or 2. Reading is as above, but a failure takes one byte, so that the next
 * call looks for a new start; it may also be `TARE_ERROR_CHECKSUM`. */
TARE_MUST_USE tare_status tare_ft12_next(tare_slice *input, size_t address_size,
                                         tare_ft12_frame *frame);
void tare_ft12_write(tare_writer *writer, size_t address_size, const tare_ft12_frame *frame);

/** How a point is sent. By default a bool is single, an i16 scaled, and any other number a float.
 */
enum {
    TARE_IEC104_SINGLE = 1,
    TARE_IEC104_DOUBLE, /**< A bool as off or on, or a number from 0 to 3. */
    TARE_IEC104_SCALED,
    TARE_IEC104_FLOAT,
    TARE_IEC104_COUNTER
};

typedef struct tare_iec104_mapping {
    uint32_t point;
    uint32_t address;         /**< From 1 to 16,777,215. */
    uint32_t command_address; /**< For a writable point. By default the same. */
    uint8_t form;
} tare_iec104_mapping;

/** Zero means the default. What it points to is not copied, and must outlast the station. */
typedef struct tare_iec104_config {
    tare_points *points;
    const tare_iec104_mapping *mappings; /**< By rising point. No two may share an address. */
    uint32_t count;
    const char *allowed;          /**< As in `tare/allow_list.h`: by default loopback alone. */
    uint16_t common_address;      /**< Default 1. */
    uint8_t k, w;                 /**< Default 12 and 8; `k` is at most 32. */
    uint32_t t1_ms, t2_ms, t3_ms; /**< Default 15, 10 and 20 s. Keep t2 below t1. */
    bool needs_select;            /**< Refuses a command that has not been selected. */
    /** How long a selection lasts, and how far a command's time tag may be off. Default 30,000. */
    uint32_t command_timeout_ms;
} tare_iec104_config;

typedef struct tare_iec104_station tare_iec104_station;
#define TARE_IEC104_SIZE TARE_TAKE_SIZE(2176 + 40 * sizeof(void *))

size_t tare_iec104_size(const tare_iec104_config *config);

/** Serves one controlling station at a time. `config` is copied, and `*address` gets the real port.
 * Fails as `tare_listen` does, with `TARE_ERROR_ADDRESS` for the allow-list, `TARE_ERROR_ARGUMENT`
 * for a mapping, `k` or the common address, or `TARE_ERROR_MEMORY`. */
TARE_MUST_USE tare_status tare_iec104_start(tare_loop *loop, const tare_iec104_config *config,
                                            tare_address *address, tare_memory *memory,
                                            tare_iec104_station **station);
/** Its memory is then free. */
void tare_iec104_stop(tare_iec104_station *station);

typedef struct tare_iec104_counters {
    uint32_t denied;    /**< Connections: not allowed, or while there is one. */
    uint32_t dropped;   /**< Connections that broke the protocol or timed out. */
    uint32_t rejected;  /**< Requests that got a negative reply. */
    uint32_t overflows; /**< Times that changes were lost, and every value was sent instead. */
} tare_iec104_counters;

/** Live counters, which last as long as the station. */
const tare_iec104_counters *tare_iec104_count(const tare_iec104_station *station);

TARE_END_DECLARATIONS
#endif
