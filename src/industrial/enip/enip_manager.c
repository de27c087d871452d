/* The connection manager: routes that end here, and connections of class 3. */
#include "enip_serving.h"

#include "../../core/endian.h"
#include "../../core/usage.h"
#include <string.h>

enum { FORWARD_CLOSE = 0x4e, FORWARD_OPEN = 0x54, LARGE_FORWARD_OPEN = 0x5b };

/* Extended status codes. */
enum {
    DUPLICATE_CONNECTION = 0x100,
    BAD_TRANSPORT = 0x103,
    NO_CONNECTION = 0x107,
    BAD_SIZE = 0x109,
    BAD_INTERVAL = 0x111,
    OUT_OF_CONNECTIONS = 0x113,
    OTHER_PRODUCT = 0x114,
    OTHER_DEVICE_TYPE = 0x115,
    OTHER_REVISION = 0x116,
    NO_PORT = 0x311,
    NO_LINK = 0x312,
    BAD_CONNECTION_PATH = 0x315
};

#define BACKPLANE 1
#define SERVER_OF_CLASS_3 0x83
#define COMPATIBLE_REVISION 0x80U
#define FIRST_TIMEOUT TARE_SECONDS(10)
/* A sequence number and a reply's status. */
#define SMALLEST_SIZE 6

/* Clients that are made for controllers ask for slot 0, so that is the adapter too. */
static unsigned follow_route(tare_reader *path) {
    tare_read_if(path, TARE_TEXT("\1\0"));
    return !path->rest.size || path->rest.data[0] >= 0x20 ? 0
           : path->rest.data[0] == BACKPLANE              ? NO_LINK
                                                          : NO_PORT;
}

static int refuse(tare_writer *reply, unsigned extended) {
    reply->data[3] = extended == BAD_SIZE ? 2 : 1;
    tare_write_le(reply, extended, 2);
    if (extended == BAD_SIZE) {
        tare_write_le(reply, CONNECTION_SIZE, 2);
    }
    return CIP_CONNECTION_FAILURE;
}

int tare_enip_unwrap(const tare_cip_request *request, tare_slice *message, tare_writer *reply) {
    tare_reader data = tare_reader_of(request->data);
    size_t size = tare_read_le(&data, 4) >> 16;
    *message = tare_read_bytes(&data, size);
    tare_read_bytes(&data, size % 2);
    uint32_t words = tare_read_le(&data, 2) & 0xff;
    tare_reader route = tare_reader_of(tare_read_bytes(&data, 2 * (size_t)words));
    unsigned fault = follow_route(&route);
    if (data.status != TARE_OK || !size) {
        return CIP_TOO_LITTLE;
    }
    if (!route.rest.size) {
        return CIP_SUCCESS;
    }
    refuse(reply, fault ? fault : BAD_CONNECTION_PATH);
    tare_write_le(reply, (uint32_t)route.rest.size / 2, 2);
    return CIP_CONNECTION_FAILURE;
}

static bool differs(uint32_t wanted, uint32_t own) {
    return wanted && wanted != own;
}

/* In an electronic key, zero matches anything. */
static unsigned check_key(const tare_enip_identity *identity, tare_reader *path) {
    bool other_vendor = differs(tare_read_le(path, 2), identity->vendor);
    bool other_type = differs(tare_read_le(path, 2), identity->device_type);
    bool other_product = differs(tare_read_le(path, 2), identity->product_code);
    uint32_t major = tare_read_u8(path);
    uint32_t minor = tare_read_u8(path);
    bool other_revision =
        differs(major & ~COMPATIBLE_REVISION, identity->major) ||
        (major & COMPATIBLE_REVISION ? minor > identity->minor : differs(minor, identity->minor));
    return other_vendor || other_product ? OTHER_PRODUCT
           : other_type                  ? OTHER_DEVICE_TYPE
           : other_revision              ? OTHER_REVISION
                                         : 0;
}

static unsigned check_path(const tare_enip_identity *identity, tare_slice bytes) {
    tare_reader path = tare_reader_of(bytes);
    tare_cip_request target;
    unsigned fault = follow_route(&path);
    if (!fault && tare_read_if(&path, TARE_TEXT("\x34\4"))) {
        fault = check_key(identity, &path);
    }
    bool is_router = tare_cip_read_path(&path, &target) && target.class_id == TARE_CIP_ROUTER &&
                     target.instance == 1;
    return fault || is_router ? fault : BAD_CONNECTION_PATH;
}

static enip_connection *find_triad(tare_enip_adapter *adapter, const uint8_t triad[8]) {
    for (uint32_t i = 0; i < adapter->config.connections; i++) {
        enip_connection *each = &adapter->connections[i];
        if (each->session && memcmp(each->triad, triad, sizeof each->triad) == 0) {
            return each;
        }
    }
    return NULL;
}

