/* What the controlling station asks: interrogations, commands, the clock and tests. */
#include "iec104_station.h"

#include "../../points/value_fit.h"
#include <string.h>

enum {
    SINGLE_COMMAND = 45,
    DOUBLE_COMMAND,
    NORMALISED_SET_POINT = 48,
    SCALED_SET_POINT,
    FLOAT_SET_POINT,
    WITH_TIME = 13, /* Added to any of those. */
    INTERROGATION = 100,
    COUNTER_INTERROGATION,
    READ,
    CLOCK,
    TEST,
    TIMED_TEST = 107
};

#define EVERY_STATION 0xffff
#define SELECT 0x80
#define TIME_SIZE 7

static tare_status queue(iec104_session *session, tare_slice asdu) {
    tare_writer replies = tare_writer_of(session->replies, sizeof session->replies);
    replies.size = session->replies_size;
    tare_write_prefixed(&replies, asdu, 1);
    session->replies_size = replies.size;
    return replies.status;
}

/* Repeats the request with another cause. */
static tare_status mirror(tare_iec104_station *station, tare_slice request, unsigned cause) {
    iec104_session *session = &station->session;
    uint8_t *copy = session->replies + session->replies_size + 1;
    tare_status status = queue(session, request);
    if (status == TARE_OK) {
        iec104_set_cause(copy, cause);
    }
    station->counters.rejected += (cause & IEC104_NEGATIVE) != 0;
    return status;
}

static unsigned verdict(unsigned cause, bool good) {
    return cause | (good ? 0 : IEC104_NEGATIVE);
}

static void keep(iec104_request *kept, tare_slice request) {
    memcpy(kept->bytes, request.data, request.size);
    kept->size = (uint8_t)request.size;
}

static const tare_iec104_mapping *find(const tare_iec104_config *config, uint32_t address,
                                       bool for_command) {
    for (const tare_iec104_mapping *each = config->mappings;
         each < config->mappings + config->count; each++) {
        if (address ==
            (for_command && each->command_address ? each->command_address : each->address)) {
            return each;
        }
    }
    return NULL;
}

/* The bytes after the object's address, or -1 for a type that is not served. */
static int body_size(unsigned type) {
    static const int8_t commands[] = {1, 1, -1, 3, 3, 5};
    static const int8_t others[] = {1, 1, 0, TIME_SIZE, 2, -1, -1, 2 + TIME_SIZE};
    bool timed = type - (SINGLE_COMMAND + WITH_TIME) < sizeof commands;
    unsigned plain = type - SINGLE_COMMAND - (timed ? WITH_TIME : 0);
    if (plain < sizeof commands) {
        return commands[plain] < 0 ? -1 : commands[plain] + (timed ? TIME_SIZE : 0);
    }
    return type - INTERROGATION < sizeof others ? others[type - INTERROGATION] : -1;
}

typedef struct order {
    tare_value value;
    size_t compared; /* The bytes of the ASDU up to the qualifier, which has the select bit. */
    bool selects, good;
} order;

static order read_order(const tare_iec104_station *station, tare_slice request, uint8_t form) {
    tare_reader body = tare_reader_of(tare_slice_after(request, IEC104_HEAD + 3));
    bool timed = request.data[0] > FLOAT_SET_POINT;
    unsigned type = request.data[0] - (timed ? (unsigned)WITH_TIME : 0);
    order found = {.good = form == TARE_IEC104_SCALED || form == TARE_IEC104_FLOAT};
    if (type == FLOAT_SET_POINT) {
        found.value = tare_value_of_bits(tare_read_le(&body, 4), TARE_TYPE_F32);
    } else if (type > DOUBLE_COMMAND) {
        found.value = tare_value_of_bits(tare_read_le(&body, 2), TARE_TYPE_I16);
    }
    if (type == NORMALISED_SET_POINT) {
        found.value = tare_value_f32((float)found.value.as.integer / 32768);
    }
    found.compared = request.size - body.rest.size;
    unsigned qualifier = tare_read_u8(&body);
    found.selects = qualifier & SELECT;
    if (type <= DOUBLE_COMMAND) {
        unsigned state = type == SINGLE_COMMAND ? (qualifier & 1) + 1 : qualifier & 3;
        found.good = form <= TARE_IEC104_DOUBLE && (state == 1 || state == 2);
        found.value = tare_value_bool(state == 2);
    }
    if (timed) {
        /* A command that has been on its way for long may no longer be wanted. */
        int64_t sent = tare_iec104_read_time(&body);
        int64_t off = tare_points_now(station->config.points) - sent;
        found.good = found.good && sent &&
                     (uint64_t)(off < 0 ? -off : off) <=
                         TARE_MILLISECONDS(station->config.command_timeout_ms);
    }
    return found;
}

