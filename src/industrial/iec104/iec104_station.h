#ifndef TARE_IEC104_STATION_H
#define TARE_IEC104_STATION_H

#include "../../net/sole_peer.h"
#include <tare/iec104.h>
#include <tare/reader.h>

#define IEC104_WINDOW_LIMIT 32
#define IEC104_ASDU_LIMIT 249
/* The type, the count, the cause, the originator and the common address. */
#define IEC104_HEAD 6
/* A command with a float and a time tag. */
#define IEC104_COMMAND_LIMIT 21
/* With more bytes of replies than this, requests are not confirmed, and so the master waits. */
#define IEC104_BACKLOG (2 * (1 + IEC104_COMMAND_LIMIT))

enum {
    IEC104_SPONTANEOUS = 3,
    IEC104_INITIALISED,
    IEC104_REQUESTED,
    IEC104_ACTIVATE,
    IEC104_ACTIVATED,
    IEC104_DEACTIVATE,
    IEC104_DEACTIVATED,
    IEC104_TERMINATED,
    IEC104_INTERROGATED = 20,
    IEC104_COUNTED = 37,
    IEC104_UNKNOWN_TYPE = 44,
    IEC104_UNKNOWN_CAUSE,
    IEC104_UNKNOWN_STATION,
    IEC104_UNKNOWN_OBJECT,
    IEC104_NEGATIVE = 0x40,
    IEC104_TEST = 0x80
};

/* A request that is still being served, kept for the replies that repeat it. */
typedef struct iec104_request {
    uint8_t size; /* Zero if there is none. */
    uint8_t bytes[IEC104_COMMAND_LIMIT];
} iec104_request;

/* All that begins afresh with a connection. */
typedef struct iec104_session {
    tare_time heard, owing_since, tested, selected_at;
    struct {
        tare_time time;
        uint64_t change; /* The last that the frame, or one before it, has told. */
    } unconfirmed[IEC104_WINDOW_LIMIT];
    uint16_t next, confirmed, expected, owed;
    uint16_t admitted; /* What the master has been told of `expected`. */
    uint8_t answer;    /* The U frame to send. */
    bool started, stopping, testing;
    bool activated; /* The first reply is a termination, whose confirmation has gone. */
    iec104_request selected, command, interrogations[2]; /* Of values, and of counters. */
    uint32_t interrogated[2];
    tare_status result; /* Of the command. */
    size_t input_size, replies_size;
    tare_slice unsent;
    uint8_t input[255], output[255];
    /* ASDUs that wait for the window, each after its size. A command's termination stands for its
     * confirmation too. */
    uint8_t replies[IEC104_BACKLOG + (IEC104_WINDOW_LIMIT + 1) * (1 + IEC104_COMMAND_LIMIT)];
} iec104_session;

struct tare_iec104_station {
    tare_task task;
    tare_timer timer;
    tare_iec104_config config;
    tare_iec104_counters counters;
    tare_sole_peer master;
    tare_points_cursor cursor;
    uint64_t told, settled; /* The last change that was sent, and the last that was confirmed. */
    uint64_t following;     /* The number that the next change has. */
    tare_point_command write;
    bool announced;
    iec104_session session;
};

static inline uint8_t iec104_form_of(const tare_iec104_station *station,
                                     const tare_iec104_mapping *mapping) {
    uint8_t type = tare_points_definition(station->config.points, mapping->point)->type;
    return mapping->form            ? mapping->form
           : type == TARE_TYPE_BOOL ? TARE_IEC104_SINGLE
           : type == TARE_TYPE_I16  ? TARE_IEC104_SCALED
                                    : TARE_IEC104_FLOAT;
}

/* Keeps the mark of a test. */
static inline void iec104_set_cause(uint8_t *asdu, unsigned cause) {
    asdu[2] = (uint8_t)(cause | (asdu[2] & IEC104_TEST));
}

/* Acts on an ASDU, and queues the replies. A failure ends the connection. */
TARE_MUST_USE tare_status tare_iec104_take(tare_iec104_station *station, tare_slice asdu);

/* Queues the replies to a command that has its result. */
TARE_MUST_USE tare_status tare_iec104_finish_command(tare_iec104_station *station);

/* The next ASDU to send, if there is one. */
void tare_iec104_report(tare_iec104_station *station, tare_writer *asdu);

/* A whole ASDU with one point's value. */
void tare_iec104_write_point(const tare_iec104_station *station, tare_writer *asdu,
                             const tare_iec104_mapping *mapping, uint8_t cause, uint8_t originator);

/* CP56Time2a, in UTC. A time outside the years 2000 to 2099 is marked invalid. */
void tare_iec104_write_time(tare_writer *writer, int64_t time);

#endif
