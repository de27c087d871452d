#ifndef TARE_DNP3_OUTSTATION_H
#define TARE_DNP3_OUTSTATION_H

#include "../../net/sole_peer.h"
#include "dnp3_objects.h"

#define DNP3_REQUEST_LIMIT 512
#define DNP3_SELECTION_LIMIT 32
/* The control byte, the function and the indications. */
#define DNP3_RESPONSE_HEAD 4
#define DNP3_FIRST_BROADCAST 0xfffd
#define DNP3_BROADCAST_TO_CONFIRM 0xfffe

enum {
    DNP3_FIRST = 0x80,
    DNP3_FINAL = 0x40,
    DNP3_CONFIRM = 0x20,
    DNP3_UNSOLICITED = 0x10,
    DNP3_SEQUENCE = 0x0f
};

enum { DNP3_SELECT = 3, DNP3_OPERATE, DNP3_DIRECT_OPERATE, DNP3_DIRECT_OPERATE_SILENTLY };

/* The internal indications, with the first byte lowest. The classes are bits 1 to 3. */
enum {
    DNP3_BROADCAST = 0x0001,
    DNP3_NEED_TIME = 0x0010,
    DNP3_RESTARTED = 0x0080,
    DNP3_NO_FUNCTION = 0x0100,
    DNP3_NO_OBJECT = 0x0200,
    DNP3_BAD_PARAMETER = 0x0400,
    DNP3_OVERFLOW = 0x0800
};

typedef struct dnp3_event {
    int64_t time;
    uint64_t bits;
    uint32_t mapping;
    uint8_t quality;
    bool has_value, sent;
} dnp3_event;

/* What the last event of a mapping said. */
typedef struct dnp3_reported {
    double number;
    uint8_t quality;
    bool has_value;
} dnp3_reported;

/* A part of a read. */
typedef struct dnp3_selection {
    uint32_t next, end; /* Values: the mappings still to send. Events: how many may be. */
    uint8_t variation;
    uint8_t kinds, classes; /* Events: a bit for each that is wanted. */
} dnp3_selection;

/* All that begins afresh with a connection. */
typedef struct dnp3_session {
    tare_time heard, probed;
    tare_time confirm_by; /* Zero unless a response waits for its confirmation. */
    tare_time recorded, selected_at;
    tare_slice unsent, fragment; /* Of a frame, and of the response that it is from. */
    size_t input_size, request_size, answer_size, selected_size;
    uint32_t request_digest; /* Of the request that `answer` is for. */
    uint16_t faults;         /* Indications about the request in hand. */
    uint8_t segment_in, segment_out, frame_count;
    uint8_t sequence, unsolicited_sequence, selected_sequence, awaited;
    bool has_recorded, link_reset, probing, assembling, fragment_begins, silent;
    bool reading, read_begins; /* A read has a fragment to come. */
    uint8_t selection_count;
    dnp3_selection selections[DNP3_SELECTION_LIMIT];
    /* Commands that are being carried out. */
    tare_reader commands;
    dnp3_header header;
    uint8_t *awaited_status;
    bool operating;
    uint8_t input[TARE_DNP3_FRAME_LIMIT], output[TARE_DNP3_FRAME_LIMIT];
    uint8_t request[DNP3_REQUEST_LIMIT];
    /* The response to anything but a read. After a select, it has what was selected. */
    uint8_t answer[DNP3_REQUEST_LIMIT + 2];
} dnp3_session;

struct tare_dnp3_outstation {
    tare_task task;
    tare_timer timer;
    tare_dnp3_config config;
    tare_dnp3_counters counters;
    tare_sole_peer master;
    tare_points_cursor cursor;
    tare_point_command write;
    uint16_t indications; /* Those that last. */
    uint16_t told;        /* Those that the awaited confirmation would answer. */
    uint8_t enabled;      /* The classes that are sent unasked. */
    bool announced;
    bool broadcast_stays;                    /* Its indication lasts until it is confirmed. */
    uint32_t oldest, event_count, unsent[4]; /* The last by class. */
    dnp3_event *events;
    dnp3_reported *reported;
    uint32_t *mapping_of; /* By point; `UINT32_MAX` for none. */
    uint8_t *fragment;
    dnp3_session session;
};

/* The application layer. */

void tare_dnp3_take(tare_dnp3_outstation *self, tare_slice request, uint16_t destination);
/* Goes on with what is under way, and may set `session.fragment`. Returns false while a command
 * waits for its device, and nothing may be taken. */
bool tare_dnp3_advance(tare_dnp3_outstation *self);

/* Reads. */

/* The index of the first mapping that is not before this one. */
uint32_t tare_dnp3_find(const tare_dnp3_config *config, unsigned kind, uint32_t index);
void tare_dnp3_select_objects(tare_dnp3_outstation *self, tare_reader *headers);
/* Returns whether all that was selected has been written. */
bool tare_dnp3_write_values(tare_dnp3_outstation *self, tare_writer *fragment);

/* Events. */

void tare_dnp3_note_value(tare_dnp3_outstation *self, const tare_sample *sample, bool quietly);
void tare_dnp3_collect(tare_dnp3_outstation *self);
/* Marks those that it writes as sent. Returns as for values. */
bool tare_dnp3_write_events(tare_dnp3_outstation *self, tare_writer *fragment,
                            dnp3_selection *selections, size_t count);
/* Drops the sent ones, or makes them unsent again. */
void tare_dnp3_settle_events(tare_dnp3_outstation *self, bool confirmed);

/* Commands. */

/* Copies the objects to the answer, and checks them. `session.operating` says if there is more. */
void tare_dnp3_begin_commands(tare_dnp3_outstation *self, unsigned function, tare_slice objects);
/* Returns whether all have their status. */
bool tare_dnp3_operate(tare_dnp3_outstation *self);

#endif