static bool is_selected(const tare_iec104_station *station, tare_slice request, size_t compared) {
    const iec104_session *session = &station->session;
    const uint8_t *selected = session->selected.bytes;
    return session->selected.size && selected[0] == request.data[0] &&
           !((selected[2] ^ request.data[2]) & IEC104_TEST) &&
           memcmp(selected + IEC104_HEAD, request.data + IEC104_HEAD, compared - IEC104_HEAD) ==
               0 &&
           ((selected[compared] ^ request.data[compared]) & ~SELECT) == 0 &&
           tare_task_now(&station->task) - session->selected_at <=
               TARE_MILLISECONDS(station->config.command_timeout_ms);
}

static tare_status take_command(tare_iec104_station *station, tare_slice request, unsigned cause,
                                uint32_t address) {
    iec104_session *session = &station->session;
    tare_points *points = station->config.points;
    const tare_iec104_mapping *mapping = find(&station->config, address, true);
    if (!mapping || !tare_points_definition(points, mapping->point)->writable) {
        return mirror(station, request, verdict(IEC104_UNKNOWN_OBJECT, false));
    }
    uint8_t form = iec104_form_of(station, mapping);
    order given = read_order(station, request, form);
    bool selected = is_selected(station, request, given.compared);
    /* One that follows a selection must be what was selected. */
    bool contradicts =
        session->selected.size && !selected &&
        memcmp(session->selected.bytes + IEC104_HEAD, request.data + IEC104_HEAD, 3) == 0;
    session->selected.size = 0;
    if (cause == IEC104_DEACTIVATE) {
        return mirror(station, request, verdict(IEC104_DEACTIVATED, selected || contradicts));
    }
    if (form == TARE_IEC104_DOUBLE &&
        tare_points_definition(points, mapping->point)->type != TARE_TYPE_BOOL) {
        given.value = tare_value_integer(given.value.as.integer + 1);
    }
    bool good = given.good && !session->command.size &&
                (given.selects || selected || !(contradicts || station->config.needs_select)) &&
                tare_points_check(points, mapping->point, &given.value) == TARE_OK;
    if (good && given.selects) {
        keep(&session->selected, request);
        session->selected_at = tare_task_now(&station->task);
    }
    /* A request that is marked as a test must not act. */
    if (!good || given.selects || (request.data[2] & IEC104_TEST)) {
        return mirror(station, request, verdict(IEC104_ACTIVATED, good));
    }
    keep(&session->command, request);
    session->result =
        tare_points_write(points, &station->write, mapping->point, given.value, &station->task);
    return tare_iec104_finish_command(station);
}

tare_status tare_iec104_finish_command(tare_iec104_station *station) {
    iec104_session *session = &station->session;
    tare_slice request = tare_slice_of(session->command.bytes, session->command.size);
    if (request.size && session->result == TARE_AGAIN) {
        session->result = tare_point_command_result(&station->write);
    }
    if (!request.size || session->result == TARE_AGAIN) {
        return TARE_OK;
    }
    session->command.size = 0;
    return mirror(station, request,
                  session->result == TARE_OK ? IEC104_TERMINATED
                                             : verdict(IEC104_ACTIVATED, false));
}

