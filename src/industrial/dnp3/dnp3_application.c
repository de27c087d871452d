/* Requests and responses, their confirmations, and responses that nobody asked for. */
#include "dnp3_outstation.h"

#include <tare/encoding.h>

enum {
    CONFIRM,
    READ,
    WRITE,
    FREEZE_SILENTLY = 8,
    FREEZE_AND_CLEAR_SILENTLY = 10,
    FREEZE_AT_SILENTLY = 12,
    ENABLE = 20,
    DISABLE,
    MEASURE_DELAY = 23,
    RECORD_TIME,
    RESPONSE = 0x81,
    UNSOLICITED_RESPONSE
};

#define WHOLE (DNP3_FIRST | DNP3_FINAL)

/* The indications that end once the master has confirmed that it saw them. */
static unsigned to_confirm(const tare_dnp3_outstation *self) {
    return self->indications & ((self->broadcast_stays ? DNP3_BROADCAST : 0U) |
                                (self->event_count < self->config.events ? DNP3_OVERFLOW : 0U));
}

static void respond(tare_dnp3_outstation *self, tare_span fragment, unsigned control) {
    dnp3_session *session = &self->session;
    bool unasked = control & DNP3_UNSOLICITED;
    unsigned indications = self->indications | (unasked ? 0U : session->faults) |
                           (tare_points_now(self->config.points) ? 0U : DNP3_NEED_TIME);
    for (unsigned event_class = 1; event_class <= 3; event_class++) {
        indications |= self->unsent[event_class] ? 1U << event_class : 0;
    }
    /* A loss that has left events is confirmed with those. */
    if (!session->confirm_by && (to_confirm(self) & (self->event_count ? DNP3_BROADCAST : ~0U))) {
        control |= DNP3_CONFIRM;
    }
    tare_writer head = tare_writer_of(fragment.data, DNP3_RESPONSE_HEAD);
    tare_write_u8(&head, (uint8_t)control);
    tare_write_u8(&head, unasked ? UNSOLICITED_RESPONSE : RESPONSE);
    tare_write_le(&head, indications, 2);
    if (!self->broadcast_stays) {
        self->indications &= (uint16_t)~DNP3_BROADCAST;
    }
    session->fragment = tare_slice_of(fragment.data, fragment.size);
    session->fragment_begins = true;
    if (control & DNP3_CONFIRM) {
        self->told = (uint16_t)indications;
        session->awaited = (uint8_t)(control & (DNP3_UNSOLICITED | DNP3_SEQUENCE));
        session->confirm_by =
            tare_task_now(&self->task) + TARE_MILLISECONDS(self->config.timeout_ms);
    }
}

static void send_answer(tare_dnp3_outstation *self) {
    dnp3_session *session = &self->session;
    if (!session->silent) {
        respond(self, tare_span_of(session->answer, session->answer_size),
                WHOLE | session->sequence);
    }
}

static void end_waiting(tare_dnp3_outstation *self, bool confirmed) {
    dnp3_session *session = &self->session;
    tare_dnp3_settle_events(self, confirmed);
    if (confirmed) {
        self->indications &= (uint16_t) ~(self->told & to_confirm(self));
        self->broadcast_stays = self->broadcast_stays && (self->indications & DNP3_BROADCAST);
    }
    session->confirm_by = 0;
    if (session->awaited & DNP3_UNSOLICITED) {
        self->announced = self->announced || confirmed;
    } else {
        session->reading = session->reading && confirmed;
    }
}

