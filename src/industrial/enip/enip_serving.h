/* What the parts of the adapter share. */
#ifndef TARE_ENIP_SERVING_H
#define TARE_ENIP_SERVING_H

#include "enip_wire.h"
#include <tare/enip_adapter.h>

/* The most that an ordinary Forward Open can ask for. It counts the message's sequence number. */
#define CONNECTION_SIZE 511

/* The status codes of the header. */
enum { BAD_COMMAND = 1, BAD_DATA = 3, BAD_SESSION = 0x64, BAD_LENGTH = 0x65, BAD_VERSION = 0x69 };

/* General status codes, and a request that waits for a point's driver. */
enum {
    CIP_SUCCESS = 0,
    CIP_CONNECTION_FAILURE = 1,
    CIP_BAD_SEGMENT = 4,
    CIP_NO_OBJECT = 5,
    CIP_NO_SERVICE = 8,
    CIP_BAD_VALUE = 9,
    CIP_LIST_ERROR = 0x0a,
    CIP_STATE_CONFLICT = 0x0c,
    CIP_NOT_SETTABLE = 0x0e,
    CIP_REPLY_TOO_LARGE = 0x11,
    CIP_TOO_LITTLE = 0x13,
    CIP_NO_ATTRIBUTE = 0x14,
    CIP_TOO_MUCH = 0x15,
    CIP_STORE_FAILURE = 0x19,
    CIP_EMBEDDED_ERROR = 0x1e,
    CIP_BAD_PARAMETER = 0x20,
    CIP_BAD_PATH_SIZE = 0x26,
    CIP_LATER = -1
};

/* How far a request has come. One that has to wait is read again from its start. */
typedef struct enip_progress {
    uint32_t members;    /* Of the assembly, those whose writes have begun. */
    uint16_t parts;      /* Of a Multiple Service Packet, those that are answered. */
    uint16_t reply_size; /* After them. */
    bool waiting, part_failed, store_failed;
    bool repeated; /* Its writes have been done before. */
} enip_progress;

typedef struct enip_session {
    tare_task task;
    tare_timer timer;
    tare_enip_adapter *adapter;
    tare_stream *stream; /* NULL when the slot is free. */
    tare_time active;
    tare_slice unsent;
    tare_point_command write;
    enip_progress progress;
    uint32_t handle;             /* Zero until it is registered. */
    uint16_t received, unwanted; /* The second is what is left of a frame that is too long. */
    uint8_t request[ENIP_FRAME], reply[ENIP_HEADER + 20 + CONNECTION_SIZE];
} enip_session;

typedef struct enip_connection {
    tare_time deadline, timeout;
    uint8_t triad[8];      /* Its serial number, and the originator's vendor and serial number. */
    enip_session *session; /* NULL when the slot is free. */
    uint32_t own_id, peer_id;
    uint16_t reply_limit, sequence;
    bool heard, store_failed;
} enip_connection;

struct tare_enip_adapter {
    tare_task task;
    tare_timer timer;
    tare_enip_config config;
    tare_enip_counters counters;
    tare_listener *listener;
    tare_endpoint *endpoint;
    tare_stream *newcomer; /* Allowed, and waiting for a slot. */
    enip_connection *connections;
    uint32_t last_id;
    bool crowded;
    enip_session sessions[];
};

/* enip_commands.c. Appends the data for one of the three lists, or returns false. */
bool tare_enip_list(tare_enip_adapter *adapter, uint16_t command, const tare_address *local,
                    tare_writer *reply);
/* Puts any reply in `unsent`. `TARE_AGAIN` while it waits, and `TARE_END` to end the session. */
tare_status tare_enip_answer(enip_session *session, tare_enip_frame *frame);

/* enip_router.c. Appends the whole reply, or returns false to be called again. */
bool tare_enip_route(enip_session *session, tare_slice message, bool connected, tare_writer *reply);

/* The objects return a general status. The reply's own header is in place, for the connection
 * manager to add to. */
int tare_enip_serve_object(enip_session *session, const tare_cip_request *request,
                           tare_writer *reply);
int tare_enip_serve_manager(enip_session *session, const tare_cip_request *request,
                            tare_writer *reply);
void tare_enip_write_identity(const tare_enip_adapter *adapter, tare_writer *reply);

/* enip_assembly.c. An assembly is the run of members from `first`. */
bool tare_enip_check_members(const tare_enip_config *config);
const tare_enip_member *tare_enip_find_assembly(const tare_enip_config *config, uint32_t instance);
size_t tare_enip_assembly_size(const tare_enip_config *config, const tare_enip_member *first);
int tare_enip_get_assembly(const tare_enip_config *config, const tare_enip_member *first,
                           tare_writer *reply);
int tare_enip_set_assembly(enip_session *session, const tare_enip_member *first, tare_slice data);

/* enip_manager.c. Replaces an Unconnected Send's `*message` with the one in it. */
int tare_enip_unwrap(const tare_cip_request *request, tare_slice *message, tare_writer *reply);
enip_connection *tare_enip_find_connection(enip_session *session, uint32_t id);
/* Closes the session's connections that are due by `now`. Returns the next deadline among the
 * others, or `TARE_NEVER`. */
tare_time tare_enip_expire(enip_session *session, tare_time now);

#endif