static unsigned admit(tare_enip_adapter *adapter, enip_connection *wanted) {
    if (find_triad(adapter, wanted->triad)) {
        return DUPLICATE_CONNECTION;
    }
    for (uint32_t i = 0; i < adapter->config.connections; i++) {
        if (!adapter->connections[i].session) {
            wanted->own_id = ++adapter->last_id;
            adapter->connections[i] = *wanted;
            tare_usage_add(&adapter->counters.connections);
            return 0;
        }
    }
    adapter->counters.connections.refusals++;
    return OUT_OF_CONNECTIONS;
}

static int open_connection(enip_session *session, const tare_cip_request *request,
                           tare_writer *reply) {
    size_t width = request->service == LARGE_FORWARD_OPEN ? 4 : 2;
    uint32_t size_mask = width == 4 ? UINT16_MAX : CONNECTION_SIZE;
    tare_reader data = tare_reader_of(tare_slice_after(request->data, 6));
    enip_connection wanted = {.session = session, .peer_id = tare_read_le(&data, 4)};
    tare_slice triad = tare_read_bytes(&data, sizeof wanted.triad);
    uint32_t multiplier = tare_read_le(&data, 4) & 0xff;
    uint32_t interval = tare_read_le(&data, 4);
    uint32_t request_size = tare_read_le(&data, width) & size_mask;
    uint32_t reply_interval = tare_read_le(&data, 4);
    uint32_t reply_size = tare_read_le(&data, width) & size_mask;
    uint8_t transport = tare_read_u8(&data);
    tare_slice path = tare_read_bytes(&data, 2 * (size_t)tare_read_u8(&data));
    if (data.status != TARE_OK) {
        return CIP_TOO_LITTLE;
    }
    memcpy(wanted.triad, triad.data, triad.size);
    wanted.reply_limit = (uint16_t)(reply_size - 2);
    wanted.timeout = (tare_time)interval * (4U << multiplier % 8);
    wanted.deadline = tare_task_now(&session->task) +
                      (wanted.timeout > FIRST_TIMEOUT ? wanted.timeout : FIRST_TIMEOUT);
    unsigned fault = (transport & 0x8f) != SERVER_OF_CLASS_3 ? BAD_TRANSPORT
                     : !interval || multiplier > 7           ? BAD_INTERVAL
                     : request_size > CONNECTION_SIZE || reply_size > CONNECTION_SIZE ||
                             reply_size < SMALLEST_SIZE
                         ? BAD_SIZE
                         : check_path(&session->adapter->config.identity, path);
    if (fault || (fault = admit(session->adapter, &wanted))) {
        refuse(reply, fault);
        tare_write_bytes(reply, triad);
    } else {
        tare_write_le(reply, wanted.own_id, 4);
        tare_write_le(reply, wanted.peer_id, 4);
        tare_write_bytes(reply, triad);
        tare_write_le(reply, interval, 4);
        tare_write_le(reply, reply_interval, 4);
    }
    tare_write_le(reply, 0, 2);
    return fault ? CIP_CONNECTION_FAILURE : CIP_SUCCESS;
}

static void release(enip_connection *connection) {
    connection->session->adapter->counters.connections.used--;
    connection->session = NULL;
}

static int close_connection(enip_session *session, const tare_cip_request *request,
                            tare_writer *reply) {
    tare_slice triad = tare_slice_first(tare_slice_after(request->data, 2), 8);
    if (triad.size < 8) {
        return CIP_TOO_LITTLE;
    }
    enip_connection *connection = find_triad(session->adapter, triad.data);
    int status = CIP_SUCCESS;
    if (connection && connection->session == session) {
        release(connection);
    } else {
        status = refuse(reply, NO_CONNECTION);
    }
    tare_write_bytes(reply, triad);
    tare_write_le(reply, 0, 2);
    return status;
}

int tare_enip_serve_manager(enip_session *session, const tare_cip_request *request,
                            tare_writer *reply) {
    return request->service == FORWARD_OPEN || request->service == LARGE_FORWARD_OPEN
               ? open_connection(session, request, reply)
           : request->service == FORWARD_CLOSE ? close_connection(session, request, reply)
                                               : tare_enip_serve_object(session, request, reply);
}

enip_connection *tare_enip_find_connection(enip_session *session, uint32_t id) {
    for (uint32_t i = 0; i < session->adapter->config.connections; i++) {
        enip_connection *each = &session->adapter->connections[i];
        if (each->session == session && each->own_id == id) {
            return each;
        }
    }
    return NULL;
}

tare_time tare_enip_expire(enip_session *session, tare_time now) {
    const tare_enip_adapter *adapter = session->adapter;
    tare_time next = TARE_NEVER;
    for (uint32_t i = 0; adapter->counters.connections.used && i < adapter->config.connections;
         i++) {
        enip_connection *each = &adapter->connections[i];
        if (each->session == session && each->deadline <= now) {
            release(each);
        } else if (each->session == session && each->deadline < next) {
            next = each->deadline;
        }
    }
    return next;
}
