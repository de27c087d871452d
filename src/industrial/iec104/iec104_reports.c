/* What the station sends: replies first, then changes, then what is left of an interrogation. */
#include "iec104_station.h"

#include "../../core/search.h"
#include "../../points/value_fit.h"
#include <string.h>

enum { OVERFLOW = 0x01, NOT_TOPICAL = 0x40, INVALID = 0x80 };

#define END_OF_INITIALISATION 70
/* The address, a counter with its flags, and a time. */
#define LONGEST_OBJECT 15

static uint8_t type_of(uint8_t form, bool timed) {
    static const uint8_t types[][2] = {{1, 30}, {3, 31}, {11, 35}, {13, 36}, {15, 37}};
    return types[form - 1][timed];
}

static void write_head(const tare_iec104_station *station, tare_writer *asdu, uint8_t type,
                       uint8_t cause, uint8_t originator) {
    const uint8_t fields[] = {type, 0, cause, originator};
    tare_write_bytes(asdu, tare_slice_of(fields, sizeof fields));
    tare_write_le(asdu, station->config.common_address, 2);
}

static void write_object(tare_writer *asdu, uint32_t address, uint8_t form,
                         const tare_sample *sample) {
    tare_value value = sample->value;
    unsigned flags = !sample->has_value || sample->quality == TARE_QUALITY_BAD ? INVALID
                     : sample->quality == TARE_QUALITY_UNCERTAIN               ? NOT_TOPICAL
                                                                               : 0;
    asdu->data[1]++;
    tare_write_le(asdu, address, 3);
    if (form == TARE_IEC104_SINGLE ||
        (form == TARE_IEC104_DOUBLE && value.type == TARE_TYPE_BOOL)) {
        flags |= (unsigned)(tare_value_number(value) != 0) + (form == TARE_IEC104_DOUBLE);
    } else if (form == TARE_IEC104_DOUBLE) {
        bool beyond = tare_value_fit(&value, TARE_TYPE_U16) || value.as.integer > 3;
        flags |= beyond ? INVALID : (unsigned)value.as.integer;
    } else if (form == TARE_IEC104_COUNTER) {
        /* It wraps, and has no flag but this one. */
        bool beyond =
            tare_value_fit(&value, value.type == TARE_TYPE_U32 ? TARE_TYPE_U32 : TARE_TYPE_I32);
        flags = beyond || flags ? INVALID : 0;
        tare_write_le(asdu, (uint32_t)value.as.integer, 4);
    } else {
        bool scaled = form == TARE_IEC104_SCALED;
        flags |= tare_value_fit(&value, scaled ? TARE_TYPE_I16 : TARE_TYPE_F32) ? OVERFLOW : 0;
        tare_write_le(asdu, (uint32_t)tare_value_bits(value) & (scaled ? UINT16_MAX : UINT32_MAX),
                      scaled ? 2 : 4);
    }
    tare_write_u8(asdu, (uint8_t)flags);
}

/* Whether the ASDU, which may be empty, can take one more of this type. */
static bool can_take(const tare_writer *asdu, uint8_t type) {
    return !asdu->size || (asdu->data[0] == type && asdu->capacity - asdu->size >= LONGEST_OBJECT);
}

void tare_iec104_write_point(const tare_iec104_station *station, tare_writer *asdu,
                             const tare_iec104_mapping *mapping, uint8_t cause,
                             uint8_t originator) {
    uint8_t form = iec104_form_of(station, mapping);
    tare_sample sample;
    tare_points_get(station->config.points, mapping->point, &sample);
    if (!asdu->size) {
        write_head(station, asdu, type_of(form, false), cause, originator);
    }
    write_object(asdu, mapping->address, form, &sample);
}

static const tare_iec104_mapping *mapping_of(const tare_iec104_config *config, uint32_t point) {
    uint32_t at;
    TARE_SEARCH(at, config->count, config->mappings[at].point < point);
    return at < config->count && config->mappings[at].point == point ? &config->mappings[at] : NULL;
}

static void report_changes(tare_iec104_station *station, tare_writer *asdu) {
    tare_sample change;
    tare_status status;
    while ((status = tare_points_peek(&station->cursor, &change)) != TARE_AGAIN) {
        const tare_iec104_mapping *mapping =
            status == TARE_OK ? mapping_of(&station->config, change.point) : NULL;
        if (mapping) {
            uint8_t form = iec104_form_of(station, mapping);
            if (!can_take(asdu, type_of(form, true))) {
                return;
            }
            if (!asdu->size) {
                write_head(station, asdu, type_of(form, true), IEC104_SPONTANEOUS, 0);
            }
            write_object(asdu, mapping->address, form, &change);
            tare_iec104_write_time(asdu, change.time);
        }
        /* Changes are numbered without a gap. The values that follow an overflow are not changes,
         * so until one follows them, a new connection must start before the overflow. */
        station->counters.overflows += status != TARE_OK;
        if (status == TARE_OK && change.sequence == station->following) {
            station->told = change.sequence;
        }
        station->following = status == TARE_OK ? change.sequence + 1 : 0;
        tare_points_consume(&station->cursor);
    }
}

static void interrogate(tare_iec104_station *station, tare_writer *asdu, bool counters) {
    iec104_request *request = &station->session.interrogations[counters];
    uint32_t *next = &station->session.interrogated[counters];
    for (; request->size && *next < station->config.count; ++*next) {
        const tare_iec104_mapping *mapping = &station->config.mappings[*next];
        uint8_t form = iec104_form_of(station, mapping);
        if ((form == TARE_IEC104_COUNTER) != counters) {
            continue;
        }
        if (!can_take(asdu, type_of(form, false))) {
            return;
        }
        tare_iec104_write_point(station, asdu, mapping,
                                counters ? IEC104_COUNTED : IEC104_INTERROGATED, request->bytes[3]);
    }
    if (request->size && !asdu->size) {
        iec104_set_cause(request->bytes, IEC104_TERMINATED);
        tare_write_bytes(asdu, tare_slice_of(request->bytes, request->size));
        request->size = 0;
    }
}

static void take_reply(iec104_session *session, tare_writer *asdu) {
    size_t size = session->replies[0];
    tare_write_bytes(asdu, tare_slice_of(session->replies + 1, size));
    session->activated = !session->activated && asdu->data[2] == IEC104_TERMINATED;
    if (session->activated) {
        iec104_set_cause(asdu->data, IEC104_ACTIVATED);
    } else {
        session->replies_size -= 1 + size;
        memmove(session->replies, session->replies + 1 + size, session->replies_size);
    }
}

void tare_iec104_report(tare_iec104_station *station, tare_writer *asdu) {
    iec104_session *session = &station->session;
    if (!station->announced) {
        station->announced = true;
        write_head(station, asdu, END_OF_INITIALISATION, IEC104_INITIALISED, 0);
        asdu->data[1] = 1;
        tare_write_le(asdu, 0, 4);
    } else if (session->replies_size) {
        take_reply(session, asdu);
    } else {
        report_changes(station, asdu);
    }
    /* A value must not overtake an older change that the work budget has held back. */
    for (int counters = 0; counters < 2 && !asdu->size && !tare_task_yields(&station->task);
         counters++) {
        interrogate(station, asdu, counters);
    }
}