/* There are no groups, and counters are read but not frozen or reset. */
static tare_status take_interrogation(tare_iec104_station *station, tare_slice request,
                                      unsigned cause) {
    bool counters = request.data[0] == COUNTER_INTERROGATION;
    iec104_request *running = &station->session.interrogations[counters];
    if (cause == IEC104_DEACTIVATE) {
        bool was_running = running->size;
        running->size = 0;
        return mirror(station, request, verdict(IEC104_DEACTIVATED, was_running));
    }
    bool good =
        !running->size && request.data[IEC104_HEAD + 3] == (counters ? 5 : IEC104_INTERROGATED);
    if (good) {
        keep(running, request);
        station->session.interrogated[counters] = 0;
    }
    return mirror(station, request, verdict(IEC104_ACTIVATED, good));
}

static tare_status take_read(tare_iec104_station *station, tare_slice request, uint32_t address) {
    uint8_t bytes[IEC104_COMMAND_LIMIT];
    tare_writer asdu = tare_writer_of(bytes, sizeof bytes);
    const tare_iec104_mapping *mapping = find(&station->config, address, false);
    if (!mapping) {
        return mirror(station, request, verdict(IEC104_UNKNOWN_OBJECT, false));
    }
    tare_iec104_write_point(station, &asdu, mapping, IEC104_REQUESTED, request.data[3]);
    return queue(&station->session, tare_written(&asdu));
}

static tare_status take_known(tare_iec104_station *station, tare_slice request) {
    tare_reader body = tare_reader_of(tare_slice_after(request, IEC104_HEAD));
    uint32_t address = tare_read_le(&body, 3);
    unsigned type = request.data[0];
    unsigned cause = request.data[2] & ~(unsigned)IEC104_TEST;
    if (cause != (type == READ ? IEC104_REQUESTED : IEC104_ACTIVATE) &&
        (cause != IEC104_DEACTIVATE || type > INTERROGATION)) {
        return mirror(station, request, verdict(IEC104_UNKNOWN_CAUSE, false));
    }
    if (type < INTERROGATION || type == READ) {
        return type == READ ? take_read(station, request, address)
                            : take_command(station, request, cause, address);
    }
    if (address) {
        return mirror(station, request, verdict(IEC104_UNKNOWN_OBJECT, false));
    }
    if (type < CLOCK) {
        return take_interrogation(station, request, cause);
    }
    int64_t time = type == CLOCK ? tare_iec104_read_time(&body) : 0;
    if (time && !(request.data[2] & IEC104_TEST)) {
        tare_points_set_clock(station->config.points, time);
    }
    return mirror(station, request, verdict(IEC104_ACTIVATED, time || type != CLOCK));
}

tare_status tare_iec104_take(tare_iec104_station *station, tare_slice asdu) {
    if (asdu.size < IEC104_HEAD) {
        return TARE_ERROR_PROTOCOL;
    }
    tare_reader field = tare_reader_of(tare_slice_after(asdu, 4));
    uint32_t common = tare_read_le(&field, 2);
    unsigned type = asdu.data[0];
    bool to_all = common == EVERY_STATION && type >= INTERROGATION && type <= CLOCK && type != READ;
    int size = body_size(type);
    if (common != station->config.common_address && !to_all) {
        return mirror(station, asdu, verdict(IEC104_UNKNOWN_STATION, false));
    }
    if (size < 0) {
        return mirror(station, asdu, verdict(IEC104_UNKNOWN_TYPE, false));
    }
    if (asdu.size != IEC104_HEAD + 3 + (size_t)size || (asdu.data[1] & 0x7f) != 1) {
        return TARE_ERROR_PROTOCOL;
    }
    /* The replies have the station's own address. */
    iec104_request own;
    keep(&own, asdu);
    own.bytes[4] = (uint8_t)station->config.common_address;
    own.bytes[5] = (uint8_t)(station->config.common_address >> 8);
    return take_known(station, tare_slice_of(own.bytes, own.size));
}