static void take_write(tare_dnp3_outstation *self, tare_reader *objects) {
    dnp3_session *session = &self->session;
    while (objects->rest.size) {
        dnp3_header header = tare_dnp3_read_header(objects);
        bool is_time = header.group == 50 && (header.variation == 1 || header.variation == 3);
        if (!is_time && (header.group != 80 || header.variation != 1)) {
            tare_reader_fail(objects, TARE_ERROR_UNSUPPORTED);
        } else if (header.count != 1 || header.prefix_size || header.first != (is_time ? 0 : 7)) {
            tare_reader_fail(objects, TARE_ERROR_RANGE);
        } else if (!is_time) {
            tare_reader_fail(objects, tare_read_u8(objects) & 1 ? TARE_ERROR_RANGE : TARE_OK);
            self->indications &= (uint16_t)(objects->status == TARE_OK ? ~DNP3_RESTARTED : ~0);
        } else {
            /* Variation 3 is the time at which the master had the outstation record its own. */
            uint64_t time = tare_read_le(objects, 4);
            time = (time | (uint64_t)tare_read_le(objects, 2) << 32) * 1000;
            tare_reader_fail(objects, header.variation == 3 && !session->has_recorded
                                          ? TARE_ERROR_STATE
                                          : TARE_OK);
            time += header.variation == 3 ? tare_task_now(&self->task) - session->recorded : 0;
            if (objects->status == TARE_OK) {
                tare_points_set_clock(self->config.points, (int64_t)time);
            }
        }
    }
}

static void take_classes(tare_dnp3_outstation *self, tare_reader *objects, bool enable) {
    while (objects->rest.size) {
        dnp3_header header = tare_dnp3_read_header(objects);
        if (header.group != 60 || header.variation - 2U >= 3 || !header.all) {
            tare_reader_fail(objects, TARE_ERROR_UNSUPPORTED);
        } else {
            unsigned bit = 1U << (header.variation - 1);
            self->enabled = (uint8_t)(enable ? self->enabled | bit : self->enabled & ~bit);
        }
    }
}

static void take_other(tare_dnp3_outstation *self, unsigned function, tare_reader *objects) {
    dnp3_session *session = &self->session;
    tare_writer answer = tare_writer_of(session->answer, sizeof session->answer);
    answer.size = DNP3_RESPONSE_HEAD;
    if (function == WRITE) {
        take_write(self, objects);
    } else if (function == DISABLE || (function == ENABLE && self->config.unsolicited)) {
        take_classes(self, objects, function == ENABLE);
    } else if (function == MEASURE_DELAY) {
        /* Group 52 variation 2: the reply leaves in the same turn of the loop, so no milliseconds.
         */
        tare_write_bytes(&answer, TARE_TEXT("\x34\2\7\1\0\0"));
    } else if (function == RECORD_TIME) {
        session->recorded = tare_task_now(&self->task);
        session->has_recorded = true;
    } else {
        session->faults |= DNP3_NO_FUNCTION;
    }
    session->answer_size = answer.size;
}

void tare_dnp3_take(tare_dnp3_outstation *self, tare_slice request, uint16_t destination) {
    dnp3_session *session = &self->session;
    bool broadcast = destination >= DNP3_FIRST_BROADCAST;
    tare_reader objects = tare_reader_of(request);
    unsigned control = tare_read_u8(&objects);
    unsigned function = tare_read_u8(&objects);
    if (objects.status != TARE_OK || (control & WHOLE) != WHOLE || function >= RESPONSE) {
        self->counters.malformed++;
        return;
    }
    if (function == CONFIRM) {
        if (session->confirm_by &&
            (control & (DNP3_UNSOLICITED | DNP3_SEQUENCE)) == session->awaited) {
            end_waiting(self, true);
        }
        return;
    }
    self->counters.requests++;
    if (broadcast) {
        self->indications |= DNP3_BROADCAST;
        self->told &= (uint16_t)~DNP3_BROADCAST;
        self->broadcast_stays = self->broadcast_stays || destination == DNP3_BROADCAST_TO_CONFIRM;
    }
    session->reading = false;
    if (session->confirm_by && !(session->awaited & DNP3_UNSOLICITED)) {
        end_waiting(self, false);
    }
    /* A request that is repeated is answered again, but not carried out again. */
    uint32_t digest = tare_crc32(0, request) + broadcast;
    if (session->answer_size && digest == session->request_digest) {
        send_answer(self);
        return;
    }
    session->request_digest = digest;
    session->sequence = control & DNP3_SEQUENCE;
    session->faults = 0;
    session->silent = broadcast || function == DNP3_DIRECT_OPERATE_SILENTLY ||
                      function == FREEZE_SILENTLY || function == FREEZE_AND_CLEAR_SILENTLY ||
                      function == FREEZE_AT_SILENTLY;
    if (function >= DNP3_SELECT && function <= DNP3_DIRECT_OPERATE_SILENTLY) {
        tare_dnp3_begin_commands(self, function, objects.rest);
    } else if (function == READ) {
        session->answer_size = session->selected_size = 0;
        session->reading = session->read_begins = !broadcast;
        tare_dnp3_select_objects(self, &objects);
    } else {
        session->selected_size = 0;
        take_other(self, function, &objects);
    }
    if (objects.status != TARE_OK) {
        session->faults |=
            objects.status == TARE_ERROR_UNSUPPORTED ? DNP3_NO_OBJECT : DNP3_BAD_PARAMETER;
    }
    if (function != READ && !session->operating) {
        send_answer(self);
    }
}

static tare_writer begin_fragment(const tare_dnp3_outstation *self) {
    tare_writer fragment = tare_writer_of(self->fragment, self->config.fragment_size);
    fragment.size = DNP3_RESPONSE_HEAD;
    return fragment;
}

/* Events go before values, so that no value is followed by an older one. */
static void continue_read(tare_dnp3_outstation *self) {
    dnp3_session *session = &self->session;
    tare_writer fragment = begin_fragment(self);
    bool final =
        tare_dnp3_write_events(self, &fragment, session->selections, session->selection_count);
    bool has_events = fragment.size > DNP3_RESPONSE_HEAD;
    final = final && tare_dnp3_write_values(self, &fragment);
    session->sequence = (session->sequence + !session->read_begins) & DNP3_SEQUENCE;
    respond(self, tare_span_of(fragment.data, fragment.size),
            (session->read_begins ? DNP3_FIRST : 0U) | (final ? DNP3_FINAL : 0U) |
                (has_events || !final ? DNP3_CONFIRM : 0U) | session->sequence);
    session->read_begins = false;
    session->reading = !final;
}

/* The first has no objects, and only tells of the start. */
static void volunteer(tare_dnp3_outstation *self) {
    dnp3_session *session = &self->session;
    tare_writer fragment = begin_fragment(self);
    dnp3_selection enabled = {.end = UINT32_MAX, .kinds = UINT8_MAX, .classes = self->enabled};
    bool has_news = false;
    for (unsigned event_class = 1; event_class <= 3; event_class++) {
        has_news = has_news || (self->unsent[event_class] && (self->enabled >> event_class & 1));
    }
    if (self->announced && !has_news) {
        return;
    }
    if (self->announced) {
        tare_dnp3_write_events(self, &fragment, &enabled, 1);
    }
    respond(self, tare_span_of(fragment.data, fragment.size),
            WHOLE | DNP3_CONFIRM | DNP3_UNSOLICITED |
                (session->unsolicited_sequence++ & DNP3_SEQUENCE));
}

bool tare_dnp3_advance(tare_dnp3_outstation *self) {
    dnp3_session *session = &self->session;
    if (session->operating) {
        if (!tare_dnp3_operate(self)) {
            return false;
        }
        session->operating = false;
        tare_dnp3_collect(self);
        send_answer(self);
        return true;
    }
    if (session->confirm_by && tare_task_now(&self->task) >= session->confirm_by) {
        end_waiting(self, false);
    }
    /* A read waits for the fate of an unsolicited response, or an event could be told twice. */
    if (!session->confirm_by && session->reading) {
        continue_read(self);
    } else if (!session->confirm_by && self->config.unsolicited) {
        volunteer(self);
    }
    return true;
}
